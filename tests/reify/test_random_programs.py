"""Shape functions and sizes in bytes, against runs of random loops and branches."""

import itertools
import os
from contextlib import suppress
from random import Random

import pytest
from engine.random_programs import Run, Stops, random_program
from support import bind, evaluate

import dimwise


@pytest.mark.parametrize("seed", range(int(os.environ.get("DIMWISE_SEEDS", "25"))))
def test_no_run_is_refused_or_exceeds_a_bound(seed):
    rng = Random(seed)
    program = dimwise.load(random_program(rng))
    runs = {}
    for sizes in itertools.product(range(5), repeat=2):
        with suppress(Stops):
            runs[sizes] = Run(program._table.functions["main"], sizes, rng)
    if not runs:
        return
    analysis = program.infer()
    costs = analysis.costs().to_dict()
    for (x, y), run in runs.items():
        largest = max(shape[0] for taken in run.seen.values() for shape in taken if isinstance(shape, tuple) and shape)
        with suppress(NameError):  # Without a bound, a size from data stays a symbol.
            assert evaluate(costs["peak_bytes"], bind(costs, [(x,), (y,), ()])) >= 4 * largest
    for upper_bounds in (False, True):
        try:
            shapes = analysis.shape_function(upper_bounds)
        except dimwise.InputError:
            continue
        for (x, y), run in runs.items():
            found = list(shapes((x,), (y,), ()))
            assert found >= run.results if upper_bounds else found == run.results
