"""The groups of a random or an absorbed effect. Their levels stay codes, and never become columns."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.design.model_frame import ModelFrame
from rglm.design.plan import Plan, plan_for
from rglm.design.terms import GroupedTerm, Terms
from rglm.design.variables import Variable
from rglm.errors import DataError, LimitError
from rglm.rlang import limits
from rglm.rlang.blame import blaming
from rglm.rlang.levels import learn_levels
from rglm.rlang.state import Learner, State, each
from rglm.rlang.values import Factor, Matrix, labelled, labels_of, positions_of, taken

UNSEEN = -1  # the code of a group that the fit had no rows of


@dataclass(frozen=True, eq=False)
class Grouping:
    term: GroupedTerm
    plan: Plan  # of the columns that have an effect in each group
    levels: tuple[tuple[str, ...], ...]  # of each factor
    cells: Array | None = None  # with several factors, the combinations that occur, the last factor varying fastest

    @staticmethod
    def of(
        term: GroupedTerm,
        terms: Terms,
        variables: tuple[Variable | None, ...],
        levels: Sequence[tuple[str, ...]],
        cells: Array | None,
    ) -> Grouping:
        return Grouping(term, plan_for(terms.columns_of(term), variables, 0), tuple(levels), cells)

    @property
    def count(self) -> int:
        return len(self.levels[0] if self.cells is None else self.cells)

    @property
    def width(self) -> int:
        return self.plan.layout.width

    @cached_property
    def labels(self) -> pd.Index:
        if self.cells is None:
            return pd.Index(self.levels[0])
        places = np.unravel_index(self.cells, list(map(len, self.levels)))
        parts = (np.array(levels, object)[place] for levels, place in zip(self.levels, places, strict=True))
        return pd.Index(list(map(("_" if self.term.is_absorbed else ":").join, zip(*parts, strict=True))))

    def only(self, stays: Array) -> Grouping:
        """Without some of the groups, and without any level that only they had."""
        shape = list(map(len, self.levels))
        places = np.unravel_index(np.flatnonzero(stays) if self.cells is None else self.cells[stays], shape)
        used, codes = zip(*(np.unique(each, return_inverse=True) for each in places), strict=True)
        levels = tuple(tuple(np.array(own, object)[kept]) for own, kept in zip(self.levels, used, strict=True))
        cells = None if self.cells is None else np.ravel_multi_index(codes, list(map(len, levels)))
        return replace(self, levels=levels, cells=cells)

    def codes(self, frame: ModelFrame, is_own: bool = False) -> Array:
        """For every row of the table. In the fit's own, no label has another spelling that must be looked for."""
        cells = _cells([_factor(text, frame) for text in self.term.factors], self.levels, is_own)
        return cells if self.cells is None else pd.Index(self.cells).get_indexer(cells)

    def refuse_unseen(self, frame: ModelFrame, codes: Array) -> None:
        if (is_unseen := frame.rows.of(codes) == UNSEEN).any():
            row = frame.rows.of(np.arange(len(codes)))[is_unseen][:1]
            label = ":".join(labels_of(taken(_factor(text, frame), row))[0] for text in self.term.factors)
            remedy = "allow_new_levels=True for the average group" * (not self.term.is_absorbed)
            raise DataError(
                f"The fit never saw{', or left out,' * self.term.is_absorbed} the group '{label}' of "
                f"'{self.term.name}', in "
                f"{frame.rows.label(int(is_unseen.argmax()))}. Correct or drop such rows, or give predict "
                f"{remedy or 'new_levels=' + repr('nan')}."
            )


def learn_groupings(
    terms: Terms, variables: tuple[Variable | None, ...], frame: ModelFrame, counted: Array | None, state: State
) -> tuple[Grouping, ...]:
    """From the `counted` rows, since those of weight zero count as absent."""
    texts = list(dict.fromkeys(text for term in terms.grouped for text in term.factors))

    def levels_of(text: str) -> tuple[str, ...]:
        factor, learn = _factor(text, frame), Learner(state, ("variable", text), prefix="group ")
        with blaming(text):
            return learn_levels(learn, frame.values[text], factor, counted, limits.GROUPS)

    def grouping(term: GroupedTerm) -> Grouping:
        own, cells = [levels[text] for text in term.factors], None
        if math.prod(map(len, own)) >= 2**63:
            raise LimitError(f"'{term.name}' crosses too many levels. Make a column that names each group.")

        def present() -> Array:
            found = _cells([_factor(text, frame) for text in term.factors], own)
            return np.sort(pd.unique(found if counted is None else found[counted]))

        if len(own) > 1:
            cells = state.learn(("model", term.name, "groups"), present, np.union1d)
        return Grouping.of(term, terms, variables, own, cells)

    levels = dict(zip(texts, each(levels_of, texts), strict=True))
    return tuple(each(grouping, terms.grouped))


def _factor(text: str, frame: ModelFrame) -> Factor:
    """Numbers are labelled once, and kept in the frame."""
    if (key := f"(groups of {text})") not in frame.values:
        if isinstance(frame.values[text], Matrix):
            raise DataError(f"'{text}' has several columns, so it cannot name groups. Write a:b to combine two.")
        if isinstance(values := frame.values[text], np.ndarray) and _has_lost_digits(values):
            raise DataError(
                f"'{text}' holds floats too large to keep every digit, so different groups may have merged. Read the "
                "identifiers as text or as Int64, as read_table does."
            )
        with blaming(text):
            frame.values[key] = labelled(frame.values[text], limits.GROUPS)
    return labelled(frame.values[key])


def _has_lost_digits(values: Array) -> bool:
    return values.dtype.kind == "f" and bool(np.nanmax(np.abs(values), initial=0) > 2**53)


def _cells(factors: Sequence[Factor], levels: Sequence[tuple[str, ...]], is_own: bool = False) -> Array:
    def places(labels: tuple[str, ...], own: tuple[str, ...]) -> list[int]:
        return pd.Index(own, object).get_indexer(labels).tolist() if is_own else positions_of(labels, own)

    codes = [
        factor.codes if factor.levels == own else factor.moved(places(factor.levels, own), own).codes
        for factor, own in zip(factors, levels, strict=True)
    ]
    if len(codes) == 1:
        return codes[0]
    return np.where(np.min(codes, axis=0) < 0, UNSEEN, np.ravel_multi_index(codes, list(map(len, levels)), "clip"))
