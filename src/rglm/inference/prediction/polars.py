"""`predict` as a polars expression. polars hands over the rows, so no sort or filter can misalign the result."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from rglm.data.column_types import ColumnType
from rglm.data.columns import is_scalar
from rglm.data.libraries import is_polars_expression
from rglm.design.design import Design
from rglm.errors import ArgumentError

F = TypeVar("F", bound=Callable[..., Any])


def takes_expression(predict: F) -> F:
    """Lets `newdata` be the columns of whichever polars frame the result is used in, such as `pl.all()`."""

    @functools.wraps(predict)
    def either(*values: Any, **named: Any) -> Any:
        columns = values[1] if len(values) > 1 else named.get("newdata")
        if not is_polars_expression(columns) or not hasattr(values[0], "_model"):
            return predict(*values, **named)
        for name in ("offset", "weights"):
            if not is_scalar(named.get(name)):
                raise ArgumentError(
                    f"{name} cannot follow a polars expression's rows. Fit with {name} as text, such as "
                    f"{name}='log(t)', or give predict the frame itself."
                )
        options = {name: value for name, value in named.items() if name != "newdata"}
        return _expression(
            values[0]._model.design, columns, lambda rows: predict(values[0], rows, *values[2:], **options)
        )

    return cast(F, either)


def _no_rows(column: ColumnType) -> Any:
    return pd.DataFrame(columns=list(column.levels), dtype=float) if column.kind == "a matrix" else []


def _expression(design: Design, columns: Any, predict: Callable[[Any], Any]) -> Any:
    import polars as pl  # the caller has it already

    # polars needs the type before it has any rows. Asking for none also checks the arguments at once.
    empty = predict({name: _no_rows(design.type_of(name)) for name in design.recipe.bindings.columns})
    if not isinstance(empty, pd.Series | pd.DataFrame):
        raise ArgumentError("se_fit gives more than a column. With a polars expression, use interval='confidence'.")

    def converted(values: Any, like: Any) -> Any:
        if isinstance(like, pd.DataFrame):
            return pl.DataFrame({str(name): converted(values[name], like[name]) for name in like}).to_struct()
        if isinstance(like.dtype, pd.CategoricalDtype):
            labels = pl.Series(list(like.cat.categories))
            labels = labels.cast(pl.Enum(labels)) if labels.dtype == pl.String else labels
            return labels.gather(pl.Series(values.cat.codes.to_numpy(np.int64)).replace(-1, None))
        return pl.Series(values.to_numpy(float), nan_to_null=True).cast(pl.Series(like.to_numpy()).dtype)

    def of_rows(rows: Any) -> Any:
        frame = rows.struct.unnest()
        is_packed = frame.dtypes == [pl.Struct]  # the caller wrote pl.struct(...)
        return converted(predict(frame.to_series().struct.unnest() if is_packed else frame), empty)

    return pl.struct(columns).map_batches(of_rows, converted(empty, empty).dtype).alias(".fitted")
