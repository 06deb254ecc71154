"""The variance of each row's linear predictor."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.layout import Layout


class QuadraticForm:
    """x'Vx for every row x of a block, where V is root root', or else root partner'. It gives errors and leverages."""

    def __init__(self, root: Array, is_ill_conditioned: bool = False, partner: Array | None = None) -> None:
        self.root, self.partner = root, root if partner is None else partner
        self.is_ill_conditioned = is_ill_conditioned
        self._tables: tuple[Layout, tuple[list[Array], list[Array]]] | None = None

    @staticmethod
    def of_matrix(matrix: Array) -> Callable[[Block], Array]:
        """For a V that comes with no root."""
        by_cell = QuadraticForm(matrix, partner=np.eye(len(matrix)))
        return lambda block: (
            by_cell(block) if block.layout.pieces else np.einsum("ij,ij->j", block.project(matrix), block.dense)
        )

    def __call__(self, block: Block) -> Array:
        layout, pieces = block.layout, block.layout.pieces
        if self.is_ill_conditioned or not pieces:  # V itself would cancel away the digits of an ill-conditioned fit
            left = block.project(self.root)
            return np.einsum("ij,ij->j", left, left if self.partner is self.root else block.project(self.partner))
        if self._tables is None or self._tables[0] is not layout:
            self._tables = layout, self._by_cell(layout)
        margins, crosses = self._tables[1]
        partner = np.dot(margins[0], block.dense)
        for piece, margin in zip(pieces, margins[1:], strict=True):
            partner += block.multiplied(margin.take(block.codes[piece.group], axis=1), piece)
        result = np.einsum("ij,ij->j", partner, block.dense)
        for (a, b), cross in zip(layout.pairs, crosses, strict=True):
            result += block.multiplied(cross.take(block.pair_cells(pieces[a], pieces[b])), pieces[a], pieces[b])
        return np.maximum(result, 0) if self.partner is self.root else result

    def _by_cell(self, layout: Layout) -> tuple[list[Array], list[Array]]:
        """V between dense columns and cells, laid out as in `Products`. Terms off the diagonal count twice."""
        dense, pieces = self.root[layout.dense], layout.pieces
        left = [piece.coding @ self.root[piece.columns] for piece in pieces]
        right = left if self.partner is self.root else [piece.coding @ self.partner[piece.columns] for piece in pieces]

        def cross(a: int, b: int) -> Array:
            share_cells = pieces[a].group == pieces[b].group
            table = np.einsum("ij,ij->i", left[a], right[b]) if share_cells else left[a] @ right[b].T
            return table if a == b else 2 * table

        margins = [dense @ self.partner[layout.dense].T, *(2 * dense @ by_cell.T for by_cell in right)]
        return margins, [cross(a, b) for a, b in layout.pairs]
