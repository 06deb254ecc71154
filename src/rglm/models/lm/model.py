"""A linear model without its rows, and how R prints it."""

from __future__ import annotations

import math
from typing import ClassVar

import numpy as np
import pandas as pd

from rglm.arguments import refuse_idle
from rglm.inference.hypotheses import f_of_all_terms
from rglm.inference.performance.r_squared import RSquared, usual_r2
from rglm.loading import special
from rglm.model.model import Conventions, Model
from rglm.models.residual_lines import deviance_residuals, residual_lines
from rglm.printing.numbers import format_number, format_p_values, significant
from rglm.report.broom import overview
from rglm.report.summary import DIGITS, Parts, Summary, missing_rows_line, summarise


class LinearModel(Model):
    name: ClassVar[str] = "lm"
    kind_in_r2: ClassVar[str] = "Linear"
    conventions = Conventions(
        residuals="response", nested_tests=("F", "Chisq", "Cp"), tests_by_squares=True, clustered_errors="HC1"
    )
    residual_quartiles: list[float] | None
    explained: float  # the sum of squares beyond the intercept and the offset
    sequential_squares: np.ndarray
    has_unequal_weights: bool

    @property
    def df_model(self) -> int:
        return self.coefficients.rank - self.design.terms.intercept

    @property
    def r_squared(self) -> float:
        total = self.explained + self.deviance
        return 0.0 if not self.df_model else self.explained / total if total else math.nan

    @property
    def adjusted_r_squared(self) -> float:
        return 1 - (1 - self.r_squared) * (self.df_residual + self.df_model) / (self.df_residual or math.nan)

    def selection_criterion(self, k: float, scale: float = 0) -> float:
        return float(least_squares_criterion(self.deviance, self.coefficients.rank, self.nobs, k, scale))


def least_squares_criterion(squares: object, ranks: object, rows: int, k: float, scale: float) -> np.ndarray:
    """The AIC without its constant or, given the variance, Mallows' Cp."""
    with np.errstate(divide="ignore"):
        misfit = np.asarray(squares) / scale - rows if scale else rows * np.log(np.asarray(squares) / rows)
    return misfit + k * np.asarray(ranks)


class LinearSummary(Summary):
    """R's `summary.lm`."""

    _model: LinearModel

    def __post_init__(self) -> None:
        is_given = self._coefficients.df != self._model.coefficients.df
        refuse_idle("on lm. Use glm for a known variance", dispersion=is_given)

    @property
    def sigma(self) -> float:
        """The residual standard error."""
        return math.sqrt(self._coefficients.dispersion)

    @property
    def r_squared(self) -> float:
        """The share of the variation that is explained: about the mean, or with no intercept about zero."""
        return self._model.r_squared

    @property
    def adj_r_squared(self) -> float:
        """The same, for variances in place of sums of squares."""
        return self._model.adjusted_r_squared

    @property
    def fstatistic(self) -> pd.Series | None:
        """The test of all the terms, as `value`, `numdf` and `dendf`. It follows any covariance that was given."""
        model, coefficients = self._model, self._coefficients
        if not model.df_model:
            return None
        with np.errstate(all="ignore"):
            value = np.divide(model.explained, coefficients.dispersion) / model.df_model
        if not coefficients.has_own_covariance:
            value = f_of_all_terms(model, coefficients)
        return pd.Series({"value": value, "numdf": model.df_model, "dendf": model.df_residual})

    @property
    def residuals(self) -> pd.Series:
        """The residuals, times the root of any weights."""
        return deviance_residuals(self._model)

    def _residual_parts(self) -> Parts:
        model = self._model
        if not model.df_residual:
            lines = [f"ALL {model.coefficients.rank} residuals are 0: no residual degrees of freedom!"]
        elif not (lines := residual_lines(model, model.residual_quartiles, gap=1)):
            return []
        return ["\n".join([f"{'Weighted ' * model.has_unequal_weights}Residuals:", *lines, ""])]

    def _notes(self) -> list[str]:
        model = self._model
        is_exact = model.df_residual > 0 and model.deviance <= 1e-26 * model.fingerprint[2]
        has_no_test = model.df_residual > 0 and self.fstatistic is not None and math.isnan(self.fstatistic["value"])
        notes = {
            "The fit is essentially perfect, so its tests rest on rounding alone.": is_exact,
            "There is no F test, since this covariance is singular or indefinite.": has_no_test and not is_exact,
        }
        return super()._notes() + [note for note, applies in notes.items() if applies]

    def _closing_parts(self) -> Parts:
        sigma, test = format_number(significant(self.sigma, DIGITS), missing="NaN"), self.fstatistic
        lines = [f"\nResidual standard error: {sigma} on {self._model.df_residual} degrees of freedom"]
        lines += missing_rows_line(self._model)
        if test is not None:
            r_squared, adjusted, value = map(_padded, (self.r_squared, self.adj_r_squared, test["value"]))
            p_value = format_p_values([special.fdtrc(test["numdf"], test["dendf"], test["value"])], DIGITS)[0]
            lines.append(f"Multiple R-squared:  {r_squared},\tAdjusted R-squared:  {adjusted} ")
            lines.append(f"F-statistic: {value} on {test['numdf']:.0f} and {test['dendf']:.0f} DF,  p-value: {p_value}")
        return ["\n".join([*lines, ""])]


def _padded(value: float) -> str:
    """C's %g, at least one wider than its digits."""
    text = f"{value:.{DIGITS}g}" if math.isfinite(value) else format_number(value, missing="NaN")
    return text.rjust(DIGITS + 1)


summarise.register(LinearModel, LinearSummary)


@usual_r2.register
def _r2(model: LinearModel) -> RSquared:
    measures = {"R2": model.r_squared, "R2_adjusted": model.adjusted_r_squared}
    return RSquared(measures, model.kind_in_r2)


@overview.register
def _overview(model: LinearModel) -> dict[str, float]:
    summary = LinearSummary(model, model.coefficients, False, False)
    value, df, _ = (math.nan,) * 3 if summary.fstatistic is None else summary.fstatistic
    row = {"r.squared": summary.r_squared, "adj.r.squared": summary.adj_r_squared, "sigma": summary.sigma}
    row |= {"statistic": value, "p.value": special.fdtrc(df, model.df_residual, value), "df": df}
    return row | overview.dispatch(Model)(model)
