"""The model matrix of some rows, as they are or with a column changed, and its derivative in a column."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.layout import Layout
from rglm.design.design import Design
from rglm.design.encoder import Encoder
from rglm.errors import ArgumentError, DataError
from rglm.inference.effects.settings import Column, column_of, rows_at, transformed_columns
from rglm.model.model import Model
from rglm.remembered import remembered
from rglm.rlang.syntax import Name, names_in
from rglm.rlang.values import numbers, taken

Blend = list[tuple[Block, Array]]  # row by row, the sum of some blocks' rows, each times its multiplier
_STEP = 1e-4  # of a column's size or spread; a central difference then errs by about 1e-9, by either cause
_FAINT = 1e-6  # in place of the error of a coefficient that has none, so that its column is still seen to move
_JUMP = 30  # a change so many times that on the other side is a step, and no slope


@dataclass(frozen=True, eq=False)
class Scenarios:
    model: Model
    design: Design
    layout: Layout
    columns: Mapping[str, Column]
    count: int
    shared: dict[Any, Any] = field(default_factory=dict)  # what several quantities need of the rows as they are

    @remembered
    def _as_they_are(self) -> Encoder:
        return self._encoder({})

    @remembered
    def spans(self) -> list[slice]:
        return self._as_they_are.spans()

    def observed(self, span: slice) -> Block:
        if span.start not in self.shared:
            self.shared[span.start] = self._as_they_are.block(span, self.layout)
        return self.shared[span.start]

    def changed(self, changes: Mapping[str, Column]) -> Callable[[slice], Block]:
        """A single value goes to every row."""
        if not changes:
            return self.observed
        everywhere = np.zeros(self.count, np.intp)
        filled = {
            name: value if len(value) == self.count else taken(value, everywhere) for name, value in changes.items()
        }
        return partial(self._encoder(filled).block, layout=self.layout)

    def _encoder(self, changes: Mapping[str, Column]) -> Encoder:
        table = rows_at(self.count, {**self.columns, **changes})
        encoder = self.design.encode(table, None, "new")
        if len(encoder.rows) < self.count:
            where = "".join(encoder.undefined[:1]).partition(". Such")[0].partition(", where ")
            term = where[0].partition(" is not defined")[0] or "A term"
            raise DataError(f"{term} is not defined where {where[2] or 'it is needed'}. Choose other values.")
        return encoder

    def slope(self, name: str) -> Callable[[slice], Blend]:
        """At a step, such as that of `x > 30`, it is taken on the side that has none."""
        if self.design.type_of(name).kind not in ("numeric", "dates") or self.model.predictors[name].is_factor:
            raise ArgumentError(f"'{name}' is a factor in this model, so it has no slope. Compare its levels.")
        if (place := self._plain_column(name)) is not None:
            return partial(self._unit_column, place)
        values, steps = self._with_steps(name)
        above, below = (self.changed({name: values + side * steps}) for side in (1, -1))
        # A generic direction sees a step in any column, whatever its coefficient.
        errors = np.nan_to_num(self.model.errors_by_column, nan=0, posinf=0)
        probe = np.random.default_rng(0).uniform(1, 2, len(errors)) * np.where(errors > 0, errors, _FAINT)

        def of_span(span: slice) -> Blend:
            blocks = above(span), self.observed(span), below(span)
            heights = [block.times(probe) + (0 if block.offset is None else block.offset) for block in blocks]
            rise, fall = np.abs(np.diff(heights, axis=0))
            forward = np.where(rise > _JUMP * fall, 0, np.where(fall > _JUMP * rise, 1, 0.5))
            moves = forward * rise + (1 - forward) * fall != 0  # between steps it is 0, with no rounding left over
            multipliers = moves * np.array([forward, 1 - 2 * forward, forward - 1]) / steps[span]
            return list(zip(blocks, multipliers, strict=True))

        return of_span

    def trend(self, text: str) -> Callable[[slice], Blend]:
        """The slope in a column or, by the chain rule, in a variable that is made of one, such as `log(x)`."""
        slope = self.slope(name := column_of(self.model, text))
        if name == text:
            return slope
        (values, steps), node = self._with_steps(name), transformed_columns(self.model)[text]
        tables = (rows_at(self.count, {name: values + side * steps}) for side in (1, -1))
        above, below = (numbers(self.design.scope(table, "new").variables([node])[0]) for table in tables)
        if not (rates := (above - below) / (2 * steps)).all():
            raise ArgumentError(f"'{text}' does not change with {name} here. Choose another value with at=.")
        return lambda span: [(block, multiplier / rates[span]) for block, multiplier in slope(span)]

    def _with_steps(self, name: str) -> tuple[Array, Array]:
        values, spread = numbers(self.columns[name]), (self.model.predictors[name].spread or [0])[0] or 1
        return values, values + _STEP * np.clip(np.abs(values), _STEP * spread, spread) - values

    def _plain_column(self, name: str) -> int | None:
        """Its place, if the column is a term by itself and appears nowhere else."""
        terms = self.design.terms
        users = [node for node in self.design.recipe.predictors if name in names_in(node)]
        in_groups = {terms.variables[place] for each in terms.grouped for term in each.terms for place in term}
        if len(users) != 1 or not isinstance(users[0], Name) or users[0] in in_groups:
            return None
        holding = [term for term, members in enumerate(terms.members) if users[0].text in members]
        is_alone = len(holding) == 1 and len(terms.members[holding[0]]) == 1
        return int(np.flatnonzero(self.design.assign == holding[0])[0]) if is_alone else None

    def _unit_column(self, place: int, span: slice) -> Blend:
        ones = np.ones(span.stop - span.start)
        layout, none = Layout(self.layout.width, np.array([place])), np.zeros((0, len(ones)))
        return [(Block(layout, ones[None], none, none, ones), ones)]


def summed(blend: Blend, groups: Array | None, count: int, weights: Array | float) -> Array:
    """For each group, the weighted sum of its rows."""
    return np.sum([block.sums_by(groups, count, weights * multiplier) for block, multiplier in blend], axis=0)


def summed_by_effect(blend: Blend, groups: Array | None, count: int, weights: Array, sizes: Sequence[int]) -> Array:
    """The same for the dummies of absorbed factors, which have these numbers of levels."""
    sums = [np.zeros(count * size) for size in sizes]
    for block, multiplier in blend:
        for own, size, codes in zip(sums, sizes, () if block.members is None else block.members, strict=False):
            own += np.bincount(codes if groups is None else groups * size + codes, weights * multiplier, len(own))
    return np.hstack([np.zeros((count, 0)), *(own.reshape(count, -1) for own in sums)])
