"""The bench of the scheduler core, in window mode and in VOQ mode."""

from typing import Any

import cocotb

from hopcell.cocotb_tests.bench import check_vectors


@cocotb.test()
async def matches_model(dut: Any) -> None:
    await check_vectors(dut)
