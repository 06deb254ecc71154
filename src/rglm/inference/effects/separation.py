"""What to say of means that separation has sent to an end of their range."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from rglm.arrays import Array
from rglm.data.columns import label_for
from rglm.errors import SeparationWarning, listing, warn
from rglm.inference.effects.grid import Grid, reference_grid
from rglm.inference.effects.settings import Column
from rglm.model.cautions import advice_on_firth
from rglm.model.model import Model

_REMEDY = "Merge levels, or leave some out with at= in emmeans."


def separation_note(model: Model, grid: Grid, names: Sequence[str], at: Mapping[str, Column]) -> str:
    """Empty if every mean is finite. It is a warning too where the cause lies in columns that are not shown."""
    coefficients, terms = model.coefficients, model.design.terms
    if not (coefficients.is_separated and _diverges(model, grid).any()):
        return ""
    involved = (terms.terms[term] for term in model.design.assign[coefficients.diverging] if term >= 0)
    columns = {name for term in involved for name in terms.names_used(term)}
    levels: list[str] = []
    for name in (name for name in (*names, *grid.averaged) if name in columns):
        own = reference_grid(model, [name], at)
        if not (diverges := _diverges(model, own)).all():
            levels += [f"{name} = {label_for(level)}" for level in own.labels[name][diverges]]
    cause = listing(levels, quote=False) or listing(coefficients.names[coefficients.diverging])
    note = f"Separation: there is no finite estimate for {cause}"
    if not (columns & model.predictors.keys()) - set(names):
        return f"{note}."
    note += f", so means that take it in are only limits, and say nothing of the other terms. {_REMEDY}"
    note += advice_on_firth(model)
    warn(note, SeparationWarning)
    return note


def _diverges(model: Model, grid: Grid) -> Array:
    functions = np.nan_to_num(grid.functions)
    return ~np.isfinite(model.coefficients.combine(functions).estimates) & model.coefficients.is_estimable(functions)
