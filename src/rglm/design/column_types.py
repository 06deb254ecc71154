"""What a column was in the fit, so that new data and other partitions are read in the same way."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from rglm.design.columns import parse_dates
from rglm.design.values import (
    TRUTHS,
    Factor,
    Logical,
    Matrix,
    Time,
    Vector,
    labelled,
    missing_in,
    number_in,
    numbers,
    positions_of,
)
from rglm.errors import DataError, listing


@dataclass(frozen=True)
class ColumnType:
    kind: str
    levels: tuple[str, ...] = ()
    is_ordered: bool = False
    unit: int = 1

    @staticmethod
    def of(value: Vector | Matrix) -> ColumnType:
        match value:
            case Factor(is_text=False):
                return ColumnType("a factor", value.levels, value.is_ordered)
            case Factor():
                return ColumnType("text" if value.levels else "blank")
            case Logical():
                return ColumnType("logical")
            case Time():
                return ColumnType("dates", unit=value.unit)
            case Matrix():
                return ColumnType("a matrix")
        is_blank = not len(value) or (value[0] != value[0] and missing_in(value).all())
        return ColumnType("blank" if is_blank else "numeric")

    def merge(self, other: ColumnType) -> ColumnType:
        if "blank" in (self.kind, other.kind):
            return other if self.kind == "blank" else self
        if self.kind != other.kind:
            raise DataError(f"A column is {self.kind} in one partition and {other.kind} in another. Give it one type.")
        return replace(self, levels=_merged_levels(self.levels, other.levels), unit=min(self.unit, other.unit))

    def conform(self, value: Vector | Matrix) -> Vector | Matrix:
        if isinstance(value, Matrix):
            return value
        if self.kind == "text":
            return replace(labelled(value), is_text=True, is_ordered=False)
        if self.kind == "a factor":
            return self._as_factor(labelled(value))
        if self.kind == "dates":
            value = parse_dates(value) if isinstance(value, Factor) else value
            return Time(value.seconds if isinstance(value, Time) else numbers(value) * self.unit, self.unit)
        if isinstance(value, Time):
            raise DataError(f"it was {self.kind} in the fit, but here it holds dates. Give it the same type.")
        if isinstance(value, Factor):
            value = self._read_labels(value)
        if self.kind != "logical":
            return value if isinstance(value, np.ndarray) else numbers(value)
        truth = numbers(value)
        if len(others := truth[np.abs(truth * (1 - truth)) > 0]):
            raise DataError(f"it was logical in the fit, but here it holds {others[0]:g}. Give True or False.")
        return Logical(truth)

    def _read_labels(self, value: Factor) -> np.ndarray:
        read = {
            label: TRUTHS.get(label, number_in(label)) if self.kind == "logical" else number_in(label)
            for label in value.levels
        }
        if words := [label for label in value.present() if math.isnan(read[label])]:
            raise DataError(
                f"it was {self.kind} in the fit, but here it holds {listing(words, 5)}. Correct those cells."
            )
        return value.by_level(list(read.values()))

    def _as_factor(self, value: Factor) -> Factor:
        """A new level is refused only where it matters, since `f == "a"` has an answer for it."""
        present = value.present() if value.levels != self.levels else []
        new = [label for label, place in zip(present, positions_of(present, self.levels), strict=True) if place < 0]
        if new and self.is_ordered:
            raise new_levels_error(new, self.levels)
        return replace(value.recoded([*self.levels, *new]), is_ordered=self.is_ordered, is_text=False)


def new_levels_error(new: list[str], known: tuple[str, ...]) -> DataError:
    return DataError(
        f"the fit never saw the level{'s' * (len(new) > 1)} {listing(new, 5)}. Its levels are {listing(known)}. "
        "Correct or drop those rows, or fit again with data that have them."
    )


def _merged_levels(left: tuple[str, ...], right: tuple[str, ...]) -> tuple[str, ...]:
    """Partitions of a categorical may each know only some of its categories."""
    for larger, smaller in ((left, right), (right, left)):
        members = set(smaller)
        if tuple(level for level in larger if level in members) == smaller:
            return larger
    is_numeric = not any(math.isnan(number_in(level)) for level in left + right)
    for key in (number_in, str) if is_numeric else (str,):
        if all(list(levels) == sorted(levels, key=key) for levels in (left, right)):
            return tuple(sorted({*left, *right}, key=key))
    raise DataError(
        f"Partitions disagree on the order of the categories {listing(left, 4)} and {listing(right, 4)}. "
        "Give the column one CategoricalDtype, or make it text."
    )
