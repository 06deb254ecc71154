"""Plots of how well a model predicts."""

from __future__ import annotations

import textwrap
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from rglm.arguments import public, refuse_idle
from rglm.arrays import Array
from rglm.errors import check_number, choose
from rglm.inference.performance.calibration_curve import Spread, calibration_curve
from rglm.inference.performance.lift import lift
from rglm.inference.performance.outcomes import is_rate, judged
from rglm.inference.performance.roc import as_curve
from rglm.inference.performance.roc_curve import Roc
from rglm.model.generic import serves
from rglm.model.result import Result, check_has_independent_rows, is_fit, model_of
from rglm.plots.canvas import BLUE, GREY, ORANGE, axes_for, plain

_STRIP = 0.16  # the height of the histograms, as a share of the plot's
_KEY_WIDTH = 32
_NAMES: WeakKeyDictionary[Any, str] = WeakKeyDictionary()  # of the ROC curves, for when another joins them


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
def plot_roc(
    fit: Result | Roc, newdata: Any = None, *, label: str | None = None, weights: Any = None, ax: Any = None
) -> Any:
    """Draw the ROC curve, with its area. In R: `plot(pROC::roc(...))`.

    Args:
        fit: A binomial fit, or a curve from `roc`.
        newdata: Other rows, with their response.
        label: The curve's name in the key. Among several curves, the default is the formula or the score's name.
        weights: The new rows' weights, as in `roc`.
        ax: Axes to draw on, which may hold another curve.

    Returns:
        The axes.

    Examples:
        >>> plot_roc(fit).get_title()
        'ROC curve'
    """
    curve = as_curve(fit, newdata, **({} if weights is None else {"weights": weights}))
    area = f"AUC {curve.auc:.3f}"
    named = plain(f"{textwrap.fill(curve._name if label is None else str(label), _KEY_WIDTH)}: {area}")
    ax = _rising_curve(ax, 1 - curve.specificities, curve.sensitivities, area if label is None else named)
    _NAMES[ax.lines[-1]] = named
    curves = [line for line in ax.lines if line in _NAMES]
    for line in curves if len(curves) > 1 else ():
        if line.get_label().startswith("AUC "):  # or the user has named it since
            line.set_label(_NAMES[line])
    ax.legend(loc="lower right", frameon=False)
    ax.set(xlabel="1 - specificity", ylabel="Sensitivity", title="ROC curve")
    return ax


@serves("plot", Roc)
def _plot_curve(curve: Roc, *, label: str | None = None, ax: Any = None) -> Any:
    return plot_roc(curve, label=label, ax=ax)


@public
def plot_lift(
    fit: Any,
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
def plot_calibration(
    fit: Any, newdata: Any = None, g: int = 10, *, weights: Any = None, offset: Any = None, ax: Any = None
) -> Any:
    """Draw observed against predicted means, in groups and as a smooth curve. In R: `rms::val.prob`.

    Both have 95% intervals, and the spread of the predictions is below them. Counts with an exposure show as rates.

    Args:
        fit: A fitted model. The arguments that are not listed are those of `calibration`.
        g: The number of groups.
        ax: Axes to draw on.

    Returns:
        The axes.

    Examples:
        >>> plot_calibration(fit).get_title()
        'Calibration'
    """
    check_number("g", g, least=1)
    if is_fit(fit):
        check_has_independent_rows("plot_calibration", model_of(fit))
    model, rows = judged(fit, newdata, "A calibration plot", weights, offset)
    groups, curve, spread = calibration_curve(model, rows, g)
    ax, shown = axes_for(ax, (5, 5.4)), np.append(spread.edges, groups)
    least, most = shown[np.isfinite(shown)].min(), shown[np.isfinite(shown)].max()
    margin = 0.04 * (most - least or abs(most) or 1)
    least, most = np.clip([least - margin, most + margin], *model.family.mu_range)
    ax.plot([least, most], [least, most], ":", color=GREY, label="Ideal")
    if curve is not None:
        low, high = curve.low.clip(least), curve.high.clip(least)
        ax.fill_between(curve.predicted, low, high, color=ORANGE, alpha=0.18, linewidth=0)
        ax.plot(curve.predicted, curve.observed.where(curve.observed >= least), color=ORANGE, label="Smooth")
    ax.vlines(groups.predicted, groups.low, groups.high, color=BLUE, linewidth=0.9)
    ax.plot(groups.predicted, groups.observed, "o", color=BLUE, markersize=4.5, label="Groups")
    strip, room = _STRIP * (most - least), 0.02 * (most - least)
    ax.set(xlim=(least - room, most + room), ylim=(least - strip - 2 * room, most + room), aspect="equal")
    ax.set_yticks([tick for tick in ax.get_yticks() if least - room / 100 <= tick <= most + room])
    _draw_spread(ax, spread, least - strip - room, strip - room)
    ax.legend(loc="upper left", frameon=False)
    noun = "rate" if is_rate(model.family) and model.design.recipe.offsets else "mean"
    x, y = ("probability", "proportion") if model.family.is_proportion else (noun, noun)
    ax.set(xlabel=f"Predicted {x}", ylabel=f"Observed {y}", title="Calibration")
    return ax


def _draw_spread(ax: Any, spread: Spread, bottom: float, height: float) -> None:
    """Histograms under the plot. For proportions, that of the events stands on that of the others."""
    height /= len(spread.counts)
    base = bottom + height * (len(spread.counts) - 1)
    for (name, counts), side in zip(spread.counts.items(), (1, -1), strict=False):
        tops = base + side * height * counts / (counts.max() or 1)
        ax.stairs(tops, spread.edges, baseline=base, fill=True, color=GREY, alpha=0.6 + 0.25 * side, linewidth=0)
        place = {"transform": ax.get_yaxis_transform(), "ha": "right", "va": "center"}
        ax.text(-0.015, base + side * height / 2, name, size="x-small", color="0.35", **place)
