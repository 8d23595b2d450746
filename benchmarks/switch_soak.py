"""Random builds of the switch, with every option, against the scoreboard."""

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
        try:
            return SwitchParameters(
                inputs,
                outputs,
                data_width=one_of(8, 16, 16, 30, 32, 72),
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
                no_last=maybe(True),
                turn_beats=one_of(1, 5, 64),
                idle_clocks=one_of(1, 4, 30),
                store_and_forward=maybe(True),
                max_frame_bytes=one_of(16, 100, 500),
                drop_bad_frames=maybe(True),
                drop_when_full=maybe(True),
                multicast=one_of(True, False),
                priorities=priorities,
                class_weights=maybe(each(priorities, 1, 2, 5)),
                input_weights=maybe(each(inputs, 1, 2, 5)),
                crossbar_register=maybe(True),
                port_clocks=maybe(True),
                input_widths=maybe(each(inputs, 8, 16, 32, 96)),
                output_widths=maybe(each(outputs, 8, 16, 32, 96)),
            )
        except InputError:
            continue


@click.command()
@click.option("--clocks", default=10**9, show_default=True, help="In all.")
@click.option("--builds", default=40, show_default=True)
@click.option("--seed", default=1, show_default=True, help="Of the first build.")
@click.option("--tiny", is_flag=True, help="Only check that the benchmark runs.")
def main(clocks: int, builds: int, seed: int, tiny: bool) -> None:
    """Soak each build with random lengths, pauses and stalls, and stop at the first fault."""
    defaults, total = asdict(SwitchParameters()), 0
    for number in range(seed, seed + (1 if tiny else builds)):
        build = SwitchParameters() if tiny else random_build(np.random.default_rng(number))
        changes = {key: value for key, value in asdict(build).items() if value != defaults[key]}
        say(f"seed {number}: {changes}")
        result = soak(build, 10_000 if tiny else clocks // builds, number)
        total += result.clocks
        say(f"  no faults in {result.frames:,} frames; {total:,} clocks so far")


if __name__ == "__main__":
    main()
