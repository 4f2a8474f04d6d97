"""A progress bar on standard error, if that is a terminal."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_FORMAT = "{n_fmt}/{total_fmt} |{bar:20}| {elapsed} {desc}"


@contextmanager
def progress(jobs: int) -> Iterator[Callable[[int, str], None]]:
    """Gives a function to call with how many jobs are done, and what happens now. The bar is erased at the end."""
    if not sys.stderr.isatty():
        yield lambda done, doing: None
        return
    from tqdm import tqdm

    with tqdm(total=jobs, leave=False, bar_format=_FORMAT) as bar:

        def show(done: int, doing: str) -> None:
            bar.n = done
            bar.set_description_str(doing)

        yield show
