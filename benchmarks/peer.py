"""StableHLO's C++ refinement, text in and text out. Run as `peer.py FILE OUT B,S...`."""

import sys
from pathlib import Path

from jaxlib.mlir import ir, passmanager
from jaxlib.mlir._mlir_libs import _chlo, _jax_mlir_ext, _stablehlo

PASSES = (
    "builtin.module(stablehlo-refine-arguments{{types={types}}},stablehlo-refine-shapes,"
    "func.func(stablehlo-canonicalize-dynamism,stablehlo-check-shape-assertions))"
)


def main(file: str, output: str, *size_sets: str) -> None:
    _stablehlo.register_stablehlo_passes()
    registry = ir.DialectRegistry()
    _jax_mlir_ext.register_dialects(registry)
    context = ir.Context(load_on_create_dialects=[])
    context.append_dialect_registry(registry)
    _stablehlo.register_dialect(context)
    _chlo.register_dialect(context)
    with context:
        module = ir.Module.parseFile(file)
        entry = next(op for op in module.body.operations if op.attributes["sym_name"].value == "main")
        declared = ",".join(map(str, entry.attributes["function_type"].value.inputs))
        for sizes in size_sets:
            copy = module.operation.clone(ip=False) if len(size_sets) > 1 else module.operation
            types = declared.replace("?x?", sizes.replace(",", "x"))
            passmanager.PassManager.parse(PASSES.format(types=types)).run(copy)
            Path(output).write_text(copy.get_asm(assume_verified=True))


if __name__ == "__main__":
    main(*sys.argv[1:])
