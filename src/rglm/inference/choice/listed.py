"""A table of models that the user has fitted, where `dredge` would make its own."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from rglm.errors import ArgumentError, listing
from rglm.inference.choice.candidates import place_of, terms_to_try
from rglm.inference.choice.dredge import Search, SelectionTable, criterion_of
from rglm.inference.choice.submodels import Component, names_of
from rglm.inference.comparable import check_has_likelihood, check_same_data
from rglm.model.model import Model
from rglm.model.result import Result, model_of

_SAME_FIT = 1e-9  # the share by which the log-likelihoods of one model, written in two ways, may differ


def ranked_table(fits: Sequence[Result], rank: Any) -> SelectionTable:
    if not (models := list(map(model_of, fits))):
        raise ArgumentError("The list has no models to average.")
    _check_comparable(models)
    components = [
        Component.of(model, terms_to_try(model.design.terms), model.names_of_coefficients(names_of(model.design)))
        for model in models
    ]
    _check_distinct(components)
    own = dict(zip(map(id, components), fits, strict=True))
    name, criterion = criterion_of(rank, models[0].nobs, lambda each: own[id(each)])
    labels = [str(number) for number in range(1, len(fits) + 1)]
    # Here MuMIn sorts an offset among the main effects.
    terms = sorted({term.label: term for each in components for term in each.terms}.values(), key=place_of)
    heading = f"Fits of {listing(dict.fromkeys(model.distribution for model in models), quote=False)}"
    search = Search(
        dict(zip(labels, fits, strict=True)), terms, heading, dict(zip(labels, components, strict=True)), name
    )
    rows = [(each.parameters, each.log_likelihood, criterion(each)) for each in components]
    return SelectionTable._of(pd.DataFrame(rows, labels, ["df", "logLik", name]), search)


def _check_comparable(models: Sequence[Model]) -> None:
    """Their likelihoods must be of one kind, and a coefficient's name must mean one thing."""
    check_has_likelihood("model_avg weighs by an information criterion, which", "cv_glm to choose one", *models)
    check_same_data(models, all(model.family.is_normal for model in models))
    if len({(model.family.is_discrete, model.family.link.name) for model in models}) > 1:
        raise ArgumentError(
            f"The models are {listing(dict.fromkeys(model.distribution for model in models))}. To be averaged they "
            "need one link, and to be all for counts or all for amounts."
        )
    if len(kinds := dict.fromkeys(model.name for model in models)) > 1 and any(model.measures for model in models):
        raise ArgumentError(f"The coefficients of {listing(kinds)} mean different things. Average fits of one kind.")
    codings: dict[str, Any] = {}
    for design in (model.design for model in models):
        for variable in filter(None, design.variables):
            coding = variable, bool(variable.contrast) and design.terms.intercept
            if codings.setdefault(variable.label, coding) != coding:
                raise ArgumentError(
                    f"The models code '{variable.label}' differently, so its coefficients cannot be averaged. "
                    "Give them the same levels and contrasts, and an intercept in all or in none."
                )


def _check_distinct(components: Sequence[Component]) -> None:
    seen: dict[frozenset[str], list[float]] = {}
    for number, each in enumerate(components, 1):
        alike = seen.setdefault(frozenset(each.names), [])
        if any(math.isclose(each.log_likelihood, other, rel_tol=_SAME_FIT) for other in alike):
            raise ArgumentError(f"Model {number} repeats an earlier one, and would double its weight. Leave it out.")
        alike.append(each.log_likelihood)
