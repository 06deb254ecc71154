"""A valid place to start from when R's starting values, or the user's, lead nowhere."""

from __future__ import annotations

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.products import Products
from rglm.blocks.source import add_each
from rglm.families.working import gap_to_edge
from rglm.solver.algebra import cholesky, solve_with
from rglm.solver.likelihood import Likelihood, Point


def neutral_start(likelihood: Likelihood, width: int) -> Point | None:
    """Coefficients that give every row about the average response, pulled inside the valid range if need be."""
    family, target = likelihood.family, _typical_eta(likelihood)
    theta, margin = np.zeros(width), float(gap_to_edge(family, np.array([target]))[0])

    def towards_target(block: Block) -> Products:
        return block.products(np.ones(len(block)), target - block.eta(theta))

    def inwards(block: Block) -> Products:
        eta, shortfall = block.eta(theta), np.zeros(len(block))
        for edge, inward in family.edges:
            shortfall += inward * np.maximum(margin - inward * (eta - edge), 0)
        return block.products(np.where(shortfall == 0, 1e-3, 1), shortfall)

    for attempt in range(200 if family.edges else 1):
        products = likelihood.source.reduce(inwards if attempt else towards_target)
        root = cholesky(products.gram())
        if root is None:
            break
        theta = theta + solve_with(root, products.vector())
        if (point := likelihood.at(theta)).is_valid:
            return point
        margin *= 0.9
    point = likelihood.at(np.zeros(width))
    return point if point.is_valid else None


def _typical_eta(likelihood: Likelihood) -> float:
    family = likelihood.family

    def sums(block: Block) -> tuple[Array, float]:
        mu = family.start(block.y, 1.0) if family.start else block.y
        return np.array([block.y, mu, np.abs(mu)]) @ block.prior_weights, block.prior_weights.sum()

    totals, weight = likelihood.source.reduce(sums, add_each)
    candidates = np.append(family.link.linkfun(totals / weight), 0.0)
    is_valid = np.isfinite(candidates) & (gap_to_edge(family, candidates) > 0)
    return float(candidates[np.argmax(is_valid)])
