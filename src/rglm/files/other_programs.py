"""The files of Excel, Stata and R, each read by a library that knows it."""

from __future__ import annotations

import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rglm.errors import DataError, DataWarning, import_extra, listing, suggestion, warn
from rglm.files.dialect import checked, find_header
from rglm.files.tidying import MISSING, tidied, without_row_numbers


def read_workbook(file: Path, sheet: str | None, skip: int | None, text: Collection[str]) -> pd.DataFrame:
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
        cells = pd.read_excel(workbook, sheet or 0, na_values=MISSING, keep_default_na=False, dtype=object, **layout)
    # Each cell keeps the type that it has in the sheet, so the codes 1.1 and 1.10 stay apart.
    return tidied(cells.infer_objects(), dialect, text)


def read_stata(file: Path) -> pd.DataFrame:
    """A number with a label for only some values, such as 99 for "refused", stays a number."""
    table, unlabelled = pd.read_stata(file, order_categoricals=False), []
    for name, column in table.items():
        if not isinstance(column.dtype, pd.CategoricalDtype):
            table[name] = column.mask(column == "") if column.dtype.kind == "O" else column
            continue
        labels = [value for value in column.cat.categories if isinstance(value, str)]
        if len(labels) < len(column.cat.categories):
            unlabelled.append(name)
            if labels:
                warn(
                    f"'{name}' has labels for only some values ({listing(labels)}), so it is read as numbers. "
                    "If those are codes for missing values, replace them.",
                    DataWarning,
                )
    if unlabelled:
        table[unlabelled] = pd.read_stata(file, convert_categoricals=False)[unlabelled]
    return table


def read_r(file: Path, name: str | None) -> pd.DataFrame:
    rdata = import_extra("rdata", "files")
    defaults, is_single = rdata.conversion.DEFAULT_CLASS_MAP, file.suffix.lower() == ".rds"
    classes = {**defaults, "factor": _factor, "ordered": _factor, "Date": _dates_in("D"), "POSIXct": _dates_in("s")}
    classes["data.frame"] = lambda columns, attributes: defaults["data.frame"](_flat(columns), attributes)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Missing constructor for R class")  # a tibble is read as a data frame
        try:
            content = (rdata.read_rds if is_single else rdata.read_rda)(file, constructor_dict=classes)
        except (ValueError, NotImplementedError, AssertionError) as error:
            raise DataError(
                f"it holds something other than plain data, such as a fit or a function ({error!r}). "
                "Save the data frame alone, with saveRDS(d, path)."
            ) from error
    objects = {file.stem: content} if is_single else content
    frames = {str(key): value for key, value in objects.items() if isinstance(value, pd.DataFrame)}
    if not frames:
        raise DataError("it holds no data frame. Save one from R with saveRDS(as.data.frame(x), path).")
    if name not in frames and (name or len(frames) > 1):
        raise DataError(f"it holds the data frames {listing(frames)}. Choose one by its name.")
    return without_row_numbers(frames[name or next(iter(frames))].rename(columns=str))


def _flat(columns: Mapping[str, Any]) -> dict[str, Any]:
    """A matrix column, such as `scale` makes, becomes a column for each of its own."""
    flat = {}
    for name, values in columns.items():
        if np.ndim(values) != 2:
            flat[name] = values
        else:
            parts = np.asarray(values).T
            flat |= {f"{name}.{number}" if len(parts) > 1 else name: part for number, part in enumerate(parts, 1)}
    return flat


def _factor(codes: Any, attributes: Mapping[str, Any]) -> pd.Categorical:
    levels = ["NA" if pd.isna(level) or level is np.ma.masked else str(level) for level in attributes["levels"]]
    if "contrasts" in attributes:
        warn(
            f"The factor with the levels {listing(levels)} has contrasts of its own in R, which pandas cannot hold. "
            "Give them to glm as contrasts=, or it will use the default ones.",
            DataWarning,
        )
    positions = np.ma.filled(np.ma.asarray(codes), 0).clip(0) - 1
    return pd.Categorical.from_codes(positions, levels, ordered="ordered" in attributes["class"])


def _dates_in(unit: str) -> Any:
    return lambda values, _: pd.to_datetime(np.ma.filled(np.ma.asarray(values, float), np.nan), unit=unit).to_numpy()
