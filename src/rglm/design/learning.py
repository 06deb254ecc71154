"""Learning a design from a formula and its data: levels, contrasts, smooths and groups."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.blocks.layout import Layout
from rglm.blocks.source import add_each
from rglm.data.table import Table
from rglm.data.text_checks import doubt_about, refuse_stray_cells
from rglm.design.design import Design, encoder_for
from rglm.design.encoder import Encoder
from rglm.design.groups import learn_groupings
from rglm.design.interpreter import Scope
from rglm.design.model_frame import ModelFrame, model_frame, weightless_rows
from rglm.design.plan import plan_for
from rglm.design.private_labels import learn_private_labels
from rglm.design.recipe import Recipe
from rglm.design.response import Response
from rglm.design.smooths.calls import SmoothCall
from rglm.design.smooths.learning import learn_smooth
from rglm.design.smooths.smooth import Smooth
from rglm.design.variables import Variable
from rglm.errors import ArgumentError, DataError, listing
from rglm.families.family import Family
from rglm.rlang.blame import blaming
from rglm.rlang.contrasts import Contrast
from rglm.rlang.levels import learn_counts, learn_levels
from rglm.rlang.state import Learner, State, each, first_known
from rglm.rlang.syntax import Call, Name, Node, ungrouped
from rglm.rlang.values import Factor, Logical, Matrix
from rglm.threads import numerics

_TREATMENT = Contrast("treatment")
_PLACES_IN_I: dict[str | None, int] = {"factor_var": 0, "var": 2}


def learn_design(recipe: Recipe, table: Table, family: Family | None, state: State) -> tuple[Design, Encoder]:
    """On a partition this raises `Unlearnt` until the state holds what it needs from all of them."""
    terms = recipe.terms
    if table.omission:
        state = State(dict(table.omission.facts), "kept")
    with numerics():
        scope = Scope(table, recipe.bindings, state, recipe.first_subset)
        frame = model_frame(recipe, scope, recipe.nodes)
        counts = partial(state.learn, ("model", "counts"), lambda: frame.counts, add_each)
        smoothed = {each.place for each in terms.smooths}
        plain = [place for place in terms.described if place not in smoothed]
        describers = [partial(_describe, terms.variables[place], recipe, frame, state) for place in plain]
        (total, rows, incomplete, gaps, made_missing), *described = _together(counts, *describers)
        _refuse_no_rows(total, rows, gaps)
        by_place = dict(zip(plain, described, strict=True))
        factors = [place for place, variable in by_place.items() if variable.contrast]
        texts = {text.key: text for place in factors for text in _made_factors(terms.variables[place])}
        doubts = each(lambda text: _check_text(text, scope, frame, rows), texts.values())
        by_place |= {place: _with_settled_contrast(by_place[place]) for place in factors}
        smooths = tuple(each(partial(_learn_smooth, recipe, scope, frame), terms.smooths))
        by_place |= {smooth.call.place: smooth.variable for smooth in smooths}
        variables = tuple(map(by_place.get, range(len(terms.variables))))
        plan = plan_for(terms, variables, rows)
        sealed = table.sealed(recipe.bindings.columns, frame.squares) if family and state.rows == "all" else table
        if sealed is not table:
            frame = replace(frame, rows=replace(frame.rows, table=sealed))
        groupings = learn_groupings(terms, variables, frame, _counted(recipe, frame), state) if terms.grouped else ()
        encoder = encoder_for(
            recipe, frame, variables, plan, family, state, [(g, g.codes(frame)) for g in groupings], smooths
        )
        shown = (level for place in factors for level in by_place[place].suffixes)
        centres, private = _together(
            lambda: state.learn(("model", "centres"), encoder.typical_values, first_known) if terms.intercept else None,
            lambda: learn_private_labels(scope, frame.rows.kept, shown) if rows < total else frozenset(),
        )
    response = encoder.response or Response(np.zeros(0))
    doubts += [*response.warnings, *starmap(_made_missing_warning, made_missing.items())]
    doubts += ["The response also appears on the right-hand side, and was dropped there."] * terms.repeats_response
    design = Design(
        recipe,
        state.facts,
        variables,
        plan,
        Layout(plan.layout.width, plan.layout.dense, plan.layout.pieces, centres),
        rows=rows,
        total_rows=total,
        incomplete=incomplete,
        outcomes=response.outcomes,
        gaps=gaps,
        labels_left_out=private,
        warnings=tuple(filter(None, doubts)),
        groupings=groupings,
        smooths=smooths,
    )
    return design, encoder


def _counted(recipe: Recipe, frame: ModelFrame) -> Array | None:
    weightless = weightless_rows(recipe, frame.values)
    return (frame.rows if weightless is None else frame.rows.without(weightless)).kept


def _learn_smooth(recipe: Recipe, scope: Scope, frame: ModelFrame, call: SmoothCall) -> Smooth:
    assert recipe.smoothing
    with blaming(recipe.terms.variables[call.place].text):
        return learn_smooth(call, recipe.smoothing, scope, frame.values, _counted(recipe, frame))


def _together(*questions: Callable[[], Any]) -> list[Any]:
    """On Dask, one pass answers them all."""
    return each(operator.call, questions)


def _made_missing_warning(label: str, rows: int) -> str:
    return f"'{label}' is not a number in {rows} rows where the data are not missing, so those rows were dropped."


def _refuse_no_rows(total: int, rows: int, missing: Counter[str]) -> None:
    if rows:
        return
    if missing:
        counts = listing((f"'{label}' in {count}" for label, count in missing.most_common()), quote=False)
        raise DataError(f"No rows are left once those with missing values are dropped. Missing: {counts} rows.")
    raise DataError("No rows are left: the subset is false for them all." if total else "The data have no rows.")


def _describe(node: Node, recipe: Recipe, frame: ModelFrame, state: State) -> Variable:
    value, label = frame.values[node.text], node.text
    contrast = recipe.contrasts.get(label)
    if isinstance(value, Logical):
        return Variable(label, ("FALSE", "TRUE"), contrast or _TREATMENT, is_logical=True)
    if isinstance(value, Factor):
        with blaming(label):
            levels = learn_levels(Learner(state, ("variable", label)), value, value, frame.rows.kept)
        return Variable(
            label, levels, contrast or value.contrast or (Contrast("poly") if value.is_ordered else _TREATMENT)
        )
    if contrast:
        raise ArgumentError(f"contrasts names '{label}', which is numeric. Write factor({label}) in both places.")
    if isinstance(value, Matrix) and isinstance(node, Call) and ("expression", label, "reference") in state.facts:
        return Variable(label, _as_fixest_names(node, value.names))
    return Variable(label, value.names if isinstance(value, Matrix) and len(value.names) > 1 else ("",))


def _as_fixest_names(call: Call, levels: Sequence[str]) -> tuple[str, ...]:
    """Of the columns of `i(f, x)`."""
    pairs = sorted(zip(call.keywords, call.arguments, strict=True), key=lambda pair: _PLACES_IN_I.get(pair[0], 1))
    factor, *number = [node.text for keyword, node in pairs if not "ref".startswith(keyword or "_")][:2]
    return tuple(":".join([f"{factor}::{level}", *number]) for level in levels)


def _with_settled_contrast(variable: Variable) -> Variable:
    assert variable.contrast
    if len(variable.suffixes) < 2:
        raise DataError(
            f"'{variable.label}' has only one level ({listing(variable.suffixes)}) in the rows used, so it has no "
            "effect to estimate. Leave it out of the formula."
        )
    if variable.contrast is _TREATMENT:
        return variable
    return variable._replace(contrast=variable.contrast.for_levels(variable.label, variable.suffixes))


def _made_factors(node: Node) -> list[Name]:
    """The columns that become factors without the user's saying that their values are levels."""
    node = ungrouped(node)
    if isinstance(node, Call) and node.function in ("I", "relevel", "fct_relevel", "reorder", "interaction", "addNA"):
        return [name for argument in node.arguments for name in _made_factors(argument)]
    return [node] if isinstance(node, Name) else []


def _check_text(name: Name, scope: Scope, frame: ModelFrame, rows: int) -> str | None:
    """Refuse text that is no factor, and return any lesser doubt about it."""
    value, state, kept = scope.columns.get(name.key), scope.state, frame.rows.kept
    if not (isinstance(value, Factor) and value.is_text):
        return None
    with blaming(name.text, [value], scope.table.index):
        if python_type := state.facts["column", name.key].python_type:
            raise DataError(
                f"it holds {python_type} values, which could be levels or a quantity. Write factor({name.text}) "
                "for levels, or convert the column to numbers or dates."
            )
        levels = learn_levels(Learner(state, ("variable", name.text)), value, value, kept)
        refuse_stray_cells(name.text, levels, rows, partial(learn_counts, state, name.text, value, kept), value.levels)
    return doubt_about(name.text, levels)
