"""Heat conduction in flux form, as a cell that suits any materials.

Each face's flux is worked out once, added on one side and taken away on the other. That conserves
heat, and takes a multiplier for each axis and one for the capacity.
"""

from collections.abc import Sequence

from hopcell.golden.cnn.cells.builder import Builder, Fixed
from hopcell.golden.spec.cnn.cell import Cell, Input

SCHEME = "flux form"
# Sums of fluxes then just fit 32 bits.
STATE_BITS, COEFFICIENT_BITS = 29, 28
CONDUCTANCES = ("conductance to the next plane", "conductance to the next row", "conductance east")
SOURCE, SINK, RESPONSE = "source", "conductance to the outside", "rise for a unit of heat"


def heat_cell(axes: Sequence[int], sink: bool, response_bits: int | None) -> Cell:
    """`u + response · (Σ conductance · (neighbour − u) − sink · u + source)`.

    `u` is below 1, conductances between cells are below 1/2, and `sink` is below 2. Beyond the last
    cell `u` is 0, and nothing flows into the first. The response is below `2**response_bits`, or
    is 1 if that is None.
    """
    builder, fraction = Builder(32), STATE_BITS - 1

    def coefficient(meaning: str, integer_bits: int) -> Input:
        return Input(meaning, COEFFICIENT_BITS, COEFFICIENT_BITS - 1 - integer_bits)

    state = builder.input("layer", Input("u", STATE_BITS, fraction))
    heat = builder.input("coefficient", Input(SOURCE, STATE_BITS, fraction))
    zero = builder.constant(0)
    for axis in axes:
        conductance = builder.input("coefficient", coefficient(CONDUCTANCES[axis], -1))
        net = net_inflow(builder, state, zero, conductance, axis, fraction)
        heat = builder.combine("add", net, heat)
    if sink:
        lost = builder.multiply(state, builder.input("coefficient", coefficient(SINK, 1)), fraction)
        heat = builder.combine("subtract", builder.narrowed(heat, 31 + (len(axes) < 3)), lost)
    if response_bits is not None:
        response = builder.input("coefficient", coefficient(RESPONSE, response_bits))
        heat = builder.multiply(builder.narrowed(heat, 31 - response_bits), response, fraction)
    return builder.finish([builder.combine("add", state, heat)], SCHEME)


def net_inflow(
    builder: Builder, u: Fixed, beyond: Fixed, conductance: Fixed, axis: int, fraction: int
) -> Fixed:
    """What enters a cell along `axis`. Each face's flux is computed once, so heat is conserved.

    `beyond` stands for `u` after the last cell, and for the flux before the first.
    """
    rise = builder.combine("subtract", builder.combine("next", u, beyond, axis), u)
    flux = builder.multiply(rise, conductance, fraction)
    return builder.combine("subtract", flux, builder.combine("previous", flux, beyond, axis))
