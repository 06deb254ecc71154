"""The rows that effects are taken over: the fit's own or new ones, with their groups and weights."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.data.columns import to_pandas
from rglm.design.expression import Expression
from rglm.design.model_frame import Rows
from rglm.errors import ArgumentError, DataError, suggestion
from rglm.inference.effects.scenarios import Scenarios
from rglm.model.model import Model
from rglm.model.predictors import columns_of
from rglm.rlang.blame import blaming
from rglm.rlang.syntax import Node, exact_text, names_in
from rglm.rlang.values import Factor, missing_in, numbers, vector
from rglm.sources.memory import MemorySource


class Groups(NamedTuple):
    codes: Array | None  # None if there is only the one group
    keys: list[tuple[Any, ...]]
    orders: dict[str, tuple[str, ...]]  # the levels of those columns that are factors


@dataclass(frozen=True, eq=False)
class Population:
    """It holds no rows of a Dask frame, so it can travel to a worker."""

    model: Model
    is_new: bool
    by: Sequence[str] = ()
    wts: Any = None
    grouped: Sequence[int] = ()  # the grouped terms whose effects the rows have

    @property
    def other_columns(self) -> list[str]:
        if isinstance(self.wts, Node):
            return [*self.by, *names_in(self.wts)]
        return [*self.by, *([self.wts] if isinstance(self.wts, str) else [])]

    def rows_of(self, part: MemorySource) -> Rows:
        return part.rows if self.is_new else part.rows_with_weight()

    def scenarios(self, rows: Rows) -> Scenarios:
        design = self.model.design.with_groups(self.grouped)
        used = (name for node in design.recipe.predictors for name in names_in(node))
        names = [name for name in dict.fromkeys(used) if name in design.recipe.bindings.columns]
        return Scenarios(self.model, design, design.layout, columns_of(design, rows, names, self.is_new), len(rows))

    def weights(self, part: MemorySource, rows: Rows) -> Array | None:
        if self.wts is None or self.wts is False:
            return None
        if self.wts is True:
            weights = part.collect(lambda block: block.prior_weights)
            return weights[weights > 0]
        given = self._column(rows, self.wts, "wts") if isinstance(self.wts, str) else self._values(rows)
        with blaming("wts"):
            weights = numbers(given)
        if not (is_valid := np.isfinite(weights) & (weights >= 0)).all():
            first = int(is_valid.argmin())
            raise DataError(f"wts is {weights[first]:g} in {rows.label(first)}. Weights must be numbers, 0 or more.")
        return weights

    def _values(self, rows: Rows) -> Any:
        """There may be one for each row of the data, or one for each row used."""
        if (
            not isinstance(self.wts, Node)
            and np.shape(self.wts) == (len(rows),) != (len(rows.table),)
            and not isinstance(self.wts, pd.Series)
        ):
            return np.asarray(self.wts)
        if isinstance(self.wts, Node):
            values = Expression.of(exact_text(self.wts), rows.table).values(rows.table)
        else:
            values = rows.table.per_row(self.wts, "wts")
        return rows.of_variable(values)

    def _column(self, rows: Rows, name: str, argument: str) -> Any:
        if name not in rows.table:
            raise ArgumentError(f"{argument} names '{name}', which is no column. {suggestion(name, rows.table.names)}")
        with blaming(name):
            return rows.of_variable(vector(rows.table.column(name)))

    def groups(self, rows: Rows) -> Groups:
        if not self.by:
            return Groups(None, [()], {})
        columns = {name: self._column(rows, name, "by") for name in self.by}
        for name, column in columns.items():
            if (missing := missing_in(column)).any():
                raise DataError(
                    f"'{name}' is missing in {rows.label(int(missing.argmax()))}. Drop such rows, or give them a group "
                    f"with data[{name!r}] = data[{name!r}].astype('string').fillna('NA')."
                )
        frame = pd.DataFrame({name: to_pandas(column) for name, column in columns.items()})
        codes = frame.groupby(list(self.by), sort=False, observed=True).ngroup().to_numpy()
        firsts = frame.iloc[np.flatnonzero(~pd.Series(codes).duplicated())]
        orders = {name: v.levels for name, v in columns.items() if isinstance(v, Factor) and not v.is_text}
        return Groups(codes, list(firsts.itertuples(index=False, name=None)), orders)


def in_order(keys: list[tuple[Any, ...]], by: Sequence[str], orders: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """Indexed by their places among the keys. As in marginaleffects, text sorts with capitals first."""
    if not by:
        return pd.DataFrame(index=range(1))
    groups = pd.DataFrame(keys, columns=list(by))
    for name, column in groups.items():
        if isinstance(column.iloc[0], str):
            present = set(column)
            known = [level for level in orders.get(name, ()) if level in present]
            groups[name] = pd.Categorical(column, known + sorted(present - set(known)))
    return groups.sort_values(list(by))
