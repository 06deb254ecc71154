"""From the rows and their grouped terms to standardised random effects, and from parameters to their covariances."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_triangular

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.effects import term_columns
from rglm.blocks.source import Source
from rglm.errors import ArgumentError, DataError, LimitError, listing
from rglm.solver.algebra import stack_triangles, triangle
from rglm.solver.mixed.border import Border
from rglm.solver.mixed.elimination import Elimination
from rglm.solver.mixed.parameters import Space, spectrum, symmetric_basis
from rglm.solver.mixed.structure import Factor, Pairs, Structure, times_each

MOST_CROSSED, MOST_COLUMNS = 5_000, 40
# Added to each variance, in units of the error in one group's effect, so that Lambda has an inverse.
FLOOR = 1e-8
_COLLINEAR = 1e-9
_SILENT = 1e-12  # the least curvature, so that rounding cannot steer a variance of which the data say nothing


@dataclass(frozen=True)
class RandomTerm:
    group: str
    count: int
    columns: Sequence[str]
    intercept: bool
    text: str


class Roots(NamedTuple):
    """Lambda and its inverse, for each factor."""

    forward: list[Array]
    inverse: list[Array]


@dataclass(frozen=True, eq=False)
class Variances:
    """Each term's columns are made orthonormal in the average group, so that no predictor's units or origin matter."""

    terms: Sequence[RandomTerm]
    structure: Structure
    borders: Sequence[Border]
    scalings: Sequence[Array]  # from each term's standardised effects to the user's

    @staticmethod
    def of(source: Source, terms: Sequence[RandomTerm], weight: float, allows_crossed: bool) -> Variances:
        """`weight` is the rows' mean information about their linear predictors."""
        firsts = {term.group: place for place, term in reversed(list(enumerate(terms)))}
        widths = {group: sum(len(term.columns) for term in terms if term.group == group) for group in firsts}
        if max(widths.values()) > MOST_COLUMNS:
            raise LimitError(
                f"'{max(widths, key=widths.__getitem__)}' has {max(widths.values())} random effects in each group, and "
                f"the limit is {MOST_COLUMNS}. For a factor f, write (1 | g:f) in place of (f | g)."
            )
        structure = Structure.of(source, [Factor(first, widths[g], terms[first].count) for g, first in firsts.items()])
        if structure.crossed and not allows_crossed:
            raise ArgumentError(
                f"{listing(terms[factor.term].group for factor in structure.crossed)} is crossed with another factor. "
                "The sums for their pairs grow with the rows, so they need the data in memory, and not a Dask frame."
            )
        if (size := sum(factor.size for factor in structure.crossed)) > MOST_CROSSED:
            raise LimitError(
                f"{listing(terms[factor.term].group for factor in structure.crossed)} is crossed with a larger factor, "
                f"and has {size:,} effects. The limit is {MOST_CROSSED:,}. Merge groups, or absorb them with feglm."
            )
        own = Variances(terms, structure, Border.along(structure) if size else (), ())
        triangles = source.reduce(
            lambda block: [_triangle(columns) for columns in own._columns(block)],
            lambda left, right: list(map(stack_triangles, left, right)),
        )
        return replace(
            own, scalings=[_scaling(term, root, weight) for term, root in zip(terms, triangles, strict=True)]
        )

    def _columns(self, block: Block) -> list[Array]:
        return term_columns(block, [(len(term.columns), term.intercept) for term in self.terms])

    def standardised(self, block: Block, scalings: Sequence[Array] | None = None) -> Block:
        """The rows as the structure takes them."""
        columns = list(map(times_each, (each.T for each in scalings or self.scalings), self._columns(block)))
        ordered = [columns[place] for place in sorted(range(len(columns)), key=lambda place: self.places[place][0])]
        return self.structure.indexed(replace(block, slopes=np.vstack(ordered)))

    @cached_property
    def places(self) -> list[tuple[int, slice]]:
        """Each term's factor, and its columns among that factor's."""
        groups = [self.terms[factor.term].group for factor in self.structure.factors]
        ends, places = dict.fromkeys(groups, 0), []
        for term in self.terms:
            places.append((groups.index(term.group), slice(ends[term.group], ends[term.group] + len(term.columns))))
            ends[term.group] += len(term.columns)
        return places

    @cached_property
    def space(self) -> Space:
        return Space([len(term.columns) for term in self.terms])

    @cached_property
    def bases(self) -> list[Array]:
        """For each factor, from the parameters to its flattened covariance matrix."""
        bases = [np.zeros((factor.width, factor.width, self.space.size)) for factor in self.structure.factors]
        for (factor, own), span, width in zip(self.places, self.space.spans, self.space.widths, strict=True):
            bases[factor][own, own, span] = symmetric_basis(width).reshape(width, width, -1)
        return [basis.reshape(-1, self.space.size) for basis in bases]

    @property
    def fewest_groups(self) -> int:
        return min(term.count for term in self.terms)

    def matrices(self, parameters: Array) -> list[Array]:
        pairs = zip(self.bases, self.structure.factors, strict=True)
        return [(basis @ parameters).reshape(factor.width, factor.width) for basis, factor in pairs]

    def roots(self, parameters: Array) -> Roots:
        spectra = [(np.sqrt(values + FLOOR), axes) for values, axes in map(spectrum, self.matrices(parameters))]
        return Roots([axes * sizes for sizes, axes in spectra], [(axes / sizes).T for sizes, axes in spectra])

    def eliminated(self, roots: Roots, gram: Pairs) -> Elimination | None:
        return Elimination.of(self.structure, self.borders, roots.forward, gram)

    def gradient(self, by_factor: Sequence[Array]) -> Array:
        """From the slopes in each factor's covariance matrix."""
        return sum((each.ravel() @ basis for each, basis in zip(by_factor, self.bases, strict=True)), np.zeros(1))

    def expected_curvature(self, roots: Roots, shares: Sequence[Array]) -> Array:
        """Of the deviance, within groups. `shares` are the diagonal blocks of I - H^-1."""
        total = np.zeros((self.space.size, self.space.size))
        for basis, root, inverse, share in zip(self.bases, *roots, shares, strict=True):
            width, flat = len(share), share.reshape(len(share) ** 2, -1)
            moves = (inverse @ basis.T.reshape(-1, width, width) @ inverse.T).reshape(-1, width**2)
            squares = (flat @ flat.T).reshape([width] * 4).swapaxes(1, 2).reshape(width**2, -1)
            total += moves @ squares @ moves.T + basis.T @ basis * (_SILENT / (1 + np.vdot(root, root)) ** 2)
        return total

    def unidentified(self, parameters: Array, shares: Sequence[Array]) -> list[int]:
        """The terms whose covariances can change without changing the likelihood."""
        curvature = self.expected_curvature(self.roots(parameters), shares)
        sizes = np.sqrt(curvature.diagonal())
        values, vectors = np.linalg.eigh(curvature / np.outer(sizes, sizes))
        is_flat = np.abs(vectors[:, values < _COLLINEAR]).sum(axis=1) > 1e-3
        is_flat |= sizes * (1 + np.abs(parameters).sum()) < np.sqrt(100 * _SILENT)
        chain = self.structure.chain
        twins = {
            link + side
            for link in range(len(chain) - 1)
            for side in (0, 1)
            if chain[link].count == chain[link + 1].count
        }
        alike = [n for n, term in enumerate(self.terms) if term.intercept and self.places[n][0] in twins]
        return [n for n, span in enumerate(self.space.spans) if is_flat[span].any() or (n in alike and len(alike) > 1)]


def _triangle(columns: Array) -> Array:
    return np.sqrt(columns @ columns.T) if len(columns) == 1 else triangle(columns.T)


def _scaling(term: RandomTerm, root: Array, weight: float) -> Array:
    if (is_lost := np.abs(root.diagonal()) <= _COLLINEAR * np.linalg.norm(root, axis=0)).any():
        raise DataError(
            f"In ({term.text}), the column '{term.columns[int(is_lost.argmax())]}' is zero, or follows from the "
            "others, in every row. Leave it out of the random effect."
        )
    return solve_triangular(root, np.eye(len(root)), check_finite=False) * np.sqrt(term.count / weight)


def shares_of(diagonal: Sequence[Array]) -> list[Array]:
    """How much of each group's prior variance the data remove, from the diagonal blocks of H^-1."""
    return [np.eye(len(blocks))[..., None] - blocks for blocks in diagonal]
