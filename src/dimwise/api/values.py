"""Finding a value, a size or a condition by what the user calls it."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property, partial
from typing import TypeVar

from dimwise.algebra import Expr
from dimwise.algebra.parsing import MAX_LENGTH, parse_condition, parse_formula
from dimwise.api.sizes import Condition, Shape, Size, meaning
from dimwise.api.turns import takes_turns
from dimwise.errors import InputError
from dimwise.hosts import Document
from dimwise.ir.functions import Function
from dimwise.present.listing import value_text
from dimwise.present.wording import clipped, listed, printable
from dimwise.results.calls import Calls
from dimwise.results.provenance import ValueRef
from dimwise.results.signature import Signature
from dimwise.rules.values import AbstractValue

_QUALIFIED = re.compile(r"@(.+?):(?!:)(?<!::)(.+)", re.DOTALL)
# `%3.shape[0]`, `image.shape[1]` or `int(arg2)`. After an operand, `%` is the remainder.
_NAME = r"(?:@[\w$.:#-]+?:)?(?:(?<![\w)\]])%[\w$.#:-]+?|\b[^\W\d][\w.]*?)"
_OF_VALUE = re.compile(rf"({_NAME})\.shape\[\s*(-?[0-9]{{1,9}})\s*\]|\bint\(\s*({_NAME})\s*\)")
_T = TypeVar("_T")


@takes_turns(lambda self: [self._calls.signature])
class Value:
    """An argument, a result of an op or an argument of a region. Get one from `Analysis.value`.

    What it says holds each time that the value is computed, in every call of its function.
    """

    def __init__(self, document: Document, calls: Calls, function: Function, name: str) -> None:
        self._document, self._calls, self._function, self._name = document, calls, function, name

    @cached_property
    def _known(self) -> AbstractValue:
        return self._calls.merged(self._function, self._name)

    @cached_property
    def _instances(self) -> list[ValueRef]:
        return self._calls.instances(self._function, self._name)

    @property
    def name(self) -> str:
        """As in the program's text, after `@function:` if that is not the entry."""
        is_entry = self._function is self._calls.signature.solution.frame.function
        return ("" if is_entry else f"@{self._function.name}:") + self._document.value_name(
            self._function.op, self._name
        )

    @property
    def type(self) -> str:
        """The type that the program declares."""
        return self._function.definitions[self._name].type.text

    @property
    def op(self) -> str:
        """The name of the op that gives it, or whose region takes it."""
        return self._function.definitions[self._name].op.name

    @property
    def location(self) -> str | None:
        """`file:line` of that op, in the model's own code if the export kept it."""
        return self._document.where(self._function.definitions[self._name].op)

    @property
    def shape(self) -> Shape | None:
        """Its sizes, or None at an unknown rank. A scalar has none."""
        return self._sizes(self._known.dims, 0)

    @property
    def elements(self) -> Shape | None:
        """Those of an integer or a small integer tensor, in row-major order, where they are followed."""
        return self._sizes(self._known.contents if self._known.denominators is None else None, None)

    def _sizes(self, formulas: Sequence[Expr] | None, least: int | None) -> Shape | None:
        holder = self._instances[0] if len(self._instances) == 1 else None
        signature, first = self._calls.signature, ValueRef(self._calls.frames[self._function][0], self._name)
        values = frozenset(self._instances[:1] or [first])
        return None if formulas is None else Shape(Size(signature, f, holder, least, values) for f in formulas)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Value) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    @property
    def _key(self) -> object:
        return self._calls, self._function, self._name

    def __repr__(self) -> str:
        return printable(f"<dimwise.Value {self.name}: {value_text(self._calls.signature, self._known)}>")


class Scope:
    """The values and symbols of one analysed entry function, and of all that it calls."""

    def __init__(self, document: Document, signature: Signature) -> None:
        self.document, self.signature, self.entry = document, signature, signature.solution.frame.function
        self.calls, self.spellings = Calls(signature), cache(partial(_spellings, document))

    def value(self, function: Function, name: str) -> Value:
        return Value(self.document, self.calls, function, name)

    def values(self) -> Iterator[Value]:
        return (self.value(function, name) for function in self.calls.frames for name in function.definitions)

    def named(self, text: str) -> list[Value]:
        """All that go by this name. `%x:12` is the `%x` of line 12."""
        qualified = _QUALIFIED.fullmatch(text)
        wanted, name = (qualified[1].replace("::@", "::").strip('"'), qualified[2]) if qualified else (None, text)
        functions = [f for f in self.calls.frames if f.name == wanted] if wanted else [self.entry]
        for function in functions:
            if function is self.entry and (exported := self._exported(name)):
                return [self.value(function, exported)]
            spellings = self.spellings(function)
            position = re.fullmatch(r"%?arg([0-9]{1,9})", name)
            # The outputs write `arg1.shape[0]` for the second argument, even if a loop's index is called %arg1.
            for spelt in (name,) if position and name[0] != "%" else (name, f"%{name}", name.removeprefix("%")):
                if found := spellings.get(spelt):
                    return [self.value(function, value) for value in found]
            if position:
                return [self.value(function, value) for value in function.body[0].arguments[int(position[1]) :][:1]]
        return []

    def _exported(self, name: str) -> str | None:
        """The argument or the result that an exporter gave this name."""
        names, body = self.signature.solution.problem.inputs.names, self.entry.body
        if name in names.arguments:
            return body[0].arguments[names.arguments.index(name)]
        returned = body[0].ops[-1].operands if len(body) == 1 else ()
        if names.results.count(name) == 1 and len(returned) == len(names.results):
            return returned[names.results.index(name)]
        return None

    def size(self, text: str) -> Size:
        formula, sizes = self._parse(parse_formula, text)
        if len(sizes) == 1 and sizes[0]._formula is formula:
            return sizes[0]
        values = frozenset(value for size in sizes for value in size._values)
        return Size(self.signature, self.signature.formula(formula), values=values)

    def condition(self, text: str) -> Condition:
        return Condition(self.signature, *self._parse(parse_condition, text), clipped(text, 200))

    def _parse(self, parse: Callable[[str, Callable[[str], Expr]], _T], text: str) -> tuple[_T, list[Size]]:
        sizes: dict[str, Size] = {}

        def placeholder(found: re.Match[str]) -> str:
            value = only(found[1] or found[3], [self])
            sizes[name := f"_{len(sizes)}_of_value"] = _member(value, found[2])
            return name

        def symbol(name: str) -> Expr:
            return sizes[name]._formula if name in sizes else meaning(self.signature, name)

        return parse(_OF_VALUE.sub(placeholder, text) if len(text) <= MAX_LENGTH else text, symbol), [*sizes.values()]


def _member(value: Value, axis: str | None) -> Size:
    if axis is None:
        if value.elements is None or len(value.elements) != 1:
            raise InputError(f"{value.name} is not one integer whose value is followed: its type is {value.type}")
        return value.elements[0]
    if value.shape is None:
        raise InputError(f"the rank of {value.name} is not known")
    if not -len(value.shape) <= int(axis) < len(value.shape):
        raise InputError(f"{value.name} has no dimension {axis}: its shape is {value.shape}")
    return value.shape[int(axis)]


def _spellings(document: Document, function: Function) -> dict[str, list[str]]:
    """By printed name, and for names that several values have, also by `NAME:LINE`."""
    found: dict[str, list[str]] = {}
    for name in function.definitions:
        found.setdefault(document.value_name(function.op, name), []).append(name)
    for printed, names in list(found.items()):
        for name in names if len(names) > 1 else ():
            op = function.definitions[name].op
            line = (document.value_position(function.op, name) or document.line(op) or (0,))[0]
            spelt = f"{printed}:{line}"
            while spelt in found:
                spelt += "'"
            found[spelt] = [name]
    return found


def only(text: str, scopes: Sequence[Scope]) -> Value:
    found = [value for scope in scopes for value in scope.named(text.strip())]
    if not found:
        raise _no_value(text.strip(), scopes)
    # An entry function is analysed for all its inputs, which covers its calls from other entries.
    found = [value for value in found if value._function is value._calls.signature.solution.frame.function] or found
    if len(found) == 1:
        return found[0]
    if len({value._calls for value in found}) > 1:
        entries = dict.fromkeys(f"@{value._calls.signature.solution.frame.function.name}" for value in found)
        raise InputError(f"{text[:80]} is a value for {listed([*entries][:8])}; choose one with --entry")
    spellings = _spellings(found[0]._document, found[0]._function)
    prefix = found[0].name.removesuffix(found[0]._document.value_name(found[0]._function.op, found[0]._name))
    options = [prefix + spelt for value in found[:8] for spelt, names in spellings.items() if names == [value._name]]
    raise InputError(printable(f"{len(found)} values are called {text[:80]}; add the line: {listed(options, 'or')}"))


def _no_value(text: str, scopes: Sequence[Scope]) -> InputError:
    names = [value.name for scope in scopes for value in scope.values()]
    names += [name for scope in scopes for name in scope.signature.solution.problem.inputs.names.arguments if name]
    elsewhere = [name for name in names if name.endswith(f":{text}") or name.startswith(f"{text}#")]
    if any(text in scope.signature.meanings for scope in scopes):
        hint = f"it is a symbol, which `analysis.size({text!r})` gives"
    elif close := elsewhere[:3] or difflib.get_close_matches(text[:80], names[:20_000], 1):
        hint = f"did you mean {listed(close, 'or')}?"
    else:
        hint = "write %12, or @f:%3 for one in a function that is called"
    return InputError(printable(f"there is no value {text[:80]!r}; {hint}"))


def live(given: object, scopes: Sequence[Scope]) -> Value:
    """For an MLIR or xDSL value of the module that was loaded."""
    document = scopes[0].document
    if document.live is None:
        raise InputError(f"a {type(given).__name__} names no value: give a name, or load the module that it is part of")
    definitions = document.definitions
    number = document.live.number(given)
    if number is None or len(definitions) != len(document.live):
        raise InputError("that is not a value of the module as it was loaded; ask before rewriting, or load it again")
    name, definition = definitions[number]
    owners = [(scope, f) for scope in scopes for f in scope.calls.frames if definition.op in f.positions]
    owners = [(scope, function) for scope, function in owners if function is scope.entry] or owners
    if len({scope for scope, _ in owners}) != 1:
        entries = listed([f"@{scope.entry.name}" for scope in scopes[:8]])
        reached = "several of" if owners else "none of the functions that run from"
        raise InputError(f"that value is {'reached from' if owners else 'in'} {reached} {entries}; choose its entry")
    return owners[-1][0].value(owners[-1][1], name)
