"""Reading a rule that is written as text: traits, or a signature such as `[n, p], [n, q] -> [n, p + q]`."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable
from typing import TypeVar

from dimwise.algebra import Cond, Expr, Symbol, SymbolKind
from dimwise.algebra.parsing import parse_condition, parse_formula
from dimwise.errors import InputError
from dimwise.ir.types import MAX_RANK
from dimwise.rules.patterns import Pattern, ShapeSignature
from dimwise.rules.registry import Rule, ShapeRule, combine
from dimwise.rules.traits import TRAITS

_WORD = re.compile(r"\w+")
_EXCERPT = 100  # characters of a long rule that an error shows
_T = TypeVar("_T")


def parse_rule(text: str, start: int = 0) -> Rule:
    """The rule in `text[start:]`: traits and at most one signature, with `;` or `,` after each trait."""
    return _RuleReader(text, start).rule()


def pointing_at(text: str, start: int, end: int, complaint: str) -> InputError:
    """An error that quotes a rule and underlines `text[start:end]`."""
    first = max(0, min(start - _EXCERPT // 2, len(text) - _EXCERPT))
    line = "".join(mark if mark.isprintable() else " " for mark in text[first : first + _EXCERPT])
    carets = "^" * max(1, min(end, first + _EXCERPT) - start)
    return InputError(f"in a rule, at column {start + 1}: {complaint}\n  {line}\n  {' ' * (start - first)}{carets}")


class _RuleReader:
    def __init__(self, text: str, start: int) -> None:
        self.text, self.at = text, start
        self.names: dict[str, Symbol] = {}

    def rule(self) -> Rule:
        traits: list[ShapeRule] = []
        signature = None
        while True:
            if not self._sees("[", "(", "->", "_"):
                traits.append(self._trait())
            elif signature is None:
                signature = self._signature()
            else:
                raise self._error("a rule has at most one signature")
            if self._at_end():
                break
            if not (self._takes(";") or self._takes(",")):
                raise self._error("expected `,` or the end of the rule")
        if signature is None:
            return Rule(combine(*traits))
        return Rule(combine(signature, *traits), result_count=len(signature.results))

    def _trait(self) -> ShapeRule:
        word = _WORD.match(self.text, self.at)
        if word is None:
            raise self._error("expected a trait such as SameOperandsShape, or a signature such as [n] -> [2*n]")
        if word[0] not in TRAITS:
            close = difflib.get_close_matches(word[0], TRAITS, 1)
            hint = f"did you mean {close[0]}?" if close else f"there are {', '.join(TRAITS)}; a shape goes in [ ]"
            raise self._error(f"there is no trait {word[0][:40]}; {hint}", word.end())
        self.at = word.end()
        return TRAITS[word[0]]

    def _signature(self) -> ShapeSignature:
        start = self.at
        operands = self._shapes()
        if not self._takes("->"):
            raise self._error("expected `,` and a shape, or `->` and the results")
        results = self._shapes()
        conditions: list[tuple[Cond, str]] = []
        more = self._takes("where")
        while more:
            conditions.append(self._piece(lambda text: parse_condition(text, self._known_name)))
            more = self._takes(",")
        text = " ".join(self.text[start : self.at].split())
        return ShapeSignature(text, operands, results, tuple(conditions), tuple(self.names.values()))

    def _shapes(self) -> tuple[Pattern | None, ...]:
        enclosed, shapes = self._takes("("), []
        if not (self._sees("->", ")", ";", "where") or self._at_end()):
            shapes.append(self._shape())
            while self._takes(","):
                shapes.append(self._shape())
        if enclosed and not self._takes(")"):
            raise self._error("expected `)`")
        return tuple(shapes)

    def _shape(self) -> Pattern | None:
        if self._takes("_"):
            return None
        if not self._takes("["):
            raise self._error("expected a shape such as [n, 4], [] for a scalar, or _ for any")
        start, gap = self.at - 1, None
        sizes: list[Expr | None] = []
        more = not self._sees("]")
        while more:
            if self._takes("..."):
                if gap is not None:
                    raise pointing_at(self.text, self.at - 3, self.at, "a shape has at most one `...`")
                gap = len(sizes)
            else:
                sizes.append(self._piece(self._size)[0])
            more = self._takes(",")
        if not self._takes("]"):
            raise self._error("expected `,` or `]`")
        if len(sizes) > MAX_RANK:
            raise pointing_at(self.text, start, self.at, f"a shape has rank {len(sizes)}; the limit is {MAX_RANK}")
        return Pattern(" ".join(self.text[start : self.at].split()), tuple(sizes), gap)

    def _size(self, text: str) -> Expr | None:
        if text in ("_", "?"):
            return None
        size = parse_formula(text, self._name)
        if size.value is not None and size.value < 0:
            raise InputError("a size cannot be negative; write _ for any size")
        return size

    def _name(self, name: str) -> Expr:
        if name == "_":
            raise InputError("_ cannot be part of a formula; give the size a name")
        # The names are unbounded here so that nothing is simplified on a fact that the op has yet to require.
        return self.names.setdefault(name, Symbol(name, SymbolKind.NAMED, (len(self.names),))).expr

    def _known_name(self, name: str) -> Expr:
        if name not in self.names:
            raise InputError(f"{name[:40]} is in none of the shapes")
        return self.names[name].expr

    def _piece(self, parse: Callable[[str], _T]) -> tuple[_T, str]:
        """A formula or a condition, and its text. It ends at a mark that cannot be part of it."""
        self._skip_spaces()
        start, depth = self.at, 0
        while self.at < len(self.text) and not self.text.startswith(("[", "]", ";", "->"), self.at):
            if self.text[self.at] == "," and depth <= 0:
                break
            depth += (self.text[self.at] == "(") - (self.text[self.at] == ")")
            self.at += 1
        written = self.text[start : self.at].rstrip()
        if not written:
            raise self._error("expected a formula")
        text = " ".join(written.split())
        try:
            return parse(text), text
        except InputError as error:
            raise pointing_at(self.text, start, start + len(written), str(error)) from None

    def _skip_spaces(self) -> None:
        while self.text[self.at : self.at + 1].isspace():
            self.at += 1

    def _at_end(self) -> bool:
        self._skip_spaces()
        return self.at == len(self.text)

    def _sees(self, *tokens: str) -> bool:
        self._skip_spaces()
        word = _WORD.match(self.text, self.at)
        return word[0] in tokens if word else self.text.startswith(tokens, self.at)

    def _takes(self, token: str) -> bool:
        seen = self._sees(token)
        self.at += len(token) if seen else 0
        return seen

    def _error(self, complaint: str, end: int = 0) -> InputError:
        return pointing_at(self.text, self.at, end, complaint)
