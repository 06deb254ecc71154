"""How well a model fits overall."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.errors import ArgumentError, warn
from rglm.inference.results import chi_squared_p
from rglm.model.protocols import Residuals
from rglm.model.result import Result, check_has_independent_rows, check_has_no_groups, fit_of
from rglm.printing.tables import PlainTable


@public
def goodness_of_fit(fit: Result) -> pd.DataFrame:
    """The deviance and Pearson's statistic against chi-squared. In R: `pchisq(deviance(fit), df.residual(fit))`.

    Args:
        fit: A fit to counts or to grouped binomial rows.

    Returns:
        A row for each statistic. A `ratio` well above 1 suggests overdispersion.

    Examples:
        >>> goodness_of_fit(counts)["ratio"].round(2).tolist()
        [1.35, 1.39]
    """
    model = fit_of(fit, "goodness_of_fit", Residuals)
    check_has_independent_rows("goodness_of_fit", model)
    check_has_no_groups("goodness_of_fit", model, "testDispersion")
    family = model.family
    if not family.allows_ends or math.isinf(family.mu_range[0]):
        raise ArgumentError(
            f"The {family.family} family's dispersion is free, so there is no scale to test the fit against. "
            "Look at plot(fit), or compare with a larger model by anova()."
        )
    if has_no_test := model.is_binary:
        warn("With a binary response these statistics have no p-value. Use hoslem_test(), or group the rows.")
    statistics = np.array([model.deviance, model.pearson_squares])
    df = np.full(2, model.df_residual)
    ratio = statistics / (model.df_residual or math.nan)
    table = {
        "statistic": statistics,
        "df": df,
        "ratio": ratio,
        "p.value": chi_squared_p(statistics, 0 * df if has_no_test else df),
    }
    return PlainTable(table, ["Deviance", "Pearson"], missing="NA")
