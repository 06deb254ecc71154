"""Rows that some combination of the predictors and the effects fits perfectly.

Correia, Guimarães and Zylkin (2019), "Verifying the existence of maximum likelihood estimates for generalized linear
models". The iteration's own course is nearly such a combination. Made to leave the other rows exactly in place, it is
a proof if it still moves no row the wrong way.
"""

from __future__ import annotations

import functools

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.families.family import Family
from rglm.families.working import limit_side, working
from rglm.solver.absorbed.newton import Likelihood, Point, Predictor, Root
from rglm.solver.absorbed.within import TIGHT, Curvature

_STILL_RUNNING = 0.05  # of its working residual, in one step; at a finite maximum no row moves at all
_AS_GOOD_AS_FITTED = 1e-4  # of the mean response; such a row no longer steers the steps
_NO_MOVE, _CLEAR_MOVE = 1e-9, 1e-5  # as shares of the furthest that the course moved any row
_MOST_ROUNDS, _MOST_REFINEMENTS = 12, 4


def separated_rows(likelihood: Likelihood, point: Point, step: Array, mean: float) -> Array | None:
    """Some that are proved to be separated, if there are any. The rows must be in memory."""
    family, predictor, source = likelihood.family, likelihood.predictor, likelihood.source
    suspects_in = functools.partial(_suspects, family, predictor, point.beta, step, 1 if family.is_proportion else mean)
    sides = np.concatenate(source.reduce(lambda block: [suspects_in(block)]))
    if not sides.any():
        return None
    rows = functools.reduce(Block.joined, source.reduce(lambda block: [block]))
    root = _of_those_that_stay(likelihood, rows, sides)
    proofs = (_proved(likelihood, rows, sides, root, course) for course in (step, point.beta))
    return next((found for found in proofs if found is not None), None)


def _suspects(family: Family, predictor: Predictor, beta: Array, step: Array, scale: float, block: Block) -> Array:
    rows = working(family, block.y, predictor.eta(block, beta))
    is_running = predictor.change(block, step) * rows.weight / rows.score > _STILL_RUNNING
    return limit_side(family, block.y) * (is_running | (np.abs(block.y - rows.mu) < _AS_GOOD_AS_FITTED * scale))


def _of_those_that_stay(likelihood: Likelihood, rows: Block, sides: Array) -> Root:
    return Root.of(Curvature.of(likelihood.predictor.groups, rows, 1.0 * (sides == 0)), likelihood.structure, TIGHT)


def _proved(likelihood: Likelihood, rows: Block, sides: Array, root: Root, course: Array) -> Array | None:
    """A suspect that goes the wrong way must stay in place too, in the next round."""
    predictor = likelihood.predictor
    furthest = np.abs(predictor.change(rows, course)).max()
    for _ in range(_MOST_ROUNDS):
        stays = (sides == 0).astype(float)
        for _ in range(_MOST_REFINEMENTS):
            course = course - root.solve(predictor.sums(rows, stays * predictor.change(rows, course)))
            moves = predictor.change(rows, course) / furthest
            if not (is_clear := sides * moves > _CLEAR_MOVE).any():
                return None
            if np.abs(stays * moves).max() < _NO_MOVE / 100:
                break
        if np.abs(stays * moves).max() > _NO_MOVE:
            return None
        if not (is_wrong := sides * moves < -_NO_MOVE).any():
            return is_clear
        root = _of_those_that_stay(likelihood, rows, sides := sides * ~is_wrong)
    return None
