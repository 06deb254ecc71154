"""Ranking every subset of a model's terms. Burnham and Anderson (2002), "Model selection and multimodel inference"."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.arrays import Array
from rglm.errors import ArgumentError, ConvergenceError, SeparationWarning, choose, listing, quietly, warn
from rglm.inference.choice.abbreviations import abbreviated
from rglm.inference.choice.candidates import Term, candidates
from rglm.inference.choice.conditions import chosen_models
from rglm.inference.choice.submodels import Component, Submodels
from rglm.inference.comparable import by_likelihood, check_has_likelihood
from rglm.inference.likelihood import AIC, BIC, AICc, corrected_penalty
from rglm.inference.single_terms import Scope
from rglm.model.protocols import Refitting
from rglm.model.result import Result, fit_of
from rglm.printing.layout import Cells
from rglm.printing.numbers import format_numbers, rounded, significant
from rglm.printing.tables import TestTable
from rglm.progress import progress
from rglm.threads import numerics

# For each parameter, given their number and that of the rows.
_PENALTIES: dict[str, Callable[[float, int], float]] = {
    "AICc": lambda parameters, rows: corrected_penalty(2, parameters, rows),
    "AIC": lambda parameters, rows: 2,
    "BIC": lambda parameters, rows: math.log(rows),
}


@dataclass(frozen=True, eq=False)
class Search:
    """What lies behind a table."""

    models: Submodels | Mapping[str, Result]  # the way to make them, or the user's own
    terms: Sequence[Term]
    heading: str
    components: Mapping[str, Component]
    rank: str
    notes: Sequence[str] = ()

    def fitted(self, label: str) -> Result:
        models = self.models
        return models.fitted(self.components[label].terms) if isinstance(models, Submodels) else models[label]


class RankedFits(list[Any]):
    """As in MuMIn, they remember their criterion, so that their average has the table's weights."""

    rank: str


class SelectionTable(TestTable):
    """A row for each model, from the best down: its coefficients, or + for a term of several, and its criterion."""

    _metadata = [*TestTable._metadata, "_search"]  # noqa: RUF012  (pandas' own hook)
    _search: Search

    @staticmethod
    def _of(table: pd.DataFrame, search: Search) -> SelectionTable:
        table = table.sort_values(search.rank, kind="stable")
        if not math.isfinite(best := table[search.rank].min(skipna=False)):
            raise ArgumentError(f"The best {search.rank} is {best}, so the models have no ranks. Use drop1(test='F').")
        delta = table[search.rank] - best
        result = SelectionTable(table.assign(delta=delta, weight=np.exp(-delta / 2) / np.exp(-delta / 2).sum()))
        result._search = search
        return result

    @public
    def subset(self, subset: Any) -> SelectionTable:
        """Some of the models, chosen as in `get_models`, with weights that again add up to 1."""
        chosen = chosen_models(self, subset, [term.label for term in self._search.terms], self._have)
        return SelectionTable._of(self.loc[chosen], self._search)

    def _have(self, place: int) -> list[bool]:
        """Which of the models have one of the terms."""
        term, components = self._search.terms[place], self._search.components
        return [any(own.label == term.label for own in components[label].terms) for label in self.index]

    def _cells(self) -> Cells:
        decimals = {"df": 0, "logLik": 3, self._search.rank: 1, "delta": 2, "weight": 3}
        terms = [name for name in self.columns if name not in decimals]
        columns = {
            name if short in decimals else short: _term_cells(self[name])
            for name, short in zip(terms, abbreviated(terms), strict=True)
            if self[name].notna().any()
        }
        columns |= {name: format_numbers(rounded(self[name], n), 15) for name, n in decimals.items() if name in self}
        return Cells(list(self.index), columns)

    def _parts(self) -> Sequence[str | Cells]:
        search = self._search
        heading = f"{search.heading}\n---\nModel selection table "
        return [heading, self._cells(), f"Models ranked by {search.rank}(x) ", *map(textwrap.fill, search.notes)]


def _term_cells(column: pd.Series) -> list[str]:
    if column.dtype.kind != "f":
        return ["" if pd.isna(mark) else str(mark) for mark in column]
    return format_numbers((significant(value, 4) for value in column), missing="")


@public
def dredge(
    fit: Result,
    rank: str | Callable[[Any], float] = "AICc",
    fixed: Scope | None = None,
    m_lim: Sequence[float | None] | None = None,
    subset: str | None = None,
) -> SelectionTable:
    """Fit and rank every subset of the terms, up to 100,000 models. In R: `MuMIn::dredge`.

    An interaction comes only with the terms within it, and every model is fitted to the rows of the whole one.

    Args:
        fit: The largest model.
        rank: `"AICc"`, `"AIC"`, `"BIC"`, or a function of a fit that is smaller for a better one.
        fixed: The terms to keep in every model, as a formula or a list. As in R, an `offset()` is a term.
        m_lim: The fewest and the most terms in a model. Either may be `None`.
        subset: A condition on which terms are in, such as `"!(age & lwt)"`, or `"dc(a, b)"` for b only with a.

    Returns:
        A row for each model, with its coefficients, `df`, `logLik`, the criterion, `delta` and `weight`.

    Examples:
        >>> dredge(fit)["weight"].head(3).round(3).tolist()
        [0.708, 0.17, 0.055]
    """
    (whole,) = by_likelihood([fit_of(fit, "dredge", Refitting)])
    check_has_likelihood("dredge ranks by an information criterion, which", "drop1(fit, test='F') or cv_glm", whole)
    submodels, models = Submodels(whole), candidates(whole.design.terms, fixed, m_lim, subset)
    name, criterion = criterion_of(rank, whole.nobs, lambda each: submodels.fitted(each.terms))
    components, values, failed = {}, [], {}
    with progress("dredge", len(models)) as task:
        for label, has in zip(models.index, models.to_numpy(), strict=True):
            try:
                with numerics():
                    component = submodels.component([submodels.terms[place] for place in np.flatnonzero(has)])
                values.append(criterion(component))
                components[label] = component
            except ConvergenceError as error:
                failed[label] = error
            task.advance()
    if not components:
        raise ConvergenceError(f"None of the models can be fitted. {next(iter(failed.values()))}")
    table = _term_columns(submodels, list(components.values()), {"df", "logLik", name, "delta", "weight"})
    table["df"] = [component.parameters for component in components.values()]
    table |= {"logLik": [component.log_likelihood for component in components.values()], name: values}
    heading = f"Global model call: {whole.call}"
    search = Search(submodels, submodels.terms, heading, components, name, _announced(components, failed))
    return SelectionTable._of(pd.DataFrame(table, list(components)), search)


def criterion_of(
    rank: Any, rows: int, fitted: Callable[[Component], Result]
) -> tuple[str, Callable[[Component], float]]:
    def of_fit(component: Component) -> float:
        with quietly():
            value = rank(fitted(component))
        if not isinstance(value, Real):
            raise ArgumentError(f"rank must give one number for a fit, but it gave a {type(value).__name__}.")
        return float(value)

    if callable(rank) and rank not in (AICc, AIC, BIC):
        name = getattr(rank, "__name__", "")
        return name if name.isidentifier() and name not in ("df", "logLik", "delta", "weight") else "IC", of_fit
    name = choose("rank", getattr(rank, "__name__", rank), _PENALTIES)
    return name, lambda each: -2 * each.log_likelihood + each.parameters * _PENALTIES[name](each.parameters, rows)


def _term_columns(submodels: Submodels, components: Sequence[Component], taken: set[str]) -> dict[str, Any]:
    """A term that is one coefficient of the same name shows its value."""
    labels = ["(Intercept)"] * submodels.whole.design.terms.intercept + [term.label for term in submodels.terms]
    estimates, names = by_coefficient(components), {name for each in components for name in each.names}
    held = [{term.label for term in each.terms} for each in components]
    return {
        f"{label} (term)" if label in taken else label: estimates[label].to_numpy()
        if label in names
        else pd.Categorical(["+" if label in own else None for own in held], ["+"])
        for label in labels
    }


def by_coefficient(
    components: Sequence[Component], of: Callable[[Component], Array] = lambda each: each.coefficients.values
) -> pd.DataFrame:
    """A row for each model and a column for each coefficient, in order of first appearance."""
    places = {name: place for place, name in enumerate(dict.fromkeys(n for each in components for n in each.names))}
    values = np.full((len(components), len(places)), np.nan)
    for row, component in zip(values, components, strict=True):
        row[[places[name] for name in component.names]] = of(component)
    return pd.DataFrame(values, columns=list(places))


def _announced(components: Mapping[str, Component], failed: Mapping[str, ConvergenceError]) -> list[str]:
    """The warnings, which are also printed under the table."""
    notes = []
    if failed:
        notes.append(f"Left out, since they did not converge: models {listing(failed, quote=False)}.")
        warn(f"{notes[-1]} {next(iter(failed.values()))}")
    if separated := [label for label, each in components.items() if each.coefficients.is_separated]:
        notes.append(
            f"Separation in {len(separated)} of the models ({listing(separated, quote=False)}): they are ranked by "
            "the limit of their likelihood, and some of their coefficients have no finite estimate."
        )
        warn(notes[-1], SeparationWarning)
    return notes


def selection_in(table: Any, subset: Any) -> SelectionTable:
    if not isinstance(table, SelectionTable):
        raise ArgumentError(
            f"The table from dredge() is needed here, but this is a {type(table).__name__}. To take some of its "
            "rows, give a subset, such as 'delta < 4'."
        )
    return table.subset(subset)


@public
def get_models(table: SelectionTable, subset: Any) -> list[Any]:
    """Fit some of the models in a table. In R: `MuMIn::get.models`.

    Args:
        table: From `dredge`.
        subset: A condition on its columns such as `"delta < 2"` or `"cumsum(weight) <= 0.95"`, or on its terms
            such as `"has(age, !lwt)"`; a boolean for each row, `slice(3)` for the best three, or `True` for all.

    Returns:
        The fits, from the best down, all to the same rows.

    Examples:
        >>> get_models(dredge(fit), "delta == 0")[0].formula
        'low ~ factor(race) + lwt + smoke'
    """
    chosen, fits = selection_in(table, subset), RankedFits()
    fits.rank = chosen._search.rank
    with progress("get_models", len(chosen)) as task:
        for label in chosen.index:
            fits.append(chosen._search.fitted(label))
            task.advance()
    return fits
