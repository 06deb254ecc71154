"""Leaving out the rows that tell nothing about the coefficients, and solving on the others."""

from __future__ import annotations

import functools
from collections import Counter
from dataclasses import replace

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.design.groups import UNSEEN
from rglm.errors import ArgumentError, DataError
from rglm.families.family import Family
from rglm.model.observations import Observations
from rglm.solver.absorbed.cells import informative, tallies
from rglm.solver.absorbed.solve import Estimate, Separated, solve_absorbed, with_divergence
from rglm.solver.absorbed.structure import Structure
from rglm.solver.totals import count
from rglm.sources.memory import MemorySource
from rglm.sources.opening import opened_again

REMOVALS = ("perfect_fit", "singleton", "singletons", "infinite_coef", "none")


def solved(rows: Observations, family: Family, fixef_rm: str) -> tuple[Observations, Estimate, dict[str, int]]:
    """With the rows that are left, and how many went for each reason."""
    removed = Counter(singletons=0, perfect=0, separated=0)
    separated: list[Block] = []
    null = None
    rows = _narrowed(rows, family) if rows.totals.weightless else rows
    while True:
        counts, merges = [each.count for each in rows.design.groupings], rows.source.is_lazy
        cells = rows.source.reduce(functools.partial(tallies, family, merges))
        members = cells.members
        stays, singletons, perfect = informative(
            members, cells.values, counts, fixef_rm not in ("infinite_coef", "none")
        )
        if perfect and not separated and fixef_rm not in ("perfect_fit", "infinite_coef"):
            _check_only_singletons(members, cells.values, counts, fixef_rm)
        removed.update({"singletons": singletons, "separated" if separated else "perfect": perfect})
        if not stays.any():
            raise _nothing_left(removed)
        present = [np.bincount(codes, stays, size) > 0 for codes, size in zip(members, counts, strict=True)]
        if not (stays.all() and all(each.all() for each in present)):
            rows, members = _narrowed(rows, family, present), _recoded(members[:, stays], present)
            separated = [replace(block, members=_recoded(block.members, present)) for block in separated]
        structure = Structure(members, [each.count for each in rows.design.groupings], merges)
        found = solve_absorbed(rows.source, rows.design.layout, structure, family, rows.totals)
        if not isinstance(found, Separated):
            if separated:
                found = with_divergence(found, null, family, functools.reduce(Block.joined, separated))
            return rows, found, dict(removed)
        source = rows.source
        assert isinstance(source, MemorySource)
        null = null if separated else found.null
        separated += source.alongside(found.rows, lambda block, own: block.take(np.flatnonzero(own)))
        removed["separated"] += int(found.rows.sum())
        if found.rows.all():
            raise _nothing_left(removed)
        places, earlier = source.rows.of(np.arange(len(source.data)))[found.rows], rows.design.separated
        design = replace(rows.design, separated=places if earlier is None else np.append(earlier, places))
        rows = _narrowed(replace(rows, design=design), family)


def _narrowed(rows: Observations, family: Family, present: list[Array] | None = None) -> Observations:
    design = rows.design
    if present:
        pairs = zip(design.groupings, present, strict=True)
        design = replace(design, groupings=tuple(each if own.all() else each.only(own) for each, own in pairs))
    totals = count(source := opened_again(design, rows.source, family))
    design = replace(design, rows=totals.rows)
    return Observations(design, opened_again(design, source, family) if source.is_lazy else source, totals)


def _recoded(members: Array | None, present: list[Array]) -> Array:
    assert members is not None
    places = [np.append(np.where(own, np.cumsum(own) - 1, UNSEEN), UNSEEN) for own in present]
    return np.array([own[codes] for own, codes in zip(places, members, strict=True)])


def _check_only_singletons(members: Array, tally: Array, counts: list[int], fixef_rm: str) -> None:
    """A group of one row may also be perfectly fitted."""
    stays = informative(members, tally[:1], counts, fixef_rm != "none")[0]
    if kept := informative(members[:, stays], tally[:, stays], counts, False)[2]:
        raise ArgumentError(
            f"fixef_rm='{fixef_rm}' would keep {kept:,} rows that their groups' effects fit perfectly, so those "
            "effects would be infinite. Use 'infinite_coef' to remove only such rows, which changes no coefficient."
        )


def _nothing_left(removed: Counter[str]) -> DataError:
    reasons = {
        "singletons": "are alone in a group",
        "perfect": "are in groups whose outcomes never vary",
        "separated": "are separated by the predictors and the effects",
    }
    counts = " and ".join(f"{removed[name]:,} {why}" for name, why in reasons.items() if removed[name])
    return DataError(f"No rows are left to fit: {counts}. Absorb fewer or coarser factors, or use fewer terms.")
