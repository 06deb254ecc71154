"""R's extractor functions."""

from __future__ import annotations

from functools import singledispatch
from typing import Any, Literal, overload

import numpy as np
import pandas as pd

from rglm.arguments import public, refuse_idle
from rglm.errors import ArgumentError, choose
from rglm.families.working import working
from rglm.inference.performance.outcomes import Outcomes, predicted, valid_means
from rglm.inference.prediction.predict import predict
from rglm.model.fit import Fit
from rglm.model.generic import generic
from rglm.model.model import Model
from rglm.model.protocols import Residuals
from rglm.model.result import Result, check_has_no_groups, fit_of, model_of
from rglm.sources.opening import per_row

_RESIDUALS = ("deviance", "pearson", "working", "response", "partial")


@overload
def coef(fit: Result) -> pd.Series: ...
@overload
def coef(fit: Any, *values: Any, **named: Any) -> Any: ...
@generic
def coef(fit: Any) -> pd.Series | pd.DataFrame:
    """The coefficients. In R: `coef`.

    Args:
        fit: A fitted model, or its summary. One from `glmnet` also takes `s=`, the penalty.

    Returns:
        The estimates or, of a summary, their table. An aliased one is NaN, and a diverging one infinite.

    Examples:
        >>> coef(fit)["smoke"].round(3)
        1.06
    """
    if hasattr(type(fit), "coefficients") and not isinstance(fit, Result):
        return fit.coefficients
    return coefficients_shown(model_of(fit))


def estimates(model: Model) -> pd.Series:
    own = model.coefficients
    names = own.names.view() if own.listed is None else own.names[: own.listed]
    return pd.Series(own.values[: own.listed].copy(), names, copy=False)


coefficients_shown: Any = singledispatch(estimates)  # for a kind of model whose `coef` in R is something else


@public
def fixef(fit: Result) -> Any:
    """A mixed model's coefficients, or the effects that were absorbed. In R: `lme4::fixef`, `fixest::fixef`.

    Args:
        fit: A model with random or absorbed effects.

    Returns:
        A Series or, for absorbed effects, a dict of one for each factor.

    Examples:
        >>> fixef(mixed).round(1).tolist()
        [3039.3, -415.1]
    """
    return fixed_effects(model_of(fit))


@singledispatch
def fixed_effects(model: Model) -> Any:
    raise ArgumentError(f"fixef needs random or absorbed effects, and {model.call} has none. Use coef.")


@generic
def deviance(fit: Result, newdata: Any = None, *, weights: Any = None, offset: Any = None) -> float:
    """The residual deviance, which for `lm` is the residual sum of squares. In R: `deviance`.

    Args:
        fit: A fitted model.
        newdata: Other rows, with their response, to give the deviance of their predictions.
        weights: The new rows' weights, as an R expression, as values, or 1 to count each row once. The default is
            the fit's expression.
        offset: The new rows' offset, if the fit's was given as values.

    Returns:
        The deviance, summed over the rows. It is infinite if the model calls a new response impossible.

    Examples:
        >>> round(deviance(fit), 2)
        215.01
        >>> round(deviance(update(fit, data=births[::2]), births[1::2]), 2)
        109.11
    """
    model = model_of(fit)
    if newdata is None:
        refuse_idle("without newdata", weights=weights is not None, offset=offset is not None)
        return model.deviance
    family, what = model.family, "The deviance"

    def of_rows(rows: Outcomes) -> float:
        mu = valid_means(family, rows.mu, what)
        deviances = working(family, rows.y, rows.eta).deviance
        if not np.isfinite(deviances.sum() + rows.eta.sum()):  # a prediction that is certain is right or impossible
            certain = np.isinf(rows.eta) | np.isin(mu, family.mu_range) & np.isnan(deviances)
            limits = np.clip(family.linkinv(rows.eta[certain]), *family.mu_range)
            deviances[certain] = np.where(rows.y[certain] == limits, 0, np.inf)
        return float(rows.weights @ deviances)

    return max(predicted(model, newdata, what, weights, offset).sum(of_rows), 0.0)


@public
def df_residual(fit: Result) -> int:
    """The residual degrees of freedom. In R: `df.residual`.

    Args:
        fit: A fitted model.

    Returns:
        The rows of positive weight, less the coefficients that are not aliased.

    Examples:
        >>> df_residual(fit)
        184
    """
    return model_of(fit).df_residual


@generic
def nobs(fit: Result) -> int:
    """The number of rows used. In R: `nobs`.

    Args:
        fit: A fitted model.

    Returns:
        The count, without rows of weight zero.

    Examples:
        >>> nobs(fit)
        189
    """
    return model_of(fit).nobs


@public
def sigma(fit: Result) -> float:
    """The residual standard deviation. In R: `sigma`.

    Args:
        fit: A fitted model.

    Returns:
        The root of the dispersion, which is 1 for a binomial or Poisson fit.

    Examples:
        >>> round(sigma(line), 1)
        707.8
    """
    return float(np.sqrt(model_of(fit).coefficients.dispersion))


@public
def fitted(fit: Result) -> pd.Series:
    """The fitted means. In R: `fitted`.

    Args:
        fit: A fitted model.

    Returns:
        A value for each row used. With `na_action="exclude"` the dropped rows are there as NaN.

    Examples:
        >>> fitted(fit).head(2).round(3).tolist()
        [0.226, 0.233]
    """
    with_rows = fit_of(fit, "fitted", Fit, "predict with newdata")
    return with_rows.means(padded=with_rows.design.recipe.na_action == "exclude")


@overload
def residuals(fit: Result, type: Literal["partial"]) -> pd.DataFrame: ...
@overload
def residuals(fit: Result, type: str | None = None) -> pd.Series: ...
@overload
def residuals(fit: Any, *values: Any, **named: Any) -> Any: ...
@generic
def residuals(fit: Result, type: str | None = None) -> pd.Series | pd.DataFrame:
    """The residuals. In R: `residuals`.

    Args:
        fit: A fitted model, or the result of `simulateResiduals`.
        type: `"deviance"`, `"pearson"`, `"working"`, `"response"` or `"partial"`. As in R, the default is
            `"response"` for `lm` and `"deviance"` for `glm`.

    Returns:
        A value for each row or, if partial, a column for each term.

    Examples:
        >>> residuals(fit, "response").head(2).round(3).tolist()
        [-0.226, -0.233]
    """
    return residuals_of(model_of(fit), fit, type)


@singledispatch
def residuals_of(model: Model, fit: Result, type: str | None) -> pd.Series | pd.DataFrame:
    with_rows = fit_of(fit, "residuals", Residuals)
    kind = choose("type", type or with_rows.conventions.residuals, _RESIDUALS)
    if kind == "partial":
        return predict(fit, type="terms").add(residuals(fit, "working"), axis=0)
    return with_rows.per_row(lambda rows: getattr(rows, f"{kind}_residual") + 0.0)


@generic
def weights(fit: Result, type: str = "prior") -> pd.Series:
    """The weights. In R: `weights`.

    Args:
        fit: A fitted model.
        type: `"prior"` for those given, or `"working"` for those of the last iteration.

    Returns:
        A value for each row.

    Examples:
        >>> weights(fit, "working").head(2).round(3).tolist()
        [0.175, 0.178]
    """
    if choose("type", type, ("prior", "working")) == "prior":
        return per_row(fit_of(fit, "weights", Fit).source, lambda block: block.prior_weights)
    return fit_of(fit, "A working weight", Residuals).per_row(lambda rows: rows.weight)


@public
def information(fit: Result) -> pd.DataFrame:
    """X'WX at the final estimate. In R: `solve(summary(fit)$cov.unscaled)`, to about the stopping tolerance.

    Args:
        fit: A fitted model.

    Returns:
        The matrix, whose inverse times the dispersion is the covariance.

    Examples:
        >>> information(fit).loc["smoke", "smoke"].round(2)
        16.3
    """
    with_rows = fit_of(fit, "The information", Residuals, "vcov")
    check_has_no_groups("X'WX", with_rows, "vcov")
    layout, names = with_rows.design.layout, with_rows.design.names
    stored = with_rows.sum(lambda rows: rows.block.products(rows.final_weight, rows.block.y)).gram()
    to_stored = layout.centre(np.eye(layout.width))
    return pd.DataFrame(to_stored.T @ stored @ to_stored, names, names)
