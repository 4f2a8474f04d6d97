"""Removes the checks that the analysis proved, and says why the others stay."""

from __future__ import annotations

from dimwise.dialects.shape.encoding import WITNESS
from dimwise.ir.graph import Operation, make_op_key
from dimwise.ir.types import parse_type
from dimwise.transforms.simplify.body import Body, blocks_within
from dimwise.transforms.simplify.kinds import ASSUMING, CONSTANT_WITNESS, is_check
from dimwise.transforms.simplify.proofs import Explainer, statement_of
from dimwise.transforms.simplify.statistics import Fate, Verdict, Work

_PASSING = make_op_key(CONSTANT_WITNESS, (), [parse_type(WITNESS)], "passing = true")


def make_true(body: Body, op: Operation) -> None:
    """Turns an op that gives a witness into the constant."""
    op.key, op.operands = _PASSING, ()
    body.changed = True


def inline(body: Body, assuming: Operation) -> list[Operation]:
    """The ops that take the place of a `shape.assuming`."""
    *ops, last = assuming.regions[0][0].ops
    for result, yielded in zip(assuming.results, last.operands, strict=True):
        body.replace(result, yielded)
    body.statistics.work[Work.INLINED] += 1
    body.changed = True
    return ops


def remove_proved(body: Body, explainer: Explainer | None) -> None:
    for block in blocks_within(body.function.body):
        kept: list[Operation] = []
        for op in block.ops:
            if op.key.name == ASSUMING and body.is_proved(op):
                kept += inline(body, op)
            elif is_check(op) and body.is_proved(op):
                body.statistics.verdicts[op] = explainer.proof(body, op) if explainer else Verdict(Fate.PROVED)
                body.changed = True
                if op.results:
                    make_true(body, op)
                    kept.append(op)
            else:
                kept.append(op)
        block.ops = kept
    body.finish_pass()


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
