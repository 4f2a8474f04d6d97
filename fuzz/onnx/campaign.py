"""From a seed to a verdict, for the family `onnx`."""

from __future__ import annotations

import traceback

import onnx

from fuzz.campaign import STEPS, Verdict
from fuzz.formulas import Fault
from fuzz.onnx.graphs import generate
from fuzz.onnx.oracle import Examination
from fuzz.oracle import Tally
from fuzz.timing import time_limit


def judge(seed: int, steps: int = STEPS, family: str | None = None) -> Verdict:
    proto, input_sets = generate(seed, steps)
    tally = Tally({"programs": 1, "programs that ran": 1, "ops": len(proto.graph.node)})
    try:
        with time_limit():
            examination = Examination(proto, exact=False, refuses=False)
            examination.run(input_sets, refines=2)
    except Fault as fault:
        return Verdict(seed, tally, fault)
    except Exception as error:
        return Verdict(seed, tally, Fault(f"crash: {type(error).__name__}", traceback.format_exc(-6)))
    tally += examination.tally
    if not any(node.op_type in ("Loop", "Scan") for node in proto.graph.node):
        tally.update({"closed sizes without loops": tally["closed sizes"], "sizes without loops": tally["sizes"]})
    return Verdict(seed, tally, None)


def report(seed: int, fault: Fault, steps: int = STEPS, family: str | None = None) -> str:
    comment = "".join(f"# {line}\n" for line in f"seed {seed}, {fault}".splitlines())
    return f"{onnx.printer.to_text(generate(seed, steps)[0])}\n{comment}"
