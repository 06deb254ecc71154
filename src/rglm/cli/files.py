"""Reading the command's files so that a message points to what a person sees in them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from rglm.data.files.cells import with_numbers
from rglm.data.files.reading import read_file, sheets_of
from rglm.errors import RglmError, listing


def read_numbered(path: Path, given: dict[str, Any], offered: dict[str, Any]) -> pd.DataFrame:
    table = read_file(path, given, offered | {"form": "numbered"})
    return with_numbers(table, range(1, len(table) + 1))  # for the formats that have no header row


@contextmanager
def naming_sheets(file: str, chosen: str | None, option: str) -> Iterator[None]:
    """A column or a table that is not found may be on another sheet."""
    try:
        yield
    except RglmError as error:
        is_absent = "no column" in str(error) or str(error).startswith("Cannot read")
        if is_absent and chosen is None and len(sheets := sheets_of(Path(file))) > 1:
            hint = f"The sheet '{sheets[0]}' was read. With {option}, choose from {listing(sheets[1:], 30)}."
            raise type(error)(f"{error} {hint}") from error
        raise
