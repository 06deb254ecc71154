"""Choosing the separator and the header line of a table, from its first lines."""

from __future__ import annotations

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from rglm.errors import DataError

Row = tuple[int, list[str]]  # the index of its first line, and its cells
SEPARATORS = ("\t", ";", "|", ",", " ")
NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)(?<![.,])([eE][-+]?\d+)?")
_NO_VALUE = {"", "na", "n/a", "nan", "null", "?", "-", ".", "#n/a", "inf", "-inf"}
_SINGLE_QUOTED, _APOSTROPHE = re.compile(r"(?m)(^|[\t ,;])'[^'\n]* [^'\n]*'([\t ,;]|$)"), re.compile(r"\w'\w")
_ESCAPED_QUOTE, _OTHER_BACKSLASH = re.compile(r'\\"(?![,;\t\n"])[^"\n]*"'), re.compile(r'\\[^"]')
_MOST_TITLE_LINES, _TRIAL_LINES = 30, 70


@dataclass(frozen=True)
class Dialect:
    """One way to read the first lines."""

    sep: str
    line: int
    names: list[str]
    body: list[Row]
    width: int
    quoting: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def numeric(self) -> list[int]:
        """The columns of numbers, judged without the first row in case that is a second header."""
        found = defaultdict(list)
        for _, cells in self.body[1:30] or self.body:
            for place, cell in enumerate(cells[: self.width]):
                if cell.lower() not in _NO_VALUE:
                    found[place].append(bool(NUMBER.fullmatch(cell)))
        return [place for place, are_numbers in found.items() if sum(are_numbers) > 0.7 * len(are_numbers)]

    @cached_property
    def has_row_names(self) -> bool:
        """`write.table` gives the row names no heading, and `write.csv` an empty one."""
        if len(self.names) < self.width:
            return any(cells[-1] for _, cells in self.body)
        return not self.names[0] and any(cells[0] for _, cells in self.body)

    def heads_numbers(self, cells: list[str]) -> list[bool]:
        """For each column of numbers, whether this row has a word there, as a header would."""
        cells = ["row", *cells] if len(cells) == self.width - 1 else cells
        above = [cells[place] for place in self.numeric if place < len(cells) and (place or cells[0])]
        return [cell.lower() not in _NO_VALUE and not NUMBER.fullmatch(cell) for cell in above]

    @property
    def cannot_be_header(self) -> bool:
        """Row names are never repeated, and a header has no more names than there are columns."""
        if len(self.names) < self.width:
            return self.has_row_names and len({cells[0] for _, cells in self.body}) < len(self.body)
        return self.width > 1 and bool(self.body) and all(len(cells) == 1 for _, cells in self.body)

    @property
    def has_second_header(self) -> bool:
        return len(self.body) > 1 and all(words := self.heads_numbers(self.body[0][1])) and bool(words)

    @property
    def merit(self) -> tuple[bool | int, ...]:
        is_exact, is_regular = len(self.names) == self.width, all(len(cells) == self.width for _, cells in self.body)
        is_table = bool(self.numeric) and (self.line == 0 or any(self.heads_numbers(self.names)))
        return is_table, is_exact and self.width > 1, is_regular, is_exact, len(self.numeric)


def choose_dialect(lines: Sequence[str], sep: str | None, may_have_title: bool) -> Dialect:
    """The right separator makes columns of numbers, a name for each, and rows of one length."""
    quoting = _quoting("".join(lines))
    if sep is None:
        top = lines[: _TRIAL_LINES + lines.count("\n")]
        readings = (find_header(_split(top, mark, quoting), mark, may_have_title) for mark in SEPARATORS)
        best = max(filter(None, readings), key=lambda reading: reading.merit, default=None)
        sep = best.sep if best else ","
    dialect = checked(find_header(_split(lines, sep, quoting), sep, may_have_title), may_have_title)
    return replace(dialect, quoting=quoting)


def _quoting(text: str) -> dict[str, Any]:
    """`read.table` also takes single quotes, and `write.table` puts a backslash before a quote within a cell."""
    if '"' not in text:
        is_quoted = _SINGLE_QUOTED.search(text) and not _APOSTROPHE.search(text)
        return {"quotechar": "'"} if is_quoted else {}
    return {"escapechar": "\\"} if _ESCAPED_QUOTE.search(text) and not _OTHER_BACKSLASH.search(text) else {}


def _split(lines: Sequence[str], sep: str, quoting: Mapping[str, Any]) -> list[Row]:
    cleaned = [line.replace("\t", " ").strip() + "\n" for line in lines] if sep == " " else lines
    reader, rows, first = csv.reader(cleaned, delimiter=sep, skipinitialspace=True, **quoting), [], 0
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                rows.append((first, stripped))
            first = reader.line_num
    except csv.Error:
        return []
    return rows


def find_header(rows: list[Row], sep: str, may_have_title: bool) -> Dialect | None:
    """The header is the first line that names most of the columns, unless a better one follows it."""
    later = [cells for _, cells in rows[len(rows) // 2 :]]
    width = Counter(map(len, reversed(later))).most_common(1)[0][0] if rows else 0
    used = {place for cells in later[:30] for place, cell in enumerate(cells[:width]) if cell}
    for position, (line, names) in enumerate(rows[: _MOST_TITLE_LINES if may_have_title else 1]):
        named = sum(map(bool, names))
        names_most = 2 * named > len(used) or named == len(names) or (not names[0] and named == len(used) - 1)
        if len(names) < width - 1 or not names_most:
            continue
        dialect = Dialect(sep, line, names, rows[position + 1 :], max(width, len(names)))
        if may_have_title and dialect.cannot_be_header:
            continue
        if not (may_have_title and dialect.has_second_header):
            return dialect
        next_line, next_names = dialect.body[0]
        if next_line == line + 1 and named == len(names) == len(next_names):
            return dialect
    return None


def checked(dialect: Dialect | None, may_have_title: bool) -> Dialect:
    if dialect is None:
        raise DataError("no table with a header line was found. Give the columns names, and every row as many cells.")
    line, words = dialect.line + 1, dialect.heads_numbers(dialect.names)
    if may_have_title and dialect.has_second_header and len(dialect.numeric) > 1:
        raise DataError(
            f"lines {line} and {dialect.body[0][0] + 1} both look like a header. Remove one, or give the number of "
            "lines above the header as skip."
        )
    if may_have_title and words and not any(words) and _could_be_data(dialect):
        raise DataError(f"line {line} holds numbers, so there seems to be no header. Add one, or give skip={line - 1}.")
    for number, cells in dialect.body:
        if any(_has_rows_inside(cell, dialect) for cell in cells if "\n" in cell):
            raise DataError(f"a quote opened on line {number + 1} runs on into the next rows. Close it.")
        if len(cells) != dialect.width and (any(cells[dialect.width :]) or len(cells) == 1 or dialect.sep == " "):
            raise DataError(f"line {number + 1} has {len(cells)} cells, but the table has {dialect.width}. Correct it.")
    return dialect


def _could_be_data(dialect: Dialect) -> bool:
    """Columns may be named by years, but then the other names do not recur in their own columns."""
    words = [(place, name) for place, name in enumerate(dialect.names) if not NUMBER.fullmatch(name)]
    return not words or any(name in cells[place : place + 1] for place, name in words for _, cells in dialect.body)


def _has_rows_inside(cell: str, dialect: Dialect) -> bool:
    inner = cell.split("\n")[1:-1]
    return dialect.width > 1 and bool(inner) and all(line.count(dialect.sep) == dialect.width - 1 for line in inner)
