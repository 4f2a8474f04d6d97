"""The cf dialect's run-time check."""

from dimwise.transforms.traits import ASSERTION

ASSERTION.declare("cf.assert")
