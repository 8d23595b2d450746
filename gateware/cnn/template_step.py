"""The arithmetic of one Euler step of a Chua-Yang template, for one cell a clock."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.utils import ceil_log2

from hopcell.gateware.cnn.template_sums import FixedWeights, RunTimeWeights, Term, add_up
from hopcell.gateware.cnn.window import Window
from hopcell.gateware.fixed import shape
from hopcell.gateware.pipeline import delayed, registered
from hopcell.golden.spec.cnn.template_parameters import PLACES, TemplateParameters

NO, YES = Const(0, 1), Const(1, 1)
CLIP_CLOCKS = 2
# The boundary takes a clock before the sums. Scaling and the new state take two after them.
CLOCKS_AROUND_SUMS = 3


@dataclass(frozen=True)
class Rule:
    """What a stage computes. Its values are constants, or signals that hold still during a job.

    The `weights` have `fraction` fractional bits. With `control`, the stage starts from x = 0 and
    `bias` is the drive, which gives B*u + z. With `hold`, it changes nothing.
    """

    weights: FixedWeights | RunTimeWeights
    fraction: int
    shift: Value
    boundary: Value
    zero_flux: Value
    bias: Value
    control: Value
    hold: Value

    @property
    def sum_clocks(self) -> int:
        return int(ceil_log2(self.weights.count + 2))

    @property
    def clocks(self) -> int:
        """From a window to the new state."""
        return int(self.weights.clocks) + self.sum_clocks + CLOCKS_AROUND_SUMS

    def holding(self, hold: Value) -> "Rule":
        return replace(self, hold=hold)


def fixed_rules(parameters: TemplateParameters) -> tuple[Rule, Rule]:
    """The rules of a template that is built in: the one for its drive, and that of an iteration."""
    codes, fraction = parameters.codes, parameters.codes.weight_fraction
    zero_flux = Const(codes.border == "zero-flux", 1)
    shared = Const(codes.boundary, shape(parameters.pixel)), zero_flux, Const(codes.bias)
    return (
        Rule(FixedWeights(codes.control), fraction, NO, *shared, control=YES, hold=NO),
        Rule(FixedWeights(codes.feedback), fraction, Const(codes.shift), *shared, NO, NO),
    )


def clipped(m: Module, value: Value, one: int, name: str) -> Value:
    """`value` limited to ±`one`, after `CLIP_CLOCKS`."""
    above = registered(m, value > one, f"{name}_past_black")
    below = registered(m, value < -one, f"{name}_past_white")
    output = Signal(signed(one.bit_length() + 1), reset_less=True, name=f"{name}_output")
    m.d.sync += output.eq(
        Mux(above, one, Mux(below, -one, registered(m, value, f"{name}_unclipped")))
    )
    return output


def bounded(m: Module, rule: Rule, window: Window, name: str) -> list[Value]:
    """The window's nine cells a clock later, with the boundary outside the frame."""

    def fenced(three: Sequence[Value], low: Value, high: Value) -> list[Value]:
        outside = Mux(rule.zero_flux, three[1], rule.boundary)
        return [Mux(low, outside, three[0]), three[1], Mux(high, outside, three[2])]

    rows = [fenced(row, window.west, window.east) for row in window.cells]
    columns = [fenced(column, window.north, window.south) for column in zip(*rows, strict=True)]
    cells = zip(PLACES, (cell for row in zip(*columns, strict=True) for cell in row), strict=True)
    return [registered(m, cell, f"{name}_output_{place}") for place, cell in cells]


def euler_step(
    m: Module, rule: Rule, outputs: Sequence[Value], state: Value, drive: Value, name: str
) -> tuple[Value, Value]:
    """The new state after the rule's `clocks`, and a clock earlier whether it will differ.

    The neighbours' `outputs` come a clock after `state` and `drive`.
    """
    fraction, width = rule.fraction, len(state)

    def later(value: Value, role: str, clocks: int = 1) -> Any:
        return delayed(m, value, clocks, name=f"{name}_{role}")

    state = later(Mux(rule.control, 0, state), "state", 1 + rule.weights.clocks)
    drive = later(Mux(rule.control, rule.bias, drive), "drive", 1 + rule.weights.clocks)
    own = [Term(drive, fraction), Term(state, fraction, negative=True)]
    terms = [*rule.weights.terms(m, outputs, name), *own]
    total = add_up(m, terms, rule.sum_clocks, f"{name}_slope")
    slope = total.value.shift_left(total.shift)[: width + fraction + 1].as_signed()

    # Shifting rounds down, so a negative step that lost bits needs one added.
    lost = Cat(Const(2**fraction - 1, fraction), ~(-1 << rule.shift))
    floor = later(Mux(rule.hold, 0, slope.shift_right(fraction) >> rule.shift), "step")
    carry = later(~rule.hold & slope[-1] & (slope.as_unsigned() & lost).any(), "rounds_up")
    state = later(state, "old_state", rule.sum_clocks + 1)
    doubled = Cat(carry, state).as_signed() + Cat(carry, floor).as_signed()
    moves = Mux(carry, ~floor.all(), floor.any())
    return later(doubled[1 : 1 + width].as_signed(), "new_state"), moves
