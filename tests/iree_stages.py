"""A small model, and IREE's compiler to take it through its stages."""

import subprocess
from functools import cache

X, Y = "tensor<?x8xf32>", "tensor<?x?xf32>"

# The rows of %x and %y are joined and projected. The second result is their Gram matrix, less its first column.
MODEL = f"""
func.func @main(%x: {X}, %y: {X}, %w: tensor<8x8xf32>) -> ({X}, {Y}) {{
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %both = tensor.concat dim(0) %x, %y : ({X}, {X}) -> {X}
  %n = tensor.dim %both, %c0 : {X}
  %e = tensor.empty(%n) : {X}
  %z = linalg.fill ins(%zero : f32) outs(%e : {X}) -> {X}
  %h = linalg.matmul ins(%both, %w : {X}, tensor<8x8xf32>) outs(%z : {X}) -> {X}
  %et = tensor.empty(%n) : tensor<8x?xf32>
  %t = linalg.transpose ins(%h : {X}) outs(%et : tensor<8x?xf32>) permutation = [1, 0]
  %eg = tensor.empty(%n, %n) : {Y}
  %zg = linalg.fill ins(%zero : f32) outs(%eg : {Y}) -> {Y}
  %g = linalg.matmul ins(%h, %t : {X}, tensor<8x?xf32>) outs(%zg : {Y}) -> {Y}
  %m = arith.subi %n, %c1 : index
  %r = tensor.extract_slice %g[0, 1] [%n, %m] [1, 1] : {Y} to {Y}
  return %h, %r : {X}, {Y}
}}"""


@cache
def compile_to(stage, text=MODEL, *flags):
    """The finished process: the program is its `stdout`, and any dumps are its `stderr`."""
    from iree.compiler.tools.binaries import find_tool

    target = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=vmvx"]
    command = [find_tool("iree-compile"), "-", f"--compile-to={stage}", "--mlir-disable-threading", *target, *flags]
    return subprocess.run(command, input=text, capture_output=True, text=True, check=True, timeout=120)
