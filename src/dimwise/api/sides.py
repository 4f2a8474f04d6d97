"""The two things that `diff` can compare: an entry function, and a saved `infer --json`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from dimwise import hosts
from dimwise.algebra import FALSE, Cond, Expr, Symbol, TooLarge, substitute
from dimwise.api.entry import analyse, refuse_unknown_ops
from dimwise.diagnostics import Diagnostic
from dimwise.errors import InputError, ShapeError
from dimwise.hosts import Document
from dimwise.ir.functions import SymbolTable
from dimwise.ir.names import Names
from dimwise.ir.syntax import as_name
from dimwise.ir.types import FunctionType, Type, shaped_type
from dimwise.present.wording import printable
from dimwise.results.contract import Contract, contract_of, saved_contract
from dimwise.results.inputs import Assumptions, Input, Inputs
from dimwise.results.records import Conflict, Mode
from dimwise.results.requirements import knowing
from dimwise.results.signature import Signature
from dimwise.results.solution import Problem


class FunctionSide:
    """It takes only the inputs that keep `own`, the assumptions that it was analysed with."""

    def __init__(self, document: Document, problem: Problem, own: Assumptions, known: Signature | None = None) -> None:
        self.document: Document | None = document
        self.name, self.argument_count = problem.inputs.function.name, len(problem.inputs.types)
        self.names = problem.inputs.names.arguments
        self.public, self.module_functions = problem.inputs.function.public, problem.table.functions.keys()
        self._document, self._problem, self._own = document, problem, own
        self._contracts: dict[object, Contract | None] = {((), ()): contract_of(known)} if known else {}

    def contract(self, domain: Assumptions) -> Contract | None:
        key = tuple(domain.ranks.items()), domain.facts
        if key not in self._contracts:
            try:
                solution = self._problem.solve(self._within(domain), Mode.FULL)
            except Conflict:
                self._contracts[key] = None
            else:
                refuse_unknown_ops(solution)
                self._contracts[key] = contract_of(Signature(solution))
        return self._contracts[key]

    def refusal(self, domain: Assumptions) -> Diagnostic | None:
        """Why it takes none of these inputs."""
        within = self._within(domain)
        if misfit := next((text for condition, text in within.facts if condition is FALSE), None):
            return Diagnostic("error", "conflict", printable(misfit))
        try:
            analyse(self._document, self._problem, within)
        except ShapeError as error:
            return error.diagnostics[0]
        return None

    def blank(self) -> tuple[Document, Inputs]:
        """Its arguments with every size open, so that `--arg` means the same for both sides."""
        inputs = self._problem.inputs
        opened = FunctionType(tuple(map(_opened, inputs.types)), inputs.function.type.results)
        return self._document, Inputs(replace(inputs.function, type=opened), inputs.names)

    def _within(self, domain: Assumptions) -> Assumptions:
        inputs, ranks = self._problem.inputs, dict(self._own.ranks)
        facts: list[tuple[Cond, str]] = []
        for argument, rank in domain.ranks.items():
            shape = inputs.types[argument].shape
            if rank != (own := ranks.setdefault(argument, rank) if shape is None else len(shape)):
                facts.append((FALSE, f"{inputs.label(argument)} must have rank {own}"))

        def own_symbol(source: Input) -> Expr | None:
            if source.axis is None:
                return inputs.symbols[source].expr if source in inputs.symbols else None
            sizes = inputs.dims(source.argument, ranks.get(source.argument, 0))
            return sizes[source.axis] if source.axis < len(sizes) else None

        for condition, text in domain.facts:
            meanings = {symbol: size for symbol in condition.symbols if (size := own_symbol(symbol.source)) is not None}
            # One about an integer that is none here, say, is left out. The comparison still holds it as a premise.
            if len(meanings) == len(condition.symbols):
                if (own_condition := substitute(condition, meanings)) is FALSE and meanings:
                    argument = min(symbol.source.argument for symbol in meanings)
                    text = f"{inputs.label(argument)} has the type {inputs.types[argument]}"
                facts.append((own_condition, text))
        return Assumptions(ranks, (*self._own.facts, *facts), self._own.named)


def _opened(declared: Type) -> Type:
    has_sizes = declared.shape and declared.kind != "vector"
    return shaped_type([None] * len(declared.shape or ()), declared.element) if has_sizes else declared


class SavedSide:
    """It stands for the signature that it records."""

    document: Document | None = None

    def __init__(self, file: str, name: str, described: Mapping[str, Any]) -> None:
        self.name, self._file, self._described = name, file, described
        self.argument_count = len(self._contract.ranks)
        names = described.get("argument_names")
        names = names if isinstance(names, list) and len(names) == self.argument_count else [None] * self.argument_count
        self.names: Sequence[str | None] = [as_name(name) if isinstance(name, str) else None for name in names]

    @cached_property
    def _contract(self) -> Contract:
        try:
            return saved_contract(self._described)
        except (InputError, LookupError, TypeError, ValueError, AttributeError, TooLarge) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
            raise InputError(printable(f"{self._file} is not what `infer --json` writes: {cause[:200]}")) from None

    def contract(self, domain: Assumptions) -> Contract | None:
        whole = self._contract
        store = knowing([*(condition for condition, _ in domain.facts), *whole.legal])
        if store is None or any(whole.ranks[argument] not in (None, rank) for argument, rank in domain.ranks.items()):
            return None

        def settled(size: Expr) -> Expr:
            # Any other form may have symbols that mean something only in this store.
            return size if (simple := store.simplify(size)).value is None else simple

        results = [[shape and tuple(map(settled, shape)) for shape in result] for result in whole.results]
        return replace(whole, results=results)

    def refusal(self, domain: Assumptions) -> Diagnostic | None:
        return None

    def blank(self) -> tuple[Document, Inputs]:
        integers: set[Symbol] = set(self._contract.integers)
        types = [
            "i64" if any(s.source.argument == i for s in integers) else _any_tensor(rank)
            for i, rank in enumerate(self._contract.ranks)
        ]
        arguments = ", ".join(f"%arg{i}: {text}" for i, text in enumerate(types))
        document = hosts.load(f"func.func @main({arguments}) {{ return }}", self._file)
        return document, Inputs(SymbolTable(document.module).functions["main"], Names(self.names))


def _any_tensor(rank: int | None) -> str:
    return shaped_type(None if rank is None else [None] * rank, "f32").text


Side = FunctionSide | SavedSide
