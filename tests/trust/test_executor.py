"""The executor that judges dimwise is itself compared with XLA, IREE and MLIR's passes."""

import ast
import os
import re
from pathlib import Path

import numpy as np
import pytest
from executors import run_iree, run_xla

import dimwise
import fuzz.executor
from fuzz.campaign import case_for
from fuzz.executor import Outcome, execute, leaves, read
from fuzz.generator.lowering import BUFFERIZE, after
from fuzz.oracle import same_effects, same_values

SAMPLE = int(os.environ.get("DIMWISE_SAMPLE", "1"))
_DTYPES = {"f32": np.float32, "i1": np.bool_, "i32": np.int32, "i64": np.int64, "index": np.int64}


INVENTED = re.compile(r"ruled|opaque")
BEYOND_XLA = ("?", "custom_call", "_dynamic_", "dynamic_pad", "dynamic_gather", "@recur", "call @main")
# Of a scatter's window that is partly out of bounds, the specification skips those elements and XLA the whole window.
BEYOND_XLA += ("update_window_dims",)


def typed(case, trial):
    types = case.module["main"].regions[0][0].types
    pairs = zip(types, trial.arguments, strict=True)
    return [np.asarray(given, _DTYPES[declared.element]) if declared.is_tensor else given for declared, given in pairs]


def legal(case):
    return [trial for trial in case.trials if trial.run.outcome is Outcome.COMPLETED and not trial.run.overflowed]


def assert_same(found, trial, seed):
    for theirs, ours in zip(found, leaves(trial.run.results), strict=True):
        assert theirs.shape == ours.shape, (seed, trial.inputs)
        np.testing.assert_allclose(
            theirs.astype(float), ours.astype(float), rtol=1e-5, err_msg=f"{seed} {trial.inputs}"
        )


def test_xla_computes_the_same():
    """XLA takes only static programs, so it gets the refined one, while the executor runs the original.

    It cannot return a tuple.
    """
    compared = 0
    for seed in range(40 * SAMPLE):
        case = case_for(seed, 4, "stablehlo")
        for trial in legal(case)[-1:]:
            if INVENTED.search(case.text) or any(t.members for t in case.module["main"]["function_type"]):
                continue
            shapes = {i: given for i, given in enumerate(trial.inputs) if isinstance(given, tuple)}
            text = str(dimwise.load(case.text).infer().refine(shapes))
            if not any(word in text for word in BEYOND_XLA):
                assert_same(run_xla(text, *typed(case, trial)), trial, seed)
                compared += 1
    print(f"compared {compared} programs with XLA")
    assert compared >= 15 * SAMPLE


# IREE takes no unranked tensors, witnesses or recursion, and its VMVX backend loses elements in a pack with a dynamic tile.
# It may also overwrite a `forall`'s shared tensor that is still in use.
BEYOND_IREE = re.compile(r"tensor<\*|shape\.|inner_tiles = \[[^]]*%|forall|@recur|call @main|ruled|opaque")


def test_iree_computes_the_same():
    """IREE gets the original. Where it cannot compile or run a valid program there is no verdict."""
    from iree.compiler import CompilerToolError

    compared = 0
    for seed in range(50 * SAMPLE):
        case = case_for(seed, 3, "upstream")
        trials = [t for t in legal(case) if not any(0 in shape for view in t.run.views for _, _, shape in view)]
        if trials and not BEYOND_IREE.search(case.text):
            try:
                found = run_iree(case.text, *typed(case, trials[-1]))
            except (CompilerToolError, IndexError):
                continue
            assert_same(found, trials[-1], seed)
            compared += 1
    print(f"compared {compared} programs with IREE")
    assert compared >= 4 * SAMPLE


@pytest.mark.parametrize(
    ("family", "passes"),
    [
        (
            "upstream",
            BUFFERIZE,
        ),
        ("memory", "fold-memref-alias-ops,expand-strided-metadata,lower-affine"),
    ],
)
def test_mlir_passes_keep_what_it_computes(family, passes):
    """Neither compiler takes memrefs. These passes put tensor ops in terms of them, and views in terms of addresses."""
    compared = 0
    for seed in range(40 * SAMPLE):
        case = case_for(seed, 4, family)
        text = after(case.text, passes)
        if text is None:
            continue
        lowered = read(text)
        for trial in legal(case):
            run = execute(lowered, trial.arguments)
            if run.outcome is not Outcome.TOO_LARGE:
                assert run.outcome is Outcome.COMPLETED, (seed, trial.inputs, run.why)
                assert same_values(run.results, trial.run.results) and same_effects(run, trial.run), (
                    seed,
                    trial.inputs,
                )
                compared += 1
    print(f"compared {compared} runs after {passes}")
    assert compared >= 20 * SAMPLE


PROGRAM = """func.func @main(%a: tensor<?xf32>, %b: tensor<?x2xf32>, %go: i1) -> tensor<3xf32> {
  cf.assert %go, "go"
  %0 = tensor.collapse_shape %b [[0, 1]] : tensor<?x2xf32> into tensor<?xf32>
  %1 = arith.addf %a, %0 : tensor<?xf32>
  %2 = tensor.extract_slice %1[1] [3] [1] : tensor<?xf32> to tensor<3xf32>
  %3 = tensor.cast %1 : tensor<?xf32> to tensor<4xf32>
  return %2 : tensor<3xf32>
}"""


@pytest.mark.parametrize(
    ("a", "b", "go", "outcome", "why"),
    [
        (4, (2, 2), 1, Outcome.COMPLETED, ""),
        (4, (1, 4), 1, Outcome.REJECTED, ""),
        (4, (2, 2), 0, Outcome.CHECK_FAILED, "line 2"),
        (3, (2, 2), 1, Outcome.UNDEFINED, "line 4"),
        (2, (1, 2), 1, Outcome.UNDEFINED, "line 5"),
        (6, (3, 2), 1, Outcome.UNDEFINED, "line 6"),
    ],
)
def test_it_tells_how_a_run_ends(a, b, go, outcome, why):
    run = execute(read(PROGRAM), [np.ones(a), np.ones(b), go])
    assert run.outcome is outcome and run.why.startswith(why)


def test_it_imports_nothing_of_dimwise():
    for path in Path(fuzz.executor.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert "dimwise" not in ast.unparse(node)
                assert "fuzz" not in ast.unparse(node).replace("fuzz.executor", "")
