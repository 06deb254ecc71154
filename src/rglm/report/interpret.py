"""A plain sentence for each coefficient, which stays true under interactions, transforms and any contrasts."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.design.plan import Column, Variable, contrasted
from rglm.inference.covariance import Covariance
from rglm.model.result import Result, model_of
from rglm.printing.layout import Cells
from rglm.printing.tables import Printed
from rglm.report.broom import coefficient_table, quick_method
from rglm.report.comparisons import Comparison, Comparisons, joined
from rglm.report.naming import Names, capitalised, check_label
from rglm.report.scales import Interval, Scale, scale_of
from rglm.report.tables.notes import NameOfErrors
from rglm.rlang.syntax import names_in

_MOST_NAMED = 4  # more variables than this are "the other terms"


class Sentences(Printed, pd.Series):
    """A Series of sentences, indexed by coefficient, that prints them whole."""

    def _parts(self) -> Sequence[str | Cells]:
        return [f"{name}: {sentence}" for name, sentence in self.items()]


@public
def interpret(
    fit: Result,
    level: float = 0.95,
    *,
    per: Mapping[str, float] | None = None,
    label: Mapping[str, str] | None = None,
    vcov: Covariance = None,
) -> pd.Series:
    """A plain sentence for each coefficient, on the link's scale. In R: `report::report`.

    Args:
        fit: A fitted model.
        level: The coverage of the intervals, which agree with the summary's tests.
        per: The increase to describe for some numeric variables, as in `{"lwt": 10}`.
        label: Names for the reader, as in `tbl_regression`. That of a 0/1 response names its event.
        vcov: Another covariance, as in `coeftest`.

    Returns:
        The sentences, indexed by coefficient.

    Examples:
        >>> print(interpret(fit, per={"lwt": 10}, label={"low": "low birth weight"})["lwt"])
        Adjusted for race and smoke, each increase of 10 in lwt is associated with a decrease of 12% in the odds of
        low birth weight (odds ratio 0.876, 95% Wald CI 0.774 to 0.991).
    """
    model, method = model_of(fit), quick_method(fit, vcov)
    check_label(model.design.terms, label)
    interval = "CI" if model.conventions.intervals == "wald" else f"{method.replace('wald', 'Wald')} CI"
    table = coefficient_table(fit, level, vcov=vcov)[["estimate", "conf.low", "conf.high"]].to_numpy().tolist()
    coefficients, comparisons, sentences = model.coefficients, [], {}
    is_own = coefficients.is_estimable(np.eye(len(table)))
    for design, places, equation in model.sections:
        names = Names(design, label)
        scale = replace(
            scale_of(model, level, names, equation), interval=interval, errors=NameOfErrors.of(vcov, model).phrase
        )
        comparisons.append(Comparisons(model, names, scale.averaging, per))
        reader = _Reader(names, scale, comparisons[-1])
        for place, column in zip(places.tolist(), design.plan.columns, strict=True):
            if place < 0 or not model.is_parametric[place]:
                continue
            name, numbers = coefficients.names[place], tuple(table[place])
            if coefficients.aliased[place]:
                sentences[place] = f"{name} is aliased: earlier columns reproduce it, so it has no estimate of its own."
            elif not math.isfinite(numbers[0]):
                sentences[place] = _diverging(name, numbers[0])
            elif not is_own[place]:
                reason = "also carries the effect of an aliased column, which the data cannot tell apart from it"
                sentences[place] = reader.column_only(column, numbers, f"{name} {reason}")
            else:
                sentences[place] = reader.sentence(column, numbers)
    Comparisons.refuse_unused_steps(comparisons)
    caution = " The estimate is on a boundary, so that interval is not reliable." * model.on_boundary
    caution += " The data are nearly separated, so this may mean nothing." * model.coefficients.is_nearly_separated
    return Sentences([each + caution for each in sentences.values()], coefficients.names[list(sentences)], dtype=object)


def _diverging(name: str, estimate: float) -> str:
    course = "has no limit" if math.isnan(estimate) else f"goes to {'plus' if estimate > 0 else 'minus'} infinity"
    return (
        f"{name} has no finite estimate: because of separation it {course}, so no effect size or Wald interval "
        "can be given. Use confint() for a one-sided limit, or Firth's method for a logistic model."
    )


class _Reader:
    """A coefficient is a difference in each variable `changed`, `within` some levels, and at its partners' zeros."""

    def __init__(self, names: Names, scale: Scale, comparisons: Comparisons) -> None:
        design = names.design
        self.design, self.terms, self.names, self.scale = design, design.terms, names, scale
        self.comparisons, columns = comparisons, design.recipe.bindings.columns
        self.variables: dict[int, Variable] = {p: v for p, v in enumerate(design.variables) if v}
        self.codings = contrasted(self.terms, [bool(v and v.contrast) for v in design.variables])
        self.inputs = {p: set(names_in(self.terms.variables[p])) & columns for p in self.variables}

    def sentence(self, column: Column, numbers: Interval) -> str:
        within = {
            p: which for p, which, by_contrasts in column.parts if self.variables[p].contrast and not by_contrasts
        }
        changed = {p: which for p, which, _ in column.parts if p not in within}
        if reason := self._obstacle(column, changed, within):
            return self.column_only(column, numbers, reason)
        partners = self._partners(column, changed, within)
        conditions = [self.comparisons.at_level(place, which) for place, which in within.items()]
        conditions += map(self.comparisons.at_zero, partners)
        if not changed:
            conditions += ["the offset is 0"] * bool(self.design.recipe.offsets)
            return f"{'When ' + joined(conditions) if conditions else 'Overall'}, {self.scale.level(numbers)}."
        opening = [f"when {joined(conditions)}"] if conditions else []
        if others := self._others({*changed, *within, *partners}):
            opening.insert(0, f"adjusted for {others}")
        effects = [self.comparisons.of(place, which) for place, which in changed.items()]
        return capitalised(", ".join([*opening, self._claim(effects, numbers)]))

    def _claim(self, effects: Sequence[Comparison], unit: Interval) -> str:
        numbers, (first, *rest) = _times(math.prod(effect.units for effect in effects), unit), effects
        scale = self.scale
        measure = scale.effect + (scale.link_scale or f" in {scale.quantity}" * (not scale.is_ratio))
        has_doubt = numbers[1] < 0 < numbers[2]
        if rest:
            target = "".join(f"the interaction of {effect.noun} with " for effect in rest[:-1])
            claim = scale.modification(f"{target}the {measure} for {first.noun}", numbers)
            return f"{rest[-1].subject} {claim}{', but the interval also allows for no interaction' * has_doubt}."
        doubt = ", but the interval also allows for no association" * has_doubt
        claim = f"{first.subject} is associated with {scale.association(numbers)}{doubt}."
        if first.handier:
            noun, units = first.handier
            numbers = _times(units, unit)
            estimate = f"{scale.shown(numbers[0])} ({scale.limits(numbers)})"
            claim += f" For {noun}, the {scale.effect}{scale.link_scale} is {estimate}."
        return claim

    def _others(self, mentioned: set[int]) -> str:
        """What the estimate is adjusted for."""
        others = (place for place in self.variables if place not in mentioned)
        names = list(dict.fromkeys(name for place in others for name in self.names.columns(place)))
        names += [f"the effects of {name}" for name in self.terms.absorbed]
        names += ["the offset"] * (bool(self.design.recipe.offsets) and not self.scale.quantity.startswith("the rate"))
        return "the other terms" if len(names) > _MOST_NAMED else joined(names) if names else ""

    def column_only(self, column: Column, numbers: Interval, reason: str) -> str:
        on_link = replace(self.scale, is_ratio=False)
        return (
            f"{reason}, so it has no simple reading. "
            f"The coefficient is {on_link.shown(numbers[0])} ({on_link.limits(numbers)})."
        )

    def _obstacle(self, column: Column, changed: dict[int, int], within: dict[int, int]) -> str | None:
        for place in changed:
            variable = self.variables[place]
            contrast = variable.contrast
            if contrast is None and len(variable.suffixes) > 1:
                return (
                    f"{column.name} is only one of the {len(variable.suffixes)} columns that make up {variable.label}"
                )
            if contrast and (contrast.kind == "matrix" or (contrast.how_many and contrast.kind != "poly")):
                return f"{column.name} is a column of the contrasts given for {variable.label}"
        for place in (*changed, *within):
            others = [v.label for p, v in self.variables.items() if p != place and self.inputs[p] & self.inputs[place]]
            others += [
                node.text for node in self.design.recipe.offsets if self.inputs[place].intersection(names_in(node))
            ]
            if others:
                return f"{self.variables[place].label} is tied to {joined(others)}, which is also in the model"
        for number, term in enumerate(self.terms.terms if column.parts else ()):
            spans_levels = all(self.codings[number].get(v) is False for v in set(term) - {*changed, *within})
            if number != column.term and set(changed) <= set(term) and spans_levels:
                return f"{column.name} overlaps with the term {self.terms.labels[number]}"
        return None

    def _partners(self, column: Column, changed: dict[int, int], within: dict[int, int]) -> list[int]:
        """The other variables on whose values this comparison depends."""
        partners: set[int] = set()
        for term, coding in zip(self.terms.terms, self.codings, strict=True):
            if set(changed) <= set(term):
                partners |= {v for v in term if v not in changed and v not in within and coding.get(v) is not False}
        return sorted(partners)


def _times(units: float, numbers: Interval) -> Interval:
    estimate, low, high = numbers
    return units * estimate, units * low, units * high
