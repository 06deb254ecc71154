"""The model matrix, of a fit or of a formula."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pandas as pd

from rglm.caller import user_names
from rglm.errors import ArgumentError, DataWarning, warn
from rglm.fit import Fit
from rglm.sources.opening import matrix_of, open_data


def model_matrix(model: Fit | str, data: Any = None, contrasts: Mapping[str, Any] | None = None) -> pd.DataFrame:
    """R's design matrix of a fit, or of a formula and data, indexed by the rows kept."""
    if isinstance(model, Fit):
        if data is not None or contrasts is not None:
            raise ArgumentError("A fit has its own data and contrasts. For others, give model_matrix a formula.")
        return matrix_of(model.design, model.source)
    design, source = open_data(model, data, None, user_names(), {}, contrasts=contrasts)
    for message in design.warnings:
        warn(message, DataWarning)
    return matrix_of(design, source)
