"""A sheet of a workbook, as a person sees it."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from rglm.data.files.cells import SAMPLE
from rglm.data.files.dialect import checked, find_header
from rglm.data.files.forms import Form, in_form
from rglm.data.files.totals import typed_without_totals
from rglm.errors import DataError, DataWarning, import_extra, listing, suggestion, warn

_MERGED = re.compile(rb'mergeCell ref="([A-Z]+)(\d+):[A-Z]+(\d+)"')


def read_workbook(
    file: Path, text: list[str] | None, form: Form, decimal: str | None, skip: int | None, name: str | None
) -> pd.DataFrame:
    import_extra("openpyxl", "files")
    with pd.ExcelFile(file) as workbook:
        if name is not None and name not in workbook.sheet_names:
            raise DataError(f"there is no sheet '{name}'. {suggestion(name, workbook.sheet_names)}")
        top = pd.read_excel(workbook, name or 0, header=None, nrows=(skip or 0) + SAMPLE, dtype=str, na_filter=False)
        rows = [(line, cells) for line, *cells in top.fillna("").iloc[skip:].itertuples() if any(cells)]
        dialect = checked(find_header(rows, "\t", skip is None), may_have_title=skip is None)
        table = pd.read_excel(workbook, name or 0, header=dialect.line, dtype=object, na_filter=False)
        table = table[table.ne("").any(axis=1)]
        if workbook.engine == "openpyxl":
            sheet = workbook.book[name or workbook.sheet_names[0]]
            _fill_merged_cells(table := table.copy(), sheet, dialect.line + 2)
            _name_error_cells(table, sheet, dialect.line + 2, form)
    places = (table.index + dialect.line + 2).tolist()
    table = table.reset_index(drop=True).rename(columns=lambda label: str(label).strip())
    if form != "verbatim":
        text = [*(text or ()), *(label for label, column in table.items() if _holds_codes(column))]
        table = typed_without_totals(table, text, decimal, "\t")
    return in_form(table, form, dialect, places, max(places, default=0))


def _fill_merged_cells(table: pd.DataFrame, sheet: Any, first: int) -> None:
    """A label that spans several rows is stored only in the top one. The table's row 0 is the sheet's `first`."""
    # openpyxl lists merged ranges only if it builds every cell, even the empty ones.
    with sheet._get_source() as source:
        ranges = _MERGED.findall(source.read())
    if not ranges:
        return
    cells, number_of = table.to_numpy(copy=True), import_extra("openpyxl.utils", "files").column_index_from_string
    for letters, top, bottom in ranges:
        column = number_of(letters.decode()) - 1
        if int(top) - first in table.index and column < table.shape[1]:
            rows = table.index.slice_indexer(int(top) - first, int(bottom) - first)
            cells[rows, column] = cells[rows.start, column]
    table.iloc[:] = cells


def _name_error_cells(table: pd.DataFrame, sheet: Any, first: int, form: Form) -> None:
    """pandas makes them missing, as readxl does. Of these, only #N/A is meant to be."""
    if not table.isna().any(axis=None):
        return
    errors = [cell for row in sheet.iter_rows(min_row=first) for cell in row if cell.data_type == "e"]
    if form == "verbatim":
        for cell in errors:
            table.iat[table.index.get_loc(cell.row - first), cell.column - 1] = cell.value
    elif faults := [f"{cell.value} in {cell.coordinate}" for cell in errors if cell.value != "#N/A"]:
        warn(f"Cells that hold errors are read as missing: {listing(faults, 5, quote=False)}.", DataWarning)


def _holds_codes(column: pd.Series) -> bool:
    """Cells such as 007, or 1.1 beside 1.10, were stored as text to keep them from being numbers."""
    cells = pd.Series(list({cell.strip() for cell in column if isinstance(cell, str)}), dtype=str)
    return bool(cells.str.fullmatch(r"0\d+").any() or pd.to_numeric(cells, "coerce").dropna().duplicated().any())
