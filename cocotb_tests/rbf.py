"""The bench of the `rbf` core."""

from typing import Any

import cocotb

from hopcell.cocotb_tests.bench import check_vectors


@cocotb.test()
async def matches_model(dut: Any) -> None:
    await check_vectors(dut)
