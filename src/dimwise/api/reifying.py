"""Shape functions from an analysis."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from dimwise.api.entry import analyse
from dimwise.errors import InputError
from dimwise.hosts import Document
from dimwise.present.wording import op_place, printable
from dimwise.results.signature import Signature
from dimwise.rules.bounded import bounded
from dimwise.transforms.reify import ShapeFunction
from dimwise.transforms.reify_mlir import with_shape_functions
from dimwise.transforms.reify_python import python_function, python_source


def _shapes(document: Document, signature: Signature, upper_bounds: bool) -> ShapeFunction:
    for position, declared in enumerate(signature.solution.frame.function.interface.results):
        if (found := bounded(declared)) is not None:
            raise InputError(f"result {position} is a {found.noun}, which has bounds and no shape; `infer` shows them")
    where, solution = partial(op_place, document), signature.solution
    if solution.presumed:
        # Nobody reads a shape function's formulas, so they cover the rare cases too, unless that loses a size.
        with suppress(InputError):
            exhaustive = analyse(document, solution.problem.exhaustive, solution.assumptions)
            return ShapeFunction(exhaustive, upper_bounds, where)
    try:
        return ShapeFunction(signature, upper_bounds, where)
    except InputError as error:
        raise InputError(printable(str(error))) from None


def reify(document: Document, signatures: Sequence[Signature], to: str, upper_bounds: bool) -> Document | str:
    if to not in ("mlir", "python"):
        raise InputError(f"cannot reify to {str(to)[:40]!r}; choose mlir or python")
    if to == "mlir":
        document.require_mlir("reify --to mlir")
    functions = [_shapes(document, signature, upper_bounds) for signature in signatures]
    if to == "python":
        return python_source(functions)[0]
    return document.derive(with_shape_functions(document.module, functions))


def shape_function(document: Document, signature: Signature, upper_bounds: bool) -> Callable[..., Any]:
    return python_function(_shapes(document, signature, upper_bounds))
