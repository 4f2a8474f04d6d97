"""What any `custom_call` says of its results, whatever its target."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.rules.dialects.stablehlo.common import check_count, hlo_rule, shape_from_operand, twins
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import target_attributes

target_attributes.update(dict.fromkeys(twins("custom_call"), "call_target_name"))


def outputs(op: Op) -> list[Value]:
    """The results, or the members of a lone tuple."""
    return op.result.parts if len(op.results) == 1 and op.result.parts else op.results


def _member(value: Value, path: Sequence[int]) -> Value:
    for index in path:
        value = value.parts[index]
    return value


def _same_buffer(facts: Facts, result: Value, operand: Value) -> list[Value]:
    facts.equal(result, operand, "a result that aliases an operand has its shape")
    pairs = zip(result.parts, operand.parts, strict=False)
    return [result, *(value for part, source in pairs for value in _same_buffer(facts, part, source))]


def stated_shapes(op: Op, facts: Facts) -> list[Value]:
    """States what the attributes of any custom call say of its results. Returns those that they speak of."""
    given: list[Value] = []
    if op.has("indices_of_shape_operands"):
        positions, results = op.ints("indices_of_shape_operands"), outputs(op)
        check_count(facts, positions, len(results), "indices_of_shape_operands")
        for result, position in zip(results, positions, strict=True):
            if not 0 <= position < len(op.operands):
                facts.fail(f"indices_of_shape_operands names operand {position}, which is not there")
            if result.shaped:
                shape_from_operand(facts, result, op.operands[position], "its shape operand")
        given += results
    for alias in op.attr("output_operand_aliases", ()):
        path = alias.fields.get("output_tuple_indices", [])
        result = _member(op.result, path) if len(op.results) == 1 else _member(op.results[path[0]], path[1:])
        operand = op.operands[alias.fields.get("operand_index", 0)]
        given += _same_buffer(facts, result, _member(operand, alias.fields.get("operand_tuple_indices", [])))
    return given


def _settled(value: Value, given: Sequence[Value]) -> bool:
    if value.parts:
        return all(_settled(part, given) for part in value.parts)
    return value in given or (value.type is not None and not value.type.dynamic)


@hlo_rule("custom_call", pure=False)
def custom_call(op: Op, facts: Facts) -> None:
    given = stated_shapes(op, facts)
    if not all(_settled(result, given) for result in op.results):
        facts.no_rule(f"@{op.attr('call_target_name')}")
