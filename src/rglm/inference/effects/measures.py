"""Predictions and slopes that depend on several linear predictors, such as the probability of a class."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.families.links import LINKS, POSITIVE, UNIT
from rglm.families.vector.family import Measure
from rglm.inference.effects.quantities import Effect, Prediction, Quantity, Slope, Values
from rglm.inference.effects.scenarios import Blend, Scenarios
from rglm.inference.wald import wald_limits
from rglm.model.coefficients import Coefficients
from rglm.model.model import Model
from rglm.rlang.syntax import Name, names_in
from rglm.rlang.values import numbers

_NATURAL_LINKS = {UNIT: "logit", POSITIVE: "log"}
_STEP = 1e-4  # in the linear predictors, for a second derivative
_STILL = 1e-6  # a value that moves less than this along a divergence has reached its limit


def measured(coefficients: Coefficients, measure: Measure, which: int, block: Block) -> Values:
    blocks, eta = coefficients.blocks(block), coefficients.etas(block)
    with np.errstate(all="ignore"):
        values, gradient = measure.value(eta, which), measure.gradient(eta, which)
    blend = list(zip(blocks, gradient, strict=True))
    if not coefficients.is_separated:
        return Values(values, blend)
    diverges = np.array([coefficients.diverges(each) for each in blocks])
    runs = (gradient * np.array([coefficients.pushes(each) for each in blocks])).sum(axis=0)
    is_endless = (
        diverges.any(axis=0) & (np.abs(runs) > _STILL * np.minimum(np.abs(values), 1)) & (np.abs(runs) > _STILL)
    )
    is_pinned = diverges.any(axis=0) & (np.abs(gradient).max(axis=0) < _STILL)
    return Values(np.where(is_endless, np.copysign(np.inf, runs), values), blend, is_pinned | is_endless, is_endless)


@dataclass(frozen=True, eq=False, kw_only=True)
class MeasuredPrediction(Prediction):
    kind: str
    which: int

    def of(self, rows: Scenarios) -> Callable[[slice], Values]:
        coefficients, measure, block_of = rows.model.coefficients, rows.model.measures[self.kind], self.blocks(rows)

        def of_span(span: slice) -> Values:
            result = measured(coefficients, measure, self.which, block_of(span))
            if not coefficients.is_separated:
                return result
            is_made_to = result.diverges & ~measured(coefficients, measure, self.which, rows.observed(span)).diverges
            return result._replace(is_unbounded=np.logical_or(result.is_unbounded, is_made_to))

        return of_span


def sloped(model: Model, measure: Measure, which: int, block: Block, change: Blend, of_log: bool = False) -> Values:
    """The slope of a measure, or of its log, where the model matrix has the slope `change`."""
    coefficients, varying = model.coefficients, [j for j, each in enumerate(model.equations) if each.part is not None]
    blend = [
        (j, own[j], multiplier) for part, multiplier in change for own in [coefficients.blocks(part)] for j in varying
    ]

    def rates(eta: Array) -> Array:
        return measure.gradient(eta, which) / (measure.value(eta, which) if of_log else 1)

    eta = coefficients.etas(block)
    rate, rises = rates(eta), np.zeros_like(eta)
    for j, part, multiplier in blend:
        rises[j] += multiplier * coefficients.eta(part)
    rises[np.isnan(rises) & (rate == 0)] = 0  # an aliased slope, in a predictor that does not matter
    steps = _STEP / np.maximum(np.abs(rises).max(axis=0), 1e-100)
    bends = (rates(eta + steps * rises) - rates(eta - steps * rises)) / (2 * steps)
    gradient = [*zip(coefficients.blocks(block), bends, strict=True), *((part, rate[j] * m) for j, part, m in blend)]
    result = Values((rate * rises).sum(axis=0), gradient)
    if not coefficients.is_separated:
        return result
    runs = sum(rate[j] * multiplier * coefficients.pushes(part) for j, part, multiplier in blend)
    diverges = measured(coefficients, measure, which, block).diverges
    return result._replace(diverges=diverges, is_unbounded=np.abs(runs) > _STILL)


@dataclass(frozen=True, eq=False)
class MeasuredSlope:
    slope: Slope
    kind: str
    which: int

    def of(self, rows: Scenarios) -> Callable[[slice], Values]:
        name, kind = self.slope.name, self.slope.kind
        measure, blend_of = rows.model.measures[self.kind], rows.slope(name)

        def of_span(span: slice) -> Values:
            scale = numbers(rows.columns[name])[span] if kind.endswith("ex") else 1
            change = [(part, scale * multiplier) for part, multiplier in blend_of(span)]
            return sloped(rows.model, measure, self.which, rows.observed(span), change, kind.startswith("ey"))

        return of_span


def for_each_outcome(model: Model, effects: Sequence[Effect], kind: str, sorts: bool = False) -> Sequence[Effect]:
    """As in marginaleffects, the label of each is its `group`, and an average `sorts` text with capitals first."""
    if not model.measures:
        return effects
    labels, made = model.measures[kind].labels, dict[tuple[Any, int], Quantity]()
    response, outcomes = model.design.terms.response, list(range(len(labels or [None])))
    if sorts and labels and isinstance(response, Name) and response.key in model.design.columns_of("text"):
        outcomes.sort(key=lambda which: labels[which])

    def own(quantity: Any, which: int) -> Any:
        if quantity is not None and (quantity, which) not in made:
            made[quantity, which] = (
                MeasuredSlope(quantity, kind, which)
                if isinstance(quantity, Slope)
                else MeasuredPrediction(**vars(quantity), kind=kind, which=which)
            )
        return made.get((quantity, which))

    def labelled(effect: Effect, which: int) -> dict[str, object]:
        first = {"term": effect.labels["term"]} if "term" in effect.labels else {}
        return (
            first
            | ({"group." if "group" in effect.labels else "group": labels[which]} if labels else {})
            | effect.labels
        )

    by_term = (list(each) for _, each in itertools.groupby(effects, lambda effect: effect.labels.get("term")))
    return [
        Effect(labelled(effect, which), own(effect.high, which), own(effect.low, which), effect.comparison)
        for same in by_term
        for which in outcomes
        for effect in same
    ]


def bands(model: Model, coefficients: Coefficients, blocks: Sequence[Block], level: float) -> Array:
    """What is fitted, its error, and limits that stay inside its range. The rows come once for each class."""
    family, measure, found = model.family, next(iter(model.measures.values())), []
    link = LINKS["logit" if family.classes else _NATURAL_LINKS.get(family.mu_range, "identity")]
    for which, block in itertools.product(range(len(measure.labels or [None])), blocks):
        values, gradient, diverges, _ = measured(coefficients, measure, which, block)
        with np.errstate(all="ignore"):
            eta, errors = link.linkfun(values), np.where(diverges, np.nan, coefficients.errors_of_blend(gradient))
            found.append(
                np.column_stack([values, errors, link.linkinv(wald_limits(eta, errors / link.mu_eta(eta), level))])
            )
    return np.vstack(found)


def name_of_classes(model: Model) -> str:
    assert model.design.terms.response
    return [*names_in(model.design.terms.response), "class"][0]


def with_classes(model: Model, labels: pd.DataFrame) -> pd.DataFrame:
    """The labels of those rows."""
    if not model.family.classes:
        return labels
    copies = [labels.assign(**{name_of_classes(model): each}) for each in model.measures["probs"].labels or ()]
    return pd.concat(copies, ignore_index=True)
