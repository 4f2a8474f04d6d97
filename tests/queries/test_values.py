import pytest
from iree.compiler import ir
from queries.samples import ALIKE, VECTOR, concat, function
from support import TRANSFORMER, UNET

import dimwise
from examples import drop_needless_pads as example

CALLS = function(
    f"%a: {VECTOR}, %b: {VECTOR}",
    f"%p = call @twice(%a) : ({VECTOR}) -> {VECTOR}",
    f"%r = call @twice(%b) : ({VECTOR}) -> {VECTOR}",
) + function(f"%x: {VECTOR}", f"%y = math.exp %x : {VECTOR}", concat("%r", "%x", "%y"), name="twice")


@pytest.fixture(scope="module")
def transformer():
    return dimwise.load(TRANSFORMER).infer()


def test_sizes_have_texts_values_and_bounds_and_can_be_evaluated(transformer):
    batch, length = transformer.value("%arg0").shape
    assert (str(length), length.value, length.bounds, batch.bounds) == ("s", None, (1, 512), (1, None))
    assert (length(b=2, s=9), (2 * batch * length - 1)(b=2, s=9), transformer.size("s + 1").bounds) == (9, 35, (2, 513))
    assert [size.value for size in transformer.value("%arg2").shape] == [1000, 64]
    with pytest.raises(dimwise.ShapeError, match="cannot run at s=513"):
        length(s=513)
    with pytest.raises(dimwise.InputError, match="give a value for s"):
        length(b=2)


def test_proves_takes_texts_and_comparisons(transformer):
    tokens, mask = transformer.value("tokens"), transformer.value("%arg1")
    claims = ["s <= 512", "mask.shape[-1] == %arg0.shape[1]", tokens.shape == mask.shape, tokens.shape[0] > 0]
    assert [transformer.proves(claim) for claim in claims] == [True] * 4
    claims = ["s % 16 == 0", "s % 16 != 0", tokens.shape[0] == tokens.shape[1], tokens.shape != (1, 1)]
    assert [transformer.proves(claim) for claim in claims] == [False] * 4
    assert dimwise.load(UNET).infer().proves("image.shape[1] % 8 == 0")


def test_what_is_not_proved_is_never_taken_for_false(transformer):
    batch, length = transformer.value("tokens").shape
    assert bool(length <= 512) and not bool(length > 512)
    with pytest.raises(dimwise.InputError, match="nor its opposite"):
        bool(batch == length)
    other = dimwise.load(TRANSFORMER).infer(sizes={"s": 4})
    with pytest.raises(dimwise.InputError, match="another analysis"):
        other.proves(length == 4)


def test_values_that_print_alike_stay_apart():
    analysis = dimwise.load(ALIKE).infer()
    with pytest.raises(dimwise.InputError, match="add the line: %x:3, %x:6 or %x:12"):
        analysis.value("%x")
    assert [str(analysis.value(f"%x:{line}").shape) for line in (3, 6, 12)] == ["(s0)", "(s1)", "(s0 + s1)"]
    assert repr(analysis.value("%kept")) == "<dimwise.Value %kept: (s0)>"
    assert analysis.value("%n").elements[0](n3=5) == 5


def test_a_value_in_a_callee_is_described_for_every_call():
    analysis = dimwise.load(CALLS).infer()
    x, y, a = (analysis.value(name).shape[0] for name in ("@twice:%x", "@twice:%y", "%a"))
    assert analysis.proves(x == y) and not analysis.proves(x == a)
    assert dimwise.load(CALLS).infer(args={0: "n", 1: "n"}).proves("@twice:%r.shape[0] == 2*n")


def test_a_call_that_is_not_followed_leaves_the_callee_open():
    text = CALLS.replace("%r = call @twice(%b)", '%r = "my.invoke"(%b) {callee = @twice}')
    analysis = dimwise.load(text).infer(args={0: [3]})
    assert analysis.value("@twice:%y").shape[0].value is None


def test_an_unknown_rank_has_no_shape_and_a_wrong_name_a_hint(transformer):
    assert dimwise.load(function("%r: tensor<*xf32>", types="tensor<*xf32>")).infer().value("%r").shape is None
    for name, hint in (("token", "did you mean tokens"), ("s", "it is a symbol"), (3.5, "names no value")):
        with pytest.raises(dimwise.InputError, match=hint):
            transformer.value(name)


def test_live_mlir_values():
    with ir.Context():
        module = ir.Module.parse(ALIKE)
        analysis = dimwise.load(module).infer()
        ops = list(example.ops_in(module.operation))
        made = [op.result for op in ops if op.name in ("math.exp", "tensor.concat")]
        loop = next(op for op in ops if op.name == "scf.for")
        with ir.InsertionPoint(ops[1]), ir.Location.unknown():
            later = ir.Operation.create("ub.poison", [ir.IndexType.get()]).result
        asked = [*made, loop.regions[0].blocks[0].arguments[1]]
        assert [str(analysis.value(value).shape) for value in asked] == ["(s0)", "(s1)", "(s0 + s1)", "(s0)"]
        twin = ir.Module.parse(ALIKE)
        for stranger in (later, twin.body.operations[0].regions[0].blocks[0].arguments[0]):
            with pytest.raises(dimwise.InputError, match="not a value of the module as it was loaded"):
                analysis.value(stranger)


def test_live_xdsl_values():
    from xdsl.context import Context
    from xdsl.dialects import arith, builtin, func, math, scf
    from xdsl.parser import Parser

    context = Context()
    for dialect in (arith.Arith, builtin.Builtin, func.Func, math.Math, scf.Scf):
        context.load_dialect(dialect)
    text = ALIKE.replace(f"tensor.concat dim(0) %kept, %b : ({VECTOR}, {VECTOR}) ->", "math.exp %kept :")
    module = Parser(
        context, text.replace(f"%c -> {VECTOR}", f"%c -> ({VECTOR})").replace(f"%a) -> {VECTOR}", f"%a) -> ({VECTOR})")
    ).parse_module()
    analysis = dimwise.load(module).infer()
    made = [op.results[0] for op in module.walk() if op.name == "math.exp"]
    assert [str(analysis.value(value).shape) for value in made] == ["(s0)", "(s1)", "(s0)"]
    assert "math.exp" in analysis.why(made[1])


@pytest.mark.parametrize(("assumptions", "left"), [({}, 1), ({"args": {0: "b, 32, 64*k"}}, 0)])
def test_the_example_pass_drops_only_needless_pads(assumptions, left):
    with ir.Context():
        module = ir.Module.parse(example.PROGRAM)
        assert example.drop_needless_pads(module, **assumptions) == 2 - left
        assert module.operation.verify() and str(module).count("tensor.pad") == left
        before, after = (dimwise.load(source).infer(**assumptions) for source in (example.PROGRAM, module))
        assert before.diff(after).verdict == "same"


def test_a_notebook_gets_a_short_table_of_plain_text(transformer):
    assert repr(transformer) == "<dimwise.Analysis @main: (b, s), (b, s) -> (b, s, 1000)>"
    table = transformer._repr_html_()
    assert "argument 0 (tokens)" in table and "1 &lt;= s &lt;= 512" in table and table.count("<tr>") < 8
    marked = function(f'%r: {VECTOR} {{dimwise.name = "<script>"}}')
    assert "<script>" not in dimwise.load(marked).infer()._repr_html_()


GUARDED = """
func.func private @shorter(%n: index) {
  %c3 = arith.constant 3 : index
  %k = arith.subi %n, %c3 : index
  %long = arith.cmpi sge, %n, %c3 : index
  scf.if %long { %e = tensor.empty(%k) : tensor<?xf32> }
  return
}
func.func @main(%a: tensor<?xf32>, %b: tensor<?xf32>) {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %n = tensor.dim %a, %c0 : tensor<?xf32>
  %m = tensor.dim %b, %c0 : tensor<?xf32>
  func.call @shorter(%n) : (index) -> ()
  func.call @shorter(%m) : (index) -> ()
  %long = arith.cmpi sge, %n, %c3 : index
  scf.if %long {
    %k = arith.subi %n, %c3 : index
    %rest = tensor.empty(%k) : tensor<?xf32>
    %whole = tensor.empty(%n) : tensor<?xf32>
  }
  scf.for %arg1 = %c0 to %m step %c3 { %each = tensor.empty(%m) : tensor<?xf32> }
  return
}"""


@pytest.fixture
def guarded():
    return dimwise.load(GUARDED).infer()


def test_an_integer_is_not_bounded_by_a_size_in_a_branch(guarded):
    (size,), (integer,) = guarded.value("@shorter:%e").shape, guarded.value("@shorter:%k").elements
    assert (size.bounds, integer.bounds) == ((0, None), (-3, None))
    assert guarded.proves(size == integer) and not guarded.proves(integer >= 0)


def test_a_counterexample_computes_the_values_that_it_is_about(guarded):
    assert guarded.why("%whole.shape[0] >= 3").counterexample is None
    assert guarded.why("%each.shape[0] >= 1").counterexample is None
    assert guarded.why(1 + guarded.value("%whole").shape[0] >= 5).counterexample[0] == (3,)
    assert "wherever its values are computed" in guarded.why("%rest.shape[0] >= 0 and s0 >= 3")
    with pytest.raises(dimwise.ShapeError, match="not computed at s0=0"):
        guarded.value("%rest").shape[0](s0=0)


def test_sizes_behave_as_python_leads_one_to_expect(guarded):
    a, b = guarded.value("arg0").shape, guarded.value("arg1").shape
    assert str(b) == "(s1)" and guarded.value("%arg1").shape == ()
    assert not guarded.proves(a[:1] == b[:1]) and guarded.proves(a[:1] == a)
    with pytest.raises(ZeroDivisionError):
        a[0] // 0
    with pytest.raises(dimwise.InputError):
        (a[0] > 0) & 3
