"""Forecasts from the float network, the core's model or its Verilog, and for a live log."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from hopcell.golden.rbf.fixed import quantise_network, run_core
from hopcell.golden.rbf.network import Forecast, Network, Outlook, outlook, predict
from hopcell.golden.rbf.series import Reals, as_series, delayed, need_replies
from hopcell.golden.spec.rbf import RbfParameters


@dataclass(frozen=True)
class Update:
    """A live sample, counted from 0, and what is expected after it once the window has filled."""

    sample: int
    rtt_ms: float
    next_ms: float
    ahead: list[Outlook]


def forecast(
    network: Network,
    rtt_ms: ArrayLike,
    step: int = 1,
    *,
    backend: str = "golden",
    fixed_point: bool = False,
) -> Forecast:
    """As `predict`, but refuses a log too short for any forecast, and can use the core.

    With `fixed_point`, or a simulator as `backend`, the forecasts are the core's and `ahead` has
    only `step`. The core gives no interval, so that is always the float network's.
    """
    series = as_series(rtt_ms)
    need_replies(series, network.layer.window, "a forecast")
    result = predict(network, series, step)
    if backend == "golden" and not fixed_point:
        return result
    issued = _run(quantise_network(network, step), series, backend)
    last = replace(result.ahead[step - 1], ms=float(issued[-1]))
    next_ms = last.ms if step == 1 else math.nan
    return replace(result, predicted_ms=delayed(issued, step), next_ms=next_ms, ahead=[last])


def follow(network: Network, growing: Iterable[list[float]]) -> Iterator[Update]:
    """An update for each new sample in `growing`, and again if the last one's reply comes late."""
    seen, was_lost = 0, False
    samples: list[float] = []
    ahead: list[Outlook] = []
    for samples in growing:
        is_late = was_lost and not math.isnan(samples[seen - 1])
        for index in range(seen - is_late, len(samples)):
            if not math.isnan(samples[index]):
                ahead = _outlook_after(network, samples, index)
            yield Update(index, samples[index], ahead[0].ms if ahead else math.nan, ahead)
        seen = len(samples)
        was_lost = seen > 0 and math.isnan(samples[-1])
    need_replies(np.array(samples), network.layer.window, "a forecast")


def _outlook_after(network: Network, samples: list[float], index: int) -> list[Outlook]:
    earlier = (samples[back] for back in range(index, -1, -1))
    window = as_series(list(islice(filter(math.isfinite, earlier), network.layer.window)))
    return outlook(network, window) if len(window) == network.layer.window else []


def _run(parameters: RbfParameters, series: Reals, backend: str) -> Reals:
    if backend == "golden":
        return run_core(parameters, series)
    from hopcell.tools.flow.devices import open_device

    with open_device(parameters, backend) as device:
        return run_core(parameters, series, device)
