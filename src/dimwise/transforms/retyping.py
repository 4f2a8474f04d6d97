"""Writing what is known into types."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dimwise.algebra import Expr
from dimwise.ir.types import Type
from dimwise.rules.registry import bounds_of
from dimwise.rules.values import AbstractValue

UpperBound = Callable[[Expr], int | None]
_BOUNDS = {"stablehlo": "#stablehlo.bounds<{}>", "mhlo": "#mhlo.type_extensions<bounds = [{}]>"}


def refined_type(
    declared: Type, value: AbstractValue | None, bound: UpperBound | None = None, hlo: str | None = None
) -> Type:
    """With `bound`, sizes that stay dynamic get the HLO dialect's bounds."""
    if value is None or not declared.dynamic:
        return declared
    if declared.parts:
        if len(value.parts) != len(declared.parts):
            return declared
        members = zip(declared.parts, value.parts, strict=True)
        return declared.with_parts([refined_type(*member, bound, hlo) for member in members])
    shape = value.static_shape
    if shape is None or (declared.shape is None and declared.kind != "tensor"):
        return declared
    limits = list(bounds_of(declared))
    if bound is not None and hlo in _BOUNDS and declared.kind == "tensor" and (limits or not declared.encoding):
        found = [bound(size) for size in value.dims or ()]
        pairs = zip(found, limits or found, strict=True)
        limits = [min((limit for limit in pair if limit is not None), default=None) for pair in pairs]
    if not limits:
        return declared.with_shape(shape)
    dialect = declared.encoding[1:].partition(".")[0] or hlo or ""
    return declared.with_shape(shape, _bounds_encoding(dialect, shape, limits))


def _bounds_encoding(dialect: str, shape: Sequence[int | None], limits: Sequence[int | None]) -> str:
    kept = [limit if size is None else None for size, limit in zip(shape, limits, strict=True)]
    if all(limit is None for limit in kept):
        return ""
    return _BOUNDS[dialect].format(", ".join("?" if limit is None else str(limit) for limit in kept))


def meet(*types: Type) -> Type:
    """The first type with every size that any of these compatible types has."""
    first = types[0]
    if first.parts:
        return first.with_parts([meet(*parts) for parts in zip(*(other.parts for other in types), strict=True)])
    shapes = [other.shape for other in types if other.shaped and other.shape is not None]
    if not first.shaped or not shapes:
        return first
    return _reshaped(first, [next((n for n in sizes if n is not None), None) for sizes in zip(*shapes, strict=True)])


def join(*types: Type) -> Type:
    """The first type with only the sizes on which all of these agree."""
    first = types[0]
    if first.parts:
        return first.with_parts([join(*parts) for parts in zip(*(other.parts for other in types), strict=True)])
    if all(other is first for other in types) or not first.shaped:
        return first
    shapes = [other.shape for other in types if other.shape is not None]
    if len(shapes) < len(types) or len(set(map(len, shapes))) > 1:
        return first.with_shape(None, "" if first.kind == "tensor" else None)
    shape = [sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*shapes, strict=True)]
    return first.with_shape(shape, "" if bounds_of(first) else None)


def _reshaped(declared: Type, shape: Sequence[int | None]) -> Type:
    limits = bounds_of(declared)
    dialect = declared.encoding[1:].partition(".")[0]
    return declared.with_shape(shape, _bounds_encoding(dialect, shape, limits) if limits else None)
