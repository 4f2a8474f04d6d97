"""Branches, loops and regions of several blocks."""

from __future__ import annotations

from collections.abc import Sequence

from fuzz.generator import foreign, hlo_sizes, indices
from fuzz.generator.builder import HLO, UPSTREAM, Builder, Value, parameters, recipe, types, with_types
from fuzz.generator.indices import compute, condition, index, integer, size
from fuzz.generator.regions import assigned, begin, body, carried, finish, leave


def _edge(label: str, values: Sequence[Value]) -> str:
    return f"{label}({with_types(values)})"


@recipe(UPSTREAM, 3, nests=True)
def branch(b: Builder) -> None:
    wanted = carried(b, UPSTREAM)
    if b.chance(0.75):
        results = begin(b, wanted, f"scf.if {condition(b)} -> ({types(wanted)}) {{")
        leave(b, body(b, wanted), "} else {")
    else:
        results = begin(b, wanted, f"scf.index_switch {integer(b)} -> {types(wanted)} case {b.rng.randrange(3)} {{")
        leave(b, body(b, wanted), "} default {")
    leave(b, body(b, wanted))
    finish(b, results)


@recipe(UPSTREAM, 3, nests=True)
def counted_loop(b: Builder) -> None:
    given, i = carried(b, UPSTREAM), b.fresh("index")
    held, dialect = b.like(given), "affine" if b.nesting == 0 and b.chance(0.25) else "scf"
    if dialect == "scf":
        bounds = f"{index(b, size(b, -1, 1))} to {integer(b)} step {index(b, size(b, 1) if b.chance(0.4) else 1)}"
    else:
        bounds = f"{b.rng.randrange(2)} to {integer(b)} step {b.rng.randint(1, 2)}"
    head = f"{dialect}.for {i} = {bounds} iter_args({assigned(held, given)}) -> ({types(given)}) {{"
    results = begin(b, given, head)
    leave(b, body(b, given, i, *held), name=f"{dialect}.yield")
    finish(b, results)


def _going(b: Builder, counter: Value, held: Sequence[Value], limit: Value) -> Value:
    with b.scope(*held):
        if b.chance(0.15):
            return condition(b)
        watched = counter if b.chance(0.75) else indices.dim(b, held[0], 0)
        return b.emit(f"arith.cmpi {b.word('slt slt sle ne ult')}, {watched}, {limit} : index", "i1")


@recipe(UPSTREAM, 2, nests=True)
def while_loop(b: Builder) -> None:
    given, limit = [index(b, b.rng.randrange(2)), *carried(b, UPSTREAM)], integer(b)
    before, after = b.like(given), b.like(given)
    results = begin(b, given, f"scf.while ({assigned(before, given)}) : ({types(given)}) -> ({types(given)}) {{")
    going = _going(b, before[0], before[1:], limit)
    passed = body(b, given[1:], *before) if b.chance(0.2) else before[1:]
    leave(b, [before[0], *passed], f"}} do {{\n^bb0({parameters(after)}):", f"scf.condition({going})")
    values = body(b, given[1:], *after)
    with b.scope():
        leave(b, [compute(b, "addi", after[0], b.rng.choice([1, 1, 2])), *values])
    finish(b, results)


def _diamond(b: Builder, given: Sequence[Value]) -> list[Value]:
    left, right, end = (b.label("^b") for _ in range(3))
    passed, joined, made = b.like(given), b.like(given), list[Value]()
    if b.chance(0.2):
        made = foreign.fork(b, given, f"{left}, {right}")
    elif b.chance(0.7):
        b.lines.append(f"cf.cond_br {condition(b)}, {_edge(left, given)}, {right}")
    else:
        flag = b.emit(f"arith.index_cast {integer(b).typed} to $T", "i32")
        b.lines.append(f"cf.switch {flag.typed}, [default: {right}, {b.rng.randrange(3)}: {_edge(left, given)}]")
    b.lines.append(f"{left}({parameters(passed)}):")
    b.lines += [f"cf.br {_edge(end, body(b, given, *passed))}", f"{right}:"]
    b.lines += [f"cf.br {_edge(end, body(b, given, *made))}", f"{end}({parameters(joined)}):"]
    return joined


def _cycle(b: Builder, given: Sequence[Value]) -> list[Value]:
    head, middle, end = (b.label("^b") for _ in range(3))
    i, held, left, limit = b.fresh("index"), b.like(given), b.like(given), integer(b)
    b.lines += [f"cf.br {_edge(head, [index(b, 0), *given])}", f"{head}({parameters([i, *held])}):"]
    b.lines += [f"cf.cond_br {_going(b, i, held, limit)}, {middle}, {_edge(end, held)}", f"{middle}:"]
    values = body(b, given, i, *held)
    with b.scope(*values):
        again = _edge(head, [compute(b, "addi", i, 1), *values])
        jump = f"cf.br {again}" if b.chance(0.6) else f"cf.cond_br {condition(b)}, {_edge(end, values)}, {again}"
    b.lines += [jump, f"{end}({parameters(left)}):"]
    return left


@recipe(UPSTREAM, 3, nests=True)
def blocks(b: Builder) -> None:
    given, write = carried(b, UPSTREAM), b.rng.choice([_diamond, _cycle])
    if b.nesting == 0 and b.chance(0.5):
        joined = write(b, given)
    else:
        joined = begin(b, given, f"scf.execute_region -> ({types(given)}) {{")
        with b.scope():
            leave(b, write(b, given))
    finish(b, joined)


@recipe(HLO, 3, nests=True)
def hlo_branch(b: Builder) -> None:
    wanted, name = carried(b, HLO, tuples=0), b.word("if if case")
    chooser = hlo_sizes.condition(b) if name == "if" else hlo_sizes.integer(b)
    results = begin(b, wanted, f'"stablehlo.{name}"({chooser}) ({{')
    for _ in range(1 if name == "if" else b.rng.randint(0, 2)):
        leave(b, body(b, wanted), "}, {", "stablehlo.return")
    leave(b, body(b, wanted), f"}}) : ({chooser.type}) -> ({types(wanted)})", "stablehlo.return")
    finish(b, results)


@recipe(HLO, 3, nests=True)
def hlo_loop(b: Builder) -> None:
    given, limit = [hlo_sizes.scalar(b, b.rng.randrange(2)), *carried(b, HLO, tuples=0)], hlo_sizes.integer(b)
    held = b.like(given)
    results = begin(b, given, f"stablehlo.while({assigned(held, given)}) : {types(given)} cond {{")
    with b.scope():
        watched = hlo_sizes.scalar(b, held[0] if b.chance(0.8) else hlo_sizes.dim(b, held[1], 0))
        leave(b, [hlo_sizes.compare(b, b.word("LT LT LE NE"), watched, limit)], "} do {", "stablehlo.return")
    values = body(b, given[1:], *held)
    with b.scope():
        leave(b, [hlo_sizes.compute(b, "add", held[0], b.rng.choice([1, 1, 2])), *values], name="stablehlo.return")
    finish(b, results)
