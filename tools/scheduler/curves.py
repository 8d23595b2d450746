"""Delay and throughput against load."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from hopcell.golden.scheduler.arrivals import RandomArrivals
from hopcell.golden.scheduler.traffic import DEFAULT_BUFFER, Drop, Statistics
from hopcell.tools.plots import plot
from hopcell.tools.scheduler.traffic import (
    METHODS,
    Parameters,
    baselines,
    method_of,
    simulate_traffic,
)

LOADS = (0.1, 0.3, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 1.0)
CURVE_SLOTS = 20_000


def load_curves(
    parameters: Parameters,
    arrivals: RandomArrivals,
    buffer: int = DEFAULT_BUFFER,
    slots: int = CURVE_SLOTS,
    loads: Sequence[float] = LOADS,
    progress: Callable[[float], None] = lambda share: None,
    drop: Drop | None = None,
) -> dict[str, list[Statistics]]:
    """The core's model and every baseline on the same arrivals, at each of `loads`."""
    methods = [m for m in baselines(parameters) if m != "hopfield" or m == method_of(parameters)]
    curves: dict[str, list[Statistics]] = {}
    for method in methods:
        runs = [replace(arrivals, load=load) for load in loads]
        rule = "arriving" if method == "fifo" else drop
        curves[method] = [
            simulate_traffic(parameters, run, method, buffer=buffer, drop=rule, slots=slots)
            for run in runs
        ]
        progress(len(curves) / len(methods))
    return curves


def plot_curves(curves: Mapping[str, Sequence[Statistics]], title: str, path: Path) -> None:
    with plot(path, columns=2) as (delay, throughput):
        for method, runs in curves.items():
            style = {"label": METHODS[method], "marker": "o", "markersize": 3}
            style["linewidth"] = 2.5 if method == "hopfield" else 1.2
            offered = [run.offered for run in runs]
            delay.plot(offered, [run.mean_delay for run in runs], **style)
            throughput.plot(offered, [run.throughput for run in runs], **style)
        delay.set(xlabel="offered load", ylabel="mean delay, slots", yscale="log")
        throughput.set(xlabel="offered load", ylabel="throughput")
        throughput.legend()
        delay.figure.suptitle(title)
