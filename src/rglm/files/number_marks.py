"""Choosing the decimal mark and the thousands mark."""

from __future__ import annotations

import re

import pandas as pd

from rglm.errors import DataError
from rglm.files.dialect import NUMBER, Dialect

_OTHER = {",": ".", ".": ","}
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{_OTHER[mark]}\d+)?") for mark in _OTHER}


def number_marks(dialect: Dialect, decimal: str | None) -> tuple[str, str | None]:
    """A mark is the decimal one if some number cannot be read with it between thousands."""
    cells = [(line, row[place]) for line, row in dialect.body for place in dialect.numeric if place < len(row)]
    having = {
        mark: [(line, cell) for line, cell in cells if mark in cell and NUMBER.fullmatch(cell)] for mark in _OTHER
    }
    votes = {m: sum(cell.count(m) == 1 and not _GROUPED[m].fullmatch(cell) for _, cell in having[m]) for m in _OTHER}
    usual = "," if dialect.sep == ";" else "."
    if decimal is None and dialect.sep == "," and 0 < votes[","] < 0.2 * len(dialect.body):
        decimal = "."  # a few stray cells, which the model will name
    elif decimal is None and any(votes.values()):
        decimal = "," if votes[","] > votes["."] else "."
    elif decimal is None:
        doubtful = having[_OTHER[usual]]
        if doubtful and all(cell.count(_OTHER[usual]) == 1 for _, cell in doubtful):
            line, cell = doubtful[0]
            raise DataError(
                f"'{cell}' on line {line + 1} may have a decimal mark or a thousands mark. Give decimal as ',' or '.'."
            )
        decimal = usual
    other = _OTHER[decimal]
    is_grouping = having[other] and all(_GROUPED[other].fullmatch(cell) for _, cell in having[other])
    return decimal, other if is_grouping else None


def ungrouped(column: pd.Series, thousands: str) -> pd.Series:
    """Numbers, if every cell is one. pandas' own `thousands` would read a stray 2.5 among 1.234,5 as 25."""
    if column.dtype.kind != "O":
        return column
    cells, decimal = column.dropna().astype(str).str.strip(), _OTHER[thousands]
    if not cells.str.fullmatch(rf"(?:{_GROUPED[thousands].pattern}|[-+]?\d+(\{decimal}\d+)?)").all():
        return column
    return pd.to_numeric(column.str.replace(thousands, "").str.replace(decimal, "."))
