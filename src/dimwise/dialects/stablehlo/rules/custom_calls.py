"""What any `custom_call` says of its results, whatever its target."""

from __future__ import annotations

from collections.abc import Sequence

from dimwise.dialects.stablehlo.rules.common import check_count, hlo_rule, shape_from_operand, twins
from dimwise.ir.graph import OpKey
from dimwise.ir.types import Type, tuple_type
from dimwise.rules.facts import Facts
from dimwise.rules.op import Op, Value
from dimwise.rules.registry import target_attributes, target_of

target_attributes.update(dict.fromkeys(twins("custom_call"), "call_target_name"))


def _flattened(values: Sequence[Value]) -> list[Value]:
    """With the members of each tuple in its place."""
    groups = (_flattened(value.parts) if value.type and value.type.kind == "tuple" else [value] for value in values)
    return [member for group in groups for member in group]


def _member(value: Value, path: Sequence[int]) -> Value:
    for index in path:
        value = value.parts[index]
    return value


def _same_buffer(facts: Facts, result: Value, operand: Value) -> None:
    facts.equal(result, operand, "a result that aliases an operand has its shape")
    result.element = result.element or operand.element
    for part, source in zip(result.parts, operand.parts, strict=False):
        _same_buffer(facts, part, source)


def stated_shapes(op: Op, facts: Facts) -> None:
    """States what the attributes of any custom call say of its results."""
    if op.has("indices_of_shape_operands"):
        positions, results = op.ints("indices_of_shape_operands"), _flattened(op.results)
        check_count(facts, positions, len(results), "indices_of_shape_operands")
        for result, position in zip(results, positions, strict=True):
            if not 0 <= position < len(op.operands):
                facts.fail(f"indices_of_shape_operands names operand {position}, which is not there")
            if result.shaped:
                shape_from_operand(facts, result, op.operands[position], "its shape operand")
    for path, position, member in aliases(op.key):
        result = _member(op.result, path) if len(op.results) == 1 else _member(op.results[path[0]], path[1:])
        _same_buffer(facts, result, _member(op.operands[position], member))


def aliases(op_key: OpKey) -> list[tuple[list[int], int, list[int]]]:
    """For each result that reuses an operand's buffer: the path to it, the operand, and the path within that."""
    listed = [alias.fields for alias in op_key.get("output_operand_aliases", ())]
    return [
        (alias.get("output_tuple_indices", []), alias.get("operand_index", 0), alias.get("operand_tuple_indices", []))
        for alias in listed
    ]


def shapes_are_given(op_key: OpKey) -> bool:
    """Whether its types and attributes leave no size of a result open."""
    aliased = [path for path, _, _ in aliases(op_key)]

    def given(declared: Type, path: list[int]) -> bool:
        members = [given(part, [*path, i]) for i, part in enumerate(declared.parts)]
        return not declared.dynamic or path in aliased or (bool(members) and all(members))

    whole = op_key.result_types[0] if len(op_key.result_types) == 1 else tuple_type(op_key.result_types)
    return "indices_of_shape_operands" in op_key.texts or given(whole, [])


@hlo_rule("custom_call", pure=False)
def custom_call(op: Op, facts: Facts) -> None:
    stated_shapes(op, facts)
    if not shapes_are_given(op.key):
        facts.no_rule(target_of(op.key) or op.name)
