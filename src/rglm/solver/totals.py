"""Counts and sums of the response, which do not depend on the model."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rglm.blocks.block import Block
from rglm.blocks.source import Source, add_each


class Totals(NamedTuple):
    rows: int  # with positive weight
    weightless: int
    weight: float
    response: float  # weighted

    @property
    def mean(self) -> float:
        return self.response / self.weight


def count(source: Source) -> Totals:
    def of_block(block: Block) -> tuple[int, int, float, float]:
        if block.weights is None:
            return len(block), 0, float(len(block)), float(block.y.sum())
        rows = int(np.count_nonzero(block.weights))
        return rows, len(block) - rows, float(block.weights.sum()), float(np.dot(block.y, block.weights).sum())

    return Totals(*source.reduce(of_block, add_each))


def without_weightless(block: Block) -> Block:
    """Rows of weight zero count as absent."""
    return block if block.weights is None or block.weights.all() else block.take(np.flatnonzero(block.weights))
