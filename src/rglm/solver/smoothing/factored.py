"""The penalised curvature, factored. The levels of a random effect share no row, so they are eliminated first."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rglm.arrays import Array
from rglm.solver.algebra import cholesky, inverse_from, solve_with

_FEWEST_COLUMNS = 150  # with fewer, looking for a diagonal block costs more than it saves


@dataclass(frozen=True, eq=False)
class Factored:
    root: Array  # of what is left of the other columns
    is_apart: Array | None = None  # the columns whose block is diagonal
    pivots: Array | None = None
    slopes: Array | None = None  # of each other column on those

    @staticmethod
    def of(gram: Array, total: Array) -> Factored | None:
        """Of `gram + diag(total)`, if that is positive definite."""
        if len(gram) < _FEWEST_COLUMNS or not (is_apart := _apart(gram)).any():
            return None if (root := cholesky(gram + np.diag(total))) is None else Factored(root)
        rows, pivots = gram[~is_apart], (gram.diagonal() + total)[is_apart]
        slopes = rows[:, is_apart] / pivots
        root = cholesky(rows[:, ~is_apart] + np.diag(total[~is_apart]) - slopes @ rows[:, is_apart].T)
        return None if root is None or not (pivots > 0).all() else Factored(root, is_apart, pivots, slopes)

    @property
    def log_determinant(self) -> float:
        return 2 * np.log(self.root.diagonal()).sum() + (0 if self.pivots is None else np.log(self.pivots).sum())

    def solve(self, vector: Array) -> Array:
        if (is_apart := self.is_apart) is None:
            return solve_with(self.root, vector)
        solution = np.empty(len(vector))
        solution[~is_apart] = others = solve_with(self.root, vector[~is_apart] - self.slopes @ vector[is_apart])
        solution[is_apart] = vector[is_apart] / self.pivots - others @ self.slopes
        return solution

    def inverse(self) -> Array:
        if (is_apart := self.is_apart) is None or self.slopes is None or self.pivots is None:
            return inverse_from(self.root)
        spread = np.empty((len(self.root), len(is_apart)))
        spread[:, ~is_apart], spread[:, is_apart] = np.eye(len(self.root)), -self.slopes
        inverse = spread.T @ (inverse_from(self.root) @ spread)
        inverse[is_apart, is_apart] += 1 / self.pivots
        return inverse


def _apart(gram: Array) -> Array:
    """Of the columns that meet few others, those that meet none of each other. The first is left, so that one is."""
    meets = gram != 0
    np.fill_diagonal(meets, False)
    counts = np.count_nonzero(meets, axis=1)
    is_sparse = counts <= min(3 * np.median(counts), len(gram) / 2)
    is_sparse[0] = False
    return is_sparse & ~(meets & is_sparse).any(axis=1)
