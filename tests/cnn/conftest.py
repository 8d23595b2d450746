"""Random problems, and their exact solutions by SciPy. Nothing here uses Hopcell."""

from math import ceil, prod

import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import eigh
from scipy.sparse.linalg import splu
from threadpoolctl import threadpool_limits

SIDES = (("left", "right"), ("bottom", "top"), ("back", "front"))


class Exact:
    """Finite volumes for a problem whose quantities are numbers and arrays: C·du/dt = b − A·u."""

    def __init__(self, problem):
        self.problem, self.shape = problem, tuple(problem["grid"]["cells"])
        spacing = np.array(problem["grid"]["size"], float) / self.shape
        equation, volume = problem.get("equation", {}), prod(spacing)

        def cells(value):
            return np.broadcast_to(value, self.shape).astype(float).ravel()

        self.capacity = cells(equation.get("capacity", 1)) * volume
        self.sink = cells(equation.get("loss", 0)) * volume
        self.b = cells(equation.get("source", 0)) * volume + self.sink * equation.get("ambient", 0)
        self.values, links = [], [(np.zeros(0, int), np.zeros(0, int), np.zeros(0))]
        index, k = np.arange(prod(self.shape)).reshape(self.shape), equation.get("conductivity", 1)
        for axis, h in enumerate(spacing):
            half = cells(k[axis] if isinstance(k, list) else k) * 2 * volume / h**2
            lines = np.moveaxis(index, axis, 0)
            sides = [problem["boundary"].get(s) or problem["boundary"]["all"] for s in SIDES[axis]]
            count = len(lines) - (sides[0] != "periodic")
            low, high = lines[:count].ravel(), np.roll(lines, -1, 0)[:count].ravel()
            links.append((low, high, 1 / (1 / half[low] + 1 / half[high])))
            for side, edge in zip(sides, (lines[0].ravel(), lines[-1].ravel()), strict=True):
                if side != "periodic":
                    self._add_side(side, edge, half[edge], volume / h)
        low, high, self.weights = map(np.concatenate, zip(*links, strict=True))
        each = sparse.eye_array(index.size, format="csr")
        self.steps = each[high] - each[low]
        self.a = self.steps.T @ sparse.diags_array(self.weights) @ self.steps
        self.a += sparse.diags_array(self.sink)

    def _add_side(self, side, edge, half, area):
        if "flux" in side:
            self.b[edge] += side["flux"] * area
            return
        if "value" in side:
            self.values.append(side["value"])
        link = half if "value" in side else 1 / (1 / half + 1 / (side["transfer"] * area))
        self.sink[edge] += link
        self.b[edge] += link * side.get("value", side.get("ambient"))

    def steady(self):
        """Refined in long double, since a high contrast costs the factors their digits."""
        floats = not self.sink.any()
        pin = np.zeros(len(self.b))
        pin[0] = floats * (self.a.diagonal()[0] or 1)
        factors = splu((self.a + sparse.diags_array(pin)).tocsc())
        u, steps = np.zeros(len(self.b), np.longdouble), self.steps.astype(np.longdouble)
        for _ in range(12):
            left = self.b - self.sink * u - steps.T @ (self.weights * (steps @ u))
            u += factors.solve((left - floats * left.mean()).astype(float))
        return (u - floats * u.mean()).astype(float).reshape(self.shape)

    def in_time(self, drive=None):
        """The last field and the range, mode by mode. `drive(rates, t)` is the response to b."""
        time, root = self.problem["time"], np.sqrt(self.capacity)
        # On a busy machine, BLAS's threads spin for seconds.
        with threadpool_limits(1):
            rates, modes = eigh(self.a.toarray() / np.outer(root, root))
        rates = np.maximum(rates, 1e-300)
        initial = np.broadcast_to(time.get("initial", 0), self.shape).ravel()
        level = initial.mean()
        start = modes.T @ (root * (initial - level))
        force = modes.T @ ((self.b - self.sink * level) / root)

        def at(t):
            if "step" not in time:
                response = drive(rates, t) if drive else -np.expm1(-rates * t) / rates
                return modes @ (np.exp(-rates * t) * start + response * force) / root
            count = ceil(time["end"] / time["step"] - 1e-9)
            share = {"explicit": 0, "crank-nicolson": 0.5, "implicit": 1}[time["method"]]
            step, done = time["end"] / count, round(count * t / time["end"])
            fall = rates * step / (1 + share * rates * step)
            lost = np.where(fall < 1e-9, done * fall, 1 - (1 - fall) ** done)
            return modes @ ((1 - lost) * start + lost / rates * force) / root

        fields = [level + at(t) for t in time["end"] * np.linspace(0, 1, 41)]
        return fields[-1].reshape(self.shape), np.ptp(np.r_[np.ravel(fields), self.values])

    def error(self, field, drive=None):
        """The largest error of `field`, relative to the range."""
        if "time" in self.problem:
            exact, span = self.in_time(drive)
        else:
            exact = self.steady()
            span = np.ptp(np.r_[exact.ravel(), self.values])
        return np.abs(field - exact).max() / max(span, 1e-8 * np.abs(exact).max(), 1e-300)


def random_conductivity(random, shape):
    kind = random.choice(["one", "smooth", "speckled", "islands", "layers", "blocks"])
    contrast = 10.0 ** random.choice([1, 3, 6, 6])
    share = {
        "one": lambda: np.zeros(shape),
        "smooth": lambda: np.sin(sum(np.indices(shape)) * 5 / sum(shape)) ** 2,
        "speckled": lambda: random.random(shape),
        "islands": lambda: random.random(shape) < random.uniform(0.2, 0.7),
        "layers": lambda: np.zeros(shape) + (random.random(shape[-1]) < 0.5),
        "blocks": lambda: sum(np.indices(shape) // random.integers(2, 9)) % 2,
    }[kind]()
    return contrast**share


def make_problem(seed, most_cells, timed=False):
    """Any number of axes, sides of any kind, contrasts up to 1e6 and units far from 1."""
    random = np.random.default_rng(seed)
    axes = random.choice([1, 2, 2, 2, 3])
    longest = round(most_cells ** (1 / axes))
    shape = [
        int(random.integers(1, 4 if random.random() < 0.15 else longest + 1)) for _ in range(axes)
    ]
    length, k, u = 10.0 ** random.uniform(-9, 9, 3)
    offset = u * random.choice([0, 0, 1e6])
    conductivity = k * random_conductivity(random, shape)
    if random.random() < 0.3:
        conductivity = [conductivity * 10.0 ** random.uniform(-3, 0) for _ in shape]
    source = k * u / length**2 * random.choice([0, 1, 100]) * random.normal(0.3, 1, shape)
    equation = {"conductivity": conductivity, "source": source}
    if random.random() < 0.25:
        equation |= {"loss": k / length**2 * 10.0 ** random.uniform(-2, 4), "ambient": offset}

    def side():
        level, film = offset + u * random.normal(), k / length * 10.0 ** random.uniform(-2, 3)
        kinds = {"value": level}, {"flux": k * u / length}, {"transfer": film, "ambient": level}
        return kinds[random.integers(3)] if random.random() < 0.8 else {"flux": 0}

    boundary = {}
    for pair in SIDES[:axes]:
        periodic = random.random() < 0.25
        boundary |= {name: "periodic" if periodic else side() for name in pair}
    size = list(length * 10.0 ** random.uniform(-0.5, 0.5, axes))
    problem = {"grid": {"size": size, "cells": shape}, "equation": equation, "boundary": boundary}
    if timed:
        equation["capacity"] = 10.0 ** (random.choice([0, 2]) * random.random(shape))
        initial = offset + u * random.choice([0, 1]) * random.normal(size=shape)
        problem["time"] = {"end": length**2 / k * 10.0 ** random.uniform(-4, 1), "initial": initial}
    elif not (exact := Exact(problem)).sink.any():
        equation["source"] = source - exact.b.sum() / prod(size)
    return problem


@pytest.fixture(scope="session")
def exact():
    return Exact


@pytest.fixture(scope="session")
def random_problem():
    return make_problem
