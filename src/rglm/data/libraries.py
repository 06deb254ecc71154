"""Columns of polars and Arrow as pandas Series that keep their level order, time zone and every digit."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.rlang.long_integers import is_long

_LONG_TYPES = {"int64": pd.Int64Dtype(), "uint64": pd.UInt64Dtype()}
_POLARS_NUMBERS = {f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)}
_POLARS_NUMBERS |= {"Float16", "Float32", "Float64"}
_POLARS_IN_NUMPY = {"Boolean", "Date", "Datetime", "Duration", *_POLARS_NUMBERS}
_POLARS_IN_PYTHON = {"Int128", "UInt128", "Decimal", "Time", "Null", "Binary", "Object", "List", "Array", "Struct"}


class Opaque:
    """A cell whose type gives it a meaning that its storage does not show."""

    def __init__(self, stored: Any, type_name: str) -> None:
        self.stored, self.type_name = stored, type_name

    def __repr__(self) -> str:
        return f"{self.type_name}({self.stored!r})"


def library_of(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def is_polars_expression(value: Any) -> bool:
    return library_of(value) == "polars" and hasattr(value, "meta")


def arrow_behind(series: pd.Series) -> Any:
    """The Arrow column of a Series, if pandas would not read it as it reads its own types."""
    if not isinstance(series.dtype, pd.ArrowDtype) or series.dtype.kind in "biufU":
        return None
    return series.array.__arrow_array__()


def from_arrow(column: Any) -> pd.Series:
    name = getattr(column.type, "extension_name", None)
    if name and not name.startswith("pandas."):
        return pd.Series([Opaque(cell, name) for cell in column.to_pylist()], dtype=object)
    if column.null_count and (nullable := _LONG_TYPES.get(str(column.type))):
        known = column.fill_null(0).to_numpy()
        if is_long(known):
            return pd.Series(known, dtype=nullable).mask(np.asarray(column.is_null()))
    return column.to_pandas(date_as_object=False)


def polars_numbers(column: Any) -> Array | None:
    """A complete Series of plain numbers, which need not go through pandas."""
    is_series = library_of(column) == "polars" and type(column).__name__ == "Series"
    is_plain = is_series and column.dtype.base_type().__name__ in _POLARS_NUMBERS
    return column.to_numpy() if is_plain and not column.null_count() else None


def from_polars(column: Any) -> pd.Series:
    kind = column.dtype.base_type().__name__
    if kind == "Enum":
        codes = column.to_physical().cast(int).fill_null(-1).to_numpy()
        return pd.Series(pd.Categorical.from_codes(codes, column.dtype.categories.to_list()))
    if kind in ("String", "Categorical"):
        return pd.Series(column.cast(str).to_numpy())
    if kind in _POLARS_IN_PYTHON:
        return pd.Series(column.to_list(), dtype=object)
    if kind not in _POLARS_IN_NUMPY:
        return pd.Series([Opaque(cell, str(column.dtype)) for cell in column.to_list()], dtype=object)
    if column.dtype.is_integer() and column.null_count():
        known = column.fill_null(0).to_numpy()
        is_null = column.is_null().to_numpy()
        # polars would give small integers as float32
        return pd.Series(pd.arrays.IntegerArray(known, is_null) if is_long(known) else np.where(is_null, np.nan, known))
    if kind == "Boolean" and column.null_count():
        return pd.Series(pd.arrays.BooleanArray(column.fill_null(False).to_numpy(), column.is_null().to_numpy()))
    series = pd.Series(column.to_numpy(), copy=False)
    zone = getattr(column.dtype, "time_zone", None)
    return series.dt.tz_localize("UTC").dt.tz_convert(zone) if zone else series


def fixed_size_rows(column: Any) -> Array | None:
    """A polars `Array` or an Arrow fixed-size list, as an array with a row for each cell."""
    if library_of(column) == "polars":
        return column.to_numpy() if column.dtype.base_type().__name__ == "Array" else None
    if (width := getattr(column.type, "list_size", None)) is None:
        return None
    column = column.combine_chunks() if hasattr(column, "chunks") else column
    known = column.flatten().to_numpy(zero_copy_only=False).reshape(-1, width)
    if not column.null_count:
        return known
    rows = np.full((len(column), width), np.nan, object)
    rows[np.asarray(column.is_valid())] = known
    return rows
