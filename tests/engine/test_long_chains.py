"""Programs on which exact reasoning would take quadratic time. Work is counted in formulas simplified, not timed."""

from random import Random

import pytest
from support import infer, results_at

import dimwise
from dimwise.algebra.simplifier import Simplifier

T = "tensor<?xf32>"


def broadcasts(count):
    steps = [f"%r{i} = chlo.broadcast_add %r{i - 1}, %a{i} : ({T}, {T}) -> {T}" for i in range(1, count)]
    arguments = ", ".join([f"%r0: {T}", *(f"%a{i}: {T}" for i in range(1, count))])
    return "\n".join([f"func.func @main({arguments}) -> {T} {{", *steps, f"return %r{count - 1} : {T}", "}"])


def exclusions(values):
    steps = [
        f'%k{k} = arith.constant {k} : index\n%t{k} = arith.cmpi ne, %n, %k{k} : index\ncf.assert %t{k}, "not {k}"'
        for k in values
    ]
    start = f"func.func @main(%x: {T}) -> {T} {{\n%c0 = arith.constant 0 : index\n%n = tensor.dim %x, %c0 : {T}"
    return "\n".join([start, *steps, f"return %x : {T}", "}"])


@pytest.mark.parametrize(
    ("program", "count"),
    [(broadcasts, 12), (lambda n: exclusions(range(3, 2 * n, 2)), 40), (lambda n: exclusions(range(n, -1, -1)), 40)],
)
def test_ten_times_the_program_is_at_most_fifteen_times_the_work(monkeypatch, program, count):
    calls, simplify = [], Simplifier.cond
    monkeypatch.setattr(Simplifier, "cond", lambda *arguments: calls.append(None) or simplify(*arguments))
    infer(program(count))
    small = len(calls)
    infer(program(10 * count))
    assert len(calls) - small <= 15 * small


def test_every_excluded_size_is_refused():
    text = exclusions(range(3, 300, 2))
    function = infer(text)
    assert [n for n in range(310) if results_at(function, (n,)) is None] == list(range(3, 300, 2))
    with pytest.raises(dimwise.ShapeError, match="not 297"):
        dimwise.load(text).infer().refine({0: (297,)})
    assert infer(exclusions(range(99, -1, -1)))["requires"] == ["s0 >= 100"]


@pytest.mark.parametrize("count", [7, 32, 40])
def test_a_chain_of_broadcasts_is_exact_up_to_the_limit_and_sound_past_it(count):
    analysis, rng = dimwise.load(broadcasts(count)).infer(), Random(count)
    function = analysis.to_dict()["functions"]["main"]
    assert ("more than 32 different sizes" in str(analysis)) == bool(analysis.warnings) == (count > 32)
    for _ in range(60):
        sizes = [1] * count
        for place in rng.sample(range(count), 2):
            sizes[place] = rng.choice([0, 1, 5])
        wide, found = set(sizes) - {1}, results_at(function, *((size,) for size in sizes))
        if count <= 32:
            assert found == ([(max(wide, default=1),)] if len(wide) < 2 else None)
        elif len(wide) < 2:
            assert found in ([(max(wide, default=1),)], [(None,)])
    with pytest.raises(dimwise.ShapeError):
        analysis.refine({i: (2 if i == 0 else 3 if i == count - 1 else 1,) for i in range(count)})
