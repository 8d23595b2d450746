import random

import numpy as np
import pytest
from amaranth import signed, unsigned
from amaranth.sim import Simulator

from hopcell.gateware.gaussian import Gaussian
from hopcell.gateware.mac import MultiplyAccumulate
from hopcell.golden.spec.fixed import Format
from hopcell.golden.spec.gaussian import GaussianTable


def run(block, inputs, output):
    """The values of `output`, each `block.latency` clocks after its inputs."""
    seen = []

    async def bench(context):
        for values in inputs + [{}] * (block.latency - 1):
            for name, value in values.items():
                context.set(getattr(block, name), value)
            await context.tick()
            seen.append(context.get(output))

    simulator = Simulator(block)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
    return seen[block.latency - 1 :]


@pytest.mark.parametrize("power", [1, 2])
def test_the_table_is_the_rounded_curve(power):
    table = GaussianTable(Format(8, 6, signed=False), Format(12, 12, signed=False), power)
    curve = 4096 * 2.0 ** -((np.arange(256) / 64) ** power)
    assert table.codes == tuple(np.minimum(np.floor(curve + 0.5), 4095))
    assert table.codes[64] == 2048
    block = Gaussian(table)
    assert run(block, [{"argument": x} for x in range(256)], block.value) == list(table.codes)


@pytest.mark.parametrize(("b", "extreme"), [(signed(5), -16), (unsigned(5), 31)])
def test_sums_restart_hold_and_never_overflow(b, extreme):
    chance = random.Random(1)
    inputs = [{"a": -32, "b": extreme, "valid": 1, "first": i == 0} for i in range(4)]
    for i in range(60):
        valid = i % 4 == 0 or chance.random() < 0.7
        a = chance.randint(-32, 31)
        inputs.append({"a": a, "b": chance.randint(0, 15), "valid": valid, "first": i % 4 == 0})
    totals = [0]
    for term in inputs:
        kept = 0 if term["first"] else totals[-1]
        totals.append(kept + term["a"] * term["b"] * term["valid"])
    block = MultiplyAccumulate(signed(6), b, terms=4)
    assert run(block, inputs, block.total) == totals[1:]
