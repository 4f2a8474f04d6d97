"""What many ops have in common. `hlo_rule` takes these beside an op's own rule."""

from dimwise.dialects.stablehlo.rules.common import check_count
from dimwise.dialects.stablehlo.rules.types import moves_elements, same_element
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op


def has_inputs(op: Op, facts: Facts) -> None:
    if not op.operands:
        facts.fail("there must be one input at least")


def result_for_each_operand(op: Op, facts: Facts) -> None:
    check_count(facts, op.results, len(op.operands), "the list of results")


def accumulates(op: Op, facts: Facts) -> None:
    """A body may work in a wider type than its inputs have, so it alone gives the results' element types."""
    if op.regions and op.regions[-1] and op.regions[-1][-1].ops:
        for result, yielded in zip(op.results, op.regions[-1][-1].ops[-1].key.operand_types, strict=False):
            result.element = result.element or yielded.element


def one_element_type(op: Op, facts: Facts) -> None:
    same_element(facts, *op.operands, *op.results)


def keeps_elements(op: Op, facts: Facts) -> None:
    moves_elements(facts, op.result, op.operand)
