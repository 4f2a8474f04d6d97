"""The analysis as one HTML page. What comes from the program is in one JSON block, and is shown only as text."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Sequence
from importlib.resources import files
from string import Template

from dimwise.hosts import Document
from dimwise.present.page.content import content
from dimwise.results.signature import Signature
from dimwise.runtime import room_to_work

_SCRIPTS = ("formulas.js", "dom.js", "plot.js", "listing.js", "why.js", "main.js")


def render(document: Document, signatures: Sequence[Signature], conflict: str | None = None) -> str:
    with room_to_work():
        data = json.dumps(content(document, signatures, conflict), separators=(",", ":"))
    style, script = _read("page.css"), '"use strict";\n' + "\n".join(map(_read, _SCRIPTS))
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
