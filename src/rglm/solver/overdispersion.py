"""The negative binomial shape, estimated in turns with the coefficients. The two are nearly orthogonal.

Lawless (1987), "Negative binomial and mixed Poisson regression".
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rglm.arrays import EPS, Array
from rglm.blocks.block import Block
from rglm.blocks.layout import Layout
from rglm.blocks.source import Source
from rglm.errors import ConvergenceError
from rglm.families.catalogue import negative_binomial
from rglm.families.family import Family, Sample
from rglm.loading import special
from rglm.solver.control import Control
from rglm.solver.solution import Solution
from rglm.solver.solve import solve
from rglm.solver.totals import Totals

_SETTLED = 1e-8  # of the standard error of the shape
_QUICK_TURNS = 15
_TO_THE_END = 1e-14  # the epsilon of each turn after those
_LEAST, _LEAST_START = 1e-8, 0.01  # a wild Poisson fit makes any counts look impossibly spread
_LAST_STEP, _CLOSED_BRACKET = 1e-7, 1e-9  # in the log of the shape; the step after would be lost in rounding
_UNBOUNDED = 1e6  # times the mean: from here the extra variance is lost in rounding


def solve_negative_binomial(
    source: Source, layout: Layout, poisson: Family, totals: Totals, control: Control, start: float | None = None
) -> tuple[Solution, float, float]:
    """The solution, the shape and its standard error. The shape is infinite if the Poisson fit is best."""
    limit = solve(source, layout, poisson, totals, control)
    excess, squares = _sum(source, poisson, limit, lambda y, mu: np.array([(y - mu) ** 2 - y, mu**2]))
    counts = source.reduce(lambda block: _tally(block.y, block.prior_weights), lambda a, b: _tally(*np.hstack([a, b])))
    largest = _UNBOUNDED * max(totals.mean, 1)
    # With no excess variance the Poisson fit is a local maximum, but a wide distribution may still be better.
    solution, shape = limit, float(np.clip(squares / excess, _LEAST_START, largest / 2)) if excess > 0 else 1.0
    shape = shape if start is None else min(start, largest / 2)
    for turn in range(control.maxit):
        previous, information = shape, math.nan
        if turn or excess > 0:
            shape, information = _best_shape(source, poisson, solution, counts, shape, largest)
        if shape >= largest or not squares:
            return limit, math.inf, math.nan
        shape = max(shape, _LEAST if turn else _LEAST_START)
        family = negative_binomial(shape, poisson.link)
        # Single Fisher steps can circle the maximum. If the turns drag on, each is taken to the end.
        inner = control if turn < _QUICK_TURNS else replace(control, epsilon=min(control.epsilon, _TO_THE_END))
        solution = solve(_from(source, solution), layout, family, totals, inner)
        if solution.weighted_at is None:
            solution = replace(solution, weighted_at=solution.beta)
        # A change in the shape times the information is the score that it removed, which has its rounding.
        settled = _SETTLED if turn < 2 * _QUICK_TURNS else 1e3 * _SETTLED
        negligible = max(settled * math.sqrt(abs(information)), 10 * EPS * totals.weight * math.log(3 + shape))
        if turn and abs((shape - previous) * information) < negligible:
            if excess <= 0 and _log_likelihood(source, poisson, limit) > _log_likelihood(source, family, solution):
                return limit, math.inf, math.nan
            return solution, shape, 1 / math.sqrt(information) if information > 0 else math.nan
    raise ConvergenceError(
        f"theta did not settle in {control.maxit} turns, and was last {shape:g}. Allow more with "
        f"control=glm_control(maxit={10 * control.maxit}), or use quasipoisson."
    )


def _from(source: Source, solution: Solution) -> Source:
    if solution.divergence or solution.on_boundary or solution.is_unresolved:
        return source
    return source.map(lambda block: replace(block, start=block.eta(solution.beta)))


def _sum(source: Source, family: Family, solution: Solution, function: Callable[[Array, Array], Array]) -> Array:
    def of_block(block: Block) -> Array:
        return function(block.y, family.link.linkinv(solution.eta_at_limit(block))) @ block.prior_weights

    return source.reduce(of_block)


def _log_likelihood(source: Source, family: Family, solution: Solution) -> float:
    density = family.log_density
    assert density
    return float(_sum(source, family, solution, lambda y, mu: density(y, mu, np.ones(len(y)), Sample(0, 0, 0))))


def _tally(values: Array, weights: Array) -> Array:
    """Distinct counts above their weights, so that the costly gamma functions are taken once for each."""
    distinct, positions = np.unique(values, return_inverse=True)
    return np.array([distinct, np.bincount(positions, weights, len(distinct))])


def _best_shape(
    source: Source, family: Family, solution: Solution, counts: Array, shape: float, largest: float
) -> tuple[float, float]:
    """Newton's method on the log of the shape, kept inside a bracket. It also returns the information."""
    low, high, (y_values, y_weights) = 0.0, math.inf, counts

    def of_means(y: Array, mu: Array) -> Array:
        spread = mu + shape
        return np.array([(mu - y) / spread - np.log1p(mu / shape), (mu - y) / spread**2 - mu / (shape * spread)])

    for _ in range(200):
        score, information = _sum(source, family, solution, of_means)
        score += y_weights @ (special.digamma(y_values + shape) - special.digamma(shape))
        information += y_weights @ (special.polygamma(1, shape) - special.polygamma(1, y_values + shape))
        low, high = (shape, high) if score > 0 else (low, shape)
        curvature = shape * information - score
        step = float(np.clip(score / curvature, -2, 2)) if curvature > 0 else math.copysign(2, score)
        shape *= math.exp(step)
        if abs(step) < _LAST_STEP or shape >= largest or high < low * (1 + _CLOSED_BRACKET):
            break
        if not low < shape < high:
            shape = math.sqrt(low * high)
    return shape, information
