"""Estimates with their intervals: as curves along a number, or as points."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from rglm.data.columns import label_for
from rglm.errors import LimitError, import_extra
from rglm.plots.canvas import BLUE, COLOURS, GREY, axes_for, plain
from rglm.printing.numbers import format_number

_MOST_ROWS, _MOST_CURVES, _MOST_DECADES = 300, 40, 7
_LETTERS_PER_INCH = 14  # of small text, with room for the layout to narrow the axes


def shown_as(value: Any) -> str:
    return format_number(value, 4) if isinstance(value, float) else label_for(value)


def in_days(values: pd.Series) -> pd.Series:
    """Matplotlib has no axis for durations."""
    return values / pd.Timedelta(days=1) if values.dtype.kind == "m" else values


def is_continuous(values: pd.Series) -> bool:
    return values.dtype.kind in "iufMm" and values.nunique() > 2


def colour_of(number: int, count: int) -> tuple[str, float]:
    """With how far to the side its points stand from their level."""
    return COLOURS[number % len(COLOURS)], 0.5 * ((number + 0.5) / count - 0.5)


def wrapped(ax: Any, notes: Iterable[str], letters: int | None = None) -> str:
    """By default to the width of the axes."""
    letters = letters or max(int(_LETTERS_PER_INCH * ax.bbox.width / ax.figure.dpi), 20)
    return plain("\n".join(textwrap.fill(note, letters) for note in notes))


def write_beneath(ax: Any, notes: Iterable[str], letters: int | None = None) -> None:
    if text := wrapped(ax, notes, letters):
        ax.annotate(text, (0.5, 0), (0, -4), ax.xaxis.label, "offset points", ha="center", va="top", size="small")


def ratio_axis(ax: Any, side: str) -> None:
    """A log scale with plain numbers on it."""
    ticker = import_extra("matplotlib.ticker", "plot")
    ax.set(**{f"{side}scale": "log"})
    axis = getattr(ax, f"{side}axis")
    decades = np.ptp(np.log10(axis.get_view_interval()))
    # Each of these puts a tick at 1, the ratio of no effect.
    if decades < math.log10(5):
        axis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10]))
    else:
        base = 10.0 ** math.ceil(decades / _MOST_DECADES)
        axis.set_major_locator(ticker.LogLocator(base, (1, 2, 5) if decades < 3 else (1,), numticks=99))
    axis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axis.set_minor_locator(ticker.NullLocator())


def draw_along(ax: Any, labels: pd.DataFrame, band: pd.DataFrame, is_curve: bool) -> None:
    """Against the first label, in a colour for each combination of the rest. `band` is the estimate and its limits."""
    x, others = in_days(labels.iloc[:, 0]), list(labels.columns[1:])
    names = np.array([", ".join(map(shown_as, row)) for row in labels[others].astype(object).to_numpy()])
    groups, (places, levels), handles = list(dict.fromkeys(names)), pd.factorize(x), []
    if len(groups) > _MOST_CURVES:
        raise LimitError(f"There would be {len(groups)} curves, and the limit is {_MOST_CURVES}. Choose fewer values.")
    for number, name in enumerate(groups):
        rows, (colour, dodge) = np.flatnonzero(names == name), colour_of(number, len(groups))
        rows = rows[np.argsort(x.to_numpy()[rows], kind="stable")] if is_curve else rows
        middle, low, high = band.iloc[rows].to_numpy().T
        if is_curve:
            ax.fill_between(x.iloc[rows], low, high, color=colour, alpha=0.18, linewidth=0)
            handles += ax.plot(x.iloc[rows], middle, color=colour)
        else:
            ax.vlines(places[rows] + dodge, low, high, color=colour)
            handles += ax.plot(places[rows] + dodge, middle, "s", color=colour, markersize=5)
    if not is_curve:
        step, texts = len(levels) // 40 + 1, [plain(shown_as(level)) for level in levels]
        ax.set_xticks(range(0, len(levels), step), texts[::step], rotation=90 * (sum(map(len, texts)) > 40))
        ax.set_xlim(-0.5, len(levels) - 0.5)
    if others:
        # Among points, the key's marks would pass for estimates.
        beside = {} if is_curve else {"loc": "upper left", "bbox_to_anchor": (1, 1)}
        ax.legend(handles, list(map(plain, groups)), title=plain(", ".join(others)), frameon=False, **beside)
    if is_curve and x.dtype.kind == "M":
        ax.xaxis.set_major_formatter(
            import_extra("matplotlib.dates", "plot").ConciseDateFormatter(ax.xaxis.get_major_locator(), x.dt.tz)
        )
    ax.set_xlabel(plain(str(labels.columns[0])) + ", in days" * (labels.dtypes.iloc[0].kind == "m"))


def draw_rows(ax: Any, labels: pd.DataFrame, band: pd.DataFrame, title: str, null: float | None = None) -> Any:
    """A line for each row, from the top down. A label that is a number has its column's name before it."""
    if len(band) > _MOST_ROWS:
        raise LimitError(f"There are {len(band):,} rows to draw, and the limit is {_MOST_ROWS}. Choose fewer.")
    ax = axes_for(ax, (6.4, 1.4 + 0.28 * len(band)))
    places = np.arange(len(band))
    middle, low, high = band.to_numpy().T
    texts = [
        [f"{name} = " * (column.dtype.kind in "iufb") + shown_as(v) for v in column] for name, column in labels.items()
    ]
    ax.hlines(places, low, high, color=BLUE)
    ax.plot(middle, places, "s", color=BLUE, markersize=5)
    for place in places[~np.isfinite(middle)]:
        ax.text(0.5, place, "no estimate", color=GREY, ha="center", va="center", transform=ax.get_yaxis_transform())
    for place in places[np.isfinite(middle) & np.isnan(low)]:
        ax.annotate("no interval", (middle[place], place), (6, 0), textcoords="offset points", color=GREY, va="center")
    if null is not None:
        ax.axvline(null, color=GREY, linestyle=":")
    if null == 1 and np.nanmin(low, initial=1) > 0:
        ratio_axis(ax, "x")
    ax.set_yticks(places, [plain(", ".join(row)) for row in zip(*texts, strict=True)] or [""] * len(band))
    ax.set(ylim=(len(band) - 0.5, -0.5), xlabel=plain(title))
    return ax


def draw_estimates(ax: Any, labels: pd.DataFrame, band: pd.DataFrame, title: str, null: float | None = None) -> Any:
    """As curves if some label is a number with several values."""
    along = next((name for name, column in labels.items() if is_continuous(column)), None)
    if along is None:
        return draw_rows(ax, labels, band, title, null)
    ax, others = axes_for(ax), [name for name, column in labels.items() if name != along and column.nunique() > 1]
    draw_along(ax, labels[[along, *others]], band, is_curve=True)
    if null is not None:
        ax.axhline(null, color=GREY, linestyle=":")
    ax.set_ylabel(plain(title))
    return ax
