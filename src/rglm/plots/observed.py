"""The fitted rows, brought to where they can be compared with a curve."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.inference.effects.settings import Column, shown
from rglm.model.fit import Fit
from rglm.model.predictors import columns_of
from rglm.plots.intervals import in_days
from rglm.rlang.values import labelled, labels_of, numbers
from rglm.threads import numerics

_MOST_STEPS, _SETTLED = 30, 1e-4


@dataclass(frozen=True)
class Observed:
    """Only the rows that count."""

    fit: Fit
    counted: Array | None
    columns: dict[str, Column]

    @staticmethod
    def of(fit: Fit) -> Observed:
        source = fit.in_memory("A plot of the rows")
        names = [name for name in fit.predictors if name in fit.design.recipe.bindings.columns]
        return Observed(fit, source.counted_rows(), columns_of(fit.design, source.rows_with_weight(), names))

    def collect(self, function: Callable[[Block], Array]) -> Array:
        values = self.fit.in_memory("").collect(function)
        return values if self.counted is None else values[..., self.counted]

    def groups(self, values: Mapping[str, Column]) -> Array:
        """Each row's combination of some values, the first varying fastest. A number goes with the nearest."""
        groups = np.zeros(self.fit.nobs, np.intp)
        for name, own in list(values.items())[::-1]:
            if self.fit.predictors[name].levels:
                places = labelled(self.columns[name]).recoded(labels_of(own)).codes
            else:
                places = np.argmin([np.abs(numbers(self.columns[name]) - value) for value in numbers(own)], axis=0)
            groups = np.where((places < 0) | (groups < 0), -1, groups * len(own) + places)
        return groups

    def on_axis(self, name: str, values: Array, is_curve: bool) -> Any:
        return in_days(shown(self.fit.design.type_of(name).conform(values))) if is_curve else values

    def shifts(self, bins: Array, rows: Array) -> Array:
        """For each bin, what must be added to its rows' linear predictors for their mean to be the observed one."""
        fit, link = self.fit, self.fit.family.link
        values = self.collect(
            lambda block: np.array([fit.coefficients.eta(block, False), block.y, block.prior_weights])
        )
        eta, y, weights = values[:, rows]
        shifts = np.zeros(bins.max() + 1)
        longest = np.inf if link.name == "identity" else np.abs(eta).mean() + eta.std()
        with numerics():
            for _ in range(_MOST_STEPS):  # in a bin with no events it runs off, and the mean comes to 0
                moved = eta + shifts[bins]
                gaps, slopes = (
                    np.bincount(bins, weights * each) for each in (y - link.linkinv(moved), link.mu_eta(moved))
                )
                steps = np.clip(np.nan_to_num(gaps / slopes), -longest, longest)
                shifts += steps
                if np.abs(steps).max() <= _SETTLED * np.abs(shifts).max():
                    break
        return shifts
