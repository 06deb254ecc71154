"""What the plots share: axes, labels that stay text, and binning that keeps a million rows legible."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.errors import ArgumentError, import_extra

BLUE, ORANGE, GREY = "#0072B2", "#D55E00", "0.55"
COLOURS = (BLUE, ORANGE, "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_GRID, _MOST_POINTS, _RUG_TICKS = 250, 5_000, 500


def new_figure(size: tuple[float, float]) -> Any:
    return import_extra("matplotlib.pyplot", "plot").figure(figsize=size, layout="constrained")


def axes_for(ax: Any, size: tuple[float, float] = (6.4, 4.4)) -> Any:
    if ax is not None and not isinstance(ax, import_extra("matplotlib.axes", "plot").Axes):
        raise ArgumentError(f"ax must be one of Matplotlib's Axes, but it is a {type(ax).__name__}.")
    return new_figure(size).add_subplot() if ax is None else ax


def panels_for(ax: Any, count: int, across: int, size: tuple[float, float], remedy: str) -> list[Any]:
    """The user's axes, or those of a new figure with so many `across`, and this `size` for each."""
    if ax is not None:
        if np.size(ax) != count:
            raise ArgumentError(f"There are {count} panels and {np.size(ax)} axes. {remedy}.")
        return list(map(axes_for, np.ravel(ax)))
    across = min(across, count)
    down = math.ceil(count / across)
    figure = new_figure((size[0] * across, size[1] * down))
    return [figure.add_subplot(down, across, place + 1) for place in range(count)]


def plain(text: str) -> str:
    """Matplotlib reads text between dollar signs as mathematics."""
    return text.replace("$", r"\$")


def scatter(ax: Any, x: Array, y: Array) -> None:
    """Of many points, draw one for each small cell that has any, darker where there are more. No outlier is lost."""
    is_finite = np.isfinite(x) & np.isfinite(y)
    x, y = x[is_finite], y[is_finite]
    if len(x) <= _MOST_POINTS:
        ax.scatter(x, y, s=16, facecolors="none", edgecolors=BLUE, linewidths=0.7, alpha=0.8)
        return
    column, row = (((v - v.min()) * (_GRID / (np.ptp(v) or 1))).astype(np.intp) for v in (x, y))
    cell = column * (_GRID + 1) + row
    counts, member = np.bincount(cell), np.zeros((_GRID + 1) ** 2, np.intp)
    member[cell] = np.arange(len(cell))
    shown = np.flatnonzero(counts)
    opacity = 0.25 + 0.75 * np.log(counts[shown]) / np.log(counts.max() + 1)
    ax.scatter(x[member[shown]], y[member[shown]], s=3, color=BLUE, alpha=opacity, linewidths=0, rasterized=True)


def draw_rug(ax: Any, values: Array, on_axis: Callable[[Array], Any] = np.asarray) -> None:
    ordered, ends = np.sort(values), ax.get_xlim()
    ticks = ordered[np.unique(np.linspace(0, len(ordered) - 1, _RUG_TICKS).round().astype(int))]
    ax.vlines(on_axis(ticks), 0, 0.02, "0.2", linewidth=0.5, alpha=0.5, transform=ax.get_xaxis_transform())
    ax.set_xlim(ends)


def bins_of(x: Array, count: int) -> Array:
    """Each value's bin, of about equal size. With few distinct values, each has its own."""
    sample = np.sort(x[:: len(x) // 50_000 + 1])
    distinct = np.unique(sample)
    edges = (
        distinct if len(distinct) <= count else np.unique(sample[np.arange(1, count + 1) * len(sample) // count - 1])
    )
    return np.searchsorted(edges[:-1], x)


def means_by(bins: Array, weights: Array | None, *values: Array) -> list[Array]:
    """The weight in each bin that has any, and then each variable's mean."""
    totals = np.bincount(bins, weights).astype(float)
    sums = [np.bincount(bins, v if weights is None else weights * v) for v in values]
    return [totals[totals > 0], *(total[totals > 0] / totals[totals > 0] for total in sums)]
