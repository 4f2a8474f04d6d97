import os
import random
import re
import signal
import subprocess
import sys

import pytest
from support import TRANSFORMER

import dimwise

COMMAND = [sys.executable, "-m", "dimwise"]


def test_full_refinement_leaves_no_shape_work(run):
    done = run("refine", TRANSFORMER, "--set", "b=8", "--set", "s=8")
    assert (done.status, done.err) == (0, "")
    assert "tensor<8x8x1000xf32>" in done.out and '"models.py":' in done.out
    assert not any(word in done.out for word in ("tensor<?", "x?", "dynamic_", "shape_assertion", "get_dimension_size"))


def test_partial_refinement_keeps_the_open_assertions_and_says_why(run):
    done = run("refine", TRANSFORMER, "--set", "b=8")
    assert "-> (tensor<8x?x1000xf32>" in done.out
    assert "s + 512" in done.out and "dimension variable 'b'" not in done.out
    assert "stayed dynamic" in done.err and "s (arg0.shape[1]) was not given" in done.err
    again = dimwise.load(done.out).infer().to_dict()["functions"]["main"]
    assert again["requires"] == ["s >= 1", "s <= 512"] and again["arguments"][:2] == [["8", "s"], ["8", "s"]]


def test_many_sizes_in_one_call(run, tmp_path):
    done = run("refine", TRANSFORMER, "--set", "b=1,8", "--set", "s=16,513", "-o", tmp_path / "m_{b}_{s}.mlir")
    assert done.status == 1 and "at b=1, s=513" in done.err and "at b=8, s=513" in done.err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m_1_16.mlir", "m_8_16.mlir"]
    assert (tmp_path / "m_8_16.mlir").read_text() == run("refine", TRANSFORMER, "--set", "b=8,s=16").out


@pytest.mark.parametrize(("output", "cause"), [("m.mlir", "model_{b}.mlir"), ("m_{n}.mlir", "gives no n")])
def test_many_sizes_need_a_file_each(run, tmp_path, output, cause):
    done = run("refine", TRANSFORMER, "--set", "b=1,8", "-o", tmp_path / output)
    assert done.status == 2 and cause in done.err and not list(tmp_path.iterdir())


def test_a_conflict_leaves_the_output_as_it_was(run, tmp_path):
    output = tmp_path / "out.mlir"
    output.write_text("precious")
    assert run("refine", TRANSFORMER, "--set", "s=513", "-o", output).status == 1
    assert output.read_text() == "precious"


@pytest.mark.parametrize(("name", "flags"), [("m.mlirbc", []), ("m.bin", ["--format", "portable"])])
def test_binary_output_loads_again(run, tmp_path, name, flags):
    assert run("refine", TRANSFORMER, "--set", "b=2,s=3", "-o", tmp_path / name, *flags).status == 0
    assert (tmp_path / name).read_bytes().startswith(b"ML\xefR")
    assert "-> (2, 3, 1000)" in run("infer", tmp_path / name).out


def test_standard_input():
    done = subprocess.run([*COMMAND, "infer", "-"], input=TRANSFORMER.read_bytes(), capture_output=True)
    assert done.returncode == 0 and b"1 <= s <= 512" in done.stdout


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*COMMAND, "refine", TRANSFORMER, "--set", "b=1,s=1"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_is_told():
    with open("/dev/full", "wb") as full:
        done = subprocess.run([*COMMAND, "infer", TRANSFORMER], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2 and done.stderr == b"error: cannot write the output: No space left on device\n"


def test_an_interrupt_leaves_only_whole_files(tmp_path):
    sizes = ",".join(map(str, range(1, 5000)))
    # A test runner in the background passes on an ignored SIGINT, which a terminal does not.
    script = (
        "import signal, dimwise.cli; signal.signal(signal.SIGINT, signal.default_int_handler); dimwise.cli.script()"
    )
    flags = ["refine", TRANSFORMER, "--set", f"b={sizes}", "--set", "s=4", "-o", tmp_path / "{b}.mlir"]
    child = subprocess.Popen([sys.executable, "-c", script, *flags], stderr=subprocess.PIPE)
    while not (tmp_path / "2.mlir").exists():
        with pytest.raises(subprocess.TimeoutExpired):
            child.wait(0.01)
    child.send_signal(signal.SIGINT)
    assert (child.communicate(timeout=120)[1], child.returncode) == (b"", 130)
    for path in tmp_path.iterdir():
        assert f"-> ({path.stem}, 4, 1000)" in str(dimwise.load(path).infer())


def test_a_terminal_gets_a_progress_bar(tmp_path):
    import pty
    import termios

    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    subprocess.run(
        [*COMMAND, "refine", TRANSFORMER, "--set", "b=1,2,s=4", "-o", tmp_path / "{b}.mlir"], stderr=theirs, check=True
    )
    assert b"0/2" in os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)


def test_help_loads_no_host():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "dimwise", "--help"], capture_output=True, text=True
    )
    assert done.returncode == 0 and "refine" in done.stdout and "dimwise.cli.parser" in done.stderr
    assert not any(name in done.stderr for name in ("iree", "jax", "xdsl", "numpy", "dimwise.engine"))


WITH_WORKERS = (
    "import sys; from dimwise.cli import refine, script, workers\n"
    "refine._WORTH_WORKERS, workers.cores = float(sys.argv.pop(1)), lambda: 3\n"
    "script()"
)
DYING = """
import multiprocessing, os, dimwise
@dimwise.rule("stablehlo.get_dimension_size")
def size(op, facts):
    if multiprocessing.parent_process():
        open(__file__ + ".died", "w").close()
        os._exit(1)
    facts.contents(op.result, [op.operand[op.int("dimension")]])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")
@pytest.mark.parametrize("dying", [False, True])
def test_workers_write_the_same_files_and_messages(tmp_path, dying):
    (tmp_path / "rules.py").write_text(DYING)

    def refined(worth_workers):
        (folder := tmp_path / worth_workers).mkdir()
        flags = ["--set", "b=1,4", "--set", "s=3,600,70", "-o", folder / "{b}_{s}.mlir"]
        flags += ["--rules", tmp_path / "rules.py"] * dying
        command = [sys.executable, "-c", WITH_WORKERS, worth_workers, "refine", TRANSFORMER, *flags]
        done = subprocess.run(command, capture_output=True, text=True)
        return done.returncode, done.stderr, {file.name: file.read_text() for file in folder.iterdir()}

    status, told, files = refined("0")
    assert (status, told, files) == refined("inf")
    assert status == 1 and told.index("at b=1, s=600") < told.index("at b=4, s=600") and len(files) == 4
    assert (tmp_path / "rules.py.died").exists() == dying


def test_workers_write_the_weights(tmp_path):
    weights = [random.Random(seed).randbytes(20_000).hex().upper() for seed in range(3)]
    constants = "".join(f'%{i} = arith.constant dense<"0x{w}"> : tensor<5000xf32>\n' for i, w in enumerate(weights))
    types = ", ".join(["tensor<5000xf32>"] * 3)
    text = f"func.func @main(%x: tensor<?xf32>) -> ({types}) {{\n{constants}return %0, %1, %2 : {types}\n}}"
    (tmp_path / "model.mlir").write_text(text)
    flags = ["--arg", "0=n", "--set", "n=1,2,3,4,5", "-o", tmp_path / "{n}.mlir"]
    subprocess.run([sys.executable, "-c", WITH_WORKERS, "0", "refine", tmp_path / "model.mlir", *flags], check=True)
    for n in range(1, 6):
        assert re.findall(r'"0x(\w+)"', (tmp_path / f"{n}.mlir").read_text()) == weights


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")
def test_an_interrupt_while_the_workers_start_is_not_lost(tmp_path):
    (tmp_path / "rules.py").write_text(
        "import os, signal\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGINT))\n"
        "RULES = ['my.op: [n] -> [n]']\n"
    )
    flags = ["--set", "b=1,2,3,4", "--set", "s=3", "-o", tmp_path / "{b}.mlir", "--rules", tmp_path / "rules.py"]
    command = [sys.executable, "-c", WITH_WORKERS, "0", "refine", TRANSFORMER, *flags]
    done = subprocess.run(command, capture_output=True, timeout=120)
    assert (done.returncode, done.stderr) == (130, b"")
