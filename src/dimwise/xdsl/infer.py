"""The pass `dimwise-infer`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import PassFailedException

from dimwise.api.entry import analyse
from dimwise.api.own_rules import with_own_rules
from dimwise.api.refining import gather
from dimwise.engine.run import pose
from dimwise.errors import Error
from dimwise.hosts import Document
from dimwise.hosts.xdsl.host import XdslHost
from dimwise.ir.functions import Function, SymbolTable, definitions_in
from dimwise.ir.graph import Module
from dimwise.ir.references import references, refers
from dimwise.ir.types import Type
from dimwise.results import walk
from dimwise.results.inputs import Assumptions
from dimwise.results.records import Frame
from dimwise.results.signature import Signature
from dimwise.rules.facts import Options
from dimwise.rules.users.gathering import registry_for
from dimwise.runtime import room_to_work
from dimwise.transforms.bounds import write_bounds
from dimwise.transforms.refine import refine
from dimwise.transforms.retyping import refined_type
from dimwise.xdsl.loose import in_functions

_MAX_ROUNDS = 100


@dataclass(frozen=True)
class InferPass(ModulePass):
    """Infers tensor shapes and stencil bounds across dialects. With `strict`, an op without a rule is an error."""

    name = "dimwise-infer"

    strict: bool = False

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        try:
            infer_shapes(op, ctx, strict=self.strict)
        except Error as error:
            raise PassFailedException(str(error)) from None


def infer_shapes(module: ModuleOp, context: Context | None = None, *, strict: bool = False) -> None:
    """The pass as a function. Raises `dimwise.ShapeError` before it changes anything if the shapes conflict."""
    host = XdslHost(context)
    with room_to_work(), in_functions(module):
        # A second round is needed only if a pattern found a type by looking at its op's neighbours.
        for _ in range(_MAX_ROUNDS):
            document = Document(host.hold(module), "<module>", "text", host)
            if not host.update(_rewritten(document, list(_analyses(document, Options(strict))))):
                return
    raise Error(f"the shape inference patterns of some op still change types after {_MAX_ROUNDS} rounds")


def _analyses(document: Document, options: Options) -> Iterator[Signature]:
    """Of each public function, and each private one that those do not call."""
    table = SymbolTable(document.module)
    defined = [function for function in table.functions.values() if function.body]
    names = {function.op.key.get("sym_name") for function in defined}
    registry = with_own_rules(document, registry_for((), names.__contains__))
    called = _called(document.module, table)
    reached: set[Function] = set()
    for function in sorted(defined, key=lambda function: (not function.public, function in called)):
        if function.public or function not in reached:
            signature = analyse(document, pose(table, function, registry, options), Assumptions())
            reached.update(frame.function for frame in walk.frames(signature.solution.frame))
            yield signature


def _called(module: Module, table: SymbolTable) -> set[Function]:
    named = {ref.path[-1] for op_key in module.op_keys if refers(op_key) for ref in references(op_key)}
    return {function for function in table.functions.values() if function.op.key.get("sym_name") in named}


def _rewritten(document: Document, analyses: Sequence[Signature]) -> Module:
    """Where no shape is news, only bounds are written, and every op stays as it is."""
    bounds: dict[Function, dict[str, Type]] = {}
    changing, refining = [], False
    for signature in analyses:
        frames = list(walk.frames(signature.solution.frame))
        new_shapes, new_bounds = any(_has_new_shape(signature, frame) for frame in frames), False
        for frame in frames:
            types = frame.demands.new_types() if frame.demands is not None else {}
            new_bounds |= bool(types)
            # A function whose calls need different bounds is copied, like one that is called at several shapes.
            refining |= bounds.setdefault(frame.function, types) != types
        refining |= new_shapes
        changing += [signature] if new_shapes or new_bounds else []
    if refining:
        return refine(document.module, [gather(document, s, s.solution.assumptions)[0] for s in changing])
    if changing:
        return write_bounds(document.module, {function: types for function, types in bounds.items() if types})
    return document.module


def _has_new_shape(signature: Signature, frame: Frame) -> bool:
    function = frame.function
    typed = list(zip(function.type.results, frame.results, strict=True))
    for name, definition in definitions_in(function.op):
        if definition.type.dynamic and name in frame.values:
            typed.append((definition.type, frame.values[name]))
    return any(refined_type(declared, signature.solution.normal(value)) is not declared for declared, value in typed)
