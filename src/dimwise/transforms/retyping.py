"""Writing what is known into types."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from dimwise.algebra import Expr
from dimwise.ir.dialects import Hook, dialect_of
from dimwise.ir.types import Type
from dimwise.rules.registry import bounds_of
from dimwise.rules.values import AbstractValue

UpperBound = Callable[[Expr], int | None]
bounds_encodings = Hook[str]("refine")  # by dialect: how it spells upper bounds, with `{}` for their list


def refined_type(
    declared: Type, value: AbstractValue | None, bound: UpperBound | None = None, native: str = ""
) -> Type:
    """With `bound`, sizes that stay dynamic get upper bounds, if the dialect `native` can spell them."""
    if value is None or not declared.dynamic:
        return declared
    if declared.parts:
        if len(value.parts) != len(declared.parts):
            return declared
        members = zip(declared.parts, value.parts, strict=True)
        return declared.with_parts([refined_type(*member, bound, native) for member in members])
    shape = value.static_shape
    if shape is None or (declared.shape is None and declared.kind != "tensor"):
        return declared
    limits = list(bounds_of(declared))
    if bound is not None and declared.kind == "tensor" and (limits or not declared.encoding):
        found = [bound(size) for size in value.dims or ()]
        pairs = zip(found, limits or found, strict=True)
        limits = [min((limit for limit in pair if limit is not None), default=None) for pair in pairs]
    return _reshaped(declared, shape, limits, native)


def holds_sizes(declared: Type, value: AbstractValue) -> bool:
    """Whether the refined type will have each constant size. A user's type may not be written at that shape."""
    if declared.parts:
        return all(map(holds_sizes, declared.parts, value.parts))
    if declared.shape is not None and not declared.model.is_users:
        return True
    return refined_type(declared, value).shape == value.static_shape


def meet(*types: Type) -> Type:
    """The first type with every size that any of these compatible types has."""
    first = types[0]
    if first.parts:
        return first.with_parts([meet(*parts) for parts in zip(*(other.parts for other in types), strict=True)])
    shapes = [other.shape for other in types if other.shaped and other.shape is not None]
    if not first.shaped or not shapes:
        return first
    shape = [next((n for n in sizes if n is not None), None) for sizes in zip(*shapes, strict=True)]
    return _reshaped(first, shape, bounds_of(first))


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


def _reshaped(declared: Type, shape: Sequence[int | None], limits: Sequence[int | None], native: str = "") -> Type:
    """Only the sizes that stay dynamic keep their limits."""
    spelling = bounds_encodings.find(dialect_of(declared.encoding[1:]) or native) if limits else None
    if spelling is None:
        return declared.with_shape(shape)
    kept = ["?" if limit is None or size is not None else str(limit) for size, limit in zip(shape, limits, strict=True)]
    return declared.with_shape(shape, spelling.format(", ".join(kept)) if set(kept) != {"?"} else "")
