"""`--predict`: a second file's rows as they came, with their predictions."""

from __future__ import annotations

import csv
import datetime
import io
import re
import shutil
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from rglm.cli.files import read_numbered
from rglm.cli.options import reading_arguments
from rglm.data.files.cells import MISSING
from rglm.data.files.forms import FILLED_ROWS
from rglm.data.files.other_programs import Unread
from rglm.data.files.reading import read_file
from rglm.design.design import Design
from rglm.errors import ArgumentError, DataError, DataWarning, listing, quietly, warn

_FORMULA_START = ("=", "+", "-", "@", "\t", "\r")
_HARMLESS = re.compile(r"[-+]([\d .,()/-]*([eE][-+]?\d+)?%?|[Ii]nf)")  # a signed number, a telephone number or a dash
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")


def predictions_text(fit: Any, options: Namespace, named: dict[str, Any]) -> str:
    new, cells = _values_and_cells(fit._model.design, options)
    interval = options.interval or ("confidence" if options.se_fit else None)
    if interval:
        if options.type == "terms":
            raise ArgumentError("--type terms has no standard errors or intervals here. Use --type link.")
        named = {"se_fit": True, "interval": interval, "level": options.level} | named
    named = {name: value for name in ("type", "new_levels") if (value := getattr(options, name))} | named
    result = fit.predict(new, **named)
    if interval:
        limits = result.fit
        added = {".fitted": limits.fit, ".se.fit": result.se_fit, ".lower": limits.lwr, ".upper": limits.upr}
    elif isinstance(result, pd.DataFrame):  # a column for each class, count, term or penalty
        added = {f".fitted.{label}": values for label, values in result.items()}
    else:
        added = {".fitted": result}
    if taken := [name for name in added if name in cells]:
        raise DataError(f"'{options.predict}' already has the column '{taken[0]}'. Rename it, or remove it.")
    columns = {name: values.array for name, values in added.items()}
    if len(cells) > len(new):  # the file's empty rows, and its totals, keep their places
        places = cells.attrs[FILLED_ROWS][: len(new)]
        columns = {name: pd.Series(values, places, object) for name, values in columns.items()}
    table = _without_unread(cells).assign(**columns)
    if not table.index.equals(pd.RangeIndex(len(table))):
        table = table.reset_index(names=".rownames" if table.index.names == [None] else None)
    texts, written = [[_inert(str(name)), *_column_text(column)] for name, column in table.items()], io.StringIO()
    csv.writer(written, lineterminator="\n").writerows(zip(*texts, strict=True))
    return written.getvalue()


def _values_and_cells(design: Design, options: Namespace) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The file as the model needs it, and as it was typed."""
    path, given, of_file = Path(options.predict), reading_arguments(options, "predict_"), reading_arguments(options)
    offered = {name: of_file[name] for name in ("decimal", "encoding")}
    if options.file and path.resolve() == Path(options.file).resolve():
        given = {name: of_file[name] if value is None else value for name, value in given.items()}
    with tempfile.TemporaryDirectory() as folder:
        if path.is_fifo():  # a pipe can be read only once
            with path.open("rb") as pipe, (path := Path(folder, path.name)).open("wb") as copy:
                shutil.copyfileobj(pipe, copy)
        try:
            cells = read_file(path, given, offered | {"form": "verbatim"})
            used = cells.loc[:, ~cells.columns.duplicated()]  # a repeated heading means its first column, as in R
            if not (given["decimal"] or offered["decimal"]):
                offered["decimal"] = _decimal_as_fitted(design, used, options)
            return read_numbered(path, given, offered | {"text": _label_columns(design, used)}), cells
        except DataError as error:
            hint = " For this file, the reading options begin with --predict-." if path.exists() else ""
            raise DataError(f"{error}{hint}") from error


def _decimal_as_fitted(design: Design, cells: pd.DataFrame, options: Namespace) -> str | None:
    """1.200 or 1,200 is 1200 if it would have been in the file that was fitted, and no other cell says otherwise."""
    marked = _marked_numbers(design, cells)
    if not (options.file and Path(options.file).is_file() and _THOUSANDS.fullmatch(first := next(marked, ""))):
        return None
    mark, other = (".", ",") if "." in first else (",", ".")
    if not all(mark in cell and _THOUSANDS.fullmatch(cell) for cell in marked):
        return None
    read = partial(read_file, Path(options.file), reading_arguments(options))
    with quietly():
        if mark == "," and not any(mark in cell for cell in _marked_numbers(design, read({"form": "verbatim"}))):
            return None  # decimal points alone do not show that a comma would mark thousands
        return None if read({}).equals(read({"decimal": mark})) else other


def _marked_numbers(design: Design, cells: pd.DataFrame) -> Iterator[str]:
    columns = (cells[name].to_numpy().ravel() for name in design.columns_of("numeric") if name in cells)
    return (cell.strip() for each in columns for cell in each if isinstance(cell, str) and ("." in cell or "," in cell))


def _label_columns(design: Design, cells: pd.DataFrame) -> list[str]:
    """The columns to keep as text, so that the level 01 does not become 1."""
    names = [name for name in design.columns_of("text") if name in cells]
    for name in set(design.columns_of("a factor")) & set(cells):
        typed = {str(cell).strip() for cell in cells[name].dropna().tolist()}
        if typed <= {*design.type_of(name).levels, *MISSING}:
            names.append(name)
    return names


def _without_unread(table: pd.DataFrame) -> pd.DataFrame:
    unread = [name for name, column in table.head(1).items() if any(isinstance(cell, Unread) for cell in column)]
    if unread:
        warn(f"The output lacks {listing(unread)}, whose R class cannot be read.", DataWarning)
    return table.drop(columns=unread)


def _column_text(column: pd.Series) -> list[str]:
    if pd.api.types.infer_dtype(column, skipna=False) == "string" and not column.hasnans:
        return list(map(_inert, column.tolist()))
    if column.dtype.kind == "M":
        column = column.astype(str).mask(column.isna())  # pandas leaves out the time if all are midnight
    # NumPy's own scalars, since a float32 0.1 would gain digits as a Python float.
    cells = column.to_numpy(na_value=np.nan) if column.dtype.kind == "f" else column.to_numpy(object)
    return ["" if missing else _inert(_cell_text(cell)) for cell, missing in zip(cells, column.isna(), strict=True)]


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float | np.floating):
        return str(cell).removesuffix(".0")
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return str(cell.tolist() if isinstance(cell, np.ndarray) else cell)


def _inert(cell: str) -> str:
    """With an apostrophe before what a spreadsheet would run as a formula."""
    return "'" + cell if cell.startswith(_FORMULA_START) and not _HARMLESS.fullmatch(cell) else cell
