"""A table of means or contrasts, which prints as emmeans' does."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rglm.data.columns import label_for
from rglm.printing.layout import Cells, align
from rglm.printing.numbers import format_numbers, rounded, significant, zap_small
from rglm.printing.tables import TestTable


class MeansTable(TestTable):
    """A DataFrame that prints in a panel for each combination of `by`, above its notes."""

    _metadata = [*TestTable._metadata, "by", "notes", "separation"]  # noqa: RUF012  (pandas' own hook)
    by: Sequence[str] = ()
    notes: Sequence[str] = ()
    separation: str = ""

    def _parts(self) -> Sequence[str | Cells]:
        if "SE" not in self:
            return [pd.DataFrame(self).to_string()]
        first = list(self.columns).index("SE") - 1
        digits = _digits_needed(self.iloc[:, first].to_numpy(), self["SE"].to_numpy())
        texts = {name: _label_texts(column, digits) for name, column in self.iloc[:, :first].items()}
        texts |= {name: _number_texts(name, column, digits) for name, column in self.iloc[:, first:].items()}
        estimate = self.columns[first]
        texts[estimate] = ["nonEst" if text == "NA" else text for text in texts[estimate]]
        lefts = [name for name, column in self.iloc[:, :first].items() if column.dtype.kind not in "iufb"]
        padded: dict[str, list[str]] = {}
        for name, cells in texts.items():
            heading, *own = align([name, *cells], left=name in lefts)
            padded |= {} if name in self.by else {heading: own}
        titles = [", ".join(f"{name} = {texts[name][row]}" for name in self.by) for row in range(len(self))]
        parts: list[str | Cells] = list(filter(None, [self.heading]))
        for title, rows in pd.Series(range(len(self))).groupby(titles, sort=False):
            panel = Cells([""] * len(rows), {name: [own[row] for row in rows] for name, own in padded.items()})
            parts += [f"{title}:", panel, ""] if self.by else [panel, ""]
        notes = [*self.notes, *textwrap.wrap(self.separation, 80)]
        return [*parts, "\n".join(f"{note} " for note in notes)] if notes else parts[:-1]


def _digits_needed(estimates: Any, errors: Any) -> int:
    """At least three, and enough to tell each estimate from its limits."""
    with np.errstate(all="ignore"):
        digits = 1 - np.floor(np.log10(4 * errors / (np.abs(estimates) + 2 * errors)))
    return int(min(digits[np.isfinite(digits)].max(initial=3), 7))


def _label_texts(column: pd.Series, digits: int) -> list[str]:
    if column.dtype.kind in "iuf":
        return align(format_numbers(column, digits))
    texts = [label_for(value) for value in column]
    return align(texts) if column.dtype.kind == "b" else texts


def _number_texts(name: str, column: pd.Series, digits: int) -> list[str]:
    if name == "p.value":
        return ["NA" if math.isnan(p) else "<0.0001" if p < 1e-4 else f"{p:.4f}" for p in column]
    if name in ("t.ratio", "z.ratio"):
        return ["NA" if math.isnan(value) else f"{value + 0.0:.3f}" for value in rounded(column, 3)]
    if name == "SE":
        return format_numbers(zap_small([significant(value, 3) for value in column], 7), digits)
    finite = np.isfinite(column)
    values = column.mask(finite, pd.Series(zap_small(column[finite], 7), column.index[finite], float))
    return format_numbers(rounded(column, 2) if name == "df" else values, digits)
