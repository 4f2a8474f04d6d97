"""Programs built to make the engine say something false. Those that can run are held against their runs."""

import itertools

import pytest
from support import infer, refine, results_at

import dimwise
from dimwise.rules.users.functions import collecting
from fuzz.executor import Outcome, read
from fuzz.formulas import Claims
from fuzz.inputs import attempt

T = "tensor<?xf32>"
CONSTANTS = "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index"
VECTORS = [(size,) for size in range(5)]


def joined(a, b):
    return f"tensor.concat dim(0) {a}, {b} : ({T}, {T}) -> {T}"


def shapes(function):
    return {value["name"]: value["shape"] for value in function["values"]}


def held_against_runs(text, *choices):
    """The description, once every size in it has matched each run that completes."""
    function, module = infer(text), read(text)
    trials = [attempt(module, inputs) for inputs in itertools.product(*choices)]
    legal = [trial for trial in trials if trial.run.outcome is Outcome.COMPLETED]
    assert len(legal) > 3
    for trial in legal:
        assert Claims(function, text).verify(module, trial)
    return function


@pytest.mark.parametrize("onward", ["^between", "^second(%c0 : index)"])
@pytest.mark.parametrize("grown", ["%t", "%x"])
def test_a_later_cycle_speaks_only_of_the_last_trip_of_an_earlier_one(onward, grown):
    text = f"""func.func @main(%x: {T}, %y: {T}, %n: index) -> {T} {{
      {CONSTANTS}
      cf.br ^first(%c0, %x : index, {T})
    ^first(%i: index, %t: {T}):
      %u = {joined("%t", grown)}
      %j = arith.addi %i, %c1 : index
      %go = arith.cmpi slt, %i, %n : index
      cf.cond_br %go, ^first(%j, %u : index, {T}), {onward}
    ^between:
      cf.br ^second(%c0 : index)
    ^second(%k: index):
      %sum = arith.addf %t, %y : {T}
      %l = arith.addi %k, %c1 : index
      %again = arith.cmpi slt, %k, %n : index
      cf.cond_br %again, ^second(%l : index), ^end
    ^end:
      return %sum : {T}
    }}"""
    held_against_runs(text, VECTORS, VECTORS, [-1, 0, 1, 2])


def test_the_formula_of_one_cycle_goes_through_the_next():
    def cycle(name, onward):
        return f"""^{name}(%i{name}: index, %t{name}: {T}):
          %u{name} = {joined(f"%t{name}", "%x")}
          %j{name} = arith.addi %i{name}, %c1 : index
          %go{name} = arith.cmpi slt, %i{name}, %n : index
          cf.cond_br %go{name}, ^{name}(%j{name}, %u{name} : index, {T}), ^{onward}(%c0, %t{name} : index, {T})"""

    text = f"""func.func @main(%x: {T}, %n: index) -> {T} {{
      {CONSTANTS}
      cf.br ^a(%c0, %x : index, {T})
      {cycle("a", "b")}
      {cycle("b", "end")}
    ^end(%i: index, %r: {T}):
      return %r : {T}
    }}"""
    assert results_at(held_against_runs(text, VECTORS, [-1, 0, 1, 2]), (2,), 3) == [(14,)]


@pytest.mark.parametrize("checked_first", [False, True])
def test_what_a_cycle_checks_of_its_step_does_not_hold_without_a_trip(checked_first):
    check = '%ok = arith.cmpi sgt, %k, %c0 : index\ncf.assert %ok, "the step must be positive"'
    text = f"""func.func @main(%x: {T}, %n: index, %k: index) -> {T} {{
      {CONSTANTS}
      {check * checked_first}
      cf.br ^head(%c0, %x : index, {T})
    ^head(%i: index, %t: {T}):
      %go = arith.cmpi slt, %i, %n : index
      cf.cond_br %go, ^body, ^end
    ^body:
      {check * (not checked_first)}
      %u = {joined("%t", "%x")}
      %j = arith.addi %i, %k : index
      cf.br ^head(%j, %u : index, {T})
    ^end:
      return %t : {T}
    }}"""
    function = held_against_runs(text, [(2,)], [-3, 0, 1, 5], [-1, 0, 1, 2])
    assert not checked_first or results_at(function, (2,), 5, 2) == [(8,)]


def test_values_of_a_graph_region_that_are_defined_later_stay_apart():
    text = f"""ml_program.subgraph @main(%x: {T}, %y: {T}) -> ({T}, {T}) {{
      %a = arith.negf %p : {T}
      %b = arith.negf %q : {T}
      %p = math.absf %x : {T}
      %q = math.absf %y : {T}
      ml_program.output %a, %b : {T}, {T}
    }}"""
    first, second = infer(text)["results"]
    assert first != second


def test_a_graph_region_in_a_loop_does_not_see_the_first_trip():
    text = f"""func.func @main(%x: {T}, %n: index) {{
      {CONSTANTS}
      %r = scf.for %i = %c0 to %n step %c1 iter_args(%t = %x) -> {T} {{
        "my.graph"() ({{
          %early = arith.negf %late : {T}
          %late = math.absf %t : {T}
          "my.end"() : () -> ()
        }}) : () -> ()
        %u = {joined("%t", "%t")}
        scf.yield %u : {T}
      }}
      return
    }}"""
    function = infer(text)
    assert function["symbols"][shapes(function)["%early"][0]] is None


def two_counts(op, facts):
    (size,) = op.operand
    first = size if facts.surely(size <= 1) else facts.unknown("it is data")
    facts.equal(op.result, [first, facts.unknown("it is data")])


@pytest.mark.parametrize("op", ['"soundness.two_counts"', "func.call @two_counts"])
def test_a_rule_that_asks_for_fewer_symbols_on_a_later_visit_does_not_confuse_them(op):
    text = f"""func.func private @two_counts({T}) -> tensor<?x?xf32>
    func.func @main(%x: {T}) -> tensor<?x?xf32> {{
      %r = {op}(%x) : ({T}) -> tensor<?x?xf32>
      %one = tensor.cast %x : {T} to tensor<1xf32>
      return %r : tensor<?x?xf32>
    }}"""
    with collecting():  # Or the rule would stay registered for all later tests.
        rule = dimwise.rule("soundness.two_counts", "@two_counts")(two_counts)
    assert results_at(infer(text, rules=[rule]), (1,)) == [(1, None)]


@pytest.mark.parametrize("before", ["", "cf.br ^next\n^next:"])
@pytest.mark.parametrize(("operands", "types"), [("%x", T), ("%y", "tensor<7x7xi8>"), ("%x, %x", f"{T}, {T}")])
def test_an_unknown_terminator_is_not_taken_to_return_its_operands(before, operands, types):
    text = f"""func.func @main(%x: {T}, %y: tensor<7x7xi8>) -> {T} {{
      {before}
      "my.tail_call"({operands}) : ({types}) -> ()
    }}"""
    function = infer(text)
    assert results_at(function, (3,), (7, 7)) == [(None,)]
    assert function["unknown_ops"] == ["my.tail_call"]
    refined = refine(text, {0: (3,)})
    assert f") -> {T} {{" in refined and f": ({types}) -> ()" in refined


@pytest.mark.parametrize(("name", "rules"), [("my.return", []), ("my.give", ["my.give: _ -> ()"])])
def test_a_terminator_returns_its_operands_if_its_name_or_a_rule_says_so(name, rules):
    text = f'func.func @main(%x: {T}) -> {T} {{ "{name}"(%x) : ({T}) -> () }}'
    assert infer(text, rules=rules)["results"] == [["s0"]]


def test_nothing_is_taken_to_stay_the_same_past_an_unknown_terminator():
    def region(last):
        return f'^bb0(%t: {T}):\n%go = "my.test"() : () -> tensor<i1>\n{last}'

    test = region('"stablehlo.return"(%go) : (tensor<i1>) -> ()')
    body = region(f'"my.grow"(%t) : ({T}) -> ()')
    assert dimwise.infer_op("stablehlo.while", ["tensor<3xf32>"], regions=[test, body])[0].shape == (None,)


@pytest.mark.parametrize("structured", [False, True])
@pytest.mark.parametrize("start", [2**31 - 8, 2**31 - 100, 0])
def test_a_counter_that_wraps_does_not_end_its_loop(structured, start):
    test = """%below = arith.cmpi slt, %i, %limit : i32
      %early = arith.cmpi slt, %k, %ten : index
      %go = arith.andi %below, %early : i1"""
    step = "%j = arith.addi %i, %five : i32\n%l = arith.addi %k, %c1 : index"
    loop = f"""%w:2 = scf.while (%i = %start, %k = %c0) : (i32, index) -> (i32, index) {{
        {test}
        scf.condition(%go) %i, %k : i32, index
      }} do {{
      ^bb0(%i: i32, %k: index):
        {step}
        scf.yield %j, %l : i32, index
      }}"""
    cycle = f"""cf.br ^head(%start, %c0 : i32, index)
    ^head(%i: i32, %k: index):
      {test}
      {step}
      cf.cond_br %go, ^head(%j, %l : i32, index), ^end
    ^end:"""
    text = f"""func.func @main() -> {T} {{
      {CONSTANTS}
      %start = arith.constant {start} : i32
      %limit = arith.constant {2**31 - 2} : i32
      %five = arith.constant 5 : i32
      %ten = arith.constant 10 : index
      {loop if structured else cycle}
      %r = tensor.empty({"%w#1" if structured else "%k"}) : {T}
      return %r : {T}
    }}"""
    (result,) = attempt(read(text), ()).run.results
    wraps = start == 2**31 - 8
    assert results_at(infer(text)) in ([result.shape], [(None,)] if wraps else None)


@pytest.mark.parametrize("ways", ["^spin, ^end", "^end, ^spin"])
def test_a_check_in_an_endless_cycle_is_not_proved_by_one_that_never_runs(ways):
    text = f"""func.func @main(%n: index, %p: i1) {{
      {CONSTANTS}
      %ok = arith.cmpi ne, %n, %c0 : index
      cf.cond_br %p, {ways}
    ^end:
      cf.assert %ok, "at the end"
      return
    ^spin:
      cf.assert %ok, "in the cycle"
      cf.br ^spin
    }}"""
    module = read(str(dimwise.load(text).infer().simplify()))
    assert {attempt(module, (0, p)).run.outcome for p in (0, 1)} == {Outcome.CHECK_FAILED}
