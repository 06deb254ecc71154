"""Estimated marginal means and trends, and contrasts among them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public, refuse_idle
from rglm.errors import ArgumentError, check_fraction, check_number, choose
from rglm.inference.covariance import Covariance, coefficients_with
from rglm.inference.effects.estimates import KEEP, TYPES, EmmGrid
from rglm.inference.effects.grid import WEIGHTS, reference_grid
from rglm.inference.effects.outcome_means import kind_of_means, means_of_outcomes, outcome_factor
from rglm.inference.effects.separation import separation_note
from rglm.inference.effects.settings import check_used, column_of, given_columns, names_given
from rglm.inference.effects.transforms import notes_on_response, transform_of
from rglm.model.model import Model
from rglm.model.result import Result, model_of
from rglm.printing.layout import Cells
from rglm.printing.tables import Printed
from rglm.rlang.parser import parse_expression
from rglm.rlang.syntax import Call, Literal, names_in

_NAMES = {"probs": "prob", "cum.prob": "cumprob", "exc.prob": "exc.prob", "mean.class": "mean.class"}
_CENTRED_LOGS = "Results are given on the clr (not the response) scale."
_AT_LIMITS = "Some coefficients are infinite, so a mean at the end of its range has no true interval."
_MISLEADING = "NOTE: Results may be misleading due to involvement in interactions"


@dataclass(frozen=True, eq=False, repr=False)
class EmmList(Printed):
    """Means as `emmeans` or `emtrends`, with their `contrasts`."""

    emmeans: Any
    contrasts: Any
    _name: str = "emmeans"

    @property
    def emtrends(self) -> Any:
        return self.emmeans

    def __getitem__(self, name: str) -> Any:
        return getattr(self, choose("part", name, (self._name, "contrasts")))

    def _parts(self) -> Sequence[str | Cells]:
        return [f"${self._name}", *self.emmeans._parts(), "\n$contrasts", *self.contrasts._parts(), ""]

    def summary(self, *options: Any, **named: Any) -> EmmList:
        """The two tables."""
        return EmmList(self.emmeans.summary(*options, **named), self.contrasts.summary(*options, **named), self._name)

    def confint(self, *options: Any, **named: Any) -> EmmList:
        """The two tables, with intervals."""
        return EmmList(self.emmeans.confint(*options, **named), self.contrasts.confint(*options, **named), self._name)


@public
def emmeans(
    fit: Result,
    specs: str | Sequence[str],
    by: str | Sequence[str] | None = None,
    *,
    at: Mapping[str, Any] | None = None,
    type: str = "link",
    mode: str | None = None,
    weights: str = "equal",
    offset: float | None = None,
    level: float = 0.95,
    adjust: str | None = None,
    df: float | None = None,
    vcov: Covariance = None,
) -> Any:
    """The mean at each level of some columns, averaged over the levels of the others. In R: `emmeans::emmeans`.

    A number is held at its mean, unless it has only two values. The average is taken on the link scale.

    Args:
        fit: A fitted model.
        specs: Columns by name, or `"~ a * b | c"`. A left-hand side, as in `"pairwise ~ a"`, adds those contrasts.
        by: Columns within which contrasts are made, like those after the bar.
        at: The values to use for some columns.
        type: `"link"`, or `"response"` to undo the link, and a function of the response such as a log.
        mode: For `multinom`, `"prob"` or `"latent"`. For `polr`, `"latent"`, `"prob"`, `"cum.prob"`, `"exc.prob"`,
            `"linear.predictor"` or `"mean.class"`. For counts, `"response"`, `"count"`, `"zero"` or `"prob0"`.
        weights: For the levels that are averaged over: `"equal"`, `"proportional"`, `"outer"`, `"cells"` or `"flat"`.
        offset: To use in place of the model's. 0 gives rates for one unit of exposure.
        level: The intervals' coverage.
        adjust: As in `contrast`, for the contrasts if there are any.
        df: Of the t distribution, in place of the model's.
        vcov: Another covariance, as in `coeftest`.

    Returns:
        The means, whose `summary` is a DataFrame. With contrasts, the two as `.emmeans` and `.contrasts`.

    Examples:
        >>> summary(emmeans(fit, "race", type="response"))["prob"].round(3).tolist()
        [0.214, 0.497, 0.418]
    """
    kind, is_back = kind_of_means(model_of(fit), mode), choose("type", type, TYPES) == "response"
    refuse_idle(
        f"on mode='{kind}'. Choose another mode", type=is_back and kind in ("latent", "link", "linear.predictor")
    )
    if offset is not None:
        check_number("offset", offset, -1e300, 1e300)
    method, grid = _grid(fit, specs, by, at, weights, level, df, vcov, None, kind, offset)
    if kind:
        return _with_contrasts(grid, method, adjust, "emmeans")
    if offset is not None:
        grid = replace(grid, _constants=np.full(len(grid._labels), float(offset)))
    notes = grid._notes + notes_on_response(model_of(fit))
    grid = replace(grid, _transform=transform_of(model_of(fit)), _type=type, _notes=notes)
    return _with_contrasts(grid, method, adjust, "emmeans")


@public
def emtrends(
    fit: Result,
    specs: str | Sequence[str] = "~ 1",
    var: str | None = None,
    by: str | Sequence[str] | None = None,
    *,
    at: Mapping[str, Any] | None = None,
    mode: str | None = None,
    weights: str = "equal",
    level: float = 0.95,
    adjust: str | None = None,
    df: float | None = None,
    vcov: Covariance = None,
) -> Any:
    """The slope of the linear predictor in a numeric column, at each level of others. In R: `emmeans::emtrends`.

    Args:
        fit: A fitted model. The arguments that are not listed are those of `emmeans`.
        var: The numeric column, or a function of one as the formula has it, such as `"log(lwt)"`.

    Returns:
        The slopes, in the form that `emmeans` gives.

    Examples:
        >>> summary(emtrends(update(fit, ". ~ lwt * smoke"), "smoke", "lwt"))["lwt.trend"].round(4).tolist()
        [-0.0239, -0.0063]
    """
    if not isinstance(var, str):
        raise ArgumentError("emtrends needs var, the name of the numeric column whose slope is wanted.")
    check_used(model_of(fit), [column_of(model_of(fit), var)])
    method, grid = _grid(fit, specs, by, at, weights, level, df, vcov, var, kind_of_means(model_of(fit), mode))
    return _with_contrasts(replace(grid, _name=f"{var}.trend"), method, adjust, "emtrends")


def _grid(
    fit: Result,
    specs: Any,
    by: Any,
    at: Any,
    weights: str,
    level: float,
    df: Any,
    vcov: Covariance,
    slope: Any = None,
    kind: str = "",
    offset: float | None = None,
) -> tuple[str, EmmGrid]:
    """A model with several linear predictors has the `kind` of measure to average."""
    model, (method, names, within) = model_of(fit), _read_specs(model_of(fit), specs)
    within, factor = list(dict.fromkeys([*within, *names_given(by, "by")])), outcome_factor(model, kind)
    within += [factor] if factor and factor not in (*names, *within) else []
    crossing, names = list(dict.fromkeys([*names, *within])), [name for name in names if name not in within]
    check_used(model, varied := [name for name in crossing if name != factor])
    check_fraction("level", level)
    if df is not None:
        check_number("df", df, least=1e-9)
    given, coefficients = given_columns(model, at), coefficients_with(fit, vcov)
    grid_of = partial(reference_grid, model, varied, given, choose("weights", weights, WEIGHTS), slope)
    if kind:
        grid, coefficients = means_of_outcomes(model, coefficients, kind, offset, grid_of, crossing)
    else:
        grid = grid_of()
    labels = (
        grid.labels if names else pd.concat([pd.DataFrame({"1": "overall"}, grid.labels.index), grid.labels], axis=1)
    )
    terms = model.design.terms
    columns = [set(terms.names_used(term)) for term in terms.terms]
    is_misleading = any(each & set(names) and each & set(grid.averaged) for each in columns)
    has_own_df = coefficients.has_own_df and df is None
    notes = {
        f"Results are averaged over the levels of: {', '.join(grid.averaged)}": grid.averaged,
        "Degrees-of-freedom method: satterthwaite": has_own_df,
        _CENTRED_LOGS: kind == "latent" and model.family.classes == "nominal",
        _AT_LIMITS: kind and model.coefficients.is_separated,
    }
    return method, EmmGrid(
        labels,
        grid.functions,
        grid.offsets,
        coefficients if has_own_df else coefficients.with_df(model.df_of_means if df is None else df),
        _NAMES.get(kind, "emmean"),
        tuple(within),
        _level=level,
        _heading=_MISLEADING * is_misleading,
        _notes=tuple(note for note, applies in notes.items() if applies),
        _separation="" if kind else separation_note(model, grid, varied, given),
    )


def _read_specs(model: Model, specs: Any) -> tuple[str, list[str], list[str]]:
    """The method of contrasts, the columns, and those after the bar."""
    if not isinstance(specs, str) or specs in model.predictors:
        return "", names_given(specs, "specs"), []
    method, _, right = specs.rpartition("~")
    sides = [parse_expression(side) for side in right.split("|", 1)]
    for part in (part for side in sides for part in side.walk()):
        if isinstance(part, Call) and part.function not in ("factor", "C", "as.factor", "c"):
            raise ArgumentError(f"specs takes the names of columns, and not {part.text}. Write '~ a * b | c'.")
        if isinstance(part, Literal) and part.text != "1":
            raise ArgumentError(f"specs takes the names of columns, and not {part.text}. Give values with at=.")
    return method.strip(), names_in(sides[0]), names_in(sides[1]) if sides[1:] else []


def _with_contrasts(grid: EmmGrid, method: str, adjust: str | None, name: str) -> EmmGrid | EmmList:
    if not method:
        return replace(grid, _adjust=grid._method(adjust))
    return EmmList(grid, replace(grid, _heading="").contrast(method, adjust=adjust), name)


def _means_in(x: Any) -> EmmGrid:
    means = x.emmeans if isinstance(x, EmmList) else x
    if not isinstance(means, EmmGrid):
        raise ArgumentError(f"This compares the result of emmeans or emtrends, but it was given a {type(x).__name__}.")
    return means


@public
def pairs(
    x: EmmGrid | EmmList, reverse: bool = False, adjust: str | None = None, by: Any = KEEP, simple: Any = None
) -> EmmGrid:
    """Every difference between two means. In R: `pairs`, from emmeans.

    Args:
        x: From `emmeans` or `emtrends`. The arguments that are not listed are those of `contrast`.
        reverse: Take each earlier level from each later one.

    Returns:
        The differences, with Tukey's adjustment. For `type="response"` on a log or logit scale they are ratios.

    Examples:
        >>> confint(pairs(emmeans(fit, "smoke", type="response"), reverse=True)).iloc[0, :2].tolist()[0]
        'smoke1 / smoke0'
    """
    return _means_in(x).pairs(reverse, adjust, by, simple)


@public
def contrast(
    x: EmmGrid | EmmList,
    method: str | Mapping[str, Any] | None = None,
    interaction: str | Sequence[str] | None = None,
    *,
    adjust: str | None = None,
    by: Any = KEEP,
    simple: Any = None,
    ref: str | int | None = None,
    reverse: bool = False,
) -> EmmGrid:
    """Contrasts among means. In R: `emmeans::contrast`.

    Args:
        x: From `emmeans` or `emtrends`, or earlier contrasts.
        method: `"pairwise"`, `"revpairwise"`, `"trt.vs.ctrl"`, `"trt.vs.ctrlk"`, `"consec"`, `"poly"`, `"eff"` (the
            default), `"del.eff"`, or under each name a weight for each mean, in order or by its label.
        interaction: A method, or one for each column, whose contrasts are multiplied together.
        adjust: `"tukey"`, `"dunnettx"`, `"sidak"`, `"bonferroni"`, `"scheffe"`, `"mvt"`, `"holm"`, `"hochberg"`,
            `"fdr"`, `"BY"` or `"none"`. The default is R's for the method.
        by: Columns within which to compare, or `None` to compare across them all.
        simple: In place of `by`, the columns to compare within each combination of all the others.
        ref: The control, as a label or a position counted from 1.
        reverse: Take each difference the other way.

    Returns:
        The contrasts, whose `summary` has tests and whose `confint` has intervals.

    Examples:
        >>> summary(contrast(emmeans(line, "smoke"), {"effect": [-1, 1]}))["estimate"].round(1).tolist()
        [-272.1]
    """
    return _means_in(x).contrast(method, interaction, adjust=adjust, by=by, simple=simple, ref=ref, reverse=reverse)


@public
def regrid(x: EmmGrid | EmmList) -> EmmGrid:
    """Put means on the response scale, so that their contrasts are differences there. In R: `emmeans::regrid`.

    Args:
        x: From `emmeans`.

    Returns:
        The means, with errors by the delta method.

    Examples:
        >>> summary(pairs(regrid(emmeans(fit, "smoke"))))["estimate"].round(3).tolist()
        [-0.242]
    """
    return _means_in(x).regrid()
