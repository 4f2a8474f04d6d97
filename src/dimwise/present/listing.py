"""The program's text with each value's shape beside it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial

from dimwise.algebra import SymbolKind
from dimwise.hosts import Document
from dimwise.ir.graph import Operation
from dimwise.present.bounds import bounds_text
from dimwise.present.summary import shape_text
from dimwise.present.terms import unknown_text
from dimwise.present.wording import clipped, printable
from dimwise.results import walk
from dimwise.results.signature import Signature
from dimwise.rules.values import AbstractValue

_MAX_VARIANTS = 4  # shapes shown for an op in a function that is called at several
_MAX_ELEMENTS = 8


def value_text(signature: Signature, value: AbstractValue) -> str:
    """The shape, and the elements if they are computed from sizes."""
    text, value = shape_text(signature, value), signature.settle(value)
    elements = value.contents if value.denominators is None else None
    if not elements or len(elements) > _MAX_ELEMENTS or value.constant is not None:
        return text
    if any(symbol.kind == SymbolKind.DATA for element in elements for symbol in element.symbols):
        return text
    listed = ", ".join(map(signature.show, elements))
    return f"{text} = {f'[{listed}]' if value.dims or len(elements) > 1 else listed}"


def annotate(document: Document, signatures: Sequence[Signature]) -> Iterator[str]:
    """The lines, which still parse as the same program but for its weights and locations."""
    notes: dict[Operation, dict[str, None]] = {}
    definitions: list[str] = []
    for signature in signatures:
        text, shown = cache(partial(value_text, signature)), set[AbstractValue]()
        for frame in walk.frames(signature.solution.frame, deeper=True):
            function, found = frame.function, dict[Operation, list[str]]()
            for op, name, declared, value in walk.results(frame):
                found.setdefault(op, []).append((frame.demands and bounds_text(frame, name, declared)) or text(value))
                shown.add(value)
            for name, declared in zip(function.body[0].arguments, function.body[0].types, strict=True):
                if (given := frame.values.get(name)) is not None and (declared.dynamic or given.contents):
                    found.setdefault(function.op, []).append(f"{document.value_name(function.op, name)}: {text(given)}")
                    shown.add(given)
            for op, parts in found.items():
                notes.setdefault(op, {})[", ".join(parts)] = None
        definitions += _unknown_sizes(document, signature, shown)
    for line, starting in document.listing():
        variants = list(notes.get(starting, ())) if starting is not None else []
        more = [f"and {len(variants) - _MAX_VARIANTS} more"] if len(variants) > _MAX_VARIANTS else []
        yield printable(f"{line}  // {' | '.join(variants[:_MAX_VARIANTS] + more)}" if variants else line)
    yield from (printable(f"// {clipped(definition, 400)}") for definition in definitions)


def _unknown_sizes(document: Document, signature: Signature, shown: Iterable[AbstractValue]) -> list[str]:
    sizes = {size for value in shown for size in signature.settle(value).sizes() if size is not None}
    symbols = {symbol for size in sizes for symbol in size.symbols if symbol.kind == SymbolKind.DATA}
    named = signature.unknowns().items() if symbols else ()
    return [unknown_text(document, name, symbol) for name, symbol in named if symbol in symbols]
