"""The whole of `hopcell traffic` as one call."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from hopcell.golden.scheduler.arrivals import (
    DEFAULT_BURST,
    RandomArrivals,
    Reals,
    Trace,
    pattern_rates,
)
from hopcell.golden.scheduler.traffic import DEFAULT_BUFFER, Drop, Statistics
from hopcell.golden.spec.errors import InputError
from hopcell.golden.spec.scheduler.window import WindowParameters
from hopcell.tools.files import job
from hopcell.tools.flow.cores import choose
from hopcell.tools.plots import check_plot_path
from hopcell.tools.scheduler.curves import CURVE_SLOTS, load_curves, plot_curves
from hopcell.tools.scheduler.traffic import Parameters, method_of, simulate_traffic
from hopcell.tools.scheduler.traffic_files import read_matrix, read_trace, write_flows

Method = Literal["hopfield", "islip", "sticky", "window", "fifo", "mwm"]
Pattern = Literal["uniform", "quasi-diagonal", "log-diagonal", "diagonal", "hot-spot", "bursty"]


@dataclass(frozen=True)
class TrafficResult(Statistics):
    """The statistics of a run, with the scheduler that gave them and the size of its switch."""

    scheduler: str
    parameters: Parameters

    @property
    def title(self) -> str:
        return _title(self.parameters, self.scheduler)

    def report(self) -> dict[str, Any]:
        figures = {f.name: getattr(self, f.name) for f in fields(Statistics) if f.name != "flows"}
        return {"scheduler": self.scheduler, "ports": self.parameters.ports, **figures}


@job()
def run_traffic(
    *,
    ports: int | None = None,
    window: int | None = None,
    voq: bool | None = None,
    scheduler: Method | None = None,
    pattern: Pattern | None = None,
    matrix: Path | str | Reals | None = None,
    trace: Path | str | Trace | None = None,
    load: float | None = None,
    burst: float | None = None,
    buffer: int = DEFAULT_BUFFER,
    drop: Drop | None = None,
    slots: int | None = None,
    warmup: int | None = None,
    flows: Path | str | None = None,
    plot: Path | str | None = None,
    preset: str | None = None,
    config: Path | str | None = None,
    backend: str = "golden",
    seed: int = 1,
    progress: Callable[[float], None] = lambda share: None,
) -> TrafficResult:
    """Simulate an input-queued cell switch, and report its throughput, delay and fairness.

    Cells come from one of `pattern` (uniform by default), `matrix` and `trace`, and the last two
    also set the size. `flows` and `plot` name files to write.
    """
    if sum(source is not None for source in (pattern, matrix, trace)) > 1:
        raise InputError("choose one of --pattern, --matrix and --trace")
    if plot is not None:
        check_plot_path(Path(plot))

    def core(file_ports: int | None) -> Parameters:
        size = ports if ports is not None or config or preset else file_ports
        path = None if config is None else Path(config)
        chosen: Parameters = choose(
            "scheduler", preset, path, voq=voq or None, ports=size, window=window
        )
        return chosen

    arrivals: RandomArrivals | Trace
    if trace is not None:
        if load is not None or burst is not None:
            raise InputError("a trace fixes its own load and bursts")
        if plot is not None:
            raise InputError("--plot varies the load, so it needs a pattern or a matrix")
        cells = trace if isinstance(trace, Trace) else read_trace(trace, ports)
        parameters = core(cells.ports)
        arrivals = replace(cells, ports=max(cells.ports, parameters.ports))
    else:
        if matrix is None:
            parameters = core(None)
            rates = pattern_rates(pattern or "uniform", parameters.ports)
        else:
            is_file = isinstance(matrix, Path | str)
            rates = read_matrix(str(matrix)) if is_file else np.array(matrix, float, ndmin=2)
            parameters = core(len(rates))
        if burst is None:
            burst = DEFAULT_BURST if pattern == "bursty" else 1.0
        arrivals = RandomArrivals(rates, 1.0 if load is None else load, burst, seed)

    method, share = scheduler or method_of(parameters), 1.0 if plot is None else 0.1
    statistics = simulate_traffic(
        parameters,
        arrivals,
        method,
        buffer=buffer,
        drop=drop,
        slots=slots,
        warmup=warmup,
        backend=backend,
        progress=lambda done: progress(share * done),
    )
    if plot is not None and isinstance(arrivals, RandomArrivals):
        curves = load_curves(
            parameters,
            arrivals,
            buffer,
            slots or CURVE_SLOTS,
            progress=lambda done: progress(share + (1 - share) * done),
            drop=drop,
        )
        plot_curves(curves, _title(parameters, "hopfield"), Path(plot))
    if flows is not None:
        write_flows(statistics.flows, Path(flows))
    return TrafficResult(**vars(statistics), scheduler=method, parameters=parameters)


def _title(parameters: Parameters, method: str) -> str:
    if method == "fifo":
        return f"{parameters.ports} ports, one queue for each input"
    if isinstance(parameters, WindowParameters):
        return f"{parameters.ports} ports, window of {parameters.window}"
    return f"{parameters.ports} ports, virtual output queues"
