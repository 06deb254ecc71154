"""The forms in which a text file or a sheet is handed over."""

from collections.abc import Sequence
from typing import Literal

import pandas as pd

from rglm.data.files.cells import with_numbers, with_row_names
from rglm.data.files.dialect import Dialect

# For the command: values under the file's own row numbers, or every cell, heading and empty row as it was typed.
Form = Literal["numbered", "verbatim"] | None
FILLED_ROWS = "filled rows"  # in the attrs of a verbatim table, the positions of those that are not empty


def in_form(table: pd.DataFrame, form: Form, dialect: Dialect, places: Sequence[int], last: int) -> pd.DataFrame:
    """`places` are the rows' numbers in a spreadsheet, where the table ends at `last`."""
    if form != "verbatim":
        table = with_row_names(table, dialect.has_row_names)
        return with_numbers(table, places[: len(table)]) if form == "numbered" else table
    names = [".rownames", *dialect.names[not dialect.lacks_name :]] if dialect.has_row_names else dialect.names
    first, unnamed = dialect.line + 2, [""] * (table.shape[1] - len(names))
    filled = pd.Index(places, dtype=int) - first
    table = table.set_axis(filled).reindex(range(last - first + 1)).set_axis([*names, *unnamed], axis=1)
    table.attrs[FILLED_ROWS] = filled
    return table
