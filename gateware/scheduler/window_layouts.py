"""What the window scheduler's ports and stages carry."""

from amaranth.lib.data import ArrayLayout, StructLayout

from hopcell.golden.spec.scheduler.window import WindowParameters


def request(p: WindowParameters) -> ArrayLayout:
    """For each input, its queue's length and the outputs of its oldest cells, oldest first."""
    outputs = ArrayLayout(p.port_bits, p.window)
    return ArrayLayout(StructLayout({"length": p.length_bits, "outputs": outputs}), p.ports)


def cells(p: WindowParameters) -> ArrayLayout:
    """For each input: its cells' outputs, which are their flows' oldest, and the outputs wanted.

    `backlogged` says that the window holds another cell of the oldest cell's flow.
    """
    outputs = ArrayLayout(p.port_bits, p.window)
    row = StructLayout(
        {"outputs": outputs, "eligible": p.window, "waiting": p.ports, "backlogged": 1}
    )
    return ArrayLayout(row, p.ports)


def activity(p: WindowParameters) -> ArrayLayout:
    """The activity of each flow's eligible cell, indexed `[input][output]`."""
    return ArrayLayout(ArrayLayout(p.activity_bits, p.ports), p.ports)


def schedule(p: WindowParameters) -> ArrayLayout:
    """For each input, whether it sends, which cell, and to which output. All 0 if it does not."""
    choice = StructLayout({"sends": 1, "cell": p.cell_bits, "output": p.port_bits})
    return ArrayLayout(choice, p.ports)
