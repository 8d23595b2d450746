"""The two solvers behind training: forward selection of units, and least absolute error."""

from collections.abc import Iterator

import numpy as np

from hopcell.golden.rbf.series import Reals

# A candidate with less of its energy outside the chosen ones is rounding noise.
INDEPENDENCE = 1e-11
# The candidates are changed in blocks, so that no second copy of them is made.
BLOCK_ROWS = 64


def forward_selection(
    fixed: Reals, candidates: Reals, target: Reals
) -> Iterator[tuple[int, float]]:
    """Incremental orthogonal least squares, which overwrites `candidates`.

    Yields the column that cuts the squared error most, given the `fixed` columns and those
    yielded before, and the mean squared error before it is added. A step costs one product with
    the candidates, where refitting for each would cost a solve for each.
    """
    directions, strengths, _ = np.linalg.svd(fixed, full_matrices=False)
    basis = directions[:, strengths > strengths[0] * INDEPENDENCE]
    noise = np.einsum("ij,ij->j", candidates, candidates) * INDEPENDENCE**2
    explained = basis.T @ candidates
    for start in range(0, len(candidates), BLOCK_ROWS):
        candidates[start : start + BLOCK_ROWS] -= basis[start : start + BLOCK_ROWS] @ explained
    residual = target - basis @ (basis.T @ target)
    energy = np.einsum("ij,ij->j", candidates, candidates)
    noise += energy * INDEPENDENCE
    agreement = residual @ candidates
    while (usable := energy > noise).any():
        best = int(np.argmax(np.where(usable, agreement**2 / np.where(usable, energy, 1), -1)))
        yield best, float(np.mean(residual**2))
        direction = candidates[:, best]
        for _ in range(2):  # The second pass removes what rounding left of the first.
            direction = direction - basis @ (basis.T @ direction)
        direction /= np.linalg.norm(direction)
        basis = np.column_stack([basis, direction])
        overlap, gain = direction @ candidates, direction @ residual
        residual -= gain * direction
        agreement -= gain * overlap
        energy -= overlap**2
        energy[best] = 0


def least_absolute(terms: Reals, target: Reals, emphasis: Reals, ridge: Reals) -> Reals:
    """Weights that minimise `Σ emphasis·|error| + Σ ridge·weight² / 2`, by reweighting.

    Errors are expected to be of order 1. Those below a tenth count as squares.
    """
    weights = np.zeros(terms.shape[1])
    for corner in np.maximum(0.8 / 2.0 ** np.arange(12), 0.1):
        root = np.sqrt(emphasis / np.maximum(np.abs(target - terms @ weights), corner))
        scaled = terms * root[:, None]
        gram = scaled.T @ scaled
        # The relative part keeps equal columns solvable when a huge jump dwarfs the ridge.
        gram += np.diag(ridge + 1e-12 * gram.diagonal())
        weights = np.linalg.solve(gram, (target * root) @ scaled)
    return weights
