"""Delimited text, in a layout that R, a spreadsheet or a person chose."""

import bz2
import csv
import gzip
import io
import lzma
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rglm.data.files.cells import MISSING, SAMPLE, are_mostly_numbers
from rglm.data.files.dialect import checked, find_header
from rglm.data.files.forms import Form, in_form
from rglm.data.files.totals import typed_without_totals
from rglm.errors import DataError

_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_EXACT = {"float_precision": "round_trip"} if re.match(r"2\.|3\.0\.", pd.__version__) else {}  # the default from 3.1
csv.field_size_limit(2**31 - 1)  # pandas reads a cell of any length, so the check of the rows must too


def read_text(
    file: Path, text: Any, form: Form, sep: str | None, decimal: str | None, skip: int | None, encoding: str | None
) -> pd.DataFrame:
    with _OPENERS.get(file.suffix.lower(), open)(file, "rt", encoding=encoding or "utf-8") as opened:
        lines = ["\n" if number < (skip or 0) else line.lstrip("\ufeff") for number, line in enumerate(opened)]
    quoting, top = _quoting("".join(lines)), lines[: SAMPLE + lines.count("\n")]
    seps = [{r"\t": "\t", r"\s+": " ", "": " "}.get(sep, sep)] if sep is not None else "\t;|, "
    readings = filter(None, (find_header(_rows(top, mark, quoting), mark, skip is None) for mark in seps))
    dialect = checked(max(readings, key=lambda each: each.merit('"' in "".join(top)), default=None), skip is None)
    sep, lacks_name = dialect.sep, dialect.lacks_name
    width = len(dialect.names) + lacks_name
    kept, verbatim = lines[dialect.line :], form == "verbatim"
    places: Sequence[int] = range(dialect.line + 1, len(lines) + 1)
    last = len(lines)
    if not _is_regular(kept, sep, width, quoting):
        rows = dict(_checked_rows(lines, dialect.line, sep, width, quoting))
        kept, places = list(rows.values()), list(rows)
        last = "".join(lines).rstrip("\n").count("\n") + 1 - sum(row.count("\n", 0, -1) for row in kept)
    content = "".join([f'""{sep}' * lacks_name, *kept]).encode()
    layout = {"sep": r"\s+" if sep == " " else sep, "usecols": range(width), "index_col": False, "low_memory": False}
    layout |= {"keep_default_na": False, "skipinitialspace": not verbatim or f'{sep} "'.encode() in content, **quoting}
    numbers = {"na_values": MISSING, "decimal": decimal or ("," if sep == ";" else "."), **_EXACT}
    names = pd.read_csv(io.BytesIO(content), nrows=0, **layout).columns if text else ()
    as_text = {name: object for name in names if name.strip() in text}
    table = None if verbatim else pd.read_csv(io.BytesIO(content), dtype=as_text or None, **layout, **numbers)
    if table is None or any(_is_misread(column) for name, column in table.items() if name not in as_text):
        table = pd.read_csv(io.BytesIO(content), dtype=object, **layout)
    if not verbatim:
        table = typed_without_totals(table.rename(columns=str.strip), text or (), decimal, sep)
    return in_form(table, form, dialect, places[1:], last)


def _is_misread(column: pd.Series) -> bool:
    """pandas types columns fastest, but knows only one mark, and makes floats of long codes if one is missing."""
    is_long = column.dtype.kind == "f" and bool((abs(column.to_numpy()) >= 2**53).any())
    return is_long or (column.dtype.kind == "O" and are_mostly_numbers(column.array.dropna()[:SAMPLE].tolist()))


def _quoting(text: str) -> dict[str, Any]:
    """`read.table` also takes single quotes, and `write.table` puts a backslash before a quote within a cell."""
    is_single = '"' not in text and re.search(r"'(?<=\s')[^'\n]* [^'\n]*'\s", text) and not re.search(r"\w'\w", text)
    is_escaped = re.search(r'\\"(?![,;\t\n"])[^"\n]*"', text) and not re.search(r'\\[^"]', text)
    return {"quotechar": "'" if is_single else '"', "escapechar": "\\" if is_escaped else None}


def _rows(lines: list[str], sep: str, quoting: dict[str, Any]) -> Iterator[tuple[int, list[str]]]:
    cleaned = (line.replace("\t", " ").strip() + "\n" for line in lines) if sep == " " else lines
    reader, first = csv.reader(cleaned, delimiter=sep, skipinitialspace=True, **quoting), 0
    for cells in reader:
        if "".join(cells).strip():
            yield first, cells
        first = reader.line_num


def _is_regular(lines: list[str], sep: str, width: int, quoting: dict[str, Any]) -> bool:
    """Whether each line is one whole row that is not blank, so that none needs a closer look."""
    text, marks = "".join(lines), "".join(filter(None, quoting.values()))
    if sep == " " or re.search(rf"\n(?:[^\S\n]|[{re.escape(sep + marks)}])*+(?:\n|(?<!\n)\Z)", text):
        return False
    if not any(mark in text for mark in marks):
        return all(line.count(sep) == width - 1 for line in lines)
    return Counter(map(len, csv.reader(lines, delimiter=sep, skipinitialspace=True, **quoting))) == {width: len(lines)}


def _checked_rows(
    lines: list[str], header: int, sep: str, width: int, quoting: dict[str, Any]
) -> Iterator[tuple[int, str]]:
    """Numbered, from the header on. A row may lack its last cells, as spreadsheets save it, unless spaces part them."""
    breaks = 0  # those within cells, which begin no row
    for first, cells in (row for row in _rows(lines, sep, quoting) if row[0] >= header):
        is_short = len(cells) < width and (len(cells) == 1 or sep == " ") and first > header
        if is_short or "".join(cells[width:]).strip():
            raise DataError(f"line {first + 1} has {len(cells)} cells, but the table has {width}. Correct it.")
        own = lines[first : first + 1 + "".join(cells).count("\n")]
        holds_rows = len(own) > 2 and width > 1 and all(line.count(sep) == width - 1 for line in own[1:-1])
        if holds_rows or (len(own) > 1 and not re.search(rf"""["']\s*({re.escape(sep)}|$)""", own[-1])):
            raise DataError(f"a quote opened on line {first + 1} runs on into the next rows. Close it.")
        yield first + 1 - breaks, "".join(own)
        breaks += len(own) - 1
