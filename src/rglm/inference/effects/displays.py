"""The fitted mean over each highest-order term. Fox (2003), "Effect displays in R for generalised linear models"."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.layout import Layout
from rglm.errors import ArgumentError, check_fraction
from rglm.inference.covariance import Covariance, coefficients_with
from rglm.inference.effects.grid import Grid, reference_grid
from rglm.inference.effects.measures import bands, with_classes
from rglm.inference.effects.separation import separation_note
from rglm.inference.effects.settings import Column, as_column, beside, check_used, given_columns, levels_of
from rglm.inference.prediction.errors import limits_of_mean
from rglm.inference.single_terms import droppable
from rglm.inference.wald import wald_limits
from rglm.model.coefficients import Coefficients
from rglm.model.model import Model
from rglm.model.protocols import Residuals
from rglm.model.result import Result, fit_of, model_of
from rglm.printing.layout import Cells, matrix_cells
from rglm.printing.numbers import significant
from rglm.printing.tables import TablesByTerm

_COLUMNS = ("fit", "se", "lower", "upper")


@dataclass(frozen=True, eq=False, repr=False)
class AllEffects(TablesByTerm):
    """For each term, a table of its columns with `fit`, `se`, `lower` and `upper`."""

    _model: Model
    _coefficients: Coefficients
    _level: float
    _values: dict[str, dict[str, Column]]  # of each term's columns
    _chosen: frozenset[str]  # the columns whose values the user gave
    _has_residuals: bool
    _tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    _notes: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for term, values in self._values.items():
            self._tables[term] = self._table(values)
            if self._model.coefficients.is_separated and not self._model.equations:
                self._notes[term] = separation_note(self._model, self._grid(values), list(values), values)

    def _grid(self, values: Mapping[str, Column]) -> Grid:
        return reference_grid(self._model, list(values), values, "outer", narrows=False)

    def _table(self, values: Mapping[str, Column], is_response: bool = True) -> pd.DataFrame:
        grid = self._grid(values)
        numbers = self._of_several(grid) if self._model.equations else self._of_one(grid, is_response)
        return beside(with_classes(self._model, grid.labels), dict(zip(_COLUMNS, numbers.T, strict=True)))

    def _of_one(self, grid: Grid, is_response: bool) -> Array:
        combined, family = self._coefficients.combine(grid.functions), self._model.family
        means, errors = combined.estimates + grid.offsets, combined.errors
        limits = list(wald_limits(means, errors, self._level, combined.df).T)
        if is_response:
            with np.errstate(all="ignore"):
                errors, limits = errors * np.abs(family.link.mu_eta(means)), limits_of_mean(family, means, limits)
                means = family.link.linkinv(means)
        return np.column_stack([means, errors, *limits])

    def _of_several(self, grid: Grid) -> Array:
        layout, rows = self._model.design.layout, self._model.design.layout.stored_rows(grid.functions).T
        plain = Layout(layout.width, np.arange(layout.width), (), layout.centres)
        block = Block(plain, rows, rows[:0], rows[:0], 0 * grid.offsets, offset=grid.offsets)
        return bands(self._model, self._coefficients, [block], self._level)

    def _parts(self) -> Sequence[str | Cells]:
        parts: list[str | Cells] = [f" model: {self._model.formula}"]
        for term, table in self.items():
            texts = {name: column.astype(str) for name, column in table.items() if column.dtype.kind not in "iuf"}
            parts += [
                f"\n {term} effect",
                matrix_cells(table.assign(**texts).set_axis([""] * len(table))),
                *textwrap.wrap(self._notes.get(term, ""), 80),
            ]
        return parts


@public
def allEffects(
    fit: Result,
    xlevels: Mapping[str, Any] | None = None,
    *,
    residuals: bool = False,
    level: float = 0.95,
    vcov: Covariance = None,
) -> AllEffects:
    """The fitted mean over each term that is in no other, for `plot`. In R: `effects::allEffects`.

    Other numbers are held at their means, and other factors averaged in their observed proportions.

    Args:
        fit: A fitted model.
        xlevels: For a numeric column, its values or how many of them. The default is five across its range.
        residuals: Show partial residuals in the plot, which is then on the link scale.
        level: The coverage of the intervals.
        vcov: Another covariance, as in `coeftest`.

    Returns:
        A mapping from each term to its table.

    Examples:
        >>> allEffects(fit)["smoke"]["fit"].round(3).tolist()
        [0.213, 0.438]
    """
    model = model_of(fit)
    check_fraction("level", level)
    if not isinstance(xlevels, Mapping | None):
        raise ArgumentError(f"xlevels must give values by column, as in {{'age': [40, 60]}}, but it is {xlevels!r}.")
    if residuals:
        fit_of(fit, "A partial residual", Residuals).in_memory("A partial residual")
    check_used(model, xlevels or ())
    given = {name: spaced(model, name, int(v)) if isinstance(v, Integral) else v for name, v in (xlevels or {}).items()}
    chosen, terms, found = given_columns(model, given, "xlevels"), model.design.terms, {}
    for term in droppable(terms):
        names = [name for name in terms.names_used(terms.terms[term]) if name in model.predictors]
        check_used(model, names)
        found[frozenset(names)] = {name: chosen[name] if name in chosen else _usual(model, name) for name in names}
    values = {":".join(own): own for names, own in found.items() if not any(names < other for other in found)}
    if not values:
        raise ArgumentError("The model has no terms, so it has no effects to show.")
    return AllEffects(model, coefficients_with(fit, vcov), level, values, frozenset(chosen), residuals)


def _usual(model: Model, name: str) -> Column:
    return levels_of(model, name) if model.predictors[name].levels else as_column(model, name, spaced(model, name, 5))


def spaced(model: Model, name: str, count: int) -> list[float]:
    """Evenly across the column's range. A few values are rounded, if that leaves them inside it and distinct."""
    predictor = model.predictors[name]
    if predictor.is_factor or not predictor.spread or not 1 < count <= 10_000:
        raise ArgumentError(f"'{name}' cannot be set to {count} values. Give a number from 2 to 10,000, or the values.")
    exact = np.linspace(predictor.spread[1], predictor.spread[2], count)
    for digits in range(2, 16) if count <= 10 else ():
        round_values = np.clip([significant(value, digits) for value in exact], exact[0], exact[-1])
        if np.abs(round_values - exact).max() < (exact[1] - exact[0]) / 4:
            return list(round_values)
    return list(exact)
