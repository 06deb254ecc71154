"""What the solver found, in terms of the stored columns."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.layout import Layout
from rglm.solver.aliasing import NullSpace
from rglm.solver.divergence import Divergence


@dataclass(frozen=True, eq=False)
class Solution:
    """`theta` is always finite, since X times an infinity is undefined. Infinities are added to what is reported."""

    layout: Layout
    theta: Array  # zero for aliased columns
    covariance_root: Array  # times its transpose, the unscaled covariance of theta
    deviance: float
    iterations: int
    weighted_at: Array | None  # theta for the working weights behind the covariance; None for the starting means
    null: NullSpace | None = None
    divergence: Divergence | None = None
    is_delicate: bool = False  # so ill-conditioned that X'WX must not be formed
    on_boundary: bool = False

    @property
    def aliased(self) -> Array:
        aliased = np.zeros(self.layout.width, bool)
        if self.null:
            aliased[self.null.columns] = True
        return aliased

    @property
    def rank(self) -> int:
        return self.layout.width - (len(self.null.columns) if self.null else 0)

    def limits_of(self, functions: Array) -> Array:
        """For linear functions of the user's coefficients: 0 if finite, an infinity, or NaN if there is no limit."""
        if self.divergence is None:
            return np.zeros(len(functions))
        return self.divergence.of_functions(self.layout.stored_rows(functions))

    def is_estimable(self, functions: Array) -> Array:
        if self.null is None:
            return np.ones(len(functions), bool)
        return np.count_nonzero(self.null.loadings(self.layout.stored_rows(functions)), axis=1) == 0

    def eta_of_new(self, block: Block) -> Array:
        """The linear predictor for rows that took no part in the fit. It is NaN where the fit cannot estimate it."""
        eta = block.eta(self.theta)
        if self.divergence:
            eta += self.divergence.of_new_rows(block)
        if self.null:
            eta[self.null.moves_rows(block)] = np.nan
        return eta

    def eta_of_fitted(self, block: Block) -> Array:
        eta = block.eta(self.theta)
        if self.divergence:
            eta += self.divergence.of_fitted_rows(block)
        if (self.divergence or self.null) and block.weights is not None:
            weightless = np.flatnonzero(block.weights == 0)
            eta[weightless] = self.eta_of_new(block.take(weightless))
        return eta
