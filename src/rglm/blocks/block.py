"""A run of rows, and the few products with its model matrix that fitting and inference need."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from scipy import sparse

from rglm.arrays import Array, greatest, least
from rglm.blocks.crossproducts import BATCH, cross, weighted_gram
from rglm.blocks.layout import Layout, Piece, as_dense
from rglm.blocks.products import Products

_ROW_FIELDS = ("dense", "codes", "multipliers", "y", "weights", "offset", "trials", "start", "members", "slopes")
_FEWEST_SYMMETRIC = 8  # columns from which a symmetric product repays the square roots of the weights


@dataclass(frozen=True, eq=False, slots=True)
class Block:
    """Some rows of a model. Rows run along the last axis of every array, and `None` stands for the default."""

    layout: Layout
    dense: Array
    codes: Array  # each row's cell in each group of factors
    multipliers: Array
    y: Array
    weights: Array | None = None
    offset: Array | None = None
    trials: Array | None = None  # of a binomial row, where that is not its weight
    start: Array | None = None  # a linear predictor to start from
    members: Array | None = None  # each row's group in each grouped term
    slopes: Array | None = None  # the columns of those terms, less their intercepts
    _sparse: dict[Any, Any] = field(default_factory=dict, init=False)  # views of the codes, which are slow to make

    def __len__(self) -> int:
        return int(self.dense.shape[1])

    @property
    def prior_weights(self) -> Array:
        return np.ones(len(self)) if self.weights is None else self.weights

    def times(self, beta: Array) -> Array:
        """X beta."""
        result = (beta if len(beta) == len(self.dense) else beta[self.layout.dense]).dot(self.dense)
        for piece in self.layout.pieces:
            by_cell = piece.coding @ beta[piece.columns]
            result += self.multiplied(by_cell.take(self.codes[piece.group]), piece)
        return result

    def magnitude(self, beta: Array) -> Array:
        """|X| |beta|, to which the rounding in X beta is proportional."""
        pieces = tuple(replace(piece, coding=abs(piece.coding)) for piece in self.layout.pieces)
        layout, dense, multipliers = replace(self.layout, pieces=pieces), np.abs(self.dense), np.abs(self.multipliers)
        return replace(self, layout=layout, dense=dense, multipliers=multipliers).times(np.abs(beta))

    def eta(self, beta: Array) -> Array:
        eta = self.times(beta)
        if self.offset is not None:
            eta += self.offset
        return eta

    def products(self, weights: Array | None, vector: Array, precision: type = float) -> Products:
        """X'v, and X'WX too if there are weights. Only the latter may take a lower `precision`."""
        pieces = self.layout.pieces
        if weights is None:
            by_cell = [self._tally(self.multiplied(vector, piece), piece, piece) for piece in pieces]
            return Products(self.layout, [sums[:, None] for sums in (np.dot(self.dense, vector), *by_cell)], [])
        is_large = len(self.dense) >= _FEWEST_SYMMETRIC and len(self) > BATCH
        if is_large and not pieces and (sign := _shared_sign(weights)):
            symmetric = partial(weighted_gram, self.dense, precision=precision)
            gram = symmetric(weights) if sign > 0 else -symmetric(-weights)
            return Products(self.layout, [np.column_stack([gram, np.dot(self.dense, vector)])], [])
        weighted = np.empty((len(self.dense) + 1, len(self)))
        np.multiply(self.dense, weights, out=weighted[:-1])
        weighted[-1] = vector
        margins = [cross(self.dense, weighted)]
        if not pieces:
            return Products(self.layout, margins, [])
        by_row = np.ascontiguousarray(weighted.T)
        margins += [self._indicators(piece) @ by_row for piece in pieces]
        crosses = []
        for a, b in self.layout.pairs:
            if a == b and self.layout.centres is not None and pieces[a].multiplier is None:
                crosses.append(margins[1 + a][:, 0])  # the intercept's margin is already each cell's weight
            else:
                crosses.append(self._tally(self.multiplied(weights, pieces[a], pieces[b]), pieces[a], pieces[b]))
        return Products(self.layout, margins, crosses)

    def project(self, matrix: Array) -> Array:
        """(X M)', which has a row for each column of M."""
        result = np.dot(matrix[self.layout.dense].T, self.dense)
        for piece in self.layout.pieces:
            by_cell = np.ascontiguousarray((piece.coding @ matrix[piece.columns]).T)
            result += self.multiplied(by_cell.take(self.codes[piece.group], axis=1), piece)
        return result

    def matrix(self) -> Array:
        """X', with its columns as they are stored."""
        if not self.layout.pieces:
            return self.dense
        result = np.empty((self.layout.width, len(self)))
        result[self.layout.dense] = self.dense
        for piece in self.layout.pieces:
            by_cell = np.ascontiguousarray(as_dense(piece.coding).T)
            result[piece.columns] = self.multiplied(by_cell.take(self.codes[piece.group], axis=1), piece)
        return result

    def sums_by(self, labels: Array | None, count: int, vector: Array) -> Array:
        """X'v within each of `count` labels, as a row for each. With no labels there is one row."""
        result = np.zeros((count, self.layout.width))
        if labels is None:
            result[0, self.layout.dense] = np.dot(self.dense, vector)
            for piece in self.layout.pieces:
                result[0, piece.columns] = self._tally(self.multiplied(vector, piece), piece, piece) @ piece.coding
            return result
        members = sparse.csc_array((vector, labels, np.arange(len(self) + 1)), (count, len(self)))
        result[:, self.layout.dense] = members @ self.dense.T
        for piece in self.layout.pieces:
            result[:, piece.columns] = as_dense((members @ self._indicators(piece).T) @ piece.coding)
        return result

    def take(self, rows: Array) -> Block:
        arrays: dict[str, Any] = {name: getattr(self, name) for name in _ROW_FIELDS}
        return replace(self, **{name: v.take(rows, axis=-1) for name, v in arrays.items() if v is not None})

    def joined(self, other: Block) -> Block:
        arrays: dict[str, Any] = {name: (getattr(self, name), getattr(other, name)) for name in _ROW_FIELDS}
        arrays = {name: np.concatenate(pair, axis=-1) for name, pair in arrays.items() if pair[0] is not None}
        return replace(self, **arrays)

    def sorted(self) -> Block:
        """The rows in an order that depends only on their values."""
        keys = [values for name in _ROW_FIELDS if (values := getattr(self, name)) is not None]
        return self.take(np.lexsort(np.vstack(keys)))

    def select(self, columns: Array) -> Block:
        """Some of the columns, given in rising order. Without the intercept they lose their centring."""
        layout, kept = self.layout.select(columns), np.zeros(self.layout.width, bool)
        kept[columns] = True
        rows = np.flatnonzero(kept[self.layout.dense])
        dense = self.dense.take(rows, axis=0)
        if layout.centres is None and self.layout.centres is not None:
            dense += self.layout.centres[self.layout.dense[rows], None]
        return replace(self, layout=layout, dense=dense)

    def zeroed(self, is_kept: Array) -> Block:
        """With zeros in the user's other columns."""
        layout, is_dense_kept = self.layout, is_kept[self.layout.dense, None]
        pieces = tuple(replace(piece, coding=piece.coding * is_kept[piece.columns]) for piece in layout.pieces)
        zeros = 0 if layout.centres is None else -layout.centres[layout.dense, None]
        return replace(self, layout=replace(layout, pieces=pieces), dense=np.where(is_dense_kept, self.dense, zeros))

    def with_columns(self, dense: Array, centres: Array | None = None) -> Block:
        """The same rows with other, purely numeric, columns."""
        layout = Layout(len(dense), np.arange(len(dense)), (), centres)
        return replace(self, layout=layout, dense=dense, codes=self.codes[:0], multipliers=self.multipliers[:0])

    def pair_cells(self, left: Piece, right: Piece) -> Array:
        """Each row's position in the table of two pieces' cells, which is a diagonal if they share a group."""
        if left.group == right.group:
            return self.codes[left.group]
        return self.codes[left.group] * np.int32(right.cells) + self.codes[right.group]

    def multiplied(self, values: Array, *pieces: Piece) -> Array:
        for piece in pieces:
            if piece.multiplier is not None:
                values = values * self.multipliers[piece.multiplier]
        return values

    def _tally(self, values: Array, left: Piece, right: Piece) -> Array:
        shape = (left.cells,) if left.group == right.group else (left.cells, right.cells)
        size = left.cells if left.group == right.group else left.cells * right.cells
        return np.bincount(self.pair_cells(left, right), values, size).reshape(shape)

    def _indicators(self, piece: Piece) -> Any:
        if (key := (piece.group, piece.multiplier)) not in self._sparse:
            ones, pointers = _one_entry_a_row(len(self))
            values = ones if piece.multiplier is None else self.multipliers[piece.multiplier]
            self._sparse[key] = sparse.csc_array((values, self.codes[piece.group], pointers), (piece.cells, len(self)))
        return self._sparse[key]


def _shared_sign(weights: Array) -> int:
    """0 if they have both. Those between two classes of a multinomial model are all negative."""
    return 1 if least(weights) >= 0 else -1 if greatest(weights) <= 0 else 0


@lru_cache(maxsize=4)
def _one_entry_a_row(rows: int) -> tuple[Array, Array]:
    return np.ones(rows), np.arange(rows + 1, dtype=np.int32)
