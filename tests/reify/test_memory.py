"""Bytes, peak live memory, and the search for the largest size that fits."""

import json
import random

import pytest
from reify.programs import BOUNDED, EXAMPLES, UNBOUNDED
from support import bind, evaluate

import dimwise
from dimwise.cli import main

T = "tensor<?xf32>"


def costs(text, **options):
    return dimwise.load(text.replace("$T", T)).infer(**options).costs()


def test_a_value_is_live_from_its_op_to_its_last_use_and_arguments_throughout():
    found = costs("""func.func @main(%a: $T) -> $T {
      %0 = stablehlo.abs %a : $T
      %1 = stablehlo.abs %0 : $T
      %2 = stablehlo.add %0, %1 : $T
      %3 = stablehlo.abs %2 : $T
      return %3 : $T
    }""")
    assert [str(f) for f in (found.argument_bytes, found.result_bytes, found.peak_bytes)] == ["4*s0", "4*s0", "16*s0"]


def random_program(rng):
    """Its text, with the ops in a callee or not, and its peak by a simulation."""
    sizes, lines, uses = [(1, 0), (0, 1)], [], []
    for i in range(2, 30):
        x, y = (rng.randrange(max(0, i - 5), i) if rng.random() < 0.7 else rng.randrange(i) for _ in "xy")
        joins = rng.random() < 0.4
        sizes.append((sizes[x][0] + sizes[y][0], sizes[x][1] + sizes[y][1]) if joins else sizes[x])
        uses.append({x, y} if joins else {x})
        op = (
            f"stablehlo.concatenate %v{x}, %v{y}, dim = 0 : ($T, $T) -> $T"
            if joins
            else f"func.call @twice(%v{x}) : ($T) -> $T"
        )
        lines.append(f"%v{i} = {op}")

    def peak(p, q):
        size = [4 * (a * p + b * q) for a, b in sizes]
        steps = []
        for i in range(2, 30):
            later = {0, 1}.union(*uses[i - 1 :])
            live = sum(size[v] for v in range(i) if v in later)
            dying = sum(size[v] for v in uses[i - 2] - later)
            # In the callee, the operand is done with before the second value is made.
            steps += [live + dying + size[i], live + 2 * size[i] * ("call" in lines[i - 2])]
        return max(steps)

    body = "\n".join(lines)
    return (
        peak,
        f"""
    func.func @main(%a: $T, %b: $T) -> $T {{ %0 = func.call @model(%a, %b) : ($T, $T) -> $T  return %0 : $T }}
    func.func private @model(%v0: $T, %v1: $T) -> $T {{ {body}  return %v29 : $T }}
    func.func private @twice(%x: $T) -> $T {{ %0 = stablehlo.abs %x : $T  %1 = stablehlo.abs %0 : $T  return %1 : $T }}""",
    )


@pytest.mark.parametrize("seed", range(12))
def test_the_peak_formula_matches_a_simulation_through_calls(seed):
    peak, text = random_program(random.Random(seed))
    formula = costs(text).peak_bytes
    for p, q in [(0, 0), (1, 0), (0, 1), (1, 1), (2, 3), (5, 2), (1000, 7), (7, 1000)]:
        assert formula(s0=p, s1=q) == evaluate(str(formula), {"s0": p, "s1": q}) == peak(p, q)


def test_a_loop_keeps_what_it_uses_and_does_not_copy_what_it_only_carries():
    found = costs("""func.func @main(%a: $T, %w: tensor<1000xf32>, %n: index) -> $T {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %outer = math.absf %a : $T
      %r:2 = scf.for %i = %c0 to %n step %c1 iter_args(%x = %a, %same = %w) -> ($T, tensor<1000xf32>) {
        %0 = arith.addf %x, %outer : $T
        %1 = math.absf %0 : $T
        %2 = math.absf %1 : $T
        %3 = arith.addf %0, %2 : $T
        scf.yield %3, %same : $T, tensor<1000xf32>
      }
      return %r#0 : $T
    }""")
    assert str(found.peak_bytes) == "20*s0 + 4000"  # %a, %outer, %0, %1 and %2


def test_a_branch_on_a_size_counts_only_where_it_is_taken():
    peak = costs("""func.func @main(%a: $T) {
      %c0 = arith.constant 0 : index
      %c8 = arith.constant 8 : index
      %n = tensor.dim %a, %c0 : $T
      %small = arith.cmpi slt, %n, %c8 : index
      scf.if %small { %0 = memref.alloc() : memref<1000xi8> } else { %0 = memref.alloc(%n) : memref<?xi8> }
      return
    }""")
    assert [peak.peak_bytes(s0=n) for n in (7, 8)] == [28 + 1000, 32 + 8]
    # The peak falls at 8, so a search that took it to rise would stop early.
    assert [peak.largest("s0", budget) for budget in (39, 40, 500, 1010)] == [None, 8, 100, 202]


def test_views_and_tuples_take_no_memory_of_their_own():
    found = costs("""func.func @main(%n: index) {
      %0 = memref.alloc(%n) : memref<?xf32>
      %view = memref.subview %0[0] [%n] [1] : memref<?xf32> to memref<?xf32, strided<[1]>>
      %1 = memref.alloc(%n) : memref<?xf32>
      memref.copy %view, %1 : memref<?xf32, strided<[1]>> to memref<?xf32>
      memref.dealloc %0 : memref<?xf32>
      %2 = tensor.empty(%n) : $T
      %t = stablehlo.tuple %2 : tuple<$T>
      %3 = stablehlo.get_tuple_element %t[0] : (tuple<$T>) -> $T
      memref.dealloc %1 : memref<?xf32>
      return
    }""")
    assert str(found.peak_bytes) == "8*n0"


@pytest.mark.parametrize(
    ("element", "expected"),
    [("i1", 5), ("i4", 3), ("f4E2M1FN", 3), ("f8E4M3FN", 5), ("bf16", 10), ("ui24", 20), ("index", 40),
     ("complex<f64>", 80), ("vector<4xf16>", 40), ("!quant.uniform<u8:f32, 0.5>", 5)],
)  # fmt: skip
def test_bytes_of_five_elements(element, expected):
    assert costs(f"func.func @main(%a: tensor<?x{element}>) {{ return }}").argument_bytes(s0=5) == expected


def test_what_is_not_exact_is_said():
    bounded, unbounded = costs(BOUNDED), costs(UNBOUNDED)
    assert (bounded.result_bytes(s0=9), len(bounded.notes)) == (4 * 5, 1)
    assert "upper bound (first: tensor.extract_slice at <text>:5)" in bounded.notes[0]
    assert (str(unbounded.result_bytes), unbounded.result_bytes(d0=3)) == ("4*d0", 12)
    with pytest.raises(dimwise.InputError, match="d0 is not known"):
        unbounded.largest("s0", "1 GiB", s1=1)
    unranked = costs("func.func @main(%a: tensor<*xf32>, %b: $T) { return }")
    assert "not counted" in unranked.notes[0]
    with pytest.raises(dimwise.InputError, match="cannot tell"):
        unranked.largest("s0", 100)


def test_a_type_of_another_dialect_is_said_to_be_left_out_but_a_token_is_not():
    assert "unknown size" in costs("func.func @main(%a: !my.buffer<4>) { return }").notes[0]
    assert costs("func.func @main(%a: !stablehlo.token) { return }").notes == []


def test_calls_that_inline_to_too_many_ops_are_refused():
    functions = [
        f"func.func private @f{i}() {{ call @f{i + 1}() : () -> ()  call @f{i + 1}() : () -> ()  return }}"
        for i in range(30)
    ]
    with pytest.raises(dimwise.InputError, match="the limit for costs"):
        costs("\n".join([*functions, "func.func private @f30() { return }"]), entry="f0")


def test_formulas_too_large_to_multiply_out():
    shape = "tensor<" + "?x" * 40 + "f32>"
    found = costs(
        f"func.func @main(%a: {shape}) {{ %0 = math.absf %a : {shape} return }}",
        args={0: [f"x{i} + 1" for i in range(40)]},
    )
    ones = {f"x{i}": 1 for i in range(40)}
    assert found.peak_bytes(**ones) == evaluate(str(found.peak_bytes), ones) == 8 * 2**40


@pytest.mark.parametrize(
    "assume", [[], ["s % 16 == 3"], ["s <= 40"], ["s != 50", "s % 7 != 0"], ["s <= 9 or s >= 90"], ["b*s <= 100"]]
)
def test_the_largest_size_matches_a_full_search(assume):
    analysis = dimwise.load(EXAMPLES / "transformer.mlir").infer(assume=assume)
    found, function = analysis.costs(), analysis.to_dict()["functions"]["main"]
    formula = str(found.deployed_bytes)
    legal = [s for s in range(1, 513) if all(evaluate(text, {"b": 2, "s": s}) for text in assume)]
    peaks = {s: evaluate(formula, bind(function, [(2, s)])) for s in legal}
    for budget in (1000, 900_000, 1_450_000, 1_500_000, 9_000_000, 1 << 40):
        assert found.largest("s", budget, b=2) == max((s for s in legal if peaks[s] <= budget), default=None)


def test_a_size_that_is_a_multiple_can_be_asked_for_by_either_name():
    found = dimwise.load(EXAMPLES / "unet.mlir").infer().costs()
    h = found.largest("h", "16 GiB", b=8, w=64)
    assert found.deployed_bytes(b=8, h=h, w=64) <= 16 << 30 < found.deployed_bytes(b=8, h=h + 1, w=64)
    assert found.largest("s1", "16 GiB", b=8, s2=1024) == 16 * h
    assert found.largest("h", "16 GB", b=8, w=64) < h
    for call, error, complaint in [
        (lambda: found.largest("h", "16 GiB", b=8), dimwise.InputError, "depends on w"),
        (lambda: found.largest("h", "plenty", b=8, w=1), dimwise.InputError, "amount of memory"),
        (lambda: found.largest("hh", 1), dimwise.InputError, "did you mean h"),
        (lambda: found.largest("h", 1, b=0, w=1), dimwise.ShapeError, "requires b >= 1"),
        (lambda: found.peak_bytes(b=1, h=1), dimwise.InputError, "give a value for w"),
        (lambda: found.peak_bytes(b=1, h=1, s2=17), dimwise.ShapeError, "s2 = 17"),
    ]:
        with pytest.raises(error, match=complaint):
            call()


def test_the_command(capsys):
    model = str(EXAMPLES / "transformer.mlir")
    assert main(["infer", model, "--set", "b=8", "--fit", "16GiB"]) == 0
    text = capsys.readouterr().out
    assert "fusion" in text
    assert "the largest legal s that fits in 16 GiB at b=8 is 512" in text
    assert main(["infer", model, "--fit", "16GiB"]) == 2
    assert "depends on b and s" in capsys.readouterr().err
    assert main(["infer", model, "--cost", "--json"]) == 0
    function = json.loads(capsys.readouterr().out)["functions"]["main"]
    names = bind(function, [(3, 7)])
    assert evaluate(function["cost"]["result_bytes"], names) == 3 * 7 * 1000 * 4
    sizes = {row["name"]: evaluate(row["bytes"], names) for row in function["cost"]["values"]}
    assert sizes.keys() == {row["name"] for row in function["values"]}
    assert max(sizes.values()) == 256_000  # the embedding, transposed


SKIPPABLE = """
func.func @main(%x: tensor<?xf32>, %q: i1) -> tensor<?xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c100 = arith.constant 100 : index
  %n = tensor.dim %x, %c0 : tensor<?xf32>
  %rest = arith.subi %n, %c100 : index
  %y = math.exp %x : tensor<?xf32>
  OPEN
    %e = tensor.empty(%rest) : tensor<?x1xf32>
    %w = tensor.empty() : tensor<1x1xf32>
    %p = linalg.matmul ins(%e, %w : tensor<?x1xf32>, tensor<1x1xf32>) outs(%e : tensor<?x1xf32>) -> tensor<?x1xf32>
  CLOSE
  return %y : tensor<?xf32>
}"""


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("scf.if %q {", "}"),
        ("scf.for %i = %c0 to %rest step %c1 {", "}"),
        ("cf.cond_br %q, ^work, ^end\n^work:", "cf.br ^end\n^end:"),
    ],
)
def test_code_that_cannot_run_at_these_sizes_takes_nothing_away(opening, closing):
    costs = dimwise.load(SKIPPABLE.replace("OPEN", opening).replace("CLOSE", closing)).infer().costs()
    assert 2 * 40 <= costs.peak_bytes(s0=10) <= 2 * 40 + 4
    assert costs.flops(s0=10) == 0
    assert costs.peak_bytes(s0=101) == 2 * 404 + 3 * 4
    assert costs.flops(s0=101) == 2
    assert costs.largest("s0", 50) in (5, 6)


def test_a_buffer_from_a_call_that_is_not_followed_is_no_view():
    text = """
    func.func private @outside(memref<1xf32>) -> memref<1000xf32>
    func.func @main(%x: memref<1xf32>) -> memref<1000xf32> {
      %r = call @outside(%x) : (memref<1xf32>) -> memref<1000xf32>
      return %r : memref<1000xf32>
    }"""
    assert dimwise.load(text).infer().costs().peak_bytes() == 4004


def test_a_view_that_leaves_a_region_keeps_its_buffer():
    text = """
    func.func @main() -> (memref<1xf32, strided<[1]>>, memref<1000xf32>) {
      %view = scf.execute_region -> memref<1xf32, strided<[1]>> {
        %a = memref.alloc() : memref<1000xf32>
        %s = memref.subview %a[0][1][1] : memref<1000xf32> to memref<1xf32, strided<[1]>>
        scf.yield %s : memref<1xf32, strided<[1]>>
      }
      %b = memref.alloc() : memref<1000xf32>
      return %view, %b : memref<1xf32, strided<[1]>>, memref<1000xf32>
    }"""
    assert 8000 <= dimwise.load(text).infer().costs().peak_bytes() <= 8004
