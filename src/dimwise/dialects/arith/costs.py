"""The costs of the arith dialect's ops."""

from dimwise.algebra import ZERO, SymbolKind
from dimwise.costs.hooks import Factors, Role, roles
from dimwise.costs.sites import Site, multiply_adds_at
from dimwise.dialects.vector.costs import is_sum

roles("arith.*")(Role.ELEMENTWISE)
roles("arith.constant")(Role.CONSTANT)


@multiply_adds_at("arith.mulf")
def _product(site: Site) -> Factors | None:
    """Outside the body of a structured op, a product of scalars or vectors is part of a loop that was written out.

    One that a vector reduction sums is counted there.
    """
    summed = any(is_sum(user.key) for user in site.users())
    return [ZERO] if summed or site.op.key.result_types[0].kind == "tensor" or site.op.result.fractions else None


@multiply_adds_at("arith.muli")
def _integer_product(site: Site) -> Factors | None:
    """The same in a quantised model. Indices, and integers that follow from sizes, are no work."""
    declared, elements = site.op.key.result_types[0], site.op.result.contents
    of_sizes = elements and all(symbol.kind != SymbolKind.DATA for element in elements for symbol in element.symbols)
    return _product(site) if declared.element != "index" and not of_sizes else [ZERO]
