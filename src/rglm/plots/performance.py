"""Plots of how well a model predicts."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import special

from rglm.arguments import public, refuse_idle
from rglm.arrays import Array
from rglm.errors import check_number, choose
from rglm.inference.classification import as_curve, calibration_groups, outcomes_in_memory
from rglm.inference.lift import lift
from rglm.inference.roc_curve import Roc
from rglm.model.result import Result, serves
from rglm.plots.canvas import BLUE, GREY, ORANGE, axes_for


def _unit_square(ax: Any) -> Any:
    ax = axes_for(ax, (4.8, 4.8))
    ax.plot([0, 1], [0, 1], ":", color=GREY)
    ax.set_aspect("equal")
    return ax


def _rising_curve(ax: Any, x: Array, y: Array, label: str) -> Any:
    """Points that are closer along the curve than a pixel add nothing."""
    along = np.rint(2000 * (x + y))
    shown = np.flatnonzero(np.diff(along, prepend=np.nan) + np.diff(along, append=np.nan))
    ax = _unit_square(ax)
    ax.plot(x[shown], y[shown], label=label)
    return ax


@public
def plot_roc(fit: Result | Roc, newdata: Any = None, *, ax: Any = None) -> Any:
    """Draw the ROC curve, with its area. In R: `plot(pROC::roc(...))`.

    Args:
        fit: A binomial fit, or a curve from `roc`.
        newdata: Other rows, with their response.
        ax: Axes to draw on, which may hold another curve.

    Returns:
        The axes.

    Examples:
        >>> plot_roc(fit).get_title()
        'ROC curve'
    """
    curve = as_curve(fit, newdata)
    ax = _rising_curve(ax, 1 - curve.specificities, curve.sensitivities, f"AUC {curve.auc:.3f}")
    ax.legend(loc="lower right", frameon=False)
    ax.set(xlabel="1 - specificity", ylabel="Sensitivity", title="ROC curve")
    return ax


@serves("plot", Roc)
def _plot_curve(curve: Roc, *, ax: Any = None) -> Any:
    return plot_roc(curve, ax=ax)


@public
def plot_lift(
    fit: Result,
    newdata: Any = None,
    g: int = 10,
    *,
    type: str = "lift",
    exposure: Any = None,
    weights: Any = None,
    offset: Any = None,
    ax: Any = None,
) -> Any:
    """Draw observed and predicted rates in groups of equal exposure, with the Gini index. In R: like `cplm::gini`.

    Args:
        fit: A fitted model. The arguments that are not listed are those of `lift`.
        type: `"lift"`, or `"lorenz"` for the curve from which the index comes.
        ax: Axes to draw on.

    Returns:
        The axes.

    Examples:
        >>> plot_lift(counts).get_title()
        'Lift'
    """
    is_lorenz = choose("type", type, ("lift", "lorenz")) == "lorenz"
    refuse_idle("on the Lorenz curve", g=is_lorenz and g != 10)
    lifted = lift(fit, newdata, g, exposure=exposure, weights=weights, offset=offset)
    table, gini = lifted.table, f"Gini {round(lifted.gini, 3) + 0:.3f}"
    if is_lorenz:
        ax = _rising_curve(ax, lifted.exposure_shares, lifted.response_shares, gini)
        ax.legend(loc="upper left", frameon=False)
        ax.set(xlabel="Share of the exposure, from the lowest predicted rate", ylabel="Share of the response")
        ax.set_title("Lorenz curve")
        return ax
    ax, shares = axes_for(ax), 100 * table.exposure / table.exposure.sum()
    middles = shares.cumsum() - shares / 2
    ax.bar(middles, table.observed, shares, color=BLUE, alpha=0.45, edgecolor="white", label="Observed")
    ax.plot(middles, table.predicted, "o-", color=ORANGE, markersize=4, label="Predicted")
    ax.axhline(shares @ table.observed / 100, color=GREY, linestyle=":", label="All rows")
    ax.legend(title=gini, loc="upper left", frameon=False)
    ax.set(
        xlabel="Per cent of the exposure, from the lowest predicted rate", ylabel="Rate", title="Lift", xlim=(0, 100)
    )
    ax.margins(y=0.15)
    return ax


@public
def plot_calibration(fit: Result, newdata: Any = None, g: int = 10, *, ax: Any = None) -> Any:
    """Draw observed against fitted probabilities, with 95% Jeffreys intervals. In R: `rms::val.prob`.

    Args:
        fit: A binomial fit.
        newdata: Other rows, with their response.
        g: The number of groups.
        ax: Axes to draw on.

    Returns:
        The axes.

    Examples:
        >>> plot_calibration(fit).get_title()
        'Calibration'
    """
    check_number("g", g, least=1)
    y, mu = outcomes_in_memory(fit, newdata, "A calibration plot")
    table = calibration_groups(y, mu, min(g, len(y)))
    sizes = table.y0 + table.y1
    low, high = (special.betaincinv(table.y1 + 0.5, table.y0 + 0.5, tail) for tail in (0.025, 0.975))
    ax = _unit_square(ax)
    ax.vlines(table.yhat1 / sizes, low, high, color=BLUE, linewidth=0.9)
    ax.plot(table.yhat1 / sizes, table.y1 / sizes, "o", color=BLUE, markersize=5)
    top = min(1.05 * max(high.max(), (table.yhat1 / sizes).max()), 1.02)
    ax.set(xlabel="Fitted probability", ylabel="Observed proportion", title="Calibration", xlim=(0, top), ylim=(0, top))
    return ax
