"""A large file gives the same answer, whether a helper process parses it or the command itself."""

import os
import signal
import subprocess
import sys

import pytest

from dimwise.hosts.helper import WORTHWHILE

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or len(os.sched_getaffinity(0)) < 2, reason="a helper needs Linux and two cores"
)

# The command, which also notes each parse of the input that it makes itself, and any process that it leaves.
SPY = """
import os, sys
from dimwise import cli
from dimwise.hosts.mlir import MlirHost
notes, parse = open(sys.argv[1], "w"), MlirHost._parse_source
MlirHost._parse_source = lambda *given: notes.write("parsed") and parse(*given)
status = cli._run(sys.argv[2:], may_fork=True)
notes.write(open(f"/proc/self/task/{os.getpid()}/children").read())
notes.close()
sys.exit(status)
"""
STEP = "  %{0} = stablehlo.add %{1}, %x : tensor<?x4xf32>{2}\n"


def program(first="", after_each="", count=3000):
    steps = "".join(STEP.format(i + 1, i, after_each) for i in range(count))
    return (
        f"// {'.' * WORTHWHILE.start}\n"
        "func.func @main(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {\n"
        f"  {first}\n  %0 = stablehlo.abs %x : tensor<?x4xf32>\n{steps}  return %{count} : tensor<?x4xf32>\n}}\n"
    )


def constant(literal):
    return f'"my.keep"() {{value = {literal} : tensor<2000xi8>}} : () -> ()'


def helped(tmp_path, *arguments):
    notes = tmp_path / "notes"
    done = subprocess.run([sys.executable, "-c", SPY, notes, *arguments], capture_output=True, text=True)
    return (done.returncode, done.stdout, done.stderr), notes.read_text()


CASES = {
    "plain": (program(), 0, ""),
    "locations": (program(after_each=' loc("größe.py":1:2)'), 0, ""),
    "locations in standard input": (program(after_each=' loc("-":1:2)'), 0, ""),
    "an attribute of many lines": (program('"my.op"() {a = #my.rows<' + "1,\n" * 200_000 + "1>} : () -> ()"), 0, ""),
    "a weight in hexadecimal": (program(constant(f'dense<"0x{"0102" * 1000}">')), 0, "parsed"),
    "a weight as a list": (program(constant(f"dense<{[1, 2] * 1000}>")), 0, "parsed"),
    "a byte-order mark": ("\ufeff" + program(), 0, "parsed"),
    "an op that does not verify": (program("%y = stablehlo.reshape %x : (tensor<?x4xf32>) -> i32"), 2, "parsed"),
    "nesting past the limit": (program('"my.op"() ({' * 100_000), 2, ""),
}


@pytest.mark.parametrize("case", CASES)
def test_the_answer_is_the_same(case, run, tmp_path):
    text, status, own_parses = CASES[case]
    (file := tmp_path / "model.mlir").write_text(text, encoding="utf-8")
    arguments = "refine", file, "--arg", "0=3,4"
    alone = run(*arguments)
    assert alone.status == status
    assert helped(tmp_path, *arguments) == ((status, alone.out, alone.err), own_parses)


def test_the_helper_ends_with_a_command_that_never_reads_the_file(saved, tmp_path):
    (status, _, error), notes = helped(tmp_path, "refine", saved(program()), "--set", "b")
    assert (status, notes) == (2, "") and "--set" in error


def with_a_helper_that(works, then, file):
    script = f"""
import os, pathlib, signal, sys, time
import dimwise
from dimwise.hosts import helper
helper._print = lambda host, path, pipe: {works}
with helper.helping_with(path := pathlib.Path(sys.argv[1])):
    {then}
"""
    return subprocess.run([sys.executable, "-c", script, file], capture_output=True, text=True, timeout=120)


def test_a_helper_that_dies_is_not_believed(saved):
    empty_module = b'"builtin.module"() ({\n}) : () -> ()\n'
    works, then = f"os.write(pipe, {empty_module!r})", "print(*dimwise.load(path).infer().entries)"
    assert with_a_helper_that(works, then, saved(program())).stdout == "main\n"


def test_a_killed_command_leaves_no_helper(saved):
    # Standard output ends only when no process holds it.
    works = "(os.write(pipe, b'.'), time.sleep(60), print('still here', flush=True))"
    then = "helper.helpers[path]._pipe.read(1), os.kill(os.getpid(), signal.SIGKILL)"
    done = with_a_helper_that(works, then, saved(program()))
    assert (done.returncode, done.stdout, done.stderr) == (-signal.SIGKILL, "", "")
