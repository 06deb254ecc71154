"""The likelihood of a perfect fit, as a function of the dispersion. Weights are precisions, as in mgcv."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.source import Source
from rglm.families.family import Family
from rglm.loading import special
from rglm.solver.mixed.shapes import saturated_deviance
from rglm.solver.smoothing.criteria import Saturated
from rglm.solver.totals import Totals

_PER_UNIT = 128  # nodes on the log scale, between which a Tweedie row's share is quadratic to about 1e-8
_REACH = 24  # terms of its series on each side of the largest, which span eight standard deviations or more
_NO_CHANCE = -100.0  # a log; exponentials that underflow are slow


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
    if 1 < (power := dict(family.recipe).get("var_power", 0)) < 2:
        return _of_tweedie(source, power)

    def constants(block: Block) -> float:
        spread = 2 * math.pi * family.variance(block.y) if family.log_density else 1
        return float(np.log(spread / block.prior_weights).sum())

    constant = source.reduce(constants)
    return lambda log: (constant + totals.rows * log, totals.rows, 0.0)


def _tally(source: Source, of_block: Callable[[Block], tuple[Array, Array]]) -> Array:
    """From values with their counts, each distinct value and its total count."""

    def tallied(values: Array, counts: Array) -> Array:
        distinct, places = np.unique(values, return_inverse=True)
        return np.array([distinct, np.bincount(places, counts)])

    return source.reduce(lambda block: tallied(*of_block(block)), lambda *both: tallied(*np.hstack(both)))


def _of_gamma(source: Source) -> Saturated:
    weights, counts = _tally(source, lambda block: (block.prior_weights, np.ones(len(block))))
    constant = 2 * source.reduce(lambda block: np.log(block.y).sum())

    def at(log: float) -> tuple[float, float, float]:
        shapes = weights / math.exp(log)
        gaps = shapes * (np.log(shapes) - special.digamma(shapes))
        value = special.gammaln(shapes) + shapes - shapes * np.log(shapes)
        bends = shapes**2 * special.zeta(2, shapes) - shapes - gaps
        return constant + 2 * counts @ value, 2 * counts @ gaps, 2 * counts @ bends

    return at


def _of_tweedie(source: Source, power: float) -> Saturated:
    """A Poisson number of gamma amounts, summed over that number. Dunn and Smyth (2005), Stat. Comput. 15, 267.

    A zero is certain in a perfect fit. Any other row counts only by its expected number, so it is shared between
    three nodes of that number's log, and the rows are not needed again.
    """
    shape = (2 - power) / (power - 1)
    per_unit = _PER_UNIT * max(1, shape / 8)  # near a power of 1 the amounts are nearly equal, so the density ripples

    def shares(block: Block) -> tuple[Array, Array]:
        y, weights = block.y[block.y > 0], block.prior_weights[block.y > 0]
        places = per_unit * np.log(weights * y ** (2 - power) / (2 - power))
        gap = places - (nearest := np.rint(places))
        parts = [gap * (gap - 1) / 2, 1 - gap**2, gap * (gap + 1) / 2]
        return np.concatenate([nearest - 1, nearest, nearest + 1]), np.concatenate(parts)

    nodes, counts = _tally(source, shares)
    constant = 2 * source.reduce(lambda block: np.log(block.y[block.y > 0]).sum())

    def at(log: float) -> tuple[float, float, float]:
        expected = np.exp(nodes / per_unit - log)[:, None]
        stride = np.maximum(np.floor(np.sqrt(expected / (1 + shape)) / 1.5), 1)  # a wide peak needs only a sample
        number = np.maximum(np.rint(expected) - _REACH * stride, 1) + stride * np.arange(2 * _REACH + 1)
        terms = number * ((1 + shape) * np.log(expected) + shape * math.log(shape)) - (1 + shape) * expected
        is_tabled = number.max(initial=0) < number.size
        listed = np.arange(1, number.max(initial=0) + 1) if is_tabled else number
        factorials = special.gammaln(listed + 1) + special.gammaln(listed * shape)
        terms -= factorials.take(number.astype(np.intp) - 1) if is_tabled else factorials
        chances = np.exp(np.maximum(terms - (largest := terms.max(axis=1, keepdims=True)), _NO_CHANCE))
        whole = chances.sum(axis=1, keepdims=True)
        total, mean = largest + np.log(whole), np.vecdot(chances, number)[:, None] / whole
        variance = np.vecdot(chances, (number - mean) ** 2)[:, None] / whole
        each = [
            -total - np.log(stride),
            (1 + shape) * (mean - expected),
            (1 + shape) * (expected - (1 + shape) * variance),
        ]
        value, slope, bend = 2 * counts @ np.hstack(each)
        return constant + value, slope, bend

    return at
