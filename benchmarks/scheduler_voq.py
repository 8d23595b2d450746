"""The figures of docs/cores/scheduler-voq.md."""

import time

import click
import numpy as np

from hopcell.golden.scheduler.arrivals import RandomArrivals, Reals, pattern_rates
from hopcell.golden.spec.scheduler.voq import VoqParameters
from hopcell.tools.console import print_table, say
from hopcell.tools.flow.synthesize import synthesize
from hopcell.tools.scheduler.traffic import simulate_traffic

PATTERNS = ("uniform", "quasi-diagonal", "log-diagonal", "diagonal")
SLOTS = 200_000


@click.group()
def main() -> None:
    """Measure the VOQ scheduler beside iSLIP."""


@main.command()
def traffic() -> None:
    """Saturation throughput, and mean delay at load 0.9, with 1,024 cells per input."""
    named = {pattern: pattern_rates(pattern, 16) for pattern in PATTERNS}
    rows = [
        [name, *(_cell(r, name) for r in named.values())] for name in ("hopfield", "islip", "mwm")
    ]
    print_table("16 ports: throughput / delay", ["scheduler", *named], rows)

    rows = []
    for ports in (4, 8, 16, 32):
        rng = np.random.default_rng(ports)
        shuffled = [
            rng.permutation(rng.permutation(pattern_rates(pattern, ports)), axis=1)
            for pattern in PATTERNS
        ]
        mixed = np.sum([share * rng.permutation(np.eye(ports)) for share in (9, 6, 3, 2)], axis=0)
        rows.append([str(ports), *(_cell(rates, "hopfield") for rates in [*shuffled, mixed])])
    print_table("Hopfield, ports relabelled", ["ports", *PATTERNS, "four permutations"], rows)


@main.command()
def islip() -> None:
    """iSLIP's saturation throughput at 64 ports with unbounded queues."""
    for pattern in PATTERNS:
        arrivals = RandomArrivals(pattern_rates(pattern, 64), 1)
        result = simulate_traffic(
            VoqParameters(64, 64, "islip"), arrivals, buffer=10**9, slots=50_000
        )
        say(f"{pattern}: {result.throughput:.4f}")


@main.command()
def speed() -> None:
    """Slots a second of the whole simulation at 16 ports, on one core."""
    parameters, arrivals = VoqParameters(16, 16), RandomArrivals(pattern_rates("uniform", 16), 0.9)
    simulate_traffic(parameters, arrivals, slots=10)
    start = time.perf_counter()
    simulate_traffic(parameters, arrivals, slots=1_000_000)
    say(f"{1e6 / (time.perf_counter() - start):,.0f} slots/s")


@main.command()
def route() -> None:
    """Routed area and time per schedule on the ECP5-85F."""
    rows = []
    for ports in (8, 16):
        for parameters in (VoqParameters(ports, ports), VoqParameters(ports, ports, "islip")):
            report = synthesize(parameters)
            clocks = report.rate["clocks_per_decision"]
            nanoseconds = round(1000 * clocks / (report.fmax_mhz or np.nan), 1)
            area = report.luts, report.ffs
            rows.append([ports, parameters.scheduler, *area, report.fmax_mhz, clocks, nanoseconds])
    print_table("Routed", ["ports", "scheduler", "LUTs", "FFs", "MHz", "clocks", "ns"], rows)


def _cell(rates: Reals, scheduler: str) -> str:
    parameters = VoqParameters(len(rates), len(rates))
    full, loaded = (
        simulate_traffic(parameters, RandomArrivals(rates, load), scheduler, slots=SLOTS)
        for load in (1, 0.9)
    )
    return f"{full.throughput:.3f} / " + ("drops" if loaded.dropped else f"{loaded.mean_delay:.1f}")


if __name__ == "__main__":
    main()
