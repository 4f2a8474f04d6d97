"""Parsing and verifying with xDSL, with the position of every op and short messages."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from xdsl import ir
from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.parser import Parser
from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span

from dimwise.errors import InputError
from dimwise.hosts.messages import shorten
from dimwise.hosts.xdsl.reader import Positions
from dimwise.ir.syntax import excerpt

_RESULT_LIST = re.compile(r"(?:%[^=]*=(?:\s|//.*)*)?")
_OP_NAME = re.compile(r"[\w.$]*")


class Parsed(NamedTuple):
    """`positions` holds `"-":line:column`, with columns in bytes, for the name of each op and block argument."""

    module: ModuleOp
    positions: Positions


# Looked up here so that a release without it fails at once: our override would silently never be called.
_register_definition = Parser._register_ssa_definition


class _PlacingParser(Parser):
    def __init__(self, context: Context, text: str) -> None:
        super().__init__(context, text)
        self.text = text
        self.starts: list[int] = []  # of the names of the ops that are being parsed
        self.offsets: dict[ir.Operation | ir.SSAValue, int] = {}

    def parse_operation(self) -> ir.Operation:
        results = _RESULT_LIST.match(self.text, self.pos)
        self.starts.append(results.end() if results else self.pos)
        op = super().parse_operation()
        self.offsets[op] = self.starts.pop()
        return op

    def _register_ssa_definition(self, name: str, values: Sequence[ir.SSAValue], span: Span[str]) -> None:
        _register_definition(self, name, values, span)
        if values and isinstance(values[0], ir.BlockArgument):
            self.offsets[values[0]] = span.start


def parse(context: Context, data: bytes, name: str) -> Parsed:
    try:
        text = data.decode()
    except UnicodeError:
        raise InputError(f"{name} is not valid UTF-8") from None
    starts = list(accumulate((len(line) + 1 for line in text.split("\n")), initial=0))

    def place(offset: int) -> tuple[int, int]:
        line = min(bisect_right(starts, offset), len(starts) - 1)
        return line, len(text[starts[line - 1] : offset].encode()) + 1

    parser = None
    try:
        parser = _PlacingParser(context, text)
        module = parser.parse_module()
    except RecursionError:
        raise InputError(f"{name} nests too deeply for xDSL") from None
    except Exception as error:  # A dialect's parser may raise anything.
        at = error.span.start if isinstance(error, ParseError) else parser.pos if parser else 0
        message = shorten(error.msg if isinstance(error, ParseError) else str(error) or type(error).__name__)
        line, column = place(at)
        if parser is not None and parser.starts and "does not have a custom format" in message:
            line, column = place(parser.starts[-1])
            op = _OP_NAME.match(text, parser.starts[-1])
            message = (
                f"xDSL knows no custom syntax for `{excerpt(op[0] if op else '')}`;"
                " write it in the generic form, or register its dialect through `xdsl.universe`"
            )
        quoted = excerpt(text[starts[line - 1] : starts[line] - 1], 120)
        raise InputError(f"{name}:{line}:{column}: {message}\n    {quoted}".rstrip()) from None
    return Parsed(module, {key: '"-":{}:{}'.format(*place(offset)) for key, offset in parser.offsets.items()})


def fault_in(module: ir.Operation) -> tuple[ir.Operation, str] | None:
    """The first op that does not verify, and why."""
    try:
        module.verify()
    except Exception as whole:  # xDSL also verifies with `assert`.
        for op in module.walk(region_first=True):
            try:
                op.verify(verify_nested_ops=False)
            except Exception as error:
                return op, _reason(error)
        return module, _reason(whole)
    return None


def _reason(error: Exception) -> str:
    return excerpt(str(error), 300) or f"xDSL's verifier fails with {type(error).__name__}"
