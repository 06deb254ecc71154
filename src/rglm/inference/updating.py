"""Fitting again with another formula or other arguments."""

from __future__ import annotations

from collections.abc import Mapping, Set
from dataclasses import replace
from functools import singledispatch
from typing import Any, TypeVar, cast

from rglm.data.omission import Omission
from rglm.data.table import Table
from rglm.design.bindings import CONSTANTS, changed_names
from rglm.design.expansion import updated
from rglm.design.recipe import PER_ROW_ARGUMENTS
from rglm.design.terms import Terms
from rglm.errors import ArgumentError, listing
from rglm.model.fit import Fit
from rglm.model.generic import generic
from rglm.model.model import Model
from rglm.model.observations import Inherited, names_in_reach
from rglm.model.result import Result, fit_of, model_of
from rglm.rlang.blame import blaming
from rglm.rlang.parser import parse_expression, parse_formula
from rglm.rlang.state import needs_omitted_rows
from rglm.rlang.syntax import Node, names_in
from rglm.rlang.values import differing_rows
from rglm.sources.opening import HIDDEN, is_dask, outline

R = TypeVar("R", bound=Result)


@generic
def update(fit: R, formula: str | None = None, **arguments: Any) -> R:
    """Fit again, with another formula or other arguments. In R: `update`.

    Args:
        fit: A fitted model. A saved one needs `data`.
        formula: The new formula, in which a dot stands for what was there, as in `". ~ . + x"`.
        arguments: Any others of the function that made the fit.

    Returns:
        The new fit.

    Examples:
        >>> update(fit, ". ~ . - smoke").formula
        'low ~ lwt + factor(race)'
    """
    return cast(R, updated_model(model_of(fit), formula, arguments))


def updated_model(model: Model, formula: str | None, arguments: dict[str, Any]) -> Result:
    names = names_in_reach(arguments.pop("env", None))
    written = [
        parse_expression(text)
        for name, text in arguments.items()
        if name in PER_ROW_ARGUMENTS and isinstance(text, str)
    ]
    return refitted(model, formula, names, changed_since(model, formula, names, *written), (), **arguments)


def changed_since(model: Model, formula: str | None, names: Mapping[str, Any], *expressions: Node) -> set[str]:
    """Newly written text means what its names mean now. The rest of a model keeps what they meant."""
    nodes = [*expressions, *filter(None, () if formula is None else parse_formula(formula))]
    return changed_names(nodes, model.design.recipe.bindings, _own_table(model), names)


def _own_table(model: Model) -> Table:
    return outline(model.source.data if isinstance(model, Fit) else {})


@singledispatch
def refitted(
    model: Model,
    formula: str | None,
    names: Mapping[str, Any],
    renamed: Set[str] = frozenset(),
    complete_in: tuple[Node, ...] = (),
    /,
    **changes: Any,
) -> Result:
    recipe, own = model.design.recipe, _own_table(model)
    terms, arguments = carried_over(model, formula, names, renamed, complete_in)
    if changes.get("data") is None:
        source = fit_of(model, "update", Fit).source
        if own.omission:
            _check_same_omission(model, own.omission, terms, renamed, complete_in, changes)
        # A pickle has dropped the columns of subtracted terms, which the formula as it was typed still names.
        is_whole = all(model.design.finds(node, own) for node in terms.variables)
        changes["data"] = source.data if source.is_lazy else source.data.without_extras(renamed)
    else:
        is_whole = True
        if not isinstance(model, Fit):
            _check_arguments_stand_alone(model, outline(changes["data"]), recipe.arguments.keys() - changes.keys())
        changes["data"] = _with_given_values(model, changes["data"], recipe.arguments.keys() - changes.keys())
    text = terms.text if formula is None and is_whole else terms.simplified()
    return cast(Result, model.again(text, **arguments | changes))


def carried_over(
    model: Model, formula: str | None, names: Mapping[str, Any], renamed: Set[str], complete_in: tuple[Node, ...]
) -> tuple[Terms, dict[str, Any]]:
    """The new terms, and the arguments that stay as they were."""
    recipe = model.design.recipe
    terms = recipe.terms if formula is None else updated(recipe.terms, formula, model.conventions.reads_powers)
    in_formula = {terms.variables[place].text for place in terms.described}
    contrasts = {name: contrast for name, contrast in recipe.contrasts.items() if name in in_formula}
    env = Inherited(names, kept=recipe.bindings.without(renamed), complete_in=complete_in)
    return terms, {"na_action": recipe.na_action, "contrasts": contrasts, "env": env, **recipe.arguments}


def on_same_rows(model: Model, formula: str, names: Mapping[str, Any]) -> Result:
    """A smaller model must not take back the rows that a dropped variable was missing in."""
    recipe = model.design.recipe
    incomplete = tuple(node for node in recipe.nodes if recipe.label(node) in model.design.gaps)
    return refitted(model, formula, names, frozenset(), incomplete)


def _check_arguments_stand_alone(model: Model, data: Table, unchanged: Set[str]) -> None:
    """A saved model keeps the text of its weights and subset, but not what their other names stood for."""
    recipe = model.design.recipe
    for argument in sorted(unchanged):
        node, known = recipe.arguments[argument], {*recipe.bindings.constants, *CONSTANTS, *HIDDEN}
        if lost := [name for name in names_in(node) if name not in data and name not in known]:
            raise ArgumentError(
                f"The saved {argument}, {node.text}, uses {listing(lost)}, which is no column and was not saved. "
                f"Give {argument}=... again."
            )


def _check_same_omission(
    model: Model,
    omission: Omission,
    terms: Terms,
    renamed: Set[str],
    complete_in: tuple[Node, ...],
    changes: dict[str, Any],
) -> None:
    """A fit from a pickle can be fitted again only in ways that would leave out the rows that it lacks."""
    recipe = model.design.recipe
    unchanged = {name: node for name, node in recipe.arguments.items() if name not in changes}
    nodes = [*replace(recipe, terms=terms, arguments=unchanged).needed, *complete_in]
    other_action = omission.incomplete and changes.get("na_action", recipe.na_action) != recipe.na_action
    if renamed or other_action or "subset" in changes or omission.gaps.keys() - set(map(recipe.label, nodes)):
        with blaming(terms.text):
            raise needs_omitted_rows()


def _with_given_values(model: Model, data: Any, unchanged: set[str]) -> Any:
    """Weights, a subset or an offset that came as values carry over only to data that have the same rows."""
    recipe = model.design.recipe
    names = sorted(name for name in unchanged if recipe.arguments[name].text == PER_ROW_ARGUMENTS[name].text)
    if not names:
        return data
    old, new = _own_table(model), outline(data)
    shared = [name for name in old.names if name in recipe.bindings.columns and name in new]
    has_values = all(PER_ROW_ARGUMENTS[name].key in old.extras for name in names)
    is_comparable = has_values and not (is_dask(data) or old.omission) and old.index.equals(new.index)
    if not is_comparable or any(differing_rows(old.column(name), new.column(name)).any() for name in shared):
        raise ArgumentError(
            f"The fit's {names[0]} came as values for its own rows. Give {names[0]}=... for the new data."
        )
    return new.with_extras({key: old.extras[key] for key in (PER_ROW_ARGUMENTS[name].key for name in names)})
