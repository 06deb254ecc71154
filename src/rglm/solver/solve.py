"""From rows and a family to a solution: aliasing, then the maximum, and whether a finite one exists."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from rglm.blocks.block import Block
from rglm.blocks.crossproducts import MOST_BATCHED
from rglm.blocks.layout import Layout
from rglm.blocks.sorted_rows import SortedRows
from rglm.blocks.source import Source
from rglm.errors import ConvergenceError, NoValidMeansError
from rglm.families.family import Family
from rglm.families.working import limit_side
from rglm.printing.numbers import format_number
from rglm.solver.algebra import solve_with
from rglm.solver.aliasing import Basis, find_basis, is_plainly_sound
from rglm.solver.control import Control
from rglm.solver.existence.divergence import describe_divergence
from rglm.solver.existence.search import Found, find_separation
from rglm.solver.existence.separation import Suspects
from rglm.solver.irls import Run
from rglm.solver.likelihood import Likelihood
from rglm.solver.maximise import R_MAXIT, Estimate, Maximiser
from rglm.solver.solution import Solution
from rglm.solver.totals import Totals, count
from rglm.threads import numerics

# An ordinary fit has ended by now. Following a level with no events for R's other ten iterations would cost more
# than the fit itself, and make X'WX too ill-conditioned for Cholesky.
_FIRST_LOOK = 7
_WORTH_SINGLE = 10**7  # rows times columns squared, from which single precision pays
_MOST_SORTED = 200_000  # entries of the model matrix
# Finite coefficients must be able to show the limit: a move in eta of this size may not be in doubt.
_MOST_PUSHED_NOISE = 100


def solve(source: Source, layout: Layout, family: Family, totals: Totals, control: Control) -> Solution:
    """The maximum-likelihood fit, or its limit if there is no finite one. Every row must have positive weight."""
    with numerics():
        if family.edges and layout.centres is None:
            source = source.map(partial(_without_pinned, family), keep=False)
        return _solve(source, layout, family, totals, control)


def _solve(source: Source, layout: Layout, family: Family, totals: Totals, control: Control) -> Solution:
    basis = Basis(layout, np.arange(layout.width))
    likelihood, is_large = Likelihood(source, family), totals.rows * layout.width**2 > _WORTH_SINGLE
    steers = is_large and layout.width > MOST_BATCHED and not (layout.pieces or family.has_steady_weights)
    start = likelihood.steering(None) if steers else likelihood.at(None) if layout.width else None
    if start and not (start.gram is not None and is_plainly_sound(layout, start.gram, start.cholesky)):
        basis, start = find_basis(source), None
    problem = Problem.of(source, basis, family, totals, control)
    maximiser = problem.maximiser
    if not len(basis.kept):
        return problem.solution(maximiser.with_no_columns())
    run, start = Run.at(start or maximiser.likelihood.at(None)), None
    looks_early = bool(family.asymptotes and layout.pieces)
    run = maximiser.follow_r(run, _FIRST_LOOK if looks_early else R_MAXIT)
    if looks_early and maximiser.is_running(run) and (limit := _limit_along(problem, run, searches=False)):
        return limit
    if looks_early and run.iterations == _FIRST_LOOK and not run.converged:
        run = maximiser.follow_r(run, R_MAXIT)
    if maximiser.is_running(run):
        if totals.rows * layout.width <= _MOST_SORTED and not isinstance(source, SortedRows):
            # Rounding can decide which rows count as separated, and it must not depend on their order.
            return _solve(SortedRows.of(source), layout, family, totals, replace(control, trace=False))
        if limit := _limit_along(problem, run, searches=True):
            return limit
    estimate = maximiser.examine(run)
    return (
        problem.solution(maximiser.highest(estimate))
        if maximiser.is_ordinary(estimate)
        else _carefully(problem, estimate)
    )


def _without_pinned(family: Family, block: Block) -> Block:
    """With no intercept, a row of zeros can sit exactly on the edge of the range, as a count of 0 at dose 0 does."""
    width = block.layout.width
    is_pinned = block.y == family.link.linkinv(block.eta(np.zeros(width)))
    is_pinned &= block.magnitude(np.ones(width)) == 0
    return block.take(np.flatnonzero(~is_pinned)) if is_pinned.any() else block


@dataclass(frozen=True)
class Problem:
    """Rows, the columns that they can tell apart, and the likelihood on those."""

    source: Source
    basis: Basis
    maximiser: Maximiser

    @staticmethod
    def of(source: Source, basis: Basis, family: Family, totals: Totals, control: Control) -> Problem:
        return Problem(source, basis, Maximiser(Likelihood(basis.of(source), family), totals, control))

    @property
    def family(self) -> Family:
        return self.maximiser.likelihood.family

    def solution(self, estimate: Estimate) -> Solution:
        run, basis = estimate.run, self.basis
        if estimate.covariance_root is None or not estimate.is_maximum:
            raise failure(run, self.family, self.maximiser.control)
        return Solution(
            basis.layout,
            basis.lift(run.point.beta),
            basis.lift(estimate.covariance_root),
            run.point.deviance,
            run.iterations,
            None if run.weighted_at.is_start else basis.lift(run.weighted_at.beta),
            basis.null,
            is_ill_conditioned=basis.root is not None or estimate.on_boundary or estimate.is_unresolved,
            on_boundary=estimate.on_boundary,
            is_unresolved=estimate.is_unresolved,
        )


def _carefully(problem: Problem, first: Estimate) -> Solution:
    """R's path has neither reached the maximum nor shown that there is none."""
    estimate, family = problem.maximiser.go_carefully(first), problem.family
    if family.asymptotes and not estimate.is_certified:
        found = find_separation(problem.source, family, problem.basis, lambda block: limit_side(family, block.y))
        if found and (limit := _limit(problem, found, estimate.run, needs_certainty=False)):
            return replace(limit, iterations=first.run.iterations)
    return problem.solution(problem.maximiser.highest(problem.maximiser.outlast_outliers(estimate)))


def _limit_along(problem: Problem, run: Run, searches: bool) -> Solution | None:
    """The limit, if the rows that this run was pushing away are all the separated ones."""
    beta, basis = problem.basis.lift(run.point.beta), problem.basis
    step = None if run.root is None else basis.lift(solve_with(run.root, run.point.score))
    suspects, courses = Suspects(problem.family, beta, step), [beta] if step is None else [beta, step]
    found = find_separation(problem.source, problem.family, basis, suspects, courses, searches)
    return found and _limit(problem, found, run, needs_certainty=True)


def _limit(problem: Problem, found: Found, run: Run, needs_certainty: bool) -> Solution | None:
    """The rows that stay give the finite part of the estimate, and their null space the diverging part."""
    rows, basis, control = found.rows.staying, found.basis, problem.maximiser.control
    null = basis.null and basis.null.beyond(problem.basis.null)
    if null is None:  # those rows overlap, by less than the search could see
        return None
    rest = Problem.of(rows, basis, problem.family, count(rows), replace(control, trace=False))
    estimate = rest.maximiser.resume(basis.lower(problem.basis.lift(run.point.beta)))
    if not estimate.is_certified and not needs_certainty:
        estimate = rest.maximiser.outlast_outliers(estimate)
    if needs_certainty and not estimate.is_certified:
        return None
    solution = rest.solution(estimate)
    divergence = describe_divergence(found.rows.suspects, problem.family, found.separation, null, solution.beta)
    if divergence.push.noise > _MOST_PUSHED_NOISE:
        return None
    return replace(solution, null=problem.basis.null, divergence=divergence, iterations=run.iterations)


def failure(run: Run, family: Family, control: Control) -> ConvergenceError:
    point, model = run.point, f"the {family.family} family with the {family.link.name} link"
    if point.is_start or not point.is_valid:
        return NoValidMeansError(
            f"No coefficients were found that give every row a valid mean for {model}. "
            "Check the response and the offset, add an intercept, give `start`, or try another link."
        )
    if not run.converged and run.iterations >= control.maxit:
        return ConvergenceError(
            f"The fit did not converge in {run.iterations} iterations (deviance "
            f"{format_number(point.deviance)}). Allow more with control=glm_control(maxit={10 * control.maxit}). "
            "If that fails too, there may be no finite estimate: simplify the model or try another link."
        )
    return ConvergenceError(
        f"The fit did not converge: {model} seems to have no finite estimate for these data, because some fitted "
        "means keep moving towards a value that the link cannot reach. Look for a group whose responses are all "
        "zero or out of the link's range, and simplify the model or try another link."
    )
