"""The design: all that was learnt from a formula and its data, and no rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.blocks.layout import Layout
from rglm.data.column_types import ColumnType
from rglm.data.table import Table
from rglm.design.encoder import Encoder
from rglm.design.groups import UNSEEN, Grouping
from rglm.design.interpreter import Scope
from rglm.design.model_frame import ModelFrame, model_frame, weightless_rows
from rglm.design.model_spec import ModelSpec, spec_for
from rglm.design.plan import Column, Plan, plan_for
from rglm.design.recipe import Recipe
from rglm.design.response import offset_of, response_of
from rglm.design.scrubbing import without_rows
from rglm.design.smooths.smooth import Smooth
from rglm.design.terms import Terms
from rglm.design.variables import Variable, names_in_term
from rglm.errors import DataError
from rglm.families.family import Family
from rglm.rlang.blame import blaming
from rglm.rlang.levels import held_to
from rglm.rlang.state import Key, State
from rglm.rlang.syntax import Call, Node, names_in
from rglm.rlang.values import Factor, Matrix, Vector, labelled
from rglm.threads import numerics


@dataclass(frozen=True, eq=False, repr=False)
class Design:
    recipe: Recipe
    facts: Mapping[Key, Any]
    variables: tuple[Variable | None, ...]  # as in the terms, with None for any that is in no term
    plan: Plan
    layout: Layout
    rows: int
    total_rows: int  # before any were left out
    incomplete: int  # rows dropped for missing values
    outcomes: tuple[Any, ...]
    gaps: Counter[str] = field(default_factory=Counter)  # the variables whose missing values dropped rows
    labels_left_out: frozenset[str] = frozenset()
    warnings: tuple[str, ...] = ()
    new_weights: Node | None = None  # new rows have none unless they are asked for
    groupings: tuple[Grouping, ...] = ()  # one for each of the grouped terms
    allows_new_groups: bool = False
    smooths: tuple[Smooth, ...] = ()
    # New rows may have any level of these. If the fit's levels are given, a new one counts as the first.
    open_factors: tuple[tuple[Node, tuple[str, ...] | None], ...] = ()
    separated: Array | None = None  # the places in the table of rows that a model with absorbed effects left out

    @property
    def terms(self) -> Terms:
        return self.recipe.terms

    @property
    def names(self) -> pd.Index:
        return self.plan.names.view()

    @cached_property
    def assign(self) -> Array:
        """The term of each column, with -1 for the intercept."""
        return np.array([column.term for column in self.plan.columns], int)

    @cached_property
    def smooth_columns(self) -> dict[str, tuple[Smooth, slice]]:
        """Each smooth by its label, with a copy for each level of a `by`."""
        found = {}
        for smooth in self.smooths:
            first = int(np.argmax(self.assign == self.terms.terms.index((smooth.call.place,))))
            for copy, label in enumerate(smooth.labels):
                found[label] = smooth, slice(first + copy * smooth.width, first + (copy + 1) * smooth.width)
        return found

    @property
    def parametric_terms(self) -> range:
        return range(len(self.terms.terms) - len(self.smooths))

    @property
    def is_parametric(self) -> Array:
        return self.assign < len(self.parametric_terms)

    @property
    def model_spec(self) -> ModelSpec:
        """The spec from which the plan was made, with all that it needs to build the columns for new rows."""
        spec = spec_for(self.terms, self.variables, self.recipe.bindings.columns)
        return spec.update(materializer_params={"design": without_rows(self)})

    def parts_of_name(self, column: Column) -> list[str]:
        """What each variable of an interaction adds to a column's name."""
        parts = ((self.variables[place], which, by_contrasts) for place, which, by_contrasts in column.parts)
        return [names_in_term(variable, by_contrasts)[which] for variable, which, by_contrasts in parts if variable]

    def with_groups(self, kept: Sequence[int] = ()) -> Design:
        """For rows that are in the groups of only some of the grouped terms, and need no variable of the others."""
        if len(kept) == len(self.groupings):
            return self
        groupings = tuple(self.groupings[term] for term in kept)
        terms = replace(self.terms, grouped=tuple(each.term for each in groupings))
        variables = tuple(each if place in terms.described else None for place, each in enumerate(self.variables))
        return replace(self, recipe=replace(self.recipe, terms=terms), variables=variables, groupings=groupings)

    def part(self, number: int) -> Design:
        """The terms and columns of one part of the formula, to be described."""
        if not self.terms.parts:
            return replace(self, plan=plan_for(self.terms, self.variables, self.rows))
        terms, arguments = self.terms.parts[number], {} if number else self.recipe.arguments
        variables = tuple(each if place in terms.used else None for place, each in enumerate(self.variables))
        recipe, plan = replace(self.recipe, terms=terms, arguments=arguments), plan_for(terms, variables, self.rows)
        return replace(self, recipe=recipe, variables=variables, plan=plan, layout=plan.layout)

    def open_to_new_levels(self, of_random: bool, excluded: Collection[str] = ()) -> Design:
        """Of every random effect if asked, and of the smooths with these labels."""
        smooths = tuple(
            replace(each, takes_new_levels=(of_random and not each.basis) or set(each.labels) <= set(excluded))
            for each in self.smooths
        )
        factors = tuple((node, None) for each in smooths for node in each.call.inputs if node.text in each.levels)
        if not (of_random or excluded or factors):
            return self
        return replace(self, smooths=smooths, allows_new_groups=of_random, open_factors=factors)

    def type_of(self, column: str) -> ColumnType:
        return self.facts["column", column]

    def columns_of(self, kind: str) -> list[str]:
        return [name for name in self.recipe.bindings.columns if self.type_of(name).kind == kind]

    def scope(self, table: Table, rows: Any) -> Scope:
        state = State(dict(self.facts), "kept" if table.omission else rows)
        return Scope(table, self.recipe.bindings, state, None if rows == "new" else self.recipe.first_subset)

    def finds(self, node: Node, table: Table) -> bool:
        return all(name in table for name in names_in(node) if name in self.recipe.bindings.columns)

    def variables_in(self, table: Table, places: Sequence[int]) -> tuple[dict[int, Vector | Matrix], ModelFrame]:
        """Some of the variables in new rows, with factors at the levels of the fit."""
        with numerics():
            scope = self.scope(table, "new")
            frame = model_frame(self.recipe, scope, self.terms.inputs(self.terms.variables[place] for place in places))
            values = _values(self.variables, self.smooths, places, frame, scope.state)
            for place, value in values.items():
                if callable(value) and (variable := self.variables[place]):
                    values[place] = Matrix(value(slice(None)), variable.suffixes)
            return values, frame

    def encode(self, table: Table, family: Family | None, rows: Any = "all", skips_unseen: bool = False) -> Encoder:
        """Encode the rows of the fit, or with `rows="new"` any others, whose response is read only given a family."""
        recipe, scope = self.recipe, self.scope(table, rows)
        nodes, scope.state.unseen = recipe.nodes, [] if skips_unseen else None
        if rows != "new":  # a pickle drops the columns of subtracted terms
            nodes = [node for node in nodes if self.finds(node, table)]
        if rows == "new":
            nodes = recipe.predictors
            nodes += [recipe.terms.response] if family and recipe.terms.response else []
            nodes += [self.new_weights] if self.new_weights else []
            arguments = {"offset": recipe.arguments.get("offset"), "weights": self.new_weights}
            recipe = replace(recipe, arguments={name: node for name, node in arguments.items() if node})
        with numerics():
            bare = {node.text: _without_factor(node) for node, _ in self.open_factors}
            frame = model_frame(recipe, scope, [bare.get(node.text, node) for node in nodes])
            for node, levels in self.open_factors:
                factor = labelled(frame.values[bare[node.text].text])
                frame.values[node.text] = held_to(factor, levels, unseen=[]) if levels else factor
            groups = self._groups(frame, scope.state)
            if self.terms.absorbs and rows != "new":
                frame = self._without_idle_rows(frame, groups)
            return encoder_for(recipe, frame, self.variables, self.plan, family, scope.state, groups, self.smooths)

    def _without_idle_rows(self, frame: ModelFrame, groups: Sequence[tuple[Grouping, Array]]) -> ModelFrame:
        """As in fixest, rows that were removed, or have no weight, are gone from every result."""
        is_idle = np.any([codes == UNSEEN for _, codes in groups], axis=0)
        for rows in (weightless_rows(self.recipe, frame.values), self.separated):
            if rows is not None:
                is_idle[rows] = True
        left = frame.rows.without(is_idle)
        return replace(frame, rows=left if self.recipe.na_action == "exclude" else replace(left, shown=left.kept))

    def _groups(self, frame: ModelFrame, state: State) -> list[tuple[Grouping, Array]]:
        groups = [(each, each.codes(frame, state.rows == "all")) for each in self.groupings]
        for grouping, codes in groups if state.rows == "new" and not self.allows_new_groups else ():
            if state.unseen is None:
                grouping.refuse_unseen(frame, codes)
            else:
                state.unseen.append(codes == UNSEEN)
        return groups


def _without_factor(node: Node) -> Node:
    """`factor(g)` would refuse a new level before its term could take it."""
    if isinstance(node, Call) and node.function in ("factor", "as.factor") and len(node.arguments) == 1:
        return node.arguments[0]
    return node


def encoder_for(
    recipe: Recipe,
    frame: ModelFrame,
    variables: tuple[Variable | None, ...],
    plan: Plan,
    family: Family | None,
    state: State,
    groups: Sequence[tuple[Grouping, Array]],
    smooths: Sequence[Smooth],
) -> Encoder:
    values = list(map(_values(variables, smooths, range(len(variables)), frame, state).get, range(len(variables))))
    if state.unseen:
        frame = replace(frame, rows=frame.rows.without(np.any(state.unseen, axis=0)))
    response = response_of(recipe, frame, family, state) if family else None
    return Encoder(plan, values, frame.rows, response, offset_of(recipe, frame), frame.undefined, groups)


def _values(
    variables: Sequence[Variable | None],
    smooths: Sequence[Smooth],
    places: Sequence[int],
    frame: ModelFrame,
    state: State,
) -> dict[int, Any]:
    built = {smooth.call.place: smooth for smooth in smooths}
    return {
        place: built[place].value(frame.values, frame.rows.kept, state)
        if place in built
        else _coded(variable, frame, state)
        for place in places
        if (variable := variables[place])
    }


def _coded(variable: Variable, frame: ModelFrame, state: State) -> Vector | Matrix:
    value = frame.values[variable.label]
    if variable.contrast:
        if isinstance(value, Factor) and value.levels == variable.suffixes:
            return value
        with blaming(variable.label, [value], frame.rows.table.index):
            return held_to(labelled(value), variable.suffixes, frame.rows.kept, state.unseen)
    if isinstance(value, Factor) or len(variable.suffixes) != (len(value.names) if isinstance(value, Matrix) else 1):
        raise DataError(f"'{variable.label}' does not have the type that it had in the fit. Check the new data.")
    return value
