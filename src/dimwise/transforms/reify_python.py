"""Shape functions as Python source without imports.

Text from the program reaches the source only as a name that `_Identifiers` has cleaned, or through `repr`.
"""

from __future__ import annotations

import keyword
import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from dimwise.algebra import Cond, Expr, Symbol, map_exprs, show
from dimwise.algebra.atoms import FloorDiv
from dimwise.algebra.expr import Atom
from dimwise.algebra.transform import map_atoms, rebuild
from dimwise.ir.types import Type
from dimwise.rules.values import AbstractValue, value_range
from dimwise.transforms.reify import Assertion, ShapeFunction

_BUILTINS = ("ValueError", "TypeError", "AttributeError", "hasattr", "isinstance", "len", "list", "max", "min", "tuple")
_HELPERS = {
    "_shape": '''
def _shape(what, shape, rank=None):
    """The sizes as plain integers."""{rebind}
    try:
        sizes = tuple([size.__index__() for size in shape])
    except (TypeError, AttributeError):
        raise ValueError(f"{{what}} must be a shape, a tuple of integers, but is {{shape!r}}") from None
    if rank is not None and len(sizes) != rank:
        raise ValueError(f"{{what}} must have rank {{rank}}, but has the shape {{sizes}}")
    if sizes and min(sizes) < 0:
        raise ValueError(f"{{what}} cannot have a negative size, but has the shape {{sizes}}")
    return sizes
''',
    "_static": """
def _static(what, shape, expected):{rebind}
    if _shape(what, shape, len(expected)) != expected:
        raise ValueError(f"{{what}} must have the shape {{expected}}, but has {{tuple(shape)}}")
""",
    "_members": """
def _members(what, shapes, count):{rebind}
    if not isinstance(shapes, (tuple, list)) or len(shapes) != count:
        raise ValueError(f"{{what}} is a tuple, so it takes {{count}} shapes, but is {{shapes!r}}")
    return shapes
""",
    "_integer": """
def _integer(what, value, low, high):{rebind}
    try:
        number = value.__index__()
    except (TypeError, AttributeError):
        raise ValueError(f"sizes depend on {{what}}, so give its value as an integer, not {{value!r}}") from None
    if not low <= number <= high:
        raise ValueError(f"{{what}} must lie between {{low}} and {{high}}, but is {{number}}")
    return number
""",
}
_MAX_TOLD = 6  # values of symbols in one message


def python_source(functions: Sequence[ShapeFunction]) -> tuple[str, list[str]]:
    """The module's text, and the name that each function has in it."""
    aliases = {name: f"_builtin_{name}" for name in _BUILTINS}
    module_names = _Identifiers([*_HELPERS, *aliases.values()])
    names = [module_names.take(shapes.function.op.key.get("sym_name")) for shapes in functions]
    # An entry called `max` keeps its name, so each function takes the built-in back.
    shadowed = [name for name in names if name in aliases]
    rebind = "".join(f"\n    {name} = {aliases[name]}" for name in shadowed)
    writers = [_PythonWriter(shapes) for shapes in functions]
    bodies = [writer.source(name, rebind) for writer, name in zip(writers, names, strict=True)]
    needed = {"_shape"}.union(*(writer.helpers for writer in writers))
    head = ['"""Result shapes from argument shapes. Written by dimwise."""']
    head += [f"{aliases[name]} = {name}" for name in shadowed]
    helpers = [text.format(rebind=rebind).strip() for name, text in _HELPERS.items() if name in needed]
    return "\n\n\n".join(["\n".join(head), *bodies, *helpers]) + "\n", names


def python_function(shapes: ShapeFunction) -> Callable[..., Any]:
    source, (name,) = python_source([shapes])
    namespace: dict[str, Any] = {"__name__": "dimwise.shape_function"}
    exec(compile(source, "<shape function>", "exec"), namespace)
    function: Callable[..., Any] = namespace[name]
    return function


class _Identifiers:
    def __init__(self, reserved: Iterable[str]) -> None:
        self._taken = set(reserved)

    def take(self, wanted: str) -> str:
        """ASCII only, since Python folds other letters into names that are taken."""
        name = re.sub(r"[^A-Za-z0-9_]", "_", wanted)
        name = f"x{name}" if not name or name[0].isdigit() or name.startswith("__") else name
        while name in self._taken or keyword.iskeyword(name):
            name += "_"
        self._taken.add(name)
        return name


def _tuple(items: Sequence[str]) -> str:
    return f"({', '.join(items)}{',' if len(items) == 1 else ''})"


class _PythonWriter:
    def __init__(self, shapes: ShapeFunction) -> None:
        self._shapes, self._signature = shapes, shapes.signature
        self._parameters = [f"arg{i}" for i in range(len(shapes.arguments))]
        self._locals = _Identifiers(
            [*_BUILTINS, *(f"_builtin_{name}" for name in _BUILTINS), *_HELPERS, *self._parameters]
        )
        self._texts: dict[Symbol, str] = {}
        self._quotients: dict[Atom, Expr] = {}
        self._lines: list[str] = []
        self.helpers: set[str] = set()

    def source(self, name: str, rebind: str) -> str:
        shapes, types = self._shapes, self._shapes.function.interface.inputs
        for position, (parameter, value) in enumerate(zip(self._parameters, shapes.arguments, strict=True)):
            if position in shapes.scalars:
                low, high = value_range(types[position])
                code = self._call("_integer", (position,), parameter, low, high)
                if shapes.scalars[position] in shapes.only_checked:
                    code = f"None if isinstance({parameter}, (tuple, list)) and not {parameter} else {code}"
                self._assign(shapes.scalars[position], code)
            else:
                self._argument(parameter, value, types[position], (position,))
        for symbol in shapes.given:
            if self._signature.formula(symbol.expr) is symbol.expr:
                self._assign(symbol, self._texts[symbol])
        for symbol, definition in shapes.definitions.items():
            self._assign(symbol, self._code(definition))
        for assertion in shapes.assertions:
            self._assert(assertion)
        results = [self._result(value) for value in shapes.results]
        self._lines += ["return (", *(f"    {result}," for result in results), ")"]
        head = f"def {name}({', '.join(self._parameters)}):"
        if len(head) > 100:
            rows = [", ".join(self._parameters[i : i + 10]) for i in range(0, len(self._parameters), 10)]
            head = "\n".join([f"def {name}(", *(f"    {row}," for row in rows), "):"])
        purpose = '"""The shape of each result. Raises ValueError for inputs that the program cannot take."""'
        assumed = [f"# It assumes that {text}." for text in sorted(self._signature.solution.presumed)]
        return "\n    ".join([head, purpose + rebind, *assumed, *self._lines])

    def _call(self, helper: str, path: tuple[int, ...], *arguments: object) -> str:
        self.helpers.add(helper)
        return f"{helper}({self._shapes.label(*path)!r}, {', '.join(map(str, arguments))})"

    def _argument(self, variable: str, value: AbstractValue, declared: Type, path: tuple[int, ...]) -> None:
        if declared.parts:
            members = [self._locals.take(f"{variable}_{i}") for i in range(len(declared.parts))]
            self._lines.append(f"{_tuple(members)} = {self._call('_members', path, variable, len(members))}")
            for i, member in enumerate(members):
                self._argument(member, value.parts[i], declared.parts[i], (*path, i))
        elif value.dims is None:
            self._lines.append(f"{variable} = {self._call('_shape', path, variable)}")
        elif not declared.dynamic:
            # Most arguments are weights, and one comparison settles those. An idle integer may be given either way.
            shape = declared.shape
            test = f"{variable}.__class__ is not tuple or {variable} != {shape}"
            idle = shape == () and declared.width
            self._lines.append(f"if not hasattr({variable}, '__index__') and ({test}):" if idle else f"if {test}:")
            self._lines.append(f"    {self._call('_static', path, variable, shape)}")
        else:
            self._lines.append(f"{variable} = {self._call('_shape', path, variable, len(value.dims))}")
            for axis, size in enumerate(value.dims):
                text = f"{variable}[{axis}]"
                if isinstance(size.atom, Symbol):
                    self._texts[size.atom] = text
                else:
                    message = f"{self._shapes.label(*path)}, dimension {axis} must be {size.value}, but is "
                    self._raise_if(f"{text} != {size.value}", [(message, text)])

    def _assign(self, symbol: Symbol, code: str) -> None:
        self._texts[symbol] = self._locals.take(self._signature.name(symbol))
        self._lines.append(f"{self._texts[symbol]} = {code}")

    def _assert(self, assertion: Assertion) -> None:
        size = assertion.size
        symbols = sorted(assertion.condition.symbols - {size}, key=lambda symbol: symbol.key)[:_MAX_TOLD]
        pieces = [] if size is None else [(f"{assertion.message}, but is ", self._texts[size])]
        for i, symbol in enumerate(symbols):
            lead = ", " if i else ", with " if pieces else f"{assertion.message}, but "
            pieces.append((f"{lead}{self._signature.name(symbol)} = ", self._texts[symbol]))
        start, quotients = len(self._lines), dict(self._quotients)
        self._raise_if(self._code(~assertion.condition), pieces or [(assertion.message, "")])
        if optional := sorted(self._texts[s] for s in assertion.condition.symbols & self._shapes.only_checked):
            given = " and ".join(f"{name} is not None" for name in optional)
            self._lines[start:] = [f"if {given}:", *(f"    {line}" for line in self._lines[start:])]
            self._quotients = quotients

    def _raise_if(self, test: str, pieces: Sequence[tuple[str, str]]) -> None:
        """The message is made of texts, each followed by the value of some code."""
        template = "".join(text.replace("%", "%%") + ("%d" if code else "") for text, code in pieces)
        values = _tuple([code for _, code in pieces if code])
        self._lines += [f"if {test}:", f"    raise ValueError({template!r} % {values})"]

    def _result(self, value: AbstractValue) -> str:
        if value.unranked is not None:
            return self._parameters[self._signature.solution.problem.inputs.unranked[value.unranked]]
        return _tuple([*map(self._result, value.parts), *map(self._code, value.dims or ())])

    def _code(self, formula: Expr | Cond) -> str:
        safe = self._safe(formula) if isinstance(formula, Expr) else map_exprs(formula, self._safe)
        return show(safe, self._texts.__getitem__)

    def _safe(self, formula: Expr) -> Expr:
        """With each division by a formula moved to a line of its own, where `x // 0` is 0 as in the algebra."""

        def replace(atom: Atom) -> Expr:
            if not isinstance(atom, FloorDiv) or atom.operands[1].value is not None:
                return rebuild(atom, self._safe)
            if atom not in self._quotients:
                numerator, divisor = map(self._code, atom.operands)
                symbol = Symbol(self._locals.take(f"quotient{len(self._quotients)}"))
                self._lines.append(f"{symbol.name} = ({numerator}) // ({divisor}) if ({divisor}) != 0 else 0")
                self._texts[symbol], self._quotients[atom] = symbol.name, symbol.expr
            return self._quotients[atom]

        return map_atoms(formula, replace)
