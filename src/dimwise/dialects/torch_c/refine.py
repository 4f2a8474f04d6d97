"""The two sides of a conversion must state the same sizes."""

from dimwise.dialects.torch.refine import same_sizes
from dimwise.dialects.torch_c.rules import TENSORS
from dimwise.transforms.rewriter import refiner

refiner(*TENSORS)(same_sizes)
