"""A user's rules for the invented ops of `fuzz.executor.foreign`."""

from __future__ import annotations

import re
from pathlib import Path

_TEXTS = {
    "glue": "[..., p], [..., q] -> [..., p + q]",
    "halve": "[2*n, ...] -> [n, ...]",
    "trim": "[n, ...] -> [max(n - 2, 0)//2, ...]",
    "blend": "SameOperandsAndResultShape",
    "spread": "Broadcastable",
    "positives": "[n] -> [k], [k] where k <= n",
    "draw": "_ -> [k] where k < 4",
}


def rules_for(text: str) -> list[str | Path]:
    """What to give `infer` for this program."""
    found = set(re.findall(r"(@ruled_([a-z]+)\w*|ruled\.([a-z]+))", text))
    texts: list[str | Path] = [f"{name}: {_TEXTS[target or op]}" for name, target, op in sorted(found) if op != "tile"]
    return [*texts, Path(__file__).with_name("tile_rule.py")] if "ruled.tile" in text else texts
