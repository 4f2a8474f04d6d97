"""The custom calls with which JAX carries dynamic shapes."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from dimwise.ir.attributes import join_dictionary, quote, split_dictionary
from dimwise.ir.graph import Block, Operation, Region, make_form
from dimwise.ir.syntax import split_commas
from dimwise.ir.types import shaped_type
from dimwise.rewrite.building import Slot
from dimwise.rewrite.dialects.stablehlo.names import dialect_of, hlo_refiner, ints_text
from dimwise.rewrite.draft import Draft, refiner
from dimwise.rewrite.forms import edited, literal
from dimwise.rules.dialects.stablehlo.custom_calls import aliases, shapes_are_given
from dimwise.rules.registry import builtin


@refiner("@shape_assertion")
def shape_assertion(draft: Draft) -> None:
    if draft.operands[0].constant == [1]:
        draft.replace([])


@refiner("@stablehlo.shape_refinement_operand_wrapper")
def operand_wrapper(draft: Draft) -> None:
    draft.replace(draft.operands[:1])


@hlo_refiner("custom_call")
def custom_call(draft: Draft) -> None:
    if draft.rule is builtin.rules[draft.form.name] and not shapes_are_given(draft.form):
        return draft.keep_declared()
    # The verifier wants one type on both sides of an alias. Inside tuples, that is sure only once all are static.
    if any(declared.parts for declared in draft.form.operand_types + draft.form.result_types):
        if aliases(draft.form) and any(t.dynamic for t in [*draft.wanted, *(slot.type for slot in draft.operands)]):
            return draft.keep_declared()
    else:
        for path, operand, _ in aliases(draft.form):
            draft.types[path[0] if path else 0] = draft.operands[operand].type
    if (shapes := draft.ints("indices_of_shape_operands")) and not any(declared.dynamic for declared in draft.types):
        draft.drop("indices_of_shape_operands")
        _drop_operands(draft, shapes)
    return None


def _drop_operands(draft: Draft, positions: Collection[int]) -> None:
    kept = [i for i in range(len(draft.operands)) if i not in positions]
    if (layouts := draft.form.texts.get("operand_layouts")) is not None:
        listed = split_commas(layouts[1:-1])
        draft.set("operand_layouts", f"[{', '.join(listed[i] for i in kept)}]")
    if listed_aliases := aliases(draft.form):
        texts = [
            f"#{dialect_of(draft)}.output_operand_alias<output_tuple_indices = {path}, "
            f"operand_index = {kept.index(operand)}, operand_tuple_indices = {member}>"
            for path, operand, member in listed_aliases
            if operand in kept
        ]
        draft.set("output_operand_aliases", f"[{', '.join(texts)}]")
    draft.operands = [draft.operands[i] for i in kept]


def _become(
    draft: Draft, name: str, operands: Sequence[Slot], properties: dict[str, str], regions: Sequence[Region] = ()
) -> None:
    """Puts another op in the call's place. Attributes of other dialects, such as shardings, go with it."""
    kept = {key: text for key, text in draft.form.texts.items() if "." in key and key != "mhlo.backend_config"}
    form = make_form(name, [s.type for s in operands], draft.wanted, join_dictionary(properties), join_dictionary(kept))
    draft.replace(draft.add(form, operands, regions))


@refiner("@stablehlo.dynamic_top_k")
def dynamic_top_k(draft: Draft) -> None:
    if k := draft.operands[1].constant:
        name = "mhlo.topk" if dialect_of(draft) == "mhlo" else "chlo.top_k"
        _become(draft, name, draft.operands[:1], {"k": f"{k[0]} : i64"})


@refiner("@stablehlo.dynamic_approx_top_k")
def dynamic_approximate_top_k(draft: Draft) -> None:
    position = 2 * len(draft.wanted)
    k, options = draft.operands[position].constant, draft.form.texts.get("mhlo.backend_config")
    if k and options and not any(wanted.dynamic for wanted in draft.wanted):
        draft.set("call_target_name", quote("ApproxTopK"))
        entries = split_dictionary(options[1:-1]) | {"top_k": f"{k[0]} : i64"}
        draft.set("mhlo.backend_config", f"{{{join_dictionary(entries)}}}")
        draft.drop("indices_of_shape_operands")
        _drop_operands(draft, range(position, len(draft.operands)))


@refiner("@stablehlo.dynamic_rng_bit_generator")
def dynamic_rng_bit_generator(draft: Draft) -> None:
    if not draft.wanted[1].dynamic:
        algorithm = f"#{dialect_of(draft)}<rng_algorithm {draft.attr('rng_algorithm')}>"
        if dialect_of(draft) == "mhlo":
            algorithm = f"#mhlo.rng_algorithm<{draft.attr('rng_algorithm')}>"
        _become(draft, f"{dialect_of(draft)}.rng_bit_generator", draft.operands[:1], {"rng_algorithm": algorithm})


@refiner("@stablehlo.dynamic_reduce_window")
def dynamic_reduce_window(draft: Draft) -> None:
    count, dialect = 2 * len(draft.wanted), dialect_of(draft)
    settled = [values for slot in draft.operands[count : count + 5] if (values := slot.constant) is not None]
    reducer = next(map(draft.function, draft.attr("called_computations", ())), None)
    if len(settled) < 5 or reducer is None or len(reducer.body) != 1:
        return
    names = ("window_dimensions", "window_strides", "base_dilations", "window_dilations")
    properties = {name: ints_text(draft, values) for name, values in zip(names, settled, strict=False)}
    properties["padding"] = literal(settled[4], shaped_type([len(settled[0]), 2], "i64"))
    (body,) = _renamed(reducer.body)
    end = body.ops.pop()
    body.ops.append(Operation(edited(end.form, name=f"{dialect}.return"), end.operands, (), end.location))
    _become(draft, f"{dialect}.reduce_window", draft.operands[:count], properties, [[body]])


def _renamed(region: Region) -> Region:
    """A copy of a function's body whose values can stand inside any other function."""

    def names(values: Sequence[str]) -> list[str]:
        return [f"%window.{value[1:]}" for value in values]

    def copy(op: Operation) -> Operation:
        regions = list(map(_renamed, op.regions))
        return Operation(op.form, names(op.operands), names(op.results), op.location, regions, op.successors)

    return [Block(b.label, names(b.arguments), b.types, list(map(copy, b.ops)), b.locations) for b in region]
