"""Adaptive Gauss-Hermite quadrature, for one random effect in each group of one factor.

Pinheiro and Chao (2006), Journal of Computational and Graphical Statistics 15, 58.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.families.working import Working
from rglm.loading import special
from rglm.solver.mixed.laplace import Integral, Laplace, ModalFit
from rglm.solver.mixed.modes import Conditional, Rows
from rglm.solver.mixed.structure import block_columns, block_members

MOST_NODES = 100


class _Nodes(NamedTuple):
    """Each array has a row for each node, and a column for each group."""

    at_rows: Callable[[Rows], Iterator[Working]]
    steps: Array  # from the mode
    sums: Array  # Z' times the scores
    chances: Array
    deviance: float


@dataclass(frozen=True, eq=False)
class Quadrature(Laplace):
    nodes: int

    @cached_property
    def _rule(self) -> tuple[Array, Array]:
        places, weights = special.roots_hermitenorm(self.nodes)
        return places[:, None], (np.log(weights / weights.sum()) + places**2 / 2)[:, None]

    @cached_property
    def _nodes(self) -> Callable[[ModalFit], _Nodes]:
        return lru_cache(1)(partial(_nodes_of, *self._rule))

    def _penalised_deviance(self, fit: ModalFit) -> float:
        return self._nodes(fit).deviance

    def _integral(self, fit: ModalFit) -> Integral:
        (at_rows, steps, sums, chances, _), scale = self._nodes(fit), fit.roots.forward[0].item()
        spherical = fit.spherical + steps
        slopes = 2 * chances * (spherical - scale * sums)
        pull, emphasis = slopes.sum(axis=0), 1 - (slopes * steps).sum(axis=0) / 2

        def score(rows: Rows) -> Array:
            groups = block_members(rows.block)[0]
            return np.sum([own[groups] * each.score for own, each in zip(chances, at_rows(rows), strict=True)], axis=0)

        direct = (pull @ fit.mode.sums / 2 - (chances * spherical * sums).sum()) / scale
        return Integral(score, [np.array([[direct]])], pull, emphasis)


def _nodes_of(places: Array, log_weights: Array, fit: ModalFit) -> _Nodes:
    steps = places * np.sqrt(fit.elimination.inverse.diagonal[0][0, 0])
    at_rows, count = partial(_at_nodes, fit.conditional, fit.roots.forward[0].item() * steps), steps.shape[1]

    def by_group(rows: Rows) -> Array:
        groups, z = block_members(rows.block)[0], block_columns(rows.block)[0]
        return np.array(
            [[np.bincount(groups, v, count) for v in (own.deviance, z * own.score)] for own in at_rows(rows)]
        )

    deviances, sums = fit.mode.rows.reduce(by_group).swapaxes(0, 1)
    logs = log_weights - (np.where(np.isnan(deviances), np.inf, deviances) + (fit.spherical + steps) ** 2) / 2
    shares = np.exp(logs - (most := logs.max(axis=0)))
    totals = shares.sum(axis=0)
    return _Nodes(at_rows, steps, np.where(shares > 0, sums, 0), shares / totals, -2 * np.sum(most + np.log(totals)))


def _at_nodes(conditional: Conditional, moves: Array, rows: Rows) -> Iterator[Working]:
    groups, z = block_members(rows.block)[0], block_columns(rows.block)[0]
    for move in moves:
        own = conditional.working(rows.block, rows.eta + z * move[groups])
        yield own._replace(score=np.where(np.isfinite(own.score), own.score, 0))
