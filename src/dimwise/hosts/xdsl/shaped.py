"""The type model for xDSL's `ShapedType`: any class of it is read, and is rebuilt at other shapes."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from weakref import WeakMethod

from xdsl import ir
from xdsl.dialects import builtin

from dimwise.ir.types import Decoded, Shape, Type, TypeModel


class ShapedTypes(TypeModel):
    """The two methods go from a text to its attribute and back. They are held weakly, as caches outlive programs."""

    is_users = True

    def __init__(self, attribute: Callable[[str], ir.Attribute], text: Callable[[ir.Attribute], str]) -> None:
        self._attribute: Any = WeakMethod(attribute)
        self._text: Any = WeakMethod(text)
        self._sources: dict[str, dict[str, None]] = {}  # for each type that was built, the program's that it refines

    def read(self, text: str) -> Decoded | None:
        attribute = self._attribute()(text)
        try:
            shape = _shape_of(attribute)
            element = attribute.get_element_type() if isinstance(attribute, builtin.ContainerType) else None
        except Exception:  # A class may have no shape to give for some of its types, such as unranked ones.
            return None
        # It may be a buffer, so its elements are not followed.
        return Decoded("tensor", shape, "" if element is None else self._text()(element), mutable=True)

    def write(self, declared: Type, shape: Sequence[int | None] | None, encoding: str) -> str:
        if shape is None or tuple(shape) == declared.shape:
            return declared.text
        # Only the program's own type shows how the class writes an unknown size, which may be -1.
        sources = self._sources.get(declared.text) or {declared.text: None}
        old = self._attribute()(next(iter(sources)))
        unknown = next((size for size in old.get_shape() if size < 0), builtin.DYNAMIC_INDEX)
        sizes = tuple(unknown if size is None else size for size in shape)
        try:
            new = old.with_shape(sizes) if hasattr(old, "with_shape") else _guess(old, sizes)
            if _shape_of(new) != tuple(shape):
                raise ValueError(f"the new type {new} has another shape")
            new.verify()
        except Exception as error:
            way_out = f"give {type(old).__name__} a method with_shape(shape) that builds the type"
            warnings.warn(f"{declared} is not refined ({error}); {way_out}", stacklevel=2)
            # A choice between sizes 3 and 6 asks for less than either type says. It must not keep the 3.
            texts = (text for text in (declared.text, *sources) if _admits(self._attribute()(text), shape))
            return next(texts, declared.text)
        text = str(self._text()(new))
        self._sources.setdefault(text, {}).update(sources)
        return text


def _admits(attribute: Any, shape: Sequence[int | None]) -> bool:
    return all(own in (None, size) for own, size in zip(_shape_of(attribute), shape, strict=False))


def _shape_of(attribute: Any) -> Shape:
    shape = tuple(None if size < 0 else size.__index__() for size in attribute.get_shape())
    if len(shape) != attribute.get_num_dims():
        raise ValueError("get_shape and get_num_dims disagree")
    return shape


def _guess(old: Any, sizes: tuple[int, ...]) -> ir.Attribute:
    """Tries the sizes in the one parameter that holds the old ones. Of two such, either may be something else."""
    parameters = list(getattr(old, "parameters", ()))
    found = [(i, new) for i, held in enumerate(parameters) for new in _in_place_of(held, old.get_shape(), sizes)]
    if len(found) != 1:
        raise ValueError("it is not clear which parameter holds its shape")
    [(position, new)] = found
    parameters[position] = new
    rebuilt: ir.Attribute = old.new(parameters)
    return rebuilt


def _in_place_of(held: Any, old: Sequence[int], sizes: tuple[int, ...]) -> Iterator[ir.Attribute]:
    """A parameter of the same kind that holds `sizes`, if this one holds `old`."""
    if isinstance(held, builtin.ShapedType) and tuple(held.get_shape()) == tuple(old):
        yield _guess(held, sizes)
    elif isinstance(held, builtin.DenseArrayBase) and tuple(held.get_values()) == tuple(old):
        yield builtin.DenseArrayBase.from_list(held.elt_type, sizes)
    elif isinstance(held, builtin.ArrayAttr):
        if held.data == tuple(map(builtin.IntAttr, old)):
            yield builtin.ArrayAttr(list(map(builtin.IntAttr, sizes)))
        elif all(isinstance(n, builtin.IntegerAttr) for n in held) and [n.value.data for n in held] == list(old):
            yield builtin.ArrayAttr([builtin.IntegerAttr(size, held.data[0].type) for size in sizes])
