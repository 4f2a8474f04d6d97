"""The analysis as one HTML page. What comes from the program is in one JSON block, and is shown only as text."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Sequence
from importlib.resources import files
from string import Template

from dimwise.diagnostics import Diagnostic
from dimwise.hosts import Document
from dimwise.present.page.content import content
from dimwise.results.signature import Signature
from dimwise.runtime import room_to_work

_SCRIPTS = ("formulas", "dom", "model", "sizes", "plot", "search", "listing", "why", "address", "main")


def render(
    document: Document, signatures: Sequence[Signature], conflicts: Sequence[Diagnostic] = (), runs: bool = True
) -> str:
    """Unless the program `runs`, the signatures are what is known if the ops in conflict are passed over."""
    with room_to_work():
        data = json.dumps(content(document, signatures, conflicts) | {"runs": runs}, separators=(",", ":"))
    style, script = _read("page.css"), '"use strict";\n' + "\n".join(_read(f"{name}.js") for name in _SCRIPTS)
    return Template(_read("page.html")).substitute(
        policy=f"default-src 'none'; img-src data:; style-src '{_digest(style)}'; script-src '{_digest(script)}'",
        style=style,
        script=script,
        data=data.replace("<", "\\u003c"),  # so that no text can close its element
    )


def _read(name: str) -> str:
    return files(__name__).joinpath(name).read_text(encoding="utf-8")


def _digest(text: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}"
