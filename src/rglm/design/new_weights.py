"""The weights of new rows, which a prediction does not need but a measure of it does."""

from __future__ import annotations

from dataclasses import replace

from rglm.caller import user_names
from rglm.data.column_types import ColumnType
from rglm.data.table import Table
from rglm.design.bindings import CONSTANTS, bind
from rglm.design.design import Design
from rglm.design.recipe import PER_ROW_ARGUMENTS
from rglm.errors import ArgumentError, DataError, listing
from rglm.rlang.blame import blaming
from rglm.rlang.syntax import Node, names_in


def own_weights(design: Design, table: Table) -> Node | None:
    """The fit's expression for them, which must find all that it needs in the new rows."""
    node, known = design.recipe.arguments.get("weights"), {*design.recipe.bindings.constants, *CONSTANTS}
    remedy = "Give the new rows' as weights=..., or weights=1 to count each row once."
    if node and node.text == PER_ROW_ARGUMENTS["weights"].text:
        raise ArgumentError(f"The fit's weights were given as values, which cannot follow new rows. {remedy}")
    if node and (lost := [name for name in names_in(node) if name not in table and name not in known]):
        raise DataError(f"The new data have no column {listing(lost)}, which the fit's weights use. {remedy}")
    return node


def weighing(design: Design, table: Table, node: Node) -> tuple[Design, Table]:
    """A design that reads these weights in new rows. It may not know their columns, as a saved one does not."""
    own = design.recipe.bindings
    found, table = bind([node], table, user_names(), own)
    bindings = replace(
        own,
        columns=own.columns | found.columns,
        constants={**found.constants, **own.constants},
        functions={**found.functions, **own.functions},
    )
    facts = {("column", name): _type_of(table, name) for name in found.columns} | dict(design.facts)
    return replace(design, recipe=replace(design.recipe, bindings=bindings), facts=facts, new_weights=node), table


def _type_of(table: Table, name: str) -> ColumnType:
    with blaming(name):
        found = ColumnType.of(table.column(name))
    return ColumnType("numeric") if found.kind == "blank" else found  # the outline of a Dask frame has no rows
