"""Every part of an op without a rule survives every rewrite."""

import pytest

import dimwise

T = "tensor<?xf32>"
# `%b` gets a static type, and `%n` becomes a constant, so whatever uses them has to be rewritten.
START = f"""func.func private @twice(%x: {T}) -> {T} {{
  %y = stablehlo.add %x, %x : {T}
  return %y : {T}
}}
func.func @main(%a: {T}) -> {T} {{
  %b = stablehlo.abs %a : {T}
  %c0 = arith.constant 0 : index
  %n = tensor.dim %b, %c0 : {T}
"""
BODIES = {
    "a jump with a region": f"""
      "my.try"(%b)[^next] ({{
        %m = tensor.dim %a, %c0 : {T}
        %t = func.call @twice(%b) : ({T}) -> {T}
        "my.effect"(%t, %n, %m) {{k = 1}} : ({T}, index, index) -> ()
        "my.yield"(%b) : ({T}) -> ()
      }}, {{}}) : ({T}) -> ()
    ^next:
      return %b : {T}""",
    "a jump with results": f"""
      %r:2 = "my.invoke"(%n)[^ok, ^failed] <{{p = 1}}> : (index) -> ({T}, i32)
    ^ok:
      %s = stablehlo.add %r#0, %b : {T}
      "my.effect"(%r#1) : (i32) -> ()
      return %s : {T}
    ^failed(%e: {T}):
      return %b : {T}""",
    "a last op with a region": f"""
      "my.finish"(%b) ({{
        "my.effect"(%b, %n) : ({T}, index) -> ()
      }}) : ({T}) -> ()""",
    "a graph": f"""
      "my.graph"() ({{
        %x = stablehlo.add %y, %b : {T}
        "my.node"(%y, %k) ({{
          "my.effect"(%z) : ({T}) -> ()
        }}) : ({T}, index) -> ()
        %y = stablehlo.abs %b : {T}
        %k = tensor.dim %b, %c0 : {T}
        %z = "my.delay"(%z, %x) : ({T}, {T}) -> {T}
      }}) : () -> ()
      return %b : {T}""",
    "a cycle of known ops in a graph": f"""
      %g = "my.graph"() ({{
        %x = stablehlo.add %y, %b : {T}
        %y = func.call @twice(%x) : ({T}) -> {T}
        %i = arith.addi %j, %n : index
        %j = arith.addi %i, %c0 : index
        %e = tensor.empty(%j) : {T}
        "my.yield"(%y, %e) : ({T}, {T}) -> ()
      }}, {{}}) : () -> {T}
      return %g : {T}""",
    "a block that no branch reaches": f"""
      "my.try"() ({{
        cf.br ^end(%b : {T})
      ^handler(%e: {T}):
        "my.effect"(%b, %n) : ({T}, index) -> ()
        cf.br ^end(%e : {T})
      ^end(%v: {T}):
        "my.yield"(%v) : ({T}) -> ()
      }}) : () -> ()
      return %b : {T}""",
}
REWRITES = {
    "refine": lambda program: program.infer().refine(args={0: (3,)}),
    "refine nothing": lambda program: program.infer().refine(),
    "simplify": lambda program: program.infer().simplify(),
    "simplify at a size": lambda program: program.infer(args={0: (3,)}).simplify(),
}


def unknown_ops(program):
    ops = (op for op in program._document.module.root.walk() if op.name.startswith("my."))
    return [
        (op.key, len(op.successors), [[block.types for block in region[:2]] for region in op.regions]) for op in ops
    ]


@pytest.mark.parametrize("rewrite", REWRITES)
@pytest.mark.parametrize("body", BODIES)
def test_every_part_survives(body, rewrite):
    program = dimwise.load(f"{START}{BODIES[body]}\n}}")
    assert unknown_ops(dimwise.load(str(REWRITES[rewrite](program)))) == unknown_ops(program) != []


@pytest.mark.parametrize("rewrite", REWRITES)
def test_the_body_of_a_function_may_be_a_graph(rewrite):
    program = dimwise.load(f"""ml_program.subgraph @main(%a: {T}) -> {T} {{
      "my.effect"(%b, %x) : ({T}, {T}) -> ()
      %x = tensor.cast %y : {T} to {T}
      %y = tensor.cast %x : {T} to {T}
      %b = stablehlo.abs %a : {T}
      ml_program.output %b : {T}
    }}""")
    assert unknown_ops(dimwise.load(str(REWRITES[rewrite](program)))) == unknown_ops(program) != []
