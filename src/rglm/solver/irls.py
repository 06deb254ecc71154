"""The one IRLS loop, and its rules for moving: R's, a careful one for when R's fails, and a plain descent.

Nelder and Wedderburn (1972), "Generalized linear models". Halving every step that fails to descend is from Marschner
(2011), "glm2: fitting generalized linear models with convergence problems".
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from rglm.arrays import Array
from rglm.printing.numbers import format_number
from rglm.solver.likelihood import Likelihood, Point

RESTRAINT = 0.01  # over all the rows: too little to slow Newton's method, and enough to drown rounding
_MOST_HALVINGS = 40
_SQUARING = 0.1  # the next fall, over the square of this one, both as shares of the deviance
_STUCK_BUT_CLOSE = 1e6  # if no step lowers the objective, one under a thousandth of a standard error is convergence


P = TypeVar("P", bound="Place")
R = TypeVar("R")


class Place(Protocol):
    @property
    def deviance(self) -> float: ...


@dataclass(frozen=True)
class Run(Generic[P, R]):
    point: P
    weighted_at: P  # R takes its covariance from the weights of the last solve, one step behind
    root: R | None
    iterations: int
    converged: bool

    @staticmethod
    def at(start: Point, converged: bool = False) -> Run[Point, Array]:
        return Run(start, start, None, 0, converged)


class Objective(Protocol[P, R]):
    """What is minimised. Its `root` is the factored curvature, in whatever form suits its structure."""

    def at(self, beta: Array, /) -> P: ...

    def root(self, point: P, /) -> R | None: ...

    def step(self, root: R, point: P, /) -> Array: ...


class Rule(Protocol):
    def move(self, objective: Any, here: Any, step: Array, /) -> tuple[Any | None, bool]:
        """The next point, or None if there is no way on, and whether the iteration has converged."""


def iterate(
    objective: Objective[P, R], start: P, rule: Rule, most: int, trace_from: int | None = None, keeps_root: bool = False
) -> Run[P, R]:
    previous = here = start
    root, iterations, converged = None, 0, False
    while iterations < most and not converged:
        if root is None or not keeps_root:
            root = None  # with hundreds of levels, these matrices outweigh the rows
            root = objective.root(here)
        if root is None:
            break
        there, converged = rule.move(objective, here, objective.step(root, here))
        if there is None:
            break
        previous, here, iterations = here, there, iterations + 1
        if trace_from is not None:
            print(f"Deviance = {format_number(here.deviance)} Iterations - {trace_from + iterations}")
    return Run(here, previous, root, iterations, converged)


@dataclass(frozen=True)
class Descent:
    """For any objective whose points have a `beta`, an `objective` and a `score`, which is minus half its slope.

    A step is halved until it descends. One that promises a `negligible` fall is not taken, so the last root is that of
    the last point.
    """

    negligible: float
    rounding: float  # a fall of this size may be lost in the rounding of the objective

    def move(self, objective: Objective[Any, Any], here: Any, step: Array) -> tuple[Any | None, bool]:
        decrement = float(step @ here.score)
        if not decrement > self.negligible:
            return None, decrement <= self.negligible
        for halvings in range(_MOST_HALVINGS):
            there = objective.at(here.beta + step / 2**halvings)
            if there.objective - here.objective < self.rounding * (not halvings) - 0.1 * decrement / 2**halvings:
                return there, False
            if decrement / 2**halvings < self.rounding:
                break
        return None, decrement <= _STUCK_BUT_CLOSE * self.negligible + 100 * self.rounding


@dataclass(frozen=True)
class RsRule:
    """Full steps until the deviance stops changing. It gives up at the first sign of trouble."""

    epsilon: float

    def move(self, likelihood: Likelihood, here: Point, step: Array) -> tuple[Point | None, bool]:
        # The Newton decrement foretells the fall in deviance, and the last pass needs no X'WX.
        decrement, tolerance = float(step.dot(here.score)), self._tolerance(here)
        looks_last = not here.is_start and decrement < 1.5 * tolerance
        is_last = looks_last and (decrement < 0.99 * tolerance or likelihood.family.is_least_squares)
        if is_last and (there := likelihood.foretold(here, step)):
            return there, True
        needs_gram = not (looks_last or likelihood.family.has_steady_weights)
        # Each fall is about the square of the last, so after a large one the next X'WX will not set the errors.
        steers = here.is_rough and (here.is_start or _SQUARING * decrement**2 > tolerance * here.deviance)
        if needs_gram:  # with hundreds of levels it outweighs the rows, and it can be made again
            here.forget_curvature()
        if steers:
            there = likelihood.steering(here.beta + step)
        else:
            there = likelihood.at(here.beta + step, needs_gram, probe=step if looks_last else None)
        if not there.is_valid:
            return None, False
        if abs(there.deviance - here.deviance) < self._tolerance(there):
            return there, True
        has_risen = there.objective > here.objective + tolerance and not here.is_start
        return None if has_risen else there, False

    def _tolerance(self, point: Point) -> float:
        return self.epsilon * (abs(point.deviance) + 0.1)


@dataclass(frozen=True)
class CarefulRule:
    """Halve each step until it lowers the objective, and stop once a step is negligible."""

    negligible: float  # as a fall in deviance
    rounding: float  # a decrement of this size may be lost in rounding
    dispersion: float = 1.0
    restraint: float = 0.0  # for each row, as a share of the last decrement

    def move(self, likelihood: Likelihood, here: Point, step: Array) -> tuple[Point | None, bool]:
        decrement = float(step @ here.score)
        if not np.isfinite(decrement):
            return None, False
        # Huge coefficients can lower the deviance by fitting the rounding in X beta, so that rounding is a cost.
        scale = 0 if likelihood.barrier else np.sqrt(self.dispersion)
        noise = scale * here.noise(here.beta)
        is_last = decrement <= max(self.negligible, noise)
        for halvings in range(1 if is_last else 60):
            beta, needs_gram = here.beta + step / 2**halvings, halvings == 0 and not is_last
            there = likelihood.at(beta, needs_gram, restraint=self.restraint * min(decrement, self.dispersion))
            if not there.is_valid:
                continue
            rise = there.objective - here.objective + max(scale * here.noise(beta) - noise, 0)
            if rise < -0.1 * decrement / 2**halvings:
                return there, is_last
            if is_last or decrement <= self.rounding:
                is_harmless = halvings == 0 and rise <= 10 * max(self.negligible, self.rounding, noise)
                return there if is_harmless else None, True
        return None, decrement <= (1 if likelihood.barrier else _STUCK_BUT_CLOSE) * self.negligible
