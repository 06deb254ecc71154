"""The limits of coefficients and predictions when some rows are separated."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.source import Source
from rglm.solver.algebra import inverse_of, stack_triangles, triangle
from rglm.solver.aliasing import NullSpace
from rglm.solver.cone import is_positive_throughout, unit_rows
from rglm.solver.separation import Separation

# The rows nearest the separating plane shape the cone, and keeping only those bounds the fit's size.
_MOST_CONSTRAINTS = 20_000


@dataclass(frozen=True, eq=False)
class Divergence:
    """The cone of directions along which the likelihood approaches its supremum.

    It lies in the null space of the unseparated rows. A linear function of theta that ignores that space is
    finite. One with the same sign all through the cone is infinite, and any other has no limit.
    """

    separation: Separation
    null: NullSpace
    whitening: Array
    constraints: Array
    inside: Array

    def of_functions(self, functions: Array) -> Array:
        """0, inf, -inf or NaN for each linear function of theta: what to add to its finite part."""
        loadings = self.null.loadings(functions)
        limits, moves = np.zeros(len(functions)), loadings.any(axis=1)
        limits[moves] = self._limits(loadings[moves])
        return limits

    def of_new_rows(self, block: Block) -> Array:
        limits, moves = np.zeros(len(block)), np.flatnonzero(self.null.moves_rows(block))
        limits[moves] = self._limits(_loadings(self.null, block.take(moves)))
        return limits

    def of_fitted_rows(self, block: Block) -> Array:
        sides = self.separation.sides(block)
        return np.where(sides == 0, 0, np.copysign(np.inf, sides))

    def _limits(self, loadings: Array) -> Array:
        functions = loadings @ self.whitening
        signs = np.sign(functions @ self.inside)
        is_definite = (signs != 0) & is_positive_throughout(functions * signs[:, None], self.constraints)
        return np.where(is_definite, np.copysign(np.inf, signs), np.nan)


def describe_divergence(source: Source, separation: Separation, null: NullSpace) -> Divergence:
    def signed_loadings(block: Block) -> Array:
        sides = separation.sides(block)
        separated = np.flatnonzero(sides)
        return _loadings(null, block.take(separated)) * sides[separated, None]

    root = source.reduce(lambda block: triangle(signed_loadings(block)), stack_triangles)
    whitening, inside = inverse_of(root), root @ separation.lifted[null.columns]
    fingerprint = np.random.default_rng(0).normal(size=len(inside))

    def tightest(constraints: Array) -> Array:
        distinct = constraints[np.unique((constraints @ fingerprint).round(12), return_index=True)[1]]
        return distinct[np.argsort(distinct @ inside, kind="stable")[:_MOST_CONSTRAINTS]]

    constraints = source.reduce(
        lambda block: tightest(unit_rows(signed_loadings(block) @ whitening)),
        lambda left, right: tightest(np.vstack([left, right])),
    )
    return Divergence(separation, null, whitening, constraints, inside)


def _loadings(null: NullSpace, block: Block) -> Array:
    loadings = block.project(null.directions).T
    return np.where(np.abs(loadings) > 1e-4 * null.noise, loadings, 0)
