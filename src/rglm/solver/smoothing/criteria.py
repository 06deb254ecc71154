"""GCV, UBRE, REML and ML for a quadratic deviance, each on the scale of minus twice a log-likelihood."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.remembered import remembered
from rglm.solver.smoothing.factored import Factored
from rglm.solver.smoothing.jets import Jet

# From the log of the dispersion to minus twice the saturated log-likelihood, and its two derivatives.
Saturated = Callable[[float], tuple[float, float, float]]
_CHECKED_STEP, _LAST_STEP = 1e-4, 1e-6  # in that log. The last leaves an error of about its square


@dataclass(frozen=True, eq=False)
class Criterion:
    name: str  # "GCV", "UBRE", "REML" or "ML"
    penalties: Array  # a row for each smoothing parameter that is estimated
    fixed: Array  # the sum of the others
    rows: int
    scale: float | None  # the dispersion, if it is known
    gamma: float
    saturated: Saturated
    constant: float = 0.0  # from the unpenalised columns' having been made orthonormal
    shift: float = 0.0  # from the log mean deviance to where the search for the log dispersion starts

    @property
    def is_likelihood(self) -> bool:
        return self.name in ("REML", "ML")

    @remembered
    def is_penalised(self) -> Array:
        return self.penalties.any(axis=0) | (self.fixed > 0)

    def total(self, logs: Array) -> Array:
        return np.exp(logs) @ self.penalties + self.fixed

    @remembered
    def _free(self) -> int:
        return int(np.count_nonzero(~self.is_penalised)) * (self.name == "REML")

    def _mean_deviance(self, misfit: float) -> float:
        return max(misfit, 1e-300) / max(self.rows - self.gamma * self._free, 1e-3)

    def shift_at(self, trial: Trial) -> float:
        """It changes little with a family's shape, whatever the units."""
        misfit = trial.deviance + self.total(trial.logs) @ trial.beta**2
        return 0.0 if self.scale or not trial.scale else math.log(trial.scale / self._mean_deviance(misfit))

    def of_likelihood(self, misfit: Jet) -> tuple[Jet, float]:
        """The part that has the penalised deviance and the dispersion, and the best such dispersion."""
        gamma, free = self.gamma, self._free
        log = math.log(self.scale or self._mean_deviance(misfit.value)) + self.shift
        (saturated, slope, own), bend, lowest, step = self.saturated(log), math.inf, math.inf, 0.0
        for _ in range(0 if self.scale else 50):
            value = (ratio := misfit.value / math.exp(log)) + saturated - gamma * free * log
            if value > lowest and abs(step) > _CHECKED_STEP:
                log -= (step := step / 2)  # near a power of 1, a Tweedie likelihood has many narrow peaks
            else:
                lowest, bend = value, ratio + max(own, 0)
                log += (step := min(max((ratio - slope + gamma * free) / bend, -1), 1))
                if abs(step) < _LAST_STEP:
                    saturated += step * (slope + step * own / 2)
                    break
            saturated, slope, own = self.saturated(log)
        scale = math.exp(log)
        value = (misfit.value / scale + saturated) / gamma - free * math.log(2 * math.pi * scale / gamma)
        return misfit.through(value, 1 / (gamma * scale), -1 / (gamma * scale**2 * bend)), scale

    def of_prediction(self, deviance: Jet, edf: Jet) -> Jet:
        n, gamma = self.rows, self.gamma
        if self.scale:
            return deviance * (1 / self.scale) + edf * (2 * gamma)
        misfit, left = max(deviance.value, 1e-150), n - gamma * edf.value
        if left <= 1e-6:
            return deviance.through(math.inf, 0, 0)
        of_edf = edf.through(-2 * n * math.log(left), 2 * n * gamma / left, 2 * n * (gamma / left) ** 2)
        return deviance.through(n * math.log(n * misfit), n / misfit, -n / misfit**2) + of_edf

    def score(self, value: float) -> float:
        """As mgcv shows it."""
        if self.is_likelihood:
            return (value + self.constant) / 2
        return self.scale * (value / self.rows - 1) if self.scale else math.exp(value / self.rows)


class Trial(NamedTuple):
    logs: Array
    jet: Jet
    beta: Array
    deviance: float
    slopes: Array  # of beta, in each log
    scale: float | None


@dataclass(frozen=True, eq=False)
class Quadratic:
    """The deviance about some coefficients. For a linear model it is exact.

    For any other, the weights move with the coefficients, and `drift` is the slope that this gives the criterion. So
    the gradient is exact here, and the minimum nearby is an excellent step that needs no pass over the rows.
    """

    criterion: Criterion
    beta: Array
    deviance: float
    score: Array
    gram: Array  # with the observed weights
    expected: Array  # the same array, under a canonical link
    drift: Array

    @remembered
    def _target(self) -> Array:
        return self.gram @ self.beta + self.score

    def at(self, logs: Array) -> Trial | None:
        criterion, total = self.criterion, self.criterion.total(logs)
        if (root := Factored.of(self.gram, total)) is None:
            return None
        each, inverse, beta = np.exp(logs)[:, None] * criterion.penalties, root.inverse(), root.solve(self._target)
        change, slopes = beta - self.beta, -(each * beta) @ inverse
        deviance = max(self.deviance + change @ (self.gram @ change - 2 * self.score), 0.0)

        def along(direction: Array, value: float) -> Jet:
            cross = (each * (inverse @ direction)) @ slopes.T
            return Jet.of_penalty(value, slopes @ direction, -cross - cross.T)

        drift, scale = along(self.drift, self.drift @ change), None
        if criterion.is_likelihood:
            misfit = Jet.of_penalty(deviance + total @ beta**2, each @ beta**2, 2 * (each * beta) @ slopes.T)
            jet, scale = criterion.of_likelihood(misfit)
            jet += self._determinants(each, total, root.log_determinant, inverse) + drift
        else:
            fit = along(-2 * total * beta, deviance)
            fit = Jet(deviance, fit.gradient, fit.hessian + 2 * slopes @ self.gram @ slopes.T)
            jet = criterion.of_prediction(fit, self._edf(each, total, inverse) + drift)
        return Trial(logs, jet, beta, deviance, slopes, scale) if math.isfinite(jet.value) else None

    def _determinants(self, each: Array, total: Array, log_determinant: float, inverse: Array) -> Jet:
        """REML integrates over all the coefficients, and ML over those that are penalised."""
        own = self.criterion.is_penalised
        shares, logs = each[:, own] / total[own], np.log(total[own]).sum()
        if self.criterion.name == "ML":
            log_determinant, inverse = inverse_where(self.gram, total, own)
        of_curvature = Jet.of_penalty(log_determinant, each @ inverse.diagonal(), -each @ inverse**2 @ each.T)
        return of_curvature + Jet.of_penalty(-logs, -shares.sum(axis=1), shares @ shares.T)

    def _edf(self, each: Array, total: Array, inverse: Array) -> Jet:
        if self.expected is not self.gram:
            inverse = inverse_where(self.expected, total, np.ones(len(total), bool))[1]
        kept = inverse @ self.expected
        sampling = kept @ inverse
        return Jet.of_penalty(kept.trace(), -each @ sampling.diagonal(), 2 * each @ (inverse * sampling) @ each.T)


def inverse_where(gram: Array, total: Array, is_chosen: Array) -> tuple[float, Array]:
    """The log determinant of the penalised curvature in some columns, and its inverse, which is zero in the others."""
    own, inverse = ... if is_chosen.all() else np.ix_(is_chosen, is_chosen), np.zeros_like(gram)
    if not is_chosen.any():
        return 0, inverse
    root = Factored.of(gram[own], total[is_chosen])
    inverse[own] = root.inverse() if root else np.nan
    return root.log_determinant if root else math.nan, inverse
