"""Rows that are alike in every factor and in the response count as one row, with their number as its weight."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rglm.blocks.block import Block
from rglm.blocks.layout import Layout
from rglm.blocks.source import Source

_MOST_CELLS = 2**16


def condensed(source: Source, layout: Layout, has_intercept: bool, rows: int) -> Block | None:
    """One block with the same likelihood, start and steps, if the model has only factors and that saves work."""
    if rows < 20_000 or len(layout.dense) > has_intercept or any(p.multiplier is not None for p in layout.pieces):
        return None
    if source.reduce(lambda block: block.members is not None, max):
        return None
    cells = {piece.group: piece.cells for piece in layout.pieces}
    shape = [cells[group] for group in sorted(cells)]
    size = np.prod(shape, dtype=float)
    if size > _MOST_CELLS:
        return None
    values = int(source.reduce(_count_of_values, max))
    if size * values > min(_MOST_CELLS, rows // 4):
        return None

    def tally(block: Block) -> np.ndarray:
        cell = block.y.astype(np.intp)
        for codes, levels in zip(block.codes, shape, strict=True):
            cell = cell * levels + codes
        return np.bincount(cell, minlength=int(size) * values)

    counts = source.reduce(tally)
    occupied = np.flatnonzero(counts)
    y, *codes = np.unravel_index(occupied, [values, *shape])
    ones = np.ones((1, len(occupied)))
    block = Block(layout, ones[: len(layout.dense)], np.array(codes, np.int32).reshape(-1, len(y)), ones[:0], 1.0 * y)
    return replace(block, weights=1.0 * counts[occupied], trials=ones[0])


def _count_of_values(block: Block) -> float:
    """How many values the response can take, if it is a small count and nothing else sets rows apart."""
    y = block.y
    if any(extra is not None for extra in (block.weights, block.offset, block.trials, block.start)):
        return _MOST_CELLS + 1
    is_count = y.min(initial=0) >= 0 and np.array_equal(y, np.rint(y))
    return y.max(initial=0) + 1 if is_count else _MOST_CELLS + 1
