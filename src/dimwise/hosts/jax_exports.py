"""What a `jax.export.Exported` has beside its module: pytrees, abstract values, shardings and platforms."""

from __future__ import annotations

import dataclasses
import mmap
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from dimwise.errors import InputError
from dimwise.ir.functions import SymbolTable
from dimwise.ir.graph import Module
from dimwise.ir.names import ASSUMED
from dimwise.ir.types import Type

# A live `Exported`, or the bytes of its `serialize()`. Those are read without importing JAX, which is slow.
Export = Any
Buffer = bytes | mmap.mmap

# Fields of the table `Exported` in JAX's serialization.fbs, whose numbers never change.
_IN_AVALS, MODULE, _KEPT, _IN_AVAL_INDICES = 3, 13, 15, 22
_VARIABLE = re.compile(r"\b[^\W\d]\w*\b(?!\()")
_SIZE = re.compile(r"arg[0-9]+\.shape\[[0-9]+\]")
_COMPARISON = re.compile(" ([<>]=?) ")


def vector(data: Buffer, field: int) -> tuple[int, int]:
    """Where the items of a field of the flatbuffer start, and how many there are. Raises struct.error."""
    (table,) = struct.unpack_from("<I", data, 0)
    slots = table - struct.unpack_from("<i", data, table)[0]
    (length,) = struct.unpack_from("<H", data, slots)
    (offset,) = struct.unpack_from("<H", data, slots + 4 + 2 * field) if 4 + 2 * field < length else (0,)
    if not offset:
        return 0, 0
    start = table + offset + struct.unpack_from("<I", data, table + offset)[0]
    return start + 4, struct.unpack_from("<I", data, start)[0]


def kept_arguments(export: Export) -> tuple[int, Sequence[int]]:
    """How many arrays the function takes, and which of them the module takes. It leaves out unused ones."""
    if not isinstance(export, bytes):
        return len(export.in_avals), export.module_kept_var_idx
    try:
        start, count = vector(export, _KEPT)
        taken = max(vector(export, _IN_AVALS)[1], vector(export, _IN_AVAL_INDICES)[1])
        return taken, struct.unpack_from(f"<{count}H", export, start)
    except struct.error:
        raise InputError("the jax.export file is damaged: it does not list its arguments") from None


def children(node: object) -> list[tuple[object, object]]:
    """Of a node of a pytree, each with its key."""
    with suppress(ImportError):
        from jax import tree_util

        pairs = tree_util.tree_leaves_with_path(node, is_leaf=lambda other: other is not node)
        if all(path for path, _ in pairs):
            return [(tree_util.keystr(path, simple=True), child) for path, child in pairs]
    raise InputError(f"a shape is a text, a sequence of sizes, an array or a pytree, not {type(node).__name__}")


def rebuilt(export: Export, module: Module, artifact: bytes) -> Any:
    """The export around a rewritten module, whose portable form is `artifact`."""
    from jax.export import SymbolicScope, symbolic_shape

    old = _live(export)
    if (function := SymbolTable(module).functions.get("main")) is None:
        raise InputError("a JAX export holds one function, @main; refine each bucket by itself")
    main = function.type
    # The platform's index and the tokens of effects come first, and have no abstract values.
    kept = old.module_kept_var_idx
    given = dict(zip(kept, main.inputs[len(main.inputs) - len(kept) :], strict=True))
    values = _solved([pair for i, declared in given.items() for pair in _static_sizes(old.in_avals[i], declared)])
    sizes = {
        f"arg{position}.shape[{axis}]": _with_values(str(size), values)
        for position, i in enumerate(kept, len(main.inputs) - len(kept))
        for axis, size in enumerate(old.in_avals[i].shape)
    }
    # The old scope's constraints may name variables that are now gone. The module's own assertions still test them.
    # Nothing tests the user's assumptions, unless they are constraints.
    scope = SymbolicScope([*_constraints(function.op.key.get(ASSUMED, []), sizes)])

    def updated(aval: Any, declared: Type | None) -> Any:
        static = [*((declared and declared.shape) or ()), *[None] * aval.ndim]
        texts = [
            _with_values(str(size if n is None else n), values) for size, n in zip(aval.shape, static, strict=False)
        ]
        return aval.update(shape=tuple(symbolic_shape(text, scope=scope)[0] for text in texts))

    return dataclasses.replace(
        old,
        in_avals=tuple(updated(aval, given.get(i)) for i, aval in enumerate(old.in_avals)),
        out_avals=tuple(map(updated, old.out_avals, main.results[len(old.ordered_effects) :])),
        mlir_module_serialized=artifact,
        uses_global_constants=old.uses_global_constants and _needs_refinement(module),
        _get_vjp=(lambda _: old.vjp()) if old.has_vjp() else None,
    )


def _constraints(assumptions: Sequence[str], sizes: dict[str, str]) -> Iterator[str]:
    """The inequalities between sums and products of sizes, multiplied out, as JAX reads no brackets: `p <= 511`."""
    from dimwise.algebra import Symbol, show
    from dimwise.algebra.parsing import parse_formula

    variable = cache(lambda name: Symbol(name).expr)
    conjunctions = (text for text in assumptions if not re.search(r"\b(or|if|not)\b", text))
    for assumption in (part for text in conjunctions for part in text.split(" and ")):
        if re.search("[a-z=!]", _COMPARISON.sub("", _SIZE.sub("", assumption))):  # `==`, `min`, an integer argument
            continue
        with suppress(InputError, KeyError):
            parts = _COMPARISON.split(_SIZE.sub(lambda size: f"({sizes[size[0]]})", assumption))
            sides = [parse_formula(side, variable) for side in parts[::2]]
            for left, sign, right in zip(sides, parts[1::2], sides[1:], strict=False):
                low, high = (left, right) if sign[0] == "<" else (right, left)
                if not re.search("[(/%]", text := f"{show(low if '=' in sign else low + 1)} <= {show(high)}"):
                    yield text


def serialized(export: Export, exported: Any) -> bytes:
    """With as many orders of derivatives as the file that came in had. A live export would make them without end."""
    order, derivative = 0, exported
    while isinstance(export, bytes) and derivative.has_vjp():
        order, derivative = order + 1, derivative.vjp()
    try:
        return bytes(exported.serialize(vjp_order=order))
    except (ValueError, TypeError, NotImplementedError) as error:
        raise InputError(f"JAX cannot serialise the export: {str(error)[:300]}") from None


def _live(export: Export) -> Any:
    from jax.export import deserialize

    try:
        return deserialize(bytearray(export)) if isinstance(export, bytes) else export
    except Exception as error:  # JAX has no one class for a damaged file or a pytree node that is not registered.
        raise InputError(f"JAX cannot read the export: {str(error)[:300]}") from None


def _static_sizes(aval: Any, declared: Type) -> Iterator[tuple[str, int]]:
    # A random key has more dimensions in the module than in JAX, at the end.
    return ((str(size), n) for size, n in zip(aval.shape, declared.shape or (), strict=False) if n is not None)


def _with_values(size: str, values: dict[str, int]) -> str:
    return _VARIABLE.sub(lambda name: str(values.get(name[0], name[0])), size)


def _solved(equations: list[tuple[str, int]]) -> dict[str, int]:
    """The dimension variables that static sizes determine, as `2*h + 1 == 9` does."""
    from jax.export import symbolic_shape

    values: dict[str, int] = {}
    pending = list(dict.fromkeys(equations))
    while ready := [(s, n) for s, n in pending if len(set(_VARIABLE.findall(s)) - values.keys()) == 1]:
        size, wanted = ready[0]
        pending.remove(ready[0])
        (name,) = set(_VARIABLE.findall(size)) - values.keys()
        if not re.search(r"[(^]", size):  # Only a linear formula has a single solution.
            one, two = (symbolic_shape(_with_values(size, values | {name: n}))[0] for n in (1, 2))
            values |= {name: 1 + (wanted - one) // (two - one)} if one != two else {}
    return values


def _needs_refinement(module: Module) -> bool:
    """Whether JAX still has sizes, a platform or assertions to settle before XLA can compile the module."""
    keys = {op.key for op in module.root.walk()}
    return any(declared.dynamic for key in keys for declared in key.operand_types + key.result_types) or any(
        "jax.global_constant" in key.texts.get("arg_attrs", "") or key.get("call_target_name") == "shape_assertion"
        for key in keys
    )
