"""What each row contributes to the likelihood, its slope and its curvature, at a given linear predictor."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rglm.arrays import Array, greatest, least
from rglm.families.family import Family
from rglm.families.links import REAL
from rglm.loading import special

# Nearer than this to 0 or 1, a probability has lost digits that the likelihood needs.
TAIL = 1e-6


class Working(NamedTuple):
    mu: Array
    deviance: Array
    weight: Array  # expected information about eta
    score: Array  # slope of the log-likelihood in eta: the weight times the working residual


def working(family: Family, y: Array, eta: Array, weights: Array | None = None) -> Working:
    mu = family.link.linkinv(eta)
    deviance, variance = family.unit_deviance(y, mu), family.variance(mu)
    if family.is_canonical:
        weight, score = variance, y - mu
    else:
        slope = family.link.mu_eta(eta)
        ratio = slope / variance
        weight, score = ratio * slope, ratio * (y - mu)
    rows = Working(mu, deviance, weight, score)
    if family.allows_ends and family.mu_range != REAL:
        rows = _mend_extremes(family, y, eta, rows)
    if weights is None:
        return rows
    return Working(mu, weights * rows.deviance, weights * rows.weight, weights * rows.score)


def _mend_extremes(family: Family, y: Array, eta: Array, rows: Working) -> Working:
    """R clamps the mean near the ends of its range, which caps a row's deviance and can move the maximum."""
    mu, (low, high) = rows.mu, family.mu_range
    tails = family.link.log_tails if family.is_proportion else None
    margin = TAIL if tails else 1e-100
    if least(mu) > low + margin and (high == np.inf or greatest(mu) < high - margin):
        return rows
    deviance, weight, score = (np.array(values) for values in rows[1:])
    extreme = np.flatnonzero((mu <= low + margin) | (mu >= high - margin))
    if tails:
        deviance[extreme], weight[extreme], score[extreme] = _from_tails(y[extreme], *tails(eta[extreme]))
    unrepresentable = ~np.isfinite(deviance[extreme] + weight[extreme] + score[extreme])
    at_limit = extreme[unrepresentable & (np.abs(y[extreme] - mu[extreme]) <= 1e-100)]
    deviance[at_limit] = weight[at_limit] = score[at_limit] = 0
    return Working(mu, deviance, weight, score)


def _from_tails(y: Array, log_mu: Array, log_rest: Array, log_slope: Array) -> tuple[Array, Array, Array]:
    saturated = special.xlogy(y, y) + special.xlogy(1 - y, 1 - y)
    deviance = 2 * (saturated - y * log_mu - (1 - y) * log_rest)
    towards_one, towards_zero = np.exp(log_slope - log_mu), np.exp(log_slope - log_rest)
    return deviance, towards_one * towards_zero, y * towards_one - (1 - y) * towards_zero


def starting_eta(family: Family, y: Array, trials: Array | float) -> Array:
    return family.link.linkfun(family.start(y, trials) if family.start else y)


def gap_to_edge(family: Family, eta: Array) -> Array:
    """How far each linear predictor lies inside its valid range. It is not positive outside."""
    gap = np.full(len(eta), np.inf)
    for edge, inward in family.edges:
        np.minimum(gap, inward * (eta - edge), out=gap)
    return gap


def limit_side(family: Family, y: Array) -> Array:
    """1 or -1 where a row is fitted best by a linear predictor of plus or minus infinity, and 0 elsewhere."""
    side = np.zeros(len(y))
    for response, sign in family.asymptotes:
        side += sign * (y == response)
    return side


def observed_weight(family: Family, y: Array, eta: Array, weights: Array | None) -> Array:
    """Minus the slope of the score, by central differences so that a link needs no second derivative."""
    step = _step(family, eta, 1e-4)
    below, above = eta - step, eta + step
    return (working(family, y, below, weights).score - working(family, y, above, weights).score) / (above - below)


def slope_of_weight(family: Family, y: Array, eta: Array, weights: Array | None, is_observed: bool = False) -> Array:
    """In the linear predictor. Under a canonical link it is V V', and a complex step gives V' to the last digit."""
    if family.is_canonical and family.recipe:
        variance = family.variance(family.link.linkinv(eta) + 1e-30j)
        return np.real(variance) * np.imag(variance) * (1e30 if weights is None else 1e30 * weights)
    step = _step(family, eta, 1e-3 if is_observed else 1e-4)
    above, below = (working(family, y, eta + side * step, weights) for side in (1, -1))
    if is_observed:
        return (2 * working(family, y, eta, weights).score - above.score - below.score) / step**2
    return (above.weight - below.weight) / (2 * step)


def _step(family: Family, eta: Array, share: float) -> Array:
    if family.edges:
        scale = gap_to_edge(family, eta)
    else:
        scale = np.fmin(np.maximum(1, np.abs(eta)), np.abs(family.link.linkinv(eta) / family.link.mu_eta(eta)))
    return share * np.where(scale > 0, scale, 1)
