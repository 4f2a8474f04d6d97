"""Removes the checks that the analysis proved, and says why the others stay."""

from __future__ import annotations

from dimwise.ir.graph import Operation
from dimwise.transforms.building import Builder
from dimwise.transforms.simplify.body import Body, blocks_within
from dimwise.transforms.simplify.proofs import ProofFinder, statement_of
from dimwise.transforms.simplify.statistics import Fate, Verdict


def make_true(body: Body, op: Operation) -> None:
    """Turns an op that gives a witness into the constant."""
    builder = Builder(0, "builtin")
    builder.constant([1], op.key.result_types[0])
    op.key, op.operands = builder.steps[0].key, ()
    body.changed = True


def remove_proved(body: Body, explainer: ProofFinder | None) -> None:
    proved = dict.fromkeys(filter(body.is_proved, body.checks()))
    for op in proved:
        body.statistics.verdicts[op] = explainer.proof(body, op) if explainer else Verdict(Fate.PROVED)
        body.changed = True
        if op.results:
            make_true(body, op)
    for block in blocks_within(body.function.body) if proved else ():
        block.ops = [op for op in block.ops if op.results or op not in proved]


def why_kept(body: Body, op: Operation) -> Verdict:
    if op in body.guards:
        return Verdict(Fate.GUARD)
    for view, finding in zip(body.views, body.findings(op), strict=True):
        if finding is None:
            return Verdict(Fate.UNREACHED)
        if not finding.proved:
            statement = statement_of(body, view, op)
            return Verdict(Fate.OPAQUE if statement is None else Fate.UNPROVED, statement)
    return Verdict(Fate.UNPROVED)
