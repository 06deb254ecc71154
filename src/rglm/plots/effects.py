"""`plot` of means, contrasts and marginal effects."""

from __future__ import annotations

import math
import re
from typing import Any

import numpy as np
import pandas as pd

from rglm.errors import ArgumentError
from rglm.inference.effects.delta import DeltaTable, DoseTable
from rglm.inference.effects.displays import AllEffects, spaced
from rglm.inference.effects.effects_table import EffectsTable
from rglm.inference.effects.estimates import EmmGrid
from rglm.inference.effects.means import EmmList
from rglm.inference.effects.means_table import MeansTable
from rglm.inference.effects.quantities import COMPARISONS
from rglm.inference.effects.settings import Column, as_column
from rglm.inference.wald import wald_limits
from rglm.model.generic import serves
from rglm.model.protocols import Residuals
from rglm.model.result import fit_of
from rglm.plots.canvas import bins_of, means_by, panels_for, plain
from rglm.plots.curves import mean_title
from rglm.plots.intervals import colour_of, draw_along, draw_estimates, draw_rows, write_beneath
from rglm.plots.observed import Observed
from rglm.rlang.values import numbers

_CURVE_POINTS, _MOST_RESIDUALS = 100, 2_000


@serves("plot", EmmGrid, EmmList, MeansTable)
def _means(x: Any, *, ax: Any = None) -> Any:
    means = x.emmeans if isinstance(x, EmmList) else x
    table = means.confint() if isinstance(means, EmmGrid) else means
    if not (ends := [name for name in table if name.endswith("CL") and name[:5] in ("lower", "upper", "asymp")]):
        raise ArgumentError("This table has no intervals to draw. Plot its confint().")
    title = table.columns[list(table.columns).index("SE") - 1]
    labels = table.iloc[:, : list(table.columns).index(title)]
    ax = draw_estimates(
        ax, labels, table[[title, *ends]], title, {"estimate": 0, "ratio": 1, "odds.ratio": 1}.get(title)
    )
    write_beneath(ax, [table.separation])
    return ax


@serves("plot", EffectsTable)
def _marginal(x: EffectsTable, *, ax: Any = None) -> Any:
    labels, band = x[list(x.labels)], x[["estimate", "conf.low", "conf.high"]]
    if labels.duplicated().any() or (labels.empty and len(x) > 1):
        raise ArgumentError(
            "These rows have no labels to tell them apart. Plot an average, or use newdata=datagrid(...)."
        )
    if x.null is not None and "contrast" in labels:
        labels = labels.assign(contrast=labels["contrast"].map(_in_words))
    return draw_estimates(ax, labels, band, x.quantity.capitalize(), x.null)


def _in_words(contrast: str) -> str:
    """`b vs. a` for `ln(mean(b) / mean(a))`, since the axis says how they are compared."""
    spellings = {each for comparison in COMPARISONS.values() for each in (comparison.of_means, comparison.of_rows)}
    for spelling in sorted((each for each in spellings if "(" in each), key=len, reverse=True):
        if found := re.fullmatch(re.escape(spelling).replace(r"\{\}", "(.*)"), contrast):
            return " vs. ".join(found.groups())
    return re.sub(r"^mean\((.*)\)$", r"\1", contrast)


@serves("plot", DeltaTable, DoseTable)
def _functions(x: pd.DataFrame, *, ax: Any = None) -> Any:
    estimates, errors = x.iloc[:, :2].to_numpy().T
    limits = x.iloc[:, 2:4] if isinstance(x, DeltaTable) else wald_limits(estimates, errors, 0.95)
    band = pd.DataFrame(np.column_stack([estimates, limits]))
    return draw_rows(ax, pd.DataFrame({"": x.index.str.rstrip(":")}), band, x.columns[0])


@serves("plot", AllEffects)
def _panels(x: AllEffects, *, ax: Any = None) -> Any:
    model, size = x._model, (4.2, 4.2 if any(x._notes.values()) else 3.3)
    axes = panels_for(ax, len(x), math.ceil(math.sqrt(len(x))), size, "Give one for each term")
    for panel, (term, values) in zip(axes, x._values.items(), strict=True):
        order = sorted(
            values, key=lambda name: (bool(model.predictors[name].levels), name in x._chosen, -len(values[name]))
        )
        drawn, is_curve = {name: values[name] for name in order}, not model.predictors[order[0]].levels
        for name in (name for name in order if name not in x._chosen and not model.predictors[name].levels):
            drawn[name] = as_column(model, name, spaced(model, name, _CURVE_POINTS if name == order[0] else 3))
        table = x._table(drawn, is_response=not x._has_residuals)
        draw_along(panel, table.iloc[:, :-4], table[["fit", "lower", "upper"]], is_curve)
        if x._has_residuals:
            _draw_partial_residuals(panel, fit_of(model, "", Residuals), drawn, table["fit"].to_numpy(), is_curve)
        is_linked = x._has_residuals and model.family.link.name != "identity"
        panel.set(title=plain(term), ylabel=plain(mean_title(model) + f", {model.family.link.name} scale" * is_linked))
        write_beneath(panel, [x._notes.get(term, "")])
    return axes[0].figure


def _draw_partial_residuals(ax: Any, fit: Residuals, values: dict[str, Column], curves: Any, is_curve: bool) -> None:
    """Each row's working residual is added to the curve that is nearest to it. Their binned means should follow it."""
    observed, (focus, *others) = Observed.of(fit), values
    residuals, weights = observed.collect(
        lambda block: np.array([(r := fit.row_values(block)).working_residual, r.weight])
    )
    by_group, groups = curves.reshape(-1, len(values[focus])), observed.groups({name: values[name] for name in others})
    for number, curve in enumerate(by_group):
        rows, (colour, dodge) = np.flatnonzero((groups == number) & (weights > 0)), colour_of(number, len(by_group))
        if is_curve:
            x = numbers(observed.columns[focus])[rows]
            y = np.interp(x, numbers(values[focus]), curve, np.nan, np.nan)
            bins = bins_of(x, math.ceil(len(x) ** (1 / 3))) if len(rows) else rows
        else:
            bins = observed.groups({focus: values[focus]})[rows]
            x, y = bins + dodge + np.random.default_rng(0).uniform(-0.08, 0.08, len(rows)), curve[bins]
        y, some = y + residuals[rows], slice(None, None, len(rows) // _MOST_RESIDUALS + 1)
        ax.scatter(observed.on_axis(focus, x[some], is_curve), y[some], s=7, color=colour, alpha=0.35, linewidths=0)
        if is_curve and len(rows) >= 30:
            _, centres, means = means_by(bins, weights[rows], x, y)
            ax.plot(observed.on_axis(focus, centres, True), means, "--", color=colour, linewidth=1)
