"""What a column was in the fit, so that new data and other partitions are read in the same way."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from rglm.data.columns import label_for, merged
from rglm.errors import DataError, about_cells, listing
from rglm.rlang.decimals import FULL_WIDTH, width_of
from rglm.rlang.levels import held_to
from rglm.rlang.long_integers import packed
from rglm.rlang.times import in_zone
from rglm.rlang.values import (
    TRUTHS,
    Factor,
    Logical,
    Matrix,
    Time,
    Vector,
    exact_number_in,
    labelled,
    missing_in,
    number_in,
    numbers,
    positions_of,
)
from rglm.rlang.zones import zone_name


@dataclass(frozen=True)
class ColumnType:
    kind: str
    levels: tuple[str, ...] = ()  # or the names of a matrix's columns
    is_ordered: bool = False
    unit: int = 1
    zone: str | None = None
    is_duration: bool = False
    width: int = FULL_WIDTH  # of a float, in bits
    python_type: str | None = None

    @staticmethod
    def of(value: Vector | Matrix) -> ColumnType:
        match value:
            case Factor(is_text=False):
                return ColumnType("a factor", value.levels, value.is_ordered, zone=_zone_of_levels(value))
            case Factor():
                return ColumnType("text" if value.levels else "blank", python_type=value.python_type)
            case Logical():
                return ColumnType("logical")
            case Time():
                return ColumnType("dates", unit=value.unit, zone=value.zone, is_duration=value.is_duration)
            case Matrix():
                return ColumnType("a matrix", value.names)
        is_blank = not len(value) or (value[0] != value[0] and missing_in(value).all())
        return _of_numbers("blank" if is_blank else "numeric", width_of(value))

    def merge(self, other: ColumnType) -> ColumnType:
        if "blank" in (self.kind, other.kind):
            return other if self.kind == "blank" else self
        if self.kind != other.kind:
            raise DataError(f"A column is {self.kind} in one partition and {other.kind} in another. Give it one type.")
        return replace(
            self,
            levels=_merged_levels(self.levels, other.levels),
            unit=min(self.unit, other.unit),
            width=min(self.width, other.width),
            python_type=self.python_type or other.python_type,
        )

    def refuse_numbers_for_dates(self, other: ColumnType) -> None:
        """In the user's rows they are seldom days since 1970, and more often Excel's days or the likes of 20201231."""
        if self.kind == "dates" and not self.is_duration and other.kind in ("numeric", "logical"):
            raise DataError("it held dates in the fit, but here it holds numbers. Give dates, or text like 2020-12-31.")

    def conform(self, value: Vector | Matrix, unseen: list[np.ndarray] | None = None) -> Vector | Matrix:
        if isinstance(value, Matrix) and len(value.names) == 1:
            value = value.columns[0]
        if isinstance(value, Matrix) or (self.kind == "a matrix" and len(self.levels) > 1):
            return self._as_matrix(value)
        if self.kind == "text":
            return replace(labelled(value), is_text=True, is_ordered=False)
        if self.kind == "a factor":
            factor = self._labelled(value)
            return self._as_factor(held_to(factor, self.levels, unseen=unseen) if self.is_ordered else factor)
        if self.kind == "dates":
            return self._as_time(value)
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
            label: TRUTHS.get(label, number_in(label)) if self.kind == "logical" else exact_number_in(label)
            for label in value.levels
        }
        if words := [label for label in value.present() if math.isnan(read[label])]:
            message = f"it was {self.kind} in the fit, but here it holds {listing(words, 5)}. Correct those cells."
            raise about_cells(DataError(message), words)
        return packed([*read.values(), math.nan])[value.codes]

    def _as_matrix(self, value: Vector | Matrix) -> Matrix:
        """Columns are matched by name where both have names, and otherwise by position."""
        wanted = self.levels if self.kind == "a matrix" else ("",)
        if not isinstance(value, Matrix) or len(value.names) != len(wanted):
            raise DataError(
                f"it had {len(wanted)} column{'s' * (len(wanted) > 1)} in the fit, but here it has "
                f"{len(value.names) if isinstance(value, Matrix) else 1}. Give it a row for each row of the data."
            )
        if sorted(value.names) == sorted(set(wanted)):
            return Matrix(value.columns[positions_of(wanted, value.names)], wanted)
        if not any(all(map(str.isdigit, names)) for names in (value.names, wanted)):
            raise DataError(f"its columns were {listing(wanted)} in the fit, not {listing(value.names)}. Rename them.")
        return Matrix(value.columns, wanted)

    def _as_time(self, value: Vector) -> Time:
        if not isinstance(value, Time | Factor) or missing_in(value).all():
            seconds = np.full(len(value), np.nan) if missing_in(value).all() else numbers(value) * self.unit
            return Time(seconds, self.unit, self.zone, self.is_duration)
        if self.is_duration != (isinstance(value, Time) and value.is_duration):
            raise DataError(f"it held {'durations' if self.is_duration else 'dates'} in the fit. Give it that type.")
        if isinstance(value, Time) and self.zone is None and value.zone not in (None, "UTC"):
            raise DataError(
                f"its times had no time zone in the fit, but here they are in {value.zone}. Convert them to the "
                "zone that the fit's were in, and then drop it with tz_localize(None)."
            )
        return replace(in_zone(value, self.zone), unit=self.unit)

    def _labelled(self, value: Vector) -> Factor:
        """Times that serve as levels are labelled in the zone of the fit."""
        if self.zone and isinstance(value, Time):
            return labelled(in_zone(value, self.zone))
        if self.zone and isinstance(value, Factor) and _zone_of_levels(value):
            stamps = (value.originals or {}).values()
            return merged(replace(value, levels=tuple(label_for(stamp.tz_convert(self.zone)) for stamp in stamps)))
        return labelled(value)

    def _as_factor(self, value: Factor) -> Factor:
        """A new level is refused only where it matters, since `f == "a"` has an answer for it."""
        present = value.present() if value.levels != self.levels else []
        new = [label for label, place in zip(present, positions_of(present, self.levels), strict=True) if place < 0]
        return replace(value.recoded([*self.levels, *new]), is_ordered=self.is_ordered, is_text=False)


@cache  # a frozen record takes longer to make than a small column takes to read
def _of_numbers(kind: str, width: int) -> ColumnType:
    return ColumnType(kind, width=width)


def _zone_of_levels(factor: Factor) -> str | None:
    return zone_name(getattr(next(iter(factor.originals.values())), "tzinfo", None)) if factor.originals else None


def _merged_levels(left: tuple[str, ...], right: tuple[str, ...]) -> tuple[str, ...]:
    """Partitions of a categorical may each know only some of its categories."""
    for larger, smaller in ((left, right), (right, left)):
        members = set(smaller)
        if tuple(level for level in larger if level in members) == smaller:
            return larger
    is_numeric = not any(math.isnan(number_in(level)) for level in left + right)
    for key in (exact_number_in, str) if is_numeric else (str,):
        if all(list(levels) == sorted(levels, key=key) for levels in (left, right)):
            return tuple(sorted({*left, *right}, key=key))
    raise DataError(
        f"Partitions disagree on the order of the categories {listing(left, 4)} and {listing(right, 4)}. "
        "Give the column one CategoricalDtype, or make it text."
    )
