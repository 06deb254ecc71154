"""Covariance matrices and free numbers as one vector, and steps that keep each matrix positive semidefinite.

The search is in the matrices themselves, and not their roots. Scoring then ends in one step for a balanced design, and
a variance of zero or a correlation of one is a bound that is met exactly.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.linalg import lapack

from rglm.arrays import Array, block_diagonal

_MOST_SPLITS, _CLOSE_ENOUGH = 500, 1e-3  # for a step to a bound, whose errors the next step corrects
_OVERSHOOT = 1.4
_NOTHING = 1e-9  # as a share of the variance of the error in one group's effect


@cache
def symmetric_basis(width: int) -> Array:
    """Orthonormal columns that span the flattened symmetric matrices."""
    rows, columns = np.tril_indices(width)
    basis = np.zeros((width, width, len(rows)))
    basis[rows, columns, np.arange(len(rows))] = basis[columns, rows, np.arange(len(rows))] = 1
    return basis.reshape(width**2, -1) / np.where(rows == columns, 1, np.sqrt(2))


def spectrum(matrix: Array) -> tuple[Array, Array]:
    """Rising eigenvalues, none negative, and their vectors."""
    values, vectors, _ = lapack.dsyev(matrix)
    return np.maximum(values, 0), vectors


@dataclass(frozen=True, eq=False)
class Space:
    widths: Sequence[int]  # of the matrices, which come first
    free: int = 0

    @cached_property
    def spans(self) -> list[slice]:
        ends = [0, *itertools.accumulate(width * (width + 1) // 2 for width in self.widths)]
        return list(map(slice, ends, ends[1:]))

    @property
    def bounded(self) -> int:
        return int(self.spans[-1].stop)

    @property
    def size(self) -> int:
        return self.bounded + self.free

    def matrices(self, point: Array) -> list[Array]:
        pairs = zip(self.widths, self.spans, strict=True)
        return [(symmetric_basis(width) @ point[span]).reshape(width, width) for width, span in pairs]

    def packed(self, matrices: Sequence[Array], free: Array | Sequence[float] = ()) -> Array:
        return np.concatenate([*(each.ravel() @ symmetric_basis(len(each)) for each in matrices), free])

    def nearest(self, point: Array) -> Array:
        """The point itself, if it is within the bounds."""
        result = point
        for width, span in zip(self.widths, self.spans, strict=True):
            if width == 1 and point[span.start] >= 0:
                continue
            values, vectors, _ = lapack.dsyev((symmetric_basis(width) @ point[span]).reshape(width, width))
            if values[0] < 0:
                result = result.copy()
                result[span] = np.dot(vectors * np.maximum(values, 0), vectors.T).ravel() @ symmetric_basis(width)
        return result

    def step(self, point: Array, unit: float, gram: Array, score: Array, newton: Array) -> Array:
        """To the least of the quadratic within the bounds, by the alternating directions of Boyd and others (2011)."""
        if self.nearest(target := point + newton) is target:
            return newton
        scale = self._evening(point, unit, gram)
        gram, score, origin = scale.T @ gram @ scale, score @ scale, np.linalg.solve(scale, point)
        damping = np.where(np.arange(self.size) < self.bounded, 1, 1e-6)
        inverse, step, pull = np.linalg.inv(gram + np.diag(damping)), 0 * score, score * (damping == 1)
        for _ in range(_MOST_SPLITS):
            free = step + _OVERSHOOT * (inverse @ (score + damping * (step - pull)) - step)
            last, step = step, self.nearest(origin + free + pull) - origin
            pull = pull + free - step
            if np.abs(free - step).max() + np.abs(step - last).max() <= _CLOSE_ENOUGH * np.abs(step).max() + 1e-10:
                break
        return scale @ step

    def _evening(self, point: Array, unit: float, gram: Array) -> Array:
        """A change of coordinates that keeps the bounds, and brings the curvature near the identity."""
        blocks = []
        for matrix, span in zip(self.matrices(point), self.spans, strict=True):
            (values, vectors), basis = spectrum(matrix), symmetric_basis(len(matrix))
            root = vectors * np.sqrt(values + unit)
            block = basis.T @ (root[:, None, :, None] * root[:, None]).reshape(len(basis), -1) @ basis
            blocks.append(block / np.sqrt(np.exp(np.log(np.diag(block.T @ gram[span, span] @ block)).mean())))
        return block_diagonal([*blocks, np.diag(gram.diagonal()[self.bounded :] ** -0.5)])

    def roots(self, point: Array, unit: float) -> list[Array]:
        """With orthogonal columns, the longest first. A direction whose variance is lost in rounding has none."""
        spectra = map(spectrum, self.matrices(point))
        return [
            (axes * np.sqrt(values * (values > _NOTHING * unit + 1e-14 * values[-1])))[:, ::-1]
            for values, axes in spectra
        ]

    def chart(self, roots: Sequence[Array], unit: float, free: Array, axes: Array) -> tuple[int, Chart]:
        """Coordinates about a point in which each matrix keeps its rank, and their number.

        The `axes` are the directions for the free numbers.
        """
        moves = []
        for place, root in enumerate(roots):
            values, vectors = (each[..., ::-1] for each in spectrum(root @ root.T))
            for i, j in zip(*np.tril_indices(len(root)), strict=True):
                if root[:, j].any():
                    moves.append(
                        (place, np.outer(vectors[:, i] * np.sqrt(values[i] + unit), np.arange(len(root)) == j))
                    )

        def at(coordinates: Array) -> tuple[Array, Array]:
            moved, slopes = list(roots), np.zeros((self.size, len(coordinates)))
            for size, (place, move) in zip(coordinates, moves, strict=False):
                moved[place] = moved[place] + size * move
            for column, (place, move) in enumerate(moves):
                slopes[self.spans[place], column] = 2 * (move @ moved[place].T).ravel() @ symmetric_basis(len(move))
            slopes[self.bounded :, len(moves) :] = axes
            return self.packed([root @ root.T for root in moved], free + axes @ coordinates[len(moves) :]), slopes

        return len(moves) + axes.shape[1], at


Chart = Callable[[Array], tuple[Array, Array]]  # from coordinates to a point, and its slope in each of them
