"""Intervals for the coefficients: from the profile of the likelihood, or where R uses them, from the t distribution."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache, singledispatch
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import called, refuse_idle
from rglm.arrays import Array
from rglm.errors import ConvergenceError, check_fraction, choose, warn
from rglm.inference.covariance import Covariance, coefficients_with
from rglm.inference.wald import chosen_among, critical_value, limits_table
from rglm.loading import special
from rglm.model.generic import generic
from rglm.model.model import Model
from rglm.model.protocols import Profile, Refitting
from rglm.model.result import Result, fit_of, model_of
from rglm.printing.numbers import percent_labels
from rglm.progress import progress
from rglm.threads import numerics

_STEPS_TO_CUTOFF, _MOST_STEPS = 5, 9  # of R's grid


@generic
def confint(
    fit: Result,
    parm: str | Sequence[str] | None = None,
    level: float = 0.95,
    *,
    method: str | None = None,
    vcov: Covariance = None,
    **options: Any,
) -> pd.DataFrame:
    """Profile-likelihood intervals for `glm`, and t intervals for `lm`. In R: `confint`.

    A diverging coefficient gets its one finite limit, and a Firth fit gets the penalised profile.

    Args:
        fit: A fitted model.
        parm: The names of the coefficients. The default is all of them.
        level: The coverage.
        method: `"profile"` or `"Wald"`, in place of the default.
        options: For a mixed model, `signames=False` names its variances' rows in words.
        vcov: Another covariance, as in `coeftest`. The intervals are then Wald's.

    Returns:
        A row of two limits for each coefficient.

    Examples:
        >>> confint(fit, "smoke").round(3)
               2.5 %  97.5 %
        smoke  0.333   1.824
    """
    method = method and choose("method", str(method).lower(), ("profile", "wald"))
    refuse_idle("on profile intervals", vcov=vcov is not None and method == "profile")
    return intervals(model_of(fit), fit, parm, level, method if vcov is None else "wald", vcov, **options)


@singledispatch
def intervals(model: Model, *arguments: Any, **options: Any) -> pd.DataFrame:
    """A kind of model that has other parameters to show registers its own."""
    return _of_coefficients(*arguments, **options)


@called("confint")
def _of_coefficients(fit: Result, /, parm: Any, level: float, method: str | None, vcov: Covariance) -> pd.DataFrame:
    model = model_of(fit)
    if not is_profiled(model, method or model.conventions.intervals):
        coefficients = coefficients_with(fit, vcov)
        return limits_table(coefficients, parm, level, coefficients.df)
    return profile_table(fit, parm, level)


def is_profiled(model: Model, method: str) -> bool:
    """A linear model's exact profile, on the scale of its F test, is the t interval."""
    return choose("conf_method", method, ("profile", "wald")) == "profile" and not model.conventions.tests_by_squares


def profile_table(result: Result | Model, parm: str | Sequence[str] | None, level: float) -> pd.DataFrame:
    fit = fit_of(result, "A profile interval", Refitting, "confint_default, or tidy with conf_method='wald'")
    fit = fit_of(fit.by_likelihood(), "", Refitting)
    coefficients = fit.coefficients
    chosen, each = chosen_among(coefficients, parm), coefficients.each
    names, errors, places = coefficients.names[chosen], each.errors, np.arange(len(each.estimates))
    check_fraction("level", level)

    def limits_of(row: int) -> Sequence[float]:
        column = chosen[row]
        # With no dispersion, or none left by separation, the deviance has no scale to be judged on.
        if coefficients.aliased[column] or not (coefficients.dispersion > 0 or errors[column] == 0):
            return math.nan, math.nan
        return profile_limits(fit, 1.0 * (places == column), each.estimates[column], errors[column], level)

    return pd.DataFrame(each_profiled(names, limits_of), names, percent_labels(level))


def each_profiled(names: Sequence[str], limits_of: Callable[[int], Sequence[float]]) -> Array:
    """One profile that fails does not cost the others."""
    limits = np.full((len(names), 2), np.nan)
    with progress("confint", len(names)) as task:
        for row, name in enumerate(names):
            try:
                limits[row] = limits_of(row)
            except ConvergenceError as error:
                warn(f"The profile of '{name}' failed, so its limits are NaN. {error}")
            task.advance()
    return limits


def profile_limits(fit: Refitting, function: Array, estimate: float, error: float, level: float) -> Sequence[float]:
    cutoff = critical_value(level)
    if math.isnan(estimate):  # it can diverge either way, so the profile is flat
        return -math.inf, math.inf
    if error == 0:
        return estimate, estimate
    with numerics():
        if math.isinf(estimate):
            return sorted([estimate, _one_sided(fit, function, estimate, cutoff)])
        if fit.on_boundary:
            error = max(error, 1e-3 * fit.profile(function).unit())
        elif fit.conventions.interpolates_profile and (limits := _by_grid(fit, function, estimate, error, level)):
            return limits
        return [_limit(fit.profile(function), estimate, side * error, cutoff) for side in (-1, 1)]


def _limit(profile: Profile, estimate: float, step: float, cutoff: float) -> float:
    if profile.bound:
        estimate = _crossing(profile.bound, estimate, step, cutoff)
        if math.isinf(estimate) or profile.rise(estimate) > cutoff**2 - 1e-6:
            return estimate
    return _crossing(profile.rise, estimate, step, cutoff)


def _by_grid(fit: Refitting, function: Array, estimate: float, error: float, level: float) -> list[float] | None:
    """R's grid and interpolation, which decide its digits. None where the profile is too uneven for them."""
    tail, df, cutoff = (1 - level) / 4, fit.design.rows - len(function), critical_value(level)
    furthest = math.sqrt(special.chdtri(1, tail) if fit.has_known_scale or df < 1 else special.fdtri(1, df, 1 - tail))
    stride, points = furthest / _STEPS_TO_CUTOFF, {0.0: 0.0}
    for side in (-1, 1):
        profile, height = fit.profile(function), 0.0
        for step in range(1, _MOST_STEPS + 1):
            distance, last = side * step * stride, height
            height = math.sqrt(max(profile.rise(estimate + distance * error), 0))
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
    return list(estimate + error * np.interp([-cutoff, cutoff], curve, fine))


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


def _crossing(rise: Callable[[float], float], inside: float, step: float, cutoff: float) -> float:
    """Where the profile reaches the cutoff, going from a value `inside` the interval in the direction of `step`."""
    from scipy.optimize import brentq  # slow to import

    @cache  # a refit from another start may differ in its last digits, and the bracket must hold
    def excess(value: float) -> float:
        return -cutoff if value == first else math.sqrt(min(max(rise(value), 0), 1e4)) - cutoff

    first = inside

    for _ in range(60):
        if excess(inside + step) >= 0:
            return float(brentq(excess, inside, inside + step, xtol=1e-9 * abs(step), rtol=1e-12))
        inside, step = inside + step, 2 * step
    return math.copysign(math.inf, step)


def _one_sided(fit: Refitting, function: Array, estimate: float, cutoff: float) -> float:
    profile = fit.profile(function)
    inside, step = profile.origin, math.copysign(profile.unit(), estimate)
    for _ in range(100):
        if profile.rise(inside) < cutoff**2:
            return _crossing(profile.rise, inside, -step / 2, cutoff)
        inside, step = inside + step, 2 * step
    return math.nan
