"""TOSA's reshapes, which do nothing where they keep the shape."""

from dimwise.dialects.tosa.rules.common import named
from dimwise.transforms.traits import RESHAPE

RESHAPE.declare(*named("reshape tile slice"))
