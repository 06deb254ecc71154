"""Delimited text, as R, spreadsheets and people save it."""

from __future__ import annotations

import contextlib
import itertools
from pathlib import Path

import pandas as pd

from rglm.errors import DataError
from rglm.files.dialect import Dialect, choose_dialect
from rglm.files.number_marks import number_marks

MISSING = ["NA", "", "NaN", "nan"]
_SAMPLE_LINES = 500


def read_text(path: Path, sep: str | None, decimal: str | None, skip: int | None, encoding: str) -> pd.DataFrame:
    try:
        with path.open(encoding=encoding) as file:
            lines = list(itertools.islice(file, (skip or 0) + _SAMPLE_LINES))
            dialect = choose_dialect(["\n"] * (skip or 0) + lines[skip:], sep, may_have_title=skip is None)
            decimal, thousands = number_marks(dialect, decimal)
            file.seek(0)
            for _ in range(dialect.line):
                file.readline()
            table = pd.read_csv(
                file,
                sep=r"\s+" if dialect.sep == " " else dialect.sep,
                decimal=decimal,
                thousands=thousands,
                index_col=0 if dialect.has_row_names else False,
                na_values=MISSING,
                keep_default_na=False,
                skipinitialspace=True,
                low_memory=False,
            )
    except UnicodeError as error:
        raise DataError(
            f"it is not {encoding.removesuffix('-sig').upper()} text. Save it as UTF-8, or give its encoding, "
            "such as cp1252 or utf-16."
        ) from error
    return tidied(table, dialect)


def tidied(table: pd.DataFrame, dialect: Dialect) -> pd.DataFrame:
    """Remove what only the saving added: empty rows and columns, spaces round text, and row numbers."""
    table = table.rename(columns=lambda name: str(name).strip())
    table = table.drop(columns=[c for c in table if c.startswith("Unnamed: ") and table[c].isna().all()])
    for name in table.columns[[dtype.kind == "O" for dtype in table.dtypes]]:
        if any(isinstance(cell, str) and cell != cell.strip() for cell in table[name].unique()):
            stripped = table[name].map(lambda cell: cell.strip() if isinstance(cell, str) else cell)
            table[name] = stripped.mask(stripped.isin(MISSING))
            with contextlib.suppress(ValueError, TypeError):  # numbers that a padded NA had made text
                table[name] = pd.to_numeric(table[name])
    is_empty = table.isna().all(axis=1) & (table.index.isna() if dialect.has_row_names else True)
    if is_empty.any() and not any(set(cells) == {"NA"} for _, cells in dialect.body):
        table = table[~is_empty].infer_objects()
        whole = [
            name
            for name, column in table.items()
            if column.dtype.kind == "f" and (column % 1 == 0).all() and column.abs().max() < 2**53
        ]
        table = table.astype(dict.fromkeys(whole, "int64"))
    return without_row_numbers(table) if dialect.has_row_names else table.reset_index(drop=True)


def without_row_numbers(table: pd.DataFrame) -> pd.DataFrame:
    is_numbered = table.index.dtype.kind in "iuf" and table.index.equals(pd.RangeIndex(1, len(table) + 1))
    return table.reset_index(drop=True) if is_numbered else table.rename_axis(None)
