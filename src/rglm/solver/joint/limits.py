"""Where the likelihood has no finite maximum: the directions in which it has gone flat, and its limit along them.

That covers separation, a zero part whose probability goes to nothing, and a shape that goes to infinity.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import linalg

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.families.catalogue import binomial
from rglm.solver.aliasing import NullSpace
from rglm.solver.existence.divergence import Divergence, describe_divergence
from rglm.solver.existence.separation import Separation
from rglm.solver.joint.likelihood import JointLikelihood
from rglm.solver.joint.newton import LOST, Newton
from rglm.solver.likelihood import Point

_FLAT = 1e-8  # a mean weight of the rows that a direction moves
_FREE = 1e-4  # the cost in deviance, by its curvature, of taking a direction back to zero
_SETTLED, _MOST_DOUBLINGS = 1e-9, 30
_LEAK = 1e-6  # a smaller share of a direction is rounding


class Limit(NamedTuple):
    point: Point  # far out along the push
    push: Array
    flat: Array
    others: Array  # the directions in which the likelihood still curves


def flat_directions(point: Point) -> tuple[Array, Array]:
    """And the others. A far outlier also makes a curvature small, but not the cost of undoing its coefficient."""
    values, axes = np.linalg.eigh(np.asarray(point.gram))
    sizes = np.abs(values)
    is_free = sizes * np.maximum((point.beta @ axes) ** 2, 1) < _FREE
    is_flat = (sizes < _FLAT) & (is_free | (sizes < 100 * LOST * sizes.max()))
    return axes[:, is_flat], axes[:, ~is_flat]


def limit_of(likelihood: JointLikelihood, point: Point, flat: Array, others: Array) -> Limit | None:
    """None if going further would lower the likelihood, so that it is only a ridge."""
    push, slack = flat @ (point.beta @ flat), _SETTLED * (1 + 1e-3 * abs(point.objective))
    for doublings in range(_MOST_DOUBLINGS):
        further = Newton(likelihood, others).climb(point.beta + push, most=5).point
        if not further.objective < point.objective + slack:
            if not doublings:
                return None
            break
        gain, point, push = point.objective - further.objective, further, 2 * push
        if gain < slack:
            break
    return Limit(point, push, flat, others)


def divergence_of(likelihood: JointLikelihood, limit: Limit) -> Divergence | None:
    """In terms of beta, with the cone of directions that move the same rows the same way."""
    scaled = likelihood.lengths[:, None] * (likelihood.axes @ limit.flat)
    pivots = np.sort(linalg.qr(scaled.T, mode="r", pivoting=True)[1][: scaled.shape[1]])
    change = np.linalg.inv(scaled[pivots]) * likelihood.lengths[pivots]
    flat, scaled = limit.flat @ change, scaled @ change
    sizes = np.abs(scaled).sum(axis=0)
    directions = np.where(np.abs(scaled) > _LEAK * sizes, likelihood.axes @ flat, 0)
    null = NullSpace(pivots, directions, _LEAK * sizes / np.sqrt(likelihood.rows))
    amounts = (likelihood.axes @ limit.push)[pivots]
    within = Separation(amounts, float(np.abs(amounts) @ null.noise))
    family, terms = likelihood.family, likelihood.terms

    def moved(block: Block) -> Block:
        """A row for each contrast that the push moves, with a column for each direction."""
        loadings = np.array([[term.change(block, direction) for term in terms] for direction in flat.T])
        rows = [(loadings * contrast).sum(axis=1) for contrast in family.contrasts(block.y, len(terms))]
        dense = np.hstack([each[:, np.abs(amounts @ each) > within.noise] for each in rows])
        dense[np.abs(dense) < null.noise[:, None]] = 0
        return Block(block.with_columns(dense).layout, dense, dense[:0], dense[:0], np.zeros(dense.shape[1]))

    own = NullSpace(np.arange(len(pivots)), np.eye(len(pivots)), null.noise)
    cone = describe_divergence(likelihood.source.map(moved), binomial(), within, own, 0 * amounts)
    if not np.isfinite(cone.whitening).all():
        return None
    return replace(cone, push=Separation(directions @ amounts, within.noise), null=null)
