"""Reaching the true maximum: R's path first, and a careful one on evidence that R's has gone wrong.

The barrier is that of Boyd and Vandenberghe (2004), "Convex Optimization", section 11.3.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rglm.arrays import Array, least
from rglm.solver.algebra import inverse_of, solve_with
from rglm.solver.control import Control
from rglm.solver.irls import RESTRAINT, CarefulRule, RsRule, Run, iterate
from rglm.solver.likelihood import Likelihood, Point
from rglm.solver.starts import neutral_start, without_far_rows
from rglm.solver.totals import Totals

R_MAXIT = 25
_CLOSE_ENOUGH = 0.01  # of a standard error; R's ordinary fits stop within 0.004
_ANOTHER_MAXIMUM = 1e-3  # a fall in deviance beyond what R's stopping rule leaves
_FEW_STEPS = 10  # from near the maximum, Newton's method needs no more
_RULED_BY_ROUNDING = 1e-11  # noise in the deviance that is above the fall at which the careful rule stops
_TINY_DEVIANCE = 1e-6  # under this, it was the 0.1 in R's rule that decided the stop
_NEGLIGIBLE = 1e-12  # the fall in scaled deviance from a step of a millionth of a standard error
_EXACT_FIT = 1e-28  # a deviance under this share of its terms is the square of their rounding
_INFORMATIVE = 1e-10  # the least share of its weight that a column keeps, given the earlier ones
_SAME_ERRORS = 0.003  # R's standard errors are one step behind, and stand if they are this close
_SUM_ROUNDING, _TERM_ROUNDING = 1e-13, 1e-15  # as shares of the objective, and of the terms that cancel in it
_BARRIERS = (1e-2, 1e-4, 1e-6, 1e-8, 1e-10)


@dataclass(frozen=True)
class Estimate:
    """Where a run ended, and what can be said for that point."""

    run: Run
    covariance_root: Array | None = None
    next_step: Array | None = None
    is_certified: bool = False  # no rows are separated
    is_running: bool = False  # some row is still heading for the end of its range
    is_drifting: bool = False
    on_boundary: bool = False
    is_unresolved: bool = False  # some row is still running, but only rounding is left to fit

    @property
    def point(self) -> Point:
        return self.run.point

    @cached_property
    def errors(self) -> Array:
        assert self.covariance_root is not None
        return np.sqrt(np.vecdot(self.covariance_root, self.covariance_root))

    @property
    def is_maximum(self) -> bool:
        return self.covariance_root is not None and (self.on_boundary or not self.is_drifting)


@dataclass(frozen=True)
class Maximiser:
    likelihood: Likelihood
    totals: Totals
    control: Control

    def with_no_columns(self) -> Estimate:
        return Estimate(Run.at(self.likelihood.at(np.zeros(0), gram=False), True), np.zeros((0, 0)), is_certified=True)

    def follow_r(self, run: Run, most: int) -> Run:
        """Take a run on along R's path, to at most this many iterations in all."""
        left = min(self.control.maxit, most) - run.iterations
        if left <= 0 or not run.point.is_valid:
            return run
        rule, used = RsRule(self.control.epsilon), run.iterations
        more = iterate(
            self.likelihood, run.point, rule, left, self._trace_from(used), self.likelihood.family.has_steady_weights
        )
        return replace(more, iterations=used + more.iterations) if used else more

    def is_running(self, run: Run) -> bool:
        """Whether some row seems to be heading for the end of its range."""
        point = run.point
        if not self.likelihood.family.asymptotes or point.is_start or not point.is_valid:
            return False
        if point.unsettled is None and run.root is not None:
            point = self.likelihood.at(point.beta, gram=False, probe=solve_with(run.root, point.score))
        return point.unsettled is None or point.unsettled[0] > 0

    def is_ordinary(self, estimate: Estimate) -> bool:
        """Whether R's stopping point is the maximum, for all practical purposes."""
        if not (estimate.is_maximum and estimate.is_certified):
            return False
        if self.likelihood.family.is_least_squares:  # one step is exact
            return True
        if self._has_units and estimate.point.deviance < _TINY_DEVIANCE:
            return False
        return self._is_close(estimate, estimate.next_step)

    def go_carefully(self, first: Estimate) -> Estimate:
        """Newton's method with step halving, and a barrier if that meets an edge. R's digits stand if they hold."""
        neutral = neutral_start(self.likelihood, len(first.point.beta))
        starts = [point for point in (first.point, neutral) if point and point.is_valid and not point.is_start]
        if not starts:
            return first
        used, edges = first.run.iterations, self.likelihood.family.edges
        start = min(starts, key=lambda point: point.objective)
        most = min(self.control.maxit - used, R_MAXIT if edges else self.control.maxit)
        careful = self._by_newton(start.beta, used, most)
        if edges and neutral and not careful.is_maximum:
            careful = self._along_barriers(neutral, used)
        elif not edges and not careful.run.converged and careful.run.iterations < self.control.maxit:
            careful = self._after_damping(start, careful.run.iterations)
        if not self._agree(first, careful):
            return careful
        return replace(first, is_certified=careful.is_certified, is_running=careful.is_running)

    def highest(self, estimate: Estimate) -> Estimate:
        """Where there can be several maxima, also climb from a steeper fit, and from fits that discount far rows."""
        if not (self.likelihood.family.link.has_heavy_tails and estimate.is_maximum) or estimate.is_unresolved:
            return estimate
        quiet, zero = replace(self, control=replace(self.control, trace=False)), 0 * estimate.point.beta
        discounted, starts = self.likelihood, [3 * estimate.point.beta]
        for _ in range(2):  # one far row can mask another
            discounted = replace(discounted, source=without_far_rows(discounted.source, self.totals))
            starts.append(quiet.descend(discounted, zero, 0, R_MAXIT).point.beta)
        for start in starts:
            other = quiet._by_newton(start, 0, self.control.maxit)
            if other.is_certified and other.point.objective < estimate.point.objective - _ANOTHER_MAXIMUM:
                estimate = other
        return estimate

    def resume(self, beta: Array) -> Estimate:
        """The maximum, from coefficients that should be near it."""
        if not len(beta):
            return self.with_no_columns()
        point = self.likelihood.at(beta)
        if point.is_valid and not self.likelihood.family.edges:
            newton = replace(self.likelihood, is_observed=True)
            run = self.descend(newton, point if newton.family.is_canonical else beta, 0, _FEW_STEPS)
            if run.converged and (estimate := self._finish(run)).is_certified:
                return estimate
        return self.go_carefully(Estimate(Run.at(point)))

    def outlast_outliers(self, estimate: Estimate) -> Estimate:
        """No separation was found, so a row that still runs is a far outlier, which hides the slope until it is gone.

        If the coefficients grow until rounding rules the linear predictor, this is the best finite fit.
        """
        if not self.likelihood.family.asymptotes or estimate.on_boundary:
            return estimate
        for _ in range(self.control.maxit):
            if not (estimate.is_running and estimate.is_maximum):
                break
            before, estimate = (
                estimate,
                self._by_newton(estimate.point.beta, estimate.run.iterations, self.control.maxit),
            )
            if estimate.run.iterations == before.run.iterations:
                break
        point = estimate.point
        if point.is_start or not point.is_valid or (estimate.is_maximum and not estimate.is_running):
            return estimate
        point = self.likelihood.at(point.beta)
        has_other_cause = self.likelihood.may_drift or estimate.run.iterations >= self.control.maxit
        if not estimate.is_maximum and has_other_cause and point.noise(point.beta) < _RULED_BY_ROUNDING:
            return estimate
        root = inverse_of(self.likelihood.final_root(point))
        return Estimate(replace(estimate.run, weighted_at=point), root, is_unresolved=True)

    def descend(self, likelihood: Likelihood, start: Point | Array, used: int, most: int) -> Run:
        """Go downhill until the step is under a millionth of a standard error."""
        here, limit = start if isinstance(start, Point) else likelihood.at(start), used + most
        restraint = RESTRAINT / self.totals.rows if likelihood.family.asymptotes else 0
        while True:  # where the deviance has units, the standard errors shrink with it
            unit = self._unit(here)
            negligible = max(_NEGLIGIBLE * unit, likelihood.barrier / 100, _EXACT_FIT * self._magnitude)
            rule = CarefulRule(negligible, self._rounding(here), unit, restraint)
            run = iterate(likelihood, here, rule, limit - used, self._trace_from(used))
            here, used = run.point, used + run.iterations
            if not run.converged or self._unit(here) >= 0.1 * unit:
                return replace(run, iterations=used)

    def _by_newton(self, beta: Array, used: int, most: int) -> Estimate:
        return self._finish(self.descend(replace(self.likelihood, is_observed=True), beta, used, most))

    def _after_damping(self, start: Point, used: int) -> Estimate:
        """Where the likelihood is nearly straight Newton's steps are astronomical. Damped ones get near enough."""
        near = self.descend(replace(self.likelihood, is_damped=True), start.beta, used, self.control.maxit)
        return self._by_newton(near.point.beta, near.iterations, self.control.maxit)

    def _along_barriers(self, start: Point, used: int) -> Estimate:
        """A fading barrier leads to the maximum even where that lies on an edge."""
        beta, unit, runs = start.beta, self._unit(start), []
        for strength in _BARRIERS:
            likelihood = replace(self.likelihood, is_observed=True, barrier=strength * unit)
            run = self.descend(likelihood, beta, used, self.control.maxit)
            if not run.converged:
                if strength < _BARRIERS[-2]:  # the last gaps can be too small for floating point, and matter least
                    break
                return Estimate(run)
            beta, used, unit = run.point.beta, run.iterations, min(unit, self._unit(run.point)) or unit
            runs.append(run)
        estimate, last_move = self._finish(runs[-1]), beta - runs[-2].point.beta
        # Rows that lie on the edge close in on it whenever the barrier weakens.
        unsettled = self.likelihood.at(beta, gram=False, probe=last_move).unsettled
        return replace(estimate, is_drifting=False, on_boundary=bool(unsettled and unsettled[1]))

    def _finish(self, run: Run) -> Estimate:
        """Take the covariance from the expected information at the estimate itself."""
        point = self.likelihood.at(run.point.beta)
        return self.examine(replace(run, point=point, weighted_at=point))

    def examine(self, run: Run) -> Estimate:
        if not run.converged:
            return Estimate(run)
        likelihood, point = self.likelihood, run.point
        steady = likelihood.family.has_steady_weights and run.weighted_at.gram is None and run.root is not None
        root = run.root if steady else likelihood.final_root(run.weighted_at)
        assert root is not None
        step, covariance_root = solve_with(root, point.score), inverse_of(root)
        if not math.isfinite(np.add.reduce(step) + np.add.reduce(covariance_root, None)):
            return Estimate(run)
        if point.unsettled is None:
            point = likelihood.at(point.beta, gram=False, probe=step)
        running, drifting = point.unsettled or (0, 0)
        # Where weights have all but vanished, so has the evidence in the step.
        is_informative = least(root.diagonal() ** 2 / np.vecdot(root.T, root.T)) > _INFORMATIVE
        is_certified = not likelihood.family.asymptotes or (not running and is_informative)
        return Estimate(run, covariance_root, step, is_certified, is_running=running > 0, is_drifting=drifting > 0)

    def _agree(self, first: Estimate, careful: Estimate) -> bool:
        if first.covariance_root is None or not careful.is_maximum or careful.on_boundary:
            return False
        same_errors = np.allclose(first.errors, careful.errors, rtol=_SAME_ERRORS, atol=0)
        return same_errors and self._is_close(careful, careful.point.beta - first.point.beta)

    def _is_close(self, estimate: Estimate, step: Array | None) -> bool:
        assert step is not None
        return least(_CLOSE_ENOUGH * math.sqrt(self._unit(estimate.point)) * estimate.errors - np.abs(step)) >= 0

    def _unit(self, point: Point) -> float:
        """The dispersion, roughly: the fall in deviance that one standard error is worth."""
        if not self._has_units:
            return self.likelihood.family.dispersion or 1.0
        return max(point.deviance, 0.0) / max(self.totals.rows - len(point.beta), 1)

    def _rounding(self, point: Point) -> float:
        """A generous bound on the objective's rounding. In a sum of squares, only the residuals are rounded."""
        of_residuals = np.sqrt(abs(point.deviance) * self._magnitude)
        of_terms = 0 if self.likelihood.family.is_least_squares else self._magnitude
        return _SUM_ROUNDING * abs(point.objective) + _TERM_ROUNDING * (of_residuals + of_terms)

    @cached_property
    def _has_units(self) -> bool:
        """Under half an event in all means that the weights or the counts are on a scale of their own."""
        return self.likelihood.family.dispersion is None or 0 < self.totals.response < 0.5

    @cached_property
    def _magnitude(self) -> float:
        """The size of the terms that cancel in the deviance, which sets its rounding error."""
        mean = np.array([self.totals.mean])
        magnitude = self.totals.weight * mean**2 / np.abs(self.likelihood.family.variance(mean))
        return float(magnitude[0]) if np.isfinite(magnitude[0]) else self.totals.weight

    def _trace_from(self, used: int) -> int | None:
        return used if self.control.trace else None
