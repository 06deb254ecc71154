"""R's diagnostic panels."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import singledispatch
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import called
from rglm.arrays import Array
from rglm.errors import ArgumentError, check_number, listing, warn
from rglm.inference.checks.influence import Influence
from rglm.loading import special
from rglm.model.generic import generic
from rglm.model.model import Model
from rglm.model.protocols import Residuals
from rglm.model.result import Result, fit_of, model_of
from rglm.model.rows import RowValues
from rglm.plots.canvas import BLUE, GREY, ORANGE, bins_of, means_by, panels_for, plain, scatter

_COLUMNS = ("weight", "eta", "mu", "residual", "pearson", "deviance_std", "pearson_std", "leverage", "cook")
_LINEAR = {"Predicted values": "Fitted values", "Pearson residuals": "Residuals"}
_LINEAR |= {
    "Std. Pearson resid.": "Standardized residuals",
    "\u221a|Std. Pearson resid.|": "\u221a|Standardized residuals|",
}


@generic
def plot(
    fit: Result, which: int | Sequence[int] | None = None, id_n: int | None = None, *, ax: Any = None, **options: Any
) -> Any:
    """Draw the diagnostic panels or, unless `which` is given, an additive model's smooths. In R: `plot`.

    Args:
        fit: A fitted model.
        which: R's numbers: 1 residuals against fitted values (binned, for a binary response), 2 a Q-Q plot, 3 scale
            against location, 4 Cook's distances, 5 residuals against leverage. The default is all but 4.
        id_n: How many of the most extreme rows to label. The default is 3.
        options: For smooths: `select` some by label, add partial `residuals`, drop the `rug`, or set the `level`.
        ax: Axes to draw on, one for each panel.

    Returns:
        The figure.

    Examples:
        >>> len(plot(fit).axes)
        4
    """
    given = {name: value for name, value in {"which": which, "id_n": id_n}.items() if value is not None}
    return drawing(model_of(fit), fit, ax=ax, **given, **options)


@singledispatch
def drawing(model: Model, fit: Result, **options: Any) -> Any:
    """A kind of model that R draws in its own way registers that."""
    return diagnostics(fit, **options)


@called("plot")
def diagnostics(fit: Result, /, which: Any = (1, 2, 3, 5), id_n: int = 3, ax: Any = None) -> Any:
    model = fit_of(fit, "A diagnostic plot", Residuals)
    model.in_memory("A diagnostic plot")
    check_number("id_n", id_n, least=0)
    numbers = list(which) if isinstance(which, Iterable) else [which]
    if not numbers or not all(isinstance(number, Integral) and number in _PANELS for number in numbers):
        raise ArgumentError(f"which must be among 1 to 5, but it is {which!r}.")
    axes = panels_for(ax, len(numbers), 2, (4.8, 3.7), "Choose panels with which=")
    table, panels = _measures(model), _PANELS | ({1: _binned_residuals} if model.is_binary else {})
    panels |= {2: _normal} if model.family.is_normal else {}
    for number, panel in zip(numbers, axes, strict=True):
        panel.margins(y=0.1)
        panel.locator_params(nbins=6)
        panels[number](panel, table, id_n)
        if model.conventions.residuals == "response":
            panel.set(
                xlabel=_LINEAR.get(panel.get_xlabel(), panel.get_xlabel()),
                ylabel=_LINEAR.get(panel.get_ylabel(), panel.get_ylabel()),
            )
    if (alone := table.index[table.leverage == 1]).size and set(numbers) != {1}:
        warn(f"Rows of leverage 1 have no standardised residual, and are not drawn: {listing(alone)}.")
    if ax is None:
        _lay_out(axes[0].figure, model.formula)
    return axes[0].figure


def _lay_out(figure: Any, title: str) -> None:
    """The labels here are all short, and a layout engine would take as long to measure them as to draw the figure."""
    width, height = figure.get_size_inches()
    em = figure.suptitle(plain(title if len(title) < 90 else title[:87] + "..."), size="medium").get_size() / 72
    figure.set_layout_engine(None)
    if not figure.get_layout_engine():  # or the user's own settings ask for one
        across, down = em / width, em / height
        figure.subplots_adjust(7 * across, 4 * down, 1 - 1.5 * across, 1 - 4.5 * down, 1.9 * em, 2.2 * em)


def _measures(fit: Residuals) -> pd.DataFrame:
    influence = Influence.of(fit)

    def of_rows(rows: RowValues) -> Array:
        fitted = rows.block.prior_weights, rows.eta, rows.mu, rows.response_residual, rows.pearson_residual
        standardised = influence.standardised(rows), influence.standardised(rows, "pearson")
        return np.array([*fitted, *standardised, rows.leverage, influence.cook(rows)])

    table = fit.per_row(of_rows, _COLUMNS, padded=False)
    table = table[table.weight > 0] if fit.observations.totals.weightless else table
    table.attrs["rank"] = fit.rank
    return table


def _label(ax: Any, labels: pd.Index, x: Array, y: Array, size: Array, count: int) -> None:
    size = np.where(np.isfinite(x + y + size), size, -np.inf)
    count = min(count, int(np.isfinite(size).sum()))
    middle = np.mean(ax.get_xlim())
    for rank, row in enumerate(sorted(np.argpartition(-size, count - 1)[:count], key=lambda row: -y[row])):
        ax.plot(x[row], y[row], ".", color=ORANGE, markersize=4)
        side = -1 if x[row] > middle else 1
        place = {
            "xytext": (5 * side, 4 - 7 * rank),
            "textcoords": "offset points",
            "ha": "right" if side < 0 else "left",
        }
        ax.annotate(plain(str(labels[row])), (x[row], y[row]), size="x-small", **place)


def _with_trend(ax: Any, labels: pd.Index, x: Array, y: Array, size: Array, id_n: int) -> None:
    scatter(ax, x, y)
    if (is_finite := np.isfinite(x + y)).sum() >= 10:
        count = int(np.clip(is_finite.sum() ** (1 / 3), 3, 30))
        ax.plot(*means_by(bins_of(x[is_finite], count), None, x[is_finite], y[is_finite])[1:], color=ORANGE)
    _label(ax, labels, x, y, size, id_n)


def _residuals(ax: Any, table: pd.DataFrame, id_n: int) -> None:
    residuals = table.pearson.to_numpy()
    ax.axhline(0, color=GREY, linestyle=":")
    _with_trend(ax, table.index, table.eta.to_numpy(), residuals, np.abs(residuals), id_n)
    ax.set(title="Residuals vs Fitted", xlabel="Predicted values", ylabel="Pearson residuals")


def _binned_residuals(ax: Any, table: pd.DataFrame, id_n: int) -> None:
    """Residuals of a 0/1 response fall on two curves, so only their averages say anything."""
    mu, weights = table.mu.to_numpy(), table.weight.to_numpy()
    bins = bins_of(mu, int(np.clip(np.sqrt(len(mu)), 3, 100)))
    totals, means, residuals, variances = means_by(bins, weights, mu, table.residual.to_numpy(), mu * (1 - mu))
    bound = 2 * np.sqrt(variances / totals)
    ax.fill_between(means, -bound, bound, color=GREY, alpha=0.2, linewidth=0, label="2 standard errors")
    ax.axhline(0, color=GREY, linestyle=":")
    ax.scatter(means, residuals, s=16, color=np.where(np.abs(residuals) > bound, ORANGE, BLUE))
    ax.legend(frameon=False, fontsize="small")
    ax.set(title="Binned Residuals", xlabel="Fitted probability", ylabel="Average residual")


def _half_normal(ax: Any, table: pd.DataFrame, id_n: int) -> None:
    sizes = np.abs(table.deviance_std.to_numpy())
    order = np.argsort(sizes)[: np.isfinite(sizes).sum()]
    sizes, quantiles = sizes[order], special.ndtri(0.5 + (np.arange(len(order)) + 0.5) / max(len(order), 1) / 2)
    ax.axline((0, 0), slope=1, color=GREY, linestyle=":")
    scatter(ax, quantiles, sizes)
    _label(ax, table.index[order[-id_n - 1 :]], quantiles[-id_n - 1 :], sizes[-id_n - 1 :], sizes[-id_n - 1 :], id_n)
    ax.set(title="Q-Q Residuals", xlabel="Theoretical quantiles", ylabel="|Std. deviance resid.|")


def _normal(ax: Any, table: pd.DataFrame, id_n: int) -> None:
    """The line goes through the quartiles."""
    residuals = table.deviance_std.dropna().sort_values()
    values, quantiles = residuals.to_numpy(), special.ndtri((np.arange(len(residuals)) + 0.5) / len(residuals))
    if len(values) > 1:
        ax.axline(
            *zip(special.ndtri([0.25, 0.75]), np.quantile(values, [0.25, 0.75]), strict=True), color=GREY, linestyle=":"
        )
    scatter(ax, quantiles, values)
    _label(ax, residuals.index, quantiles, values, np.abs(values), id_n)
    ax.set(title="Q-Q Residuals", xlabel="Theoretical quantiles", ylabel="Standardized residuals")


def _scale_location(ax: Any, table: pd.DataFrame, id_n: int) -> None:
    roots = np.sqrt(np.abs(table.pearson_std.to_numpy()))
    _with_trend(ax, table.index, table.eta.to_numpy(), roots, roots, id_n)
    ax.set(title="Scale-Location", xlabel="Predicted values", ylabel="\u221a|Std. Pearson resid.|", ylim=(0, None))


def _cooks_distances(ax: Any, table: pd.DataFrame, id_n: int) -> None:
    distances, positions = table.cook.to_numpy(), np.arange(len(table), dtype=float)
    tallest = np.argsort(-np.nan_to_num(distances))[:2000]
    ax.vlines(positions[tallest], 0, distances[tallest], color=BLUE, linewidth=0.8)
    _label(ax, table.index, positions, distances, distances, id_n)
    ax.set(title="Cook's distance", xlabel="Position of the row", ylabel="Cook's distance", ylim=(0, None))


def _leverage(ax: Any, table: pd.DataFrame, id_n: int) -> None:
    ax.axhline(0, color=GREY, linestyle=":")
    _with_trend(ax, table.index, table.leverage.to_numpy(), table.pearson_std.to_numpy(), table.cook.to_numpy(), id_n)
    ax.set(title="Residuals vs Leverage", xlabel="Leverage", ylabel="Std. Pearson resid.")
    ax.set(xlim=(0, max(ax.get_xlim()[1], 1e-12)), ylim=ax.get_ylim())
    leverage = np.linspace(0, min(ax.get_xlim()[1], 1), 101)[1:]
    for distance in (0.5, 1):
        contour = np.sqrt(distance * table.attrs["rank"] * (1 - leverage) / leverage)
        label = "Cook's distance 0.5 and 1" if distance == 1 else None
        ax.plot(leverage, contour, "--", color=GREY, linewidth=0.8, label=label)
        ax.plot(leverage, -contour, "--", color=GREY, linewidth=0.8)
        if distance == 0.5 and contour[-1] > np.abs(ax.get_ylim()).max():
            return
    ax.legend(frameon=False, fontsize="small", loc="lower left")


_PANELS = {1: _residuals, 2: _half_normal, 3: _scale_location, 4: _cooks_distances, 5: _leverage}
