"""Leaving out a last row of totals, which a fit would take for a far outlier."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from rglm.data.files.cells import typed
from rglm.errors import DataWarning, listing, warn

_LABEL = re.compile(r"((grand|overall) )?(totals?|sums?|totale|totaal|totaux|summe|gesamt)\b.*", re.I)
_FEWEST_TERMS = 4  # so that a row with no such label is not a sum by chance
_ROUNDED, _EXACT = 0.02, 1e-9  # as shares of a total. Published cells are rounded after they are added up
_MOST_FOOTNOTES = 10


def typed_without_totals(cells: pd.DataFrame, text: Collection[str], decimal: str | None, sep: str) -> pd.DataFrame:
    table, last = typed(cells.copy(deep=False), text, decimal, sep), len(cells) - 1
    while last > max(len(table) - _MOST_FOOTNOTES, 0) and list(map(type, table.iloc[last].dropna())) == [str]:
        last -= 1
    if last < 2 or not (summed := _summed_columns(table.iloc[: last + 1])):
        return table
    warn(f"The last row holds the totals of {listing(summed, 5)}, so it is left out.", DataWarning)
    rest = cells.iloc[:last].copy()
    for name, column in rest.items():  # cells that were empty only down there have made floats of whole numbers
        if column.dtype.kind == "f" and cells[name].hasnans and (column % 1 == 0).all():
            rest[name] = column.astype(int)
    return typed(rest, text, decimal, sep)


def _summed_columns(table: pd.DataFrame) -> list[str]:
    """One will do beside a label such as Total. Otherwise all the row's numbers, and at least two, must be sums."""
    last = table.iloc[-1].dropna().to_dict()
    numeric = [name for name in last if table[name].dtype.kind in "if"]
    labels = {name: cell for name, cell in last.items() if isinstance(cell, str) and _LABEL.fullmatch(cell)}
    if own := [cell for name, cell in labels.items() if table[name].eq(cell).sum() == 1]:  # a real level recurs
        summed = [name for name in numeric if _ends_in_sum(table[name], 2, _ROUNDED)]
        if not summed and own[0].lower().endswith("total"):
            warn(f"The last row is labelled '{own[0]}', but holds no sum of the others, so it is kept.", DataWarning)
        return summed
    if len(numeric) < 2 or not all(_ends_in_sum(table[name], _FEWEST_TERMS, _EXACT) for name in numeric):
        return []
    doubles = all(_ends_in_sum(table[name].iloc[:-1], 1, _EXACT) for name in numeric)  # as doses of 1, 1, 2, 4, 8 do
    return [] if doubles else numeric


def _ends_in_sum(column: pd.Series, fewest: int, tolerance: float) -> bool:
    values = column.to_numpy(float, na_value=0)
    terms, total = values[:-1], values[-1]
    return bool(abs(terms.sum() - total) < tolerance * abs(total) and np.count_nonzero(terms) >= fewest)
