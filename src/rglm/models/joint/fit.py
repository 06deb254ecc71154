"""A model with several linear predictors, with its rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.errors import ArgumentError, DataError, choose
from rglm.families.vector.classes import shares_of
from rglm.families.vector.family import VectorFamily
from rglm.inference.prediction.measures import predict_measure
from rglm.inference.simulate import Sampler, sampler_of
from rglm.model.coefficients import Coefficients
from rglm.model.fit import statistic
from rglm.model.observations import Observations
from rglm.model.protocols import Profile, Refitting, Scores, Submodel
from rglm.models.joint.model import Arrangement, JointModel
from rglm.remembered import remembered
from rglm.solver.joint.likelihood import JointLikelihood
from rglm.solver.joint.solve import JointProfile, solve_joint
from rglm.solver.solution import Solution
from rglm.sources.opening import per_row
from rglm.threads import numerics


def _likelihood(rows: Observations, family: VectorFamily, arrangement: Arrangement) -> JointLikelihood:
    return JointLikelihood.of(rows.counted, rows.design.layout, arrangement.layout, family, rows.totals)


def _solved(rows: Observations, family: VectorFamily, arrangement: Arrangement) -> Solution:
    with numerics():
        solution = solve_joint(_likelihood(rows, family, arrangement), arrangement.layout)
        constant = rows.counted.reduce(lambda block: np.sum(block.prior_weights * family.log_constant(block.y)))
    return replace(solution, deviance=solution.deviance - 2 * constant)


class _WholeScores(NamedTuple):
    """The scores are in the columns that `within` gives."""

    score: Array


class JointFit(Scores, Refitting, JointModel):
    """Its deviance is minus twice the log-likelihood."""

    @classmethod
    def of(cls, rows: Observations, family: Any, fitter: Callable[..., Any], options: Mapping[str, Any]) -> Self:
        arrangement = Arrangement(rows.design, family)
        if not any(map(len, arrangement.columns)):
            raise DataError(f"{rows.design.terms.text} has no coefficients. Keep the intercept, or add a term.")
        fit = cls(rows, family, _solved(rows, family, arrangement), fitter, options)
        vars(fit)["arrangement"] = arrangement
        return fit

    def refit(self, observations: Observations, start: Array | None = None) -> Self:
        return self.of(observations, self.family, self.fitter, self.options)

    def submodel(self, columns: Array, pool: Observations | None = None, start: Array | None = None) -> Submodel:
        rows = (pool or self.observations).with_columns(columns)
        solution = _solved(rows, self.family, Arrangement(rows.design, self.family))
        return Submodel(solution.deviance, solution.rank, solution)

    @remembered
    def _likelihood(self) -> JointLikelihood:
        return _likelihood(self.observations, self.family, self.arrangement)

    def profile(self, function: Array) -> Profile:
        profile = JointProfile(self._likelihood, self.solution, self.solution.layout.stored_rows(function))
        return Profile(profile.rise, profile.origin, profile.unit)

    @statistic
    def coefficients(self) -> Coefficients:
        return self.coefficients_of(self.solution)

    @statistic
    def nobs(self) -> Any:
        """The weights of classes are frequencies."""
        totals = self.observations.totals
        total = totals.weight if self.family.classes else totals.rows
        return round(total) if abs(total - round(total)) < 1e-9 * total else total

    @statistic
    def deviance(self) -> float:
        return max(self.solution.deviance, 0.0) if self.family.is_discrete else self.solution.deviance

    @statistic
    def null_deviance(self) -> float:
        has_intercepts = all(part.terms.intercept for part in self.arrangement.parts)
        return self.null_model.deviance if has_intercepts else math.nan

    @statistic
    def log_likelihood(self) -> float:
        return -self.deviance / 2

    @statistic
    def largest_response(self) -> float:
        return float(self.observations.counted.reduce(lambda block: block.y.max(initial=0), max))

    def means(self, padded: bool) -> Any:
        return predict_measure(self, self.source, False, next(iter(self.measures)), None, padded)

    @property
    def log_densities(self) -> Callable[[Block], Array]:
        family, coefficients = self.family, self.coefficients
        return lambda block: family.log_density(block.y, coefficients.etas(block, False))

    def residuals(self, kind: str | None, padded: bool = True) -> Any:
        family, coefficients, labels = self.family, self.coefficients, self.arrangement.labels
        kind = choose("type", kind or self.conventions.residuals, ["response", *["pearson"] * (not family.classes)])

        def of_block(block: Block) -> Array:
            eta = coefficients.etas(block, False)
            left = (shares_of(block.y, len(labels)) if family.classes else block.y) - family.mean(eta)
            if kind == "response":
                return left[1] if len(labels) == 2 else left
            return np.where(left == 0, 0, left * np.sqrt(block.prior_weights / family.variance(eta)))

        return per_row(self.source, of_block, labels if labels[2:] else None, padded)

    @property
    def row_scores(self) -> Any:
        return _unit_scores

    @property
    def within(self) -> Callable[[Block], Block]:
        return partial(_score_columns, self.family, self.coefficients)


def _unit_scores(block: Block) -> _WholeScores:
    return _WholeScores(block.prior_weights)


def _score_columns(family: VectorFamily, coefficients: Coefficients, block: Block) -> Block:
    scores = family.derivatives(block.y, coefficients.etas(block, False))[1]
    rows = np.arange(len(block))
    columns = sum(
        own.sums_by(rows, len(block), np.nan_to_num(s))
        for own, s in zip(coefficients.blocks(block), scores, strict=True)
    )
    return block.with_columns(np.transpose(columns))


@dataclass(frozen=True, eq=False)
class _JointSampler(Sampler):
    family: Any
    eta: Array

    def draw(self, generator: np.random.Generator, rows: Array, count: int) -> Array:
        with numerics():
            return self.family.draws(generator, self.eta[:, rows], count)


@sampler_of.register
def _sampler(fit: JointFit, weights: Array) -> Sampler:
    source, family = fit.in_memory("Simulation"), fit.family
    if source.reduce(lambda block: block.y.ndim > 1, max):
        raise ArgumentError("Counts of classes cannot be simulated. Give a row for each class, with weights.")
    eta = source.collect(partial(fit.coefficients.etas, is_new=False))
    with numerics():
        means = np.full(len(weights), np.nan) if family.classes else family.mean(eta)
    return _JointSampler(family, means, weights, 1.0, True, eta)
