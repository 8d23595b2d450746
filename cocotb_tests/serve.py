"""Not a bench: lets another process run exchanges on the core, over two inherited pipes."""

from collections.abc import Mapping
from multiprocessing.connection import Connection
from typing import Any

import cocotb
import msgspec

from hopcell.cocotb_tests.bench import start
from hopcell.cocotb_tests.driver import Driver
from hopcell.golden.spec.errors import WorkError


@cocotb.test()
async def serve(dut: Any) -> None:
    requests = Connection(int(cocotb.plusargs["requests"]), writable=False)
    replies = Connection(int(cocotb.plusargs["replies"]), readable=False)
    driver, _ = start(dut)
    await driver.reset()
    while True:
        try:
            request = msgspec.json.decode(requests.recv_bytes())
        except EOFError:
            return
        replies.send_bytes(msgspec.json.encode(await _answer(driver, request)))


async def _answer(driver: Driver, request: Mapping[str, Any]) -> dict[str, Any]:
    # Hexadecimal, because Python limits the length of decimal integers.
    send = {name: [int(word, 16) for word in words] for name, words in request["send"].items()}
    pressure = request["idle"], request["stall"]
    try:
        taken = await driver.exchange(send, request["receive"], lambda _: pressure)
    except WorkError as error:
        return {"error": str(error)}
    beats = {name: [hex(value) for value in values] for name, values in taken.items()}
    return {"beats": beats, "clocks": driver.clocks, "times": driver.times}
