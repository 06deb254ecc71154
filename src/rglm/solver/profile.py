"""The deviance when one coefficient is held at a value and the others are fitted again."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from rglm.arrays import EPS, Array
from rglm.blocks.block import Block
from rglm.blocks.layout import Layout
from rglm.blocks.source import Source
from rglm.errors import NoValidMeansError
from rglm.solver.algebra import cholesky, inverse_of
from rglm.solver.existence.separation import rows_that_stay
from rglm.solver.irls import Descent, iterate
from rglm.solver.likelihood import Likelihood, Point
from rglm.solver.solution import Solution

_NEGLIGIBLE = 1e-6  # a fall in the scaled deviance. It is then foreseen, to a small share of itself
_FEW_STEPS, _MOST_STEPS = 3, 10
_CHEAP_GRAM = 300_000  # rows times columns squared

Solver = Callable[[Source, Layout], Solution]


def restricted(rows: Source, columns: Array, held: Array | None = None, start: Array | None = None) -> Source:
    """The rows with only some columns. The beta `held` joins the offset, and the beta `start` gives the first means."""

    def of_block(block: Block) -> Block:
        offset = block.offset if held is None else block.eta(held)
        return replace(block.select(columns), offset=offset, start=None if start is None else block.eta(start))

    return rows.map(of_block)


class ProfileDeviance:
    """The coefficient is moved along the ridge of the likelihood, so that what the refit must undo stays small."""

    def __init__(self, solve: Solver, rows: Source, solution: Solution, column: int, diverges: bool) -> None:
        layout, everything = solution.layout, np.arange(solution.layout.width)
        self.solve, self.rows, self.all_rows, self.solution = solve, rows, rows, solution
        self.others = np.flatnonzero(~solution.aliased & (everything != column))
        self.start = None if solution.on_boundary or solution.is_unresolved or diverges else solution.beta
        if solution.divergence and diverges:
            ridge = solution.divergence.push.direction
        else:
            ridge = solution.covariance_root @ layout.uncentre(solution.covariance_root)[column]
            self._set_aside_separated(solution, everything)
        self.origin = float(layout.uncentre(solution.beta)[column])
        self.ridge = ridge / layout.uncentre(ridge)[column]

    def rise(self, value: float) -> float:
        """Each refit starts where the last one ended, as R's does."""
        best, layout, columns = self.solution, self.solution.layout, self.others
        held = best.beta + (value - self.origin) * self.ridge
        try:
            solution = self.solve(restricted(self.rows, columns, held, self.start), layout.select(columns))
        except NoValidMeansError:
            return math.inf
        self._set_aside_separated(solution, columns)
        if not (best.on_boundary or solution.is_unresolved):
            change = np.zeros(layout.width)
            change[columns] = solution.layout.uncentre(solution.beta)
            self.start = held + layout.centre(change)
        return solution.deviance - max(best.deviance, 0)

    def unit(self) -> float:
        """A change in the coefficient that moves the linear predictor by about 1."""
        ridge = self.ridge
        return 1 / (self.all_rows.reduce(lambda block: np.abs(block.times(ridge)).max(initial=0), max) or 1)

    def _set_aside_separated(self, solution: Solution, columns: Array) -> None:
        """Rows that are separated at one value of the coefficient are at all, so they need finding only once."""
        if divergence := solution.divergence:
            self.rows = rows_that_stay(self.rows, lambda block: divergence.push.sides(block.select(columns)))
            self.others = np.setdiff1d(self.others, columns[divergence.null.columns])


@dataclass
class _Held:
    """The likelihood where a linear function is constant. Until it is `renewed`, it steers by an earlier curvature."""

    likelihood: Likelihood
    function: Array
    axes: Array  # a root of the fit's covariance
    renews: bool

    def at(self, beta: Array) -> Point:
        return self.likelihood.at(beta, gram=self.renews)

    def root(self, point: Point) -> Array | None:
        if point.gram is None or not point.is_valid:
            return self.axes if point.is_valid else None
        root = cholesky(self.axes.T @ point.gram @ self.axes)
        return None if root is None else self.axes @ inverse_of(root)

    def step(self, root: Array, point: Point) -> Array:
        pull, across = point.score @ root, self.function @ root
        return root @ (pull - across * (pull @ across) / (across @ across))


class OrdinaryProfile:
    """Near an ordinary maximum the curvature hardly changes, so a point of the profile takes a pass or two and no X'WX.

    Where that fails, it asks for a whole refit.
    """

    def __init__(
        self,
        likelihood: Likelihood,
        solution: Solution,
        function: Array,
        rows: int,
        scale: float,
        refit: Callable[[float], float],
    ) -> None:
        root, self.solution, self.scale, self.refit = solution.covariance_root, solution, scale, refit
        self.held = _Held(likelihood, function, root, renews=rows * len(root) ** 2 < _CHEAP_GRAM)
        self.ridge = root @ (function @ root) / np.sum((function @ root) ** 2)
        self.bend = 0 * self.ridge  # of the path of the other coefficients, as it was last seen

    def rise(self, value: float) -> float:
        """Of the scaled deviance."""
        held, best = self.held, self.solution
        change, rule = value - held.function @ best.beta, Descent(_NEGLIGIBLE * self.scale, 100 * EPS * best.deviance)
        straight = best.beta + change * self.ridge
        run = iterate(held, held.at(straight + change**2 * self.bend), rule, _MOST_STEPS if held.renews else _FEW_STEPS)
        if not (run.converged or held.renews):
            held.renews = True
            run = iterate(held, held.at(run.point.beta), rule, _MOST_STEPS)
        if not run.converged or run.root is None or not change:
            return self.refit(value)
        step = held.step(run.root, run.point)
        self.bend = (run.point.beta + step - straight) / change**2
        return float(run.point.deviance - step @ run.point.score - best.deviance) / self.scale
