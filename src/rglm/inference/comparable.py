"""Refusing to compare fits that were not made on the same footing."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import TypeVar, cast

import numpy as np

from rglm.arrays import Array
from rglm.caller import user_names
from rglm.errors import ArgumentError, warn
from rglm.model.fit import Fit
from rglm.model.model import Model
from rglm.model.result import Result, check_has_independent_rows, fit_of, model_of
from rglm.sources.memory import MemorySource

M = TypeVar("M", bound=Model)
# A smooth that has shrunk to a line adds almost none, and chi-squared on so few calls any gain significant.
_LEAST_DF = 0.1


def check_same_data(models: Sequence[Model], are_precisions: bool = False) -> None:
    """Weights that are only precisions are part of the model, and may differ."""
    for number, other in enumerate(models[1:], 2):
        if difference := _difference(models[0], other, are_precisions):
            raise ArgumentError(f"Models 1 and {number} cannot be compared: {difference}")


def on_one_footing(models: Sequence[M]) -> list[M]:
    """REML's likelihoods can be compared only where the fixed effects are the same."""
    if not any(model.is_restricted for model in models):
        return list(models)
    if len({(model.is_restricted, frozenset(model.coefficients.names)) for model in models}) == 1:
        return list(models)
    return by_likelihood(models)


def by_likelihood(models: Sequence[M]) -> list[M]:
    refitted = [cast(M, model.by_likelihood()) for model in models]
    if any(model.is_restricted for model in models):
        warn("REML cannot compare models whose fixed effects differ, so these are refitted by maximum likelihood.")
    return refitted


def labels_of(results: Sequence[Result]) -> list[str]:
    """The user's own names for them, or else their formulas."""
    known = {id(value): label for label, value in reversed(list(user_names().items())) if not label.startswith("_")}
    return [known.get(id(result), model_of(result).formula) for result in results]


def _difference(first: Model, other: Model, are_precisions: bool) -> str | None:
    remedy = "Fit both to the same rows, for example after data.dropna(subset=[...])."
    if first.nobs != other.nobs:
        return f"they used different rows, {first.nobs} and {other.nobs} of them. {remedy}"
    sources = [source for each in (first, other) if (source := each.source_in_memory)]
    if len(sources) == 2 and _keep_other_rows(*sources):
        return f"they used different rows, though {first.nobs} each. {remedy}"
    mine, theirs = first.design.terms.response_text, other.design.terms.response_text
    has_same_sums = np.allclose(first.fingerprint, other.fingerprint, rtol=1e-9, atol=0)
    if has_same_sums and (mine == theirs or len(sources) < 2 or _have_same_values(*sources) is not False):
        return None
    if are_precisions and len(sources) == 2 and _have_same_values(*sources):
        return None
    if mine != theirs:
        return f"they have different responses, '{mine}' and '{theirs}'."
    return f"they have different rows, different weights or different values of the response '{mine}'."


def _keep_other_rows(first: MemorySource, other: MemorySource) -> bool:
    mine, theirs = first.rows, other.rows
    if len(mine) != len(theirs) or not mine.table.index.equals(theirs.table.index):
        return False
    return not np.array_equal(mine.of(np.arange(len(mine.table))), theirs.of(np.arange(len(theirs.table))))


def _have_same_values(first: MemorySource, other: MemorySource) -> bool | None:
    """Two outcomes can have the same sums. From frames with the same rows, they can be compared one by one."""
    if not first.rows.index(padded=False).equals(other.rows.index(padded=False)):
        return None
    mine, theirs = (source.collect(lambda block: block.y) for source in (first, other))
    return np.allclose(mine, theirs, rtol=1e-12, atol=0)


def check_same_or_limit(models: Sequence[Model]) -> None:
    """A distribution may be tested against its own limit, as the negative binomial is against Poisson's."""
    limits = {model.limiting_distribution for model in models}
    check_same_distribution([model for model in models if model.distribution not in limits])


def check_same_distribution(models: Sequence[Model]) -> None:
    for model in models[1:]:
        if model.distribution != models[0].distribution:
            pair = models[0], model
            is_limit = any(one.limiting_distribution == other.distribution for one, other in (pair, pair[::-1]))
            has_aic = all(each.family.log_density for each in pair)
            raise ArgumentError(
                f"The models have different families, links or methods, {models[0].distribution} and "
                f"{model.distribution}, so their deviances cannot be compared. "
                + ("Use lrtest() instead." if is_limit else "Use AIC() instead." if has_aic else "Give both the same.")
            )


def testable(models: Sequence[Model], df: Array) -> Array:
    """The degrees of freedom that each model gains on the one before, or NaN where that gives no test."""
    pairs = (pair if gain > 0 else pair[::-1] for pair, gain in zip(itertools.pairwise(models), df[1:], strict=True))
    is_nested = np.array([False, *itertools.starmap(_may_lie_within, pairs)])
    return np.where(is_nested & (np.abs(df) >= _LEAST_DF), df, np.nan)


def _may_lie_within(smaller: Model, larger: Model) -> bool:
    if smaller.limiting_distribution == larger.distribution:
        return False
    return not smaller.design.terms.random or bool(larger.design.terms.random or larger.design.smooths)


def check_has_likelihood(what: str, instead: str, *models: Model) -> None:
    for model in models:
        check_has_independent_rows(what, model)
        if model.family.log_density is None:
            raise ArgumentError(
                f"{what} needs a likelihood, and the {model.family.family} family has none. Use {instead}."
            )
        if model.conventions.tests_by_profile:
            raise ArgumentError(
                f"{what} is not defined for a penalised fit, such as Firth's, whose penalty changes with the "
                "columns. Use anova(smaller, larger) or drop1(fit) for penalised likelihood-ratio tests."
            )


def fit_of_counts(result: Result, what: str) -> Fit:
    fit = fit_of(result, what, Fit)
    check_has_likelihood(what, "glm_nb", fit)
    if fit.family.is_proportion or fit.family.classes or not fit.family.is_discrete:
        raise ArgumentError(f"{what} needs a model of counts, and {fit.call} is not one.")
    return fit
