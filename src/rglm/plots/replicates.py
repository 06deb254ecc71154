"""Histograms of a bootstrap's replicates."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.errors import LimitError
from rglm.inference.choice.bootstrap import Bootstrap
from rglm.model.generic import serves
from rglm.plots.canvas import BLUE, ORANGE, panels_for, plain

_MOST_PANELS, _ACROSS = 36, 3


@serves("plot", Bootstrap)
def plot_replicates(
    boot: Bootstrap, parm: str | Sequence[str] | None = None, level: float = 0.95, ci: str = "bca", *, ax: Any = None
) -> Any:
    """A panel for each statistic, with its value in the fit and its interval. In R: `hist` of a `Boot`."""
    limits = boot.confint(parm, level, ci)
    if not 0 < (count := len(limits)) <= _MOST_PANELS:
        raise LimitError(f"There are {count} statistics, and a figure holds 1 to {_MOST_PANELS}. Choose with parm=.")
    size = 4.8 if count == 1 else 3.2, 2.5 + 0.5 / math.ceil(count / _ACROSS)  # with room for the key
    axes = panels_for(ax, count, _ACROSS, size, "Choose panels with parm=")
    places = range(count) if parm is None else [list(boot.t0.index).index(name) for name in limits.index]
    for panel, place, ends in zip(axes, places, limits.to_numpy(), strict=True):
        _histogram(
            panel, boot.t.iloc[:, place].to_numpy(), boot.t0.iloc[place], ends, f"{100 * level:g}% {ci} interval"
        )
        panel.set_xlabel(plain(boot.t0.index[place]))
    if ax is None:
        axes[0].figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
    return axes[0].figure


def _histogram(ax: Any, replicates: Array, original: float, limits: Array, label: str) -> None:
    finite = replicates[np.isfinite(replicates)]
    ax.hist(finite, bins=min(math.isqrt(len(finite)) + 1, 40), color=BLUE, alpha=0.45)
    ax.axvline(original if math.isfinite(original) else math.nan, color="black", linestyle="--", label="Estimate")
    ends = np.where(np.isinf(limits), ax.get_xlim(), limits)  # an infinite limit runs to the edge
    ax.plot(ends, [0, 0], color=ORANGE, linewidth=4, solid_capstyle="butt", clip_on=False, zorder=3, label=label)
    ax.locator_params(nbins=4)
    ax.spines[["top", "right"]].set_visible(False)
    if hidden := len(replicates) - len(finite):
        ax.set_title(f"{hidden} infinite or missing", loc="right", size="small")
