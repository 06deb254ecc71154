"""The fitted mean against one predictor, with the others held at stated values."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public, refuse_idle
from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.errors import ArgumentError, RglmError, listing
from rglm.inference.covariance import Covariance, coefficients_with
from rglm.inference.effects.grid import linked_columns
from rglm.inference.effects.measures import bands, with_classes
from rglm.inference.effects.scenarios import Scenarios
from rglm.inference.effects.settings import (
    Column,
    as_column,
    check_used,
    commonest,
    crossed,
    every_combination,
    given_columns,
    levels_of,
    mean_of,
    names_given,
    shown,
)
from rglm.inference.prediction.errors import PredictionErrors
from rglm.inference.wald import wald_limits
from rglm.model.coefficients import Coefficients
from rglm.model.fit import Fit
from rglm.model.model import Model
from rglm.model.result import Result, fit_of, model_of
from rglm.plots.canvas import GREY, axes_for, bins_of, draw_rug, means_by, plain
from rglm.plots.intervals import colour_of, draw_along, ratio_axis, shown_as, wrapped
from rglm.plots.observed import Observed
from rglm.report.scales import outcome_of, scale_of
from rglm.rlang.values import Matrix, numbers, taken

_CURVE_POINTS = 200


@public
def plot_effect(
    fit: Result,
    variable: str,
    by: str | Sequence[str] | None = None,
    *,
    at: Mapping[str, Any] | None = None,
    ref: Any = None,
    xlim: tuple[Any, Any] | None = None,
    level: float = 0.95,
    vcov: Covariance = None,
    observed: bool | None = None,
    rug: bool | None = None,
    ax: Any = None,
) -> Any:
    """Draw the fitted mean and its confidence band against one column. In R: `effects::effect`.

    Args:
        fit: A fitted model.
        variable: A column that the model uses. A factor gets points with intervals.
        by: Other columns, with a curve for each combination of their levels, or of the quartiles of a number.
        at: Values at which to hold other columns. By default a factor is at its commonest level and a number at its
            median, or its mean if the rows are not in memory. The plot says so.
        ref: A value of `variable`. The curve is then of odds ratios, rate ratios or differences against it.
        xlim: The range of the curve, which may go past the data.
        level: The band's coverage.
        vcov: Another covariance, as in `coeftest`.
        observed: Draw the observed means in bins, adjusted to where the other columns are held. If the model is right
            they lie about the curve. The default is to, if the rows are in memory and there is no `ref`.
        rug: Mark where the rows lie. The default is to, if they are in memory.
        ax: Axes to draw on.

    Returns:
        The axes.

    Examples:
        >>> plot_effect(fit, "lwt", ref=120).get_ylabel()
        'Odds ratio against lwt = 120'
    """
    model, splits, given = model_of(fit), names_given(by, "by"), given_columns(model_of(fit), at)
    _check_roles(model, variable, splits, given)
    if ref is None or observed:
        model.check_has_errors_of_means(
            "A curve of means", "ref= without observed, for a curve of ratios or differences"
        )
    if model.equations:
        refuse_idle("with several linear predictors", ref=ref is not None, observed=bool(observed))
        observed = False
    is_curve, has_rows = not model.predictors[variable].levels, model.source_in_memory is not None
    refuse_idle(
        f"on the levels of '{variable}'", xlim=xlim is not None and not is_curve, rug=bool(rug) and not is_curve
    )
    rows = Observed.of(fit_of(fit, "A plot of the rows", Fit)) if has_rows or observed or rug else None
    varied = {variable: _range(model, variable, xlim) if is_curve else levels_of(model, variable)}
    varied |= {name: _typical(model, rows, name, [0.25, 0.5, 0.75]) for name in splits}
    used = model.design.recipe.bindings.of(model.design.with_groups().recipe.predictors).columns
    others = (name for name in model.predictors if name in used and name not in varied)
    held = {name: given[name] if name in given else _typical(model, rows, name, [0.5]) for name in others}
    reference = None if ref is None else as_column(model, variable, ref)
    if reference is not None and len(reference) > 1:
        raise ArgumentError(f"ref must be one value of '{variable}', but it is {ref!r}.")
    curve = _Curve(model, coefficients_with(fit, vcov), variable, held, reference)
    grid = every_combination(varied)
    band, ax = curve.band(grid, level), axes_for(ax)
    labels = pd.DataFrame({name: shown(column) for name, column in grid.items()})
    draw_along(ax, with_classes(model, labels), band, is_curve)
    curve.label_axis(ax)
    observed = rows is not None and ref is None if observed is None else observed
    if rows and observed:
        _draw_observed(ax, rows, curve, varied, is_curve)
    if rows and is_curve and rug is not False:
        draw_rug(ax, numbers(rows.columns[variable]), lambda ticks: rows.on_axis(variable, ticks, True))
    if ref is not None:  # only a column that interacts with the variable changes the comparison
        linked = next(each for each in linked_columns(model, [variable, *held]) if variable in each)
        held = {name: value for name, value in held.items() if name in linked}
    places = (
        f"{name} = {'its means' if isinstance(v, Matrix) else shown_as(shown(v).iloc[0])}" for name, v in held.items()
    )
    caption = f"Held at {', '.join(places)}. " * bool(held) + f"{100 * level:g}% confidence limits."
    caption += f" Circles are observed means{', adjusted to those values' * bool(held)}." * observed
    if model.coefficients.is_separated:
        caption += _separation(shown(grid[variable]), curve.diverges(grid), variable, is_curve)
    ax.set_title(wrapped(ax, [caption]), size="small", loc="left", wrap=True)
    return ax


def _separation(values: pd.Series, diverges: Array, variable: str, is_curve: bool) -> str:
    levels = listing(dict.fromkeys(map(shown_as, values[diverges])), quote=False)
    where = "here" if diverges.all() else "along part of the curve" if is_curve else f"at {variable} = {levels}"
    return f" Separation: there is no finite estimate {where}, so no true interval." * bool(levels)


def mean_title(model: Model) -> str:
    return f"{'Probability' if model.family.is_proportion or model.family.classes else 'Mean'} of {outcome_of(model)}"


def _check_roles(model: Model, variable: Any, splits: list[str], given: Mapping[str, Column]) -> None:
    if not isinstance(variable, str):
        raise ArgumentError(f"variable must be the name of one column, but it is {variable!r}.")
    check_used(model, named := [variable, *splits, *given])
    for name in named:
        if named.count(name) > 1:
            raise ArgumentError(f"'{name}' is named twice among variable, by and at. Give it one role.")
    if any(len(values) > 1 for values in given.values()):
        raise ArgumentError("at must give one value for each column, as in at={'age': 40}.")


def _typical(model: Model, rows: Observed | None, name: str, shares: list[float]) -> Column:
    """Quantiles are values that occur, which every transform in the formula can take."""
    predictor, kind = model.predictors[name], model.design.type_of(name)
    if predictor.levels:
        return commonest(model, name) if len(shares) == 1 else levels_of(model, name)
    if rows and kind.kind != "a matrix":
        return kind.conform(np.unique(np.quantile(numbers(rows.columns[name]), shares, method="lower")))
    if len(shares) == 1 or not predictor.spread:
        return mean_of(model, name)
    spread, low, high = predictor.spread
    return kind.conform(np.clip(predictor.mean + np.array([-spread, 0, spread]), low, high))


def _range(model: Model, name: str, xlim: Any) -> Column:
    try:
        low, high = (model.predictors[name].spread or [])[1:] if xlim is None else numbers(as_column(model, name, xlim))
    except (ValueError, RglmError) as error:
        raise ArgumentError(f"xlim must be the two ends of the curve, but it is {xlim!r}.") from error
    return as_column(model, name, np.linspace(low, high, _CURVE_POINTS))


@dataclass(frozen=True)
class _Curve:
    model: Model
    coefficients: Coefficients
    variable: str
    held: Mapping[str, Column]
    reference: Column | None

    def _blocks(self, columns: Mapping[str, Column], is_centred: bool = True) -> list[Block]:
        design, count = self.model.design.with_groups(), max(map(len, columns.values()))
        filled = {
            n: c if len(c) == count else taken(c, np.zeros(count, int)) for n, c in {**self.held, **columns}.items()
        }
        rows = Scenarios(self.model, design, design.layout if is_centred else design.plan.layout, filled, count)
        return list(map(rows.observed, rows.spans))

    def eta(self, columns: Mapping[str, Column]) -> Array:
        """Less that at any reference value."""
        sides = [columns] if self.reference is None else [columns, self._at_reference(columns)]
        etas = [np.concatenate([self.coefficients.eta(block) for block in self._blocks(side)]) for side in sides]
        return etas[0] - sum(etas[1:])

    def diverges(self, columns: Mapping[str, Column]) -> Array:
        if self.reference is not None:
            return self.band(columns, 0.95)[0].isna().to_numpy()
        own = self.coefficients
        return np.hstack([list(map(own.diverges, own.blocks(block))) for block in self._blocks(columns)]).max(axis=0)

    def _at_reference(self, columns: Mapping[str, Column]) -> dict[str, Column]:
        assert self.reference is not None
        return {**columns, self.variable: taken(self.reference, np.zeros(len(columns[self.variable]), int))}

    def on_axis(self, eta: Array) -> Array:
        with np.errstate(all="ignore"):
            if self.reference is None:
                return self.model.family.link.linkinv(eta)
            return np.exp(eta) if scale_of(self.model, 0.95).is_ratio else eta

    def band(self, grid: Mapping[str, Column], level: float) -> pd.DataFrame:
        if self.model.equations:
            return pd.DataFrame(bands(self.model, self.coefficients, self._blocks(grid), level)[:, [0, 2, 3]])
        if self.reference is None:
            errors = PredictionErrors.of(self.model, self.coefficients, True, "confidence", level)
            with np.errstate(all="ignore"):
                return pd.DataFrame(np.hstack([errors(b, self.coefficients.eta(b))[:3] for b in self._blocks(grid)]).T)
        sides = (
            np.hstack([b.matrix() for b in self._blocks(side, False)]) for side in (grid, self._at_reference(grid))
        )
        combined = self.coefficients.combine(np.subtract(*sides).T)
        changes = np.where(np.isfinite(combined.estimates), self.eta(grid), np.nan)  # with any offset
        return pd.DataFrame(
            self.on_axis(np.column_stack([changes, wald_limits(changes, combined.errors, level, combined.df)]))
        )

    def label_axis(self, ax: Any) -> None:
        if self.reference is None:
            ax.set_ylabel(plain(mean_title(self.model)))
            return
        scale = scale_of(self.model, 0.95)
        effect = scale.effect if scale.is_ratio else f"{scale.effect}{scale.averaging}"
        ax.set_ylabel(
            plain(f"{effect.capitalize()} against {self.variable} = {shown_as(shown(self.reference).iloc[0])}")
        )
        ax.axhline(int(scale.is_ratio), color=GREY, linestyle=":")
        if scale.is_ratio:
            ratio_axis(ax, "y")


def _draw_observed(ax: Any, rows: Observed, curve: _Curve, varied: Mapping[str, Column], is_curve: bool) -> None:
    """Each bin's shift from the fit is added to the curve. With no other column, that gives its plain mean."""
    (variable, *splits), weights = varied, rows.collect(lambda block: block.prior_weights)
    groups, sizes = rows.groups({name: varied[name] for name in splits}), [len(varied[name]) for name in splits]
    x = numbers(rows.columns[variable]) if is_curve else rows.groups({variable: varied[variable]})
    is_shown = (numbers(varied[variable]).min() <= x) & (x <= numbers(varied[variable]).max()) if is_curve else x >= 0
    count = int(np.prod(sizes))
    for number in range(count):
        if not len(members := np.flatnonzero((groups == number) & is_shown)):
            continue
        own = {name: taken(varied[name], places[[number]]) for name, places in zip(splits, crossed(sizes), strict=True)}
        bins = bins_of(x[members], int(np.clip(np.sqrt(len(members) / 2), 5, 30))) if is_curve else x[members]
        eta = curve.eta({variable: taken(rows.columns[variable], members), **own}) + rows.shifts(bins, members)[bins]
        totals, centres, means = means_by(bins, weights[members], x[members], curve.on_axis(eta))
        colour, dodge = colour_of(number, count)
        centres = rows.on_axis(variable, centres if is_curve else centres + dodge + 0.06, is_curve)
        ax.scatter(
            centres, means, s=12 + 50 * totals / totals.max(), facecolors="none", edgecolors=colour, linewidths=0.8
        )
