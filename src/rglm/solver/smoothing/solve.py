"""From rows and penalties to a solution. The unpenalised columns come first, and settle aliasing and separation."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.layout import Layout
from rglm.blocks.source import Source
from rglm.errors import ConvergenceError, DataError
from rglm.families.family import Family
from rglm.remembered import remembered
from rglm.solver.algebra import cholesky, inverse_of
from rglm.solver.control import as_control
from rglm.solver.existence.separation import rows_that_stay
from rglm.solver.irls import iterate
from rglm.solver.likelihood import Likelihood
from rglm.solver.smoothing.criteria import Criterion, Quadratic, Trial
from rglm.solver.smoothing.penalised import Axes, Penalised
from rglm.solver.smoothing.saturated import saturated_likelihood
from rglm.solver.smoothing.search import NEGLIGIBLE, Range, minimum, rivals
from rglm.solver.solution import Solution
from rglm.solver.solve import solve
from rglm.solver.totals import Totals

_MOST_STEPS, _MOST_HALVINGS, _MOST_ROUNDS = 100, 12, 4
_MOST_SCANNED = 3e9  # smoothing parameters, times the cube of the number of columns
_NUDGE = 1e-2
_MANY_ROWS, _TRUSTED = 200, 1e-3  # with so many rows for each column, a gain this small needs no pass to confirm it
_MOST_WARMING, _WARM = 6, 1e-3  # a gain in deviance, for each row


class Settings(NamedTuple):
    method: str  # "GCV.Cp", "REML" or "ML"
    scale: float | None
    gamma: float = 1.0


class Stage(NamedTuple):
    """The criterion at some smoothing parameters, with the quadratic about the fit there."""

    trial: Trial
    quadratic: Quadratic

    @property
    def deviance(self) -> float:
        return self.trial.deviance


class Estimate(NamedTuple):
    solution: Solution  # whose covariance is the Bayesian one
    parameters: Array  # all the smoothing parameters
    criterion: str
    score: float
    scale: float | None  # at which a likelihood is highest
    total: Array  # of the penalties
    each: Array  # of those that were estimated
    slopes: Array  # of beta, in the log of each of those
    curvature: Array | None  # of minus the log-likelihood in those logs


@dataclass(frozen=True, eq=False)
class _Search:
    criterion: Criterion
    fitter: Penalised

    @remembered
    def _flat(self) -> Quadratic:
        """About the unpenalised fit."""
        return self._rough(np.zeros(len(self.criterion.fixed)))

    def _rough(self, beta: Array) -> Quadratic:
        """From one pass, as if the weights stood still."""
        point = self.fitter.unpenalised(beta, replace(self.fitter.likelihood, is_observed=False))
        gram = np.asarray(point.gram)
        return Quadratic(self.criterion, beta, point.deviance, point.score, gram, gram, 0 * beta)

    @property
    def _is_nearly_quadratic(self) -> bool:
        """What the quadratic leaves out, which is how the weights bend, shrinks as columns over rows."""
        return self.criterion.rows >= _MANY_ROWS * len(self.criterion.fixed)

    def _warmed(self, stage: Stage) -> Stage:
        """Choose the smoothness anew at each step of IRLS, while that gains much. Gu (1992), JCGS 1, 169."""
        for _ in range(_MOST_WARMING * self._is_nearly_quadratic * (not self._is_linear)):
            rough = self._rough(stage.trial.beta)
            pull = self.criterion.total(stage.trial.logs) @ stage.trial.beta**2
            trial = (
                minimum(rough, self.range, stage.trial.logs) if rough.deviance < self._flat.deviance - pull else None
            )
            if not trial:
                break
            stage = Stage(trial, rough)
            if rough.deviance - trial.deviance < _WARM * self.criterion.rows * self.fitter.unit:
                break
        return stage

    @property
    def _is_linear(self) -> bool:
        return self.fitter.likelihood.family.is_least_squares

    @remembered
    def range(self) -> Range:
        return Range.of(self.criterion, self._flat.gram)

    def at(self, logs: Array, near: Stage | None = None) -> Any:
        quadratic: Quadratic | None = self._flat
        if not self._is_linear:
            guess = (near.quadratic if near else self._flat).at(logs)
            starts = [*([guess.beta] if guess else []), *([near.trial.beta] if near else []), self._flat.beta]
            quadratic = replace(self.fitter, total=self.criterion.total(logs)).quadratic(self.criterion, starts)
        trial = quadratic and quadratic.at(logs)
        return Stage(trial, quadratic) if trial and quadratic else None

    def root(self, stage: Stage) -> Trial | None:
        return minimum(stage.quadratic, self.range, stage.trial.logs)

    def step(self, foreseen: Trial, stage: Stage) -> Array:
        is_worth_it = foreseen.jet.value < stage.trial.jet.value - 10 * NEGLIGIBLE
        return (foreseen.logs - stage.trial.logs) * is_worth_it

    def move(self, _: Any, here: Stage, step: Array) -> tuple[Stage | None, bool]:
        if step.any() and self._is_nearly_quadratic:
            foreseen = here.quadratic.at(here.trial.logs + step)
            if foreseen and here.trial.jet.value - foreseen.jet.value < _TRUSTED:
                return Stage(foreseen, here.quadratic), True
        for halvings in range(_MOST_HALVINGS * step.any()):
            there = self.at(here.trial.logs + step / 2**halvings, here)
            if there and there.trial.jet.value < here.trial.jet.value:
                return there, False
        return None, True

    def best(self) -> tuple[Stage, int]:
        first = minimum(self._flat, self.range, self.range.middle)
        near, starts = first and self._warmed(Stage(first, self._flat)), [self.range.middle, self.range.last]
        if near:  # few rows may be separated under a slight penalty
            least = -np.inf if self._is_nearly_quadratic else self.range.first
            starts.insert(0, np.clip(near.trial.logs, least, self.range.last))
        if not (start := next(filter(None, (self.at(logs, near) for logs in starts)), None)):
            raise ConvergenceError(
                "The penalised fit did not converge. The smooths may separate the responses, or take means to the edge "
                "of their range. Use a smaller k, method='REML', or a link such as the logit or the log."
            )
        run = iterate(self, start, self, _MOST_STEPS)
        best, steps = run.point, run.iterations
        for _ in range(_MOST_ROUNDS * (len(best.trial.logs) * len(best.trial.beta) ** 3 <= _MOST_SCANNED)):
            if not (lower := next(self._lower(best), None)):
                break
            best = lower
        return best, steps

    def _lower(self, best: Stage) -> Iterator[Stage]:
        for logs in rivals(best.quadratic, self.range, best.trial):
            foreseen = minimum(best.quadratic, self.range, logs)
            is_new = foreseen and abs(foreseen.jet.value - best.trial.jet.value) > 1e-5
            if is_new and foreseen and (start := self.at(foreseen.logs, best)):
                other = iterate(self, start, self, _MOST_STEPS).point
                if other.trial.jet.value < best.trial.jet.value - 1e-5:
                    yield other

    def information(self, beta: Array) -> Array:
        return (self._flat if self.fitter.likelihood.family.has_steady_weights else self._rough(beta)).gram

    def curvature(self, best: Stage) -> Array:
        """The quadratic's own leaves out how the weights move, which matters only where the rows are few."""
        hessian, logs = best.trial.jet.hessian.copy(), best.trial.logs
        if not (self._is_linear or self._is_nearly_quadratic):
            for place in np.flatnonzero(hessian.diagonal() > 1e-3):
                moved = logs + _NUDGE * (np.arange(len(logs)) == place)
                if (exact := self.at(moved, best)) and (rough := best.quadratic.at(moved)):
                    hessian[place] += (exact.trial.jet.gradient - rough.jet.gradient) / _NUDGE
        return (hessian + hessian.T) / 4


def solve_smooth(
    rows: Source, layout: Layout, family: Family, totals: Totals, penalties: Array, given: Array, settings: Settings
) -> Estimate:
    """`penalties` has a row for each smoothing parameter, which is `given` or else NaN."""
    is_estimated = np.isnan(given)
    fixed = given[~is_estimated] @ penalties[~is_estimated]
    is_penalised = penalties[is_estimated].any(axis=0) | (fixed > 0)
    free, control = np.flatnonzero(~is_penalised), as_control(None)
    narrow = rows.map(lambda block: block.select(free))
    plain = solve(narrow, layout.select(free), family, totals, control).widened(free, layout)
    rows = rows_that_stay(rows, plain.divergence.push.sides) if plain.divergence else rows
    if plain.on_boundary or plain.is_unresolved or (plain.divergence and not rows.reduce(len)):
        raise DataError(
            "Separation: straight lines already fit the response perfectly, or take means to the edge of their range, "
            "so no smoothness can be estimated. Use fewer terms, or a link such as the logit or the log."
        )
    axes = own = Axes(plain.covariance_root, np.flatnonzero(is_penalised))
    rank, width = axes.free.shape[1], axes.free.shape[1] + len(axes.penalised)
    if plain.is_ill_conditioned:
        own, whole = Axes(np.eye(width, rank), np.arange(rank, width)), axes.lift(np.eye(width))

    def about_plain(block: Block) -> Block:
        block = replace(block, offset=block.eta(plain.beta))
        return block if own is axes else block.with_columns(block.project(whole))

    def on_axes(penalty: Array) -> Array:
        return np.concatenate([np.zeros((*penalty.shape[:-1], rank)), penalty[..., is_penalised]], axis=-1)

    name = settings.method if settings.method != "GCV.Cp" else "UBRE" if settings.scale else "GCV"
    constant = (
        -2 * np.linalg.slogdet(axes.free[axes.free.any(axis=1)])[1] if name == "REML" and not plain.divergence else 0
    )
    saturated = saturated_likelihood(narrow, family, totals, is_needed=name in ("REML", "ML"))
    parts = on_axes(penalties[is_estimated]), on_axes(fixed), totals.rows, settings.scale, settings.gamma, saturated
    criterion, unit = Criterion(name, *parts, constant), settings.scale or max(plain.deviance / totals.rows, 1e-200)
    likelihood = Likelihood(rows.map(about_plain), family, is_observed=True)
    search = _Search(criterion, Penalised(likelihood, own, criterion.fixed, unit))
    best, steps = search.best()
    trial = best.trial
    total, parameters = criterion.total(trial.logs), given.copy()
    parameters[is_estimated] = np.exp(trial.logs)
    root, beta = cholesky(search.information(trial.beta) + np.diag(total)), plain.beta + axes.lift(trial.beta)
    assert root is not None
    solution = replace(plain, beta=beta, weighted_at=beta, covariance_root=axes.lift(inverse_of(root)))
    return Estimate(
        replace(solution, deviance=trial.deviance, iterations=steps),
        parameters,
        name,
        criterion.score(trial.jet.value),
        trial.scale,
        parameters @ penalties,
        (parameters[:, None] * penalties)[is_estimated],
        axes.lift(trial.slopes.T).T,
        search.curvature(best) if criterion.is_likelihood and len(trial.logs) else None,
    )
