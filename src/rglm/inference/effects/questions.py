"""From `variables=` to the effects that are asked for, with R's labels."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np

from rglm.data.columns import is_scalar
from rglm.errors import ArgumentError, choose
from rglm.inference.effects.datagrid import observed_values
from rglm.inference.effects.quantities import COMPARISONS, Effect, Prediction, Slope
from rglm.inference.effects.settings import (
    Column,
    as_column,
    check_used,
    crossed,
    distinct_in_order,
    in_terms,
    levels_of,
    names_given,
    shown,
)
from rglm.model.model import Model
from rglm.printing.numbers import number_label
from rglm.rlang.values import labels_of, numbers, taken

SLOPES = {"dydx": "dY/dX", "eyex": "eY/eX", "eydx": "eY/dX", "dyex": "dY/eX"}
_AMONG_LEVELS = ("reference", "revreference", "pairwise", "revpairwise", "sequential", "revsequential", "minmax")
_SPANS = {"sd": "(x + sd/2) - (x - sd/2)", "2sd": "(x + sd) - (x - sd)", "iqr": "Q3 - Q1", "minmax": "Max - Min"}


def _asked(model: Model, variables: Any) -> dict[str, Any]:
    names = names_given(variables, "variables")
    if variables is None:
        names = [name for name in in_terms(model) if model.design.type_of(name).kind != "a matrix"]
    check_used(model, names)
    if not names:
        raise ArgumentError("There is no column to vary. Name some with variables=, or fit a model that has terms.")
    return {name: variables[name] if isinstance(variables, Mapping) else None for name in names}


def _has_levels(model: Model, name: str) -> bool:
    return model.predictors[name].is_factor or model.predictors[name].is_binary


def slope_effects(model: Model, variables: Any, is_response: bool, kind: str) -> list[Effect]:
    """A factor or a 0/1 column has differences in place of a slope."""
    effects: list[Effect] = []
    for name, given in sorted(_asked(model, variables).items()):
        if _has_levels(model, name):
            effects += _among_levels(model, name, given, is_response, "difference", False)
        elif given is not None:
            raise ArgumentError(f"A slope in '{name}' takes no values. For a change of some size, use avg_comparisons.")
        else:
            effects.append(Effect({"term": name, "contrast": SLOPES[kind]}, Slope(is_response, name, kind)))
    return effects


def comparison_effects(model: Model, variables: Any, is_response: bool, kind: str, of_means: bool) -> list[Effect]:
    effects: list[Effect] = []
    for name, given in sorted(_asked(model, variables).items()):
        is_by_levels = _has_levels(model, name) and (model.predictors[name].is_factor or not isinstance(given, Real))
        effects += (_among_levels if is_by_levels else _along_numbers)(model, name, given, is_response, kind, of_means)
    return effects


def _among_levels(
    model: Model, name: str, given: Any, is_response: bool, kind: str, of_means: bool
) -> Iterator[Effect]:
    is_method = given is None or isinstance(given, str)
    values = levels_of(model, name) if is_method else _pair(model, name, given)
    method = choose(f"comparison for '{name}'", given or "reference", _AMONG_LEVELS) if is_method else "reference"
    count, labels = len(values), labels_of(values)
    pairs = {
        "reference": ((0, later) for later in range(1, count)),
        "pairwise": itertools.combinations(range(count), 2),
        "sequential": itertools.pairwise(range(count)),
        "minmax": iter([(0, count - 1)]),
    }[method.removeprefix("rev")]
    at = [Prediction(is_response, {name: taken(values, np.array([place]))}) for place in range(count)]
    spelling, found = COMPARISONS[kind].of_means if of_means else COMPARISONS[kind].of_rows, {}
    for low, high in (pair[::-1] if method.startswith("rev") else pair for pair in pairs):
        found[spelling.format(labels[high], labels[low])] = at[high], at[low]
    for label in sorted(found):
        yield Effect({"term": name, "contrast": label}, *found[label], kind)


def _along_numbers(
    model: Model, name: str, given: Any, is_response: bool, kind: str, of_means: bool
) -> Iterator[Effect]:
    """An amount is added to each row's own value. Anything else sets all the rows to two values."""
    predictor, given = model.predictors[name], 1 if given is None else given
    if isinstance(given, Real) and np.isfinite(float(given)):
        label = f"{'+' * (float(given) >= 0)}{number_label(float(given))}"
        label = f"mean({label})" if of_means and "ratio" in kind else label
        moved = Prediction(is_response, shifts={name: float(given)})
        yield Effect({"term": name, "contrast": label}, moved, Prediction(is_response), kind)
        return
    if isinstance(given, str):
        span, (spread, *extremes) = choose(f"comparison for '{name}'", given, _SPANS), predictor.spread or [0.0]
        ends = np.array(extremes)
        if span != "minmax":
            reach = np.array([-spread, spread]) / (1 if span == "2sd" else 2)
            ends = (
                np.quantile(numbers(observed_values(model, name)), [0.25, 0.75])
                if span == "iqr"
                else predictor.mean + reach
            )
        label, values = _SPANS[span], as_column(model, name, ends)
    else:
        values = _pair(model, name, given)
        values = taken(values, np.argsort(numbers(values)))
        label = (COMPARISONS[kind].of_means if of_means else COMPARISONS[kind].of_rows).format(*labels_of(values)[::-1])
    low, high = (Prediction(is_response, {name: taken(values, np.array([place]))}) for place in (0, 1))
    yield Effect({"term": name, "contrast": label}, high, low, kind)


def _pair(model: Model, name: str, given: Any) -> Column:
    if is_scalar(given) or np.shape(given) != (2,):
        raise ArgumentError(
            f"To compare '{name}', give two of its values, as in {{'{name}': [low, high]}}, not {given!r}."
        )
    return as_column(model, name, given)


def prediction_effects(model: Model, variables: Any, is_response: bool) -> list[Effect]:
    """Every combination of the values. For a number they are by default its quartiles and extremes."""
    if variables is None:
        return [Effect({}, Prediction(is_response))]
    values = {
        name: distinct_in_order(_values_for(model, name, given)) for name, given in _asked(model, variables).items()
    }
    places = dict(zip(reversed(values), crossed(map(len, reversed(values.values()))), strict=True))
    labels, effects = {name: shown(column) for name, column in values.items()}, []
    for row in range(len(next(iter(places.values())))):
        at = {name: taken(column, places[name][[row]]) for name, column in values.items()}
        effects.append(Effect({name: labels[name][places[name][row]] for name in values}, Prediction(is_response, at)))
    return effects


def _values_for(model: Model, name: str, given: Any) -> Column:
    if given is None and _has_levels(model, name):
        return levels_of(model, name)
    if callable(given):
        given = given(shown(observed_values(model, name)))
    elif given is None:  # Tukey's five numbers
        ordered = np.sort(numbers(observed_values(model, name)))
        hinge, last = (len(ordered) - 1) // 2 / 2, len(ordered) - 1
        given = np.unique(np.interp([0, hinge, last / 2, last - hinge, last], np.arange(last + 1), ordered))
    return as_column(model, name, given)
