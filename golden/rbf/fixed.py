"""The bit-exact model of the `rbf` core, and the quantiser that makes its parameters."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hopcell.golden.beats import Device, Exchange
from hopcell.golden.fixed import Codes, quantise, requantise, to_real
from hopcell.golden.rbf.network import CHUNK, Network
from hopcell.golden.rbf.series import Reals, as_series, windows_of
from hopcell.golden.spec.errors import InputError
from hopcell.golden.spec.fixed import Format
from hopcell.golden.spec.rbf import (
    ACTIVATION,
    ANCHOR_LENGTH,
    POSITION,
    REACH_BITS,
    SHARPNESS,
    SQUARED_DISTANCE,
    RbfParameters,
)

Flags = NDArray[np.bool]


def quantise_network(
    network: Network, step: int = 1, sample: Format | None = None, weight_width: int = 18
) -> RbfParameters:
    """The core that forecasts `step` samples ahead. `sample` is UQ16.16 unless given."""
    layer = network.layer
    if layer.method != "robust":
        raise InputError("the core runs the robust network only; fit without --method paper")
    network.check_step(step)
    sample = sample or Format(RbfParameters.sample_width, RbfParameters.sample_fraction, False)
    linear, gates = np.split(np.array(network.weights[step - 1]), [2 * layer.window + 2])
    gates = gates.reshape(-1, 2)
    # Leave room for a gate with all its units fully on, so that nothing can saturate.
    largest = max(np.abs(linear).max(), np.abs(gates).sum(axis=0).max(), 1)
    weight = Format(weight_width, weight_width - 2 - math.floor(math.log2(largest * 1.05)))
    centres = np.reshape(layer.centres, (-1, 2))
    if np.abs(centres).max(initial=0) > 1 or not 0.125 < layer.spread <= 4:
        raise InputError("the core needs centres within ±1 and a spread from 0.13 to 4")
    return RbfParameters(
        linear=tuple(quantise(linear, weight).tolist()),
        centres=tuple(map(tuple, quantise(centres, POSITION).tolist())),
        gates=tuple(map(tuple, quantise(gates, weight).tolist())),
        sharpness=int(quantise(layer.spread**-2, SHARPNESS)),
        jitter_floor=max(int(quantise(layer.scale_ms, sample)), 1),
        steps_ahead=step,
        sample_width=sample.width,
        sample_fraction=sample.fraction,
        weight_width=weight.width,
        weight_fraction=weight.fraction,
    )


def exchange(parameters: RbfParameters, samples: Codes, lost: Flags) -> Exchange:
    """The beats that the core gives for these, from reset."""
    windows, latest = windows_of(samples, lost, parameters.window)
    forecasts = np.zeros(len(windows) + 1, dtype=np.int64)
    for start in range(0, len(windows), CHUNK):
        part = windows[start : start + CHUNK]
        forecasts[start : start + len(part)] = _forecast(parameters, part)
    ports = {"s_axis_tdata": samples, "s_axis_tuser": lost}
    results = {"m_axis_tdata": forecasts[np.maximum(latest, -1)], "m_axis_tuser": latest < 0}
    send, expect = (
        {name: values.astype(np.uint64)[:, None] for name, values in side.items()}
        for side in (ports, results)
    )
    return Exchange(send, expect)


def run_core(parameters: RbfParameters, rtt_ms: ArrayLike, device: Device | None = None) -> Reals:
    """The forecast issued after each sample, in milliseconds, by the model or a fresh `device`."""
    series, sample = as_series(rtt_ms), parameters.sample
    lost, highest = np.isnan(series), sample.max_code * sample.step
    for index in np.flatnonzero(series > highest)[:1]:
        raise InputError(f"sample {index + 1} is above the core's limit of {highest:.6g} ms")
    beats = exchange(parameters, quantise(np.nan_to_num(series), sample), lost)
    got = beats.expect
    if device is not None:
        got = device.exchange(beats.send, dict.fromkeys(got, len(series)))
    return np.where(got["m_axis_tuser"], np.nan, to_real(got["m_axis_tdata"], sample))[:, 0]


def _forecast(parameters: RbfParameters, windows: Codes) -> Codes:
    middle = (parameters.window - 1) // 2
    anchor = np.sort(windows[:, :ANCHOR_LENGTH])[:, [ANCHOR_LENGTH // 2]]
    jitter = np.sort(np.abs(np.diff(windows)))[:, [middle]]
    gaps = windows - anchor
    level_gap = np.sort(gaps[:, :-1])[:, [middle]]
    gated = np.hstack([gaps[:, :1], level_gap])
    terms = np.hstack([gaps, np.clip(gaps, -jitter, jitter), level_gap, jitter])
    total = terms @ np.array(parameters.linear) + (anchor[:, 0] << parameters.weight_fraction)
    total += (gated * _gates(parameters, gated, jitter)).sum(axis=1)
    fraction = parameters.sample_fraction + parameters.weight_fraction
    return requantise(total, fraction, parameters.sample)


def _gates(parameters: RbfParameters, gated: Codes, jitter: Codes) -> Codes:
    reach = (jitter + parameters.jitter_floor) << REACH_BITS
    size = np.minimum((np.abs(gated) << POSITION.fraction) // reach, POSITION.max_code)
    centres, weights = (
        np.array(pairs, dtype=np.int64).reshape(-1, 2)
        for pairs in (parameters.centres, parameters.gates)
    )
    offsets = (np.sign(gated) * size)[:, None, :] - centres
    squared = requantise((offsets**2).sum(axis=2), 2 * POSITION.fraction, SQUARED_DISTANCE)
    fraction = SQUARED_DISTANCE.fraction + SHARPNESS.fraction
    argument = requantise(squared * parameters.sharpness, fraction, ACTIVATION.argument)
    total = np.array(ACTIVATION.codes)[argument] @ weights
    fraction = ACTIVATION.value.fraction + parameters.weight_fraction
    return requantise(total, fraction, parameters.weight)
