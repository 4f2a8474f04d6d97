"""Helpers shared by the tests."""

from pathlib import Path
from types import SimpleNamespace

import dimwise


def infer(text, entry="main", **options):
    """The JSON description of one function."""
    return dimwise.load(text).infer(entry=entry, **options).to_dict()["functions"][entry]


def refine(text, args=None, entry="main", **options):
    """The refined program's text, which the host has verified."""
    return str(dimwise.load(text).infer(entry=entry).refine(args=args, **options))


class _Argument(SimpleNamespace):
    def __int__(self):
        return self.value


def evaluate(formula, names):
    return eval(formula, {"__builtins__": {"min": min, "max": max, "int": int}}, names)


def bind(function, inputs):
    """The symbols' values. An input is a shape tuple, or an int for the value of an integer scalar."""
    arguments = {
        f"arg{i}": _Argument(shape=(), value=given) if isinstance(given, int) else _Argument(shape=tuple(given))
        for i, given in enumerate(inputs)
    }
    return {name: evaluate(text, arguments) for name, text in function["symbols"].items() if text is not None}


def shape_at(shape, names):
    """A shape's formulas evaluated, with None for a size that depends on data."""

    def size(formula):
        try:
            return evaluate(formula, names)
        except NameError:
            return None

    return None if shape is None else tuple(map(size, shape))


def results_at(function, *inputs):
    """The result shapes for these inputs, or None if the signature refuses them."""
    names = bind(function, inputs)
    for shape, given in zip(function["arguments"], inputs, strict=True):
        if shape is not None and shape_at(shape, names) != (() if isinstance(given, int) else tuple(given)):
            return None
    if not all(evaluate(condition, names) for condition in function["requires"]):
        return None
    return [shape_at(shape, names) for shape in function["results"]]


EXAMPLES = Path(__file__).parent.parent / "examples"
TRANSFORMER, UNET = EXAMPLES / "transformer.mlir", EXAMPLES / "unet.mlir"
