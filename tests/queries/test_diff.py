import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from random import Random

import pytest
from queries.samples import TILED, VECTOR, WHOLE_TILES, concat, function, pooled
from support import TRANSFORMER, UNET

import dimwise
from fuzz import diffs
from fuzz.campaign import case_for

IDENTITY = function(f"%r: {VECTOR}")
DOUBLED = function(f"%a: {VECTOR}", concat("%r", "%a", "%a"))
SIZE = ("%c0 = arith.constant 0 : index", "%c1 = arith.constant 1 : index", f"%n = tensor.dim %r, %c0 : {VECTOR}")


def compared(old, new, **options):
    return dimwise.load(old).infer(**options).diff(dimwise.load(new).infer(**options))


def test_each_kind_of_difference_comes_with_an_input():
    assert compared(TILED, IDENTITY).verdict == "same"
    for old, new, kind in ((TILED, WHOLE_TILES, "narrower"), (WHOLE_TILES, TILED, "wider"), (TILED, DOUBLED, "result")):
        (found,) = compared(old, new).differences
        assert (found.kind, found.inputs) == (kind, ((1,),))


def test_the_command_narrows_both_sides(run, saved):
    files = saved(pooled(2, 2), "floor.mlir"), saved(pooled(2, 2, high=1), "ceil.mlir")
    done = run("diff", *files, "--json", "--arg", "0=n", "--assume", "n >= 16")
    data = json.loads(done.out)
    assert (done.status, data["version"], data["verdict"]) == (1, 1, "different")
    assert [(found["kind"], found["inputs"]) for found in data["differences"]] == [("result", [[17]])]
    assert run("diff", *files, "--arg", "0=2*k").status == run("diff", *files, "--set", "s0=8").status == 0


def test_a_name_does_not_take_the_size_that_one_side_fixes(run, saved):
    static = function("%r: tensor<8xf32>", types="tensor<8xf32>")
    done = run("diff", saved(static, "old.mlir"), saved(IDENTITY), "--arg", "0=n")
    assert done.status == 1 and "wider: OLD refuses the input (1)" in done.out
    assert run("diff", saved(static, "old.mlir"), saved(IDENTITY), "--arg", "0=8").status == 0


@pytest.mark.parametrize(
    "lines",
    [
        [f'"my.op"(%r) : ({VECTOR}) -> ()'],
        [f"stablehlo.custom_call @mine(%r) : ({VECTOR}) -> ()"],
        # Only the middle of the loop fails, which no requirement says.
        [*SIZE, "%c = arith.constant 700 : index", "scf.for %i = %c0 to %n step %c1 {", "%ok = arith.cmpi ne, %i, %c : index", 'cf.assert %ok, "no"', "}"],
        # The index is computed from the data, and is never 0.
        [*SIZE, "%e = tensor.empty(%n) : tensor<?xindex>", "%t = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = [\"parallel\"]} outs(%e : tensor<?xindex>) {", "^bb0(%o: index):", "%k = arith.ori %o, %n : index", "linalg.yield %k : index", "} -> tensor<?xindex>", "scf.for %i = %c0 to %n step %c1 {", "%j = tensor.extract %t[%i] : tensor<?xindex>", f"%x = tensor.extract %r[%j] : {VECTOR}", "}"],
        # No input is refused for it, as a read may be hoisted above its guard.
        ["%c = arith.constant 700 : index", f"%x = tensor.extract %r[%c] : {VECTOR}"],
        # The body's types are static, so it has no bearing on shapes.
        ["%table = tensor.empty() : tensor<700xf32>", f'%t = linalg.generic {{indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}} outs(%r : {VECTOR}) {{', "^bb0(%o: f32):", "%i = linalg.index 0 : index", "%x = tensor.extract %table[%i] : tensor<700xf32>", "linalg.yield %x : f32", f"}} -> {VECTOR}"],
        [*SIZE, "%m = memref.alloc(%n) : memref<?xf32>", "%v = affine.vector_load %m[0] : memref<?xf32>, vector<4xf32>"],
        ["%j = arith.constant dense<7> : tensor<1x1xi32>", "%t = tensor.empty() : tensor<1x3x2xf32>", "%x = tosa.gather %t, %j : (tensor<1x3x2xf32>, tensor<1x1xi32>) -> tensor<1x1x2xf32>"],
        # It never ends if the size is odd.
        [*SIZE, "%c2 = arith.constant 2 : index", "%w = scf.while (%i = %c0) : (index) -> index {", "%go = arith.cmpi ne, %i, %n : index", "scf.condition(%go) %i : index", "} do {", "^bb0(%j: index):", "%k = arith.addi %j, %c2 : index", "scf.yield %k : index", "}"],
    ],
    ids=["no rule", "unknown target", "middle of a loop", "computed index", "unchecked index", "unchecked lookup", "vector load", "gather", "endless loop"],
)  # fmt: skip
def test_what_may_fail_unseen_is_never_the_same(lines):
    risky = function(f"%r: {VECTOR}", *lines)
    assert "same" not in (compared(IDENTITY, risky).verdict, compared(risky, IDENTITY).verdict)


@pytest.mark.parametrize(
    "pattern", ["!my.buffer<{}xf32>", "tuple<tensor<{}xf32>>", "!torch.list<vtensor<[{}],f32>>", "vector<[{}]xf32>"]
)
def test_sizes_that_are_not_read_are_never_the_same(run, saved, pattern):
    old, new = (saved(function(f"%r: {pattern.format(n)}", types=pattern.format(n)), f"{n}.mlir") for n in (4, 8))
    record = saved(run("infer", old, "--json").out, "old.json")
    assert [run("diff", side, new).out.split()[0] for side in (old, record)] == ["undecided"] * 2


def test_sizes_that_depend_on_data_and_empty_domains_are_undecided(run, saved):
    text = function(f"%a: {VECTOR}", f'%r = "my.select"(%a) : ({VECTOR}) -> {VECTOR}')
    found = compared(text, text, rules=["my.select: [n] -> [k] where k <= n"])
    assert found.verdict == "undecided" and "in OLD, dimension 0 of result 0 is not known" in str(found)
    done = run("diff", saved(WHOLE_TILES), saved(WHOLE_TILES), "--set", "s0=3")
    assert done.status == 1 and "nothing to compare" in done.out


def test_an_index_that_the_caller_picks_is_no_obstacle():
    lookup = function(f"%r: {VECTOR}, %ids: tensor<100xindex>, %table: tensor<9xf32>", SIZE[0], "%i = tensor.extract %ids[%c0] : tensor<100xindex>", "%x = tensor.extract %table[%i] : tensor<9xf32>")  # fmt: skip
    assert compared(lookup, lookup).verdict == "same"


def test_positions_that_are_not_followed_may_miss_their_table():
    def lookup(op):
        ids, table = "!torch.vtensor<[?],si64>", "!torch.vtensor<[9,4],f32>"
        return function(
            f"%ids: {ids}, %table: {table}",
            "%zero = torch.constant.int 0",
            "%no = torch.constant.bool false",
            "%none = torch.constant.none",
            f"%i = torch.aten.{op} -> {ids}".format(ids=ids),
            f"%r = torch.aten.embedding %table, %i, %zero, %no, %no : {table}, {ids}, !torch.int, !torch.bool, !torch.bool -> !torch.vtensor<[?,4],f32>",
            types="!torch.vtensor<[?,4],f32>",
        )

    plain = lookup("clone %ids, %none : {ids}, !torch.none")
    summed = lookup("cumsum %ids, %zero, %none : {ids}, !torch.int, !torch.none")
    assert (compared(plain, plain).verdict, compared(plain, summed).verdict) == ("same", "undecided")


@pytest.mark.parametrize(("last", "verdict"), [(8, "same"), (9, "undecided")])
def test_a_clamp_keeps_any_position_inside_the_table(last, verdict):
    floats, ids, table = "!torch.vtensor<[?],f32>", "!torch.vtensor<[?],si64>", "!torch.vtensor<[9],f32>"
    lookup = function(
        f"%x: {floats}, %table: {table}",
        "%zero = torch.constant.int 0",
        f"%last = torch.constant.int {last}",
        "%no = torch.constant.bool false",
        f"%i = torch.aten._cast_Long %x, %no : {floats}, !torch.bool -> {ids}",
        f"%kept = torch.aten.clamp %i, %zero, %last : {ids}, !torch.int, !torch.int -> {ids}",
        f"%r = torch.aten.index_select %table, %zero, %kept : {table}, !torch.int, {ids} -> {floats}",
        types=floats,
    )
    assert compared(lookup, lookup).verdict == verdict


def test_an_integer_argument_is_part_of_the_input():
    old, new = (function("%n: index", "%k = arith.constant 5 : index", f"%m = arith.{op} %n, %k : index", f"%r = tensor.empty(%m) : {VECTOR}") for op in ("minsi", "remsi"))  # fmt: skip
    found = next(found for found in compared(old, new).differences if found.kind == "result")
    assert found.inputs == ((),) and found.values[0] > 4


def test_a_saved_analysis_is_a_side(run, saved):
    record = saved(run("infer", UNET, "--json").out, "unet.json")
    assert run("diff", record, UNET).status == run("diff", record, record, "--arg", "image=n,_,_,3").status == 0
    record.write_text(run("infer", saved(TILED), "--json").out, encoding="utf-16")
    assert "NEW refuses the input (1)" in run("diff", record, saved(WHOLE_TILES)).out
    record.write_text(run("infer", saved(WHOLE_TILES), "--json").out)
    assert "OLD requires arg0.shape[0] % 16 == 0" in run("diff", record, saved(TILED)).out


@pytest.mark.parametrize(
    "text",
    ['{"version": 2}', '{"version": 1, "functions": {"main": {}}}', '{"version": 1, "functions": {"f": 3}}', '{"'],
)
def test_other_json_is_refused(run, saved, text):
    done = run("diff", saved(text, "bad.json"), UNET)
    assert done.status == 2 and "bad.json" in done.err


def test_differing_numbers_of_arguments(run):
    done = run("diff", TRANSFORMER, UNET)
    assert done.status == 2 and "takes 16 arguments and NEW's takes 5" in done.err


def test_a_rewrite_keeps_the_signature():
    analysis = dimwise.load(TRANSFORMER).infer()
    assert analysis.diff(analysis.simplify().infer()).verdict == "same"
    assert [found.kind for found in analysis.diff(analysis.refine(sizes={"b": 8}).infer()).differences] == ["narrower"]


def dumps(*passes):
    return "".join(f"// -----// IR Dump After {name} ({name.lower()}) //----- //\n{text}\n" for name, text in passes)


def test_the_first_pass_that_changed_the_signature_is_named(run, saved):
    unread = function(f"%r: {VECTOR}", f'"my.op"(%r) : ({VECTOR}) -> ()')
    helper = DOUBLED.replace("@main", "private @helper")
    harmless = [("First", IDENTITY), ("Opaque", unread), ("OnHelper", helper), ("Tile", TILED)]
    done = run("diff", saved(dumps(*harmless, ("Peel", WHOLE_TILES), ("Last", DOUBLED))), "--json")
    assert (done.status, json.loads(done.out)["pass"]) == (1, "Peel (peel)")
    assert run("diff", saved(dumps(*harmless))).status == 0
    assert run("diff", saved(dumps(*harmless[:2]))).out.startswith("undecided: ")
    assert "now takes 2" in run("diff", saved(dumps(harmless[0], ("Wrap", function(f"%r: {VECTOR}, %n: i1"))))).out
    assert "holds one program" in run("diff", saved(IDENTITY)).err


def test_the_dumps_of_a_real_compiler(run, saved):
    flags = ["--canonicalize", "--cse", "--mlir-print-ir-before-all", "--mlir-print-ir-after-all"]
    tool = Path(sys.executable).with_name("iree-opt")
    printed = subprocess.run([tool, saved(TILED), *flags], capture_output=True, text=True, check=True).stderr
    assert run("diff", saved(printed, "dumps.txt")).out.startswith("same: through 4 dumps")


def test_runs_contradict_no_verdict():
    tally = Counter()
    for seed in range(30):
        case = case_for(seed, 3)
        diffs.examine(case.text, case.module, [trial.inputs for trial in case.trials], Random(seed), tally)
    assert tally["diffs same"] >= 4 and tally["diffs different"] >= 4


def test_scalable_arguments_are_not_taken_for_the_same():
    old, new = (f"func.func @main(%a: vector<[{lanes}]xf32>) {{ return }}" for lanes in (4, 8))
    assert compared(old, new).verdict == "undecided"


def test_assumptions_that_no_input_keeps_prove_nothing(run, saved):
    file = saved(IDENTITY)
    assert "nothing to compare" in run("diff", file, file, "--assume", "s0*s0 == 2").out
    assert run("diff", file, file, "--assume", "s0*s0 == 4").status == 0


def at_most(declared, limit):
    return f"""func.func @main(%n: {declared}) {{
      %limit = arith.constant {limit} : {declared}
      %ok = arith.cmpi sle, %n, %limit : {declared}
      cf.assert %ok, "too great"
      return
    }}"""


def test_an_integer_in_a_counterexample_fits_its_type(run, saved):
    assert compared("func.func @main(%n: i32) { return }", at_most("i32", 2**31 - 1)).verdict != "different"
    assert dimwise.load(at_most("i32", 5)).infer().why(f"n0 >= {-(2**31)}").counterexample is None
    narrow = at_most("i8", 0).replace("sle", "sge")
    described = saved(json.dumps(dimwise.load(narrow).infer().to_dict()), "old.json")
    found = json.loads(run("diff", described, saved(at_most("i32", 999)), "--json").out)
    assert [difference["kind"] for difference in found["differences"]] == ["wider"]


def test_a_refusal_by_a_type_names_the_type():
    (found,) = compared(IDENTITY, function("%r: tensor<8xf32>", types="tensor<8xf32>")).differences
    assert [note.message for note in found.notes] == ["argument 0 has the type tensor<8xf32>"]


@pytest.mark.parametrize("definition", ["arg9.shape[0]", "arg0.shape[5]", "int(arg7)", "int(arg0)"])
def test_a_saved_symbol_must_be_of_an_argument(run, saved, definition):
    described = dimwise.load(IDENTITY).infer().to_dict()
    described["functions"]["main"]["symbols"]["s0"] = definition
    done = run("diff", saved(json.dumps(described), "old.json"), saved(IDENTITY), "--set", "s0=2")
    assert done.status == 2 and "no size or value of an argument" in done.err


def test_dumps_that_do_not_show_the_whole_history_are_not_the_same(run, saved):
    unread_start = dumps(("Broken", DOUBLED.replace("return", "retur")), ("Next", IDENTITY), ("Last", TILED))
    assert "none is ruled out from Broken" in run("diff", saved(unread_start)).out
    renamed = f"module {{\n{DOUBLED.replace('@main', '@other')}\n}}"
    done = run("diff", saved(dumps(("First", IDENTITY), ("Tile", TILED), ("Rename", renamed))))
    assert done.status == 1 and "@main is not in that module" in done.out


def test_the_guilty_pass_of_a_real_compiler_is_named(run, saved):
    # Folding the cast away drops its precondition, that the size is 8.
    cast = function(f"%r: {VECTOR}", f"%fixed = tensor.cast %r : {VECTOR} to tensor<8xf32>")
    flags = ["--symbol-dce", "--canonicalize", "--cse", "--mlir-print-ir-after-all", "--mlir-disable-threading"]
    tool = Path(sys.executable).with_name("iree-opt")
    printed = subprocess.run([tool, saved(cast), *flags], capture_output=True, text=True, check=True).stderr
    found = json.loads(run("diff", saved(printed, "dumps.txt"), "--json").out)
    assert "canonicalize" in found["pass"].lower() and found["differences"][0]["kind"] == "wider"
