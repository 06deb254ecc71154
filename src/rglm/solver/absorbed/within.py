"""The columns less their regression on the groups, which alone inform the coefficients (Frisch and Waugh 1933)."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from rglm.arrays import EPS, Array
from rglm.blocks.block import Block
from rglm.blocks.source import Source
from rglm.solver.absorbed.cells import Cells
from rglm.solver.absorbed.elimination import Elimination
from rglm.solver.absorbed.structure import Structure
from rglm.solver.algebra import Weights, accurate_root, cholesky, inverse_of, is_accurate
from rglm.solver.aliasing import R_TOLERANCE, NullSpace, check_no_overflow, find_basis

TIGHT = 1e-7  # the accuracy of a solve that is refined once, and so has its square
_SETTLED = 1e-6  # the share of a column's own squares that the last round may still remove
_CLEARLY_APART = 10  # the same, at which the error of one solve cannot pass for what is left of a column
_ROUNDING = 1e-15  # of a column's length before the groups were taken out
_MOST_ROUNDS = 8
_SLAB = 4096  # rows whose products stay in the cache
_FEW_ENTRIES = 20_000  # below this, making a sparse matrix costs more than a tally for each column


class Groups(NamedTuple):
    """All that a pass needs to know of the structure."""

    starts: Array
    merges: bool

    @staticmethod
    def of(structure: Structure) -> Groups:
        return Groups(structure.starts, structure.merges)

    def times(self, block: Block, effects: Array) -> Array:
        """D times some effects."""
        assert block.members is not None
        first, *others = (effects[a:].take(codes, axis=0) for a, codes in zip(self.starts, block.members, strict=False))
        for each in others:
            first += each
        return first

    def sums(self, block: Block, weights: Array, columns: Array | None = None) -> Array:
        """D'w, or D'WX."""
        assert block.members is not None
        factors = list(zip(block.members, np.diff(self.starts), strict=True))
        if columns is None:
            return np.concatenate([np.bincount(codes, weights, count) for codes, count in factors])
        if columns.size < _FEW_ENTRIES:
            return np.reshape([self.sums(block, weights * each) for each in columns], (len(columns), self.starts[-1])).T
        by_row, pointers = np.ascontiguousarray(columns.T), np.arange(len(block) + 1)
        return np.vstack([sparse.csc_array((weights, c, pointers), (n, len(block))) @ by_row for c, n in factors])

    def within(self, regression: Array, block: Block) -> Block:
        """The rows, with their columns less a regression on the groups."""
        fitted = self.times(block, regression)
        return block.with_columns(np.subtract(block.matrix().T, fitted, out=fitted).T)


@dataclass(eq=False)
class Curvature:
    """The sums that make up [X D]'W[X D]."""

    gram: Array
    margins: Array  # D'WX
    diagonal: Array | None  # of D'WD, unless that is already known
    cells: Cells | None

    @staticmethod
    def of(groups: Groups, block: Block, weights: Array, is_known: bool = False) -> Curvature:
        columns, is_crossed = block.matrix(), len(groups.starts) > 2
        slabs = [slice(first, first + _SLAB) for first in range(0, max(len(block), 1), _SLAB)]
        return Curvature(
            np.sum([np.dot(columns[:, slab] * weights[slab], columns[:, slab].T) for slab in slabs], axis=0),
            groups.sums(block, weights, columns),
            None if is_known else groups.sums(block, weights),
            Cells.of(block, weights[None], groups.merges) if is_crossed and not is_known else None,
        )

    def __add__(self, other: Curvature) -> Curvature:
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Curvature(*(None if mine is None else mine + theirs for mine, theirs in pairs))  # type: ignore[arg-type]

    def elimination(self, structure: Structure) -> Elimination:
        assert self.diagonal is not None
        return Elimination(structure, self.diagonal, self.cells.values[0] if self.cells else None)


@dataclass(frozen=True, eq=False)
class Within:
    elimination: Elimination
    regression: Array  # of each column on the groups
    whitening: Array  # makes the columns that are left orthonormal, and has zeros for those that are aliased
    null: NullSpace | None

    @property
    def unwhitening(self) -> Array:
        """From the orthonormal columns back to all of those that are left."""
        back, is_kept = np.zeros(self.whitening.shape[::-1]), self.whitening.any(axis=1)
        back[:, is_kept] = np.linalg.inv(self.whitening[is_kept])
        if self.null:
            back[:, self.null.columns] = -back @ self.null.directions
        return back


def partial_out(
    source: Source, structure: Structure, weights: Weights, start: Array | None = None, is_final: bool = True
) -> Within:
    """Each round works on what the last one left in the rows, so a large mean or a trend costs no digits.

    One that is not final stops as soon as it is clear that no column is aliased.
    """
    groups, regression, elimination = Groups.of(structure), start, None

    def sums(regression: Array | None, is_known: bool, block: Block) -> Curvature:
        rows = block if regression is None else groups.within(regression, block)
        return Curvature.of(groups, rows, weights(block), is_known)

    for _ in range(_MOST_ROUNDS):
        found = source.reduce(partial(sums, regression, elimination is not None))
        check_no_overflow(found.gram)
        if elimination is None:
            elimination, lengths = found.elimination(structure), np.sqrt(found.gram.diagonal())
        change = elimination.solve(found.margins, TIGHT)
        regression, explained = change if regression is None else regression + change, change.T @ found.margins
        if not len(gram := found.gram - explained):
            return Within(elimination, regression, gram, None)
        root = cholesky(gram)
        if root is not None and is_accurate(gram, root) and (root.diagonal() > 100 * R_TOLERANCE * lengths).all():
            if (explained.diagonal() <= (_SETTLED if is_final else _CLEARLY_APART) * root.diagonal() ** 2).all():
                return Within(elimination, regression, inverse_of(root), None)
        elif (explained.diagonal() <= (_ROUNDING * lengths) ** 2).all():
            break
    assert elimination
    assert regression is not None

    def left(block: Block) -> Block:
        return replace(groups.within(regression, block), weights=weights(block))

    return Within(elimination, regression, *_told_apart(source.map(left, False), found.gram.diagonal() ** 0.5, lengths))


def _told_apart(source: Source, left: Array, lengths: Array) -> tuple[Array, NullSpace | None]:
    """R's rule for aliasing, as if the groups' dummies came first. `left` is what they leave of each length."""
    varies = left > R_TOLERANCE * lengths
    source = source.map(lambda block: replace(block, dense=block.dense * varies[:, None]), keep=False)
    basis = find_basis(source, lengths)
    whitening = np.zeros((len(lengths), len(basis.kept)))
    if len(basis.kept):
        kept = source.map(lambda block: block.select(basis.kept), keep=False)
        root = accurate_root(kept, prior_weights) if basis.root is None else basis.root
        whitening[basis.kept] = inverse_of(root)
    if (null := basis.null) is None:
        return whitening, None
    sizes = np.abs(null.directions)
    is_rounding = sizes * left[:, None] < 100 * EPS * lengths @ sizes
    is_rounding[null.columns, np.arange(len(null.columns))] = False
    weight = source.reduce(lambda block: float(block.prior_weights.sum()))
    noise = null.noise + 10 * R_TOLERANCE * lengths @ sizes / np.sqrt(weight)
    return whitening, NullSpace(null.columns, np.where(is_rounding, 0, null.directions), noise)


def prior_weights(block: Block) -> Array:
    return block.prior_weights
