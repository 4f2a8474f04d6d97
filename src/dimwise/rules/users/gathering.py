"""Puts users' rules in front of the built-in ones, for one analysis."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from dimwise.errors import InputError
from dimwise.ir.attributes import SymbolRef
from dimwise.ir.graph import OpKey
from dimwise.rules.apply import attempt
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op
from dimwise.rules.registry import Registry, Rule, ShapeRule, builtin, target_of
from dimwise.rules.users.functions import KeyedRule, entries_of, registered
from dimwise.rules.users.sources import from_file, from_packages, from_text

RuleLike = str | os.PathLike[str] | ShapeRule | KeyedRule
Rules = RuleLike | Iterable[RuleLike]


def read_rules(rules: Rules | None) -> list[KeyedRule]:
    """Runs each file once. What it returns may be given as rules again."""
    single = isinstance(rules, str | bytes | KeyedRule) or not isinstance(rules, Iterable)
    given: Iterable[object] = () if rules is None else [rules] if single else rules  # type: ignore[assignment]
    entries: list[KeyedRule] = []
    for item in given:
        if isinstance(item, KeyedRule):
            entries.append(item)
        elif isinstance(item, os.PathLike) or (isinstance(item, str) and item.endswith(".py")):
            entries += from_file(Path(item))
        elif isinstance(item, str):
            entries.append(from_text(item))
        elif entries_of(item):
            entries += entries_of(item)
        else:
            raise InputError(f"a rule is a text, a path or a function under @dimwise.rule, not {type(item).__name__}")
    return entries


def registry_for(rules: Rules | None, has_body: Callable[[str], bool] = lambda name: False) -> Registry:
    """The later of two rules for an op wins: built in, then packages, then the decorator, then `rules` in order.

    `has_body` says whether the program defines a function of some name.
    """
    own = {entry.key: entry.rule for entry in from_packages()} | registered
    own |= {entry.key: entry.rule for entry in read_rules(rules)}
    return _WithUsersRules(own, has_body) if own else builtin


class _WithUsersRules(Registry):
    """A rule for `@f` also serves calls of a function `f` that is only declared."""

    def __init__(self, rules: dict[str, Rule], has_body: Callable[[str], bool]) -> None:
        super().__init__(builtin)
        self.rules, self._has_body = rules, has_body

    def lookup(self, op_key: OpKey) -> Rule | None:
        found = super().lookup(op_key)
        general, target = builtin.find(op_key.name), target_of(op_key)
        if found is not None and target in self.rules and general is not None:
            return replace(found, shapes=partial(_with_attributes, general, found))
        callee = op_key.get("callee") if "callee" in op_key.texts else None
        if isinstance(callee, SymbolRef):
            # Another op may do anything with its callee, such as apply it twice.
            is_call = op_key.name.lower().endswith("call") or (found is not None and found.flow is not None)
            if is_call and not self._has_body(callee.path[-1]):
                found = self.rules.get(f"@{callee.path[-1]}", found)
            if found is not None and found.flow is None and (shapes := found.shapes) is not None:
                # As a flow rule, so that rewrites keep the types that the callee is declared with.
                return replace(found, shapes=None, flow=lambda op, facts, flow: shapes(op, facts))
        return found


def _with_attributes(general: Rule, own: Rule, op: Op, facts: Facts) -> None:
    """What a custom call's attributes say of its results holds beside the rule of its target."""
    if general.shapes is not None:
        attempt(partial(general.shapes, op, facts), op, facts)
        facts.unknown_op = None
    if own.shapes is not None:
        own.shapes(op, facts)
