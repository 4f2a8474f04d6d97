"""Programs of awkward shapes, at any length."""

from __future__ import annotations

T = "tensor<?x?xf32>"


def _negations(source: str, prefix: str, count: int, op: str) -> tuple[list[str], str]:
    names = [source, *(f"%{prefix}_{i}" for i in range(count))]
    return [f"{names[i + 1]} = {op} {names[i]} : {T}" for i in range(count)], names[-1]


def _function(name: str, lines: list[str], result: str) -> str:
    visibility = "" if name == "main" else "private "
    return "\n".join([f"func.func {visibility}@{name}(%x: {T}) -> {T} {{", *lines, f"return {result} : {T}", "}\n"])


def call_chain(depth: int) -> str:
    functions = []
    for level in range(depth):
        lines, last = _negations("%x", "v", 8, "stablehlo.negate")
        if level < depth - 1:
            lines, last = [*lines, f"%r = call @f{level + 1}({last}) : ({T}) -> {T}"], "%r"
        functions.append(_function(f"f{level}" if level else "main", lines, last))
    return "".join(functions)


def nested_loops(count: int) -> str:
    """Nests of a depth that grows with the count, each level with a little work of its own."""
    lines = ["%c0 = arith.constant 0 : index", "%c1 = arith.constant 1 : index", f"%n = tensor.dim %x, %c0 : {T}"]
    carried = "%x"
    for level in range(count):
        work, last = _negations(carried, f"w{level}", 50, "arith.negf")
        carried = f"%a{level}"
        lines += [*work, f"%r{level} = scf.for %i{level} = %c0 to %n step %c1 iter_args({carried} = {last}) -> {T} {{"]
    for level in reversed(range(count)):
        lines += [f"scf.yield {carried} : {T}", "}"]
        carried = f"%r{level}"
    return _function("main", lines, carried)


def concatenations(count: int) -> str:
    names = ["%x", *(f"%c{i}" for i in range(count))]
    lines = [
        f"{names[i + 1]} = stablehlo.concatenate {names[i]}, %x, dim = 0 : ({T}, {T}) -> {T}" for i in range(count)
    ]
    return _function("main", lines, names[-1])
