"""What a reader must be told about a fit that is not ordinary. The warning and the summary share the words."""

from __future__ import annotations

from typing import TypeVar

import numpy as np

from rglm.errors import BoundaryWarning, DataWarning, RglmWarning, SeparationWarning, listing, warn
from rglm.model.model import Model

M = TypeVar("M", bound=Model)

_NEAR_SEPARATION = (
    "Near separation: some rows are fitted so nearly perfectly that rounding hides whether a finite estimate exists. "
    "This is the best finite fit. Its predictions and deviance hold, but its largest coefficients and their Wald tests "
    "mean nothing."
)
_FIRTH = "Use fewer terms or, for a logistic model, Firth's method (method='firth')"
_BOUNDARY = (
    "The estimate is on the boundary: some fitted means lie on the edge of their valid range, so the Wald standard "
    "errors and p-values are not reliable. Use confint(), or a link with no boundary."
)


def announced(model: M) -> M:
    """Raise the warnings that go with a fit, once, at the line of the user who asked for it."""
    for message in model.design.warnings:
        warn(message, DataWarning)
    for message, category in cautions(model):
        warn(message, category)
    return model


def cautions(model: Model) -> list[tuple[str, type[RglmWarning]]]:
    found: list[tuple[str, type[RglmWarning]]] = []
    if model.coefficients.is_separated:
        found.append(
            (model.explained_divergence or _separation(model) + _advice_on_baselines(model), SeparationWarning)
        )
    if model.coefficients.is_nearly_separated:
        remedy = model.conventions.remedy_for_separation or _FIRTH
        found.append((f"{_NEAR_SEPARATION} {remedy}.", SeparationWarning))
    if model.on_boundary:
        found.append((_BOUNDARY, BoundaryWarning))
    return [*found, *model.cautions]


def advice_on_firth(model: Model) -> str:
    """A sentence, for a model that could be fitted that way."""
    has_none = model.conventions.remedy_for_separation or model.conventions.is_design_based or model.design.terms.random
    return " A logistic model can use method='firth'." if model.family.is_proportion and not has_none else ""


def _separation(model: Model) -> str:
    names = listing(model.coefficients.names[model.coefficients.diverging], most=20)
    remedy = (
        "Firth's method (method='firth') gives finite estimates for a logistic model"
        if model.family.is_proportion
        else "Merge levels that have no events, or for a binary outcome use Firth's method (method='firth')"
    )
    remedy += ", and confint() gives one-sided limits"
    remedy = model.conventions.remedy_for_separation or remedy
    has_no_remedy = model.conventions.is_design_based or model.design.terms.random
    return (
        f"Separation: no finite estimate exists for {names}, because some rows can be fitted perfectly. "
        f"{'Merge levels that have no events, or use fewer terms' if has_no_remedy else remedy}."
    )


def _advice_on_baselines(model: Model) -> str:
    """If a factor's baseline is separated, all its coefficients diverge, though their differences may be finite."""
    design, coefficients, advice = model.design, model.coefficients, ""
    for number, term in enumerate(design.terms.terms):
        variable, columns = design.variables[term[0]], np.flatnonzero(model.assign == number)
        if len(term) > 1 or not (variable and variable.contrast) or np.isfinite(coefficients.values[columns]).any():
            continue
        baseline = variable.contrast.baseline(variable.suffixes)
        others = [level for level in variable.suffixes if level != baseline]
        if (
            baseline is not None
            and len(others) == len(columns)
            and len(alike := coefficients.diverging_together(columns)) > 1
        ):
            advice += (
                f" The baseline '{baseline}' of {variable.label} is itself separated: with "
                f'relevel({variable.label}, "{others[alike[0] - columns[0]]}") the other levels can be compared.'
            )
    return advice
