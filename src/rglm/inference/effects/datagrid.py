"""New rows at typical values."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.errors import choose
from rglm.inference.effects.settings import (
    Column,
    as_column,
    check_used,
    commonest,
    distinct_in_order,
    every_combination,
    levels_of,
    mean_of,
    shown,
)
from rglm.model.fit import Fit
from rglm.model.model import Model
from rglm.model.predictors import OFFSET, columns_of
from rglm.model.result import Result, fit_of, model_of
from rglm.rlang.values import numbers

GRID_TYPES = ("mean_or_mode", "balanced")


@dataclass(frozen=True)
class PendingGrid:
    """A grid for whichever model it is given to as `newdata`."""

    values: Mapping[str, Any]
    grid_type: str = "mean_or_mode"

    def of(self, model: Model) -> pd.DataFrame:
        check_used(model, self.values)
        given = {name: self._chosen(model, name, values) for name, values in self.values.items()}
        names = [name for name in model.predictors if name != OFFSET and name not in given]
        columns = {name: self._typical(model, name) for name in names} | given
        columns = {name: each if len(each) < 2 else distinct_in_order(each) for name, each in columns.items()}
        grid = every_combination(dict(reversed(columns.items())))
        return pd.DataFrame({name: shown(grid[name]) for name in columns}, None if columns else [0])

    @staticmethod
    def _chosen(model: Model, name: str, values: Any) -> Column:
        return as_column(model, name, values(shown(observed_values(model, name))) if callable(values) else values)

    def _typical(self, model: Model, name: str) -> Column:
        predictor = model.predictors[name]
        if predictor.is_factor or predictor.is_binary:
            return levels_of(model, name) if self.grid_type == "balanced" else commonest(model, name)
        if model.design.type_of(name).kind == "a matrix":
            return mean_of(model, name)
        if self.grid_type == "median":
            return as_column(model, name, np.median(numbers(observed_values(model, name))))
        return as_column(model, name, round(predictor.mean)) if predictor.is_whole else mean_of(model, name)


def observed_values(model: Model, name: str) -> Column:
    source = fit_of(model, f"A summary of '{name}'", Fit, "numbers").in_memory(f"A summary of '{name}'")
    return columns_of(model.design, source.rows_with_weight(), [name])[name]


@public
def datagrid(model: Result | None = None, grid_type: str = "mean_or_mode", **values: Any) -> Any:
    """Every combination of some values, with the other columns typical. In R: `marginaleffects::datagrid`.

    A factor or a 0/1 column is at its commonest level, and a number at its mean, rounded if all its values are whole.

    Args:
        model: A fitted model. It may be left out when the grid is given as `newdata` to `predictions` and the like.
        grid_type: `"mean_or_mode"`, or `"balanced"` for every level of each factor.
        values: For each column, its values or a function that makes them from the fitted ones.

    Returns:
        A DataFrame, in which the values are sorted and the last column varies fastest.

    Examples:
        >>> datagrid(fit, lwt=[100, 150])
           race  smoke  lwt
        0   1.0    0.0  100
        1   1.0    0.0  150
    """
    grid = PendingGrid(values, choose("grid_type", grid_type, GRID_TYPES))
    return grid if model is None else grid.of(model_of(model))
