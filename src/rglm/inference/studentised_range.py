"""The distribution of the range of several means over its estimated standard error, by Gauss-Legendre quadrature.

SciPy's takes milliseconds for each value, and a table of pairs can have thousands.
"""

from __future__ import annotations

import functools
import math

import numpy as np

from rglm.arrays import Array
from rglm.loading import special

_NEGLIGIBLE = 1e-17  # the chance beyond the limits of each integral
_WIDEST = 20  # standard deviations; a wider range has a chance under 1e-38
_PANELS, _NODES = 24, 12
_CUTS, _ROUNDS = 12, 7  # of a bracket, which is then so narrow that the tail is straight across it


def range_tail(q: Array, means: float, df: float) -> Array:
    """The chance of a larger studentised range."""
    widths, log_tails = _normal_range(means)
    scales, weights = _scales(df)
    shares = np.asarray(q, float).reshape(-1, 1) * scales
    return np.minimum(np.exp(_interpolated(widths, log_tails, np.minimum(shares, _WIDEST))) @ weights, 1)


def range_quantile(level: float, means: float, df: float) -> float:
    grid = np.append(0, np.geomspace(1e-2, 1e6, _CUTS))
    for _ in range(_ROUNDS):
        tails = range_tail(grid, means, df)
        above = int(np.clip(np.searchsorted(-tails, level - 1), 1, _CUTS))
        cuts, grid = grid, np.linspace(grid[above - 1], grid[above], _CUTS + 1)
    return float(np.interp(level - 1, -tails, cuts))


def _quadrature(low: float, high: float) -> tuple[Array, Array]:
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    half = (high - low) / _PANELS / 2
    return (low + half * (2 * np.arange(_PANELS)[:, None] + 1 + nodes)).ravel(), np.tile(weights * half, _PANELS)


@functools.lru_cache(maxsize=32)
def _normal_range(means: float) -> tuple[Array, Array]:
    """On a fine grid of widths, the log of the chance that not all the others lie that close above the lowest."""
    widths, (lowest, weights) = np.linspace(0, _WIDEST, 801), _quadrature(-_WIDEST / 2 - 7, 7)
    above, beyond = special.ndtr(-lowest), special.ndtr(-lowest - widths[:, None])
    density = means * np.exp(-(lowest**2) / 2) / math.sqrt(2 * math.pi) * above ** (means - 1)
    with np.errstate(divide="ignore"):
        return widths, np.log(-np.expm1((means - 1) * np.log1p(-beyond / above)) @ (density * weights))


def _interpolated(grid: Array, values: Array, at: Array) -> Array:
    """By the polynomial through the six nearest points."""
    position = np.nan_to_num(at / grid[1])
    first = np.clip(position.astype(int) - 2, 0, len(grid) - 6)
    offsets = at / grid[1] - first
    terms = (math.prod((offsets - j) / (i - j) for j in range(6) if j != i) * values[first + i] for i in range(6))
    return np.asarray(sum(terms))


@functools.lru_cache(maxsize=32)
def _scales(df: float) -> tuple[Array, Array]:
    """Ratios of the estimated to the true standard deviation, with their probabilities."""
    if df > 1e9:
        return np.ones(1), np.ones(1)
    ends = special.gammaincinv(df / 2, _NEGLIGIBLE), special.gammainccinv(df / 2, _NEGLIGIBLE)
    logs, weights = _quadrature(*(np.log(np.maximum(ends, 1e-24) * 2 / df) / 2))
    weights = weights * np.exp(df * (logs - np.expm1(2 * logs) / 2))
    return np.exp(logs), weights / weights.sum()
