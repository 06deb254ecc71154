"""Ridge regression with more columns than rows. The solution lies in the span of the rows, so it is sought there.

Hastie and Tibshirani (2004), "Efficient quadratic regularization for expression arrays", Biostatistics 5, 329.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rglm.arrays import EPS, Array
from rglm.blocks.layout import as_dense
from rglm.solver.lasso.active_set import Penalty
from rglm.solver.lasso.deviances import Deviances, Points
from rglm.solver.lasso.newton import Newton

_MOST_ENTRIES = 5e7  # in the kernels of all the fits
_MOST_UNEVEN = 1e6  # a column whose share of a kernel is so many times the median's would round the others away


class InRowSpace:
    """Each fit scales the columns in its own way, so each has its own narrow problem."""

    def __init__(self, deviances: Deviances, start: Points, rows: int, floor: float, unit: Penalty) -> None:
        slab, self.columns = deviances.slabs, np.arange(deviances.width)
        self.slab, self.free = slab, np.union1d(0, np.flatnonzero((unit.allowed & (unit.ridge == 0)).any(axis=0)))
        self.variances, self.fits, matrix = _variances(unit), [], slab.columns
        for fit, variances in enumerate(self.variances):
            scaled = matrix * np.sqrt(variances)[:, None]
            values, axes = np.linalg.eigh(as_dense(scaled.T @ scaled))
            is_kept = values > EPS * len(values) * values[-1]
            sizes, axes = np.sqrt(values[is_kept]), axes[:, is_kept]
            dense = np.vstack([as_dense(matrix[self.free]), (axes * sizes).T])
            narrow = Deviances(
                replace(slab, dense=dense, coded=None), deviances.family, deviances.left_out[[fit]], len(dense)
            )
            beta = np.append(start.beta[fit, self.free], 0 * sizes)[None]
            is_rotated = np.arange(len(dense))[None] >= len(self.free)
            allowed = np.append(unit.allowed[fit, self.free], sizes > 0)[None]
            self.fits.append((Newton(narrow, narrow.at(beta), rows, floor), 1.0 * is_rotated, allowed, axes / sizes))

    @staticmethod
    def suits(deviances: Deviances, unit: Penalty, spread: Array) -> bool:
        if not deviances.is_wide or unit.lasso.any():
            return False
        rows, shares = len(deviances.slabs), spread[0] ** 2 * _variances(unit)[0]
        shares = shares[shares > 0]
        is_small = len(unit.ridge) * rows**2 <= _MOST_ENTRIES
        return bool(len(shares) > rows and is_small and shares.max() < _MOST_UNEVEN * np.median(shares))

    def at(self, unit: Penalty, penalty: float, previous: float) -> tuple[Array, Points, Array] | None:
        if not all(
            newton.solve(Penalty(0 * ridge, penalty * ridge, allowed)) for newton, ridge, allowed, _ in self.fits
        ):
            return None
        split, answers = len(self.free), [newton.answer for newton, *_ in self.fits]
        of_rows = [back @ answer.beta[0, split:] for answer, (*_, back) in zip(answers, self.fits, strict=True)]
        beta = self.slab.dot(np.array(of_rows)) * self.variances
        beta[:, self.free] = [answer.beta[0, :split] for answer in answers]
        still = np.zeros(beta.shape)
        return self.columns, Points(beta, np.array([answer.deviance for answer in answers]), still), still[0]


def _variances(unit: Penalty) -> Array:
    """A ridge is a normal prior. Columns that have none, or are held at zero, get 0."""
    return np.where(unit.allowed & (unit.ridge > 0), 1 / unit.ridge, 0)
