"""The values and ops of one analysis, as tables whose rows refer to each other by position."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from dimwise.algebra import Expr, Symbol, SymbolKind
from dimwise.costs.quantities import text_of
from dimwise.costs.sizing import Sizing
from dimwise.hosts import Document
from dimwise.ir.graph import Operation
from dimwise.ir.types import Type
from dimwise.present.bounds import bounds_text
from dimwise.present.page.nodes import Nodes
from dimwise.present.page.reasons import Reason, reasons
from dimwise.present.summary import shape_text
from dimwise.present.wording import clipped
from dimwise.results import walk
from dimwise.results.records import Frame
from dimwise.results.walk import is_plain_call
from dimwise.rules.registry import target_of
from dimwise.rules.values import AbstractValue

_MAX_ELEMENTS = 8
_MAX_SITE = 64  # calls; an op that is deeper is shown at its first call
ARGUMENT = "argument"


def _definitions(function: Operation) -> Iterator[tuple[Operation, str, Type]]:
    for op in function.walk():
        yield from ((op, *pair) for pair in zip(op.results, op.key.result_types, strict=True))
        for block in op.blocks:
            yield from ((op, *pair) for pair in zip(block.arguments, block.types, strict=True))


class Graph:
    """Calls of a function at the same shapes share their rows. A block argument has an op of its own.

    So an op alone does not say which call is meant. A *site* does: the calls that lead to the op, and then the op.

    Attributes:
        frames: `[function's name, its arguments]`; the first is the entry.
        values: `[name, shape, op]`.
        ops: `[name, frame, row of the listing, place, rule, operands, results, values that it takes from inside]`,
            where the name and place are positions in `texts`. A call adds its callee's frame, and whether its operands
            are that frame's arguments.
    """

    def __init__(self, document: Document, sizing: Sizing, nodes: Nodes, rows: Mapping[Operation, int]) -> None:
        self._document, self._sizing, self._nodes, self._rows = document, sizing, nodes, rows
        self._signature = sizing.signature
        self.shapes: list[dict[str, Any]] = []
        self.size_symbols: set[Symbol] = set()
        self.values: list[list[Any]] = []
        self.ops: list[list[Any]] = []
        self.texts: dict[str, int] = {}
        self.rules: dict[tuple[Reason, ...], int] = {(): 0}
        self._shape_ids: dict[tuple[AbstractValue, Type, str | None], int] = {}
        self._distinct: dict[object, int] = {}
        self._rule_ids: dict[tuple[object, ...], int] = {}
        self._shown: dict[Frame, Frame] = {}
        self._value_ids: dict[Frame, dict[str, int]] = {}
        self._op_ids: dict[Frame, dict[Operation, int]] = {}
        first: dict[tuple[object, ...], Frame] = {}
        for frame in walk.frames(self._signature.solution.frame, deeper=True):
            shapes = {
                name: self.shape(value, declared, op, bounds_text(frame, name, declared))
                for op, name, declared in _definitions(frame.function.op)
                if (value := walk.value_of(frame, name, declared)) is not None
            }
            self._shown[frame] = first.setdefault((frame.function, *shapes.items()), frame)
            if self._shown[frame] is frame:
                self._value_ids[frame] = {name: len(self.values) + i for i, name in enumerate(shapes)}
                self.values += [[document.value_name(frame.function.op, n), shape, -1] for n, shape in shapes.items()]
        self._frame_ids = {frame: number for number, frame in enumerate(self._value_ids)}
        self.frames = [[f.function.name, self.value_ids(f, f.function.body[0].arguments)] for f in self._frame_ids]
        for frame in self._frame_ids:
            self._add_ops(frame)

    def op_id(self, frame: Frame | None, op: Operation | None) -> int:
        """-1 for an op that is not shown."""
        ops = self._op_ids[self._shown[frame]] if frame in self._shown else {}
        return -1 if op is None else ops.get(op, -1)

    def site(self, frame: Frame | None, op: Operation | None) -> list[int] | None:
        found = [self.op_id(frame, op)]
        while frame is not None and frame.call is not None and frame.depth <= _MAX_SITE:
            found.insert(0, self.op_id(frame.caller, frame.call))
            frame = frame.caller
        return None if found[-1] < 0 else found

    def value_ids(self, frame: Frame | None, names: Sequence[str]) -> list[int]:
        ids = self._value_ids[self._shown[frame]] if frame in self._shown else {}
        return [ids[name] for name in names if name in ids]

    def shape(
        self, value: AbstractValue, declared: Type, op: Operation | None = None, bounds: str | None = None
    ) -> int:
        key = value, declared, bounds
        if key not in self._shape_ids:
            value = self._signature.settle(value)
            elements = (
                value.contents if value.denominators is None and len(value.contents or ()) <= _MAX_ELEMENTS else None
            )
            if any(symbol.kind == SymbolKind.DATA for element in elements or () for symbol in element.symbols):
                elements = None
            distinct = value.parts, value.dims, elements, declared.element, declared.shaped, bounds
            self._shape_ids[key] = self._distinct.setdefault(distinct, len(self.shapes))
            if self._shape_ids[key] == len(self.shapes):
                self.shapes.append(self._describe(value, declared, elements, op))
                if bounds is not None:
                    self.shapes[-1].update(text=bounds, element="", dims=None if "?" in bounds else [])
        return self._shape_ids[key]

    def _describe(
        self, value: AbstractValue, declared: Type, elements: Sequence[Expr] | None, op: Operation | None
    ) -> dict[str, Any]:
        signature, nodes = self._signature, self._nodes
        size = self._sizing.bytes_of(value, declared, op)
        symbols = {symbol for formula in (*(value.dims or ()), *(elements or ())) for symbol in formula.symbols}
        dims = None if value.dims is None or value.parts else [nodes.add(formula) for formula in value.dims]
        self.size_symbols.update(*(formula.symbols for formula in value.dims or ()))
        for formula in elements or ():
            nodes.add(formula)
        return {
            "text": clipped(shape_text(signature, value), 1000),
            "element": "" if value.parts else clipped(declared.element, 60),
            "dims": dims,
            "elements": clipped(", ".join(map(signature.show, elements or ())), 300),
            "bytes": None if size is None else nodes.add(size),
            "bytesText": "" if size is None else clipped(text_of(size, signature.show), 300),
            "bounded": any(map(self._is_bounded, value.dims or ())),
            "symbols": [nodes.symbols[symbol] for symbol in sorted(symbols, key=lambda symbol: symbol.key)],
        }

    def _is_bounded(self, size: Expr) -> bool:
        bound = self._sizing.upper_bounds.above(size)
        return bound is not None and bound is not size

    def _add_ops(self, frame: Frame) -> None:
        ids = self._op_ids[frame] = {}
        for op in frame.function.op.walk():
            ids[op] = len(self.ops)
            operands, results = self.value_ids(frame, op.operands), self.value_ids(frame, op.results)
            name = " ".join(filter(None, [op.name, target_of(op.key)]))
            self._add(frame, op, name, self._rule(frame, op), operands, results, self._from_inside(frame, op))
            if (callee := frame.callees.get(op) or frame.deeper.get(op)) is not None:
                self.ops[-1] += [self._frame_ids[self._shown[callee]], is_plain_call(frame, op)]
            for block in op.blocks:
                name = ARGUMENT if op is frame.function.op else f"{ARGUMENT} of a region of {op.name}"
                for argument in block.arguments:
                    self._add(frame, op, name, 0, operands, self.value_ids(frame, [argument]), [])

    def _add(
        self,
        frame: Frame,
        op: Operation,
        name: str,
        rule: int,
        operands: list[int],
        results: list[int],
        inner: list[int],
    ) -> None:
        for result in results:
            self.values[result][2] = len(self.ops)
        label, place = (self.texts.setdefault(text, len(self.texts)) for text in (name, self._document.where(op) or ""))
        self.ops.append([label, self._frame_ids[frame], self._rows.get(op, -1), place, rule, operands, results, inner])

    def _from_inside(self, frame: Frame, op: Operation) -> list[int]:
        """What the callee returns, or the regions yield."""
        callee = frame.callees.get(op)
        if not op.results or not (callee or op.regions):
            return []
        rule = self._signature.solution.rule(op.key)
        regions = [callee.function.body] if callee else op.regions if rule and rule.flow else []
        ends = [block.ops[-1] for region in regions for block in region if block.ops and not block.ops[-1].successors]
        return self.value_ids(callee or frame, [name for end in ends for name in end.operands])

    def _rule(self, frame: Frame, op: Operation) -> int:
        if op is frame.function.op:
            return 0
        operands = [self.values[i][1] for i in self.value_ids(frame, op.operands)]
        key = (op.key, op in frame.callees, *operands)
        if key not in self._rule_ids:
            self._rule_ids[key] = self.rules.setdefault(tuple(reasons(self._signature, frame, op)), len(self.rules))
        return self._rule_ids[key]
