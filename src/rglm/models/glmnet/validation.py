"""Cross-validation: the folds, and each penalty's loss on the rows that were left out."""

from __future__ import annotations

from typing import Any

import numpy as np

from rglm.arguments import refuse_idle
from rglm.arrays import Array
from rglm.design.expression import Expression
from rglm.errors import ArgumentError, DataError, choose
from rglm.families.family import Family
from rglm.families.working import gap_to_edge, working
from rglm.model.observations import Observations
from rglm.models.glmnet.problem import Problem
from rglm.rlang import limits
from rglm.rlang.values import Matrix, labelled
from rglm.seeds import Seed, generator_of
from rglm.solver.lasso.deviances import NO_FOLD
from rglm.solver.lasso.path import Paths
from rglm.solver.lasso.slabs import Slab
from rglm.sources.memory import MemorySource

_TITLES = {"mse": "Mean-Squared Error", "mae": "Mean Absolute Error", "class": "Misclassification Error", "auc": "AUC"}
_LEAST_PROBABILITY = 1e-5  # as in glmnet, so that one surprise cannot decide the penalty
_FEWEST_IN_FOLD = 3  # with fewer rows on average, the standard error is taken over rows
_MOST_TOGETHER, _MOST_SUMS = 21, 30_000_000  # folds that are fitted together, and the entries of their X'WX


def measure_for(family: Family, asked: str) -> str:
    measure = choose("type_measure", asked, ("default", "deviance", *_TITLES))
    if measure in ("class", "auc") and not family.is_proportion:
        raise ArgumentError(f"type_measure='{measure}' needs a binomial family. Use 'deviance', 'mse' or 'mae'.")
    return ("mse" if family.is_least_squares else "deviance") if measure == "default" else measure


def title_of(family: Family, measure: str) -> str:
    if measure == "deviance" and family.is_least_squares:
        return "Mean-squared Error"
    is_own = family.is_canonical and family.family in ("binomial", "poisson")
    return _TITLES.get(measure, f"{family.family.title() if is_own else 'GLM'} Deviance")


def folds_of(observed: Observations, nfolds: int, foldid: Any, seed: Seed) -> Array:
    """The fold of each row that was kept, numbered from 0. A row of no weight has none."""
    source = observed.source
    if not isinstance(source, MemorySource):
        raise ArgumentError(
            "cv_glmnet needs the rows in memory. Choose the penalty on a sample, and give it to glmnet."
        )
    folds, counted = np.full(len(source.rows), NO_FOLD), np.flatnonzero(source.collect(lambda b: b.prior_weights))
    if foldid is None:
        if not 3 <= nfolds <= len(counted):
            raise ArgumentError(f"nfolds must be from 3 to the {len(counted)} rows, but it is {nfolds}.")
        folds[counted] = generator_of(seed).permutation(len(counted)) % nfolds
        return folds
    refuse_idle("together with foldid", nfolds=nfolds != 10, seed=seed is not None)
    table = source.data
    values = Expression.of(foldid, table).values(table) if isinstance(foldid, str) else table.per_row(foldid, "foldid")
    if isinstance(values, Matrix) or len(codes := labelled(values, limits.GROUPS).codes) != len(table):
        raise ArgumentError("foldid must have one value for each row.")
    codes = source.rows.of(codes)[counted]
    if codes.min() < 0:
        raise DataError(f"foldid is missing in {source.rows.label(counted[codes.argmin()])}. Give every row a fold.")
    folds[counted] = np.unique(codes, return_inverse=True)[1]
    if folds.max() < 2:
        raise ArgumentError(f"foldid must have at least 3 folds, but it has {folds.max() + 1}.")
    return folds


def cross_validate(problem: Problem, count: int, measure: str) -> tuple[Paths, dict[str, Any]]:
    """The path of all the rows, which sets the penalties for the folds, and its record of validation."""
    together = int(
        np.clip(_MOST_SUMS // (problem.width * min(problem.width - problem.disjoint, problem.rows)), 1, _MOST_TOGETHER)
    )
    fits, whole, losses, weights = np.arange(NO_FOLD, count), None, [], []
    is_grouped = problem.rows >= _FEWEST_IN_FOLD * count or measure == "auc"
    for some in np.split(fits, range(together, len(fits), together)):
        paths = problem.solve(some, whole and whole.lambdas)
        whole = whole or paths
        for place, fold in enumerate(some):
            if fold != NO_FOLD:
                loss, weight = _losses(problem, fold, paths.beta(place), measure, is_grouped)
                losses.append(loss), weights.append(weight)  # type: ignore[func-returns-value]
    assert whole
    loss, weight = np.hstack(losses), np.hstack(weights)
    mean = loss @ weight / weight.sum()
    if not np.isfinite(mean).any():
        raise DataError("At every penalty, some row that was left out has no valid mean. Use another link.")
    error = np.sqrt((loss - mean[:, None]) ** 2 @ weight / weight.sum() / (len(weight) - 1))
    return whole, {"measure": measure, "mean": mean, "error": error}


def _losses(problem: Problem, fold: int, beta: Array, measure: str, is_grouped: bool) -> tuple[Array, Array]:
    """A column of losses for the fold, or for each of its rows, and their weights."""

    def of_slab(slab: Slab) -> tuple[list[tuple[Array, ...]]]:
        held = slab.take(np.flatnonzero(slab.folds == fold))
        if measure == "auc":
            return ([(held.eta(beta), held.y, held.weights)],)
        loss, weight = _row_losses(problem.family, held.y, held.eta(beta), measure), held.weights
        if is_grouped and len(held):
            return ([(loss @ weight[:, None] / weight.sum(), weight.sum(keepdims=True))],)
        return ([(loss, weight)],)

    values, *others, weight = map(np.hstack, zip(*problem.deviances().sums(of_slab)[0], strict=True))
    if measure == "auc":
        events, others_ = weight * others[0], weight * (1 - others[0])
        if not events.any() or not others_.any():
            raise DataError("A fold has only one outcome, and so no AUC. Use fewer folds, or type_measure='deviance'.")
        return np.array([[_area(eta, events, others_)] for eta in values]), weight.sum(keepdims=True)
    return (values @ weight[:, None] / weight.sum(), weight.sum(keepdims=True)) if is_grouped else (values, weight)


def _row_losses(family: Family, y: Array, eta: Array, measure: str) -> Array:
    mu = family.linkinv(eta)
    if measure == "class":
        return np.where(mu > 0.5, 1 - y, y)
    if measure != "deviance":  # glmnet's logistic model counts the error in both outcomes
        return (1 + (family.family == "binomial" and family.is_canonical)) * np.abs(y - mu) ** (1 + (measure == "mse"))
    if family.is_proportion:
        return family.unit_deviance(y, np.clip(mu, _LEAST_PROBABILITY, 1 - _LEAST_PROBABILITY))
    deviance = working(family, np.tile(y, len(eta)), eta.ravel()).deviance
    return np.where(gap_to_edge(family, eta.ravel()) > 0, deviance, np.inf).reshape(eta.shape)


def _area(eta: Array, events: Array, others: Array) -> float:
    """The chance that an event ranks above another row, with half for a tie."""
    ranks = np.unique(eta, return_inverse=True)[1]
    events, others = np.bincount(ranks, events), np.bincount(ranks, others)
    return float(events @ (others.cumsum() - others / 2) / (events.sum() * others.sum()))
