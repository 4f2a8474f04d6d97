"""`dimwise infer --cost` and `--fit`"""

from __future__ import annotations

import json
import re
from argparse import Namespace
from contextlib import suppress
from typing import Any

from dimwise.api.analysis import Analysis
from dimwise.api.costs import Costs
from dimwise.cli import options as flags
from dimwise.errors import InputError
from dimwise.present.costs import bytes_text, read_bytes
from dimwise.present.series import shortened
from dimwise.present.wording import listed, printable


def with_costs(analysis: Analysis, options: Namespace) -> str:
    costs = {name: analysis.costs(name, per_device=options.per_device) for name in analysis.entries}
    fits = {name: _fit(found, options.fit) for name, found in costs.items() if options.fit is not None}
    if options.json:
        data = analysis.to_dict()
        for name, function in data["functions"].items():
            function["cost"] = costs[name].to_dict() | ({"fit": fits[name]} if fits else {})
            function["symbols"] |= function["cost"].pop("symbols")
        return json.dumps(data) + "\n"
    lines = []
    for name, found in costs.items():
        lines += str(found).splitlines() + ([_told(fits[name], options)] if fits else [])
    if options.annotate:
        return analysis.annotate() + "".join(f"// {line}\n" for line in lines)
    return "\n".join([str(analysis), *lines, ""])


def _fit(costs: Costs, request: str) -> dict[str, Any]:
    named = re.fullmatch(r"\s*(\w+)\s*[=:](.*)", request, re.DOTALL)
    budget, free = read_bytes(named[2] if named else request), costs.free_symbols
    costs._refuse_data(given=[named[1]] if named else [])
    if not named and len(free) != 1:
        if not free:
            raise InputError("the peak depends on no symbol, so --fit has nothing to choose")
        raise InputError(f"the peak depends on {listed(shortened(free)[:8])}; give all but one with --set{_tie(free)}")
    symbol = named[1] if named else free[0]
    largest = costs.largest(symbol, budget)
    deployed = written = None
    if largest is not None:
        deployed = costs.deployed_bytes(**{symbol: largest})
        with suppress(InputError):  # As written, it may depend on a size that only fused values have.
            written = costs.peak_bytes(**{symbol: largest})
    return {"symbol": symbol, "bytes": budget, "largest": largest, "deployed_bytes": deployed, "peak_bytes": written}


def _tie(free: list[str]) -> str:
    return ", or give sizes that are equal one name, as in --arg 2-61=b,3,p,64" if len(free) > 8 else ""


def _told(fit: dict[str, Any], options: Namespace) -> str:
    sizes = flags.only_size_set(options)
    within = f"fits in {bytes_text(fit['bytes'])}" + (f" at {flags.sizes_text(sizes)}" if sizes else "")
    if fit["largest"] is None:
        return printable(f"no legal {fit['symbol']} {within}")
    peak = bytes_text(fit["deployed_bytes"])
    return printable(f"the largest legal {fit['symbol']} that {within} is {fit['largest']}, with a peak of {peak}")
