"""The picture of an event study."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.errors import ArgumentError
from rglm.inference.covariance import Covariance
from rglm.model.result import Result, model_of
from rglm.plots.canvas import GREY, axes_for, plain
from rglm.plots.intervals import draw_along
from rglm.report.broom import tidy


@public
def iplot(fit: Result, *, level: float = 0.95, vcov: Covariance = None, ax: Any = None) -> Any:
    """Draw the coefficients of the first `i()` term by level, with its first reference at 0. In R: `fixest::iplot`.

    Args:
        fit: A model with a term such as `i(year, treated, ref = 2003)`.
        level: The intervals' coverage.
        vcov: Another covariance, as in `coeftest`.
        ax: Axes to draw on.

    Returns:
        The axes.

    Examples:
        >>> iplot(feols("bwt ~ i(race, smoke, ref = 1) | race", births)).get_xlabel()
        'race'
    """
    design = model_of(fit).design
    if not (variable := next((each for each in design.variables if each and each.has_whole_names), None)):
        raise ArgumentError("iplot needs a term such as i(year, treated, ref = 2003). Use plot_coefficients.")
    levels, left_out = (design.facts["expression", variable.label, fact] for fact in ("levels", "reference"))
    table = tidy(fit, conf_int=True, conf_level=level, vcov=vcov).set_index("term")
    band = table[["estimate", "conf.low", "conf.high"]].reindex(variable.suffixes)
    band.index = pd.Index([each for each in levels if each not in left_out])
    band = band[np.isfinite(band["estimate"])]
    if band.empty:
        raise ArgumentError(f"{variable.label} has no finite coefficient of its own to draw. Use plot_coefficients.")
    band = band.reindex([each for each in levels if each in band.index or each in left_out[:1]], fill_value=0.0)
    ax, name = axes_for(ax), variable.suffixes[0].partition("::")[0]
    draw_along(ax, pd.DataFrame({name: band.index}), band, is_curve=False)
    ax.axhline(0, color=GREY, linestyle=":")
    for reference in left_out[:1]:
        ax.axvline(band.index.get_loc(reference), color=GREY, linestyle="--", linewidth=0.8)
    ax.set_ylabel(plain(f"Estimate, with {100 * level:g}% interval"))
    return ax
