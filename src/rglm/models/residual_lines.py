"""The residuals at the head of a summary."""

from __future__ import annotations

from collections.abc import Sequence

import pandas as pd

from rglm.model.model import Model
from rglm.model.protocols import Residuals
from rglm.model.result import fit_of
from rglm.printing.layout import named_vector
from rglm.printing.numbers import format_numbers, zap_small
from rglm.report.summary import DIGITS

QUARTILES = ["Min", "1Q", "Median", "3Q", "Max"]


def deviance_residuals(model: Model) -> pd.Series:
    return fit_of(model, "A summary's residuals", Residuals).per_row(lambda rows: rows.deviance_residual + 0.0)


def residual_lines(model: Model, quartiles: Sequence[float] | None, gap: int) -> list[str]:
    """Their quartiles or, if there are few degrees of freedom, all of them. Without rows at hand there may be none."""
    if quartiles is not None:
        values = pd.Series(quartiles, QUARTILES)
    elif (source := model.source_in_memory) is None:
        return []
    else:
        values, data = deviance_residuals(model), source.data
        if model.df_residual == 0:
            return ["[1]".rjust(len(f"[{len(values)}]")) + "  0" * len(values)]
        if values.index.dtype.kind == "i" and data.index.equals(pd.RangeIndex(len(data))):
            values.index += 1  # R numbers its rows from 1
    cells = format_numbers(zap_small(values, DIGITS + 1), DIGITS, missing="")
    return named_vector(list(map(str, values.index)), cells, wraps=False, gap=gap)
