"""The user's data, of whatever library, as named columns that later edits cannot reach."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.data.columns import as_matrix, as_series, from_column, from_python, is_scalar
from rglm.data.libraries import is_polars_expression, library_of
from rglm.data.omission import Omission
from rglm.data.seal import MOST_COPIED_CELLS, Seal, copied
from rglm.errors import DataError, listing
from rglm.remembered import remembered
from rglm.rlang.blame import blaming
from rglm.rlang.values import Factor, Matrix, Vector, taken, text_of

_FEW_ROWS = 1000  # Python codes so many words in less time than polars takes to start
_COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3


@dataclass(frozen=True, eq=False)
class Table:
    frame: Any  # pandas, or narwhals around any other library
    index: pd.Index
    extras: Mapping[str, Vector | Matrix] = field(default_factory=dict)  # per-row values from outside the frame
    matrices: Mapping[str, Matrix] = field(default_factory=dict)  # pandas cannot hold these, so it marks their place
    seal: Seal | None = None
    omission: Omission | None = None

    def __len__(self) -> int:
        return len(self.index)

    @remembered
    def _labels(self) -> dict[str, Any]:
        labels = self.frame.columns
        return {str(label): label for label in (labels.tolist() if isinstance(labels, pd.Index) else labels)}

    @property
    def names(self) -> list[str]:
        return list(self._labels)

    def __contains__(self, name: object) -> bool:
        return name in self._labels or name in self.extras

    def column(self, name: str) -> Vector | Matrix:
        if name in self.extras:
            return self.extras[name]
        if name in self.matrices:
            return self.matrices[name]
        column = self._native(name)
        is_text = library_of(column) == "polars" and column.dtype.base_type().__name__ in ("String", "Categorical")
        return _polars_text(column) if is_text else from_column(column)

    def matrix(self, name: str) -> Matrix | None:
        return self.matrices[name] if name in self.matrices else as_matrix(self._native(name))

    def _native(self, name: str) -> Any:
        frame = self.frame if isinstance(self.frame, pd.DataFrame) else self.frame.to_native()
        column = frame[self._labels[name]]
        if isinstance(column, pd.DataFrame):
            raise DataError("the data have more than one column of that name. Rename or drop one.")
        if self.seal:
            self.seal.check(self._labels[name], column)
        return column

    def sealed(self, used: Set[str], squares: Mapping[str, float]) -> Table:
        """A table for a fit to keep. An edit of the arrays behind the frame does not reach it, or is noticed."""
        is_pandas, is_small = isinstance(self.frame, pd.DataFrame), len(self) * len(self._labels) <= MOST_COPIED_CELLS
        if self.seal or (is_pandas and (is_small or not _COPIES_ON_WRITE)):  # as_table has copied it
            return self
        if is_small:
            return replace(self, frame=copied(self.frame))
        return replace(self, seal=Seal.of(self.frame, used, squares))

    def with_extras(self, extras: Mapping[str, Vector | Matrix]) -> Table:
        return replace(self, extras={**self.extras, **extras}) if extras else self

    def without_extras(self, names: Set[str]) -> Table:
        return replace(self, extras={name: value for name, value in self.extras.items() if name not in names})

    def take(self, rows: Array) -> Table:
        """A copy of some rows, which keep their labels."""
        for name in self.names if self.seal and len(self._labels) == len(self.frame.columns) else ():
            self._native(name)
        frame = self.frame.take(rows) if isinstance(self.frame, pd.DataFrame) else self.frame[rows]
        extras = {name: taken(values, rows) for name, values in self.extras.items()}
        return Table(frame, self.index[rows], extras, {name: taken(m, rows) for name, m in self.matrices.items()})

    def to_pandas(self, names: Iterable[str] | None = None) -> pd.DataFrame:
        """A matrix is one column, with an array in each cell."""
        chosen = self.names if names is None else list(names)
        if not isinstance(self.frame, pd.DataFrame):
            return pd.DataFrame({name: as_series(self._native(name)).array for name in chosen}, self.index, copy=True)
        for name in chosen if self.seal and self.frame.columns.is_unique else ():
            self._native(name)
        frame = detached(self.frame if names is None else self.frame[[self._labels[name] for name in chosen]])
        for name in self.matrices.keys() & chosen:
            frame[self._labels[name]] = list(self.matrices[name].columns.T.copy())
        return frame

    def per_row(self, values: Any, what: str) -> Vector | Matrix:
        """A copy of values from outside the table, in the order of its rows."""
        aligned = self.aligned(values, what)
        with blaming(what.strip("'")):
            return from_python(aligned)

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
        if is_polars_expression(values):
            raise DataError(f"{what} is a polars expression. Give a Series or, for a fit, R's own as text: 'x > 1'.")
        if is_scalar(values) or not hasattr(values, "__len__") or len(values) != len(self):
            length = len(values) if hasattr(values, "__len__") and not is_scalar(values) else 1
            raise DataError(f"{what} has {length} values, but the data have {len(self)} rows. Give one for each row.")
        return values


def detached(values: Any) -> Any:
    """A copy that no edit of the original can reach, nor the reverse. Since pandas 3 it is free."""
    return values.copy(deep=not _COPIES_ON_WRITE)


def as_table(data: Any, recycles: bool = False) -> Table:
    """`recycles` is for new data, which may be a single row, and which nothing keeps."""
    if isinstance(data, Table):
        return data
    if isinstance(data, pd.Series) and recycles:  # one row of a frame
        data = pd.DataFrame([data.to_dict()], index=[data.name if data.name is not None else 0])
    if isinstance(data, pd.DataFrame):
        frame = data.copy() if not recycles and math.prod(data.shape) <= MOST_COPIED_CELLS else detached(data)
        return Table(frame, frame.index)
    if isinstance(data, np.ndarray) and data.dtype.names:
        data = {name: data[name] for name in data.dtype.names}
    elif isinstance(data, list) and _are_records(data):
        data = {name: [row.get(name) for row in data] for name in dict.fromkeys(key for row in data for key in row)}
    if isinstance(data, Mapping):
        return _from_mapping(data)
    frame = nw.from_native(data, pass_through=True)
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        remedy = " Read a file with read_table(path)." if isinstance(data, str) or hasattr(data, "read_text") else ""
        raise DataError(f"data must be a data frame or a dict of columns, but it is a {type(data).__name__}.{remedy}")
    if not (frame.implementation.is_polars() or frame.implementation.is_pyarrow()):
        return as_table(frame.to_pandas())
    return Table(frame.clone(), pd.RangeIndex(len(frame)))


def _are_records(rows: list[Any]) -> bool:
    return bool(rows) and all(isinstance(row, Mapping) for row in rows)


def _from_mapping(columns: Mapping[Any, Any]) -> Table:
    """Single values are recycled."""
    sized = {name: _column_or_matrix(name, values) for name, values in columns.items() if not is_scalar(values)}
    lengths = {len(values) for values in sized.values()}
    if len(lengths) > 1:
        counts = listing((f"'{name}' has {len(values)}" for name, values in sized.items()), quote=False)
        raise DataError(f"The columns differ in length: {counts}. Give each one value for every row.")
    labelled = {name: values for name, values in columns.items() if isinstance(values, pd.Series | pd.DataFrame)}
    index = next((values.index for values in labelled.values()), pd.RangeIndex(lengths.pop() if lengths else 1))
    for name, values in labelled.items():
        if (aligned := Table(None, index).aligned(values, f"'{name}'")) is not values:
            sized[name] = _column_or_matrix(name, aligned)
    matrices = {str(name): values for name, values in sized.items() if isinstance(values, Matrix)}
    arrays = {name: False if isinstance(values, Matrix) else values.array for name, values in sized.items()}
    return Table(pd.DataFrame({**columns, **arrays}, index=index, copy=True), index, matrices=matrices)


def _column_or_matrix(name: Any, values: Any) -> Any:
    if is_polars_expression(values):
        raise DataError(f"'{name}' is a polars expression. To predict from those, give pl.struct(...), not a dict.")
    with blaming(str(name)):
        is_one_column = getattr(values, "shape", ())[1:] == (1,)
        try:
            matrix = None if is_one_column else as_matrix(values)
        except DataError:  # to be refused only if the model uses it
            return pd.Series(np.array(values, object).tolist(), dtype=object)
        return as_series(values) if matrix is None else matrix


def _polars_text(column: Any) -> Vector:
    """polars codes its text much faster than pandas could. A Categorical's own order is only that of first sight."""
    import polars as pl  # the caller has it already

    if (missing := column.null_count()) == len(column):
        return np.full(len(column), np.nan)
    if len(column) <= _FEW_ROWS and not missing:
        return text_of(column.to_list())
    if column.dtype == pl.Categorical and not missing:  # its codes may be a few among those of many columns
        codes, distinct = pd.factorize(column.to_physical().to_numpy())
        examples = np.empty(len(distinct), np.uint32)
        examples[codes] = np.arange(len(codes))
        return Factor(codes, tuple(column.gather(examples).to_list()), is_text=True)
    text = column.cast(str)
    levels = text.unique().drop_nulls()
    codes = text.cast(pl.Enum(levels)).to_physical().cast(int).fill_null(-1).to_numpy()
    return Factor(codes, tuple(levels.to_list()), is_text=True)
