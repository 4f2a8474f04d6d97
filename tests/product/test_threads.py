"""The library in threads, which race and may have small stacks. What may race on import or crash gets a new process."""

import gc
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import dimwise
from dimwise.runtime import room_to_work

T = "tensor<?xf32>"
RACE = """
import gc, sys, threading, warnings
from concurrent.futures import ThreadPoolExecutor
import dimwise

T = "tensor<?xf32>"
OPS = ["stablehlo.add", "arith.addf", "stablehlo.multiply", "arith.mulf"] * 2
together = threading.Barrier(len(OPS))

def work(op):
    together.wait()
    program = dimwise.load(f"func.func @main(%a: {T}, %b: {T}) -> {T} {{ %c = {op} %a, %b : {T} return %c : {T} }}")
    try:
        return f"accepted: {program.infer(args={0: (3,), 1: (4,)}).warnings}"
    except dimwise.ShapeError:
        pass
    for n in range(2000, 2010):
        # Equal formulas are one object, whichever thread made it.
        analysis = program.infer(args={0: ["a"]}, assume=[f"a % {n} == 0"])
        function = analysis.to_dict()["functions"]["main"]
        assert function["results"][0] == function["arguments"][0] == function["arguments"][1], function
        assert "?" not in str(program.infer().refine(args={0: (n,)}))
    analysis.simplify(), analysis.costs(), program.infer().reify()
    return "refused"

before = sys.getrecursionlimit(), gc.isenabled(), list(warnings.filters)
sys.setswitchinterval(1e-5)
print(*set(ThreadPoolExecutor(len(OPS)).map(work, OPS)))
assert before == (sys.getrecursionlimit(), gc.isenabled(), warnings.filters)
"""
ON_A_SMALL_STACK = """
import sys, threading
from concurrent.futures import ThreadPoolExecutor
import dimwise

def work(text):
    analysis = dimwise.load(text).infer()
    str(analysis), analysis.to_dict(), analysis.annotate(), analysis.costs().to_dict(), analysis.report()
    str(analysis.simplify()), str(analysis.reify())
    return str(analysis.refine(args={0: (3,)}))

shallow, deep = sys.stdin.read().split("// -----")
work(shallow)  # Imports need more stack than the work does.
threading.stack_size(96 << 10)
print(ThreadPoolExecutor().submit(work, deep).result())
"""


def python(script, text=""):
    done = subprocess.run([sys.executable, "-c", script], input=text, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_threads_that_start_together_all_find_a_conflict():
    assert python(RACE) == "refused\n"


def test_threads_may_share_an_analysis():
    analysis = dimwise.load(calls(2)).infer()
    formula, interval = analysis.costs().result_bytes, sys.getswitchinterval()
    (size,) = analysis.value("%b").shape

    def ask(n):
        refined = f"-> tensor<{n}xf32>" in str(analysis.refine(args={0: (n,)}))
        return refined, str(analysis), formula(s0=n) // n, size(s0=n) - n, size.value, analysis.proves(size >= 1)

    expected = ask(1)
    sys.setswitchinterval(1e-6)
    try:
        assert set(ThreadPoolExecutor(4).map(ask, range(2, 80))) == {expected}
    finally:
        sys.setswitchinterval(interval)


def test_the_recursion_limit_stays_raised_until_the_last_thread_leaves():
    before, inside, leave = sys.getrecursionlimit(), threading.Event(), threading.Event()

    def first():
        with room_to_work():
            inside.set()
            leave.wait()

    (thread := threading.Thread(target=first)).start()
    inside.wait()
    with room_to_work():
        raised = sys.getrecursionlimit()
        leave.set()
        thread.join()
        assert sys.getrecursionlimit() == raised > 100_000
    assert sys.getrecursionlimit() == before and gc.isenabled()


def calls(depth):
    last = f"""%c0 = arith.constant 0 : index
      %first = tensor.extract %a[%c0] : {T}
      %b = math.absf %a : {T}"""
    steps = [*(f"%b = func.call @f{i + 1}(%a) : ({T}) -> {T}" for i in range(depth)), last]
    names = ["@main", *(f"private @f{i + 1}" for i in range(depth))]
    return "\n".join(
        f"func.func {name}(%a: {T}) -> {T} {{\n{step}\nreturn %b : {T}\n}}"
        for name, step in zip(names, steps, strict=True)
    )


def regions(depth):
    lines = [f"%r{i} = scf.execute_region -> {T} {{" for i in range(depth)] + [f"%r{depth} = math.absf %a : {T}"]
    lines += [f"scf.yield %r{i} : {T}\n}}" for i in range(depth, 0, -1)]
    return "\n".join([f"func.func @main(%a: {T}) -> {T} {{", *lines, f"return %r0 : {T}\n}}"])


@pytest.mark.parametrize(("program", "depth"), [(calls, 1200), (regions, 500)])
def test_depth_takes_no_c_stack(program, depth):
    refined = python(ON_A_SMALL_STACK, f"{program(2)}\n// -----\n{program(depth)}")
    assert "@main(%arg0: tensor<3xf32>) -> tensor<3xf32>" in refined


def test_calls_past_the_limit_are_refused():
    with pytest.raises(dimwise.InputError, match="calls nest more than 5000 deep"):
        dimwise.load(calls(5001)).infer()
