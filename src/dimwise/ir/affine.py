"""Affine maps and sets."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import TypeAlias

from dimwise.errors import InputError
from dimwise.ir.syntax import excerpt

# A constant, ("d", position), ("s", position), or (operator, lhs, rhs) with an operator among
# "+", "*", "floordiv", "ceildiv" and "mod". As in MLIR, `a - b` is `a + b * -1`.
AffineExpr: TypeAlias = "int | tuple[str, int] | tuple[str, AffineExpr, AffineExpr]"

# Users of an expression recurse over it, so its height is bounded here.
MAX_HEIGHT = 200

_HEAD = re.compile(r"affine_(?:map|set)<\(([^()]*)\)\s*(?:\[([^\]]*)\])?\s*(?:->|:)\s*\((.*)\)>", re.DOTALL)
_ITEM = re.compile(r"[^,\s](?:[^,]*[^,\s])?")
_TOKEN = re.compile(r"[\w$.]+|\S")
_CONSTRAINT = re.compile(r"([^<>=]*)([<>=]=)(.*)", re.DOTALL)
_PRECEDENCE = {"+": 1, "-": 1, "*": 2, "floordiv": 2, "ceildiv": 2, "mod": 2, "negate": 3}


@dataclass(frozen=True, slots=True)
class AffineMap:
    dims: int
    symbols: int
    results: tuple[AffineExpr, ...]


@dataclass(frozen=True, slots=True)
class AffineSet:
    """The points that meet every constraint: `(e, True)` says `e == 0`, and `(e, False)` says `e >= 0`."""

    dims: int
    symbols: int
    constraints: tuple[tuple[AffineExpr, bool], ...]


def parse_affine(text: str) -> AffineMap | AffineSet:
    """What a host prints as `affine_map<...>` or `affine_set<...>`."""
    head = _HEAD.fullmatch(text)
    if not head:
        raise _malformed(text)
    dims, symbols, items = (_ITEM.findall(group or "") for group in head.groups())
    names: dict[str, AffineExpr] = {name: ("d", position) for position, name in enumerate(dims)}
    names |= {name: ("s", position) for position, name in enumerate(symbols)}
    if text.startswith("affine_map"):
        return AffineMap(len(dims), len(symbols), tuple(_parse_expression(item, names) for item in items))
    constraints = []
    for item in items:
        constraint = _CONSTRAINT.fullmatch(item)
        if not constraint:
            raise _malformed(item)
        left, relation, right = map(str.strip, constraint.groups())
        greater, less = (right, left) if relation == "<=" else (left, right)
        difference = greater if less == "0" else f"{greater} - ({less})"
        constraints.append((_parse_expression(difference, names), relation == "=="))
    return AffineSet(len(dims), len(symbols), tuple(constraints))


def _parse_expression(text: str, names: dict[str, AffineExpr]) -> AffineExpr:
    """Operator-precedence parsing, with each operand held beside its height."""
    operands: list[tuple[AffineExpr, int]] = []
    operators: list[str] = []

    def apply_down_to(precedence: int) -> None:
        while operators and _PRECEDENCE.get(operators[-1], 0) >= precedence:
            operator = operators.pop()
            value, height = operands.pop()
            if operator in ("-", "negate"):
                value, height = -value if isinstance(value, int) else ("*", value, -1), height + 1
            if operator != "negate":
                lhs, lhs_height = operands.pop()
                value, height = ("+" if operator == "-" else operator, lhs, value), max(height, lhs_height) + 1
            if height > MAX_HEIGHT:
                raise InputError(f"an affine expression is nested more than {MAX_HEIGHT} deep")
            operands.append((value, height))

    wants_operand = True
    for token in _TOKEN.findall(f"({text})"):
        if wants_operand and token in ("(", "-"):
            operators.append("(" if token == "(" else "negate")
        elif wants_operand and (token in names or (token.isdecimal() and len(token) < 20)):
            operands.append((names[token] if token in names else int(token), 0))
            wants_operand = False
        elif not wants_operand and token == ")" and "(" in operators:
            apply_down_to(1)
            operators.pop()
        elif not wants_operand and _PRECEDENCE.get(token) in (1, 2):
            apply_down_to(_PRECEDENCE[token])
            operators.append(token)
            wants_operand = True
        else:
            raise _malformed(text)
    if operators:
        raise _malformed(text)
    return operands[0][0]


def _malformed(text: str) -> InputError:
    return InputError(f"malformed affine expression `{excerpt(text)}`")
