"""Reading formulas and conditions that users write. The text is parsed, never run."""

from __future__ import annotations

import ast
import operator
import threading
import warnings
from collections.abc import Callable
from typing import Any, TypeVar
from unicodedata import normalize

from dimwise.algebra.cond import Cond, all_of, any_of, lift_cond
from dimwise.algebra.expr import MAX_DEPTH, MAX_SIZE, ZERO, Expr, TooLarge, lift
from dimwise.algebra.piecewise import choice, maximum, minimum
from dimwise.errors import InputError

MAX_LENGTH = 4000
RESERVED = frozenset({"min", "max", "int", "__debug__"})

_ARITHMETIC: dict[type, Callable[[Expr, Expr], Expr]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
}
_COMPARISONS: dict[type, Callable[[Expr, Expr], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_filtering = threading.Lock()  # Two threads in `catch_warnings` could leave every warning ignored for good.
_T = TypeVar("_T")


def as_python_reads(name: str) -> str:
    """Python folds some letters of a name into others, such as the micro sign into mu."""
    return normalize("NFKC", name)


def parse_formula(text: str, symbol: Callable[[str], Expr]) -> Expr:
    """`symbol` gives the meaning of each name, and may raise InputError."""
    return _parse(text, _FormulaReader(text.strip(), symbol).formula)


def parse_condition(text: str, symbol: Callable[[str], Expr]) -> Cond:
    return _parse(text, _FormulaReader(text.strip(), symbol).condition)


def _parse(text: str, read: Callable[[ast.expr], _T]) -> _T:
    if len(text) > MAX_LENGTH:
        raise InputError(f"a formula is {len(text)} characters long; the limit is {MAX_LENGTH}")
    try:
        with _filtering, warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text.strip(), mode="eval")
        return read(tree.body)
    except (SyntaxError, ValueError) as error:
        if "too many nested" in str(error):
            raise InputError(f"the formula {text[:40]!r} has brackets nested more than 200 deep") from None
        hint = "; equality is written ==" if text.count("=") == 1 and not set(text) & set("<>!") else ""
        raise InputError(f"cannot read the formula {text[:80]!r}{hint}") from None
    except (TooLarge, RecursionError, MemoryError):
        limits = f"once simplified, it may nest {MAX_DEPTH} deep and have {MAX_SIZE:,} atoms"
        raise InputError(f"the formula {text[:80]!r} is too large; {limits}") from None


class _FormulaReader:
    def __init__(self, text: str, symbol: Callable[[str], Expr]) -> None:
        self._text, self._symbol = text, symbol

    def formula(self, node: ast.expr) -> Expr:
        match node:
            case ast.Constant(value=int() as value) if not isinstance(value, bool):
                return lift(value)
            case ast.Name(id=name) if name not in RESERVED:
                return self._symbol(name)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                return self.formula(operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
                first, second = self.formula(left), self.formula(right)
                if second is ZERO and isinstance(op, ast.FloorDiv | ast.Mod):
                    raise self._error(node, "divides by zero")
                return _ARITHMETIC[type(op)](first, second)
            case ast.IfExp(test=test, body=then, orelse=otherwise):
                return choice(self.condition(test), self.formula(then), self.formula(otherwise))
            case ast.Call(func=ast.Name(id="min" | "max" as name), args=[_, _, *_] as operands, keywords=[]):
                return (minimum if name == "min" else maximum)(*map(self.formula, operands))
        raise self._error(node, "is not a size; use integers, names, + - * // %, min, max and `x if c else y`")

    def condition(self, node: ast.expr) -> Cond:
        match node:
            case ast.Constant(value=bool() as value):
                return lift_cond(value)
            case ast.BoolOp(op=op, values=values):
                return (all_of if isinstance(op, ast.And) else any_of)([self.condition(value) for value in values])
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return ~self.condition(operand)
            case ast.Compare(left=left, ops=ops, comparators=rest) if all(type(op) in _COMPARISONS for op in ops):
                sides = [self.formula(side) for side in (left, *rest)]
                return all_of([_COMPARISONS[type(op)](sides[i], sides[i + 1]) for i, op in enumerate(ops)])
        raise self._error(node, "is not a condition; compare sizes, as in `s <= 512`")

    def _error(self, node: ast.expr, complaint: str) -> InputError:
        piece = ast.get_source_segment(self._text, node) or self._text
        where = "" if piece == self._text else f"in {self._text[:80]!r}, "
        return InputError(f"{where}{piece[:80]!r} {complaint}")
