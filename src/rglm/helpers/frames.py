"""Small tables, built as R builds them."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from rglm.data.columns import as_series, is_scalar
from rglm.data.libraries import library_of
from rglm.data.table import as_table
from rglm.errors import DataError
from rglm.inference.prediction.predict import Prediction


def cbind(*tables: Any, **columns: Any) -> pd.DataFrame:
    """Bind columns side by side. In R: `cbind`.

    Args:
        tables: Series, frames, arrays or scalars. pandas objects must have the same labels, in any order.
        columns: Named columns, which come first, as in R's `cbind(OR = coef(fit), confint(fit))`.

    Returns:
        One DataFrame.

    Examples:
        >>> cbind(confint(fit), estimate=coef(fit)).columns.tolist()
        ['estimate', '2.5 %', '97.5 %']
    """
    parts: list[tuple[str | None, Any]] = list(columns.items())
    for table in tables:
        parts += (
            [(name, table[name]) for name in ("fit", "se.fit", "residual.scale")]
            if isinstance(table, Prediction)
            else [(None, table)]
        )
    sized = [part for _, part in parts if not is_scalar(part)]
    labelled = (part.index for part in sized if isinstance(part, pd.Series | pd.DataFrame))
    index = next(labelled, pd.RangeIndex(len(sized[0]) if sized else 1))
    frames: list[pd.DataFrame] = []
    for name, part in parts:
        if not is_scalar(part) and len(part) != len(index):
            raise DataError(f"cbind needs columns of one length, but there are {len(index)} and {len(part)} rows.")
        if isinstance(part, pd.Series | pd.DataFrame):
            if not part.index.equals(index) and not (index.is_unique and index.isin(part.index).all()):
                raise DataError("cbind was given columns with different labels. Use .to_numpy() to bind by position.")
            frame = pd.DataFrame(part if part.index.equals(index) else part.loc[index])
        else:
            if library_of(part) in ("polars", "pyarrow") and len(getattr(part, "shape", ())) < 2:
                frame = pd.DataFrame({getattr(part, "name", 0): as_series(part).array}, index=index)
            elif library_of(part) in ("polars", "pyarrow"):
                part = frame = as_table(part).to_pandas().set_axis(index)
            else:
                frame = pd.DataFrame([part] * len(index) if is_scalar(part) else part, index=index)
        has_names = isinstance(part, pd.DataFrame) or getattr(part, "name", None) is not None
        first = sum(each.shape[1] for each in frames) + 1
        if name and frame.shape[1] == 1:
            frame.columns = [name]
        elif not has_names:
            frame.columns = [f"V{first + place}" for place in range(frame.shape[1])]
        frames.append(frame)
    return pd.concat(frames, axis=1) if frames else pd.DataFrame()


def expand_grid(columns: dict[str, Any] | None = None, /, **named: Any) -> pd.DataFrame:
    """Every combination of some values. In R: `expand.grid`.

    Args:
        columns: A dict of values for each column, for names that are not Python's.
        named: The same as keywords.

    Returns:
        A DataFrame whose first column varies fastest. As in R, text becomes a factor with its levels as given.

    Examples:
        >>> expand_grid(smoke=[0, 1], lwt=[100, 150]).to_numpy().tolist()
        [[0, 100], [1, 100], [0, 150], [1, 150]]
    """
    values = {name: as_series(given) for name, given in ((columns or {}) | named).items()}
    for name, series in values.items():
        if series.dtype.name != "category" and pd.api.types.infer_dtype(series) == "string":
            values[name] = series.astype(pd.CategoricalDtype(series.dropna().unique()))
    sizes = [len(series) for series in values.values()]
    grid = (
        np.unravel_index(np.arange(np.prod(sizes, dtype=int)), sizes, order="F")
        if all(sizes) and sizes
        else [[]] * len(sizes)
    )
    return pd.DataFrame({name: s.iloc[rows].array for (name, s), rows in zip(values.items(), grid, strict=True)})
