"""A covariance matrix as users get it."""

from __future__ import annotations

import numpy as np
import pandas as pd

from rglm.model.coefficients import Coefficients


class CovarianceTable(pd.DataFrame):
    """It remembers its source, since the NaN of a diverging coefficient hides the variance of finite contrasts."""

    _internal_names_set = pd.DataFrame._internal_names_set | {"_source"}
    _source: Coefficients | None = None


def covariance_table(coefficients: Coefficients, complete: bool = False) -> pd.DataFrame:
    matrix, names, is_part = coefficients.each.covariance, coefficients.names, coefficients.covered is not None
    if is_part or (not complete and coefficients.rank < len(names)):
        kept = np.flatnonzero((complete | ~coefficients.aliased)[: coefficients.covered])
        matrix, names = matrix[np.ix_(kept, kept)], names[kept]
    if coefficients.has_own_covariance or not (is_part or coefficients.is_separated):
        return pd.DataFrame(matrix, names.view(), names.view(), copy=False)
    table = CovarianceTable(matrix, names.view(), names.view(), copy=False)
    table._source = coefficients
    return table
