"""Warnings about what a file declares, and the analysis does not rely on."""

from __future__ import annotations

from collections.abc import Iterator

from dimwise.algebra import Expr, lift
from dimwise.algebra.atoms import Choice
from dimwise.algebra.broadcasts import compounds
from dimwise.diagnostics import Diagnostic
from dimwise.hosts import Document
from dimwise.ir.annotations import Size
from dimwise.present.summary import shape_text
from dimwise.present.wording import count, diagnostic, op_place
from dimwise.results.signature import Signature
from dimwise.rules.integers import depends_on_data

_MAX_SHOWN = 3


def replaceable_constants(document: Document, signature: Signature) -> Iterator[Diagnostic]:
    """Only where that may be why a result's shape is not known."""
    sizes = (size for result in signature.results for size in result.sizes())
    if (names := document.replaceable_constants()) and any(size is None or depends_on_data(size) for size in sizes):
        others = f" (like {count(len(names) - 1, 'other')})" if names[1:] else ""
        message = f"the initializer {names[0]}{others} is also an input, so it may be fed and its value is not used"
        yield diagnostic(document, "warning", "fed-initializer", f"{message}; remove it from the inputs to fix it")


def stale_shapes(document: Document, signature: Signature) -> Iterator[Diagnostic]:
    frame, store = signature.solution.frame, signature.solution.store

    def differs(declared: Size, found: Expr) -> bool:
        """A name that no input has says nothing. Nor does a formula that may differ only in some corner."""
        if declared is None or (isinstance(declared, str) and declared not in signature.solution.names):
            return False
        same = found == (lift(declared) if isinstance(declared, int) else signature.solution.names[declared][1])
        if (answer := store.decide(same)) is not None:
            return not answer
        return not depends_on_data(found) and not any(isinstance(atom, Choice) for atom in compounds(found))

    stale = []
    for name, shape in document.declared_shapes():
        dims = signature.solution.normal(frame.values[name]).dims if name in frame.values else None
        if dims is not None and (len(dims) != len(shape) or any(map(differs, shape, dims))):
            stale.append((name, shape))
    for name, shape in stale[:_MAX_SHOWN]:
        maker, declared = frame.function.makers.get(name), ", ".join("?" if n is None else str(n) for n in shape)
        message = (
            f"{document.value_name(frame.function.op, name)} is declared as ({declared}), but is "
            f"{shape_text(signature, frame.values[name])}" + (f" ({op_place(document, maker)})" if maker else "")
        )
        yield diagnostic(document, "warning", "stale-shape", message, maker)
    if len(stale) > _MAX_SHOWN:
        message = f"the declared shapes of {count(len(stale) - _MAX_SHOWN, 'more value')} do not hold either"
        yield diagnostic(document, "warning", "stale-shape", message)
