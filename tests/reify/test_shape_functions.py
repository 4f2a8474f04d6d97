"""Both kinds of shape function, against JAX and IREE."""

import ast
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import export
from reify.programs import BOUNDED, EXAMPLES, JOIN, PICKED_BY_DATA, SLICE, UNBOUNDED
from reify.running import in_iree, shape_function_text

import dimwise
from dimwise.cli import main


def analyse(text, **options):
    return dimwise.load(text).infer(**options)


def model(image, tokens):
    pooled = jax.lax.reduce_window(image, 0.0, jax.lax.add, (1, 3, 1), (1, 2, 1), "VALID")
    return pooled, jnp.concatenate([image.reshape(image.shape[0], -1), tokens[:, 1:]], axis=1)


def test_both_kinds_agree_with_jax_and_refuse_what_it_was_told_to():
    b, h, s = export.symbolic_shape("b, h, s", constraints=["s <= 9"])
    specs = [jax.ShapeDtypeStruct(shape, jnp.float32) for shape in ((b, 4 * h, 3), (b, s))]
    analysis = analyse(export.export(jax.jit(model))(*specs))
    in_python, in_mlir = analysis.shape_function(), in_iree(analysis.reify())
    for shapes in ([(1, 4, 3), (1, 1)], [(3, 20, 3), (3, 9)], [(2, 8, 3), (2, 4)]):
        pooled, joined = (
            r.shape for r in jax.eval_shape(model, *(jax.ShapeDtypeStruct(x, jnp.float32) for x in shapes))
        )
        assert in_python(*shapes) == (pooled, joined)
        assert in_mlir(*shapes[0][:2], *shapes[1]) == [*pooled[:2], *joined]
    for image, tokens, complaint in [
        ((2, 6, 3), (2, 4), "argument 0 (image), dimension 1 must be 4*h"),
        ((2, 8, 3), (3, 4), "argument 1 (tokens), dimension 0 must be b"),
        ((2, 8, 3), (2, 10), "requires s <= 9"),
        ((0, 8, 3), (0, 4), "requires b >= 1"),
    ]:
        with pytest.raises(ValueError, match=re.escape(complaint)):
            in_python(image, tokens)
        with pytest.raises(ValueError, match=re.escape(complaint)):
            in_mlir(*image[:2], *tokens)


def test_mlir_uses_only_func_arith_and_assert_and_keeps_the_program():
    program = dimwise.load(EXAMPLES / "unet.mlir")
    reified = program.infer().reify()
    names = set(re.findall(r"^\s*(?:%\S+ = )?([a-z]+\.\w+)", shape_function_text(reified), re.MULTILINE))
    assert {name for name in names if not name.startswith("arith.")} == {"func.func", "cf.assert"}
    assert str(dimwise.load(str(reified)).infer()) == str(program.infer())
    with pytest.raises(dimwise.InputError, match="@main_shape already"):
        reified.infer().reify()


def test_mlir_takes_and_returns_each_declared_question_mark_even_if_it_is_fixed():
    run = in_iree(analyse(JOIN, args={0: "8, p"}).reify())
    assert run(8, 0, 8, 5) == [8, 5]
    for sizes, complaint in [((7, 1, 7, 1), "must be 8"), ((8, -1, 8, 1), "dimension 1 cannot be negative|p >= 0")]:
        with pytest.raises(ValueError, match=complaint):
            run(*sizes)


@pytest.mark.parametrize(
    ("shapes", "complaint"),
    [
        ([(2,), (2, 1), (4, 3)], "argument 0 must have rank 2"),
        ([(2, 1), (2, 1), (4, 4)], r"argument 2 must have the shape \(4, 3\)"),
        ([(2, 1), (2, 1), (4, 3, 1)], "argument 2 must have rank 2"),
        ([(2, -1), (2, 1), (4, 3)], "negative"),
        ([(2, 1.5), (2, 1), (4, 3)], "a tuple of integers"),
        ([(2, 1), None, (4, 3)], "argument 1 must be a shape"),
        ([(2, 1), (3, 1), (4, 3)], "must be s0, but is 3, with s0 = 2"),
    ],
)
def test_python_refuses(shapes, complaint):
    with pytest.raises(ValueError, match=complaint):
        analyse(JOIN).shape_function()(*shapes)


def test_python_takes_lists_and_numpy_sizes_and_does_not_overflow():
    large = np.array([0, 2**31 - 1], np.int32)
    assert analyse(JOIN).shape_function()(large, list(large), np.array([4, 3])) == ((0, 2**32 - 2), (4, 3))


def test_integer_arguments_follow_the_sizes():
    analysis = analyse(SLICE)
    in_python, in_mlir = analysis.shape_function(), in_iree(analysis.reify())
    assert in_mlir(10, 6, 4) == [4]
    assert in_python((), 6, (10,), 4) == in_python(5, (), (10,), np.int64(4)) == ((4,),)
    for broken in (lambda: in_mlir(10, 7, 4), lambda: in_python((), 7, (10,), 4)):
        with pytest.raises(ValueError, match="requires"):
            broken()
    with pytest.raises(ValueError, match="give its value"):
        in_python((), 0, (10,), ())


DIVIDING = """
func.func @main(%a: tensor<?x?xf32>) -> tensor<?xf32> {
  %n = stablehlo.get_dimension_size %a, dim = 0 : (tensor<?x?xf32>) -> tensor<i32>
  %d = stablehlo.get_dimension_size %a, dim = 1 : (tensor<?x?xf32>) -> tensor<i32>
  %q = stablehlo.divide %n, %d : tensor<i32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %empty = stablehlo.compare EQ, %d, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
  %safe = stablehlo.select %empty, %n, %q : tensor<i1>, tensor<i32>
  %shape = stablehlo.reshape SIZE : (tensor<i32>) -> tensor<1xi32>
  %0 = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>
  return %0 : tensor<?xf32>
}"""


def test_a_division_on_the_untaken_side_does_no_harm():
    analysis = analyse(DIVIDING.replace("SIZE", "%safe"))
    in_python, in_mlir = analysis.shape_function(), in_iree(analysis.reify())
    assert [in_python((7, 2)), in_python((7, 0))] == [((3,),), ((7,),)]
    assert [in_mlir(7, 2), in_mlir(7, 0)] == [[3], [7]]


def test_a_size_from_a_division_by_zero_is_refused_only_there():
    analysis = analyse(DIVIDING.replace("SIZE", "%q"))
    in_python, in_mlir = analysis.shape_function(), in_iree(analysis.reify())
    assert (in_python((7, 2)), in_mlir(7, 2)) == (((3,),), [3])
    for broken in (lambda: in_python((7, 0)), lambda: in_mlir(7, 0)):
        with pytest.raises(ValueError, match="division by zero"):
            broken()


def test_a_side_that_divides_by_zero_only_at_times_is_not_asserted_away():
    text = """func.func @main(%n: tensor<i32>, %step: i32, %a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {
      %byte = stablehlo.convert %n : (tensor<i32>) -> tensor<i8>
      %one = stablehlo.divide %byte, %byte : tensor<i8>
      %wide = stablehlo.convert %one : (tensor<i8>) -> tensor<i32>
      %end = tensor.extract %wide[] : tensor<i32>
      %r = scf.for %i = %step to %end step %step iter_args(%x = %a) -> tensor<?xf32> : i32 {
        scf.yield %b : tensor<?xf32>
      }
      return %r : tensor<?xf32>
    }"""
    with pytest.raises(dimwise.InputError, match="do not determine"):
        analyse(text).shape_function()


@pytest.mark.parametrize("to", ["mlir", "python"])
def test_a_size_from_data_names_its_op(to):
    with pytest.raises(dimwise.InputError, match=r"(?s)result 0, dimension 0.*tensor\.extract at <text>:4.*at most"):
        analyse(BOUNDED).reify(to)
    with pytest.raises(dimwise.InputError, match="no upper bound"):
        analyse(UNBOUNDED).reify(to, upper_bounds=True)


def test_upper_bounds_are_formulas_of_the_inputs():
    every_other = analyse(BOUNDED).shape_function(upper_bounds=True)
    assert [every_other((n,), (1,)) for n in range(6)] == [((len(range(0, n, 2)),),) for n in range(6)]
    assert in_iree(analyse(PICKED_BY_DATA).reify(upper_bounds=True))(3, 9) == [9]


def test_an_unranked_argument():
    text = "func.func @main(%a: tensor<*xf32>) -> tensor<*xf32> { return %a : tensor<*xf32> }"
    assert analyse(text).shape_function()([2, 0, 3]) == ((2, 0, 3),)
    with pytest.raises(dimwise.InputError, match=r"rank of result 0 is not known.*--arg"):
        analyse(text).reify()
    assert in_iree(analyse(text, args={0: "p, 2*p"}).reify())(3, 6) == [3, 6]


def test_tuples_nest():
    text = """
    func.func @main(%t: tuple<tensor<?xf32>, tensor<2x?xf32>>) -> tuple<tensor<2x?xf32>> {
      %0 = stablehlo.get_tuple_element %t[1] : (tuple<tensor<?xf32>, tensor<2x?xf32>>) -> tensor<2x?xf32>
      %1 = stablehlo.tuple %0 : tuple<tensor<2x?xf32>>
      return %1 : tuple<tensor<2x?xf32>>
    }"""
    assert analyse(text).shape_function()(((5,), (2, 7))) == (((2, 7),),)
    assert in_iree(analyse(text).reify())(5, 7) == [7]
    with pytest.raises(ValueError, match="takes 2 shapes"):
        analyse(text).shape_function()(((5,),))


@pytest.mark.parametrize(
    ("entry", "name"),
    [("max", "max"), ("len", "len"), ("ValueError", "ValueError"), ("lambda", "lambda_"), ("_shape", "_shape_"),
     ("9 a.b", "x9_a_b"), ("f():\\0A  import os #", "f______import_os__"), ("__builtins__", "x__builtins__")],
)  # fmt: skip
def test_names_cannot_break_the_python_module(entry, name):
    text = PICKED_BY_DATA.replace("@main", f'@"{entry}"')
    source = analyse(text, args={1: "arg2", 2: "2*ValueError"}).reify("python", upper_bounds=True)
    assert not any(isinstance(node, ast.Import | ast.ImportFrom) for node in ast.walk(ast.parse(source)))
    namespace = {}
    exec(source, namespace)
    assert namespace[name]((), (3,), (8,)) == ((8,),)
    with pytest.raises(ValueError, match="must be 2\\*ValueError"):
        namespace[name]((), (3,), (7,))


def test_several_entries_each_get_a_function():
    analysis = analyse(JOIN.replace("@main", "@min") + SLICE.replace("@main", "@cut"))
    assert re.findall(r"func.func @(\w+)", str(analysis.reify())) == ["min", "min_shape", "cut", "cut_shape"]
    namespace = {}
    exec(analysis.reify("python"), namespace)
    assert namespace["cut"]((), 0, (4,), 2) == ((2,),)
    with pytest.raises(dimwise.InputError, match="--entry"):
        analysis.shape_function()


def test_the_command(tmp_path, capsys):
    source, target = tmp_path / "in.mlir", tmp_path / "shapes.py"
    source.write_text(BOUNDED)
    assert main(["reify", str(source), "-o", str(target)]) == 2
    assert "--upper-bounds" in capsys.readouterr().err
    assert not target.exists()
    assert main(["reify", str(source), "--upper-bounds", "-o", str(target)]) == 0
    assert "def main(arg0, arg1):" in target.read_text()
    assert main(["reify", str(source), "--upper-bounds"]) == 0
    assert "func.func @main_shape(%arg0: index, %arg1: index) -> index" in capsys.readouterr().out


def test_a_named_size_that_must_be_a_multiple():
    analysis = analyse(JOIN, args={0: "b, p"}, assume=["p % 4 == 1", "s3 == 2*p"])
    in_python, in_mlir = analysis.shape_function(), in_iree(analysis.reify())
    assert (in_python((2, 5), (2, 10), (4, 3))[0], in_mlir(2, 5, 2, 10)) == ((2, 15), [2, 15])
    for p, q in [(4, 8), (5, 11)]:
        with pytest.raises(ValueError, match=r"must be|requires"):
            in_python((2, p), (2, q), (4, 3))
        with pytest.raises(ValueError, match=r"must be|requires"):
            in_mlir(2, p, 2, q)


def test_a_size_from_data_that_an_argument_gives_away():
    text = UNBOUNDED.replace(
        "return %0",
        """%1 = tensor.concat dim(0) %0, %0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
        %2 = arith.addf %1, %a : tensor<?xf32>
        return %0""",
    )
    shapes = analyse(text).shape_function()
    assert shapes((6,), (1,)) == ((3,),)
    with pytest.raises(ValueError, match=r"must be|requires"):
        shapes((7,), (1,))
