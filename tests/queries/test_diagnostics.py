import json
import pickle

import pytest
from queries.samples import TILED, VECTOR, WHOLE_TILES, concat, function
from support import TRANSFORMER, UNET

import dimwise

TWO_FAULTS = function(
    f"%a: {VECTOR}, %b: {VECTOR}, %one: tensor<1xf32>",
    concat("%longer", "%a", "%one", "tensor<1xf32>"),
    f"%same = stablehlo.negate %longer : {VECTOR}",
    f"%first = stablehlo.add %same, %a : {VECTOR}",
    f"%again = stablehlo.multiply %same, %a : {VECTOR}",
    f'%u = "my.op"(%b) : ({VECTOR}) -> {VECTOR}',
    concat("%v", "%u", "%one", "tensor<1xf32>"),
    f"%r = stablehlo.add %v, %u : {VECTOR}",
)


def conflicts(source, **options):
    with pytest.raises(dimwise.ShapeError) as caught:
        dimwise.load(source).infer(**options)
    return caught.value


def test_each_independent_conflict_is_told_once_with_the_op_that_made_the_difference():
    first, second = conflicts(TWO_FAULTS).diagnostics
    assert [(d.severity, d.code, d.line, d.column) for d in (first, second)] == [
        ("error", "conflict", 4, 12),
        ("error", "conflict", 8, 8),
    ]
    assert [note.line for note in first.notes] == [4, 2]
    assert first.notes[1].message.endswith("makes the size arg0.shape[0] + 1")


def test_conflicts_in_several_functions_and_in_several_given_sizes():
    text = TWO_FAULTS.replace("@main", "@f") + TWO_FAULTS.replace("@main", "@g")
    assert [d.line for d in conflicts(text).diagnostics] == [4, 8, 14, 18]
    assert [" is 72," in str(d) for d in conflicts(UNET, args={0: (1, 72, 9, 3)}).diagnostics] == [True, False]
    assert len(conflicts(TRANSFORMER, args={0: (2, 600), 1: (2, 600)}).diagnostics) == 1


def test_arguments_that_are_wrong_in_the_same_way_are_one_conflict():
    arguments = ", ".join(f"%x{i}: {VECTOR}" for i in range(40))
    text = function(arguments, *(f"%y{i} = stablehlo.add %x0, %x{i} : {VECTOR}" for i in range(1, 40)), returns="%x0")
    (told,) = conflicts(text, args={0: [2], "1-39": [3]}).diagnostics
    assert told.message.startswith("argument 1, dimension 0 is 3") and "likewise arguments 2-39" in str(told)


def test_the_error_can_be_sent_to_another_process():
    error = conflicts(TWO_FAULTS)
    assert pickle.loads(pickle.dumps(error)).diagnostics == error.diagnostics


def test_the_terminal_and_json_give_the_same_places(run, saved):
    file, broken = saved(TWO_FAULTS), saved("func.func @main() {\n  %0 = oops\n}", "broken.mlir")
    assert f"error: {file}:4:12: @main cannot run on any input\n" in run("check", file).err
    done = run("check", file, broken, saved(TILED, "fine.mlir"), "--json")
    data = json.loads(done.out)
    assert (done.status, done.err, data["version"]) == (2, "", 1)
    places = [(d["code"], d["file"], d["line"]) for d in data["diagnostics"]]
    assert places == [("conflict", str(file), 4), ("conflict", str(file), 8), ("input", str(broken), 2)]
    assert [checked["signature"] for checked in data["checked"]] == ["@main: (s0) -> (s0)"]


def test_a_forgotten_last_tile_fails_with_werror(run, saved):
    file = saved(WHOLE_TILES)
    done = run("check", file)
    assert done.status == 0 and done.out.endswith("; requires s0 % 16 == 0\n")
    assert done.err.startswith(f"warning: {file}:7:10: ") and "a multiple of 16" in done.err
    assert run("check", file, "--werror").status == 1
    assert run("check", file, "--werror", "--arg", "0=16*k").status == 0
    assert run("check", saved(TILED), "--werror").status == 0


def test_annotate_goes_on_and_an_unknown_size_has_one_name(run, saved):
    done = run("infer", saved(TWO_FAULTS), "--annotate")
    lines = done.out.splitlines()
    assert done.status == 1 and lines[2].endswith("// (s0 + 1)")
    name = lines[5].rpartition("// ")[2].strip("()")
    assert f"meets the sizes {name} + 1 and {name}" in done.err
    assert all(f"{name} is not known: my.op has no rule" in text for text in (done.out, done.err))


def test_unknown_sizes_are_numbered_alike_whichever_output_is_first():
    text = function(
        f"%r: {VECTOR}",
        '%x = "my.loop"() ({',
        f"^bb0(%inner: {VECTOR}):",
        f'  %y = "my.op"() : () -> {VECTOR}',
        '  "my.end"() : () -> ()',
        f"}}) : () -> {VECTOR}",
    )
    paged, listed = dimwise.load(text).infer(), dimwise.load(text).infer()
    paged.report()
    assert paged.annotate() == listed.annotate() and paged.to_dict() == listed.to_dict()
    with pytest.raises(dimwise.InputError, match="depends on run-time data"):
        listed.refine(sizes={"d0": 3})


@pytest.mark.parametrize("length", [8, 40])
def test_a_long_chain_shows_both_ends(length):
    arguments = ", ".join(f"%x{i}: {VECTOR}" for i in range(length + 1))
    links = [f"%l{i} = stablehlo.add %x{i}, %x{i + 1} : {VECTOR}" for i in range(length)]
    ends = (f"%e{n} = tensor.cast %x{i} : {VECTOR} to tensor<{n}xf32>" for i, n in ((0, 4), (length, 5)))
    (told,) = conflicts(function(arguments, next(ends), *links, next(ends), returns="%x0")).diagnostics
    assert (told.notes[0].line, told.notes[-1].line) == (2, length + 3)
    assert "more ops" in str(told) and len(str(told).splitlines()) < 25


def test_the_users_names_are_used_and_the_others_are_defined():
    text = function(f"%a: {VECTOR}, %b: {VECTOR}", concat("%r", "%a", "%b"), f'"my.op"(%r) : ({VECTOR}) -> ()')
    rules = ["my.op: [n] -> () where n <= 1024"]
    told = str(conflicts(text, args={0: "s", 1: [30]}, sizes={"s": 1000}, rules=rules))
    assert "breaks s + arg1.shape[0] <= 1024" in told
    told = str(conflicts(text, args={0: [1000], 1: [30]}, rules=rules))
    assert "breaks s0 + s1 <= 1024" in told and "where s0 = arg0.shape[0], s1 = arg1.shape[0]" in told


def test_the_numbers_of_a_jax_message_are_filled_in():
    assert "Division had remainder 8 when" in str(conflicts(UNET, args={0: (1, 72, 64, 3)}))
    assert "but found -88" in str(conflicts(TRANSFORMER, sizes={"s": 600}))
