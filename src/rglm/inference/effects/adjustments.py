"""P-values and critical values for a family of comparisons. Hsu (1996), "Multiple Comparisons", has the methods."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.errors import LimitError, choose
from rglm.inference.studentised_range import range_tail
from rglm.inference.wald import critical_value, two_sided_p
from rglm.loading import special

_STEPWISE = ("holm", "hochberg", "fdr", "BY")  # they have no intervals of their own, so they get Bonferroni's
_METHODS = ("none", "tukey", "dunnettx", "sidak", "bonferroni", "scheffe", "mvt", *_STEPWISE)
_MOST_INTEGRATED, _DIRECTIONS = 100, 2**15  # for the multivariate t, whose p-values then have about four decimals


def method_named(given: str) -> str:
    name = {"bh": "fdr", "by": "BY", "šidák": "sidak"}.get(text := str(given).lower(), text)
    return choose("adjust", name, _METHODS)


@dataclass(frozen=True)
class Multiplicity:
    """A family of comparisons, less any that have no test."""

    method: str
    size: int
    df: Any  # one for all, or one for each
    correlations: Callable[[], Array]

    @property
    def means(self) -> float:
        """How many would have so many pairs."""
        return (1 + math.sqrt(1 + 8 * self.size)) / 2

    @cached_property
    def rank(self) -> int:
        return int(np.linalg.matrix_rank(self.correlations(), 1e-8, hermitian=True))

    @property
    def interval_method(self) -> str:
        return "bonferroni" if self.method in _STEPWISE else self.method

    def p_values(self, statistics: Array) -> Array:
        if self.method not in _STEPWISE:
            return self._by_df(lambda family, rows: family._tail(np.abs(statistics[rows]), self.method))
        order = np.argsort(two_sided_p(statistics, self.df))
        rising, ranks = two_sided_p(statistics, self.df)[order], np.arange(1, self.size + 1)
        if self.method == "holm":
            adjusted = np.maximum.accumulate(rising * ranks[::-1])
        else:
            factors = ranks[::-1] if self.method == "hochberg" else self.size / ranks
            factors = factors * np.sum(1 / ranks) if self.method == "BY" else factors
            adjusted = np.minimum.accumulate((rising * factors)[::-1])[::-1]
        return np.minimum(adjusted, 1)[np.argsort(order)]

    def critical_values(self, level: float) -> Array:
        return self._by_df(lambda family, _: family._critical_value(level))

    def _by_df(self, work_out: Callable[[Multiplicity, Array], Any]) -> Array:
        """As in R, each comparison is referred to the family's distribution on its own degrees of freedom."""
        each, result = np.broadcast_to(self.df, self.size).round(6), np.zeros(self.size)
        for df in set(each.tolist()):
            result[each == df] = work_out(replace(self, df=df) if np.ndim(self.df) else self, each == df)
        return np.where(np.isnan(each), np.nan, result)

    def _critical_value(self, level: float) -> float:
        alone = float(critical_value(level, self.df))
        if self.method == "none" or self.size < 2 or math.isnan(alone):
            return alone
        low, high = alone, math.sqrt(self.size) * critical_value(1 - (1 - level) / self.size, self.df)
        from scipy.optimize import brentq  # slow to import

        def excess(value: float) -> float:
            return float(self._tail(np.array([value]), self.interval_method)[0]) - (1 - level)

        return float(brentq(excess, low, high, xtol=1e-10)) if excess(low) > 0 else low

    def _tail(self, sizes: Array, method: str) -> Array:
        """The chance that some statistic is larger."""
        alone = two_sided_p(sizes, self.df)
        if method == "none" or self.size < 2:
            return alone
        if method == "bonferroni":
            return np.minimum(self.size * alone, 1)
        if method == "sidak":
            with np.errstate(divide="ignore"):
                return -np.expm1(self.size * np.log1p(-alone))
        if method == "tukey":
            return range_tail(math.sqrt(2) * sizes, self.means, self.df)
        if method == "dunnettx":  # R's approximation to Dunnett's distribution lies between these two
            return (self._tail(sizes, "sidak") + (self.size - 1) * self._tail(sizes, "tukey")) / self.size
        ratios = sizes[:, None] ** 2 / (1 if method == "scheffe" else self._reaches**2)
        tails = (
            special.chdtrc(self.rank, ratios)
            if self.df == math.inf
            else special.fdtrc(self.rank, self.df, ratios / self.rank)
        )
        return tails.mean(axis=1)

    @cached_property
    def _reaches(self) -> Array:
        """The largest statistic at a unit distance, in evenly spread directions. Along each, the tail is exact.

        Genz and Bretz (2009), "Computation of Multivariate Normal and t Probabilities", section 4.1.
        """
        from scipy.stats import qmc  # slow to import

        if self.size > _MOST_INTEGRATED:
            raise LimitError(f"adjust='mvt' takes up to {_MOST_INTEGRATED} comparisons. For more, use 'sidak'.")
        variances, axes = (part[..., -self.rank :] for part in np.linalg.eigh(self.correlations()))
        directions = special.ndtri(qmc.Sobol(self.rank, rng=0).random(_DIRECTIONS).clip(1e-12))
        return np.abs(directions @ (axes * np.sqrt(variances)).T).max(axis=1) / np.linalg.norm(directions, axis=1)
