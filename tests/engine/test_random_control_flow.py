"""Whatever is claimed of a value must hold each time that a completing run computes it."""

import itertools
import os
from contextlib import suppress
from random import Random

import pytest
from engine.random_programs import Fails, Run, Stops, random_program
from support import results_at

import dimwise
from dimwise.algebra import evaluate, holds, unfold_quotients
from dimwise.results.inputs import Input

SEEDS = range(int(os.environ.get("DIMWISE_SEEDS", "40")))


def completing_runs(program, rng):
    function = program._table.functions["main"]
    runs = []
    for sizes in itertools.product(range(5), repeat=2):
        with suppress(Stops):
            runs.append((sizes, Run(function, sizes, rng)))
    return runs


def check_claims(analysis, sizes, run):
    solution = analysis._signatures[0].solution
    inputs = {solution.problem.inputs.symbols[Input(i, 0)]: size for i, size in enumerate(sizes)}
    for name, taken in run.seen.items():
        assert name in solution.frame.values, f"{name} is said never to be computed"
        for formula in map(unfold_quotients, solution.normal(solution.frame.values[name]).leaves()):
            if formula.symbols <= inputs.keys():
                claimed = evaluate(formula, inputs)
                assert taken <= {claimed, (claimed,)}, (name, formula, sizes)
    for condition in solution.store.conditions():
        assert not condition.symbols <= inputs.keys() or holds(condition, inputs), (condition, sizes)


@pytest.mark.parametrize("seed", SEEDS)
def test_claims_hold(seed):
    rng = Random(seed)
    program = dimwise.load(random_program(rng))
    runs = completing_runs(program, rng)
    if not runs:
        with suppress(dimwise.ShapeError):
            program.infer()
        return
    analysis = program.infer()
    function = analysis.to_dict()["functions"]["main"]
    for sizes, run in runs:
        check_claims(analysis, sizes, run)
        with suppress(NameError):  # A requirement may be about run-time data.
            assert results_at(function, sizes[:1], sizes[1:], ()) in (run.results, [(None,)])
    sizes, run = rng.choice(runs)
    check_claims(program.infer(args={0: sizes[:1], 1: sizes[1:]}), sizes, run)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_refined_program_verifies_and_runs_the_same(seed):
    rng = Random(seed)
    program = dimwise.load(random_program(rng, coins=False))
    runs = completing_runs(program, rng)
    if not runs:
        return
    analysis = program.infer()
    (x, y), _ = rng.choice(runs)
    for args in ({}, {0: [x]}, {0: [x], 1: [y]}):
        refined = dimwise.load(str(analysis.refine(args=args)))._table.functions["main"]
        for sizes, run in runs:
            if all(sizes[i] == size for i, [size] in args.items()):
                assert Run(refined, sizes, rng).results == run.results, (args, sizes)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_refined_program_still_stops_where_an_assertion_failed(seed):
    rng = Random(seed)
    program = dimwise.load(random_program(rng, coins=False))
    if not completing_runs(program, rng):
        return
    refined = dimwise.load(str(program.infer().refine()))._table.functions["main"]
    for sizes in itertools.product(range(5), repeat=2):
        try:
            Run(program._table.functions["main"], sizes, rng)
        except Fails:
            with pytest.raises(Stops):
                Run(refined, sizes, rng)
        except Stops:
            continue
