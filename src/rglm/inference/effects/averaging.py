"""Effects by the delta method, averaged within groups or for each row."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce, singledispatch
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.errors import DataError, LimitError
from rglm.inference.covariance import Covariance, coefficients_with
from rglm.inference.effects.among import functions_of_rows
from rglm.inference.effects.population import Population, in_order
from rglm.inference.effects.quantities import COMPARISONS, Effect, Quantity, Values
from rglm.inference.effects.scenarios import Blend, summed, summed_by_effect
from rglm.model.coefficients import Coefficients
from rglm.model.model import Model
from rglm.model.result import Result
from rglm.progress import progress
from rglm.sources.memory import MemorySource
from rglm.sources.opening import RowSource
from rglm.threads import ordered_map

_MOST_ENTRIES = 100_000_000  # groups times effects times coefficients
_WEIGHT, _VALUE, _SETTLED, _UNBOUNDED, _GRADIENT = 0, 1, 2, 3, slice(4, None)  # the places of a quantity's sums


class Estimates(NamedTuple):
    labels: pd.DataFrame
    values: Array
    errors: Array
    nulls: Array


@dataclass
class _Totals:
    by_group: dict[tuple[Any, ...], Array]  # a row of sums for each quantity
    orders: dict[str, tuple[str, ...]]

    def __add__(self, other: _Totals) -> _Totals:
        added = {key: sums + self.by_group.get(key, 0) for key, sums in other.by_group.items()}
        return _Totals(self.by_group | added, other.orders | self.orders)


@singledispatch
def delta_errors(model: Model, fit: Result, vcov: Covariance) -> Callable[[Array, Array], Array]:
    """From estimates and their gradients to their errors. A gradient goes on to any absorbed effects."""
    coefficients = coefficients_with(fit, vcov)
    return lambda values, gradients: coefficients.by_delta_method(values, gradients).errors


def averages(
    source: RowSource,
    population: Population,
    effects: Sequence[Effect],
    errors_of: Callable[[Array, Array], Array],
    hypothesis: str | None = None,
    order: Sequence[str] = (),
) -> Estimates:
    """One pass gives all the sums. Effects with the same labels are averaged together. Predictions sort by `order`."""
    quantities = list(dict.fromkeys(q for effect in effects for q in (effect.high, effect.low) if q is not None))
    totals = source.fold(partial(_totals, population, quantities), _Totals.__add__, population.other_columns)
    if not (keys := [key for key, sums in totals.by_group.items() if sums[0, _WEIGHT] > 0]):
        raise DataError("There is no complete row with a positive weight to average over.")
    groups = in_order(keys, population.by, totals.orders)
    sums = np.array([totals.by_group[keys[place]] for place in groups.index])
    alike: dict[tuple[Any, ...], list[Effect]] = {}
    for effect in effects:
        alike.setdefault(tuple(effect.labels.values()), []).append(effect)
    places, results = {quantity: place for place, quantity in enumerate(quantities)}, []
    for same in alike.values():
        high, low = (
            [places[q] for q in side if q is not None] for side in zip(*(each[1:3] for each in same), strict=True)
        )
        results.append(_compared(same[0], *(sums[:, side].sum(axis=1) for side in (high, low) if side)))
    values, gradients, is_bounded = (np.concatenate(each) for each in zip(*results, strict=True))
    firsts = [same[0] for same in alike.values()]
    labels, rows = _labels_in_order(firsts, groups, order)
    values, gradients, is_bounded = values[rows], np.nan_to_num(gradients[rows]), is_bounded[rows]
    nulls = np.repeat(list(map(_null, firsts)), len(groups))[rows]
    if hypothesis is not None:
        names, functions, constants = functions_of_rows(hypothesis, labels)
        labels, nulls, is_used = pd.DataFrame({"hypothesis": names}), 0 * constants, functions != 0
        values = np.sum(functions * np.where(is_used, values, 0), axis=1) + constants
        gradients, is_bounded = functions @ gradients, (is_bounded | ~is_used).all(axis=1)
    return Estimates(labels, values, np.where(is_bounded, errors_of(values, gradients), np.nan), nulls)


def _labels_in_order(
    effects: Sequence[Effect], groups: pd.DataFrame, order: Sequence[str]
) -> tuple[pd.DataFrame, Array]:
    """For each effect in each group, and the places of those rows. R keeps a group's contrasts together."""
    own = pd.DataFrame([each.labels for each in effects], range(len(effects)))
    rows = np.arange(len(own) * len(groups))
    effect, group = np.divmod(rows, len(groups))
    if "term" in own:
        rows = np.lexsort([group, pd.factorize(own["term"])[0][effect]])
    elif order:
        ranks = {name: pd.factorize(column)[0][effect] for name, column in own.items()}
        ranks |= {name: pd.factorize(column, sort=True)[0][group] for name, column in groups.items()}
        rows = np.lexsort([ranks[name] for name in reversed([*(name for name in own if name not in order), *order])])
    columns = {name: column.array[effect[rows]] for name, column in own.items()}
    columns |= {name + "." * (name in own): column.array[group[rows]] for name, column in groups.items()}
    return pd.DataFrame(columns, range(len(rows))), rows


def _totals(population: Population, quantities: Sequence[Quantity], part: MemorySource) -> _Totals:
    rows = population.rows_of(part)
    if not len(rows):
        return _Totals({}, {})
    scenarios, groups, weights = population.scenarios(rows), population.groups(rows), population.weights(part, rows)
    sizes = [each.count for each in scenarios.design.groupings if each.term.is_absorbed]
    count, width = len(groups.keys), len(scenarios.model.coefficients.names) + sum(sizes)
    if count * len(quantities) * width > _MOST_ENTRIES:
        raise LimitError(
            f"{count:,} groups and {len(quantities):,} quantities are too many. Choose variables, or a coarser by."
        )

    def sums(of_span: Any, span: slice) -> Array:
        values: Values = of_span(span)
        codes = None if groups.codes is None else groups.codes[span]
        own = np.ones(len(values.values)) if weights is None else weights[span]
        flags = np.logical_not(values.diverges), values.is_unbounded
        parts = own, np.where(own > 0, own * values.values, 0), own * flags[0], own * flags[1]
        leading = [[each.sum()] if codes is None else np.bincount(codes, each, count) for each in parts]
        gradient = values.gradient
        if np.isnan(values.values.sum()):  # such a row may have no weight
            gradient = [(block, np.nan_to_num(multiplier)) for block, multiplier in gradient]
        of_effects = [summed_by_effect(gradient, codes, count, own, sizes)] if sizes else []
        return np.column_stack([*leading, summed(gradient, codes, count, own), *of_effects])

    totals = np.zeros((count, len(quantities), 4 + width))
    with progress("effects", len(quantities)) as task:
        for place, quantity in enumerate(quantities):
            totals[:, place] = sum(
                ordered_map(partial(sums, quantity.of(scenarios)), scenarios.spans, part.is_parallel)
            )
            task.advance()
    return _Totals(dict(zip(groups.keys, totals, strict=True)), groups.orders)


def _compared(effect: Effect, *sums: Array) -> tuple[Array, Array, Array]:
    """The estimates, their gradients, and whether they have standard errors."""
    means = [each / each[:, [_WEIGHT]] for each in sums]
    is_bounded = np.all([(each[:, _SETTLED] > 0) & (each[:, _UNBOUNDED] == 0) for each in means], axis=0)
    values, slopes = _result(effect, [each[:, _VALUE] for each in means])
    with np.errstate(invalid="ignore"):
        gradients = [np.reshape(slope, (-1, 1)) * each[:, _GRADIENT] for slope, each in zip(slopes, means, strict=True)]
        return values, np.sum(gradients, axis=0), is_bounded


def _result(effect: Effect, sides: Sequence[Array]) -> tuple[Array, Sequence[Array | float]]:
    """With its derivative in each side."""
    if effect.low is None:
        return sides[0], [1.0]
    with np.errstate(all="ignore"):
        values, *slopes = COMPARISONS[effect.comparison].work_out(*sides)
    return values, slopes


def _null(effect: Effect) -> float:
    return 0 if effect.low is None else COMPARISONS[effect.comparison].null


def for_each_row(
    part: MemorySource, population: Population, effects: Sequence[Effect], coefficients: Coefficients
) -> Estimates:
    """All the rows for one effect, and then for the next. An incomplete new row has NaN."""
    rows = population.rows_of(part)
    scenarios, index = population.scenarios(rows), rows.index()
    if len(index) * len(effects) > _MOST_ENTRIES:
        raise LimitError(f"There would be {len(index) * len(effects):,} rows. Choose variables, or take the averages.")

    def estimated(effect: Effect, sides: Sequence[Any], span: slice) -> Array:
        each: list[Values] = [side(span) for side in sides]
        values, slopes = _result(effect, [own.values for own in each])
        gradient: Blend = [(b, slope * m) for slope, own in zip(slopes, each, strict=True) for b, m in own.gradient]
        has_none = reduce(np.logical_or, (own.diverges | own.is_unbounded for own in each), np.isnan(values))
        return np.array([values, np.where(has_none, np.nan, coefficients.errors_of_blend(gradient))])

    results = []
    for effect in effects:
        sides = [quantity.of(scenarios) for quantity in (effect.high, effect.low) if quantity is not None and len(rows)]
        spans = ordered_map(partial(estimated, effect, sides), scenarios.spans if len(rows) else [], part.is_parallel)
        results.append(rows.pad(np.hstack([np.zeros((2, 0)), *spans])))
    own = pd.DataFrame([effect.labels for effect in effects], range(len(effects)))
    labels = own.loc[own.index.repeat(len(index))].reset_index(drop=True)
    labels.insert(0, "rowid", index.to_flat_index().take(np.tile(np.arange(len(index)), len(effects))))
    values, errors = np.hstack(results)
    return Estimates(labels, values, errors, np.repeat(list(map(_null, effects)), len(index)))
