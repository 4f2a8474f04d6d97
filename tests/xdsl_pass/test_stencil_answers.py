"""What `infer`, `check` and `refine` say of stencil programs."""

import json
import subprocess
import sys

import pytest
from support import infer
from xdsl_pass.pipelines import chain
from xdsl_pass.running import ours, parsed, theirs

import dimwise

T1, T2 = "!stencil.temp<?xf64>", "!stencil.temp<?x?xf64>"
F1, F2 = "!stencil.field<[-4,68]xf64>", "!stencil.field<[-4,68]x[-4,36]xf64>"

SMOOTH = f"""func.func @main(%in: !stencil.field<?x?xf64>, %weights: {F1}, %out: {F2}) {{
  %field = stencil.cast %in : !stencil.field<?x?xf64> -> {F2}
  %u = stencil.load %field : {F2} -> {T2}
  %w = stencil.load %weights : {F1} -> {T1}
  %flux = stencil.apply(%a = %u : {T2}) -> ({T2}) {{
    %west = stencil.access %a[-2, 0] : {T2}
    %east = stencil.access %a[1, 0] : {T2}
    %d = arith.subf %east, %west : f64
    stencil.return %d : f64
  }}
  %new = stencil.apply(%f = %flux : {T2}, %b = %w : {T1}) -> ({T2}) {{
    %here = stencil.access %f[0, 0] : {T2}
    %up = stencil.access %f[-1, 3] : {T2}
    %k = stencil.access %b[_, 1] : {T1}
    %s = arith.addf %here, %up : f64
    %p = arith.mulf %s, %k : f64
    stencil.return %p : f64
  }}
  stencil.store %new to %out(<[0, 0], [64, 32]>) : {T2} to {F2}
  func.return
}}"""


def test_json_has_bounds_shapes_and_halos():
    function = infer(SMOOTH)
    assert function["arguments"] == [["72", "40"], ["72"], ["72", "40"]]
    values = {value["name"]: value for value in function["values"]}
    assert (values["%flux"]["bounds"], values["%flux"]["shape"]) == ([[-1, 64], [0, 35]], ["65", "35"])
    assert values["%flux"]["location"] == "<text>:5"
    assert values["%d"]["shape"] == [] and "bounds" not in values["%d"]
    assert function["halos"] == [
        {"name": "%in", "argument": 0, "bounds": [[-4, 68], [-4, 36]], "reads": [[-3, 65], [0, 35]], "halo": [[3, 1], [0, 3]]},
        {"name": "%weights", "argument": 1, "bounds": [[-4, 68]], "reads": [[1, 33]], "halo": [[0, 1]]},
    ]  # fmt: skip


def test_the_halo_is_the_same_once_the_bounds_are_written():
    assert infer(theirs(SMOOTH))["halos"] == infer(SMOOTH)["halos"]


def test_the_summary_and_the_listing_show_bounds():
    analysis = dimwise.load(SMOOTH).infer()
    assert "%in (argument 0): -3/+1 x -0/+3, read on [-3,65]x[0,35]" in str(analysis)
    assert "%flux: [-1,64]x[0,35]" in str(analysis)
    assert "{  // temp [-1,64]x[0,35]\n" in analysis.annotate()
    assert ours(analysis.annotate()) == ours(SMOOTH)


def test_bounds_that_nothing_demands_are_unknown():
    function = infer(f"func.func @main(%in: {F1}) {{\n%t = stencil.load %in : {F1} -> {T1}\nfunc.return\n}}")
    assert (function["values"][0]["shape"], function["values"][0]["bounds"], function["halos"]) == (None, None, [])


def complaint(text):
    with pytest.raises(dimwise.ShapeError) as raised:
        dimwise.load(text).infer()
    return str(raised.value).splitlines()


def test_a_small_field_is_explained_by_the_accesses_that_reach_furthest():
    lines = complaint(SMOOTH.replace("[-4,68]x[-4,36]", "[-2,68]x[-4,36]"))
    assert [line for line in lines if " | " not in line] == [
        "field %field in @main is too small: it has [-2,68]x[-4,36] and is read on [-3,65]x[0,35]",
        "  dimension 0 lacks 1 point at its lower end, since",
        "  stencil.store at <text>:19 needs [0,64]x[0,32]",
        "  stencil.access at <text>:13 reads at offset [-1, 3], and so needs [-1,63]x[3,35]",
        "  stencil.access at <text>:6 reads at offset [-2, 0], and so needs [-3,62]x[0,35]",
        "  stencil.load at <text>:3 needs [-3,65]x[0,35]",
        "  give the field at least [-3,68]x[-4,36], or compute a smaller region",
    ]


def test_the_chain_follows_an_offset_mapping():
    lines = complaint(SMOOTH.replace(F1, "!stencil.field<[0,32]xf64>"))
    assert "upper end" in lines[1]
    assert any("reads at offset [1] along dimensions [1], and so needs [1,33]" in line for line in lines)


@pytest.mark.parametrize("stages", [7, 8, 60])
def test_a_long_chain_fits_in_25_lines(stages):
    lines = complaint(chain(stages, margin=stages - 1))
    assert len(lines) < 25
    assert "stencil.store" in lines[2] and f"offset [-1], and so needs [-{stages},63]" in lines[-5]


def test_declared_bounds_can_be_the_cause():
    text = chain(1, margin=4).replace(f"-> ({T1})", "-> (!stencil.temp<[-4,64]xf64>)")
    text = text.replace(f": {T1} to", ": !stencil.temp<[-4,64]xf64> to")
    assert complaint(text)[2] == "  %t1 is declared with the bounds [-4,64]"


def test_an_apply_on_fields_is_checked_too():
    text = f"""func.func @main(%in: {F1}, %out: {F1}) {{
      stencil.apply(%x = %in : {F1}) outs (%out : {F1}) {{
        %v = stencil.access %x[OFFSET] : {F1}
        stencil.return %v : f64
      }} to <[0], [64]>
      func.return
    }}"""
    assert infer(text.replace("OFFSET", "4"))["halos"][0]["halo"] == [[0, 4]]
    assert complaint(text.replace("OFFSET", "5"))[0].startswith("field %in in @main is too small")


def test_a_combine_with_nothing_on_one_side_is_refused():
    lines = complaint(f"""func.func @main(%in: {F1}) {{
      %t = stencil.load %in : {F1} -> {T1}
      %c = stencil.combine 0 at 64 lower = (%t : {T1}) upper = (%t : {T1}) : {T1}
      stencil.store %c to %in(<[0], [64]>) : {T1} to {F1}
      func.return
    }}""")
    assert "takes the part from 64 in dimension 0, but nothing of [0,64] is there" in lines[2]


def test_a_store_outside_its_field_is_a_warning_since_xdsl_accepts_it():
    text = chain(1, margin=4).replace("%out: !stencil.field<[-4,64]", "%out: !stencil.field<[0,8]")
    text = text.replace("to !stencil.field<[-4,64]", "to !stencil.field<[0,8]")
    assert ours(text) == theirs(text)
    assert dimwise.load(text).infer().warnings == [
        "stencil.store at <text>:8 writes [0,64], but its field has only [0,8]"
    ]


@pytest.mark.parametrize(
    "passing",
    [
        f"%u = func.call @same(%t) : ({T1}) -> {T1}",
        f"%u = scf.if %c -> ({T1}) {{\nscf.yield %t : {T1}\n}} else {{\nscf.yield %t : {T1}\n}}",
    ],
)
def test_bounds_are_never_guessed_across_a_call_or_a_branch(passing):
    text = f"""func.func private @same(%x: {T1}) -> {T1} {{
      func.return %x : {T1}
    }}
    func.func @main(%in: {F1}, %c: i1) {{
      %t = stencil.load %in : {F1} -> {T1}
      {passing}
      stencil.store %u to %in(<[0], [64]>) : {T1} to {F1}
      func.return
    }}"""
    with pytest.raises(dimwise.InputError, match="are not followed through"):
        dimwise.load(text).infer()


def test_the_command_line_chooses_the_host(tmp_path):
    def dimwise_(*arguments):
        return subprocess.run(
            [sys.executable, "-m", "dimwise", *arguments], capture_output=True, text=True, cwd=tmp_path
        )

    (tmp_path / "good.mlir").write_text(SMOOTH)
    (tmp_path / "small.mlir").write_text(chain(2, margin=1))
    assert json.loads(dimwise_("infer", "--json", "good.mlir").stdout)["functions"]["main"]["halos"]
    assert str(parsed(dimwise_("refine", "good.mlir").stdout)[1]) == theirs(SMOOTH)
    checked = dimwise_("check", "small.mlir")
    assert checked.returncode == 1 and "stencil.access at small.mlir:5 reads at offset [-1]" in checked.stderr


def test_a_small_field_is_refused_in_a_callee_that_may_not_run():
    field = "!stencil.field<[-1,64]xf64>"
    text = f"""{chain(2, margin=1).replace("func.func @main", "func.func private @step")}
    func.func @main(%a: {field}, %c: i1) {{
      scf.if %c {{
        func.call @step(%a, %a) : ({field}, {field}) -> ()
      }}
      func.return
    }}"""
    assert complaint(text)[0].startswith("field %in in @step is too small")


def test_a_temp_that_is_returned_has_its_sizes_and_no_shape_function():
    temp = "!stencil.temp<[0,64]xf64>"
    text = (
        f"func.func @main(%in: {F1}) -> {temp} {{\n%t = stencil.load %in : {F1} -> {temp}\nfunc.return %t : {temp}\n}}"
    )
    assert infer(text)["results"] == [["64"]]
    with pytest.raises(dimwise.InputError, match="has bounds and no shape"):
        dimwise.load(text).infer().shape_function()
