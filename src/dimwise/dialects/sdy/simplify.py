"""Shardy's ops are there to say how a value is sharded."""

from dimwise.transforms.traits import DELIBERATE

DELIBERATE.declare("sdy.*")
