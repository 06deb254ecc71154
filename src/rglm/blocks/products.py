"""X'WX and X'v for some rows, in a form that adds up and does not grow with their number."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rglm.arrays import Array
from rglm.blocks.layout import Layout, as_dense


@dataclass(slots=True)
class Products:
    """Sums by cell. The factors' coding is applied once, to the total, and not to each row or block.

    `margins` holds, for the dense columns and then for each piece, their products with every weighted dense
    column and lastly with v. `crosses` holds the weight in each pair of cells, for each pair of pieces.
    """

    layout: Layout
    margins: list[Array]
    crosses: list[Array]

    def __add__(self, other: Products) -> Products:
        margins = [mine + theirs for mine, theirs in zip(self.margins, other.margins, strict=True)]
        crosses = [mine + theirs for mine, theirs in zip(self.crosses, other.crosses, strict=True)]
        return Products(self.layout, margins, crosses)

    def vector(self) -> Array:
        """X'v."""
        layout = self.layout
        if not layout.pieces:
            return self.margins[0][:, -1]
        result = np.empty(layout.width)
        result[layout.dense] = self.margins[0][:, -1]
        for piece, margin in zip(layout.pieces, self.margins[1:], strict=True):
            result[piece.columns] = piece.coding.T @ margin[:, -1]
        return result

    def gram(self) -> Array:
        """X'WX."""
        layout = self.layout
        if not layout.pieces:
            return self.margins[0][:, :-1]
        gram = np.empty((layout.width, layout.width))

        def place(rows: Array, columns: Array, values: Array) -> None:
            gram[rows[:, None], columns] = values
            gram[columns[:, None], rows] = values.T

        place(layout.dense, layout.dense, self.margins[0][:, :-1])
        for piece, margin in zip(layout.pieces, self.margins[1:], strict=True):
            place(piece.columns, layout.dense, piece.coding.T @ margin[:, :-1])
        for (a, b), cross in zip(layout.pairs, self.crosses, strict=True):
            left, right = layout.pieces[a], layout.pieces[b]
            weighted = right.coding * cross[:, None] if left.group == right.group else cross @ right.coding
            place(left.columns, right.columns, as_dense(left.coding.T @ weighted))
        return gram
