"""How the sdy dialect's ops carry counted positions."""

from dimwise.rules.arithmetic.positions import position_rules, same

position_rules("sdy.sharding_constraint", "sdy.reshard")(same)
