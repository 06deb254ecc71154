"""The response, the weights and the offset, checked against what the family allows."""

from __future__ import annotations

import operator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rglm.arrays import Array, greatest, least
from rglm.data.text_checks import refuse_other_spellings, refuse_stray_cells
from rglm.design.classes import classes_in, codes_of, originals_of
from rglm.design.model_frame import ModelFrame, Rows
from rglm.design.recipe import Recipe
from rglm.errors import DataError, FormulaError, listing
from rglm.families.distributions import is_whole
from rglm.families.family import Family
from rglm.rlang.blame import blaming
from rglm.rlang.levels import held_to, learn_counts, learn_declared_levels, learn_levels
from rglm.rlang.state import Learner, State
from rglm.rlang.syntax import Call, Node, ungrouped
from rglm.rlang.values import Factor, Logical, Matrix, columns_in, numbers

RESPONSE_LEVELS = ("response", "levels")  # the fact of a response that is a factor


@dataclass(frozen=True, eq=False)
class Response:
    """Values for every row of the table."""

    y: Array
    weights: Array | None = None
    trials: Array | None = None
    outcomes: tuple[Any, ...] = (0, 1)  # what a binomial failure and success, or the classes, are called
    warnings: tuple[str, ...] = ()


def offset_of(recipe: Recipe, frame: ModelFrame) -> Array | None:
    offsets = [_numeric(node, recipe, frame) for node in recipe.offsets]
    return sum(offsets[1:], offsets[0]) if offsets else None


def response_of(recipe: Recipe, frame: ModelFrame, family: Family, state: State) -> Response:
    node = recipe.terms.response
    if node is None:
        raise FormulaError(f"The formula {recipe.terms.text} has no response. Put one before the ~.")
    value, name, rows = frame.values[node.text], recipe.label(node), frame.rows
    name = name if name.startswith("(") else node.text  # the remedies need a column's backticks
    weights = _weights(recipe, frame)
    learn = Learner(state, ("response",))
    if family.classes:
        with blaming(name):
            return _from_classes(value, name, family.classes == "ordinal", weights, rows, learn)
    if isinstance(value, Factor) and family.is_proportion:
        return _from_factor(value, name, weights, rows, learn)
    if isinstance(value, Matrix) and len(value.names) > 1:
        response = _from_counts(value, node, weights, family, rows)
    else:
        y = columns_in(value)[0] if isinstance(value, np.ndarray) else _numeric(node, recipe, frame)
        _check_range(rows.of(y), None if weights is None else rows.of(weights), name, family, rows)
        response = Response(y, weights, outcomes=(False, True) if isinstance(value, Logical) else (0, 1))
    fractional = partial(_count_fractional, response, family, rows)
    if family.is_discrete and not learn.check(fractional, operator.add, operator.not_):
        if family.formula_parts > 1:
            raise DataError(
                f"The response '{name}' has values that are not whole numbers, and a {family.family} model is for "
                "counts. Model the counts with offset(log(exposure)), or use the tweedie family."
            )
        return replace(response, warnings=(_fractional_warning(name, family),))
    return response


def _numeric(node: Node, recipe: Recipe, frame: ModelFrame) -> Array:
    with blaming(recipe.label(node)):
        return numbers(frame.values[node.text])


def _weights(recipe: Recipe, frame: ModelFrame) -> Array | None:
    node = recipe.arguments.get("weights")
    if node is None:
        return None
    weights = _numeric(node, recipe, frame)
    _refuse_negative(
        frame.rows.of(weights), f"The weight '{recipe.label(node)}'", frame.rows, "Weights must be 0 or more."
    )
    return weights


def _refuse_negative(values: Array, what: str, rows: Rows, remedy: str) -> None:
    if values.min(initial=0) < 0:
        first = int(np.argmax(values < 0))
        raise DataError(f"{what} is negative ({values[first]:g}) in {rows.label(first)}. {remedy}")


def _from_factor(factor: Factor, name: str, weights: Array | None, rows: Rows, learn: Learner) -> Response:
    levels = learn.state.derive(RESPONSE_LEVELS, lambda: _checked_levels(factor, name, rows, learn))
    with blaming(name):
        y = (held_to(factor, levels, rows.kept).codes > 0).view(np.int8)
    if learn.state.rows == "new":
        return Response(y, weights)
    if len(levels) == 2:
        originals = factor.originals or {}
        own = learn("originals", lambda: {key: originals[key] for key in levels if key in originals}, operator.or_)
        return Response(y, weights, outcomes=(own.get(levels[0], levels[0]), own.get(levels[1], levels[1])))
    warning = (
        f"The response '{name}' has {len(levels)} levels. As in R, '{levels[0]}' counts as failure and all the "
        f"others ({listing(levels[1:])}) as success."
    )
    return Response(y, weights, outcomes=(levels[0], f"not {levels[0]}"), warnings=(warning,))


def _from_classes(
    value: Any, name: str, is_ordinal: bool, weights: Array | None, rows: Rows, learn: Learner
) -> Response:
    if isinstance(value, Matrix) and len(value.names) > 1:
        if is_ordinal:
            raise DataError("an ordinal response is one column. Give a row for each class, with its count as weights.")
        for column in value.columns:
            _refuse_negative(rows.of(column), "a count", rows, "Give a column of counts for each class.")
        names = tuple(own or str(number) for number, own in enumerate(value.names, 1))
        totals, levels = value.columns.sum(axis=0), learn.state.derive(RESPONSE_LEVELS, lambda: names)
        shares = value.columns / np.where(totals > 0, totals, 1)
        return Response(shares, totals if weights is None else weights * totals, outcomes=levels)
    counted = rows if weights is None else rows.without(~(weights > 0))
    if learn.state.rows == "new":
        return Response(codes_of(value, learn.state.derive(RESPONSE_LEVELS, tuple), counted), weights)
    levels, warnings = classes_in(value, name, is_ordinal, counted, learn)
    learn.state.derive(RESPONSE_LEVELS, lambda: levels)
    return Response(
        codes_of(value, levels, counted), weights, None, originals_of(value, levels, learn), tuple(warnings)
    )


def _checked_levels(factor: Factor, name: str, rows: Rows, learn: Learner) -> tuple[str, ...]:
    with blaming(name):
        levels = learn_levels(learn.part("used"), factor, factor, rows.kept)
        if len(levels) < 2 and not factor.is_text:  # R would drop the absent level, and call every success a failure
            levels = learn_declared_levels(learn.part("declared"), factor)
        counts = partial(learn_counts, learn.state, name, factor, rows.kept)
        if factor.is_text and len(levels) > 2:
            refuse_stray_cells(name, levels, len(rows), counts)
        elif factor.is_text:
            refuse_other_spellings(name, levels, counts)
    if len(levels) < 2 or (factor.is_text and len(levels) > 2):
        raise DataError(
            f"The response '{name}' has {len(levels)} distinct value{'s' * (len(levels) != 1)} ({listing(levels)}), "
            f'and a binomial model needs two. Say which is the event, as in {name} == "{levels[-1]}"'
            f"{', or use multinom' * (len(levels) > 2)}."
        )
    return levels


def _from_counts(counts: Matrix, node: Node, weights: Array | None, family: Family, rows: Rows) -> Response:
    if not family.is_proportion or len(counts.names) != 2:
        raise DataError(
            f"The response '{node.text}' has {len(counts.names)} columns. Only a binomial model takes more than "
            "one, as cbind(successes, failures)."
        )
    call = ungrouped(node)
    names = (
        [part.text for part in call.arguments] if isinstance(call, Call) and len(call.arguments) == 2 else counts.names
    )
    for name, column in zip(names, counts.columns, strict=True):
        remedy = "Give cbind(successes, failures), where failures are trials less successes."
        counted = column if weights is None else np.where(weights > 0, column, 0)
        _refuse_negative(rows.of(counted), f"The count '{name}' in {node.text}", rows, remedy)
    columns = counts.columns if weights is None else np.maximum(counts.columns, 0)
    trials = columns.sum(axis=0)
    y = columns[0] / np.where(trials > 0, trials, 1)
    return Response(y, trials if weights is None else weights * trials, trials)


def _check_range(y: Array, weights: Array | None, name: str, family: Family, rows: Rows) -> None:
    low, high = family.mu_range
    bottom, top = least(y), greatest(y)
    if (low <= bottom and top <= high) if family.allows_ends else (low < bottom and top < high):
        return
    is_outside = (y < low) | (y > high) if family.allows_ends else (y <= low) | (y >= high)
    if weights is not None:
        is_outside &= weights > 0
    if not is_outside.any():
        return
    first = int(np.argmax(is_outside))
    if not family.is_proportion:
        allowed = f"{low:g} or more" if family.allows_ends else f"above {low:g}"
        remedy = f"It must be {allowed}. Correct or drop such rows, or choose another family."
    elif set(np.unique(y).tolist()) == {1, 2}:
        remedy = f"It is coded 1 and 2, and must be 0 and 1: write {name} == 2, or factor({name})."
    else:
        remedy = f"It must lie between 0 and 1. For counts, write cbind({name}, trials - {name})."
    raise DataError(
        f"The response '{name}' is {'negative' if y[first] < 0 else 'out of range'} ({y[first]:g}) in "
        f"{rows.label(first)}, which the {family.family} family does not allow. {remedy}"
    )


def _count_fractional(response: Response, family: Family, rows: Rows) -> int:
    counts, trials = response.y, response.weights if response.trials is None else response.trials
    if family.is_proportion and trials is not None:
        counts = counts * trials
    if counts.dtype.kind != "f":
        return 0
    if response.weights is not None:
        counts = counts * (response.weights > 0)
    return int(np.count_nonzero(~is_whole(rows.of(counts), 1e-3 if family.is_proportion else 1e-7)))


def _fractional_warning(name: str, family: Family) -> str:
    if family.is_proportion:
        return (
            f"The response '{name}', times its weights, gives non-integer numbers of successes. The standard errors "
            "take the weights as numbers of trials: give the trials as `weights`, or use quasibinomial."
        )
    return (
        f"The response '{name}' has non-integer values, but the {family.family} family is for counts. "
        "Model the counts with offset(log(exposure)), or use quasipoisson."
    )
