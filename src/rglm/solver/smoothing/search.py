"""Minimising the criterion of a quadratic deviance, by Newton's method and by a scan for other minima."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rglm.arrays import EPS, Array
from rglm.solver.irls import Descent, iterate
from rglm.solver.smoothing.criteria import Criterion, Quadratic, Trial

NEGLIGIBLE = 1e-8
_LONGEST_STEP, _MOST_STEPS = 4.0, 200
_SPAN = 20.0  # in logs: a penalty this far above a column's information, or below it, is infinite or nothing
_SCAN_STRIDE, _SCAN_MARGIN, _RIVAL = 1.5, 4.0, 1.0


class Range(NamedTuple):
    """For each log, where its penalty first matters to some column, and where it outweighs them all."""

    first: Array
    last: Array

    @staticmethod
    def of(criterion: Criterion, gram: Array) -> Range:
        sizes = np.maximum(np.abs(gram.diagonal()), 1e-8 * np.abs(gram.diagonal()).mean())
        ratios = [np.log(sizes[row > 0] / row[row > 0]) for row in criterion.penalties]
        return Range(np.array([own.min() for own in ratios]), np.array([own.max() for own in ratios]))

    @property
    def middle(self) -> Array:
        return (2 * self.first + self.last) / 3

    def clipped(self, logs: Array) -> Array:
        return np.clip(logs, self.first - _SPAN, self.last + _SPAN)


class _Point(NamedTuple):
    beta: Array
    objective: float
    score: Array
    deviance: float
    trial: Trial | None


@dataclass(frozen=True)
class _Newton:
    quadratic: Quadratic
    range: Range

    def at(self, logs: Array) -> _Point:
        if (trial := self.quadratic.at(logs)) is None:
            return _Point(logs, np.inf, 0 * logs, np.inf, None)
        return _Point(logs, trial.jet.value, -trial.jet.gradient / 2, trial.deviance, trial)

    def root(self, point: _Point) -> Array | None:
        return point.trial.jet.hessian / 2 if point.trial and np.isfinite(point.trial.jet.hessian).all() else None

    def step(self, hessian: Array, point: _Point) -> Array:
        """Far out, the criterion nears its limit exponentially, and Newton's step is always 1. Those are lengthened."""
        logs, score = point.beta, point.score
        is_free = (self.range.clipped(logs + 1e-6 * np.sign(score)) != logs) & (np.abs(score) > 1e-3 * NEGLIGIBLE)
        values, axes = np.linalg.eigh(hessian[np.ix_(is_free, is_free)])
        step, pulls = np.zeros(len(logs)), score[is_free] @ axes
        step[is_free] = axes @ (pulls / np.maximum(np.abs(values), np.abs(pulls) / _LONGEST_STEP + 1e-300))
        is_far = (np.abs(step - 1) < 0.03) & (score > 0) & (logs > self.range.last)
        return self.range.clipped(logs + np.where(is_far, _LONGEST_STEP, step)) - logs


def minimum(quadratic: Quadratic, within: Range, logs: Array) -> Trial | None:
    newton = _Newton(quadratic, within)
    start = newton.at(logs)
    return iterate(newton, start, Descent(NEGLIGIBLE / 10, 100 * EPS * abs(start.objective)), _MOST_STEPS).point.trial


def rivals(quadratic: Quadratic, within: Range, best: Trial) -> Iterator[Array]:
    """Other dips along each log, if they are nearly as low. GCV often has them."""
    for place, own in enumerate(best.logs):
        first, last = within.first[place] - _SCAN_MARGIN, within.last[place] + _SCAN_MARGIN
        grid = np.sort(
            [own, *(log for log in np.arange(first, last + _SCAN_STRIDE, _SCAN_STRIDE) if abs(log - own) > 0.5)]
        )
        points = [np.where(np.arange(len(best.logs)) == place, log, best.logs) for log in grid]
        trials = [quadratic.at(logs) for logs in points]
        values = np.array([np.inf, *(trial.jet.value if trial else np.inf for trial in trials), np.inf])
        is_dip = (values[1:-1] < np.minimum(values[:-2], values[2:])) & (values[1:-1] < best.jet.value + _RIVAL)
        yield from (points[dip] for dip in np.flatnonzero(is_dip & (grid != own)))
