"""One pass over the rows: the deviance, its slope and its curvature at some coefficients."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from rglm.arrays import EPS, Array, as_counts, greatest
from rglm.blocks.block import Block
from rglm.blocks.products import Products
from rglm.blocks.source import Source, add_each
from rglm.families.family import Family
from rglm.families.links import REAL
from rglm.families.working import Working, gap_to_edge, limit_side, observed_weight, starting_eta, working
from rglm.remembered import remembered
from rglm.solver.algebra import cholesky, condition, is_accurate, root_by_qr, shares_kept, solve_with

# A row that moves by less than this share of its linear predictor is only being carried along. One that steers the
# step moves by about 1, and can do so only until its weight underflows at 745.
_DEEP_IN_THE_TAIL = 1e-3
_RUNNING = 0.1  # the share of its working residual that a step must remove, for a row to seem separated
_NEARING_EDGE = 0.02  # the share of its gap to an edge that a step must close, for a row to seem bound for it
_WEIGHT_DRIFT = 0.05  # the same, as a change in the row's weight
_FIT_TO_STEP = 1e-11  # a Cholesky pivot under this share of its diagonal has too few digits even for a step
_FIT_FOR_SINGLE = 100  # a condition number, for each column, since LAPACK's estimate in the 1-norm grows with them
_SINGLE_FLOOR = 1e-20  # a sum of squares that is far from underflow
_WORTH_A_TABLE = 1000  # rows
_SHORT_STEP = 1e-3  # in any row's eta: the fall in deviance is then the Newton decrement, to within a third of this


@dataclass(eq=False)
class Point:
    """Where the iteration stands. At the start it has only a mean for each row, and `beta` is zero."""

    beta: Array
    deviance: float
    objective: float  # the deviance with any penalty
    score: Array
    gram: Array | None
    is_start: bool = False
    restraint: float = 0.0  # in the curvature; see `Likelihood.at`
    is_rough: bool = False  # its X'WX is in single precision, and will do only to steer
    unsettled: tuple[int, int] | None = None  # rows that the probing step sent towards infinity, and towards an edge

    def noise(self, beta: Array) -> float:
        """About the most that rounding in X beta can add to a deviance of dispersion 1, with the weights of here."""
        assert self.gram is not None
        return 10 * EPS * float(np.abs(beta) @ np.sqrt(np.abs(self.gram.diagonal())))

    @property
    def is_valid(self) -> bool:
        return math.isfinite(sum(self.score.tolist(), float(self.objective)))

    @remembered
    def cholesky(self) -> Array | None:
        assert self.gram is not None
        return cholesky(self.gram)

    def forget_curvature(self) -> None:
        self.gram, self.is_rough = None, False
        vars(self).pop("cholesky", None)


@dataclass(frozen=True)
class Likelihood:
    source: Source
    family: Family
    is_observed: bool = False  # curvature by observed information (Newton) instead of expected (Fisher)
    is_damped: bool = False  # a floor under the curvature of far misfitted rows, whose likelihood is nearly straight
    barrier: float = 0.0  # the strength of a log barrier at the edges of the valid range
    is_rough: bool = False  # X'WX in single precision

    @cached_property
    def may_drift(self) -> bool:
        """Whether the maximum could lie at an edge, or at an infinity that separation does not account for."""
        family, link = self.family, self.family.link
        has_pole = family.reachable_means == REAL and not family.is_canonical
        return bool(family.edges) or has_pole or not link.is_built_in or link.mu_range != family.mu_range

    def steering(self, beta: Array | None) -> Point:
        """With X'WX in single precision, if it is so well conditioned that no printed digit can feel that."""
        point = replace(self, is_rough=True).at(beta)
        gram = np.asarray(point.gram)
        root = point.cholesky if gram.diagonal().min() > _SINGLE_FLOOR else None
        return point if root is not None and condition(gram, root) < _FIT_FOR_SINGLE * len(gram) else self.at(beta)

    def foretold(self, here: Point, step: Array) -> Point | None:
        """The maximum, if it lies one Newton step away and that is too short to change the weights."""
        family, decrement = self.family, float(step.dot(here.score))
        if not family.is_least_squares:
            if not (family.is_canonical and family.recipe):  # then no weight changes faster than exp(eta)
                return None
            farthest = self.source.reduce(lambda block: greatest(np.abs(block.times(step))), np.maximum)
            if not farthest * max(decrement, 1) < _SHORT_STEP:
                return None
        deviance = max(here.deviance - decrement, 0.0)
        return Point(here.beta + step, deviance, deviance, np.zeros(len(step)), None, unsettled=(0, 0))

    def at(self, beta: Array | None, gram: bool = True, probe: Array | None = None, restraint: float = 0) -> Point:
        """Evaluate at `beta`, or at the starting means. A `probe` is a step to be examined row by row.

        Far out in a tail a row's weight vanishes, and rounding alone would then steer steps of any size. A `restraint`
        is the least that it costs, in the curvature, to move such a row by as much as it is already out.
        """

        def sums(block: Block) -> tuple[float, float, Products, int, int]:
            eta, rows = _rows_at(self.family, block, beta)
            penalty, score = self._penalised(block, eta, rows.score)
            if beta is None:
                score = score + rows.weight * (eta if block.offset is None else eta - block.offset)
            weights = self._curvature(block, eta, rows, restraint) if gram else None
            products = block.products(weights, score, np.float32 if self.is_rough else float)
            unsettled = (0, 0) if probe is None else self._unsettled(block, eta, rows, probe)
            return float(np.add.reduce(rows.deviance)), penalty, products, *unsettled

        deviance, penalty, products, running, drifting = self.source.reduce(sums, add_each)
        return Point(
            np.zeros(products.layout.width) if beta is None else beta,
            deviance,
            deviance + penalty,
            products.vector(),
            products.gram() if gram else None,
            is_start=beta is None,
            restraint=restraint,
            is_rough=self.is_rough,
            unsettled=None if probe is None else (running, drifting),
        )

    def root(self, point: Point) -> Array | None:
        """A root of the curvature that is good enough to step with, since the next step corrects its errors."""
        gram, root = self._gram(point), point.cholesky
        if root is not None and min(shares_kept(gram, root), default=1) > _FIT_TO_STEP:
            return root
        if not np.isfinite(gram).all():
            return None
        root = self._root_by_qr(point)
        return root if root.diagonal().all() else None

    def step(self, root: Array, point: Point) -> Array:
        return solve_with(root, point.score)

    def final_root(self, point: Point) -> Array:
        """A root that is accurate enough for standard errors."""
        if point.is_rough:
            point.forget_curvature()
        gram, root = self._gram(point), point.cholesky
        return root if root is not None and is_accurate(gram, root) else self._root_by_qr(point)

    def _root_by_qr(self, point: Point) -> Array:
        return root_by_qr(self.source, lambda block: self._positive_curvature(block, point))

    def _gram(self, point: Point) -> Array:
        if point.gram is None:
            point.gram = self.at(None if point.is_start else point.beta, restraint=point.restraint).gram
        assert point.gram is not None
        return point.gram

    def _penalised(self, block: Block, eta: Array, score: Array) -> tuple[float, Array]:
        family, penalty = self.family, 0.0
        if family.deviance_at_zero:
            is_zero = block.y == 0
            penalty += np.dot(block.prior_weights[is_zero], family.deviance_at_zero(family.link.linkinv(eta[is_zero])))
        for edge, inward in family.edges:
            gap = inward * (eta - edge)
            if not gap.min(initial=np.inf) > 0:
                return np.inf, score
            if self.barrier:
                penalty -= 2 * self.barrier * np.log(gap).sum()
                score = score + self.barrier * inward / gap
        return penalty, score

    def _curvature(self, block: Block, eta: Array, rows: Working, restraint: float) -> Array:
        family = self.family
        is_newton = self.is_observed and not family.is_canonical
        weight = observed_weight(family, block.y, eta, block.weights) if is_newton else rows.weight
        if self.is_damped:
            weight = np.maximum(weight, np.abs(rows.score) / (2 + np.abs(eta)))
        if restraint:
            weight = weight + restraint / (1 + eta**2)
        for edge, _ in family.edges if self.barrier else ():
            weight = weight + self.barrier / (eta - edge) ** 2
        return weight

    def _positive_curvature(self, block: Block, point: Point) -> Array:
        """Where the likelihood is not concave, rows that curve the wrong way keep a little of Fisher's weight."""
        eta, rows = _rows_at(self.family, block, None if point.is_start else point.beta)
        weight = self._curvature(block, eta, rows, point.restraint)
        return np.where(weight > 0, weight, 0.1 * rows.weight)

    def _unsettled(self, block: Block, eta: Array, rows: Working, step: Array) -> tuple[int, int]:
        """If no row at the end of the response's range moves by much of its working residual, none is separated."""
        family = self.family
        if not family.asymptotes and not self.may_drift:
            return 0, 0
        change = block.times(step)
        running = np.flatnonzero(change * rows.weight / rows.score > _RUNNING) if family.asymptotes else np.arange(0)
        running = running[np.abs(change[running]) > _DEEP_IN_THE_TAIL * np.abs(eta[running])]
        drifting = 0
        if family.edges:
            drifting = int(np.count_nonzero(np.abs(change) > _NEARING_EDGE * gap_to_edge(family, eta)))
        elif self.may_drift:
            growth = working(family, block.y, eta + change, block.weights).weight / rows.weight
            drifting = int(np.count_nonzero((np.abs(growth - 1) > _WEIGHT_DRIFT) & (limit_side(family, block.y) == 0)))
        return int(np.count_nonzero(limit_side(family, block.y[running]))) if len(running) else 0, drifting


def _rows_at(family: Family, block: Block, beta: Array | None) -> tuple[Array, Working]:
    """At the start, unweighted rows differ only in their response, so each count is worked out once."""
    if beta is None and len(block) >= _WORTH_A_TABLE and family.is_discrete:
        is_plain = block.start is None and block.weights is None and block.trials is None
        if is_plain and (counts := as_counts(block.y, len(block) // 2)) is not None:
            y = np.arange(greatest(counts) + 1.0)
            eta = starting_eta(family, y, 1.0)
            return eta.take(counts), Working(*(each.take(counts) for each in working(family, y, eta)))
    eta = row_eta(family, block, beta)
    return eta, working(family, block.y, eta, block.weights)


def row_eta(family: Family, block: Block, beta: Array | None) -> Array:
    """The linear predictor at `beta`, or else where the iteration starts."""
    if beta is not None:
        return block.eta(beta)
    if block.start is not None:
        return block.start
    trials = block.weights if block.trials is None else block.trials
    return starting_eta(family, block.y, 1.0 if trials is None else trials)
