"""One small program for each kind of fault that fuzzing has found."""

import itertools

import numpy as np
import pytest
from support import infer, refine, results_at

import dimwise
from benchmarks.shapes import lowered_loops
from dimwise.algebra import Store, Symbol, choice, lift, minimum
from dimwise.api import shortcuts
from dimwise.engine.control import blocks, calls, recursion, unrolling
from dimwise.results import nearest
from fuzz.executor import Outcome, execute, read


def test_a_long_chain_of_divisions_gives_a_formula_that_python_can_read():
    steps = [f"%y{i} = arith.addi %x{i}, %c1 : index\n%x{i + 1} = arith.divui %y{i}, %n : index" for i in range(150)]
    sizes = [f"%t{i} = tensor.empty(%x{i}) : tensor<?xf32>" for i in range(0, 150, 10)]
    lines = ["func.func @main(%x0: index, %n: index) {", "%c1 = arith.constant 1 : index", *steps, *sizes, "return }"]
    text = "\n".join(lines).replace("divui", "floordivsi")
    for value in infer(text)["values"]:
        for size in value["shape"]:
            compile(size, "<formula>", "eval")


@pytest.mark.parametrize(
    "options",
    [{"args": {0: "(" * 1500 + "8" + ")" * 1500}}, {"args": {0: "a"}, "assume": ["a" + "//(a+1)" * 300 + "<1"]}],
)
def test_deep_nesting_in_what_the_user_types_is_refused(options):
    with pytest.raises(dimwise.InputError):
        infer("func.func @main(%a: tensor<?xf32>) { return }", **options)


def test_further_sizes_where_an_integer_argument_decides_a_size(monkeypatch):
    monkeypatch.setattr(shortcuts, "MIN_OPS", 0)
    analysis = dimwise.load("""func.func @main(%a: tensor<?xf32>, %b: tensor<?xf32>, %p: tensor<i1>) -> tensor<?xf32> {
      %0 = "stablehlo.if"(%p) ({ stablehlo.return %a : tensor<?xf32> }, { stablehlo.return %b : tensor<?xf32> })
        : (tensor<i1>) -> tensor<?xf32>
      return %0 : tensor<?xf32>
    }""").infer()
    for size in (3, 5, 7):
        assert f"-> tensor<{size}xf32>" in str(analysis.refine({0: [size], 1: [size]}))


@pytest.mark.parametrize("name", ["divui", "ceildivui", "remui", "minui"])
def test_a_size_and_any_integer_without_a_sign_reify_to_mlir(name):
    text = f"""func.func @main(%a: tensor<?xf32>, %n: index) -> tensor<?xf32> {{
      %c0 = arith.constant 0 : index
      %0 = tensor.dim %a, %c0 : tensor<?xf32>
      %1 = arith.{name} %0, %n : index
      %2 = tensor.empty(%1) : tensor<?xf32>
      return %2 : tensor<?xf32>
    }}"""
    module = read(str(dimwise.load(text).infer().reify()))
    for size, n in itertools.product((0, 1, 7), (-5, -1, 1, 3, 9)):
        (result,) = execute(module, [np.zeros(size), n]).results
        assert tuple(execute(module, [size, n], "main_shape").results) == result.shape


def test_no_formula_divides_by_zero_where_the_division_never_runs():
    function = infer("""func.func @main(%n: index, %a: index, %b: index) -> tensor<?xf32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %sum = scf.for %i = %c0 to %n step %c1 iter_args(%so_far = %c0) -> index {
        %0 = arith.floordivsi %a, %b : index
        %1 = arith.cmpi eq, %0, %c1 : index
        cf.assert %1, "once"
        %2 = arith.addi %so_far, %0 : index
        scf.yield %2 : index
      }
      %3 = tensor.empty(%sum) : tensor<?xf32>
      return %3 : tensor<?xf32>
    }""")
    assert results_at(function, 0, 5, 0) in ([(0,)], [(None,)])
    assert results_at(function, 2, 5, 0) is None
    assert results_at(function, 2, 5, 4) in ([(2,)], [(None,)])


def test_refine_keeps_the_way_into_a_block_that_always_fails():
    refined = refine("""func.func @main(%a: tensor<?xf32>, %n: index) {
      %c0 = arith.constant 0 : index
      %false = arith.constant false
      %0 = tensor.dim %a, %c0 : tensor<?xf32>
      %1 = arith.cmpi sgt, %0, %n : index
      cf.cond_br %1, ^end, ^fail
    ^fail:
      cf.assert %false, "too short"
      cf.br ^end
    ^end:
      return
    }""")
    assert execute(read(refined), [np.zeros(2), 1]).outcome is Outcome.COMPLETED
    assert execute(read(refined), [np.zeros(1), 1]).outcome is Outcome.CHECK_FAILED


def test_a_recursive_function_is_also_listed_for_the_calls_that_are_not_followed():
    text = """func.func @main(%n: index) {
      func.call @down(%n) : (index) -> ()
      return
    }
    func.func private @down(%n: index) {
      %c1 = arith.constant 1 : index
      %t = tensor.empty(%n) : tensor<?xf32>
      %go = arith.cmpi sgt, %n, %c1 : index
      scf.if %go {
        %less = arith.subi %n, %c1 : index
        func.call @down(%less) : (index) -> ()
      }
      return
    }"""
    listed = [value["shape"] for value in infer(text)["values"] if value["op"] == "tensor.empty"]
    assert listed == [["n0"], ["d0"]]
    assert "// (n0) | (d0)" in dimwise.load(text).infer().annotate()


def test_whether_a_loop_with_a_symbolic_step_runs_is_said_without_a_division():
    function = infer("""func.func @main(%a: tensor<?xf32>, %b: tensor<?xf32>, %c: tensor<?xf32>) {
      %c0 = arith.constant 0 : index
      %n = tensor.dim %a, %c0 : tensor<?xf32>
      %step = tensor.dim %b, %c0 : tensor<?xf32>
      scf.for %i = %c0 to %n step %step {
        %0 = tensor.cast %c : tensor<?xf32> to tensor<4xf32>
      }
      return
    }""")
    assert "//" not in str(function["requires"])
    for n, step, size in itertools.product((0, 1, 5), (1, 3), (3, 4)):
        assert (results_at(function, (n,), (step,), (size,)) is not None) == (n == 0 or size == 4)


def test_one_fact_with_many_cases_takes_bounded_work(monkeypatch):
    a, b, c = (Symbol(name).expr for name in "abc")
    step = choice(a == 1, a, lift(2))
    idle, last = (a - 1) // step <= -1, minimum((a - 1) % step + 1, step)
    facts = [idle | (x == y) for x in (b, c, b + c) for y in (last, minimum(a, step))]
    work, plainer = [], Store._plainer
    monkeypatch.setattr(Store, "_plainer", lambda *given: work.append(given[1].size) or plainer(*given))
    store = Store()
    for fact in facts:
        work.clear()
        store.assume(fact)
        assert sum(work) < 3500


_JOINED = """%sa = shape.shape_of %a : tensor<?xf32> -> tensor<1xindex>
  %sb = shape.shape_of %b : tensor<?xf32> -> tensor<1xindex>
  %both = shape.broadcast %sa, %sb : tensor<1xindex>, tensor<1xindex> -> tensor<1xindex>
  %joined = shape.get_extent %both, %c0 : tensor<1xindex>, index -> index"""


@pytest.mark.parametrize(
    "middle",
    [
        """%size = scf.if %some -> index { JOINED
          %same = arith.cmpi eq, %joined, %n : index
          cf.assert %same, "same"
          scf.yield %n : index
        } else { scf.yield %c0 : index }""",
        "%size = scf.if %some -> index { JOINED\n scf.yield %joined : index } else { scf.yield %c0 : index }",
        """%size = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %c0) -> index { JOINED
          %more = arith.addi %sum, %joined : index
          scf.yield %more : index
        }
        %few = arith.cmpi sle, %size, %c9 : index
        cf.assert %few, "few" """,
        """cf.cond_br %some, ^join, ^end(%c0 : index)
        ^join: JOINED
          %many = arith.cmpi sgt, %joined, %c1 : index
          cf.cond_br %many, ^end(%c9 : index), ^end(%c1 : index)
        ^end(%size: index):""",
    ],
    ids=["check", "result", "loop", "jump"],
)
def test_sizes_need_not_broadcast_where_the_broadcast_does_not_run(middle):
    text = f"""func.func @main(%a: tensor<?xf32>, %b: tensor<?xf32>) -> tensor<?xf32> {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c9 = arith.constant 9 : index
      %n = tensor.dim %a, %c0 : tensor<?xf32>
      %some = arith.cmpi sgt, %n, %c0 : index
      {middle.replace("JOINED", _JOINED)}
      %t = tensor.empty(%size) : tensor<?xf32>
      %three = tensor.cast %b : tensor<?xf32> to tensor<3xf32>
      return %t : tensor<?xf32>
    }}"""
    for program in (text, text.replace("%three =", "//")):
        function, module = infer(program), read(program)
        for a, b in itertools.product(range(4), repeat=2):
            run = execute(module, [np.zeros(a), np.zeros(b)])
            expected = [run.results[0].shape] if run.outcome is Outcome.COMPLETED else None
            assert results_at(function, (a,), (b,)) == expected, (a, b)


def test_an_op_is_not_retyped_on_the_word_of_a_check_in_its_own_body():
    text = """func.func @main(%x: tensor<?xf32>, %run: i1) {
      %c0 = arith.constant 0 : index
      scf.if %run {
        %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]} outs(%x : tensor<?xf32>) {
        ^bb0(%out: f32):
          %i = linalg.index 0 : index
          %ok = arith.cmpi sgt, %i, %c0 : index
          cf.assert %ok, "holds for no first element"
          linalg.yield %out : f32
        } -> tensor<?xf32>
      }
      return
    }"""
    module = read(refine(text))
    outcomes = [execute(module, [np.zeros(size), np.array(1)]).outcome for size in (0, 2)]
    assert outcomes == [Outcome.COMPLETED, Outcome.CHECK_FAILED]


@pytest.mark.parametrize("rewrite", [dimwise.Analysis.refine, dimwise.Analysis.simplify])
def test_a_step_of_zero_in_a_loop_that_does_not_run_still_verifies(rewrite):
    text = """func.func @main(%x: tensor<?xf32>, %run: i1, %m: memref<8xf32>, %v: f32) {
      %c0 = arith.constant 0 : index
      %c8 = arith.constant 8 : index
      %n = tensor.dim %x, %c0 : tensor<?xf32>
      scf.if %run {
        scf.parallel (%i) = (%c0) to (%c8) step (%n) {
          scf.parallel (%j, %k) = (%c0, %c0) to (%c8, %c8) step (%c8, %n) { memref.store %v, %m[%k] : memref<8xf32> }
        }
      }
      return
    }"""
    rewritten = str(rewrite(dimwise.load(text).infer(args={0: (0,)})))
    assert rewritten.count("scf.parallel") == 2 and "tensor.dim" not in rewritten
    assert execute(read(rewritten), [np.zeros(0), np.array(0), np.zeros(8), np.array(1.0)]).outcome is Outcome.COMPLETED


def test_the_search_for_a_legal_size_gives_up_when_its_effort_is_spent(monkeypatch):
    n, m = Symbol("n", low=0), Symbol("m", low=0)
    conditions = [m.expr <= 1, (n.expr * (m.expr + 1) >= 500) | (n.expr + m.expr == 9)]
    assert nearest.nearest_legal(conditions, {n: 10}, [n]) == [9, 250]
    monkeypatch.setattr(nearest, "_MAX_EFFORT", 100)
    assert nearest.nearest_legal(conditions, {n: 10}, [n]) == [9]


def test_an_endless_loop_that_adds_hard_facts_is_followed_for_few_iterations(monkeypatch):
    text = """func.func @main(%x: tensor<?xf32>, %n: index, %y: tensor<?xf32>) -> tensor<?xf32> {
      %c0 = arith.constant 0 : index
      %c2 = arith.constant 2 : index
      %r = scf.while (%t = %x) : (tensor<?xf32>) -> tensor<?xf32> {
        %going = arith.cmpi sge, %n, %c0 : index
        scf.condition(%going) %t : tensor<?xf32>
      } do {
      ^bb0(%t: tensor<?xf32>):
        %size = tensor.dim %t, %c0 : tensor<?xf32>
        %rest = arith.subi %size, %n : index
        %half = arith.ceildivsi %rest, %c2 : index
        %count = arith.minsi %half, %n : index
        %put = tensor.insert_slice %y into %t[%n] [%count] [2] : tensor<?xf32> into tensor<?xf32>
        %twice = tensor.concat dim(0) %t, %t : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
        scf.yield %twice : tensor<?xf32>
      }
      return %r : tensor<?xf32>
    }"""
    run, regions = unrolling._Iterations.run, []
    monkeypatch.setattr(unrolling._Iterations, "run", lambda *given: regions.append(1) or run(*given))
    monkeypatch.setattr(unrolling, "MOST_OPS", 1000)
    dimwise.load(text).infer(assume=["n1 >= 0"])
    assert 0 < len(regions) < 50  # 1,000 ops alone would allow 200.


def test_past_the_limit_on_summaries_a_recursive_call_keeps_its_declared_type(monkeypatch):
    text = """func.func private @f(%n: index, %x: tensor<?xf32>) -> tensor<?xf32> {
      %c1 = arith.constant 1 : index
      %deeper = arith.cmpi sge, %n, %c1 : index
      %r = scf.if %deeper -> tensor<?xf32> {
        %m = arith.subi %n, %c1 : index
        %y = func.call @f(%m, %x) : (index, tensor<?xf32>) -> tensor<?xf32>
        scf.yield %y : tensor<?xf32>
      } else {
        scf.yield %x : tensor<?xf32>
      }
      return %r : tensor<?xf32>
    }
    func.func @main(%n: index, %a: tensor<?xf32>, %b: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
      %0 = call @f(%n, %a) : (index, tensor<?xf32>) -> tensor<?xf32>
      %1 = call @f(%n, %b) : (index, tensor<?xf32>) -> tensor<?xf32>
      return %0, %1 : tensor<?xf32>, tensor<?xf32>
    }"""
    assert "-> (s0), (s1)" in str(dimwise.load(text).infer())
    monkeypatch.setattr(calls, "_MOST_SUMMARISED", 0)
    assert "unknown  d0" in str(dimwise.load(text).infer())


def test_a_program_is_not_sure_to_run_where_an_index_is_greatest_between_the_corners():
    def reading(index, size):
        return dimwise.load(f"""
        func.func @main(%x: tensor<3xf32>, %y: tensor<{size}xf32>) -> tensor<3xf32> {{
          %0 = linalg.generic {{indexing_maps = [affine_map<(d0) -> ({index})>, affine_map<(d0) -> (d0)>],
                                iterator_types = ["parallel"]}} ins(%y : tensor<{size}xf32>) outs(%x : tensor<3xf32>) {{
          ^bb0(%in: f32, %out: f32):
            linalg.yield %in : f32
          }} -> tensor<3xf32>
          return %0 : tensor<3xf32>
        }}""").infer()

    assert reading("d0 mod 2", "?").diff(reading("0", "?")).verdict != "same"
    assert reading("d0 mod 2", 2).diff(reading("d0 floordiv 2", 2)).verdict == "same"


BY_DEPTH = """
func.func private @f(%depth: index, %x: tensor<?xf32>) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %more = arith.cmpi sgt, %depth, %c0 : index
  %r = scf.if %more -> tensor<?xf32> {
    %deeper = func.call @f(%c0, %x) : (index, tensor<?xf32>) -> tensor<?xf32>
    scf.yield %deeper : tensor<?xf32>
  } else {
    %last = arith.negf %x : tensor<?xf32>
    scf.yield %last : tensor<?xf32>
  }
  return %r : tensor<?xf32>
}
func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %c1 = arith.constant 1 : index
  %r = call @f(%c1, %x) : (index, tensor<?xf32>) -> tensor<?xf32>
  return %r : tensor<?xf32>
}"""


def test_calls_that_give_other_values_the_same_shapes_are_both_listed():
    analysis = dimwise.load(BY_DEPTH).infer()
    for described in (analysis.to_dict()["functions"]["main"], analysis.costs().to_dict()):
        assert {"@f:%deeper", "@f:%last"} <= {value["name"] for value in described["values"]}
    assert '["%last",' in analysis.report()


@pytest.mark.parametrize("bound", ["%n", "%c1"])
def test_lowered_loops_in_a_row_take_three_passes_however_many_they_are(bound, monkeypatch):
    text, passes, run = lowered_loops(60).replace(", %n : index", f", {bound} : index"), [], blocks._Pass.run
    monkeypatch.setattr(blocks._Pass, "run", lambda *arguments: passes.append(None) or run(*arguments))
    function = infer(text)
    assert len(passes) == 3
    for size in (0, 1, 3):
        assert results_at(function, (size, 2)) == [execute(read(text), [np.zeros((size, 2))]).results[0].shape]


def test_a_sum_that_doubles_in_each_of_many_lowered_loops_becomes_unknown():
    def doubling(count):
        text = lowered_loops(count)
        for k in range(1, count):
            text = text.replace(f"%i{k}, %n", f"%i{k}, %sum{k - 1}")
        return infer(text)

    assert doubling(5)["results"] == [["16*s0", "s0"]]
    assert doubling(100)["unknown_sizes"]


def test_a_join_that_grows_too_large_loses_only_its_own_size():
    text = lowered_loops(100).replace("@main(", "@main(%flags: memref<?xi1>, ")
    for k in range(99):
        onward = f"^test{k + 1}(%c0, %sum{k} : index, index)"
        leave = f"cf.cond_br %flag{k}, {onward}, ^test100(%c0, %sum{k} : index, index)"
        text = text.replace(onward, f"^exit{k}\n^exit{k}:\n%flag{k} = memref.load %flags[%c0] : memref<?xi1>\n{leave}")
    found = infer(text)
    assert (found["results"], found["requires"]) == ([["d0", "s1"]], ["s0 >= 1"])


def test_the_executor_has_no_verdict_on_a_new_size_below_a_static_one():
    module = read("""
    func.func @main(%x: tensor<4xf32>, %n: tensor<i32>) {
      %r = stablehlo.set_dimension_size %x, %n, dim = 0 : (tensor<4xf32>, tensor<i32>) -> tensor<4xf32>
      return
    }""")
    outcomes = [execute(module, [np.zeros(4), n]).outcome for n in (3, 4, 5)]
    assert outcomes == [Outcome.UNSPECIFIED, Outcome.COMPLETED, Outcome.UNDEFINED]


def test_a_size_without_a_bound_grows_where_only_that_size_is_given():
    text = """func.func @main(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
      %two = stablehlo.constant dense<2> : tensor<i32>
      %r = stablehlo.set_dimension_size %x, %two, dim = 1 : (tensor<?x?xf32>, tensor<i32>) -> tensor<?x?xf32>
      return %r : tensor<?x?xf32>
    }"""
    refined = str(dimwise.load(text).infer().refine({0: "n,1"}))
    assert "-> tensor<?x2xf32> {" in refined and "(tensor<?x?xf32>, tensor<i32>) -> tensor<?x?xf32>" in refined


def test_a_recursive_call_is_summarised_once_for_all_passes_over_it(monkeypatch):
    text = """func.func @main(%n: index, %x: tensor<?xf32>) -> tensor<?xf32> {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %more = arith.cmpi sgt, %n, %c0 : index
      cf.cond_br %more, ^deeper, ^end(%x : tensor<?xf32>)
    ^deeper:
      %m = arith.subi %n, %c1 : index
      %y = call @main(%m, %x) : (index, tensor<?xf32>) -> tensor<?xf32>
      cf.br ^loop(%c0 : index)
    ^loop(%i: index):
      %j = arith.addi %i, %c1 : index
      %again = arith.cmpi slt, %j, %n : index
      cf.cond_br %again, ^loop(%j : index), ^end(%y : tensor<?xf32>)
    ^end(%r: tensor<?xf32>):
      return %r : tensor<?xf32>
    }"""
    attempts, attempt = [], recursion._kept_to
    monkeypatch.setattr(recursion, "_kept_to", lambda *given: attempts.append(given) or attempt(*given))
    assert infer(text)["results"] == [["s0"]]
    assert len(attempts) == 2  # One suggests the formula, and one proves it.


def test_the_executor_sorts_an_empty_tensor_of_any_length():
    module = read("""
    func.func @main(%x: tensor<?x?xf32>) -> tensor<?x?xf32> {
      %r = "stablehlo.sort"(%x) <{dimension = 0 : i64}> ({
      ^bb0(%a: tensor<f32>, %b: tensor<f32>):
        %less = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
        stablehlo.return %less : tensor<i1>
      }) : (tensor<?x?xf32>) -> tensor<?x?xf32>
      return %r : tensor<?x?xf32>
    }""")
    assert execute(module, [np.zeros((0, 1 << 38))]).results[0].shape == (0, 1 << 38)
