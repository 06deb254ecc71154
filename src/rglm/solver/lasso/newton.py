"""One penalty's minimum, as an objective and a rule for the one loop.

Lee, Sun and Saunders (2014), "Proximal Newton-type methods for minimizing composite functions". The score is always
exact, so the curvature is kept for as long as the steps shrink quickly.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import numpy as np

from rglm.arrays import Array
from rglm.solver.irls import iterate
from rglm.solver.lasso.active_set import Penalty, guessed_minima, minimum
from rglm.solver.lasso.curvature import Curvature, Summed
from rglm.solver.lasso.deviances import Deviances, Points

_NEGLIGIBLE = 1e-11  # a fall, as a share of the objective. The step that promises it is still taken
_ROUNDING = 1e-13
_SLOW = 1e-3  # if a fall is more than this share of the last one, the curvature is stale
_MOST_STEPS, _MOST_HALVINGS = 200, 40
_MOST_STACKED = 48  # with no more columns than this, the folds are solved in one call
_ROWS_TO_SHARE = 40  # for each column. With so many, the folds' weights are much the same


class Newton:
    """`here` is the last point that was evaluated, and `answer` lies one negligible step beyond it."""

    curvatures: Sequence[Curvature]
    stacked: Any  # the same in one array, if they are small

    def __init__(self, deviances: Deviances, start: Points, rows: int, floor: float) -> None:
        self.deviances, self.here, self.answer, self.floor = deviances, start, start, floor
        self.is_quadratic = deviances.family.is_least_squares
        self.may_share = rows >= _ROWS_TO_SHARE * start.beta.shape[1] and not deviances.family.edges
        self.is_stale, self.refreshes, self.fall = True, 0, np.inf
        self.origin, self.fits = start, len(start.beta)
        self.is_small = start.beta.shape[1] <= _MOST_STACKED and not (deviances.is_wide or deviances.disjoint)

    def stack(self, start: Points, copies: int) -> None:
        """Begin from the last fits in `start`, with copies of them, so that each copy can take another penalty."""
        if copies == 1 and len(self.here.beta) == self.fits:
            return
        self._take(start, np.arange(-self.fits, 0))
        self.is_stale |= not self.is_quadratic
        self.root(self.here)  # once, for all the copies
        self._take(self.here, order := np.tile(np.arange(self.fits), copies))
        self.curvatures, self.stacked = [self.curvatures[fit] for fit in order], self.stacked[order]

    def _take(self, start: Points, order: Array) -> None:
        self.here, self.origin = start.take(order), self.origin.take(order)
        self.deviances = replace(self.deviances, left_out=self.deviances.left_out[order])

    def solve(self, penalty: Penalty) -> bool:
        self.penalty, self.refreshes, self.fall = penalty, 0, np.inf
        run = iterate(self, self.here, self, _MOST_STEPS)
        self.here = run.point
        return run.converged

    def at(self, beta: Array) -> Points:
        if not self.is_quadratic or self.deviances.is_wide:
            return self.deviances.at(beta)
        origin, step = self.origin, beta - self.origin.beta  # least squares needs its sums only once
        if self.stacked is None:
            change = np.array([each.times(own) for each, own in zip(self.curvatures, step, strict=True)])
        else:
            change = (self.stacked @ step[..., None])[..., 0]
        fall = np.einsum("ij,ij->i", step, 2 * origin.score - change)
        return Points(beta, origin.deviances - fall, origin.score - change)

    def root(self, point: Points) -> Sequence[Curvature]:
        if self.is_stale:
            is_shared = self.may_share and len(point.beta) == self.fits and (self.is_quadratic or not self.refreshes)
            self.curvatures = self.deviances.curvatures(point.beta, is_shared)
            self.stacked = np.array([cast(Summed, own).top for own in self.curvatures]) if self.is_small else None
            self.is_stale, self.refreshes, self.fall = False, self.refreshes + 1, np.inf
        return list(self.curvatures)

    def step(self, root: Sequence[Curvature], point: Points) -> Array:
        beta, is_solved = point.beta.copy(), np.zeros(len(root), bool)
        if self.stacked is not None:
            beta, is_solved = guessed_minima(self.stacked, point.beta, point.score, self.penalty)
        for fit in (~is_solved).nonzero()[0].tolist():
            beta[fit] = minimum(root[fit], point.beta[fit], point.score[fit], self.penalty.part(fit))
        return beta - point.beta

    def move(self, _: Any, here: Points, step: Array) -> tuple[Points | None, bool]:
        penalty, beta = self.penalty, here.beta + step
        charge, gain = penalty(here.beta), np.einsum("ij,ij->i", step, here.score)
        fall, objective = gain + charge - penalty(beta), here.deviances / 2 + charge
        size = np.abs(objective) + self.floor
        largest = (fall / size).max()
        if not largest > _NEGLIGIBLE:
            self.answer = Points(beta, here.deviances - 2 * gain, here.score)
            return None, bool(largest <= _NEGLIGIBLE)
        self.is_stale, self.fall = largest > _SLOW * self.fall and not self.is_quadratic, largest
        lengths = np.ones(len(beta))
        for _halving in range(_MOST_HALVINGS):
            there = self.at(beta)
            rise = there.deviances / 2 + penalty(beta) - objective
            descends = rise <= 100 * _ROUNDING * size + _ROUNDING * self.origin.deviances - 0.1 * lengths * fall
            if descends.all():
                return there, False
            lengths[~descends] /= 2
            beta, self.is_stale = here.beta + lengths[:, None] * step, not self.is_quadratic
        return None, False
