"""The standard errors and limits of predictions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.errors import ArgumentError, choose
from rglm.families.family import Family
from rglm.inference.wald import critical_value
from rglm.model.coefficients import Coefficients
from rglm.model.model import Model
from rglm.model.result import check_has_independent_rows

INTERVALS = ("none", "confidence", "prediction")


@dataclass(frozen=True)
class PredictionErrors:
    """Gives a block's predictions, their limits if there is a quantile, and their standard errors."""

    family: Family
    coefficients: Coefficients
    is_response: bool
    quantile: float = 0
    variance: float = 0  # of a new response of weight 1, for a prediction interval

    @staticmethod
    def of(
        model: Model, coefficients: Coefficients, is_response: bool, interval: str | None, level: float
    ) -> PredictionErrors:
        kind, family = choose("interval", interval or "none", INTERVALS), model.family
        if kind == "prediction":
            check_has_independent_rows("A prediction interval", model)
        if kind == "prediction" and not (family.is_normal and family.is_least_squares):
            raise ArgumentError(
                f"A prediction interval needs normal errors about a linear mean, and this fit is {model.distribution}. "
                "Use interval='confidence' for the mean, or simulate()."
            )
        quantile = 0 if kind == "none" else critical_value(level, coefficients.df)
        return PredictionErrors(
            family, coefficients, is_response, quantile, coefficients.dispersion if kind == "prediction" else 0
        )

    def __call__(self, block: Block, eta: Array) -> Array:
        family, errors, limits = self.family, self.coefficients.errors_of(block, eta), []
        if self.quantile:
            spread = errors
            if self.variance:
                spread = np.sqrt(
                    errors**2 + self.variance / block.prior_weights + self.coefficients.variance_of_new_groups(block)
                )
            limits = [eta - self.quantile * spread, eta + self.quantile * spread]
        if not self.is_response:
            return np.array([eta, *limits, errors])
        errors = np.where(np.isinf(errors), errors, errors * np.abs(family.link.mu_eta(eta)))
        return np.array(
            [self.coefficients.mean(family, eta), *(limits and limits_of_mean(family, eta, limits)), errors]
        )


def limits_of_mean(family: Family, eta: Array, limits: Sequence[Array]) -> list[Array]:
    """Limits stop at the edge of the valid range, and swap places if the link falls."""
    ends = np.array(limits)
    for edge, inward in family.edges:
        ends[(inward * (ends - edge) < 0) & (inward * (eta - edge) > 0)] = edge
    mu, means = family.link.linkinv(eta), family.link.linkinv(ends)
    means = np.where(family.link.mu_eta(eta) < 0, means[::-1], means)
    # An end beyond a pole of the link, as when 1/mu changes sign, is unbounded.
    return [np.where(means[0] > mu, -np.inf, means[0]), np.where(means[1] < mu, np.inf, means[1])]
