"""A design as plain data, for saved models. This is a stored format: add to it, but never change what is there."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from itertools import starmap
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.data.records import Record, checked, labels_from, type_from, type_record, value_from, value_record
from rglm.data.table import Table
from rglm.design.bindings import Bindings, bind
from rglm.design.design import Design
from rglm.design.expansion import terms_of
from rglm.design.groups import Grouping
from rglm.design.plan import Plan, plan_for
from rglm.design.recipe import PER_ROW_ARGUMENTS, Recipe
from rglm.design.response import RESPONSE_LEVELS
from rglm.design.scrubbing import without_rows
from rglm.design.smooths.smooth import Smooth
from rglm.design.terms import GroupedTerm, Terms
from rglm.design.variables import Variable
from rglm.errors import ArgumentError, choose, listing
from rglm.rlang.contrasts import KINDS, Contrast, matrix_contrast
from rglm.rlang.long_integers import packed
from rglm.rlang.parser import parse_expression
from rglm.rlang.state import Key
from rglm.rlang.syntax import Name, exact_text
from rglm.rlang.values import Matrix, labels_of, positions_of


def to_record(design: Design) -> Record:
    """All that new rows need, with no code and nothing of the rows that were fitted."""
    design = without_rows(design)
    recipe = design.recipe
    if functions := recipe.bindings.functions:
        raise ArgumentError(
            f"The formula calls your own function {listing(functions)}, and a saved model holds no code. Compute "
            "that term as a column and fit again, or write it with the functions of the formula language."
        )
    constants, built = recipe.bindings.constants, {smooth.call.place for smooth in design.smooths}
    record: Record = {
        "formula": design.terms.text,
        **{name: exact_text(node) for name, node in recipe.arguments.items()},
        "na_action": recipe.na_action,
        "rows": {"given": design.total_rows, "incomplete": design.incomplete, "used": design.rows},
        "columns": {name: type_record(design.type_of(name)) for name in sorted(recipe.bindings.columns)},
        "constants": {name: value_record(v) for name, v in constants.items() if not isinstance(v, Contrast | None)},
        "learnt": _learnt(design),
        "variables": {
            variable.label: _variable_record(variable)
            for place, variable in enumerate(design.variables)
            if variable and place not in built
        },
        "contrasts_given": list(recipe.contrasts),
        "centres": design.layout.centres,
        "outcomes": [value if isinstance(value, int | float) else str(value) for value in design.outcomes],
    }
    if design.groupings:
        record["groups"] = [
            {"levels": list(map(list, each.levels)), "cells": None if each.cells is None else each.cells.tolist()}
            for each in design.groupings
        ]
    if design.terms.parts:
        record["parts"] = len(design.terms.parts)
    if design.smooths:
        record["smooths"] = [smooth.to_record() for smooth in design.smooths]
    if RESPONSE_LEVELS in design.facts:
        record["response_levels"] = list(design.facts[RESPONSE_LEVELS])
    from_record(record)  # what could not be read again must not be written
    return record


def from_record(record: Record) -> Design:
    """The record is not trusted. One that is malformed raises an exception, which may be of any type."""
    recipe = _recipe_from(record)
    terms, described = recipe.terms, record["variables"]
    smooths = tuple(starmap(Smooth.from_record, zip(record.get("smooths", ()), terms.smooths, strict=True)))
    built = {smooth.call.place: smooth.variable for smooth in smooths}
    labels = {place: terms.variables[place].text for place in terms.described if place not in built}
    by_place = {place: _variable_from(label, described[label]) for place, label in labels.items()} | built
    variables = tuple(map(by_place.get, range(len(terms.variables))))
    chosen = {each.label: each.contrast for each in by_place.values() if each.label in record["contrasts_given"]}
    recipe = replace(recipe, contrasts={label: contrast for label, contrast in chosen.items() if contrast})
    given, incomplete, used = (checked(record["rows"][name], int) for name in ("given", "incomplete", "used"))
    if not (used > 0 and 0 <= incomplete <= given - used):
        raise ValueError("the counts of rows do not add up")
    plan = plan_for(terms, variables, used)
    outcomes = tuple(checked(outcome, str | int | float) for outcome in record["outcomes"])
    if len(outcomes) < 2:
        raise ValueError("there are too few outcomes")
    layout = replace(plan.layout, centres=_centres_from(record["centres"], plan, variables))
    design = Design(recipe, _facts_from(record), variables, plan, layout, used, given, incomplete, outcomes)
    groups = zip(terms.grouped, record.get("groups", ()), strict=True)
    design = replace(
        design, smooths=smooths, groupings=tuple(_grouping_from(own, term, terms, variables) for term, own in groups)
    )
    _rehearse(design)
    return design


def _grouping_from(record: Record, term: GroupedTerm, terms: Terms, variables: tuple[Variable | None, ...]) -> Grouping:
    cells = np.array(record["cells"], np.int64) if len(term.factors) > 1 else None
    return Grouping.of(term, terms, variables, list(map(labels_from, record["levels"])), cells)


def _learnt(design: Design) -> Record:
    """Each expression's facts. Any that would give away rows is refused, unless only the response needs it."""
    predictors = {part.text for node in design.recipe.predictors for part in node.walk()}
    levels = [level for variable in design.variables if variable and variable.contrast for level in variable.suffixes]
    levels += [level for each in design.groupings for own in each.levels for level in own]
    levels += [level for each in design.smooths for own in each.levels.values() for level in own]
    learnt: Record = defaultdict(dict)
    for (about, *names), fact in design.facts.items():
        if about != "expression":
            continue
        text, name = names
        if not _is_a_column(name, fact, levels):
            learnt[text][name] = list(fact) if isinstance(fact, tuple) else np.asarray(fact).tolist()
        elif text in predictors:
            raise ArgumentError(
                f"'{text}' has learnt the values of a column, and a saved model holds no rows. Compute that term as a "
                "column and fit again, or write the values in the formula."
            )
    return dict(learnt)


def _is_a_column(name: str, fact: Any, levels: list[str]) -> bool:
    """As are the members of `z` in `x %in% z`, and the values of `unique(z)` unless they are the model's levels."""
    if name.endswith("values"):
        return -1 in positions_of(fact if isinstance(fact, tuple) else labels_of(fact), levels)
    return name.endswith("members")


def _facts_from(record: Record) -> dict[Key, Any]:
    facts: dict[Key, Any] = {("column", name): type_from(kind) for name, kind in record["columns"].items()}
    for text, learnt in record["learnt"].items():
        facts |= {("expression", text, name): _fact_from(fact) for name, fact in learnt.items()}
    if "response_levels" in record:
        facts[RESPONSE_LEVELS] = labels_from(record["response_levels"])
    return facts


def _fact_from(fact: Any) -> Any:
    if not isinstance(fact, list):
        return checked(fact, int | float)
    return labels_from(fact) if all(isinstance(item, str) for item in fact) else packed(fact)


def _recipe_from(record: Record) -> Recipe:
    terms = terms_of(checked(record["formula"], str), (), min(checked(record.get("parts", 1), int), 100))
    terms = terms.with_smooths if "smooths" in record else terms
    arguments = {name: parse_expression(record[name]) for name in PER_ROW_ARGUMENTS if name in record}
    recipe = Recipe(terms, arguments, choose("na_action", record["na_action"], ("omit", "exclude", "fail")))
    constants = {name: value_from(value) for name, value in record["constants"].items()}
    bindings, _ = bind(recipe.replayed, _no_rows(dict.fromkeys(record["columns"])), {}, Bindings(constants=constants))
    return replace(recipe, bindings=bindings)


def _variable_record(variable: Variable) -> Record:
    contrast = variable.contrast
    if contrast is None:
        return {"type": "numeric"} | ({"columns": list(variable.suffixes)} if len(variable.suffixes) > 1 else {})
    options = {
        "base": contrast.base if contrast.base > 1 else None,
        "scores": contrast.scores and list(contrast.scores),
        "columns": list(map(list, contrast.columns)),
        "names": contrast.names and list(contrast.names),
        "how_many": contrast.how_many,
    }
    return {
        "type": "logical" if variable.is_logical else "factor",
        "levels": list(variable.suffixes),
        "contrasts": {"kind": contrast.kind} | {name: option for name, option in options.items() if option},
    }


def _variable_from(label: str, record: Record) -> Variable:
    if record["type"] == "numeric":
        return Variable(label, labels_from(record.get("columns", [""]), distinct=False))
    levels, given = labels_from(record["levels"]), record["contrasts"]
    if given["kind"] == "matrix":
        contrast = matrix_contrast(np.transpose(given["columns"]))
    else:
        contrast = Contrast(KINDS[KINDS.index(given["kind"])])
    contrast = replace(
        contrast,
        base=checked(given.get("base", 1), int),
        scores=tuple(map(float, given["scores"])) if "scores" in given else None,
        names=labels_from(given["names"], distinct=False) if "names" in given else None,
        how_many=checked(given.get("how_many"), int | None),
    )
    is_logical = {"factor": False, "logical": True}[record["type"]]
    return Variable(label, levels, contrast.for_levels(label, levels), is_logical)


def _centres_from(given: Any, plan: Plan, variables: tuple[Variable | None, ...]) -> Array | None:
    """Only a column of numbers alone is centred, and only beside an intercept."""
    if given is None:
        return None
    centres, factors = np.array(given, float), {place for place, v in enumerate(variables) if v and v.contrast}
    members = [{part[0] for part in column.parts} for column in plan.columns]
    is_numeric = np.array([bool(places) and factors.isdisjoint(places) for places in members])
    is_shaped = centres.shape == is_numeric.shape and plan.columns[0].term < 0
    if not (is_shaped and np.isfinite(centres).all() and not centres[~is_numeric].any()):
        raise ValueError("the centres do not fit the columns")
    return centres


def _no_rows(columns: dict[str, Any]) -> Table:
    return Table(pd.DataFrame(), pd.RangeIndex(0), columns)


def _rehearse(design: Design) -> None:
    """Encode a table with no rows, so that a missing or misshapen fact shows now, and not at a later prediction."""
    columns: dict[str, Any] = dict.fromkeys(design.recipe.bindings.columns, np.zeros(0))
    for name in design.columns_of("a matrix"):
        names = design.type_of(name).levels
        columns[name] = Matrix(np.zeros((len(names), 0)), names)
    table, predictors = _no_rows(columns), design.recipe.predictors
    is_tied_to_a_frame = any(isinstance(part, Name) and part.owner for node in predictors for part in node.walk())
    if not is_tied_to_a_frame and all(map(design.scope(table, "new").varies, predictors)):
        design.encode(table, None, "new")
