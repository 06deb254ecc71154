"""A fit's values for each row of a block, worked out only when asked for."""

from __future__ import annotations

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.quadratic import QuadraticForm
from rglm.families.family import Family
from rglm.families.working import Working, working
from rglm.remembered import remembered
from rglm.solver.existence.divergence import eta_near_limit
from rglm.solver.likelihood import row_eta
from rglm.solver.solution import Solution

_ROUNDING = 1e-10  # a leverage this near 1 is 1


class RowValues:
    def __init__(
        self, family: Family, solution: Solution, block: Block, variance_of_eta: QuadraticForm | None = None
    ) -> None:
        self.family, self.solution, self.block = family, solution, block
        self.variance_of_eta = variance_of_eta or QuadraticForm(solution.covariance_root, solution.is_ill_conditioned)

    @remembered
    def eta(self) -> Array:
        return self.solution.eta_of_fitted(self.block)

    @remembered
    def mu(self) -> Array:
        return self.solution.mean(self.family, self.eta)

    @remembered
    def sides(self) -> Array:
        """1 or -1 for a separated row, and 0 for any other."""
        divergence = self.solution.divergence
        return divergence.push.sides(self.block) if divergence else np.zeros(len(self.block))

    @remembered
    def _unweighted(self) -> Working:
        if not self.solution.divergence:
            return working(self.family, self.block.y, self.eta)
        eta = np.where(self.sides == 0, self.eta, eta_near_limit(self.family, self.sides))
        rows = working(self.family, self.block.y, eta)
        return rows._replace(deviance=rows.deviance * (self.sides == 0))

    def _weighted(self, values: Array) -> Array:
        weights = self.block.weights
        return values if weights is None else np.where(weights > 0, weights * values, 0)

    @remembered
    def final_weight(self) -> Array:
        return self._weighted(self._unweighted.weight)

    @remembered
    def weight(self) -> Array:
        """The working weight of the last solve, which is R's. A separated row has none."""
        family, block, solution = self.family, self.block, self.solution
        if family.has_steady_weights and not solution.divergence:
            return block.prior_weights
        eta = self.eta if solution.effects else row_eta(family, block, solution.weighted_at)
        weight = self._weighted(working(family, block.y, eta).weight)
        return np.where(self.sides == 0, weight, 0) if solution.divergence else weight

    @remembered
    def working_residual(self) -> Array:
        return self._unweighted.score / self._unweighted.weight

    @remembered
    def score(self) -> Array:
        """The working weight times the working residual."""
        return np.where(self.weight > 0, self.weight * self.working_residual, self._weighted(self._unweighted.score))

    @remembered
    def response_residual(self) -> Array:
        return self.block.y - self.mu

    @remembered
    def deviance_residual(self) -> Array:
        return np.copysign(np.sqrt(np.maximum(self._weighted(self._unweighted.deviance), 0)), self.response_residual)

    @remembered
    def pearson_residual(self) -> Array:
        score, weight = self._unweighted.score, self._unweighted.weight
        squared = np.where(score == 0, 0, score**2 / weight)
        return np.copysign(np.sqrt(self._weighted(squared)), self.response_residual)

    @remembered
    def leverage(self) -> Array:
        """A separated row has no weight, and so no leverage."""
        leverage = self.weight * self.variance_of_eta(self.block)
        leverage[leverage > 1 - _ROUNDING] = 1
        return leverage
