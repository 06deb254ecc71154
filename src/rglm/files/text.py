"""Delimited text, as R, spreadsheets and people save it."""

from __future__ import annotations

import bz2
import gzip
import io
import itertools
import lzma
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from rglm.errors import DataError, choose
from rglm.files.dialect import choose_dialect
from rglm.files.number_marks import number_marks, ungrouped
from rglm.files.tidying import MISSING, tidied

_SAMPLE_LINES = 500
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


def read_text(
    path: Path, sep: str | None, decimal: str | None, skip: int | None, encoding: str, text: Collection[str]
) -> pd.DataFrame:
    sep = {r"\t": "\t", r"\s+": " ", "": " "}.get(sep, sep) if sep is not None else None
    try:
        with _OPENERS.get(path.suffix.lower(), open)(path, "rt", encoding=encoding) as opened:
            file = opened if opened.seekable() else io.StringIO(opened.read())
            lines = list(itertools.islice(file, (skip or 0) + _SAMPLE_LINES))
            dialect = choose_dialect(["\n"] * (skip or 0) + lines[skip:], sep, may_have_title=skip is None)
            decimal, thousands = number_marks(dialect, decimal and choose("decimal", decimal, ".,"))
            file.seek(0)
            for _ in range(dialect.line):
                file.readline()
            table = pd.read_csv(
                file,
                sep=r"\s+" if dialect.sep == " " else dialect.sep,
                decimal=decimal,
                index_col=0 if dialect.has_row_names else False,
                dtype=dict.fromkeys(text, str) or None,
                na_values=MISSING,
                keep_default_na=False,
                skipinitialspace=True,
                low_memory=False,
                **dialect.quoting,
            )
    except UnicodeError as error:
        raise DataError(
            f"it is not {encoding.removesuffix('-sig').upper()} text. Save it as UTF-8, or give its encoding, "
            "such as cp1252 or utf-16."
        ) from error
    if thousands:
        table = table.apply(lambda column: column if column.name in text else ungrouped(column, thousands))
    return tidied(table, dialect, text)
