"""Choosing the separator, the header line and the decimal mark of a text file, from its first lines."""

from __future__ import annotations

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from rglm.errors import DataError

Row = tuple[int, list[str]]  # the index of its first line, and its cells
SEPARATORS = ("\t", ";", "|", ",", " ")
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(?<![.,])([eE][-+]?\d+)?")
_NO_VALUE = {"", "na", "n/a", "nan", "null", "?", "-", ".", "#n/a", "inf", "-inf"}
_GROUPED = {mark: re.compile(rf"[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\{other}\d+)?") for mark, other in (",.", ".,")}


class Dialect(NamedTuple):
    sep: str
    header: Row
    body: list[Row]
    width: int
    decimal: str = "."
    thousands: str | None = None

    @property
    def has_row_names(self) -> bool:
        """`write.table` gives the row names no heading, and `write.csv` an empty one."""
        names = self.header[1]
        return (len(names) < self.width and any(cells[-1] for _, cells in self.body)) or (
            not names[0] and any(cells[0] for _, cells in self.body)
        )


def choose_dialect(lines: Sequence[str], sep: str | None, decimal: str | None, has_title: bool) -> Dialect:
    """The right separator is the one that makes a header and the most numbers."""
    readings = [
        read for mark in ([sep] if sep else SEPARATORS) if (read := _reading(_rows(lines, mark), mark, has_title))
    ]
    if not readings:
        raise DataError("no table with a header line was found. Give the columns names, and every row as many cells.")
    dialect = max(readings, key=lambda read: (_share_of_numbers(read.body), len(read.header[1]) == read.width > 1))
    check_table(dialect, has_title)
    return dialect._replace(**_number_marks(dialect, decimal))


def _rows(lines: Sequence[str], sep: str) -> list[Row]:
    cleaned = [line.replace("\t", " ").strip() + "\n" for line in lines] if sep == " " else lines
    reader, rows, first = csv.reader(cleaned, delimiter=sep, skipinitialspace=True), [], 0
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                rows.append((first, [cell.strip() for cell in cells]))
            first = reader.line_num
    except csv.Error:
        return []
    return rows


def sheet_dialect(rows: list[Row], has_title: bool) -> Dialect:
    dialect = _reading(rows, "\t", has_title)
    if dialect is None:
        raise DataError("no table with a header row was found.")
    check_table(dialect, has_title)
    return dialect


def _reading(rows: list[Row], sep: str, has_title: bool) -> Dialect | None:
    """The header is the first line that names every column in use."""
    if not rows:
        return None
    later = [cells for _, cells in rows[len(rows) // 2 :]]
    width = Counter(map(len, reversed(later))).most_common(1)[0][0]
    used = {place for cells in later if len(cells) == width for place, cell in enumerate(cells) if cell}
    for position, (line, cells) in enumerate(rows[: 50 if has_title else 1]):
        named = {place for place, cell in enumerate(cells) if cell}
        is_full = len(cells) >= width and used - {0} <= named and (len(named) > 1 or len(used) < 3)
        is_full = is_full or (len(cells) == width - 1 and used <= named)  # the rows end in a separator
        lacks_first = len(cells) == width - 1 == len(named)
        dialect = Dialect(sep, (line, cells), rows[position + 1 :], max(width, len(cells)))
        if (is_full or lacks_first) and not (has_title and _is_title(dialect, is_full)):
            return dialect
    return None


def _is_title(dialect: Dialect, is_full: bool) -> bool:
    """A line with the shape of a header is a title if a better header follows it."""
    if not _second_header(dialect):
        return False
    (line, cells), (next_line, _) = dialect.header, dialect.body[0]
    return not is_full or next_line > line + 1 or not all(cells) or len(cells) != len(dialect.body[0][1])


def _numeric_columns(body: list[Row]) -> list[int]:
    kinds: dict[int, list[bool]] = {}
    for _, cells in body[:100]:
        for place, cell in enumerate(cells):
            if cell.lower() not in _NO_VALUE:
                kinds.setdefault(place, []).append(bool(_NUMBER.fullmatch(cell)))
    return [place for place, found in kinds.items() if sum(found) > 0.8 * len(found)]


def _second_header(dialect: Dialect) -> bool:
    numeric = _numeric_columns(dialect.body[1:])
    if not numeric:
        return False
    cells = dialect.body[0][1]
    if len(cells) == len(dialect.body[1][1]) - 1:
        cells = ["row", *cells]
    words = [cells[p] for p in numeric if p < len(cells) and (p or cells[p])]
    return bool(words) and all(cell.lower() not in _NO_VALUE and not _NUMBER.fullmatch(cell) for cell in words)


def check_table(dialect: Dialect, has_title: bool) -> None:
    line, names = dialect.header
    numeric = _numeric_columns(dialect.body)
    if has_title and _second_header(dialect) and len(numeric) > 1:
        raise DataError(
            f"lines {line + 1} and {dialect.body[0][0] + 1} both look like a header. Remove one, or give the "
            "number of lines above the header as skip."
        )
    if (
        has_title
        and numeric
        and len(names) == dialect.width
        and all(_NUMBER.fullmatch(names[p]) for p in numeric if p < len(names))
        and _looks_like_data(dialect)
    ):
        raise DataError(
            f"line {line + 1} holds numbers, so there seems to be no header. Add one, or give skip=0 if that is it."
        )
    for line, cells in dialect.body:
        if len(cells) != dialect.width and (any(cells[dialect.width :]) or len(cells) == 1 or dialect.sep == " "):
            raise DataError(
                f"line {line + 1} has {len(cells)} cells, but the table has {dialect.width}. Correct or remove it."
            )


def _looks_like_data(dialect: Dialect) -> bool:
    """Columns may be named by years, but then the other names do not recur in their own columns."""
    words = [(place, name) for place, name in enumerate(dialect.header[1]) if not _NUMBER.fullmatch(name)]
    return not words or any(name in cells[place : place + 1] for place, name in words for _, cells in dialect.body)


def _share_of_numbers(body: list[Row]) -> float:
    cells = [cell for _, row in body[:100] for cell in row if cell.lower() not in _NO_VALUE]
    return round(sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) / max(len(cells), 1), 2)


def _number_marks(dialect: Dialect, decimal: str | None) -> dict[str, str | None]:
    """A mark is the decimal one if some number cannot be read with it between thousands."""
    numeric = _numeric_columns(dialect.body)
    cells = [
        (line, row[p]) for line, row in dialect.body for p in numeric if p < len(row) and _NUMBER.fullmatch(row[p])
    ]
    having = {mark: [(line, cell) for line, cell in cells if mark in cell] for mark in ",."}
    decisive = {m: sum(c.count(m) == 1 and not _GROUPED[m].fullmatch(c) for _, c in having[m]) for m in ",."}
    if dialect.sep == "," and len(having[","]) < 0.2 * len(dialect.body):  # stray cells, for the model to name
        return (
            {"decimal": decimal or ".", "thousands": None}
            if decisive[","]
            else {"decimal": decimal or ".", "thousands": "," if having[","] and decisive["."] else None}
        )
    if decimal is None and any(decisive.values()):
        decimal = "," if decisive[","] > decisive["."] else "."
    elif decimal is None:
        doubtful = having["." if dialect.sep == ";" else ","]
        if doubtful and not any(cell.count(",") + cell.count(".") > 1 for _, cell in doubtful):
            line, cell = doubtful[0]
            raise DataError(
                f"'{cell}' on line {line + 1} could have a decimal mark or a thousands mark. Give decimal as ',' or '.'."
            )
        decimal = "," if dialect.sep == ";" else "."
    other = "." if decimal == "," else ","
    is_grouping = having[other] and all(_GROUPED[other].fullmatch(cell) for _, cell in having[other])
    return {"decimal": decimal, "thousands": other if is_grouping else None}
