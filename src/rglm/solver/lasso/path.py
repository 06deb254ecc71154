"""The path: glmnet's scaling, its sequence of penalties and its rules for stopping early."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.errors import ConvergenceError, DataError
from rglm.families.family import Family
from rglm.progress import report_pass
from rglm.solver.lasso.active_set import Penalty
from rglm.solver.lasso.deviances import Deviances, Points
from rglm.solver.lasso.newton import Newton
from rglm.solver.lasso.ridge import InRowSpace
from rglm.solver.lasso.slabs import Slab

_LEAST_ALPHA = 1e-3  # no penalty makes a ridge fit zero, so its path begins where this one's would
_FEWEST_POINTS, _LEAST_GAIN, _MOST_EXPLAINED = 5, 1e-5, 0.999
_CONSTANT = 1e-13  # a variance that is this share of the mean square is rounding
_FLOOR = 1e-4  # of the null deviance: a perfect fit is not chased below it
_RUNAWAY = 0.01  # a last step of this size in the linear predictor gains nothing only if it is on its way to infinity
_FEWEST_SCREENED = 200  # so many columns may join those that are tried, or as many again
_MOST_DOUBLINGS = 60
_WORK_OF_RUN, _LONGEST_RUN = 24_000, 34  # a longer run starts too far from its end, which the path may never reach

Found = tuple[Array, Points, Array]  # the columns that were tried, each fit's answer in them, and the first's last step


class Net(NamedTuple):
    """What is asked for."""

    alpha: float
    factors: Array  # of each column's penalty, after a first of 0 for the intercept
    standardize: bool
    intercept: bool
    lambdas: Array | None
    length: int
    least_ratio: float


@dataclass
class Paths:
    """For each penalty, the first fit's deviance, and every fit's coefficients in the columns that were tried."""

    width: int
    null_deviance: float
    lambdas: list[float] = field(default_factory=list)
    deviances: list[float] = field(default_factory=list)
    points: list[tuple[Array, Array]] = field(default_factory=list)
    failed_at: float | None = None
    diverges: bool = False

    def beta(self, fit: int) -> Array:
        beta = np.zeros((len(self.points), self.width))
        for row, (columns, values) in zip(beta, self.points, strict=True):
            row[columns] = values[fit]
        return beta


def solve_paths(deviances: Deviances, net: Net, rows: int) -> Paths:
    weight, spread, start = _moments(deviances, net)
    factors, varies = _rescaled(net.factors), spread > 0
    allowed = varies & np.isfinite(net.factors)
    allowed[:, 0] = net.intercept
    scale = spread if net.standardize else np.ones_like(spread)
    zero, every = np.zeros_like(scale), np.arange(len(factors))

    null = _unpenalised(deviances, start, Penalty(zero, zero, allowed & (every == 0)), rows, abs(start.deviance))[0]
    is_free = allowed & (factors == 0)
    here, last_step = null, zero
    if is_free[:, 1:].any():
        here, last_step = _unpenalised(deviances, null, Penalty(zero, zero, is_free), rows, abs(null.deviance))
    paths = Paths(len(factors), null.deviance, diverges=_runs_away(deviances.family, last_step[0], spread[0]))

    lasso = weight[:, None] * factors * scale
    ridge = lasso * scale * (1 - net.alpha)
    if deviances.family.is_least_squares:
        ridge /= np.sqrt(np.where(null.deviances > 0, null.deviances, 1) / weight)[:, None]
    # glmnet scales a generalised ridge path by the scores from before the unpenalised columns are fitted.
    score = here.score if net.alpha or deviances.family.is_least_squares else null.score
    pulls = np.where(allowed & ~is_free, np.abs(score) / lasso, 0)
    lambdas = _sequence(net, pulls[0].max()) if net.lambdas is None else net.lambdas
    unit, previous = Penalty(lasso * net.alpha, ridge, allowed), pulls.max() / max(net.alpha, _LEAST_ALPHA)
    begun = deviances, here, rows, _FLOOR * abs(null.deviance)
    if min(lambdas) > 0 and InRowSpace.suits(deviances, unit, spread):
        solutions = _in_turn(InRowSpace(*begun, unit), unit, lambdas, previous)
    elif deviances.is_wide:
        solutions = _in_turn(_Screened(*begun), unit, lambdas, previous)
    else:
        solutions = _in_runs(Newton(*begun), unit, lambdas, rows)
    for penalty, found in zip(lambdas.tolist(), solutions, strict=True):
        if found is None:
            paths.failed_at = penalty
            break
        columns, answer, last_step = found
        if net.lambdas is None and not paths.lambdas and net.alpha >= _LEAST_ALPHA:
            answer.beta[0], answer.deviances[0] = here.beta[0, columns], here.deviance  # zero, and not rounding
        paths.diverges |= penalty == 0 and _runs_away(deviances.family, last_step, spread[0, columns])
        paths.lambdas.append(penalty)
        paths.deviances.append(answer.deviance)
        paths.points.append((columns, answer.beta))
        report_pass(f", penalty {len(paths.lambdas)} of {len(lambdas)}", begins=False)
        if net.lambdas is None and _has_levelled(deviances.family, paths):
            break
    return paths


def _in_runs(newton: Newton, unit: Penalty, lambdas: Array, rows: int) -> Iterator[Found | None]:
    """Solves for all the columns. A small problem costs calls, not arithmetic, so it takes many penalties at once."""
    fits, width = unit.lasso.shape
    work = fits * (width**2 + rows * (not newton.is_quadratic))
    length, columns = min(max(_WORK_OF_RUN // work * newton.is_small, 1), _LONGEST_RUN), np.arange(width)
    while len(run := lambdas[:length]):
        newton.stack(start := newton.here, len(run))
        if newton.solve(unit.times(run)):
            lambdas, steps = lambdas[length:], newton.answer.beta - newton.here.beta
            for first in range(0, len(steps), fits):
                yield columns, newton.answer.take(slice(first, first + fits)), steps[first]
        elif len(run) == 1:
            yield None
            return
        else:  # to find the first that fails
            newton.stack(start, length := 1)


def _in_turn(solver: InRowSpace | _Screened, unit: Penalty, lambdas: Array, first: float) -> Iterator[Found | None]:
    for previous, penalty in itertools.pairwise([first, *lambdas.tolist()]):
        yield solver.at(unit, penalty, previous)


class _Screened:
    """Solves for the likely columns, and then checks them all.

    Tibshirani and others (2012), "Strong rules for discarding predictors in lasso-type problems".
    """

    def __init__(self, deviances: Deviances, start: Points, rows: int, floor: float) -> None:
        self.deviances, self.rows, self.floor = deviances, rows, floor
        self.here = start._replace(beta=start.beta.copy())
        self.pulls: Array | None = None
        self.is_used = (start.beta != 0).any(axis=0)

    def at(self, unit: Penalty, penalty: float, previous: float) -> Found | None:
        if self.pulls is None:
            self.reach = np.where(unit.allowed & (unit.lasso > 0), 1 / unit.lasso, 0)
            self.is_smooth = (unit.allowed & (unit.lasso == 0)).any(axis=0)
            self.is_smooth[0] = True
            self.pulls = (np.abs(self.here.score) * self.reach).max(axis=0)
        is_tried, bound = self.is_used | self.is_smooth, min(2 * penalty - previous, penalty)
        while True:
            likely = np.flatnonzero((self.pulls > bound) & ~is_tried)
            is_tried[likely[np.argsort(-self.pulls[likely])[: max(_FEWEST_SCREENED, is_tried.sum())]]] = True
            columns, here = np.flatnonzero(is_tried), self.here
            start = Points(here.beta[:, columns], here.deviances, here.score[:, columns])
            some = self.deviances if is_tried.all() else self.deviances.select(columns)
            newton = Newton(some, start, self.rows, self.floor)
            if not newton.solve(unit.part(slice(None), columns).times(np.array([penalty]))):
                return None
            here.beta[:, columns] = beta = newton.answer.beta
            self.here, bound = self.deviances.at(here.beta), penalty
            self.pulls = (np.abs(self.here.score) * self.reach).max(axis=0)
            if not (self.pulls[~is_tried] > penalty).any():
                self.is_used[columns] = (beta != 0).any(axis=0)
                return columns, newton.answer, beta[0] - newton.here.beta[0]


def _moments(deviances: Deviances, net: Net) -> tuple[Array, Array, Points]:
    """Each fit's total weight, its columns' standard deviations, and a point to start from."""
    family, left_out = deviances.family, deviances.left_out

    def of_slab(slab: Slab) -> tuple[Array, ...]:
        weights, offset = slab.weights_without(left_out), 0 * slab.y if slab.offset is None else slab.offset
        return (
            slab.dot(weights),
            slab.squared().dot(weights),
            np.array([slab.y, offset]) @ slab.weights,
            slab.weights.sum(),
        )

    sums, squares, totals, total = deviances.sums(of_slab)
    weight, (mean, offset) = sums[:, :1], totals / total
    variance = squares / weight - (sums / weight) ** 2
    spread = np.sqrt(np.where(variance > _CONSTANT * squares / weight, variance, 0))
    beta = np.zeros_like(sums)
    if not np.isfinite(level := family.linkfun(np.array([mean]))[0]) and mean in family.mu_range:
        raise DataError(f"The response is {mean:g} in every row, so there is nothing to fit.")
    beta[:, 0] = level - offset if net.intercept else 0
    start = deviances.at(beta)
    for edge, inward in family.edges if net.intercept else ():  # offsets may have pushed some rows over it
        for doubling in range(_MOST_DOUBLINGS):
            if np.isfinite(start.deviances).all():
                break
            start = deviances.at(beta + inward * abs(level - edge) * 2.0**doubling * (np.arange(beta.shape[1]) == 0))
    if not np.isfinite(start.deviances).all():
        raise ConvergenceError(
            f"The path begins with no slopes, and the {family.link.name} link gives no valid means there. "
            "Keep the intercept, or use another link."
        )
    if abs(start.deviance) <= 1e-28 * total * mean**2:
        raise DataError(f"The response is {mean:g} in every row, less any offset, so there is nothing to fit.")
    return weight[:, 0], spread, start


def _rescaled(factors: Array) -> Array:
    """They average 1 over the columns, and one that is excluded counts as 1."""
    finite = np.where(np.isfinite(factors), factors, 1)
    return finite / finite[1:].mean()


def _unpenalised(deviances: Deviances, start: Points, none: Penalty, rows: int, size: float) -> tuple[Points, Array]:
    """The fit of the allowed columns, and the last step towards it."""
    columns, beta, step = np.flatnonzero(none.allowed.any(axis=0)), start.beta.copy(), np.zeros_like(start.beta)
    if not len(columns):
        return start, step
    some = deviances.select(columns := np.union1d(0, columns))
    newton = Newton(some, Points(beta[:, columns], start.deviances, start.score[:, columns]), rows, _FLOOR * size)
    for _ in range(2):  # the first penalty needs more digits than the others
        if not newton.solve(none.part(slice(None), columns)):
            raise ConvergenceError(
                "The columns without a penalty have no maximum inside the valid range of the mean. "
                "Penalise them, or use another link."
            )
        step[:, columns] = newton.answer.beta - newton.here.beta
        newton.here = newton.at(newton.answer.beta)
    beta[:, columns] = newton.here.beta
    return deviances.at(beta), step


def _runs_away(family: Family, last_step: Array, spread: Array) -> bool:
    return bool(family.asymptotes) and bool((np.abs(last_step) * spread > _RUNAWAY).any())


def _sequence(net: Net, pull: float) -> Array:
    if not pull > 0:
        raise DataError("No penalised column is related to the response, or varies at all, so there is no path.")
    return pull / max(net.alpha, _LEAST_ALPHA) * np.geomspace(1, net.least_ratio, net.length)


def _has_levelled(family: Family, paths: Paths) -> bool:
    """glmnet measures the gain in its own way for each family."""
    if len(paths.deviances) < _FEWEST_POINTS or family.deviance_at_zero:
        return False
    first, *_, before, last = (1 - deviance / paths.null_deviance for deviance in paths.deviances[-_FEWEST_POINTS:])
    if last > _MOST_EXPLAINED:
        return True
    if family.family == "poisson":
        return last - first < 10 * _LEAST_GAIN * last
    return last - before < _LEAST_GAIN * (last if family.family == "gaussian" else 1)
