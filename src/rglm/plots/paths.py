"""Penalised fits: the coefficients along the path, and the cross-validated loss."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.plots.canvas import COLOURS, GREY, ORANGE, axes_for, plain

_MOST_LINES, _MOST_COUNTS = 500, 8


def draw_path(ax: Any, title: str, across: Array, path: Array, names: Sequence[str]) -> Any:
    """Only the largest coefficients have a colour of their own and, given names, a place in the legend."""
    ax, sizes = axes_for(ax), np.abs(path).max(axis=0)
    ax.axhline(0, color=GREY, linewidth=0.5)
    for rank, column in enumerate(np.argsort(-sizes)[: min(np.count_nonzero(sizes), _MOST_LINES)]):
        style = {"color": COLOURS[rank], "zorder": 3} if rank < len(COLOURS) else {"color": "0.75", "linewidth": 0.7}
        label = plain(names[column]) if names and rank < len(COLOURS) else None
        ax.plot(across, path[:, column], label=label, marker="o" if len(path) == 1 else None, **style)
    if names and sizes.any():
        ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    ax.set(xlabel=title, ylabel="Coefficients")
    return _with_counts(ax, across, np.count_nonzero(path, axis=1))


def draw_validation(
    ax: Any, across: Array, loss: Array, error: Array, counts: Array, title: str, chosen: Mapping[Any, int]
) -> Any:
    ax = axes_for(ax)
    ax.errorbar(across, loss, error, fmt="o", color=ORANGE, markersize=3, ecolor="0.7", elinewidth=0.8, capsize=2)
    for (name, place), style in zip(chosen.items(), ("--", ":"), strict=True):
        ax.axvline(across[place], color="0.3", linestyle=style, linewidth=1, label=f"lambda.{name}")
    ax.legend()
    ax.set(xlabel="-Log(λ)", ylabel=title)
    return _with_counts(ax, across, counts)


def _with_counts(ax: Any, across: Array, counts: Array) -> Any:
    """The number of coefficients that are not zero, along the top."""
    shown = np.flatnonzero(np.isfinite(across))
    if len(shown):
        marks = np.linspace(across[shown].min(), across[shown].max(), _MOST_COUNTS)
        shown = np.unique(shown[np.abs(across[shown] - marks[:, None]).argmin(axis=1)])
    top = ax.secondary_xaxis("top")
    top.set_xticks(across[shown], [str(count) for count in counts[shown]])
    top.set_xlabel("Nonzero coefficients")
    return ax
