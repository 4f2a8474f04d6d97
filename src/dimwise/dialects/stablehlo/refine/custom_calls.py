"""The custom calls with which JAX carries dynamic shapes."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from dimwise.dialects.stablehlo.refine.names import hlo_refiner, ints_text
from dimwise.dialects.stablehlo.rules.custom_calls import aliases, shapes_are_given
from dimwise.ir.attributes import join_dictionary, quote, split_dictionary
from dimwise.ir.graph import Operation, Region, make_op_key
from dimwise.ir.structure import is_value, substituted
from dimwise.ir.syntax import split_commas
from dimwise.ir.types import shaped_type
from dimwise.rules.registry import builtin
from dimwise.transforms.building import Slot
from dimwise.transforms.keys import edited, literal
from dimwise.transforms.rewriter import OpRewriter, is_assertion, is_cast, refiner

refiner("@shape_assertion")(is_assertion)
refiner("@stablehlo.shape_refinement_operand_wrapper")(is_cast)


@hlo_refiner("custom_call")
def custom_call(rewriter: OpRewriter) -> None:
    if rewriter.rule is builtin.rules[rewriter.key.name] and not shapes_are_given(rewriter.key):
        return rewriter.keep_declared()
    # The verifier wants one type on both sides of an alias. Inside tuples, that is sure only once all are static.
    if any(declared.parts for declared in rewriter.key.operand_types + rewriter.key.result_types):
        types = [*rewriter.wanted, *(slot.type for slot in rewriter.operands)]
        if aliases(rewriter.key) and any(declared.dynamic for declared in types):
            return rewriter.keep_declared()
    else:
        for path, operand, _ in aliases(rewriter.key):
            rewriter.types[path[0] if path else 0] = rewriter.operands[operand].type
    shapes = rewriter.ints("indices_of_shape_operands")
    if shapes and not any(declared.dynamic for declared in rewriter.types):
        rewriter.drop("indices_of_shape_operands")
        _drop_operands(rewriter, shapes)


def _drop_operands(rewriter: OpRewriter, positions: Collection[int]) -> None:
    kept = [i for i in range(len(rewriter.operands)) if i not in positions]
    if (layouts := rewriter.key.texts.get("operand_layouts")) is not None:
        listed = split_commas(layouts[1:-1])
        rewriter.set("operand_layouts", f"[{', '.join(listed[i] for i in kept)}]")
    if listed_aliases := aliases(rewriter.key):
        texts = [
            f"#{rewriter.dialect}.output_operand_alias<output_tuple_indices = {path}, "
            f"operand_index = {kept.index(operand)}, operand_tuple_indices = {member}>"
            for path, operand, member in listed_aliases
            if operand in kept
        ]
        rewriter.set("output_operand_aliases", f"[{', '.join(texts)}]")
    rewriter.operands = [rewriter.operands[i] for i in kept]


def _become(
    rewriter: OpRewriter,
    name: str,
    operands: Sequence[Slot],
    properties: dict[str, str],
    regions: Sequence[Region] = (),
) -> None:
    """Puts another op in the call's place. Attributes of other dialects, such as shardings, go with it."""
    kept = {key: text for key, text in rewriter.key.texts.items() if "." in key and key != "mhlo.backend_config"}
    types = [slot.type for slot in operands]
    op_key = make_op_key(name, types, rewriter.wanted, join_dictionary(properties), join_dictionary(kept))
    rewriter.replace(rewriter.add(op_key, operands, regions))


@refiner("@stablehlo.dynamic_top_k")
def dynamic_top_k(rewriter: OpRewriter) -> None:
    if k := rewriter.operands[1].constant:
        name = "mhlo.topk" if rewriter.dialect == "mhlo" else "chlo.top_k"
        _become(rewriter, name, rewriter.operands[:1], {"k": f"{k[0]} : i64"})


@refiner("@stablehlo.dynamic_approx_top_k")
def dynamic_approximate_top_k(rewriter: OpRewriter) -> None:
    position = 2 * len(rewriter.wanted)
    k, options = rewriter.operands[position].constant, rewriter.key.texts.get("mhlo.backend_config")
    if k and options and not any(wanted.dynamic for wanted in rewriter.wanted):
        rewriter.set("call_target_name", quote("ApproxTopK"))
        entries = split_dictionary(options[1:-1]) | {"top_k": f"{k[0]} : i64"}
        rewriter.set("mhlo.backend_config", f"{{{join_dictionary(entries)}}}")
        rewriter.drop("indices_of_shape_operands")
        _drop_operands(rewriter, range(position, len(rewriter.operands)))


@refiner("@stablehlo.dynamic_rng_bit_generator")
def dynamic_rng_bit_generator(rewriter: OpRewriter) -> None:
    if not rewriter.wanted[1].dynamic:
        dialect, name = rewriter.dialect, rewriter.attr("rng_algorithm")
        algorithm = f"#mhlo.rng_algorithm<{name}>" if dialect == "mhlo" else f"#{dialect}<rng_algorithm {name}>"
        _become(rewriter, f"{dialect}.rng_bit_generator", rewriter.operands[:1], {"rng_algorithm": algorithm})


@refiner("@stablehlo.dynamic_reduce_window")
def dynamic_reduce_window(rewriter: OpRewriter) -> None:
    count, dialect = 2 * len(rewriter.wanted), rewriter.dialect
    settled = [values for slot in rewriter.operands[count : count + 5] if (values := slot.constant) is not None]
    reducer = next(map(rewriter.function, rewriter.attr("called_computations", ())), None)
    if len(settled) < 5 or reducer is None or len(reducer.body) != 1:
        return
    names = ("window_dimensions", "window_strides", "base_dilations", "window_dilations")
    properties = {name: ints_text(rewriter, values) for name, values in zip(names, settled, strict=False)}
    properties["padding"] = literal(settled[4], shaped_type([len(settled[0]), 2], "i64"))
    # The copy's values get names that can stand inside any function.
    (body,) = substituted(reducer.op, lambda word: f"%window.{word[1:]}" if is_value(word) else word).regions[0]
    end = body.ops.pop()
    body.ops.append(Operation(edited(end.key, name=f"{dialect}.return"), end.operands, (), end.location))
    _become(rewriter, f"{dialect}.reduce_window", rewriter.operands[:count], properties, [[body]])
