"""The bench of every cellular array: its output does not depend on timing."""

from typing import Any

import cocotb

from hopcell.cocotb_tests.bench import check_vectors


@cocotb.test()
async def matches_model(dut: Any) -> None:
    await check_vectors(dut)
