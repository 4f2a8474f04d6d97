"""Which arguments a key of `args` means, and which part of its value goes to each."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from dimwise.api.shapes import ShapeLike, is_shape, members_of, read_integer, read_shape
from dimwise.errors import InputError
from dimwise.hosts import Document, jax_exports
from dimwise.ir.names import is_from_jax, is_implicit
from dimwise.results.inputs import Inputs, Path

# By key, or all of them as the exported function takes them. A value is a shape, an array, or a pytree of those.
Args = Mapping[Any, Any] | Sequence[Any]

_POSITIONS = re.compile(r"(?:%?arg)?([0-9]{1,9})\s*(?:(?:-|\.\.)\s*(?:%?arg)?([0-9]{1,9}))?")
_MEMBER = re.compile(r"(.+?)((?:\.[0-9]{1,9}|\[[0-9]{1,9}\])+)")


def by_path(document: Document, inputs: Inputs, args: Args) -> dict[Path, ShapeLike]:
    """Where keys overlap, the one that means fewer arguments wins: `past*` may have an exception."""
    if isinstance(args, Mapping):
        groups = [list(_keyed(document, inputs, key, value)) for key, value in args.items()]
    elif isinstance(args, Sequence) and not is_shape(args):
        groups = [list(_as_called(document, inputs, args))]
    else:
        raise InputError("args maps an argument's position or name to its shape, as in {0: 'b, 128'}")
    found: dict[Path, tuple[int, ShapeLike]] = {}
    for group in sorted(groups, key=len):
        for path, shape in group:
            reach, first = found.setdefault(path, (len(group), shape))
            if reach == len(group) and first is not shape and read_shape(first) != read_shape(shape):
                raise InputError(f"{inputs.label(*path)} is given two shapes")
    return {path: found[path][1] for path in sorted(found)}


def positions_of(document: Document, inputs: Inputs, key: object) -> list[int]:
    """For a position, a range, a name, a pattern with `*`, or the start of names such as `cache[0]['k']`."""
    names = inputs.names.arguments
    text = key.strip() if isinstance(key, str) else str(read_integer(key, "an argument's position", least=0))
    numbers = _POSITIONS.fullmatch(text)
    # A number is always a position, but an exporter may call any argument `arg1`.
    if numbers and (text[0].isdigit() or text not in names):
        first, last = int(numbers[1]), int(numbers[2] or numbers[1])
        if first > last:
            raise InputError(f"the range {text} is empty; write {last}-{first}")
        if last >= len(names):
            raise InputError(f"there is no argument {last}: @{inputs.function.name} takes {len(names)}")
        return list(range(first, last + 1))
    return _named(names, text) or _named(_in_text(document, inputs), text.removeprefix("%"))


def _in_text(document: Document, inputs: Inputs) -> list[str | None]:
    """What the MLIR text calls the arguments."""
    return [document.value_name(inputs.function.op, name)[1:] for name in inputs.function.body[0].arguments]


def _named(names: Sequence[str | None], key: str) -> list[int]:
    if key in names:
        return [names.index(key)]
    wanted, spelt = _dotted(key), [(i, _dotted(name)) for i, name in enumerate(names) if name]
    if "*" in wanted:
        return [i for i, name in spelt if fnmatchcase(name, wanted)]
    # PyTorch calls the leaf `past[0][1]` `past_0_1`.
    same = [i for i, name in spelt if name in (wanted, wanted.replace(".", "_"))]
    flattened = re.compile(re.escape(wanted.replace(".", "_")) + r"_[0-9]+(?:_.*)?")
    return same or [i for i, name in spelt if name.startswith(f"{wanted}.") or flattened.fullmatch(name)]


def _dotted(name: str) -> str:
    """`cache.0.k` for `cache[0]['k']`, which is hard to type in a shell."""
    return re.sub(r"""[]'"]""", "", name).replace("[", ".")


def _keyed(document: Document, inputs: Inputs, key: object, value: Any) -> Iterator[tuple[Path, ShapeLike]]:
    positions = positions_of(document, inputs, key)
    if not positions:
        member = _MEMBER.fullmatch(str(key).strip())
        owners = positions_of(document, inputs, member[1]) if member else []
        if member is None or not owners:
            raise _unknown(document, inputs, str(key))
        for owner in owners:
            yield from _members(inputs, (owner, *map(int, re.findall("[0-9]+", member[2]))), value)
    elif is_shape(value) or inputs.types[positions[0]].parts:
        for position in positions:
            yield from _members(inputs, (position,), value)
    else:
        yield from _tree(inputs, str(key), positions, value)


def _members(inputs: Inputs, path: Path, value: Any) -> Iterator[tuple[Path, ShapeLike]]:
    """A tuple's shape lists the shapes of its members."""
    parts = inputs.type_at(path).parts
    if not parts:
        yield path, value
    elif (members := members_of(value)) is None or len(members) != len(parts):
        advice = f"give a shape for each, or one member as in {'.'.join(map(str, path))}.0=SHAPE"
        raise InputError(f"{inputs.label(*path)} is a tuple of {len(parts)}; {advice}")
    else:
        for index, member in enumerate(members):
            if member is not None:
                yield from _members(inputs, (*path, index), member)


def _tree(inputs: Inputs, key: str, positions: list[int], tree: Any) -> Iterator[tuple[Path, ShapeLike]]:
    """By the leaves' names where the arguments have those, and otherwise in order."""
    leaves, names = list(_leaves(inputs, tree, key)), inputs.names.arguments
    spelt = {_dotted(name).replace(".", "_"): i for i in positions if (name := names[i])}
    owners = [spelt.get(_dotted(name).replace(".", "_")) for name, _ in leaves]
    # JAX has no name for a leaf that the function does not use.
    if None not in owners or (is_from_jax(inputs.function) and set(positions) <= set(owners)):
        yield from (((owner,), leaf) for owner, (_, leaf) in zip(owners, leaves, strict=True) if owner is not None)
    elif len(leaves) == len(positions) and not any(owner is not None for owner in owners):
        yield from (((position,), leaf) for position, (_, leaf) in zip(positions, leaves, strict=True))
    elif any(owner is not None for owner in owners):
        raise InputError(f"there is no argument {leaves[owners.index(None)][0][:80]}")
    else:
        raise InputError(f"{key[:80]} means {len(positions)} of the arguments, but is given {len(leaves)} shapes")


def _as_called(document: Document, inputs: Inputs, args: Sequence[Any]) -> Iterator[tuple[Path, ShapeLike]]:
    leaves = [leaf for _, leaf in _leaves(inputs, args, "")]
    if document.jax_export is not None:
        count, kept = jax_exports.kept_arguments(document.jax_export)
        leaves = [leaves[i] for i in kept] if len(leaves) == count else leaves
    positions = [i for i in range(len(inputs.types)) if not is_implicit(inputs.function, i)]
    if len(leaves) != len(positions):
        raise InputError(f"args has {len(leaves)} shapes, but @{inputs.function.name} takes {len(positions)}")
    yield from (((position,), leaf) for position, leaf in zip(positions, leaves, strict=True))


def _leaves(inputs: Inputs, tree: Any, name: str) -> Iterator[tuple[str, ShapeLike]]:
    """In the exporter's order: JAX sorts a dictionary's keys, and PyTorch does not."""
    if isinstance(tree, int | float | complex):
        yield name, ()
    elif tree is None or (isinstance(tree, list) and not tree):
        return
    elif is_shape(tree):
        yield name, tree
    else:
        children: Sequence[tuple[object, Any]]
        if type(tree) in (list, tuple):
            children = list(enumerate(tree))
        elif isinstance(tree, Mapping) and not is_from_jax(inputs.function):
            children = list(tree.items())
        elif hasattr(tree, "_fields"):
            children = list(zip(tree._fields, tree, strict=True))
        else:
            children = jax_exports.children(tree)
        for step, child in children:
            yield from _leaves(inputs, child, f"{name}.{step}")


def _unknown(document: Document, inputs: Inputs, key: str) -> InputError:
    import difflib

    names = [name for name in inputs.names.arguments if name]
    names = names or [name for name in _in_text(document, inputs) if name and not _POSITIONS.fullmatch(name)]
    if close := difflib.get_close_matches(key, names, 1):
        hint = f"did you mean {close[0]}?"
    elif names:
        hint = f"there are {', '.join(names[:8])}{', ...' * (len(names) > 8)}"
        hint += ". JAX keeps no name for one that the function does not use" * is_from_jax(inputs.function)
    else:
        hint = "the export has no names, so give a position such as 0 or a range such as 2-61"
    return InputError(f"there is no argument {key[:80]!r}; {hint}")
