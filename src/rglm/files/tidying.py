"""Removing from a table what only the saving added."""

from __future__ import annotations

import contextlib
from collections.abc import Collection

import pandas as pd

from rglm.files.dialect import Dialect

MISSING = ["NA", "", "NaN", "nan"]


def tidied(table: pd.DataFrame, dialect: Dialect, text: Collection[str]) -> pd.DataFrame:
    """Without empty rows and columns, spaces round text, or row numbers."""
    table = table.rename(columns=lambda name: str(name).strip())
    table = table.drop(columns=[name for name in table if name.startswith("Unnamed: ") and table[name].isna().all()])
    for name in table.columns[[dtype.kind == "O" for dtype in table.dtypes]]:
        table[name] = _trimmed(table[name]) if name in text else _retyped(table[name])
    is_empty = table.isna().all(axis=1) & (table.index.isna() if dialect.has_row_names else True)
    # A row written as NA throughout is an observation, and R counts it among those deleted.
    if is_empty.any() and not any(set(cells) == {"NA"} for _, cells in dialect.body):
        table = table[~is_empty].infer_objects()
        table = table.astype({name: "int64" for name, column in table.items() if _is_whole(column)})
    return without_row_numbers(table) if dialect.has_row_names else table.reset_index(drop=True)


def _trimmed(column: pd.Series) -> pd.Series:
    if not any(isinstance(cell, str) and cell != cell.strip() for cell in column.unique()):
        return column
    stripped = column.map(lambda cell: cell.strip() if isinstance(cell, str) else cell)
    return stripped.mask(stripped.isin(MISSING))


def _retyped(column: pd.Series) -> pd.Series:
    trimmed = _trimmed(column)
    if trimmed is not column:
        with contextlib.suppress(ValueError, TypeError):  # numbers that a padded NA had made text
            return pd.to_numeric(trimmed)
    is_logical = trimmed.head(20).dropna().isin(["T", "F"]).all() and set(trimmed.dropna().unique()) == {"T", "F"}
    return trimmed.map({"T": True, "F": False}) if is_logical else trimmed


def _is_whole(column: pd.Series) -> bool:
    return bool(column.dtype.kind == "f" and (column % 1 == 0).all() and column.abs().max() < 2**53)


def without_row_numbers(table: pd.DataFrame) -> pd.DataFrame:
    is_numbered = table.index.dtype.kind in "iuf" and table.index.equals(pd.RangeIndex(1, len(table) + 1))
    return table.reset_index(drop=True) if is_numbered else table.rename_axis(None)
