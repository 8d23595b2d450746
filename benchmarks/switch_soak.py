"""Random builds of the switch, with every option, against the scoreboard."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import click
import numpy as np

from hopcell.golden.spec.errors import InputError
from hopcell.golden.spec.switch import SwitchParameters
from hopcell.tools.console import say
from hopcell.tools.switch.runs import soak


def random_build(rng: np.random.Generator) -> SwitchParameters:
    """Small, so that it compiles and runs quickly, and its buffers are often full."""

    def one_of(*choices: Any) -> Any:
        return choices[rng.integers(len(choices))]

    def maybe(value: Any) -> Any:
        """`value` one time in three, and otherwise the option's default."""
        return one_of(value, type(value)(), type(value)())

    def each(count: int, *choices: int) -> tuple[int, ...]:
        return tuple(one_of(*choices) for _ in range(count))

    while True:
        inputs, outputs, priorities = one_of(1, 2, 2, 3, 4), one_of(1, 2, 2, 3), one_of(1, 1, 2, 3)
        ends = np.sort(rng.integers(0, 8, (outputs, 2)))
        no_last, multicast = maybe(True), one_of(True, False)
        width = one_of(8, 16, 16, 30, 32, 72)
        widths = [w for w in (8, 16, 32, 96) if max(w, width) % min(w, width) == 0] or [width]
        framing: dict[str, Any] = {
            name: maybe(True) for name in ("store_and_forward", "drop_bad_frames", "drop_when_full")
        }
        if no_last:
            framing |= {"turn_beats": one_of(1, 5, 64), "idle_clocks": one_of(1, 4, 30)}
        elif multicast or any(framing.values()):
            framing |= {"max_frame_bytes": one_of(16, 100, 500)}
        try:
            return SwitchParameters(
                inputs,
                outputs,
                data_width=width,
                buffer_bytes=one_of(None, 256, 1500, 20_000),
                queue_bytes=one_of(None, None, 200),
                user_width=one_of(0, 1, 3),
                counters=maybe(True),
                scheduler=one_of("hopfield", "hopfield", "islip"),
                grace=one_of(1, 128),
                patience=one_of(2, 1024),
                id_width=maybe(2),
                output_dest_width=maybe(2),
                dest_ranges=maybe(tuple(map(tuple, ends.tolist()))),
                connections=maybe(each(inputs, *range(1, 1 << outputs))),
                no_keep=maybe(True),
                no_last=no_last,
                multicast=multicast,
                priorities=priorities,
                class_weights=maybe(each(priorities, 1, 2, 5)),
                input_weights=maybe(each(inputs, 1, 2, 5)),
                flat_ports=maybe(True),
                crossbar_register=maybe(True),
                port_clocks=maybe(True),
                input_widths=maybe(each(inputs, *widths)),
                output_widths=maybe(each(outputs, *widths)),
                **framing,
            )
        except InputError:
            continue


def simulation_cost(p: SwitchParameters) -> int:
    """Roughly what a clock costs: so much for each port, and for each queue."""
    ports = (p.inputs + p.outputs) * (1 + p.port_clocks)
    return ports + p.inputs * p.outputs * p.priorities * (1 + p.multicast)


@click.command()
@click.option("--clocks", default=10**9, show_default=True, help="In all.")
@click.option("--builds", default=24, show_default=True)
@click.option("--seed", default=1, show_default=True, help="Of the first build.")
@click.option("--only", type=int, multiple=True, help="Run just the build of this seed.")
@click.option("--tiny", is_flag=True, help="Only check that the benchmark runs.")
def main(clocks: int, builds: int, seed: int, only: Sequence[int], tiny: bool) -> None:
    """Soak each build with random lengths, pauses and stalls, and stop at the first fault.

    The clocks are divided in inverse proportion to the square of what one costs.
    """
    plans = {n: random_build(np.random.default_rng(n)) for n in range(seed, seed + builds)}
    if tiny:
        plans, clocks = {seed: SwitchParameters()}, 10_000
    shares = np.array([simulation_cost(build) ** -2.0 for build in plans.values()])
    defaults, total = asdict(SwitchParameters()), 0
    for (number, build), share in zip(plans.items(), shares / shares.sum(), strict=True):
        if only and number not in only:
            continue
        changes = {key: value for key, value in asdict(build).items() if value != defaults[key]}
        say(f"seed {number}: {changes}")
        result = soak(build, math.ceil(clocks * share), number)
        total += result.clocks
        counts = f"{result.clocks:,} clocks, {result.frames:,} frames, {result.beats:,} beats"
        say(f"  no faults in {counts}; {total:,} clocks so far")


if __name__ == "__main__":
    main()
