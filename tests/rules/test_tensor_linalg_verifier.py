"""The formulas for an op with its sizes erased accept just the static shapes that MLIR's verifier accepts."""

from random import Random

import pytest
from host_ops import known_ops
from support import infer, results_at
from tensor_cases import GENERATORS, NAMED, named, verifies

from dimwise.rules.registry import builtin


@pytest.mark.parametrize("dialect", ["tensor", "linalg", "memref", "bufferization"])
def test_every_op_has_a_rule(dialect):
    ops = known_ops(dialect)
    assert ops
    assert [name for name in ops if builtin.find(name) is None] == []


def compare(case, rng, kind="tensor"):
    """Returns how many changed shapes were refused."""
    erased = case.erased()
    function = infer(case.text(erased, kind))
    assert verifies(case.text(case.shapes, kind))
    places = [(i, axis) for i, shape in enumerate(erased) for axis, size in enumerate(shape) if size is None]
    variants = [case.shapes]
    for i, axis in places:
        changed = [list(shape) for shape in case.shapes]
        changed[i][axis] = max(1, changed[i][axis] + rng.choice([-1, 1]))
        variants.append(changed)
    refused = 0
    for shapes in variants:
        text = case.text(shapes, kind)
        expected = None if not verifies(text) else [tuple(case.result(shapes))] if kind == "tensor" else []
        assert results_at(function, *shapes) == expected, text
        refused += expected is None
    return refused


@pytest.mark.parametrize("kind", ["tensor", "memref"])
@pytest.mark.parametrize("name", NAMED)
def test_named_ops(name, kind):
    rng = Random(name + kind)
    compare(named(rng, name), rng, kind)


@pytest.mark.parametrize("generator", GENERATORS)
def test_other_ops(generator):
    rng = Random(generator.__name__)
    refused = sum(compare(generator(rng), rng) for _ in range(20))
    assert refused or generator.__name__ in ("collapse", "pad")
