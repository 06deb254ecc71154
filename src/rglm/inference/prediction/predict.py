"""`predict`: means, classes and terms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, overload

import numpy as np
import pandas as pd

from rglm.arguments import refuse_idle
from rglm.design.conditioning import terms_kept
from rglm.design.expression import Expression
from rglm.errors import ArgumentError, check_dispersion, check_number, choose, warn
from rglm.inference.covariance import Covariance, coefficients_with
from rglm.inference.prediction.errors import INTERVALS, PredictionErrors
from rglm.inference.prediction.measures import predict_measure
from rglm.inference.prediction.polars import takes_expression
from rglm.inference.prediction.rows import Eta, columns_by_label, rows_to_predict
from rglm.inference.wald import critical_value
from rglm.model.coefficients import Coefficients
from rglm.model.generic import generic
from rglm.model.model import Model
from rglm.model.result import Result, model_of
from rglm.rlang.values import numbers
from rglm.sources.memory import MemorySource
from rglm.sources.opening import RowSource, outline, per_row


@dataclass(frozen=True, eq=False)
class Prediction:
    """What `predict(se_fit=True)` returns: `fit`, `se_fit`, `residual_scale`, and the `df` of its intervals."""

    fit: pd.Series | pd.DataFrame
    se_fit: pd.Series | pd.DataFrame
    residual_scale: float
    df: float = math.inf
    lwr: pd.DataFrame | None = None  # of terms
    upr: pd.DataFrame | None = None

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name.replace(".", "_")]

    def __repr__(self) -> str:
        parts = {"fit": self.fit, "se.fit": self.se_fit, "lwr": self.lwr, "upr": self.upr}
        parts |= {"df": self.df if self.df < math.inf else None, "residual.scale": f"{self.residual_scale:.7g}"}
        return "\n\n".join(f"${name}\n{part}" for name, part in parts.items() if part is not None)


@overload
def predict(fit: Result, newdata: Any = ..., type: str = ..., *, se_fit: Literal[True], **more: Any) -> Prediction: ...
@overload
def predict(fit: Result, newdata: Any = ..., type: str = ..., *, interval: str, **more: Any) -> pd.DataFrame: ...
@overload
def predict(fit: Result, newdata: Any = ..., *, type: Literal["terms"], **more: Any) -> pd.DataFrame: ...
@overload
def predict(fit: Result, newdata: Any = ..., type: str = ..., **more: Any) -> pd.Series: ...
@overload
def predict(fit: Result, newdata: Any, type: str, se_fit: bool, *values: Any, **more: Any) -> Any: ...
@overload
def predict(fit: Any, newdata: Any = ..., type: str = ..., *, s: Any, **more: Any) -> Any: ...
@takes_expression  # type: ignore[misc]
@generic
def predict(
    fit: Result,
    newdata: Any = None,
    type: str | None = None,
    se_fit: bool = False,
    interval: str | None = None,
    level: float = 0.95,
    *,
    terms: str | Sequence[str] | None = None,
    threshold: float = 0.5,
    offset: Any = None,
    weights: Any = None,
    dispersion: float | None = None,
    vcov: Covariance = None,
    new_levels: str = "error",
    re_form: Any = None,
    allow_new_levels: bool = False,
    exclude: str | Sequence[str] | None = None,
    at: Any = None,
) -> pd.Series | pd.DataFrame | Prediction:
    """Predict for the fit's own rows, or for new ones. In R: `predict`.

    Args:
        fit: A fitted model.
        newdata: A frame, or a dict whose scalars are recycled. A row with a missing value gives NaN in place.
            With `pl.all()` the result is a polars expression, for `with_columns`.
        type: `"link"`, `"response"`, `"terms"`, or `"class"` for the response's own labels. As in R, the default is
            `"link"`, but `"response"` for `fepois` and `feglm`. Models with several linear predictors have their own.
        se_fit: Give the standard errors too.
        interval: `"confidence"` for the mean, built on the link scale, or for a linear model `"prediction"`.
        level: The interval's coverage.
        terms: For `"terms"`, which of them.
        threshold: For `"class"`, the probability above which a success is predicted.
        offset: The new rows' offset, if the fit's was given as values.
        weights: For a prediction interval, each new row's weight: a number, values or an R expression.
        dispersion: To use in place of the fit's.
        vcov: Another covariance, as in `coeftest`.
        new_levels: For a level that the fit never saw, `"error"`, or `"nan"` to predict the other rows.
        re_form: For a mixed model, `"~0"` to leave out the random effects, or a formula of those to use.
        allow_new_levels: For random effects, take a group that the fit never saw to have effects of zero.
        exclude: For an additive model, the labels of terms to take as zero, such as `"s(id)"`.
        at: For `type="prob"` of `zeroinfl` or `hurdle`, the counts whose probabilities are wanted.

    Returns:
        A value for each row, or with an interval the columns `fit`, `lwr` and `upr`. With `se_fit`, a
        `Prediction` that holds those as `fit`.

    Examples:
        >>> predict(fit, {"lwt": 100, "race": 2, "smoke": 0}, "response", interval="confidence").round(3)
             fit    lwr    upr
        0  0.464  0.236  0.708
    """
    model = model_of(fit)
    if model.measures:
        if se_fit or interval not in (None, "none"):
            raise ArgumentError(f"For the errors and intervals of {model.name}, use predictions(fit, newdata).")
        given = {"terms": terms, "weights": weights, "dispersion": dispersion, "vcov": vcov, "exclude": exclude}
        idle = {name: value is not None for name, value in given.items()}
        refuse_idle(f"on predictions from {model.name}", **idle, level=level != 0.95, threshold=threshold != 0.5)
        wanted = model.measures.get(str(type), next(iter(model.measures.values()))).values
        rows = rows_to_predict(
            model, newdata, False, offset, new_levels, None, re_form, allow_new_levels, None, wanted
        )[0]
        return predict_measure(model, rows, newdata is not None, type, at)
    refuse_idle("without type='prob', for zeroinfl or hurdle", at=at is not None)
    if type == "lpmatrix":
        raise ArgumentError("For type='lpmatrix', use model_matrix(fit, newdata).")
    kind = choose(
        "type", model.conventions.predictions if type is None else type, ("link", "response", "terms", "class")
    )
    interval = choose("interval", interval or "none", INTERVALS)
    has_errors = se_fit or interval != "none"
    if (kind == "class" and has_errors) or (kind == "terms" and interval == "prediction"):
        raise ArgumentError(f"type='{kind}' has no such standard error or interval. Use type='response' or 'link'.")
    refuse_idle("without an interval", level=level != 0.95 and interval == "none")
    refuse_idle("without type='class'", threshold=threshold != 0.5 and kind != "class")
    refuse_idle("with type='terms'", exclude=exclude is not None and kind == "terms")
    refuse_idle("without type='terms'", terms=terms is not None and kind != "terms")
    refuse_idle("without interval='prediction'", weights=weights is not None and interval != "prediction")
    if not has_errors:
        refuse_idle("without se_fit or an interval", dispersion=dispersion is not None, vcov=vcov is not None)
    coefficients = with_dispersion(coefficients_with(fit, vcov), dispersion)
    if interval == "prediction" and len(terms_kept(model.design, re_form)) < len(model.design.groupings):
        raise ArgumentError(
            "A new response has a group. For one in a new group, give it a new label and allow_new_levels=True."
        )
    groups = {"re_form": re_form, "allow_new_levels": allow_new_levels}
    refuse_idle("without smooths", exclude=exclude is not None and not model.design.smooths)
    source, eta_of = rows_to_predict(model, newdata, offset=offset, new_levels=new_levels, exclude=exclude, **groups)
    family, scale = model.family, math.sqrt(coefficients.dispersion)
    if kind == "class":
        return _classes(model, source, eta_of, threshold)
    if kind == "terms":
        values, errors = _terms(model, coefficients, source, terms, has_errors)
        if interval != "none":
            margins = critical_value(level, coefficients.df) * errors
            return Prediction(values, errors, scale, coefficients.df, values - margins, values + margins)
        return Prediction(values, errors, scale, coefficients.df) if se_fit else values
    if not has_errors:
        return per_row(
            source, (lambda block: coefficients.mean(family, eta_of(block))) if kind == "response" else eta_of
        )
    errors_of = PredictionErrors.of(model, coefficients, kind == "response", interval, level)
    names = ["fit"] if interval == "none" else ["fit", "lwr", "upr"]
    table = per_row(source, lambda block: errors_of(block, eta_of(block)), [*names, "se"])
    if interval == "prediction" and (given := _weights_of_new(model, source, newdata, weights)) is not None:
        margins = (
            errors_of.quantile
            * (table["se"] ** 2 + scale**2 / given + per_row(source, coefficients.variance_of_new_groups)) ** 0.5
        )
        table = table.assign(lwr=table["fit"] - margins, upr=table["fit"] + margins)
    values = table["fit"].rename(None) if interval == "none" else table[names]
    return Prediction(values, table["se"].rename(None), scale, coefficients.df) if se_fit else values


def with_dispersion(coefficients: Coefficients, dispersion: float | None) -> Coefficients:
    """One that is given counts as known."""
    check_dispersion(dispersion)
    is_idle = dispersion is not None and not coefficients.follows_dispersion
    refuse_idle("together with vcov, or on errors from a survey design or a mixed model", dispersion=is_idle)
    return coefficients if dispersion is None else replace(coefficients, dispersion=dispersion, df=math.inf)


def _weights_of_new(model: Model, source: RowSource, newdata: Any, weights: Any) -> Any:
    """The weights for a prediction interval, where they are not the blocks' own."""
    if weights is None:
        if newdata is not None and "weights" in model.design.recipe.arguments:
            warn("The fit has weights, and these intervals are for new rows of weight 1. For others, give weights=.")
        return None
    if np.ndim(weights) == 0 and not isinstance(weights, str):
        check_number("weights", weights, least=1e-300)
        return weights

    if source.is_lazy and not (isinstance(weights, str) and weights in outline(source.data)):
        raise ArgumentError("With a Dask frame, give weights as a number or as the name of a column.")
    given = Expression.of(weights, outline(source.data)) if isinstance(weights, str) else None

    def of_part(part: MemorySource) -> pd.Series:
        values = numbers(given.values(part.data) if given else part.data.per_row(weights, "weights"))
        if (values <= 0).any():
            raise ArgumentError(f"The weights of a prediction interval must be positive, but one is {values.min():g}.")
        return pd.Series(part.rows.pad(part.rows.of(values)), part.rows.index())

    return source.tabulate(of_part, given.bindings.columns if given else ())


def check_classifies(model: Model, what: str, threshold: float = 0.5) -> None:
    if not model.family.is_proportion:
        raise ArgumentError(f"{what} needs a binomial fit, but this one is {model.family.family}.")
    check_number("threshold", threshold, 0, 1)


def _classes(model: Model, source: RowSource, eta_of: Eta, threshold: float) -> pd.Series:
    check_classifies(model, "type='class'", threshold)
    linkinv = model.family.link.linkinv

    def of_part(part: MemorySource) -> pd.Series:
        return classes_of(model, per_row(part, lambda block: linkinv(eta_of(block))), threshold)

    return source.tabulate(of_part)


def classes_of(model: Model, probability: pd.Series, threshold: float) -> pd.Series:
    outcomes, codes = model.design.outcomes, np.where(probability.isna(), -1, probability > threshold)
    classes = pd.Series(pd.Categorical.from_codes(codes, list(outcomes)), probability.index)
    if isinstance(outcomes[0], str):
        return classes
    if probability.hasnans:
        return classes.astype(object if isinstance(outcomes[0], bool) else float)
    return classes.astype(type(outcomes[0]))


def _terms(
    model: Model, coefficients: Coefficients, source: RowSource, wanted: Any, has_errors: bool
) -> tuple[Any, Any]:
    """Each term's share of the linear predictor, about its mean in the fit if there is an intercept."""
    chosen, origin = columns_by_label(model.design, wanted), model.origin_of_terms
    shares, labels = [coefficients.share_of(own, origin) for own in chosen.values()], list(chosen)

    def table(part: int) -> Any:
        return per_row(
            source, lambda block: np.reshape([each[part](block) for each in shares], (len(shares), len(block))), labels
        )

    values = table(0)
    if not source.is_lazy:
        values.attrs["constant"] = coefficients.eta_at(origin)
    return values, table(1) if has_errors else None
