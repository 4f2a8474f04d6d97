"""The programs that `--mlir-print-ir-after-all` and its kin write to one file."""

from __future__ import annotations

import re
from typing import NamedTuple

from dimwise.hosts.loading import as_source, split_input
from dimwise.hosts.source import Source

_TITLE = re.compile(r"IR Dump (Before|After) (.*?)\s*(?://-+|\*\*\*|$)")


class Dump(NamedTuple):
    """`maker` is the pass whose output it is, where the banners tell."""

    source: Source
    maker: str | None


def pass_dumps(source: object, name: str) -> list[Dump]:
    whole = as_source(source, name)
    lines = whole.data().split(b"\n") if whole.format == "text" else [b""]
    dumps, running = [], None
    for part in split_input(whole):
        title = _TITLE.search(lines[part.line - 1].decode(errors="replace"))
        dumps.append(Dump(part, title[2] if title and title[1] == "After" else running))
        running = title[2] if title and title[1] == "Before" else None
    return dumps
