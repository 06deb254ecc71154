"""`read_table`, which picks the reader for a file."""

import inspect
import os
import tempfile
import zipfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from rglm.arguments import public
from rglm.data.files.other_programs import READSTAT, read_arrow, read_r, read_spss_or_sas, read_stata
from rglm.data.files.text import read_text
from rglm.data.files.workbook import read_workbook
from rglm.errors import ArgumentError, DataError, MissingExtraError, RglmWarning, listing, suggestion

_READERS: dict[str, Any] = dict.fromkeys([".parquet", ".pq", ".feather", ".arrow"], read_arrow)
_READERS |= {".dta": read_stata} | dict.fromkeys(READSTAT, read_spss_or_sas)
_READERS |= dict.fromkeys([".rds", ".rdata", ".rda"], read_r)
_READERS |= dict.fromkeys([".xlsx", ".xlsm", ".xls", ".ods"], read_workbook)
_ON_ENCODINGS = " Save it as UTF-8, or give its encoding, such as cp1252, or utf-16 for Excel's Unicode Text."


@public
def read_table(
    path: str | os.PathLike[str],
    *,
    sep: str | None = None,
    decimal: str | None = None,
    skip: int | None = None,
    encoding: str | None = None,
    name: str | None = None,
    text: Collection[str] = (),
) -> pd.DataFrame:
    """Read delimited text, Parquet, Feather, Excel, a file of R, Stata, SPSS or SAS, or a zip archive of one.

    In R: `read.table` and `read.csv`, `readRDS`, and the readers of haven and readxl.
    An ambiguous layout raises an error that names the argument to give, and so does an argument that does not apply.

    Args:
        path: The file. Its ending says which format it has.
        sep: The separator, with `" "` for any run of spaces.
        decimal: `"."` or `","`.
        skip: The number of lines above the header.
        encoding: That of a text file (by default UTF-8), or of an SPSS or SAS file.
        name: The sheet of a workbook, the data frame in an `.RData` file, or the file in a zip archive.
        text: Columns to keep as text, such as codes with leading zeros.

    Returns:
        A pandas DataFrame.

    Examples:
        >>> read_table("data/birthwt.csv").shape
        (189, 10)
    """
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"read_table takes the path of a file, but this is a {type(path).__name__}.")
    kept = (list(text) or None) if pd.api.types.is_list_like(text) else [text]
    given = {"sep": sep, "decimal": decimal, "skip": skip, "encoding": encoding, "name": name, "text": kept}
    return read_file(Path(path), given, {})


def read_file(path: Path, given: dict[str, Any], offered: dict[str, Any]) -> pd.DataFrame:
    """Arguments that are `given` must apply to the file's format, and those `offered` are used if they do."""
    if not (file := path.expanduser()).exists():
        hint = suggestion(file.name, (each.name for each in file.parent.glob("*")))
        raise DataError(f"There is no file '{path}'. {hint if hint.endswith('?') else 'Check the path.'}")
    try:
        return _read(file, {argument: value for argument, value in given.items() if value is not None}, offered)
    except (ArgumentError, MissingExtraError, MemoryError, RglmWarning):
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        reason = str(error).strip().removesuffix(".")
        remedy = _ON_ENCODINGS if isinstance(error, UnicodeError) else ""
        raise DataError(f"Cannot read '{path}': {reason}{'.' * (not reason.endswith('?'))}{remedy}") from error


def sheets_of(path: Path) -> list[str]:
    """None, unless it is a workbook that can be opened."""
    if _READERS.get(path.suffix.lower()) is read_workbook:
        with suppress(Exception), pd.ExcelFile(path.expanduser()) as workbook:
            return list(workbook.sheet_names)
    return []


def _read(file: Path, given: dict[str, Any], offered: dict[str, Any]) -> pd.DataFrame:
    if file.suffix.lower() == ".zip":
        with zipfile.ZipFile(file) as archive, tempfile.TemporaryDirectory() as folder:
            members = [each for each in archive.namelist() if each[-1] != "/" and "/." not in f"/{each}"]  # not hidden
            chosen = [given.pop("name")] if given.get("name") in members else members
            if len(chosen) != 1:
                raise DataError(f"the files that it holds are {listing(members) or 'none'}. Choose one by its name.")
            return _read(Path(archive.extract(chosen[0], folder)), given, offered)
    reader = read_arrow if file.is_dir() else _READERS.get(file.suffix.lower(), read_text)
    takes = list(inspect.signature(reader).parameters)[1:]
    if unused := [argument for argument in given if argument not in takes]:
        raise ArgumentError(f"{unused[0]} does not apply to a file such as '{file.name}'. Leave it out.")
    if given.get("decimal", ".") not in (".", ",") or not str(given.get("skip", 0)).isdigit():
        raise ArgumentError(f"decimal must be '.' or ',' and skip a count of lines, but the arguments are {given}.")
    return reader(file, *((offered | given).get(argument) for argument in takes))
