"""Tables for documents."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rglm.errors import ArgumentError, choose
from rglm.printing.markup import STYLES, markup_table
from rglm.printing.numbers import format_numbers, rounded


class Markup(str):
    """Text that a notebook renders."""

    style = "pipe"

    def __repr__(self) -> str:
        return str(self)

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {{"html": "text/html", "latex": "text/latex"}.get(self.style, "text/markdown"): str(self)}


def kable(table: Any, digits: int | Sequence[int] = 7, format: str = "pipe", row_names: bool | None = None) -> Markup:
    """A table as Markdown, HTML or LaTeX, with its text escaped.

    Args:
        digits: The decimals to round to, for all columns or for each.
        format: `"pipe"` (Markdown), `"html"` or `"latex"`.
        row_names: Whether to show the index. By default it is shown unless it only counts the rows.
    """
    if isinstance(digits, str):  # R's second argument is the format
        raise ArgumentError(f"digits must be a number. Write format={digits!r}.")
    frame = (
        table.to_frame("x" if table.name is None else table.name)
        if isinstance(table, pd.Series)
        else pd.DataFrame(table)
    )
    if np.ndim(digits) and np.size(digits) != frame.shape[1]:
        raise ArgumentError(f"digits has {np.size(digits)} values, but the table has {frame.shape[1]} columns.")
    headings, numeric = [str(name) for name in frame.columns], [dtype.kind in "iuf" for dtype in frame.dtypes]
    places = np.broadcast_to(digits, len(headings)).tolist()
    columns = [_cells(frame.iloc[:, position], decimals) for position, decimals in enumerate(places)]
    if not frame.index.equals(pd.RangeIndex(len(frame))) if row_names is None else row_names:
        headings, numeric = [str(frame.index.name or ""), *headings], [False, *numeric]
        columns.insert(0, [str(label) for label in frame.index])
    style = choose("format", format, STYLES)
    text = Markup(markup_table(headings, zip(*columns, strict=True), numeric, style))
    text.style = style
    return text


def _cells(column: pd.Series, decimals: int) -> list[str]:
    if column.dtype.kind == "f":
        return format_numbers(rounded(column.to_numpy(float, na_value=np.nan), decimals))
    return ["NA" if pd.isna(cell) is True else str(cell) for cell in column]
