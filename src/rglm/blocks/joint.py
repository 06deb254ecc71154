"""One vector of coefficients for several linear predictors, which share the columns of a block."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.layout import Layout


@dataclass(frozen=True, eq=False)
class LinearPredictor:
    part: int | None  # of the formula. A constant has none, and one coefficient
    columns: Array  # of the model matrix, in rising order
    places: Array  # of their coefficients
    offsets: Array  # columns whose coefficient is 1. The first part's offset is the block's own


class PlacedLayout(Layout):
    """The columns of one predictor, among the coefficients of all."""


@dataclass(frozen=True, eq=False)
class JointLayout(Layout):
    """With several intercepts, the user's coefficients are a general linear function of beta."""

    predictors: tuple[LinearPredictor, ...] = ()
    to_user: Array = field(default_factory=lambda: np.eye(0))
    from_user: Array = field(default_factory=lambda: np.eye(0))

    @staticmethod
    def of(layout: Layout, predictors: tuple[LinearPredictor, ...], has_thresholds: bool) -> JointLayout:
        """Thresholds take the place of the first predictor's intercept, which is then subtracted from each."""
        width = sum(len(each.places) for each in predictors)
        shifts, identity, swap = np.zeros((width, width)), np.eye(width), np.eye(width)
        for each in predictors:
            if len(each.columns) and (centres := layout.select(each.columns).centres) is not None:
                shifts[each.places[0], each.places] = centres
        to_user, from_user = identity - shifts, identity + shifts
        if has_thresholds:
            swap[[each.places[0] for each in predictors], predictors[0].places[0]] = -1
            to_user, from_user = swap @ to_user, from_user @ swap
        return JointLayout(width, np.arange(width), (), None, predictors, to_user, from_user)

    def uncentre(self, beta: Array) -> Array:
        return self.to_user @ beta

    def centre(self, coefficients: Array) -> Array:
        return self.from_user @ coefficients

    def stored_rows(self, rows: Array) -> Array:
        return rows @ self.to_user

    def blocks(self, block: Block) -> list[Block]:
        """The same rows for each predictor, as blocks that multiply the whole of beta."""
        selected: dict[int | None, Block] = {}
        for each in self.predictors:
            if each.part not in selected:
                selected[each.part] = _selected(block, each)
        return [
            replace(selected[e.part], layout=_placed(selected[e.part].layout, e, self.width)) for e in self.predictors
        ]


_CONSTANT = Layout(1, np.arange(1))


def _selected(block: Block, predictor: LinearPredictor) -> Block:
    if predictor.part is None:
        return replace(block, layout=_CONSTANT, dense=np.ones((1, len(block))), offset=None)
    own = block if len(predictor.columns) == block.layout.width else block.select(predictor.columns)
    if predictor.part == 0:
        return own
    count = len(predictor.offsets)
    return replace(own, offset=block.select(predictor.offsets).times(np.ones(count)) if count else None)


@lru_cache(maxsize=64)
def _placed(layout: Layout, predictor: LinearPredictor, width: int) -> Layout:
    pieces = tuple(replace(piece, columns=predictor.places[piece.columns]) for piece in layout.pieces)
    return PlacedLayout(width, predictor.places[layout.dense], pieces)
