"""The likelihood of a perfect fit, as a function of the dispersion. Weights are precisions, as in mgcv."""

from __future__ import annotations

import math

import numpy as np
from scipy import special

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.source import Source
from rglm.families.family import Family
from rglm.solver.mixed.shapes import saturated_deviance
from rglm.solver.smoothing.criteria import Saturated
from rglm.solver.totals import Totals


def saturated_likelihood(source: Source, family: Family, totals: Totals, is_needed: bool) -> Saturated:
    """A family with no likelihood has the extended quasi-likelihood, less its constant."""
    if not is_needed:
        return lambda _: (0.0, 0.0, 0.0)
    if family.is_discrete and family.log_density:
        value = saturated_deviance(source, family)
        value = value if math.isfinite(value) else 0.0
        return lambda log: (value + totals.rows * log, totals.rows, 0.0)
    if family.family == "Gamma":
        return _of_gamma(source)

    def constants(block: Block) -> float:
        spread = 2 * math.pi * family.variance(block.y) if family.log_density else 1
        return float(np.log(spread / block.prior_weights).sum())

    constant = source.reduce(constants)
    return lambda log: (constant + totals.rows * log, totals.rows, 0.0)


def _of_gamma(source: Source) -> Saturated:
    def tallied(values: Array, counts: Array) -> Array:
        distinct, places = np.unique(values, return_inverse=True)
        return np.array([distinct, np.bincount(places, counts)])

    weights, counts = source.reduce(
        lambda block: tallied(block.prior_weights, np.ones(len(block))), lambda *both: tallied(*np.hstack(both))
    )
    constant = 2 * source.reduce(lambda block: np.log(block.y).sum())

    def at(log: float) -> tuple[float, float, float]:
        shapes = weights / math.exp(log)
        gaps = shapes * (np.log(shapes) - special.digamma(shapes))
        value = special.gammaln(shapes) + shapes - shapes * np.log(shapes)
        bends = shapes**2 * special.zeta(2, shapes) - shapes - gaps
        return constant + 2 * counts @ value, 2 * counts @ gaps, 2 * counts @ bends

    return at
