"""A type that dimwise does not read is unknown, until its user declares how it is written."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from support import infer

import dimwise
from dimwise.cli import main
from dimwise.rules.traits import TRAITS


def passing(of):
    return f"""func.func @main(%x: {of}) -> {of} {{
      %0 = "my.op"(%x) : ({of}) -> {of}
      return %0 : {of}
    }}"""


@pytest.mark.parametrize(
    ("of", "shape"),
    [
        ("!torch.vtensor<[2,4],f32>", ["2", "4"]),
        ("!my.tile<4x?xf32>", None),
        ("!hal.buffer_view", None),
        ("!stablehlo.token", []),
        ("!my.handle", None),
        ("complex<f32>", []),
    ],
)
def test_the_shape_that_is_told(of, shape):
    found = infer(passing(of))
    assert found["arguments"] == found["results"] == [value["shape"] for value in found["values"]] == [shape]


def test_no_shape_function_is_made_up():
    analysis = dimwise.load(passing("!my.tile<4x?xf32>")).infer()
    assert str(analysis.refine()).count("!my.tile<4x?xf32>") == 5
    with pytest.raises(dimwise.InputError, match="result 0"):
        analysis.reify(to="python")


UP = "sig.up: [n] -> [2*n]"


def one_op(operands, result, name="sig.up"):
    arguments = ", ".join(f"%a{i}: {of}" for i, of in enumerate(operands))
    return f"""func.func @main({arguments}) -> {result} {{
      %u = "{name}"({", ".join(f"%a{i}" for i in range(len(operands)))}) : ({", ".join(operands)}) -> {result}
      return %u : {result}
    }}"""


@pytest.mark.parametrize("trait", [*TRAITS, "[n], _ -> [n]"])
@pytest.mark.parametrize(
    ("operands", "result"),
    [
        (["!sig.buf<?xf32>", "!sig.buf<4xf32>"], "!sig.buf<4xf32>"),
        (["!sig.buf<4xf32>", "!sig.buf<4xf32>"], 'tensor<4xf32, "e">'),
        (['tensor<4xf32, "e">', "!sig.buf<4xf32>"], "!sig.buf<4xf32>"),
    ],
)
def test_an_unread_type_causes_no_conflict(trait, operands, result):
    assert infer(one_op(operands, result), rules=[f"sig.up: {trait}"])["unread_types"]


def test_an_unread_type_may_be_a_scalar_but_hides_no_conflict_of_the_others():
    assert infer(one_op(["!sig.real", "f32"], "f32"), rules=["sig.up: SameOperandsAndResultType"])["results"] == [[]]
    with pytest.raises(dimwise.ShapeError, match="element types"):
        infer(one_op(["!sig.real", "f32"], "f64"), rules=["sig.up: SameOperandsAndResultType"])


def test_an_unread_type_takes_no_shape_and_is_not_called_static():
    program = dimwise.load(one_op(["!sig.buf<4xf32>", *["i1"] * 7], "!sig.buf<8xf32>"))
    with pytest.raises(dimwise.InputError, match=r"argument 0.* not read; declare it with --shaped-type '!sig\.buf'"):
        program.infer(args={0: "4"})
    assert "@main: (*) -> (*)\n  shown    argument 0 of 8" in str(program.infer())
    assert "not read !sig.buf<4xf32>, !sig.buf<8xf32>; declare it" in str(program.infer())


@pytest.mark.parametrize("name", ["!sig.buf", "sig.buf", "!sig.buf<4xf32>"])
@pytest.mark.parametrize("body", ["<?xf32>", "< ? x f32 >", '<?x!sig.sample<2>, "left">'])
def test_a_declared_type_is_inferred_and_refined(name, body):
    of = f"!sig.buf{body}"
    analysis = dimwise.load(one_op([of], of)).infer(args={0: "n"}, rules=[UP], shaped_types=[name])
    assert str(analysis).startswith("@main: (n) -> (2*n)")
    written = of.replace("< ? x f32 >", "<?xf32>")
    assert f"({written.replace('?', '4')}) -> {written.replace('?', '8')}" in str(analysis.refine(sizes={"n": 4}))


def test_a_declared_type_is_inferred_backward_and_checked():
    options = {"rules": [UP], "shaped_types": "!sig.buf"}
    assert infer(one_op(["!sig.buf<?xf32>"], "!sig.buf<8xf32>"), **options)["arguments"] == [["4"]]
    with pytest.raises(dimwise.ShapeError, match="<text>:2"):
        infer(one_op(["!sig.buf<4xf32>"], "!sig.buf<9xf32>"), **options)


def test_a_declared_type_goes_through_calls_loops_and_every_rewrite():
    text = """func.func private @up(%a: T) -> T {
      %u = "sig.up"(%a) : (T) -> T
      return %u : T
    }
    func.func @main(%a: T, %n: index, %m: index) -> T {
      %u = func.call @up(%a) : (T) -> T
      %r = scf.for %i = %n to %m step %n iter_args(%x = %u) -> T { scf.yield %x : T }
      %k = "sig.other"(%r) : (T) -> T
      return %r : T
    }""".replace("T", "!sig.buf<?xf32>")
    analysis = dimwise.load(text).infer(rules=[UP], shaped_types=["!sig.buf"])
    refined = str(analysis.refine({0: (3,)}))
    assert refined.count("(%arg0: !sig.buf<3xf32>") == 2 and refined.count(") -> !sig.buf<6xf32> {") == 2
    assert refined.count("unrealized_conversion_cast") == 1
    assert analysis.shape_function()((5,), 1, 4) == ((10,),)
    assert "cast" not in str(analysis.simplify()) and "@main_shape" in str(analysis.reify())


@pytest.mark.parametrize("body", ["<[4], f32>", "<Nxf32>", "<4x8>", "<-1xf32>"])
def test_a_body_unlike_a_tensors_is_refused(body):
    with pytest.raises(dimwise.InputError, match="is not written like a tensor"):
        infer(passing(f"!sig.buf{body}"), shaped_types=["!sig.buf"])


@pytest.mark.parametrize("name", ["", "buf", "!sig buf", 3])
def test_a_malformed_name_is_refused(name):
    with pytest.raises(dimwise.InputError, match="named with its dialect"):
        infer(passing("f32"), shaped_types=[name])


def test_a_declaration_holds_for_its_call_alone():
    program = dimwise.load(passing("!sig.buf<4xf32>"))

    def told(declares):
        return program.infer(shaped_types=["!sig.buf"] * declares).to_dict()["functions"]["main"]["results"]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(told, [1, 0] * 10)) == [[["4"]], [None]] * 10


def test_check_does_not_say_no_conflict_of_a_signature_that_it_cannot_read(tmp_path, capsys):
    (file := tmp_path / "own.mlir").write_text(one_op(["!sig.buf<4xf32>"], "!sig.buf<8xf32>"))
    command = ["check", str(file), "--rule", UP]
    assert main(command) == 0
    out, err = capsys.readouterr()
    assert "no conflict" not in out and "warning" in err and "--shaped-type '!sig.buf'" in err
    assert main([*command, "--arg", "0=4"]) == 2
    assert main([*command, "--werror", "--shaped-type", "!sig.buf"]) == 0
    assert "no conflict; @main: (4) -> (8)" in capsys.readouterr().out


def test_the_cost_of_an_unread_type_is_unknown_and_not_zero():
    program = dimwise.load(one_op(["!sig.buf<4xf32>", "tensor<2xf32>"], "!sig.buf<8xf32>"))
    costs = program.infer().costs()
    assert "arguments unknown; at least 8 bytes\n  results   unknown\n" in str(costs)
    assert "compute   unknown" in str(costs) and str(costs.peak_bytes) == "unknown"
    assert costs.to_dict()["result_bytes"] is None
    with pytest.raises(dimwise.InputError, match="unknown"):
        costs.deployed_bytes()
    assert program.infer(shaped_types=["!sig.buf"]).costs().argument_bytes() == 24
