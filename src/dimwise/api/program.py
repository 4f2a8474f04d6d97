"""A loaded program."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, BinaryIO

from dimwise import hosts
from dimwise.api import entry as entries
from dimwise.api.arguments import Args
from dimwise.api.own_rules import with_own_rules
from dimwise.engine.run import pose
from dimwise.errors import InputError
from dimwise.hosts.live import live_values
from dimwise.ir.functions import Function, SymbolTable
from dimwise.ir.users_types import with_shaped_types
from dimwise.results.solution import Problem
from dimwise.rules.facts import Options
from dimwise.rules.users.gathering import Rules, registry_for

if TYPE_CHECKING:
    from dimwise.api.analysis import Analysis


def load(source: object) -> Program:
    """Reads a program from a Path, MLIR text, bytes, a `jax.export.Exported`, or an MLIR or xDSL module."""
    document = hosts.load(source, wary=True)
    document.live = live_values(source)
    return Program(document)


class Program:
    """An MLIR module. It never changes: rewrites give new programs. Get one from `dimwise.load`.

    Attributes:
        notes: for a rewritten program, what the rewrite has to tell, such as what stayed dynamic and why.
        warnings: for a refined program, each limit of a lookup that its sizes go beyond, and why it is unportable.
    """

    def __init__(self, document: hosts.Document, notes: Sequence[str] = (), warnings: Sequence[str] = ()) -> None:
        self._document = document
        self.notes, self.warnings = tuple(notes), tuple(warnings)

    @cached_property
    def _table(self) -> SymbolTable:
        return SymbolTable(self._document.module)

    @cached_property
    def _defined_names(self) -> set[str]:
        return {function.op.key.get("sym_name") for function in self._table.functions.values() if function.body}

    def infer(
        self,
        entry: str | None = None,
        args: Args | None = None,
        assume: Iterable[str] = (),
        *,
        sizes: Mapping[str, int] | None = None,
        rules: Rules = (),
        shaped_types: Iterable[str] = (),
        strict: bool = False,
        strict_scalars: bool = False,
    ) -> Analysis:
        """Analyses `entry`: by default `main` if there is one, else every public function.

        `args` gives shapes by position or name, `sizes` the values of symbols, and `assume` conditions on them.
        `rules` holds texts such as "my.op: Elementwise", paths of Python files, and functions under `dimwise.rule`.
        `shaped_types` names types whose body is written like a tensor's, such as "!sig.buf".
        `strict` makes an op without a rule an error. `strict_scalars` refuses scalars under the Same*Shape traits.
        """
        from dimwise.api.analysis import Analysis

        document, problems = self._pose(entry, rules, shaped_types, strict, strict_scalars)
        assume = [assume] if isinstance(assume, str) else list(assume or ())
        if len(problems) > 1 and (args or sizes or assume):
            raise several_entries([problem.inputs.function for problem in problems])
        return Analysis(document, entries.infer_each(document, problems, args or {}, sizes or {}, assume))

    def _pose(
        self, entry: str | None, rules: Rules, shaped_types: Iterable[str], strict: bool, strict_scalars: bool
    ) -> tuple[hosts.Document, list[Problem]]:
        if shaped_types:
            read = Program(self._document.read_as(with_shaped_types(self._document.module, shaped_types)))
            return read._pose(entry, rules, (), strict, strict_scalars)
        functions, options = self._entries(entry), Options(strict, strict_scalars)
        registry = with_own_rules(self._document, registry_for(rules, lambda name: name in self._defined_names))
        return self._document, [pose(self._table, function, registry, options) for function in functions]

    def _entries(self, name: str | None) -> list[Function]:
        defined = {key: function for key, function in self._table.functions.items() if function.body}
        wanted = "main" if name is None else str(name).removeprefix("@").replace("::@", "::")
        if wanted in defined:
            return [defined[wanted]]
        nested = [function for key, function in defined.items() if key.endswith(f"::{wanted}")]
        if name is None:
            if functions := nested or [f for f in defined.values() if f.public] or list(defined.values()):
                return functions
            raise InputError(f"{self._document.name} has no function with a body")
        if len(nested) == 1:
            return nested
        if wanted in self._table.functions:
            raise InputError(f"@{wanted} is only declared: it has no body to analyse")
        raise InputError(f"there is no function @{wanted[:80]}; there are {_listed(nested or list(defined.values()))}")

    def write(self, stream: BinaryIO, format: str | None = None) -> None:
        """Writes "text", "bytecode", a "portable" artifact or a "jaxexport"; for an ONNX model, by default "onnx"."""
        self._document.write(stream, format or self._document.default_format)

    def save(self, path: str | os.PathLike[str], format: str | None = None) -> None:
        """As `write`, to a file, which is replaced only by a complete one."""
        self._document.save(os.fspath(path), format or self._document.default_format)

    def to_exported(self) -> Any:
        """A `jax.export.Exported` with this module, and the pytrees and shardings of the one that was loaded."""
        return self._document.to_exported()

    def __str__(self) -> str:
        return self._document.text()

    def __repr__(self) -> str:
        return f"<dimwise.Program {self._document.name}>"


def _listed(functions: Sequence[Function]) -> str:
    return (
        ", ".join(f"@{function.name}" for function in functions[:8]) + (", ..." if len(functions) > 8 else "") or "none"
    )


def several_entries(functions: Sequence[Function]) -> InputError:
    return InputError(f"that applies to one function; choose one of {_listed(functions)} with --entry")
