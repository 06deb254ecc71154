"""A matrix in place of a formula. The response, weights, offset and subset still go through the formula layer."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from rglm.arrays import Array
from rglm.data.table import as_table
from rglm.errors import ArgumentError, DataError, as_numbers, listing
from rglm.sources.opening import is_dask

_LARGEST = 1e100  # sums of squares must stay within floating point


class Matrix(NamedTuple):
    values: Any  # a copy, dense or in CSR form
    names: list[str] | None
    rows: pd.Index | None

    @property
    def labels(self) -> list[str]:
        return self.names or [f"V{j + 1}" for j in range(self.values.shape[1])]

    @property
    def gaps(self) -> Array:
        """NaN for each row with a missing value, and otherwise 0."""
        return (
            self.values @ np.zeros(self.values.shape[1])
            if sparse.issparse(self.values)
            else 0 * self.values.sum(axis=1)
        )


def as_matrix(x: Any, argument: str, wanted: list[str] | None = None) -> Matrix:
    """Of a frame it takes the `wanted` columns."""
    names, index = None, None
    if is_dask(x):
        raise ArgumentError(f"{argument} is a Dask collection. Give a formula and a Dask frame, or call compute().")
    if not isinstance(x, pd.DataFrame) and hasattr(x, "columns") and hasattr(x, "to_pandas"):
        x = x.to_pandas()
    if isinstance(x, pd.DataFrame):
        x = x.set_axis(list(map(str, x.columns)), axis=1)
        if x.columns.has_duplicates:
            raise DataError(
                f"{argument} has two columns named {listing(x.columns[x.columns.duplicated()])}. Rename one."
            )
        if absent := [name for name in wanted or () if name not in x]:
            raise DataError(f"{argument} has no column {listing(absent)}. Give all the columns that were fitted.")
        x = x[wanted] if wanted else x
        if others := [name for name, kind in x.dtypes.items() if kind.kind not in "biuf"]:
            raise DataError(f"In {argument}, {listing(others)} is not numeric. Use a formula, which codes factors.")
        names, index, x = list(x.columns), x.index, x.to_numpy(float, na_value=np.nan)
    values = sparse.csr_array(x, dtype=float, copy=True) if sparse.issparse(x) else as_numbers(argument, x)
    if values.ndim != 2 or not values.shape[1]:
        raise ArgumentError(
            f"{argument} must be a matrix with a column for each predictor, but its shape is {values.shape}."
        )
    matrix, cells = Matrix(values, names, index), values.data if sparse.issparse(values) else values
    if max(np.fmax.reduce(cells, None, initial=0), -np.fmin.reduce(cells, None, initial=0)) > _LARGEST:
        row, column = (int(places[0]) for places in (abs(values) > _LARGEST).nonzero())
        raise DataError(
            f"In {argument}, '{matrix.labels[column]}' is {values[row, column]:g} in row "
            f"{row if index is None else index[row]}. Correct it, or make it NaN."
        )
    return matrix


def stand_in(matrix: Matrix, y: Any, family: Any) -> tuple[str, pd.DataFrame]:
    """A formula and a frame with the response, and with a column that is missing wherever the matrix is."""
    index = y.index if matrix.rows is None and isinstance(y, pd.Series | pd.DataFrame) else matrix.rows
    rows = matrix.values.shape[0]
    if isinstance(y, str) or is_dask(y) or not hasattr(y, "__len__") or isinstance(y, dict) or len(y) != rows:
        raise ArgumentError(f"With a matrix, y must have a response for each of its {rows} rows.")
    frame = pd.DataFrame({"x": matrix.gaps}, index, copy=False)
    y = as_table(frame).aligned(y, "y")
    y = y.to_pandas() if hasattr(y, "to_pandas") else y
    columns = [y.array] if isinstance(y, pd.Series) else [column.array for _, column in pd.DataFrame(y).items()]
    if len(columns) not in (1, 2):
        raise DataError(f"y has {len(columns)} columns. It takes one, or two of counts.")
    # glmnet's own binomial family, which is named by text, has the columns the other way round from glm's.
    counts = ["failures", "successes"] if family == "binomial" else ["successes", "failures"]
    names = ["y"] if len(columns) == 1 else counts
    for name, column in zip(names, columns, strict=True):
        frame[name] = column
    return "y ~ x" if len(columns) == 1 else "cbind(successes, failures) ~ x", frame
