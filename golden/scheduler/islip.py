"""McKeown's iSLIP, bit for bit as the gateware runs it."""

import numpy as np

from hopcell.golden.jit import jit
from hopcell.golden.scheduler.matching import Integers, match_rounds
from hopcell.golden.spec.scheduler.voq import VoqParameters


def new_settings(parameters: VoqParameters) -> Integers:
    return np.array([parameters.round_count], dtype=np.int64)


def new_state(parameters: VoqParameters) -> Integers:
    """The pointers after reset, followed by room for each round's requests."""
    p = parameters
    return np.zeros(p.inputs + p.outputs + p.round_count * p.outputs, dtype=np.int64)


@jit
def step(
    settings: Integers,
    state: Integers,
    lengths: Integers,
    busy_inputs: int,
    busy_outputs: int,
    match: Integers,
) -> None:
    """One slot, with the arguments of `voq.step`."""
    inputs, outputs = lengths.shape
    requests = state[inputs + outputs :].reshape(settings[0], outputs)
    fill_requests(requests, lengths, busy_inputs, busy_outputs)
    match_rounds(requests, state, match)


@jit(inline="always")
def fill_requests(
    requests: Integers, lengths: Integers, busy_inputs: int, busy_outputs: int
) -> None:
    """Let every queue that holds a cell between two free ports ask in every round."""
    inputs, outputs = lengths.shape
    for output in range(outputs):
        asking = 0
        for source in range(inputs):
            asking |= int(lengths[source, output] > 0) << source
        requests[:, output] = 0 if busy_outputs >> output & 1 else asking & ~busy_inputs
