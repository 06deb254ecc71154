"""Adding each term in turn."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rglm.arguments import public
from rglm.caller import user_names
from rglm.design.expansion import updated
from rglm.design.terms import Terms
from rglm.errors import ArgumentError, listing
from rglm.inference.results import AnovaTable
from rglm.inference.single_terms import Scope, neighbours_table, scope_formula
from rglm.inference.updating import changed_since
from rglm.model.model import Model
from rglm.model.observations import Inherited, observe
from rglm.model.protocols import Refitting
from rglm.model.result import Result, fit_of
from rglm.rlang.formulaic_hooks import is_formulaic


@public
def add1(fit: Result, scope: Scope, scale: float = 0, test: str = "none", k: float = 2) -> AnovaTable:
    """Add each term in turn. In R: `add1`.

    Args:
        fit: A fitted model.
        scope: The largest model, such as `"~ . + x + a:b"`, of which each term is tried once its lower-order
            terms are in. A list of terms is tried as it is.
        scale: The dispersion, if it is known.
        test: `"none"`, `"Chisq"` or `"LRT"`, `"F"` or `"Rao"`.
        k: The penalty for each parameter in the AIC.

    Returns:
        A row for the model itself, and one for each term.

    Examples:
        >>> add1(fit, "~ . + ht + ui")["AIC"].round(2).tolist()
        [225.01, 220.25, 223.91]
    """
    refitting = fit_of(fit, "add1", Refitting)
    terms, upper = refitting.design.terms, scope_terms(refitting, scope)
    chosen = addable(terms, upper) if isinstance(scope, str | Result) or is_formulaic(scope) else _absent(terms, upper)
    if not chosen:
        raise ArgumentError(f"The scope has no term that is not already in {refitting.formula}.")
    return additions_table(refitting, upper, chosen, scale, test, k)


def scope_terms(model: Model, scope: Scope) -> Terms:
    if changed := changed_since(model, scope_formula(scope), user_names()):
        raise ArgumentError(
            f"{listing(sorted(changed))} has changed since the fit, so the scope and the model would disagree. "
            "Fit again, or use another name."
        )
    return updated(model.design.terms, scope_formula(scope))


def _absent(terms: Terms, upper: Terms) -> list[int]:
    return [term for term, members in enumerate(upper.members) if members not in terms.members]


def addable(terms: Terms, upper: Terms) -> list[int]:
    """Marginality: a term waits for any term within it that is also still to come."""
    absent = _absent(terms, upper)
    return [term for term in absent if not any(upper.members[other] < upper.members[term] for other in absent)]


def additions_table(
    fit: Refitting, upper: Terms, chosen: Sequence[int], scale: float, test: str, k: float
) -> AnovaTable:
    """The columns of all the candidates are built once, and each refit selects from them."""
    recipe = fit.design.recipe
    pooled = updated(recipe.terms, ". ~ . + " + " + ".join(upper.spelt(term) for term in chosen)).simplified()
    env = Inherited(user_names(), kept=recipe.bindings)
    pool = observe(
        pooled,
        fit.source.data,
        fit.family,
        **recipe.arguments,
        env=env,
        contrasts=recipe.contrasts,
        grouped=recipe.terms.grouped_kind,
    )
    design, members = pool.design, pool.design.terms.members
    if design.rows != fit.design.rows:
        raise changed_rows(fit, design.rows, [upper.labels[term] for term in chosen])
    is_old = np.array([*(term in recipe.terms.members for term in members), True])[design.assign]
    candidates = {
        upper.labels[term]: np.flatnonzero(is_old | (design.assign == members.index(upper.members[term])))
        for term in chosen
    }
    return neighbours_table(fit, pool, np.flatnonzero(is_old), candidates, scale, test, k)


def changed_rows(fit: Model, rows: int, terms: Sequence[str]) -> ArgumentError:
    return ArgumentError(
        f"Missing values in {listing(terms)} would change the rows used from {fit.design.rows} to {rows}, and models "
        "of different rows cannot be compared. Drop the incomplete rows first, with data.dropna(subset=[...])."
    )
