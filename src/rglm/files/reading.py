"""`read_table`, and the formats that other libraries read for it."""

from __future__ import annotations

import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rglm.errors import DataError, MissingExtraError, import_extra, listing, suggestion
from rglm.files.dialect import checked, find_header
from rglm.files.text import MISSING, read_text, tidied, without_row_numbers


def read_table(
    path: str | os.PathLike[str],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    skip: int | None = None,
    encoding: str = "utf-8-sig",
    name: str | None = None,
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
    """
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
            return _from_r(file, name)
        if suffix == ".dta":
            return pd.read_stata(file, order_categoricals=False)
        if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
            return _from_workbook(file, name, skip)
        return read_text(file, sep, decimal, skip, encoding)
    except (MissingExtraError, MemoryError):
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        raise DataError(f"Cannot read '{path}': {str(error).strip()}") from error


def _from_workbook(file: Path, sheet: str | None, skip: int | None) -> pd.DataFrame:
    import_extra("openpyxl", "files")
    with pd.ExcelFile(file) as workbook:
        if sheet is not None and sheet not in workbook.sheet_names:
            raise DataError(f"there is no sheet '{sheet}'. {suggestion(sheet, workbook.sheet_names)}")
        top = pd.read_excel(workbook, sheet or 0, header=None, nrows=200, dtype=str, keep_default_na=False).fillna("")
        rows = [
            (line, cells) for line, cells in enumerate(top.to_numpy().tolist()) if any(cells) and line >= (skip or 0)
        ]
        dialect = checked(find_header(rows, "\t", skip is None), may_have_title=skip is None)
        layout = {"header": dialect.line, "index_col": 0 if dialect.has_row_names else None}
        return tidied(pd.read_excel(workbook, sheet or 0, na_values=MISSING, keep_default_na=False, **layout), dialect)


def _from_r(file: Path, name: str | None) -> pd.DataFrame:
    rdata = import_extra("rdata", "files")
    classes = {**rdata.conversion.DEFAULT_CLASS_MAP, "Date": _dates_in("D"), "POSIXct": _dates_in("s")}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Missing constructor for R class")  # a tibble is read as a data frame
        is_single = file.suffix.lower() == ".rds"
        content = (rdata.read_rds if is_single else rdata.read_rda)(file, constructor_dict=classes)
    objects = {file.stem: content} if is_single else content
    frames = {str(key): value for key, value in objects.items() if isinstance(value, pd.DataFrame)}
    if not frames:
        raise DataError("it holds no data frame. Save one from R with saveRDS(as.data.frame(x), path).")
    if name not in frames and (name or len(frames) > 1):
        raise DataError(f"it holds the data frames {listing(frames)}. Choose one by its name.")
    return without_row_numbers(frames[name or next(iter(frames))].rename(columns=str))


def _dates_in(unit: str) -> Any:
    return lambda values, _: pd.to_datetime(np.ma.filled(np.ma.asarray(values, float), np.nan), unit=unit).to_numpy()
