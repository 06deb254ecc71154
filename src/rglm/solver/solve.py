"""From rows and a family to a solution: aliasing, then the maximum, and whether a finite one exists."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.layout import Layout
from rglm.blocks.source import Source
from rglm.errors import ConvergenceError, NoValidMeansError
from rglm.families.family import Family
from rglm.printing.numbers import format_number
from rglm.solver.algebra import cholesky, inverse_of
from rglm.solver.aliasing import Basis, find_basis, is_plainly_sound
from rglm.solver.control import Control
from rglm.solver.divergence import describe_divergence
from rglm.solver.firth import FirthLikelihood
from rglm.solver.irls import Run
from rglm.solver.likelihood import Likelihood, Point
from rglm.solver.maximise import Estimate, Maximiser
from rglm.solver.separation import Separation, Suspects, find_separation
from rglm.solver.solution import Solution
from rglm.solver.totals import Totals, count
from rglm.threads import numerics

_FIRTH_PATIENCE = 20  # its steps converge only linearly, so it gets this many times `maxit`


def solve(source: Source, layout: Layout, family: Family, totals: Totals, control: Control) -> Solution:
    """The maximum-likelihood fit, or its limit if there is no finite one. Every row must have positive weight."""
    with numerics():
        if family.edges and layout.centres is None:
            source = source.map(partial(_without_pinned, family), keep=False)
        attempt = _Attempt(source, layout, family, totals, control)
        if attempt.is_finished:
            return attempt.solution()
        if limit := attempt.limit_by_suspects():
            return limit
        attempt.go_carefully()
        if limit := attempt.limit_by_suspects() or attempt.limit_by_search():
            return limit
        attempt.estimate = attempt.maximiser.persist(attempt.estimate)
        return attempt.solution()


def _without_pinned(family: Family, block: Block) -> Block:
    """With no intercept, a row of zeros can sit exactly on the edge of the range, as a count of 0 at dose 0 does."""
    width = block.layout.width
    is_pinned = block.y == family.link.linkinv(block.eta(np.zeros(width)))
    is_pinned &= block.times(np.sqrt(np.arange(width) + np.pi)) == 0
    return block.take(np.flatnonzero(~is_pinned)) if is_pinned.any() else block


class _Attempt:
    """A fit on the assumption that no rows are separated."""

    def __init__(self, source: Source, layout: Layout, family: Family, totals: Totals, control: Control) -> None:
        self.source, self.family, self.control = source, family, control
        self.basis = Basis(layout, np.arange(layout.width))
        start = Likelihood(source, family).at(None) if layout.width else None
        if start and not (start.gram is not None and is_plainly_sound(layout, start.gram, cholesky(start.gram))):
            self.basis = find_basis(source)
        self.maximiser = Maximiser(Likelihood(self.basis.of(source), family), totals, control)
        if start and len(self.basis.kept):
            self.estimate = self.maximiser.follow_r(
                start if self.basis.is_plain else self.maximiser.likelihood.at(None)
            )
            self.is_finished = self.maximiser.is_ordinary(self.estimate)
        else:
            self.estimate, self.is_finished = _with_no_columns(self.maximiser.likelihood), True
        self.iterations_of_r = self.estimate.run.iterations

    def go_carefully(self) -> None:
        if not self.is_finished:
            self.estimate = self.maximiser.go_carefully(self.estimate)

    def limit_by_suspects(self) -> Solution | None:
        """The quick search. It is complete if the rows that it leaves are certainly not separated."""
        if self.estimate.is_certified or not self.family.asymptotes:
            return None
        suspects = Suspects(self.family, self.estimate.point.theta, self.estimate.next_step)
        separation = find_separation(self.source, self.family, self.basis, suspects)
        if separation is None or not (rest := self._without(separation)).estimate.is_certified:
            return None
        return self._limit(separation, rest)

    def limit_by_search(self) -> Solution | None:
        if self.estimate.is_certified or not self.family.asymptotes:
            return None
        separation = find_separation(self.source, self.family, self.basis)
        if separation is None:
            return None
        rest = self._without(separation)
        rest.estimate = rest.maximiser.persist(rest.estimate)
        return self._limit(separation, rest)

    def _without(self, separation: Separation) -> _Attempt:
        rest = self.source.map(lambda block: block.take(np.flatnonzero(separation.sides(block) == 0)))
        attempt = _Attempt(rest, self.basis.layout, self.family, count(rest), replace(self.control, trace=False))
        attempt.go_carefully()
        return attempt

    def _limit(self, separation: Separation, rest: _Attempt) -> Solution | None:
        """The other rows give the finite part of the estimate, and their null space the diverging part."""
        solution, aliased = rest.solution(), self.basis.null
        null = solution.null.without(aliased.columns) if solution.null and aliased else solution.null
        if null is None or not len(null.columns):  # the rows overlap, by less than the search could see
            return None
        divergence = describe_divergence(self.source, separation, null)
        return replace(solution, null=aliased, divergence=divergence, iterations=self.iterations_of_r)

    def solution(self) -> Solution:
        if not self.estimate.is_maximum:
            raise _failure(self.estimate, self.family, self.control)
        return _lifted(self.estimate, self.basis)


def _with_no_columns(likelihood: Likelihood) -> Estimate:
    point = likelihood.at(np.zeros(0), gram=False)
    return Estimate(Run(point, point, None, 0, True), np.zeros((0, 0)), is_certified=True)


def _lifted(estimate: Estimate, basis: Basis) -> Solution:
    run = estimate.run
    assert estimate.covariance_root is not None
    return Solution(
        basis.layout,
        basis.lift(run.point.theta),
        basis.lift(estimate.covariance_root),
        run.point.deviance,
        run.iterations,
        None if run.weighted_at.is_start else basis.lift(run.weighted_at.theta),
        basis.null,
        is_delicate=basis.root is not None or estimate.on_boundary,
        on_boundary=estimate.on_boundary,
    )


def _failure(estimate: Estimate, family: Family, control: Control) -> ConvergenceError:
    point, model = estimate.point, f"the {family.family} family with the {family.link.name} link"
    if point.is_start or not point.is_valid:
        return NoValidMeansError(
            f"No coefficients were found that give every row a valid mean for {model}. "
            "Check the response and the offset, add an intercept, give `start`, or try another link."
        )
    if not estimate.run.converged and estimate.run.iterations >= control.maxit:
        return ConvergenceError(
            f"The fit did not converge in {estimate.run.iterations} iterations (deviance "
            f"{format_number(point.deviance)}). Allow more with control=glm_control(maxit={10 * control.maxit}). "
            "If that fails too, there may be no finite estimate: simplify the model or try another link."
        )
    return ConvergenceError(
        f"The fit did not converge: {model} seems to have no finite estimate for these data, because some fitted "
        "means keep moving towards a value that the link cannot reach. Look for a group whose responses are all "
        "zero or out of the link's range, and simplify the model or try another link."
    )


def solve_firth(source: Source, family: Family, totals: Totals, control: Control) -> Solution:
    """The penalised fit, which is always finite."""
    with numerics():
        basis = find_basis(source)
        likelihood = FirthLikelihood(basis.of(source), family)
        if not len(basis.kept):
            return _lifted(_with_no_columns(Likelihood(likelihood.source, family)), basis)
        run = maximise_penalised(likelihood, np.zeros(len(basis.kept)), totals, control)
        point = likelihood.at(run.point.theta)
        estimate = Estimate(replace(run, weighted_at=point), inverse_of(likelihood.final_root(point)))
        return _lifted(estimate, basis)


def maximise_penalised(likelihood: FirthLikelihood, start: Array, totals: Totals, control: Control) -> Run:
    if not len(start):
        point: Point = likelihood.at(start)
        return Run(point, point, None, 0, True)
    run = Maximiser(likelihood, totals, control).descend(likelihood, start, 0, _FIRTH_PATIENCE * control.maxit)
    if not run.converged:
        raise _failure(Estimate(run), likelihood.family, control)
    return run
