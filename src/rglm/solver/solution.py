"""What the solver found, in terms of the stored columns."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.effects import AbsorbedEffects, GroupEffects
from rglm.blocks.layout import Layout
from rglm.families.family import Family
from rglm.solver.aliasing import NullSpace
from rglm.solver.existence.divergence import Divergence


@dataclass(frozen=True, eq=False)
class Solution:
    """`beta` is always finite, since X times an infinity is undefined. Infinities are added to what is reported."""

    layout: Layout
    beta: Array  # zero for aliased columns
    covariance_root: Array  # times its transpose, the unscaled covariance of beta
    deviance: float
    iterations: int = 0
    weighted_at: Array | None = None  # beta for the working weights behind the covariance; None for the starting means
    null: NullSpace | None = None
    divergence: Divergence | None = None
    is_ill_conditioned: bool = False  # so ill-conditioned that X'WX must not be formed
    on_boundary: bool = False
    is_unresolved: bool = False  # the best finite fit, where rounding hides whether the rows are separated
    effects: GroupEffects | None = None

    @property
    def aliased(self) -> Array:
        aliased = np.zeros(self.layout.width, bool)
        if self.null:
            aliased[self.null.columns] = True
        return aliased

    @property
    def rank(self) -> int:
        return self.layout.width - (len(self.null.columns) if self.null else 0)

    def started_from(self, beta: Array | None) -> Solution:
        """If one step was enough, its weights were those at the start that was given."""
        return replace(self, weighted_at=beta) if self.weighted_at is None and beta is not None else self

    def widened(self, columns: Array, layout: Layout) -> Solution:
        """As a solution for a wider layout, in which its own are these `columns` and the others are zero."""

        def padded(values: Array) -> Array:
            whole = np.zeros((layout.width, *values.shape[1:]))
            whole[columns] = values
            return whole

        def moved(null: NullSpace) -> NullSpace:
            return NullSpace(columns[null.columns], padded(null.directions), null.noise)

        if divergence := self.divergence:
            push = replace(divergence.push, direction=padded(divergence.push.direction))
            divergence = replace(divergence, push=push, null=moved(divergence.null))
        own: dict[str, Any] = {
            "beta": padded(self.beta),
            "covariance_root": padded(self.covariance_root),
            "weighted_at": None,
        }
        return replace(self, layout=layout, null=self.null and moved(self.null), divergence=divergence, **own)

    def without_rows(self) -> Solution:
        rows = self.layout.stored_rows
        divergence = self.divergence and self.divergence.widened_to(rows(np.eye(self.layout.width)))
        return replace(self, divergence=divergence, effects=self.effects and self.effects.without_rows())

    def limits_of(self, functions: Array) -> Array:
        """For linear functions of the user's coefficients: 0 if finite, an infinity, or NaN if there is no limit."""
        if self.divergence is None:
            return np.zeros(len(functions))
        return self.divergence.of_functions(self.layout.stored_rows(functions))

    def is_estimable(self, functions: Array) -> Array:
        if self.null is None:
            return np.ones(len(functions), bool)
        loadings = self.null.loadings(self.layout.stored_rows(functions))
        # At the means, centred columns are nothing but rounding. The intercept says how many rows a function is worth.
        rows = 0 if self.layout.centres is None else np.abs(functions[:, :1])
        return np.count_nonzero(np.abs(loadings) > rows * self.null.noise, axis=1) == 0

    def eta_of_new(self, block: Block) -> Array:
        """The linear predictor for rows that took no part in the fit. It is NaN where an aliased column matters."""
        eta = self._eta(block)
        if self.null or self.effects:
            eta[self.cannot_estimate(block)] = np.nan
        return eta

    def cannot_estimate(self, block: Block) -> Array:
        if isinstance(self.effects, AbsorbedEffects) and block.members is not None:
            return self.effects.cannot_estimate(block)
        if isinstance(self.effects, AbsorbedEffects):  # the rows are then slopes, which no effect enters
            nulls = [null for null in (self.null, self.divergence.null if self.divergence else None) if null]
            loadings = [null.loadings(block.project(np.eye(self.layout.width)).T) for null in nulls]
            return np.count_nonzero(np.hstack([np.zeros((len(block), 0)), *loadings]), axis=1) > 0
        return self.null.moves_rows(block) if self.null else np.zeros(len(block), bool)

    def eta_of_fitted(self, block: Block) -> Array:
        eta = self._eta(block)
        if self.null and block.weights is not None:
            weightless = np.flatnonzero(block.weights == 0)
            eta[weightless] = self.eta_of_new(block.take(weightless))
        return eta

    def _finite_eta(self, block: Block) -> Array:
        eta = block.eta(self.beta)
        return eta + self.effects.eta(block) if self.effects else eta

    def _eta(self, block: Block) -> Array:
        eta = self._finite_eta(block)
        return eta + self.divergence.push.moves(block) if self.divergence else eta

    def eta_at_limit(self, block: Block) -> Array:
        """For the fit's own rows, with the separated ones at infinity."""
        eta = self._finite_eta(block)
        if self.divergence is None:
            return eta
        sides = self.divergence.push.sides(block)
        return np.where(sides == 0, eta, np.copysign(np.inf, sides))

    def diverges(self, block: Block) -> Array:
        """Which rows' linear predictors have no finite estimate."""
        if self.divergence is None or (isinstance(self.effects, AbsorbedEffects) and block.members is not None):
            return np.zeros(len(block), bool)  # with absorbed effects, those rows were left out and have no estimate
        return self.divergence.null.moves_rows(block) | (self.divergence.push.sides(block) != 0)

    def mean(self, family: Family, eta: Array) -> Array:
        """Far out along a divergence the mean would round to an end of its range, whose log no score can take."""
        mu = family.link.linkinv(eta)
        if not (self.divergence or self.is_unresolved):
            return mu
        low, high = family.mu_range
        return np.clip(mu, low + np.finfo(float).tiny, np.nextafter(high, low))
