"""Tables of the models that differ from a fit by one term."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np

from rglm.arguments import public, refuse_idle
from rglm.arrays import Array
from rglm.design.expansion import updated
from rglm.design.terms import Terms
from rglm.errors import ArgumentError, check_number, choose, suggestion, warn
from rglm.inference.results import AnovaTable, chi_squared_p
from rglm.inference.score import nested_score
from rglm.loading import special
from rglm.model.observations import Observations
from rglm.model.protocols import Refitting, Submodel
from rglm.model.result import Result, fit_of, model_of
from rglm.printing.numbers import format_number
from rglm.progress import progress
from rglm.rlang.formulaic_hooks import is_formulaic
from rglm.rlang.parser import formula_text

Scope = str | Sequence[str] | Result


@public
def drop1(
    fit: Result, scope: Scope | None = None, scale: float = 0, test: str | None = None, k: float = 2
) -> AnovaTable:
    """Drop each term in turn. In R: `drop1`.

    Args:
        fit: A fitted model.
        scope: The terms to try, as a formula or a list. The default is those in no higher-order term.
        scale: The dispersion, if it is known.
        test: `"none"`, `"Chisq"` or `"LRT"`, `"F"` or `"Rao"`. A Firth fit gets the penalised likelihood ratio.
        k: The penalty for each parameter in the AIC.

    Returns:
        A row for the model itself, and one for each term.

    Examples:
        >>> drop1(fit, test="LRT")["LRT"].round(2).tolist()
        [nan, 4.96, 9.33, 8.24]
    """
    refitting = fit_of(fit, "drop1", Refitting, "wald_test")
    terms = refitting.design.terms
    if scope is None:
        return term_tests(refitting, droppable(terms), scale, test, k)
    wanted = updated(terms, scope_formula(scope))
    for label, members in zip(wanted.labels, wanted.members, strict=True):
        if members not in terms.members:
            raise ArgumentError(f"'{label}' is not a term of the model. {suggestion(label, terms.labels)}")
    return term_tests(refitting, [terms.members.index(members) for members in wanted.members], scale, test, k)


@singledispatch
def term_tests(fit: Refitting, terms: Sequence[int], scale: float, test: str | None, k: float) -> AnovaTable:
    """What `drop1` shows, where that is not what `step` works from."""
    return deletions(fit, terms, scale, test, k)


def deletions(fit: Refitting, terms: Sequence[int], scale: float, test: str | None, k: float) -> AnovaTable:
    assign, labels = fit.design.assign, fit.design.terms.labels
    candidates = {labels[term]: np.flatnonzero(assign != term) for term in terms}
    return neighbours_table(fit, None, np.arange(len(assign)), candidates, scale, test, k)


def droppable(terms: Terms, lower: Iterable[frozenset[str]] = ()) -> list[int]:
    """Marginality: a term stays while any term that contains it does."""
    kept = set(lower)
    return [
        term
        for term, members in enumerate(terms.members)
        if members not in kept and not any(members < other for other in terms.members)
    ]


def scope_formula(scope: Any) -> str:
    if isinstance(scope, Result):
        return model_of(scope).formula
    scope = formula_text(scope) if is_formulaic(scope) else scope
    if not isinstance(scope, str) and not (np.ndim(scope) == 1 and all(isinstance(term, str) for term in scope)):
        raise ArgumentError(
            f"A scope is a formula as text, a list of terms or a fit, but this is a {type(scope).__name__}."
        )
    text = scope if isinstance(scope, str) else " + ".join(scope) or "1"
    return text if "~" in text else "~ " + text


@dataclass(frozen=True)
class Neighbours:
    """The model under study and then each candidate, with the question that was asked of them."""

    deviances: Array
    ranks: Array
    scores: Array  # Rao's, if they were asked for
    adds: bool
    scale: float
    test: str
    k: float

    @property
    def df(self) -> Array:
        return np.append(math.nan, np.abs(self.ranks[1:] - self.ranks[0]))

    @property
    def gains(self) -> Array:
        """How much lower the deviance is in the larger model of each pair."""
        return np.maximum((self.deviances - self.deviances[0]) * (-1 if self.adds else 1), 0) + 0 * self.df

    def f_test(self, df_residual: int) -> dict[str, Array]:
        residual_df = df_residual - self.df if self.adds else df_residual
        larger = self.deviances if self.adds else self.deviances[0]
        ratio = np.where(self.df > 0, self.gains / self.df / (larger / residual_df), np.nan)
        return {"F value": ratio, "Pr(>F)": special.fdtrc(self.df, residual_df, ratio)}


def neighbours_table(
    fit: Refitting,
    pool: Observations | None,
    columns: Array,
    candidates: dict[str, Array],
    scale: float,
    test: str | None,
    k: float,
) -> AnovaTable:
    """To add terms, a `pool` has all the columns that any candidate needs, of which the model has `columns`."""
    conventions, adds = fit.conventions, pool is not None
    tests = ("none", *(name for name in conventions.nested_tests if name != "Cp"))
    test = choose("test", test or ("LRT" if conventions.tests_by_profile else "none"), tests)
    check_number("scale", scale, least=0)
    check_number("k", k, least=0)
    own = fit.submodel(columns, pool) if adds else fit.whole_model
    submodels: list[Submodel] = [own]
    scores = [math.nan]
    with progress("add1" if adds else "drop1", len(candidates)) as task:
        for others in candidates.values():
            submodels.append(fit.submodel(others, pool))
            if test == "Rao":
                pair = (own, columns, others) if adds else (submodels[-1], others, columns)
                scores.append(nested_score(pool or fit.observations, fit.family, *pair))
            task.advance()
    deviances, ranks = np.array([each[:2] for each in submodels]).T
    with np.errstate(all="ignore"):
        table = single_term_columns(fit, Neighbours(deviances, ranks, np.array(scores), adds, scale, test, k))
    heading = (
        f"Single term {'additions' if adds else 'deletions'}{', by penalised deviance' * conventions.tests_by_profile}"
    )
    heading += f"\n\nModel:\n{fit.formula}" + (f"\n\nscale:  {format_number(scale)} \n" if scale else "")
    return AnovaTable(table, ["<none>", *candidates], heading)


@singledispatch
def single_term_columns(fit: Refitting, models: Neighbours) -> dict[str, Array]:
    dispersion, criterion = models.scale or fit.coefficients.dispersion, fit.selection_criterion(models.k)
    # Minus twice the log-likelihood, up to a constant. Only the normal variance can be maximised out exactly.
    is_maximised = fit.family.is_normal and not models.scale
    misfit = fit.nobs * np.log(models.deviances) if is_maximised else models.deviances / dispersion
    table = {"Df": models.df, "Deviance": models.deviances}
    refuse_idle("on a fit that has no AIC", k=models.k != 2 and math.isnan(criterion))
    if not math.isnan(criterion):
        table["AIC"] = criterion + misfit - misfit[0] + models.k * (models.ranks - models.ranks[0])
    if models.test == "F":
        if fit.family.dispersion is not None:
            warn(f"The F test estimates a dispersion, so it treats this {fit.family.family} fit as a quasi one.")
        return table | models.f_test(fit.df_residual)
    if models.test == "none":
        return table
    by_ratio = (misfit - misfit[0]) * (-1 if models.adds else 1) + 0 * models.df
    statistics = np.maximum(models.scores / dispersion if models.test == "Rao" else by_ratio, 0)
    names = ("Rao score", "scaled Rao sc.") if models.test == "Rao" else ("LRT", "scaled dev.")
    return table | {names[bool(dispersion != 1)]: statistics, "Pr(>Chi)": chi_squared_p(statistics, models.df)}
