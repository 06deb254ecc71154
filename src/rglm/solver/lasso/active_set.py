"""The step that minimises a quadratic plus the penalty.

With the signs of the coefficients fixed it is a linear solve, so the search is over signs: Lee, Battle, Raina and Ng
(2007), "Efficient sparse coding algorithms".
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.solver.lasso.curvature import DAMPING, Curvature

_ENTRY = 1 + 1e-10  # a score must pass its bound by more than rounding
_FEWEST_ENTRANTS = 20  # so many may enter at once, or as many as are active
_MOST_SOLVES, _MOST_GUESSES = 1_000, 4


class Penalty(NamedTuple):
    """lasso |beta| + ridge beta^2 / 2, where the columns that are not `allowed` stay at zero."""

    lasso: Array
    ridge: Array
    allowed: Array

    def __call__(self, beta: Array) -> Array:
        size = np.abs(beta)
        return np.einsum("...j,...j->...", size, self.lasso + self.ridge * size / 2)

    def times(self, lambdas: Array) -> Penalty:
        """Its rows for each multiple in turn."""
        lasso, ridge = (np.multiply.outer(lambdas, each).reshape(-1, each.shape[1]) for each in self[:2])
        return Penalty(lasso, ridge, np.concatenate([self.allowed] * len(lambdas)))

    def part(self, *index: object) -> Penalty:
        return Penalty(*(values[index] for values in self))  # type: ignore[index]


def minimum(curvature: Curvature, start: Array, score: Array, penalty: Penalty) -> Array:
    """Every move lowers the objective, so no set of signs comes twice."""
    lasso, ridge, allowed = penalty
    beta, signs, has_kink = start, np.sign(start), lasso > 0
    is_smooth, bound = allowed & ~has_kink, np.where(allowed & has_kink, lasso * _ENTRY, np.inf)
    _admit(signs, score, bound)
    for _ in range(_MOST_SOLVES):
        active = ((signs != 0) | is_smooth).nonzero()[0]
        step = np.zeros(len(beta))
        step[active] = curvature.solve(active, ridge[active], (score - lasso * signs - ridge * beta)[active])
        crosses = has_kink & ((beta + step) * signs < 0)
        if not crosses.any():
            beta, score = beta + step, score - curvature.times(step)
            if not _admit(signs, score, bound):
                break
        elif (turns_back := crosses & (beta == 0)).any():
            signs[turns_back] = 0
        else:
            moved = np.where(crosses, -beta, step)  # all that cross leave at once, if that is downhill
            change = curvature.times(moved)
            if penalty(beta + moved) - penalty(beta) >= moved @ (score - change / 2):
                shares = np.where(crosses, -beta / step, np.inf)
                moved = np.where(shares == shares.min(), -beta, shares.min() * step)
                change = curvature.times(moved)
            beta, score = beta + moved, score - change
            signs = np.sign(beta)
    return beta


def _admit(signs: Array, score: Array, bound: Array) -> bool:
    """Give a sign to the columns that most break the conditions for a minimum, if any do."""
    entrants = ((np.abs(score) > bound) & (signs == 0)).nonzero()[0]
    if len(entrants) > _FEWEST_ENTRANTS:
        excess = np.abs(score[entrants]) / bound[entrants]
        entrants = entrants[np.argsort(-excess)[: max(_FEWEST_ENTRANTS, np.count_nonzero(signs))]]
    signs[entrants] = np.sign(score[entrants])
    return len(entrants) > 0


def guessed_minima(grams: Array, start: Array, score: Array, penalty: Penalty) -> tuple[Array, Array]:
    """For a stack of small problems, change all the wrong signs at once. It may cycle, so it says which it solved."""
    lasso, ridge, allowed = penalty
    is_smooth, bound = allowed & (lasso == 0), np.where(allowed, lasso * _ENTRY, np.inf)
    signs = np.where(start != 0, np.sign(start), np.sign(score) * (np.abs(score) > bound))
    added, pull = DAMPING * np.einsum("kii->ki", grams) + ridge + 1e-300, score - ridge * start
    for _ in range(_MOST_GUESSES):
        is_active = (signs != 0) | is_smooth
        system = grams * is_active[:, :, None]
        np.einsum("kii->ki", system)[...] += np.where(is_active, added, 1)
        step = np.linalg.solve(system, np.where(is_active, pull - lasso * signs, -start)[..., None])
        beta, left = (start + step[..., 0]) * is_active, score - (grams @ step)[..., 0]
        is_wrong = np.where(is_active, beta * signs < 0, np.abs(left) > bound) & ~is_smooth
        if not is_wrong.any():
            break
        signs = np.where(is_wrong, np.sign(left) * ~is_active, signs)
    return beta, ~is_wrong.any(axis=1)
