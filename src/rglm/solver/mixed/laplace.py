"""Laplace's approximation to the deviance of a generalised linear mixed model, with its exact gradient.

The determinant has the expected weights, as lme4's does. It moves with the mode, and one adjoint solve carries that to
all the parameters at once, as in Kristensen and others (2016), Journal of Statistical Software 70(5).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from rglm.arrays import EPS, Array
from rglm.blocks.source import add_each
from rglm.remembered import remembered
from rglm.solver.mixed.elimination import Elimination
from rglm.solver.mixed.modes import Conditional, Mode, Penalised, Rows
from rglm.solver.mixed.parameters import Space
from rglm.solver.mixed.search import Trial
from rglm.solver.mixed.variances import Roots, Variances, shares_of

_TRUSTED = 0.5  # how far, as a share of their size, the effects are taken to move in a straight line
_SHAPE_STEP = 1e-3  # in its log
Shape = Callable[[float], tuple[Conditional, float]]  # from its log to the distribution, and its part of the deviance


class Integral(NamedTuple):
    """What the integral over the effects adds to the gradient, with the mode and its curvature held still."""

    score: Callable[[Rows], Array]  # each row's, in its linear predictor
    slopes: list[Array]  # in each factor's covariance matrix
    pull: Array | float = 0.0  # the slope in the mode
    emphasis: Array | float = 1.0  # the slope in each group's log determinant


@dataclass(frozen=True, eq=False)
class ModalFit:
    criterion: Laplace
    conditional: Conditional
    coefficients: Array
    roots: Roots
    mode: Mode
    observed: Elimination
    elimination: Elimination  # with the expected weights

    @property
    def spherical(self) -> Array:
        return self.mode.beta

    @remembered
    def shares(self) -> list[Array]:
        return shares_of(self.elimination.inverse.diagonal)

    @remembered
    def _sums(self) -> tuple[Array, Array]:
        structure, axes = self.criterion.variances.structure, self.criterion.axes

        def sums(rows: Rows) -> tuple[Any, Array]:
            weights = rows.working.weight
            return rows.block.products(weights, weights), structure.with_columns(rows.block, weights)

        products, cross = self.mode.rows.reduce(sums, add_each)
        return axes.T @ products.gram() @ axes, self.elimination.spherical(axes.T @ cross)

    @remembered
    def coupling(self) -> Array:
        """How far the spherical effects fall for a rise in each coefficient."""
        return self.elimination.solve(self._sums[1])

    @remembered
    def information(self) -> Array:
        """About the coefficients, at known variances."""
        return self._sums[0] - self._sums[1] @ self.coupling.T


@dataclass(frozen=True, eq=False)
class Laplace:
    """Its parameters are each term's covariance, the coefficients on the `axes`, and lastly the log of any shape."""

    source: Any  # of standardised blocks, whose offset is the fit without random effects
    variances: Variances
    axes: Array
    distribution: Conditional | Shape
    magnitude: float  # of the terms that cancel in the deviance

    @cached_property
    def space(self) -> Space:
        return Space(self.variances.space.widths, self.axes.shape[1] + callable(self.distribution))

    @cached_property
    def fixed(self) -> slice:
        return slice(self.space.bounded, self.space.bounded + self.axes.shape[1])

    def at(self, beta: Array, near: Trial | None = None) -> Trial:
        fit, objective = self._value(beta, self._guess(beta, near) if near else None)
        if fit is None:
            return Trial.invalid(beta)
        gradient, bend = self._gradient(fit), []
        if callable(self.distribution):
            move, effects = _SHAPE_STEP * np.eye(len(beta))[-1], fit.elimination.effects(fit.spherical)
            above, below = (self._value(beta + side * move, effects)[1] for side in (1, -1))
            gradient = np.append(gradient, (above - below) / (2 * _SHAPE_STEP))
            # No step in the log of the shape may be longer than 2.
            bend = [max((above - 2 * objective + below) / _SHAPE_STEP**2, abs(gradient[-1]) / 2, 1e-6) / 2]

        def information() -> Array:
            gram, own = np.diag([0.0] * self.fixed.stop + bend), slice(self.fixed.start)
            gram[own, own] = self.variances.expected_curvature(fit.roots, fit.shares) / 2
            gram[self.fixed, self.fixed] = fit.information
            return gram

        rounding = 30 * EPS * (abs(objective) + self.magnitude / fit.conditional.dispersion) + 1e-10
        return Trial(beta, objective, -gradient / 2, information, 1.0, rounding, fit)

    def _guess(self, beta: Array, near: Trial) -> Array:
        """The effects, to the first order in the change of parameters."""
        fit, change, structure = near.fit, beta - near.beta, self.variances.structure
        moves = map(np.dot, fit.roots.inverse, self.variances.matrices(change[: self.fixed.start]))
        spherical = fit.spherical - change[self.fixed] @ fit.coupling
        if change[: self.fixed.start].any():
            move = fit.observed.solve(structure.transformed(list(moves), fit.mode.sums))
            spherical += move * min(1, _TRUSTED * np.linalg.norm(fit.spherical) / (np.linalg.norm(move) or 1))
        return fit.elimination.effects(spherical)

    def _value(self, beta: Array, effects: Array | None) -> tuple[ModalFit | None, float]:
        variances, distribution, coefficients = self.variances, self.distribution, beta[self.fixed]
        conditional, constant = distribution(beta[-1]) if callable(distribution) else (distribution, 0.0)
        roots, change = variances.roots(beta[: self.fixed.start]), self.axes @ coefficients
        source = self.source.map(lambda block: replace(block, offset=block.eta(change)))
        penalised, structure = Penalised(source, conditional, variances, roots), variances.structure
        guess = np.zeros(structure.starts[-1]) if effects is None else structure.transformed(roots.inverse, effects)
        if not (found := penalised.mode(guess, 30 * EPS * self.magnitude / conditional.dispersion)):
            return None, np.inf
        mode, observed = found
        if not (expected := observed if conditional.family.is_canonical else penalised.expected(mode)):
            return None, np.inf
        fit = ModalFit(self, conditional, coefficients, roots, mode, observed, expected)
        return fit, self._penalised_deviance(fit) + expected.log_determinant + constant

    def _penalised_deviance(self, fit: ModalFit) -> float:
        return fit.mode.objective

    def _integral(self, fit: ModalFit) -> Integral:
        sums = self.variances.structure.split(fit.mode.sums)
        return Integral(lambda rows: rows.working.score, [-own @ own.T for own in sums])

    def _gradient(self, fit: ModalFit) -> Array:
        structure, integral, observed = self.variances.structure, self._integral(fit), fit.observed
        covariance = [entries * integral.emphasis for entries in fit.elimination.inverse.pairs]
        slope_of_weight, score_of = fit.conditional.slope_of_weight, integral.score

        def of_determinant(rows: Rows) -> tuple[Array, Any]:
            slopes = structure.quadratic(rows.block, covariance) * slope_of_weight(rows)
            return structure.sums(rows.block, slopes), rows.block.products(None, slopes - 2 * score_of(rows))

        by_group, by_column = fit.mode.rows.reduce(of_determinant, add_each)
        adjoint = observed.effects(observed.solve(observed.spherical(by_group) + integral.pull))

        def of_mode(rows: Rows) -> tuple[Array, Any]:
            slopes = -rows.observed * structure.times(rows.block, adjoint)
            return structure.sums(rows.block, slopes), rows.block.products(None, slopes)

        by_group, by_column = add_each((by_group, by_column), fit.mode.rows.reduce(of_mode, add_each))
        parts = (
            fit.roots.inverse,
            fit.shares,
            integral.slopes,
            structure.split(by_group),
            structure.split(fit.mode.sums),
        )
        slopes = [
            inverse.T @ (share * integral.emphasis).sum(axis=-1) @ inverse + direct + through_mode @ sums.T
            for inverse, share, direct, through_mode, sums in zip(*parts, strict=True)
        ]
        return np.append(self.variances.gradient(slopes), by_column.vector() @ self.axes)
