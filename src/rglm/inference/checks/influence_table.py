"""All the measures of influence in one table, with R's marks for rows that stand out."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.arrays import Array
from rglm.errors import ArgumentError
from rglm.inference.checks.influence import Influence, estimated_names, measure
from rglm.loading import special
from rglm.model.protocols import Residuals
from rglm.model.result import Result, fit_of
from rglm.model.rows import RowValues
from rglm.printing.layout import Cells
from rglm.printing.numbers import format_numbers, rounded
from rglm.printing.tables import Printed, TestTable


@dataclass(frozen=True, eq=False, repr=False)
class InfluenceMeasures(Printed):
    """The measures as `infmat`, and as `is_inf` which of them stand out."""

    infmat: pd.DataFrame
    is_inf: pd.DataFrame
    call: str

    def _parts(self) -> Sequence[str | Cells]:
        columns = {name: format_numbers(values, 3, "NaN") for name, values in self.infmat.items()}
        columns["inf"] = ["*" if stands_out else " " for stands_out in self.is_inf.any(axis=1)]
        return [f"Influence measures of\n\t {self.call} :\n", Cells(list(map(str, self.infmat.index)), columns)]

    @public
    def summary(self) -> pd.DataFrame:
        """The rows that stand out."""
        chosen = self.is_inf.any(axis=1)
        table = _MarkedTable(
            self.infmat[chosen], heading=f"Potentially influential observations of\n\t {self.call} :\n"
        )
        table.marks = self.is_inf[chosen]
        return table


class _MarkedTable(TestTable):
    _metadata = [*TestTable._metadata, "marks"]  # noqa: RUF012  (pandas' own hook)

    def _cells(self) -> Cells:
        def marked(name: str) -> list[str]:
            ends = ["_*" if mark else "  " * bool(self.marks[name].any()) for mark in self.marks[name]]
            return [f"{value:.2f}{end}" for value, end in zip(rounded(self[name], 2), ends, strict=True)]

        return Cells(list(map(str, self.index)), {name: marked(name) for name in self.columns})


@public
def influence_measures(fit: Result) -> InfluenceMeasures:
    """`dfbetas`, `dffits`, `covratio`, `cooks_distance` and `hatvalues` together. In R: `influence.measures`.

    Args:
        fit: A fitted model.

    Returns:
        The measures, whose `summary` has the rows that stand out. Coefficients keep their whole names.

    Examples:
        >>> len(summary(influence_measures(line)))
        14
    """
    with_rows = fit_of(fit, "A measure of influence", Residuals)
    with_rows.in_memory("influence_measures")

    def measures(of: Influence, rows: RowValues) -> Array:
        return np.vstack(
            [of.scaled_shifts(rows), of.fit_shift(rows), of.covariance_ratio(rows), of.cook(rows), rows.leverage]
        )

    names = [f"dfb.{'1_' if name == '(Intercept)' else name}" for name in estimated_names(fit)]
    table = measure(fit, measures, [*names, "dffit", "cov.r", "cook.d", "hat"])
    rank, rows = len(names), int((table["hat"] > 0).sum())
    if rows <= rank:
        raise ArgumentError("There are no more rows than coefficients, so every row is influential.")
    marks = table.abs() > 1
    marks["dffit"] = table["dffit"].abs() > 3 * np.sqrt(rank / (rows - rank))
    marks["cov.r"] = (1 - table["cov.r"]).abs() > 3 * rank / (rows - rank)
    marks["cook.d"] = special.fdtr(rank, rows - rank, table["cook.d"]) > 0.5
    marks["hat"] = table["hat"] > 3 * rank / rows
    return InfluenceMeasures(table, marks, with_rows.call)
