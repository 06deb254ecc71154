"""Intervals from the replicates of one statistic.

Davison and Hinkley (1997), "Bootstrap methods and their application", chapter 5. The jackknife by groups is from Efron
and Narasimhan (2020), "The automatic construction of bootstrap confidence intervals".
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.loading import special

TYPES = {"bca": "bca", "norm": "normal", "basic": "basic", "perc": "percent"}  # with car's words for them


class Limits(NamedTuple):
    values: Array
    are_extreme: bool = False  # there are too few replicates to reach so far into a tail


def acceleration_of(jackknife: Array) -> float:
    """A sixth of the skewness of the influences, from the statistic without each group of rows in turn."""
    values = jackknife[np.isfinite(jackknife)]
    influences = values.sum() / max(len(values), 1) - values
    return float(np.sum(influences**3) / (6 * squares**1.5)) if (squares := np.sum(influences**2)) else 0.0


def limits_of(kind: str, original: float, replicates: Array, acceleration: float, level: float) -> Limits:
    """An infinite replicate takes its place in the tail. The normal interval has only the finite ones."""
    tails, ordered = special.ndtri((1 + np.array([-level, level])) / 2), np.sort(replicates[~np.isnan(replicates)])
    finite = ordered[np.isfinite(ordered)]
    if len(ordered) < 2 or (kind != "perc" and not (np.isfinite(original) and len(finite) > 1)):
        return Limits(np.full(2, np.nan))
    if kind == "norm":
        return Limits(2 * original - finite.mean() + tails * finite.std(ddof=1))
    if kind == "bca" and ordered[0] < ordered[-1]:
        bias = special.ndtri(np.mean(ordered < original))
        if np.isinf(bias) or (acceleration * (bias + tails) >= 1).any():
            return Limits(np.full(2, np.nan))
        tails = bias + (bias + tails) / (1 - acceleration * (bias + tails))
    limits = _quantiles(ordered, tails)
    return limits._replace(values=2 * original - limits.values[::-1]) if kind == "basic" else limits


def _quantiles(ordered: Array, deviates: Array) -> Limits:
    """Between order statistics, the interpolation is on the normal scale."""
    count = len(ordered)
    scores = special.ndtri(np.arange(1, count + 1) / (count + 1))
    places = np.interp(deviates, scores, np.arange(count)).round(9)
    below, above = ordered[np.floor(places).astype(int)], ordered[np.ceil(places).astype(int)]
    with np.errstate(invalid="ignore"):
        values = np.where(below == above, below, below * (1 - places % 1) + above * (places % 1))
    return Limits(values, bool(places[0] == 0 or places[1] == count - 1) and ordered[0] < ordered[-1])
