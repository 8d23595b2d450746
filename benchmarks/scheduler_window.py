"""The figures of docs/cores/scheduler-window.md."""

from typing import get_args

import click
import numpy as np

import hopcell
from hopcell.tools.console import print_table, say
from hopcell.tools.scheduler.traffic_job import Method, Pattern

KAROL = {2: 0.7500, 3: 0.6825, 4: 0.6553, 5: 0.6399, 6: 0.6302, 7: 0.6234, 8: 0.6184}
SIZES = [(8, 4), (8, 16), (16, 4), (16, 8), (16, 16), (32, 4), (32, 8), (32, 16)]
METHODS: dict[Method, str] = {
    "hopfield": "network",
    "islip": "network off",
    "window": "window policy",
    "mwm": "maximum matching",
}
# Another seed than those that the defaults were tuned with.
SEED = 2


def saturation(
    size: tuple[int, int], method: Method, slots: int, pattern: Pattern = "uniform"
) -> float:
    return hopcell.run_traffic(
        ports=size[0], window=size[1], scheduler=method, pattern=pattern, slots=slots, seed=SEED
    ).throughput


def throughput(sizes: list[tuple[int, int]], patterns_at: tuple[int, int], slots: int) -> None:
    """Saturation throughput by size and by pattern, and FIFO queues beside Karol's table."""
    fifo = [(n, round(saturation((n, 1), "fifo", slots), 4), figure) for n, figure in KAROL.items()]
    print_table("FIFO", ("N", "measured", "Karol"), fifo)
    by_size = [[size, *(f"{saturation(size, m, slots):.3f}" for m in METHODS)] for size in sizes]
    print_table("Uniform traffic", ("N, W", *METHODS.values()), by_size)
    by_pattern = [
        [pattern, *(f"{saturation(patterns_at, m, slots, pattern):.3f}" for m in METHODS)]
        for pattern in get_args(Pattern)
    ]
    print_table(f"N, W = {patterns_at}", ("pattern", *METHODS.values()), by_pattern)


def overload(ports: int, window: int, slots: int) -> None:
    """Rates and waits when an output is offered more than it can send."""
    modest, three, incast, light, blocked, spread = np.zeros((6, ports, ports))
    modest[:2, :2] = [0.2, 0.5], [1, 0]
    three[:3, 0] = 1
    incast[:, 0] = np.linspace(0.3, 1, ports)
    light[:2, 0] = 0.01, 1
    blocked[:2, :2] = [0.7, 0.3], [1, 0]
    spread[range(7), range(7)], spread[-1, :7] = 1, 0.12
    cases = {
        "0.12 to each of seven saturated outputs": (spread, 1),
        "0.2 beside 1, and 0.5 elsewhere": (modest, 1),
        "0.7 beside 1, and 0.3 elsewhere": (blocked, 1),
        "three saturated inputs": (three, 1),
        "incast in bursts": (incast, 16),
        "1% flow": (light, 1),
    }
    hog = np.full((ports, ports), 0.9 / ports)
    hog[0] = np.eye(ports)[0]
    result = hopcell.run_traffic(window=window, matrix=hog, slots=slots, seed=SEED)
    by_input = result.flows.delivered.sum(axis=1) / result.slots
    say(f"one saturating input in uniform 0.9: {by_input[0]:.3f}, others {by_input[1:].mean():.3f}")
    for name, (rates, burst) in cases.items():
        result = hopcell.run_traffic(
            window=window, matrix=rates, burst=burst, slots=slots, seed=SEED
        )
        flows = result.flows
        carried = flows.delivered[flows.offered > 0] / result.slots
        say(f"{name}: {carried.round(3)}, input 0 waits {flows.mean_delay[0, 0]:.1f} slots")


def route() -> None:
    """Routed area and time for a schedule on the ECP5-85F."""
    rows = []
    for size in ((4, 4), (8, 4), (16, 8)):
        parameters = hopcell.WindowParameters(*size)
        report = hopcell.synthesize(parameters)
        nanoseconds = round(1000 * parameters.latency / (report.fmax_mhz or np.nan), 1)
        rows.append([size, report.luts, report.ffs, report.fmax_mhz, nanoseconds])
    print_table("Routed", ["N, W", "LUTs", "FFs", "MHz", "ns"], rows)


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(["throughput", "overload", "route"]))
@click.option("--tiny", is_flag=True, help="Small sizes and no routing, to check that it runs.")
def main(parts: tuple[str, ...], tiny: bool) -> None:
    """Measure the window scheduler beside its baselines. Without PARTS, run them all."""
    slots = 500 if tiny else 40_000
    runs = {
        "throughput": lambda: throughput(SIZES[:1] if tiny else SIZES, (16, 8), slots),
        "overload": lambda: overload(16, 8, slots),
        "route": lambda: None if tiny else route(),
    }
    for part in parts or runs:
        runs[part]()


if __name__ == "__main__":
    main()
