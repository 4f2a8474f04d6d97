"""The result of `Program.infer`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, overload

from dimwise.api.arguments import Args
from dimwise.api.assumptions import with_conditions, with_shapes
from dimwise.api.program import Program, several_entries
from dimwise.api.turns import takes_turns
from dimwise.errors import InputError, ShapeError
from dimwise.hosts import Document
from dimwise.results.inputs import Assumptions
from dimwise.results.signature import Signature

if TYPE_CHECKING:
    from dimwise.api.costs import Costs
    from dimwise.api.diff import Comparison
    from dimwise.api.sizes import Condition, Size
    from dimwise.api.values import Scope, Value
    from dimwise.diagnostics import Diagnostic
    from dimwise.present.why import Explanation


@takes_turns(lambda self: self._signatures)
class Analysis:
    """What is known of a program's shapes. It never changes, so ask it as often as you like."""

    def __init__(self, document: Document, signatures: Sequence[Signature]) -> None:
        self._document = document
        self._signatures = signatures

    def to_dict(self) -> dict[str, Any]:
        """What `dimwise infer --json` prints."""
        from dimwise.present.data import describe

        return describe(self._document, self._signatures)

    def __str__(self) -> str:
        """What `dimwise infer` prints: the signatures and the legal inputs."""
        from dimwise.present.summary import summary

        return "\n".join(summary(self._document, signature) for signature in self._signatures)

    def __repr__(self) -> str:
        from dimwise.present.summary import headline
        from dimwise.present.wording import clipped

        return f"<dimwise.Analysis {clipped('; '.join(map(headline, self._signatures)), 300)}>"

    def _repr_html_(self) -> str:
        from dimwise.present.table import table

        return "".join(table(self._document, signature) for signature in self._signatures[:8])

    def value(self, what: object) -> Value:
        """By its name, such as "%12", "@relu:%3" or an argument's, or an MLIR or xDSL value of the loaded module."""
        from dimwise.api.values import live, only

        return only(what, self._scopes) if isinstance(what, str) else live(what, self._scopes)

    def values(self) -> list[Value]:
        """All of them: those of the entry functions, and of each function that they call."""
        return [value for scope in self._scopes for value in scope.values()]

    def size(self, formula: str) -> Size:
        """A symbol, or a formula such as "b*s" or "%3.shape[0] + 1"."""
        from dimwise.api.why import one_scope

        return one_scope(self._scopes).size(formula)

    def proves(self, condition: str | Condition | bool) -> bool:
        """Whether it holds on every run that completes. False means "not proved".

        The proof may rest on a run-time check, so it is no ground for removing one.
        """
        from dimwise.api.why import proves

        return proves(condition, self._scopes)

    def why(self, what: object) -> Explanation:
        """The few ops that make a value, a size or a condition what it is. Each may be given as a text."""
        from dimwise.api.why import why

        return why(what, self._scopes)

    @cached_property
    def _scopes(self) -> list[Scope]:
        from dimwise.api.values import Scope

        return [Scope(self._document, signature) for signature in self._signatures]

    def annotate(self) -> str:
        """The program's text with each value's shape in a comment beside it."""
        from dimwise.present.listing import annotate

        return "".join(f"{line}\n" for line in annotate(self._document, self._signatures))

    @property
    def diagnostics(self) -> list[Diagnostic]:
        """The warnings, each with its code and its place."""
        from dimwise.present.warnings import warnings

        return [warning for signature in self._signatures for warning in warnings(self._document, signature)]

    @property
    def warnings(self) -> list[str]:
        """The texts of `diagnostics`: sizes declared `?` that are not free, ops without a rule, and the like."""
        return list(map(str, self.diagnostics))

    def check(self) -> None:
        """Raises ShapeError if a symbol named in `args` is not free. Other conflicts were raised by `infer`."""
        from dimwise.present.warnings import not_free

        if errors := [error for signature in self._signatures for error in not_free(self._document, signature)]:
            raise ShapeError(*errors)

    def diff(self, other: Analysis) -> Comparison:
        """Whether `other` takes the same inputs and gives the same result shapes. Each keeps its own assumptions."""
        from dimwise.api.diff import Given, diff
        from dimwise.api.sides import FunctionSide

        if not isinstance(other, Analysis):
            raise InputError(f"an analysis is compared with another, not with a {type(other).__name__}")
        old, new = (
            [FunctionSide(side._document, s.solution.problem, s.solution.assumptions, s) for s in side._signatures]
            for side in (self, other)
        )
        return diff(old, new, Given())

    def refine(
        self,
        args: Args | None = None,
        sizes: Mapping[str, int] | None = None,
        assume: Iterable[str] = (),
        *,
        emit_assumptions: bool = False,
    ) -> Program:
        """The program with all that is known written into its types, given these further assumptions.

        Its `notes` say what stayed dynamic and why. Raises ShapeError if the program cannot take these sizes.
        `emit_assumptions` writes the range and the multiple of sizes that stay dynamic as IREE's `util.assume.int`.
        """
        from dimwise.api.refining import refined

        assume = [assume] if isinstance(assume, str) else list(assume or ())
        if len(self._signatures) > 1 and (args or sizes or assume):
            raise several_entries([signature.solution.frame.function for signature in self._signatures])
        entries = [(s, _extended(self._document, s, args or {}, sizes or {}, assume)) for s in self._signatures]
        made = refined(self._document, entries)
        if emit_assumptions:
            from dimwise.api.emitting import emitted

            made = emitted(made, self._signatures)
        return Program(*made)

    def buckets(
        self,
        buckets: Mapping[str, Mapping[str, int] | str],
        progress: Callable[[str], object] = lambda name: None,
        *,
        emit_assumptions: bool = False,
    ) -> Program:
        """One module with the weights once, and in place of the entry a function for each named set of sizes.

        Sizes are like `{"b": 1, "s": 1}` or `"b=1, p <= 511"`. `progress` is told each name as its turn comes.
        """
        from dimwise.api.buckets import joined

        return Program(*joined(self._document, self._signature(None), buckets, progress, emit_assumptions))

    def simplify(self, *, explain: bool = False) -> Program:
        """The program without the run-time checks and shape work that are proved needless.

        The assumptions given to `infer` are relied on, and recorded on the function. The `notes` say how many checks
        were removed, merged and kept; with `explain`, also why. Raises ShapeError if a check can never pass.
        """
        from dimwise.api.simplifying import simplified

        return Program(*simplified(self._document, [signature.solution for signature in self._signatures], explain))

    @overload
    def reify(self, to: Literal["mlir"] = "mlir", upper_bounds: bool = False) -> Program: ...
    @overload
    def reify(self, to: Literal["python"], upper_bounds: bool = False) -> str: ...
    def reify(self, to: str = "mlir", upper_bounds: bool = False) -> Program | str:
        """The program with a function `@ENTRY_shape` added, or the text of a Python module.

        A result size that depends on data raises InputError, or with `upper_bounds` is replaced by its bound.
        """
        from dimwise.api.reifying import reify

        reified = reify(self._document, self._signatures, to, upper_bounds)
        return reified if isinstance(reified, str) else Program(reified)

    def shape_function(self, upper_bounds: bool = False) -> Callable[..., tuple[Any, ...]]:
        """A plain function from a shape tuple for each argument to a tuple of the results' shapes.

        For an integer argument that sizes depend on, it takes the value. It raises ValueError for illegal inputs.
        """
        from dimwise.api.reifying import shape_function

        return shape_function(self._document, self._signature(None), upper_bounds)

    def costs(self, entry: str | None = None, *, per_device: bool = False) -> Costs:
        """Bytes, peak memory and FLOPs as formulas. `entry` picks one of several analysed functions."""
        from dimwise.api.costs import Costs

        return Costs(self._document, self._signature(entry), per_device)

    def report(self) -> str:
        """The analysis as one HTML page that works offline."""
        from dimwise.present.page import render

        return render(self._document, self._signatures)

    @property
    def entries(self) -> list[str]:
        """The names of the functions that were analysed."""
        return [signature.solution.frame.function.name for signature in self._signatures]

    def _signature(self, entry: str | None) -> Signature:
        found = [s for s, name in zip(self._signatures, self.entries, strict=True) if entry in (None, name, f"@{name}")]
        if len(found) != 1:
            raise several_entries([signature.solution.frame.function for signature in self._signatures])
        return found[0]


def _extended(
    document: Document, signature: Signature, args: Args, sizes: Mapping[str, int], assume: Iterable[str]
) -> Assumptions:
    shaped = with_shapes(document, signature.solution.assumptions, signature.solution.problem.inputs, args)
    return with_conditions(shaped, sizes, assume, lambda: signature.meanings)
