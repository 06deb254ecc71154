"""All that the solver knows about where rows live."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar

from rglm.blocks.block import Block

T = TypeVar("T")


class Source(Protocol):
    def reduce(self, function: Callable[[Block], T], merge: Callable[[T, T], T] = operator.add) -> T:
        """Fold `function(block)` over the blocks, always in the same order."""

    def map(self, function: Callable[[Block], Block], keep: bool = True) -> Source:
        """A source of changed blocks. Unless it is to `keep` them, they are made again on each pass."""


@dataclass(frozen=True, eq=False)
class OneBlock:
    """The simplest source."""

    block: Block

    def reduce(self, function: Callable[[Block], T], merge: Callable[[T, T], T] = operator.add) -> T:
        return function(self.block)

    def map(self, function: Callable[[Block], Block], keep: bool = True) -> Self:
        return type(self)(function(self.block))


def add_each(left: Any, right: Any) -> Any:
    """Merge two tuples of sums."""
    return tuple(map(operator.add, left, right))
