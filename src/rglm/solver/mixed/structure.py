"""Where Z'WZ is not zero, and the sums over a block's rows that fill it.

The largest factor, with those that it is nested in, is the chain. Any other is crossed. Groups run along the last axis
of every array, and a vector of all the effects has each factor's columns in turn.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.source import Source

Pairs = list[Array]  # for each pair of parts, a small matrix for each cell of their table that has rows


@dataclass(frozen=True)
class Factor:
    term: int  # the first that has it, whose codes it takes
    width: int
    count: int

    @property
    def size(self) -> int:
        return self.width * self.count


class Pair(NamedTuple):
    """Of two parts: the chain as a whole, or a crossed factor. Each goes by the number of its first factor."""

    left: int
    right: int
    cells: Array | None = None  # left group times right count plus right group; None for a part with itself


@dataclass(frozen=True, eq=False)
class Structure:
    factors: Sequence[Factor]  # the chain from its finest, and then the crossed ones
    parents: Sequence[Array]  # for each link of the chain, the group that each group lies in
    pairs: Sequence[Pair]

    @staticmethod
    def of(source: Source, factors: Sequence[Factor]) -> Structure:
        def cells(left: Factor, right: Factor) -> Array:
            return source.reduce(
                lambda block: distinct(
                    block_members(block)[left.term] * right.count + block_members(block)[right.term]
                ),
                lambda mine, theirs: distinct(np.append(mine, theirs)),
            )

        first, *others = sorted(factors, key=lambda factor: -factor.size)
        chain, crossed, parents = [first], [], list[Array]()
        for finer in sorted(others, key=lambda factor: factor.count):
            if (
                finer.count >= chain[0].count
                and (parent := _parent(cells(finer, chain[0]), finer, chain[0])) is not None
            ):
                chain, parents = [finer, *chain], [parent, *parents]
        for other in sorted((each for each in others if each not in chain), key=lambda factor: -factor.count):
            if (parent := _parent(cells(chain[-1], other), chain[-1], other)) is None:
                crossed.append(other)
            else:
                chain, parents = [*chain, other], [*parents, parent]
        ordered, parts = [*chain, *crossed], [0, *range(len(chain), len(factors))]
        between = (Pair(a, b, cells(ordered[a], ordered[b])) for a, b in itertools.combinations(parts, 2))
        return Structure(ordered, parents, [*(Pair(part, part) for part in parts), *between])

    @property
    def chain(self) -> Sequence[Factor]:
        return self.factors[: len(self.parents) + 1]

    @property
    def crossed(self) -> Sequence[Factor]:
        return self.factors[len(self.parents) + 1 :]

    @cached_property
    def starts(self) -> list[int]:
        """Of each factor in a vector of all the effects, and lastly its end."""
        return [0, *itertools.accumulate(factor.size for factor in self.factors)]

    @cached_property
    def _first_columns(self) -> list[int]:
        return [0, *itertools.accumulate(factor.width for factor in self.factors)]

    def columns(self, part: int) -> slice:
        return slice(self._first_columns[part], self._first_columns[part + 1 if part else len(self.chain)])

    def split(self, vectors: Array) -> list[Array]:
        """Views for each factor, by column and by group."""
        spans = zip(self.factors, self.starts, self.starts[1:], strict=False)
        return [vectors[..., a:b].reshape(*vectors.shape[:-1], each.width, each.count) for each, a, b in spans]

    def transformed(self, matrices: Sequence[Array], vectors: Array) -> Array:
        """With each group's effects multiplied by its factor's matrix."""
        return joined([times_each(matrix, own) for matrix, own in zip(matrices, self.split(vectors), strict=True)])

    def groups_of(self, pair: Pair) -> tuple[Array, Array]:
        if pair.cells is None:
            return np.arange(self.factors[pair.left].count), np.arange(self.factors[pair.left].count)
        return np.divmod(pair.cells, self.factors[pair.right].count)

    # Rows. `indexed` gives a block the codes that the others need, and its `slopes` must be all the columns of Z.

    def indexed(self, block: Block) -> Block:
        """Its members become each factor's groups, and then its cell for each pair of different parts."""
        codes = [block_members(block)[factor.term] for factor in self.factors]
        for left, right, cells in self.pairs:
            if cells is not None:
                own = codes[left] * self.factors[right].count + codes[right]
                order, places = np.argsort(own), np.empty_like(own)
                places[order] = np.searchsorted(cells, own[order]).clip(max=len(cells) - 1)
                codes.append(places)
        return replace(block, members=np.array(codes))

    def has_cells_for(self, block: Block) -> Array:
        """Whether each row's groups occur together in the rows that were fitted."""
        codes = block_members(block)
        found = [parent[codes[link]] == codes[link + 1] for link, parent in enumerate(self.parents)]
        for (left, right, cells), own, _ in self._cells(block):
            found += [] if cells is None else [cells[own] == codes[left] * self.factors[right].count + codes[right]]
        return np.all([np.ones(len(block), bool), *found], axis=0)

    def _cells(self, block: Block) -> Iterator[tuple[Pair, Array, int]]:
        between = iter(block_members(block)[len(self.factors) :])
        for pair in self.pairs:
            if pair.cells is None:
                yield pair, block_members(block)[pair.left], self.factors[pair.left].count
            else:
                yield pair, next(between), len(pair.cells)

    def by_column(self, block: Block) -> Iterator[tuple[Array, Array, int]]:
        """Each column of Z, with its groups and their number."""
        columns = iter(block_columns(block))
        for factor, codes in zip(self.factors, block_members(block), strict=False):
            yield from ((next(columns), codes, factor.count) for _ in range(factor.width))

    def gram(self, block: Block, weights: Array) -> Pairs:
        """Z'WZ."""
        z, result = block_columns(block), []
        weighted = z * weights
        for (left, right, _), codes, count in self._cells(block):
            rows, columns = weighted[self.columns(left)], z[self.columns(right)]
            sums = np.empty((len(rows), len(columns), count))
            for i, j in itertools.product(range(len(rows)), range(len(columns))):
                sums[i, j] = sums[j, i] if left == right and j < i else np.bincount(codes, rows[i] * columns[j], count)
            result.append(sums)
        return result

    def sums(self, block: Block, vector: Array) -> Array:
        """Z'v."""
        return np.concatenate([np.bincount(codes, z * vector, count) for z, codes, count in self.by_column(block)])

    def with_columns(self, block: Block, weights: Array) -> Array:
        """X'WZ."""
        return np.vstack([block.sums_by(codes, count, z * weights) for z, codes, count in self.by_column(block)]).T

    def times(self, block: Block, effects: Array) -> Array:
        """Z b, or the same for each row of a matrix."""
        total, first = np.zeros((*effects.shape[:-1], len(block))), 0
        for z, codes, count in self.by_column(block):
            total += z * effects[..., first : first + count].take(codes, axis=-1)
            first += count
        return total

    def quadratic(self, block: Block, matrix: Pairs) -> Array:
        """z'Sz for each row."""
        z, total = block_columns(block), np.zeros(len(block))
        for ((left, right, _), codes, _), entries in zip(self._cells(block), matrix, strict=True):
            own = np.einsum("in,ijn,jn->n", z[self.columns(left)], entries.take(codes, axis=-1), z[self.columns(right)])
            total += own if left == right else 2 * own
        return total


def _parent(cells: Array, finer: Factor, coarser: Factor) -> Array | None:
    own, within = np.divmod(cells, coarser.count)
    if not np.diff(own).all():
        return None
    parent = np.zeros(finer.count, np.intp)
    parent[own] = within
    return parent


def block_members(block: Block) -> Array:
    assert block.members is not None
    return block.members


def block_columns(block: Block) -> Array:
    assert block.slopes is not None
    return block.slopes


def distinct(codes: Array) -> Array:
    """Several times faster than `np.unique`."""
    ordered = np.sort(codes)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]]


def times_each(matrix: Array, stacked: Array) -> Array:
    """BLAS is slow to multiply by a single number."""
    return matrix[0, 0] * stacked if matrix.size == 1 else matrix @ stacked


def joined(by_factor: Sequence[Array]) -> Array:
    flat = [each.reshape(*each.shape[:-2], each.shape[-2] * each.shape[-1]) for each in by_factor]
    return flat[0] if len(flat) == 1 else np.concatenate(flat, axis=-1)


def add_pairs(left: Pairs, right: Pairs) -> Pairs:
    return [mine + theirs for mine, theirs in zip(left, right, strict=True)]
