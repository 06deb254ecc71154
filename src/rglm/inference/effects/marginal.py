"""Predictions, comparisons and slopes, for each row or on average, in marginaleffects' columns."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from rglm.arguments import public
from rglm.errors import ArgumentError, choose
from rglm.inference.covariance import Covariance
from rglm.inference.effects.quantities import COMPARISONS
from rglm.inference.effects.questions import SLOPES, comparison_effects, prediction_effects, slope_effects
from rglm.inference.effects.request import SCALES, Request, Transform
from rglm.inference.effects.settings import names_given
from rglm.model.result import Result, model_of

Variables = str | Sequence[str] | Mapping[str, Any] | None
Columns = str | Sequence[str] | None


def _comparisons(request: Request, variables: Variables, comparison: str, of_means: bool) -> pd.DataFrame:
    name = choose("comparison", comparison, [*COMPARISONS, *(f"{name}avg" for name in COMPARISONS)])
    kind, of_means = name.removesuffix("avg"), of_means or name.endswith("avg")
    if kind == "lnor" and not (request.type == "probs" or (request.model.family.is_proportion and request.is_response)):
        raise ArgumentError("Odds need probabilities: a binomial fit, and type='response'. Use another comparison.")
    effects = comparison_effects(request.model, variables, request.is_response, kind, of_means)
    return request.on_average(effects) if of_means else request.by_row(effects)


@public
def avg_comparisons(
    fit: Result,
    newdata: Any = None,
    variables: Variables = None,
    *,
    comparison: str = "difference",
    type: str = "response",
    by: Columns = None,
    wts: Any = None,
    vcov: Covariance = None,
    conf_level: float = 0.95,
    transform: Transform = None,
    df: float = math.inf,
    re_form: Any = None,
    hypothesis: str | None = None,
) -> pd.DataFrame:
    """How the mean prediction changes when a column is changed in every row. In R: `marginaleffects::avg_comparisons`.

    For a binary outcome this is the standardised risk difference, or with `comparison` the risk ratio.

    Args:
        fit: A fitted model.
        newdata: The rows to average over: a frame, a `datagrid`, `"mean"`, `"median"` or `"balanced"`. The default is
            the fit's own.
        variables: The columns, by default all. In a dict, a number takes an amount to add (by default 1), two values,
            `"sd"`, `"2sd"`, `"iqr"` or `"minmax"`. A factor takes two levels, `"reference"`, `"sequential"` or
            `"pairwise"`.
        comparison: Of the two means: `"difference"`, `"ratio"`, `"lnratio"`, `"lnor"` or `"lift"`.
        type: `"response"` or `"link"`.
        by: Columns within whose groups to average.
        wts: Weights for the average: a column's name, values, or `True` for the fit's. The default is none, as in R,
            but a survey's rows have their sampling weights unless it is `False`.
        vcov: Another covariance, as in `coeftest`.
        conf_level: The intervals' coverage.
        transform: A function, such as `np.exp`, for the estimates and their limits.
        df: For t tests in place of z tests.
        re_form: For a mixed model, `"~0"` to set the random effects to zero. By default each row has its groups'.
        hypothesis: To compare the averages: `"~ reference"`, `"~ sequential"`, `"~ pairwise"`, or a linear equation
            such as `"b2 - b1 = 0"`, in which `b1` is the first row of the table without it.

    Returns:
        The columns `term`, `contrast`, any of `by`, `estimate`, `std.error`, `statistic`, `p.value`, `s.value`,
        `conf.low` and `conf.high`.

    Examples:
        >>> avg_comparisons(fit, variables="smoke")["estimate"].round(3).tolist()
        [0.212]
    """
    request = Request(fit, newdata, by, wts, type, vcov, conf_level, df, transform, re_form, hypothesis)
    return _comparisons(request, variables, comparison, True)


@public
def comparisons(
    fit: Result,
    newdata: Any = None,
    variables: Variables = None,
    *,
    comparison: str = "difference",
    type: str = "response",
    by: Columns = None,
    wts: Any = None,
    vcov: Covariance = None,
    conf_level: float = 0.95,
    transform: Transform = None,
    df: float = math.inf,
    re_form: Any = None,
) -> pd.DataFrame:
    """How each row's prediction changes when a column is changed. In R: `marginaleffects::comparisons`.

    Args:
        fit: A fitted model. The other arguments are those of `avg_comparisons`, which `by` turns this into.

    Returns:
        Its columns for each row, after the row's label as `rowid` and before its data.

    Examples:
        >>> comparisons(fit, datagrid(race=[1, 2]), "smoke")["estimate"].round(3).tolist()
        [0.178, 0.259]
    """
    request = Request(fit, newdata, by, wts, type, vcov, conf_level, df, transform, re_form=re_form)
    return _comparisons(request, variables, comparison, bool(by))


@public
def avg_slopes(
    fit: Result,
    newdata: Any = None,
    variables: Variables = None,
    *,
    slope: str = "dydx",
    type: str = "response",
    by: Columns = None,
    wts: Any = None,
    vcov: Covariance = None,
    conf_level: float = 0.95,
    df: float = math.inf,
    re_form: Any = None,
    hypothesis: str | None = None,
) -> pd.DataFrame:
    """Average marginal effects. In R: `marginaleffects::avg_slopes`.

    A factor or a 0/1 column gets differences from its first level.

    Args:
        fit: A fitted model. The arguments that are not listed are those of `avg_comparisons`.
        slope: `"dydx"`, the elasticity `"eyex"`, or the semi-elasticities `"eydx"` and `"dyex"`.

    Returns:
        The columns of `avg_comparisons`.

    Examples:
        >>> avg_slopes(fit, variables="lwt")["estimate"].round(4).tolist()
        [-0.0026]
    """
    request = Request(fit, newdata, by, wts, type, vcov, conf_level, df, re_form=re_form, hypothesis=hypothesis)
    return request.on_average(
        slope_effects(request.model, variables, request.is_response, choose("slope", slope, SLOPES))
    )


@public
def slopes(
    fit: Result,
    newdata: Any = None,
    variables: Variables = None,
    *,
    slope: str = "dydx",
    type: str = "response",
    by: Columns = None,
    wts: Any = None,
    vcov: Covariance = None,
    conf_level: float = 0.95,
    df: float = math.inf,
    re_form: Any = None,
) -> pd.DataFrame:
    """The marginal effects in each row. In R: `marginaleffects::slopes`.

    Args:
        fit: A fitted model. The other arguments are those of `avg_slopes`, which `by` turns this into.

    Returns:
        The columns of `comparisons`.

    Examples:
        >>> slopes(fit, "mean", "lwt")["estimate"].round(4).tolist()
        [-0.0016]
    """
    request = Request(fit, newdata, by, wts, type, vcov, conf_level, df, re_form=re_form)
    effects = slope_effects(request.model, variables, request.is_response, choose("slope", slope, SLOPES))
    return request.on_average(effects) if by else request.by_row(effects)


@public
def avg_predictions(
    fit: Result,
    newdata: Any = None,
    variables: Variables = None,
    *,
    type: str = "response",
    by: Columns = None,
    wts: Any = None,
    vcov: Covariance = None,
    conf_level: float = 0.95,
    transform: Transform = None,
    df: float = math.inf,
    re_form: Any = None,
    hypothesis: str | None = None,
) -> pd.DataFrame:
    """The mean prediction, or standardised risk. In R: `marginaleffects::avg_predictions`.

    Args:
        fit: A fitted model. The arguments that are not listed are those of `avg_comparisons`.
        variables: Columns to set in every row: to each level, to five quantiles, or to the values in a dict. If `by`
            leaves one out, its values are averaged over.

    Returns:
        A column for each of `variables` or `by`, and then those of `avg_comparisons` from `estimate` on.

    Examples:
        >>> avg_predictions(fit, variables="smoke")["estimate"].round(3).tolist()
        [0.233, 0.445]
    """
    request = Request(fit, newdata, by, wts, type, vcov, conf_level, df, transform, re_form, hypothesis)
    effects = prediction_effects(request.model, variables, request.is_response)
    if by is not None:
        kept = [] if isinstance(by, bool) else names_given(by, "by")
        effects = [each._replace(labels={k: each.labels[k] for k in kept if k in each.labels}) for each in effects]
    return request.on_average(effects)


@public
def predictions(
    fit: Result,
    newdata: Any = None,
    variables: Variables = None,
    *,
    type: str | None = None,
    by: Columns = None,
    wts: Any = None,
    vcov: Covariance = None,
    conf_level: float = 0.95,
    transform: Transform = None,
    df: float = math.inf,
    re_form: Any = None,
) -> pd.DataFrame:
    """Each row's prediction with its interval. In R: `marginaleffects::predictions`.

    Args:
        fit: A fitted model. The arguments that are not listed are those of `avg_predictions`.
        type: By default the interval is built on the link scale and brought back, so there is no `std.error`.
            `"response"` and `"link"` keep to one scale.

    Returns:
        The columns of `comparisons`, without `term` and `contrast`.

    Examples:
        >>> predictions(fit, datagrid(smoke=[0, 1]))["estimate"].round(3).tolist()
        [0.138, 0.316]
    """
    if by:
        shared = {"wts": wts, "vcov": vcov, "conf_level": conf_level, "transform": transform, "df": df}
        return avg_predictions(fit, newdata, variables, type=type or "response", by=by, re_form=re_form, **shared)
    model, scales = model_of(fit), (*SCALES, "invlink(link)")
    type = type or ("response" if model.measures or model.family.link.name == "identity" else "invlink(link)")
    request = Request(fit, newdata, by, wts, type, vcov, conf_level, df, transform, re_form, scales=scales)
    return request.by_row(prediction_effects(request.model, variables, request.is_response))
