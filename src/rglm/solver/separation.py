"""Finding the rows that can be fitted perfectly, by sending coefficients to infinity at no cost to the others."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import linalg

from rglm.arrays import EPS, Array
from rglm.blocks.block import Block
from rglm.blocks.source import Source, add_each
from rglm.families.family import Family
from rglm.families.working import limit_side, working
from rglm.solver.algebra import accurate_root, gram_of
from rglm.solver.aliasing import Basis, find_basis
from rglm.solver.cone import nearest_in_cone, unit_rows

Sides = Callable[[Block], Array]  # 1 or -1 for each row that may go to that infinity, and 0 for one that must stay
_MOST_PASSES = 500


@dataclass(frozen=True, eq=False)
class Separation:
    """A direction, on the solver's basis, that moves every separated row towards its response and no other row."""

    basis: Basis
    direction: Array
    sides_on_basis: Sides

    @property
    def lifted(self) -> Array:
        return self.basis.lift(self.direction)

    def sides(self, block: Block) -> Array:
        return self.sides_on_basis(self.basis.view(block))


@dataclass(frozen=True, eq=False)
class Suspects:
    """The rows that the iteration has been pushing to their limit."""

    family: Family
    theta: Array
    step: Array | None

    def __call__(self, block: Block) -> Array:
        rows = working(self.family, block.y, block.eta(self.theta))
        is_moving = False if self.step is None else block.times(self.step) * rows.weight / rows.score > 0.01
        return limit_side(self.family, block.y) * (is_moving | (np.abs(block.y - rows.mu) < 1e-4))


def find_separation(
    source: Source, family: Family, basis: Basis, suspects: Suspects | None = None
) -> Separation | None:
    """Separate as many as possible of the suspects, which keep the search small, or else of all rows."""
    allowed = suspects or (lambda block: limit_side(family, block.y))
    rows = basis.of(source).map(lambda block: replace(block, weights=None), keep=False)
    fixed = find_basis(rows.map(lambda block: block.take(np.flatnonzero(allowed(block) == 0)), keep=False))
    if fixed.null is None:
        return None
    tolerance = 1e-8
    if basis.root is not None:
        tolerance = max(tolerance, 100 * EPS * float(np.linalg.cond(unit_rows(basis.root.T))))
    if suspects:
        # The iteration's own course is mostly the answer, and it is immune to the spread of the rows' scales.
        for course in (suspects.theta, *([] if suspects.step is None else [suspects.step])):
            direction = fixed.null.directions @ course[fixed.null.columns]
            if _separates(rows, suspects, direction, tolerance):
                return Separation(basis, direction, suspects)
    search = _Search(rows, allowed, _orthonormal(rows, fixed.null.directions), tolerance)
    direction = np.zeros(fixed.layout.width)
    while (more := search.next_direction(direction)) is not None:
        direction = direction + more
    return Separation(basis, direction, partial(_moved, family, direction, tolerance)) if direction.any() else None


def _separates(rows: Source, sides: Sides, direction: Array, tolerance: float) -> bool:
    """Whether a direction on the scale of the linear predictor moves every one of these rows clearly its own way."""

    def counts(block: Block) -> tuple[int, int]:
        side = sides(block)
        is_clear = side * block.times(direction) > 0.1 * (1 + tolerance * block.magnitude(direction))
        return int(np.count_nonzero(side)), int(np.count_nonzero(is_clear))

    wanted, moved = rows.reduce(counts, add_each)
    return 0 < wanted == moved


def _moved(family: Family, direction: Array, tolerance: float, block: Block) -> Array:
    side = limit_side(family, block.y)
    return side * (side * block.times(direction) > tolerance)


def _orthonormal(rows: Source, directions: Array) -> Array:
    """Combine the directions so that a unit step moves the rows' predictors by a unit length, whatever the scales."""

    def ones(block: Block) -> Array:
        return np.ones(len(block))

    moves = accurate_root(gram_of(rows, ones), rows, ones) @ directions
    return linalg.solve_triangular(np.linalg.qr(moves, mode="r"), directions.T, trans="T").T


class _Search:
    """Every row is a constraint on the direction. Only a working set is held, and each pass adds the worst broken."""

    def __init__(self, rows: Source, sides: Sides, axes: Array, tolerance: float) -> None:
        self.rows, self.sides, self.axes, self.tolerance = rows, sides, axes, tolerance
        self.constraints = np.empty((0, axes.shape[1]))

    def next_direction(self, so_far: Array) -> Array | None:
        """A direction that separates rows which `so_far` does not, if there is one."""
        left, pull = self._not_yet_separated(so_far)
        for _ in range(_MOST_PASSES if left else 0):
            nearest, _ = nearest_in_cone(pull, self.constraints)
            length = np.linalg.norm(nearest)
            if length <= self.tolerance * max(1.0, 1e-3 * float(np.linalg.norm(pull))):
                return None
            direction = self.axes @ nearest / length
            broken = self._worst_broken(direction)
            if not len(broken):
                return direction if self._not_yet_separated(so_far + direction)[0] < left else None
            enlarged = np.unique(np.vstack([self.constraints, broken]), axis=0)
            if len(enlarged) == len(self.constraints):
                return None
            self.constraints = enlarged
        return None

    def _not_yet_separated(self, direction: Array) -> tuple[int, Array]:
        def sums(block: Block) -> tuple[int, Array]:
            side = self.sides(block)
            side = side * (side * block.times(direction) <= self.tolerance)
            return int(np.count_nonzero(side)), block.products(None, side).vector()

        left, pull = self.rows.reduce(sums, add_each)
        return left, pull @ self.axes

    def _worst_broken(self, direction: Array) -> Array:
        most = 50 + 2 * self.axes.shape[1]

        def worst(margins: Array) -> Array:
            return np.unique(margins, return_index=True)[1][:most]

        def of_block(block: Block) -> Array:
            side = self.sides(block)
            margin = side * block.times(direction)
            broken = np.flatnonzero(margin < -0.01 * self.tolerance)
            broken = broken[worst(margin[broken])]
            return np.column_stack([margin[broken], (block.take(broken).project(self.axes) * side[broken]).T])

        def merge(left: Array, right: Array) -> Array:
            both = np.vstack([left, right])
            return both[worst(both[:, 0])]

        return unit_rows(self.rows.reduce(of_block, merge)[:, 1:])
