"""An encoding changes how a tensor is laid out in memory, and never its shape."""

from dimwise.dialects.util.explicit_sizes import same_elements, sized_rule
from dimwise.rules.ranges import passes_on
from dimwise.rules.registry import declare

declare(["iree_encoding.set_encoding"], passes_on)
sized_rule(["iree_encoding.unset_encoding"], "source {results} iteration_sizes")(same_elements)
