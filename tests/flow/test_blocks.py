"""The RAM, its ECP5 twin, and the small blocks that cores share."""

import json
import random

import pytest
from amaranth import Module, Signal
from amaranth.sim import Simulator

from hopcell.gateware.ecp5 import Ecp5
from hopcell.gateware.logic import greater
from hopcell.gateware.memory import Ram
from hopcell.gateware.multiplier import Multiplier
from hopcell.gateware.pipeline import delayed, pulse_history, registered
from hopcell.tools.flow.export.verilog import convert
from hopcell.tools.flow.programs import require


def run(design, bench, clocked=True):
    simulator = Simulator(design)
    if clocked:
        simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()


@pytest.mark.parametrize("latency", [0, 1, 2])
def test_ram_answers_after_its_latency_and_holds_while_stalled(latency):
    words, rng = [3, 1, 4, 1, 5], random.Random(1)
    ram = Ram(8, 5, latency=latency, init=list(words), read_first=True)

    async def bench(ctx):
        read = []
        for _ in range(200):
            address, target, word = rng.randrange(5), rng.randrange(5), rng.randrange(256)
            reads, writes = rng.random() < 0.7 or not latency, rng.random() < 0.5
            ctx.set(ram.read.addr, address), ctx.set(ram.read.en, reads)
            ctx.set(ram.write.addr, target), ctx.set(ram.write.data, word)
            ctx.set(ram.write.en, writes)
            if len(read) >= latency:
                assert ctx.get(ram.read.data) == (read[-latency] if latency else words[address])
            read += [words[address]] * reads
            words[target] = word if writes else words[target]
            await ctx.tick()

    run(ram, bench)


def block_of(ram, platform, folder, kind="DP16KD"):
    """The one block that Yosys makes of `ram`: its parameters, and the signal on each pin."""
    (folder / "ram.v").write_text(convert(ram, "top", platform))
    script = (
        "read_verilog ram.v; synth_ecp5 -top top -run :map_ffram; opt -full; json -o ram.json top"
    )
    require("yosys").run(["-q", "-p", script], folder, "yosys.log")
    top = json.loads((folder / "ram.json").read_bytes())["modules"]["top"]
    (block,) = [cell for cell in top["cells"].values() if cell["type"] == kind]
    names = {b: (n, i) for n, port in top["ports"].items() for i, b in enumerate(port["bits"])}
    pins = {pin: names.get(bits[0], bits[0]) for pin, bits in block["connections"].items() if bits}
    return block["parameters"], pins


def test_ecp5_multiplier_is_the_block_that_yosys_infers_plus_its_registers(tmp_path):
    class Unregistered(Multiplier):
        def elaborate(self, platform):
            m = Module()
            m.d.comb += self.product.eq(self.a * self.b)
            return m

    inferred, wiring = block_of(Unregistered(), None, tmp_path, "MULT18X18D")
    settings, pins = block_of(Multiplier(), Ecp5(), tmp_path, "MULT18X18D")
    registers = {f"REG_{name}_CLK": "CLK0" for name in ("INPUTA", "INPUTB", "OUTPUT")}
    assert settings == inferred | registers
    assert pins == wiring | {"CLK0": ("clk", 0), "CE0": "1", "RST0": "0"}


# Each depth is just too much for the next width, since Yosys reads contents slowly.
@pytest.mark.parametrize("width, depth", [(36, 512), (18, 528), (9, 1056), (4, 2112), (1, 8448)])
def test_ecp5_twin_is_the_block_that_yosys_infers_plus_its_register(width, depth, tmp_path):
    rng = random.Random(width)
    init = [rng.getrandbits(width) for _ in range(depth)]
    inferred, wiring = block_of(Ram(width, depth, latency=1, init=init), None, tmp_path)
    settings, pins = block_of(Ram(width, depth, latency=2, init=init), Ecp5(), tmp_path)
    assert {key for key in settings if settings[key] != inferred[key]} == {"REGMODE_A", "REGMODE_B"}
    assert settings["REGMODE_A"] == settings["REGMODE_B"] == "OUTREG"
    # The output register stalls with the read, as the portable one does.
    assert pins.pop("OCEA") == pins.pop("OCEB") == pins["CEB"] == ("read__en", 0)
    used = {pin: to for pin, to in wiring.items() if pin in pins and to != "x"}
    assert used == {pin: pins[pin] for pin in used}
    assert {to for to in wiring.values() if isinstance(to, tuple)} <= set(pins.values())


def test_comparator_agrees_with_python():
    a, b = Signal(3), Signal(2)

    async def bench(ctx):
        for x, y in [(x, y) for x in range(8) for y in range(4)]:
            ctx.set(a, x), ctx.set(b, y)
            assert ctx.get(greater(a, b)) == (x > y)
            assert ctx.get(greater(b, a, or_equal=True)) == (y >= x)

    run(Module(), bench, clocked=False)


def test_history_has_a_bit_for_each_clock_since_the_pulse():
    m, start = Module(), Signal()
    since_start = pulse_history(m, start, 3)

    async def bench(ctx):
        for clock in range(6):
            ctx.set(start, clock == 0)
            assert ctx.get(since_start) == 1 << clock & 0b1111
            await ctx.tick()

    run(m, bench)


def test_registers_are_named_for_what_they_hold():
    m, address = Module(), Signal(4)
    is_zero = delayed(m, address == 0, 2)
    page = registered(m, address[2:])
    assert (is_zero.name, page.name) == ("is_zero", "page")
    assert [delayed(m, address, 3).name, registered(m, address, "kept").name] == [
        "address_d3",
        "kept",
    ]
