"""R's layouts for vectors, matrices and tables of tests."""

from __future__ import annotations

import math
import shutil
import sys
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.printing.numbers import format_numbers, format_p_values, rounded, zap_small

LEGEND = "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"
MOST_VALUES: ContextVar[int | None] = ContextVar("MOST_VALUES", default=None)  # of a vector, inside `screenful`
_STARS = ((0.001, "***"), (0.01, "**"), (0.05, "*"), (0.1, "."))
_ESTIMATES = ("Estimate", "Std. Error", "Adjusted SE", "edf")
_STATISTICS = ("z value", "t value", "F value", "F values", "F", "Cp", "Chisq", "Chi.sq")


@dataclass(frozen=True)
class Cells:
    """A table whose numbers are already text."""

    rows: Sequence[str]
    columns: Mapping[str, Sequence[str]]
    stars: Sequence[str] | None = None
    is_left: bool = False
    has_legend: bool = True
    omission: str = ""  # a line in place of what was left out

    def lines(self) -> list[str]:
        laid_out = [align(["", *self.rows], left=True)]
        laid_out += [align([heading, *cells], self.is_left) for heading, cells in self.columns.items()]
        if self.stars:
            laid_out.append(align(["", *self.stars], left=True))
        lines = [" ".join(row) for row in zip(*laid_out, strict=True)] + [self.omission] * bool(self.omission)
        return [*lines, "---", LEGEND] if self.stars and self.has_legend else lines


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def align(texts: Sequence[str], left: bool = False) -> list[str]:
    width = max(map(_width, texts), default=0)
    return [text + " " * (width - _width(text)) if left else " " * (width - _width(text)) + text for text in texts]


def named_vector(names: Sequence[str], cells: Sequence[str], wraps: bool = True, gap: int = 2) -> list[str]:
    """Names above values, in equal columns that may wrap at the edge of a terminal."""
    if (most := MOST_VALUES.get()) and len(names) > most:
        return [*named_vector(names[:most], cells[:most], wraps, gap), f" [ and {len(names) - most:,} more ]"]
    aligned = [text + " " * gap for text in align([*names, *cells])]
    top, bottom = aligned[: len(names)], aligned[len(names) :]
    wraps = wraps and bool(sys.stdout) and sys.stdout.isatty()
    across = max(1, shutil.get_terminal_size().columns // _width(top[0])) if wraps else len(names)
    return ["".join(row[first : first + across]) for first in range(0, len(names), across) for row in (top, bottom)]


def matrix_cells(table: pd.DataFrame, digits: int = 7, missing: str = "NA") -> Cells:
    """As R prints a data frame, with a format for each column."""

    def texts(values: pd.Series) -> list[str]:
        return format_numbers(values, digits, missing) if values.dtype.kind in "iuf" else list(values)

    return Cells(list(map(str, table.index)), {str(name): texts(values) for name, values in table.items()})


def triangle_cells(correlations: Array, decimals: int, rows: Sequence[str], columns: Sequence[str]) -> Cells:
    """Only what lies beneath the diagonal."""
    texts = [f"{value + 0.0:.{decimals}f}".replace("nan", "NaN") for value in correlations.round(decimals).ravel()]
    shown = np.where(np.tri(len(rows), k=-1), np.reshape(align(texts), correlations.shape), "")
    return Cells(rows[1:], dict(zip(columns[:-1], shown[1:].T.tolist(), strict=False)), is_left=True)


def test_cells(table: pd.DataFrame, digits: int, missing: str | Array = "NA") -> Cells:
    """Format estimates and tests, each column as its heading asks. Each row may have its own text for NaN."""
    columns = {str(name): values.astype(float).tolist() for name, values in table.items()}
    gaps = np.broadcast_to(missing, len(table)).tolist()
    test_digits = max(1, min(5, digits - 1))
    together = (*_ESTIMATES, "df") if "Estimate" in columns else _ESTIMATES
    texts = _estimate_texts({name: columns[name] for name in together if name in columns}, digits)
    p_column = next((name for name in columns if name.startswith(("Pr(", "p-value"))), None)
    for name, values in columns.items():
        if name in _STATISTICS:
            texts[name] = format_numbers(rounded(values, test_digits), digits)
        elif name not in texts and name != p_column:
            columns[name] = zap_small(values, digits)
            texts[name] = format_numbers(columns[name], digits)
    _show_vanished(texts, columns, max(1, digits - 1))
    stars = None
    if p_column:
        texts[p_column] = format_p_values(columns[p_column], test_digits)
        if any(p < 0.1 for p in columns[p_column]):
            stars = stars_of(columns[p_column])
    cells = {
        name: [gap if math.isnan(v) else text for v, text, gap in zip(values, texts[name], gaps, strict=True)]
        for name, values in columns.items()
    }
    return Cells(list(map(str, table.index)), cells, stars)


def stars_of(p_values: Iterable[float]) -> list[str]:
    return [next((mark for limit, mark in _STARS if p <= limit), " ") for p in p_values]


def _estimate_texts(columns: Mapping[str, Sequence[float]], digits: int) -> dict[str, list[str]]:
    """Estimates and standard errors share one format, with enough decimals for the smallest."""
    together = [value for values in columns.values() for value in values]
    smallest = min((abs(value) for value in together if value and math.isfinite(value)), default=1)
    decimals = max(1, digits - 1 - math.floor(math.log10(smallest)))
    texts = iter(align(format_numbers(rounded(together, decimals), digits)))
    return {name: [next(texts) for _ in values] for name, values in columns.items()}


def _show_vanished(texts: dict[str, list[str]], columns: Mapping[str, Sequence[float]], digits: int) -> None:
    """A value that rounding turned into zero is written again with its own digits."""
    vanished = [
        (name, row)
        for name, cells in texts.items()
        if name not in _STATISTICS
        for row, (value, text) in enumerate(zip(columns[name], cells, strict=True))
        if math.isfinite(value) and value != 0 and float(text) == 0
    ]
    for (name, row), text in zip(vanished, format_numbers([columns[n][r] for n, r in vanished], digits), strict=True):
        texts[name][row] = text
