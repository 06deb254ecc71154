"""A mixed model with its rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Self

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.layout import Layout
from rglm.blocks.source import Source
from rglm.design.design import Design
from rglm.families.catalogue import estimated_negative_binomial, poisson
from rglm.families.family import Family
from rglm.model.coefficients import Coefficients
from rglm.model.fit import statistic
from rglm.model.observations import Observations
from rglm.model.protocols import Profile, Refitting, Residuals, Submodel
from rglm.model.rows import RowValues
from rglm.models.mixed.model import GeneralisedMixedModel, LinearMixedModel, MixedModel, NegativeBinomialMixedModel
from rglm.remembered import remembered
from rglm.solver.mixed.intervals import Profiles
from rglm.solver.mixed.solve import Estimate, Method, Problem
from rglm.solver.mixed.variances import RandomTerm
from rglm.solver.solution import Solution


class MixedFit(Residuals, Refitting, MixedModel):
    needs = "a mixed model with its rows"
    estimate: Estimate

    @classmethod
    def of(cls, rows: Observations, family: Family, fitter: Callable[..., Any], options: Mapping[str, Any]) -> Self:
        estimate = cls._problem(rows, family, options, rows.counted, rows.design.layout).estimate()
        return cls(rows, family, estimate.solution, fitter, options, estimate=estimate)

    @classmethod
    def _problem(
        cls, rows: Observations, family: Family, options: Mapping[str, Any], source: Source, layout: Layout
    ) -> Problem:
        estimates_theta = issubclass(cls, NegativeBinomialMixedModel)
        method = Method(options.get("REML", False), options.get("nAGQ", 1), estimates_theta)
        family = poisson(family.link) if estimates_theta else family
        return Problem.of(source, layout, random_terms(rows.design), family, rows.totals, method, rows.source.is_lazy)

    def problem(self, source: Source, layout: Layout) -> Problem:
        """By maximum likelihood, since it is for other columns or for a profile."""
        return self._problem(self.observations, self.family, {**self.options, "REML": False}, source, layout)

    def solve(self, rows: Source, layout: Layout) -> Solution:
        return self.problem(rows, layout).estimate(with_errors=False).solution

    @remembered
    def profiles(self) -> Profiles:
        return Profiles(self.problem(self.observations.counted, self.design.layout))

    def profile(self, function: Array) -> Profile:
        if self.coefficients.is_separated:
            return super().profile(function)
        each = self.coefficients.combine(function[None], lenient=True)
        rise = self.profiles.of_coefficient(self.design.layout.stored_rows(function[None])[0])
        return Profile(rise, each.estimates.item(), each.errors.item)

    def refit(self, observations: Observations, start: Array | None = None) -> Self:
        return self.of(observations, self.family, self.fitter, self.options)

    def without_effects(self) -> float:
        """The criterion when every variance is zero."""
        rows = self.observations
        return self._problem(rows, self.family, self.options, rows.counted, rows.design.layout).without_effects()

    @remembered
    def _by_likelihood(self) -> Self:
        return self.of(self.observations, self.family, self.fitter, {**self.options, "REML": False})

    def by_likelihood(self) -> MixedFit:
        return self._by_likelihood if self.is_restricted else self

    @property
    def whole_model(self) -> Submodel:
        solution = self.by_likelihood().solution
        return Submodel(solution.deviance, solution.rank, solution)

    @property
    def scale_of_deviance(self) -> float:
        return 1.0

    @statistic
    def coefficients(self) -> Coefficients:
        dispersion = getattr(self.solution.effects, "dispersion", math.nan)
        return Coefficients(
            self.design.names, self.solution, dispersion, _slopes_of_covariance=self.estimate.satterthwaite
        )

    @statistic
    def log_likelihood(self) -> float:
        return -self.solution.deviance / 2

    @statistic
    def deviance(self) -> float:
        """As in lme4, that of a generalised model is given the random effects."""
        if self.family.is_least_squares:
            return self.solution.deviance
        return float(self.sum(lambda rows: np.nansum(rows.deviance_residual**2)))

    @property
    def residual_squares(self) -> float:
        return self.coefficients.dispersion * (self.nobs - self.coefficients.rank)

    @remembered
    def row_values(self) -> Callable[[Block], RowValues]:
        root = self.estimate.known_root
        variance: Any = partial(self.effects.variance_of_eta, left=root, right=root, dispersion=1.0)
        return partial(RowValues, self.family, self.solution, variance_of_eta=variance)

    @statistic
    def scaled_residuals(self) -> list[float] | None:
        if self.source.is_lazy:
            return None
        values_of = self.row_values
        own = self.in_memory("").collect(
            lambda block: np.array([values_of(block).pearson_residual, block.prior_weights])
        )
        return list(np.quantile(own[0, own[1] > 0], np.linspace(0, 1, 5)) / math.sqrt(self.coefficients.dispersion))


class LinearMixedFit(MixedFit, LinearMixedModel):
    pass


class GeneralisedMixedFit(MixedFit, GeneralisedMixedModel):
    pass


class NegativeBinomialMixedFit(MixedFit, NegativeBinomialMixedModel):
    @classmethod
    def of(cls, rows: Observations, family: Family, fitter: Callable[..., Any], options: Mapping[str, Any]) -> Self:
        fit = super().of(rows, family, fitter, options)
        family = estimated_negative_binomial(theta := fit.estimate.theta, family.link)
        return cls(rows, family, fit.solution, fitter, options, estimate=fit.estimate, theta=theta)


def random_terms(design: Design) -> list[RandomTerm]:
    return [
        RandomTerm(each.term.name, each.count, list(each.plan.names), each.term.intercept, each.term.text)
        for each in design.groupings
    ]
