"""Random responses of the built-in families. A weight divides the variance, or counts a binomial row's trials."""

from __future__ import annotations

import numpy as np
from numpy.random import Generator

from rglm.arrays import Array
from rglm.errors import DataError
from rglm.families.distributions import is_whole

_FEWEST_TO_INVERT, _LARGEST_TO_INVERT = 32, 30  # draws for each mean, and the mean
_MOST_CLAIMS = 1e18  # NumPy draws no larger count
_MOST_COUNTED = 100  # the chance of more, at such a mean, is below rounding


def gaussian(generator: Generator, mu: Array, weights: Array, dispersion: float) -> Array:
    return generator.normal(mu, np.sqrt(dispersion / weights))


def binomial(generator: Generator, mu: Array, weights: Array, dispersion: float) -> Array:
    if (weights == 1).all():
        return (generator.random(mu.shape) < mu).astype(float)
    if not is_whole(weights).all():
        raise DataError("Binomial responses can be drawn only if the weights are whole numbers of trials.")
    return generator.binomial(np.rint(weights).astype(np.int64), mu) / weights


def poisson(generator: Generator, mu: Array, weights: Array, dispersion: float) -> Array:
    """As in R and in the likelihood, a weight says how often a count occurred, and does not change its variance."""
    is_repeated = mu.ndim == 2 and not mu.strides[0] and len(mu) >= _FEWEST_TO_INVERT
    if not (is_repeated and mu.size and 0 <= mu[0].min() <= mu[0].max() <= _LARGEST_TO_INVERT):
        return generator.poisson(mu)
    # Many draws for each mean share its distribution function, and inverting that is several times as fast.
    uniform, counts, chance = generator.random(mu.shape), np.zeros(mu.shape, np.uint8), np.exp(-mu[0])
    cumulative, highest = chance.copy(), uniform.max(axis=0)
    for count in range(1, _MOST_COUNTED):
        if (highest < cumulative).all():
            break
        counts += (uniform >= cumulative).view(np.uint8)
        chance *= mu[0] / count
        cumulative += chance
    return counts.astype(float)


def negative_binomial(theta: float, generator: Generator, mu: Array, weights: Array, dispersion: float) -> Array:
    return generator.poisson(generator.gamma(theta, mu / theta))


def gamma(generator: Generator, mu: Array, weights: Array, dispersion: float) -> Array:
    return generator.gamma(weights / dispersion, mu * dispersion / weights)


def inverse_gaussian(generator: Generator, mu: Array, weights: Array, dispersion: float) -> Array:
    return generator.wald(mu, weights / dispersion)


def compound_poisson(power: float, generator: Generator, mu: Array, weights: Array, dispersion: float) -> Array:
    """A Tweedie amount is the sum of a Poisson number of gamma ones."""
    scale = dispersion / weights
    expected = mu ** (2 - power) / (scale * (2 - power))
    if expected.max(initial=0) > _MOST_CLAIMS:
        raise DataError("The Tweedie fit is exact, so there is no dispersion to draw with. Fit fewer terms.")
    claims = generator.poisson(expected)
    return generator.gamma(claims * (2 - power) / (power - 1), scale * (power - 1) * mu ** (power - 1))
