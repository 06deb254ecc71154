"""Choosing the source for the user's data."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.data.columns import is_scalar
from rglm.data.table import Table, as_table
from rglm.design.design import Design
from rglm.design.expansion import terms_of
from rglm.design.learning import learn_design
from rglm.design.new_weights import weighing
from rglm.design.recipe import PER_ROW_ARGUMENTS, Recipe, make_recipe, with_values
from rglm.design.terms import Terms
from rglm.errors import ArgumentError, DataWarning, warn
from rglm.families.family import Family
from rglm.rlang.parser import column_or_expression
from rglm.rlang.state import State
from rglm.rlang.syntax import Node
from rglm.sources.memory import MemorySource

if TYPE_CHECKING:
    from rglm.sources.partitions import PartitionedSource

RowSource: TypeAlias = "MemorySource | PartitionedSource"


def is_dask(data: Any) -> bool:
    """A Dask collection, or the frame that a fit keeps of one."""
    return type(data).__module__.startswith(("dask", "rglm.sources.partitions"))


def outline(data: Any) -> Table:
    """The data as a table or, for a Dask frame, only its columns."""
    return as_table(data._meta if is_dask(data) else data)


def open_data(
    formula: str,
    data: Any,
    family: Family | None,
    outside: Mapping[str, Any],
    per_row: Mapping[str, Any],
    grouped: str | None = None,
    **options: Any,
) -> tuple[Design, RowSource]:
    """Learn a design from the data, and hold their rows. `grouped` is the kind of grouped term that may appear."""
    if is_dask(data):
        data, per_row = _as_columns(data, per_row)
    elif lazy := [name for name, given in per_row.items() if is_dask(given)]:
        raise ArgumentError(f"{lazy[0]} is a Dask collection, but the data are in memory. Call compute() on it first.")
    table = None if data is None else outline(data)
    columns = [] if table is None else [name for name in table.names if name not in HIDDEN]
    terms: Terms = terms_of(formula, columns, family.formula_parts if family else 1)
    terms.check_grouped(grouped)
    recipe, table = make_recipe(terms, table, outside, per_row=per_row, **options)
    return _open_partitions(recipe, data, family) if is_dask(data) else _open_table(recipe, table, family)


def _open_table(recipe: Recipe, table: Table, family: Family | None) -> tuple[Design, RowSource]:
    design, encoder = learn_design(recipe, table, family, State())
    return design, MemorySource.of(encoder, design.layout, keep=family is not None)


def _open_partitions(recipe: Recipe, frame: Any, family: Family | None) -> tuple[Design, RowSource]:
    from rglm.sources.partitions import PartitionedSource, learn_from_partitions

    design, data = learn_from_partitions(recipe, frame, family)
    return design, PartitionedSource.of(data, design, family)


def opened_again(design: Design, source: RowSource, family: Family) -> RowSource:
    """The same data, under a design that leaves out more of their rows."""
    if isinstance(source, MemorySource):
        return MemorySource.of(design.encode(source.data, family), design.layout)
    return source.of(source.data, design, family)


HIDDEN = {node.key for node in PER_ROW_ARGUMENTS.values()}


def _as_columns(frame: Any, per_row: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    from rglm.sources.partitions import Partitions, with_column

    if isinstance(frame, Partitions):
        frame.check()
        frame = frame.frame
    settled = dict(per_row)
    for name, given in per_row.items():
        if is_dask(given):
            settled[name] = PER_ROW_ARGUMENTS[name]
            frame = with_column(frame, PER_ROW_ARGUMENTS[name].key, given, name)
        elif hasattr(given, "__len__") and not isinstance(given, str):
            raise ArgumentError(
                f"With a Dask frame, give {name} as text, such as a column's name, or as a Dask Series."
            )
    return frame, settled


def open_new(
    design: Design,
    data: Any,
    family: Family | None = None,
    offset: Any = None,
    skips_unseen: bool = False,
    weights: Any = None,
) -> RowSource:
    """Hold new rows. Their response is read only if there is a family to read it for, and so are any `weights`."""
    hidden, own = PER_ROW_ARGUMENTS["offset"], design.recipe.arguments.get("offset")
    was_values = own is not None and own.text == hidden.text
    if was_values and (offset is None or isinstance(offset, str)):
        raise ArgumentError(
            "The offset was given as values, so it cannot be worked out for new rows. "
            "Pass their values as offset=..., or fit with the offset as text, such as offset='log(exposure)'."
        )
    if offset is not None and not was_values:
        raise ArgumentError("offset= is only for a fit whose offset was given as values. Others use the new data.")
    if is_dask(data):
        from rglm.sources.partitions import PartitionedSource, Partitions

        frame, settled = _as_columns(data, {"offset": offset, "weights": weights})
        design = _weighted(design, outline(frame), settled["weights"])[0]
        if was_values and not is_dask(offset):
            if not is_scalar(offset):
                raise ArgumentError("With a Dask frame, give offset as a number or as a Dask Series.")
            frame = frame.assign(**{hidden.key: offset})
        return PartitionedSource.of(Partitions.of(frame), design, family, "new", skips_unseen)
    table = as_table(data, recycles=True)
    table = with_values(table, hidden, offset, "offset") if was_values else table
    design, table = _weighted(design, table, weights)
    encoder = design.encode(table, family, "new", skips_unseen)
    for message in encoder.undefined:
        warn(message, DataWarning)
    return MemorySource.of(encoder, design.layout, keep=False)


def _weighted(design: Design, table: Table, weights: Any) -> tuple[Design, Table]:
    if weights is None:
        return design, table
    if isinstance(weights, str | Node):
        return weighing(design, table, column_or_expression(weights, table) if isinstance(weights, str) else weights)
    hidden = PER_ROW_ARGUMENTS["weights"]
    return weighing(design, with_values(table, hidden, weights, "weights"), hidden)


def per_row(
    source: RowSource, function: Callable[[Block], Array], columns: Sequence[str] | None = None, padded: bool = True
) -> Any:
    """A Series, or given `columns` a DataFrame, labelled as the data were. It is lazy if they were."""

    def labelled(part: MemorySource) -> pd.Series | pd.DataFrame:
        values = part.collect(function)
        values, index = part.rows.pad(values) if padded else values, part.rows.index(padded).view()
        if columns is None:
            return pd.Series(values, index, copy=False)
        return pd.DataFrame(values.T, index, list(columns), copy=False)

    return source.tabulate(labelled)


def matrix_of(design: Design, source: RowSource) -> Any:
    """The model matrix, built again from the data because centring would leave rounding in it."""
    layout = design.plan.layout

    def of_part(part: MemorySource) -> pd.DataFrame:
        uncentred = MemorySource.of(design.encode(part.data, None), layout, keep=False)
        return per_row(replace(uncentred, rows=part.rows), Block.matrix, list(design.names), padded=False)

    with np.errstate(all="ignore"):
        return source.tabulate(of_part)
