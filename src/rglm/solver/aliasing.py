"""Which columns the rows can tell apart, and a well-conditioned basis for those that they can."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import linalg

from rglm.arrays import EPS, Array, least
from rglm.blocks.block import Block
from rglm.blocks.layout import Layout
from rglm.blocks.source import Source, add_each
from rglm.errors import DataError
from rglm.solver.algebra import cholesky, is_accurate, root_by_qr

R_TOLERANCE = 1e-11  # R drops a column whose residual on earlier ones is under this share of its length
_NOMINATION = 1e-7  # X'WX sees only squares, so a pivot under this is settled on the rows
_RIDGE = 1e-12  # carries Cholesky past an aliased column, and leaves a tiny pivot there
_CANCELLED = 1e-8  # a sum under this share of its terms is zero
_NEGLIGIBLE_PART = 1e-10  # of the sum that reproduces an aliased column
_BELOW_NOISE = 1e-4  # the noise is a generous bound, and typical rounding is under this share of it
_LEAST_NOISE = 1e-150  # it is divided by, and its square must not underflow


@dataclass(frozen=True, eq=False)
class NullSpace:
    """Directions of beta that change no row's linear predictor: one for each column that was dropped."""

    columns: Array
    directions: Array
    noise: Array  # for each direction, the most that rounding could make of a row's product with it

    @cached_property
    def blend(self) -> Array:
        """One generic direction tests a row against all of them at once."""
        return self.directions @ (np.random.default_rng(0).uniform(1, 2, len(self.noise)) / self.noise)

    def moves_rows(self, block: Block) -> Array:
        """Which rows the data cannot estimate."""
        return np.abs(block.times(self.blend)) > 2 * np.sqrt(len(self.noise))

    def loadings(self, functions: Array) -> Array:
        """How linear functions of beta move along each direction, with rounding set to zero."""
        loadings = functions @ self.directions
        return np.where(np.abs(loadings) > _CANCELLED * (np.abs(functions) @ np.abs(self.directions)), loadings, 0)

    def row_loadings(self, block: Block) -> Array:
        """The same for rows of the model matrix."""
        loadings = block.project(self.directions).T
        return np.where(np.abs(loadings) > _BELOW_NOISE * self.noise, loadings, 0)

    def beyond(self, other: NullSpace | None) -> NullSpace | None:
        """The directions that a larger set of rows, whose null space is the other, can tell apart."""
        kept = ~np.isin(self.columns, other.columns if other else [])
        return NullSpace(self.columns[kept], self.directions[:, kept], self.noise[kept]) if kept.any() else None


@dataclass(frozen=True, eq=False)
class Basis:
    """The columns that the solver works on. With a `root` they are made orthonormal first, which is the slow route."""

    layout: Layout
    kept: Array
    null: NullSpace | None = None
    root: Array | None = None

    @property
    def is_plain(self) -> bool:
        return self.null is None and self.root is None

    def view(self, block: Block) -> Block:
        if self.root is not None:
            rows = block.matrix()[self.kept]
            return block.with_columns(linalg.solve_triangular(self.root, rows, trans="T", check_finite=False))
        return block if self.null is None else block.select(self.kept)

    def of(self, source: Source) -> Source:
        return source if self.is_plain else source.map(self.view, keep=False)

    def lift(self, values: Array) -> Array:
        """From coefficients on this basis to beta."""
        if self.is_plain:
            return values
        beta = np.zeros((self.layout.width, *values.shape[1:]))
        beta[self.kept] = (
            values if self.root is None else linalg.solve_triangular(self.root, values, check_finite=False)
        )
        return beta

    def lower(self, beta: Array) -> Array:
        """The coefficients on this basis that give the rows the same linear predictor as beta, or as its columns."""
        kept = (beta - self.null.directions @ beta[self.null.columns] if self.null else beta)[self.kept]
        return kept if self.root is None else self.root @ kept


def is_plainly_sound(layout: Layout, gram: Array, root: Array | None) -> bool:
    """The quick test that nearly every fit passes: no column comes close to being aliased."""
    if root is None or not is_accurate(gram, root):
        return False
    return least(root.diagonal() - 100 * R_TOLERANCE * _uncentred_lengths(layout, gram)) > 0


def check_no_overflow(gram: Array) -> None:
    if not np.isfinite(gram).all():
        raise DataError("Products of the columns overflow. Rescale those with very large values.")


def find_basis(source: Source, whole: Array | None = None) -> Basis:
    """Go from left to right, as R does, and drop each column that the earlier ones reproduce.

    If something was already taken out of the columns, `whole` has their lengths before that.
    """
    products = source.reduce(lambda block: block.products(block.prior_weights, block.y))
    layout, gram = products.layout, products.gram()
    check_no_overflow(gram)
    lengths = _Lengths(np.sqrt(gram.diagonal()), _uncentred_lengths(layout, gram) if whole is None else whole)
    kept, directions, residuals, root = _by_cholesky(source, gram, lengths) or _by_qr(source, lengths)
    dropped = np.setdiff1d(np.arange(layout.width), kept)
    if not len(dropped):
        return Basis(layout, kept, None, root)
    sizes = np.abs(directions) * lengths.stored[:, None]
    is_rounding = sizes < _NEGLIGIBLE_PART * sizes.sum(axis=0)
    is_rounding[dropped, np.arange(len(dropped))] = False
    weight = source.reduce(lambda block: float(block.prior_weights.sum())) or 1
    errors = lengths.rounding(directions) + residuals + (sizes * is_rounding).sum(axis=0)
    noise = 100 * errors / np.sqrt(weight)
    null = NullSpace(dropped, np.where(is_rounding, 0, directions), np.maximum(noise, _LEAST_NOISE))
    return Basis(layout, kept, null, root if len(kept) else None)


class _Found(NamedTuple):
    kept: Array
    directions: Array
    residuals: Array  # the length of what each direction leaves of its dropped column
    root: Array | None = None


@dataclass(frozen=True)
class _Lengths:
    stored: Array
    uncentred: Array

    def rounding(self, directions: Array) -> Array:
        """In the sum that reproduces a column. It is what hides `end - start` from R."""
        return EPS * np.maximum(50 * self.stored, self.uncentred) @ np.abs(directions)

    def threshold(self, directions: Array, columns: Array | int) -> Array:
        return np.maximum(R_TOLERANCE * self.uncentred[columns], self.rounding(directions))


def _uncentred_lengths(layout: Layout, gram: Array) -> Array:
    if layout.centres is None:
        return np.sqrt(gram.diagonal())
    return np.sqrt(np.abs(gram.diagonal() + layout.centres * (2 * gram[0] + layout.centres * gram[0, 0])))


def _by_cholesky(source: Source, gram: Array, lengths: _Lengths) -> _Found | None:
    """Settles exact aliasing in an otherwise well-conditioned design, with no dense dummies."""
    width = len(gram)
    present = np.flatnonzero(lengths.stored > 0)
    if not len(present):
        return _Found(present, np.eye(width), np.zeros(width))
    scale = lengths.stored[present]
    ridged = cholesky(gram[np.ix_(present, present)] / np.outer(scale, scale) + _RIDGE * np.eye(len(present)))
    if ridged is None:
        return None
    pivots = ridged.diagonal()
    kept = present[(pivots**2 > _NOMINATION) & (pivots * scale > 100 * R_TOLERANCE * lengths.uncentred[present])]
    root = cholesky(gram[np.ix_(kept, kept)]) if len(kept) else None
    if root is None or not is_accurate(gram[np.ix_(kept, kept)], root):
        return None

    dropped = np.setdiff1d(np.arange(width), kept)
    directions = np.eye(width)[:, dropped]
    doubtful = np.flatnonzero(np.isin(dropped, present))
    residuals = np.zeros(len(dropped))
    if not len(doubtful):
        return _Found(kept, directions, residuals)

    def subtract_earlier(products: Array) -> Array:
        """Regress on the earlier kept columns, and return the sums of squares that they explain."""
        effects = linalg.solve_triangular(root, products[kept], trans="T") * (kept[:, None] < dropped[doubtful])
        directions[np.ix_(kept, doubtful)] -= linalg.solve_triangular(root, effects)
        return (effects**2).sum(axis=0)

    def residual_sums(block: Block) -> tuple[Array, Array]:
        squares, products = [], []
        for residual in map(block.times, directions[:, doubtful].T):
            squares.append(np.dot(block.prior_weights, residual**2))
            products.append(block.products(None, block.prior_weights * residual).vector())
        return np.array(squares), np.column_stack(products)

    subtract_earlier(gram[:, dropped[doubtful]])
    squares, products = source.reduce(residual_sums, add_each)
    residuals[doubtful] = np.sqrt(np.maximum(squares - subtract_earlier(products), 0))
    return _Found(kept, directions, residuals) if (residuals <= lengths.threshold(directions, dropped)).all() else None


def _by_qr(source: Source, lengths: _Lengths) -> _Found:
    root = root_by_qr(source, lambda block: block.prior_weights)
    width = len(root)
    kept: list[int] = []
    directions, residuals = [], []
    for column in range(width):
        rank, direction = len(kept), np.zeros(width)
        direction[column] = 1
        if kept:
            direction[kept] = -linalg.solve_triangular(root[:rank, :rank], root[:rank, rank])
        if abs(root[rank, rank]) > lengths.threshold(direction, column):
            kept.append(column)
        else:
            directions.append(direction)
            residuals.append(abs(root[rank, rank]))
            root = linalg.qr_delete(np.eye(width), root, rank, which="col")[1]
    return _Found(
        np.array(kept, int), np.array(directions).reshape(-1, width).T, np.array(residuals), root[: len(kept)]
    )
