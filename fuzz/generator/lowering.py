"""Programs as MLIR's own passes leave them: bufferized, folded, inlined, or turned into blocks and jumps."""

from __future__ import annotations

import subprocess
from random import Random

from iree.compiler.tools.binaries import find_tool

BUFFERIZE = "one-shot-bufferize{allow-return-allocs-from-loops allow-unknown-ops}"
# In the order in which they run, each with the chance that it does.
_PASSES = {
    "inline": 0.2,
    BUFFERIZE: 0.4,
    "convert-linalg-to-loops": 0.3,
    "fold-memref-alias-ops,expand-strided-metadata": 0.3,
    "lower-affine": 0.5,
    "convert-scf-to-cf": 0.6,
    "canonicalize,cse": 0.4,
}


def after(text: str, passes: str) -> str | None:
    """None if a pass gives up. Some crash on some programs, so they run in a process of their own."""
    command = [find_tool("iree-opt"), "--allow-unregistered-dialect", "--mlir-disable-threading"]
    done = subprocess.run(
        [*command, f"--pass-pipeline=builtin.module({passes})"], input=text, text=True, capture_output=True
    )
    return None if done.returncode else done.stdout


def lowered(rng: Random, text: str) -> str:
    if "opaque.fork" in text:  # MLIR cannot know what it passes to a block, and may drop that block's arguments.
        return text
    for passes in [passes for passes, chance in _PASSES.items() if rng.random() < chance]:
        text = after(text, passes) or text
    return text
