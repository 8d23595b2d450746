"""Both simulators behind `open_device`, on the blocks that cores share."""

import numpy as np
import pytest
from amaranth import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hopcell.gateware.properties import keeps_handshake
from hopcell.gateware.registers import RegisterFile, axi_lite
from hopcell.gateware.streams import RegisterSlice, axis
from hopcell.golden.packing import pack
from hopcell.golden.spec.errors import WorkError
from hopcell.golden.spec.registers import Register
from hopcell.tools.flow.design import design_of_component
from hopcell.tools.flow.devices import open_device
from hopcell.tools.flow.prove import refute

REGISTERS = [Register("gain", "", 12, True, True, -3), Register("twice", "", 16, signed=True)]


class Blocks(wiring.Component):
    def __init__(self):
        super().__init__(
            {"s_axis": In(axis(70)), "m_axis": Out(axis(70)), "s_axil": In(axi_lite())}
        )

    def elaborate(self, platform):
        m = Module()
        m.submodules.bit = wire = RegisterSlice(self.s_axis.payload.shape())
        m.submodules.registers = registers = RegisterFile(REGISTERS)
        wiring.connect(m, wiring.flipped(self.s_axis), wire.i)
        wiring.connect(m, wire.o, wiring.flipped(self.m_axis))
        wiring.connect(m, wiring.flipped(self.s_axil), registers.s_axil)
        m.d.comb += registers.fields.twice.eq(registers.fields.gain << 1)
        return m


@pytest.fixture(scope="module")
def design():
    return design_of_component(Blocks())


@pytest.fixture(params=["verilator", "icarus"])
def device(request, design):
    with open_device(design, request.param, patience=200) as device:
        yield device


def test_wide_beats_pass_whole_under_pressure_and_at_full_rate(device):
    beats = pack(np.random.default_rng(1).integers(0, 2**35, (300, 2)), 35)
    for pressure in ({"idle": 0.4, "stall": 0.6}, {}):
        got = device.exchange({"s_axis_tdata": beats}, {"m_axis_tdata": 300}, **pressure)
        assert np.array_equal(got["m_axis_tdata"], beats)
    assert set(device.times["m_axis_t"] - device.times["s_axis_t"]) == {1}
    assert set(np.diff(device.times["m_axis_t"])) == {1}


def test_registers_obey_strobes_signs_and_the_map(device):
    def read():
        asked = {"s_axil_araddr": pack([0, 4, 8], 12)}
        got = device.exchange(asked, {"s_axil_rdata": 3, "s_axil_rresp": 3}, stall=0.5)
        assert got["s_axil_rresp"].ravel().tolist() == [0, 0, 2]
        return got["s_axil_rdata"].ravel().astype(np.int32).tolist()

    assert read() == [-3, -6, 0]
    writes = {
        "s_axil_awaddr": pack([0, 0, 4], 12),
        "s_axil_wdata": pack([0x123, 0x777, 1], 32),
        "s_axil_wstrb": pack([15, 2, 15], 4),
    }
    answers = device.exchange(writes, {"s_axil_bresp": 3}, idle=0.5, stall=0.5)
    assert answers["s_axil_bresp"].ravel().tolist() == [0, 0, 2]
    assert read() == [0x723, 0xE46, 0]


def test_a_core_that_hangs_is_an_error(device):
    with pytest.raises(WorkError, match="no beat"):
        device.exchange({}, {"m_axis_tdata": 1})


@pytest.mark.parametrize("side, is_proved", [("o", True), ("i", False)])
def test_slice_keeps_the_handshake_and_a_free_source_does_not(side, is_proved):
    class Claim(wiring.Component):
        def elaborate(self, platform):
            m = Module()
            m.submodules.wire = wire = RegisterSlice(3)
            m.d.comb += [wire.i.valid.eq(self.free[0]), wire.o.ready.eq(self.free[1])]
            m.d.comb += wire.i.payload.eq(self.free[2:])
            m.d.comb += self.holds.eq(keeps_handshake(m, getattr(wire, side)))
            return m

    assert (refute(Claim({"free": In(5), "holds": Out(1)})) is None) == is_proved
