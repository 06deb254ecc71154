"""Each group's effect with its interval, in order of size."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rglm.errors import choose
from rglm.inference.wald import critical_value
from rglm.plots.canvas import BLUE, GREY, new_figure

_MOST_LABELS, _MOST_DRAWN = 50, 2000
Tables = Mapping[str, pd.DataFrame]


def draw_caterpillars(effects: Tables, errors: Tables | None, group: str | None, level: float) -> Any:
    groups, quantile = list(effects) if group is None else [choose("group", group, effects)], critical_value(level)
    heights = [
        1.2 + 0.17 * min(len(effects[name]), _MOST_LABELS) * (0.4 if len(effects[name]) > _MOST_LABELS else 1)
        for name in groups
    ]
    width = max(effects[name].shape[1] for name in groups)
    figure = new_figure((1 + 3.6 * width, sum(heights)))
    grid = figure.add_gridspec(len(groups), width, height_ratios=heights)
    for row, name in enumerate(groups):
        table = effects[name]
        # Evenly spaced ranks keep the shape of the curve, and both its ends.
        ranks = np.unique(np.linspace(0, len(table) - 1, _MOST_DRAWN).round().astype(int))
        order = np.argsort(table.iloc[:, 0].to_numpy(), kind="stable")[ranks]
        for column, term in enumerate(table.columns):
            ax, values = figure.add_subplot(grid[row, column]), table.iloc[order, column].to_numpy()
            is_few = len(table) <= _MOST_LABELS
            ax.axvline(0, linestyle=":", color=GREY)
            if errors:
                margins = quantile * errors[name].iloc[order, column].to_numpy()
                ax.hlines(
                    ranks, values - margins, values + margins, color=BLUE, linewidth=0.9, alpha=1 if is_few else 0.25
                )
            ax.plot(values, ranks, "o", color=BLUE, markersize=4 if is_few else 1.5)
            ax.set_yticks(
                ranks if is_few else [], table.index[order] if is_few and not column else [], parse_math=False
            )
            ax.set_title(term, size="medium", parse_math=False)
            ax.set_ylabel("" if column else name if is_few else f"{name}, {len(table):,} groups", parse_math=False)
    figure.supxlabel("Random effect" + f", with {100 * level:g}% interval" * bool(errors), size="medium")
    return figure
