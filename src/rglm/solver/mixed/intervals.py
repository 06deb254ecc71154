"""Profile-likelihood limits for standard deviations and correlations.

A penalty draws the quantity towards a target. Whatever its strength, the penalised minimum lies on the profile, so the
ordinary search serves, with its bounds.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.errors import ConvergenceError
from rglm.solver.mixed.parameters import Space
from rglm.solver.mixed.search import Trial, minimise
from rglm.solver.mixed.solve import Problem

Quantity = Callable[[Array], tuple[float, Array]]  # of the parameters, with its gradient
_STIFFNESS = 100  # times the curvature of the profile, so that the penalty outweighs any concavity
_ROUGH, _MOST_DOUBLINGS = 1e-8, 40


@dataclass(frozen=True, eq=False)
class _Drawn:
    criterion: Any
    quantity: Quantity
    target: float
    scale: float

    @property
    def space(self) -> Space:
        return self.criterion.space

    def at(self, beta: Array, near: Trial | None) -> Trial:
        return self.penalised(self.criterion.at(beta, near))

    def penalised(self, trial: Trial) -> Trial:
        value, slope = self.quantity(trial.beta)
        miss, slope = (value - self.target) / self.scale, slope / self.scale
        return replace(
            trial,
            objective=trial.objective + _STIFFNESS * miss**2,
            score=trial.score - _STIFFNESS * miss * slope,
            information=lambda: trial.information() + _STIFFNESS * np.outer(slope, slope),
        )


@dataclass(frozen=True, eq=False)
class Profiles:
    problem: Problem
    cutoff: float  # the normal quantile
    _deviations: dict[tuple[int, int], list[float]] = field(default_factory=dict)

    @functools.cached_property
    def _best(self) -> tuple[Any, Trial, int]:
        return self.problem.best()

    def of_deviation(self, term: int, column: int) -> list[float]:
        if (term, column) not in self._deviations:
            self._deviations[term, column] = list(np.sqrt(self._limits(self._entry(term, column, column), 0, math.inf)))
        return self._deviations[term, column]

    def of_correlation(self, term: int, i: int, j: int) -> list[float]:
        is_free = not (self.of_deviation(term, i)[0] and self.of_deviation(term, j)[0])  # with no variance, any will do
        return [-1.0, 1.0] if is_free else self._limits(self._correlation(term, i, j), -1, 1)

    def of_residual(self) -> list[float]:
        last = np.eye(len(self._best[1].beta))[-1]
        if self.problem.is_linear:
            return list(np.sqrt(self._limits(lambda beta: (beta[-1], last), 0, math.inf)))
        return list(np.exp(np.array(self._limits(lambda beta: (beta[-1], last), -math.inf, math.inf)) / 2))

    def _entry(self, term: int, i: int, j: int) -> Quantity:
        variances, slope = self.problem.variances, np.zeros(len(self._best[1].beta))
        scaling = variances.scalings[term]
        slope[variances.space.spans[term]] = variances.space.packed([np.outer(scaling[i], scaling[j])])
        return lambda beta: (float(slope @ beta), slope)

    def _correlation(self, term: int, i: int, j: int) -> Quantity:
        entries = self._entry(term, i, j), self._entry(term, i, i), self._entry(term, j, j)

        def quantity(beta: Array) -> tuple[float, Array]:
            (both, slope), (first, of_first), (second, of_second) = (entry(beta) for entry in entries)
            scale = np.sqrt(np.float64(first) * second)
            return both / scale, slope / scale - both / scale * (of_first / first + of_second / second) / 2

        return quantity

    def _limits(self, quantity: Quantity, least: float, most: float) -> list[float]:
        best = self._best[1]
        estimate, slope = quantity(best.beta)
        error = math.sqrt(abs(slope @ np.linalg.solve(best.information(), slope)))
        error = min(error, (most - least) / 4)
        return [self._limit(quantity, estimate, side * error, end) for side, end in ((-1, least), (1, most))]

    def _limit(self, quantity: Quantity, estimate: float, step: float, end: float) -> float:
        from scipy.optimize import brentq  # slow to import

        criterion, best, _ = self._best
        found, groups = {estimate: best}, self.problem.variances.fewest_groups

        def excess(target: float, scale: float = abs(step)) -> float:
            if target not in found:
                near, drawn = (
                    found[min(found, key=lambda own: abs(own - target))],
                    _Drawn(criterion, quantity, target, scale),
                )
                run = minimise(drawn, drawn.penalised(near), groups, _ROUGH)
                if not run.converged:
                    raise ConvergenceError("The likelihood has no clear maximum along the way.")
                found[target] = criterion.at(run.point.beta, run.point)
            return math.sqrt(max(found[target].objective - best.objective, 0)) - self.cutoff

        inside, scale = estimate, abs(step)
        for _ in range(_MOST_DOUBLINGS):
            # A variance's profile steepens towards zero, and flattens as it grows.
            outside = inside + step
            scale = max(scale, abs(step) / 4)
            if excess(outside, scale) >= 0:
                target = brentq(excess, inside, outside, (scale,), xtol=1e-6 * abs(outside - inside))
                excess(target, scale)
                return quantity(found[target].beta)[0]
            if abs(quantity(found[outside].beta)[0] - end) <= 1e-9 * scale:
                return end
            inside, step = outside, 2 * step
        return end
