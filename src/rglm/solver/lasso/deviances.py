"""The deviances of several fits to the same rows, each with one fold left out, and their slopes and curvatures."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.blocks.source import add_each
from rglm.families.family import Family
from rglm.families.links import LINKS
from rglm.families.working import gap_to_edge, observed_weight, working
from rglm.solver.lasso.curvature import Curvature, Summed, Unsummed
from rglm.solver.lasso.slabs import Slab

NO_FOLD = -1
_LEAST_CURVATURE = 0.01  # of the expected information, where a row's observed information is less


class Points(NamedTuple):
    """A row for each fit."""

    beta: Array
    deviances: Array
    score: Array  # minus half the slope of the deviance

    @property
    def deviance(self) -> float:
        return float(self.deviances[0])

    def take(self, fits: Array | slice) -> Points:
        return Points(self.beta[fits], self.deviances[fits], self.score[fits])


@dataclass(frozen=True, eq=False)
class Deviances:
    slabs: Any  # a source of them or, if they are too wide to sum, one slab
    family: Family
    left_out: Array
    width: int
    disjoint: int = 0  # how many of the last columns share no row

    @property
    def is_wide(self) -> bool:
        return isinstance(self.slabs, Slab)

    def sums(self, function: Any) -> Any:
        return function(self.slabs) if self.is_wide else self.slabs.reduce(function, add_each)

    def select(self, columns: Array) -> Deviances:
        """Some of the columns, given in rising order."""
        if self.is_wide:
            return replace(self, slabs=self.slabs.select(columns))
        disjoint = int(np.count_nonzero(columns >= self.width - self.disjoint))
        slabs = self.slabs.map(lambda slab: slab.select(columns))
        return replace(self, slabs=slabs, width=len(columns), disjoint=disjoint)

    def at(self, beta: Array) -> Points:
        family, left_out = self.family, self.left_out

        def of_slab(slab: Slab) -> tuple[Array, Array]:
            weights = slab.weights_without(left_out)
            deviance, score = _deviance_and_score(family, slab.y, slab.eta(beta))
            totals = np.einsum("ij,ij->i", weights, deviance)
            if not np.isfinite(totals).all():  # a row that is left out may have any mean
                deviance, score = np.where(weights > 0, deviance, 0), np.where(weights > 0, score, 0)
                totals = np.einsum("ij,ij->i", weights, deviance)
            return totals, slab.dot(np.multiply(score, weights, out=score))

        return Points(beta, *self.sums(of_slab))

    def curvatures(self, beta: Array, is_shared: bool) -> Sequence[Curvature]:
        """If it `is_shared`, all take the first fit's weights, and each fold's sums are subtracted from the total."""
        family, left_out, disjoint = self.family, self.left_out, self.disjoint

        def own_weights(slab: Slab) -> Array:
            weights = slab.weights_without(left_out)
            return np.where(weights > 0, weights * _information(family, slab.y, slab.eta(beta)), 0)

        def of_slab(slab: Slab) -> tuple[Array, ...]:
            if not is_shared or slab.folds is None:
                weights = own_weights(slab)
                if slab.coded is None and weights.size * len(slab.dense) < 200_000:
                    return (weights[:, None] * slab.dense) @ slab.dense.T, np.zeros((len(weights), 0))
                return tuple(map(np.array, zip(*(slab.gram(each, disjoint) for each in weights), strict=True)))
            weights = slab.weights * _information(family, slab.y, slab.eta(beta[:1]))[0]
            members = [slab.folds == fold for fold in left_out] + [~np.isin(slab.folds, left_out)]
            parts = (slab.take(rows).gram(weights[rows], disjoint) for rows in map(np.flatnonzero, members))
            return tuple(each.sum(axis=0) - each[:-1] for each in map(np.array, zip(*parts, strict=True)))

        if self.is_wide:
            return [Unsummed(self.slabs, weights) for weights in own_weights(self.slabs)]
        return [Summed(*each) for each in zip(*self.sums(of_slab), strict=True)]


def _deviance_and_score(family: Family, y: Array, eta: Array) -> tuple[Array, Array]:
    """For each row of `eta`, which is overwritten."""
    if (
        family.is_canonical
        and family.link is LINKS["logit"]
        and not np.dot(y, 1 - y)
        and np.abs(eta).max(initial=0) < 500
    ):
        odds_against = np.exp(np.multiply(eta, 1 - 2 * y, out=eta), out=eta)  # one exponential and one logarithm
        deviance = np.log1p(odds_against)
        deviance *= 2
        odds_against /= 1 + odds_against
        return deviance, np.multiply(odds_against, 2 * y - 1, out=odds_against)
    rows = working(family, np.tile(y, len(eta)), eta.ravel())
    deviance = np.where(gap_to_edge(family, eta.ravel()) > 0, rows.deviance, np.inf) if family.edges else rows.deviance
    if family.deviance_at_zero:
        deviance = deviance + np.where(np.tile(y, len(eta)) == 0, family.deviance_at_zero(rows.mu), 0)
    return deviance.reshape(eta.shape), rows.score.reshape(eta.shape)


def _information(family: Family, y: Array, eta: Array) -> Array:
    y, flat = np.tile(y, len(eta)), eta.ravel()
    weight = working(family, y, flat).weight
    if not family.is_canonical:
        weight = np.fmax(observed_weight(family, y, flat, None), _LEAST_CURVATURE * weight)
    return np.broadcast_to(weight, flat.shape).reshape(eta.shape)
