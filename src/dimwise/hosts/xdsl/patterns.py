"""Ops that bring only xDSL's own shape inference patterns."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl import ir
from xdsl.pattern_rewriter import PatternRewriter, PatternRewriteWalker, RewritePattern
from xdsl.traits import HasShapeInferencePatternsTrait
from xdsl.transforms.shape_inference import ShapeInferenceRewritePattern

from dimwise.errors import Error
from dimwise.hosts.messages import shorten
from dimwise.hosts.xdsl.trait import CarriesRule
from dimwise.hosts.xdsl.vocabulary import Vocabulary
from dimwise.ir.graph import OpKey
from dimwise.ir.types import Type

_MAX_APPLICATIONS = 100  # to one op; patterns that undo each other would go on for ever


def has_only_patterns(op_class: type[ir.Operation]) -> bool:
    """dimwise has its own rules for the stencil dialect."""
    own = op_class.name.startswith("stencil.") or op_class.get_trait(CarriesRule) is not None
    return not own and op_class.get_trait(HasShapeInferencePatternsTrait) is not None


def probe(vocabulary: Vocabulary, op_key: OpKey, types: Sequence[Type]) -> Sequence[Type]:
    """What the patterns make of these types of operands and results, on a copy of the op that stands alone."""
    count, op_class = len(op_key.operand_types), vocabulary.op_class(op_key.name)
    trait = op_class.get_trait(HasShapeInferencePatternsTrait)
    patterns = trait.get_shape_inference_patterns() if trait else ()
    given = [vocabulary.attribute(declared.text) for declared in types]
    block = ir.Block(arg_types=given[:count])
    properties, attributes = vocabulary.entries(op_key)
    op = op_class.create(operands=block.args, result_types=given[count:], properties=properties, attributes=attributes)
    block.add_op(op)
    for _ in range(_MAX_APPLICATIONS):
        rewriter = PatternRewriter(op)
        try:
            for pattern in patterns:
                if op.parent is block and not rewriter.has_done_action:
                    pattern.match_and_rewrite(op, rewriter)
        except Exception:
            # It may need the op's neighbours. It meets them, and reports a real fault, in `run_patterns`.
            return types
        if op.parent is not block:
            # A pattern may build a new op in order to give it other types.
            op = block.last_op or op
            is_alike = type(op) is op_class and list(op.operands) == list(block.args)
            if not is_alike or len(op.results) != len(given[count:]):
                return types
        if not rewriter.has_done_action:
            return [vocabulary.type_of(value.type) for value in (*block.args, *op.results)]
    return types


class _Patterns(RewritePattern):
    def __init__(self, classes: set[type[ir.Operation]], op_count: int) -> None:
        self._classes, self._patterns = classes, ShapeInferenceRewritePattern()
        # Counted for all ops together, since a pattern may put a new op in place of the old one each time.
        self._applications_left = _MAX_APPLICATIONS * op_count
        self.retyped = False

    def match_and_rewrite(self, op: ir.Operation, rewriter: PatternRewriter, /) -> None:
        if type(op) not in self._classes:
            return
        before = op.operand_types, op.result_types
        self._patterns.match_and_rewrite(op, rewriter)
        if rewriter.has_done_action:
            self.retyped |= op.parent is None or before != (op.operand_types, op.result_types)
            self._applications_left -= 1
            if self._applications_left < 0:
                raise Error(f"the patterns of {op.name} never settle")


def run_patterns(module: ir.Operation, vocabulary: Vocabulary) -> bool:
    """On the module itself, where they see their neighbours and set attributes. Returns whether any type changed."""
    classes = set(filter(has_only_patterns, vocabulary.classes.values()))
    if not classes:
        return False
    patterns = _Patterns(classes, sum(type(op) in classes for op in module.walk()))
    try:
        for region in module.regions:
            PatternRewriteWalker(patterns).rewrite_region(region)
    except Exception as error:
        raise Error(f"a shape inference pattern failed: {shorten(str(error)) or type(error).__name__}") from None
    return patterns.retyped
