"""The globals in which torch-mlir keeps a random seed. A load has the sizes that its type gives."""

from __future__ import annotations

from dimwise.rules.registry import declare

declare(["ml_program.global_load_const"])
declare(["ml_program.global_load", "ml_program.global_store"], pure=False)
