"""The rows of a model, encoded and counted, from the arguments that every fitter takes."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from rglm.arrays import Array
from rglm.blocks.source import Source
from rglm.caller import user_names
from rglm.design.design import Design
from rglm.errors import ArgumentError, DataError
from rglm.families.family import Family
from rglm.remembered import remembered
from rglm.solver.condense import condensed
from rglm.solver.totals import Totals, count, without_weightless
from rglm.sources.memory import MemorySource
from rglm.sources.opening import RowSource, open_data
from rglm.threads import numerics


@dataclass(frozen=True, eq=False)
class Observations:
    design: Design
    source: RowSource
    totals: Totals

    @remembered
    def counted(self) -> Source:
        """The rows as a solver wants them: none of weight zero, and equal ones merged where that saves work."""
        design, source = self.design, self.source
        if self.totals.weightless:
            return source.map(without_weightless, keep=False)
        if isinstance(source, MemorySource) and (
            block := condensed(source, design.layout, design.terms.intercept, self.totals.rows)
        ):
            return MemorySource([block], source.rows)
        return source

    def with_columns(self, columns: Array) -> Observations:
        """For a refit that is asked only for coefficients and statistics, since the design keeps all its terms."""
        design, plan = self.design, self.design.plan
        plan = replace(plan, columns=tuple(plan.columns[column] for column in columns.tolist()))
        vars(plan)["names"] = pd.Index([column.name for column in plan.columns], object)  # inferring the type is slow
        counted = self.counted.map(lambda block: block.select(columns))
        source: Any = counted if self.counted is self.source else self.source.map(lambda b: b.select(columns), False)
        narrowed = Observations(replace(design, plan=plan, layout=design.layout.select(columns)), source, self.totals)
        vars(narrowed)["counted"] = counted
        return narrowed

    def started_at(self, beta: Array | None) -> Source:
        """The counted rows, from which an iteration begins at these coefficients."""
        return self.counted if beta is None else self.counted.map(lambda block: replace(block, start=block.eta(beta)))


class Inherited(ChainMap[str, Any]):
    """The names for a refit, with what the earlier fit had settled: its own names, and which rows are incomplete."""

    def __init__(self, names: Any, **settled: Any) -> None:
        super().__init__(names)
        self.settled = settled


def names_in_reach(env: Mapping[str, Any] | None) -> Mapping[str, Any]:
    if not (env is None or isinstance(env, Mapping)):
        raise ArgumentError(f"env must be a dict of names, such as {{'cutoff': 30}}, but it is a {type(env).__name__}.")
    return user_names() if env is None else env


def observe(
    formula: Any,
    data: Any,
    family: Family,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    env: Mapping[str, Any] | None = None,
    **options: Any,
) -> Observations:
    """`family` says how to read the response, and the `options` are `na_action`, `contrasts` and `grouped`."""
    per_row, settled = {"weights": weights, "subset": subset, "offset": offset}, getattr(env, "settled", {})
    with numerics():
        design, source = open_data(formula, data, family, names_in_reach(env), per_row, **options, **settled)
        totals = count(source)
    if not totals.rows:
        raise DataError("No rows are left, because every weight is zero.")
    return Observations(design, source, totals)
