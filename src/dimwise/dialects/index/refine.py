"""The index dialect."""

from dimwise.transforms.traits import CONSTANT

CONSTANT.declare("index.constant", "index.bool.constant")
