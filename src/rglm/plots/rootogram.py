"""The counts that were seen against those expected. Kleiber and Zeileis (2016), The American Statistician 70, 296."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public, refuse_idle
from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.errors import check_number, choose, warn
from rglm.inference.comparable import fit_of_counts
from rglm.model.result import Result
from rglm.plots.canvas import BLUE, GREY, axes_for, plain

_USUAL_LARGEST, _LARGEST = 100, 10_000


@public
def rootogram(
    fit: Result,
    style: str = "hanging",
    scale: str = "sqrt",
    max: int | None = None,
    plot: bool = True,
    *,
    ax: Any = None,
) -> Any:
    """Draw how often each count occurs against how often the model expects it. In R: `countreg::rootogram`.

    Args:
        fit: A model of counts. Any random effects are held at their estimates.
        style: `"hanging"` bars end at 0 if the model fits. `"standing"` ones start there, and `"suspended"` ones show
            only the difference.
        scale: `"sqrt"` or `"raw"`.
        max: The largest count to show. By default it is the largest seen, up to 100.
        plot: If false, give the table and draw nothing.
        ax: Matplotlib axes to draw on.

    Returns:
        The axes, or a table of `observed` and `expected`.

    Examples:
        >>> rootogram(glm("ftv ~ age", poisson, births), max=2, plot=False).round(1)
           observed  expected
        0     100.0      87.5
        1      47.0      65.5
        2      30.0      26.2
    """
    model, style = fit_of_counts(fit, "rootogram"), choose("style", style, ("hanging", "standing", "suspended"))
    is_root = choose("scale", scale, ("sqrt", "raw")) == "sqrt"
    refuse_idle("without a plot", ax=ax is not None and not plot, style=style != "hanging" and not plot)
    if max is None:
        seen = model.source.reduce(lambda block: (block.y * (block.prior_weights > 0)).max(initial=0), np.maximum)
        max = int(min(seen, _USUAL_LARGEST))
        if seen > max:
            warn(f"The counts go up to {seen:,.0f}, and those over {max} are not shown. Choose the largest with max=.")
    check_number("max", max, 0, _LARGEST)
    counts, log_densities = np.arange(max + 1), model.log_densities

    def frequencies(block: Block) -> Array:
        chances = (np.exp(log_densities(replace(block, y=np.full(len(block), 1.0 * k)))) for k in counts)
        weights = block.prior_weights
        return np.array(
            [(weights @ (block.y == k), np.nansum(weights * p)) for k, p in zip(counts, chances, strict=True)]
        )

    table = pd.DataFrame(model.source.reduce(frequencies), counts, ["observed", "expected"])
    if not plot:
        return table
    (observed, expected), ax = (table ** (0.5 if is_root else 1)).to_numpy().T, axes_for(ax)
    heights, bottoms = {"hanging": (observed, expected - observed), "standing": (observed, 0)}.get(
        style, (expected - observed, 0)
    )
    ax.bar(counts, heights, 0.9, bottoms, color="0.85", edgecolor=GREY, linewidth=0.5)
    ax.plot(counts, expected, "o-", color=BLUE, markersize=4 if max <= 40 else 0)
    ax.use_sticky_edges = style == "standing"  # or the lowest bar would seem to be cut off
    ax.axhline(0, color="black", linewidth=0.8)
    ax.xaxis.get_major_locator().set_params(integer=True)
    ax.set(
        xlabel=plain(model.design.terms.response_text), ylabel="Square root of frequency" if is_root else "Frequency"
    )
    return ax
