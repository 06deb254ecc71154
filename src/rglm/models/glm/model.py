"""A GLM without its rows, and how R prints it."""

from __future__ import annotations

import math
from typing import ClassVar

import pandas as pd

from rglm.families.family import Family
from rglm.model.model import Conventions, Model
from rglm.models.residual_lines import deviance_residuals, residual_lines
from rglm.printing.layout import align
from rglm.printing.numbers import format_number, format_numbers, significant
from rglm.report.broom import overview
from rglm.report.summary import DIGITS, Parts, Summary, brief, estimates_of, missing_rows_line, summarise


class GlmModel(Model):
    name: ClassVar[str] = "glm"
    conventions = Conventions(
        intervals="profile", interpolates_profile=True, nested_tests=("Chisq", "LRT", "F", "Rao", "Cp")
    )
    method: ClassVar[str] = "glm.fit"
    theta: float | None = None
    theta_error: float | None = None
    residual_quartiles: list[float] | None

    @property
    def df_null(self) -> int:
        return self.nobs - self.design.terms.intercept

    @property
    def df_of_means(self) -> float:
        return self.coefficients.df if self.family.family in ("gaussian", "Gamma") else math.inf

    @property
    def shown_options(self) -> dict[str, str]:
        return {"family": self.family.call}

    def again(self, formula: str, **arguments: object) -> object:
        return super().again(formula, **{"family": self.family, **arguments})


class GlmSummary(Summary):
    """R's `summary.glm`."""

    _model: GlmModel

    @property
    def dispersion(self) -> float:
        """The family's fixed value, Pearson's estimate, or the one that was given."""
        return self._coefficients.dispersion

    @property
    def deviance_resid(self) -> pd.Series:
        """The deviance residuals."""
        return deviance_residuals(self._model)

    @property
    def family(self) -> Family:
        return self._model.family

    @property
    def deviance(self) -> float:
        return self._model.deviance

    @property
    def null_deviance(self) -> float:
        return self._model.null_deviance

    @property
    def aic(self) -> float:
        return self._model.criterion(2)

    @property
    def df_residual(self) -> int:
        return self._model.df_residual

    @property
    def df_null(self) -> int:
        return self._model.df_null

    @property
    def iter(self) -> int:
        return self._model.iterations

    @property
    def theta(self) -> float | None:
        return self._model.theta

    @property
    def SE_theta(self) -> float | None:
        return self._model.theta_error

    def _residual_parts(self) -> Parts:
        lines = residual_lines(self._model, self._model.residual_quartiles, gap=2)
        return ["\n".join(["Deviance Residuals: ", *lines, ""])] if lines else []

    def _closing_parts(self) -> Parts:
        deviances = align(format_numbers([self.null_deviance, self.deviance], DIGITS + 1, "NaN"))
        df = align([str(self.df_null), str(self.df_residual)])
        dispersion = format_number(self.dispersion, missing="NaN")
        lines = [
            f"\n(Dispersion parameter for {self.family.family} family taken to be {dispersion})\n",
            f"    Null deviance: {deviances[0]}  on {df[0]}  degrees of freedom",
            f"Residual deviance: {deviances[1]}  on {df[1]}  degrees of freedom",
            *missing_rows_line(self._model),
            f"AIC: {format_number(self.aic, DIGITS + 1)}\n",
            f"Number of Fisher Scoring iterations: {self.iter}\n",
        ]
        return ["\n".join(lines)]


summarise.register(GlmModel, GlmSummary)


@brief.register
def _brief(model: GlmModel, as_table: bool) -> Parts:
    return brief_glm(model, as_table, model.criterion(2))


def brief_glm(model: GlmModel, as_table: bool, aic: float) -> Parts:
    totals = model.null_deviance, model.deviance, aic
    null, residual, shown = (format_number(significant(value, DIGITS)) for value in totals)
    closing = [
        f"\nDegrees of Freedom: {model.df_null} Total (i.e. Null);  {model.df_residual} Residual",
        *missing_rows_line(model),
        f"Null Deviance:\t    {null} ",
        f"Residual Deviance: {residual} \tAIC: {shown}",
    ]
    return [f"\nCall:  {model.call}\n", *estimates_of(model, as_table), "\n".join(closing)]


@overview.register
def _overview(model: GlmModel) -> dict[str, float]:
    return {"null.deviance": model.null_deviance, "df.null": model.df_null} | overview.dispatch(Model)(model)
