"""Which groups share rows. It decides the pattern of D'WD, and which effects the data can tell apart.

Abowd, Creecy and Kramarz (2002), "Computing person and firm effects using linked longitudinal employer-employee data".
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from rglm.arrays import Array
from rglm.remembered import remembered

_SMALL_TABLE = 50_000  # entries, below which a sparse matrix costs more in calls than it saves


class Pattern:
    """A table with fixed places for the cells' weights. It is dense if that takes little more room."""

    def __init__(self, rows: Sequence[Array], columns: Sequence[Array], shape: tuple[int, int]) -> None:
        self.shape, self.repeats = shape, len(rows)
        self.places = np.concatenate([row * shape[1] + column for row, column in zip(rows, columns, strict=True)])
        self.entries: Array | None = None
        if shape[0] * shape[1] > len(self.places) + _SMALL_TABLE:
            distinct, self.places = _ranked(self.places, shape[0] * shape[1])
            self.pointers = np.searchsorted(distinct, np.arange(shape[0] + 1) * shape[1]).astype(np.int32)
            self.entries = (distinct % shape[1]).astype(np.int32)

    def filled(self, weights: Array) -> Any:
        weights = weights if self.repeats == 1 else np.tile(weights, self.repeats)
        if self.entries is None:
            return np.bincount(self.places, weights, self.shape[0] * self.shape[1]).reshape(self.shape)
        return sparse.csr_array((np.bincount(self.places, weights), self.entries, self.pointers), self.shape)


def _ranked(keys: Array, bound: int) -> tuple[Array, Array]:
    """`np.unique` with its inverse. A plain sort of keys that carry their positions is several times as fast."""
    bits = len(keys).bit_length()
    if bound.bit_length() + bits > 63:
        return np.unique(keys, return_inverse=True)
    packed = np.sort(keys << bits | np.arange(len(keys)))
    ordered, ranks = packed >> bits, np.empty_like(keys)
    is_first = np.append(True, ordered[1:] != ordered[:-1])
    ranks[packed & (1 << bits) - 1] = np.cumsum(is_first) - 1
    return ordered[is_first], ranks


class Structure:
    """The largest factor leads, and the groups of all the others are the rest."""

    def __init__(self, members: Array, counts: Sequence[int], merges: bool) -> None:
        self.members, self.counts, self.merges = members, list(counts), merges
        self.starts = np.cumsum([0, *counts])
        self.largest = int(np.argmax(counts))
        self.lead = slice(*self.starts[self.largest : self.largest + 2])
        self.rest = np.delete(np.arange(self.starts[-1]), self.lead)
        self.is_poorly_connected = False  # learnt from the first solve that is slow
        others = [factor for factor in range(len(counts)) if factor != self.largest]
        codes = [members[factor] + sum(counts[f] for f in others[:place]) for place, factor in enumerate(others)]
        size, pairs = len(self.rest), list(itertools.permutations(codes, 2))
        self.crossing = Pattern([members[self.largest]] * len(codes), codes, (max(counts), size)) if codes else None
        self.inner = Pattern([a for a, _ in pairs], [b for _, b in pairs], (size, size)) if pairs else None

    def split(self, values: Array) -> list[Array]:
        return np.split(values, self.starts[1:-1])

    @remembered
    def components(self) -> list[tuple[int, int, Array, Array]]:
        """For each factor after the first, the earlier one with which it falls into most parts, and their labels."""
        return [
            max(((i, j, *self._parts(i, j)) for i in range(j)), key=lambda found: found[2].max())
            for j in range(1, len(self.counts))
        ]

    def _parts(self, first: int, second: int) -> tuple[Array, Array]:
        from scipy.sparse.csgraph import connected_components

        if self.counts[second] > self.counts[first]:
            return self._parts(second, first)[::-1]
        shape = self.counts[first], self.counts[second]
        own = self.crossing if self.inner is None else None
        pattern = own or Pattern([self.members[first]], [self.members[second]], shape)
        table = pattern.filled(np.ones(self.members.shape[1]))
        if pattern.entries is None and table.all(axis=1).any():  # one group meets all those of the other factor
            return np.zeros(shape[0], np.intp), np.zeros(shape[1], np.intp)
        table = sparse.csr_array(table)
        pointers = np.append(table.indptr, np.full(shape[1], table.nnz, table.indptr.dtype))
        graph = sparse.csr_array((table.data, table.indices + shape[0], pointers), (sum(shape), sum(shape)))
        labels = connected_components(graph, directed=False)[1]
        return labels[: shape[0]], labels[shape[0] :]

    @property
    def most_rank(self) -> int:
        """Of D. It is exact for one factor or two."""
        return sum(self.counts) - sum(int(labels.max()) + 1 for *_, labels in self.components)

    def normalised(self, effects: Array) -> list[Array]:
        """As in fixest, in each part the first row's group of a later factor is its reference, with an effect of 0."""
        values = self.split(effects.copy())
        for earlier, factor, of_earlier, labels in reversed(self.components):
            codes = self.members[factor] if labels.any() else self.members[factor, :1]
            shifts = values[factor][codes[np.unique(labels[codes], return_index=True)[1]]]
            values[factor] -= shifts[labels]
            values[earlier] += shifts[of_earlier]
        return values
