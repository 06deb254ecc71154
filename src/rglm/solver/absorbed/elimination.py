"""Solving with D'WD. The largest factor's block is diagonal, so it is eliminated exactly.

What remains, the Schur complement, is factored if it is small. Otherwise conjugate gradients (Hestenes and Stiefel
1952) solve it on the sums by cell. They are slow only if the groups are poorly connected, and then a sparse factor is
mostly cheap.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import linalg, sparse
from scipy.linalg import lapack

from rglm.arrays import Array
from rglm.blocks.layout import as_dense
from rglm.errors import ConvergenceError, LimitError
from rglm.remembered import remembered
from rglm.solver.absorbed.structure import Structure
from rglm.solver.algebra import cholesky, solve_with

# D'WD is singular. This share of its diagonal is added to drown rounding, and callers refine on the rows.
_RIDGE = 1e-11
_DEPENDENT = 1e-9  # a pivot under this share of its diagonal belongs to a redundant effect
_ALWAYS_FACTORED, MOST_FACTORED = 300, 5_000  # groups outside the largest factor
_CHEAP_TO_FORM, _MOST_TO_FORM = 10, 3e8  # products to form the complement: for each entry of the table, and in all
_MOST_ENVELOPE_WORK = 2e10  # a bound on the arithmetic of a sparse factor
_HUB = 10  # times the root of their number, the groups that one may meet and still count as local
_FEW_COLUMNS = 3
_PATIENCE, _MOST_ITERATIONS = 150, 50_000
_MOST_INVERTED = 50_000_000  # the groups of the largest factor, times the others


class Elimination:
    """`diagonal` is the weight of each group, and `weights` that of each cell."""

    def __init__(self, structure: Structure, diagonal: Array, weights: Array | None) -> None:
        self.structure = structure
        self.reciprocal = 1 / np.where(diagonal[structure.lead] > 0, diagonal[structure.lead], np.inf)
        self.diagonal = np.where(diagonal[structure.rest] > 0, diagonal[structure.rest], 1)
        self.crossing: Any = structure.crossing.filled(weights) if structure.crossing and weights is not None else None
        self.inner: Any = structure.inner.filled(weights) if structure.inner and weights is not None else None

    def __getstate__(self) -> dict[str, Any]:
        """Without what is remembered, since a sparse factor cannot be pickled."""
        return {name: value for name, value in vars(self).items() if not hasattr(type(self), name)}

    def solve(self, sums: Array, tolerance: float) -> Array:
        """Some effects for which D'WD times them is `sums`, with a column for each problem."""
        lead, rest = self.structure.lead, self.structure.rest
        effects = np.empty_like(sums)
        effects[lead] = sums[lead] * self.reciprocal[:, None]
        if len(rest) and sums.size:
            size = np.einsum("ij,ij->j", effects[lead], sums[lead]) + (1 / self.diagonal) @ sums[rest] ** 2
            effects[rest] = self._of_rest(sums[rest] - self.crossing.T @ effects[lead], tolerance**2 * size)
            effects[lead] -= self.crossing @ effects[rest] * self.reciprocal[:, None]
        return effects

    def times(self, effects: Array) -> Array:
        """D'WD times them, for several factors."""
        lead, rest, sums = self.structure.lead, self.structure.rest, np.empty_like(effects)
        sums[lead] = effects[lead] / self.reciprocal[:, None] + self.crossing @ effects[rest]
        sums[rest] = effects[rest] * self.diagonal[:, None] + self.crossing.T @ effects[lead]
        sums[rest] += 0 if self.inner is None else self.inner @ effects[rest]
        return sums

    def _of_rest(self, sums: Array, negligible: Array) -> Array:
        structure = self.structure
        is_small = len(sums) <= _ALWAYS_FACTORED and self._is_cheap_to_form
        if not (is_small or structure.is_poorly_connected):
            if (found := conjugate_gradients(self._times, self._scales, sums, negligible, _PATIENCE)) is not None:
                return found
            structure.is_poorly_connected = True
        if factor := self._factor:
            found = factor(sums)
            return found + factor(_RIDGE * self.diagonal[:, None] * found)  # which takes back most of the ridge
        if (found := conjugate_gradients(self._times, self._scales, sums, negligible, _MOST_ITERATIONS)) is None:
            raise ConvergenceError(
                "The absorbed effects did not converge, because very few rows connect their groups. Absorb fewer "
                "factors, or keep only the groups that are well connected."
            )
        return found

    # The Schur complement

    @remembered
    def _products_to_form(self) -> float:
        if not sparse.issparse(self.crossing):
            return self.crossing.size * len(self.diagonal) / 30  # dense arithmetic is that much faster
        return float(np.sum(np.diff(self.crossing.indptr).astype(float) ** 2))

    @property
    def _is_cheap_to_form(self) -> bool:
        return self._products_to_form <= _CHEAP_TO_FORM * self.crossing.size + 1e5

    @remembered
    def _shares(self) -> Any:
        """For each leading group, the share of its weight that is in each of the rest."""
        if not sparse.issparse(table := self.crossing):
            return table * self.reciprocal[:, None]
        shares = table.data * np.repeat(self.reciprocal, np.diff(table.indptr))
        return sparse.csr_array((shares, table.indices, table.indptr), table.shape)

    @remembered
    def _complement(self) -> Any:
        shared, diagonal = self.crossing.T @ self._shares, self.diagonal * (1 + _RIDGE)
        own = sparse.diags_array(diagonal) if sparse.issparse(shared) else np.diag(diagonal)
        return own - shared if self.inner is None else own - shared + self.inner

    def _times(self, effects: Array) -> Array:
        if self._is_cheap_to_form:  # a group that meets only one other then costs nothing
            return _product(self._complement, effects)
        shared = _product(self.crossing.T, _product(self.crossing, effects) * self.reciprocal[:, None])
        result = effects * (self.diagonal * (1 + _RIDGE))[:, None] - shared
        return result if self.inner is None else result + _product(self.inner, effects)

    @remembered
    def _scales(self) -> Array:
        """One over the diagonal of the complement."""
        if sparse.issparse(table := self.crossing):
            shared = sparse.csr_array((table.data**2, table.indices, table.indptr), table.shape).T @ self.reciprocal
        else:
            shared = self.reciprocal @ table**2
        return 1 / (np.maximum(self.diagonal - shared, 0) + _RIDGE * self.diagonal)

    @remembered
    def _factor(self) -> Callable[[Array], Array] | None:
        """None if it would cost too much."""
        from scipy.sparse.linalg import splu

        if self._products_to_form > _MOST_TO_FORM:
            return None
        matrix, size = self._complement, len(self.diagonal)
        is_large = size > _ALWAYS_FACTORED and sparse.issparse(matrix)
        if is_large and _envelope_work(sparse.csr_array(matrix)) <= min(_MOST_ENVELOPE_WORK, size**3 / 30):
            return splu(sparse.csc_array(matrix), "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).solve
        root = cholesky(as_dense(matrix)) if size <= MOST_FACTORED else None
        return None if root is None else partial(solve_with, root)

    # What needs the whole of it

    def _pivoted(self) -> tuple[Array, Array]:
        """Those of the rest that are not redundant, and the root of their complement at a unit diagonal."""
        scale = self.diagonal**-0.5
        scaled = as_dense(self._complement) * scale * scale[:, None]
        np.fill_diagonal(scaled, scaled.diagonal() - _RIDGE)
        if scaled.diagonal().max() <= _DEPENDENT:  # LAPACK takes the first pivot whatever its size
            return np.arange(0), scaled[:0, :0]
        root, order, rank, _ = lapack.dpstrf(scaled.T, _DEPENDENT, overwrite_a=True)
        return order[:rank] - 1, root[:rank, :rank]

    @remembered
    def _inverse(self) -> tuple[Array, Array, Array]:
        """A generalised inverse of D'WD: the diagonal of its leading block, and the two other blocks."""
        size = len(self.diagonal)
        is_large = size > MOST_FACTORED or self._products_to_form > 10 * _MOST_TO_FORM
        if is_large or size * len(self.reciprocal) > _MOST_INVERTED:
            raise LimitError(
                f"Leverages need at most {MOST_FACTORED:,} absorbed groups outside the largest factor, and at most "
                f"{_MOST_INVERTED:,} pairs of one of those with one inside it. Use residuals, or vcov='hetero'."
            )
        (kept, root), inverse = self._pivoted(), np.zeros((size, size))
        if len(kept):
            scale = self.diagonal[kept] ** -0.5
            inverse[np.ix_(kept, kept)] = scale[:, None] * linalg.cho_solve((root, False), np.diag(scale))
        between = -(self._shares @ inverse)
        return self.reciprocal - (self._shares * between).sum(axis=1), between, inverse

    def variance_of_effects(self, members: Array) -> Array:
        """d'(D'WD)^- d for each row d."""
        structure = self.structure
        lead = members[structure.largest]
        if not len(structure.rest):
            return self.reciprocal[lead]
        own, between, inverse = self._inverse
        rest = np.searchsorted(structure.rest, np.delete(members + structure.starts[:-1, None], structure.largest, 0))
        return own[lead] + 2 * between[lead, rest].sum(axis=0) + inverse[rest[:, None], rest].sum(axis=(0, 1))


def _product(table: Any, columns: Array) -> Array:
    """SciPy's sparse product costs three times as much for each of a few columns as for one alone."""
    if sparse.issparse(table) and 1 < columns.shape[1] <= _FEW_COLUMNS:
        return np.column_stack([table @ column for column in columns.T])
    return table @ columns


def _envelope_work(matrix: Any) -> float:
    """In the order of Cuthill and McKee (1969), a factor has nothing before each row's first entry.

    Groups that meet very many others, as years do, go last and widen every row by one.
    """
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    is_local = np.diff(matrix.indptr) <= _HUB * np.sqrt(matrix.shape[0])
    if not is_local.any():
        return np.inf
    hubs, matrix = np.count_nonzero(~is_local), matrix[is_local][:, is_local]
    places = np.argsort(reverse_cuthill_mckee(matrix, symmetric_mode=True))
    widths = places - np.minimum.reduceat(places[matrix.indices], matrix.indptr[:-1])
    return float(np.sum((widths + float(hubs)) ** 2)) + float(hubs) ** 3


def conjugate_gradients(
    times: Callable[[Array], Array], scales: Array, sums: Array, negligible: Array, most: int
) -> Array | None:
    """For several columns at once, each until its scaled squared residual is `negligible`. None if that takes more."""
    found, active = np.zeros_like(sums), np.arange(sums.shape[1])
    solution, residual, direction, last = found.copy(), sums.copy(), found.copy(), np.ones(len(active))
    for _ in range(most):
        scaled = residual * scales[:, None]
        size = np.einsum("ij,ij->j", residual, scaled)
        direction = scaled + size / last * direction
        if not (goes_on := size > negligible[active]).all():
            found[:, active] = solution
            if not goes_on.any():
                return found
            active, size = active[goes_on], size[goes_on]
            solution, residual, direction = (each.compress(goes_on, 1) for each in (solution, residual, direction))
        product = times(direction)
        length, last = size / np.einsum("ij,ij->j", direction, product), size
        solution += length * direction
        residual -= length * product
    return None
