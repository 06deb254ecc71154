"""The user's data, of whatever library, as named columns that later edits cannot reach."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from rglm.design.columns import as_series, from_series, is_scalar, to_python
from rglm.design.values import Factor, Logical, Matrix, Vector
from rglm.errors import DataError, listing

_COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


@dataclass(frozen=True, eq=False)
class Table:
    frame: Any  # pandas, or narwhals around any other library
    index: pd.Index
    extras: Mapping[str, Vector | Matrix] = field(default_factory=dict)  # per-row values from outside the frame

    def __len__(self) -> int:
        return len(self.index)

    @cached_property
    def _labels(self) -> dict[str, Any]:
        return {str(label): label for label in list(self.frame.columns)}

    @property
    def names(self) -> list[str]:
        return list(self._labels)

    def __contains__(self, name: str) -> bool:
        return name in self._labels or name in self.extras

    def column(self, name: str) -> Vector | Matrix:
        if name in self.extras:
            return self.extras[name]
        column = self.frame[self._labels[name]]
        if isinstance(column, pd.DataFrame):
            raise DataError("the data have more than one column of that name. Rename or drop one.")
        return from_series(column) if isinstance(column, pd.Series) else _from_narwhals(column)

    def with_extras(self, extras: Mapping[str, Vector | Matrix]) -> Table:
        return replace(self, extras={**self.extras, **extras}) if extras else self

    def without_extras(self, names: Set[str]) -> Table:
        return replace(self, extras={name: value for name, value in self.extras.items() if name not in names})

    def only(self, names: Iterable[str]) -> Table:
        """A table that shares nothing with the columns left out."""
        wanted = set(names)
        labels = [label for name, label in self._labels.items() if name in wanted]
        frame = self.frame[labels].copy() if isinstance(self.frame, pd.DataFrame) else self.frame.select(labels)
        return Table(frame, self.index, {name: value for name, value in self.extras.items() if name in wanted})

    def to_pandas(self, names: Iterable[str] | None = None) -> pd.DataFrame:
        labels = [self._labels[name] for name in (self.names if names is None else names)]
        if isinstance(self.frame, pd.DataFrame):
            return detached(self.frame) if names is None else self.frame[labels]
        return pd.DataFrame({label: _to_series(self.frame[label]) for label in labels}, index=self.index)

    def aligned(self, values: Any, what: str) -> Any:
        """One value for each row. A pandas object is matched by its labels, and anything else by position."""
        if isinstance(values, pd.Series | pd.DataFrame) and not values.index.equals(self.index):
            if values.index.is_unique and (positions := values.index.get_indexer(self.index)).min(initial=0) >= 0:
                return values.iloc[positions]
            if len(values) == len(self):
                raise DataError(
                    f"The index of {what} does not match the data's, so its values could go to the wrong rows. "
                    "Give it the same index, or pass .to_numpy() to match by position."
                )
        if is_scalar(values) or not hasattr(values, "__len__") or len(values) != len(self):
            length = len(values) if hasattr(values, "__len__") and not is_scalar(values) else 1
            raise DataError(f"{what} has {length} values, but the data have {len(self)} rows. Give one for each row.")
        return values


def detached(values: Any) -> Any:
    """A copy that no edit of the original can reach, nor the reverse. Since pandas 3 it is free."""
    return values.copy(deep=not _COPIES_ON_WRITE)


def as_table(data: Any, recycles: bool = False) -> Table:
    if isinstance(data, Table):
        return data
    if isinstance(data, pd.Series) and recycles:  # one row of a frame
        data = pd.DataFrame([data.to_dict()], index=[data.name if data.name is not None else 0])
    if isinstance(data, Mapping):
        data = _from_mapping(data)
    elif (isinstance(data, np.ndarray) and data.dtype.names) or (isinstance(data, list) and _are_records(data)):
        data = pd.DataFrame(data).copy()
    if isinstance(data, pd.DataFrame):
        frame = detached(data)
        return Table(frame, frame.index)
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        remedy = " Read a file with read_table(path)." if isinstance(data, str) or hasattr(data, "read_text") else ""
        raise DataError(f"data must be a data frame or a dict of columns, but it is a {type(data).__name__}.{remedy}")
    return Table(frame.clone(), pd.RangeIndex(len(frame)))


def _are_records(rows: list[Any]) -> bool:
    return bool(rows) and all(isinstance(row, Mapping) for row in rows)


def _from_mapping(columns: Mapping[Any, Any]) -> pd.DataFrame:
    series = {name: as_series(values) for name, values in columns.items() if not is_scalar(values)}
    lengths = {len(values) for values in series.values()}
    if len(lengths) > 1:
        counts = listing((f"'{name}' has {len(values)}" for name, values in series.items()), quote=False)
        raise DataError(f"The columns differ in length: {counts}. Give each one value for every row.")
    indexed = (values.index for values in columns.values() if isinstance(values, pd.Series))
    index = next(indexed, pd.RangeIndex(lengths.pop() if lengths else 1))
    rows = Table(None, index)
    arrays = {name: (rows.aligned(columns[name], f"'{name}'"), values) for name, values in series.items()}
    aligned = {name: (own if isinstance(own, pd.Series) else made).array for name, (own, made) in arrays.items()}
    return pd.DataFrame({name: aligned.get(name, values) for name, values in columns.items()}, index=index, copy=True)


def _from_narwhals(column: Any) -> Vector:
    """Going through pandas would make a polars Enum ordered, and give a Categorical the order of first sight."""
    dtype = column.dtype
    if column.implementation.is_pyarrow():
        return from_series(column.to_native().to_pandas())
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        is_enum, text = dtype == nw.Enum, column.cast(nw.String)
        levels = list(dtype.categories) if is_enum else text.drop_nulls().unique().to_list()
        if not levels:
            return np.full(len(column), np.nan)
        codes = text.cast(nw.Enum(levels)).to_native().to_physical().cast(int).fill_null(-1).to_numpy()
        return Factor(codes, tuple(levels), is_text=not is_enum)
    if dtype == nw.Boolean:
        return Logical(column.cast(nw.Float64).to_numpy())
    return from_series(pd.Series(column.to_numpy(), copy=False))


def _to_series(column: Any) -> pd.Series:
    if column.implementation.is_pyarrow():
        return column.to_native().to_pandas()
    if column.dtype in (nw.String, nw.Categorical, nw.Enum, nw.Boolean):
        return to_python(_from_narwhals(column))
    return pd.Series(column.to_list() if column.dtype.is_nested() else column.to_numpy(), copy=True)
