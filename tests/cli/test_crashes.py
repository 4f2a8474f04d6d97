"""A crash inside MLIR ends in a message, and a stopped command leaves no process behind."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import dimwise

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the command is supervised on Linux only")

COMMAND = [sys.executable, "-m", "dimwise"]
PLAIN = {name: value for name, value in os.environ.items() if name != "DIMWISE_DEBUG"}
TRANSFORMER = Path(__file__).parents[2] / "examples" / "transformer.mlir"
# MLIR itself needs a large stack to write such a file.
WRITE_DEEP_BYTECODE = """
import os, sys, threading
from dimwise.hosts import bindings
def write():
    ir, context = bindings.iree()
    module = ir.Module.parse('"my.op"() ({' * 60_000 + '}) : () -> ()' * 60_000, context)
    with open(sys.argv[1], "wb") as file:
        module.operation.write_bytecode(file)
    os._exit(0)
threading.stack_size(1 << 30)
threading.Thread(target=write).start()
"""


@pytest.fixture(scope="module")
def deep(tmp_path_factory):
    path = tmp_path_factory.mktemp("deep") / "deep.mlirbc"
    subprocess.run([sys.executable, "-c", WRITE_DEEP_BYTECODE, path], check=True)
    return path


def command(*arguments):
    return subprocess.run([*COMMAND, *arguments], capture_output=True, text=True, env=PLAIN)


def test_the_command_reports_a_crash(deep, tmp_path):
    (tmp_path / "out").write_text("old")
    done = command("refine", deep, "-o", tmp_path / "out")
    assert done.returncode == 2 and done.stderr.startswith(f"error: {deep}: MLIR crashed (Segmentation fault)")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_check_names_the_file_and_goes_on(deep):
    done = command("check", TRANSFORMER, deep, TRANSFORMER)
    assert (done.returncode, done.stdout.count("no conflict")) == (2, 2)
    assert [line.split(": ")[1] for line in done.stderr.splitlines()] == [str(deep)]


def test_load_raises_an_error(deep):
    for source in (deep, deep.read_bytes()):
        with pytest.raises(dimwise.InputError, match="MLIR crashed"):
            dimwise.load(source)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_stopping_the_command_stops_its_work(number, tmp_path):
    (tmp_path / "rules.py").write_text("import time\nprint('working', flush=True)\ntime.sleep(600)\n")
    started = subprocess.Popen(
        [*COMMAND, "infer", TRANSFORMER, "--rules", tmp_path / "rules.py"], stdout=subprocess.PIPE, env=PLAIN
    )
    assert started.stdout.readline() == b"working\n"
    started.send_signal(number)
    # The pipe ends only when no process holds it.
    assert (started.communicate(timeout=120)[0], started.returncode) == (b"", -number)


def test_closed_standard_streams_do_no_harm(tmp_path):
    closing = ["sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh"]
    done = subprocess.run(
        [*closing, *COMMAND, "refine", TRANSFORMER, "--set", "b=8", "-o", tmp_path / "out"], env=PLAIN
    )
    assert done.returncode == 0 and "tensor<8x?x1000xf32>" in (tmp_path / "out").read_text()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL])
def test_stopping_check_stops_its_workers(number, tmp_path):
    (tmp_path / "rules.py").write_text(
        "import time, dimwise\n@dimwise.rule('my.op')\ndef slow(op, facts):\n"
        "    print('working', flush=True)\n    time.sleep(100)\n    print('done', flush=True)\n"
    )
    (tmp_path / "m.mlir").write_text('func.func @main() {\n"my.op"() : () -> ()\nreturn\n}')
    files = [tmp_path / "m.mlir"] * 3
    started = subprocess.Popen(
        [*COMMAND, "check", *files, "--rules", tmp_path / "rules.py"],
        stdout=subprocess.PIPE,
        env=PLAIN,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    assert started.stdout.readline().startswith(b"working")
    started.send_signal(number)
    assert b"done" not in started.communicate(timeout=90)[0]
    assert started.returncode == (130 if number == signal.SIGINT else -number)


@pytest.mark.parametrize(("flags", "status"), [([], 0), (["--set", "nope=1"], 2)])
def test_a_full_standard_error_does_not_change_the_status(flags, status, tmp_path):
    (tmp_path / "m.mlir").write_text('func.func @main() {\n%0 = "my.op"() : () -> tensor<?xf32>\nreturn\n}')
    with open("/dev/full", "w") as full:
        done = subprocess.run([*COMMAND, "infer", tmp_path / "m.mlir", *flags], stderr=full, env=PLAIN)
    assert done.returncode == status
