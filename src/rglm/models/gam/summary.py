"""How mgcv and broom print and tabulate an additive model."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import called, refuse_idle
from rglm.errors import ArgumentError, check_dispersion, choose
from rglm.inference.anova import analysis, falls, of_models, tests_of_gains
from rglm.inference.comparable import check_same_data, check_same_distribution, testable
from rglm.inference.hypotheses import wald_statistic
from rglm.inference.likelihood import bayesian_criterion
from rglm.inference.performance.r_squared import RSquared, usual_r2
from rglm.inference.results import AnovaTable, chi_squared_p
from rglm.loading import special
from rglm.model.cautions import cautions
from rglm.model.coefficients import Coefficients
from rglm.model.model import Model
from rglm.model.result import Result, model_of
from rglm.models.gam.model import AdditiveModel
from rglm.printing.layout import Cells, align, test_cells
from rglm.printing.numbers import format_number, format_numbers, rounded
from rglm.printing.tables import Printed
from rglm.report.broom import Tidying, overview, tidied
from rglm.report.summary import DIGITS, Parts, Summary, brief, missing_rows_line, note_lines, summarise
from rglm.report.tables.columns import own_statistics

_SMOOTHS = "Approximate significance of smooth terms:"


def _heading(model: AdditiveModel) -> str:
    family = re.sub(r"(?<=Negative Binomial\()[\d.]+", lambda own: f"{round(float(own[0]), 3):.7g}", repr(model.family))
    return f"{family}\nFormula:\n{model.formula}"


def _cells(table: pd.DataFrame, has_stars: bool = True) -> Cells:
    cells = test_cells(table, DIGITS)
    return cells if has_stars else replace(cells, stars=None)


def parametric_tests(model: AdditiveModel) -> pd.DataFrame:
    design, coefficients, rows = model.design, model.coefficients, []
    for term in design.parametric_terms:
        own = coefficients.combine(
            np.eye(len(design.names))[(design.assign == term) & ~coefficients.aliased], lenient=True
        )
        is_testable = len(own.estimates) and np.isfinite(own.estimates).all()
        rows.append((len(own.estimates), wald_statistic(own) if is_testable else math.nan))
    (df, statistics), labels = np.reshape(rows, (-1, 2)).T, design.terms.labels[: len(rows)]
    if coefficients.df == math.inf:
        return pd.DataFrame({"df": df, "Chi.sq": statistics, "p-value": chi_squared_p(statistics, df)}, labels)
    ratios = statistics / np.maximum(df, 1)
    return pd.DataFrame({"df": df, "F": ratios, "p-value": special.fdtrc(df, coefficients.df, ratios)}, labels)


class AdditiveSummary(Summary):
    """R's `summary.gam`."""

    _model: AdditiveModel

    @property
    def p_table(self) -> pd.DataFrame:
        """The parametric coefficients and their tests."""
        return self._table[self._model.design.is_parametric]

    coefficients = coef = p_table

    @property
    def s_table(self) -> pd.DataFrame:
        """Each smooth's effective degrees of freedom, and its test."""
        return self._model.smooth_table

    @property
    def pTerms_table(self) -> pd.DataFrame:
        """Wald's test of each parametric term."""
        return parametric_tests(self._model)

    @property
    def edf(self) -> pd.Series:
        """Of each smooth."""
        return self.s_table["edf"]

    @property
    def r_sq(self) -> float:
        """The adjusted R squared."""
        return self._model.adjusted_r_squared

    @property
    def dev_expl(self) -> float:
        """The share of the null deviance that is explained."""
        return 1 - self._model.deviance / (self._model.null_deviance or math.nan)

    @property
    def scale(self) -> float:
        """The dispersion."""
        return self._coefficients.dispersion

    @property
    def n(self) -> int:
        """The number of rows."""
        return self._model.nobs

    def _parts(self) -> Sequence[str | Cells]:
        model, parts = self._model, list[str | Cells]([_heading(self._model) + "\n"])
        parts += ["Parametric coefficients:", _cells(self.p_table), ""] * bool(len(self.p_table))
        parts += [_SMOOTHS, _cells(self.s_table)] if model.design.smooths else []
        name = "-" * (model.criterion_name in ("REML", "ML")) + model.criterion_name
        width, lost = len(model.edf), np.count_nonzero(model.coefficients.aliased)
        closing = [
            f"\nRank: {width - lost}/{width}" * bool(lost)
            + f"\nR-sq.(adj) =  {self.r_sq:5.3g}   Deviance explained = {100 * self.dev_expl:4.3g}%",
            f"{name} = {model.score:6.5g}  Scale est. = {self.scale:<8.5g}  n = {model.nobs}",
            *missing_rows_line(model),
        ]
        return [*parts, *note_lines([text for text, _ in cautions(model)]), "\n".join(closing)]


@summarise.register
def _summary(model: AdditiveModel, coefficients: Coefficients, _: bool, shows_correlation: bool) -> Summary:
    is_changed = coefficients is not model.coefficients
    refuse_idle("on an additive model's summary", correlation=shows_correlation, **{"vcov or dispersion": is_changed})
    return AdditiveSummary(model, coefficients, False, False)


@brief.register
def _brief(model: AdditiveModel, as_table: bool) -> Parts:
    edf, total = align(format_numbers(rounded(model.smooth_table["edf"], 4), 3)), format_number(round(model.rank, 2))
    degrees = (
        f"\nEstimated degrees of freedom:\n{' '.join(edf)}  total = " if edf else "Total model degrees of freedom "
    )
    return [_heading(model), f"{degrees}{total} \n", f"{model.criterion_name} score: {format_number(model.score)}"]


@overview.register
def _overview(model: AdditiveModel) -> dict[str, float]:
    row = {
        "df": model.rank,
        "logLik": model.log_likelihood,
        "AIC": model.criterion(2),
        "BIC": bayesian_criterion(model),
    }
    row |= {"deviance": model.deviance, "df.residual": model.df_residual, "nobs": model.nobs}
    return row | {"adj.r.squared": model.adjusted_r_squared, "npar": len(model.edf)}


@tidied.register
def _tidy(model: AdditiveModel, asked: Tidying) -> pd.DataFrame:
    if not model.is_tidied_by_term:
        return asked.coefficients()
    if asked.parametric:
        return replace(asked, parametric=False).coefficients()[model.is_parametric]
    asked.refuse_on_terms(". Give parametric=True")
    table = model.smooth_table.set_axis(["edf", "ref.df", "statistic", "p.value"], axis=1)
    return table.rename_axis("term").reset_index()


@own_statistics.register
def _for_tables(model: AdditiveModel) -> dict[str, tuple[float, int]]:
    return {f"edf: {label}": (edf, 2) for label, edf in model.smooth_table["edf"].items()}


@usual_r2.register
def _r2(model: AdditiveModel) -> RSquared:
    return RSquared({"R2_adjusted": model.adjusted_r_squared}, "Additive")


@dataclass(frozen=True, eq=False, repr=False)
class TermTests(Printed):
    """`anova` of one additive model: Wald's tests of its parametric terms, and the tests of its smooths."""

    pTerms_table: pd.DataFrame
    s_table: pd.DataFrame
    _heading: str

    def _parts(self) -> Sequence[str | Cells]:
        tables = {"Parametric Terms:": self.pTerms_table, _SMOOTHS: self.s_table}
        shown = [(f"\n{title}", _cells(table, has_stars=False)) for title, table in tables.items() if len(table)]
        return [self._heading, *(part for each in shown for part in each)]


@analysis.register(AdditiveModel)
@called("anova")
def _analysis(
    model: AdditiveModel, results: Sequence[Result], /, dispersion: float | None = None, test: Any = None
) -> Any:
    if len(results) == 1:
        refuse_idle("on one additive model", dispersion=dispersion is not None, test=test is not None)
        return TermTests(parametric_tests(model), model.smooth_table, _heading(model))
    models = list(map(model_of, results))
    check_dispersion(dispersion)
    check_same_data(models)
    check_same_distribution(models)
    # Each estimated shape has its own saturated likelihood, so as in mgcv that is left out.
    deviances = np.array([-2 * each.log_likelihood if model.estimates_shape else each.deviance for each in models])
    residual_df = np.array([_residual_df(each) for each in models])
    df, gains, largest = falls(residual_df), falls(deviances), models[int(residual_df.argmin())].coefficients
    is_known = dispersion is not None or largest.df == math.inf
    kind = choose(
        "test",
        ("Chisq" if is_known else "F") if test in (None, True) else test or "none",
        ("Chisq", "LRT", "F", "none"),
    )
    if kind == "F" and is_known:
        raise ArgumentError("The F test needs an estimated dispersion, and this one is fixed. Use test='Chisq'.")
    table = {"Resid. Df": residual_df, "Resid. Dev": deviances, "Df": df, "Deviance": gains}
    table |= tests_of_gains(gains, testable(models, df), kind, dispersion or largest.dispersion, residual_df.min())
    return of_models(table, models, "Analysis of Deviance Table\n\n", AnovaTable)


def _residual_df(model: Model) -> float:
    if not isinstance(model, AdditiveModel):
        return model.df_residual
    return model.nobs - model.reference_edf.sum() - ((model.corrected_edf or model.rank) - model.rank)
