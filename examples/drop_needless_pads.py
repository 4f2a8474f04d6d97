"""A pass on MLIR's Python bindings that asks dimwise which pads add nothing, and removes them.

    python examples/drop_needless_pads.py

Tiling pads each dimension up to a multiple of the tile. Below, the rows are a multiple already, since they come from a
reshape. No folder sees that, as the amount is computed at run time.
"""

from iree.compiler import ir

import dimwise

PROGRAM = """
#to_tile = affine_map<()[n] -> ((n ceildiv 16) * 16 - n)>
func.func @main(%heads: tensor<?x32x?xf32>, %zero: f32) -> tensor<?x?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %flat = tensor.collapse_shape %heads [[0, 1], [2]] : tensor<?x32x?xf32> into tensor<?x?xf32>
  %rows = tensor.dim %flat, %c0 : tensor<?x?xf32>
  %more_rows = affine.apply #to_tile()[%rows]
  %tall = tensor.pad %flat low[0, 0] high[%more_rows, 0] {
  ^bb0(%i: index, %j: index):
    tensor.yield %zero : f32
  } : tensor<?x?xf32> to tensor<?x?xf32>
  %columns = tensor.dim %tall, %c1 : tensor<?x?xf32>
  %more_columns = affine.apply #to_tile()[%columns]
  %wide = tensor.pad %tall low[0, 0] high[0, %more_columns] {
  ^bb0(%i: index, %j: index):
    tensor.yield %zero : f32
  } : tensor<?x?xf32> to tensor<?x?xf32>
  return %wide : tensor<?x?xf32>
}
"""


def ops_in(op):
    for region in op.regions:
        for block in region.blocks:
            for inner in block.operations:
                yield inner.operation
                yield from ops_in(inner.operation)


def adds_nothing(pad, analysis):
    source, *computed = pad.operands
    written = [
        *ir.DenseI64ArrayAttr(pad.attributes["static_low"]),
        *ir.DenseI64ArrayAttr(pad.attributes["static_high"]),
    ]
    return (
        source.type == pad.result.type
        and "nofold" not in pad.attributes
        and all(amount == 0 or ir.ShapedType.is_dynamic_size(amount) for amount in written)
        and all(analysis.proves(analysis.value(amount).elements == (0,)) for amount in computed)
    )


def drop_needless_pads(module, **assumptions):
    """Rewrites `main` in place, and returns how many pads went. `assumptions` are those of `Program.infer`."""
    analysis = dimwise.load(module).infer("main", **assumptions)
    main = ir.SymbolTable(module.operation)["main"]
    # Every question comes first: the analysis is of the module as it was loaded.
    needless = [op for op in ops_in(main) if op.name == "tensor.pad" and adds_nothing(op, analysis)]
    for pad in reversed(needless):
        pad.result.replace_all_uses_with(pad.operands[0])
        pad.erase()
    return len(needless)


if __name__ == "__main__":
    with ir.Context():
        module = ir.Module.parse(PROGRAM)
        print(f"// pads dropped: {drop_needless_pads(module)}\n{module}")
