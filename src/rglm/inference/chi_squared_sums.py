"""The upper tail of a weighted sum of chi-squared variables, to full relative accuracy however small it is.

The moment generating function is inverted along a path through its saddlepoint. Rice (1980), SIAM Journal on
Scientific and Statistical Computing 1, 438.
"""

from __future__ import annotations

import math

import numpy as np

from rglm.arrays import Array

_STEP, _REACH, _BEND = 0.05, 12, 0.3  # of the trapezoidal rule; and how fast the path leans to where the terms vanish


def tail_of_sum(weights: Array, value: float, df: float = math.inf) -> float:
    """Each has one degree of freedom. With `df`, the sum is divided by an independent estimate of its scale."""
    if not value > 0:
        return 1.0 if value <= 0 else math.nan
    weights, value = weights / weights.max(), value / weights.max()

    def exponent(s: Array) -> Array:
        of_value = s * value if df == math.inf else df / 2 * np.log(1 + 2 * s * value / df)
        return -np.log(1 - 2 * np.outer(s, weights)).sum(axis=1) / 2 - of_value - np.log(s)

    candidates = 0.5 / (1 + np.exp(np.linspace(-12, 12, 120)))
    saddle = candidates[np.argmin(exponent(candidates))]
    width = 1 / math.sqrt(1 / saddle**2 + 2 * np.sum((weights / (1 - 2 * saddle * weights)) ** 2))
    steps = np.arange(_STEP / 2, _REACH, _STEP)
    heights, lean = np.sinh(steps), _BEND / math.sqrt(len(weights))
    path = saddle + width * (1j * heights + lean * (np.cosh(steps) - 1))
    terms = np.exp(exponent(path)) * width * (1j * np.cosh(steps) + lean * heights)
    return float(np.clip(_STEP * terms.imag.sum() / math.pi, 0, 1))
