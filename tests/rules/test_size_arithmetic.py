"""Integer ops, against MLIR's own constant folder."""

import itertools
import random

import numpy as np
import pytest
from executors import run_iree
from iree.compiler import ir, passmanager
from support import infer, refine, results_at

import dimwise
from dimwise.algebra import evaluate, holds, unfold_quotients
from dimwise.engine.run import solve
from dimwise.results.inputs import Input
from dimwise.results.records import Mode

ARITH = """addi subi muli divsi divui floordivsi ceildivsi ceildivui remsi remui maxsi maxui minsi minui
    andi ori xori shli shrsi shrui""".split()  # noqa: SIM905
INDEX = "add sub mul divs divu floordivs ceildivs ceildivu rems remu maxs maxu mins minu and or xor shl shrs".split()  # noqa: SIM905
PREDICATES = ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]
WITHOUT_FORMULA = ("andi", "ori", "xori", "shli", "shrsi", "shrui")


def steps(kind):
    """Each op on %a and %b, with the type of its result."""
    return [(f"arith.{name} %a, %b : {kind}", kind) for name in ARITH] + [
        (f"arith.cmpi {predicate}, %a, %b : {kind}", "i1") for predicate in PREDICATES
    ]


def folded(step, result, kind, pairs):
    """What MLIR makes of the step for each pair of operands. None where it does not fold, or gives poison."""
    functions = [
        f"""func.func @f{i}() -> {result} {{
          %a = arith.constant {a} : {kind}
          %b = arith.constant {b} : {kind}
          %r = {step}
          return %r : {result}
        }}"""
        for i, (a, b) in enumerate(pairs)
    ]
    with ir.Context() as context:
        context.load_all_available_dialects()
        context.enable_multithreading(False)
        module = ir.Module.parse("\n".join(functions))
        passmanager.PassManager.parse("builtin.module(canonicalize)").run(module.operation)
        last = [list(function.regions[0].blocks[0].operations)[-1].operands[0].owner for function in module.body]
        values = [op.attributes["value"].value if op.name.endswith(".constant") else None for op in last]
    return [value if value is None or result != "i1" else int(bool(value)) for value in values]


def analysed(text):
    """The value returned for two scalar arguments, as a function of them. It gives None where nothing is claimed."""
    solution = dimwise.load(text).infer()._signatures[0].solution
    solution = solve(solution.problem, solution.assumptions, Mode.TRACE)
    contents = solution.frame.results[0].contents

    def at(*arguments):
        values = {solution.problem.inputs.symbols[Input(i, None)]: value for i, value in enumerate(arguments)}
        if contents is None or not contents[0].symbols <= values.keys():
            return None
        assert all(holds(fact.condition, values) for fact in solution.trace), "an input that runs is refused"
        return evaluate(unfold_quotients(contents[0]), values)

    return at


def on_arguments(step, result, kind, prelude=None):
    head = f"(%a: {kind}, %b: {kind})" if prelude is None else "(%x: i8, %y: i8)"
    return analysed(f"func.func @main{head} -> {result} {{ {prelude or ''}\n %r = {step}\n return %r : {result} }}")


def on_constants(step, result, kind, pairs):
    body = [
        f"%a{i} = arith.constant {a} : {kind}\n%b{i} = arith.constant {b} : {kind}\n"
        f"%r{i} = {step.replace('%a', f'%a{i}').replace('%b', f'%b{i}')}"
        for i, (a, b) in enumerate(pairs)
    ]
    names, types = ", ".join(f"%r{i}" for i in range(len(pairs))), ", ".join([result] * len(pairs))
    text = f"func.func @main() -> ({types}) {{ {chr(10).join(body)}\n return {names} : {types} }}"
    return [
        value.constant and value.constant[0]
        for value in dimwise.load(text).infer()._signatures[0].solution.frame.results
    ]


def operand_pairs(kind):
    if kind == "i1":
        return list(itertools.product((0, 1), repeat=2))
    if kind in ("i2", "i3"):
        half = 1 << (int(kind[1:]) - 1)
        return list(itertools.product(range(-half, half), repeat=2))
    rng = random.Random(kind)
    values = [-9, -4, -1, 0, 1, 2, 3, 7, 12] + ([-128, -100, 100, 127] if kind == "i8" else [])
    return rng.sample(list(itertools.product(values, repeat=2)), 40)


def defined(step, result, kind):
    pairs = [(a, b) for a, b in operand_pairs(kind) if b or not ("div" in step or "rem" in step)]
    if "sh" in step:
        pairs = [(a, b) for a, b in pairs if 0 <= b < (32 if kind == "index" else int(kind[1:]))]
    return [
        (pair, value) for pair, value in zip(pairs, folded(step, result, kind, pairs), strict=True) if value is not None
    ]


@pytest.mark.parametrize("kind", ["i1", "i2", "i3", "i8", "i32", "index"])
def test_arith_on_constants_and_on_symbols(kind):
    prelude = "%a = arith.trunci %x : i8 to i1\n%b = arith.trunci %y : i8 to i1" if kind == "i1" else None
    for step, result in steps(kind):
        cases = defined(step, result, kind)
        assert cases or kind == "i1", step
        if cases:
            assert on_constants(step, result, kind, [pair for pair, _ in cases]) == [v for _, v in cases], step
        formula = on_arguments(step, result, kind, prelude)
        for pair, value in cases:
            found = formula(*pair)
            assert found == value or (found is None and any(name in step for name in WITHOUT_FORMULA)), (step, pair)


@pytest.mark.parametrize("kind", ["i32", "i64"])
def test_arith_on_constants_at_the_ends_of_the_range(kind):
    width = int(kind[1:])
    ends = [-(1 << (width - 1)), 1 - (1 << (width - 1)), -1, 1, 31, (1 << (width - 1)) - 1]
    for step, result in steps(kind):
        pairs = [(a, b) for a in ends for b in ends if not step.startswith("arith.sh") or 0 <= b < width]
        cases = [case for case in zip(pairs, folded(step, result, kind, pairs), strict=True) if case[1] is not None]
        assert on_constants(step, result, kind, [pair for pair, _ in cases]) == [v for _, v in cases], step


@pytest.mark.parametrize(
    "step",
    [
        "addi %a, %b overflow<nsw, nuw>",
        "muli %a, %b overflow<nsw>",
        "subi %a, %b overflow<nuw>",
        "divsi %a, %b exact",
        "divui %a, %b exact",
    ],
)
def test_a_flag_that_only_makes_poison_refuses_nothing(step):
    step = f"arith.{step} : i3"
    formula, cases = on_arguments(step, "i3", "i3"), defined(step, "i3", "i3")
    assert [formula(*pair) for pair, _ in cases] == [value for _, value in cases]
    assert all(formula(a, b) is not None for a, b in operand_pairs("i3") if b)


@pytest.mark.parametrize("container", ["vector", "tensor"])
def test_arith_on_several_elements_at_once(container):
    for step, result in steps("i3"):
        cases = defined(step, result, "i3")
        firsts, seconds = ([pair[i] for pair, _ in cases] for i in (0, 1))
        given, wanted = (f"{container}<{len(cases)}x{element}>" for element in ("i3", result))
        text = f"""func.func @main() -> {wanted} {{
          %a = arith.constant dense<{firsts}> : {given}
          %b = arith.constant dense<{seconds}> : {given}
          %r = {step.replace("i3", given)}
          return %r : {wanted}
        }}"""
        [found] = dimwise.load(text).infer()._signatures[0].solution.frame.results
        assert found.constant == [value for _, value in cases], step


def test_the_index_dialect():
    compared = [(f"index.cmp {predicate}(%a, %b)", "i1") for predicate in PREDICATES]
    for step, result in [(f"index.{name} %a, %b", "index") for name in [*INDEX, "shru"]] + compared:
        cases = defined(step, result, "index")
        assert cases, step
        assert on_constants(step, result, "index", [pair for pair, _ in cases]) == [v for _, v in cases], step


@pytest.mark.parametrize("name", WITHOUT_FORMULA)
def test_bitwise_ops_with_one_constant(name):
    for constant in (0, 1, 3, 7) if name.startswith("sh") else (0, -1, 7, -8, 5, 24, -128, -7):
        pairs = [(a, constant) for a in (-128, -9, -1, 0, 5, 127)]
        step = f"arith.{name} %a, %b : i8"
        prelude = f"%a = arith.addi %x, %y : i8\n%b = arith.constant {constant} : i8"
        formula = on_arguments(step, "i8", "i8", prelude)
        found = [formula(a, 0) for a, _ in pairs]
        assert found == folded(step, "i8", "i8", pairs), constant


@pytest.mark.parametrize(
    ("step", "kind", "result"),
    [
        ("arith.extsi %a : i8 to i32", "i8", "i32"),
        ("arith.extui %a : i8 to i32", "i8", "i32"),
        ("arith.extsi %a : i1 to i8", "i1", "i8"),
        ("arith.extui %a : i1 to i8", "i1", "i8"),
        ("arith.trunci %a : i8 to i3", "i8", "i3"),
        ("arith.trunci %a : i32 to i1", "i32", "i1"),
        ("arith.index_cast %a : i8 to index", "i8", "index"),
        ("arith.index_castui %a : i8 to index", "i8", "index"),
        ("arith.index_cast %a : index to i4", "index", "i4"),
        ("index.casts %a : i3 to index", "i3", "index"),
        ("index.castu %a : i3 to index", "i3", "index"),
        ("arith.bitcast %a : i3 to i3", "i3", "i3"),
        ("math.absi %a : i2", "i2", "i2"),
        ("math.ctlz %a : i2", "i2", "i2"),
        ("math.absi %a : i8", "i8", "i8"),
        ("math.ctlz %a : i8", "i8", "i8"),
        ("math.cttz %a : i8", "i8", "i8"),
        ("math.ctpop %a : i8", "i8", "i8"),
        ("affine.apply affine_map<(d0)[s0] -> (d0 ceildiv 4 + s0 mod 3 - d0 floordiv 2)>(%a)[%b]", "index", "index"),
        ("affine.min affine_map<(d0)[s0] -> (d0 - s0, 4)>(%a)[%b]", "index", "index"),
        ("affine.max affine_map<(d0)[s0] -> (d0 * 2, s0, 1)>(%a)[%b]", "index", "index"),
        ("affine.linearize_index [%a, %b] by (5, 3) : index", "index", "index"),
        ("shape.add %a, %b : index, index -> index", "index", "index"),
    ],
)
def test_other_integer_ops(step, kind, result):
    cases = defined(step, result, kind)
    assert cases
    assert on_constants(step, result, kind, [pair for pair, _ in cases]) == [value for _, value in cases]
    if kind != "i1" and "math.ct" not in step:
        formula = on_arguments(step, result, kind)
        assert [formula(*pair) for pair, _ in cases] == [value for _, value in cases]


@pytest.mark.parametrize("name", ["addui_extended", "subui_extended", "mului_extended", "mulsi_extended"])
def test_extended_ops(name):
    second = "i1" if name.startswith(("add", "sub")) else "i8"
    types = "i8, i1" if second == "i1" else "i8"
    for index, result in enumerate(("i8", second)):
        pairs = operand_pairs("i8")[:12]
        step = f"arith.select %t, %e#{index}, %e#{index} : {result}"
        setup = f"arith.constant true\n%e:2 = arith.{name} %a, %b : {types}\n%r = {step}"
        for a, b in pairs:
            text = (
                f"func.func @main() -> {result} {{ %a = arith.constant {a} : i8\n%b = arith.constant {b} : i8\n"
                f"%t = {setup}\nreturn %r : {result} }}"
            )
            with ir.Context():
                module = ir.Module.parse(text)
                passmanager.PassManager.parse("builtin.module(canonicalize)").run(module.operation)
                expected = int(module.body.operations[0].regions[0].blocks[0].operations[0].attributes["value"].value)
            assert analysed(text)() == expected, (a, b)


def sized(body):
    return infer(on_sizes(body))


def on_sizes(body):
    return f"""func.func @main(%x: tensor<?x?xf32>) -> tensor<?xf32> {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %b = tensor.dim %x, %c0 : tensor<?x?xf32>
      %s = tensor.dim %x, %c1 : tensor<?x?xf32>
      {body}
      %r = tensor.empty(%n) : tensor<?xf32>
      return %r : tensor<?xf32>
    }}"""


@pytest.mark.parametrize("name", ["divsi", "divui", "floordivsi", "ceildivsi", "ceildivui"])
def test_a_divisor_is_not_zero_and_so_cancels(name):
    function = sized(f"%p = arith.muli %b, %s : index\n%n = arith.{name} %p, %s : index")
    assert function["results"] == [[function["arguments"][0][0]]]
    assert results_at(function, (3, 0)) is None
    assert results_at(function, (0, 2)) == [(0,)]


def test_a_size_passes_through_f64():
    function = sized("""%i = arith.index_cast %b : index to i64
      %f = arith.sitofp %i : i64 to f64
      %three = arith.constant 3.0 : f64
      %q = arith.divf %f, %three : f64
      %up = math.ceil %q : f64
      %whole = arith.fptosi %up : f64 to i64
      %n = arith.index_cast %whole : i64 to index""")
    assert [results_at(function, (b, 1))[0][0] for b in range(8)] == [0, 1, 1, 1, 2, 2, 2, 3]


@pytest.mark.parametrize("kind", ["f32", "f64"])
@pytest.mark.parametrize("name", ["mulf", "divf", "addf"])
@pytest.mark.parametrize("factor", [2.0, 1.5, 0.7, 3.0])
def test_a_size_scaled_in_floats_is_rounded_as_numpy_does(kind, name, factor):
    text = on_sizes(f"""%i = arith.index_cast %b : index to i64
      %f = arith.sitofp %i : i64 to {kind}
      %factor = arith.constant {factor} : {kind}
      %scaled = arith.{name} %f, %factor : {kind}
      %down = math.floor %scaled : {kind}
      %whole = arith.fptosi %down : {kind} to i64
      %n = arith.index_cast %whole : i64 to index""")
    function, real = infer(text), np.float32 if kind == "f32" else np.float64
    for size in (0, 1, 10, 21, 90, 1001, 2**23 + 1, 2**24 + 1, 2**24 + 3):
        expected = int({"mulf": np.multiply, "divf": np.divide, "addf": np.add}[name](real(size), real(factor)))
        [(found,)] = results_at(function, (size, 1))
        assert found == expected or (found is None and (factor == 0.7 or size > 2**20)), size
        assert infer(text, args={0: (size, 1)})["results"] == [[str(expected)]]


@pytest.mark.parametrize(("flags", "size"), [("nnan,ninf", 1), ("arcp", None), ("fast", None)])
def test_a_quotient_that_a_compiler_may_round_otherwise_is_unknown(flags, size):
    assert np.floor(49.0 * (1 / 49.0)) == 0
    text = on_sizes(f"""%i = arith.index_cast %b : index to i64
      %f = arith.sitofp %i : i64 to f64
      %step = arith.constant 49.0 : f64
      %q = arith.divf %f, %step fastmath<{flags}> : f64
      %whole = arith.fptosi %q : f64 to i64
      %n = arith.index_cast %whole : i64 to index""")
    assert results_at(infer(text), (49, 1)) == [(size,)]
    assert results_at(infer(text, args={0: (49, 1)}), (49, 1)) == [(size,)]


def signs_in_a_loop(factor):
    """Each element says whether its position times the factor is negative in 32 bits."""
    return f"""func.func @main(%x: tensor<?xi32>) -> tensor<?xi32> {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %zero = arith.constant 0 : i32
      %factor = arith.constant {factor} : i32
      %n = tensor.dim %x, %c0 : tensor<?xi32>
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%so_far = %x) -> tensor<?xi32> {{
        %position = arith.index_cast %i : index to i32
        %hash = arith.muli %position, %factor : i32
        %negative = arith.cmpi slt, %hash, %zero : i32
        %bit = arith.extui %negative : i1 to i32
        %next = tensor.insert %bit into %so_far[%i] : tensor<?xi32>
        scf.yield %next : tensor<?xi32>
      }}
      return %r : tensor<?xi32>
    }}"""


def test_a_hash_of_a_loop_index_wraps():
    analysis = dimwise.load(signs_in_a_loop(1103515245)).infer()
    expected = (np.arange(8, dtype=np.int32) * np.int32(1103515245) < 0).tolist()
    assert any(expected)
    for rewritten in (analysis.refine(args={0: (8,)}), analysis.simplify()):
        assert run_iree(str(rewritten), np.zeros(8, np.int32))[0].tolist() == expected


@pytest.mark.parametrize(("trips", "wraps"), [(50_000, False), (60_000, True)])
def test_a_loop_of_known_length_may_take_its_index_out_of_range(trips, wraps):
    assert ("arith.cmpi" in refine(signs_in_a_loop(40503), {0: (trips,)})) == wraps


def test_delinearize_index():
    for position, expected in enumerate([47 // 12, 47 // 4 % 3, 47 % 4]):
        function = sized(f"""%d:3 = affine.delinearize_index %b into (%s, 4) : index, index, index
          %n = arith.addi %d#{position}, %c0 : index""")
        assert results_at(function, (47, 3)) == [(expected,)]
