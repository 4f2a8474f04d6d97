"""IREE's ops one at a time. The host verifies each program, and each refinement of it."""

import numpy as np
import pytest
from executors import run_iree
from support import infer, refine, results_at

import dimwise

V, M = "tensor<?xf32>", "tensor<?x?xf32>"
VI, MI = "tensor<?xi32>", "tensor<?x?xi32>"


def program(types, body, result):
    """The arguments are %a, %b and so on. Their sizes are %a0, %a1, %b0 and so on, and %k0 to %k2 are constants."""
    lines = [f"%k{n} = arith.constant {n} : index" for n in range(3)]
    for name, declared in zip("abcdef", types, strict=False):
        lines += [f"%{name}{n} = tensor.dim %{name}, %k{n} : {declared}" for n in range(min(declared.count("?"), 3))]
    arguments = ", ".join(f"%{name}: {declared}" for name, declared in zip("abcdef", types, strict=False))
    return f"func.func @main({arguments}) -> {result} {{ {' '.join(lines)}\n {body}\n return %r : {result} }}"


def ext(text, *block):
    """With a region that yields a constant of the last type."""
    if not block:
        return f"iree_linalg_ext.{text}"
    arguments = ", ".join(f"%e{i}: {declared}" for i, declared in enumerate(block[:-1]))
    value = "true" if block[-1] == "i1" else "0.0 : f32"
    return f"iree_linalg_ext.{text} {{ ^bb0({arguments}): %y = arith.constant {value} iree_linalg_ext.yield %y : {block[-1]} }}"


def maps(loops, *terms):
    return "indexing_maps = [" + ", ".join(f"affine_map<({','.join(loops)}) -> ({','.join(t)})>" for t in terms) + "]"


BINDING = "!iree_tensor_ext.dispatch.tensor"
# Argument types, a body that gives %r, its type, legal inputs, the result there, and illegal inputs.
CASES = {
    "slice": ([M, V], f"%r = flow.tensor.slice %a[%k1, %k0 for %b0, %a1] : {M}{{%a0, %a1}} -> {M}{{%b0, %a1}}", M, [(5, 3), (4,)], (4, 3), [(4, 3), (4,)]),
    "update": ([V, V], f"%r = flow.tensor.update %b, %a[%k2] : {V}{{%b0}} -> %a as {V}{{%a0}}", V, [(5,), (3,)], (5,), [(5,), (4,)]),
    "bitcast": ([V, V], f"%r = flow.tensor.bitcast %a : {V}{{%a0}} -> tensor<?xi8>{{%b0}}", "tensor<?xi8>", [(3,), (12,)], (12,), [(3,), (3,)]),
    "stated sizes": ([V, V], f"%r = flow.tensor.clone %a : {V}{{%b0}}", V, [(3,), (3,)], (3,), [(3,), (4,)]),
    "load, splat and store": ([V], f"%x = flow.tensor.load %a[%k0] : {V}{{%a0}} %s = flow.tensor.splat %x : {M}{{%a0, %k2}} %r = flow.tensor.store %x, %s[%k0, %k0] : {M}{{%a0, %k2}}", M, [(3,)], (3, 2), None),
    "barriers": ([V], f'flow.tensor.trace "a" = [%a : {V}{{%a0}}] %t = flow.tensor.transfer %a : {V}{{%a0}} to #hal.device.promise<@d> %r = iree_tensor_ext.compute_barrier.start %t : {V}{{%a0}} -> {V}', V, [(3,)], (3,), None),
    "region": ([V, V], f"%r = flow.dispatch.region -> ({V}{{%b0}}) {{ %n = arith.negf %a : {V} flow.return %n : {V} }}", V, [(3,), (3,)], (3,), [(3,), (4,)]),
    "a view of other elements": ([M], f"%v = hal.tensor.export %a : tensor<?x?x4xi8> as {M}{{%a0, %a1}} -> !hal.buffer_view %n = hal.buffer_view.dim<%v : !hal.buffer_view>[2] : index %r = flow.tensor.empty : {M}{{%a1, %n}}", M, [(3, 5)], (5, 4), None),
    "attention": ([M, M, M, M], "%s = arith.constant 1.0 : f32 %r = " + ext(f"attention <{maps('mkln', 'mk', 'lk', 'ln', '', 'mn')}> ins(%a, %b, %c, %s : {M}, {M}, {M}, f32) outs(%d : {M})", "f32", "f32") + f" -> {M}", M, [(2, 3), (4, 3), (4, 5), (2, 5)], (2, 5), [(2, 3), (4, 3), (6, 5), (2, 5)]),
    "scatter": ([M, "tensor<?x1xi32>", M], "%r = " + ext(f"scatter dimension_map = [0] unique_indices(true) ins(%a, %b : {M}, tensor<?x1xi32>) outs(%c : {M})", "f32", "f32", "f32") + f" -> {M}", M, [(2, 3), (2, 1), (9, 3)], (9, 3), [(2, 3), (4, 1), (9, 3)]),
    "gather": ([M, VI, M], f"%r = iree_linalg_ext.gather dimension_map = [0] ins(%a, %b : {M}, {VI}) outs(%c : {M}) -> {M}", M, [(9, 3), (2,), (2, 3)], (2, 3), [(9, 3), (2,), (2, 4)]),
    "sort": ([V, V], "%r = " + ext(f"sort dimension(0) ins(%a : {V}) outs(%b : {V})", "f32", "f32", "i1") + f" -> {V}", V, [(3,), (3,)], (3,), [(3,), (4,)]),
    "scan": ([M, M, V], "%q, %r = " + ext(f"scan dimension(1) inclusive(true) ins(%a : {M}) outs(%b, %c : {M}, {V})", *["f32"] * 3) + f" -> {M}, {V}", V, [(2, 3), (2, 3), (2,)], (2,), [(2, 3), (2, 3), (3,)]),
    "topk": ([M, M, MI], "%r, %q = " + ext(f"topk dimension(1) ins(%a : {M}) outs(%b, %c : {M}, {MI})", "f32", "f32", "i1") + f" -> {M}, {MI}", M, [(2, 9), (2, 3), (2, 3)], (2, 3), [(4, 9), (2, 3), (2, 3)]),
    "topk_v2": ([M, M], "%r = " + ext(f"topk_v2 dimension(1) ins(%a : {M}) outs(%b : {M})", "f32", "f32", "i1") + f" -> {M}", M, [(2, 9), (2, 3)], (2, 3), [(2, 2), (2, 3)]),
    "arg_compare": ([M, V, VI], "%r, %q = " + ext(f"arg_compare dimension(1) ins(%a : {M}) outs(%b, %c : {V}, {VI}) index_base(%k1 : index)", "f32", "f32", "i1") + f" -> {V}, {VI}", V, [(2, 9), (2,), (2,)], (2,), [(2, 9), (9,), (9,)]),
    "fft": ([V, V], f"%q, %r = iree_linalg_ext.fft ins(%k1 : index) outs(%a, %b : {V}, {V}) : {V}, {V}", V, [(8,), (8,)], (8,), [(8,), (4,)]),
    "group_matmul": ([M, E := "tensor<2x?x?xf32>", "tensor<2xi64>", M], f"%r = iree_linalg_ext.group_matmul ins(%a, %b, %c, %k0 : {M}, {E}, tensor<2xi64>, index) outs(%d : {M}) -> {M}", M, [(5, 3), (2, 3, 4), (2,), (5, 4)], (5, 4), [(5, 3), (2, 4, 4), (2,), (5, 4)]),
    "dequantize": (["tensor<?x?xi8>", V, M], f"%r = iree_linalg_ext.dequantize_affine <{maps('ij', 'ij', 'i', 'ij')}> ins(%a, %b : tensor<?x?xi8>, {V}) outs(%c : {M}) -> {M}", M, [(2, 3), (2,), (2, 3)], (2, 3), [(2, 3), (3,), (2, 3)]),
    "winograd": (["tensor<?x?x?x?xf32>", W := "tensor<8x8x?x?x?x?xf32>"], f"%r = iree_linalg_ext.winograd.input_transform output_tile_size(6) kernel_size(3) image_dimensions([2, 3]) ins(%a : tensor<?x?x?x?xf32>) outs(%b : {W}) -> {W}", W, [(1, 5, 10, 8), (8, 8, 1, 2, 1, 5)], (8, 8, 1, 2, 1, 5), [(1, 5, 10, 9), (8, 8, 1, 2, 1, 5)]),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_op(name):
    *description, legal, expected, illegal = CASES[name]
    text = program(*description)
    function = infer(text, strict=True)
    assert results_at(function, *legal) == [expected]
    assert illegal is None or results_at(function, *illegal) is None
    assert "?" not in refine(text, dict(enumerate(legal)))
    assert results_at(infer(refine(text, {0: (legal[0][0], *[None] * len(legal[0][1:]))})), *legal) == [expected]


def test_attention_has_two_products():
    *description, legal, _, _ = CASES["attention"]
    costs = dimwise.load(program(*description)).infer(args=dict(enumerate(legal))).costs()
    assert costs.flops() == 2 * (2 * 4 * 3 + 2 * 4 * 5)


def test_a_body_that_was_divided_by_hand_may_have_no_workgroup_to_run_it():
    read, write = f"{BINDING}<readonly:{V}>", f"{BINDING}<writeonly:{V}>"
    body = f"""%r = flow.dispatch.workgroups[%a0](%a, %a0) : ({V}{{%a0}}, index) -> {V}{{%a0}} =
      (%in: {read}, %n: index, %out: {write}) {{
        %i = flow.dispatch.workgroup.id[0] : index
        %x = iree_tensor_ext.dispatch.tensor.load %in, offsets = [%i], sizes = [1], strides = [1] : {read}{{%n}} -> tensor<1xf32>
        iree_tensor_ext.dispatch.tensor.store %x, %out, offsets = [%i], sizes = [1], strides = [1] : tensor<1xf32> -> {write}{{%n}}
        flow.return
      }}"""
    text = program([V], body, V)
    assert results_at(infer(text, strict=True), (0,)) == [(0,)]
    assert "?" not in refine(text, {0: (3,)})
    assert "-> tensor<0xf32> {" in refine(text, {0: (0,)})


def test_two_dispatches_of_one_function_do_not_compute_the_same_size_from_different_data():
    read, write = f"{BINDING}<readonly:tensor<99xi32>>", f"{BINDING}<writeonly:tensor<i32>>"
    executable = f"""flow.executable private @e {{ flow.executable.export public @first
      builtin.module {{ func.func @first(%in: {read}, %out: {write}) {{
        %x = iree_tensor_ext.dispatch.tensor.load %in, offsets = [0], sizes = [1], strides = [1] : {read} -> tensor<i32>
        iree_tensor_ext.dispatch.tensor.store %x, %out, offsets = [], sizes = [], strides = [] : tensor<i32> -> {write}
        return
      }} }} }}"""
    sizes = [
        f"%t{x} = flow.dispatch @e::@first(%{x}) : (tensor<99xi32>) -> tensor<i32> %i{x} = flow.tensor.load %t{x} : tensor<i32> %n{x} = arith.index_cast %i{x} : i32 to index"
        for x in "ab"
    ]
    text = executable + program(
        ["tensor<99xi32>"] * 2, f"{' '.join(sizes)} %r = flow.tensor.empty : {M}{{%na, %nb}}", M
    )
    assert infer(text, strict=True)["results"] == [["d0", "d1"]]


@pytest.mark.parametrize(
    ("name", "inputs"), [("fft", [(6,), (6,)]), ("winograd", [(1, 5, 10, 8), (7, 8, 1, 2, 1, 5)])], ids=lambda x: x[0]
)
def test_sizes_that_the_verifier_refuses_once_they_are_static(name, inputs):
    types, body, result = CASES[name][:3]
    text = program(types, body, result).replace("8x8x?x?x?x?", "?x?x?x?x?x?")
    with pytest.raises(dimwise.ShapeError):
        refine(text, dict(enumerate(inputs)))


def test_a_row_of_indices_has_one_for_each_indexed_dimension():
    body = f"%r = iree_linalg_ext.gather dimension_map = [0] ins(%a, %b : {M}, {MI}) outs(%c : {M}) -> {M}"
    assert infer(program([M, MI, M], body, M))["arguments"][1] == ["s2", "1"]


def test_a_dispatch_that_gives_integers_of_a_dynamic_size_is_understood():
    read, write = f"{BINDING}<readonly:{VI}>", f"{BINDING}<writeonly:{VI}>"
    body = f"""%r = flow.dispatch.workgroups[%a0](%a, %a0) : ({VI}{{%a0}}, index) -> {VI}{{%a0}} =
      (%in: {read}, %n: index, %out: {write}) {{
        %x = iree_tensor_ext.dispatch.tensor.load %in, offsets = [0], sizes = [%n], strides = [1] : {read}{{%n}} -> {VI}
        iree_tensor_ext.dispatch.tensor.store %x, %out, offsets = [0], sizes = [%n], strides = [1] : {VI} -> {write}{{%n}}
        flow.return
      }}"""
    old, new = (dimwise.load(program([VI], b, VI)).infer() for b in (body, f"%r = flow.tensor.clone %a : {VI}{{%a0}}"))
    assert old.diff(new).verdict == "same"


def test_an_assertion_on_a_view_is_a_check_that_no_assumption_may_precede():
    text = f"""util.func public @main(%x: {V}) {{
      %c0 = arith.constant 0 : index
      %c4 = arith.constant 4 : index
      %any = arith.constant 0 : i32
      %n = tensor.dim %x, %c0 : {V}
      %m = arith.minui %n, %c4 : index
      %w = hal.tensor.export %x : {V}{{%n}} -> !hal.buffer_view
      hal.buffer_view.assert<%w : !hal.buffer_view> message("") shape([%m]) type(%any) encoding(%any)
      util.return
    }}"""
    before, _, after = refine(text, emit_assumptions=True).partition("hal.buffer_view.assert")
    assert "umax" not in before and "umax = 4" in after


def test_a_kernel_may_see_a_tensor_under_another_shape():
    flat = "tensor<32xf32>"
    read, write = f"{BINDING}<readonly:{flat}>", f"{BINDING}<writeonly:{flat}>"
    text = f"""flow.executable private @e {{ flow.executable.export public @copy
      builtin.module {{ func.func @copy(%in: {read}, %out: {write}) {{
        %x = iree_tensor_ext.dispatch.tensor.load %in, offsets = [0], sizes = [32], strides = [1] : {read} -> {flat}
        iree_tensor_ext.dispatch.tensor.store %x, %out, offsets = [0], sizes = [32], strides = [1] : {flat} -> {write}
        return
      }} }} }}""" + program(
        ["tensor<4x8xf32>"],
        "%r = flow.dispatch @e::@copy(%a) : (tensor<4x8xf32>) -> tensor<8x4xf32>",
        "tensor<8x4xf32>",
    )
    assert results_at(infer(text), (4, 8)) == [run_iree(text, np.ones((4, 8), np.float32))[0].shape]


@pytest.mark.parametrize(
    "read", [f"flow.tensor.load %a[%k2] : {V}{{%a0}}", f"tensor.extract %a[%k2] : {V}"], ids=["flow", "tensor"]
)
def test_a_read_that_may_be_out_of_bounds_is_not_the_same_as_none(read):
    old, new = (dimwise.load(program([V], f"%r = {op}", "f32")) for op in ("arith.constant 0.0 : f32", read))
    assert old.infer().diff(new.infer()).verdict == "undecided"
    assert old.infer(assume="s0 > 2").diff(new.infer(assume="s0 > 2")).verdict == "same"
