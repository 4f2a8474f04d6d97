"""What StableHLO's element types say: quantization and widths."""

from __future__ import annotations

import re

from dimwise.ir.syntax import split_commas
from dimwise.rules.facts import Facts
from dimwise.rules.op import Value
from dimwise.rules.traits import same_elements

_PER_AXIS = re.compile(r"!quant\.uniform<\w+(?:<[^>]*>)?:\w+:(\d+),\s*\{(.*)\}>", re.DOTALL)
_FLOAT_BITS = re.compile(r"b?f(\d+)\w*")


def quantized(value: Value) -> bool:
    return value.element is not None and value.element.startswith("!quant.")


def quantized_dimension(value: Value) -> int | None:
    """The dimension along which the scale varies, if there is one."""
    found = _PER_AXIS.fullmatch(value.element or "")
    return int(found[1]) if found else None


def one_scale_for_each_slice(value: Value, facts: Facts) -> None:
    """A per-axis quantized type fixes the size of its quantized dimension."""
    if value.ranked and (found := _PER_AXIS.fullmatch(value.element or "")):
        axis = int(found[1])
        if axis >= value.rank:
            facts.fail(f"the quantized dimension is {axis}, but the rank is {value.rank}")
        facts.equal(value[axis], len(split_commas(found[2])), "a quantized dimension has one scale for each index")


def same_element(facts: Facts, *values: Value) -> None:
    """One element type, except that each quantized value may have its own scale, and so says nothing of another."""
    if not any(map(quantized, values)):
        same_elements(values, facts)


def moves_elements(facts: Facts, result: Value, source: Value) -> None:
    """The result holds the source's elements. A quantized dimension may move, and then the type changes."""
    if not quantized(source):
        same_element(facts, source, result)
    elif result.element is None and "{" not in (source.element or ""):
        result.element = source.element


def real_part(element: str | None) -> str | None:
    return element[len("complex<") : -1] if element and element.startswith("complex<") else element


def bit_width(element: str | None) -> int | None:
    """None where the element type is open or has no known width."""
    if element is None:
        return None
    if element.startswith("complex<"):
        part = bit_width(real_part(element))
        return part and 2 * part
    if storage := re.match(r"!quant\.uniform<[su]?[iuf](\d+)", element):
        return int(storage[1])
    found = re.fullmatch(r"[su]?i(\d+)", element) or _FLOAT_BITS.fullmatch(element)
    return int(found[1]) if found else None
