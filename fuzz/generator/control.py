"""Calls, branches, loops, witnesses and regions of several blocks."""

from __future__ import annotations

from collections.abc import Sequence

from fuzz.generator import hlo_sizes, hlo_tensors, indices, tensors
from fuzz.generator.builder import HLO, UPSTREAM, Builder, Value, listed, parameters, recipe, types, with_types
from fuzz.generator.indices import compute, condition, index, integer, size


def _as(b: Builder, value: Value, wanted: Value) -> Value:
    if value.shape == wanted.shape:
        return value
    if UPSTREAM in b.families:
        return tensors.cast(b, value, wanted.dims)
    return hlo_sizes.hlo(b, "convert", [value], "f32", wanted.dims)


def _carried(b: Builder, family: str) -> list[Value]:
    """A tensor whose type lets it change its size, and perhaps an integer."""
    x = b.tensor(1, 2)
    x = _as(b, x, x._replace(shape=(None,) * x.rank))
    return [x, (hlo_sizes.integer if family == HLO else integer)(b)] if b.chance(0.4) else [x]


def _matching(b: Builder, wanted: Sequence[Value]) -> list[Value]:
    def like(value: Value) -> Value:
        if value.element == "f32":
            return _as(b, b.tensor(value.rank, value.rank), value)
        return (integer if value.shape is None else hlo_sizes.integer)(b)

    return [like(value) for value in wanted]


def _body(b: Builder, wanted: Sequence[Value], *arguments: Value) -> list[Value]:
    """A few ops, and values of the wanted types. Those that a loop carries often grow."""
    with b.scope(*arguments):
        b.step(b.rng.choice([0, 1, 1, 2]))
        results = _matching(b, wanted)
        carried = next((value for value in arguments if value.type == wanted[0].type), None)
        if carried is not None and b.chance(0.5):
            b.pool.append(carried)
            (tensors.concat if UPSTREAM in b.families else hlo_tensors.concatenate)(b)
            results[0] = _matching(b, wanted[:1])[0]
        if wanted[1:] and arguments and b.chance(0.5):
            count = arguments[-1]
            if count.type == wanted[1].type == "index":
                results[1] = compute(b, b.word("addi addi subi muli"), count, size(b))
            elif count.type == wanted[1].type:
                results[1] = hlo_sizes.compute(b, b.word("add add subtract multiply"), count, hlo_sizes.size(b))
        return results


def _open(b: Builder, wanted: Sequence[Value], text: str) -> list[Value]:
    results = b.like(wanted)
    b.lines.append(f"{listed(results)} = {text}")
    return results


def _yield(b: Builder, values: Sequence[Value], end: str = "}", name: str = "scf.yield") -> None:
    b.lines += [f"{name} {with_types(values)}", end]


def _assigned(names: Sequence[Value], values: Sequence[Value]) -> str:
    return listed(f"{name} = {value}" for name, value in zip(names, values, strict=True))


def _edge(label: str, values: Sequence[Value]) -> str:
    return f"{label}({with_types(values)})"


@recipe(UPSTREAM, 2, nests=True)
@recipe(HLO, 2, nests=True)
def calls(b: Builder) -> None:
    given = _carried(b, b.rng.choice(b.families))
    callee, name = Builder(b.rng, b.families, b), b.label("@f")
    callee.arguments = b.like(given)
    callee.step(b.rng.randint(1, 2))
    returned = [callee.tensor(), *_matching(callee, given[1:])]
    b.functions.append(callee.function(f"private {name}", returned))
    for _ in range(b.rng.randint(1, 2)):
        b.pool += _open(b, returned, f"func.call {name}({listed(given)}) : ({types(given)}) -> ({types(returned)})")
        given = _matching(b, given)


@recipe(UPSTREAM, 3, nests=True)
def branch(b: Builder) -> None:
    wanted = _carried(b, UPSTREAM)
    if b.chance(0.75):
        results = _open(b, wanted, f"scf.if {condition(b)} -> ({types(wanted)}) {{")
        _yield(b, _body(b, wanted), "} else {")
    else:
        results = _open(b, wanted, f"scf.index_switch {integer(b)} -> {types(wanted)} case {b.rng.randrange(3)} {{")
        _yield(b, _body(b, wanted), "} default {")
    _yield(b, _body(b, wanted))
    b.pool += results


@recipe(UPSTREAM, 3, nests=True)
def counted_loop(b: Builder) -> None:
    given, i = _carried(b, UPSTREAM), b.fresh("index")
    carried, dialect = b.like(given), "affine" if b.depth == 0 and b.chance(0.25) else "scf"
    if dialect == "scf":
        bounds = f"{index(b, size(b, -1, 1))} to {integer(b)} step {index(b, size(b, 1) if b.chance(0.4) else 1)}"
    else:
        bounds = f"{b.rng.randrange(2)} to {integer(b)} step {b.rng.randint(1, 2)}"
    head = f"{dialect}.for {i} = {bounds} iter_args({_assigned(carried, given)}) -> ({types(given)}) {{"
    results = _open(b, given, head)
    _yield(b, _body(b, given, i, *carried), name=f"{dialect}.yield")
    b.pool += results


def _going(b: Builder, counter: Value, carried: Sequence[Value], limit: Value) -> Value:
    with b.scope(*carried):
        if b.chance(0.15):
            return condition(b)
        watched = counter if b.chance(0.75) else indices.dim(b, carried[0], 0)
        return b.emit(f"arith.cmpi {b.word('slt slt sle ne ult')}, {watched}, {limit} : index", "i1")


@recipe(UPSTREAM, 2, nests=True)
def while_loop(b: Builder) -> None:
    given, limit = [index(b, b.rng.randrange(2)), *_carried(b, UPSTREAM)], integer(b)
    before, after = b.like(given), b.like(given)
    results = _open(b, given, f"scf.while ({_assigned(before, given)}) : ({types(given)}) -> ({types(given)}) {{")
    going = _going(b, before[0], before[1:], limit)
    passed = _body(b, given[1:], *before) if b.chance(0.2) else before[1:]
    _yield(b, [before[0], *passed], f"}} do {{\n^bb0({parameters(after)}):", f"scf.condition({going})")
    values = _body(b, given[1:], *after)
    with b.scope():
        _yield(b, [compute(b, "addi", after[0], b.rng.choice([1, 1, 2])), *values])
    b.pool += results


def _diamond(b: Builder, given: Sequence[Value]) -> list[Value]:
    left, right, end = (b.label("^b") for _ in range(3))
    passed, joined = b.like(given), b.like(given)
    if b.chance(0.7):
        b.lines.append(f"cf.cond_br {condition(b)}, {_edge(left, given)}, {right}")
    else:
        flag = b.emit(f"arith.index_cast {integer(b).typed} to $T", "i32")
        b.lines.append(f"cf.switch {flag.typed}, [default: {right}, {b.rng.randrange(3)}: {_edge(left, given)}]")
    b.lines.append(f"{left}({parameters(passed)}):")
    b.lines += [f"cf.br {_edge(end, _body(b, given, *passed))}", f"{right}:"]
    b.lines += [f"cf.br {_edge(end, _body(b, given))}", f"{end}({parameters(joined)}):"]
    return joined


def _cycle(b: Builder, given: Sequence[Value]) -> list[Value]:
    head, body, end = (b.label("^b") for _ in range(3))
    i, carried, left, limit = b.fresh("index"), b.like(given), b.like(given), integer(b)
    b.lines += [f"cf.br {_edge(head, [index(b, 0), *given])}", f"{head}({parameters([i, *carried])}):"]
    b.lines += [f"cf.cond_br {_going(b, i, carried, limit)}, {body}, {_edge(end, carried)}", f"{body}:"]
    values = _body(b, given, i, *carried)
    with b.scope(*values):
        again = _edge(head, [compute(b, "addi", i, 1), *values])
        leave = f"cf.br {again}" if b.chance(0.6) else f"cf.cond_br {condition(b)}, {_edge(end, values)}, {again}"
    b.lines += [leave, f"{end}({parameters(left)}):"]
    return left


@recipe(UPSTREAM, 3, nests=True)
def blocks(b: Builder) -> None:
    given, write = _carried(b, UPSTREAM), b.rng.choice([_diamond, _cycle])
    if b.depth == 0 and b.chance(0.5):
        joined = write(b, given)
    else:
        joined = _open(b, given, f"scf.execute_region -> ({types(given)}) {{")
        with b.scope():
            _yield(b, write(b, given))
    b.pool += joined


@recipe(UPSTREAM, 3, nests=True)
def assuming(b: Builder) -> None:
    x = b.tensor()

    def constraint() -> Value:
        if b.chance(0.25):
            return b.emit(f'shape.cstr_require {condition(b, likely=True)}, "required"', "!shape.witness")
        shapes = [tensors.shape_of(b, value) for value in (x, b.partner(x.dims) or b.tensor(x.rank, x.rank))]
        return b.emit(f"shape.cstr_{b.word('eq broadcastable')} {with_types(shapes)}", "!shape.witness")

    witness, wanted = constraint(), [x._replace(shape=(None,) * x.rank)]
    if b.chance(0.3):
        witness = b.emit(f"shape.assuming_all {witness}, {constraint()}", "!shape.witness")
    results = _open(b, wanted, f"shape.assuming {witness} -> ({types(wanted)}) {{")
    _yield(b, _body(b, wanted), name="shape.assuming_yield")
    b.pool += results


@recipe(HLO, 3, nests=True)
def hlo_branch(b: Builder) -> None:
    wanted, name = _carried(b, HLO), b.word("if if case")
    chooser = hlo_sizes.condition(b) if name == "if" else hlo_sizes.integer(b)
    results = _open(b, wanted, f'"stablehlo.{name}"({chooser}) ({{')
    for _ in range(1 if name == "if" else b.rng.randint(0, 2)):
        _yield(b, _body(b, wanted), "}, {", "stablehlo.return")
    _yield(b, _body(b, wanted), f"}}) : ({chooser.type}) -> ({types(wanted)})", "stablehlo.return")
    b.pool += results


@recipe(HLO, 3, nests=True)
def hlo_loop(b: Builder) -> None:
    given, limit = [hlo_sizes.scalar(b, b.rng.randrange(2)), *_carried(b, HLO)], hlo_sizes.integer(b)
    carried = b.like(given)
    results = _open(b, given, f"stablehlo.while({_assigned(carried, given)}) : {types(given)} cond {{")
    with b.scope():
        watched = hlo_sizes.scalar(b, carried[0] if b.chance(0.8) else hlo_sizes.dim(b, carried[1], 0))
        _yield(b, [hlo_sizes.compare(b, b.word("LT LT LE NE"), watched, limit)], "} do {", "stablehlo.return")
    values = _body(b, given[1:], *carried)
    with b.scope():
        _yield(b, [hlo_sizes.compute(b, "add", carried[0], b.rng.choice([1, 1, 2])), *values], name="stablehlo.return")
    b.pool += results
