import numpy as np
import pytest
from amaranth.sim import Simulator
from hypothesis import given
from hypothesis import strategies as st

from hopcell.gateware.scheduler.matching import Matcher
from hopcell.golden.scheduler.matching import (
    EVERY_ROUND,
    FIRST_ROUND,
    LOYAL,
    match_rounds,
    new_pointers,
)

RULES = {"first round": FIRST_ROUND, "loyal": EVERY_ROUND | LOYAL, "every round": EVERY_ROUND}


def masks(wanted):
    """`wanted[round, input, output]` as a mask of inputs for each round and output."""
    return (wanted << np.arange(wanted.shape[1])[:, None]).sum(axis=1)


@given(st.integers(1, 32), st.integers(1, 32), st.floats(0, 1), st.integers(0, 999))
def test_enough_rounds_give_a_legal_maximal_matching(inputs, outputs, density, seed):
    rng = np.random.default_rng(seed)
    wanted = rng.random((inputs, outputs)) < density
    pointers, match = new_pointers(inputs, outputs), np.empty(inputs, dtype=np.int64)
    for _ in range(3):
        match_rounds(masks(np.stack([wanted] * inputs)), pointers, match, FIRST_ROUND, 0)
        matched = match >= 0
        assert len(set(match[matched])) == matched.sum()
        assert wanted[matched, match[matched]].all()
        assert not np.delete(wanted[~matched], match[matched], axis=1).any()


@pytest.mark.parametrize(
    ("inputs", "outputs", "rounds", "rule"),
    [(2, 2, 1, "first round"), (5, 3, 3, "every round"), (3, 6, 2, "loyal"), (9, 14, 2, "loyal")],
)
def test_gateware_matches_the_model(inputs, outputs, rounds, rule):
    rng = np.random.default_rng(1)
    matcher = Matcher(inputs, outputs, rounds, rule)
    pointers, match = new_pointers(inputs, outputs), np.empty(inputs, dtype=np.int64)

    async def bench(ctx):
        ctx.set(matcher.pinned, 0b10)
        for _ in range(60):
            wanted = rng.random((rounds, inputs, outputs)) < rng.random()
            match_rounds(masks(wanted), pointers, match, RULES[rule], 0b10)
            for clock in range(matcher.latency):
                ctx.set(matcher.start, clock == 0)
                rows = wanted[min(clock // 2, rounds - 1)] @ (1 << np.arange(outputs))
                ctx.set(matcher.requests if clock else matcher.first_requests, rows.tolist())
                await ctx.tick()
            assert ctx.get(matcher.done)
            assert [row.bit_length() - 1 for row in ctx.get(matcher.match)] == match.tolist()

    simulator = Simulator(matcher)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
