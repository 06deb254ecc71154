"""The rank of the groups' dummies. The two largest factors are the nodes of a graph, whose edges are the cells.

To leave the cells of a spanning forest in place, the effects of those two must follow from the effects of the others.
So only the others need a dense matrix, of whole numbers, which says how they then move the remaining cells.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack, solve_triangular

from rglm.arrays import Array
from rglm.solver.absorbed.elimination import MOST_FACTORED
from rglm.solver.absorbed.structure import Structure

_DEPENDENT = 1e-10  # a pivot under this share of its diagonal belongs to a redundant effect
_ROUNDING, _CLEARLY = 1e-7, 1e-4  # a cell's move, as a share of a typical effect and of the largest move
_CELLS_FOR_EACH = 20  # of the other factors' groups, in one sample
_MOST_ENTRIES, _MOST_PRODUCTS = 2e7, 3e9


def rank_of(structure: Structure) -> int:
    """Of three or more factors that are all large, only the redundancies between pairs are found."""
    order = np.argsort(structure.counts)[::-1]
    starts = np.cumsum([0, *np.take(structure.counts, order)])
    if len(order) < 3 or (size := starts[-1] - (nodes := starts[2])) > MOST_FACTORED:
        return structure.most_rank
    groups = structure.members[order] + starts[:-1, None]
    parents, children, cells = _forest(groups[:2], nodes)
    effects = -_incidence(np.tile(children, len(order) - 2), (groups[2:, cells] - nodes).ravel(), (nodes, size))
    ancestors = -_incidence(children, parents[children], (nodes, nodes))
    while ancestors.nnz:  # each round doubles the length of the paths that have been summed
        if effects.nnz > _MOST_ENTRIES:
            return structure.most_rank
        effects, ancestors = effects + ancestors @ effects, ancestors @ ancestors
    rank = _rank_of_moves(groups, sparse.vstack([effects, sparse.eye_array(size)], "csr"))
    return structure.most_rank if rank is None else len(children) + rank


def _rank_of_moves(groups: Array, effects: Any) -> int | None:
    """From a sample of the cells, then from any that are moved by a generic direction that moves none of those."""
    size, random, rank = effects.shape[1], np.random.default_rng(0), -1
    gram, moved = np.zeros((size, size)), np.arange(groups.shape[1])
    while len(moved):
        some = groups[:, random.choice(moved, min(len(moved), _CELLS_FOR_EACH * size), replace=False)]
        moves: Any = sum(effects[own] for own in some)
        if np.sum(np.diff(moves.indptr) ** 2.0) > _MOST_PRODUCTS:
            return None
        gram += (moves.T @ moves).toarray()
        scale, before = 1 / np.sqrt(np.maximum(gram.diagonal(), 1)), rank
        root, order, rank, _ = lapack.dpstrf((gram * scale * scale[:, None]).T, _DEPENDENT, overwrite_a=True)
        if rank <= before:  # it was rounding that moved them
            return int(before)
        still = random.normal(size=size)
        still[order[:rank] - 1] = -solve_triangular(root[:rank, :rank], root[:rank, rank:] @ still[order[rank:] - 1])
        sizes = np.abs((effects @ (still * scale))[groups].sum(axis=0))
        moved = np.flatnonzero(sizes > max(_ROUNDING * scale.min(), _CLEARLY * sizes.max()))
    return int(rank)


def _forest(ends: Array, nodes: int) -> tuple[Array, Array, Array]:
    """Each node's parent, the nodes that have one, and a cell that joins each to it. The paths are shortest."""
    from scipy.sparse.csgraph import connected_components, dijkstra

    graph = _incidence(ends[0], ends[1], (nodes, nodes))
    roots = np.unique(connected_components(graph, directed=False)[1], return_index=True)[1]
    parents = dijkstra(graph, False, roots, return_predecessors=True, unweighted=True, min_only=True)[1]
    cells = np.full(nodes, -1)
    for child, parent in (ends, ends[::-1]):
        joining = np.flatnonzero(parents[child] == parent)
        cells[child[joining]] = joining
    return parents, (children := np.flatnonzero(cells >= 0)), cells[children]


def _incidence(rows: Array, columns: Array, shape: tuple[int, int]) -> Any:
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape)
