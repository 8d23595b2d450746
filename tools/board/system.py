"""A board's design for a core's parameters."""

import zlib
from typing import Any

from hopcell.golden.beats import to_integers
from hopcell.golden.spec.board import LinkParameters
from hopcell.golden.spec.errors import InputError
from hopcell.tools.documents import json_text
from hopcell.tools.flow.cores import entry_of
from hopcell.tools.flow.design import top_of
from hopcell.tools.flow.jobs import patience_for

# The grid takes at most three quarters of an ECP5-85F's block RAM.
GRID_BITS = 156 * 16_384
MAX_GRID_BEATS = 16_384


def identity_of(parameters: object) -> int:
    """Tells a host whether a board holds the core that it expects."""
    core = entry_of(parameters).core
    return zlib.crc32(json_text(core.circuit(parameters)).encode(), core.revision - 1)


def system_of(parameters: object, divisor: float, grid_beats: int | None = None) -> Any:
    """The core with its self-test and, for a cellular array, its link. Not yet elaborated."""
    from hopcell.gateware.board.system import System

    core = entry_of(parameters).core
    script = [
        {name: to_integers(beats) for name, beats in {**step.send, **step.expect}.items()}
        for step in core.vectors(parameters, core.kept_count, 1)
    ]
    link = None
    if feedback := core.feedback(parameters):
        fitting = GRID_BITS // (feedback.lanes * feedback.cell_bits)
        grid_beats = grid_beats or min(1 << fitting.bit_length() - 1, MAX_GRID_BEATS)
        link = LinkParameters(identity_of(parameters), feedback, grid_beats)
    patience = patience_for(core.facts(parameters).latency)
    return System(top_of(parameters), script, patience, divisor, link)


def is_memory_core(parameters: object) -> bool:
    return entry_of(parameters).label == "cnn_memory"


def check_memory_core(parameters: object) -> None:
    if not is_memory_core(parameters):
        raise InputError("only `cnn --memory` goes in a LiteX system")
