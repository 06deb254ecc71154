"""The likelihood in the coefficients and the effects together, for the one loop."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from rglm.arrays import EPS, Array
from rglm.blocks.block import Block
from rglm.blocks.source import Source
from rglm.families.family import Family
from rglm.families.links import LINKS
from rglm.families.working import gap_to_edge, observed_weight, starting_eta, working
from rglm.solver.absorbed.elimination import Elimination
from rglm.solver.absorbed.structure import Structure
from rglm.solver.absorbed.within import Curvature, Groups
from rglm.solver.irls import Descent

_LOOSE = 1e-4  # the accuracy of a step, whose error the next one mends
_FLAT = 1e-12  # the least curvature in any direction of the coefficients, as a share of that of their columns
_NEGLIGIBLE = 1e-8  # a fall in the scaled deviance. The step that promises it is taken, and leaves about its square
_FREE_MOVE = 5.0  # on a log or logit scale, one step may move a row by this much more than it is from zero
_STILL = 2e-5  # the share of that by which the last step may move any row
_LEAST_CURVATURE = 1e-3  # of the expected one, for rows at which the likelihood is not concave


@dataclass(frozen=True)
class Predictor:
    """X beta + D alpha, for the two in one vector. It holds no rows, so it can travel to a Dask worker."""

    groups: Groups
    width: int

    def change(self, block: Block, step: Array) -> Array:
        return block.times(step[: self.width]) + self.groups.times(block, step[self.width :])

    def eta(self, block: Block, beta: Array) -> Array:
        return self.change(block, beta) + (0 if block.offset is None else block.offset)

    def sums(self, block: Block, values: Array) -> Array:
        return np.concatenate([np.dot(block.dense, values), self.groups.sums(block, values)])


@dataclass(eq=False)
class Point:
    beta: Array  # the coefficients, and then the effects
    deviance: float
    objective: float
    score: Array
    curvature: Curvature | None
    size: float  # the weighted squares of the linear predictor, to which its rounding is proportional
    step: Array | None = None


@dataclass(frozen=True, eq=False)
class Root:
    """The curvature, with the groups eliminated."""

    elimination: Elimination
    regression: Array
    inverse: Array  # of what is left of X'WX
    tolerance: float
    of_score: Array | None = None  # the effects that alone would answer the score at its own point

    @staticmethod
    def of(curvature: Curvature, structure: Structure, tolerance: float, score: Array | None = None) -> Root:
        """A `score` is solved for along with the columns, which costs far less than by itself."""
        elimination, width = curvature.elimination(structure), len(curvature.gram)
        sums = curvature.margins if score is None else np.column_stack([curvature.margins, score[width:]])
        solved = elimination.solve(sums, tolerance)
        regression, of_score = np.ascontiguousarray(solved[:, :width]), None if score is None else solved[:, width]
        scale = 1 / np.sqrt(np.where(curvature.gram.diagonal() > 0, curvature.gram.diagonal(), np.inf))
        values, axes = np.linalg.eigh((curvature.gram - regression.T @ curvature.margins) * scale * scale[:, None])
        axes = axes * scale[:, None]
        return Root(elimination, regression, axes / np.maximum(values, _FLAT) @ axes.T, tolerance, of_score)

    def solve(self, sums: Array, effects: Array | None = None) -> Array:
        of_columns, of_groups = np.split(sums, [len(self.inverse)])
        beta = self.inverse @ (of_columns - of_groups @ self.regression)
        if effects is None:
            effects = self.elimination.solve(of_groups[:, None], self.tolerance)[:, 0]
        return np.append(beta, effects - self.regression @ beta)


@dataclass(frozen=True, eq=False)
class Likelihood:
    source: Source
    family: Family
    structure: Structure
    predictor: Predictor
    steady: Root | None  # if the weights never change

    def at(self, beta: Array) -> Point:
        return self._point(beta, None)

    def start(self, means: Array | None) -> Point:
        """At R's starting means or, for counts on any scale, halfway to the `means` of the leading groups."""
        family, largest = self.family, self.structure.largest

        def eta_of(block: Block) -> Array:
            if means is None or block.members is None:
                return starting_eta(family, block.y, block.prior_weights)
            return family.linkfun((block.y + means[block.members[largest]]) / 2)

        return self._point(np.zeros(self.predictor.width + self.structure.starts[-1]), eta_of)

    def _point(self, beta: Array, start: Any) -> Point:
        sums = partial(_sums, self.family, self.predictor, beta, start, self.steady is None)
        (deviance, penalty, size), score, *curvature = self.source.reduce(sums, _added)
        objective = deviance + penalty if np.isfinite(score.sum()) else np.inf
        return Point(beta, deviance, objective, score, curvature[0] if curvature else None, size)

    def root(self, point: Point) -> Root | None:
        if not np.isfinite(point.objective):
            return None
        return self.steady if point.curvature is None else Root.of(point.curvature, self.structure, _LOOSE, point.score)

    def step(self, root: Root, point: Point) -> Array:
        point.step = root.solve(point.score, root.of_score)
        return point.step

    def reach(self, point: Point, step: Array) -> float:
        """The most that a step moves any row, as a share of what is safe. It is 0 for a link that has units."""
        if self.family.edges or not (self.family.asymptotes or self.family.link is LINKS["log"]):
            return 0.0
        predictor, beta = self.predictor, point.beta

        def of_block(block: Block) -> float:
            safe = _FREE_MOVE + np.abs(predictor.eta(block, beta))
            return float((np.abs(predictor.change(block, step)) / safe).max(initial=0))

        return self.source.reduce(of_block, max)


def _sums(
    family: Family, predictor: Predictor, beta: Array, start: Any, with_curvature: bool, block: Block
) -> list[Any]:
    eta = start(block) if start else predictor.eta(block, beta)
    rows = working(family, block.y, eta, block.weights)
    weight, score, penalty = rows.weight, rows.score, 0.0
    if start:
        score = score + weight * (eta if block.offset is None else eta - block.offset)
    elif with_curvature and not family.is_canonical:
        weight = np.fmax(observed_weight(family, block.y, eta, block.weights), _LEAST_CURVATURE * weight)
    if family.deviance_at_zero:
        penalty += np.dot(block.prior_weights[block.y == 0], family.deviance_at_zero(rows.mu[block.y == 0]))
    if family.edges and not gap_to_edge(family, eta).min(initial=np.inf) > 0:
        penalty = np.inf
    totals = np.array(
        [rows.deviance.sum(), penalty, np.dot(weight * eta, eta) + weight.sum() * bool(family.asymptotes)]
    )
    curvature = [Curvature.of(predictor.groups, block, weight)] if with_curvature else []
    return [totals, predictor.sums(block, score), *curvature]


def _added(left: list[Any], right: list[Any]) -> list[Any]:
    return [mine + theirs for mine, theirs in zip(left, right, strict=True)]


@dataclass(frozen=True)
class EveryRow:
    """A descent that goes on until every row is still. A small group hardly shows in the deviance."""

    rows: int

    def move(self, likelihood: Likelihood, here: Point, step: Array) -> tuple[Point | None, bool]:
        decrement = float(step @ here.score)
        noise = (1000 * EPS) ** 2 * here.size
        rounding = 100 * EPS * (abs(here.objective) + np.sqrt(abs(here.deviance) * here.size)) + noise
        is_negligible = decrement <= _NEGLIGIBLE * abs(here.deviance) / self.rows + noise
        # Halving finds a coefficient that overshoots, but not the effect of a group that has little weight.
        is_short = np.abs(step[likelihood.predictor.width :]).max() < _FREE_MOVE / len(likelihood.structure.counts)
        reach = 0.0 if is_short and not is_negligible else likelihood.reach(here, step)
        if is_negligible and reach <= _STILL:
            return None, True
        step = step / max(reach, 1)
        if decrement > rounding:
            return Descent(0, rounding).move(likelihood, here, step)[0], False
        there = likelihood.at(here.beta + step)
        return there if there.objective <= here.objective + 10 * rounding else None, False


def with_last_step(point: Point) -> Point:
    assert point.step is not None
    return replace(point, beta=point.beta + point.step, deviance=point.deviance - float(point.step @ point.score))
