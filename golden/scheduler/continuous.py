"""The paper's continuous Hopfield network, in floating point.

    du/dt = −u + A + B·K − B·Σ_q V_iq − C·Σ H·V + D·T(j) + F·P(L),   V = sigmoid(λu)

D has the sign that favours the oldest cell, and H leaves out the cell's own row.
"""

from dataclasses import dataclass

import numpy as np

from hopcell.golden.jit import jit
from hopcell.golden.scheduler.arrivals import Reals
from hopcell.golden.scheduler.matching import UNMATCHED, Integers
from hopcell.golden.spec.errors import check_range


@dataclass(frozen=True)
class ContinuousNetwork:
    """Weights and gain, for which the paper gives no values. Time is in units of RC.

    C must be well above B, or two rivals for an output both rest just below one half.

    `temperature` above 0 anneals: noise of that strength is added at first, and fades to nothing
    at three quarters of `duration`.
    """

    a: float = 0.0
    b: float = 1.0
    c: float = 2.0
    d: float = 0.3
    f: float = 0.02
    gain: float = 25.0
    duration: float = 12.0
    temperature: float = 0.0

    def __post_init__(self) -> None:
        for name in ("b", "c", "gain", "temperature"):
            check_range(name, getattr(self, name), 0, 1000)
        check_range("duration", self.duration, 0.001, 1000)

    def run(self, windows: Integers, lengths: Integers, rng: np.random.Generator) -> Reals:
        """The outputs `V[time, input, cell]` from a start near rest.

        `windows[input, cell]` holds outputs, and `lengths[input]` counts queued cells.
        """
        ports, cells = windows.shape
        outputs = self._outputs(windows, lengths)
        # Euler's method lowers the energy if a step is below 2 over the largest curvature.
        crowd = np.bincount(outputs.ravel(), minlength=ports + 1)[:ports].max()
        step = 1 / (1 + self.gain / 4 * (self.b * cells + self.c * crowd))
        fading = np.maximum(1 - np.arange(step, self.duration, step) / (0.75 * self.duration), 0)
        noise = self.temperature * np.sqrt(step) * fading
        # Equal neurons would never separate.
        start = rng.normal(-2, 0.01, windows.shape) / max(self.gain, 1)
        weights = self.b, self.c, self.gain, step
        return _integrate(start, self._drive(windows, lengths), outputs, noise, rng, *weights)

    def energy(self, windows: Integers, lengths: Integers, levels: Reals) -> Reals:
        """The Lyapunov function of each `levels[time]`, whose gradient the network descends."""
        ports = len(windows)
        wants = self._outputs(windows, lengths)[..., np.newaxis] == np.arange(ports)
        by_flow = np.einsum("tij,ijo->tio", levels, wants)
        rows = np.sum(levels.sum(axis=2) ** 2, axis=1)
        rivals = np.sum(by_flow.sum(axis=1) ** 2, axis=1) - np.sum(by_flow**2, axis=(1, 2))
        inside = np.clip(levels, 1e-300, 1 - 1e-16)
        leak = (inside * np.log(inside) + (1 - inside) * np.log1p(-inside)) / self.gain
        own = np.sum(leak - self._drive(windows, lengths) * levels, axis=(1, 2))
        return np.asarray(self.b / 2 * rows + self.c / 2 * rivals + own)

    def _drive(self, windows: Integers, lengths: Integers) -> Reals:
        place = np.arange(1, windows.shape[1] + 1)
        occupied = place <= lengths[:, np.newaxis]
        age = 1 - 2 * place / (len(place) + 1)
        longer = np.sign(lengths - lengths.mean())[:, np.newaxis]
        return np.asarray(self.a + self.b * occupied + self.d * age + self.f * longer)

    @staticmethod
    def _outputs(windows: Integers, lengths: Integers) -> Integers:
        """`windows` with N, which has no rivals, in the empty places."""
        return np.where(np.arange(windows.shape[1]) < lengths[:, np.newaxis], windows, len(windows))


@jit
def read_schedule(levels: Reals, windows: Integers, lengths: Integers) -> tuple[Integers, bool]:
    """The match of the neurons above one half, and whether they broke a constraint.

    A neuron that breaks one is left out, the weaker first. Nothing is added.
    """
    ports, cells = windows.shape
    match, used, broken = np.full(ports, UNMATCHED), 0, False
    for neuron in np.argsort(-levels.ravel()):
        source, cell = divmod(neuron, cells)
        if levels[source, cell] <= 0.5:
            break
        output = windows[source, cell]
        broken |= (windows[source, :cell] == output).any()
        if cell >= lengths[source] or match[source] != UNMATCHED or used >> output & 1:
            broken = True
        else:
            match[source] = output
            used |= 1 << output
    return match, broken


@jit
def _integrate(
    potential: Reals,
    drive: Reals,
    outputs: Integers,
    noise: Reals,
    rng: np.random.Generator,
    b: float,
    c: float,
    gain: float,
    step: float,
) -> Reals:
    ports, cells = outputs.shape
    levels = np.empty((len(noise) + 1, ports, cells))
    by_flow, by_output = np.empty((ports, ports + 1)), np.empty(ports + 1)
    for time, level in enumerate(levels):
        by_flow[:], by_output[:] = 0, 0
        for source in range(ports):
            for cell in range(cells):
                level[source, cell] = 1 / (1 + np.exp(-gain * potential[source, cell]))
                by_flow[source, outputs[source, cell]] += level[source, cell]
                by_output[outputs[source, cell]] += level[source, cell]
        shake = noise[time] if time < len(noise) else 0.0
        for source in range(ports):
            row = level[source].sum()
            for cell, output in enumerate(outputs[source]):
                rivals = by_output[output] - by_flow[source, output] if output < ports else 0.0
                pull = drive[source, cell] - b * row - c * rivals - potential[source, cell]
                potential[source, cell] += step * pull + (shake * rng.normal() if shake else 0.0)
    return levels
