"""A valid place to start from when R's starting values, or the user's, lead nowhere."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.products import Products
from rglm.blocks.quadratic import QuadraticForm
from rglm.blocks.source import Source, add_each
from rglm.families.working import gap_to_edge
from rglm.solver.algebra import accurate_root, cholesky, inverse_of, solve_with
from rglm.solver.likelihood import Likelihood, Point
from rglm.solver.totals import Totals

_ALREADY_VALID = 1e-3  # the weight of a row that need not move


def neutral_start(likelihood: Likelihood, width: int) -> Point | None:
    """Coefficients that give every row about the average response, pulled inside the valid range if need be."""
    family, target = likelihood.family, _typical_eta(likelihood)
    beta, margin = np.zeros(width), float(gap_to_edge(family, np.array([target]))[0])

    def towards_target(block: Block) -> Products:
        return block.products(np.ones(len(block)), target - block.eta(beta))

    def inwards(block: Block) -> Products:
        eta, shortfall = block.eta(beta), np.zeros(len(block))
        for edge, inward in family.edges:
            shortfall += inward * np.maximum(margin - inward * (eta - edge), 0)
        return block.products(np.where(shortfall == 0, _ALREADY_VALID, 1), shortfall)

    for attempt in range(200 if family.edges else 1):
        products = likelihood.source.reduce(inwards if attempt else towards_target)
        root = cholesky(products.gram())
        if root is None:
            break
        beta = beta + solve_with(root, products.vector())
        if (point := likelihood.at(beta)).is_valid:
            return point
        margin *= 0.9
    point = likelihood.at(np.zeros(width))
    return point if point.is_valid else None


def without_far_rows(source: Source, totals: Totals) -> Source:
    """The rows, with the weights of those that lie far from the others cut to almost nothing."""

    def weights(block: Block) -> Array:
        return block.prior_weights

    root = accurate_root(source, weights)
    distance, usual = QuadraticForm(inverse_of(root)), len(root) / totals.weight
    return source.map(lambda block: replace(block, weights=weights(block) / (1 + distance(block) / usual) ** 2))


def _typical_eta(likelihood: Likelihood) -> float:
    family = likelihood.family

    def sums(block: Block) -> tuple[Array, float]:
        mu = family.start(block.y, 1.0) if family.start else block.y
        return np.array([block.y, mu, np.abs(mu)]) @ block.prior_weights, block.prior_weights.sum()

    totals, weight = likelihood.source.reduce(sums, add_each)
    candidates = np.append(family.link.linkfun(totals / weight), 0.0)
    is_valid = np.isfinite(candidates) & (gap_to_edge(family, candidates) > 0)
    return float(candidates[np.argmax(is_valid)])
