"""`read_table`, which picks the reader for a file."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from rglm.errors import DataError, MissingExtraError, import_extra, suggestion
from rglm.files.other_programs import read_r, read_stata, read_workbook
from rglm.files.text import read_text


def read_table(
    path: str | os.PathLike[str],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    skip: int | None = None,
    encoding: str = "utf-8-sig",
    name: str | None = None,
    text: Collection[str] = (),
) -> pd.DataFrame:
    """Read delimited text, Parquet, `.rds`, `.RData`, Stata or Excel. Factors keep their levels and their order.

    In text, `NA`, `NaN` and empty cells are missing. The layout is worked out from the first 500 lines, and an
    ambiguous one raises an error that names the argument to give.

    Args:
        sep: The separator, with `" "` for any run of spaces.
        decimal: `"."` or `","`.
        skip: The number of lines above the header.
        encoding: That of a text file.
        name: The sheet of a workbook, or the data frame in an `.RData` file that has several.
        text: Columns to keep as text, such as codes with leading zeros.
    """
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"read_table takes the path of a file, but this is a {type(path).__name__}.")
    text = [text] if isinstance(text, str) else text
    file = Path(path).expanduser()
    if not file.exists():
        siblings = [each.name for each in file.parent.iterdir()] if file.parent.is_dir() else []
        hint = suggestion(file.name, siblings)
        raise DataError(f"There is no file '{path}'. {hint if hint.endswith('?') else 'Check the path.'}")
    suffix = file.suffix.lower()
    try:
        if suffix in (".parquet", ".pq") or file.is_dir():
            import_extra("pyarrow", "files")
            return pd.read_parquet(file)
        if suffix in (".rds", ".rdata", ".rda"):
            return read_r(file, name)
        if suffix == ".dta":
            return read_stata(file)
        if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
            return read_workbook(file, name, skip, text)
        return read_text(file, sep, decimal, skip, encoding, text)
    except (MissingExtraError, MemoryError):
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        raise DataError(f"Cannot read '{path}': {str(error).strip()}") from error
