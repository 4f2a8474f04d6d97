"""The costs of linalg's ops."""

from __future__ import annotations

from dimwise.algebra import ZERO, lift
from dimwise.costs.hooks import Factors, Role, multiply_adds, not_counted, roles
from dimwise.dialects.linalg.rules.indexing import STRUCTURED_OPS, indexing_maps, loop_of
from dimwise.dialects.linalg.rules.structured import loop_ranges
from dimwise.ir.graph import Block, Operation
from dimwise.rules.op import Op

_ELEMENTWISE = """
    abs add ceil div div_unsigned elementwise erf exp fill floor log map max min mul negf powf reciprocal round rsqrt
    select sqrt square sub tanh
"""
_PASSES_TERMS_ON = ("add", "sub", "neg", "ext", "trunc", "select", "sitofp", "uitofp")
_CONTRACTIONS = ("matmul", "matvec", "vecmat", "mmt4d", "conv_", "contract", ".dot")
multiply_adds(*(name for name in STRUCTURED_OPS if any(word in name for word in _CONTRACTIONS)))(loop_ranges)


multiply_adds("linalg.winograd_filter_transform", "linalg.winograd_input_transform")(not_counted)
multiply_adds("linalg.winograd_output_transform")(not_counted)
roles("linalg.broadcast", "linalg.transpose", "linalg.copy")(Role.VIEW)
roles(*(f"linalg.{name}" for name in _ELEMENTWISE.split()))(Role.ELEMENTWISE)
roles("linalg.reduce", *(name for name in STRUCTURED_OPS if "pooling" in name))(Role.REDUCTION)


@roles("linalg.generic")
def _generic_role(op: Operation) -> Role | None:
    block = op.regions[0][0]
    if "reduction" in op.key.texts["iterator_types"]:
        return None if _products(block, len(block.arguments) - 1) and len(op.operands) > 2 else Role.REDUCTION
    copies = len(op.operands) > 1 and len(block.ops) == 1 and list(block.ops[0].operands) == [block.arguments[0]]
    return Role.VIEW if copies else Role.ELEMENTWISE


@multiply_adds("linalg.generic")
def _generic(op: Op) -> Factors:
    """The products that the body adds to a destination which sums over a loop."""
    maps, block = indexing_maps(op), op.regions[0][0]
    destinations = range(len(maps) - len(block.ops[-1].operands), len(maps))
    summing = [i for i in destinations if len({loop_of(expr) for expr in maps[i].results}) < maps[i].dims]
    count = len(set[Operation]().union(*(_products(block, i) for i in summing)))
    return [lift(count), *loop_ranges(op)] if count else [ZERO]


def _products(block: Block, position: int) -> set[Operation]:
    """The multiplications that are terms of the sum which the body yields for the destination at this position."""
    makers = {name: op for op in block.ops for name in op.results}
    pending, seen, products = [block.ops[-1].operands[position - len(block.arguments)]], set[str](), set[Operation]()
    while pending:
        if (name := pending.pop()) not in seen and (op := makers.get(name)):
            kind = op.name.partition(".")[2]
            if kind.startswith(("mul", "fma")):
                products.add(op)
                pending += op.operands[2:]
            elif kind.startswith(_PASSES_TERMS_ON):
                pending += op.operands
        seen.add(name)
    return products if block.arguments[position] in seen else set()
