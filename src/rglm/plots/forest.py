"""The forest plot of a model's coefficients."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rglm.arguments import public
from rglm.arrays import Array
from rglm.errors import ArgumentError, listing
from rglm.inference.covariance import Covariance
from rglm.model.model import Model
from rglm.model.result import Result, model_of
from rglm.plots.canvas import BLUE, GREY, axes_for, plain
from rglm.plots.intervals import ratio_axis, write_beneath
from rglm.printing.markup import one_line
from rglm.report.broom import quick_method
from rglm.report.naming import Names, check_label, chosen_terms
from rglm.report.scales import scale_of
from rglm.report.tables.estimates import WITH_LIMITS, estimates_by_line, interval_method, interval_name
from rglm.report.tables.lines import Line, coefficient_names, lines_of
from rglm.report.tables.notes import NameOfErrors, note_on_levels, troubles
from rglm.report.tables.numbers import estimate_with_limits

_INCHES_PER_LINE, _INCHES_PER_LETTER, _TALLEST = 0.26, 0.08, 40
_INDENT = "    "
_NOTE_LETTERS = 60


@public
def plot_coefficients(
    fit: Result,
    exponentiate: bool | None = None,
    level: float = 0.95,
    conf_method: str | None = None,
    *,
    label: Mapping[str, str] | None = None,
    include: str | Sequence[str] | None = None,
    exclude: str | Sequence[str] | None = None,
    vcov: Covariance = None,
    show_values: bool = True,
    ax: Any = None,
) -> Any:
    """A forest plot, with the rows of `tbl_regression` and their numbers. In R: `sjPlot::plot_model`.

    Args:
        fit: A fitted model.
        exponentiate: Draw ratios on a log axis. By default it does where the link gives them.
        level: The intervals' coverage.
        conf_method: `"wald"` or `"profile"`. The default agrees with the summary's tests.
        label: Names for the reader, as in `tbl_regression`.
        include: The terms to draw. The default is all but splines and polynomials, unless there are no others.
        exclude: Terms not to draw.
        vcov: Another covariance, as in `coeftest`.
        show_values: Write each estimate and its interval on the right.
        ax: Axes to draw on.

    Returns:
        The axes.

    Examples:
        >>> ax = plot_coefficients(fit, label={"smoke": "Smoker"}, exclude="lwt")
        >>> [text.get_text().strip() for text in ax.get_yticklabels()]
        ['race', '1', '2', '3', 'Smoker']
    """
    model = model_of(fit)
    check_label(model.design.terms, label)
    names, scale = Names(model.design, label), scale_of(model, level)
    terms, bases = _terms_to_draw(names, include, exclude)
    method = interval_method(fit, vcov, quick_method(fit, vcov) if conf_method is None else conf_method)
    lines, is_ratio = lines_of(model, label, terms), scale.is_ratio if exponentiate is None else exponentiate
    values = estimates_by_line(fit, lines, level, is_ratio, method, vcov)[WITH_LIMITS].to_numpy()
    labels = [_INDENT * line.is_level + one_line(line.label) for line in lines]
    texts = [_in_words(model, line, row, is_ratio) for line, row in zip(lines, values, strict=True)]
    letters = max(map(len, labels)) + show_values * max(map(len, texts))
    ax = axes_for(ax, (4.2 + _INCHES_PER_LETTER * letters, min(1.4 + _INCHES_PER_LINE * len(lines), _TALLEST)))
    _draw(ax, lines, values, is_ratio)
    _write_labels(ax, labels)
    if show_values:
        right = ax.secondary_yaxis("right")
        right.set_yticks(range(len(lines)), texts)
        right.tick_params(length=0)
        right.spines["right"].set_visible(False)
    what = (scale.effect if scale.is_ratio else "exp(coefficient)") if is_ratio else "coefficient"
    ax.set_xlabel(f"{what.capitalize()}, with {100 * level:g}% {interval_name(fit, method)} interval")
    notes = [f"With {errors}." for errors in [NameOfErrors.of(vcov, model).phrase] if errors]
    notes += [f"Also in the model: {listing(map(names.term, bases), quote=False)}."] * bool(bases)
    notes += note_on_levels(model, coefficient_names(lines)) * is_ratio
    if notes := notes + troubles(model, coefficient_names(lines)):
        write_beneath(ax, notes, _NOTE_LETTERS)
    return ax


def _terms_to_draw(names: Names, include: Any, exclude: Any) -> tuple[list[int], list[int]]:
    """Those to draw, and the bases that are left out without the user's asking."""
    terms = chosen_terms(names.terms, include, exclude)
    if not terms:
        reason = "No terms are left" if names.terms.terms else "The model has only an intercept"
        raise ArgumentError(f"{reason}, so there are no effects to draw.")
    bases = [term for term in terms if include is None and any(map(names.basis, names.terms.terms[term]))]
    return (terms, []) if bases == terms else ([term for term in terms if term not in bases], bases)


def _in_words(model: Model, line: Line, values: Array, is_ratio: bool) -> str:
    if line.column is None:
        return "Reference" * line.is_reference
    if model.coefficients.aliased[line.column]:
        return "Aliased"
    estimate, low, high = estimate_with_limits(values.tolist(), is_ratio)
    estimate = "No finite estimate" if model.coefficients.diverging[line.column] else estimate
    text = estimate if np.isnan(values[1:]).all() else f"{estimate} ({low}, {high})"
    return text.replace("-", "\N{MINUS SIGN}")


def _draw(ax: Any, lines: Sequence[Line], values: Array, is_ratio: bool) -> None:
    places, null = np.arange(len(lines)), float(is_ratio)
    ax.set_xscale("log" if is_ratio else "linear")
    is_on_axis = np.isfinite(values) & ((values > 0) | (not is_ratio))
    references = places[[line.is_reference for line in lines]]
    ax.axvline(null, color=GREY, linestyle=":")
    ax.plot(values[is_on_axis[:, 0], 0], places[is_on_axis[:, 0]], "s", color=BLUE, markersize=5)
    ax.plot(np.full(len(references), null), references, "s", color=BLUE, markerfacecolor="white", markersize=5)
    ax.update_datalim([(limit, 0) for limit in [null, *values[is_on_axis]]])
    ax.autoscale_view()
    ends = ax.get_xlim()
    ax.hlines(places, *np.clip(values[:, 1:], *ends).T, color=BLUE)
    for side, (end, arrow) in enumerate(zip(ends, "<>", strict=True), 1):  # an interval with no end runs off the axis
        endless = places[~is_on_axis[:, side] & ~np.isnan(values[:, side])]
        ax.plot(np.full(len(endless), end), endless, arrow, color=BLUE, markersize=5, clip_on=False, in_layout=False)
    ax.set(xlim=ends, ylim=(len(lines) - 0.5, -0.5))
    if is_ratio:
        ratio_axis(ax, "x")
    ax.spines[["top", "left", "right"]].set_visible(False)


def _write_labels(ax: Any, labels: Sequence[str]) -> None:
    """Flush left, so that levels stand indented beneath their heading."""
    ax.set_yticks(range(len(labels)), list(map(plain, labels)), ha="left")
    widest = max(text.get_window_extent().width for text in ax.get_yticklabels())
    ax.tick_params(axis="y", length=0, pad=widest * 72 / ax.figure.dpi + 6)
