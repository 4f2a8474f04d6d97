"""Calls, recursion, and the ops that only hand values on."""

from __future__ import annotations

from collections.abc import Sequence

from fuzz.generator import hlo_sizes, indices, regions
from fuzz.generator.builder import HLO, UPSTREAM, Builder, Value, listed, recipe, types
from fuzz.generator.regions import begin, body, carried, finish, leave, matching


def _signature(given: Sequence[Value], returned: Sequence[Value]) -> str:
    return f"({types(given)}) -> ({types(returned)})"


def _call(b: Builder, name: str, given: Sequence[Value], returned: Sequence[Value]) -> list[Value]:
    return begin(b, returned, f"func.call {name}({listed(given)}) : {_signature(given, returned)}")


def _callee(b: Builder, given: Sequence[Value]) -> Builder:
    callee = Builder(b.rng, b.families, b)
    callee.arguments = b.like(given)
    return callee


@recipe(UPSTREAM, 3, nests=True)
@recipe(HLO, 3, nests=True)
def calls(b: Builder) -> None:
    given = carried(b, HLO if HLO in b.families and b.chance(1 / len(b.families)) else UPSTREAM)
    # The same memory may come in twice.
    given[1:1] = matching(b, [value for value in given if value.layout and b.chance(0.5)])
    callee, name = _callee(b, given), b.label("@f")
    rest = regions.work(callee, given, callee.arguments)[1:]
    callee.step()
    returned = [callee.tensor(), *rest] if b.chance(0.9) else []
    b.functions.append(callee.function(f"{'private ' * b.chance(0.9)}{name}", returned))
    for _ in range(b.rng.randint(1, 2)):
        kind = b.rng.random()
        if kind < 0.07:
            head = f'"opaque.invoke"({listed(given)}) {{callee = {name}}}'
        elif kind < 0.12 and UPSTREAM in b.families:
            pointer = b.emit(f"func.constant {name} : $T", _signature(given, returned), keep=False)
            head = f"func.call_indirect {pointer}({listed(given)})"
        elif kind < 0.2 and b.families == [HLO]:
            head = f'stablehlo.composite "fuzz.step" {listed(given)} {{decomposition = {name}}}'
        else:
            head = f"func.call {name}({listed(given)})"
        finish(b, begin(b, returned, f"{head} : {_signature(given, returned)}"))
        given = matching(b, given)


def _descend(b: Builder, family: str, name: str) -> list[Value]:
    """The body of a function that calls `name` while its first argument, which falls, is above a floor."""
    count, *state = b.arguments
    floor, fall = b.rng.randrange(2), b.rng.choice([1, 1, 2])
    if b.chance(0.3):
        b.step()
    if family == HLO:
        test = hlo_sizes.compare(b, "GT", count, hlo_sizes.scalar(b, floor))
        results, end = begin(b, state, f'"stablehlo.if"({test}) ({{'), "stablehlo.return"
        between, last = "}, {", f"}}) : ({test.type}) -> ({types(state)})"
    else:
        test = b.emit(f"arith.cmpi sgt, {count}, {indices.index(b, floor)} : index", "i1")
        results, end = begin(b, state, f"scf.if {test} -> ({types(state)}) {{"), "scf.yield"
        between, last = "} else {", "}"
    with b.scope():
        passed = regions.work(b, state, state) if b.chance(0.7) else state
        less = (
            hlo_sizes.compute(b, "subtract", count, fall) if family == HLO else indices.compute(b, "subi", count, fall)
        )
        back = _call(b, name, [less, *passed], state)
        leave(b, body(b, state, *back) if b.chance(0.5) else back, between, end)
    leave(b, body(b, state) if b.chance(0.4) else state, last, end)
    return results


def _recursion(b: Builder, family: str) -> None:
    state = carried(b, family, tuples=int(family != HLO))
    count = hlo_sizes.scalar(b, hlo_sizes.size(b)) if family == HLO else indices.index(b, indices.size(b))
    names = [b.label("@recur") for _ in range(b.rng.choice([1, 1, 2]))]
    for name, following in zip(names, names[1:] + names[:1], strict=True):
        callee = _callee(b, [count, *state])
        b.functions.append(callee.function(f"private {name}", _descend(callee, family, following)))
    finish(b, _call(b, names[0], [count, *state], state))
    if b.chance(0.25):
        finish(b, _call(b, names[-1], matching(b, [count, *state]), state))


def recursive_main(b: Builder) -> str:
    """A whole program, whose entry calls itself."""
    family = HLO if b.families == [HLO] else UPSTREAM
    count = Value("", "i32", ()) if family == HLO else Value("", "index")
    state = [value for value in carried(b, family, tuples=0) if value.element != "index" or value.shape is None]
    main = _callee(b, [count, *state])
    return main.function("@main", _descend(main, family, "@main"))


@recipe(UPSTREAM, nests=True)
def recursion(b: Builder) -> None:
    _recursion(b, UPSTREAM)


@recipe(HLO, nests=True)
def hlo_recursion(b: Builder) -> None:
    _recursion(b, HLO)


@recipe(HLO)
def tuples(b: Builder) -> None:
    members = carried(b, HLO)
    regions.unpack(b, [regions.bundle(b, b.rng.sample(members, len(members)))])


@recipe(HLO)
def barrier(b: Builder) -> None:
    given = carried(b, HLO, tuples=0)
    finish(b, begin(b, given, f'"stablehlo.optimization_barrier"({listed(given)}) : {_signature(given, given)}'))
