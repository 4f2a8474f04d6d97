"""Pointers and host strings have no shape. A list, an object or a variant may hold a tensor, and so stays opaque."""

from dimwise.ir.types import SHAPELESS, STORAGE, type_models

type_models("util.ptr", "util.unused")(SHAPELESS)
type_models("util.buffer")(STORAGE)
