"""Comparing models that are not nested. Vuong (1989), Econometrica 57, 307."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.errors import ArgumentError
from rglm.inference.comparable import check_same_data, fit_of_counts
from rglm.loading import special
from rglm.model.result import Result, check_has_no_groups
from rglm.printing.tables import PlainTable

_HEADING = f"""Vuong Non-Nested Hypothesis Test-Statistic:
(test-statistic is asymptotically distributed N(0,1) under the
 null that the models are indistinguishable)
{"-" * 61}"""
_ALIKE = 1e-6  # a difference between two log densities


@public
def vuong(fit: Result, other: Result) -> pd.DataFrame:
    """Test which of two models of the same counts is nearer the truth. In R: `pscl::vuong`.

    A model and its zero-inflated version are nested, on a boundary, so for them the p-value is only a guide.

    Args:
        fit: A model of counts.
        other: Another, of the same rows.

    Returns:
        The statistic, the model that it favours and the one-sided p-value: raw, and corrected as AIC and BIC are.

    Examples:
        >>> vuong(hurdle("ftv ~ age", births), glm_nb("ftv ~ age", births))["p-value"].round(3).tolist()
        [0.141, 0.235, 0.441]
    """
    first, second = fits = [fit_of_counts(each, "vuong") for each in (fit, other)]
    check_same_data(fits)
    for each in fits:
        check_has_no_groups("vuong", each, "AIC")
    sources = [each.in_memory("vuong") for each in fits]
    rows = [
        source.collect(lambda block, of=each.log_densities: np.array([block.y, block.prior_weights, of(block)]))  # type: ignore[misc]
        for each, source in zip(fits, sources, strict=True)
    ]
    (y, weights, mine), (other_y, _, theirs) = (each[:, each[1] > 0] for each in rows)
    if not np.array_equal(y, other_y):
        raise ArgumentError("vuong compares the models row by row. Fit both to the rows in the same order.")
    count, gaps = weights.sum(), mine - theirs
    spread = math.sqrt(weights @ (gaps - weights @ gaps / count) ** 2 * count / max(count - 1, 1e-9))
    if not spread > _ALIKE * math.sqrt(count):
        raise ArgumentError("The two models give every row the same probability, so no test can tell them apart.")
    penalties = (first.parameters - second.parameters) * np.array([0, 1, math.log(count) / 2])
    statistics = (weights @ gaps - penalties) / spread
    table = {
        "Vuong z-statistic": statistics,
        "H_A": np.where(statistics > 0, "model1 > model2", "model2 > model1"),
        "p-value": special.ndtr(-np.abs(statistics)),
    }
    return PlainTable(table, ["Raw", "AIC-corrected", "BIC-corrected"], _HEADING)
