"""Answering `proves` and `why` for whatever they are given."""

from __future__ import annotations

import re
from collections.abc import Sequence

from dimwise.algebra import TRUE, Cond, SymbolKind, all_of, map_exprs
from dimwise.api.sides import FunctionSide
from dimwise.api.sizes import Condition, Size
from dimwise.api.values import Scope, Value, live, only
from dimwise.errors import InputError
from dimwise.present.why import Explainer, Explanation
from dimwise.results.comparison import Point, taken_by
from dimwise.results.contract import over_common
from dimwise.results.inputs import Assumptions
from dimwise.results.signature import Signature

_COMPARES = re.compile(r"[<>=]|^\s*(?:True|False)\s*$")
_COMPUTES = re.compile(r"\.shape\[|[\s+*(]|//|\w%|^[^%@]\w*-|^d[0-9]+$")


def proves(condition: object, scopes: Sequence[Scope]) -> bool:
    if isinstance(condition, bool):
        return condition
    if isinstance(condition, str):
        condition = one_scope(scopes).condition(condition)
    if not isinstance(condition, Condition):
        raise InputError(
            f"a condition is a text such as 's <= 512' or a comparison of sizes, not {type(condition).__name__}"
        )
    _scope_of(condition._signature, scopes)
    return condition._is_proved()


def _scope_of(signature: Signature, scopes: Sequence[Scope]) -> Scope:
    if found := next((scope for scope in scopes if scope.signature is signature), None):
        return found
    raise InputError("that is from another analysis")


def why(what: object, scopes: Sequence[Scope]) -> Explanation:
    subject = _named(what.strip(), scopes) if isinstance(what, str) else what
    if not isinstance(subject, Value | Size | Condition):
        subject = live(subject, scopes)
    signature = subject._calls.signature if isinstance(subject, Value) else subject._signature
    scope = _scope_of(signature, scopes)
    explainer = Explainer(scope.document, signature)
    if isinstance(subject, Value):
        is_whole = subject._function not in scope.calls.partly_followed
        return explainer.value(subject.name, subject._known, subject._instances, is_whole)
    if isinstance(subject, Size):
        return explainer.size(what.strip() if isinstance(what, str) else None, subject._formula, subject._holder)
    sizes = [(size._formula, size._holder) for size in subject._sizes]
    computed = all_of(scope.calls.computed_if(value) for size in subject._sizes for value in size._values)
    if subject._is_proved():
        return explainer.proved(str(subject), subject._claim, sizes, computed is TRUE)
    never = (~subject)._is_proved()
    return explainer.unproved(
        str(subject), subject._claim, sizes, never, _input_where(scope, ~subject._claim & computed)
    )


def one_scope(scopes: Sequence[Scope]) -> Scope:
    if len(scopes) > 1:
        names = ", ".join(f"@{scope.entry.name}" for scope in scopes[:8])
        raise InputError(f"symbols belong to one function; choose one of {names} with --entry")
    return scopes[0]


def _named(text: str, scopes: Sequence[Scope]) -> Value | Size | Condition:
    """A tensor of ONNX may have any name, so a text is read as a formula only if no value has it."""
    if len(scopes) == 1 and text in scopes[0].signature.meanings:
        return scopes[0].size(text)
    if not any(scope.named(text) for scope in scopes):
        if _COMPARES.search(text):
            return one_scope(scopes).condition(text)
        if _COMPUTES.search(text):
            return one_scope(scopes).size(text)
    return only(text, scopes)


def _input_where(scope: Scope, condition: Cond) -> Point | None:
    """One that the program is sure to take."""
    signature, solution = scope.signature, scope.signature.solution
    wanted = map_exprs(condition, lambda formula: over_common(signature.spelt_out(signature.formula(formula))))
    if any(symbol.kind == SymbolKind.DATA for symbol in wanted.symbols):
        return None
    side = FunctionSide(scope.document, solution.problem, solution.assumptions, signature)
    return taken_by(side, Assumptions(), wanted)
