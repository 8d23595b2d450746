"""Reads rules off the samples, for the networks that a rulebook gives no grid."""

from dataclasses import replace
from typing import cast

import numpy as np

from hopcell.golden.fnn.descent import TRAINED_WIDTHS, box, descend
from hopcell.golden.fnn.inference import Integers, Reals, halves, minima
from hopcell.golden.fnn.model import spell_rule
from hopcell.golden.fnn.network import FuzzyNetwork, conclusions, even_sets, fuzzify
from hopcell.golden.spec.fnn.rulebook import LEVELS, Grid, Rulebook

SAMPLES = 2000
TRIAL_EPOCHS = 30
# Rules that look at all networks overfit easily, so they must cut the error to this share.
WORTHWHILE = 0.7


def complete(
    rulebook: Rulebook, inputs: Reals, targets: Reals, grids_only: bool = False
) -> Rulebook:
    """`rulebook` with a grid for every network.

    If it has no grids or rules at all, and a score depends on the other networks too, it also gets
    a rule for each case in which the grids are wrong, unless `grids_only`.
    """
    inputs, targets = inputs[:, :SAMPLES], targets[:, :SAMPLES]
    grades = fuzzify(even_sets(len(targets)), inputs)
    networks = tuple(
        replace(network, grid=network.grid or _grid(grades[2 * k], grades[2 * k + 1], targets[k]))
        for k, network in enumerate(rulebook.networks)
    )
    plain = replace(rulebook, networks=networks)
    if grids_only or rulebook.rules or any(network.grid for network in rulebook.networks):
        return plain
    left, right = (minima(half)[-1] for half in halves(grades))
    table = np.array([_levels(left, right, scores).ravel() for scores in targets])
    differing = np.flatnonzero((table != conclusions(plain)).any(axis=0)).tolist()
    learned = tuple(spell_rule(plain, number, table[:, number]) for number in differing)
    full = replace(plain, rules=learned, firm=False)
    gains = _trial(full, inputs, targets) < WORTHWHILE * _trial(plain, inputs, targets)
    return full if gains else plain


def _levels(rows: Reals, columns: Reals, scores: Reals) -> Integers:
    """For each pair of conditions, the third of the scale where the samples that meet it lie."""
    means = (rows * scores) @ columns.T / (rows @ columns.T)
    return np.digitize(means, np.linspace(means.min(), means.max(), 4)[1:3])


def _grid(bandwidth: Reals, delay: Reals, scores: Reals) -> Grid:
    rows = _levels(bandwidth, delay, scores)
    return cast(Grid, tuple(tuple(LEVELS[level] for level in row) for row in rows))


def _trial(rulebook: Rulebook, inputs: Reals, targets: Reals) -> float:
    network = FuzzyNetwork(rulebook)
    limits = box(targets, TRAINED_WIDTHS)
    *_, sets = descend(network, even_sets(len(targets)), limits, inputs, targets, TRIAL_EPOCHS)
    return network.error(sets, inputs, targets)
