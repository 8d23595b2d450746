"""Round-robin rounds that turn any request matrix into a legal matching."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hopcell.golden.jit import Intrinsic, jit

Integers = NDArray[np.int64]

UNMATCHED = -1
# A set of ports is the bits of one word.
MAX_PORTS = 64
# Pointers move past the matches of the first round, as in iSLIP, or of every round. With the flag
# `LOYAL` as well, an input's pointer stays on its match.
FIRST_ROUND, EVERY_ROUND, LOYAL = range(3)


def new_pointers(inputs: int, outputs: int) -> Integers:
    """The state after reset: each input's accept pointer, then each output's grant pointer."""
    return np.zeros(inputs + outputs, dtype=np.int64)


@jit(_nrt=False)
def match_rounds(
    requests: Integers, pointers: Integers, match: Integers, rule: int, pinned: int
) -> None:
    """Fill `match[input]` with an output or `UNMATCHED`.

    Bit i of `requests[round, output]` says that input i asks for that output in that round. In a
    round each free output grants one free input, and each input accepts one grant. Pointers move by
    the `rule`, but for those of the outputs in the mask `pinned`.
    """
    match[:] = UNMATCHED
    extend_match(requests, pointers, match, rule, pinned)


@jit(_nrt=False)
def extend_match(
    requests: Integers, pointers: Integers, match: Integers, rule: int, pinned: int
) -> None:
    """Run the rounds of `match_rounds` among the ports that `match` has left free."""
    inputs = len(match)
    rounds, outputs = requests.shape
    free_inputs = free_outputs = ~0
    for source, output in enumerate(match):
        if output != UNMATCHED:
            free_inputs &= ~(1 << source)
            free_outputs &= ~(1 << output)
    for turn in range(rounds):
        # Until it accepts, a granted input's item of `match` holds the mask of its grants.
        granted = 0
        for output in range(outputs):
            asking = requests[turn, output] & free_inputs
            if asking and free_outputs >> output & 1:
                source = next_from(asking, pointers[inputs + output])
                earlier = match[source] if granted >> source & 1 else 0
                match[source] = earlier | 1 << output
                granted |= 1 << source
        free_inputs &= ~granted
        while granted:
            source = trailing_zeros(granted)
            granted &= granted - 1
            output = next_from(match[source], pointers[source])
            match[source] = output
            free_outputs &= ~(1 << output)
            if turn == 0 or rule & EVERY_ROUND:
                pointers[source] = output if rule & LOYAL else (output + 1) % MAX_PORTS
                if not pinned >> output & 1:
                    pointers[inputs + output] = (source + 1) % MAX_PORTS


@jit(inline="always")
def next_from(mask: int, pointer: int) -> int:
    """The first set bit at or after `pointer`, wrapping round."""
    ahead = mask >> pointer << pointer
    position: int = trailing_zeros(ahead if ahead else mask)
    return position


@Intrinsic
def trailing_zeros(typing_context: Any, mask: Any) -> Any:
    """The position of the lowest set bit, as the processor's one instruction for it."""

    def generate(context: Any, code: Any, signature: Any, arguments: Any) -> Any:
        from numba.core.cgutils import false_bit

        return code.cttz(arguments[0], false_bit)

    return mask(mask), generate
