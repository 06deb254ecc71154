"""What a formula learns from the data, such as levels, means and knots, and replays on any other rows."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from rglm.errors import ArgumentError, FormulaError

T = TypeVar("T")
Item = TypeVar("Item")
Merge = Callable[[Any, Any], Any]
# What a fact is about, and last its name, as in ("expression", "ns(x, 3)", "knots"). A column's type and the facts of
# an "expression" come from all the rows. Those of a "variable", the "response" and the "model" come from the rows used.
Key = tuple[str, ...]


def _as_it_is(value: Any) -> Any:
    return value


class Share(NamedTuple):
    """What some rows contribute to a fact. `finish` makes the fact from the merged shares of all of them."""

    value: Any
    merge: Merge
    finish: Callable[[Any], Any]

    def joined(self, other: Share) -> Share:
        return self._replace(value=self.merge(self.value, other.value))


class Unlearnt(Exception):
    """One partition's share of facts that need all the partitions. Merged and stored, they let the work go on."""

    def __init__(self, shares: dict[Key, Share]) -> None:
        self.shares = shares


@dataclass
class State:
    """`rows` says what the rows at hand are: all of the fit's, one partition, those that a pickle kept, or new ones."""

    facts: dict[Key, Any] = field(default_factory=dict)
    rows: Literal["all", "partition", "kept", "new"] = "all"
    factors: list[Any] = field(default_factory=list)  # those whose labels some fact holds
    unseen: list[Any] | None = None  # if new levels are no error, the masks of the rows that have them

    def learn(
        self, key: Key, summarise: Callable[[], Any], merge: Merge | None, finish: Callable[[Any], Any] = _as_it_is
    ) -> Any:
        if key in self.facts:
            return self.facts[key]
        if self.rows == "partition":
            if merge is None:
                raise FormulaError(
                    "this needs all the rows at once, so it cannot be learnt exactly from a Dask frame's "
                    "partitions. Compute the value or the knots first, and write them in the formula."
                )
            raise Unlearnt({key: Share(summarise(), merge, finish)})
        return self.derive(key, lambda: finish(summarise()))

    def derive(self, key: Key, work_out: Callable[[], T]) -> T:
        """A fact that follows from other facts, so that every partition would find the same."""
        if key not in self.facts:
            if self.rows == "new":
                raise ArgumentError(
                    f"the model does not hold the fact '{key[-1]}', which must come from the rows that it was "
                    "fitted to. Fit it again."
                )
            if self.rows == "kept" and key[0] == "expression":
                raise needs_omitted_rows()
            self.facts[key] = work_out()
        return self.facts[key]


def each(function: Callable[[Item], T], items: Iterable[Item]) -> list[T]:
    """Map, gathering what every item has still to learn so that one pass over the partitions serves them all."""
    results, shares = [], {}
    for item in items:
        try:
            results.append(function(item))
        except Unlearnt as unlearnt:
            shares.update(unlearnt.shares)
    if shares:
        raise Unlearnt(shares)
    return results


@dataclass
class Learner:
    """One call's access to the state. Saved models hold its facts by name, so a name and its meaning never change."""

    state: State
    about: Key
    by_row: tuple[bool, ...] = (True,)  # which of the call's arguments have a value for each row
    prefix: str = ""

    def __call__(
        self,
        name: str,
        summarise: Callable[[], Any],
        merge: Merge | None = None,
        finish: Callable[[Any], Any] = _as_it_is,
    ) -> Any:
        """`summarise` the rows at hand. On Dask, `merge` joins two summaries, and `finish` gets that of all rows."""
        if not any(self.by_row):
            return finish(summarise())
        return self.state.learn((*self.about, self.prefix + name), summarise, merge, finish)

    def part(self, name: str) -> Learner:
        """For a call that learns the same things of several columns."""
        return Learner(self.state, self.about, self.by_row, f"{self.prefix}{name}: ")

    def check(self, summarise: Callable[[], Any], merge: Merge, holds: Callable[[Any], bool]) -> bool:
        """Whether the rows of the fit meet a condition, which other rows need not meet."""
        if self.state.rows == "new" or (self.state.rows == "kept" and self.about[0] == "expression"):
            return True
        return Learner(self.state, ("check", *self.about), self.by_row, self.prefix)("", summarise, merge, holds)


def first_known(left: T, right: T) -> T:
    return right if left is None else left


def needs_omitted_rows() -> ArgumentError:
    return ArgumentError(
        "this depends on the rows that the fit left out, and a pickle does not hold those. "
        "Give the data again, with update(fit, data=...)."
    )
