"""`dimwise lsp`"""

from __future__ import annotations

import gc
from argparse import Namespace
from importlib.util import find_spec

from dimwise.errors import InputError


def run(options: Namespace) -> int:
    if find_spec("pygls") is None:
        raise InputError("the language server needs pygls; run `pip install pygls`")
    from dimwise.lsp.server import server

    gc.enable()  # Unlike the other commands, it runs for long.
    try:
        server.start_io()
    finally:
        server.worker.stop()
    return 0
