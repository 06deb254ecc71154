"""Penalised IRLS at given smoothing parameters, on the one loop, and the quadratic about its end."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rglm.arrays import EPS, Array
from rglm.blocks.block import Block
from rglm.blocks.quadratic import QuadraticForm
from rglm.families.working import slope_of_weight
from rglm.solver.irls import Descent, iterate
from rglm.solver.likelihood import Likelihood, Point
from rglm.solver.smoothing.criteria import Criterion, Quadratic, inverse_where
from rglm.solver.smoothing.factored import Factored

_NEGLIGIBLE, _MOST_STEPS = 1e-6, 100  # the quadratic then takes the last step


@dataclass(frozen=True, eq=False)
class Axes:
    """From the solver's coefficients to the blocks'. The unpenalised ones come first, and are orthonormal."""

    free: Array  # a row for each of the blocks' columns
    penalised: Array  # their places

    def lift(self, own: Array) -> Array:
        lifted = self.free @ own[: self.free.shape[1]]
        lifted[self.penalised] = own[self.free.shape[1] :]
        return lifted

    def lower(self, sums: Array) -> Array:
        return np.concatenate([self.free.T @ sums, sums[self.penalised]])

    def gram(self, gram: Array) -> Array:
        rank, edge = self.free.shape[1], self.lower(gram @ self.free)
        lowered = np.empty((len(edge), len(edge)))
        lowered[:, :rank], lowered[:rank, rank:] = edge, edge[rank:].T
        lowered[rank:, rank:] = gram.take(self.penalised, axis=0).take(self.penalised, axis=1)
        return lowered


@dataclass(frozen=True, eq=False)
class Penalised:
    likelihood: Likelihood  # with the observed weights, and the unpenalised fit as its offset
    axes: Axes
    total: Array
    unit: float  # about the dispersion

    def at(self, beta: Array) -> Point:
        return self.with_penalty(self.unpenalised(beta, self.likelihood))

    def unpenalised(self, beta: Array, likelihood: Likelihood) -> Point:
        point = likelihood.at(self.axes.lift(beta))
        return Point(
            beta, point.deviance, point.objective, self.axes.lower(point.score), self.axes.gram(np.asarray(point.gram))
        )

    def with_penalty(self, point: Point) -> Point:
        pull = self.total * point.beta
        return replace(point, objective=point.objective + pull @ point.beta, score=point.score - pull)

    def _expected(self, point: Point) -> Any:
        if self.likelihood.family.is_canonical:
            return point.gram
        return self.unpenalised(point.beta, replace(self.likelihood, is_observed=False)).gram

    def root(self, point: Point) -> Factored | None:
        return Factored.of(np.asarray(point.gram), self.total) or Factored.of(self._expected(point), self.total)

    def step(self, root: Factored, point: Point) -> Array:
        return root.solve(point.score)

    def quadratic(self, criterion: Criterion, starts: list[Array]) -> Quadratic | None:
        """From the first of the starts that has valid means."""
        if (start := next((point for point in map(self.at, starts) if point.is_valid), None)) is None:
            return None
        run = iterate(self, start, Descent(_NEGLIGIBLE * self.unit, 100 * EPS * abs(start.objective)), _MOST_STEPS)
        if not run.converged:
            return None
        point, gram = run.point, np.asarray(run.point.gram)
        expected = self._expected(point)
        drift = self._drift(criterion, point.beta, gram if criterion.is_likelihood else expected)
        return Quadratic(
            criterion, point.beta, point.deviance, point.score + self.total * point.beta, gram, expected, drift
        )

    def _drift(self, criterion: Criterion, beta: Array, gram: Array) -> Array:
        """The slope in beta of the log determinant, or else of the effective degrees of freedom."""
        family, is_observed = self.likelihood.family, criterion.is_likelihood
        if family.has_steady_weights and not is_observed:
            return 0 * beta
        inverse = inverse_where(gram, self.total, criterion.is_penalised | (criterion.name != "ML"))[1]
        matrix = inverse if is_observed else inverse * self.total @ inverse
        lifted, coefficients = self.axes.lift(self.axes.lift(matrix).T), self.axes.lift(beta)
        form = QuadraticForm.of_matrix(lifted)

        def sums(block: Block) -> Any:
            slopes = slope_of_weight(family, block.y, block.eta(coefficients), block.weights, is_observed)
            return block.products(None, form(block) * slopes)

        return self.axes.lower(self.likelihood.source.reduce(sums).vector())
