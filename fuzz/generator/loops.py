"""Tiled loops, parallel loops, and the affine dialect's control flow."""

from __future__ import annotations

from fuzz.generator import indices, memory, tensors, views
from fuzz.generator.builder import MEMORY, UPSTREAM, Builder, Size, Value, listed, recipe, static, types
from fuzz.generator.indices import affine_expr, compute, condition, dim, dims, index, integer, size
from fuzz.generator.regions import assigned, begin, body, carried, finish, leave


def _tile(b: Builder, at: Value, extent: Size, step: Size) -> Size:
    """The size of the tile that starts here. Without the minimum, the step must divide the extent."""
    kind = b.rng.random()
    if kind < 0.55:
        text = f"affine.min affine_map<(d0)[s0, s1] -> (s0 - d0, s1)>({at})[{index(b, extent)}, {index(b, step)}]"
        return b.emit(text, "index")
    return compute(b, "minsi", compute(b, "subi", extent, at), step) if kind < 0.8 else step


def _where(b: Builder, x: Value, axis: int, at: Value, length: Size) -> list[list[Size]]:
    offsets: list[Size] = [at if i == axis else 0 for i in range(x.rank)]
    return [offsets, [length if i == axis else dim(b, x, i) for i in range(x.rank)], [1] * x.rank]


@recipe(UPSTREAM, 3, nests=True)
def tiled(b: Builder) -> None:
    x = b.tensor(1, 2)
    x = tensors.cast(b, x, x.dims if b.chance(0.3) else (None,) * x.rank)
    axis, step, out = b.rng.randrange(x.rank), size(b, 1), tensors.fitting(b, x)
    extent, at, shared, kind = (
        index(b, dim(b, x, axis)),
        b.fresh("index"),
        b.named(out),
        b.word("for for forall counted"),
    )
    if kind == "for":
        head = f"scf.for {at} = {index(b, 0)} to {extent} step {index(b, step)} iter_args"
    elif kind == "forall":
        head = f"scf.forall ({at}) = (0) to ({extent}) step ({step}) shared_outs"
    else:
        head = f"scf.forall ({at}) in ({compute(b, b.word('ceildivsi ceildivui divui'), extent, step)}) shared_outs"
    results = begin(b, [out], f"{head}({shared} = {out}) -> ({out.type}) {{")
    with b.scope(at):
        start = compute(b, "muli", at, step) if kind == "counted" else at
        lists = _where(b, x, axis, start, _tile(b, start, extent, step))
        where = " ".join(f"[{listed(entries)}]" for entries in lists)
        source = x if b.chance(0.7) else shared
        part = b.emit(f"tensor.extract_slice {source}{where} : {x.type} to $T", "f32", static(lists[1]))
        b.step(b.rng.randrange(2))
        part = b.emit(f"arith.addf {part}, {tensors.fitting(b, part)} : $T", "f32", part.shape)
        insertion = f"insert_slice {part} into {shared}{where} : {part.type} into {out.type}"
        if kind == "for":
            leave(b, [b.define(f"tensor.{insertion}", out)])
        else:
            b.lines += ["scf.forall.in_parallel {", f"tensor.parallel_{insertion}", "}", "}"]
    finish(b, results)


@recipe(MEMORY, nests=True)
def tiled_copy(b: Builder) -> None:
    x = memory.buffer(b, least=1)
    y = memory.like(b, memory.loosest(x)) if b.chance(0.4) else memory.allocated(b, x.element, dims(b, x))
    axis, step, at = b.rng.randrange(x.rank), size(b, 1), b.fresh("index")
    extent = index(b, dim(b, x, axis))
    b.lines.append(f"scf.for {at} = {index(b, 0)} to {extent} step {index(b, step)} {{")
    with b.scope(at):
        lists = _where(b, x, axis, at, _tile(b, at, extent, step))
        source, target = (views.subview_of(b, whole, *lists) for whole in (x, y))
        b.lines += [f"memref.copy {source}, {target} : {source.type} to {target.type}", "}"]


@recipe(UPSTREAM, nests=True)
def parallel(b: Builder) -> None:
    """The sum, product or maximum of what the trips give."""
    ats, initial = [b.fresh("index") for _ in range(b.rng.choice([1, 1, 2]))], index(b, size(b))
    starts, ends, steps = (listed(index(b, each(b)) for _ in ats) for each in (lambda b: size(b, 0, 1), integer, _step))
    head = f"scf.parallel ({listed(ats)}) = ({starts}) to ({ends}) step ({steps}) init ({initial}) -> index {{"
    results, pair = begin(b, [initial], head), b.like([initial, initial])
    with b.scope(*ats):
        b.step(b.rng.randrange(2))
        b.lines += [f"scf.reduce({index(b, size(b)).typed}) {{", f"^bb0({listed(each.typed for each in pair)}):"]
        b.lines += [f"scf.reduce.return {compute(b, b.word('addi addi muli maxsi'), pair[0], pair[1]).typed}", "}", "}"]
    finish(b, results)


@recipe(UPSTREAM, nests=True)
def narrow_loop(b: Builder) -> None:
    """Its variable is an integer of a fixed width, which may be compared without a sign."""
    given, element = carried(b, UPSTREAM), b.word("i4 i8 i32 i64")
    at, held = b.fresh(element), b.like(given)
    start, end, step = (indices.cast(b, index(b, n), element) for n in (size(b, -1, 1), integer(b), _step(b)))
    head = (
        f"scf.for {'unsigned ' * b.chance(0.5)}{at} = {start} to {end} step {step} iter_args({assigned(held, given)})"
    )
    results = begin(b, given, f"{head} -> ({types(given)}) : {element} {{")
    with b.scope():
        indices.cast(b, at, "index")
        leave(b, body(b, given, *held))
    finish(b, results)


def _step(b: Builder) -> Size:
    return size(b, 1) if b.chance(0.3) else 1


@recipe(UPSTREAM, 2, nests=True)
def statement(b: Builder) -> None:
    """A branch or a loop without results, which is there for its checks and its stores."""
    at, kind = b.fresh("index"), b.word("if if for for forall scope")
    if kind == "for":
        b.lines.append(f"scf.for {at} = {index(b, size(b, 0, 1))} to {integer(b)} step {index(b, _step(b))} {{")
    elif kind == "forall":
        b.lines.append(f"scf.forall ({at}) in ({size(b)}) {{")
    else:
        b.lines.append(f"scf.if {condition(b)} {{" if kind == "if" else "memref.alloca_scope {")
    with b.scope(*[at] * kind.startswith("for")):
        b.step(b.rng.randrange(2))
        (memory.store if MEMORY in b.families and b.chance(0.7) else indices.assertion)(b)
    b.lines.append("}")
    finish(b, [])


def _affine_if(b: Builder, first: Value, second: Value) -> None:
    wanted = carried(b, UPSTREAM)
    tests = listed(f"{affine_expr(b, b.rng.randint(1, 2))} {b.word('>= >= ==')} 0" for _ in range(b.rng.randint(1, 2)))
    results = begin(b, wanted, f"affine.if affine_set<(d0)[s0] : ({tests})>({first})[{second}] -> ({types(wanted)}) {{")
    leave(b, body(b, wanted), "} else {", "affine.yield")
    leave(b, body(b, wanted), name="affine.yield")
    finish(b, results)


@recipe(UPSTREAM, 3, nests=True)
def affine_control(b: Builder) -> None:
    """Only values at the top of a function are sure to be affine symbols."""
    if b.nesting:
        return
    first, second, at, kind = integer(b), integer(b), b.fresh("index"), b.rng.random()
    if kind < 0.35:
        _affine_if(b, first, second)
        return
    if kind < 0.8:
        given = carried(b, UPSTREAM)
        held = b.like(given)
        low, high = (
            f"affine_map<(d0)[s0] -> ({listed(b.rng.sample([affine_expr(b, 1), other], 2))})>({first})[{second}]"
            for other in (b.word("0 0 1"), b.word("s0 4 9"))
        )
        head = (
            f"affine.for {at} = max {low} to min {high} step {b.rng.randint(1, 3)} iter_args({assigned(held, given)})"
        )
        results = begin(b, given, f"{head} -> ({types(given)}) {{")
        with b.scope(at, *held):
            if b.chance(0.4):
                _affine_if(b, at, second)
            leave(b, body(b, given, *held), name="affine.yield")
        finish(b, results)
        return
    bounds = f"({b.rng.randrange(2)}) to (min(symbol({first}), symbol({second}) + 2)) step ({b.rng.randint(1, 2)})"
    (total,) = begin(
        b, [Value("", "i64")], f'affine.parallel ({at}) = {bounds} reduce ("{b.word("addi muli")}") -> i64 {{'
    )
    with b.scope(at):
        b.step(b.rng.randrange(2))
        leave(b, [b.emit(f"arith.index_cast {index(b, size(b)).typed} to $T", "i64")], name="affine.yield")
    b.emit(f"arith.index_cast {total.typed} to $T", "index")


@recipe(UPSTREAM)
def digits(b: Builder) -> None:
    count = b.rng.randint(2, 3)
    basis = listed(size(b, 1, 4) for _ in range(count - b.chance(0.6)))
    if b.chance(0.6):
        text = f"affine.delinearize_index {integer(b)} into ({basis}) : {listed(['index'] * count)}"
        b.pool += b.rng.sample(begin(b, [Value("", "index")] * count, text), count)
    else:
        b.emit(f"affine.linearize_index [{listed(index(b, size(b)) for _ in range(count))}] by ({basis}) : $T", "index")
