"""Profile-likelihood limits.

A penalty draws a variance or a correlation towards a target. Whatever its strength, the penalised minimum lies on the
profile, so the ordinary search serves, with its bounds.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy.linalg import null_space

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
    _deviations: dict[tuple[int, int, float], list[float]] = field(default_factory=dict)

    @functools.cached_property
    def _best(self) -> tuple[Any, Trial, int]:
        return self.problem.best()

    def of_deviation(self, term: int, column: int, cutoff: float) -> list[float]:
        """The `cutoff` is the normal quantile."""
        if (key := (term, column, cutoff)) not in self._deviations:
            self._deviations[key] = list(np.sqrt(self._limits(self._entry(term, column, column), 0, math.inf, cutoff)))
        return self._deviations[key]

    def of_correlation(self, term: int, i: int, j: int, cutoff: float) -> list[float]:
        if not all(self.of_deviation(term, column, cutoff)[0] for column in (i, j)):
            return [-1.0, 1.0]  # with no variance, any will do
        return self._limits(self._correlation(term, i, j), -1, 1, cutoff)

    def of_residual(self, cutoff: float) -> list[float]:
        """It is the last parameter, or for a generalised model its log is."""
        last, is_linear = np.eye(len(self._best[1].beta))[-1], self.problem.is_linear
        limits = self._limits(lambda beta: (beta[-1], last), 0 if is_linear else -math.inf, math.inf, cutoff)
        return list(np.sqrt(limits if is_linear else np.exp(limits)))

    def of_coefficient(self, function: Array) -> Callable[[float], float]:
        """The rise in deviance when a linear function of beta is held at a value. Each search starts from the last."""
        problem, (criterion, best, _) = self.problem, self._best
        direction = function @ problem.stored_axes
        others, found = null_space(direction[None]), [best.beta]
        if not problem.is_linear:
            own = criterion.fixed
            found = [np.concatenate([best.beta[: own.start], best.beta[own] @ others, best.beta[own.stop :]])]

        def rise(value: float) -> float:
            held = problem.axes @ direction * (value - function @ problem.plain.beta) / (direction @ direction)
            source = problem.source.map(lambda block: replace(block, offset=block.eta(held)))
            narrow = replace(problem, source=source, axes=problem.axes @ others)
            own = (
                narrow.linear_criterion() if problem.is_linear else replace(criterion, source=source, axes=narrow.axes)
            )
            run = minimise(own, own.at(found[-1]), problem.variances.fewest_groups, _ROUGH)
            if not np.isfinite(run.point.objective):
                return math.inf
            found.append(problem.converged(run).beta)
            return run.point.objective - best.objective

        return rise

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

    def _limits(self, quantity: Quantity, least: float, most: float, cutoff: float) -> list[float]:
        best = self._best[1]
        estimate, slope = quantity(best.beta)
        error = math.sqrt(abs(slope @ np.linalg.solve(best.information(), slope)))
        return [
            self._limit(quantity, estimate, side * error, end, cutoff, (most - least) / 10)
            for side, end in ((-1, least), (1, most))
        ]

    def _limit(
        self, quantity: Quantity, estimate: float, step: float, end: float, cutoff: float, longest: float
    ) -> float:
        from scipy.optimize import brentq  # slow to import

        criterion, best, _ = self._best
        found, groups = {estimate: best}, self.problem.variances.fewest_groups

        def excess(target: float, scale: float) -> float:
            if target not in found:
                near = found[min(found, key=lambda own: abs(own - target))]
                drawn = _Drawn(criterion, quantity, target, scale)
                run = minimise(drawn, drawn.penalised(near), groups, _ROUGH)
                if not run.converged:
                    raise ConvergenceError("The likelihood has no clear maximum along the way.")
                found[target] = criterion.at(run.point.beta, run.point)
            return math.sqrt(max(found[target].objective - best.objective, 0)) - cutoff

        inside, scale = estimate, min(abs(step), longest)
        for _ in range(_MOST_DOUBLINGS):
            # A leap to a correlation of 1 would shrink a variance to nothing, where there is no slope to follow.
            outside = inside + (np.clip(step, -longest, longest) if (end - inside) * step > 0 else step)
            scale = max(scale, min(abs(step), longest) / 4)
            if excess(outside, scale) >= 0:
                target = brentq(excess, inside, outside, (scale,), xtol=1e-5 * abs(outside - inside))
                excess(target, scale)
                return quantity(found[target].beta)[0]
            if abs(quantity(found[outside].beta)[0] - end) <= 1e-9 * scale:
                return end
            inside, step = outside, 2 * step
        return end
