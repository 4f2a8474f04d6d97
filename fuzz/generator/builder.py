"""The function being written: its lines, and the values that the next op may use."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from random import Random
from typing import NamedTuple

Shape = tuple[int | None, ...]
HLO, UPSTREAM, MEMORY = "stablehlo", "upstream", "memory"
MAX_RANK = 4


class Layout(NamedTuple):
    """Of a memref. The default one has no strides."""

    strides: Shape | None
    offset: int | None


PLAIN = Layout(None, 0)


class Value(NamedTuple):
    """`shape` is None unless it is a ranked tensor or memref. Only a memref has a layout, and only a tuple members."""

    name: str
    element: str
    shape: Shape | None = None
    bounds: Shape = ()
    layout: Layout | None = None
    members: tuple[Value, ...] = ()

    def __str__(self) -> str:
        return self.name

    @property
    def type(self) -> str:
        if self.shape is None:
            return f"tuple<{types(self.members)}>" if self.members else self.element
        parts = ["".join(f"{size}x" for size in self.shape) + self.element]
        if self.layout and self.layout != PLAIN:
            parts.append(f"strided<[{listed(self.layout.strides or ())}], offset: {self.layout.offset}>")
        if any(bound is not None for bound in self.bounds):
            parts.append(f"#stablehlo.bounds<{listed(self.bounds)}>")
        return f"{'memref' if self.layout else 'tensor'}<{listed(parts)}>".replace("None", "?")

    @property
    def is_floats(self) -> bool:
        return self.element == "f32" and self.shape is not None and not self.layout

    @property
    def typed(self) -> str:
        return f"{self.name} : {self.type}"

    @property
    def dims(self) -> Shape:
        return self.shape or ()

    @property
    def rank(self) -> int:
        return len(self.dims)


Size = int | Value
Recipe = Callable[["Builder"], object]
RECIPES: dict[str, list[Recipe]] = {HLO: [], UPSTREAM: [], MEMORY: []}
NESTING: set[Recipe] = set()


def recipe(family: str, weight: int = 1, nests: bool = False) -> Callable[[Recipe], Recipe]:
    """Registers a function that adds a few ops."""

    def register(function: Recipe) -> Recipe:
        RECIPES[family] += [function] * weight
        NESTING.update([function] * nests)
        return function

    return register


def static(sizes: Iterable[Size | None]) -> Shape:
    return tuple(size if isinstance(size, int) else None for size in sizes)


def listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def types(values: Iterable[Value]) -> str:
    return listed(value.type for value in values)


def with_types(values: Sequence[Value]) -> str:
    return f"{listed(values)} : {types(values)}" if values else ""


def parameters(values: Iterable[Value]) -> str:
    return listed(f"{value}: {value.type}" for value in values)


class Builder:
    """Only `main` is `open`: it gains an argument whenever an op wants one."""

    def __init__(self, rng: Random, families: Sequence[str], caller: Builder | None = None, room: int = 30) -> None:
        self.rng, self.families, self.open = rng, families, caller is None
        self.functions: list[str] = caller.functions if caller else []
        self.depth: int = caller.depth + 1 if caller else 0
        self.nesting = 0  # of regions, within this function
        self._numbers: Iterator[int] = caller._numbers if caller else count()
        self.room = room  # the lines after which a function gets no more regions or calls
        # A few recipes get much of one program, so that rare ones meet themselves and each other.
        self.favourites: list[Recipe] = (
            caller.favourites if caller else [rng.choice(RECIPES[rng.choice(families)]) for _ in range(3)]
        )
        self.lines: list[str] = []
        self.arguments: list[Value] = []
        self.pool: list[Value] = []
        self.returned: list[Value] = []  # by main, whatever else it returns
        self.constants: dict[str, Value] = {}

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def word(self, words: str) -> str:
        return self.rng.choice(words.split())

    def label(self, prefix: str) -> str:
        return f"{prefix}{next(self._numbers)}"

    def fresh(self, element: str, shape: Shape | None = None) -> Value:
        return Value(self.label("%v"), element, shape)

    def named(self, kind: Value) -> Value:
        """A new value of the same type."""
        return kind._replace(name=self.label("%v"))

    def like(self, values: Iterable[Value]) -> list[Value]:
        return [self.named(value) for value in values]

    def emit(self, text: str, element: str, shape: Shape | None = None, keep: bool = True) -> Value:
        return self.define(text, Value("", element, shape), keep)

    def define(self, text: str, kind: Value, keep: bool = True) -> Value:
        """`$T` in the text stands for the result's type."""
        value = self.named(kind)
        self.lines.append(f"{value} = {text.replace('$T', value.type)}")
        self.pool += [value] * keep
        return value

    def constant(self, text: str, element: str, shape: Shape | None = None) -> Value:
        """Defined once, at the top of the function."""
        key = text.replace("$T", Value("", element, shape).type)
        if key not in self.constants:
            self.constants[key] = self.fresh(element, shape)
        return self.constants[key]

    def argument(self, element: str, shape: Shape | None = None) -> Value:
        return self.given(Value("", element, shape))

    def given(self, kind: Value) -> Value:
        self.arguments.append(self.named(kind))
        return self.arguments[-1]

    def pick(self, wanted: Callable[[Value], object]) -> Value | None:
        """Recent values are the likeliest, so that ops form chains."""
        found = [value for value in (*self.arguments, *self.pool) if wanted(value)]
        return None if not found else found[-1] if self.chance(0.5) else self.rng.choice(found)

    def random_shape(self, rank: int) -> Shape:
        return tuple(None if self.chance(0.75) else self.rng.choice([0, 1, 1, 2, 2, 3, 4, 4, 6]) for _ in range(rank))

    def tensor(self, least: int = 1, most: int = MAX_RANK) -> Value:
        """A tensor of floats with a rank in this range."""
        found = self.pick(lambda value: value.is_floats and least <= value.rank <= most)
        if found is not None and not (self.open and self.chance(0.05)):
            return found
        shape = self.random_shape(self.rng.randint(least, max(least, min(most, 3))))
        if self.open:
            return self.argument("f32", shape)
        dialect = HLO if HLO in self.families else "arith"
        return self.constant(f"{dialect}.constant dense<2.0> : $T", "f32", tuple(size or 2 for size in shape))

    def partner(self, shape: Shape, exact: bool = False) -> Value | None:
        """A tensor whose type allows this shape, if the dice say so. Whether it has it is up to the inputs."""

        def fits(value: Value) -> bool:
            if not value.is_floats or value.rank != len(shape):
                return False
            return all(a == b or (not exact and None in (a, b)) for a, b in zip(value.dims, shape, strict=True))

        if self.open and self.chance(0.3):
            return self.argument("f32", shape)
        return self.pick(fits) if self.chance(0.4) else None

    def step(self, times: int = 1) -> None:
        for _ in range(times):
            options = self.favourites if self.chance(0.4) else RECIPES[self.rng.choice(self.families)]
            nests = self.depth < 2 and len(self.lines) < self.room
            allowed = [option for option in options if nests or option not in NESTING]
            self.rng.choice(allowed or [option for option in RECIPES[self.families[0]] if option not in NESTING])(self)

    @contextmanager
    def scope(self, *arguments: Value) -> Iterator[None]:
        outer, self.pool = self.pool, [*self.pool, *arguments]
        self.depth, self.nesting = self.depth + 1, self.nesting + 1
        yield
        self.pool, self.depth, self.nesting = outer, self.depth - 1, self.nesting - 1

    def function(self, name: str, results: Sequence[Value]) -> str:
        head = f"func.func {name}({parameters(self.arguments)}) -> ({types(results)}) {{"
        constants = [f"{value} = {text}" for text, value in self.constants.items()]
        return "\n".join([head, *constants, *self.lines, f"return {with_types(results)}", "}"])
