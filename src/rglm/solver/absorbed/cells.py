"""Sums for each combination of groups, and the groups that tell nothing about the coefficients."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.errors import LimitError
from rglm.families.family import Family
from rglm.families.working import limit_side

MOST_GATHERED = 5_000_000  # cells that the partitions of a Dask frame may send to one place


@dataclass(frozen=True, eq=False)
class Cells:
    """In memory each row stays a cell of its own. Their order is the same on every pass."""

    parts: list[tuple[Array, Array]]  # the groups of some cells, and rows of values
    merges: bool

    @staticmethod
    def of(block: Block, values: Array, merges: bool) -> Cells:
        assert block.members is not None
        return Cells([_merged(block.members, values) if merges else (block.members, values)], merges)

    def __add__(self, other: Cells) -> Cells:
        both = Cells(self.parts + other.parts, self.merges)
        return Cells([_merged(both.members, both.values)], True) if self.merges else both

    @property
    def members(self) -> Array:
        return np.hstack([members for members, _ in self.parts])

    @property
    def values(self) -> Array:
        return np.hstack([values for _, values in self.parts])


def _merged(members: Array, values: Array) -> tuple[Array, Array]:
    cells = np.zeros(members.shape[1], np.intp)
    for codes in members:
        keys = cells * (codes.max(initial=0) + 1) + codes
        _, firsts, cells = np.unique(keys, return_index=True, return_inverse=True)
    if len(firsts) > MOST_GATHERED:
        raise LimitError(
            f"On Dask, the absorbed factors may have at most {MOST_GATHERED:,} combinations of groups. Absorb fewer "
            "factors, or call compute() and fit in memory."
        )
    order = np.argsort(firsts)  # the first row decides a factor's reference
    return members[:, firsts[order]], _by_group(cells, values, len(firsts))[:, order]


def tallies(family: Family, merges: bool, block: Block) -> Cells:
    """The rows, and then those that lie at each end of the response's range."""
    sides = limit_side(family, block.y)
    return Cells.of(block, np.array([np.ones(len(block), bool), *(sides == s for _, s in family.asymptotes)]), merges)


def informative(members: Array, tally: Array, counts: Sequence[int], drops_singletons: bool) -> tuple[Array, int, int]:
    """Which cells stay, and the rows that go as singletons and as perfectly fitted. Each loss can cause others.

    Correia (2015), "Singletons, cluster-robust standard errors and fixed effects: a bad mix".
    """
    sums = [_by_group(codes, tally, count) for codes, count in zip(members, counts, strict=True)]
    stays, lost = np.ones(members.shape[1], bool), [0, 0]
    while True:
        perfect = [(own[1:] == own[0]).any(axis=0) & (own[0] > 0) for own in sums]
        is_perfect = any(each.any() for each in perfect)
        idle = perfect if is_perfect else [(own[0] == 1) & drops_singletons for own in sums]
        if not any(each.any() for each in idle):
            return stays, lost[0], lost[1]
        going = np.flatnonzero(stays & np.any([each[codes] for each, codes in zip(idle, members, strict=True)], axis=0))
        stays[going] = False
        lost[is_perfect] += int(tally[0, going].sum())
        for own, codes in zip(sums, members, strict=True):
            own -= _by_group(codes[going], tally[:, going], own.shape[1])


def _by_group(codes: Array, values: Array, count: int) -> Array:
    return np.array([np.bincount(codes, each, count) for each in values])
