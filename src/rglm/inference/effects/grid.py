"""The reference grid, averaged over the columns that were not asked for.

Searle, Speed and Milliken (1980), "Population marginal means in the linear model". Columns that share no term add
separately, so each set of them is averaged by itself, and the whole grid is never built.
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.design.design import Design
from rglm.errors import ArgumentError
from rglm.families.vector.family import Measure
from rglm.inference.effects.measures import measured, sloped
from rglm.inference.effects.scenarios import Blend, Scenarios, summed
from rglm.inference.effects.settings import Column, column_of, crossed, in_terms, levels_of, mean_of, shown, with_labels
from rglm.model.fit import Fit
from rglm.model.model import Model
from rglm.model.predictors import OFFSET, columns_of
from rglm.model.result import fit_of
from rglm.rlang.syntax import names_in
from rglm.rlang.values import exact_number_in, labelled, labels_of, positions_of, taken
from rglm.sources.memory import MemorySource

WEIGHTS = ("equal", "proportional", "outer", "cells", "flat")
_Counts = tuple[dict[str, Array], Array]  # of some combinations, the places among each column's values and the weights


class Grid(NamedTuple):
    labels: pd.DataFrame
    functions: Array  # of the coefficients, with a row for each label
    offsets: Array
    averaged: list[str]


class _Mixture(NamedTuple):
    """The rows to be averaged: the cell that each is for, its place among some columns' values, and its weight."""

    cells: Array
    places: dict[str, Array]
    weights: Array


class Outcome(NamedTuple):
    """What to average in place of the model matrix, where that is not linear in it."""

    measure: Measure
    which: int
    offset: float | None = None

    def at(self, model: Model, block: Block, mean_offset: float, change: Blend | None) -> tuple[Array, Blend]:
        """Its values or, given the slope of the model matrix, its slopes; and their gradients."""
        own = (0 if block.offset is None else block.offset) + mean_offset if self.offset is None else self.offset
        block = replace(block, offset=own + np.zeros(len(block)))
        if change is None:
            return measured(model.coefficients, self.measure, self.which, block)[:2]
        slopes = sloped(model, self.measure, self.which, block, change)
        return np.where(slopes.is_unbounded, np.nan, slopes.values), slopes.gradient


def reference_grid(
    model: Model,
    names: Sequence[str],
    at: Mapping[str, Column],
    weighting: str = "equal",
    slope: str | None = None,
    narrows: bool = True,
    outcome: Outcome | None = None,
) -> Grid:
    """A row for each combination of the `names`, of the model matrix or of its `slope` in a column.

    If `at` `narrows`, rows at the levels that it leaves out do not count towards the weights. For an
    `outcome`, the functions are its gradients in beta, and the offsets are its values.
    """
    if not slope:
        model.check_has_errors_of_means("A mean on a grid", "avg_predictions, avg_comparisons, emtrends or lincom")
    design, constant = model.design.with_groups(), 0.0
    argument = design.recipe.arguments.get("offset")
    only_in_offset = set(names_in(argument)) - set(in_terms(model)) if argument else set()
    if argument and only_in_offset.isdisjoint({*names, *at, slope and column_of(model, slope)}):
        # R averages an offset that is no term.
        design = replace(design, recipe=replace(design.recipe, arguments={}))
        constant = 0.0 if slope and not outcome else model.predictors[OFFSET].mean
    used = {name for node in design.recipe.predictors for name in names_in(node)}
    values = {
        name: at[name] if name in at else _default_values(model, name) for name in model.predictors if name in used
    }
    is_random, idle = _random_effects(design, {*names, *at})
    values |= {name: taken(values[name], np.zeros(1, np.intp)) for name in idle if name in values}
    own = dict(zip(names, crossed(len(values[name]) for name in names), strict=True))
    count = len(own[names[0]]) if names else 1
    averaged = [name for name in values if name not in names and len(values[name]) > 1]

    # As in R, rows are counted by their levels. The values that are given for a number weigh the same.
    counted = [
        name for name in values if _is_grouping(model, name) or (model.predictors[name].levels and name not in at)
    ]
    frequencies = partial(_frequencies, model, values, counted, [name for name in counted if name in at and narrows])

    def mean_row(mixture: _Mixture) -> Array:
        places = {name: place[mixture.cells] for name, place in own.items()} | mixture.places
        columns = {name: taken(column, places.get(name, 0 * mixture.cells)) for name, column in values.items()}
        rows = Scenarios(model, design, design.layout if outcome else design.plan.layout, columns, len(mixture.cells))
        blend_of = rows.trend(slope) if slope else lambda span: [(rows.observed(span), np.ones(span.stop - span.start))]
        sums = np.zeros((count, len(model.coefficients.names if outcome else design.names) + 1))
        for span in rows.spans:
            blend, cells, weights = blend_of(span), mixture.cells[span], mixture.weights[span]
            offsets = sum(multiplier * block.offset for block, multiplier in blend if block.offset is not None)
            if outcome:
                offsets, blend = outcome.at(model, rows.observed(span), constant, blend if slope else None)
            sums += np.column_stack(
                [summed(blend, cells, count, weights), np.bincount(cells, weights * offsets, count)]
            )
        with np.errstate(invalid="ignore"):
            return sums / np.bincount(mixture.cells, mixture.weights, count)[:, None]

    means = first = mean_row(_Mixture(np.arange(count), {}, np.ones(count)))
    groups = [averaged] * bool(averaged) if outcome or weighting == "flat" else linked_columns(model, averaged)
    for number, group in enumerate(groups):
        mixed = mean_row(_mixture(frequencies, values, own, count, group, weighting))
        means = means + (mixed - first) if number else mixed
    labels = pd.DataFrame({name: shown(taken(values[name], own[name])) for name in names}, pd.RangeIndex(count))
    means[:, np.flatnonzero(is_random)] = 0
    return Grid(labels, means[:, :-1], means[:, -1] + (0 if outcome else constant), averaged)


def _random_effects(design: Design, asked: set[str]) -> tuple[Array, set[str]]:
    """The columns of random smooths, which are zero unless their groups are asked for, and their own factors."""
    is_random, groups, others = np.zeros(len(design.names), bool), set[str](), set[str]()
    random = {each.call.place: each for each in design.smooths if each.basis is None}
    for number, term in enumerate(design.terms.terms):
        smooth = random.get(term[0])
        factors = [node for node in smooth.call.covariates if node.text in smooth.levels] if smooth else []
        if (own := {name for node in factors for name in names_in(node)}) - asked:
            is_random |= design.assign == number
            groups |= own
        else:
            others |= {name for place in term for name in names_in(design.terms.variables[place])}
    return is_random, groups - others - asked


def _is_grouping(model: Model, name: str) -> bool:
    """Whether it is a factor, or is made into one."""
    pairs = zip(model.design.terms.variables, model.design.variables, strict=True)
    return model.predictors[name].is_factor or any(
        each and each.contrast and not each.is_logical and name in names_in(node) for node, each in pairs
    )


def _default_values(model: Model, name: str) -> Column:
    """As in R, a number that has two values keeps both, and one that is cut into a factor keeps them all."""
    if model.predictors[name].levels:
        return levels_of(model, name)
    if not _is_grouping(model, name):
        return mean_of(model, name)
    fit = fit_of(model, f"Averaging over '{name}'", Fit, f"at={{'{name}': [...]}}")
    labels = [label for (label,) in _weights_by_label(fit, [name])]
    return with_labels(
        model, name, sorted(labels, key=exact_number_in if model.design.type_of(name).kind == "numeric" else str)
    )


def linked_columns(model: Model, names: Sequence[str]) -> list[list[str]]:
    """Sets of columns such that no term or offset has members of two."""
    terms, sets = model.design.terms, [{name} for name in names]
    links = [set(terms.names_used(term)) for term in terms.terms]
    for link in [*links, *(set(names_in(node)) for node in model.design.recipe.offsets)]:
        joined = set().union(*(each for each in sets if each & link))
        sets = [each for each in sets if not each & link] + [joined] * bool(joined)
    return [[name for name in names if name in each] for each in sets]


def _mixture(
    frequencies: Callable[[list[str]], _Counts],
    values: Mapping[str, Column],
    own: Mapping[str, Array],
    count: int,
    group: list[str],
    weighting: str,
) -> _Mixture:
    if weighting in ("cells", "flat"):
        varied = [name for name in own if len(values[name]) > 1]
        places, weights = frequencies([*varied, *group])
        cells = (
            np.ravel_multi_index(
                [places.get(name, 0 * places[group[0]]) for name in own], [len(values[name]) for name in own], order="F"
            )
            if own
            else 0 * places[group[0]]
        )
        return _Mixture(cells, places, weights if weighting == "cells" else np.ones(len(weights)))
    if weighting == "proportional":
        places, weights = frequencies(group)
    else:
        places = dict(zip(group, crossed(len(values[name]) for name in group), strict=True))
        weights = np.ones(len(places[group[0]]))
        for name in group if weighting == "outer" else ():
            seen, totals = frequencies([name])
            weights *= np.bincount(seen[name], totals / totals.sum(), len(values[name]))[places[name]]
    members, cells = crossed([len(weights), count])
    return _Mixture(cells, {name: place[members] for name, place in places.items()}, weights[members])


def _frequencies(
    model: Model, values: Mapping[str, Column], counted: list[str], narrowing: list[str], names: list[str]
) -> _Counts:
    """Each combination of the `counted` names that occurs, crossed with the values of the other names."""
    places: dict[str, Array] = {}
    weights: Array = np.ones(1)
    if own := [name for name in names if name in counted]:
        places, weights = _occurring(model, values, list(dict.fromkeys([*own, *narrowing])))
        distinct, members = np.unique([places[name] for name in own], axis=1, return_inverse=True)
        places, weights = dict(zip(own, distinct, strict=True)), np.bincount(members.ravel(), weights)
    others = [name for name in names if name not in counted]
    rows, *rest = crossed([len(weights), *(len(values[name]) for name in others)])
    return {name: place[rows] for name, place in places.items()} | dict(zip(others, rest, strict=True)), weights[rows]


def _occurring(model: Model, values: Mapping[str, Column], names: list[str]) -> _Counts:
    """The combinations of values that occur in the fit, and the weight of their rows."""
    first = model.predictors[names[0]]
    is_weighted = "weights" in model.design.recipe.arguments or model.fingerprint[0] != model.nobs
    if len(names) == 1 and first.levels and not is_weighted:
        totals = Counter[tuple[str, ...]](
            {(level,): count for level, count in zip(first.levels, first.counts, strict=True)}
        )
    else:
        totals = _weights_by_label(fit_of(model, "This weighting", Fit, "weights='equal'"), names)
    by_name = zip(names, zip(*totals, strict=True), strict=True)
    places = np.array([positions_of(labels, labels_of(values[name])) for name, labels in by_name])
    if not (occurs := (places >= 0).all(axis=0)).any():
        raise ArgumentError(f"No row has the values that were given for {', '.join(names)}. Use weights='equal'.")
    return dict(zip(names, places[:, occurs], strict=True)), np.array(list(totals.values()), float)[occurs]


def _weights_by_label(fit: Fit, names: list[str]) -> Counter[tuple[str, ...]]:
    design = fit.design

    def of_part(part: MemorySource) -> Counter[tuple[str, ...]]:
        factors = [labelled(column) for column in columns_of(design, part.rows, names).values()]
        weights = pd.Series(part.collect(lambda block: block.prior_weights))
        totals = weights.groupby([factor.codes for factor in factors]).sum()
        labels = (np.array(f.levels, object)[totals.index.get_level_values(n)] for n, f in enumerate(factors))
        return +Counter(dict(zip(zip(*labels, strict=True), totals, strict=True)))

    return fit.source.fold(of_part, operator.add)
