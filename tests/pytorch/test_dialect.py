"""The torch dialect, without PyTorch."""

import re
import sys
import zipfile

import numpy as np
import pytest
from executors import run_iree
from host_ops import known_ops
from support import infer, refine, results_at

import dimwise
from dimwise.cli import main
from dimwise.rules.registry import builtin

CONSTANTS = """
    %c0 = torch.constant.int 0
    %c1 = torch.constant.int 1
    %c2 = torch.constant.int 2
    %m1 = torch.constant.int -1
    %none = torch.constant.none
    %true = torch.constant.bool true
    %false = torch.constant.bool false
"""


def program(signature, body, attributes=""):
    """`T[?,3]` is a tensor of floats, `N[?]` one of integers and `M[?]` a mutable one. `I` is an integer."""
    text = f"func.func @main{signature} {attributes} {{{CONSTANTS}{body}\n}}"
    for short, long in {
        r"\bT(\[[\d?,]*\])": r"!torch.vtensor<\1,f32>",
        r"\bN(\[[\d?,]*\])": r"!torch.vtensor<\1,si64>",
        r"\bM(\[[\d?,]*\])": r"!torch.tensor<\1,f32>",
        r"\bU\b": "!torch.vtensor<*,f32>",
        r"\bInts\b": "!torch.list<int>",
        r"\bTs\b": "!torch.list<vtensor>",
        r"\bI\b": "!torch.int",
        r"\bB\b": "!torch.bool",
        r"\bNone\b": "!torch.none",
    }.items():
        text = re.sub(short, long, text)
    return text


# These belong to TorchScript's objects. torch-mlir's `torchscript-module-to-torch-backend-pipeline` removes them.
WITHOUT_A_RULE = {
    "declares a class or an object": "class_type class_type_terminator attr method nn_module nn_module_terminator slot",
    "declares mutable state": "global_slot global_slot.init global_slot.module_initializer initialize.global_slots",
    "has a callee that depends on an object": "prim.CallMethod prim.Enter prim.Exit",
    "gives an object": "prim.CreateObject linear_params.create",
    "is gone once TorchScript is in SSA form": "prim.Load prim.Store",
}


def test_every_registered_op_has_a_rule_or_a_reason():
    left = {name for name in known_ops("torch") + known_ops("torch_c") if builtin.find(name) is None}
    assert left == {f"torch.{name}" for names in WITHOUT_A_RULE.values() for name in names.split()}


# The exporter's symbols

BOUND = program(
    "(%x: T[?,?], %y: T[?,?]) -> T[?,?]",
    """
    %b = torch.symbolic_int "batch" {min_val = 2, max_val = 8} : I
    %k = torch.symbolic_int "blocks" {min_val = 3, max_val = 9223372036854775807} : I
    %t = torch.symbolic_int "t" {min_val = 0, max_val = 32} : I
    torch.bind_symbolic_shape %x, [%b, %k], affine_map<()[s0, s1] -> (s0, s1 * 4)> : T[?,?]
    torch.bind_symbolic_shape %y, [%b, %t], affine_map<()[s0, s1] -> (s0, s1)> : T[?,?]
    %l = torch.prim.ListConstruct %x, %y : (T[?,?], T[?,?]) -> Ts
    %r = torch.aten.cat %l, %m1 : Ts, I -> T[?,?]
    torch.bind_symbolic_shape %r, [%b, %k, %t], affine_map<()[s0, s1, s2] -> (s0, s1 * 4 + s2)> : T[?,?]
    %n = torch.aten.size.int %r, %c0 : T[?,?], I -> I
    %nine = torch.constant.int 9
    %small = torch.aten.lt.int %n, %nine : I, I -> B
    torch.runtime.assert %small, "too many"
    return %r : T[?,?]""",
)


def test_the_exporters_symbols_name_sizes_and_are_assumed():
    function = infer(BOUND)
    assert function["results"] == [["batch", "4*blocks + t"]]
    assert results_at(function, (8, 12), (8, 32)) == [(8, 44)]
    for shapes in [((9, 12), (9, 1)), ((2, 8), (2, 1)), ((2, 13), (2, 1)), ((2, 12), (2, 33))]:
        assert results_at(function, *shapes) is None


@pytest.mark.parametrize("batch", [0, 1])
def test_a_least_value_of_two_is_not_enforced(batch):
    assert results_at(infer(BOUND), (batch, 12), (batch, 5)) == [(batch, 17)]


def test_the_answer_does_not_need_the_symbols():
    raw = "\n".join(line for line in BOUND.splitlines() if "symbolic_" not in line)
    assert results_at(infer(raw), (3, 12), (3, 5)) == [(3, 17)]


def test_an_exporters_name_does_not_clash_with_ours():
    unbound = re.sub(r".*bind_symbolic_shape %[yr].*", "", BOUND).replace('"blocks"', '"s3"')
    assert results_at(infer(unbound), (3, 12), (3, 5)) == [(3, 17)]


def test_a_binding_that_contradicts_the_ops_is_a_conflict():
    with pytest.raises(dimwise.ShapeError, match="bind_symbolic_shape"):
        infer(BOUND.replace("s1 * 4 + s2)", "s1 * 4 + s2 + 1)"))


def test_a_declared_range_proves_a_check():
    assert "runtime.assert" not in str(dimwise.load(BOUND).infer().simplify())
    assert "runtime.assert" in str(dimwise.load(BOUND.replace("max_val = 8", "max_val = 9")).infer().simplify())


def test_a_partial_refinement_keeps_the_ranges_and_runs():
    text = refine(BOUND, {0: (2, 12)})
    assert results_at(infer(text), (2, 12), (2, 33)) is None
    x, y = np.ones((2, 12), np.float32), np.zeros((2, 5), np.float32)
    np.testing.assert_array_equal(run_iree(text, x, y)[0], np.concatenate([x, y], 1))


def test_a_full_refinement_leaves_no_symbol_and_no_check():
    assert not re.search(r"\?|symbolic|assert", refine(BOUND, {0: (2, 12), 1: (2, 5)}))


def test_a_symbol_may_stand_for_a_size_that_depends_on_data():
    text = program(
        "(%x: T[?]) -> N[?,1]",
        """
        %u = torch.symbolic_int "u0" {min_val = 0, max_val = 9223372036854775806} : I
        %r = torch.aten.nonzero %x : T[?] -> N[?,1]
        torch.bind_symbolic_shape %r, [%u], affine_map<()[s0] -> (s0, 1)> : N[?,1]
        return %r : N[?,1]""",
    )
    assert results_at(infer(text), (5,)) == [(None, 1)]
    assert "bind_symbolic_shape" in refine(text, {0: (5,)})


@pytest.mark.parametrize(
    ("promise", "result"), [("", [(4,)]), ("attributes {torch.assume_strict_symbolic_shapes}", None)]
)
def test_strict_shapes_stretch_no_dynamic_size(promise, result):
    body = "%r = torch.aten.mul.Tensor %x, %y : T[?], T[?] -> T[?]\nreturn %r : T[?]"
    assert results_at(infer(program("(%x: T[?], %y: T[?]) -> T[?]", body, promise)), (1,), (4,)) == result


# Changes in place

ZEROS = "%r = torch.aten.zeros %l, %none, %none, %none, %none : Ints, None, None, None, None -> U\nreturn %r : U"
LIST = "%n = torch.aten.size.int %x, %c0 : T[?], I -> I\n%l = torch.prim.ListConstruct %n : (I) -> Ints\n"


@pytest.mark.parametrize(
    ("change", "result"),
    [
        ("", (5,)),
        ("%a = torch.aten.append.t %l, %c2 : Ints, I -> Ints", None),
        ("%a = torch.aten._set_item.t %l, %c0, %c2 : Ints, I, I -> Ints", None),
        ('torch.operator "torch.mine.edit"(%l) : (Ints) -> ()', None),
        ('torch.operator "torch.mine.recall"(%l) : (Ints) -> ()', None),
        ("%k = torch.aten.list.t %l : Ints -> Ints\n%a = torch.aten.append.t %k, %c2 : Ints, I -> Ints", (5,)),
        (
            """%k = torch.prim.If %true -> (Ints) { torch.prim.If.yield %l : Ints } else { torch.prim.If.yield %l : Ints }
            %a = torch.aten.append.t %k, %c2 : Ints, I -> Ints""",
            None,
        ),
        (
            """%t = torch.prim.TupleConstruct %l : Ints -> !torch.tuple<list<int>>
            %k = torch.prim.TupleUnpack %t : !torch.tuple<list<int>> -> Ints
            torch.aten.insert.t %k, %c0, %c2 : Ints, I, I""",
            None,
        ),
    ],
)
def test_a_list_is_followed_only_if_nothing_can_change_it(change, result):
    text = program("(%x: T[?]) -> U", f"{LIST}{change}\n{ZEROS}")
    assert results_at(infer(text), (5,)) == [result]
    assert ("[5],f32>" in refine(text, {0: (5,)}).partition("->")[2].partition("{")[0]) == (result is not None)


@pytest.mark.parametrize(
    ("change", "result"),
    [
        ("%a = torch.aten.add_.Tensor %alias, %alias, %c1 : M[?,?], M[?,?], I -> M[?,?]", (2, 3)),
        ("torch.overwrite.tensor.contents %x overwrites %alias : T[?,?], M[?,?]", (2, 3)),
        ('%a = torch.operator "torch.aten.t_"(%alias) : (M[?,?]) -> M[?,?]', (None, None)),
        ('torch.operator "torch.mine.edit"(%alias) : (M[?,?]) -> ()', (None, None)),
        (
            """%b = torch.aten.unsqueeze %x, %c0 : T[?,?], I -> T[1,?,?]
            %c = torch.aten.transpose.int %b, %c1, %c2 : T[1,?,?], I, I -> T[1,?,?]
            %a = torch.operator "torch.aten.addbmm_"(%alias, %b, %c, %c1, %c1) : (M[?,?], T[1,?,?], T[1,?,?], I, I) -> M[?,?]""",
            (None, None),
        ),
    ],
)
def test_a_mutable_tensor_keeps_its_sizes_unless_they_may_be_changed(change, result):
    body = f"""
        %m = torch.copy.to_tensor %x : M[?,?]
        %alias = torch.aten.contiguous %m, %c0 : M[?,?], I -> M[?,?]
        {change}
        %r = torch.copy.to_vtensor %m : T[?,?]
        return %r : T[?,?]"""
    text = program("(%x: T[?,?]) -> T[?,?]", body)
    assert results_at(infer(text), (2, 3)) == [result]
    assert results_at(infer(refine(text, {0: (2, 3)})), (2, 3)) == [result]


def test_the_elements_of_a_mutable_tensor_are_not_followed():
    body = """
        %v = torch.prim.NumToTensor.Scalar %c2 : I -> !torch.tensor<[],si64>
        %a = torch.aten.add_.Scalar %v, %c1, %c1 : !torch.tensor<[],si64>, I, I -> !torch.tensor<[],si64>
        %n = torch.aten.Int.Tensor %v : !torch.tensor<[],si64> -> I
        %l = torch.prim.ListConstruct %n : (I) -> Ints
    """
    assert results_at(infer(program("() -> U", body + ZEROS))) == [(None,)]


def test_sizes_are_followed_through_small_tensors():
    body = """
        %s = torch.aten._shape_as_tensor %x : T[?,?] -> N[2]
        %w = torch.aten.select.int %s, %c0, %m1 : N[2], I, I -> N[]
        %t = torch.aten.sub.Scalar %w, %c1, %c1 : N[], I, I -> N[]
        %floor = torch.constant.str "floor"
        %h = torch.aten.div.Scalar_mode %t, %c2, %floor : N[], I, !torch.str -> N[]
        %scaled = torch.aten.add.Tensor %h, %w, %c2 : N[], N[], I -> N[]
        %n = torch.aten.item %h : N[] -> I
        %k = torch.aten.item %scaled : N[] -> I
        %l = torch.prim.ListConstruct %n, %k : (I, I) -> Ints
    """
    assert results_at(infer(program("(%x: T[?,?]) -> U", body + ZEROS)), (2, 8)) == [(3, 19)]


def test_a_sum_of_booleans_does_not_wrap():
    body = """
        %t = torch.vtensor.literal(dense<true> : tensor<i1>) : !torch.vtensor<[],i1>
        %sum = torch.aten.add.Tensor %t, %t, %c1 : !torch.vtensor<[],i1>, !torch.vtensor<[],i1>, I -> !torch.vtensor<[],i1>
        %n = torch.aten.Int.Tensor %sum : !torch.vtensor<[],i1> -> I
        %l = torch.prim.ListConstruct %n : (I) -> Ints
    """
    assert results_at(infer(program("() -> U", body + ZEROS))) == [(1,)]


# Control flow

GROWING = program(
    "(%x: T[?], %y: T[?]) -> T[?]",
    """
    %n = torch.aten.size.int %y, %c0 : T[?], I -> I
    %long = torch.aten.gt.int %n, %c2 : I, I -> B
    %start = torch.prim.If %long -> (T[?]) {
      torch.prim.If.yield %y : T[?]
    } else {
      torch.prim.If.yield %x : T[?]
    }
    %r = torch.prim.Loop %n, %true, init(%start) {
    ^bb0(%i: I, %carried: T[?]):
      %l = torch.prim.ListConstruct %carried, %x : (T[?], T[?]) -> Ts
      %longer = torch.aten.cat %l, %c0 : Ts, I -> T[?]
      GOES_ON
      torch.prim.Loop.condition %on, iter(%longer : T[?])
    } : (I, B, T[?]) -> T[?]
    return %r : T[?]""",
)


@pytest.mark.parametrize(("n", "length"), [(0, 5), (2, 15), (3, 18)])
def test_branches_and_counted_loops(n, length):
    text = GROWING.replace("GOES_ON", "%on = torch.constant.bool true")
    assert results_at(infer(text), (5,), (n,)) == [(length,)]
    refined = refine(text, {0: (5,), 1: (n,)})
    assert f"-> !torch.vtensor<[{length}],f32> {{" in refined
    assert "prim.If" not in refined


def test_a_loop_that_may_stop_early_has_no_known_count():
    text = GROWING.replace("GOES_ON", "%on = torch.aten.lt.int %i, %c1 : !torch.int, !torch.int -> !torch.bool")
    assert results_at(infer(text), (5,), (9,)) == [(None,)]


@pytest.mark.parametrize(
    ("kind", "item", "use"),
    [("Ints", "%c2 : (I)", ZEROS), ("Ts", "%x : (T[?])", "%r = torch.aten.stack %l, %c0 : Ts, I -> U\nreturn %r : U")],
)
def test_a_list_that_grows_in_a_loop_is_not_taken_for_the_first(kind, item, use):
    body = f"""
        %n = torch.aten.size.int %x, %c0 : T[?], I -> I
        %one = torch.prim.ListConstruct {item} -> {kind}
        %l = torch.prim.Loop %n, %true, init(%one) {{
        ^bb0(%i: I, %carried: {kind}):
          %longer = torch.aten.add.t %carried, %one : {kind}, {kind} -> {kind}
          torch.prim.Loop.condition %true, iter(%longer : {kind})
        }} : (I, B, {kind}) -> {kind}
    """
    assert results_at(infer(program("(%x: T[?]) -> U", body + use)), (2,)) == [None]


def test_the_pieces_of_a_split_pass_through_a_branch():
    body = """
        %n = torch.aten.size.int %x, %c0 : T[?], I -> I
        %long = torch.aten.gt.int %n, %c2 : I, I -> B
        %pairs = torch.aten.split.Tensor %x, %c2, %c0 : T[?], I, I -> Ts
        %singles = torch.aten.split.Tensor %x, %c1, %c0 : T[?], I, I -> Ts
        %pieces = torch.prim.If %long -> (Ts) { torch.prim.If.yield %pairs : Ts } else { torch.prim.If.yield %singles : Ts }
        %count = torch.aten.len.t %pieces : Ts -> I
        %l = torch.prim.ListConstruct %count : (I) -> Ints
    """
    function = infer(program("(%x: T[?]) -> U", body + ZEROS))
    assert [results_at(function, (n,)) for n in (1, 7)] == [[(1,)], [(4,)]]


# Lookups

POSITIONS = """
    %s = torch.aten.size.int %x, %c0 : T[?], I -> I
    %p = torch.aten.size.int %past, %c0 : T[?], I -> I
    %range = torch.aten.arange %s, %none, %none, %none, %none : I, None, None, None, None -> N[?]
    %moved = torch.aten.add.Scalar %range, %p, %c1 : N[?], I, I -> N[?]
    %halves = torch.prim.ListConstruct %range, %moved : (N[?], N[?]) -> Ts
    %at = torch.aten.cat %halves, %c0 : Ts, I -> N[?]
"""


@pytest.mark.parametrize(
    "lookup",
    [
        "%r = torch.aten.embedding %table, %at, %m1, %false, %false : T[16,4], N[?], I, B, B -> T[?,4]",
        "%r = torch.aten.index_select %table, %c0, %at : T[16,4], I, N[?] -> T[?,4]",
        "%l = torch.prim.ListConstruct %at : (N[?]) -> Ts\n%r = torch.aten.index.Tensor %table, %l : T[16,4], Ts -> T[?,4]",
    ],
)
def test_counted_positions_limit_the_length(lookup):
    function = infer(
        program("(%x: T[?], %past: T[?], %table: T[16,4]) -> T[?,4]", f"{POSITIONS}{lookup}\nreturn %r : T[?,4]")
    )
    assert results_at(function, (6,), (10,), (16, 4)) == [(12, 4)]
    assert results_at(function, (7,), (10,), (16, 4)) is None
    assert results_at(function, (0,), (99,), (16, 4)) == [(0, 4)]


# Rewrites

TURBINE = 'util.global private @w = #stream.parameter.named<"model"::"w"> : tensor<4x3xf32>\n' + program(
    "(%x: T[?,?,3]) -> T[?,4]",
    """
    %g = util.global.load @w : tensor<4x3xf32>
    %w = torch_c.from_builtin_tensor %g : tensor<4x3xf32> -> T[4,3]
    %y = torch.aten.linear %x, %w, %none : T[?,?,3], T[4,3], None -> T[?,?,4]
    %b = torch.aten.size.int %y, %c0 : T[?,?,4], I -> I
    %s = torch.aten.size.int %y, %c1 : T[?,?,4], I -> I
    %same = torch.prim.ListConstruct %b, %s, %m1 : (I, I, I) -> Ints
    %z = torch.aten.expand %y, %same, %false : T[?,?,4], Ints, B -> T[?,?,4]
    %rows = torch.aten.mul.int %b, %s : I, I -> I
    %four = torch.constant.int 4
    %l = torch.prim.ListConstruct %rows, %four : (I, I) -> Ints
    %r = torch.aten.view %z, %l : T[?,?,4], Ints -> T[?,4]
    return %r : T[?,4]""",
)


def test_external_weights_are_kept():
    text = refine(TURBINE, {0: (2, 5, 3)})
    assert '#stream.parameter.named<"model"::"w">' in text
    assert "?" not in text and "size.int" not in text


def test_simplify_drops_a_needless_expand_and_asks_the_argument_for_sizes():
    inlined = TURBINE.replace('#stream.parameter.named<"model"::"w">', "dense<2.0>")
    text = str(dimwise.load(inlined).infer().simplify())
    assert "aten.expand" not in text
    assert text.count("size.int %arg0") == 2
    np.testing.assert_array_equal(run_iree(text, np.ones((2, 5, 3), np.float32))[0], np.full((10, 4), 6.0))


def test_reify():
    analysis = dimwise.load(TURBINE).infer()
    assert analysis.shape_function()((2, 5, 3)) == ((10, 4),)
    assert "arith.muli" in str(analysis.reify())


def test_an_operator_without_a_rule_is_listed_by_its_name_and_takes_a_users_rule():
    text = program("(%x: T[?]) -> T[?]", '%r = torch.operator "torch.mine.f"(%x) : (T[?]) -> T[?]\nreturn %r : T[?]')
    assert "@torch.mine.f" in " ".join(dimwise.load(text).infer().warnings)
    assert results_at(infer(text), (3,)) == [(None,)]
    assert results_at(infer(text, rules=["@torch.mine.f: SameOperandsAndResultShape"]), (3,)) == [(3,)]


def test_tuples_optionals_and_typed_lists_still_verify_when_refined():
    body = """
        %t = torch.prim.TupleConstruct %x, %c1 : T[?], I -> !torch.tuple<vtensor<[?],f32>, int>
        %o = torch.derefine %x : T[?] to !torch.optional<vtensor<[?],f32>>
        %y = torch.prim.unchecked_cast %o : !torch.optional<vtensor<[?],f32>> -> T[?]
        %z = torch.prim.TupleIndex %t, %c0 : !torch.tuple<vtensor<[?],f32>, int>, I -> T[?]
        %l = torch.prim.ListConstruct %y, %z : (T[?], T[?]) -> !torch.list<vtensor<[?],f32>>
        %r = torch.aten.stack %l, %c0 : !torch.list<vtensor<[?],f32>>, I -> U
        return %r : U"""
    assert "-> !torch.vtensor<[2,3],f32> {" in refine(program("(%x: T[?]) -> U", body), {0: (3,)})


def test_a_pt2_without_pytorch(tmp_path, monkeypatch, capsys):
    with zipfile.ZipFile(path := tmp_path / "model.pt2", "w") as archive:
        archive.writestr("model/models/model.json", "{}")
    monkeypatch.setitem(sys.modules, "torch", None)
    assert main(["infer", str(path)]) == 2
    assert "needs PyTorch; run `pip install torch`" in capsys.readouterr().err


def test_as_strided_may_read_past_a_view_that_a_callee_is_given():
    caller = program(
        "(%x: T[8]) -> T[2]",
        """
        %s = torch.aten.slice.Tensor %x, %c0, %c0, %c1, %c1 : T[8], I, I, I, I -> T[1]
        %r = func.call @f(%s) : (T[1]) -> T[2]
        return %r : T[2]""",
    )
    reads = program(
        "(%s: T[1]) -> T[2]",
        """
        %l = torch.prim.ListConstruct %c2 : (I) -> Ints
        %r = torch.aten.as_strided %s, %l, %l, %none : T[1], Ints, Ints, None -> T[2]
        return %r : T[2]""",
    )
    assert results_at(infer(caller + reads.replace("@main", "private @f")), (8,)) == [(2,)]
    with pytest.raises(dimwise.ShapeError, match="within the tensor"):
        infer(reads)


def test_simplify_keeps_a_reshape_that_copies_a_mutable_tensor():
    body = """
        %l = torch.prim.ListConstruct %m1 : (I) -> Ints
        %r = torch.aten.reshape %m, %l : M[?], Ints -> T[?]
        return %r : T[?]"""
    assert "aten.reshape" in str(dimwise.load(program("(%m: M[?]) -> T[?]", body)).infer().simplify())


@pytest.mark.parametrize(
    ("extra", "verdict"),
    [
        ('%r = torch.operator "torch.aten.lgamma"(%x) : (T[?]) -> T[?]', "same"),
        ("%r = torch.aten.norm.Scalar %x, %c2 : T[?], I -> T[]", "same"),
        ("%r = torch.aten.norm.Scalar %x, %m1 : T[?], I -> T[]", "undecided"),
        ("%r = torch.aten.mse_loss_backward %x, %x, %y, %c0 : T[?], T[?], T[?], I -> T[?]", "undecided"),
        ("%r = torch.aten.masked_scatter %x, %mask, %x : T[?], !torch.vtensor<[?],i1>, T[?] -> T[?]", "same"),
        ("%r = torch.aten.masked_scatter %x, %mask, %y : T[?], !torch.vtensor<[?],i1>, T[?] -> T[?]", "undecided"),
        (
            """%m = torch.copy.to_tensor %y : M[?]
            %at = torch.copy.to_tensor %range : !torch.tensor<[?],si64>
            %r = torch.operator "torch.aten.index_fill_.int_Scalar"(%m, %c0, %at, %c0) : (M[?], I, !torch.tensor<[?],si64>, I) -> M[?]""",
            "undecided",
        ),
        ("%r = torch.aten.one_hot %range, %c2 : N[?], I -> N[?,2]", "undecided"),
        ('%r = torch.operator "torch.aten.take"(%y, %range) : (T[?], N[?]) -> T[?]', "different"),
        (
            """%t = torch.prim.NumToTensor.Scalar %n : I -> N[]
            torch.operator "torch.aten._assert_async"(%t) : (N[]) -> ()""",
            "undecided",
        ),
        (
            """%l = torch.aten.split.Tensor %x, %c2, %c0 : T[?], I, I -> Ts
            %r = torch.prim.ListUnpack %l : Ts -> T[?]""",
            "undecided",
        ),
    ],
)
def test_an_op_that_may_fail_is_not_the_same_as_none(extra, verdict):
    body = """
        %n = torch.aten.size.int %x, %c0 : T[?], I -> I
        %range = torch.aten.arange %n, %none, %none, %none, %none : I, None, None, None, None -> N[?]
        %mask = torch.aten.ge.Scalar %range, %c0 : N[?], I -> !torch.vtensor<[?],i1>
    """
    old, new = (program("(%x: T[?], %y: T[?]) -> T[?]", f"{body}{op}\nreturn %x : T[?]") for op in ("", extra))
    assert dimwise.load(old).infer().diff(dimwise.load(new).infer()).verdict == verdict
