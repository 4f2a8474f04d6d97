"""An xDSL author's own ShapedType is inferred, checked and refined."""

import gc
import weakref
from pathlib import Path

import pytest
from xdsl.dialects.builtin import ArrayAttr, DenseArrayBase, IntegerAttr, ShapedType, StringAttr, TensorType
from xdsl.ir import Dialect, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import IsTerminator, ReturnLike
from xdsl.utils.exceptions import PassFailedException
from xdsl_pass.running import ours, parsed, types

import dimwise
from dimwise.xdsl import InferShapes

BUFFERS = (Path(__file__).parents[2] / "examples" / "toy" / "buffers.mlir").read_text()


def test_sizes_pass_through_the_examples_type_both_ways(toy):
    assert types(BUFFERS, toy) == {"x": "tensor<2x3xf64>", "buffer": "!toy.buffer<4x3xf64>", "rows": "tensor<4x3xf64>"}


def test_a_size_or_element_in_the_type_is_checked(toy):
    with pytest.raises(PassFailedException, match=r"toy\.record"):
        ours(BUFFERS.replace("buffer<?x?", "buffer<5x?"), toy)
    with pytest.raises(PassFailedException, match="element types must match"):
        ours(BUFFERS.replace("?x?xf64", "?x?xf32"), toy)


CALLS = """func.func private @pass(%b: T) -> T {
  %c = "other.op"(%b) : (T) -> T
  func.return %b : T
}
func.func @main(%b: T) -> (T, tensor<*xf64>) {
  %same = func.call @pass(%b) : (T) -> T
  %t = toy.load %same : T -> tensor<*xf64>
  func.return %same, %t : T, tensor<*xf64>
}""".replace("T", "!toy.buffer<?x2xf64>")


def test_arguments_and_calls_take_the_type(toy):
    analysis = dimwise.load(parsed(CALLS, toy)[1]).infer(args={0: "n, 2"})
    assert str(analysis).startswith("@main: (n, 2) -> (n, 2), (n, 2)")
    assert analysis.costs().argument_bytes(n=3) == 48
    refined = analysis.refine(sizes={"n": 3})
    assert "@main(%b: !toy.buffer<3x2xf64>) -> (!toy.buffer<3x2xf64>, tensor<3x2xf64>)" in str(refined)
    assert str(refined).count("unrealized_conversion_cast") == 1  # for the op without a rule
    assert str(refined.infer()).startswith("@main: (3, 2) -> (3, 2), (3, 2)")


def test_a_program_is_freed_though_its_types_are_cached(toy):
    program = dimwise.load(parsed(CALLS, toy)[1])
    str(program.infer())
    vocabulary = weakref.ref(program._document._host._vocabulary)
    del program
    gc.collect()
    assert vocabulary() is None


class Shaped(ParametrizedAttribute, TypeAttribute, ShapedType):
    def get_num_dims(self):
        return len(self.get_shape())


@irdl_attr_definition
class Listed(Shaped):
    name = "sig.listed"
    unit: StringAttr
    sizes: ArrayAttr[IntegerAttr]

    def get_shape(self):
        return tuple(size.value.data for size in self.sizes)


@irdl_attr_definition
class Dense(Shaped):
    name = "sig.dense"
    sizes: DenseArrayBase

    def get_shape(self):
        return self.sizes.get_values()


@irdl_attr_definition
class Wrapped(Shaped):
    name = "sig.wrapped"
    inner: TensorType

    def get_shape(self):
        return self.inner.get_shape()


class Spelt(Shaped):
    def get_shape(self):
        return tuple(map(int, self.sizes.data.split()))


@irdl_attr_definition
class Hooked(Spelt):
    name = "sig.hooked"
    sizes: StringAttr

    def with_shape(self, shape):
        return Hooked(StringAttr(" ".join(map(str, shape))))


@irdl_attr_definition
class Unhooked(Spelt):
    name = "sig.unhooked"
    sizes: StringAttr


@irdl_attr_definition
class Fixed(Spelt):
    name = "sig.fixed"
    sizes: StringAttr

    def with_shape(self, shape):
        if min(shape) < 0:
            raise ValueError("it takes only static shapes")
        return Fixed(StringAttr(" ".join(map(str, shape))))


@irdl_op_definition
class Up(IRDLOperation):
    name = "sig.up"
    ins, outs = var_operand_def(), var_result_def()
    traits = traits_def(InferShapes("[n, _] -> [2*n, _]; SameOperandsAndResultElementType"))


@irdl_op_definition
class Done(IRDLOperation):
    name = "sig.done"
    ins = var_operand_def()
    traits = traits_def(IsTerminator(), ReturnLike())


SIG = Dialect("sig", [Up, Done], [Listed, Dense, Wrapped, Hooked, Unhooked, Fixed])


def up(spelling, unknown=-1):
    given, result = spelling.format(4, unknown), spelling.format(unknown, unknown)
    return f"""func.func @main(%a: {given}) -> {result} {{
      %u = "sig.up"(%a) : ({given}) -> {result}
      "sig.done"(%u) : ({result}) -> ()
    }}"""


@pytest.mark.parametrize(
    ("spelling", "unknown"),
    [
        ('!sig.listed<"volt", [{} : i32, {} : i32]>', -1),
        ("!sig.dense<array<i64: {}, {}>>", -(2**63)),
        ("!sig.wrapped<tensor<{}x{}xf32>>", "?"),
        ('!sig.hooked<"{} {}">', -1),
    ],
)
def test_a_type_is_rebuilt_from_its_parameters_or_by_its_hook(spelling, unknown):
    assert f"-> {spelling.format(8, unknown)} {{" in ours(up(spelling, unknown), SIG)


def test_a_type_that_cannot_be_rebuilt_is_still_inferred_and_says_what_it_lacks():
    text = up('!sig.unhooked<"{} {}">')
    assert dimwise.load(parsed(text, SIG)[1]).infer().to_dict()["functions"]["main"]["results"][0][0] == "8"
    with pytest.warns(UserWarning, match=r"give Unhooked a method with_shape\(shape\)"):
        assert types(text, SIG)["u"] == '!sig.unhooked<"-1 -1">'


def test_a_type_inside_a_tuple_is_read_and_refined():
    of = 'tuple<i1, !sig.hooked<"-1 2">>'
    text = f"""func.func @main(%a: {of}) -> {of} {{
      "other.op"(%a) : ({of}) -> ()
      func.return %a : {of}
    }}"""
    refined = dimwise.load(parsed(text, SIG)[1]).infer().refine({"0.1": (3, 2)})
    assert f"-> {of.replace('-1', '3')} {{" in str(refined)


def test_a_check_stays_if_the_type_cannot_take_its_place():
    text = """func.func @main(%a: T) {
      %t = "sig.up"(%a) : (T) -> tensor<?x2xf32>
      %zero = arith.constant 0 : index
      %four = arith.constant 4 : index
      %n = "tensor.dim"(%t, %zero) : (tensor<?x2xf32>, index) -> index
      %ok = arith.cmpi eq, %n, %four : index
      cf.assert %ok, "four"
      func.return
    }"""
    assert "cf.assert" not in ours(text.replace("T", '!sig.hooked<"-1 2">'), SIG)
    with pytest.warns(UserWarning, match="is not refined"):
        assert "cf.assert" in ours(text.replace("T", '!sig.unhooked<"-1 2">'), SIG)


@pytest.mark.filterwarnings("ignore:.*only static shapes")
@pytest.mark.parametrize("of", ['!sig.listed<"volt", [-1 : i32, 2 : i32]>', '!sig.fixed<"-1 2">'])
def test_a_choice_between_two_sizes_keeps_neither(of):
    text = f"""func.func @main(%a: {of}, %c: i1) -> {of} {{
      %u = "sig.up"(%a) : ({of}) -> {of}
      %either = arith.select %c, %a, %u : {of}
      func.return %either : {of}
    }}"""
    refined = str(dimwise.load(parsed(text, SIG)[1]).infer().refine({0: (3, 2)}))
    (line,) = (line for line in refined.splitlines() if "arith.select" in line)
    assert line.endswith(of) and of.replace("-1", "6") in refined
