"""The bench of the video core: its vectors, each time after a reset with a frame on its way."""

from typing import Any

import cocotb

from hopcell.cocotb_tests.bench import Bench, changing_pressure, full_rate
from hopcell.golden.beats import to_integers

# So few pixels fit the output FIFO of any build, and need not be taken.
STRANDED_PIXELS = 10


async def _strand_pixels(bench: Bench) -> None:
    """Set the size, and send part of the first frame."""
    await bench.driver.reset()
    for exchange in bench.exchanges[:2]:
        is_video = "s_axis_tdata" in exchange.send
        count = STRANDED_PIXELS if is_video else None
        send = {name: to_integers(beats[:count]) for name, beats in exchange.send.items()}
        wanted = {name: len(beats) for name, beats in exchange.expect.items() if not is_video}
        await bench.driver.exchange(send, wanted, full_rate)


@cocotb.test()
async def matches_model(dut: Any) -> None:
    bench = Bench(dut)
    await bench.judge(
        lambda: bench.replay(full_rate),
        lambda: _strand_pixels(bench),
        lambda: bench.replay(changing_pressure),
    )
