"""The `fnn` core against its golden vectors, at full rate and under changing back-pressure."""

from typing import Any

import cocotb

from hopcell.cocotb_tests.bench import check_vectors


@cocotb.test()
async def matches_model(dut: Any) -> None:
    await check_vectors(dut)
