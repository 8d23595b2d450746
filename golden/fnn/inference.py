"""Layers 3 and 4: the minimum of each rule, and the sum of the rules that conclude alike."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hopcell.golden.jit import jit

Reals = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

# Samples that the kernels take at a time, so that their rows stay in the nearest cache.
TILE = 48


class Inference:
    """The rules of `conclusions[network, rule]`, on `grades[input, level, sample]`.

    A rule's number, in base 3, spells the level of each input. Its strength is the lesser of two
    minima, one for each half of the inputs, so 729 rules take 2 × 27 of those.
    """

    def __init__(self, conclusions: Integers) -> None:
        verdicts, verdict_of_rule = np.unique(conclusions, axis=1, return_inverse=True)
        half = 3 ** len(conclusions)
        self._verdict_of_rule = verdict_of_rule.reshape(half, half)
        feeds = verdicts[:, np.newaxis] == np.arange(3)[:, np.newaxis]
        self._feeds = feeds.reshape(-1, verdicts.shape[1]).astype(np.float64)

    def sums(self, grades: NDArray[Any]) -> Reals:
        """`sums[network, level, sample]`. They are exact if the grades are integers."""
        left, right = (minima(half)[-1] for half in halves(grades))
        totals = np.zeros((self._feeds.shape[1], grades.shape[-1]))
        _add_strengths(left, right, self._verdict_of_rule, totals)
        sums: Reals = self._feeds @ totals
        return sums.reshape(len(grades) // 2, 3, -1)

    def slopes(self, grades: Reals, by_sums: Reals) -> Reals:
        """The derivative of some value by `grades`, from its derivative by the sums."""
        first, second = halves(grades)
        left, right = minima(first), minima(second)
        by_verdict = self._feeds.T @ by_sums.reshape(len(self._feeds), -1)
        by_left, by_right = np.zeros_like(left[-1]), np.zeros_like(right[-1])
        _blame_weaker(left[-1], right[-1], self._verdict_of_rule, by_verdict, by_left, by_right)
        return np.concatenate(
            [_blame_least(first, left, by_left), _blame_least(second, right, by_right)]
        )


def minima(grades: Reals) -> list[Reals]:
    """For the first input, the first two and so on: `least[combination of levels, sample]`."""
    stages = [grades[0]]
    for grade in grades[1:]:
        stages.append(np.minimum(stages[-1][:, np.newaxis], grade).reshape(-1, grade.shape[-1]))
    return stages


def halves(grades: NDArray[Any]) -> Reals:
    """The grades of the first half of the inputs, and of the second."""
    return np.ascontiguousarray(grades, dtype=np.float64).reshape(2, -1, *grades.shape[1:])


def _blame_least(grades: Reals, stages: list[Reals], slope: Reals) -> Reals:
    by_grades = np.empty_like(grades)
    for index in range(len(grades) - 1, 0, -1):
        slope = slope.reshape(-1, *grades[index].shape)
        newest = slope * (grades[index] < stages[index - 1][:, np.newaxis])
        by_grades[index] = newest.sum(axis=0)
        slope = (slope - newest).sum(axis=1)
    by_grades[0] = slope
    return by_grades


# Unsigned sample numbers spare Numba its check for negative indices, which would prevent SIMD.
@jit(fastmath={"nnan", "nsz"})
def _add_strengths(left: Reals, right: Reals, verdicts: Integers, totals: Reals) -> None:
    count = left.shape[1]
    for start in range(0, count, TILE):
        for a in range(len(left)):
            for b in range(len(right)):
                verdict = verdicts[a, b]
                for sample in range(np.uint64(start), np.uint64(min(start + TILE, count))):
                    totals[verdict, sample] += min(left[a, sample], right[b, sample])


@jit
def _blame_weaker(
    left: Reals, right: Reals, verdicts: Integers, slopes: Reals, by_left: Reals, by_right: Reals
) -> None:
    count = left.shape[1]
    for start in range(0, count, TILE):
        for a in range(len(left)):
            for b in range(len(right)):
                verdict = verdicts[a, b]
                for sample in range(np.uint64(start), np.uint64(min(start + TILE, count))):
                    slope = slopes[verdict, sample]
                    share = slope if left[a, sample] <= right[b, sample] else 0.0
                    by_left[a, sample] += share
                    by_right[b, sample] += slope - share
