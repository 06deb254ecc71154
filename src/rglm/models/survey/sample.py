"""The data with how they were sampled, as `svydesign` returns them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.arrays import Array
from rglm.data.table import Table
from rglm.design.expression import Expression
from rglm.errors import DataError, listing
from rglm.model.generic import serves
from rglm.models.survey.stages import Stage, degrees_of_freedom, units_with
from rglm.printing.layout import Cells, named_vector
from rglm.printing.numbers import format_numbers
from rglm.printing.tables import Printed
from rglm.rlang.syntax import Node
from rglm.rlang.values import Logical

_FIGURES = ["Min.", "1st Qu.", "Median", "Mean", "3rd Qu.", "Max."]


@dataclass(frozen=True, eq=False, repr=False)
class SurveyDesign(Printed):
    """A sample, or a domain of one. A domain has only its own rows, but remembers all the units that were drawn."""

    _table: Table
    _weights: Array
    _rows: Array  # their places in the whole sample
    _stages: Sequence[Stage]
    _lonely: str
    _is_stratified: bool
    call: str
    _rule: Node | None = None  # for the weights of other rows

    _advice = (
        " Fit to it with svyglm(formula, design). For a new column, add it to the data and call svydesign again, "
        "or work it out in the formula, as in I(x * 2)."
    )

    @property
    def weights(self) -> pd.Series:
        """The sampling weights."""
        return pd.Series(self._weights.copy(), self._table.index.view())

    @property
    def degf(self) -> int:
        """The design's degrees of freedom: its first-stage units, less its strata."""
        return degrees_of_freedom(self._stages[0], self._rows[self._weights > 0])

    @public
    def subset(self, subset: Any) -> SurveyDesign:
        """The domain where a condition holds, given as text or as a boolean for each row. In R: `subset`."""
        call = f"subset({self.call}, {subset if isinstance(subset, str) else '...'})"
        return replace(self._domain(self._meeting(subset)), call=call)

    @public
    def summary(self) -> DesignSummary:
        """The chances of being drawn, and the sizes of the first stage's strata. In R: `summary`."""
        first, rows = self._stages[0], self._rows[self._weights > 0]
        chances, count = 1 / self._weights[self._weights > 0], len(first.sampled)
        figures = np.insert(np.quantile(chances, [0, 0.25, 0.5, 0.75, 1]), 3, chances.mean())
        sizes = {
            "obs": np.bincount(first.strata[first.units[rows]], minlength=count),
            "design.PSU": first.sampled,
            "actual.PSU": np.bincount(first.strata[units_with(first, rows)], minlength=count),
        }
        if first.fractions.all():
            sizes["population"] = first.sampled / first.fractions
        strata = pd.DataFrame(sizes, [label.split(" = ", 1)[-1] for label in first.labels])
        as_numbers = pd.to_numeric(strata.index, errors="coerce")
        strata = strata.sort_index() if as_numbers.hasnans else strata.iloc[as_numbers.argsort()]
        return DesignSummary(pd.Series(figures, _FIGURES), strata[strata.obs > 0], self)

    def _meeting(self, subset: Any) -> Array:
        table = self._table
        values = (
            Expression.of(subset, table).values(table) if isinstance(subset, str) else table.per_row(subset, "subset")
        )
        if not isinstance(values, Logical):
            raise DataError("subset must be True or False for each row. Write a condition, such as 'age >= 18'.")
        return values.truth == 1

    def _domain(self, is_chosen: Array) -> SurveyDesign:
        if not self._weights[kept := np.flatnonzero(is_chosen)].any():
            raise DataError("No rows are left: the subset is false for all that have any weight.")
        return replace(self, _table=self._table.take(kept), _weights=self._weights[kept], _rows=self._rows[kept])

    def _heading(self, rows: Array) -> str:
        counts, first = [len(units_with(stage, rows)) for stage in self._stages], self._stages[0]
        is_clustered = len(counts) > 1 or len(first.strata) < len(first.units)
        kind = f"{len(counts)} - level Cluster" if is_clustered else "Independent"
        title = f"{'Stratified ' * self._is_stratified}{kind} Sampling design"
        clusters = f"\nWith ({', '.join(map(str, counts))}) clusters." * is_clustered
        return title + " (with replacement)" * (not first.fractions.any()) + clusters

    def _parts(self) -> Sequence[str | Cells]:
        return [self._heading(self._rows), self.call]


@dataclass(frozen=True, eq=False, repr=False)
class DesignSummary(Printed):
    """The quartiles and mean of the `probabilities`, and the sizes of the `strata`."""

    probabilities: pd.Series
    strata: pd.DataFrame
    _design: SurveyDesign

    def _parts(self) -> Sequence[str | Cells]:
        design, sizes = self._design, self.strata.drop(columns="population", errors="ignore")
        chances = named_vector(_FIGURES, format_numbers(self.probabilities, 4), gap=1)
        parts = [*design._parts(), "\n".join(["Probabilities:", *chances])]
        if design._is_stratified:
            parts += ["Stratum Sizes: ", Cells(list(sizes), {name: format_numbers(v) for name, v in sizes.iterrows()})]
        if "population" in self.strata:
            totals = format_numbers(self.strata["population"])
            by_stratum = ["Population stratum sizes (PSUs): ", *named_vector(list(sizes.index), totals, gap=1)]
            parts.append("\n".join(by_stratum) if design._is_stratified else f"Population size (PSUs): {totals[0]} ")
        return [*parts, f"Data variables:\n{listing(design._table.names, 50)}"]


@serves("weights", SurveyDesign)
def _weights_of(design: SurveyDesign) -> pd.Series:
    return design.weights
