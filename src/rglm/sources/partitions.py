"""Rows in a Dask frame. Each pass reads the partitions again, and only their sums travel."""

from __future__ import annotations

import functools
import operator
import sys
import uuid
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import dask
import dask.dataframe as dd
import pandas as pd
from dask.callbacks import Callback
from dask.dataframe.dask_expr._expr import are_co_aligned

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.data.table import Table, as_table
from rglm.design.design import Design
from rglm.design.learning import learn_design
from rglm.design.recipe import PER_ROW_ARGUMENTS, Recipe
from rglm.errors import DataError, DataWarning, RglmError, listing, warn
from rglm.families.family import Family
from rglm.progress import report_pass
from rglm.rlang.state import Key, Share, State, Unlearnt
from rglm.sources.memory import MemorySource
from rglm.sources.signature import agree, signed
from rglm.threads import current_work, numerics

T = TypeVar("T")
Shares = dict[Key, Share]
_FAN_IN = 8


@dataclass(frozen=True, eq=False)
class Partitions:
    """A Dask frame as it was when it was given. Its files may still change, which the signature shows."""

    frame: Any
    _meta: pd.DataFrame
    signed_columns: frozenset[str] = frozenset()
    signature: Array | None = None
    checked_in: list[object] = field(default_factory=list)  # the work during which the rows were last seen

    @staticmethod
    def of(frame: Any) -> Partitions:
        return Partitions(frame.copy(), frame._meta)  # `frame[name] = ...` changes a collection, but not its copy

    @property
    def names(self) -> list[str]:
        return list(map(str, self._meta.columns))

    def check(self) -> None:
        """Read the rows, unless they were seen a moment ago."""
        if self._is_due:
            try:
                self.fold(_partitions(self.frame, self.signed_columns), len, operator.add, explains=False)
            except (OSError, LookupError, TypeError, ValueError) as error:
                raise error if isinstance(error, RglmError) else _unreadable(error) from None

    def fold(
        self, parts: Sequence[Any], function: Callable[[Table], T], merge: Callable[[T, T], T], explains: bool = True
    ) -> T:
        """The check rides on the first pass of each piece of work."""
        try:
            if not self._is_due:
                return _fold(parts, lambda partition: function(_table(partition)), merge)
            result, signature = _fold_signed(parts, self.signed_columns, function, merge)
        except Exception:
            if explains:  # changed files can fail in any way
                self.check()
            raise
        if self.signature is not None and not agree(self.signature, signature):
            raise DataError(
                "The Dask frame's rows are not those that were fitted: its files have changed, or it gives other "
                "values each time. Fit again, or call persist() before fitting."
            )
        self.checked_in[:] = filter(None, [current_work()])
        return result

    @property
    def _is_due(self) -> bool:
        return self.signature is not None and current_work() not in self.checked_in


def learn_from_partitions(recipe: Recipe, frame: Any, family: Family | None) -> tuple[Design, Partitions]:
    """Pass over the partitions until the design has all its facts. Facts that need others wait for a later pass."""
    data = replace(Partitions.of(frame), signed_columns=recipe.bindings.columns)
    partitions = _partitions(frame, data.signed_columns)
    facts: dict[Key, Any] = {}
    while not isinstance(design := _attempt(recipe, family, facts, as_table(frame._meta)), Design):
        attempt = functools.partial(_attempt, recipe, family, facts)
        if data.signature is None:
            shares, signature = _fold_signed(partitions, data.signed_columns, attempt, _merge_shares)
            data = replace(data, signature=signature, checked_in=list(filter(None, [current_work()])))
        else:
            shares = data.fold(partitions, attempt, _merge_shares)
        with numerics():
            facts = facts | {key: share.finish(share.value) for key, share in shares.items()}
    return design, data


def with_column(frame: Any, column: str, values: Any, what: str) -> Any:
    """Left to itself, Dask would match by label across partitions, whose labels often each start again at 0."""
    if not isinstance(values, dd.Series):
        raise DataError(f"{what} must be one column, as a Dask Series, but it is a {type(values).__name__}.")
    has_same_divisions = frame.known_divisions and frame.divisions == values.divisions
    if values.npartitions != frame.npartitions or not (has_same_divisions or are_co_aligned(frame.expr, values.expr)):
        raise _misaligned(what)
    checked = values.map_partitions(_if_aligned, frame.index, what, meta=values._meta, enforce_metadata=False)
    return frame.assign(**{column: checked})


def _if_aligned(values: pd.Series, index: pd.Index, what: str) -> pd.Series:
    if not values.index.equals(index):
        raise _misaligned(what)
    return values


def _unreadable(error: Exception) -> DataError:
    return DataError(
        f"The Dask frame's rows cannot be read ({type(error).__name__}: {error}). A fit reads them again whenever it "
        "needs them, so keep their files in place, or call persist() before fitting."
    )


def _misaligned(what: str) -> DataError:
    return DataError(f"The Series given as {what} is not partitioned as the data are. Make it a column, and name that.")


def _attempt(recipe: Recipe, family: Family | None, facts: dict[Key, Any], partition: Table) -> Any:
    try:
        return learn_design(recipe, partition, family, State(dict(facts), "partition"))[0]
    except Unlearnt as unlearnt:
        return unlearnt.shares


def _merge_shares(left: Shares, right: Shares) -> Shares:
    return right | {key: share.joined(right[key]) if key in right else share for key, share in left.items()}


def _table(partition: pd.DataFrame) -> Table:
    """It is only read, and not kept, so it needs no copy."""
    return Table(partition, partition.index)


def _projected(frame: Any, columns: Iterable[str]) -> Any:
    wanted = set(columns)
    return frame[[column for column in frame.columns if str(column) in wanted]]


def _partitions(frame: Any, columns: Iterable[str]) -> list[Any]:
    try:
        return list(_projected(frame, columns).to_delayed())
    except OSError as error:
        raise _unreadable(error) from error


def _fold_signed(
    partitions: Sequence[Any], columns: Iterable[str], function: Callable[[Table], T], merge: Callable[[T, T], T]
) -> tuple[T, Array]:
    def of_partition(partition: Any) -> tuple[T, Array]:
        table, signature = signed(_table(partition), columns)
        return function(table), signature

    return _fold(partitions, of_partition, lambda left, right: (merge(left[0], right[0]), left[1] + right[1]))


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
    try:
        with Callback(posttask=after_task):
            return level[0].compute()
    except OSError as error:
        raise _unreadable(error) from error


@dataclass(frozen=True, eq=False)
class _Opener:
    """Makes one partition into an in-memory source. It is all that a worker needs."""

    design: Design
    family: Family | None
    rows: str
    skips_unseen: bool
    views: tuple[Callable[[Block], Block], ...] = ()

    def __call__(self, partition: Table) -> MemorySource:
        encoder = self.design.encode(partition, self.family, self.rows, self.skips_unseen)
        for message in encoder.undefined:
            _warn_from_worker(message)
        source = MemorySource.of(encoder, self.design.layout, keep=False, is_parallel=False)
        return functools.reduce(lambda mapped, view: mapped.map(view, keep=False), self.views, source)


def _warn_from_worker(message: str) -> None:
    """On a cluster, an ordinary warning would stay in the worker's log."""
    if "distributed.worker" in sys.modules:
        sys.modules["distributed.worker"].warn(message, DataWarning)
    else:
        warn(message, DataWarning)


class _Task:
    """A function of a partition, which Dask need not pickle to tell it from others."""

    def __init__(self, function: Callable[[Table], Any]) -> None:
        self.function, self.token = function, uuid.uuid4().hex

    def __call__(self, partition: Any) -> Any:
        return self.function(_table(partition))

    def __dask_tokenize__(self) -> str:
        return self.token


@dataclass(frozen=True, eq=False)
class PartitionedSource:
    data: Any  # its Partitions, which callers only hand back to `outline` or `open_data`
    opener: _Opener
    partitions: list[Any]
    is_lazy = True

    @staticmethod
    def of(
        data: Partitions, design: Design, family: Family | None, rows: str = "partition", skips_unseen: bool = False
    ) -> PartitionedSource:
        columns = design.recipe.bindings.columns
        return PartitionedSource(data, _Opener(design, family, rows, skips_unseen), _partitions(data.frame, columns))

    def reduce(self, function: Callable[[Block], T], merge: Callable[[T, T], T] = operator.add) -> T:
        return self.fold(lambda part: part.reduce(function, merge), merge)

    def map(self, function: Callable[[Block], Block], keep: bool = True) -> PartitionedSource:
        return replace(self, opener=replace(self.opener, views=(*self.opener.views, function)))

    def tabulate(self, function: Callable[[MemorySource], Any], columns: Iterable[str] | None = ()) -> Any:
        """Mapped over the user's own frame, so that Dask pairs the result with it partition by partition."""
        frame, design = self.data.frame, self.opener.design
        # Dask joins files from which it reads only some columns. Their labels then repeat within one partition, and
        # a result that lacks some rows could no longer be matched to the frame.
        may_lack_rows = design.rows < design.total_rows or "weights" in design.recipe.arguments
        if columns is not None and (frame.known_divisions or self.opener.rows == "new" or not may_lack_rows):
            frame = _projected(frame, self._used.union(columns))
        self.data.check()
        task = _Task(self._opened(function))
        return frame.map_partitions(task, meta=task(frame._meta), enforce_metadata=False, token="rglm")

    def fold(self, function: Callable[[MemorySource], T], merge: Callable[[T, T], T], columns: Iterable[str] = ()) -> T:
        frame, wanted = self.data.frame, self._used.union(columns)
        partitions = self.partitions if wanted == self._used else _partitions(frame, wanted)
        return self.data.fold(partitions, self._opened(function), merge)

    def over(self, frame: Any) -> PartitionedSource:
        """The same rows in another frame, which may have them in any order. The signature will vouch for them."""
        for name, node in PER_ROW_ARGUMENTS.items():
            if node.key in self._used:
                frame = with_column(frame, node.key, self.data.frame[node.key], name)
        if absent := self._used - set(map(str, frame.columns)):
            raise DataError(f"The frame has no column {listing(sorted(absent))}, which the fit used.")
        data = replace(self.data, frame=frame.copy(), _meta=frame._meta, checked_in=[])
        return replace(self, data=data, partitions=_partitions(frame, self._used))

    @property
    def _used(self) -> frozenset[str]:
        return self.opener.design.recipe.bindings.columns

    def _opened(self, function: Callable[[MemorySource], T]) -> Callable[[Table], T]:
        opener = self.opener
        return lambda partition: opener(partition).tabulate(function)
