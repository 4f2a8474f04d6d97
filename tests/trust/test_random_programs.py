"""A seeded half-minute of `python -m fuzz`."""

import pytest

from fuzz.campaign import judge, report
from fuzz.oracle import Tally

CHUNKS, PROGRAMS_EACH, STEPS = 8, 25, 4


@pytest.mark.parametrize("chunk", range(CHUNKS))
def test_dimwise_agrees_with_the_executor(chunk):
    tally = Tally()
    for seed in range(chunk * PROGRAMS_EACH, (chunk + 1) * PROGRAMS_EACH):
        verdict = judge(seed, STEPS)
        assert verdict.fault is None, report(seed, verdict.fault, STEPS)
        tally += verdict.tally
    # Agreement must not come from programs that never run, or from answers that say nothing.
    assert tally["programs that ran"] > 0.7 * PROGRAMS_EACH
    assert tally["closed sizes"] > 0.6 * tally["sizes"]
    assert tally["refused inputs fixed"] > 0
    assert tally["rewritten runs"] > PROGRAMS_EACH
