"""The bench of the live core: its vectors, the second time after a reset in mid-pass."""

from typing import Any

import cocotb
from cocotb.triggers import ClockCycles

from hopcell.cocotb_tests.bench import Bench, changing_pressure, full_rate


async def _begin_a_pass(bench: Bench) -> None:
    advance = next(each for each in bench.manifest["registers"] if each["name"] == "advance")
    write = {"s_axil_awaddr": [advance["address"]], "s_axil_wdata": [2], "s_axil_wstrb": [0b1111]}
    await bench.driver.exchange(write, {"s_axil_bresp": 1}, full_rate)
    await ClockCycles(bench.dut.aclk, bench.manifest["latency"] // 2)


@cocotb.test()
async def matches_model(dut: Any) -> None:
    bench = Bench(dut)
    await bench.judge(
        lambda: bench.replay(full_rate),
        lambda: _begin_a_pass(bench),
        lambda: bench.replay(changing_pressure),
    )
