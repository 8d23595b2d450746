"""Long runs of the generated switch, with every beat checked by the scoreboard."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hopcell.golden.beats import Device
from hopcell.golden.spec.errors import WorkError
from hopcell.golden.spec.switch import SwitchParameters, input_name, output_name
from hopcell.golden.switch.frames import Stream, field_names
from hopcell.golden.switch.model import beats_due, faults, input_ports
from hopcell.golden.switch.traffic import hostile_streams, steady_streams
from hopcell.tools.flow.devices import open_device

# Chances that a source pauses and that a sink stalls, in each clock.
PRESSURES = (0.0, 0.0, 0.05, 0.5, 0.9)


@dataclass(frozen=True)
class Soak:
    clocks: int
    frames: int
    beats: int


def deliver(
    parameters: SwitchParameters,
    device: Device,
    sent: Sequence[Stream],
    idle: float = 0.0,
    stall: float = 0.0,
) -> list[Stream]:
    """What each output gives for the inputs' streams. Raises `WorkError` if it breaks a rule."""
    names, outputs = field_names(parameters), range(parameters.outputs)
    due = {f"{output_name(j)}_t{n}": beats_due(sent, j) for j in outputs for n in [*names, "id"]}
    beats = device.exchange(input_ports(sent), due, idle=idle, stall=stall)
    received = [
        Stream({n: beats[f"{port}_t{n}"] for n in names}, beats[f"{port}_tid"][:, 0].astype(int))
        for port in map(output_name, outputs)
    ]
    for fault in faults(sent, received):
        raise WorkError(fault)
    return received


def soak(
    parameters: SwitchParameters, clocks: int, seed: int = 1, simulator: str = "verilator"
) -> Soak:
    """Run random lengths, pauses and stalls for at least `clocks`, with no reset in between."""
    rng = np.random.default_rng(seed)
    frames = beats = 0
    # Enough to fill the buffers a few times over.
    most = 4 * parameters.pages * 8
    with open_device(parameters, simulator, seed=seed) as device:
        while device.clocks < clocks:
            sent = hostile_streams(parameters, int(rng.integers(1, most)), rng)
            for stream in deliver(parameters, device, sent, *rng.choice(PRESSURES, 2)):
                frames += int(stream.fields["last"].sum())
                beats += len(stream)
        return Soak(device.clocks, frames, beats)


def saturation(
    parameters: SwitchParameters,
    sizes: Sequence[int],
    rates: NDArray[np.float64],
    clocks: int = 100_000,
    seed: int = 1,
) -> float:
    """Beats per clock and output, from sources that never pause into sinks that never stall.

    Frame sizes in bytes are drawn from `sizes`, and outputs in proportion to `rates[input]`. Beats
    count from a tenth of the way through the run until the first source has nothing left.
    """
    sent = steady_streams(parameters, sizes, rates, clocks, np.random.default_rng(seed))
    with open_device(parameters, "verilator") as device:
        deliver(parameters, device, sent)
        end = min(device.times[f"{input_name(i)}_t"][-1] for i in range(parameters.inputs))
        times = np.concatenate(
            [device.times[f"{output_name(j)}_t"] for j in range(parameters.outputs)]
        )
    start = end // 10
    return float(((times >= start) & (times < end)).sum() / (end - start) / parameters.outputs)
