"""Fitting a model again to some of its own rows, which are already encoded, and keeping count of what goes wrong."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.data.table import Table
from rglm.design.design import Design
from rglm.design.model_frame import Rows
from rglm.errors import warn
from rglm.inference.performance.outcomes import cases_in
from rglm.model.model import Model
from rglm.model.observations import Observations
from rglm.model.protocols import Refitting
from rglm.remembered import remembered
from rglm.solver.totals import count, without_weightless
from rglm.sources.memory import MemorySource
from rglm.threads import numerics

SEPARATED, LOST_LEVEL, NOT_CONVERGED = "separation", "lost level", "no convergence"


@dataclass(frozen=True, eq=False)
class Resampler:
    """Its rows are those that the fit used, less any of weight zero."""

    fit: Refitting
    source: MemorySource

    @staticmethod
    def of(fit: Refitting, what: str) -> Resampler:
        source = fit.in_memory(what)
        places = source.rows_with_weight().of(np.arange(len(source.data)))
        return Resampler(fit, replace(source.map(without_weightless), rows=Rows(source.data, places, places)))

    def __len__(self) -> int:
        return len(self.source.rows)

    @remembered
    def places(self) -> Array:
        """Of the rows in the fit's table."""
        return self.source.rows.of(np.arange(len(self.source.data)))

    @remembered
    def table(self) -> Table:
        return self.source.data.take(self.places)

    def labelled(self, values: Array) -> pd.Series:
        """A value for each row, and under `na_action="exclude"` NaN for the fit's other rows."""
        own = self.fit.in_memory("").rows
        rows = self.source.rows if own.shown is own.kept else replace(own, kept=self.places)
        return pd.Series(rows.pad(values), rows.index())

    @remembered
    def _design(self) -> Design:
        """What the terms learnt stays, so that each coefficient keeps its meaning. The subset has been applied."""
        design = self.fit.design
        arguments = {name: node for name, node in design.recipe.arguments.items() if name != "subset"}
        return replace(design, recipe=replace(design.recipe, arguments=arguments), incomplete=0, gaps=Counter())

    @remembered
    def _start(self) -> Array | None:
        fit = self.fit
        return None if is_separated(fit) or fit.on_boundary else fit.solution.beta

    def refit(self, rows: Array, with_data: bool = False, is_warm: bool = True) -> Refitting:
        """Fit some rows, given in rising order. Only `with_data` can the result be handed to the user."""
        blocks: list[Block] = []
        first = 0
        for block in self.source.items:
            low, high = np.searchsorted(rows, [first, first + len(block)])
            blocks += [block.take(rows[low:high] - first)] if high > low else []
            first += len(block)
        if with_data:
            table = self.table.take(rows)
            index = pd.RangeIndex(len(rows))
            frame = table.frame.set_axis(index) if isinstance(table.frame, pd.DataFrame) else table.frame
            source = MemorySource(blocks, Rows(replace(table, frame=frame, index=index)))
        else:
            source = MemorySource(blocks, Rows(self.source.data, places := self.places[rows], places))
        with numerics():
            design = replace(self._design, rows=len(rows), total_rows=len(rows))
            return self.fit.refit(Observations(design, source, count(source)), self._start if is_warm else None)


def warn_of_frequencies(fit: Refitting, what: str) -> None:
    if (cases := cases_in(fit)) > (rows := fit.observations.totals.rows):
        warn(
            f"{what} takes each of the {rows:,} rows as one case, but their weights add up to {cases:,}. If those "
            "are frequencies, the result is wrong: expand the table, as in data.loc[data.index.repeat(data.n)], "
            "and fit that without weights."
        )


def is_separated(model: Model) -> bool:
    return model.coefficients.is_separated or model.coefficients.is_nearly_separated


def failure_notes(failures: Mapping[str, int], total: str, consequences: Mapping[str, str]) -> list[str]:
    return [f"{number} of {total} {consequences[reason]}" for reason, number in failures.items()]
