"""Values for each row that a user gives by themselves, outside any formula."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.data.columns import is_data, is_scalar
from rglm.data.table import Table, as_table
from rglm.design.expression import Expression
from rglm.design.model_frame import Rows
from rglm.errors import ArgumentError, DataWarning, warn
from rglm.model.result import advice_on
from rglm.rlang.blame import blaming
from rglm.rlang.levels import as_factor
from rglm.rlang.state import Learner, State
from rglm.rlang.values import Factor, Vector, missing_in, vector


class Vectors(NamedTuple):
    values: list[Vector]
    names: list[str]
    index: pd.Index

    def complete(self, what: str) -> Array:
        is_missing = np.logical_or.reduce([missing_in(value) for value in self.values])
        if is_missing.any():
            warn(f"{what} leaves out the {is_missing.sum()} rows that have missing values.", DataWarning)
        return ~is_missing


def as_vectors(given: Mapping[str, Any]) -> Vectors:
    """Series are matched by their labels, and anything else by position. The keys are the arguments' names."""
    for argument, values in given.items():
        if not is_data(values) or is_scalar(values) or (len(getattr(values, "shape", ())[1:]) and values.shape[1] != 1):
            raise ArgumentError(
                f"{argument} must have one value for each row, but it is a {type(values).__name__}." + advice_on(values)
            )
    table, vectors = as_table(given), []
    for argument in given:
        with blaming(argument):
            vectors.append(vector(table.column(argument)))
    return Vectors(vectors, [str(getattr(v, "name", None) or argument) for argument, v in given.items()], table.index)


def as_classes(values: Vector, name: str) -> Factor:
    """With the levels in R's order."""
    with blaming(name):
        return as_factor(Learner(State(), ("expression", name)), values)


def for_kept_rows(given: Any, rows: Rows, argument: str) -> Vector:
    """From an R expression of the data, or from values for the data's rows or for only those that were kept."""
    if isinstance(given, str):
        values = Expression.of(given, rows.table).values(rows.table)
    elif hasattr(given, "__len__") and not is_scalar(given) and len(given) == len(rows) < len(rows.table):
        return vector(Table(None, rows.index(padded=False)).per_row(given, argument))
    else:
        values = rows.table.per_row(given, argument)
    return vector(rows.of_variable(values))
