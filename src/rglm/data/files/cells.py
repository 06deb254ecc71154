"""Turning the cells of a text file or a sheet into the numbers, truth values and labels that they spell."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import islice

import pandas as pd

from rglm.errors import DataError, suggestion

MISSING = ["NA", "", "NaN", "nan"]
_NO_VALUE = {"", "na", "n/a", "nan", "null", "?", "-", ".", "#n/a", "inf", "-inf"}
_TRUE, _FALSE = {"T", "TRUE", "True", "true"}, {"F", "FALSE", "False", "false"}
_OTHER = {",": ".", ".": ","}
_SPELLING = r"[-+]?((?=D?\d)([1-9]\d{0,2}(T\d{3})+|\d*)(D\d*)?([eE][-+]?\d+)?|[Ii]nf)"  # decimal and thousands marks
_NUMBER = {mark: re.compile(_SPELLING.replace("D", f"[{mark}]").replace("T", f"[{_OTHER[mark]}]")) for mark in _OTHER}
_FIGURES = re.compile(r"[-+]?[\d.,]*\d([eE][-+]?\d+)?")
SAMPLE = 200  # the rows that decide a layout


def is_word(cell: str) -> bool:
    return cell.lower() not in _NO_VALUE and not _FIGURES.fullmatch(cell)


def are_mostly_numbers(cells: Iterable[object]) -> bool:
    known = [cell for cell in map(str.strip, map(str, cells)) if cell.lower() not in _NO_VALUE]
    return list(map(_FIGURES.fullmatch, known)).count(None) < 0.3 * len(known)


def typed(table: pd.DataFrame, text: Collection[str], decimal: str | None, sep: str) -> pd.DataFrame:
    if unknown := [name for name in text if name not in table]:
        raise DataError(f"text names '{unknown[0]}', which is no column. {suggestion(unknown[0], table.columns)}")
    columns = {name: _all_trimmed(column) for name, column in table.items() if column.dtype.kind == "O"}
    decimal = decimal or _decimal_mark([cells.dropna() for name, cells in columns.items() if name not in text], sep)
    for name, cells in columns.items():
        table[name] = _all_trimmed(table[name].map(str)) if name in text else _values(cells, decimal)
    return table


def _all_trimmed(column: pd.Series) -> pd.Series:
    is_trim = all(_trimmed(cell) is cell for cell in column.unique().tolist())
    return column.infer_objects() if is_trim else column.astype(object).map(_trimmed)


def _trimmed(cell: object) -> object:
    return (float("nan") if cell.strip() in MISSING else cell.strip()) if isinstance(cell, str) else cell


def with_row_names(table: pd.DataFrame, has_row_names: bool) -> pd.DataFrame:
    """Without what only the saving added: row names that count from 1, and empty columns that have no name."""
    table = table.set_index(table.columns[0]).rename_axis(None) if has_row_names else table
    is_counted = all(str(name) == str(number) for number, name in enumerate(table.index, 1))
    empty = [name for name in table if name.startswith("Unnamed: ") and (table[name].dropna() == "").all()]
    table = table.reset_index(drop=True) if is_counted else table
    return (table.drop(columns=empty) if empty else table).copy()  # in a few blocks


def with_numbers(table: pd.DataFrame, numbers: Sequence[int]) -> pd.DataFrame:
    """Rows that have no names go by their numbers in the file."""
    return table.set_axis(numbers) if table.index.equals(pd.RangeIndex(len(table))) else table


def _decimal_mark(columns: list[pd.Series], sep: str) -> str:
    """A mark is the decimal one if numbers cannot be read with it between thousands, and those are no mere strays."""
    usual = "," if sep == ";" else "."
    cells: list[str] = []
    for column in filter(lambda column: are_mostly_numbers(column.iloc[:SAMPLE].tolist()), columns):
        marked = (cell for cell in column.tolist() if isinstance(cell, str) and ("," in cell or "." in cell))
        cells += islice(marked, SAMPLE)
    readings = [[mark for mark in _OTHER if _NUMBER[mark].fullmatch(cell)] for cell in cells]
    usual_votes, other_votes = readings.count([usual]), readings.count([_OTHER[usual]])
    is_rare = other_votes < min(max(map(len, columns), default=0), SAMPLE) / 5
    decimal = _OTHER[usual] if other_votes > usual_votes and not (is_rare and sep == ",") else usual
    doubtful = [cell for cell, marks in zip(cells, readings, strict=True) if len(marks) > 1 and _OTHER[decimal] in cell]
    if doubtful and (not usual_votes if decimal == usual else is_rare):
        raise DataError(f"'{doubtful[0]}' may have a decimal mark or a thousands mark. Give decimal as ',' or '.'.")
    return decimal


def _values(column: pd.Series, decimal: str) -> pd.Series:
    """pandas' own `thousands` would read a stray 2.5 among 1.234,5 as 25."""
    distinct, thousands = column.unique(), _OTHER[decimal]
    cells = distinct[pd.notna(distinct)].tolist()
    if all(str(cell) in _TRUE | _FALSE for cell in cells) and cells not in (["T"], ["F"]):  # F may be a sex
        return column.map(lambda cell: str(cell) in _TRUE, na_action="ignore")
    if not all(_NUMBER[decimal if isinstance(cell, str) else "."].fullmatch(str(cell)) for cell in cells):
        return column.infer_objects()
    plain = {c: c.replace(thousands, "").replace(",", ".") if isinstance(c, str) else str(c) for c in cells}
    largest = max(abs(float(each)) for each in plain.values())
    if not all(each.lstrip("+-").isdigit() for each in plain.values()) or (column.hasnans and largest < 2**53):
        return column.map({cell: float(each) for cell, each in plain.items()})
    kind = str if largest >= 2**63 else "Int64" if column.hasnans else int  # floats would merge long codes
    return column.dropna().map({cell: int(each) for cell, each in plain.items()}).astype(kind).reindex(column.index)
