"""What calls, branches and loops pass in and out, and the ops between."""

from __future__ import annotations

from collections.abc import Sequence

from fuzz.generator import hlo_sizes, hlo_tensors, memory, tensors
from fuzz.generator.builder import HLO, MEMORY, UPSTREAM, Builder, Value, listed, types, with_types
from fuzz.generator.indices import compute, index, integer, size

UNRANKED, _SIZES = "tensor<*xf32>", "tensor<2xindex>"


def _as(b: Builder, value: Value, wanted: Value) -> Value:
    if value.type == wanted.type:
        return value
    if UPSTREAM in b.families:
        return b.define(f"tensor.cast {value.typed} to $T", wanted)
    return b.define(f'"stablehlo.convert"({value}) : ({value.type}) -> $T', wanted)


def bundle(b: Builder, members: Sequence[Value]) -> Value:
    kind = Value("", "tuple", members=tuple(members))
    return b.define(f'"stablehlo.tuple"({listed(members)}) : ({types(members)}) -> $T', kind)


def _unranked(b: Builder) -> Value:
    if (found := b.pick(lambda value: value.type == UNRANKED)) and b.chance(0.5):
        return found
    return (
        b.argument(UNRANKED) if b.open and b.chance(0.5) else b.emit(f"tensor.cast {b.tensor().typed} to $T", UNRANKED)
    )


def _look_at(b: Builder, x: Value) -> None:
    kind = b.word("rank dim cast cast count add")
    if kind == "cast":
        b.emit(f"tensor.cast {x.typed} to $T", "f32", (None,) * b.rng.randint(1, 2))
    elif kind == "count":
        shape = b.emit(f"shape.shape_of {x.typed} -> $T", "index", (None,), keep=False)
        b.emit(f"shape.num_elements {shape.typed} -> $T", "index")
    elif kind == "add":
        _look_at(b, b.emit(f"arith.addf {x}, {_unranked(b)} : $T", UNRANKED))
    else:
        axis = f", {index(b, b.rng.randrange(2))}" if kind == "dim" else ""
        b.emit(f"tensor.{kind} {x}{axis} : {x.type}", "index")


def _sizes(b: Builder) -> Value:
    found = b.pick(lambda value: value.type == _SIZES)
    if found is None or b.chance(0.4):
        return tensors.vector(b, [size(b), size(b)])
    if b.chance(0.5):
        return b.define(f"tensor.insert {integer(b)} into {found}[{index(b, b.rng.randrange(2))}] : $T", found)
    return b.define(f"arith.addi {found}, {tensors.vector(b, [size(b), 0])} : $T", found)


def unpack(b: Builder, values: Sequence[Value]) -> None:
    """Lets later ops use most members of tuples, and something of unranked tensors and vectors of sizes."""
    for value in values:
        if value.type == UNRANKED and b.chance(0.8):
            _look_at(b, value)
        if value.type == _SIZES and b.chance(0.8):
            b.emit(f"tensor.extract {value}[{index(b, b.rng.randrange(2))}] : {value.type}", "index")
        for position, member in enumerate(value.members):
            if b.chance(0.8):
                text = f"stablehlo.get_tuple_element {value}[{position}] : ({value.type}) -> $T"
                unpack(b, [b.define(text, member)])


def carried(b: Builder, family: str, tuples: int = 2) -> list[Value]:
    """A tensor whose type lets it change its size; perhaps a value of another kind; and last, perhaps an integer.

    `tuples` is how deep they may nest. MLIR's verifier allows none in StableHLO's own branches, loops and barrier.
    """
    x = b.tensor(1, 2)
    values = [_as(b, x, x._replace(shape=(None,) * x.rank, bounds=x.bounds if b.chance(0.7) else ()))]
    if MEMORY in b.families and b.chance(0.7):
        held = memory.cells(b) if b.chance(0.6) else memory.buffer(b)
        values.append(memory.cast(b, held, memory.loosest(held)))
    elif family != HLO and b.chance(0.3):
        values.append(b.rng.choice([_unranked, _unranked, _sizes])(b))
    elif HLO in b.families and tuples and b.chance(0.4):
        members = carried(b, HLO, tuples - 1)
        values.append(bundle(b, b.rng.sample(members, len(members))))
    return [*values, (hlo_sizes.integer if family == HLO else integer)(b)] if b.chance(0.4) else values


def matching(b: Builder, wanted: Sequence[Value]) -> list[Value]:
    def like(value: Value) -> Value:
        if value.members:
            found = b.pick(lambda other: other.type == value.type)
            return found if found and b.chance(0.3) else bundle(b, matching(b, value.members))
        if value.type in (UNRANKED, _SIZES):
            return _sizes(b) if value.shape else _unranked(b)
        if value.layout:
            return memory.like(b, value)
        if value.element == "f32":
            return _as(b, b.tensor(value.rank, value.rank), value)
        return (integer if value.shape is None else hlo_sizes.integer)(b)

    return [like(value) for value in wanted]


def work(b: Builder, wanted: Sequence[Value], arguments: Sequence[Value]) -> list[Value]:
    """A few ops, and values of the wanted types. Those that a loop carries often grow."""
    unpack(b, arguments)
    b.step(b.rng.choice([0, 1, 1, 2]))
    if MEMORY in b.families and b.chance(0.5):
        b.rng.choice([memory.store, memory.store, memory.load])(b)
    if not wanted:
        return []
    grown = next((value for value in arguments if value.type == wanted[0].type), None)
    if grown is not None and b.chance(0.5):
        if not any(value.members for value in arguments):
            b.pool.append(grown)
        (tensors.concat if UPSTREAM in b.families else hlo_tensors.concatenate)(b)
    results = matching(b, wanted)
    if arguments and arguments[-1].type == wanted[-1].type and b.chance(0.5):
        if wanted[-1].type == "index":
            results[-1] = compute(b, b.word("addi addi subi muli"), arguments[-1], size(b))
        elif wanted[-1].type == "tensor<i32>":
            results[-1] = hlo_sizes.compute(b, b.word("add add subtract multiply"), arguments[-1], hlo_sizes.size(b))
    return results


def body(b: Builder, wanted: Sequence[Value], *arguments: Value) -> list[Value]:
    with b.scope(*arguments):
        return work(b, wanted, arguments)


def begin(b: Builder, wanted: Sequence[Value], text: str) -> list[Value]:
    """Writes an op's first line, and gives its results, which `finish` lets later ops use."""
    results = b.like(wanted)
    b.lines.append(f"{listed(results)} = {text}" if results else text)
    return results


def finish(b: Builder, results: Sequence[Value]) -> None:
    b.pool += results
    unpack(b, results)
    if MEMORY in b.families and b.chance(0.5):
        memory.load(b)


def leave(b: Builder, values: Sequence[Value], end: str = "}", name: str = "scf.yield") -> None:
    b.lines += [f"{name} {with_types(values)}", end]


def assigned(names: Sequence[Value], values: Sequence[Value]) -> str:
    return listed(f"{name} = {value}" for name, value in zip(names, values, strict=True))
