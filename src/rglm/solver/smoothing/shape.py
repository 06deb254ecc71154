"""A family's shape, by Newton's method on the criterion at the best smoothness. Each fit starts from the last.

Wood, Pya and Saefken (2016), JASA 111, 1548, for the criterion.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.errors import ConvergenceError
from rglm.families.family import Family
from rglm.remembered import remembered
from rglm.solver.irls import Descent, Run, iterate
from rglm.solver.smoothing.criteria import Trial
from rglm.solver.smoothing.outer import Search, Stage
from rglm.solver.smoothing.search import minimum

_NUDGE, _LONGEST_STEP = 0.01, 3.0
_NEGLIGIBLE, _UNSETTLED = 1e-5, 1e-2  # falls in the criterion. The step that promises the first is still taken
_ROUGH = 1e-3  # so small a fall from the smoothness is left to the next shape
_FLAT = 1e-6  # a curvature in the log of a smoothing parameter
_MOST_STEPS, _MOST_ROUNDS = 50, 4

SearchAt = Callable[[float, float], Search]  # from a shape and a criterion's `shift`


class Shapes(NamedTuple):
    """Families with a shape on a log or a logit scale, so that the criterion nears its limits exponentially."""

    family: Callable[[float], Family]
    bounds: tuple[float, float]
    finals: Callable[[float], list[float]]  # from the minimum, the shapes of which the best is reported
    start: float = 0.0


class Derivatives(NamedTuple):
    """In the shape: the criterion's two, and the coefficients' first."""

    slope: float
    bend: float
    moves: Array


@dataclass(eq=False)
class Shaped:
    """Nearly the best smoothness at one shape."""

    beta: Array  # the shape
    search: Search
    run: Run[Stage, Trial] | None
    search_at: SearchAt
    deviance = math.nan

    @property
    def trial(self) -> Trial | None:
        """The minimum that the last quadratic foresees, if it is near enough to trust."""
        if not (run := self.run):
            return None
        is_near = run.converged and run.root and run.point.trial.jet.value - run.root.jet.value <= _ROUGH
        return run.root if is_near else run.point.trial

    @property
    def objective(self) -> float:
        return self.trial.jet.value if self.trial else math.inf

    def search_for(self, shape: float) -> Search:
        return self.search_at(shape, self.search.criterion.shift_at(self.trial) if self.trial else 0.0)

    @remembered
    def derivatives(self) -> Derivatives:
        """By a pass on each side, where what a pass leaves out cancels. The smoothness follows the shape."""
        middle = self.trial
        assert self.run and middle
        searches = (self.search_for(self.beta[0] + by) for by in (-_NUDGE, _NUDGE))
        below, above = (search.carried(self.run.point.quadratic).at(middle.logs) for search in searches)
        if not (below and above):
            return Derivatives(math.nan, math.nan, middle.beta)
        values, axes = np.linalg.eigh(middle.jet.hessian)
        axes = axes[:, values > _FLAT] / np.sqrt(values[values > _FLAT])
        cross = (above.jet.gradient - below.jet.gradient) / (2 * _NUDGE) @ axes
        fall, rise = middle.jet.value - below.jet.value, above.jet.value - middle.jet.value
        moves = (above.beta - below.beta) / (2 * _NUDGE) - axes @ cross @ middle.slopes
        return Derivatives((rise + fall) / (2 * _NUDGE), (rise - fall) / _NUDGE**2 - cross @ cross, moves)

    @property
    def score(self) -> Array:
        return np.array([-self.derivatives.slope / 2])


@dataclass(eq=False)
class _Profile:
    bounds: tuple[float, float]
    near: Shaped

    def at(self, shape: Array) -> Shaped:
        assert self.near.run
        near, search = self.near.run.point, self.near.search_for(shape[0])
        quadratic = search.carried(near.quadratic)
        trial = minimum(quadratic, search.range, near.trial.logs)
        start = (trial and search.at(trial.logs, Stage(trial, quadratic))) or search.at(near.trial.logs, near)
        return Shaped(shape, search, start and search.descent(start, _ROUGH), self.near.search_at)

    def root(self, point: Shaped) -> Derivatives:
        self.near = point
        return point.derivatives

    def step(self, root: Derivatives, point: Shaped) -> Array:
        """Near a limit, Newton's step is always 1. Those are lengthened."""
        step = -root.slope / max(abs(root.bend), abs(root.slope) / _LONGEST_STEP, 1e-300)
        step *= _LONGEST_STEP if abs(abs(step) - 1) < 0.1 else 1
        return np.clip(point.beta + step, *self.bounds) - point.beta


def best_shape(shapes: Shapes, search_at: SearchAt, search: Search) -> tuple[Search, Stage, Derivatives, int]:
    """From the search at the first shape: that at the best, its minimum, the derivatives there and the steps taken."""
    shape, stage, steps = np.array([shapes.start]), search.start(), 0
    for _ in range(_MOST_ROUNDS):
        profile = _Profile(shapes.bounds, Shaped(shape, search, search.descent(stage, _ROUGH), search_at))
        run = iterate(profile, profile.near, Descent(_NEGLIGIBLE, _NEGLIGIBLE / 10), _MOST_STEPS)
        derivatives, steps = profile.root(run.point), steps + run.iterations
        step = profile.step(derivatives, run.point)
        finals = shapes.finals(run.point.beta[0] + step[0]) if step @ run.point.score < _UNSETTLED else []
        best = min((profile.at(np.array([each])) for each in finals), key=lambda each: each.objective, default=None)
        if not (best and best.run):
            raise ConvergenceError(
                "The family's shape did not converge. Give it, as in nb(2) or tweedie(1.5, 0), or use the log link."
            )
        shape, search, settled = best.beta, best.search, best.search.descent(best.run.point).point
        if (stage := search.lowest(_or_afresh(search, settled))) is settled or math.isinf(shape[0]):
            break
    return search, stage, derivatives, steps


def _or_afresh(search: Search, carried: Stage) -> Stage:
    """A minimum that was followed from another shape may no longer be the one that a fit at this shape finds."""
    try:
        fresh = search.descent(search.start(), _ROUGH).point
    except ConvergenceError:
        return carried
    return search.descent(fresh).point if fresh.trial.jet.value < carried.trial.jet.value - _NEGLIGIBLE else carried
