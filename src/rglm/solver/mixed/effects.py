"""The fitted random effects: their covariances, their values in each group, and the errors of predictions from them."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.effects import GroupEffects, term_columns
from rglm.errors import ArgumentError
from rglm.solver.mixed.elimination import Elimination
from rglm.solver.mixed.structure import block_members
from rglm.solver.mixed.variances import Variances

_SOLVED_ENTRIES = 2_000_000
# A saved model holds no rows, and the sums of a smaller group would come close to giving its rows away.
FEWEST_ROWS_SAVED = 5


@dataclass(frozen=True, eq=False)
class Posterior:
    """The effects' errors given the data and the variances, for a dispersion of 1."""

    variances: Variances
    scalings: Sequence[Array]  # as in `variances`, less the directions that have no variance
    elimination: Elimination
    coupling: Array  # how far the standardised effects fall for a rise in each stored coefficient
    smallest_group: int

    def parts(self, block: Block, sides: Sequence[Array]) -> tuple[list[Array], Array]:
        """What the effects take from X times each side, and the variance of Zb at known coefficients."""
        structure, is_seen = self.variances.structure, block_members(block) >= 0
        own = self.variances.standardised(replace(block, members=block_members(block).clip(0)), self.scalings)
        seen = [is_seen[factor.term] for factor in structure.factors for _ in range(factor.width)]
        own = replace(own, slopes=own.slopes * np.array(seen))
        spread, others = structure.quadratic(own, self.elimination.inverse.pairs), ~structure.has_cells_for(own)
        if others.any():
            size = max(_SOLVED_ENTRIES // structure.starts[-1], 1)
            for rows in np.split(np.flatnonzero(others), range(size, int(others.sum()), size)):
                spread[rows] = self._by_solving(own.take(rows))
        return [structure.times(own, side.T @ self.coupling) for side in sides], spread

    def _by_solving(self, block: Block) -> Array:
        """For groups that no fitted row has together."""
        structure, first = self.variances.structure, 0
        z = np.zeros((len(block), structure.starts[-1]))
        for column, codes, count in structure.by_column(block):
            z[np.arange(len(block)), first + codes], first = column, first + count
        z = self.elimination.spherical(z)
        return np.einsum("ij,ij->i", z, self.elimination.solve(z))

    def covariances(self) -> list[Array]:
        """Of each term's effects within each group."""
        roots, diagonal = self.elimination.roots, self.elimination.inverse.diagonal
        maps = ((scaling @ roots[factor][own], factor) for scaling, (factor, own) in self._terms())
        return [np.einsum("ia,abg,jb->ijg", each, diagonal[factor], each) for each, factor in maps]

    def _terms(self) -> Any:
        return zip(self.scalings, self.variances.places, strict=True)

    def without_rows(self) -> OneFactor | None:
        if len(self.variances.structure.factors) > 1 or self.smallest_group < FEWEST_ROWS_SAVED:
            return None
        scaling = np.vstack([each @ np.eye(len(self.elimination.roots[0]))[own] for each, (_, own) in self._terms()])
        covariance = np.einsum("ia,abg,jb->ijg", scaling, self.elimination.inverse.pairs[0], scaling)
        coupling = scaling @ self.variances.structure.split(self.coupling)[0]
        return OneFactor(covariance, coupling, [(len(t.columns), t.intercept) for t in self.variances.terms])


@dataclass(frozen=True, eq=False)
class OneFactor:
    """The same for a saved model with one grouping factor, on the user's columns."""

    covariance: Array
    coupling: Array
    shapes: Sequence[tuple[int, bool]]  # each term's width, and whether it has an intercept

    def parts(self, block: Block, sides: Sequence[Array]) -> tuple[list[Array], Array]:
        codes = block_members(block)[0]
        z, coupling = np.vstack(term_columns(block, self.shapes)) * (codes >= 0), self.coupling[..., codes]
        spread = np.einsum("in,ijn,jn->n", z, self.covariance[..., codes], z)
        return [side.T @ np.einsum("cin,in->cn", coupling, z) for side in sides], spread

    def covariances(self) -> list[Array]:
        ends = [0, *itertools.accumulate(width for width, _ in self.shapes)]
        return [self.covariance[own, own] for own in map(slice, ends, ends[1:])]

    def without_rows(self) -> OneFactor:
        return self


@dataclass(frozen=True, eq=False)
class RandomEffects(GroupEffects):
    roots: Sequence[Array]  # of each term's covariance, with a column for each direction in which it varies
    dispersion: float
    unidentified: Sequence[int]
    posterior: Posterior | OneFactor | None

    @property
    def covariances(self) -> list[Array]:
        return [root @ root.T for root in self.roots]

    @property
    def singular(self) -> list[int]:
        return [term for term, root in enumerate(self.roots) if root.shape[1] < len(root)]

    def drawn(self, generator: np.random.Generator) -> GroupEffects:
        """New effects for the same groups."""
        pairs = zip(self.roots, self.values, strict=True)
        values = (root @ generator.normal(size=(root.shape[1], own.shape[1])) for root, own in pairs)
        return GroupEffects(tuple(values), self.intercepts)

    def known_posterior(self, what: str, instead: str) -> Posterior | OneFactor:
        if self.posterior is None:
            raise ArgumentError(
                f"{what} needs sums that could give away rows, so a saved model keeps them only for one grouping "
                f"factor with at least {FEWEST_ROWS_SAVED} rows in every group. {instead}, or fit it again."
            )
        return self.posterior

    def variance_of_eta(self, block: Block, left: Array, right: Array, dispersion: float) -> Array:
        posterior, sides = self.known_posterior("A group's standard error", "Give re_form='~0'"), [left, right]
        taken, spread = posterior.parts(block, sides := sides[: 1 + (left is not right)])
        own = [block.project(side) - share for side, share in zip(sides, taken, strict=True)]
        return np.einsum("ij,ij->j", own[0], own[-1]) + dispersion * spread

    def variances_by_term(self, block: Block) -> Array:
        """What each term adds to the variance of each row's linear predictor, over all groups."""
        pairs = zip(self.roots, term_columns(block, self.shapes), strict=True)
        return np.array([((root.T @ z) ** 2).sum(axis=0) for root, z in pairs])

    def variance_of_new(self, block: Block) -> Array:
        """The same, for those terms in which a row's group is one that the fit never saw."""
        return (self.variances_by_term(block) * (block_members(block) < 0)).sum(axis=0)

    def without_rows(self) -> RandomEffects:
        return replace(self, posterior=self.posterior and self.posterior.without_rows())

    def to_record(self) -> dict[str, Any]:
        record = {"kind": "random", "roots": list(self.roots), "dispersion": float(self.dispersion)}
        kept = self.posterior and self.posterior.without_rows()
        errors = kept and {"covariance": kept.covariance, "coupling": kept.coupling}
        return super().to_record() | record | {"unidentified": list(self.unidentified), "errors": errors}

    @staticmethod
    def from_record(effects: GroupEffects, record: dict[str, Any]) -> RandomEffects:
        roots = [
            np.reshape(root, (len(own), np.shape(root)[1]))
            for root, own in zip(record["roots"], effects.values, strict=True)
        ]
        errors = record["errors"] and OneFactor(
            record["errors"]["covariance"], record["errors"]["coupling"], effects.shapes
        )
        unidentified = list(map(int, record["unidentified"]))
        return RandomEffects(
            effects.values, effects.intercepts, roots, float(record["dispersion"]), unidentified, errors
        )
