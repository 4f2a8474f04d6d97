"""The affine dialect takes as indices only values of certain origins, such as the top of a function."""

from dimwise.transforms.traits import RESTRICTS_INDICES

_OPS = "for parallel if load store vector_load vector_store dma_start dma_wait prefetch"
RESTRICTS_INDICES.declare(*(f"affine.{name}" for name in _OPS.split()))
