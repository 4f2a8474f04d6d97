"""The rules that a program's ops bring with them, through their host."""

from __future__ import annotations

from dataclasses import replace

from dimwise.hosts import Document
from dimwise.ir.graph import OpKey
from dimwise.rules.probing import probing
from dimwise.rules.registry import BUILT_IN, Registry, Rule


def with_own_rules(document: Document, registry: Registry) -> Registry:
    """A rule that the user gives comes first, then an op's trait, then a built-in rule, and last the op's patterns."""
    own_rules = document.own_rules
    if not own_rules:
        return registry
    rules = {name: replace(c.rule, pure=c.pure) for name, c in own_rules.items() if isinstance(c.rule, Rule)}
    holding = {op.name for op in document.module.root.walk() if op.regions}
    for name, (_, probe, pure, returns) in own_rules.items():
        # An op cannot be tried out without its regions.
        if probe is not None and name not in holding and registry.find(name) is None:
            rules[name] = Rule(probing(probe), pure=pure, source="its shape inference patterns")
        elif returns and registry.find(name) is None:
            rules[name] = Rule(pure=pure, source="its ReturnLike trait")
    return _WithOwnRules(registry, rules)


class _WithOwnRules(Registry):
    def __init__(self, others: Registry, rules: dict[str, Rule]) -> None:
        super().__init__(others)
        self.rules, self._others = rules, others

    def lookup(self, op_key: OpKey) -> Rule | None:
        found = self._others.lookup(op_key)
        return found if found is not None and found.source != BUILT_IN else self.rules.get(op_key.name, found)
