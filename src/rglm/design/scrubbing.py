"""Taking out of a design and its table every trace of the columns and rows that the fit did not use."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rglm.data.libraries import arrow_behind, from_arrow
from rglm.data.omission import Omission
from rglm.data.table import Table
from rglm.design.model_frame import Rows
from rglm.design.private_labels import with_labels_hidden
from rglm.design.response import RESPONSE_LEVELS
from rglm.rlang.syntax import Literal, Name, Node, names_in
from rglm.rlang.values import Factor, taken

if TYPE_CHECKING:
    from rglm.design.design import Design


def needed_columns(design: Design) -> frozenset[str]:
    """Not those of a term that was subtracted, as in `y ~ . - name`. With absorbed effects, the fit's clusters too."""
    recipe = design.recipe
    return recipe.bindings.of([*recipe.needed, *recipe.complete_in * design.terms.absorbs]).columns


def scrubbed_design(design: Design) -> Design:
    """A design that still serves the rows of the fit, in the columns that it needs."""
    recipe = design.recipe
    unused = recipe.bindings.columns - needed_columns(design)
    texts = _texts_in(node for node in recipe.nodes if unused.isdisjoint(names_in(node)))
    facts = {key: fact for key, fact in design.facts.items() if key[0] != "expression" or key[1] in texts}
    facts |= {("column", name): replace(design.type_of(name), levels=()) for name in unused}
    facts = {key: fact for key, fact in facts.items() if key[0] not in ("model", "variable")}
    facts = with_labels_hidden(facts, design.labels_left_out - _labels_of_model(design))
    return replace(design, facts=facts, labels_left_out=frozenset())


def without_rows(design: Design) -> Design:
    """A design that serves only new rows. Of the weights and the subset it keeps nothing but their text."""
    recipe = design.recipe
    bindings, texts = recipe.bindings.of(recipe.replayed), _texts_in(recipe.replayed)
    wanted = {RESPONSE_LEVELS, *(("column", name) for name in bindings.columns)}
    facts = {
        key: fact for key, fact in design.facts.items() if key in wanted or (key[0] == "expression" and key[1] in texts)
    }
    narrowed = replace(design, recipe=replace(recipe, bindings=bindings, complete_in=()), facts=facts)
    return replace(scrubbed_design(narrowed), gaps=Counter(), warnings=(), separated=None)


def _texts_in(nodes: Iterable[Node]) -> set[str]:
    return {part.text for node in nodes for part in node.walk()}


def _labels_of_model(design: Design) -> set[str]:
    """Those that its columns or its formula show in any case."""
    parts = [part for node in design.recipe.needed for part in node.walk()]
    constants = (design.recipe.bindings.constants.get(part.key) for part in parts if isinstance(part, Name))
    return {
        *(part.value if isinstance(part.value, str) else part.text for part in parts if isinstance(part, Literal)),
        *(level for value in constants if isinstance(value, Factor) for level in value.levels),
        *(level for variable in design.variables if variable for level in variable.suffixes),
        *(level for each in design.groupings for levels in each.levels for level in levels),
        *(level for each in design.smooths for levels in each.levels.values() for level in levels),
        *map(str, design.outcomes),
    }


def scrubbed_rows(design: Design, rows: Rows) -> Rows:
    """The rows of a table that shares nothing with the user's."""
    table, columns = rows.table, needed_columns(design)
    places, omission = np.arange(len(table)), None
    is_kept, is_shown = (np.isin(places, places if some is None else some) for some in (rows.kept, rows.shown))
    if not is_kept.all():
        facts = {key: fact for key, fact in design.facts.items() if key[0] in ("column", "expression")}
        omission = Omission(is_kept, is_shown, design.incomplete, design.gaps, facts)
    sources, index = np.where(is_kept, places, is_kept.argmax()), table.index
    if not isinstance(index, pd.RangeIndex):
        index = _without_unused_levels(index.take(np.where(is_shown, places, sources)))
    names = [name for name in table.names if name in columns]
    matrices = {name: taken(found, sources) for name in names if (found := table.matrix(name)) is not None}
    originals = table.to_pandas(name for name in names if name not in matrices).rename(columns=str)
    arrays = {name: False if name in matrices else _taken(originals[name], sources, bool(omission)) for name in names}
    extras = {
        name: _compact(taken(value, sources), bool(omission)) for name, value in table.extras.items() if name in columns
    }
    return replace(
        rows, table=Table(pd.DataFrame(arrays, index, copy=False), index, extras, matrices, omission=omission)
    )


def _taken(column: pd.Series, rows: Any, drops_levels: bool) -> Any:
    values = (column if (arrow := arrow_behind(column)) is None else from_arrow(arrow)).array.take(rows)
    return values.remove_unused_categories() if drops_levels and isinstance(values, pd.Categorical) else values


def _compact(value: Any, drops_levels: bool) -> Any:
    if not (isinstance(value, Factor) and drops_levels):
        return value
    present = value.present()
    originals = value.originals and {level: value.originals[level] for level in present}
    return replace(value.recoded(present), originals=originals)


def _without_unused_levels(index: pd.Index) -> pd.Index:
    if isinstance(index, pd.MultiIndex):
        levels = (_without_unused_levels(index.get_level_values(level)) for level in range(index.nlevels))
        return pd.MultiIndex.from_arrays(list(levels))
    return index.remove_unused_categories() if isinstance(index, pd.CategoricalIndex) else index
