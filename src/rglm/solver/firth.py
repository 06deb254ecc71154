"""Firth's penalised logistic likelihood: the deviance less log |X'WX|."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.products import Products
from rglm.blocks.quadratic import QuadraticForm
from rglm.families.working import working
from rglm.solver.algebra import cholesky, inverse_of
from rglm.solver.likelihood import Likelihood, Point


@dataclass(frozen=True)
class FirthLikelihood(Likelihood):
    held: float | None = None  # for a profile, the value of the last coefficient, which still enters the penalty

    def at(self, theta: Array | None, gram: bool = True, probe: Array | None = None) -> Point:
        assert theta is not None
        whole = theta if self.held is None else np.append(theta, self.held)
        plain = Likelihood(self.source, self.family).at(whole)
        root = cholesky(self._gram(plain))
        if root is None:
            return Point(theta, plain.deviance, np.inf, plain.score[: len(theta)], None)
        variance_of_eta = QuadraticForm(inverse_of(root))

        def with_half_trials(block: Block) -> Products:
            """The penalty acts as if each row had h/2 more successes and h/2 more failures, h being its leverage."""
            rows = working(self.family, block.y, block.eta(whole), block.weights)
            leverage = rows.weight * variance_of_eta(block)
            weight = rows.weight + leverage * self.family.variance(rows.mu)
            return block.products(weight, rows.score + leverage * (0.5 - rows.mu))

        products, free = self.source.reduce(with_half_trials), slice(len(theta))
        objective = plain.deviance - 2 * np.log(root.diagonal()).sum()
        return Point(theta, plain.deviance, objective, products.vector()[free], products.gram()[free, free])

    def root(self, point: Point) -> Array | None:
        return cholesky(self._gram(point))

    def final_root(self, point: Point) -> Array:
        return np.linalg.cholesky(self._gram(point)).T
