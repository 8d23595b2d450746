"""The choice of method and step for a problem in time."""

from dataclasses import dataclass
from math import prod

import numpy as np

from hopcell.golden.cnn.pde.discretisation.system import System
from hopcell.golden.cnn.pde.problem.definition import Time
from hopcell.golden.cnn.pde.stepping.schedule import count_steps

# Times at which the stable step is found when the material changes.
STABILITY_SAMPLES = 65
# On a grid of this many cells, a stable step is taken as a wish for explicit steps.
MANY_CELLS = 1 << 18
# The share of the stable step that we choose. At the limit, the finest ripple never fades.
SAFETY = 0.9


@dataclass(frozen=True)
class Plan:
    """`method` is None if it is ours to choose among the implicit ones.

    `step` is the longest. If it is `fixed`, the tolerance does not cover the error of stepping.
    """

    method: str | None
    step: float
    fixed: bool


def plan(system: System, time: Time, uniform_array: bool = False) -> Plan:
    step = time.step or np.inf
    if time.method not in (None, "explicit"):
        return Plan(time.method, step, time.step is not None)
    many = time.step is not None and prod(system.grid.shape) >= MANY_CELLS
    if time.method is None and not uniform_array and (not many or system.varies):
        return Plan(None, step, False)
    stable = stable_step(system, time.end)
    if uniform_array and system.uniform:
        # A uniform cell's gain must be below 1/2, and a stable step in one dimension reaches that.
        stable = min(stable, 0.499 * system.capacity(0.0).flat[0] / system.uniform.conductance)
    usable = time.step is not None and time.end / count_steps(time.end, step) <= stable * (1 + 1e-9)
    if time.method or uniform_array:
        longest = step if usable else min(step, SAFETY * stable)
        return Plan("explicit", longest, usable and time.method is not None and not time.is_chosen)
    return Plan("explicit" if usable else None, step, False)


def stable_step(system: System, end: float) -> float:
    """The longest explicit step for which Gershgorin's circles stay within the unit circle."""
    uniform = system.uniform
    if uniform and min(uniform.shape[1:]) > 2:
        return float(system.capacity(0.0).flat[0]) / (4 * uniform.conductance)
    if system.nonlinear:
        system.linearise(system.initial(), 0.0)
    times = np.linspace(0, end, STABILITY_SAMPLES) if system.material_varies else [0.0]
    rate = max(system.fastest_rate(float(time)) for time in times)
    return 2 / rate if rate else np.inf
