"""Shape functions and sizes in bytes, against runs of random loops and branches."""

import itertools
import operator
import os
import re
from collections import Counter
from contextlib import suppress
from random import Random

from engine.random_programs import Run, Stops, random_program
from support import bind, evaluate

import dimwise


def program_that_runs(rng):
    while True:
        program, runs = dimwise.load(random_program(rng)), {}
        for sizes in itertools.product(range(5), repeat=2):
            with suppress(Stops):
                runs[sizes] = Run(program._table.functions["main"], sizes, rng)
        if runs:
            return program, runs


def test_no_run_is_refused_or_exceeds_a_bound():
    seeds, compared = int(os.environ.get("DIMWISE_SEEDS", "25")), Counter()
    for seed in range(seeds):
        program, runs = program_that_runs(Random(seed))
        analysis = program.infer()
        costs = analysis.costs().to_dict()
        # Without a bound, a size from data stays a symbol, and there is no number to compare.
        if not re.search(r"\bd\d", costs["peak_bytes"]):
            compared["peak"] += 1
            for (x, y), run in runs.items():
                sizes = [
                    shape[0] for taken in run.seen.values() for shape in taken if isinstance(shape, tuple) and shape
                ]
                assert evaluate(costs["peak_bytes"], bind(costs, [(x,), (y,), ()])) >= 4 * max(sizes), seed
        for kind, agree in (("exact", operator.eq), ("bounds", operator.ge)):
            try:
                shapes = analysis.shape_function(upper_bounds=kind == "bounds")
            except dimwise.InputError as refusal:
                assert "the input shapes do not determine" in str(refusal), seed
                continue
            compared[kind] += 1
            for (x, y), run in runs.items():
                for found, actual in zip(shapes((x,), (y,), ()), run.results, strict=True):
                    assert len(found) == len(actual) and all(map(agree, found, actual)), seed
    assert compared["bounds"] >= compared["exact"] > seeds / 2 and compared["peak"] > seeds / 5, compared
