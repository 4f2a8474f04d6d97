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
    written = of.replace("< ? x ", "<?x")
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


@pytest.mark.parametrize("body", ["<[4], f32>", "<Nxf32>", "<4x8>", "<-1xf32>", "<f32, 4x8>", "<f32, [4]>"])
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


@pytest.mark.parametrize(
    "of",
    ["tensor<4x!sig.sample>", "tensor<*xf32>", "!torch.vtensor<[4],unk>", "!torch.list<vtensor>", "!hal.buffer",
     "tuple<i1, !sig.buf<4xf32>>", "!stencil.field<[0,8]xf64>"],
)  # fmt: skip
def test_no_total_leaves_out_a_value_of_unknown_size(of):
    text = f"func.func @main(%a: {of}, %b: tensor<2xf32>) -> tensor<2xf32> {{ func.return %b : tensor<2xf32> }}"
    totals = dimwise.load(text).infer().costs().to_dict()
    assert [totals[f"{name}_bytes"] for name in ("argument", "deployed", "peak", "result")] == [None, None, None, "8"]


def test_an_unread_type_inside_a_tuple_is_told_of_and_can_be_declared():
    of = "tuple<i1, tuple<!sig.buf<?xf32>>>"
    program = dimwise.load(f"""func.func @main(%a: {of}) -> {of} {{
      "my.use"(%a) : ({of}) -> ()
      return %a : {of}
    }}""")
    unread = program.infer()
    assert unread.to_dict()["functions"]["main"]["unread_types"] == ["!sig.buf<?xf32>"]
    assert unread.diagnostics[0].code == "unread-type" and "its type is not read" in unread.why("%a")
    refined = str(program.infer(args={"0.1.0": "3"}, shaped_types=["!sig.buf"]).refine())
    assert f"-> {of.replace('?', '3')} {{" in refined and refined.count("unrealized_conversion_cast") == 1


def test_a_tuple_that_stablehlo_cannot_take_apart_is_cast_whole():
    of = "tuple<tensor<?xf32>, !sig.handle>"
    text = f'func.func @main(%a: {of}) {{ "my.use"(%a) : ({of}) -> ()\n return }}'
    assert "unrealized_conversion_cast" in str(dimwise.load(text).infer().refine({"0.0": (3,)}))


def test_diff_and_why_claim_nothing_of_sizes_in_the_name_of_a_type():
    old, new = (dimwise.load(one_op([f"!sig.vec{n}"], f"!sig.vec{2 * n}")).infer(rules=[UP]) for n in (3, 4))
    assert old.diff(new).verdict == "undecided"
    assert old.why("%a0.shape[0] == 3").counterexample is None


def test_a_saved_analysis_of_a_declared_type_is_compared(tmp_path):
    file, saved = str(tmp_path / "own.mlir"), str(tmp_path / "own.json")
    (tmp_path / "own.mlir").write_text(one_op(["!sig.buf<?xf32>"], "!sig.buf<?xf32>"))
    for declared, status in ((["--shaped-type", "!sig.buf"], 0), ([], 1)):
        assert main(["infer", file, "--rule", UP, *declared, "--json", "-o", saved]) == 0
        assert main(["diff", saved, file, "--rule", UP, "--shaped-type", "!sig.buf"]) == status


CHECKED = """func.func @main(%a: T) -> tensor<?xf32> {
  %t = "sig.load"(%a) : (T) -> tensor<?xf32>
  %zero = arith.constant 0 : index
  %four = arith.constant 4 : index
  %n = tensor.dim %t, %zero : tensor<?xf32>
  %ok = arith.cmpi eq, %n, %four : index
  cf.assert %ok, "four"
  return %t : tensor<?xf32>
}"""


@pytest.mark.parametrize("of", ["!sig.buf<?xf32>", "memref<*xf32>"])
def test_a_size_that_no_type_will_hold_keeps_its_check_or_is_recorded(of):
    analysis = dimwise.load(CHECKED.replace("T", of)).infer(rules=["sig.load: [n] -> [n]"])
    assert "cf.assert" in str(analysis.refine())
    assumed = analysis.refine(sizes={"s0_0": 4})
    assert "cf.assert" not in str(assumed) and str(assumed.infer()).startswith("@main: (4) -> (4)")


def test_a_rank_that_no_type_will_hold_keeps_its_check():
    analysis = dimwise.load("""func.func @main(%a: memref<*xf32>) -> memref<?xf32> {
      %rank = memref.rank %a : memref<*xf32>
      %one = arith.constant 1 : index
      %ok = arith.cmpi eq, %rank, %one : index
      cf.assert %ok, "rank"
      %ranked = memref.cast %a : memref<*xf32> to memref<?xf32>
      return %ranked : memref<?xf32>
    }""").infer()
    assert "cf.assert" in str(analysis.refine())
    assert "cf.assert" not in (given := str(analysis.refine({0: "n"}))) and "len(arg0.shape) == 1" in given


def test_refine_and_reify_tell_of_a_type_that_is_not_read():
    analysis = dimwise.load(one_op(["tensor<?xf32>"], "!sig.buf<?xf32>")).infer(rules=[UP])
    assert "not read stays as it is: !sig.buf<?xf32>; declare it" in analysis.refine({0: (3,)}).notes[0]
    with pytest.raises(dimwise.InputError, match="is not read; declare it"):
        dimwise.load(passing("!sig.buf<4xf32>")).infer().reify()


def test_a_cast_carries_no_elements_into_a_buffer_and_no_shape_into_an_element(tmp_path):
    (fill := tmp_path / "fill.py").write_text(
        "import dimwise\ndimwise.rule('sig.fill')(lambda op, facts: facts.equal(op.result, facts.elements(op.operand)))"
    )
    text = """func.func @main(%a: tensor<1x!sig.tile>) -> (tensor<?xf32>, !sig.tile) {
      %c = arith.constant dense<[3]> : tensor<1xi64>
      %b = builtin.unrealized_conversion_cast %c : tensor<1xi64> to !sig.buf<1xi64>
      "sig.store"(%b) : (!sig.buf<1xi64>) -> ()
      %r = "sig.fill"(%b) : (!sig.buf<1xi64>) -> tensor<?xf32>
      %t = builtin.unrealized_conversion_cast %a : tensor<1x!sig.tile> to !sig.tile
      return %r, %t : tensor<?xf32>, !sig.tile
    }"""
    assert infer(text, rules=[fill], shaped_types=["!sig.buf"])["results"] == [["d0"], None]


@pytest.mark.parametrize(("written", "element"), [("!elem", "f32"), ("complex< f32 >", "complex<f32>")])
def test_the_spelling_of_an_element_causes_no_conflict(written, element):
    text = f"!elem = f32\n{one_op([f'!sig.buf<?x{written}>'], f'tensor<4x{element}>')}"
    analysis = dimwise.load(text).infer(rules=["sig.up: SameOperandsAndResultType"], shaped_types=["!sig.buf"])
    assert f"!sig.buf<4x{written}>" in str(analysis.refine())


def test_sizes_after_the_element_are_no_reason_to_declare_a_type():
    assert "declare it" not in str(dimwise.load(passing("!sig.buf<f32, 4>")).infer())


@pytest.mark.parametrize("of", ["!sig.buf<4xf32>", "!hal.buffer_view"])
def test_one_op_takes_a_type_that_holds_no_sizes(of):
    assert dimwise.infer_op("sig.up", [of], rules=[UP])[0].shape == (None,)
