"""What the fits of an exponential family share: dispersion, null deviance, likelihood, scores and refitting."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.layout import Layout
from rglm.blocks.source import Source
from rglm.families.distributions import binomial_density
from rglm.families.family import Sample
from rglm.families.working import TAIL, working
from rglm.model.fit import statistic
from rglm.model.protocols import Profile, Refitting, Residuals, RowScores, Scores, Submodel
from rglm.solver.control import as_control
from rglm.solver.likelihood import Likelihood
from rglm.solver.profile import OrdinaryProfile
from rglm.solver.solution import Solution
from rglm.solver.solve import solve
from rglm.solver.totals import without_weightless

FEW_RESIDUALS = 5  # with no more degrees of freedom than this, R prints every residual


class ExponentialFamilyRows(Residuals):
    """What follows from the fitted means alone."""

    def estimated_dispersion(self, df: int) -> float:
        """Pearson's, with the weights of the last step as in R."""
        if self.family.is_least_squares:
            return self.deviance / df
        return (
            float(self.sum(lambda rows: np.dot(rows.score, np.where(rows.weight > 0, rows.working_residual, 0)))) / df
        )

    @statistic
    def log_likelihood(self) -> float:
        if self.family.is_normal and "weights" not in self.design.recipe.arguments:  # the deviance is all that matters
            return (
                -self.nobs / 2 * (math.log(2 * math.pi * self.deviance / self.nobs) + 1) if self.deviance else math.inf
            )
        is_binomial = self.family.log_density is binomial_density
        if is_binomial and self.is_binary and self.source.reduce(lambda block: block.weights is None, min):
            return -self.deviance / 2  # a saturated model gives every row probability 1
        return self._log_likelihood(self.solution.eta_at_limit, self.deviance)

    def _log_likelihood(self, eta_of: Callable[[Block], Array], deviance: float) -> float:
        family, density, totals = self.family, self.family.log_density, self.observations.totals
        if density is None:
            return math.nan
        is_grouped = family.is_proportion and self.source.reduce(
            lambda block: block.trials is not None and (block.trials > 1).any(), max
        )

        def of_block(block: Block) -> float:
            block = without_weightless(block)
            eta, lost = eta_of(block), 0.0
            mu = family.link.linkinv(eta)
            if family.is_proportion and len(mu) and not TAIL < mu.min() <= mu.max() < 1 - TAIL:
                # The density cannot be trusted so near 0 or 1. The deviance can, and differs from it by a constant.
                mu = np.clip(mu, TAIL, 1 - TAIL)
                excess = working(family, block.y, eta).deviance - family.unit_deviance(block.y, mu)
                lost = np.dot(block.prior_weights, excess)
            sample = Sample(deviance, totals.rows, totals.weight, block.trials if is_grouped else None)
            return float(density(block.y, mu, block.prior_weights, sample).sum() - lost / 2)

        return self.source.reduce(of_block)


class ExponentialFamilyFit(ExponentialFamilyRows, Refitting):
    def solve(self, rows: Source, layout: Layout) -> Solution:
        control = replace(as_control(self.options.get("control")), trace=False)
        return solve(rows, layout, self.family, self.observations.totals, control)

    def profile(self, function: Array) -> Profile:
        careful, solution, family = super().profile(function), self.solution, self.family
        likelihood = Likelihood(self.observations.counted, family)
        if solution.divergence or solution.is_ill_conditioned or family.deviance_at_zero or family.link.has_heavy_tails:
            return careful
        stored, scale = solution.layout.stored_rows(function[None])[0], self.scale_of_deviance
        return careful._replace(rise=OrdinaryProfile(likelihood, solution, stored, self.nobs, scale, careful.rise).rise)

    @statistic
    def null_deviance(self) -> float:
        """With only the intercept, if there is one, and the offset."""
        family, has_intercept = self.family, self.design.terms.intercept
        mean = np.array([self.observations.totals.mean])
        if has_intercept and self.design.recipe.offsets:
            start = None if self.solution.divergence else self.solution.beta
            return Refitting.submodel(self, np.arange(1), start=start).deviance

        def of_block(block: Block) -> float:
            mu = mean if has_intercept else family.link.linkinv(block.eta(np.zeros(block.layout.width)))
            if np.isinf(mu).any() and math.isfinite(family.mu_range[0]):  # as with the inverse link at 0
                return math.nan
            deviances = np.where(block.y == mu, 0, family.unit_deviance(block.y, mu))
            total = float(deviances.sum() if block.weights is None else np.dot(block.weights, deviances))
            return math.inf if math.isnan(total) else total

        return self.observations.counted.reduce(of_block)

    @statistic
    def residual_quartiles(self) -> list[float] | None:
        if self.source.is_lazy or self.df_residual <= FEW_RESIDUALS:
            return None
        residuals = self.in_memory("").collect(lambda block: self.row_values(block).deviance_residual)
        ordered = np.sort(residuals[~np.isnan(residuals)])
        return list(np.interp(np.linspace(0, len(ordered) - 1, 5), np.arange(len(ordered)), ordered))

    def log_likelihood_at(self, coefficients: Array) -> float:
        beta = self.design.layout.centre(coefficients)
        point = Likelihood(self.observations.counted, self.family).at(beta, gram=False)
        is_valid = math.isfinite(point.objective) or self.family.log_density is None
        return self._log_likelihood(lambda block: block.eta(beta), point.deviance) if is_valid else -math.inf


class MaximumLikelihoodFit(ExponentialFamilyFit, Scores):
    @property
    def row_scores(self) -> Callable[[Block], RowScores]:
        return self.row_values

    @property
    def null_model(self) -> Submodel:
        return Submodel(self.null_deviance, int(self.design.terms.intercept))
