"""Python's columns and constants as R values, and back."""

from __future__ import annotations

import datetime
import enum
import math
import reprlib
import uuid
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from rglm.arrays import Array
from rglm.data.libraries import (
    Opaque,
    arrow_behind,
    fixed_size_rows,
    from_arrow,
    from_polars,
    library_of,
    polars_numbers,
)
from rglm.errors import DataError
from rglm.printing.numbers import number_label
from rglm.rlang.decimals import as_decimals
from rglm.rlang.long_integers import as_objects, is_long, large_among, packed
from rglm.rlang.times import read_durations, read_times
from rglm.rlang.values import Factor, Logical, Matrix, Time, Vector, numbers, positions_of, taken
from rglm.rlang.zones import as_spans, as_stamps, stamp_label

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_DATES, _DURATIONS = (datetime.date, np.datetime64), (datetime.timedelta, np.timedelta64)
_PLAIN = (str, Real, Decimal, np.bool_)
_WITH_LABELS = (*_PLAIN, *_DATES, *_DURATIONS, datetime.time, pd.Period, pd.Interval, enum.Enum, uuid.UUID)


def from_column(column: Any) -> Vector | Matrix:
    """A column of any library. The result may share its memory."""
    if isinstance(column, pd.Series) and not isinstance(column.dtype, pd.ArrowDtype):
        return from_series(column)
    if (stored := polars_numbers(column)) is not None:
        return stored
    matrix = as_matrix(column)
    return from_series(as_series(column)) if matrix is None else matrix


def from_python(value: Any) -> Vector | Matrix:
    """A copy of one of the user's constants, or of what one of their functions returned."""
    read = from_column(value)
    return read if isinstance(read, Matrix) else taken(read)


def from_series(series: pd.Series) -> Vector:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
        return series.values  # a third of the time of to_numpy
    if isinstance(dtype, pd.CategoricalDtype):
        return _from_categorical(series.array)
    if isinstance(dtype, pd.SparseDtype):
        return from_series(series.sparse.to_dense())
    if (arrow := arrow_behind(series)) is not None:
        return from_series(from_arrow(arrow))
    if library_of(dtype) not in ("numpy", "pandas"):  # its storage need not be what it means
        return _from_objects(series.astype(object), "")
    kind = infer_dtype(series) if dtype.kind == "O" else ""
    if dtype.kind == "b" or kind == "boolean":
        return Logical(series.to_numpy(float, na_value=np.nan))
    if dtype.kind in "iu" and not series.hasnans:
        return series.to_numpy(dtype.numpy_dtype)
    if dtype.kind == "f":
        return series.to_numpy(dtype.numpy_dtype, na_value=np.nan)
    if dtype.kind in "iu" or kind in _NUMBERS:
        return _from_numbers(series)
    if dtype.kind == "m" or kind.startswith("timedelta"):
        return read_durations(series)
    if dtype.kind == "M" or kind.startswith("date"):
        return read_times(series)
    if dtype.kind == "c" or kind == "complex":
        raise DataError("complex numbers cannot be used. Take the real part or the modulus.")
    return _from_objects(series, kind)


def _from_numbers(series: pd.Series) -> Array:
    values = series.to_numpy(float, na_value=np.nan)
    if not (is_large := large_among(values)).any():
        return values
    exact = as_objects(values)
    exact[is_large] = series[is_large].tolist()
    return packed(exact)


def _from_categorical(column: pd.Categorical) -> Factor:
    categories = column.categories
    labels = labels_for(categories)
    # pandas marks the intervals of cut and qcut as ordered, and R's cut does not.
    is_ordered = bool(column.ordered) and not isinstance(categories, pd.IntervalIndex)
    originals = dict(zip(labels, categories.tolist(), strict=True)) if categories.dtype.kind in "biufM" else None
    return merged(Factor(column.codes, tuple(labels), is_ordered, originals=originals))


def _from_objects(series: pd.Series, kind: str) -> Vector:
    try:
        codes, distinct = pd.factorize(series)
    except (TypeError, NotImplementedError) as error:
        raise DataError(
            "its cells hold lists or other containers. Give each cell one value, or give a 2-D array of numbers."
        ) from error
    cells = distinct.tolist()
    if kind == "string" or isinstance(series.dtype, pd.StringDtype):
        return Factor(codes, tuple(cells), is_text=True)
    if kind == "interval":
        return from_series(series.astype("category"))
    for cell in cells:
        if not isinstance(cell, _WITH_LABELS):
            raise DataError(
                f"it holds {cell.type_name if isinstance(cell, Opaque) else type(cell).__name__} values, such as "
                f"{reprlib.repr(cell)}, which rglm does not know. Convert them to numbers, text or dates."
            )
    # pandas calls a column mixed as soon as one cell is NaT or pd.NA.
    for types, read in ((_DURATIONS, read_durations), (_DATES, read_times)):
        if cells and all(isinstance(cell, types) for cell in cells):
            return taken(read(pd.Series([*cells, None], dtype=object)), codes)
    if all(isinstance(cell, Real | Decimal | np.bool_) for cell in cells):
        values = packed([*cells, math.nan])[codes]
        return Logical(values) if cells and all(isinstance(cell, bool | np.bool_) for cell in cells) else values
    python_type = next((type(cell).__name__ for cell in cells if not isinstance(cell, _PLAIN)), None)
    return merged(Factor(codes, tuple(labels_for(distinct)), is_text=True, python_type=python_type))


def merged(factor: Factor) -> Factor:
    """Levels with the same label become one."""
    levels = tuple(dict.fromkeys(factor.levels))
    return factor if len(levels) == len(factor.levels) else factor.moved(positions_of(factor.levels, levels), levels)


def labels_for(values: pd.Index) -> list[str]:
    cells = as_decimals(values.to_numpy()) if values.dtype.kind == "f" else values
    return [str(cell) if type(cell) in (str, int) else label_for(cell) for cell in cells.tolist()]


def label_for(value: Any) -> str:
    """A Python value as R would spell the level."""
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, Real):
        return number_label(int(value) if isinstance(value, Integral) else float(as_decimals(np.array([value]))[0]))
    if isinstance(value, pd.Interval):
        left, right = "[" if value.closed_left else "(", "]" if value.closed_right else ")"
        return f"{left}{label_for(value.left)},{label_for(value.right)}{right}"
    return stamp_label(value) if isinstance(value, datetime.datetime) else str(value)


def is_scalar(value: Any) -> bool:
    if isinstance(value, np.ndarray):
        return value.ndim == 0
    return bool(pd.api.types.is_scalar(value))


def is_data(value: Any) -> bool:
    """Whether a Python value could be an R vector or matrix."""
    containers = list | tuple | range | set | frozenset | np.ndarray | pd.Series | pd.Index | pd.DataFrame
    is_column = isinstance(value, containers | pd.api.extensions.ExtensionArray) or hasattr(type(value), "to_numpy")
    return value is not None and (is_scalar(value) or is_column)


def as_series(value: Any) -> pd.Series:
    if isinstance(value, pd.Series):
        return value
    if is_scalar(value):
        return pd.Series([value[()] if isinstance(value, np.ndarray) else value])
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    if len(shape := getattr(value, "shape", ())) > 1:
        if shape[1:] != (1,):
            raise DataError(f"one column is needed, but this has the shape {shape}. Give each column separately.")
        if isinstance(value, pd.DataFrame):
            return value.iloc[:, 0]
        return as_series(value.to_series() if library_of(value) == "polars" else np.ravel(value))
    if (library := library_of(value)) in ("polars", "pyarrow"):
        return from_polars(value) if library == "polars" else from_arrow(value)
    series = pd.Series(value)
    # pandas makes floats of integers that stand beside None.
    is_rounded = isinstance(value, list | tuple) and series.dtype == float and large_among(series.to_numpy()).any()
    return pd.Series(value, dtype=object) if is_rounded else series


def as_matrix(value: Any) -> Matrix | None:
    """A copy of anything with two dimensions. One column that is not of numbers is left to be a vector."""
    rows = _rows_of(value)
    if rows is None or (rows.shape[1:] == (1,) and rows.dtype.kind not in "iuf"):
        return None
    if rows.ndim > 2 or not rows.shape[1]:
        raise DataError(f"a matrix has rows and columns, but this has the shape {rows.shape}. Reshape it.")
    if rows.dtype.kind not in "biuf":
        cells = from_series(pd.Series(rows.ravel()))
        if isinstance(cells, Factor | Time):
            raise DataError("a matrix must hold only numbers. Give its other columns separately.")
        rows = numbers(cells).reshape(rows.shape)
    columns = np.array(np.ma.filled(rows.astype(float, copy=False), np.nan).T, order="C")
    names = getattr(value, "column_names", getattr(value, "columns", range(1, len(columns) + 1)))
    return Matrix(columns, tuple(map(str, names)))


def _rows_of(value: Any) -> Array | None:
    if isinstance(value, pd.Series) and (value := arrow_behind(value)) is None:
        return None
    if len(getattr(value, "shape", ())) > 1:
        return value if isinstance(value, np.ma.MaskedArray) else np.asarray(value)
    if library_of(value) in ("polars", "pyarrow"):
        return fixed_size_rows(value)
    if isinstance(value, list | tuple) and value and isinstance(value[0], list | tuple | np.ndarray):
        rows = np.array(value, object)
        return rows if rows.ndim > 1 else None
    return None


def to_pandas(value: Vector | Matrix) -> pd.Series | pd.DataFrame:
    match value:
        case Matrix():
            return pd.DataFrame(value.columns.T, columns=list(value.names), copy=True)
        case Factor(is_text=True):
            return pd.Series(np.array([*value.levels, None], object)[value.codes])
        case Factor():
            return pd.Series(pd.Categorical.from_codes(value.codes.copy(), list(value.levels), value.is_ordered))
        case Logical():
            return pd.Series(value.truth).astype("boolean" if math.isnan(value.truth.sum()) else bool)
        case Time():
            return pd.Series(as_spans(value.seconds) if value.is_duration else as_stamps(value.seconds, value.zone))
    if is_long(value):
        return pd.Series(value, dtype=value.dtype, copy=True)
    return pd.Series(value.astype(np.int64) if value.dtype.kind == "i" else numbers(value), copy=True)
