"""The types of StableHLO and mhlo, and the bounds that their tensor encodings give."""

from __future__ import annotations

import re

from dimwise.ir.types import SHAPELESS, TOKEN, TupleLike, Type, type_models
from dimwise.rules.registry import encoding_bounds

type_models("stablehlo.*", "mhlo.*")(SHAPELESS)
type_models("stablehlo.token", "mhlo.token")(TOKEN)
type_models("stablehlo.future")(TupleLike("scalar"))


@encoding_bounds("stablehlo.bounds", "stablehlo.type_extensions", "mhlo.type_extensions")
def _bounds(declared: Type) -> list[int | None]:
    entries = re.findall(r"\?|-?\d+", declared.encoding.partition("<")[2])
    return [int(entry) if entry.isdigit() else None for entry in entries]
