"""The likeliest random effects at given parameters: penalised IRLS, on the one loop."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rglm.arrays import EPS, Array
from rglm.blocks.block import Block
from rglm.families.family import Family
from rglm.families.working import Working, gap_to_edge, observed_weight, slope_of_weight, working
from rglm.solver.irls import Descent, iterate
from rglm.solver.mixed.elimination import Elimination
from rglm.solver.mixed.structure import Pairs, add_pairs
from rglm.solver.mixed.variances import Roots, Variances

_NEGLIGIBLE, _MOST_STEPS = 1e-18, 100  # the gradient is differenced, so the mode needs nine digits


class Rows(NamedTuple):
    """A block at some effects. A source in memory keeps these, so that later passes need not find them again."""

    block: Block
    eta: Array
    working: Working
    observed: Array  # minus the slope of the score


@dataclass(frozen=True)
class Conditional:
    """The distribution of the response, given the effects."""

    family: Family
    dispersion: float = 1.0

    def weights(self, block: Block) -> Array | None:
        return block.weights if self.dispersion == 1 else block.prior_weights / self.dispersion

    def working(self, block: Block, eta: Array) -> Working:
        rows = working(self.family, block.y, eta, self.weights(block))
        if not self.family.edges:
            return rows
        is_valid = gap_to_edge(self.family, eta) > 0
        return rows._replace(
            deviance=np.where(is_valid, rows.deviance, np.inf), score=np.where(is_valid, rows.score, 0)
        )

    def rows(self, block: Block, eta: Array) -> Rows:
        own = self.working(block, eta)
        if self.family.is_canonical:
            return Rows(block, eta, own, own.weight)
        return Rows(block, eta, own, observed_weight(self.family, block.y, eta, self.weights(block)))

    def slope_of_weight(self, rows: Rows) -> Array:
        return slope_of_weight(self.family, rows.block.y, rows.eta, self.weights(rows.block))


@dataclass(frozen=True, eq=False)
class Mode:
    """`beta` is the spherical effects."""

    beta: Array
    objective: float
    score: Array
    deviance: float
    sums: Array  # Z' times the rows' scores
    gram: Pairs  # with the observed weights
    rows: Any  # a source of `Rows`


@dataclass(frozen=True, eq=False)
class Penalised:
    source: Any  # whose offset holds the fixed effects
    conditional: Conditional
    variances: Variances
    roots: Roots

    def at(self, spherical: Array) -> Mode:
        structure, conditional = self.variances.structure, self.conditional
        effects = structure.transformed(self.roots.forward, spherical)
        rows = self.source.map(lambda block: conditional.rows(block, block.offset + structure.times(block, effects)))

        def of_rows(own: Rows) -> tuple[float, Array, Pairs]:
            sums = structure.sums(own.block, own.working.score)
            return float(own.working.deviance.sum()), sums, structure.gram(own.block, own.observed)

        deviance, sums, gram = rows.reduce(of_rows, lambda a, b: (a[0] + b[0], a[1] + b[1], add_pairs(a[2], b[2])))
        score = structure.transformed([root.T for root in self.roots.forward], sums) - spherical
        return Mode(spherical, deviance + spherical @ spherical, score, deviance, sums, gram, rows)

    def root(self, mode: Mode) -> Elimination | None:
        return self.variances.eliminated(self.roots, mode.gram) or self.expected(mode)

    def step(self, root: Elimination, mode: Mode) -> Array:
        return root.solve(mode.score)

    def expected(self, mode: Mode) -> Elimination | None:
        gram: Callable[[Block, Array], Pairs] = self.variances.structure.gram
        sums = mode.rows.reduce(lambda rows: gram(rows.block, rows.working.weight), add_pairs)
        return self.variances.eliminated(self.roots, sums)

    def mode(self, guess: Array, rounding: float) -> tuple[Mode, Elimination] | None:
        """With the observed curvature there. A `guess` that gives invalid means is set aside."""
        start = self.at(guess)
        start = start if np.isfinite(start.objective) else self.at(0 * guess)
        if not np.isfinite(start.objective):
            return None
        rule = Descent(_NEGLIGIBLE + 1e-9 * rounding, rounding + 30 * EPS * start.objective)
        run = iterate(self, start, rule, _MOST_STEPS)
        return (run.point, run.root) if run.converged and run.root else None
