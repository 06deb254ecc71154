"""From rows and penalties to a solution. The unpenalised columns come first, and settle aliasing and separation."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from rglm.arrays import Array, block_diagonal
from rglm.blocks.block import Block
from rglm.blocks.layout import Layout
from rglm.blocks.source import Source
from rglm.errors import ConvergenceError, DataError
from rglm.families.family import Family
from rglm.solver.algebra import cholesky, inverse_of
from rglm.solver.control import as_control
from rglm.solver.existence.separation import rows_that_stay
from rglm.solver.likelihood import Likelihood
from rglm.solver.smoothing.criteria import Criterion
from rglm.solver.smoothing.outer import Search
from rglm.solver.smoothing.penalised import Axes, Penalised
from rglm.solver.smoothing.saturated import saturated_likelihood
from rglm.solver.smoothing.shape import Shapes, best_shape
from rglm.solver.solution import Solution
from rglm.solver.solve import solve
from rglm.solver.totals import Totals


class Settings(NamedTuple):
    method: str  # "GCV.Cp", "REML" or "ML"
    scale: float | None
    gamma: float = 1.0
    shapes: Shapes | None = None  # if the family's is estimated, from its `start`


class Estimate(NamedTuple):
    family: Family
    solution: Solution  # whose covariance is the Bayesian one
    parameters: Array  # all the smoothing parameters
    criterion: str
    score: float
    scale: float | None  # at which a likelihood is highest
    total: Array  # of the penalties
    each: Array  # of those that were estimated
    slopes: Array  # of beta, in the log of each of those
    curvature: Array | None  # of minus the log-likelihood in those logs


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
    parts = on_axes(penalties[is_estimated]), on_axes(fixed), totals.rows, settings.scale, settings.gamma
    source, unit = rows.map(about_plain), settings.scale or max(plain.deviance / totals.rows, 1e-200)

    def search_in(family: Family, shift: float = 0.0) -> Search:
        saturated = saturated_likelihood(narrow, family, totals, is_needed=name in ("REML", "ML"))
        criterion = Criterion(name, *parts, saturated, constant, shift)
        return Search(criterion, Penalised(Likelihood(source, family, is_observed=True), own, criterion.fixed, unit))

    search, derivatives = search_in(family), None
    if shapes := settings.shapes:
        search, best, derivatives, steps = best_shape(
            shapes, lambda at, shift: search_in(shapes.family(at), shift), search
        )
    else:
        run = search.descent(search.start())
        best, steps = search.lowest(run.point), run.iterations
    criterion, family = search.criterion, search.fitter.likelihood.family
    trial = best.trial
    total, parameters = criterion.total(trial.logs), given.copy()
    parameters[is_estimated] = np.exp(trial.logs)
    root, beta = cholesky(search.information(trial.beta) + np.diag(total)), plain.beta + axes.lift(trial.beta)
    if root is None:  # the weights of rows at an edge are infinite
        raise ConvergenceError(
            "The smooths take some means to the edge of their range, so there are no standard errors. Use a link "
            "such as the logit or the log."
        )
    solution = replace(plain, beta=beta, weighted_at=beta, covariance_root=axes.lift(inverse_of(root)))
    each, slopes = (parameters[:, None] * penalties)[is_estimated], trial.slopes
    curvature = search.curvature(best) if criterion.is_likelihood and len(trial.logs) else None
    has_theta = np.isfinite(dict(family.recipe).get("theta", np.inf))
    if derivatives and curvature is not None and has_theta and derivatives.bend > 0:
        # In the AIC, log theta counts as one more smoothing parameter, which has no penalty.
        each, slopes = np.vstack([each, 0 * fixed]), np.vstack([slopes, derivatives.moves])
        curvature = block_diagonal([curvature, np.array([[derivatives.bend / 2]])])
    return Estimate(
        family,
        replace(solution, deviance=trial.deviance, iterations=steps),
        parameters,
        name,
        criterion.score(trial.jet.value),
        trial.scale,
        parameters @ penalties,
        each,
        axes.lift(slopes.T).T,
        curvature,
    )
