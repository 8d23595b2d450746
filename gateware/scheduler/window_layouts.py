"""The payloads that the window scheduler's stages pass on."""

from amaranth.lib.data import ArrayLayout, StructLayout

from hopcell.gateware.scheduler.matching import matrix
from hopcell.golden.spec.scheduler.window import WindowParameters


def request(p: WindowParameters) -> ArrayLayout:
    """For each input, its queue's length and the outputs of its oldest cells, oldest first."""
    outputs = ArrayLayout(p.port_bits, p.window)
    return ArrayLayout(StructLayout({"length": p.length_bits, "outputs": outputs}), p.ports)


def settled(p: WindowParameters) -> StructLayout:
    """The network's result. `eligible` marks each flow's oldest cell, and `waiting` its flow."""
    return StructLayout(
        {
            "outputs": ArrayLayout(ArrayLayout(p.port_bits, p.window), p.ports),
            "eligible": ArrayLayout(p.window, p.ports),
            "waiting": matrix(p.ports, p.ports),
            "activity": ArrayLayout(ArrayLayout(p.activity_bits, p.ports), p.ports),
        }
    )


def schedule(p: WindowParameters) -> ArrayLayout:
    """For each input, whether it sends, which cell, and to which output. All 0 if it does not."""
    choice = StructLayout({"sends": 1, "cell": p.cell_bits, "output": p.port_bits})
    return ArrayLayout(choice, p.ports)
