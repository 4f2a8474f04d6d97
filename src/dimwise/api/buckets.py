"""One module with a function for each named set of sizes."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from dimwise.api.assumptions import with_conditions
from dimwise.api.emitting import emitted
from dimwise.api.refining import Refined, refined
from dimwise.api.shapes import split_list
from dimwise.errors import InputError, ShapeError
from dimwise.hosts import Document
from dimwise.results.signature import Signature
from dimwise.runtime import room_to_work
from dimwise.transforms.buckets import Buckets

_NAME = re.compile(r"[A-Za-z_][\w$.-]{0,199}", re.ASCII)
_SIZE = re.compile(r"\s*(\w+)\s*=\s*(-?[0-9]{1,30})\s*")


class Bucket(NamedTuple):
    sizes: Mapping[str, int]
    assume: list[str]


def read_bucket(name: object, given: Mapping[str, int] | str) -> Bucket:
    """A text lists values and conditions, as in `b=1, s=1, p <= 511`."""
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise InputError(f"a bucket's name is that of a function, such as decode_1; got {str(name)[:80]!r}")
    if not isinstance(given, str):
        return Bucket(given, [])
    sizes, assume = dict[str, int](), []
    for piece in split_list(given):
        if size := _SIZE.fullmatch(piece):
            if sizes.setdefault(size[1], int(size[2])) != int(size[2]):
                raise InputError(f"bucket {name} gives {size[1]} twice")
        elif re.search("[<>]|[=!]=", piece):
            assume.append(piece)
        else:
            raise InputError(f"bucket {name} takes NAME=INTEGER or a condition, as in b=1,p<=511; got {piece[:80]!r}")
    return Bucket(sizes, assume)


def joined(
    document: Document,
    base: Signature,
    buckets: Mapping[str, Mapping[str, int] | str],
    begin: Callable[[str], object],
    emit_assumptions: bool,
) -> Refined:
    if not (isinstance(buckets, Mapping) and buckets):
        raise InputError("buckets maps each function's name to its sizes, as in {'decode': {'b': 1, 's': 1}}")
    if document.holds_formulas:
        raise InputError("an ONNX model holds one function; refine each bucket by itself")
    read = {name: read_bucket(name, given) for name, given in buckets.items()}
    problem = base.solution.problem
    module = Buckets(document.module, problem.table, problem.inputs.function, read)
    notes, warnings = list[str](), list[str]()
    for name, bucket in read.items():
        begin(name)
        with naming(name):
            assumptions = with_conditions(base.solution.assumptions, *bucket, lambda: base.meanings)
            one = refined(document, [(base, assumptions)])
            one = emitted(one, [base]) if emit_assumptions else one
        with room_to_work():
            module.add(name, one.document.module)
        notes += [f"@{name}:{note.removeprefix(f'@{problem.inputs.function.name}:')}" for note in one.notes]
        warnings += [f"in bucket {name}, {warning}" for warning in one.warnings]
    return Refined(document.derive(module.module()), notes, warnings)


@contextmanager
def naming(bucket: str) -> Iterator[None]:
    """Makes an error say which bucket it is about."""
    try:
        yield
    except ShapeError as error:
        first, *others = error.diagnostics
        raise ShapeError(replace(first, message=f"in bucket {bucket}, {first.message}"), *others) from None
    except InputError as error:
        raise InputError(f"in bucket {bucket}, {error}") from None
