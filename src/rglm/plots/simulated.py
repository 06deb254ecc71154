"""Plots of simulated residuals, which are uniform everywhere if the model is right."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.arrays import Array
from rglm.errors import DataError, DataWarning, LimitError, warn
from rglm.inference.checks.residual_tests import as_simulated, testDispersion, testUniformity
from rglm.inference.checks.simulated_residuals import SimulatedResiduals
from rglm.inference.performance.vectors import as_classes, for_kept_rows
from rglm.loading import special
from rglm.model.generic import serves
from rglm.plots.canvas import BLUE, COLOURS, GREY, ORANGE, axes_for, bins_of, means_by, panels_for, plain, scatter
from rglm.printing.numbers import format_p_values
from rglm.rlang.values import Factor, Logical, missing_in, numbers, taken

_QUARTILES = np.array([0.25, 0.5, 0.75])
_COLOURS = COLOURS[2], "black", COLOURS[3]
_NAMES = "Lower", "Median", "Upper"
_TIGHT = {"columnspacing": 1, "handlelength": 1.3, "handletextpad": 0.4, "borderaxespad": 0}
_MOST_LEVELS, _MOST_QUANTILES, _MOST_MARKED = 100, 1000, 5000
_FEW_VALUES = 8  # a number with no more values than this is drawn as a factor


@serves("plot", SimulatedResiduals)
def _plot(simulated: SimulatedResiduals, form: Any = None, rank: bool = True, *, ax: Any = None) -> Any:
    """Both panels, as a figure."""
    left, right = panels_for(ax, 2, 2, (4.8, 4.4), "For one, use plotQQunif or plotResiduals")
    plotResiduals(simulated, form, rank=rank, ax=right)
    return plotQQunif(simulated, ax=left).figure


@public
def plotQQunif(fit: Any, *, ax: Any = None) -> Any:
    """Draw the simulated residuals against uniform quantiles, with their tests. In R: `DHARMa::plotQQunif`.

    Args:
        fit: From `simulateResiduals`, or a fit.
        ax: Axes to draw on.

    Returns:
        The axes.

    Examples:
        >>> plotQQunif(simulateResiduals(counts)).get_title()
        'Uniform Q-Q plot'
    """
    simulated = as_simulated(fit)
    ordered, tests = np.sort(simulated._residuals), {"Uniformity": testUniformity(simulated)}
    with suppress(DataError):  # a saturated model has no such test
        tests["Dispersion"] = testDispersion(simulated)
    shown, ax = np.unique(np.linspace(0, len(ordered) - 1, _MOST_QUANTILES).astype(int)), axes_for(ax, (4.8, 4.4))
    ax.plot([0, 1], [0, 1], ":", color=GREY)
    ax.plot((shown + 1) / (len(ordered) + 1), ordered[shown], ".", color=BLUE, markersize=3)
    for line, (name, test) in enumerate(tests.items()):
        p_value = format_p_values([test.p_value], 2)[0]
        text = f"{name}: p {p_value if '<' in p_value else '= ' + p_value}"
        colour = ORANGE if test.p_value < 0.05 else "0.2"
        ax.text(0.04, 0.94 - 0.06 * line, text, color=colour, size="small", transform=ax.transAxes)
    ax.set(xlabel="Expected", ylabel="Observed", title="Uniform Q-Q plot")
    return ax


@public
def plotResiduals(fit: Any, form: Any = None, *, rank: bool = True, ax: Any = None) -> Any:
    """Draw the simulated residuals against the predictions, or against a column. In R: `DHARMa::plotResiduals`.

    Their quartiles, in bins or at each level of a factor, should mostly lie within the 95% bands of their colour.

    Args:
        fit: From `simulateResiduals`, or a fit.
        form: Any column of the data, an R expression, or a value for each row. The default is the predictions.
        rank: Spread the numbers evenly, by their ranks.
        ax: Axes to draw on.

    Returns:
        The axes.

    Examples:
        >>> plotResiduals(simulateResiduals(counts), "lwt", rank=False).get_xlabel()
        'lwt'
    """
    simulated = as_simulated(fit)
    residuals, is_outlier, rows = simulated._residuals, simulated._is_outlier, simulated._cases.rows
    name = (
        "predictions" if form is None else form if isinstance(form, str) else str(getattr(form, "name", "") or "form")
    )
    if form is None:
        values: Any = simulated._cases.sampler.means[rows]
    else:
        values = taken(for_kept_rows(form, simulated._fit.in_memory("").rows, "form"), rows)
    if (is_missing := missing_in(values)).any():
        if is_missing.all():
            raise DataError(f"'{name}' is missing in every row that was fitted. Choose another column.")
        warn(f"'{name}' is missing in {is_missing.sum()} rows, which are not drawn.", DataWarning)
        values, residuals, is_outlier = taken(values, ~is_missing), residuals[~is_missing], is_outlier[~is_missing]
    is_few = form is not None and isinstance(values, np.ndarray) and len(pd.unique(values)) <= _FEW_VALUES
    if is_few or isinstance(values, Factor | Logical):
        ax = _by_level(ax, as_classes(values, name), residuals, is_outlier, name)
    else:
        ax = _along(ax, _ranks(numbers(values)) if rank else numbers(values), residuals, is_outlier)
        name += ", by rank" * rank
    for quartile in _QUARTILES:
        ax.axhline(quartile, color=GREY, linestyle=":", linewidth=0.8)
    ax.set(xlabel=plain("Model " * (form is None) + name), ylabel="Scaled residual", ylim=(-0.03, 1.03))
    ax.set_title("Residuals and their quartiles", pad=20)
    ax.set_yticks([0, *_QUARTILES, 1])
    ax.fill_between([], [], color=GREY, alpha=0.3, linewidth=0, label="95% band")
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=5, frameon=False, fontsize="small", **_TIGHT)
    return ax


def _ranks(values: Array) -> Array:
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return ((np.cumsum(counts) - counts / 2) / len(values))[places]


def _points(ax: Any, x: Array, residuals: Array, is_outlier: Array) -> Any:
    """Among many rows there are always outliers, and marking them would say nothing."""
    ax = axes_for(ax)
    scatter(ax, x, residuals)
    ax.axhspan(-1, 2, color="white", alpha=0.5, linewidth=0)  # so that the quartiles stand out
    if len(x) <= _MOST_MARKED and is_outlier.any():
        ax.plot(x[is_outlier], residuals[is_outlier], "*", color=ORANGE, markersize=6, label="Outlier")
    return ax


def _quartiles(bins: Array, residuals: Array) -> tuple[Array, Array, Array]:
    """A row for each quartile, with the limits that so many uniform values would give it. No bin is empty."""
    sizes = np.bincount(bins)
    ranks = np.ceil(np.outer(_QUARTILES, sizes)).astype(int)
    quartiles = np.sort(bins + residuals)[np.cumsum(sizes) - sizes + ranks - 1] - np.arange(len(sizes))
    low, high = (special.betaincinv(ranks, sizes + 1 - ranks, tail) for tail in (0.025, 0.975))
    return quartiles, low, high


def _along(ax: Any, x: Array, residuals: Array, is_outlier: Array) -> Any:
    ax, bins = _points(ax, x, residuals, is_outlier), bins_of(x, int(np.clip(len(x) ** 0.5 / 3, 2, 20)))
    bins = (np.cumsum(np.bincount(bins) > 0) - 1)[bins]
    middles = means_by(bins, None, x)[1]
    for colour, label, quartile, low, high in zip(_COLOURS, _NAMES, *_quartiles(bins, residuals), strict=True):
        ax.fill_between(middles, low, high, color=colour, alpha=0.2, linewidth=0)
        ax.plot(middles, quartile, ".-", color=colour, label=label)
    return ax


def _by_level(ax: Any, factor: Factor, residuals: Array, is_outlier: Array, name: str) -> Any:
    factor = factor.recoded(factor.present())
    if len(factor.levels) > _MOST_LEVELS:
        raise LimitError(f"'{name}' has {len(factor.levels):,} levels, and the limit is {_MOST_LEVELS}. Merge some.")
    places, jitter = np.arange(len(factor.levels)), np.random.default_rng(0).uniform(-0.35, 0.35, len(residuals))
    ax = _points(ax, factor.codes + jitter, residuals, is_outlier)
    sides = places + np.array([[-0.25], [0], [0.25]])  # in a small group, the bands would hide each other
    for colour, label, x, quartile, low, high in zip(
        _COLOURS, _NAMES, sides, *_quartiles(factor.codes, residuals), strict=True
    ):
        ax.bar(x, high - low, 0.24, low, color=colour, alpha=0.2)
        ax.hlines(quartile, x - 0.12, x + 0.12, color=colour, linewidth=2, label=label)
    ax.set_xticks(places, list(map(plain, factor.levels)), rotation=90 * (sum(map(len, factor.levels)) > 40))
    return ax
