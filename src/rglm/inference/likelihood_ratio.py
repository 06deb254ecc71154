"""The likelihood-ratio test of whole fits."""

from __future__ import annotations

import itertools
import math

import numpy as np

from rglm.arguments import public
from rglm.caller import user_names
from rglm.errors import quietly
from rglm.inference.anova import of_models
from rglm.inference.comparable import (
    check_has_likelihood,
    check_same_data,
    check_same_or_limit,
    on_one_footing,
    testable,
)
from rglm.inference.restrictions import terms_named
from rglm.inference.results import AnovaTable, chi_squared_p
from rglm.inference.updating import on_same_rows
from rglm.model.model import Model
from rglm.model.result import Result, model_of
from rglm.rlang.formulaic_hooks import is_formulaic
from rglm.rlang.parser import formula_text


class LikelihoodRatioTable(AnovaTable):
    """Its last comparison is also `statistic`, `df` and `p_value`."""

    statistic = property(lambda self: float(self["Chisq"].iloc[-1]))
    df = property(lambda self: int(df) if (df := abs(float(self["Df"].iloc[-1]))).is_integer() else df)
    p_value = property(lambda self: float(self["Pr(>Chisq)"].iloc[-1]))


@public
def lrtest(fit: Result, *more: Result | str) -> LikelihoodRatioTable:
    """Test each model against the one before. In R: `lmtest::lrtest`.

    Args:
        fit: A fitted model.
        more: Each is a fit, a formula for `update`, or a term to drop. With none, the test is against the null model.

    Returns:
        The table, with the last test's `statistic`, `df` and `p_value`.

    Examples:
        >>> round(lrtest(fit, "smoke").p_value, 4)
        0.0041
    """
    models = [model_of(fit)]
    for other in more or [models[0].design.terms.simplified(terms=[])]:
        models.append(model_of(other) if isinstance(other, Result) else _changed(models[-1], other))
    check_has_likelihood("lrtest", "anova(..., test='F')", *models)
    check_same_data(models)
    models = on_one_footing(models)
    check_same_or_limit(models)
    parameters, values = np.array([(model.parameters, model.log_likelihood) for model in models]).T
    df, statistics = np.append(math.nan, np.diff(parameters)), np.append(math.nan, 2 * np.abs(np.diff(values)))
    # On the boundary of the larger model, the statistic has one df less half of the time (Self and Liang 1987).
    is_on_edge = [False, *(one.distribution != other.distribution for one, other in itertools.pairwise(models))]
    with_less = np.where(np.abs(df) > 1, chi_squared_p(statistics, np.abs(df) - 1), statistics < 1e-8)
    p_values = np.where(is_on_edge, (chi_squared_p(statistics, df) + with_less) / 2, chi_squared_p(statistics, df))
    # A larger model that fits worse is not one that contains the smaller.
    is_nested = np.append(True, np.diff(values) * np.diff(parameters) > -1e-6)
    table = {"#Df": parameters, "LogLik": values, "Df": df, "Chisq": statistics}
    table["Pr(>Chisq)"] = np.where(is_nested & ~np.isnan(testable(models, df)), p_values, np.nan)
    return of_models(table, models, "Likelihood ratio test\n\n", LikelihoodRatioTable)


def _changed(model: Model, change: str) -> Model:
    terms = model.design.terms
    change = formula_text(change) if is_formulaic(change) else change
    if not isinstance(change, str) or "~" not in change:
        change = ". ~ . - " + " - ".join(map(terms.spelt, terms_named(terms, change)))
    with quietly():
        return model_of(on_same_rows(model, change, user_names()))
