"""The answer does not depend on the order in which ops are visited."""

from random import Random

import pytest
from support import EXAMPLES

import dimwise
from dimwise.api.analysis import Analysis
from dimwise.engine.interpreter import Interpreter
from dimwise.engine.run import solve
from dimwise.results.inputs import Assumptions
from dimwise.results.records import Mode
from dimwise.results.signature import Signature

V = "tensor<?xf32>"
TANGLED = f"""func.func @main(%a: {V}, %b: {V}, %c: {V}, %d: {V}, %ten: tensor<10xf32>, %u: tensor<*xf32>) -> ({V}, {V}, tensor<*xf32>) {{
  %ab = stablehlo.concatenate %a, %b, dim = 0 : ({V}, {V}) -> {V}
  %0 = stablehlo.add %ab, %c : {V}
  %1 = stablehlo.add %a, %d : {V}
  %cd = stablehlo.concatenate %c, %d, dim = 0 : ({V}, {V}) -> {V}
  %2 = chlo.broadcast_add %a, %d : ({V}, {V}) -> {V}
  %3 = stablehlo.add %c, %ten : ({V}, tensor<10xf32>) -> {V}
  %4 = chlo.broadcast_add %u, %b : (tensor<*xf32>, {V}) -> tensor<*xf32>
  %5 = tensor.cast %u : tensor<*xf32> to tensor<?x1xf32>
  %6 = "my.op"(%a) : ({V}) -> {V}
  %7 = stablehlo.add %6, %cd : {V}
  return %2, %6, %4 : {V}, {V}, tensor<*xf32>
}}"""


@pytest.mark.parametrize(
    "source",
    [TANGLED, *(EXAMPLES / f"{n}.mlir" for n in ("transformer", "unet", "tagger"))],
    ids=lambda s: str(s)[-12:],
)
def test_shuffling_the_worklist_changes_no_answer(source, monkeypatch):
    program = dimwise.load(source)
    analysis = program.infer()
    problem, orders, run_ops = analysis._signatures[0].solution.problem, set(), Interpreter._run_ops

    def recording(interpreter, frame, ops):
        orders.update([tuple(ops)] if len(ops) == len(frame.function.body[0].ops) and frame.caller is None else [])
        return run_ops(interpreter, frame, ops)

    monkeypatch.setattr(Interpreter, "_run_ops", recording)
    for seed in range(8):
        shuffled = Signature(solve(problem, Assumptions(), Mode.FULL, shuffle=Random(seed)))
        assert Analysis(program._document, [shuffled]).to_dict() == analysis.to_dict()
    assert len(orders) > 4


def test_facts_flow_backward():
    main = dimwise.load(TANGLED).infer().to_dict()["functions"]["main"]
    assert main["arguments"] == [["s0"], ["10 - s0"], ["10"], ["s0"], ["10"], ["s5_0", "1"]]
    assert main["results"] == [["s0"], ["s0 + 10"], ["s5_0", "10 - s0"]]


def test_a_later_fact_reaches_an_earlier_branch():
    main = (
        dimwise.load(f"""func.func @main(%a: {V}, %b: {V}) -> {V} {{
      %c0 = arith.constant 0 : index
      %n = tensor.dim %a, %c0 : {V}
      %m = tensor.dim %b, %c0 : {V}
      %differ = arith.cmpi ne, %n, %m : index
      %r = scf.if %differ -> {V} {{
        %never = tensor.concat dim(0) %a, %b : ({V}, {V}) -> {V}
        scf.yield %never : {V}
      }} else {{
        scf.yield %a : {V}
      }}
      %sum = arith.addf %a, %b : {V}
      return %r : {V}
    }}""")
        .infer()
        .to_dict()["functions"]["main"]
    )
    assert main["results"] == [["s0"]]
    assert "%never" not in [value["name"] for value in main["values"]]
