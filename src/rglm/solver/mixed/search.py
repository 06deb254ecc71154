"""The search over the variances, on the one loop: Fisher scoring within the bounds, corrected by secants."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Protocol

import numpy as np

from rglm.arrays import Array
from rglm.solver.algebra import cholesky, solve_with
from rglm.solver.irls import Descent, Run, iterate
from rglm.solver.mixed.parameters import Chart, Space

NEGLIGIBLE = 1e-11  # as a fall in deviance: about three millionths of a standard error
_MOST_STEPS, _MOST_SECANTS = 300, 8
_FLATTEST = 1e-9  # an eigenvalue of the curvature, scaled to a unit diagonal
_NUDGE = 1e-5  # for the slope of an exact gradient


@dataclass(frozen=True, eq=False)
class Trial:
    """The criterion at some parameters, `beta`. As for a GLM, the score is minus half its slope."""

    beta: Array
    objective: float
    score: Array
    information: Callable[[], Array]  # about half its curvature
    unit: float = 1.0  # a variance of this size is about that of the error in one group's effect
    rounding: float = 0.0
    fit: Any = None  # what the criterion found there

    @property
    def deviance(self) -> float:
        return self.objective

    @staticmethod
    def invalid(beta: Array) -> Trial:
        return Trial(beta, np.inf, np.nan * beta, lambda: np.full((len(beta), len(beta)), np.nan))


class Criterion(Protocol):
    @property
    def space(self) -> Space: ...

    def at(self, beta: Array, near: Trial | None) -> Trial:
        """It may start from what it found `near`."""


@dataclass(eq=False)
class _Scoring:
    criterion: Criterion
    reach: float  # a secant longer than this, as a change in deviance, says little of the curvature here
    here: Trial
    secants: list[tuple[Array, Array]] = field(default_factory=list)

    def at(self, beta: Array) -> Trial:
        return self.criterion.at(beta, self.here)

    def root(self, point: Trial) -> tuple[Array, Array] | None:
        """The expected information leaves out what lies between factors, which BFGS's updates then learn."""
        if point is not self.here:
            self.secants.append((point.beta - self.here.beta, self.here.score - point.score))
        self.here, gram = point, point.information()
        if not (np.isfinite(gram).all() and gram.diagonal().all() and np.isfinite(point.score).all()):
            return None
        gram = expected = _definite(gram)
        for move, change in self.secants[-_MOST_SECANTS:]:
            foreseen = gram @ move
            if (curvature := move @ foreseen) > 0 and move @ expected @ move < self.reach:
                if move @ change < 0.2 * curvature:  # Powell's damping
                    change = foreseen + (change - foreseen) * 0.8 * curvature / (curvature - move @ change)
                gram = gram + np.outer(change, change / (move @ change)) - np.outer(foreseen, foreseen / curvature)
        root = cholesky(gram := _definite(gram) if gram is not expected else gram)
        return None if root is None else (gram, root)

    def step(self, root: tuple[Array, Array], point: Trial) -> Array:
        newton = solve_with(root[1], point.score)
        return self.criterion.space.step(point.beta, point.unit, root[0], point.score, newton)


def _definite(gram: Array) -> Array:
    root = cholesky(gram)
    if root is not None and (root.diagonal() ** 2 > _FLATTEST * gram.diagonal()).all():
        return gram
    scale = np.sqrt(np.abs(gram.diagonal()))
    values, vectors = np.linalg.eigh(gram / np.outer(scale, scale))
    vectors *= scale[:, None]
    return (vectors * np.maximum(np.abs(values), 10 * _FLATTEST)) @ vectors.T


def minimise(criterion: Criterion, start: Trial, groups: int, negligible: float = NEGLIGIBLE) -> Run[Trial, Any]:
    """`groups` is the fewest that any factor has. If the secants mislead, it begins afresh from where it stopped."""
    run: Run[Trial, Any] = Run(start, start, None, 0, False)
    for _ in range(3):
        scoring, rule = _Scoring(criterion, max(2, 0.02 * groups), run.point), Descent(negligible, run.point.rounding)
        more = iterate(scoring, run.point, rule, _MOST_STEPS)
        run = replace(more, iterations=run.iterations + more.iterations)
        if run.converged or not more.iterations:
            break
    return run


def differences(criterion: Criterion, best: Trial, size: int, chart: Chart, is_central: bool) -> tuple[Array, Array]:
    """Half the curvature in a chart's coordinates, and the slope in each of the covariance of the coefficients."""

    def at(coordinates: Array) -> tuple[Array, Any]:
        point, slopes = chart(coordinates)
        trial = criterion.at(point, best)
        return trial.score @ slopes, trial.fit.covariance if is_central else 0.0

    origin, nudge = (best.score @ chart(np.zeros(size))[1], 0.0), _NUDGE * (10 if is_central else 1)
    pairs = [(at(nudge * axis), at(-nudge * axis) if is_central else origin) for axis in np.eye(size)]
    scores, covariances = (
        np.array([(above[part] - below[part]) / (nudge * (1 + is_central)) for above, below in pairs])
        for part in (0, 1)
    )
    scores = scores.reshape(size, size)
    return -(scores + scores.T) / 2, covariances


def inverse_root(curvature: Array) -> Array:
    """Times its transpose, the inverse in those directions that are not flat."""
    values, vectors = np.linalg.eigh(curvature)
    is_curved = values > 1e-6  # coordinates are scaled so that this much is no information at all
    return vectors[:, is_curved] / np.sqrt(values[is_curved])
