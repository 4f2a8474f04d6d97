"""A few graphs of the fuzzer's family `onnx`."""

import pytest

from dimwise.dialects.onnx.rules import joining
from fuzz.onnx.campaign import judge, report


@pytest.mark.parametrize("seed", range(30))
def test_a_random_graph_keeps_its_shapes_and_its_numbers(seed):
    _, tally, fault = judge(seed)
    assert fault is None, report(seed, fault)
    assert tally["legal runs"] and tally["rewritten runs"]


def test_a_rule_that_ignores_empty_inputs_is_found(monkeypatch):
    monkeypatch.setattr(joining, "join", joining.concatenate)
    seed, _, fault = next(verdict for verdict in map(judge, range(40)) if verdict.fault)
    assert "refused" in fault.kind and fault.kind in report(seed, fault)
