"""Python's columns and constants as R values, and back."""

from __future__ import annotations

import datetime
import math
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from rglm.design.values import DAY, Factor, Logical, Matrix, Time, Vector, numbers, positions_of
from rglm.errors import DataError
from rglm.printing.numbers import number_label

_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}


def from_series(series: pd.Series) -> Vector:
    dtype = series.dtype
    if isinstance(dtype, np.dtype) and dtype.kind in "iuf":
        return series.to_numpy()
    if isinstance(dtype, pd.SparseDtype):
        return from_series(series.sparse.to_dense())
    if isinstance(dtype, pd.ArrowDtype) and str(dtype).startswith("dictionary"):
        return from_series(series.array.__arrow_array__().to_pandas())
    if isinstance(dtype, pd.CategoricalDtype):
        labels = labels_for(dtype.categories)
        # pandas marks the intervals of cut and qcut as ordered, and R's cut does not.
        is_ordered = bool(dtype.ordered) and not isinstance(dtype.categories, pd.IntervalIndex)
        originals = (
            dict(zip(labels, dtype.categories.tolist(), strict=True)) if dtype.categories.dtype.kind in "biuf" else None
        )
        return _merged(Factor(series.array.codes, tuple(labels), is_ordered, originals=originals))
    kind = infer_dtype(series) if dtype.kind == "O" else ""
    if dtype.kind == "b" or kind == "boolean":
        return Logical(series.to_numpy(float, na_value=np.nan))
    if dtype.kind in "iu" and not series.hasnans:
        return series.to_numpy(dtype.numpy_dtype)
    if dtype.kind in "iuf" or kind in _NUMBERS:
        return series.to_numpy(float, na_value=np.nan)
    if dtype.kind == "m" or kind.startswith("timedelta"):
        return _time(pd.to_timedelta(series).dt.total_seconds())
    if dtype.kind == "M" or kind.startswith("date"):
        return _dates(series)
    if dtype.kind == "c" or kind == "complex":
        raise DataError("complex numbers cannot be used. Take the real part or the modulus.")
    return _text(series, kind)


def _text(series: pd.Series, kind: str) -> Vector:
    try:
        codes, distinct = pd.factorize(series)
    except (TypeError, NotImplementedError) as error:
        raise DataError("its cells hold lists or other containers. Give each cell one value.") from error
    if kind == "mixed" and infer_dtype(distinct) in ("boolean", *_NUMBERS):  # numbers beside NaT or pd.NA
        return from_series(pd.Series(distinct.tolist()).reindex(codes))
    if kind == "interval":
        return from_series(series.astype("category"))
    if kind == "string":
        return Factor(codes, tuple(distinct.tolist()), is_text=True)
    return _merged(Factor(codes, tuple(labels_for(distinct)), is_text=True))


def _merged(factor: Factor) -> Factor:
    levels = tuple(dict.fromkeys(factor.levels))
    return factor if len(levels) == len(factor.levels) else factor.moved(positions_of(factor.levels, levels), levels)


def _dates(series: pd.Series) -> Time:
    if isinstance(series.dtype, pd.ArrowDtype):
        series = series.array.__arrow_array__().to_pandas(date_as_object=False)
    stamps = pd.to_datetime(series, utc=True)
    return _time((stamps - pd.Timestamp("1970-01-01", tz="UTC").as_unit("s")).dt.total_seconds())


def _time(seconds: pd.Series) -> Time:
    values = seconds.to_numpy(float, na_value=np.nan)
    return Time(values, 1 if (values % DAY > 0).any() else DAY)


def parse_dates(text: Factor) -> Time:
    stamps = pd.to_datetime(pd.Series(text.levels, dtype=object), format="ISO8601", utc=True, errors="coerce")
    if stamps.hasnans:
        raise DataError(f"'{text.levels[stamps.isna().argmax()]}' is not a date. Write it as 2020-12-31.")
    dates = _dates(stamps)
    return replace(dates, seconds=text.by_level(dates.seconds))


def labels_for(values: pd.Index) -> list[str]:
    return [value if type(value) is str else label_for(value) for value in values.tolist()]


def label_for(value: Any) -> str:
    """A Python value as R would spell the level."""
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, Real):
        return number_label(int(value) if isinstance(value, Integral) else float(value))
    if isinstance(value, pd.Interval):
        left, right = "[" if value.closed_left else "(", "]" if value.closed_right else ")"
        return f"{left}{label_for(value.left)},{label_for(value.right)}{right}"
    return str(value).removesuffix(" 00:00:00") if isinstance(value, datetime.datetime) else str(value)


def is_scalar(value: Any) -> bool:
    return bool(pd.api.types.is_scalar(value)) or (isinstance(value, np.ndarray) and value.ndim == 0)


def is_data(value: Any) -> bool:
    """Whether a Python value could be an R vector or matrix."""
    containers = list | tuple | range | set | frozenset | np.ndarray | pd.Series | pd.Index | pd.DataFrame
    is_column = isinstance(value, containers | pd.api.extensions.ExtensionArray) or hasattr(type(value), "to_numpy")
    return value is not None and (is_scalar(value) or is_column)


def as_series(value: Any) -> pd.Series:
    if isinstance(value, pd.Series):
        return value
    if is_scalar(value):
        return pd.Series([value.item() if isinstance(value, np.ndarray) else value])
    if isinstance(value, set | frozenset):
        return pd.Series(sorted(value, key=str))
    if type(value).__module__.startswith(("polars", "pyarrow")):
        return pd.Series(value.to_pylist() if hasattr(value, "to_pylist") else value.to_list())
    return pd.Series(value)


def from_python(value: Any) -> Vector | Matrix:
    """A copy of one of the user's constants, or of what one of their functions returned."""
    if is_scalar(value) or len(getattr(value, "shape", ())) < 2:
        return from_series(as_series(value).copy())
    names = value.columns if isinstance(value, pd.DataFrame) else range(1, value.shape[1] + 1)
    return Matrix(np.array(value, dtype=float).T, tuple(map(str, names)))


def to_python(value: Vector | Matrix) -> pd.Series | pd.DataFrame:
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
            return pd.Series(pd.to_datetime(value.seconds, unit="s"))
    return pd.Series(value.astype(np.int64) if value.dtype.kind == "i" else numbers(value), copy=True)
