"""Noticing that the memory behind a large frame was edited after the fit.

polars and Arrow share the NumPy arrays that they were built from, and so does pandas if told to. A small frame is
copied. To copy a large one would cost a third of the fit, so its numbers are sampled and summed instead.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.data.libraries import fixed_size_rows, library_of
from rglm.errors import DataError
from rglm.threads import numerics

MOST_COPIED_CELLS = 250_000
# Steps of the golden ratio spread evenly over the rows, and no pattern in them can fall in step.
_SAMPLED_PLACES = np.sort(np.arange(128) * (math.sqrt(5) - 1) / 2 % 1)


@dataclass(frozen=True, eq=False)
class Seal:
    rows: Array
    sample: Any  # a copy of those rows of the frame
    sums: Mapping[str, float]

    @staticmethod
    def of(frame: Any, used: Set[str], squares: Mapping[str, float]) -> Seal:
        """`squares` are the sums that the fit has taken anyway, of the columns of doubles that it used."""
        rows = (_SAMPLED_PLACES * len(frame)).astype(int)
        if isinstance(frame, pd.DataFrame):
            others = (frame[label] for label in frame.columns.tolist() if str(label) in used and label not in squares)
            plain = (each for each in others if each.ndim == 1 and isinstance(each.dtype, np.dtype))
            return Seal(rows, frame.take(rows), {**squares, **{each.name: _sum_of(each) for each in plain}})
        types = shareable(frame)
        # A sum costs about a twentieth of fitting a column. Integers come first, since clusters mostly are.
        unused = sorted((name for name in types if name not in used), key=lambda name: not types[name].is_integer())
        summed = [*(name for name in types if name in used), *unused[: 2 + len(used) // 4]]
        sums = {name: squares.get(name) or _sum_of(frame[name].to_native()) for name in summed}
        return Seal(rows, frame.select(list(types))[rows] if types else pd.DataFrame(), sums)

    def check(self, label: Any, column: Any) -> None:
        if label not in self.sample.columns:
            return
        if isinstance(column, pd.Series):
            is_same = _have_same_bits(column.take(self.rows), self.sample[label])
        else:
            now = column.gather(self.rows) if library_of(column) == "polars" else column.take(self.rows)
            is_same = _have_same_bits(now, self.sample[label].to_native())
        if is_same and label in self.sums:
            then, now = self.sums[label], _sum_of(column)
            is_same = then == now if isinstance(then, int) else math.isclose(then, now, rel_tol=1e-13)
        if not is_same:
            raise DataError(
                f"the array behind the column '{label}' has been edited since the fit, which was too large to keep "
                "a copy of it. Fit again, or edit a copy of the array."
            )


def shareable(frame: Any) -> dict[str, Any]:
    """The types of those columns of a narwhals frame that can be views of NumPy's memory."""
    kinds = (nw.Array, nw.Categorical) if frame.implementation.is_pyarrow() else (nw.Array,)
    schema = ((name, kind) for name, kind in frame.schema.items() if kind not in (nw.Int128, nw.UInt128, nw.Decimal))
    return {name: kind for name, kind in schema if kind.is_numeric() or kind.is_temporal() or isinstance(kind, kinds)}


def copied(frame: Any) -> Any:
    """Of a narwhals frame. Arrow cannot gather every type, but it shares only some."""
    rows = np.arange(len(frame))
    if frame.implementation.is_polars():
        return nw.from_native(frame.to_native()[rows])
    return frame.with_columns(**{name: frame[name][rows] for name in shareable(frame)})


def _numbers_in(column: Any) -> Array:
    rows = None if isinstance(column, pd.Series) else fixed_size_rows(column)
    values = np.asarray(column) if rows is None else rows
    return np.ascontiguousarray(values).ravel() if values.dtype.kind in "biufmM" else np.zeros(0)


def _have_same_bits(left: Any, right: Any) -> bool:
    return _numbers_in(left).tobytes() == _numbers_in(right).tobytes()


def _sum_of(column: Any) -> float:
    values = _numbers_in(column)
    with numerics():
        if values.dtype == float and 0 < (squares := float(np.dot(values, values))) < math.inf:
            return squares
    return int(values.view(f"u{values.itemsize}").sum(dtype=np.uint64))
