"""The bench of the router core: look-ups and rewards together, against the model."""

from typing import Any

import cocotb

from hopcell.cocotb_tests.bench import check_vectors


@cocotb.test()
async def matches_model(dut: Any) -> None:
    await check_vectors(dut)
