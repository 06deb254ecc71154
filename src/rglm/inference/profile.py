"""Profile-likelihood intervals."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from rglm.arrays import Array
from rglm.errors import ConvergenceError, NoValidMeansError, check_fraction, warn
from rglm.fit import Fit, check_fit, refit
from rglm.inference.wald import positions_of, standard_errors
from rglm.printing.numbers import percent_labels
from rglm.progress import progress
from rglm.solver.firth import FirthLikelihood
from rglm.solver.solve import maximise_penalised
from rglm.threads import numerics

_STEPS_TO_CUTOFF, _MOST_STEPS = 5, 9
Rise = Callable[[float], float]  # of the scaled deviance, when a coefficient is held at a value


def confint(fit: Fit, parm: str | Sequence[str] | None = None, level: float = 0.95) -> pd.DataFrame:
    """Profile-likelihood intervals, with R's digits. `parm` takes names.

    A diverging coefficient gets its one finite limit, and a Firth fit gets the penalised profile.
    """
    check_fraction("level", level)
    chosen, errors = positions_of(check_fit(fit), parm), standard_errors(fit)
    limits = np.full((len(chosen), 2), np.nan)
    with numerics(), progress("confint", len(chosen)) as task:
        for row, column in enumerate(chosen):
            # With no dispersion, or none left by separation, the deviance has no scale to be judged on.
            if not fit.solution.aliased[column] and (fit.dispersion > 0 or errors[column] == 0):
                try:
                    limits[row] = _limits(fit, column, errors[column], level)
                except ConvergenceError as error:
                    warn(f"The profile of '{fit.design.names[column]}' failed, so its limits are NaN. {error}")
            task.advance()
    return pd.DataFrame(limits, fit.design.names[chosen], percent_labels(level))


def _limits(fit: Fit, column: int, error: float, level: float) -> Sequence[float]:
    estimate, cutoff = fit.estimates[column], special.ndtri((1 + level) / 2)
    if math.isnan(estimate):  # it can diverge either way, so the profile is flat
        return -math.inf, math.inf
    if math.isinf(estimate):
        return sorted([estimate, _one_sided(fit, column, cutoff)])
    if error == 0:
        return estimate, estimate
    if fit.method == "firth":
        return [_crossing(_penalised_rise(fit, column), estimate, side * error, cutoff) for side in (-1, 1)]
    by_grid = None if fit.boundary else _by_grid(fit, column, error, level, cutoff)
    step = max(error, 1e-3 * _Profile(fit, column).unit()) if fit.boundary else error
    return by_grid or [_crossing(_Profile(fit, column).rise, estimate, side * step, cutoff) for side in (-1, 1)]


class _Profile:
    """The coefficient is moved along the ridge of the likelihood, so that what the refit must undo stays small."""

    def __init__(self, fit: Fit, column: int) -> None:
        solution = fit.solution
        self.fit, self.column = fit, column
        self.others = np.flatnonzero(~solution.aliased & (np.arange(len(fit.estimates)) != column))
        self.start = None if fit.separated or fit.boundary else solution.theta
        if solution.divergence and math.isinf(fit.estimates[column]):
            ridge = solution.divergence.separation.lifted
        else:
            ridge = solution.covariance_root @ fit.unscaled_root[column]
        self.origin = solution.layout.uncentre(solution.theta)[column]
        self.ridge = ridge / solution.layout.uncentre(ridge)[column]

    def rise(self, value: float) -> float:
        """Each refit starts where the last one ended, as R's does."""
        fit, layout = self.fit, self.fit.design.layout
        held = fit.solution.theta + (value - self.origin) * self.ridge
        try:
            solution = refit(fit, self.others, held, self.start)
        except NoValidMeansError:
            return math.inf
        if self.start is not None:
            change = np.zeros(layout.width)
            change[self.others] = solution.layout.uncentre(solution.theta)
            self.start = held + layout.centre(change)
        return (solution.deviance - fit.deviance) / fit.dispersion

    def unit(self) -> float:
        """A change in the coefficient that moves the linear predictor by about 1."""
        ridge = self.ridge
        return 1 / (self.fit.source.reduce(lambda block: np.abs(block.times(ridge)).max(initial=0), max) or 1)


def _by_grid(fit: Fit, column: int, error: float, level: float, cutoff: float) -> list[float] | None:
    """R's grid and interpolation, which decide its digits. None where the profile is too uneven for them."""
    tail, df = (1 - level) / 4, fit.design.rows - len(fit.estimates)
    is_known = fit.family.dispersion is not None and not fit.theta
    furthest = math.sqrt(special.chdtri(1, tail) if is_known or df < 1 else special.fdtri(1, df, 1 - tail))
    stride, points = furthest / _STEPS_TO_CUTOFF, {0.0: 0.0}
    for side in (-1, 1):
        profile, height = _Profile(fit, column), 0.0
        for step in range(1, _MOST_STEPS + 1):
            distance, last = side * step * stride, height
            height = math.sqrt(max(profile.rise(fit.estimates[column] + distance * error), 0))
            if not last < height < last + 4 * stride:
                return None
            points[distance] = side * height
            if height >= furthest:
                break
        if height < cutoff:
            return None
    distances, heights = np.array(sorted(points.items())).T
    fine = np.linspace(distances[0], distances[-1], 3 * len(points))
    curve = _cubic_spline(distances, heights, fine)
    if (np.diff(curve) <= 0).any():
        return None
    return list(fit.estimates[column] + error * np.interp([-cutoff, cutoff], curve, fine))


def _cubic_spline(x: Array, y: Array, at: Array) -> Array:
    """Forsythe, Malcolm and Moler's: at each end the third derivative is that of the cubic through four points."""
    widths, size = np.diff(x), len(x)
    system, target = np.zeros((size, size)), np.zeros(size)
    for i in range(1, size - 1):
        system[i, i - 1 : i + 2] = widths[i - 1], 2 * (widths[i - 1] + widths[i]), widths[i]
    target[1:-1] = 6 * np.diff(np.diff(y) / widths)
    system[0, :2], system[-1, -2:] = np.array([-1, 1]) / widths[0], np.array([-1, 1]) / widths[-1]
    if size > 3:
        target[0], target[-1] = (6 * np.polyfit(x[end], y[end], 3)[0] for end in (slice(4), slice(-4, None)))
    bends = np.linalg.solve(system, target)
    span = np.clip(np.searchsorted(x, at) - 1, 0, size - 2)
    right = (at - x[span]) / widths[span]
    left = 1 - right
    bend = (left**3 - left) * bends[span] + (right**3 - right) * bends[span + 1]
    return left * y[span] + right * y[span + 1] + bend * widths[span] ** 2 / 6


def _crossing(rise: Rise, inside: float, step: float, cutoff: float) -> float:
    """Where the profile reaches the cutoff, going from a value `inside` the interval in the direction of `step`."""
    from scipy.optimize import brentq  # slow to import

    @functools.cache  # a refit from another start may differ in its last digits, and the bracket must hold
    def excess(value: float) -> float:
        return -cutoff if value == first else math.sqrt(min(max(rise(value), 0), 1e4)) - cutoff

    first = inside

    for _ in range(60):
        if excess(inside + step) >= 0:
            return float(brentq(excess, inside, inside + step, xtol=1e-9 * abs(step), rtol=1e-12))
        inside, step = inside + step, 2 * step
    return math.copysign(math.inf, step)


def _one_sided(fit: Fit, column: int, cutoff: float) -> float:
    profile = _Profile(fit, column)
    inside, step = profile.origin, math.copysign(profile.unit(), fit.estimates[column])
    for _ in range(100):
        if profile.rise(inside) < cutoff**2:
            return _crossing(profile.rise, inside, -step / 2, cutoff)
        inside, step = inside + step, 2 * step
    return math.nan


def _penalised_rise(fit: Fit, column: int) -> Rise:
    """On axes that the covariance makes orthonormal, turned so that only the last one moves this coefficient."""
    solution, loading = fit.solution, fit.unscaled_root[column]
    turn = np.linalg.qr(loading[:, None], mode="complete")[0][:, ::-1]
    axes, slope = solution.covariance_root @ turn, loading @ turn[:, -1]
    rows = fit.counted_rows.map(
        lambda block: replace(block.with_columns(block.project(axes)), offset=block.eta(solution.theta))
    )
    starts, control = [np.zeros(fit.rank - 1)], replace(fit.control, trace=False)
    best = FirthLikelihood(rows, fit.family, held=0.0).at(starts[0]).objective

    def rise(value: float) -> float:
        """The penalised likelihood can have several maxima, so the last one found is followed too."""
        likelihood = FirthLikelihood(rows, fit.family, held=(value - fit.estimates[column]) / slope)
        usable = [start for start in starts if likelihood.at(start).is_valid] or starts[:1]
        points = [maximise_penalised(likelihood, start, fit.totals, control).point for start in usable]
        point = min(points, key=lambda point: point.objective)
        starts[1:] = [point.theta]
        return point.objective - best

    return rise
