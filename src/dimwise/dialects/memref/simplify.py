"""The size of a buffer."""

from dimwise.transforms.traits import SIZE_QUERY

SIZE_QUERY.declare("memref.dim")
