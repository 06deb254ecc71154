"""Products of matrices that have few rows and many columns, arranged as BLAS does them best."""

from __future__ import annotations

import numpy as np

from rglm.arrays import Array
from rglm.threads import blas_has_small_kernels

# Some processors' BLAS multiplies small matrices without repacking them, which halves the time for a narrow model.
BATCH, MOST_BATCHED = 256, 32
_TILE = 4  # the rows that a kernel takes at once


def cross(left: Array, right: Array) -> Array:
    """left right'."""
    batches = left.shape[1] // BATCH
    if batches < 4 or not 0 < len(left) <= MOST_BATCHED:
        return left.dot(right.T)
    if not blas_has_small_kernels():  # a row at a time needs no repacking either
        return np.array([right.dot(row) for row in left]) if len(left) <= _TILE else left.dot(right.T)
    end = batches * BATCH
    stacked_left = left[:, :end].reshape(len(left), batches, BATCH).transpose(1, 0, 2)
    stacked_right = right[:, :end].reshape(len(right), batches, BATCH).transpose(1, 2, 0)
    total = (stacked_left @ stacked_right).sum(axis=0)
    return total if end == left.shape[1] else total + np.dot(left[:, end:], right[:, end:].T)


def weighted_gram(columns: Array, weights: Array, precision: type = float) -> Array:
    """X'WX from X', for weights that are not negative. Its symmetry saves up to half the work."""
    first = weights[0]
    if abs(weights[-1] - first) < 1e-15 * first and np.ptp(weights) < 1e-15 * first:  # as when a binary logit starts
        return _gram(columns.astype(precision, copy=False)) * float(first)
    roots: Array = np.sqrt(weights, dtype=precision)
    if precision is float:
        return _gram(columns * roots)
    scaled: Array = columns.astype(precision)
    scaled *= roots
    return _gram(scaled)


def _gram(columns: Array) -> Array:
    count = len(columns)
    if count > MOST_BATCHED:
        return np.dot(columns, columns.T)
    gram = np.empty((count, count))
    if blas_has_small_kernels():
        top = _TILE * round(count / 2 / _TILE)
        # One column to spare, since NumPy sends a matrix times its own transpose to a routine that always repacks.
        gram[:top, : top + 1] = cross(columns[:top], columns[: top + 1])
        gram[top:] = cross(columns[top:], columns)
    else:
        top = count - count % _TILE  # each row beyond whole tiles would cost as much as a tile
        gram[:top, :top] = np.dot(columns[:top], columns[:top].T)
        for row in range(top, count):
            gram[row] = columns.dot(columns[row])
    gram[:top, top:] = gram[top:, :top].T
    return gram
