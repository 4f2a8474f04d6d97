"""torch-mlir's C++ shape refinement in IREE, text in and text out. Run as `torch_peer.py FILE OUT TYPE...`."""

import sys
from pathlib import Path

from iree.compiler import ir, passmanager


def main(file: str, output: str, *static_types: str) -> None:
    with ir.Context(), ir.Location.unknown(), Path(output).open("wb") as stream:
        module = ir.Module.parseFile(file)
        entry = next(op for op in module.body.operations if op.attributes["sym_name"].value == "main")
        block, types = entry.regions[0].blocks[0], list(map(ir.Type.parse, static_types))
        # As `torch-adjust-calling-conventions` does, each argument is cast back to the type that its users know.
        with ir.InsertionPoint.at_block_begin(block):
            for argument, static in zip(block.arguments, types, strict=True):
                cast = ir.Operation.create("torch.tensor_static_info_cast", [argument.type], [argument])
                argument.replace_all_uses_except(cast.result, cast)
                argument.set_type(static)
        results = entry.attributes["function_type"].value.results
        entry.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(types, results))
        passmanager.PassManager.parse("builtin.module(torch-shape-refinement-pipeline)").run(module.operation)
        module.operation.print(file=stream, binary=True, assume_verified=True, enable_debug_info=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
