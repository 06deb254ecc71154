"""From rows in groups to a solution, or to the rows that stand in the way of one."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.effects import AbsorbedEffects
from rglm.blocks.layout import Layout
from rglm.blocks.source import Source
from rglm.errors import ConvergenceError, LimitError
from rglm.families.family import Family
from rglm.families.links import LINKS
from rglm.families.working import limit_side, working
from rglm.solver.absorbed.elimination import Elimination
from rglm.solver.absorbed.newton import EveryRow, Likelihood, Point, Predictor, Root, with_last_step
from rglm.solver.absorbed.separation import separated_rows
from rglm.solver.absorbed.structure import Structure
from rglm.solver.absorbed.within import TIGHT, Groups, Within, partial_out, prior_weights
from rglm.solver.aliasing import NullSpace
from rglm.solver.existence.cone import unit_rows
from rglm.solver.existence.divergence import Divergence
from rglm.solver.existence.separation import Separation
from rglm.solver.irls import iterate
from rglm.solver.solution import Solution
from rglm.solver.totals import Totals

MOST_MARGINS = 200_000_000  # groups times columns
_MOST_KEPT = 200_000_000  # rows times columns; past this, factors among the predictors stay codes between passes
_BETWEEN_LOOKS, _MOST_ITERATIONS = 8, 200  # an ordinary fit has ended before the first look for separation
_LEVEL, _SETTLED = 1e-12, 1e-6  # relative changes between two looks that are none: in deviance, and in coefficients
_GENERIC = 1e7  # the size of a direction that no fitted row notices, in units of its rounding


@dataclass(frozen=True, eq=False)
class Estimate:
    solution: Solution
    elimination: Elimination  # at the final weights
    regression: Array  # of the columns on the groups, at those weights

    def within(self, block: Block) -> Block:
        return Groups.of(self.elimination.structure).within(self.regression, block)

    def variance_of_eta(self, block: Block) -> Array:
        """Unscaled, for rows of the fit."""
        assert block.members is not None
        of_columns = (self.within(block).project(self.solution.covariance_root) ** 2).sum(axis=0)
        return of_columns + self.elimination.variance_of_effects(block.members)


@dataclass(frozen=True, eq=False)
class Separated:
    rows: Array
    null: NullSpace | None  # while they were still there


def solve_absorbed(
    source: Source, layout: Layout, structure: Structure, family: Family, totals: Totals
) -> Estimate | Separated:
    """Every row must have positive weight, and no group may have all its responses at one end of their range."""
    if (entries := int(structure.starts[-1]) * layout.width) > MOST_MARGINS:
        raise LimitError(
            f"The groups times the columns are {entries:,}, and the limit is {MOST_MARGINS:,}. Move the largest factor "
            "among the predictors to after the bar."
        )
    groups, first = (
        Groups.of(structure),
        partial_out(source, structure, prior_weights, is_final=family.is_least_squares),
    )
    regression, whitening = first.regression, first.whitening
    predictor = Predictor(groups, width := whitening.shape[1])

    def orthonormal(block: Block) -> Block:
        return block.with_columns(np.dot(groups.within(regression, block).dense.T, whitening).T)

    rows = source.map(orthonormal, keep=totals.rows * width <= _MOST_KEPT)
    steady = Root(first.elimination, np.zeros((len(regression), width)), np.eye(width), TIGHT)
    likelihood = Likelihood(rows, family, structure, predictor, steady if family.is_least_squares else None)
    if not isinstance(found := _maximum(likelihood, totals), _Maximum):
        return Separated(found, first.null)
    point, root, iterations, is_unresolved = found
    last = Within(steady.elimination, steady.regression, steady.inverse, None)
    if not family.is_least_squares:
        last = partial_out(rows, structure, partial(_weights, family, predictor, point.beta), root.regression)
        if last.null:
            raise _failure(family, structure)
    beta = whitening @ point.beta[:width]
    effects = _effects(first, point.beta[width:] - regression @ beta, structure)
    root_of_beta, deviance = whitening @ last.whitening, max(point.deviance, 0.0)
    solution = Solution(layout, beta, root_of_beta, deviance, iterations, null=first.null, effects=effects)
    solution = replace(solution, is_ill_conditioned=True, is_unresolved=is_unresolved)  # X'WX itself means nothing
    return Estimate(solution, last.elimination, regression + last.regression @ first.unwhitening)


def _weights(family: Family, predictor: Predictor, beta: Array, block: Block) -> Array:
    return working(family, block.y, predictor.eta(block, beta), block.weights).weight


class _Maximum(NamedTuple):
    point: Point
    root: Root
    iterations: int
    is_unresolved: bool = False


def _maximum(likelihood: Likelihood, totals: Totals) -> _Maximum | Array:
    """Or else some rows that are separated."""
    family, structure, width = likelihood.family, likelihood.structure, likelihood.predictor.width
    point, iterations = _first_point(likelihood, totals), 1
    while iterations < _MOST_ITERATIONS:
        run = iterate(likelihood, before := point, EveryRow(totals.rows), _BETWEEN_LOOKS)
        if run.root is None:
            break
        point, iterations = run.point, iterations + run.iterations
        step = run.weighted_at.step if point.step is None else point.step
        assert step is not None
        may_look = bool(family.asymptotes) and not structure.merges
        if may_look and (rows := separated_rows(likelihood, point, step, totals.mean)) is not None:
            return rows
        if run.converged:
            return _Maximum(with_last_step(point), run.root, iterations + 1)
        if before.deviance - point.deviance <= _LEVEL * point.deviance:
            if not may_look or family.edges:
                break
            # Where a predictor leaves a wide gap between a group's zeros and ones, any effect within it is as good.
            moved = np.linalg.norm((point.beta - before.beta)[:width]) > _SETTLED * np.linalg.norm(point.beta[:width])
            return _Maximum(point, run.root, iterations, bool(moved))
    raise _failure(family, structure)


def _first_point(likelihood: Likelihood, totals: Totals) -> Point:
    """One step from a mean for each row or, if that is not valid, the same mean for them all."""
    family, structure, groups = likelihood.family, likelihood.structure, likelihood.predictor.groups
    means = None
    if family.link is LINKS["log"] and family.asymptotes and not family.is_proportion:
        sums = likelihood.source.reduce(
            lambda block: np.array([groups.sums(block, block.prior_weights * each) for each in (block.y, 1)])
        )
        means = (sums[0] / sums[1])[structure.lead]
    start = likelihood.start(means)
    if (root := likelihood.root(start)) and np.isfinite(
        (point := likelihood.at(likelihood.step(root, start))).objective
    ):
        return point
    neutral = np.zeros(len(start.beta))
    neutral[likelihood.predictor.width :][structure.lead] = family.linkfun(np.array([totals.mean]))
    return likelihood.at(neutral)


def _failure(family: Family, structure: Structure) -> ConvergenceError:
    if family.asymptotes and structure.merges:
        return ConvergenceError(
            "Some rows seem to be separated, and on Dask they cannot be found and left out. Call compute() and fit in "
            "memory, or leave out the predictor that fits them perfectly."
        )
    return ConvergenceError(
        f"The fit did not converge: the {family.family} family with the {family.link.name} link seems to have no "
        "finite estimate for these data, because some fitted means keep moving towards an end of their range. Use "
        "fewer terms, or a link that has no boundary."
    )


def _effects(within: Within, effects: Array, structure: Structure) -> AbsorbedEffects:
    """With one generic direction that moves no fitted row. A new row that it moves has no estimate."""
    random, of_columns, of_groups = np.random.default_rng(0), np.zeros(len(within.whitening)), np.zeros(len(effects))
    if len(structure.counts) == 2 and (parts := structure.components[0])[2].any():
        shifts = _GENERIC * random.normal(size=parts[2].max() + 1)
        of_groups = np.append(shifts[parts[2]], -shifts[parts[3]])
    if len(structure.counts) > 2:
        of_groups, elimination = _GENERIC * random.normal(size=(len(effects), 1)), within.elimination
        for _ in range(2):
            of_groups -= elimination.solve(elimination.times(of_groups), TIGHT)
    if within.null:
        of_columns = within.null.blend / np.sqrt(len(within.null.columns))
    free = structure.split(of_groups.ravel() - within.regression @ of_columns)
    return AbsorbedEffects.of(structure.normalised(effects), of_columns, free)


def with_divergence(estimate: Estimate, before: NullSpace | None, family: Family, separated: Block) -> Estimate:
    """Columns that only the separated rows told apart have no finite estimate. Those rows also decide its sign."""
    solution = estimate.solution
    if not (solution.null and (null := solution.null.beyond(before))):
        return estimate
    effects = solution.effects
    assert isinstance(effects, AbsorbedEffects)
    assert separated.members is not None
    rows = separated.take(np.flatnonzero((separated.members >= 0).all(axis=0)))
    structure = estimate.elimination.structure
    of_groups = np.concatenate(effects.free_effects) + estimate.regression @ effects.free_columns
    rows = rows.take(np.flatnonzero(np.abs(Groups.of(structure).times(rows, of_groups)) < effects.NOTICED))
    loadings = estimate.within(rows).project(null.directions).T * limit_side(family, rows.y)[:, None]
    loadings = np.where(np.abs(loadings) > null.noise, loadings, 0)
    whitening = np.diag(1 / np.maximum(np.abs(loadings).max(axis=0, initial=0), null.noise))
    constraints = np.unique(unit_rows(loadings[loadings.any(axis=1)] @ whitening).round(12), axis=0)
    inside = np.linalg.lstsq(constraints, np.ones(len(constraints)))[0]
    divergence = Divergence(Separation(np.zeros(len(solution.beta)), 1.0), null, whitening, constraints, inside)
    return replace(estimate, solution=replace(solution, null=before, divergence=divergence))
