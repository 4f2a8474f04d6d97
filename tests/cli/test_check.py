import pytest
from support import TRANSFORMER, UNET

HALVED_AND_DOUBLED = """func.func @main(%x: tensor<?xf32>, %half: tensor<?xf32>) -> tensor<?xf32> {
  %both = stablehlo.concatenate %half, %half, dim = 0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32> loc("net.py":7:4)
  %sum = stablehlo.add %x, %both : tensor<?xf32> loc("net.py":8:4)
  return %sum : tensor<?xf32>
}"""
NEVER = """func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>, %a: tensor<4xf32>, %b: tensor<5xf32>) {
  %0 = stablehlo.add %x, %a : (tensor<?xf32>, tensor<4xf32>) -> tensor<?xf32>
  %1 = stablehlo.negate %y : tensor<?xf32>
  %2 = stablehlo.multiply %x, %1 : tensor<?xf32>
  %3 = stablehlo.subtract %y, %b : (tensor<?xf32>, tensor<5xf32>) -> tensor<?xf32>
  return
}"""
CAST_TO_ONE = """func.func @main(%x: tensor<?x?xf32>) -> tensor<?x1xf32> {
  %y = tensor.cast %x : tensor<?x?xf32> to tensor<?x1xf32>
  return %y : tensor<?x1xf32>
}"""


def test_no_conflict_is_one_line(run):
    done = run("check", TRANSFORMER)
    assert (done.status, done.err) == (0, "")
    assert (
        done.out
        == f"{TRANSFORMER}: no conflict; @main: (b, s), (b, s) -> (b, s, 1000); requires b >= 1, 1 <= s <= 512\n"
    )


@pytest.mark.parametrize(
    ("model", "flags", "headline", "nearest"),
    [
        (UNET, ["--arg", "0=1,72,64,3"], "argument 0 (image), dimension 1 is 72, but must be a multiple of 16", "64 or 80"),
        (UNET, ["--arg", "0=1,64,9,3"], "argument 0 (image), dimension 2 is 9, but must be a multiple of 16", "16"),
        (TRANSFORMER, ["--set", "s=100000"], "argument 0 (tokens), dimension 1 is 100000, which breaks s <= 512", "512"),
        (TRANSFORMER, ["--arg", "0=2,600", "--arg", "1=2,600"], "is 600, which breaks s <= 512", "512"),
        (TRANSFORMER, ["--set", "b=0"], "argument 0 (tokens), dimension 0 is 0, which breaks b >= 1", "1"),
        (TRANSFORMER, ["--arg", "0=2,7", "--arg", "1=2,8"], "argument 1 (mask), dimension 1 is 8, but must be s, as argument 0 (tokens), dimension 1 is 7", "7"),
    ],
)  # fmt: skip
def test_a_refused_size_names_the_argument_the_condition_and_the_nearest(run, model, flags, headline, nearest):
    done = run("check", model, *flags)
    lines = done.err.splitlines()
    assert done.status == 1 and len(lines) < 25
    assert lines[0].endswith(headline)
    assert "@shape_assertion" in done.err
    assert lines[-1] == f"  nearest legal size: {nearest}"


def test_the_python_line_is_given_where_locations_were_kept(run, saved):
    done = run("check", saved(HALVED_AND_DOUBLED), "--arg", "0=7")
    assert "argument 0, dimension 0 is 7, but must be a multiple of 2" in done.err
    assert "stablehlo.add at net.py:8" in done.err and "nearest legal size: 6 or 8" in done.err


def test_ops_that_clash_with_each_other_are_all_shown(run, saved):
    done = run("check", saved(NEVER))
    assert done.status == 1 and "cannot run on any input" in done.err
    cited = [line.split()[0] for line in done.err.splitlines() if " at " in line]
    assert cited == ["stablehlo.add", "stablehlo.multiply", "stablehlo.subtract"]
    assert "2 | %0 = stablehlo.add %x, %a" in done.err


def test_a_forced_size_is_a_warning_unless_the_user_declared_it_free(run, saved):
    file = saved(CAST_TO_ONE)
    warned, declared = run("check", file), run("check", file, "--arg", "0=b,s")
    assert warned.status == 0 and "argument 0, dimension 1 is declared ? but must be 1" in warned.err
    assert declared.status == 1 and "s was declared free, but must be 1" in declared.err
    assert all(f"tensor.cast at {file}:2" in done.err for done in (warned, declared))
    assert run("check", file, "--arg", "0=b,1").err == ""


def test_many_files_give_the_worst_status_and_all_are_checked(run, saved):
    done = run("check", saved(NEVER), UNET, "missing.mlir", TRANSFORMER)
    assert done.status == 2
    assert [line.split(":")[0] for line in done.out.splitlines()] == [str(UNET), str(TRANSFORMER)]
    assert "cannot run on any input" in done.err and "cannot read missing.mlir" in done.err


def test_each_set_of_sizes_is_checked(run):
    done = run("check", TRANSFORMER, "--set", "s=512,513")
    assert done.status == 1 and "at s=512: no conflict" in done.out and "at s=513: argument 0" in done.err
