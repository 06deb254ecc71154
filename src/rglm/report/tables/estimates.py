"""The numbers beside a table's lines."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from rglm.inference.covariance import Covariance
from rglm.inference.profile import is_profiled, profile_table
from rglm.model.protocols import Refitting
from rglm.model.result import Result, model_of
from rglm.report.broom import coefficient_table
from rglm.report.tables.lines import Line

WITH_LIMITS = ["estimate", "conf.low", "conf.high"]


def interval_method(fit: Result, vcov: Covariance, conf_method: str | None = None) -> str:
    """By default that of `confint`, unless the model has no rows to profile."""
    model = model_of(fit)
    usual = model.conventions.intervals if vcov is None and isinstance(model, Refitting) else "wald"
    return "profile" if is_profiled(model, usual if conf_method is None else conf_method) else "wald"


def interval_name(fit: Result, method: str) -> str:
    if method == "profile":
        return "profile-likelihood"
    return "Student's t" if model_of(fit).conventions.tests_by_squares else "Wald"


def estimates_at(
    fit: Result, columns: Sequence[int], level: float | None, exponentiate: bool, method: str, vcov: Covariance
) -> pd.DataFrame:
    """broom's table for some coefficients, indexed by their places. The others are not profiled, which takes time."""
    if level is None or method == "wald" or not model_of(fit).coefficients.names.is_unique:
        return coefficient_table(fit, level, exponentiate, method, vcov).loc[list(columns)]
    table = coefficient_table(fit, None, exponentiate, method, vcov).loc[list(columns)]
    limits = profile_table(fit, table.term.tolist(), level).to_numpy()
    with np.errstate(over="ignore"):
        table[WITH_LIMITS[1:]] = np.exp(limits) if exponentiate else limits
    return table


def estimates_by_line(
    fit: Result, lines: Sequence[Line], level: float, exponentiate: bool, method: str, vcov: Covariance
) -> pd.DataFrame:
    """A row for each line, which is NaN for a heading or a reference level."""
    table = estimates_at(
        fit, [line.column for line in lines if line.column is not None], level, exponentiate, method, vcov
    )
    return table.reindex([-1 if line.column is None else line.column for line in lines]).reset_index(drop=True)
