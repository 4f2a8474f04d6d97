"""IREE's util dialect."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import compress, islice

from dimwise.dialects.util.assumptions import Assumption
from dimwise.dialects.util.explicit_sizes import RESULTS, explicit_shape, layouts
from dimwise.ir.attributes import decode
from dimwise.ir.graph import Operation
from dimwise.ir.types import Type, shaped_type
from dimwise.transforms.assuming import SizeRange, assumers, stated_sizes
from dimwise.transforms.building import Builder, Slot, materializer
from dimwise.transforms.keys import array
from dimwise.transforms.rewriter import OpRewriter, refiner
from dimwise.transforms.traits import call_and_return

call_and_return("util.func")(("util.call", "util.return"))

# IREE's own limit. Without one, it takes a size to be any 64 bits, and so maybe negative.
_LARGEST_SIZE = (1 << 53) - 1


@refiner("util.*")
def keep_declared(rewriter: OpRewriter) -> None:
    """A global, a pointer or a list states the type of what it holds."""
    rewriter.keep_declared()


@refiner("util.optimization_barrier", "util.numeric.optional_narrow")
def same_types(rewriter: OpRewriter) -> None:
    for index in range(len(rewriter.types)):
        rewriter.tie(index, index)


def new_sizes(old: Sequence[Type], new: Sequence[Type]) -> list[int | None]:
    """What has become of each `?`."""
    pairs = (zip(explicit_shape(a), explicit_shape(b), strict=True) for a, b in zip(old, new, strict=True))
    return [size for sizes in pairs for declared, size in sizes if declared is None]


def drop_static_sizes(rewriter: OpRewriter) -> None:
    """For an op with a `Layout`: a `?` that became static loses its operand."""
    layout, segments = layouts[rewriter.name], rewriter.ints("operandSegmentSizes")
    old = layout.split(rewriter.key.operand_types, segments) | {RESULTS: list(rewriter.key.result_types)}
    if layout.tied:
        rewriter.tie(layout.split(range(len(rewriter.operands)), segments)[layout.tied][0])
    changed = rewriter.changes.get("operandSegmentSizes")
    groups = layout.split(rewriter.operands, decode(changed) if changed else segments)
    for name in layout.sized:
        new = rewriter.types if name == RESULTS else [slot.type for slot in groups[name]]
        stay = [size is None for size in new_sizes(old[name], new)]
        groups[f"{{{name}}}"] = list(compress(groups[f"{{{name}}}"], stay))
    rewriter.operands = [slot for group in groups.values() for slot in group]
    if segments:
        rewriter.set("operandSegmentSizes", array(map(len, groups.values()), "i32"))


@assumers("util.*")
def assume(builder: Builder, value: Slot, ranges: Mapping[int, SizeRange]) -> Slot | None:
    """IREE reads a tensor's sizes from the `flow.tensor.tie_shape` that gives it."""
    declared = value.type
    if not declared.shaped:
        return _within(builder, value, ranges[0])
    if declared.text.startswith("!torch.vtensor") and re.fullmatch(r"([su]?i|b?f)\d+\w*", declared.element):
        there, back = "torch_c.to_builtin_tensor", "torch_c.from_builtin_tensor"
    # IREE's import of StableHLO changes unsigned and quantized elements, and fails on other ops that have them.
    elif declared.dialect != "builtin" or declared.element.startswith("!"):
        return None
    elif declared.unsigned and builder.native == "stablehlo":
        there = back = "stablehlo.bitcast_convert"
    else:
        return _tied(builder, value, ranges)
    signless = shaped_type(declared.shape, re.sub("^[su]i", "i", declared.element))
    assumed = _tied(builder, builder.emit(there, [value], [signless])[0], ranges)
    return builder.emit(back, [assumed], [declared])[0]


def _tied(builder: Builder, tensor: Slot, ranges: Mapping[int, SizeRange]) -> Slot:
    sizes = []
    for axis, known in ranges.items():
        size = materializer("builtin").size(builder, tensor, axis)
        assert size is not None
        sizes.append(size if known == SizeRange() else _within(builder, size, known))
    return builder.emit("flow.tensor.tie_shape", [tensor, *sizes], [tensor.type])[0]


def _within(builder: Builder, size: Slot, known: SizeRange) -> Slot:
    high = _LARGEST_SIZE if known.high is None else min(known.high, _LARGEST_SIZE)
    attribute = {"assumptions": f"[[{Assumption(known.low, high, known.multiple).text}]]"}
    return builder.emit("util.assume.int", [size], [size.type], attribute)[0]


@stated_sizes("util.*")
def in_braces(op: Operation) -> Iterator[tuple[str, Sequence[str]]]:
    if (layout := layouts.get(op.name)) is None:
        return
    values = list(zip(op.operands, op.key.operand_types, strict=True))
    groups = layout.split(values, op.key.get("operandSegmentSizes", ()))
    groups[RESULTS] = list(zip(op.results, op.key.result_types, strict=True))
    for group in layout.sized:
        sizes = (name for name, _ in groups[f"{{{group}}}"])
        for name, declared in groups[group]:
            yield name, list(islice(sizes, explicit_shape(declared).count(None)))
