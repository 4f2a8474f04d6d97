"""Constraints of the shape dialect, and the regions that assume them."""

from __future__ import annotations

from collections.abc import Sequence

from fuzz.generator import tensors
from fuzz.generator.builder import UPSTREAM, Builder, Value, listed, recipe, types, with_types
from fuzz.generator.indices import condition
from fuzz.generator.regions import UNRANKED, begin, body, finish, leave

_WITNESS = "!shape.witness"


def _shapes(b: Builder, x: Value, count: int) -> list[Value]:
    def other() -> Value:
        if b.open and b.chance(0.2):
            return b.emit(f"shape.shape_of {b.argument(UNRANKED).typed} -> $T", "index", (None,))
        return tensors.shape_of(b, b.partner(x.dims) or b.partner(x.dims) or b.tensor(1, x.rank))

    return [tensors.shape_of(b, x), *(other() for _ in range(count - 1))]


def _constraint(b: Builder, shapes: Sequence[Value], name: str) -> Value:
    if b.chance(0.15):
        return b.emit(f'shape.cstr_require {condition(b, likely=True)}, "required"', _WITNESS)
    chosen = b.rng.sample(shapes, b.rng.randint(2, min(len(shapes), 3)))
    return b.emit(f"shape.cstr_{name if b.chance(0.8) else b.word('eq broadcastable')} {with_types(chosen)}", _WITNESS)


def _assume(b: Builder, witness: Value, x: Value, inner: Value | None = None) -> None:
    wanted = [Value("", "f32", (None,) * x.rank)]
    results = begin(b, wanted, f"shape.assuming {witness} -> ({types(wanted)}) {{")
    with b.scope():
        if inner:
            _assume(b, inner, x)
        leave(b, body(b, wanted), name="shape.assuming_yield")
    finish(b, results)


@recipe(UPSTREAM, 2, nests=True)
def assuming(b: Builder) -> None:
    x = b.tensor()
    _assume(b, _constraint(b, _shapes(b, x, 2), b.word("eq broadcastable")), x)


@recipe(UPSTREAM, 3, nests=True)
def overlapping(b: Builder) -> None:
    """Constraints on a few shapes, which may repeat or imply each other, under regions side by side or nested."""
    x, name = b.tensor(1, 2), b.word("eq broadcastable")
    shapes = _shapes(b, x, b.rng.randint(3, 4))
    if b.chance(0.3):
        joined = f"shape.broadcast {listed(shapes[:2])} : {types(shapes[:2])} -> $T"
        shapes.append(b.emit(joined, "index", (None,)))
    witnesses = [_constraint(b, shapes, name) for _ in range(b.rng.randint(2, 4))]
    for _ in range(b.rng.randint(0, 2)):
        parts = b.rng.sample(witnesses, b.rng.randint(2, len(witnesses)))
        witnesses.append(b.emit(f"shape.assuming_all {listed(parts)}", _WITNESS))
    for witness in reversed(witnesses[-b.rng.randint(1, 3) :]):
        _assume(b, witness, x, b.rng.choice(witnesses) if b.chance(0.2) else None)
        if b.chance(0.2):
            b.step()
