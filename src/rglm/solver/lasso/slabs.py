"""Rows in the form that multiplies many coefficient vectors at once."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.layout import Layout, Piece, as_dense

_MOST_SPELT_OUT = 24  # a factor with no more columns than this is quicker as numbers than as codes


@dataclass(frozen=True, eq=False)
class Slab:
    """Some rows of positive weight. The columns are those of `dense`, of which the first is 1, and then `coded`."""

    dense: Array  # columns by rows
    coded: Any  # rows by columns in CSC form, or None
    y: Array
    weights: Array
    offset: Array | None = None
    folds: Array | None = None

    def __len__(self) -> int:
        return len(self.y)

    @property
    def columns(self) -> Any:
        """A row for each."""
        return self.dense if self.coded is None else sparse.vstack([sparse.csr_array(self.dense), self.coded.T], "csr")

    def eta(self, beta: Array) -> Array:
        """A row for each row of `beta`."""
        eta = beta[:, : len(self.dense)] @ self.dense
        if self.coded is not None:
            eta += (self.coded @ beta[:, len(self.dense) :].T).T
        return eta if self.offset is None else eta + self.offset

    def dot(self, vectors: Array) -> Array:
        """X'v for each row of `vectors`."""
        sums = vectors @ self.dense.T
        return sums if self.coded is None else np.hstack([sums, (self.coded.T @ vectors.T).T])

    def squared(self) -> Slab:
        return replace(self, dense=self.dense**2, coded=None if self.coded is None else self.coded.power(2))

    def weights_without(self, folds: Array) -> Array:
        """The weights with each of these folds left out in turn."""
        return self.weights[None] if self.folds is None else self.weights * (self.folds != folds[:, None])

    def gram(self, weights: Array, disjoint: int) -> tuple[Array, Array]:
        """X'WX, as its rows for all but the last `disjoint` columns, which share no row, and the diagonal of those."""
        scaled = self.dense * np.sqrt(weights)
        top = scaled @ scaled.T
        if self.coded is None:
            return top, np.zeros(0)
        coded, others = self.coded, self.coded.shape[1] - disjoint
        weighted = sparse.csc_array((coded.data * weights[coded.indices], coded.indices, coded.indptr), coded.shape)
        cross = weighted.T @ self.dense.T
        top = np.hstack([top, cross.T])
        if others:
            top = np.vstack([top, np.hstack([cross[:others], (weighted[:, :others].T @ coded).toarray()])])
        return top, (coded.power(2).T @ weights)[others:]

    def take(self, rows: Array | slice) -> Slab:
        values = (None if each is None else each[rows] for each in (self.offset, self.folds))
        coded = None if self.coded is None else self.coded[rows]
        dense = self.dense[:, rows] if isinstance(rows, slice) else self.dense.take(rows, axis=1)
        return Slab(dense, coded, self.y[rows], self.weights[rows], *values)

    def select(self, columns: Array) -> Slab:
        """Some of the columns, given in rising order."""
        split = np.searchsorted(columns, len(self.dense))
        coded = self.coded[:, columns[split:] - len(self.dense)] if split < len(columns) else None
        return replace(self, dense=self.dense[columns[:split]], coded=coded)

    def joined(self, other: Slab) -> Slab:
        names = (name for name in ("dense", "y", "weights", "offset", "folds") if getattr(self, name) is not None)
        arrays: dict[str, Any] = {name: np.hstack([getattr(self, name), getattr(other, name)]) for name in names}
        coded = None if self.coded is None else sparse.vstack([self.coded, other.coded], "csc")
        return replace(self, coded=coded, **arrays)


def slab_of(block: Block, dense: Array, coded: Any, folds: Array | None) -> Slab:
    """These columns with the block's response."""
    slab = Slab(dense, coded, np.asarray(block.y, float), block.prior_weights, block.offset, folds)
    return slab if slab.weights.all() else slab.take(np.flatnonzero(slab.weights))


class Arrangement:
    """How the columns of a formula's blocks become those of slabs. Large factors stay codes, the largest last."""

    def __init__(self, layout: Layout, has_intercept: bool, is_centred: bool) -> None:
        self.spelt = [piece for piece in layout.pieces if len(piece.columns) <= _MOST_SPELT_OUT]
        self.coded = sorted((piece for piece in layout.pieces if piece not in self.spelt), key=_disjoint_columns)
        self.disjoint = _disjoint_columns(self.coded[-1]) if self.coded else 0
        columns = np.concatenate([layout.dense, *(piece.columns for piece in self.spelt + self.coded)])
        self.lacks_ones = not has_intercept
        self.order = np.append(0, columns + 1) if self.lacks_ones else columns  # the user's column for each of these
        self.centres = np.zeros(len(columns) + self.lacks_ones)
        self.restored = None if is_centred or layout.centres is None else layout.centres[layout.dense, None]
        if is_centred and layout.centres is not None:
            self.centres = layout.centres[columns]

    def __call__(self, block: Block, folds: Array | None = None) -> Slab:
        parts = [np.ones((1, len(block)))] * self.lacks_ones
        parts.append(block.dense if self.restored is None else block.dense + self.restored)
        for piece in self.spelt:
            parts.append(block.multiplied(as_dense(piece.coding).T.take(block.codes[piece.group], axis=1), piece))
        coded = [
            sparse.diags_array(block.multiplied(np.ones(len(block)), piece))
            @ sparse.csr_array(piece.coding)[block.codes[piece.group]]
            for piece in self.coded
        ]
        dense = parts[0] if len(parts) == 1 else np.vstack(parts)
        return slab_of(block, dense, sparse.hstack(coded, "csc") if coded else None, folds)


def _disjoint_columns(piece: Piece) -> int:
    """All of them if no cell is in two, as with treatment contrasts."""
    return len(piece.columns) if (piece.coding != 0).sum(axis=1).max() <= 1 else 0
