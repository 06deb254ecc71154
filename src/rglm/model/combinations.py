"""Linear combinations of the coefficients, with their errors and degrees of freedom."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.threads import numerics

_FEW_ENTRIES = 1000  # BLAS starts no threads for so small a product, and holding it back would take longer


@dataclass(frozen=True, eq=False)
class Combinations:
    """Some estimates, whose covariance is `left @ right.T`. One that is not finite has no error."""

    estimates: Array
    left: Array
    right: Array
    common_df: float
    slopes_of_covariance: Callable[[], Array] | None = None  # Satterthwaite's, which give each its own df

    @property
    def df(self) -> Any:
        """A number, or one for each."""
        if self.slopes_of_covariance is None:
            return self.common_df
        with numerics():
            slopes = np.einsum("kij,ij->ki", self.left @ self.slopes_of_covariance(), self.left)
            return np.nan_to_num(2 * self.errors**4 / (slopes**2).sum(axis=0), nan=np.nan, posinf=np.inf)

    def denominator_df(self, otherwise: float) -> float:
        """For an F test of them all. Fai and Cornelius (1996), J. Statistical Computation and Simulation 54, 363."""
        if self.slopes_of_covariance is None:
            return otherwise
        independent = np.linalg.svd(self.left, full_matrices=False)[2]
        each = replace(self, estimates=np.zeros(len(independent)), left=independent, right=independent).df
        if np.ptp(each) < 1e-8 * each[0] or each.min() <= 2:
            return float(each.mean() if np.ptp(each) < 1e-8 * each[0] else 2)
        mean = np.mean(1 / (1 - 2 / each))
        return float(2 * mean / (mean - 1))

    @property
    def errors(self) -> Array:
        with np.errstate(invalid="ignore"):  # clustering in several ways can make a variance negative
            errors = np.sqrt(np.einsum("ij,ij->i", self.left, self.right))
        return np.where(np.isfinite(self.estimates), errors, np.nan)

    @property
    def covariance(self) -> Array:
        with numerics() if self.left.size > _FEW_ENTRIES else np.errstate(all="ignore"):
            matrix = self.left @ self.right.T
        if not math.isfinite(sum(self.estimates.tolist())):
            undefined = ~np.isfinite(self.estimates)
            matrix[undefined] = matrix[:, undefined] = np.nan
        return matrix if self.left is self.right else (matrix + matrix.T) / 2
