"""Rows in memory, worked on by a pool of threads."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.layout import Layout
from rglm.data.table import Table
from rglm.design.encoder import Encoder
from rglm.design.model_frame import Rows
from rglm.progress import report_pass
from rglm.threads import numerics, ordered_map

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class MemorySource:
    """Blocks, or else `items` from which `view` makes them on each pass."""

    items: Sequence[Any]
    rows: Rows
    view: Callable[[Any], Block] | None = None
    is_parallel: bool = True
    is_lazy = False

    @staticmethod
    def of(encoder: Encoder, layout: Layout, keep: bool = True, is_parallel: bool = True) -> MemorySource:
        if keep and encoder.is_bulky:
            encoder, keep = encoder.detached(), False
        if not keep:
            return MemorySource(
                encoder.spans(), encoder.rows, functools.partial(encoder.block, layout=layout), is_parallel
            )
        report_pass()
        with numerics():
            encode = functools.partial(encoder.blocks, layout=layout, room=encoder.room())
            runs = ordered_map(encode, encoder.runs(), is_parallel)
            return MemorySource([block for run in runs for block in run], encoder.rows, None, is_parallel)

    @property
    def data(self) -> Table:
        return self.rows.table

    def reduce(self, function: Callable[[Block], T], merge: Callable[[T, T], T] = operator.add) -> T:
        with numerics():
            return functools.reduce(merge, self._each(function))

    def map(self, function: Callable[[Block], Block], keep: bool = True) -> MemorySource:
        if not keep:
            return replace(self, view=self._after_view(function))
        with numerics():
            return MemorySource(list(self._each(function)), self.rows, None, self.is_parallel)

    def collect(self, function: Callable[[Block], Array]) -> Array:
        """Join values that have the kept rows along their last axis."""
        with numerics():
            if len(self.items) == 1:
                return np.array(next(self._each(function)))
            joined, end = np.empty(0), 0
            for values in self._each(function):  # each is copied in while the next are being worked out
                joined = joined if end else np.empty((*values.shape[:-1], len(self.rows)))
                joined[..., end : end + values.shape[-1]] = values
                end += values.shape[-1]
            return joined[..., :end]

    def counted_rows(self) -> Array | None:
        """The places among the kept rows of those with a positive weight, or None if that is all of them."""
        if self.reduce(lambda block: block.weights is None or block.weights.all(), operator.and_):
            return None
        return np.flatnonzero(self.collect(lambda block: block.prior_weights))

    def rows_with_weight(self) -> Rows:
        """The same, as places in the table. Unless that is all the kept rows, only they are shown."""
        if (counted := self.counted_rows()) is None:
            return self.rows
        places = self.rows.of(np.arange(len(self.data)))[counted]
        return Rows(self.data, places, places)

    def alongside(self, values: Array, function: Callable[[Block, Array], T]) -> Iterator[T]:
        """Apply a function to each block with its share of some values for the kept rows."""
        blocks = list(self._each(lambda block: block))
        shares = np.split(values, list(itertools.accumulate(map(len, blocks)))[:-1])
        return ordered_map(lambda pair: function(*pair), list(zip(blocks, shares, strict=True)), self.is_parallel)

    def tabulate(self, function: Callable[[MemorySource], T], columns: Iterable[str] | None = ()) -> T:
        """A pandas result with a row for each row. `columns` are any that it needs besides the model's."""
        with numerics():
            return function(self)

    def fold(self, function: Callable[[MemorySource], T], merge: Callable[[T, T], T], columns: Iterable[str] = ()) -> T:
        return self.tabulate(function)

    def _after_view(self, function: Callable[[Block], T]) -> Callable[[Any], T]:
        view = self.view
        return function if view is None else lambda item: function(view(item))

    def _each(self, function: Callable[[Block], T]) -> Iterator[T]:
        report_pass()
        return ordered_map(self._after_view(function), self.items, self.is_parallel)
