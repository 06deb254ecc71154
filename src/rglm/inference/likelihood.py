"""The log-likelihood and the criteria built on it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, overload

import pandas as pd

from rglm.arguments import public, refuse_idle
from rglm.errors import ArgumentError, check_number, listing
from rglm.inference.comparable import check_same_data, labels_of, on_one_footing
from rglm.inference.restrictions import as_coefficients
from rglm.model.fit import Fit
from rglm.model.model import Model
from rglm.model.result import Result, check_has_independent_rows, fit_of, model_of
from rglm.printing.numbers import format_number
from rglm.printing.tables import PlainTable


class LogLik(float):
    """A float with `df` and `nobs`, which prints as R's does."""

    df: float
    nobs: int

    def __repr__(self) -> str:
        return f"'log Lik.' {format_number(self)} (df={format_number(self.df)})"


@public
def logLik(fit: Result, at: Any = None) -> LogLik:
    """The log-likelihood, which is NaN for a quasi family. In R: `logLik`.

    Args:
        fit: A fitted model.
        at: Other coefficients at which to evaluate it. A dispersion is estimated again there, and invalid means
            give minus infinity.

    Returns:
        A float with `df` and `nobs`.

    Examples:
        >>> logLik(fit)
        'log Lik.' -107.5073 (df=5)
    """
    model = model_of(fit)
    check_has_independent_rows("logLik", model)
    if isinstance(at, bool):
        raise ArgumentError("logLik's second argument is at, for coefficients, and not R's REML. Leave it out.")
    if at is None:
        result = LogLik(model.log_likelihood)
    else:
        values = as_coefficients(at, model.coefficients.names, "at", model.coefficients.aliased)
        result = LogLik(fit_of(fit, "logLik(at=)", Fit).log_likelihood_at(values))
    result.df, result.nobs = model.parameters, model.nobs
    return result


@overload
def AIC(fit: Result, *, k: float = 2) -> float: ...
@overload
def AIC(fit: Result, other: Result, /, *more: Result, k: float = 2) -> pd.DataFrame: ...
@public
def AIC(fit: Result, *more: Result, k: float = 2) -> float | pd.DataFrame:
    """Akaike's information criterion, which for `svyglm` is the design-based one. In R: `AIC`.

    Args:
        fit: A fitted model.
        more: Others of the same rows.
        k: The penalty for each parameter.

    Returns:
        A float or, for several fits, a table of `df` and `AIC`.

    Examples:
        >>> round(AIC(fit), 2)
        225.01
    """
    check_number("k", k)
    return criteria("AIC", (fit, *more), lambda model: model.criterion(k))


@overload
def AICc(fit: Result, *, k: float = 2) -> float: ...
@overload
def AICc(fit: Result, other: Result, /, *more: Result, k: float = 2) -> pd.DataFrame: ...
@public
def AICc(fit: Result, *more: Result, k: float = 2) -> float | pd.DataFrame:
    """Akaike's criterion, corrected for a small sample. In R: `MuMIn::AICc`.

    Args:
        fit: A fitted model.
        more: Others of the same rows.
        k: The penalty for each parameter, before the correction.

    Returns:
        A float or, for several fits, a table of `df` and `AICc`. It is infinite unless there are at least two more
        rows than parameters.

    Examples:
        >>> round(AICc(fit), 2)
        225.34
    """
    check_number("k", k)
    return criteria("AICc", (fit, *more), lambda m: m.criterion(corrected_penalty(k, m.parameters, m.nobs)))


def corrected_penalty(k: float, parameters: float, rows: int) -> float:
    """Hurvich and Tsai (1989), "Regression and time series model selection in small samples"."""
    return k * rows / (rows - parameters - 1) if rows > parameters + 1 else math.inf


@overload
def BIC(fit: Result) -> float: ...
@overload
def BIC(fit: Result, other: Result, /, *more: Result) -> pd.DataFrame: ...
@public
def BIC(fit: Result, *more: Result) -> float | pd.DataFrame:
    """The Bayesian information criterion. In R: `BIC`.

    Args:
        fit: A fitted model.
        more: Others of the same rows.

    Returns:
        A float or, for several fits, a table of `df` and `BIC`.

    Examples:
        >>> round(BIC(fit), 2)
        241.22
    """
    return criteria("BIC", (fit, *more), bayesian_criterion)


def bayesian_criterion(model: Model) -> float:
    return math.nan if model.conventions.is_design_based else model.criterion(math.log(model.nobs))


def criteria(name: str, fits: Sequence[Result], criterion: Callable[[Model], float]) -> float | pd.DataFrame:
    models = list(map(model_of, fits))
    for model in models if name != "AIC" else ():  # the others count the rows
        check_has_independent_rows(name, model)
    if len(models) == 1:
        return criterion(models[0])
    if any(model.conventions.is_design_based for model in models):
        _check_same_misfit(models)
    check_same_data(models, all(model.family.is_normal for model in models))
    if len({model.family.is_discrete for model in models if model.family.log_density}) > 1:
        raise ArgumentError(
            f"The families differ in kind ({listing(model.family.family for model in models)}): a probability of "
            f"counts and a density cannot be compared by {name}."
        )
    models = on_one_footing(models)
    table = {"df": [model.parameters for model in models], name: list(map(criterion, models))}
    return PlainTable(table, labels_of(fits), missing="NA")


def _check_same_misfit(models: Sequence[Model]) -> None:
    """A design-based AIC leaves out a constant that depends on the family."""
    kinds = {(model.conventions.is_design_based, model.family.title, model.family.is_least_squares) for model in models}
    if len(kinds) > 1:
        raise ArgumentError(
            "A survey fit's AIC can be compared only with that of another of the same family and, if that is "
            "gaussian, the same link. Fit them all alike with svyglm."
        )


@public
def extractAIC(fit: Result, scale: float = 0, k: float = 2) -> pd.Series:
    """The criterion that `step` compares, which for `lm` differs from `AIC` by a constant. In R: `extractAIC`.

    Args:
        fit: A fitted model.
        scale: For `lm`, a known variance, which gives Mallows' Cp.
        k: The penalty for each parameter.

    Returns:
        The number of coefficients, `edf`, and the criterion, `AIC`.

    Examples:
        >>> extractAIC(fit).round(2).tolist()
        [5.0, 225.01]
    """
    model = model_of(fit)
    check_has_independent_rows("extractAIC", model)
    check_number("scale", scale, least=0)
    value = model.selection_criterion(k, scale)
    refuse_idle("on this model's criterion", scale=bool(scale) and not abs(value - model.selection_criterion(k)) > 0)
    return pd.Series({"edf": model.selection_df, "AIC": value})
