"""A model's columns as a formulaic `ModelSpec`: its terms, how each codes its factors, and R's names.

Each R variable is one factor to formulaic, which looks it up and so never evaluates any text.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, NamedTuple

import formulaic
from formulaic.materializers.base import EncodedTermStructure
from formulaic.materializers.types import EvaluatedFactor, ScopedFactor, ScopedTerm
from formulaic.parser.types import Factor, Term
from formulaic.transforms.contrasts import ContrastsState
from formulaic.utils.variables import Variable as DataVariable

from rglm.design.terms import Terms
from rglm.design.variables import Variable, coded_terms, names_in_term
from rglm.rlang.syntax import Name, Node, names_in

MATERIALIZER = "rglm"


class ModelSpec(formulaic.ModelSpec):
    @property
    def required_variables(self) -> set[Any]:
        """The columns that new data must have. formulaic would take `Sepal.Length` for an attribute of `Sepal`."""
        return self.variables_by_source.get("data", set())


class Member(NamedTuple):
    """A variable within a term."""

    place: int  # among the variables of the formula
    variable: Variable
    by_contrasts: bool


def spec_for(terms: Terms, variables: Sequence[Variable | None], columns: Set[str] = frozenset()) -> ModelSpec:
    """`columns` are the names that come from the data."""
    used = {place: variable for place in (*terms.used, *terms.later_offsets) if (variable := variables[place])}
    taken = {"1", *(variable.label for variable in used.values())}
    factors = {place: _factor(place, terms.variables[place], used[place], taken, columns) for place in used}
    structure = [_intercept()] if terms.intercept else []
    for _, term, coding in coded_terms(terms, [bool(variable and variable.contrast) for variable in variables]):
        structure.append(_structure([ScopedFactor(factors[place], coding.get(place, False)) for place in term]))
    encoder_state = {factors[place].expr: _encoder_state(variable) for place, variable in used.items()}
    return spec_of(structure, encoder_state=encoder_state, materializer=MATERIALIZER)


def spec_of(structure: Sequence[Any], **attributes: Any) -> ModelSpec:
    """formulaic must drop no rows, since it would find them by their labels."""
    formula = formulaic.SimpleFormula([row.term for row in structure], _ordering="none")
    return ModelSpec(formula, structure=list(structure), na_action="ignore", **attributes)


def lone_term(members: Iterable[Member]) -> Any:
    """The structure of a term that stands in no formula."""
    factors = [
        ScopedFactor(_looked_up(str(place), place, variable), by_contrasts) for place, variable, by_contrasts in members
    ]
    return _structure(factors)


def members_of(row: Any) -> dict[str, Member]:
    """The variables in one row of a spec's structure, under formulaic's names for them. The intercept has none."""
    return _members(row.scoped_terms[0].factors)


def crossed(choices: Sequence[Iterable[Any]]) -> list[tuple[Any, ...]]:
    """Every combination, with the first choice varying fastest, as columns do in both R and formulaic."""
    return [backwards[::-1] for backwards in itertools.product(*reversed(choices))]


def _members(factors: Iterable[Any]) -> dict[str, Member]:
    return {each.factor.expr: Member(**each.factor.factor.metadata, by_contrasts=each.reduced) for each in factors}


def _factor(place: int, node: Node, variable: Variable, taken: Set[str], columns: Set[str]) -> Any:
    """formulaic's name for `my var` has no backticks."""
    name = node.key if isinstance(node, Name) and node.key not in taken else node.text
    sources = {DataVariable(key, roles=["value"], source="data") for key in names_in(node) if key in columns}
    return _looked_up(name, place, variable, sources)


def _looked_up(name: str, place: int, variable: Variable, sources: Set[Any] = frozenset()) -> Any:
    factor = Factor(name, eval_method="lookup", metadata={"place": place, "variable": variable})
    return EvaluatedFactor(factor, None, set(sources))


def _intercept() -> Any:
    return EncodedTermStructure(Term([Factor("1", eval_method="literal")]), [ScopedTerm([])], ["(Intercept)"])


def _structure(factors: Sequence[Any]) -> Any:
    parts = [names_in_term(variable, by_contrasts) for _, variable, by_contrasts in _members(factors).values()]
    term = Term(each.factor.factor for each in factors)
    return EncodedTermStructure(term, [ScopedTerm(factors)], list(map(":".join, crossed(parts))))


def _encoder_state(variable: Variable) -> tuple[Any, Mapping[str, Any]]:
    if variable.contrast is None:
        return Factor.Kind.NUMERICAL, {}
    levels = list(variable.suffixes)
    state = ContrastsState(variable.contrast.in_formulaic(levels), levels)
    return Factor.Kind.CATEGORICAL, {"categories": levels, "contrasts": state}
