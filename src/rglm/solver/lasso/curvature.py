"""X'WX in two forms, each of which solves for some of the columns with a ridge added."""

from __future__ import annotations

from typing import Protocol

import numpy as np
from scipy.linalg import lapack

from rglm.arrays import Array
from rglm.blocks.layout import as_dense
from rglm.errors import LimitError
from rglm.solver.lasso.slabs import Slab

DAMPING = 1e-12  # of the diagonal, so that equal columns have a step. It slows the iteration and moves no solution
MOST_SOLVED = 5_000  # the order of a dense system


class Curvature(Protocol):
    def times(self, vector: Array) -> Array: ...

    def solve(self, active: Array, ridge: Array, vector: Array) -> Array:
        """The `active` columns are in rising order, and the other two have a value for each of them."""


class Summed:
    """The sums themselves. The last columns are a large factor's, whose block is `diagonal` and is eliminated."""

    def __init__(self, top: Array, diagonal: Array) -> None:
        self.top, self.diagonal = top, diagonal

    def times(self, vector: Array) -> Array:
        split, upper = len(self.top), self.top @ vector
        if not len(self.diagonal):
            return upper
        return np.concatenate([upper, vector[:split] @ self.top[:, split:] + self.diagonal * vector[split:]])

    def solve(self, active: Array, ridge: Array, vector: Array) -> Array:
        split = active.searchsorted(len(self.top))
        rows = self.top.take(active[:split], axis=0)
        corner = rows.take(active[:split], axis=1)
        if split == len(active):
            return _solved(corner, ridge, vector)
        edge = rows.take(active[split:], axis=1)
        pivots = self.diagonal[active[split:] - len(self.top)] * (1 + DAMPING) + ridge[split:] + 1e-300
        scaled = edge / pivots
        damped = ridge[:split] + DAMPING * corner.diagonal()
        first = _solved(corner - scaled @ edge.T, damped, vector[:split] - scaled @ vector[split:])
        return np.concatenate([first, (vector[split:] - first @ edge) / pivots])


class Unsummed:
    """The weighted rows, for more columns than can be summed. It sums only those that have been active."""

    def __init__(self, slab: Slab, weights: Array) -> None:
        self.columns = slab.columns
        self.weights, self.rows = weights, int(np.count_nonzero(weights))
        self.places, self.summed, self.gram = np.full(self.columns.shape[0], -1), np.zeros(0, int), np.zeros((0, 0))

    def times(self, vector: Array) -> Array:
        return self.columns @ (self.weights * (vector @ self.columns))

    def solve(self, active: Array, ridge: Array, vector: Array) -> Array:
        if min(len(active), self.rows) > MOST_SOLVED:
            raise LimitError(
                f"More than {MOST_SOLVED:,} coefficients are not zero, with as many rows, which is past the limit. "
                "Use a larger alpha, lambda_ or lambda_min_ratio."
            )
        if np.count_nonzero(ridge) > self.rows:
            return self._solved_by_rows(active, ridge, vector)
        if len(new := active[self.places[active] < 0]):
            known = len(self.summed)
            self.places[new], self.summed = np.arange(known, known + len(new)), np.append(self.summed, new)
            gram = np.empty((len(self.summed), len(self.summed)))
            gram[known:] = as_dense((self.columns[new] * self.weights) @ self.columns[self.summed].T)
            gram[:known, :known], gram[:known, known:] = self.gram, gram[known:, :known].T
            self.gram = gram
        places = self.places[active]
        return _solved(self.gram.take(places, axis=0).take(places, axis=1), ridge, vector)

    def _solved_by_rows(self, active: Array, ridge: Array, vector: Array) -> Array:
        """Woodbury's identity for the columns that have a ridge, with the few others eliminated after them."""
        has_ridge, root = ridge > 0, np.sqrt(self.weights)
        spread = 1 / np.sqrt(ridge[has_ridge])
        scaled, free = self.columns[active[has_ridge]] * spread[:, None], as_dense(self.columns[active[~has_ridge]])
        kernel, free, pull = as_dense(scaled.T @ scaled) * np.outer(root, root), free * root, spread * vector[has_ridge]
        through = _solved(kernel, np.ones(len(root)), np.column_stack([root * (pull @ scaled), free.T]), 0)
        step = np.empty(len(active))
        step[~has_ridge] = own = _solved(free @ through[:, 1:], 0, vector[~has_ridge] - free @ through[:, 0])
        step[has_ridge] = spread * (pull - scaled @ (root * (through[:, 0] + through[:, 1:] @ own)))
        return step


def _solved(matrix: Array, ridge: Array | float, vector: Array, damping: float = DAMPING) -> Array:
    """By Cholesky's method, with more damping if rounding has left the matrix indefinite."""
    if not len(matrix):
        return vector
    diagonal = matrix.diagonal().copy()
    while damping < 1:
        matrix.flat[:: len(matrix) + 1] = diagonal + damping * np.abs(diagonal) + ridge + 1e-300
        _, solution, failed = lapack.dposv(matrix.T, vector, lower=True)
        if not failed:
            return solution
        damping = max(100 * damping, DAMPING)
    return np.full_like(vector, np.nan)
