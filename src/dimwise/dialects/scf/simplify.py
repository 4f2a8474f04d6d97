"""No region of the scf dialect is isolated from the code around it."""

from dimwise.transforms.traits import SEES_OUTSIDE

SEES_OUTSIDE.declare("scf.*")
