"""The entries of the curvature between a factor of the chain and all the crossed effects."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from rglm.arrays import Array
from rglm.solver.mixed.structure import Factor, Structure, distinct
from rglm.threads import ordered_map

_DENSE_SHARE = 0.06  # above this, BLAS on the zeros too is faster than a sparse product
_SMALL, _RUN_ENTRIES = 30_000, 1_500_000  # of a matrix that is always dense, and of the rows taken at a time


@dataclass(frozen=True, eq=False)
class Border:
    """Its values have a row for each of the factor's columns. As a matrix, each of those has a row for each group."""

    factor: Factor
    size: int  # of the crossed effects
    groups: Array
    columns: Array
    sources: Array  # the place here of each entry of the factor before or, for the first, of each one in Z'WZ

    @staticmethod
    def along(structure: Structure) -> list[Border]:
        first = structure.starts[len(structure.chain)]
        size, groups, columns, borders = structure.starts[-1] - first, [], [], []
        for pair in structure.pairs:
            if pair.left == 0 < pair.right:
                (own, others), crossed = structure.groups_of(pair), structure.factors[pair.right]
                groups += [own] * crossed.width
                columns += [
                    structure.starts[pair.right] - first + j * crossed.count + others for j in range(crossed.width)
                ]
        keys = np.concatenate(groups) * size + np.concatenate(columns)
        for factor, parent in zip(structure.chain, [*structure.parents, None], strict=True):
            cells = distinct(keys)
            borders.append(border := Border(factor, size, *np.divmod(cells, size), np.searchsorted(cells, keys)))
            keys = keys if parent is None else parent[border.groups] * size + border.columns
        return borders

    @cached_property
    def _indices(self) -> tuple[Array, Array, Array]:
        """Each entry's row and column, and where each row begins."""
        rows = (np.arange(self.factor.width)[:, None] * self.factor.count + self.groups).ravel()
        pointers = np.searchsorted(rows, np.arange(self.factor.size + 1))
        return rows, np.tile(self.columns, self.factor.width).astype(np.int32), pointers.astype(np.int32)

    def matrix(self, values: Array) -> Any:
        (rows, columns, pointers), shape = self._indices, (self.factor.size, self.size)
        if shape[0] * shape[1] > _SMALL:
            return sparse.csr_array((values.ravel(), columns, pointers), shape)
        matrix = np.zeros(shape)
        matrix[rows, columns] = values.ravel()
        return matrix

    def gram(self, matrix: Any) -> Array:
        """M'M."""
        if not sparse.issparse(matrix):
            return matrix.T @ matrix

        def of_run(run: slice) -> Array:
            rows = self._rows(matrix, run)
            return (rows.T @ rows).toarray() if sparse.issparse(rows) else rows.T @ rows

        return sum(ordered_map(of_run, list(self._runs(is_bounded=self._is_dense))), np.zeros((self.size, self.size)))

    def sampled(self, matrix: Any, other: Array) -> Array:
        """M times another matrix, where M itself has entries."""
        rows, columns, pointers = self._indices
        if not sparse.issparse(matrix):
            return (matrix @ other)[rows, columns].reshape(self.factor.width, -1)

        def of_run(run: slice) -> Array:
            own = slice(pointers[run.start], pointers[run.stop])
            return (self._rows(matrix, run) @ other)[rows[own] - run.start, columns[own]]

        return np.concatenate(list(ordered_map(of_run, list(self._runs())))).reshape(self.factor.width, -1)

    @property
    def _is_dense(self) -> bool:
        return len(self.groups) > _DENSE_SHARE * self.factor.count * self.size

    def _rows(self, matrix: Any, run: slice) -> Any:
        return matrix[run].toarray() if self._is_dense else matrix[run]

    def _runs(self, is_bounded: bool = True) -> Iterator[slice]:
        """Of about equal numbers of entries, so that two threads finish together."""
        pointers, rows = self._indices[2], self.factor.size
        half = int(np.searchsorted(pointers, pointers[-1] // 2))
        ends = sorted({*range(0, rows, _RUN_ENTRIES // self.size if is_bounded else rows), half, rows})
        return map(slice, ends, ends[1:])
