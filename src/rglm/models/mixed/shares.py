"""The shares of the variation that the random and the fixed effects explain."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.errors import ArgumentError
from rglm.inference.performance.r_squared import RSquared, usual_r2
from rglm.model.result import Result, fit_of
from rglm.models.mixed.fit import MixedFit
from rglm.models.mixed.model import MixedModel, mixed_model_of

_LATENT_VARIANCES = {"logit": math.pi**2 / 3, "probit": 1.0, "cloglog": math.pi**2 / 6}


@dataclass(frozen=True)
class Shares:
    """Variances on the link scale. Nakagawa, Johnson and Schielzeth (2017), J. R. Soc. Interface 14, 20170213."""

    fixed: float
    random: float
    residual: float
    by_term: Sequence[float]  # the parts of the random one

    @property
    def total(self) -> float:
        return self.fixed + self.random + self.residual

    @property
    def marginal(self) -> float:
        return self.fixed / self.total

    @property
    def conditional(self) -> float:
        return 1 - self.residual / self.total

    @property
    def between_groups(self) -> float:
        """Given the fixed effects."""
        return 1 - self.residual / (self.random + self.residual)

    @staticmethod
    def of(model: MixedModel, what: str) -> Shares:
        fit = fit_of(model, what, MixedFit)
        if fit.coefficients.is_separated:
            raise ArgumentError(f"{what} needs the variance of the fixed effects, which separation makes infinite.")
        effects, beta, origin = fit.effects, fit.solution.beta, fit.coefficients.eta_at(fit.column_means)

        def sums(block: Block) -> Array:
            fixed = block.times(beta) - origin
            random = effects.variances_by_term(block).sum(axis=1)
            return np.array([fixed.sum(), fixed @ fixed, np.sum(1 / block.prior_weights), *random])

        mean, squares, imprecision, *random = fit.observations.counted.reduce(sums) / fit.nobs
        residual = _residual_variance(fit) * (imprecision if fit.family.is_least_squares else 1)
        return Shares((squares - mean**2) * fit.nobs / (fit.nobs - 1), sum(random), residual, tuple(random))


def _residual_variance(fit: MixedFit) -> float:
    """For counts and amounts it depends on the mean, which is taken from the model with only an intercept."""
    family, link, dispersion = fit.family, fit.family.link, fit.coefficients.dispersion
    if family.is_least_squares or (family.is_proportion and link.name in _LATENT_VARIANCES):
        return dispersion if family.is_least_squares else _LATENT_VARIANCES[link.name]
    mean, null = np.array([fit.observations.totals.mean]), None
    if link.name == "log" and fit.design.terms.intercept and (null := fit.null_model.solution):
        effects: Any = null.effects

        def means(block: Block) -> float:
            offset = 0 if block.offset is None else block.offset
            return float(np.exp(null.beta[0] + offset + effects.variances_by_term(block).sum(axis=0) / 2).sum())

        mean = np.array([fit.observations.counted.reduce(means) / fit.nobs])
    relative = (dispersion * family.variance(mean) / link.mu_eta(link.linkfun(mean)) ** 2).item()
    return math.log1p(relative) if link.name == "log" else relative


@public
def icc(fit: Result, by_group: bool = False) -> RSquared:
    """The share of the variance that lies between groups. In R: `performance::icc`.

    Args:
        fit: A mixed model.
        by_group: Give each grouping factor's part of the adjusted share.

    Returns:
        A Series: `ICC_adjusted` leaves out the variance of the fixed effects, and `ICC_unadjusted` counts it.

    Examples:
        >>> icc(mixed)
        # Intraclass Correlation Coefficient
        <BLANKLINE>
            Adjusted ICC: 0.117
          Unadjusted ICC: 0.108
    """
    shares = Shares.of(model := mixed_model_of(fit, "icc"), "icc")
    if by_group:
        parts = pd.Series(shares.by_term, [each.term.name for each in model.design.groupings])
        return RSquared(
            parts.groupby(level=0, sort=False).sum() / (shares.random + shares.residual), title="ICC by Group\n"
        )
    measures = {"ICC_adjusted": shares.between_groups, "ICC_unadjusted": shares.random / shares.total}
    return RSquared(measures, title="Intraclass Correlation Coefficient\n")


@usual_r2.register
def _r2(model: MixedModel) -> RSquared:
    shares = Shares.of(model, "Nakagawa's R squared")
    measures = {"R2_conditional": shares.conditional, "R2_marginal": shares.marginal}
    return RSquared(measures, title="R2 for Mixed Models\n")
