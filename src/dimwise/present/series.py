"""Saying many like things at once: `args 2-61`, or `s{5,7..123}` for s5, s7 and so on up to s123."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from operator import sub

_SHORTEST = 4  # a shorter series is easier to read in full
_MOST_LISTED = 8
_NUMBER = re.compile(r"(?<=[A-Za-z_])([0-9]+)")  # one that ends a name, as in s5 or arg2, and not a size


def _steady(rows: Sequence[Sequence[int]]) -> Iterator[range]:
    """Cuts rows of numbers into runs in which each column rises by a fixed step. A row that is in none stands alone."""
    steps = [tuple(map(sub, after, before)) for before, after in pairwise(rows)]
    start = 0
    while start < len(rows):
        end = start + 1
        while end < len(rows) and steps[end - 1] == steps[start]:
            end += 1
        end = end if end - start >= _SHORTEST else start + 1
        yield range(start, end)
        start = end


def _span(numbers: Sequence[int], consecutive: str) -> str:
    if numbers[0] == numbers[-1]:
        return str(numbers[0])
    return f"{numbers[0]}{consecutive if numbers[1] == numbers[0] + 1 else f',{numbers[1]}..'}{numbers[-1]}"


def positions_text(positions: Sequence[int]) -> str:
    """Such as `0, 2-61`, or `3,5..61` for every other one."""
    return ", ".join(_span(positions[run.start : run.stop], "-") for run in _steady([(i,) for i in positions]))


def grouped(texts: Mapping[int, str]) -> list[tuple[list[int], str]]:
    """Joins texts that are equal, and then series of texts that differ only in the numbers of their names."""
    equal: dict[str, list[int]] = {}
    for position, text in texts.items():
        equal.setdefault(text, []).append(position)
    groups = [(positions, text) for text, positions in equal.items() if len(positions) >= _SHORTEST]
    alike: dict[tuple[str, ...], list[tuple[int, ...]]] = {}
    for position, text in texts.items():
        if len(equal[text]) < _SHORTEST:
            pieces = _NUMBER.split(text)
            alike.setdefault(tuple(pieces[::2]), []).append((position, *map(int, pieces[1::2])))
    for words, rows in alike.items():
        runs = [rows[run.start : run.stop] for run in _steady(rows)]
        # PyTorch numbers its symbols at random. Many of those are told by their first two and their last.
        if len(stray := [run[0] for run in runs if len(run) == 1]) > _MOST_LISTED:
            runs = [*(run for run in runs if len(run) > 1), stray]
        for run in runs:
            positions, *columns = zip(*run, strict=True)
            joined = "".join(word + span for word, span in zip(words, [*map(_braces, columns), ""], strict=True))
            groups.append(([*positions], joined if len(run) > 1 else texts[positions[0]]))
    return sorted(groups)


def _braces(numbers: Sequence[int]) -> str:
    if len(set(numbers)) == 1:
        return str(numbers[0])
    steady = len({after - before for before, after in pairwise(numbers)}) == 1
    return f"{{{_span(numbers, '..')}}}" if steady else f"{{{numbers[0]},{numbers[1]},...,{numbers[-1]}}}"


def shortened(lines: Sequence[str]) -> list[str]:
    return [text for _, text in grouped(dict(enumerate(lines)))]
