"""`dimwise lsp`"""

from __future__ import annotations

import gc
import os
from argparse import Namespace
from importlib.util import find_spec

from dimwise.errors import InputError


def run(options: Namespace) -> int:
    if find_spec("pygls") is None:
        raise InputError("the language server needs pygls; run `pip install pygls`")
    from dimwise.lsp.server import server

    gc.enable()  # Unlike the other commands, it runs for long.
    try:
        # pygls closes the streams that it is given.
        server.start_io(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    finally:
        server.worker.stop()
    return 0
