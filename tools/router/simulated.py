"""A network of simulated router cores, as a teacher for `find_table`."""

from contextlib import ExitStack

import numpy as np

from hopcell.golden.router.arcs import Arcs, Indices, Reals
from hopcell.golden.router.loop import Loop, parameters_for
from hopcell.golden.router.node import DeviceNode
from hopcell.tools.flow.design import design_of
from hopcell.tools.flow.devices import open_device


def learn_on_cores(arcs: Arcs, price: Reals, simulator: str, seed: int = 1) -> tuple[Indices, int]:
    """Run a core for each node. Returns the arc for each [destination, node], and the probes."""
    parameters = parameters_for(arcs)
    design = design_of(parameters)
    with ExitStack() as stack:
        devices = [stack.enter_context(open_device(design, simulator)) for _ in range(arcs.nodes)]
        loop = Loop(arcs, price, [DeviceNode(device) for device in devices], parameters)
        return loop.learn(np.random.default_rng(seed)), loop.probes
