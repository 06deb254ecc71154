"""A linear model's tables of tests, in sums of squares."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from rglm.arguments import refuse_idle
from rglm.arrays import Array
from rglm.errors import ArgumentError
from rglm.inference.anova import comparison_table, of_models, sequential_table
from rglm.inference.results import AnovaTable, chi_squared_p
from rglm.inference.single_terms import Neighbours, single_term_columns
from rglm.loading import special
from rglm.models.lm.fitting import LinearFit
from rglm.models.lm.model import LinearModel, least_squares_criterion

_IN_SQUARES = {"Resid. Df": "Res.Df", "Resid. Dev": "RSS", "Deviance": "Sum of Sq"}


def variance_columns(model: LinearModel) -> tuple[dict[str, Array], list[str]]:
    """A row for each term that adds something, and one for the residuals."""
    assign, labels = model.design.assign, model.design.terms.labels
    counts = np.bincount(assign[(assign >= 0) & ~model.coefficients.aliased], minlength=len(labels))
    shown = np.flatnonzero(counts)
    df = np.append(counts[shown], model.df_residual)
    squares = np.append(model.sequential_squares[shown], model.deviance)
    with np.errstate(all="ignore"):
        means = squares / np.where(df > 0, df, np.nan)
        ratios = np.append(means[:-1] / means[-1], math.nan)
    table = {
        "Df": df,
        "Sum Sq": squares,
        "Mean Sq": means,
        "F value": ratios,
        "Pr(>F)": special.fdtrc(df, df[-1], ratios),
    }
    return table, [*(labels[term] for term in shown), "Residuals"]


@sequential_table.register
def _sequential(fit: LinearFit, test: str, dispersion: float | None) -> AnovaTable:
    refuse_idle("on the table of one lm, which always has F tests", dispersion=dispersion is not None)
    if test != "F":
        raise ArgumentError("The table of one lm always has F tests. For another test, give anova both models.")
    heading = f"Analysis of Variance Table\n\nResponse: {fit.design.terms.response_text.strip('`')}"
    return AnovaTable(*variance_columns(fit), heading)


@comparison_table.register
def _comparison(first: LinearFit, fits: Sequence[LinearFit], test: str, dispersion: float | None) -> AnovaTable:
    table = comparison_table.dispatch(object)(first, fits, test, dispersion)
    columns = {_IN_SQUARES.get(name, name): values.to_numpy() for name, values in table.items()}
    return of_models(columns, fits, "Analysis of Variance Table\n\n", AnovaTable)


@single_term_columns.register
def _single_terms(fit: LinearFit, models: Neighbours) -> dict[str, Array]:
    criterion = least_squares_criterion(models.deviances, models.ranks, fit.nobs, models.k, models.scale)
    table = {"Df": models.df, "Sum of Sq": models.gains, "RSS": models.deviances}
    table["Cp" if models.scale else "AIC"] = criterion
    if models.test == "Chisq":
        misfit = criterion - models.k * models.ranks
        return table | {"Pr(>Chi)": chi_squared_p(np.abs(misfit - misfit[0]), models.df)}
    return table | models.f_test(fit.df_residual) if models.test == "F" else table
