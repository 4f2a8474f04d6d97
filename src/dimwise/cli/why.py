"""`dimwise why`"""

from __future__ import annotations

from argparse import Namespace

from dimwise.cli import options as flags


def run(options: Namespace) -> int:
    sizes = flags.only_size_set(options)
    told = flags.analyse(flags.load(*flags.source(options.file)), options, sizes).why(options.what)
    print(told)
    return 0 if told.proved else 1
