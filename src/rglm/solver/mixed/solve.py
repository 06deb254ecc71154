"""From rows and random terms to a solution. The fit without them comes first, and settles aliasing and separation."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.layout import Layout
from rglm.blocks.source import Source
from rglm.errors import ConvergenceError, DataError
from rglm.families.family import Family
from rglm.families.working import gap_to_edge, working
from rglm.solver.algebra import cholesky, inverse_of
from rglm.solver.control import as_control
from rglm.solver.existence.separation import rows_that_stay
from rglm.solver.mixed.effects import Posterior, RandomEffects
from rglm.solver.mixed.laplace import Laplace
from rglm.solver.mixed.linear import LinearCriterion
from rglm.solver.mixed.modes import Conditional, Rows
from rglm.solver.mixed.quadrature import Quadrature
from rglm.solver.mixed.satterthwaite import Satterthwaite
from rglm.solver.mixed.search import Trial, differences, inverse_root, minimise
from rglm.solver.mixed.shapes import Shapes, saturated_deviance
from rglm.solver.mixed.structure import block_members
from rglm.solver.mixed.variances import FLOOR, RandomTerm, Variances
from rglm.solver.solution import Solution
from rglm.solver.solve import solve
from rglm.solver.totals import Totals

# A variance of this many times the residual one leaves too few digits in the residual sum of squares.
_EXACT, _VAST = 1e11, 1e7
_FEW_GROUPS = 200  # with fewer, the likelihood may have several maxima
_MANY_ROWS, _MANY_PARAMETERS = 10_000, 20
_LARGE_GROUP = 30  # rows. Errors at known variances are too small by up to about one part in this many
_CLEAR = 2  # standard errors of the effects
_OTHER_STARTS, _ROUGH = (0.0, 100.0), 1e-3


class Method(NamedTuple):
    is_restricted: bool = False
    nodes: int = 1
    estimates_theta: bool = False  # of a negative binomial, of which the family given is the Poisson limit


class Estimate(NamedTuple):
    """The solution's deviance is minus twice the log-likelihood, or else the REML criterion."""

    solution: Solution
    known_root: Array  # of the unscaled covariance, if the variances were known
    theta: float = math.inf
    satterthwaite: Satterthwaite | None = None


@dataclass(frozen=True, eq=False)
class Problem:
    plain: Solution  # without the random effects
    variances: Variances
    family: Family
    method: Method
    source: Any  # of standardised blocks, with the plain fit as their offset
    axes: Array  # of the coefficients, for those blocks
    totals: Totals

    @staticmethod
    def of(
        rows: Source,
        layout: Layout,
        terms: Sequence[RandomTerm],
        family: Family,
        totals: Totals,
        method: Method,
        is_lazy: bool = False,
    ) -> Problem:
        plain = solve(rows, layout, family, totals, as_control({"epsilon": 1e-4} if family.is_canonical else None))
        rows = rows_that_stay(rows, plain.divergence.push.sides) if plain.divergence else rows
        axes = plain.covariance_root
        if plain.on_boundary or plain.is_unresolved or not rows.reduce(len):
            raise DataError(
                "Separation: the fixed effects alone fit the response perfectly, or take means to the edge of their "
                "range, so no variance can be estimated. Use fewer terms, or a link such as the logit or the log."
            )

        def about_plain(block: Block) -> Block:
            block = replace(block, offset=block.eta(plain.beta), start=None)
            return block.with_columns(block.project(axes)) if plain.is_ill_conditioned else block

        rows, scale = rows.map(about_plain), _dispersion(plain, family, totals)
        weight = totals.weight if family.is_least_squares else rows.reduce(partial(_information, family)) / scale
        variances = Variances.of(rows, terms, weight / totals.rows, allows_crossed=not is_lazy)
        own_axes = (np.eye(axes.shape[1]) if plain.is_ill_conditioned else axes) * math.sqrt(scale)
        return Problem(plain, variances, family, method, rows.map(variances.standardised), own_axes, totals)

    @property
    def is_linear(self) -> bool:
        return self.family.is_least_squares

    @property
    def stored_axes(self) -> Array:
        """The same axes, for the model's own columns."""
        return self.plain.covariance_root * math.sqrt(_dispersion(self.plain, self.family, self.totals))

    def best(self) -> tuple[Any, Trial, int]:
        """The criterion, its minimum, and the steps that it took."""
        if self.is_linear:
            return self._lowest(self.linear_criterion(), np.zeros(0))
        zeros, shapes = np.zeros(self.axes.shape[1]), Shapes(self.source, self.family)
        if self.family.dispersion is None:
            start = math.log(_dispersion(self.plain, self.family, self.totals))
            return self._lowest(self._criterion(shapes.of_dispersion), np.append(zeros, start))
        found = self._lowest(self._criterion(Conditional(self.family)), zeros)
        if not self.method.estimates_theta:
            return found
        # The Poisson fit is the limit, which the search would only creep towards.
        limit = found[1].objective + saturated_deviance(self.source, self.family)
        largest = shapes.largest_theta(self.totals)
        criterion = self._criterion(shapes.of_theta)
        trials = [criterion.at(np.append(found[1].beta, log)) for log in (0.5, math.log(largest) - 7)]
        run = minimise(criterion, min(trials, key=lambda trial: trial.objective), self.variances.fewest_groups)
        if run.point.objective >= limit - 1e-7 or run.point.beta[-1] > math.log(largest):
            return found
        return criterion, self.converged(run), found[2] + run.iterations

    def without_effects(self) -> float:
        """Columns of zeros have no effect, whatever their variance."""
        source = self.source.map(lambda block: replace(block, slopes=0 * block.slopes))
        return replace(self, source=source).estimate(with_errors=False).solution.deviance

    def linear_criterion(self) -> LinearCriterion:
        root = self.plain.covariance_root[~self.plain.aliased]
        restriction = -2 * np.linalg.slogdet(root)[1] if self.method.is_restricted else None
        return LinearCriterion.of(self.source, self.variances, self.axes, self.totals.rows, restriction)

    def _criterion(self, distribution: Any) -> Laplace:
        magnitude = self.totals.weight + abs(self.totals.response) * self.family.is_discrete
        parts = self.source, self.variances, self.axes, distribution, magnitude
        return Quadrature(*parts, self.method.nodes) if self.method.nodes > 1 else Laplace(*parts)

    def _lowest(self, criterion: Any, rest: Array) -> tuple[Any, Trial, int]:
        space, groups = self.variances.space, self.variances.fewest_groups
        identity = space.packed([np.eye(width) for width in space.widths])

        def started(size: float, near: Trial | None) -> Trial:
            if self.is_linear:
                return criterion.start(size * identity)
            return criterion.at(np.append(size * identity, rest if near is None else near.beta[space.size :]), near)

        run = minimise(criterion, started(1, None), groups)
        if not run.converged or (groups < _FEW_GROUPS and self._may_be_local(run.point)):
            for size in _OTHER_STARTS:
                other = minimise(criterion, started(size, run.point if run.converged else None), groups, _ROUGH)
                if not run.converged or other.point.objective < run.point.objective - 1e-7:
                    other = minimise(criterion, other.point, groups)
                    run = other if other.converged and self._largest(other.point) < _VAST else run
        return criterion, self.converged(run), run.iterations

    def _may_be_local(self, best: Trial) -> bool:
        """Where a variance is known to within half of itself, the likelihood is too peaked to have another peak."""
        own = slice(self.variances.space.size)
        gram, matrices = best.information()[own, own], self.variances.space.matrices(best.beta)
        for matrix, span in zip(matrices, self.variances.space.spans, strict=True):
            values, vectors = np.linalg.eigh(matrix)
            least = self.variances.space.packed([values[0] * np.outer(vectors[:, 0], vectors[:, 0])])
            if least @ gram[span, span] @ least < 4:
                return True
        return False

    def _largest(self, trial: Trial) -> float:
        return float(np.abs(trial.beta[: self.variances.space.size]).max() / trial.unit)

    def converged(self, run: Any) -> Trial:
        best: Trial = run.point
        largest = self._largest(best)
        if self.is_linear and (
            not np.isfinite(best.objective) or largest > _EXACT or (not run.converged and largest > _VAST)
        ):
            raise DataError(
                "The fixed and random effects fit every row exactly, so there is no residual variance. If the "
                "response is constant within groups, fit one row for each group with lm."
            )
        if not run.converged:
            raise ConvergenceError(
                "The likelihood has no maximum that could be found. A variance may be growing without bound, as when "
                "the random effects separate the responses, or means may have reached the edge of their range. Use "
                "fewer random terms, or a link such as the logit or the log."
            )
        return best

    def estimate(self, with_errors: bool = True) -> Estimate:
        """Without errors, the covariance takes the variances as known."""
        criterion, best, steps = self.best()
        fit, plain = best.fit, self.plain
        axes = self.stored_axes
        if self.is_linear:
            dispersion, root, constant = fit.variance, fit.root, 0.0
        else:
            self._check_clear_of_edges(fit)
            dispersion, has_shape = fit.conditional.dispersion, callable(criterion.distribution)
            root = _covariance_root(criterion, best, with_errors and self._allows_for_variances(best)) / math.sqrt(
                dispersion
            )
            constant = 0.0 if has_shape else saturated_deviance(self.source, self.family)
        effects, unfloored = self._effects(best, axes, dispersion)
        beta = plain.beta + axes @ fit.coefficients
        deviance = best.objective + constant - unfloored
        solution = replace(plain, beta=beta, covariance_root=axes @ root, deviance=deviance, iterations=steps)
        solution = replace(solution, weighted_at=beta, effects=effects)
        if self.is_linear:
            return Estimate(solution, axes @ root, satterthwaite=Satterthwaite(criterion, best.beta))
        theta = math.exp(best.beta[-1]) if self.method.estimates_theta and has_shape else math.inf
        return Estimate(solution, axes @ _covariance_root(criterion, best, False) / math.sqrt(dispersion), theta)

    def _check_clear_of_edges(self, fit: Any) -> None:
        """The approximations take each effect's distribution, given the data, to lie within the valid means."""
        family, structure, covariance = self.family, self.variances.structure, fit.elimination.inverse.pairs

        def is_near(rows: Rows) -> bool:
            return bool(
                (gap_to_edge(family, rows.eta) ** 2 < _CLEAR**2 * structure.quadratic(rows.block, covariance)).any()
            )

        if family.edges and fit.mode.rows.reduce(is_near, max):
            raise ConvergenceError(
                f"With the {family.link.name} link, the random effects bring some means to the edge of their range, "
                "where the likelihood cannot be approximated. Use a link such as the log or the logit."
            )

    def _allows_for_variances(self, best: Trial) -> bool:
        """In a large or singular fit, lme4's errors take the variances as known. So do these, if groups are large."""
        roots = self.variances.space.roots(best.beta, 1.0)
        groups = max(
            (term.count for term, root in zip(self.variances.terms, roots, strict=True) if root.any()), default=0
        )
        is_large = self.totals.rows >= _MANY_ROWS or len(best.beta) >= _MANY_PARAMETERS
        return self.totals.rows < _LARGE_GROUP * groups or (not is_large and all(root[:, -1].any() for root in roots))

    def _effects(self, best: Trial, axes: Array, dispersion: float) -> tuple[RandomEffects, float]:
        """With what the floor under the variances added to the criterion."""
        variances, fit, space = self.variances, best.fit, self.variances.space
        roots = [root[:, root.any(axis=0)] for root in space.roots(best.beta, best.unit)]
        kept = [root @ np.linalg.pinv(root) if root.shape[1] < len(root) else np.eye(len(root)) for root in roots]
        scalings = list(map(np.dot, variances.scalings, kept))
        by_factor = variances.structure.split(fit.elimination.effects(fit.spherical))
        values = [each @ by_factor[factor][own] for each, (factor, own) in zip(scalings, variances.places, strict=True)]
        lengths = np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), 1e-300)
        coupling = np.linalg.pinv(axes / lengths).T / lengths @ fit.elimination.effects(fit.coupling)
        first = variances.structure.factors[0]
        sizes = self.source.reduce(lambda block: np.bincount(block_members(block)[0], minlength=first.count))
        # The weights of a fit that is not linear are already divided by its dispersion.
        scale = math.sqrt(1 if self.is_linear else dispersion)
        posterior = Posterior(
            variances, [each / scale for each in scalings], fit.elimination, coupling * scale, sizes.min()
        )
        effects = RandomEffects(
            tuple(values),
            tuple(term.intercept for term in variances.terms),
            list(map(np.dot, variances.scalings, roots)),
            dispersion,
            variances.unidentified(best.beta[: space.size] / best.unit, fit.shares),
            posterior,
        )
        floor = space.packed([FLOOR * best.unit * np.eye(width) for width in space.widths])
        return effects, float(-2 * best.score[: space.size] @ floor)


def _dispersion(plain: Solution, family: Family, totals: Totals) -> float:
    """A rough one, for scaling. A linear model's variances are multiples of it, so it needs none."""
    is_needed = family.dispersion is None and not family.is_least_squares
    return max(plain.deviance / totals.weight, 1e-100) if is_needed else 1.0


def _information(family: Family, block: Block) -> float:
    return float(working(family, block.y, np.asarray(block.offset), block.weights).weight.sum())


def _covariance_root(criterion: Laplace, best: Trial, allows_for_variances: bool) -> Array:
    """As lme4's, from the curvature in the coefficients and the variances together. Any shape is held fixed."""
    root = cholesky(best.fit.information) if len(best.fit.information) else None
    if root is None:
        return np.full_like(best.fit.information, np.nan)
    root, space = inverse_of(root), criterion.space
    if not allows_for_variances:
        return root
    axes = np.eye(space.free, len(root)) @ root
    size, chart = space.chart(space.roots(best.beta, 1.0), 1.0, best.beta[space.bounded :], axes)
    curvature, own = differences(criterion, best, size, chart, is_central=False)[0], size - len(root)
    explained = curvature[own:, :own] @ inverse_root(curvature[:own, :own])
    correction = cholesky(curvature[own:, own:] - explained @ explained.T)
    return root if correction is None else root @ inverse_of(correction)
