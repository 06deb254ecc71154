"""Leaving out a last row of totals, which a fit would take for a far outlier."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from rglm.data.files.cells import typed
from rglm.errors import DataWarning, listing, warn

_LABEL = re.compile(r"((grand|overall) )?(totals?|sums?|totale|totaal|totaux|summe|gesamt)\s*:?", re.I)
_FEWEST_TERMS = 4  # so that a row with no label is not a sum by chance


def typed_without_totals(cells: pd.DataFrame, text: Collection[str], decimal: str | None, sep: str) -> pd.DataFrame:
    table = typed(cells.copy(deep=False), text, decimal, sep)
    if not (summed := _summed_columns(table)):
        return table
    warn(f"The last row holds the totals of {listing(summed, 5)}, so it is left out.", DataWarning)
    rest = cells.iloc[:-1].copy()
    for name, column in rest.items():  # a cell that the totals left empty has made floats of whole numbers
        if column.dtype.kind == "f" and pd.isna(cells[name].iloc[-1]) and (column % 1 == 0).all():
            rest[name] = column.astype(int)
    return typed(rest, text, decimal, sep)


def _summed_columns(table: pd.DataFrame) -> list[str]:
    """One will do beside a label such as Total. Without one, the row must hold two sums and nothing else."""
    if len(table) < 3:
        return []
    last = {name: cell for name, cell in table.iloc[-1].items() if pd.notna(cell)}
    is_labelled = any(isinstance(cell, str) and _LABEL.fullmatch(cell) for cell in last.values())
    summed = []
    for name, cell in last.items():
        if table[name].dtype.kind in "if" and _is_sum(cell, table[name].iloc[:-1], 2 if is_labelled else _FEWEST_TERMS):
            summed.append(name)
        elif not is_labelled:
            return []
    return summed if is_labelled or len(summed) > 1 else []


def _is_sum(total: float, column: pd.Series, fewest: int) -> bool:
    """The cells may have been rounded after they were added up."""
    terms = column.to_numpy(float, na_value=0)
    is_whole = total % 1 == 0 and not (terms % 1).any()
    is_near = abs(terms.sum() - total) < (0.5 if is_whole else 1e-3 * abs(total))
    return bool(is_near and np.count_nonzero(terms) >= fewest)
