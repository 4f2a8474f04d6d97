"""How much is found out about branches, loops, blocks and calls, and what `refine` makes of them."""

import itertools
import re

import numpy as np
import pytest
from executors import run_iree
from support import infer, refine, results_at

import dimwise

T = "tensor<?xf32>"


def program(body, others=""):
    """%x and %y have the sizes %a and %b. The body defines %r."""
    return f"""func.func @main(%x: {T}, %y: {T}) -> {T} {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %c4 = arith.constant 4 : index
      %a = tensor.dim %x, %c0 : {T}
      %b = tensor.dim %y, %c0 : {T}
      {body}
      return %r : {T}
    }}
    {others}"""


def joined(a, b):
    return f"tensor.concat dim(0) {a}, {b} : ({T}, {T}) -> {T}"


def four(name, source):
    return (
        f"%{name}4 = tensor.cast {source} : {T} to tensor<4xf32>\n%{name} = tensor.cast %{name}4 : tensor<4xf32> to {T}"
    )


def for_(body, bounds="%c0 to %b step %c1"):
    return f"%r = scf.for %i = {bounds} iter_args(%t = %x) -> {T} {{ {body}\n scf.yield %n : {T} }}"


def while_(test):
    return f"""%w:2 = scf.while (%i = %c0, %t = %x) : (index, {T}) -> (index, {T}) {{
      %size = tensor.dim %t, %c0 : {T}
      %go = {test}
      scf.condition(%go) %i, %t : index, {T}
    }} do {{
    ^bb0(%j: index, %u: {T}):
      %two = tensor.empty(%c2) : {T}
      %n = {joined("%u", "%two")}
      %k = arith.addi %j, %c1 : index
      scf.yield %k, %n : index, {T}
    }}
    %r = arith.negf %w#1 : {T}"""


def if_(test, then, otherwise):
    return f"""%p = arith.cmpi {test} : index
    %r = scf.if %p -> {T} {{ {then}\n scf.yield %n : {T} }} else {{ {otherwise}\n scf.yield %n : {T} }}"""


KEEP, GROW = f"%n = arith.negf %t : {T}", f"%n = {joined('%t', '%y')}"
X, Y = f"%n = arith.negf %x : {T}", f"%n = arith.negf %y : {T}"

# The size of the result, or None for sizes at which the program cannot run.
EXACT = {
    "for keeps": (for_(KEEP), lambda a, b: a),
    "for grows": (for_(GROW), lambda a, b: a + b * b),
    "for strides": (for_(GROW, "%c1 to %a step %c2"), lambda a, b: a + b * len(range(1, a, 2))),
    "for steps by a size": (for_(GROW, "%c0 to %a step %b"), lambda a, b: a + b * len(range(0, a, b)) if b else None),
    "for unsigned": (for_(GROW).replace("scf.for", "scf.for unsigned"), lambda a, b: a + b * b),
    "for resets": (for_(Y), lambda a, b: b or a),
    "for needs, if it runs": (for_(four("n", "%t")), lambda a, b: a if a == 4 or b == 0 else None),
    "for indexes": (
        for_(f"%e = tensor.extract_slice %x[%i] [1] [1] : {T} to tensor<1xf32>\n{KEEP}"),
        lambda a, b: a if b <= a else None,
    ),
    "for counts": (
        f"""%sum = scf.for %i = %c0 to %a step %c1 iter_args(%s = %c1) -> index {{
          %n = arith.addi %s, %b : index
          scf.yield %n : index
        }}
        %r = tensor.empty(%sum) : {T}""",
        lambda a, b: 1 + a * b,
    ),
    "for in for": (
        for_(f"""%n = scf.for %j = %c0 to %a step %c1 iter_args(%u = %t) -> {T} {{
          %m = {joined("%u", "%y")}
          scf.yield %m : {T}
        }}"""),
        lambda a, b: a + a * b * b,
    ),
    "affine.for": (
        f"%r = affine.for %i = 1 to %b step 2 iter_args(%t = %x) -> {T} {{ {GROW}\n affine.yield %n : {T} }}",
        lambda a, b: a + b * (b // 2),
    ),
    "while counts": (while_("arith.cmpi slt, %i, %b : index"), lambda a, b: a + 2 * b),
    "while counts to": (while_("arith.cmpi ne, %i, %b : index"), lambda a, b: a + 2 * b),
    "while fills": (while_("arith.cmpi slt, %size, %b : index"), lambda a, b: a + 2 * len(range(a, b, 2))),
    "if picks": (if_("slt, %a, %c2", X, Y), lambda a, b: a if a < 2 else b),
    "if needs, in one branch": (if_("eq, %b, %c1", four("n", "%x"), X), lambda a, b: a if a == 4 or b != 1 else None),
    "if needs, in both": (if_("eq, %b, %c1", four("n", "%x"), four("n", "%x")), lambda a, b: 4 if a == 4 else None),
    "if asks again": (
        if_("slt, %a, %b", f"%n = scf.if %p -> {T} {{ scf.yield %x : {T} }} else {{ scf.yield %y : {T} }}", X),
        lambda a, b: a,
    ),
    "affine.if": (
        f"""%r = affine.if affine_set<()[s0, s1] : (s0 - s1 - 1 >= 0)>()[%a, %b] -> {T} {{
          affine.yield %x : {T} }} else {{ affine.yield %y : {T} }}""",
        max,
    ),
    "index_switch": (
        f"""%r = scf.index_switch %b -> {T}
        case 3 {{ scf.yield %y : {T} }}
        case 1 {{ %n = {joined("%x", "%x")}\n scf.yield %n : {T} }}
        default {{ scf.yield %x : {T} }}""",
        lambda a, b: {3: b, 1: 2 * a}.get(b, a),
    ),
    "forall": (
        f"""%r = scf.forall (%i) = (0) to (%a) step (2) shared_outs(%out = %y) -> {T} {{
          %left = affine.min affine_map<(d0)[s0] -> (2, s0 - d0)>(%i)[%a]
          %tile = tensor.extract_slice %x[%i] [%left] [1] : {T} to {T}
          scf.forall.in_parallel {{ tensor.parallel_insert_slice %tile into %out[%i] [%left] [1] : {T} into {T} }}
        }}""",
        lambda a, b: b if a <= b else None,
    ),
    "parallel": (
        f"""%zero = arith.constant 0.0 : f32
        %sum = scf.parallel (%i) = (%c0) to (%b) step (%c1) init (%zero) -> f32 {{
          %one = tensor.extract_slice %x[%i] [1] [1] : {T} to tensor<1xf32>
          %e = tensor.extract %one[%c0] : tensor<1xf32>
          scf.reduce(%e : f32) {{ ^bb0(%p: f32, %q: f32): %s = arith.addf %p, %q : f32\n scf.reduce.return %s : f32 }}
        }}
        %r = tensor.splat %sum[%a] : {T}""",
        lambda a, b: a if b <= a else None,
    ),
    "affine.parallel": (
        f"""%buffer = memref.alloc(%a) : memref<?xindex>
        affine.parallel (%i) = (0) to (symbol(%b)) {{ affine.store %i, %buffer[%i + 1] : memref<?xindex> }}
        %r = arith.negf %x : {T}""",
        lambda a, b: a if b < a or b == 0 else None,
    ),
    "blocks": (
        f"""%p = arith.cmpi slt, %a, %b : index
        cf.cond_br %p, ^longer, ^end(%x : {T})
        ^longer: %n = {joined("%x", "%y")}
        cf.br ^end(%n : {T})
        ^end(%r: {T}):""",
        lambda a, b: a + b if a < b else a,
    ),
    "switch": (
        f"""%flag = arith.index_cast %b : index to i32
        cf.switch %flag : i32, [default: ^end(%x : {T}), 2: ^end(%y : {T}), 3: ^never]
        ^never: ub.unreachable
        ^end(%r: {T}):""",
        lambda a, b: {2: b, 3: None}.get(b, a),
    ),
    "a cycle keeps": (
        f"""cf.br ^head(%c0, %x : index, {T})
        ^head(%i: index, %r: {T}): %go = arith.cmpi slt, %i, %b : index
        cf.cond_br %go, ^body, ^end
        ^body: %n = arith.negf %r : {T}
        %j = arith.addi %i, %c1 : index
        cf.br ^head(%j, %n : index, {T})
        ^end:""",
        lambda a, b: a,
    ),
    "assert": (
        f'%p = arith.cmpi ne, %a, %b : index\ncf.assert %p, "same"\n%r = arith.negf %x : {T}',
        lambda a, b: a if a != b else None,
    ),
}
SIZES = list(itertools.product(range(6), repeat=2))


@pytest.mark.parametrize("name", EXACT)
def test_the_formula_and_the_requirements_are_exact(name):
    body, expected = EXACT[name]
    function = infer(program(body))
    for a, b in SIZES:
        assert results_at(function, (a,), (b,)) == (None if expected(a, b) is None else [(expected(a, b),)]), (a, b)


@pytest.mark.parametrize("name", EXACT)
def test_refining_gives_a_valid_program_with_that_result(name):
    body, expected = EXACT[name]
    analysis = dimwise.load(program(body)).infer()
    for a, b in [(4, 0), (4, 1), (4, 4), (0, 2), (1, 3), (5, 2)]:
        if expected(a, b) is not None:
            assert f"-> tensor<{expected(a, b)}xf32> {{" in str(analysis.refine(args={0: (a,), 1: (b,)}))
            for partly in ({0: (a,)}, {1: (b,)}):
                function = infer(str(analysis.refine(args=partly)))
                assert results_at(function, (a,), (b,)) == [(expected(a, b),)], partly


@pytest.mark.parametrize(
    "name", ["for keeps", "if picks", "affine.if", "index_switch", "blocks", "switch", "a cycle keeps", "assert"]
)
def test_nothing_dynamic_and_no_settled_branch_is_left(name):
    static = refine(program(EXACT[name][0]), {0: (4,), 1: (2,)})
    assert "?" not in static
    assert not re.search(r"\.if|switch|assert|cast", static)


def test_a_loop_with_no_trip_goes():
    assert "scf.for" not in refine(program(for_(four("n", "%t"))), {0: (3,), 1: (0,)})


def test_a_refined_loop_runs():
    text = program(for_(f"%n = arith.addf %t, %x : {T}"))
    x = np.arange(3, dtype=np.float32)
    np.testing.assert_array_equal(run_iree(refine(text, {0: (3,), 1: (4,)}), x, np.zeros(4, np.float32))[0], 5 * x)


@pytest.mark.parametrize("step", ["%c2", "%b"])
def test_a_loop_variable_lies_in_its_range(step):
    body = f"""%low = arith.cmpi sge, %i, %c1 : index
      %high = arith.cmpi slt, %i, %a : index
      %inside = arith.andi %low, %high : i1
      cf.assert %inside, "outside"
      {KEEP}"""
    assert "cf.assert" not in refine(program(for_(body, f"%c1 to %a step {step}")))
    assert "cf.assert" in refine(program(for_(body, f"%c1 to %b step {step}")))


def test_a_size_that_doubles_is_left_open():
    assert results_at(infer(program(for_(f"%n = {joined('%t', '%t')}"))), (3,), (2,)) == [(None,)]


@pytest.mark.parametrize("grows", [False, True])
def test_nested_loops_do_not_multiply_the_work(grows):
    """The work is linear in the depth, with one more pass for each level at which a size turns out to vary."""

    def steps(depth):
        body = f"%n{depth} = " + (joined(f"%t{depth}", "%y") if grows else f"arith.negf %t{depth} : {T}")
        for level in reversed(range(depth)):
            body = f"""%n{level} = scf.for %i{level} = %c0 to %b step %c1 iter_args(%t{level + 1} = %t{level}) -> {T} {{
              {body}
              scf.yield %n{level + 1} : {T}
            }}"""
        analysis = dimwise.load(program(body.replace("%t0)", "%x)").replace("%n0 ", "%r "))).infer()
        assert results_at(analysis.to_dict()["functions"]["main"], (1,), (2,)) == [(1 + grows * 2 ** (depth + 1),)]
        return analysis._signatures[0].solution.steps

    assert steps(10) <= (4 if grows else 2) * steps(5)


def test_branches_on_data_give_what_they_agree_on():
    text = """func.func @main(%p: i1, %x: tensor<?x?xf32>, %y: tensor<?x?xf32>) -> tensor<?x?xf32> {
      %r = scf.if %p -> tensor<?x?xf32> { scf.yield %x : tensor<?x?xf32> } else { scf.yield %y : tensor<?x?xf32> }
      return %r : tensor<?x?xf32>
    }"""
    assert results_at(infer(text), (), (2, 3), (2, 5)) == [(2, None)]
    assert "-> tensor<2x?xf32> {" in refine(text, {1: (2, 3), 2: (2, 5)})


def test_what_follows_a_cycle_speaks_only_of_its_last_trip():
    text = program(f"""cf.br ^head(%x : {T})
      ^head(%t: {T}): %size = tensor.dim %t, %c0 : {T}
      %done = arith.cmpi sge, %size, %c4 : index
      cf.cond_br %done, ^end, ^body
      ^body: {GROW}
      cf.br ^head(%n : {T})
      ^end: {four("r", "%t")}""")
    assert results_at(infer(text), (1,), (1,)) == [(4,)]
    assert re.search(r"\^bb1\(%\d+: tensor<\?xf32>\)", refine(text, {0: (1,), 1: (1,)}))


def test_a_cast_before_a_branch_suits_both_ways():
    text = program(f"""%p = arith.cmpi eq, %a, %c4 : index
      cf.cond_br %p, ^four(%x : {T}), ^end(%y : {T})
      ^four(%t: {T}): {KEEP}
      cf.br ^end(%n : {T})
      ^end(%r: {T}):""")
    assert results_at(infer(refine(text)), (3,), (2,)) == [(2,)]


def test_a_cycle_with_two_entries_is_sound():
    text = program(f"""%p = arith.cmpi slt, %a, %b : index
      cf.cond_br %p, ^one(%x : {T}), ^two(%y : {T})
      ^one(%t: {T}): {GROW}
      cf.br ^two(%n : {T})
      ^two(%r: {T}): %again = "my.coin"() : () -> i1
      cf.cond_br %again, ^one(%r : {T}), ^end
      ^end:""")
    assert results_at(infer(text), (1,), (2,)) == [(None,)]
    assert f"-> {T}" in refine(text, {0: (1,), 1: (2,)})


HALVE = f"""%half = arith.divui %a, %c2 : index
  %less = tensor.empty(%half) : {T}
  %n = func.call @main(%less, %y) : ({T}, {T}) -> {T}"""


def test_recursion_ends_and_is_followed_at_known_sizes():
    text = program(if_("sgt, %a, %c2", HALVE, X))
    function = infer(text)
    assert results_at(function, (2,), (1,)) == [(2,)]
    assert results_at(function, (40,), (1,)) == [(None,)]
    assert "?" not in refine(text, {0: (40,), 1: (1,)})
    assert results_at(infer(refine(text, {1: (1,)})), (1,), (1,)) == [(1,)]


def test_recursion_with_no_end():
    text = program(f"%n = {joined('%x', '%y')}\n%r = func.call @main(%n, %y) : ({T}, {T}) -> {T}")
    assert results_at(infer(text, args={0: (1,), 1: (1,)}), (1,), (1,)) == [(None,)]


def test_an_unranked_value_passes_through_loops_and_branches():
    u = "tensor<*xf32>"
    text = f"""func.func @main(%x: {u}, %n: index, %p: i1) -> {u} {{
      %c1 = arith.constant 1 : index
      %r = scf.for %i = %c1 to %n step %c1 iter_args(%t = %x) -> {u} {{
        %next = scf.if %p -> {u} {{ %m = math.exp %t : {u}\n scf.yield %m : {u} }} else {{ scf.yield %x : {u} }}
        scf.yield %next : {u}
      }}
      return %r : {u}
    }}"""
    assert infer(text)["results"] == [None]
    assert infer(text, args={0: "b, 3"})["results"] == [["b", "3"]]
    assert "*" not in refine(text, {0: (2, 3)})
