"""The exporter against Amaranth's own, on designs made to upset it."""

import random
import re

import pytest
from amaranth import (
    Cat,
    ClockDomain,
    ClockSignal,
    DomainRenamer,
    EnableInserter,
    Module,
    Mux,
    Shape,
    Signal,
)
from amaranth.back import verilog
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out

from hopcell import WorkError
from hopcell.tools.flow.export.verilog import convert
from hopcell.tools.flow.programs import require

OPERATIONS = [
    *(lambda a, b, c: a & b, lambda a, b, c: a | b, lambda a, b, c: a ^ b, lambda a, b, c: ~a),
    *(lambda a, b, c: ~a | b & c, lambda a, b, c: a + ~b, lambda a, b, c: a - b),
    *(lambda a, b, c: a < b, lambda a, b, c: ~a == b, lambda a, b, c: Mux(a, ~b, c)),
    *(lambda a, b, c: (~a).any(), lambda a, b, c: ~a.xor(), lambda a, b, c: Cat(~a, b)[:4]),
    *(lambda a, b, c: a.as_signed(), lambda a, b, c: a[-1], lambda a, b, c: a >> b[:2]),
]


class Random(wiring.Component):
    """Random logic
    verilator must not read as a directive, at 2 × σ."""

    def __init__(self, seed):
        self.seed = seed
        super().__init__({"a": In(3), "b": In(Shape(3, True)), "bit": In(1), "y": Out(24)})

    def elaborate(self, platform):
        m, rng = Module(), random.Random(self.seed)
        values = [self.a, self.b, self.bit]

        def expression(depth=3):
            if not depth:
                return rng.choice(values)
            value = rng.choice(OPERATIONS)(*(expression(rng.randrange(depth)) for _ in range(3)))
            return value if len(value) < 6 else value[:3]

        for index in range(8):
            target = Signal(Shape(3, rng.random() < 0.3), init=1, name=rng.choice(["reg", "x"]))
            domain = m.d[rng.choice(["comb", "sync"])]
            with m.If(expression().as_unsigned()):
                domain += target.eq(expression())
            with m.Elif(expression()[0]), m.Switch(self.a):
                with m.Case(1, "1-0"):
                    domain += target[1:].eq(expression())
            m.d.comb += self.y.word_select(index, 3).eq(target ^ expression())
            values.append(target)
        return m


class Nest(wiring.Component):
    """Twins, a near twin, a block under an enable, and a signal that two modules drive."""

    def __init__(self, seed):
        self.seed = seed
        super().__init__({"x": In(7), "y": Out(4 * 24), "halves": Out(4), "gap": Out(5)})

    def elaborate(self, platform):
        m = Module()
        for index, seed in enumerate([self.seed] * 3 + [self.seed + 100]):
            block = Random(seed)
            m.submodules[f"block{index}"] = (
                EnableInserter(self.x[0])(block) if index == 2 else block
            )
            m.d.comb += Cat(block.a, block.b).eq(self.x.rotate_left(index))
            m.d.comb += [block.bit.eq(self.x[index])] if index else []
            m.d.comb += self.y.word_select(index, 24).eq(block.y)
        pair = Signal(data.StructLayout({"some": 1, "none": 0}))
        m.d.sync += pair.eq(self.x)
        m.submodules.low = low = Module()
        low.d.sync += self.halves[:2].eq(self.halves[2:] + self.x)
        with m.If(self.x[1]):
            m.d.sync += self.gap[2].eq(self.x[2])
        m.d.sync += self.gap[2].eq(self.x[3]) if self.seed % 2 else []
        m.d.sync += self.halves[2:].eq(self.halves[:2] ^ self.x)
        return m


def is_equivalent(ours, theirs, folder):
    (folder / "both.v").write_text(ours + theirs)
    script = "read_verilog both.v; proc; miter -equiv -flatten -make_assert theirs ours miter; "
    script += "hierarchy -top miter; opt -fast; sat -seq 2 -prove-asserts miter"
    return "SUCCESS" in require("yosys").run(["-p", script], folder, "yosys.log")


@pytest.mark.parametrize("seed", range(2))
def test_random_logic_is_proved_equal_to_what_amaranth_writes(seed, tmp_path):
    ours, theirs = convert(Nest(seed), "ours"), verilog.convert(Nest(seed), "theirs")
    assert is_equivalent(ours, theirs, tmp_path)
    assert not is_equivalent(ours.replace(" ^ ", " | "), theirs, tmp_path)


def test_twins_are_one_module_under_their_docstring():
    text = convert(Nest(0), "top")
    assert re.findall(r"^module (\w+)", text, re.M) == [
        "top",
        *(f"top__random_block{index}" for index in (0, 2, 3)),
        "top__low",
    ]
    assert "[-1:0]" not in text
    assert "top__random_block0 block1 (" in text
    assert "/// verilator must not read as a directive, at 2 x sigma.\nmodule top__random" in text


def test_ports_are_declared_in_the_header_in_the_order_of_the_signature():
    text = convert(Nest(0), "top")
    (header,) = re.findall(r"^module top__random_block0 \(\n(.*?)\n\);", text, re.M | re.S)
    assert header.split(",\n") == [
        "  input  wire clk",
        "  input  wire rst",
        "  input  wire [2:0] a",
        "  input  wire signed [2:0] b",
        "  input  wire bit_",
        "  output wire [23:0] y",
    ]


class Cell(wiring.Component):
    """Alike in every name, whatever its settings."""

    def __init__(self, init=0, signed=False, words=(1, 2), reset_less=False, transparent=False):
        self.settings = init, signed, words, reset_less, transparent
        super().__init__({"x": In(2), "y": Out(4)})

    def elaborate(self, platform):
        m, (init, signed, words, reset_less, transparent) = Module(), self.settings
        m.submodules.ram = ram = memory.Memory(shape=2, depth=2, init=words)
        write = ram.write_port()
        read = ram.read_port(transparent_for=[write] * transparent)
        state = Signal(Shape(2, signed), init=init, reset_less=reset_less)
        m.d.sync += state.eq(self.x)
        m.d.comb += [Cat(write.addr, write.en).eq(self.x), write.data.eq(3), read.addr.eq(self.x)]
        m.d.comb += self.y.eq(state + read.data)
        return m


class Cells(wiring.Component):
    """Two twins, and then cells that each differ from them in one way."""

    def __init__(self):
        super().__init__({"x": In(2), "y": Out(4 * 9)})

    def elaborate(self, platform):
        m = Module()
        m.domains += [ClockDomain("free", reset_less=True), ClockDomain("falling", clk_edge="neg")]
        m.d.comb += [ClockSignal(name).eq(ClockSignal()) for name in ("free", "falling")]
        cells = [Cell(), Cell(), Cell(init=1), Cell(signed=True), Cell(words=(1, 3))]
        cells += [Cell(reset_less=True), Cell(transparent=True), Cell(), Cell()]
        for index, (cell, domain) in enumerate(
            zip(cells, ["sync"] * 7 + ["free", "falling"], strict=True)
        ):
            m.submodules[f"cell{index}"] = DomainRenamer(domain)(cell)
            m.d.comb += [cell.x.eq(self.x), self.y.word_select(index, 4).eq(cell.y)]
        return m


def test_blocks_that_differ_in_anything_stay_apart():
    modules = dict(re.findall(r"^  (top__\w+) (cell\d) \(", convert(Cells(), "top"), re.M))
    assert sorted(modules.values()) == [f"cell{index}" for index in range(1, 9)]


class Inverters(wiring.Component):
    def __init__(self):
        super().__init__({"x": In(2), "y": Out(2)})

    def elaborate(self, platform):
        m = Module()
        m.d.comb += self.y.eq(~self.x)
        return m


class Wired(wiring.Component):
    """Two pairs of inverters, one of them a level further down, joined by `wire`."""

    def __init__(self, wire):
        self.wire = wire
        super().__init__({"x": In(1), "y": Out(2)})

    def elaborate(self, platform):
        m = Module()
        m.submodules.near = near = Inverters()
        m.submodules.outer = outer = Module()
        outer.submodules.far = far = Inverters()
        m.d.comb += far.x.eq(near.y)
        self.wire(self, m, outer, near, far)
        return m


def test_a_loop_through_modules_is_refused_but_not_one_between_other_bits():
    def looped(top, m, outer, near, far):
        m.d.comb += [near.x.eq(Cat(top.x, far.y[1])), top.y.eq(far.y)]

    def chained(top, m, outer, near, far):
        m.d.comb += [near.x.eq(Cat(top.x, far.y[0])), top.y.eq(far.y)]

    with pytest.raises(WorkError, match="top has a combinational loop through near, outer"):
        convert(Wired(looped), "top")
    assert "module top" in convert(Wired(chained), "top")


def test_a_bit_with_drivers_in_two_modules_is_refused():
    def clashing(top, m, outer, near, far):
        m.d.comb += top.y.eq(far.y)
        outer.d.comb += top.y[0].eq(top.x)

    with pytest.raises(WorkError, match="y is driven from two modules"):
        convert(Wired(clashing), "top")
