"""Tests and intervals of single estimates, from their standard errors."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public, refuse_idle
from rglm.arrays import Array
from rglm.errors import ArgumentError, check_fraction, check_number, listing, suggestion
from rglm.inference.covariance import Covariance, coefficients_with
from rglm.loading import special
from rglm.model.coefficients import Coefficients
from rglm.model.model import Model
from rglm.model.result import Result, model_of
from rglm.printing.numbers import percent_labels
from rglm.printing.tables import TestTable


def two_sided_p(statistics: Array, df: Any) -> Array:
    return 2 * (special.ndtr(-np.abs(statistics)) if np.all(df == math.inf) else special.stdtr(df, -np.abs(statistics)))


def critical_value(level: float, df: Any = math.inf) -> Any:
    check_fraction("level", level)
    return special.ndtri((1 + level) / 2) if np.all(df == math.inf) else special.stdtrit(df, (1 + level) / 2)


def wald_columns(estimates: Array, errors: Array, df: Any) -> dict[str, Array]:
    with np.errstate(all="ignore"):
        statistics = estimates / errors
    letter, p_values = "z" if np.all(df == math.inf) else "t", two_sided_p(statistics, df)
    return {"Estimate": estimates, "Std. Error": errors, f"{letter} value": statistics, f"Pr(>|{letter}|)": p_values}


def wald_limits(estimates: Array, errors: Array, level: float, df: Any = math.inf) -> Array:
    return estimates[:, None] + np.outer(errors * critical_value(level, df), [-1, 1])


def likelihood_ratio_columns(estimates: Array, errors: Array, statistics: Array) -> dict[str, Array]:
    p_values = special.chdtrc(1, statistics)
    return {"Estimate": estimates, "Std. Error": errors, "Chisq": statistics, "Pr(>Chisq)": p_values}


def tests_by_profile(model: Model, coefficients: Coefficients) -> bool:
    """Another covariance can only be honoured by Wald's test."""
    return model.conventions.tests_by_profile and coefficients is model.coefficients


def coefficient_columns(model: Model, coefficients: Coefficients) -> dict[str, Array]:
    """The table of a summary."""
    each = coefficients.each
    if tests_by_profile(model, coefficients) and model.profile_statistics is not None:
        return likelihood_ratio_columns(each.estimates, each.errors, model.profile_statistics)
    return wald_columns(each.estimates, each.errors, each.df)


def positions_of(names: pd.Index, parm: str | Sequence[str] | None) -> list[int]:
    known = list(names)
    if parm is None:
        return list(range(len(known)))
    wanted = list(parm) if np.ndim(parm) == 1 else [parm]
    for name in wanted:
        if not isinstance(name, str):
            raise ArgumentError(
                f"Coefficients go by name, because R counts positions from 1 and Python from 0. Replace {name} "
                f"with one of {listing(known)}."
            )
        if name not in known:
            raise ArgumentError(f"There is no coefficient '{name}'. {suggestion(name, known)}")
    return [known.index(name) for name in wanted]


def chosen_among(coefficients: Coefficients, parm: str | Sequence[str] | None) -> list[int]:
    return positions_of(coefficients.names[: coefficients.listed if parm is None else None], parm)


def limits_table(coefficients: Coefficients, parm: str | Sequence[str] | None, level: float, df: float) -> pd.DataFrame:
    chosen, each = chosen_among(coefficients, parm), coefficients.each
    limits = wald_limits(each.estimates[chosen], each.errors[chosen], level, df)
    return pd.DataFrame(limits, coefficients.names[chosen], percent_labels(level))


def tidy_table(
    terms: Sequence[str], columns: dict[str, Array], limits: Array | None, exponentiate: bool
) -> pd.DataFrame:
    """broom's columns. Its standard error stays on the link scale when the rest is exponentiated."""
    table = dict(zip(("estimate", "std.error", "statistic", "p.value"), columns.values(), strict=True))
    if limits is not None:
        table |= {"conf.low": limits[:, 0], "conf.high": limits[:, 1]}
    if exponentiate:
        with np.errstate(over="ignore"):
            table |= {name: np.exp(table[name]) for name in ("estimate", "conf.low", "conf.high") if name in table}
    return pd.DataFrame({"term": list(terms), **table})


class CoefficientTable(TestTable):
    """A table of estimates with their tests, on `df` degrees of freedom."""

    _metadata = [*TestTable._metadata, "df"]  # noqa: RUF012
    df = math.inf

    @public
    def confint(self, level: float = 0.95) -> pd.DataFrame:
        """Wald limits."""
        return self.tidy(True, level).iloc[:, -2:].set_axis(self.index).set_axis(percent_labels(level), axis=1)

    @public
    def tidy(self, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False) -> pd.DataFrame:
        """The table with broom's names for its columns, and Wald limits on request."""
        refuse_idle("without conf_int=True", conf_level=conf_level != 0.95 and not conf_int)
        check_fraction("conf_level", conf_level)
        columns = {name: column.to_numpy() for name, column in self.items()}
        limits = wald_limits(columns["Estimate"], columns["Std. Error"], conf_level, self.df) if conf_int else None
        return tidy_table(self.index, columns, limits, exponentiate)


@public
def confint_default(
    fit: Result, parm: str | Sequence[str] | None = None, level: float = 0.95, *, vcov: Covariance = None
) -> pd.DataFrame:
    """Wald intervals, with normal quantiles for every model. In R: `confint.default`.

    Args:
        fit: A fitted model.
        parm: The names of the coefficients. The default is all of them.
        level: The coverage.
        vcov: A covariance matrix, a function of the fit, a type such as `"HC3"`, or clusters such as `"~ id"`.

    Returns:
        A row of two limits for each coefficient.

    Examples:
        >>> confint_default(fit, "smoke").round(3)
               2.5 %  97.5 %
        smoke  0.319   1.802
    """
    return limits_table(coefficients_with(fit, vcov), parm, level, math.inf)


@public
def coeftest(fit: Result, vcov: Covariance = None, df: float | None = None, **options: Any) -> CoefficientTable:
    """A z or t test of each coefficient, with any covariance. In R: `lmtest::coeftest`.

    Args:
        fit: A fitted model.
        vcov: A covariance matrix, a function of the fit, a type such as `"HC3"`, or clusters such as `"~ id"`.
        df: Of the t distribution. As in R, the default is the residual df for `lm`, and otherwise z tests.
        options: Arguments for a function given as `vcov`, as in `vcov=vcovCL, cluster="id"`.

    Returns:
        The table of estimates, errors, statistics and p-values.

    Examples:
        >>> coeftest(fit, "HC0").loc["smoke"].round(4).tolist()
        [1.06, 0.3677, 2.8827, 0.0039]
    """
    model = model_of(fit)
    if df is not None:
        check_number("df", df, least=1e-9 * (df != model.df_residual))
    if options and not callable(vcov):
        raise ArgumentError(f"{listing(options)} can only be passed on to a function given as vcov=.")
    given = vcov(fit, **options) if callable(vcov) else vcov
    coefficients = coefficients_with(fit, given)
    if df is None:
        has_t_tests = model.conventions.tests_by_squares or model.conventions.has_t_tests
        df = coefficients.residual_df(model.df_residual if has_t_tests else math.inf)
    is_shown = ~coefficients.aliased | (given is None or np.shape(given)[:1] == coefficients.values.shape)
    shown = np.flatnonzero(is_shown[: coefficients.listed])
    columns = wald_columns(coefficients.values[shown], coefficients.each.errors[shown], df)
    heading = f"\n{'z' if df == math.inf else 't'} test of coefficients:\n"
    table = CoefficientTable(columns, coefficients.names[shown], heading, missing="NA")
    table.df = df
    return table
