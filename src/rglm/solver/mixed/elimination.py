"""The Cholesky factor of H. Each factor of the chain is block diagonal in its turn, and the crossed ones are dense.

Only those entries of the inverse are found that stand where H has its own, by the recursion of Takahashi, Fagan and
Chen (1973). They are all that the exact gradient needs.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from rglm.arrays import Array, block_diagonal
from rglm.remembered import remembered
from rglm.solver.algebra import cholesky, inverse_from, solve_with
from rglm.solver.mixed.border import Border
from rglm.solver.mixed.structure import Pair, Pairs, Structure, joined, times_each


class _Stage(NamedTuple):
    """One factor's rows of the Cholesky factor, for each group."""

    inverse_root: Array  # of its own block, lower triangular
    upward: Array  # against the groups that it lies in
    across: Array  # against the crossed effects
    matrix: Any  # the same, as a matrix


class Inverse(NamedTuple):
    pairs: Pairs  # the effects' covariance, Lambda H^-1 Lambda'
    diagonal: list[Array]  # of H^-1, for each factor


@dataclass(frozen=True, eq=False)
class Elimination:
    structure: Structure
    borders: Sequence[Border]
    roots: Sequence[Array]  # Lambda, for each factor
    stages: Sequence[_Stage]
    crossed_root: Array | None
    log_determinant: float

    @staticmethod
    def of(structure: Structure, borders: Sequence[Border], roots: Sequence[Array], gram: Pairs) -> Elimination | None:
        """None if H is not positive definite."""
        scaled = _congruent(structure, [root.T for root in roots], gram)
        front, stages, log_determinant = scaled[0], [], 0.0
        edge, dense = _crossed_entries(structure, scaled) if borders else (np.zeros(0), np.zeros(0))
        for link, width in enumerate(factor.width for factor in structure.chain):
            inverse_root = _inverse_roots(front[:width, :width] + np.eye(width)[..., None])
            log_determinant -= 2 * np.log(inverse_root.diagonal()).sum()
            upward, across, matrix = np.einsum("ijg,jug->iug", inverse_root, front[:width, width:]), edge, None
            if borders:
                border = borders[link]
                edge = sum_by(border.sources, edge, len(border.groups))
                across = np.einsum("ijn,jn->in", inverse_root.take(border.groups, axis=-1), edge[:width])
                edge = edge[width:] - np.einsum("iun,in->un", upward.take(border.groups, axis=-1), across)
                dense -= border.gram(matrix := border.matrix(across))
            if len(front) > width:
                front = front[width:, width:] - np.einsum("iug,ivg->uvg", upward, upward)
                front = sum_by(structure.parents[link], front, structure.chain[link + 1].count)
            stages.append(_Stage(inverse_root, upward, across, matrix))
        root = cholesky(dense) if borders else None
        if borders:
            log_determinant += np.nan if root is None else 2 * np.log(root.diagonal()).sum()
        if not np.isfinite(log_determinant):
            return None
        return Elimination(structure, borders, roots, stages, root, log_determinant)

    def spherical(self, sums: Array) -> Array:
        """Lambda' times sums such as Z'v."""
        return self.structure.transformed([root.T for root in self.roots], sums)

    def effects(self, spherical: Array) -> Array:
        return self.structure.transformed(self.roots, spherical)

    def solve(self, vectors: Array) -> Array:
        """H^-1 times a vector, or times each row of a matrix."""
        structure, rows = self.structure, np.atleast_2d(vectors)
        own, crossed = structure.split(rows)[: len(self.stages)], rows[:, structure.starts[len(self.stages)] :]
        carried: Array | None = None
        for link, stage in enumerate(self.stages):
            width = len(stage.inverse_root)
            reduced = own[link] if carried is None else own[link] - carried[:, :width]
            own[link] = np.einsum("ijg,cjg->cig", stage.inverse_root, reduced)
            if self.borders:
                crossed = crossed - (stage.matrix.T @ joined([own[link]]).T).T
            if link < len(structure.parents):
                passed = np.einsum("iug,cig->cug", stage.upward, own[link])
                passed = passed if carried is None else passed + carried[:, width:]
                carried = sum_by(structure.parents[link], passed, structure.chain[link + 1].count)
        if self.crossed_root is not None:
            crossed = solve_with(self.crossed_root, crossed.T).T
        above = rows[:, :0, None]
        for link, stage in reversed(list(enumerate(self.stages))):
            if link < len(structure.parents):
                above = np.concatenate([own[link + 1], above], axis=1) if above.size else own[link + 1]
                above = above.take(structure.parents[link], axis=-1)
                own[link] = own[link] - np.einsum("iug,cug->cig", stage.upward, above)
            if self.borders:
                own[link] = own[link] - (stage.matrix @ crossed.T).T.reshape(own[link].shape)
            own[link] = np.einsum("jig,cjg->cig", stage.inverse_root, own[link])
        return joined([*own, crossed[:, None]] if self.borders else own).reshape(vectors.shape)

    @remembered
    def inverse(self) -> Inverse:
        structure, borders, diagonal = self.structure, self.borders, list[Array]()
        dense = np.zeros(0) if self.crossed_root is None else inverse_from(self.crossed_root)
        front = edge = np.zeros((0, 0, 0))
        for link, (inverse_root, upward, across, matrix) in reversed(list(enumerate(self.stages))):
            (_, above, count), own = upward.shape, np.eye(len(upward))[..., None]
            front = front.take(structure.parents[link], axis=-1) if above else np.zeros((0, 0, count))
            to_above = -np.einsum("iug,uvg->ivg", upward, front)
            if borders:
                groups = borders[link].groups
                edge = edge.take(borders[link + 1].sources, axis=-1) if above else np.zeros((0, len(groups)))
                to_crossed = -borders[link].sampled(matrix, dense)
                to_crossed -= np.einsum("iun,un->in", upward.take(groups, axis=-1), edge)
                to_above -= sum_by(groups, across[:, None] * edge, count)
                own = own - sum_by(groups, to_crossed[:, None] * across, count)
                edge = np.vstack([np.einsum("jin,jn->in", inverse_root.take(groups, axis=-1), to_crossed), edge])
            if above or borders:
                own = np.einsum("ijg,jkg->ikg", own - np.einsum("iug,jug->ijg", to_above, upward), inverse_root)
            else:
                own = inverse_root
            diagonal.insert(0, own := np.einsum("jig,jkg->ikg", inverse_root, own))
            if above:
                to_above = np.einsum("jig,jug->iug", inverse_root, to_above)
                own = np.vstack([np.hstack([own, to_above]), np.hstack([to_above.swapaxes(0, 1), front])])
            front = own
        pairs = [front, *(_crossed_pairs(structure, edge.take(borders[0].sources, axis=-1), dense) if borders else ())]
        return Inverse(_congruent(structure, self.roots, pairs), diagonal + pairs[1 : 1 + len(structure.crossed)])


def _congruent(structure: Structure, matrices: Sequence[Array], pairs: Pairs) -> Pairs:
    """A S A', where A is block diagonal."""
    by_part = [block_diagonal(matrices[: len(structure.chain)]) if structure.parents else matrices[0], *matrices[1:]]
    return [
        times_each(by_part[right], times_each(by_part[left], each.reshape(len(each), -1)).reshape(each.shape))
        for (left, right, _), each in zip(structure.pairs, pairs, strict=True)
    ]


def _places(structure: Structure, pair: Pair) -> tuple[Array, Array]:
    """Of a pair of crossed factors, in the dense matrix."""

    def of_side(part: int, groups: Array) -> Array:
        factor, first = structure.factors[part], structure.starts[part] - structure.starts[len(structure.chain)]
        return first + np.arange(factor.width)[:, None] * factor.count + groups

    rows, columns = map(of_side, pair[:2], structure.groups_of(pair))
    return rows[:, None], columns[None]


def _crossed_entries(structure: Structure, pairs: Pairs) -> tuple[Array, Array]:
    """Those between the chain and the crossed factors, and the upper triangle of those among the latter."""
    dense, edges = np.eye(sum(factor.size for factor in structure.crossed)), []
    for pair, entries in zip(structure.pairs[1:], pairs[1:], strict=True):
        if pair.left:
            dense[_places(structure, pair)] += entries
        else:
            edges.append(entries.reshape(len(entries), -1))
    return np.hstack(edges), dense


def _crossed_pairs(structure: Structure, edge: Array, dense: Array) -> Pairs:
    """The reverse of `_crossed_entries`."""
    pairs = []
    for pair in structure.pairs[1:]:
        if pair.left or pair.cells is None:
            pairs.append(dense[_places(structure, pair)])
        else:
            own, edge = np.split(edge, [structure.factors[pair.right].width * len(pair.cells)], axis=1)
            pairs.append(own.reshape(len(own), -1, len(pair.cells)))
    return pairs


def _inverse_roots(blocks: Array) -> Array:
    """The inverse of each group's lower Cholesky factor. LAPACK would take the groups one by one."""
    inverse = np.zeros(blocks.shape)
    inverse[0, 0] = 1 / np.sqrt(blocks[0, 0])
    for j in range(1, len(blocks)):
        row = np.einsum("ikg,kg->ig", inverse[:j, :j], blocks[:j, j])
        inverse[j, j] = 1 / np.sqrt(blocks[j, j] - np.einsum("ig,ig->g", row, row))
        inverse[j, :j] = -inverse[j, j] * np.einsum("ig,ikg->kg", row, inverse[:j, :j])
    return inverse


def sum_by(labels: Array, values: Array, count: int) -> Array:
    rows = values.reshape(int(np.prod(values.shape[:-1])), values.shape[-1])
    return np.reshape([np.bincount(labels, row, count) for row in rows], (*values.shape[:-1], count))
