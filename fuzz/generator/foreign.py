"""Invented ops. The oracle gives dimwise a rule for those named `ruled`, and none for those named `opaque`."""

from __future__ import annotations

from collections.abc import Sequence

from fuzz.generator import hlo_sizes, indices, memory
from fuzz.generator.builder import HLO, MEMORY, UPSTREAM, Builder, Shape, Value, listed, parameters, recipe, types
from fuzz.generator.regions import begin, body, carried, finish


def _apply(b: Builder, name: str, operands: Sequence[Value], *shapes: Shape, attributes: str = "") -> None:
    """As an op, a custom call or a call of a declared function."""
    results = [Value("", "f32", shape) for shape in shapes]
    kind, way, signature = b.word("ruled ruled opaque"), b.rng.random(), f"({types(operands)}) -> ({types(results)})"
    if way < 0.2 and not attributes:
        callee = b.label(f"@{kind}_{name}_")
        b.functions.append(f"func.func private {callee}{signature}")
        head = f"func.call {callee}({listed(operands)})"
    elif way < 0.5 and not attributes and HLO in b.families:
        head = f"stablehlo.custom_call @{kind}_{name}({listed(operands)}) {{has_side_effect = true}}"
    else:
        head = f'"{kind}.{name}"({listed(operands)}) {{{attributes}}}'
    finish(b, begin(b, results, f"{head} : {signature}"))


def _count(b: Builder) -> Value:
    return indices.index(b, indices.size(b)) if UPSTREAM in b.families else hlo_sizes.scalar(b, hlo_sizes.size(b))


@recipe(UPSTREAM, 3)
@recipe(HLO, 3)
def invented(b: Builder) -> None:
    x, name = b.tensor(), b.word("glue halve trim blend spread positives draw tile")
    free = (None,) * x.rank
    if name == "glue":
        _apply(b, name, [x, b.partner((*x.dims[:-1], None)) or x], (*x.dims[:-1], None))
    elif name in ("halve", "trim"):
        _apply(b, name, [x], (None, *x.dims[1:]) if b.chance(0.5) else free)
    elif name == "blend":
        _apply(b, name, [x, b.partner(x.dims) or x], x.dims if b.chance(0.5) else free)
    elif name == "spread":
        _apply(b, name, b.rng.sample([x, b.partner(free[b.rng.randrange(x.rank) :]) or b.tensor(1, x.rank)], 2), free)
    elif name == "positives":
        _apply(b, name, [b.tensor(1, 1)], (None,), (None,))
    elif name == "draw":
        for _ in range(b.rng.randint(1, 2)):
            _apply(b, name, [x], (None,))
    else:
        _apply(b, name, [x, _count(b)], free, attributes=f"axis = {b.rng.randrange(x.rank)}")


@recipe(MEMORY)
def bump(b: Builder) -> None:
    x = memory.cells(b)
    b.lines.append(f'"opaque.bump"({x}) : ({x.type}) -> ()')
    memory.load(b)


@recipe(UPSTREAM, nests=True)
@recipe(HLO, nests=True)
def repeat(b: Builder) -> None:
    """A region that may run any number of times, on whatever the op gives it."""
    count, given = _count(b), carried(b, UPSTREAM if UPSTREAM in b.families else HLO)
    held = b.like(given)
    results = begin(b, given, f'"opaque.repeat"({listed([count, *given])}) ({{')
    b.lines.append(f"^bb0({parameters(held)}):")
    b.lines.append(f'"opaque.yield"({listed(body(b, given, *held))}) : ({types(given)}) -> ()')
    b.lines.append(f"}}) : ({types([count, *given])}) -> ({types(given)})")
    finish(b, results)


def fork(b: Builder, given: Sequence[Value], targets: str) -> list[Value]:
    """A terminator with a region and results. It passes `given` to the first of its two targets."""
    operands = [indices.condition(b), *given]
    results = begin(b, given, f'"opaque.fork"({listed(operands)})[{targets}] ({{')
    b.lines.append(f'"opaque.yield"({listed(body(b, given))}) : ({types(given)}) -> ()')
    b.lines.append(f"}}) : ({types(operands)}) -> ({types(given)})")
    return results


@recipe(UPSTREAM, nests=True)
@recipe(HLO, nests=True)
def graph(b: Builder) -> None:
    """A region in which an op without a rule uses values before they are defined."""
    wanted = carried(b, UPSTREAM if UPSTREAM in b.families else HLO)
    results = begin(b, wanted, '"opaque.graph"() ({')
    top, values = len(b.lines), body(b, wanted)
    b.lines.insert(top, f'"opaque.yield"({listed(values)}) : ({types(values)}) -> ()')
    b.lines += ['"opaque.end"() : () -> ()', f"}}) : () -> ({types(wanted)})"]
    finish(b, results)
