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


def _nests(count: int, depth: int, work: int) -> str:
    lines = ["%c0 = arith.constant 0 : index", "%c1 = arith.constant 1 : index", f"%n = tensor.dim %x, %c0 : {T}"]
    carried = "%x"
    for first in range(0, count * depth, depth):
        for loop in range(first, first + depth):
            before, last = _negations(carried, f"w{loop}", work, "arith.negf")
            carried = f"%a{loop}"
            head = f"%r{loop} = scf.for %i{loop} = %c0 to %n step %c1 iter_args({carried} = {last}) -> {T} {{"
            lines += [*before, head]
        for loop in reversed(range(first, first + depth)):
            lines += [f"scf.yield {carried} : {T}", "}"]
            carried = f"%r{loop}"
    return _function("main", lines, carried)


def nests_of_five_loops(count: int) -> str:
    return _nests(count, 5, 10)


def one_deep_nest(depth: int) -> str:
    """Its text grows with the square of the depth, since MLIR indents each level."""
    return _nests(1, depth, 50)


def lowered_loops(count: int) -> str:
    """Loops in a row, as `convert-scf-to-cf` and `canonicalize` leave them. Each adds the first size to a sum."""
    lines = [f"%c{n} = arith.constant {n} : index" for n in (0, 1)] + [f"%n = tensor.dim %x, %c0 : {T}"]
    lines.append("cf.br ^test0(%c0, %c0 : index, index)")
    for k in range(count):
        lines += [
            f"^test{k}(%i{k}: index, %sum{k}: index):",
            f"%more{k} = arith.cmpi slt, %i{k}, %n : index",
            f"cf.cond_br %more{k}, ^body{k}, ^test{k + 1}(%c0, %sum{k} : index, index)",
            f"^body{k}:",
            f"%j{k} = arith.addi %i{k}, %c1 : index",
            f"%next{k} = arith.addi %sum{k}, %c1 : index",
            f"cf.br ^test{k}(%j{k}, %next{k} : index, index)",
        ]
    lines += [f"^test{count}(%unused: index, %sum: index):", f"%r = tensor.empty(%sum, %n) : {T}"]
    return _function("main", lines, "%r")


def concatenations(count: int) -> str:
    names = ["%x", *(f"%c{i}" for i in range(count))]
    lines = [
        f"{names[i + 1]} = stablehlo.concatenate {names[i]}, %x, dim = 0 : ({T}, {T}) -> {T}" for i in range(count)
    ]
    return _function("main", lines, names[-1])


def _over_arguments(count: int, lines: list[str]) -> str:
    """`lines` lead from `%r0` and the further arguments `%a1`, `%a2`, ... to the last of `%r1`, `%r2`, ..."""
    arguments = ", ".join([f"%r0: {T}", *(f"%a{i}: {T}" for i in range(1, count))])
    return "\n".join([f"func.func @main({arguments}) -> {T} {{", *lines, f"return %r{count - 1} : {T}", "}\n"])


def broadcasts(count: int) -> str:
    lines = [f"%r{i} = chlo.broadcast_add %r{i - 1}, %a{i} : ({T}, {T}) -> {T}" for i in range(1, count)]
    return _over_arguments(count, lines)


def guarded_broadcasts(count: int) -> str:
    """What CHLO's lowering makes of `broadcasts`."""
    extents, lines = "tensor<2xindex>", []
    for i in range(1, count):
        expand = f"%s{i}, dims = [0, 1] : ({T}, {extents}) -> {T}"
        lines += [
            f"%p{i} = shape.shape_of %r{i - 1} : {T} -> {extents}",
            f"%q{i} = shape.shape_of %a{i} : {T} -> {extents}",
            f"%w{i} = shape.cstr_broadcastable %p{i}, %q{i} : {extents}, {extents}",
            f"%r{i} = shape.assuming %w{i} -> ({T}) {{",
            f"  %s{i} = shape.broadcast %p{i}, %q{i} : {extents}, {extents} -> {extents}",
            f"  %x{i} = stablehlo.dynamic_broadcast_in_dim %r{i - 1}, {expand}",
            f"  %y{i} = stablehlo.dynamic_broadcast_in_dim %a{i}, {expand}",
            f"  %z{i} = stablehlo.add %x{i}, %y{i} : {T}",
            f"  shape.assuming_yield %z{i} : {T}",
            "}",
        ]
    return _over_arguments(count, lines)


def exclusions(count: int) -> str:
    """Many `!=` checks of one size."""
    lines = ["%c0 = arith.constant 0 : index", f"%n = tensor.dim %x, %c0 : {T}"]
    for k in range(200, 200 + 2 * count, 2):
        lines += [f"%k{k} = arith.constant {k} : index", f"%t{k} = arith.cmpi ne, %n, %k{k} : index"]
        lines.append(f'cf.assert %t{k}, "not {k}"')
    return _function("main", lines, "%x")
