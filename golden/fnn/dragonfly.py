"""The dragonfly algorithm (Mirjalili 2016), a small optimiser that needs no gradient."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hopcell.golden.fnn.inference import Reals
from hopcell.golden.jit import jit
from hopcell.golden.spec.errors import InputError, check_range

# Mantegna's recipe for Lévy steps with this exponent.
BETA = 1.5
LEVY_SPREAD = (
    math.gamma(1 + BETA)
    * math.sin(math.pi * BETA / 2)
    / (math.gamma((1 + BETA) / 2) * BETA * 2 ** ((BETA - 1) / 2))
) ** (1 / BETA)
# As a share of the box.
LONGEST_STEP = 0.1


@dataclass(frozen=True)
class Optimum:
    """The best point found, its value, and the best value after each step."""

    position: Reals
    value: float
    history: Reals
    evaluations: int


class Swarm(NamedTuple):
    """Where each dragonfly is and how it last moved, and the best and worst places seen."""

    positions: Reals
    moves: Reals
    food: Reals
    enemy: Reals


def minimise(
    objective: Callable[[Reals], ArrayLike],
    low: ArrayLike,
    high: ArrayLike,
    *,
    agents: int = 10,
    steps: int = 500,
    seed: int | np.random.Generator = 1,
    scouts: bool = True,
    starts: ArrayLike = (),
) -> Optimum:
    """Search the box from `low` to `high`. `objective` gives a value for each row of its argument.

    A dragonfly with no neighbour makes a Lévy flight from where it is. With `scouts`, a growing
    share of all moves are such flights too, from the food and along a few axes. The first
    dragonflies begin at the rows of `starts`, and the others anywhere.
    """
    check_range("agents", agents, 2, 10_000)
    check_range("steps", steps, 1, 10_000_000)
    corner, size = _box(low, high)
    random = np.random.default_rng(seed)
    positions = random.random((agents, len(size)))
    known = np.reshape(starts, (-1, len(size)))[:agents]
    positions[: len(known)] = ((known - corner) / np.where(size, size, 1)).clip(0, 1)
    swarm = Swarm(positions, np.zeros_like(positions), positions[0].copy(), positions[0].copy())
    history = np.empty(steps)
    best, worst = math.inf, -math.inf
    for step, seed_of_step in enumerate(random.integers(1 << 32, size=steps).tolist()):
        values = np.asarray(objective(corner + size * positions), dtype=np.float64)
        if values.shape != (agents,) or math.isnan(values[fittest := values.argmin()]):
            raise InputError("the objective must give a number, and not NaN, for each row")
        if values[fittest] < best:
            best, swarm.food[:] = float(values[fittest]), positions[fittest]
        if values[weakest := values.argmax()] > worst:
            worst, swarm.enemy[:] = values[weakest], positions[weakest]
        history[step] = best
        fly(swarm, (step + 1) / steps, scouts, seed_of_step)
    return Optimum(corner + size * swarm.food, best, history, agents * steps)


def _box(low: ArrayLike, high: ArrayLike) -> tuple[Reals, Reals]:
    corner, far = np.asarray(low, dtype=np.float64), np.asarray(high, dtype=np.float64)
    if corner.ndim != 1 or corner.shape != far.shape or not corner.size:
        raise InputError("low and high must be lists of the same length")
    if not (np.isfinite([corner, far]).all() and (corner <= far).all()):
        raise InputError("low and high must be finite, and low no larger than high")
    return corner, far - corner


@jit
def behaviours(swarm: Swarm, agent: int, radius: float, terms: Reals) -> int:
    """Count the neighbours of `agent`, and set `terms[behaviour, axis]`.

    The behaviours are separation, alignment, cohesion, seeking food and fleeing the enemy.
    """
    positions, moves, food, enemy = swarm
    agents, axes = positions.shape
    neighbours = 0
    terms.fill(0.0)
    for other in range(agents):
        squares = 0.0
        for axis in range(axes):
            squares += (positions[other, axis] - positions[agent, axis]) ** 2
        if other != agent and squares <= radius**2 * axes:
            neighbours += 1
            for axis in range(axes):
                terms[0, axis] += positions[agent, axis] - positions[other, axis]
                terms[1, axis] += moves[other, axis]
    for axis in range(axes):
        terms[1, axis] /= max(neighbours, 1)
        terms[2, axis] = -terms[0, axis] / max(neighbours, 1)
        terms[3, axis] = food[axis] - positions[agent, axis]
        terms[4, axis] = positions[agent, axis] - enemy[axis]
    return neighbours


@jit
def _levy() -> float:
    scale: float = abs(np.random.standard_normal()) ** (1 / BETA) + 1e-12
    return float(LEVY_SPREAD * np.random.standard_normal() / scale)


@jit
def fly(swarm: Swarm, progress: float, scouts: bool, seed: int) -> None:
    """Move every dragonfly once. As `progress` goes to 1, neighbourhoods grow and food prevails."""
    np.random.seed(seed)
    positions, moves, food, _ = swarm
    agents, axes = positions.shape
    terms = np.empty((5, axes))
    inertia = 0.9 - 0.5 * progress
    social = max(0.0, 0.1 - 0.2 * progress)
    for agent in range(agents):
        if scouts and np.random.random() < progress:
            reach = 0.2 * 1e-4 ** (progress * np.random.random())
            for axis in range(axes):
                positions[agent, axis] = food[axis]
            for _flight in range(np.random.randint(1, 4)):
                positions[agent, np.random.randint(0, axes)] += reach * _levy()
        elif behaviours(swarm, agent, 0.25 + 2 * progress, terms):
            s, a, c = np.random.random(), np.random.random(), np.random.random()
            for axis in range(axes):
                flock = 2 * (s * terms[0, axis] + a * terms[1, axis] + c * terms[2, axis])
                move = inertia * moves[agent, axis] + social * (flock + terms[4, axis])
                move += 2 * np.random.random() * terms[3, axis]
                moves[agent, axis] = max(-LONGEST_STEP, min(LONGEST_STEP, move))
                positions[agent, axis] += moves[agent, axis]
        else:
            for axis in range(axes):
                moves[agent, axis] = 0.0
                positions[agent, axis] += 0.01 * _levy()
        for axis in range(axes):
            positions[agent, axis] = max(0.0, min(1.0, positions[agent, axis]))
