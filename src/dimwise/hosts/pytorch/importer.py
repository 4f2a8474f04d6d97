"""From an `ExportedProgram` to the torch dialect, through the FX importer that IREE ships."""

from __future__ import annotations

import copy
import io
from collections.abc import Sequence
from typing import Any

import sympy
import torch
from iree.compiler import ir
from iree.compiler.extras.fx_importer import FxImporter, FxImporterHooks, GraphNodeImporter
from torch._subclasses import FakeTensor
from torch.export import ExportedProgram
from torch.export.graph_signature import InputKind, OutputKind
from torch.fx import GraphModule, Node

from dimwise.hosts.pytorch import graphs

_LARGEST = (1 << 63) - 1
_LISTED = 64


def to_bytecode(exported: ExportedProgram) -> bytes:
    """The program is left as it is."""
    with ir.Context() as context, ir.Location.unknown():
        context.enable_multithreading(False)
        importer = FxImporter(context=context, hooks=_Literals(), graph_node_importer_cls=_Nodes)
        program = graphs.functional(exported, context.is_registered_operation)
        module = copy.deepcopy(program.graph_module)
        graphs.respell(module)
        arguments = _take_arguments(program, module)
        _check_integers(module, program)
        results = _order_results(program, module)
        function = importer.import_graph_module(module)
        _name(function, arguments, results)
        _bind_sizes(function.regions[0].blocks[0], [node for node, _ in arguments], exported)
        importer.module_op.write_bytecode(stream := io.BytesIO())
    return stream.getvalue()


def _take_arguments(program: ExportedProgram, module: GraphModule) -> list[tuple[Node, Any]]:
    """The user's inputs, then the weights that have no data or that the model changes. The others become literals."""
    signature, graph = program.graph_signature, module.graph
    changed = {spec.target for spec in signature.output_specs if spec.kind is not OutputKind.USER_OUTPUT}
    tensors = program.state_dict | program.constants
    inputs, weights = [], []
    for node, spec in zip(graph.find_nodes(op="placeholder"), signature.input_specs, strict=True):
        value = tensors.get(spec.target or "")
        if spec.kind is InputKind.USER_INPUT:
            if isinstance(node.meta.get("val"), torch.Tensor | torch.SymInt):
                inputs.append((node, spec))
            else:
                node.replace_all_uses_with(getattr(spec.arg, "value", None))
                graph.erase_node(node)
        elif type(value) not in (torch.Tensor, torch.nn.Parameter, FakeTensor) or not isinstance(value, torch.Tensor):
            raise NotImplementedError(f"its input {node.name} is no plain tensor")
        elif spec.target in changed or value.is_meta or isinstance(value, FakeTensor):
            weights.append((node, spec))
        else:
            module.register_buffer(attribute := f"weight_of_{node.name}", value)
            with graph.inserting_before(node):
                literal = graph.get_attr(attribute)
            node.replace_all_uses_with(literal, propagate_meta=True)
            graph.erase_node(node)
    for node, _ in reversed(inputs + weights):
        if node is not (first := next(iter(graph.nodes))):
            first.prepend(node)
    return inputs + weights


def _check_integers(module: GraphModule, program: ExportedProgram) -> None:
    """Only a tensor can be bound to symbols, so the range of an integer argument becomes a check."""
    graph = module.graph
    with graph.inserting_before(next(node for node in graph.nodes if node.op != "placeholder")):
        for node in graph.find_nodes(op="placeholder"):
            value = node.meta["val"]
            if isinstance(value, torch.SymInt) and (bounds := program.range_constraints.get(value.node.expr)):
                low, high = _ends(bounds)
                if low > 2 or high < _LARGEST:
                    graph.call_function(
                        torch.ops.aten.sym_constrain_range.default, (node,), {"min": low * (low != 2), "max": high}
                    )


def _ends(bounds: Any) -> tuple[int, int]:
    return (0, _LARGEST) if bounds is None else (int(max(bounds.lower, 0)), int(min(bounds.upper, _LARGEST)))


def _order_results(program: ExportedProgram, module: GraphModule) -> list[str | None]:
    """The model's results go first, and then the new values of what it changes, whose names are returned."""
    output = module.graph.output_node()
    given: Any = output.args[0]
    pairs = zip(given, program.graph_signature.output_specs, strict=True)
    ordered = sorted(pairs, key=lambda pair: pair[1].kind is not OutputKind.USER_OUTPUT)
    output.args = (tuple(value for value, _ in ordered),)
    return [None if spec.kind is OutputKind.USER_OUTPUT else spec.target for _, spec in ordered]


def _name(function: Any, arguments: Sequence[tuple[Node, Any]], results: Sequence[str | None]) -> None:
    dictionaries = []
    for _, spec in arguments:
        name = spec.target or spec.arg.name
        entries = {"dimwise.name": ir.StringAttr.get(name)}
        if spec.kind is not InputKind.USER_INPUT:
            entries["dimwise.weight"] = ir.UnitAttr.get()
        if name in results:
            entries["tf.aliasing_output"] = ir.IntegerAttr.get(ir.IntegerType.get_signless(32), results.index(name))
        dictionaries.append(ir.DictAttr.get(entries))
    function.attributes["arg_attrs"] = ir.ArrayAttr.get(dictionaries)


def _bind_sizes(block: Any, arguments: Sequence[Node], program: ExportedProgram) -> None:
    """Only the arguments' sizes are bound. We work out the others, many of which the importer could not write."""
    integer, symbols = ir.Type.parse("!torch.int"), dict[str, Any]()
    ranges = {str(symbol): bounds for symbol, bounds in program.range_constraints.items()}
    names = _authors_names(program)

    def symbolic_int(symbol: str) -> Any:
        if symbol not in symbols:
            ends = dict(zip(("min_val", "max_val"), _ends(ranges.get(symbol)), strict=True))
            attributes = {key: ir.IntegerAttr.get(ir.IntegerType.get_signless(64), end) for key, end in ends.items()}
            attributes["symbol_name"] = ir.StringAttr.get(names.get(symbol, symbol))
            symbols[symbol] = ir.Operation.create("torch.symbolic_int", [integer], attributes=attributes).result
        return symbols[symbol]

    with ir.InsertionPoint(block.operations[0]):
        for position, (node, value) in enumerate(zip(arguments, block.arguments, strict=True)):
            sizes = [
                _affine(size, f"s{position}_{axis}") for axis, size in enumerate(getattr(node.meta["val"], "shape", ()))
            ]
            if used := sorted({symbol for size in sizes for symbol in size.free_symbols}, key=str):
                text = f"affine_map<()[{', '.join(map(str, used))}] -> ({', '.join(map(str, sizes))})>"
                operands = [value, *(symbolic_int(str(symbol)) for symbol in used)]
                attributes = {"shape_expressions": ir.Attribute.parse(text)}
                ir.Operation.create("torch.bind_symbolic_shape", [], operands, attributes)


def _affine(size: Any, otherwise: str) -> Any:
    """A sum of multiples of symbols. Any other size gets a symbol of its own."""
    formula = size.node.expr if isinstance(size, torch.SymInt) else sympy.Integer(size)
    terms = formula.as_coefficients_dict().items()
    is_linear = all(times.is_Integer and (term.is_Symbol or term == 1) for term, times in terms)
    return formula if is_linear else sympy.Symbol(otherwise)


def _authors_names(program: ExportedProgram) -> dict[str, str]:
    """`batch` for the symbol of `Dim("batch")`. A saved program no longer has these."""
    sizes = (
        size
        for node in program.graph.find_nodes(op="placeholder")
        for size in getattr(node.meta.get("val"), "shape", ())
    )
    environment = next((size.node.shape_env for size in sizes if isinstance(size, torch.SymInt)), None)
    if environment is None:
        return {}
    named = environment.source_name_to_debug_name
    found = {str(s): named.get(sources[0].name, "") for s, sources in environment.var_to_sources.items() if sources}
    once = [name for name in found.values() if name.isidentifier()]
    return {symbol: name for symbol, name in found.items() if once.count(name) == 1 and name not in found}


class _Literals(FxImporterHooks):  # type: ignore[misc]
    """Spells out a few integers, which may be sizes. By default they would go into a resource, as weights do."""

    def resolve_literal(self, nodes: Any, literal: Any, info: Any) -> Any:
        if not isinstance(literal, torch.Tensor) or literal.dtype != torch.int64 or not 1 < literal.numel() <= _LISTED:
            return None
        declared = ir.RankedTensorType.get(list(literal.shape), ir.IntegerType.get_signed(64))
        attributes = {"value": ir.Attribute.parse(f"dense<{literal.tolist()}> : {declared}")}
        return ir.Operation.create(
            "torch.vtensor.literal", [nodes._cc.tensor_to_vtensor_type(literal)], attributes=attributes
        ).result


class _Nodes(GraphNodeImporter):  # type: ignore[misc]
    def _import_torch_op_overload(self, loc: Any, node: Node, concrete_target: Any = None) -> None:
        """The op's location is named after the module that it is in, such as `encoder.layers.0`."""
        paths = [path for path, _ in (node.meta.get("nn_module_stack") or {}).values() if path]
        super()._import_torch_op_overload(ir.Location.name(paths[-1], loc) if paths else loc, node, concrete_target)

    def _import_hop_cond(self, loc: Any, node: Any, hop: Any) -> None:
        test, *branches, operands = node.args
        types = [self._cc.value_info_to_type(value) for value in node.meta["val"]]
        with loc:
            flag, *given = (self._import_argument(loc, operand) for operand in (test, *operands))
            if flag.type != self._cc.torch_bool_type:
                flag = ir.Operation.create("torch.aten.Bool.Tensor", [self._cc.torch_bool_type], [flag]).result
            branching = ir.Operation.create("torch.prim.If", types, [flag], regions=2)
            for region, branch in zip(branching.regions, branches, strict=True):
                name = self.fx_importer._graph_module_to_func_name[id(getattr(node.graph.owning_module, branch.target))]
                callee = ir.FunctionType(self.fx_importer.symbol_table[name].attributes["function_type"].value)
                with ir.InsertionPoint(region.blocks.append()):
                    attributes = {"callee": ir.FlatSymbolRefAttr.get(name)}
                    call = ir.Operation.create(
                        "func.call", callee.results, [*map(_cast, given, callee.inputs)], attributes
                    )
                    ir.Operation.create("torch.prim.If.yield", [], [*map(_cast, call.results, types)])
        self._multi_result_nodes.add(node)
        for position, value in enumerate(branching.results):
            self.bind_node_value(node, value, position)


def _cast(value: Any, wanted: Any) -> Any:
    return (
        value
        if value.type == wanted
        else ir.Operation.create("torch.tensor_static_info_cast", [wanted], [value]).result
    )
