"""Random programs of witnesses, and an interpreter for them that knows nothing of the analysis."""

from functools import cache
from itertools import product

import numpy as np

import dimwise

EXTENTS, WITNESS = "tensor<?xindex>", "!shape.witness"
SIZES = (0, 1, 2)


def shapes_of_rank(*ranks):
    return [shape for rank in ranks for shape in product(SIZES, repeat=rank)]


ARGUMENTS = {
    "tensor<*xf32>": shapes_of_rank(0, 1, 2),
    EXTENTS: shapes_of_rank(0, 1, 2),
    "tensor<f32>": [()],
    "tensor<?xf32>": shapes_of_rank(1),
    "tensor<?x?xf32>": shapes_of_rank(2),
    "tensor<?x1xf32>": [(size, 1) for size in SIZES],
}


class Generator:
    """`text` is the program, and `inputs` all the small shapes that its arguments can have."""

    def __init__(self, rng):
        self.rng, self.count = rng, 0
        kinds = rng.choices(list(ARGUMENTS), weights=(2, 2, 1, 6, 3, 2), k=3) + ["tensor<?xf32>"] * rng.randrange(2)
        self.inputs = list(product(*(ARGUMENTS[kind] for kind in kinds)))
        lines, shapes = [], []
        for i, kind in enumerate(kinds):
            shapes.append(
                f"%a{i}" if kind == EXTENTS else self.op(lines, f"shape.shape_of %a{i} : {kind} -> {EXTENTS}")
            )
        if rng.random() < 0.3:
            sizes = rng.choice([[], [1], [2], [1, 2]])
            constant = self.op(lines, f"shape.const_shape {sizes} : tensor<{len(sizes)}xindex>")
            shapes.append(self.op(lines, f"tensor.cast {constant} : tensor<{len(sizes)}xindex> to {EXTENTS}"))
        returned = self.block(lines, shapes, [], rng.randrange(3, 9), 0)[-rng.randrange(1, 3) :]
        arguments = ", ".join(f"%a{i}: {kind}" for i, kind in enumerate(kinds))
        types = ", ".join([WITNESS] * len(returned))
        lines.append(f"return {', '.join(returned)} : {types}")
        body = "\n".join(lines)
        self.text = f"func.func private @effect(index)\nfunc.func @main({arguments}) -> ({types}) {{\n{body}\n}}"

    def op(self, lines, text):
        self.count += 1
        lines.append(f"%v{self.count} = {text}")
        return f"%v{self.count}"

    def on_shapes(self, lines, name, shapes, suffix=""):
        return self.op(lines, f"shape.{name} {', '.join(shapes)} : {', '.join([EXTENTS] * len(shapes))}{suffix}")

    def some(self, shapes):
        pick = self.rng.sample if self.rng.random() < 0.9 else self.rng.choices
        return pick(shapes, k=self.rng.choice([2, 2, 2, 3]))

    def test(self, lines, shapes):
        return self.on_shapes(lines, self.rng.choice(["is_broadcastable", "shape_eq"]), self.some(shapes))

    def constraint(self, lines, shapes, name=None):
        name = name or self.rng.choice(["cstr_eq", "cstr_broadcastable", "cstr_broadcastable", "cstr_require"])
        if name == "cstr_require":
            return self.op(lines, f'shape.cstr_require {self.test(lines, shapes)}, "required"')
        return self.on_shapes(lines, name, self.some(shapes))

    def block(self, lines, shapes, witnesses, length, depth):
        rng, shapes, witnesses = self.rng, list(shapes), list(witnesses)
        for _ in range(length):
            step = rng.choices(
                ["one", "group", "all", "assume", "guard", "effect", "assert", "if"], (3, 3, 2, 3, 1, 1, 0.5, 0.5)
            )[0]
            if step == "group":
                name = rng.choice(["cstr_eq", "cstr_broadcastable", None])
                group = [self.constraint(lines, shapes, name) for _ in range(rng.randrange(2, 4))]
                if len(shapes) >= 4 and rng.random() < 0.5:
                    apart = rng.sample(shapes, 4)
                    group = [self.on_shapes(lines, name or "cstr_eq", pair) for pair in (apart[:2], apart[2:])]
                witnesses.append(self.op(lines, f"shape.assuming_all {', '.join(group)}"))
            elif step == "one" or not witnesses or depth > 1:
                witnesses.append(self.constraint(lines, shapes))
            elif step == "all":
                witnesses.append(self.op(lines, f"shape.assuming_all {', '.join(rng.choices(witnesses, k=3))}"))
            elif step == "effect":
                lines.append(
                    f"func.call @effect({self.op(lines, f'arith.constant {self.count} : index')}) : (index) -> ()"
                )
            elif step == "assert":
                lines.append(f'cf.assert {self.test(lines, shapes)}, "asserted"')
            elif step == "guard":
                pair = rng.sample(shapes, 2)
                witness = self.on_shapes(lines, "cstr_broadcastable", pair)
                shapes.append(self.op(lines, f"shape.assuming {witness} -> ({EXTENTS}) {{"))
                lines.append(
                    f"shape.assuming_yield {self.on_shapes(lines, 'broadcast', pair, f' -> {EXTENTS}')} : {EXTENTS} }}"
                )
            elif step == "assume":
                if rng.random() < 0.4:
                    lines.append(f"shape.assuming {rng.choice(witnesses)} {{")
                    self.block(lines, shapes, witnesses, rng.randrange(2), depth + 1)
                    lines.append("}")
                result = self.op(lines, f"shape.assuming {rng.choice(witnesses)} -> ({WITNESS}) {{")
                inner = self.block(lines, shapes, witnesses, rng.randrange(3), depth + 1)
                lines.append(f"shape.assuming_yield {inner[-1]} : {WITNESS} }}")
                witnesses.append(result)
            else:
                lines.append(f"scf.if {self.test(lines, shapes)} {{")
                self.block(lines, shapes, witnesses, rng.randrange(1, 4), depth + 1)
                lines.append("}")
        return witnesses


@cache
def broadcast(*shapes):
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        return None


def _defined(shape):
    assert shape is not None, "shapes that do not fit were broadcast with no check before"
    return shape


def _broadcastable(op, operands):
    return broadcast(*operands) is not None


def _equal(op, operands):
    return len(set(operands)) == 1


# A tensor is held as its shape.
_MEANINGS = {
    "shape.shape_of": lambda op, operands: operands[0],
    "tensor.cast": lambda op, operands: operands[0],
    "tensor.dim": lambda op, operands: operands[0][operands[1]],
    "tensor.from_elements": lambda op, operands: tuple(operands),
    "shape.const_shape": lambda op, operands: tuple(op.key.get("shape").values),
    "shape.const_witness": lambda op, operands: op.key.get("passing"),
    "arith.constant": lambda op, operands: op.key.get("value"),
    "shape.broadcast": lambda op, operands: _defined(broadcast(*operands)),
    "shape.is_broadcastable": _broadcastable,
    "shape.cstr_broadcastable": _broadcastable,
    "shape.shape_eq": _equal,
    "shape.cstr_eq": _equal,
    "shape.cstr_require": lambda op, operands: operands[0],
    "shape.assuming_all": lambda op, operands: all(operands),
}


class _Stop(Exception):
    pass


class _Run:
    def __init__(self, values):
        self.values, self.effects, self.lowered = values, [], None

    def block(self, block):
        values = self.values
        for op in block.ops[:-1]:
            name, operands = op.key.name, [values[operand] for operand in op.operands]
            if name in _MEANINGS:
                value = values[op.results[0]] = _MEANINGS[name](op, operands)
                if not value and self.lowered is None and name.startswith("shape.cstr_"):
                    self.lowered = tuple(self.effects)
            elif name == "func.call":
                self.effects.append(operands[0])
            elif name == "scf.if":
                if operands[0]:
                    self.block(op.regions[0][0])
            elif not operands[0]:
                raise _Stop
            elif name == "shape.assuming":
                values.update(zip(op.results, self.block(op.regions[0][0]), strict=True))
            else:
                assert name == "cf.assert"
        return tuple(values[operand] for operand in block.ops[-1].operands)


def truth_table(text, inputs):
    """For each input, the effects and the results, or None where it stops. Once as written, and once as lowered.

    As written, a false witness stops the program where it is assumed. Lowered, a constraint is an assertion.
    """
    body = dimwise.load(text)._table.functions["main"].body[0]
    table = []
    for shapes in inputs:
        run = _Run(dict(zip(body.arguments, shapes, strict=True)))
        try:
            results = run.block(body)
        except _Stop:
            results = None
        written = (tuple(run.effects), results)
        table.append((written, written if run.lowered is None else (run.lowered, None)))
    return table
