"""The deviance and the REML criterion of a linear mixed model. One pass over the rows gives all the sums they need."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rglm.arrays import EPS, Array
from rglm.blocks.block import Block
from rglm.blocks.source import Source
from rglm.solver.algebra import cholesky, inverse_of
from rglm.solver.mixed.elimination import Elimination
from rglm.solver.mixed.parameters import Space
from rglm.solver.mixed.search import Trial
from rglm.solver.mixed.structure import Pairs, add_pairs
from rglm.solver.mixed.variances import Roots, Variances, shares_of


class LinearEstimate(NamedTuple):
    coefficients: Array
    root: Array  # of their covariance, for a residual variance of 1
    variance: float
    spherical: Array
    coupling: Array  # how far the spherical effects fall for a rise in each coefficient
    elimination: Elimination
    squares: float  # penalised
    shares: list[Array]

    @property
    def covariance(self) -> Array:
        return self.variance * self.root @ self.root.T


@dataclass(frozen=True, eq=False)
class LinearCriterion:
    """Its parameters are each term's covariance, and then the residual variance.

    The response is the residual of least squares, and the columns are orthonormal, so that little cancels.
    """

    variances: Variances
    gram: Pairs
    cross: Array  # [X y]'WZ
    squares: float
    rows: int
    constant: float  # from the weights
    restriction: float | None  # for REML, the log determinant of X'WX on the user's columns

    @staticmethod
    def of(source: Source, variances: Variances, axes: Array, rows: int, restriction: float | None) -> LinearCriterion:
        """The blocks are standardised, their offset is the least-squares fit, and `axes` make X orthonormal."""
        structure = variances.structure

        def sums(block: Block) -> tuple[Pairs, Array, Array]:
            weights, residuals = block.prior_weights, block.y - block.offset
            cross = np.vstack([structure.with_columns(block, weights), structure.sums(block, weights * residuals)])
            logs = 0 if block.weights is None else np.log(weights).sum()
            return structure.gram(block, weights), cross, np.array([weights @ residuals**2, -logs])

        gram, cross, totals = source.reduce(sums, lambda a, b: (add_pairs(a[0], b[0]), a[1] + b[1], a[2] + b[2]))
        cross = np.vstack([axes.T @ cross[:-1], cross[-1]])
        return LinearCriterion(variances, gram, cross, float(totals[0]), rows, float(totals[1]), restriction)

    @cached_property
    def space(self) -> Space:
        return Space([*self.variances.space.widths, 1])

    @property
    def df(self) -> int:
        return self.rows - (0 if self.restriction is None else len(self.cross) - 1)

    def start(self, relative: Array) -> Trial:
        """At some covariances as multiples of the residual variance, and the best such variance."""
        return self._trial(relative, None)

    def at(self, beta: Array, near: Trial | None = None) -> Trial:
        return self._trial(beta[:-1] / beta[-1], beta[-1]) if beta[-1] > 0 else Trial.invalid(beta)

    def _trial(self, relative: Array, variance: float | None) -> Trial:
        variances, roots = self.variances, self.variances.roots(relative)
        if not (fit := self._estimate(roots, variance)):
            return Trial.invalid(np.append(relative, 1) * (variance or 1))
        variance, df = fit.variance, self.df
        objective = fit.elimination.log_determinant + df * math.log(2 * math.pi * variance) + fit.squares / variance
        if self.restriction is not None:
            objective += self.restriction - 2 * np.log(fit.root.diagonal()).sum()
        by_factor = zip(roots.inverse, fit.shares, variances.structure.split(fit.spherical), strict=True)
        slopes = variances.gradient([v.T @ (share.sum(axis=-1) - u @ u.T / variance) @ v for v, share, u in by_factor])
        score = np.append(slopes, df - fit.squares / variance - slopes @ relative) / (-2 * variance)

        def information() -> Array:
            squares = [np.einsum("ijg,jkg->ik", share, share) for share in fit.shares]
            sums, gram = [share.sum(axis=-1) for share in fit.shares], np.empty((len(score), len(score)))
            gram[:-1, :-1] = variances.expected_curvature(roots, fit.shares)
            gram[-1, :-1] = gram[:-1, -1] = variances.gradient(
                [v.T @ (total - square) @ v for v, total, square in zip(roots.inverse, sums, squares, strict=True)]
            )
            gram[-1, -1] = max(df + sum((b - 2 * a).trace() for a, b in zip(sums, squares, strict=True)), 0.1)
            return gram / (2 * variance**2)

        rounding = 30 * EPS * (abs(objective) + self.squares / variance + len(fit.spherical))
        beta = np.append(relative, 1) * variance
        return Trial(beta, objective + self.constant, score, information, variance, rounding, fit)

    def _estimate(self, roots: Roots, variance: float | None) -> LinearEstimate | None:
        if not (elimination := self.variances.eliminated(roots, self.gram)):
            return None
        solved = elimination.solve(scaled := elimination.spherical(self.cross))
        gram = np.diag([*[1.0] * (len(solved) - 1), self.squares]) - scaled @ solved.T
        if (whole := cholesky(gram)) is None:
            return None
        root = inverse_of(whole[:-1, :-1]) if len(whole) > 1 else np.zeros((0, 0))
        coefficients, squares, coupling = root @ whole[:-1, -1], float(whole[-1, -1] ** 2), solved[:-1]
        shares = shares_of(elimination.inverse.diagonal)
        if self.restriction is not None:
            spent = self.variances.structure.split(root.T @ coupling)
            shares = [share - np.einsum("cig,cjg->ijg", own, own) for share, own in zip(shares, spent, strict=True)]
        spherical, variance = solved[-1] - coefficients @ coupling, variance or squares / self.df
        return LinearEstimate(coefficients, root, variance, spherical, coupling, elimination, squares, shares)
