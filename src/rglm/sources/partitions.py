"""Rows in a Dask frame. Each pass reads the partitions again, and only their sums travel."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import dask
import dask.dataframe as dd
from dask.callbacks import Callback

from rglm.blocks.block import Block
from rglm.design.design import Design, learn_design
from rglm.design.memory import Memory, Merge, Unlearnt
from rglm.design.recipe import Recipe
from rglm.design.table import as_table
from rglm.errors import DataError
from rglm.families.family import Family
from rglm.progress import report_pass
from rglm.sources.memory import MemorySource

T = TypeVar("T")
Shares = dict[Hashable, tuple[Any, Merge]]
_FAN_IN = 8


def learn_from_partitions(recipe: Recipe, frame: Any, family: Family | None) -> Design:
    """Pass over the partitions until the design has all its facts. Facts that need others wait for a later pass."""
    partitions = _partitions(frame, recipe.bindings.columns)
    facts: dict[Hashable, Any] = {}
    while not isinstance(design := _attempt(recipe, family, facts, frame._meta), Design):
        shares = _fold(partitions, functools.partial(_attempt, recipe, family, facts), _merge_shares)
        facts = facts | {key: share for key, (share, _) in shares.items()}
    return design


def with_column(frame: Any, column: str, values: Any, what: str) -> Any:
    """Dask's own `assign` would match by label across partitions, whose labels often each start again at 0."""
    if values.npartitions != frame.npartitions:
        raise _misaligned(what)
    pairs = zip(frame.to_delayed(), values.to_delayed(), strict=True)
    parts = [dask.delayed(_joined)(partition, column, own, what) for partition, own in pairs]
    return dd.from_delayed(parts, meta=_joined(frame._meta, column, values._meta, what), verify_meta=False)


def _joined(partition: Any, column: str, values: Any, what: str) -> Any:
    if not values.index.equals(partition.index):
        raise _misaligned(what)
    return partition.assign(**{column: values})


def _misaligned(what: str) -> DataError:
    return DataError(f"The Series given as {what} is not partitioned as the data are. Make it a column, and name that.")


def _attempt(recipe: Recipe, family: Family | None, facts: dict[Hashable, Any], partition: Any) -> Any:
    try:
        return learn_design(recipe, as_table(partition), family, Memory(dict(facts), "partition"))[0]
    except Unlearnt as unlearnt:
        return unlearnt.shares


def _merge_shares(left: Shares, right: Shares) -> Shares:
    return right | {
        key: (merge(share, right[key][0]) if key in right else share, merge) for key, (share, merge) in left.items()
    }


def _partitions(frame: Any, columns: Iterable[str] | None) -> list[Any]:
    wanted = None if columns is None else set(columns)
    return list((frame if wanted is None else frame[[c for c in frame.columns if str(c) in wanted]]).to_delayed())


def _fold(partitions: Sequence[Any], function: Callable[[Any], T], merge: Callable[[T, T], T]) -> T:
    """Merge in a fixed tree, so that the result does not depend on which worker finishes first."""
    shipped = dask.delayed(function, traverse=False)
    level = [shipped(partition) for partition in partitions]
    leaves, done = {leaf.key for leaf in level}, 0
    while len(level) > 1:
        level = [dask.delayed(functools.reduce)(merge, level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]

    def after_task(key: Any, *_: Any) -> None:
        nonlocal done
        done += key in leaves
        report_pass(f", {done} of {len(leaves)} partitions", begins=False)

    report_pass()
    with Callback(posttask=after_task):
        return level[0].compute()


@dataclass(frozen=True, eq=False)
class _Opener:
    """Makes one partition into an in-memory source. It is all that a worker needs."""

    design: Design
    family: Family | None
    rows: str
    views: tuple[Callable[[Block], Block], ...] = ()

    def __call__(self, partition: Any) -> MemorySource:
        encoder = self.design.encode(as_table(partition), self.family, self.rows)
        source = MemorySource.of(encoder, self.design.layout, keep=False, is_parallel=False)
        return functools.reduce(lambda mapped, view: mapped.map(view, keep=False), self.views, source)


@dataclass(frozen=True, eq=False)
class PartitionedSource:
    data: Any
    opener: _Opener
    partitions: list[Any]
    is_lazy = True

    @staticmethod
    def of(frame: Any, design: Design, family: Family | None, rows: str = "partition") -> PartitionedSource:
        return PartitionedSource(
            frame, _Opener(design, family, rows), _partitions(frame, design.recipe.bindings.columns)
        )

    def reduce(self, function: Callable[[Block], T], merge: Callable[[T, T], T] = operator.add) -> T:
        return self.fold(lambda part: part.reduce(function, merge), merge)

    def map(self, function: Callable[[Block], Block], keep: bool = True) -> PartitionedSource:
        return replace(self, opener=replace(self.opener, views=(*self.opener.views, function)))

    def tabulate(self, function: Callable[[MemorySource], Any], columns: Iterable[str] | None = ()) -> Any:
        of_partition = self._opened(function)
        parts = [dask.delayed(of_partition)(partition) for partition in self._with(columns)]
        return dd.from_delayed(parts, meta=of_partition(self.data._meta), verify_meta=False)

    def fold(self, function: Callable[[MemorySource], T], merge: Callable[[T, T], T], columns: Iterable[str] = ()) -> T:
        return _fold(self._with(columns), self._opened(function), merge)

    def only(self, columns: Iterable[str]) -> PartitionedSource:
        wanted = set(columns)
        return replace(self, data=self.data[[column for column in self.data.columns if str(column) in wanted]])

    def _opened(self, function: Callable[[MemorySource], T]) -> Callable[[Any], T]:
        opener = self.opener
        return lambda partition: opener(partition).tabulate(function)

    def _with(self, columns: Iterable[str] | None) -> list[Any]:
        if columns is None:
            return _partitions(self.data, None)
        used = self.opener.design.recipe.bindings.columns
        return self.partitions if used.issuperset(columns) else _partitions(self.data, [*used, *columns])
