"""From rows and a family with several linear predictors to a solution, and to the profile of any linear function."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.joint import JointLayout
from rglm.blocks.source import OneBlock
from rglm.errors import ConvergenceError, NoValidMeansError
from rglm.solver.algebra import cholesky, inverse_of
from rglm.solver.irls import Run
from rglm.solver.joint.likelihood import JointLikelihood
from rglm.solver.joint.limits import divergence_of, flat_directions, limit_of
from rglm.solver.joint.newton import LOST, Curvature, Newton
from rglm.solver.likelihood import Point
from rglm.solver.solution import Solution

_SAMPLE, _ROWS_FOR_EACH, _LEAST_STRIDE = 6000, 100, 4
_RIDGE, _ROUGH = 1e-5, 1e-2  # a sample may be separated, and need not be fitted closely
_SAME, _HOPELESS = 0.05, 30.0  # differences in a sample's deviance
_DOUBTFUL = 1e5  # a variance on orthonormal columns; a separated row's weight is far below its reciprocal
_TO_THE_END, _LAST_STEPS = 1e-13, 30
_WELL_KNOWN, _TRIES, _SPREAD = 0.25, 8, 3.0  # a predictor's error, and the number and size of the random starts

Climb = Run[Point, Curvature]


def solve_joint(likelihood: JointLikelihood, layout: JointLayout) -> Solution:
    run = _highest(likelihood)
    point, steps, weight = run.point, run.iterations, likelihood.weight
    if not point.is_valid:
        raise NoValidMeansError(f"The {likelihood.family.family} likelihood is not finite at any of its starts.")

    def solution(point: Point, root: Array, push: Array | float = 0.0) -> Solution:
        beta, root = likelihood.axes @ (point.beta - push), likelihood.axes @ root / math.sqrt(weight)
        return Solution(layout, beta, root, weight * point.deviance, steps, null=likelihood.null)

    if run.converged and (root := _plain_root(point)) is not None:
        return solution(point, root)
    point = Newton(likelihood).climb(point, _TO_THE_END, _LAST_STEPS).point
    flat, others = flat_directions(point)
    limit = limit_of(likelihood, point, flat, others) if flat.size else None
    if limit and (divergence := divergence_of(likelihood, limit)):
        return replace(solution(limit.point, _root_within(limit.point, others), limit.push), divergence=divergence)
    if not (run.converged or flat.size):
        raise ConvergenceError(f"The fit did not converge in {steps} steps. Use fewer terms.")
    is_unresolved = bool(flat.size) or cholesky(np.asarray(point.gram)) is None
    return replace(solution(point, _root_within(point, np.eye(likelihood.width))), is_unresolved=is_unresolved)


def _plain_root(point: Point, largest: float = _DOUBTFUL) -> Array | None:
    """Of the covariance, if no variance is large."""
    if (root := cholesky(np.asarray(point.gram))) is None:
        return None
    root = inverse_of(root)
    return root if np.vdot(root, root) < largest else None


def _root_within(point: Point, directions: Array) -> Array:
    values, axes = np.linalg.eigh(directions.T @ point.gram @ directions)
    return directions @ axes / np.sqrt(np.maximum(values, LOST * values.max(initial=1e-100)))


def _highest(likelihood: JointLikelihood) -> Climb:
    """Many rows are started from the maxima of a sample."""
    newton, stride = Newton(likelihood), likelihood.rows // max(_SAMPLE, _ROWS_FOR_EACH * likelihood.width)
    if stride < _LEAST_STRIDE:
        best = min(map(newton.climb, likelihood.starts()), key=_height)
    else:
        rows = likelihood.source.reduce(lambda block: block.take(np.arange(0, len(block), stride)), Block.joined)
        share = len(rows) / likelihood.rows
        sample = replace(likelihood, source=OneBlock(rows), weight=likelihood.weight * share)
        rough = Newton(sample, ridge=_RIDGE)
        maxima = sorted((rough.climb(start, _ROUGH / share) for start in sample.starts()), key=_height)
        heights = share * np.array([_height(each) for each in maxima])
        is_tried = np.append(True, (np.diff(heights) > _SAME) & (heights[1:] < heights[0] + _HOPELESS))
        best = min((newton.climb(maxima[place].point.beta) for place in np.flatnonzero(is_tried)), key=_height)
        if not best.converged:
            best = min([best, *map(newton.climb, likelihood.starts())], key=_height)
    return best if likelihood.family.is_concave or not best.point.is_valid else _with_other_starts(newton, best)


def _height(run: Climb) -> float:
    return run.point.objective


def _with_other_starts(newton: Newton, best: Climb) -> Climb:
    """Several maxima go with a predictor that the data say little about, so such a one is started afresh."""
    likelihood, generator = newton.likelihood, np.random.default_rng(0)
    if _plain_root(best.point, _WELL_KNOWN**2 * likelihood.rows) is not None:
        return best
    first = likelihood.starts()[0]
    for term in (term for term in likelihood.terms[1:] if term.span.stop > term.span.start):
        width = term.span.stop - term.span.start
        for number in range(_TRIES if width > 1 else 2):
            start, shift = best.point.beta.copy(), generator.normal(size=width)
            start[term.span] = first[term.span] + bool(number) * _SPREAD * math.sqrt(likelihood.rows / width) * shift
            other = newton.climb(start)
            best = other if _height(other) < _height(best) - 1e-7 else best
    return best


@dataclass
class JointProfile:
    """The deviance when a linear function of beta is held at a value. Each refit starts from the last."""

    likelihood: JointLikelihood
    solution: Solution
    function: Array

    def __post_init__(self) -> None:
        solution, axes = self.solution, self.likelihood.axes
        beta = solution.beta + (solution.divergence.push.direction if solution.divergence else 0)
        self.slope = self.function @ axes
        lengths = self.likelihood.lengths[:, None]
        self.best = self.last = np.linalg.lstsq(lengths * axes, lengths[:, 0] * beta)[0]
        self.newton = Newton(self.likelihood, linalg.null_space(self.slope[None]))
        self.least = self.newton.at(self.best).objective

    @property
    def origin(self) -> float:
        return float(self.function @ self.solution.beta)

    def unit(self) -> float:
        """A change that moves the predictors by about 1."""
        return 1 / (self.likelihood.stride(0 * self.slope, self.slope / (self.slope @ self.slope), 1) or 1)

    def rise(self, value: float) -> float:
        def held(start: Array) -> Point:
            curvature = self.newton.at(start)
            root = _plain_root(curvature) if curvature.is_valid else None
            ridge = self.slope if root is None else root @ (self.slope @ root)
            return self.newton.climb(start + ridge * (value - self.slope @ start) / (self.slope @ ridge), 1e-9).point

        starts = [self.last, *(self.likelihood.starts() if self.solution.divergence else ())]
        point = min(map(held, starts), key=lambda each: each.objective)
        self.last = point.beta if point.is_valid else self.best
        return self.likelihood.weight * (point.objective - self.least)
