"""broom's tables with a row for each coefficient, and with one row for the whole model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import singledispatch

import pandas as pd

from rglm.arguments import refuse_idle
from rglm.inference.covariance import Covariance, coefficients_with
from rglm.inference.likelihood import bayesian_criterion
from rglm.inference.profile import is_profiled, profile_table
from rglm.inference.wald import coefficient_columns, tidy_table, wald_columns, wald_limits
from rglm.model.coefficients import Coefficients
from rglm.model.generic import generic
from rglm.model.model import Model
from rglm.model.result import Result, model_of


@generic
def tidy(
    fit: Result,
    conf_int: bool = False,
    conf_level: float = 0.95,
    exponentiate: bool = False,
    conf_method: str | None = None,
    *,
    vcov: Covariance = None,
    effects: str | Sequence[str] | None = None,
    parametric: bool = False,
) -> pd.DataFrame:
    """The coefficients, or the rows of a table of tests, in regular columns. In R: `broom::tidy`.

    Args:
        fit: A fitted model, or a result such as that of `anova` or `coeftest`.
        conf_int: Add `conf.low` and `conf.high`.
        conf_level: Their coverage.
        exponentiate: Give the estimate and its limits as odds or rate ratios.
        conf_method: `"profile"` or `"wald"`. The default is that of `confint`.
        vcov: Another covariance, as in `coeftest`. The limits are then Wald's.
        effects: For a mixed model, any of `"fixed"`, `"ran_pars"` and `"ran_vals"`. The default is the first two.
        parametric: For an additive model, its parametric coefficients in place of its smooths.

    Returns:
        The columns `term`, `estimate`, `std.error`, `statistic` and `p.value`.

    Examples:
        >>> tidy(fit, exponentiate=True).tail(1).round(3)
            term  estimate  std.error  statistic  p.value
        4  smoke     2.886      0.378      2.802    0.005
    """
    refuse_idle("without conf_int=True", conf_level=conf_level != 0.95 and not conf_int)
    level = conf_level if conf_int else None
    return tidied(model_of(fit), Tidying(fit, level, exponentiate, conf_method, vcov, effects, parametric))


@dataclass(frozen=True, eq=False)
class Tidying:
    """What `tidy` was asked for. With no level there are no limits."""

    fit: Result
    level: float | None
    exponentiate: bool
    conf_method: str | None
    vcov: Covariance
    effects: str | Sequence[str] | None
    parametric: bool

    @property
    def method(self) -> str:
        return self.conf_method or (model_of(self.fit).conventions.intervals if self.vcov is None else "wald")

    def coefficients(self) -> pd.DataFrame:
        """A kind of model that takes one of these two options clears it first."""
        refuse_idle("on a model without smooths", parametric=self.parametric)
        refuse_idle("on a model without random effects", effects=self.effects is not None)
        return coefficient_table(self.fit, self.level, self.exponentiate, self.method, self.vcov)

    def refuse_on_terms(self, remedy: str = "") -> None:
        """Where the rows are whole terms, no option has any meaning."""
        refuse_idle(
            f"on a table of terms{remedy}",
            conf_int=self.level is not None,
            exponentiate=self.exponentiate,
            conf_method=bool(self.conf_method),
            vcov=self.vcov is not None,
        )
        refuse_idle("on a table of terms", effects=self.effects is not None, parametric=self.parametric)


@singledispatch
def tidied(model: Model, asked: Tidying) -> pd.DataFrame:
    """A kind of model that has other rows or columns in broom registers them."""
    return asked.coefficients()


def coefficient_table(
    fit: Result, level: float | None, exponentiate: bool = False, method: str | None = None, vcov: Covariance = None
) -> pd.DataFrame:
    """With no level it has no limits."""
    model, coefficients = model_of(fit), coefficients_with(fit, vcov)
    method, each = method or quick_method(fit, vcov), coefficients.each
    if is_profiled(model, method):
        refuse_idle("on profile intervals. Use conf_method='wald'", vcov=vcov is not None)
        columns = coefficient_columns(model, coefficients)
        limits = profile_table(fit, _all_of(coefficients), level).to_numpy() if level is not None else None
    else:
        columns = wald_columns(each.estimates, each.errors, each.df)
        limits = wald_limits(each.estimates, each.errors, level, each.df) if level is not None else None
    return tidy_table(coefficients.names, columns, limits, exponentiate)


def _all_of(coefficients: Coefficients) -> list[str] | None:
    return None if coefficients.listed is None else list(coefficients.names)


def quick_method(fit: Result, vcov: Covariance = None) -> str:
    """The cheapest intervals that agree with the summary's tests."""
    return "profile" if model_of(fit).conventions.tests_by_profile and vcov is None else "wald"


@generic
def glance(fit: Result) -> pd.DataFrame:
    """The whole model in one row. In R: `broom::glance`.

    Args:
        fit: A fitted model.

    Returns:
        broom's columns for that kind of model.

    Examples:
        >>> glance(fit)[["deviance", "AIC", "nobs"]].round(1)
           deviance    AIC  nobs
        0     215.0  225.0   189
    """
    return pd.DataFrame([overview(model_of(fit))])


@singledispatch
def overview(model: Model) -> dict[str, float]:
    criteria = {"logLik": model.log_likelihood, "AIC": model.criterion(2), "BIC": bayesian_criterion(model)}
    return criteria | {"deviance": model.deviance, "df.residual": model.df_residual, "nobs": model.nobs}
