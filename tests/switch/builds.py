"""The few builds that the switch's tests share, since each takes seconds to compile."""

import numpy as np

from hopcell.golden.spec.registers import addresses
from hopcell.golden.spec.switch import SwitchParameters
from hopcell.golden.switch.frames import random_frames, tdest_of
from hopcell.golden.switch.traffic import poisson_offers
from hopcell.tools.switch.runs import measure

HEADLINE = SwitchParameters(8, 8)
# A buffer so small that it is full most of the time, and every timer at its shortest.
CRAMPED = SwitchParameters(
    2, 3, 16, buffer_bytes=256, queue_bytes=112, user_width=3, counters=True, grace=1, patience=2
)
MULTICAST = SwitchParameters(
    3,
    3,
    16,
    id_width=2,
    output_dest_width=1,
    multicast=True,
    max_frame_bytes=400,
    priorities=2,
    input_weights=(1, 1, 3),
    counters=True,
)
LOSSY = SwitchParameters(
    3,
    2,
    16,
    buffer_bytes=2048,
    user_width=1,
    dest_ranges=((0, 2), (5, 6)),
    connections=(0b11, 0b11, 0b01),
    max_frame_bytes=400,
    drop_bad_frames=True,
    drop_when_full=True,
    priorities=3,
    class_weights=(1, 2, 4),
    crossbar_register=True,
    counters=True,
)
TURNS = SwitchParameters(2, 1, 30, no_last=True, turn_beats=5, scheduler="islip")
CONVERTING = SwitchParameters(
    1,
    2,
    32,
    user_width=2,
    store_and_forward=True,
    max_frame_bytes=256,
    port_clocks=True,
    input_widths=(8,),
    output_widths=(16, 128),
)


def streams(parameters, *plans, bad_share=0.0):
    """Each input's stream from its list of (bytes, tdest)."""
    rng = np.random.default_rng(1)
    plans += ([],) * (parameters.inputs - len(plans))
    columns = [np.array(plan, dtype=np.int64).reshape(-1, 2).T for plan in plans]
    return [random_frames(parameters, i, *each, rng, bad_share) for i, each in enumerate(columns)]


def to(parameters, output, priority=0):
    return int(tdest_of(parameters, output, priority))


def offers_of(parameters, flows, sizes, clocks):
    """Poisson frames at the rates in `flows`, by (input, output)."""
    rates = np.zeros((parameters.inputs, parameters.outputs))
    for pair, rate in flows.items():
        rates[pair] = rate
    return poisson_offers(parameters, sizes, rates, clocks, np.random.default_rng(1))


def offer(parameters, flows, sizes=(64,), clocks=20_000, **options):
    return measure(parameters, offers_of(parameters, flows, sizes, clocks), clocks, **options)


def counters(parameters, device):
    """Those that are not 0."""
    names = addresses(parameters.registers)
    reads = {"s_axil_araddr": np.array([[address] for address in names.values()], np.uint64)}
    values = device.exchange(reads, {"s_axil_rdata": len(names)})["s_axil_rdata"].ravel()
    return {name: value for name, value in zip(names, values.tolist(), strict=True) if value}
