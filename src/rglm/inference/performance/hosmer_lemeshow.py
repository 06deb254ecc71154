"""Hosmer and Lemeshow's test of calibration."""

from __future__ import annotations

import reprlib
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.arrays import Array
from rglm.errors import ArgumentError, DataError
from rglm.inference.performance.outcomes import judged
from rglm.inference.performance.trials import binary_rows, single_trials
from rglm.inference.results import Test, test_heading
from rglm.loading import special
from rglm.model.result import Result, check_has_independent_rows, check_has_no_groups, is_fit, model_of
from rglm.rlang.functions.factors import interval_labels
from rglm.rlang.functions.summaries import quantiles_of


@public
def hoslem_test(fit: Any, p: Any = None, g: int = 10) -> Test:
    """The Hosmer-Lemeshow test of calibration. In R: `ResourceSelection::hoslem.test`.

    Args:
        fit: A binomial fit or, as in `hoslem_test(y, p)`, the outcomes.
        p: After outcomes, their probabilities. After a fit, a number here is taken as `g`.
        g: The number of groups. There are fewer where probabilities are tied.

    Returns:
        The test, whose `table` has the counts.

    Examples:
        >>> hoslem_test(fit).df
        8
    """
    p, g = (None, p) if is_fit(fit) and p is not None else (p, g)
    if not isinstance(g, int | np.integer) or g < 3:
        raise ArgumentError(f"g must be a whole number of groups, at least 3, but it is {reprlib.repr(g)}.")
    what = "The Hosmer-Lemeshow test"
    model = model_of(fit) if p is None else judged(fit, p, what)[0]
    check_has_independent_rows("hoslem_test", model)
    check_has_no_groups("hoslem_test", model, "testUniformity, or calibration with new rows")
    y, mu = single_trials(binary_rows(Result(model), None, what, remedy="Use calibration(fit)."))[:2]
    table = _calibration_groups(y, mu, min(g, len(y)))
    if len(table) < 3:
        raise DataError(f"The fitted probabilities fall into only {len(table)} groups, and the test needs 3.")
    observed, expected = table[["y0", "y1"]].to_numpy(), table[["yhat0", "yhat1"]].to_numpy()
    statistic, df = float(np.sum((observed - expected) ** 2 / np.where(expected > 0, expected, 1))), len(table) - 2
    p_value = float(special.chdtrc(df, statistic))
    method = "Hosmer and Lemeshow goodness of fit (GOF) test"
    heading = test_heading(method, model.formula if p is None else "y, p", ("X-squared", statistic), df, p_value)
    return Test(statistic, df, p_value, table, [heading + "\n"])


def _calibration_groups(y: Array, mu: Array, groups: int) -> pd.DataFrame:
    """Observed and expected failures and successes, between quantiles of the fitted probability."""
    breaks = np.unique(quantiles_of(mu, np.minimum(np.arange(groups + 1) * (1 / groups), 1)))
    breaks = np.repeat(breaks, 2) if len(breaks) == 1 else breaks
    group = np.maximum(np.searchsorted(breaks, mu) - 1, 0)
    sums = {"y0": 1 - y, "y1": y, "yhat0": 1 - mu, "yhat1": mu}
    table = pd.DataFrame({name: np.bincount(group, values, len(breaks) - 1) for name, values in sums.items()})
    table.index = interval_labels(breaks, is_right=True, includes_end=True, digits=3)
    return table[table.y0 + table.y1 > 0]
