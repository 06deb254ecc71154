"""The search for the smoothing parameters: each step minimises the quadratic about a fit, and then fits again."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.errors import ConvergenceError
from rglm.remembered import remembered
from rglm.solver.irls import Run, iterate
from rglm.solver.smoothing.criteria import Criterion, Quadratic, Trial
from rglm.solver.smoothing.penalised import Penalised
from rglm.solver.smoothing.search import NEGLIGIBLE, Range, minimum, rivals

_MOST_STEPS, _MOST_HALVINGS, _MOST_ROUNDS = 100, 12, 4
_MOST_SCANNED = 3e9  # smoothing parameters, times the cube of the number of columns
_NUDGE = 1e-2
_MANY_ROWS, _TRUSTED = 200, 1e-3  # with so many rows for each column, a gain this small needs no pass to confirm it
_MOST_WARMING, _WARM = 6, 1e-3  # a gain in deviance, for each row


class Stage(NamedTuple):
    """The criterion at some smoothing parameters, with the quadratic about the fit there."""

    trial: Trial
    quadratic: Quadratic

    @property
    def deviance(self) -> float:
        return self.trial.deviance


@dataclass(frozen=True, eq=False)
class Search:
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
    def is_nearly_quadratic(self) -> bool:
        """What the quadratic leaves out, which is how the weights bend, shrinks as columns over rows."""
        return self.criterion.rows >= _MANY_ROWS * len(self.criterion.fixed)

    def _warmed(self, stage: Stage) -> Stage:
        """Choose the smoothness anew at each step of IRLS, while that gains much. Gu (1992), JCGS 1, 169."""
        for _ in range(_MOST_WARMING * self.is_nearly_quadratic * (not self._is_linear)):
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

    def step(self, foreseen: Trial, stage: Stage) -> Any:
        return foreseen

    def start(self) -> Stage:
        first = minimum(self._flat, self.range, self.range.middle)
        near, starts = first and self._warmed(Stage(first, self._flat)), [self.range.middle, self.range.last]
        if near:  # few rows may be separated under a slight penalty
            least = -np.inf if self.is_nearly_quadratic else self.range.first
            starts.insert(0, np.clip(near.trial.logs, least, self.range.last))
        if not (start := next(filter(None, (self.at(logs, near) for logs in starts)), None)):
            raise ConvergenceError(
                "The penalised fit did not converge. The smooths may separate the responses, or take means to the edge "
                "of their range. Use a smaller k, method='REML', or a link such as the logit or the log."
            )
        return start

    def carried(self, old: Quadratic) -> Quadratic:
        """About the coefficients of a fit in another family, by one pass."""
        point = self.fitter.unpenalised(old.beta, self.fitter.likelihood)
        gram = np.asarray(point.gram)
        return replace(old, criterion=self.criterion, deviance=point.deviance, score=point.score, gram=gram)

    def descent(self, start: Stage, negligible: float = 10 * NEGLIGIBLE) -> Run[Stage, Trial]:
        return iterate(self, start, _Downhill(negligible), _MOST_STEPS)

    def lowest(self, best: Stage) -> Stage:
        """From one minimum, any that a scan finds to be lower."""
        for _ in range(_MOST_ROUNDS * (len(best.trial.logs) * len(best.trial.beta) ** 3 <= _MOST_SCANNED)):
            if not (lower := next(self._lower(best), None)):
                break
            best = lower
        return best

    def _lower(self, best: Stage) -> Iterator[Stage]:
        for logs in rivals(best.quadratic, self.range, best.trial):
            foreseen = minimum(best.quadratic, self.range, logs)
            is_new = foreseen and abs(foreseen.jet.value - best.trial.jet.value) > 1e-5
            if is_new and foreseen and (start := self.at(foreseen.logs, best)):
                other = self.descent(start).point
                if other.trial.jet.value < best.trial.jet.value - 1e-5:
                    yield other

    def information(self, beta: Array) -> Array:
        return (self._flat if self.fitter.likelihood.family.has_steady_weights else self._rough(beta)).gram

    def curvature(self, best: Stage) -> Array:
        """The quadratic's own leaves out how the weights move, which matters only where the rows are few."""
        hessian, logs = best.trial.jet.hessian.copy(), best.trial.logs
        if not (self._is_linear or self.is_nearly_quadratic):
            for place in np.flatnonzero(hessian.diagonal() > 1e-3):
                moved = logs + _NUDGE * (np.arange(len(logs)) == place)
                if (exact := self.at(moved, best)) and (rough := best.quadratic.at(moved)):
                    hessian[place] += (exact.trial.jet.gradient - rough.jet.gradient) / _NUDGE
        return (hessian + hessian.T) / 4


@dataclass(frozen=True)
class _Downhill:
    """Towards the minimum that a quadratic foresees, unless the fall is `negligible`."""

    negligible: float

    def move(self, search: Search, here: Stage, foreseen: Any) -> tuple[Stage | None, bool]:
        fall, step = here.trial.jet.value - foreseen.jet.value, foreseen.logs - here.trial.logs
        if not fall > self.negligible:
            return None, True
        if search.is_nearly_quadratic and fall < _TRUSTED:
            return Stage(foreseen, here.quadratic), True
        for halvings in range(_MOST_HALVINGS):
            there = search.at(here.trial.logs + step / 2**halvings, here)
            if there and there.trial.jet.value < here.trial.jet.value:
                return there, False
        return None, True
