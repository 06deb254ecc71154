"""Variances, unit deviances, starting means and log densities of the built-in families."""

from __future__ import annotations

import numpy as np

from rglm.arrays import Array, as_counts
from rglm.families.family import Sample
from rglm.loading import special


def _y_log_ratio(y: Array, mu: Array) -> Array:
    """y log(y / mu), with 0 log 0 = 0. The tiny floor is several times faster than `xlogy`."""
    ratio = y / mu
    ratio += 1e-300
    np.log(ratio, out=ratio)
    ratio *= y
    return ratio


def is_whole(values: Array, tolerance: float = 1e-7) -> Array:
    return np.abs(values - np.rint(values)) <= tolerance


def binomial_variance(mu: Array) -> Array:
    return mu * (1.0 - mu)


def binomial_deviance(y: Array, mu: Array) -> Array:
    failures = 1.0 - y
    if getattr(y, "ndim", 0) == 1 and not y.dot(failures):  # one logarithm will do
        return -2.0 * np.log(np.abs(failures - mu))
    return 2 * (_y_log_ratio(y, mu) + _y_log_ratio(failures, 1 - mu))


def binomial_start(y: Array, trials: Array | float) -> Array:
    return (trials * y + 0.5) / (trials + 1)


def binomial_density(y: Array, mu: Array, weights: Array, sample: Sample) -> Array:
    trials = weights if sample.trials is None else sample.trials
    successes = np.rint(trials * y)
    failures = np.rint(trials) - successes
    density = successes * np.log(mu + (successes == 0)) + failures * np.log1p(-mu * (failures > 0))
    if np.any(successes * failures):
        density += _log_factorial(successes + failures) - _log_factorial(successes) - _log_factorial(failures)
    return weights / trials * density


def _log_factorial(counts: Array) -> Array:
    return _log_gamma_of_counts(counts, 1.0)


def _log_gamma_of_counts(counts: Array, shift: float) -> Array:
    """log Gamma(counts + shift)."""
    if (whole := as_counts(counts, len(counts))) is None:
        return special.gammaln(counts + shift)
    return special.gammaln(np.arange(whole.max() + 1) + shift)[whole]


def poisson_variance(mu: Array) -> Array:
    return mu


def poisson_deviance(y: Array, mu: Array) -> Array:
    return 2 * (_y_log_ratio(y, mu) - (y - mu))


def poisson_start(y: Array, trials: Array | float) -> Array:
    return y + 0.1


def poisson_density(y: Array, mu: Array, weights: Array, sample: Sample) -> Array:
    return np.where(is_whole(y), weights * (y * np.log(mu + (y == 0)) - mu - _log_factorial(y)), -np.inf)


def gaussian_deviance(y: Array, mu: Array) -> Array:
    return (y - mu) ** 2


def gaussian_density(y: Array, mu: Array, weights: Array, sample: Sample) -> Array:
    """The weights are precisions. At the variance that maximises it, the squares sum to the number of rows."""
    return -0.5 * (np.log(2 * np.pi * sample.deviance / sample.rows / weights) + 1)


def gamma_deviance(y: Array, mu: Array) -> Array:
    ratio = y / mu
    return 2 * (ratio - 1 - np.log(ratio))


def gamma_deviance_with_zeros(y: Array, mu: Array) -> Array:
    return np.where(y == 0, 0, gamma_deviance(y, mu))


def gamma_deviance_at_zero(mu: Array) -> Array:
    return 2 * np.log(mu)


def gamma_density(y: Array, mu: Array, weights: Array, sample: Sample) -> Array:
    shape = np.divide(sample.weight, sample.deviance)
    # Past a shape of a million the exact constant cancels away, and Stirling's is good to the last digit.
    stirling = 0.5 * np.log(shape / (2 * np.pi)) - 1 / (12 * shape)
    constant = stirling if shape > 1e6 else shape * np.log(shape) - shape - special.gammaln(shape)
    return weights * (constant - np.log(y) - shape * gamma_deviance(y, mu) / 2)


def inverse_gaussian_variance(mu: Array) -> Array:
    return mu * mu * mu


def inverse_gaussian_deviance(y: Array, mu: Array) -> Array:
    return (y / mu - 1) ** 2 / y


def inverse_gaussian_density(y: Array, mu: Array, weights: Array, sample: Sample) -> Array:
    return -0.5 * weights * (1 + np.log(2 * np.pi * sample.deviance / sample.weight) + 3 * np.log(y))


def negative_binomial_variance(theta: float, mu: Array) -> Array:
    return mu + mu**2 / theta


def negative_binomial_deviance(theta: float, y: Array, mu: Array) -> Array:
    """Arranged so that neither a huge count nor a huge theta cancels."""
    of_counts = y * np.log1p(theta * (y - mu) / (mu * (y + theta)) + (y == 0))
    spread = np.log1p((y - mu) / (mu + theta)) if theta > 1e3 else np.log((y + theta) / (mu + theta))
    return 2 * (of_counts - theta * spread)


def negative_binomial_density(theta: float, y: Array, mu: Array, weights: Array, sample: Sample) -> Array:
    constant = _log_gamma_of_counts(y, theta) - special.gammaln(theta) - _log_factorial(y)
    return weights * (constant + y * np.log(mu / (mu + theta) + (y == 0)) - theta * np.log1p(mu / theta))


def power_variance(power: float, mu: Array) -> Array:
    return mu**power


def power_deviance(power: float, y: Array, mu: Array) -> Array:
    one, two = 1 - power, 2 - power
    return 2 * (y**two / (one * two) - mu**one * (y / one - mu / two))


def start_off_zero(substitute: float, y: Array, trials: Array | float) -> Array:
    return np.where(y == 0, substitute, y)


def start_inside_unit(y: Array, trials: Array | float) -> Array:
    return np.clip(y, 0.001, 0.999)
