"""What the editor shows for a text. Lines and columns count from 1 here, and columns are in bytes, as MLIR's are."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from contextlib import redirect_stderr
from functools import lru_cache
from typing import NamedTuple

from dimwise import hosts
from dimwise.algebra import SymbolKind
from dimwise.api.analysis import Analysis
from dimwise.api.values import Scope
from dimwise.cli import options as flags
from dimwise.cli.parser import build_parser
from dimwise.cli.reporting import diagnostics_of
from dimwise.diagnostics import Diagnostic
from dimwise.errors import InputError, ShapeError
from dimwise.ir.functions import Function
from dimwise.present.bounds import bounds_text
from dimwise.present.listing import value_text
from dimwise.present.terms import unknown_text
from dimwise.present.wording import clipped
from dimwise.results.provenance import sizes_in

_VALUE = re.compile(rb"%[\w$.-]+(?:#[0-9]+)?")
_DEFINITION = re.compile(rb"%[\w$.-]+(?::[0-9]+)?")
_MAX_VARIANTS = 3


class Text(NamedTuple):
    """A version of an open file, with the flags to analyse it under."""

    name: str
    content: str
    flags: tuple[str, ...]

    @property
    def lines(self) -> list[bytes]:
        return self.content.encode(errors="replace").split(b"\n")


class Hint(NamedTuple):
    line: int
    column: int
    label: str
    tooltip: str


class FileFindings(NamedTuple):
    diagnostics: list[Diagnostic]
    hints: list[Hint]


def findings(text: Text) -> FileFindings:
    diagnostics: list[Diagnostic] = []
    try:
        analyses, diagnostics = _analysed(text)
        lines = text.lines
        return FileFindings(diagnostics, [hint for analysis in analyses for hint in _hints(analysis, lines)])
    except Exception as error:
        return FileFindings([*diagnostics, *diagnostics_of(error, text.name)], [])


@lru_cache(maxsize=4)
def _analysed(text: Text) -> tuple[list[Analysis], list[Diagnostic]]:
    """An analysis for each part of the text of which something is known."""
    try:
        with redirect_stderr(io.StringIO()) as complaint:
            options = build_parser().parse_args(["check", "-", *text.flags])
    except SystemExit:
        cause = complaint.getvalue().partition("\n")[0].removeprefix("error: ")
        raise InputError(f"in the setting dimwise.flags: {cause}") from None
    data, analyses, diagnostics = text.content.encode(errors="replace"), [], []
    if not data.strip():
        return [], []
    for source in hosts.split_input(data, text.name) if options.split_input_file else [data]:
        try:
            analyses.append(flags.analyse(flags.load(source, text.name), options, flags.only_size_set(options)))
            diagnostics += analyses[-1].diagnostics
            analyses[-1].check()
        except Exception as error:
            diagnostics += diagnostics_of(error, text.name)
            if isinstance(error, ShapeError) and (known := error._known()):
                analyses.append(Analysis(error._document, known))
    return analyses, diagnostics


def _scopes_by_function(analysis: Analysis) -> dict[Function, list[Scope]]:
    """The entries that reach each function. One that is itself an entry is analysed for all of its inputs."""
    found: dict[Function, list[Scope]] = {}
    for scope in analysis._scopes:
        for function in scope.calls.frames:
            found.setdefault(function, []).append(scope)
    return found | {scope.entry: [scope] for scope in analysis._scopes}


def _hints(analysis: Analysis, lines: list[bytes]) -> Iterator[Hint]:
    """After the name of each value whose type leaves something open. The results `%0:2` share one."""
    document = analysis._document
    for function, scopes in _scopes_by_function(analysis).items():
        found: dict[tuple[int, int], list[tuple[str, str]]] = {}
        for name, (_, _, _, declared) in function.definitions.items():
            labels, unknown = dict[str, None](), dict[str, None]()
            for scope, value in [(s, value) for s in scopes for value in s.calls.instances(function, name)]:
                if (known := value.known) is not None:
                    signature, entry = scope.signature, f" from @{scope.entry.name}" * (len(scopes) > 1)
                    bounds = value.frame.demands and bounds_text(value.frame, name, declared)
                    labels[(bounds or value_text(signature, known)) + entry] = None
                    sizes = sizes_in(signature.settle(known)) if declared.dynamic else []
                    symbols = (s for size in sizes for s in size.symbols if s.kind == SymbolKind.DATA)
                    unknown |= {unknown_text(document, signature.name(s), s): None for s in symbols}
            more = len(labels) > _MAX_VARIANTS or any(function in scope.calls.partly_followed for scope in scopes)
            label = " | ".join([*labels][:_MAX_VARIANTS] + ["..."] * more)
            if labels and (position := document.value_position(function.op, name)):
                shown = declared.dynamic or " = " in label or len(function.definitions[name].op.results) > 1
                found.setdefault(position, []).extend([(label, "\n".join(unknown))] * shown)
        for (line, column), parts in found.items():
            if parts and (written := _DEFINITION.match(lines[line - 1], column - 1)):
                label = clipped(", ".join(label for label, _ in parts), 120)
                yield Hint(line, written.end() + 1, label, "\n".join(filter(None, (defined for _, defined in parts))))


def explanation(text: Text, line: int, column: int) -> str | None:
    """What `why` says of the value that is defined or used there."""
    lines = text.lines
    written = _VALUE.finditer(lines[line - 1]) if line <= len(lines) else iter(())
    name = next((found[0].decode() for found in written if found.start() < column <= found.end() + 1), None)
    try:
        for analysis in _analysed(text)[0] if name else ():
            for function, scopes in _scopes_by_function(analysis).items():
                if name and _holds(scopes[0], function, line):
                    if (value := _value_at(scopes[0], function, name, (line, column))) is None:
                        return None
                    caller = f"as reached from @{scopes[0].entry.name}, one of {len(scopes)} entries:\n"
                    return caller * (len(scopes) > 1) + analysis.why(scopes[0].value(function, value))
    except Exception as error:
        return diagnostics_of(error, text.name)[0].message
    return None


def _value_at(scope: Scope, function: Function, name: str, place: tuple[int, int]) -> str | None:
    """MLIR lets no name hide another, so a use means the latest definition. In a graph region it may be ahead."""
    spellings = scope.spellings(function)
    named = spellings.get(name) or spellings.get(f"{name}#0", [])
    placed = sorted((at, value) for value in named if (at := scope.document.value_position(function.op, value)))
    chosen = [value for at, value in placed if at <= place][-1:] or [value for _, value in placed[:1]]
    return chosen[0] if chosen else None


def _holds(scope: Scope, function: Function, line: int) -> bool:
    first, last = (scope.document.position(op)[1] for op in (function.op, next(reversed(function.positions))))
    return first is not None and last is not None and first <= line <= last
