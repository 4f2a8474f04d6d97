"""Ops that carry rules or xDSL's patterns, and dialects that work together on one worklist."""

from random import Random

import pytest
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Dialect
from xdsl.irdl import IRDLOperation, irdl_op_definition, traits_def, var_operand_def, var_result_def
from xdsl.pattern_rewriter import RewritePattern
from xdsl.traits import HasShapeInferencePatternsTrait
from xdsl.utils.exceptions import PassFailedException
from xdsl_pass.running import ours, parsed, theirs, types

import dimwise
from dimwise.engine.interpreter import Interpreter
from dimwise.engine.run import solve
from dimwise.xdsl import InferShapes, Shift, forward


def dialect(name, **traits):
    def op(mnemonic, trait):
        members = {"name": f"{name}.{mnemonic}", "ins": var_operand_def(), "outs": var_result_def()}
        return irdl_op_definition(type(mnemonic, (IRDLOperation,), members | {"traits": traits_def(trait)}))

    return Dialect(name, [op(*entry) for entry in traits.items()])


def patterns(rewrite):
    class Pattern(RewritePattern):
        def match_and_rewrite(self, op, rewriter):
            rewrite(op, rewriter)

    class Trait(HasShapeInferencePatternsTrait):
        @classmethod
        def get_shape_inference_patterns(cls):
            return (Pattern(),)

    return Trait()


def halves(x, *, axis=0):
    if x[axis] % 2:
        raise dimwise.ShapeError("an odd size cannot be halved")
    half = (*x[:axis], x[axis] // 2, *x[axis + 1 :])
    return [half, half]


SUGAR = dialect(
    "sugar",
    halves=InferShapes(forward(halves)),
    stack=InferShapes("SameOperandsShape", forward(lambda *xs: (len(xs), *xs[0]))),
    broken=InferShapes(forward(lambda x: 3)),
)


def one_op(op, operand, results=1, attributes=""):
    names, unranked = ", ".join(f"%r{i}" for i in range(results)), ", ".join(["tensor<*xf32>"] * results)
    return f'func.func @main(%x: {operand}) {{\n{names} = "{op}"(%x) {attributes} : ({operand}) -> ({unranked})\nfunc.return\n}}'


def test_the_sugar_takes_attributes_and_gives_several_results():
    assert types(one_op("sugar.halves", "tensor<4x6xf32>", 2), SUGAR)["r1"] == "tensor<2x6xf32>"
    assert types(one_op("sugar.halves", "tensor<?x6xf32>", 2, "{axis = 1}"), SUGAR)["r0"] == "tensor<?x3xf32>"
    assert types(one_op("sugar.stack", "tensor<?x6xf32>"), SUGAR)["r0"] == "tensor<1x?x6xf32>"


def test_the_sugar_never_guesses_at_a_size_that_it_branches_on():
    assert types(one_op("sugar.halves", "tensor<?x6xf32>", 2), SUGAR)["r0"] == "tensor<*xf32>"


def test_the_sugar_refuses_operands_and_tells_of_a_bad_function():
    with pytest.raises(PassFailedException, match="an odd size cannot be halved"):
        ours(one_op("sugar.halves", "tensor<5xf32>", 2), SUGAR)
    with pytest.raises(PassFailedException, match="its forward function returned 3"):
        ours(one_op("sugar.broken", "tensor<5xf32>"), SUGAR)
    with pytest.raises(dimwise.InputError, match="SameOperandsShape"):
        InferShapes("SameOperandShape")


def like_operand(op, rewriter):
    if op.results[0].type != op.operands[0].type:
        rewriter.replace_value_with_new_type(op.results[0], op.operands[0].type)


def sized_by_constant(op, rewriter):
    """It looks at a neighbour, so it can say nothing of a copy of its op."""
    wanted = TensorType(op.results[0].type.element_type, [op.operands[0].owner.value.value.data])
    if op.results[0].type != wanted:
        rewriter.replace_value_with_new_type(op.results[0], wanted)


OLD = dialect("old", copy=patterns(like_operand), zeros=patterns(sized_by_constant))


def test_patterns_and_rules_feed_each_other():
    text = """func.func @main() {
      %n = arith.constant 6 : index
      %a = "old.zeros"(%n) : (index) -> tensor<?xf32>
      %b = "sugar.stack"(%a, %a) : (tensor<?xf32>, tensor<?xf32>) -> tensor<*xf32>
      %c = "old.copy"(%b) : (tensor<*xf32>) -> tensor<*xf32>
      %d = "sugar.stack"(%c) : (tensor<*xf32>) -> tensor<*xf32>
      func.return
    }"""
    assert types(text, OLD, SUGAR)["d"] == "tensor<1x2x6xf32>"


def write_like(op, facts):
    """The temp is written out over the whole of a tensor."""
    temp, tensor = op.operands
    facts.demands.need(temp, [(0, size) for size in tensor])


def as_temp(op, facts):
    """The tensor holds just the points of the temp."""
    facts.equal(op.operand, [high - low for low, high in facts.demands.bounds(op.result)])


def blur(op, facts):
    facts.demands.carry(op.result, op.operand, Shift((0, 1), (-1, -1), (1, 1)))


GRID = dialect("grid", write_like=InferShapes(write_like), as_temp=InferShapes(as_temp), blur=InferShapes(blur))
T, ANY = "!stencil.temp<?x?xf64>", "tensor<*xf64>"


def stage(n, data, like):
    return f"""
      %source{n} = "grid.as_temp"({data}) : ({ANY}) -> {T}
      %edges{n} = stencil.apply(%x{n} = %source{n} : {T}) -> ({T}) {{
        %low = stencil.access %x{n}[-1, 0] : {T}
        %high = stencil.access %x{n}[0, 3] : {T}
        %d = arith.subf %high, %low : f64
        stencil.return %d : f64
      }}
      "grid.write_like"(%edges{n}, {like}) : ({T}, {ANY}) -> ()"""


# Forward through toy, 4x6 becomes a demand in grid. That goes backward through stencil and becomes the shape 5x9 of
# %first. Forward through toy again it is 9x5, which is demanded of the second pipeline, and so %second is 10x8.
THREE_DIALECTS = f"""func.func @main(%picture: tensor<6x4xf64>, %first: {ANY}, %second: {ANY}) -> {ANY} {{
  %answer = toy.transpose %second : {ANY} -> {ANY}
  %turned = toy.transpose %first : {ANY} -> {ANY}
  %target = toy.transpose %picture : tensor<6x4xf64> -> {ANY}
  {stage(2, "%second", "%turned")}
  {stage(1, "%first", "%target")}
  func.return %answer : {ANY}
}}"""


def test_a_shape_crosses_three_dialects_forward_and_backward(toy):
    found = types(THREE_DIALECTS, toy, GRID)
    assert found["source1"] == "!stencil.temp<[-1,4]x[0,9]xf64>" and found["first"] == "tensor<5x9xf64>"
    assert found["source2"] == "!stencil.temp<[-1,9]x[0,8]xf64>" and found["answer"] == "tensor<8x10xf64>"


def test_it_resolves_only_because_shapes_and_demands_share_the_worklist(toy, monkeypatch):
    assert "temp<[" not in theirs(THREE_DIALECTS, toy, GRID)
    settle = Interpreter._settle
    # Shapes settle by themselves, and then demands do.
    monkeypatch.setattr(
        Interpreter, "_settle", lambda self, frame, ops, waiting, demands: settle(self, frame, ops, waiting, None)
    )
    found = types(THREE_DIALECTS, toy, GRID)
    assert (found["source1"], found["source2"], found["answer"]) == ("!stencil.temp<[-1,4]x[0,9]xf64>", T, ANY)


@pytest.mark.parametrize("order", range(6))
def test_a_shape_is_made_from_bounds_only_once_they_are_final(order, toy, monkeypatch):
    """The demand on %edges2 is 3x3 at first, and grows when %first is known."""
    small = f'%small = "test.op"() : () -> tensor<3x3xf64>\n"grid.write_like"(%edges2, %small) : ({T}, tensor<3x3xf64>) -> ()'
    monkeypatch.setattr("dimwise.api.entry.solve", lambda *given: solve(*given, shuffle=Random(order)))
    assert (
        types(THREE_DIALECTS.replace("func.return", f"{small}\nfunc.return"), toy, GRID)["second"] == "tensor<10x8xf64>"
    )


def test_bounds_stay_open_while_a_demand_on_them_is_unknown():
    field = "!stencil.field<[0,9]x[0,9]xf64>"
    text = f"""func.func @main(%data: {ANY}, %like: {ANY}, %out: {field}) {{
      {stage(1, "%data", "%like")}
      stencil.store %edges1 to %out(<[0, 0], [2, 2]>) : {T} to {field}
      func.return
    }}"""
    found = types(text, GRID)
    assert (found["source1"], found["data"]) == (T, ANY)


def test_a_function_is_copied_for_each_set_of_bounds(toy):
    text = f"""func.func private @f(%like: {ANY}) {{
      %data = "test.op"() : () -> {T}
      %blurred = "grid.blur"(%data) : ({T}) -> {T}
      "grid.write_like"(%blurred, %like) : ({T}, {ANY}) -> ()
      func.return
    }}
    func.func @main(%a: tensor<2x2xf64>, %b: tensor<3x4xf64>) {{
      toy.call @f(%a) : (tensor<2x2xf64>) -> ()
      toy.call @f(%b) : (tensor<3x4xf64>) -> ()
      func.return
    }}"""
    result = ours(text, toy, GRID)
    assert "-> !stencil.temp<[-1,3]x[-1,3]xf64>" in result and "-> !stencil.temp<[-1,4]x[-1,5]xf64>" in result


def test_a_demand_that_feeds_itself_is_refused():
    field = "!stencil.field<[0,9]x[0,9]xf64>"
    text = f"""func.func @main(%out: {field}) {{
      %a = "grid.blur"(%b) : ({T}) -> {T}
      %b = "grid.blur"(%a) : ({T}) -> {T}
      stencil.store %b to %out(<[0, 0], [2, 2]>) : {T} to {field}
      func.return
    }}"""
    with pytest.raises(PassFailedException, match="grows without limit"):
        ours(text, GRID)


def test_a_pattern_that_keeps_replacing_its_op_is_refused():
    restless = dialect("restless", op=patterns(lambda op, rewriter: rewriter.replace(op, op.clone())))
    with pytest.raises(PassFailedException, match=r"the patterns of restless\.op never settle"):
        ours(one_op("restless.op", "tensor<2xf32>"), restless)


def test_pythons_max_in_a_rule_points_to_ours():
    text = one_op("my.pad", "tensor<?xf32>").replace("*x", "?x")
    pythons = dialect("my", pad=InferShapes(forward(lambda x: (max(x[0], 4),))))
    with pytest.warns(UserWarning, match=r"my\.pad .* dimwise\.maximum"):
        found = dimwise.load(parsed(text, pythons)[1]).infer().to_dict()["functions"]["main"]
    assert "dimwise.maximum" in found["unknown_sizes"]["d0"]


@pytest.mark.parametrize(
    "rule",
    [
        lambda op, facts: facts.demands.need(op.operand, [(0, 4)]),
        lambda op, facts: facts.demands.carry(op.result, op.operand),
        lambda op, facts: facts.demands.share(op.result, op.operand),
        lambda op, facts: facts.demands.bounds(op.operand),
    ],
)
def test_a_demand_on_a_plain_tensor_is_an_error(rule):
    with pytest.raises(PassFailedException, match=r"my\.op .* makes a demand of a tensor<.*>, which has no bounds"):
        ours(one_op("my.op", "tensor<?xf32>"), dialect("my", op=InferShapes(rule)))
