"""The values that expressions take, and the conversions between them. A scalar is a vector of length 1."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.errors import DataError, FormulaError, LimitError, listing
from rglm.printing.numbers import number_label
from rglm.remembered import remembered
from rglm.rlang import limits
from rglm.rlang.contrasts import Contrast
from rglm.rlang.decimals import as_decimals, width_of
from rglm.rlang.long_integers import EXACT, exact_number
from rglm.rlang.zones import as_stamps, stamp_label

DAY = 86_400
TRUTHS = dict.fromkeys(("TRUE", "True", "true", "T"), 1.0) | dict.fromkeys(("FALSE", "False", "false", "F"), 0.0)


@dataclass(frozen=True, eq=False)
class Logical:
    truth: Array  # 0, 1 or NaN

    def __len__(self) -> int:
        return len(self.truth)


@dataclass(frozen=True, eq=False)
class Factor:
    """A factor or, held in the same way, text. The levels of text are in no particular order."""

    codes: Array  # -1 where missing
    levels: tuple[str, ...]
    is_ordered: bool = False
    is_text: bool = False
    contrast: Contrast | None = None
    originals: Mapping[str, Any] | None = None  # the user's own value for each label, where that is not text
    python_type: str | None = None  # of cells, such as periods, that are not text and have only been labelled

    def __len__(self) -> int:
        return len(self.codes)

    def by_level(self, values: Sequence[float] | Array, missing: float = math.nan) -> Array:
        """Give each row the value of its level."""
        return np.append(values, missing).take(self.codes)

    def recoded(self, levels: Sequence[str]) -> Factor:
        """The same labels under other levels. A label that is not among them becomes missing."""
        if tuple(levels) == self.levels:
            return self
        return self.moved(positions_of(self.levels, levels), levels)

    def moved(self, positions: Sequence[int] | Array, levels: Sequence[str]) -> Factor:
        table = np.append(positions, -1).astype(np.min_scalar_type(-len(levels) - 1))
        return replace(self, codes=table.take(self.codes), levels=tuple(levels))

    def present(self, rows: Array | None = None) -> list[str]:
        """The levels that occur. Mostly the first few rows show them all."""
        for end in (100 * len(self.levels), None):
            codes = self.codes[:end] if rows is None else self.codes[rows[:end]]
            occurs = np.zeros(len(self.levels) + 1, bool)
            occurs[codes] = True
            if np.count_nonzero(occurs[:-1]) == len(self.levels):
                return list(self.levels)
        return [level for level, is_there in zip(self.levels, occurs.tolist(), strict=False) if is_there]


@dataclass(frozen=True, eq=False)
class Time:
    """Dates or durations as R counts them: in days, or in seconds if any has a time of day."""

    seconds: Array
    unit: int
    zone: str | None = None
    is_duration: bool = False

    def __len__(self) -> int:
        return len(self.seconds)


@dataclass(frozen=True, eq=False)
class Matrix:
    columns: Array  # a row for each column
    names: tuple[str, ...]

    def __len__(self) -> int:
        return int(self.columns.shape[1])

    def with_columns(self, columns: Array) -> Matrix:
        return replace(self, columns=columns)


class NestedList(Matrix):
    """A matrix that was written as Python's list of its rows."""


class Deferred(Matrix):
    """A basis in one variable. It is many times the size of that, so a fit asks for only some rows at a time."""

    x: Array
    basis: Callable[[Array], Array]

    def __init__(self, x: Array, basis: Callable[[Array], Array], names: tuple[str, ...]) -> None:
        vars(self).update(x=x, basis=basis, names=names)

    def __len__(self) -> int:
        return len(self.x)

    @remembered
    def columns(self) -> Array:
        with np.errstate(all="ignore"):
            return self.basis(self.x)

    def with_columns(self, columns: Array) -> Matrix:
        return Matrix(columns, self.names)

    def at(self, rows: slice | Array) -> Array:
        return self.basis(self.x[rows])


Vector = Array | Logical | Factor | Time
Value = Vector | Matrix | Contrast | None
V = TypeVar("V", bound=Vector | Matrix)
_ROW_FIELDS = {Logical: "truth", Factor: "codes", Time: "seconds", Matrix: "columns", NestedList: "columns"}


def text_of(labels: Sequence[str]) -> Factor:
    levels = tuple(dict.fromkeys(labels))
    return Factor(np.array(positions_of(labels, levels), np.intp), levels, is_text=True)


def numbered(columns: Array) -> Matrix:
    return Matrix(columns, tuple(str(number) for number in range(1, len(columns) + 1)))


def positions_of(labels: Sequence[str], levels: Sequence[str]) -> list[int]:
    """Where each label is among the levels, or -1. R spells 100000 as 1e+05 in a column of doubles, so both match."""
    position = {level: place for place, level in enumerate(levels)}
    return [position[label] if label in position else position.get(_other_spelling(label), -1) for label in labels]


def _other_spelling(label: str) -> str:
    number = number_in(label)
    if not number.is_integer() or abs(number) > 2**64:
        return label
    return {str(int(number)): number_label(number), number_label(number): str(int(number))}.get(label, label)


def number_in(label: str) -> float:
    try:
        return math.nan if "_" in label else float(label)
    except ValueError:
        return math.nan


def exact_number_in(label: str) -> int | float:
    """Long integers keep their last digits."""
    number = number_in(label)
    return number if abs(number) < EXACT or not math.isfinite(number) else exact_number(Decimal(label))


def numbers(value: Value) -> Array:
    """The value as floats, for arithmetic."""
    match value:
        case np.ndarray():
            return value.astype(float, copy=False)
        case Logical():
            return value.truth
        case Time():
            return value.seconds / value.unit
        case Matrix() if len(value.names) == 1:
            return value.columns[0]
        case Factor(is_text=True):
            words = [level for level in value.levels if math.isnan(number_in(level))] or value.levels
            raise DataError(
                f"a number is needed, but this is text, with cells such as {listing(words, 5)}. "
                "Correct those cells, or convert with as.numeric()."
            )
        case Factor():
            raise DataError("a number is needed, but this is a factor. Convert it with as.numeric(as.character(...)).")
    raise FormulaError("a vector of numbers is needed here.")


def stored_numbers(value: Value) -> Array:
    """The numbers in their own type, so that long integers stay exact."""
    return value if isinstance(value, np.ndarray) else numbers(value)


def columns_in(value: Value) -> Array:
    """One row of the result for each numeric column. Integers stay as they are, which saves a copy."""
    if isinstance(value, Matrix):
        return value.columns
    return (value if isinstance(value, np.ndarray) and value.dtype.kind != "O" else numbers(value))[None]


def truth_of(value: Value) -> Array:
    if isinstance(value, Logical):
        return value.truth
    return np.sign(np.abs(numbers(value)))


def labelled(value: Value, most: int = limits.LEVELS) -> Factor:
    """The value as codes and labels. Numbers and dates come in rising order."""
    if isinstance(value, Factor):
        return value
    if isinstance(value, Logical):
        return Factor(np.where(np.isnan(value.truth), -1, value.truth).astype(np.int8), ("FALSE", "TRUE"))
    moments = value if isinstance(value, Time) and not value.is_duration else None
    codes, distinct = pd.factorize(stored_numbers(value) if moments is None else moments.seconds)
    check_level_count(len(distinct), most)
    if moments is None:
        distinct = as_decimals(distinct, width_of(value))
        labels = [number_label(number) for number in distinct.tolist()]
    else:
        labels = [stamp_label(stamp) for stamp in as_stamps(distinct, moments.zone)]
    levels = tuple(dict.fromkeys(labels[place] for place in np.argsort(distinct).tolist()))
    return Factor(codes, tuple(labels)).moved(positions_of(labels, levels), levels)


def check_level_count(count: int, most: int = limits.LEVELS) -> None:
    if count > most:
        raise LimitError(
            f"there are {count:,} distinct values, and the limit for a factor is {most:,}. "
            "If this is an identifier, leave it out; if it is a measurement, use it as a number or cut() it."
        )


def missing_in(value: Vector | Matrix) -> Array:
    if isinstance(value, Factor):
        return value.codes < 0
    return np.asarray(np.isnan(value.columns).any(axis=0)) if isinstance(value, Matrix) else np.isnan(numbers(value))


def taken(value: V, rows: Array | None = None) -> V:
    """A copy of some rows, or of them all."""
    if isinstance(value, Deferred):
        return Deferred(taken(value.x, rows), value.basis, value.names)  # type: ignore[return-value]
    name = _ROW_FIELDS.get(type(value))
    array: Any = value if name is None else getattr(value, name)
    copy = array.copy() if rows is None else array[..., rows]
    return copy if name is None else replace(value, **{name: copy})  # type: ignore[type-var]


def differing_rows(left: Vector | Matrix, right: Vector | Matrix) -> Array:
    """Where two columns of one length hold different values, whatever types hold them."""
    if isinstance(left, Matrix) or isinstance(right, Matrix):
        if not (isinstance(left, Matrix) and isinstance(right, Matrix) and len(left.names) == len(right.names)):
            return np.ones(len(left), bool)
        return np.any(list(map(differing_rows, left.columns, right.columns)), axis=0)
    if isinstance(left, Factor) or isinstance(right, Factor):
        first, second = labelled(left), labelled(right)
        differs = first.codes != second.recoded(first.levels).codes
    else:
        differs = np.not_equal(*(v.seconds if isinstance(v, Time) else stored_numbers(v) for v in (left, right)))
    return np.where(missing_in(left), ~missing_in(right), differs)


def vector(value: Value) -> Vector:
    return value if isinstance(value, Logical | Factor | Time | np.ndarray) else numbers(value)


def common_length(*values: Vector) -> int:
    """R recycles a short vector along the rows, which makes a value depend on its row's position."""
    lengths = {len(value) for value in values} - {1}
    if len(lengths) > 1:
        raise FormulaError(
            f"vectors of lengths {min(lengths)} and {max(lengths)} cannot be matched up. "
            "To test for any of several values, write %in%."
        )
    return lengths.pop() if lengths else 1


def scalar(value: Value, what: str) -> float:
    given = numbers(value)
    if len(given) != 1 or math.isnan(given[0]):
        raise FormulaError(f"{what} must be a single number.")
    return float(given[0])


def whole(value: Value, what: str, least: int, most: int) -> int:
    number = scalar(value, what)
    if number > most:
        raise LimitError(f"{what} is {number_label(number)}, and the limit is {most:,}.")
    if number < least or not number.is_integer():
        raise FormulaError(f"{what} must be a whole number, at least {least}, but it is {number_label(number)}.")
    return int(number)


def flag(value: Value, default: bool = False) -> bool:
    return default if value is None else bool(scalar(value, "a TRUE or FALSE option"))


def labels_of(value: Value) -> list[str]:
    factor = labelled(value)
    return [factor.levels[code] for code in factor.codes.tolist() if code >= 0]


def word(value: Value, default: str) -> str:
    return default if value is None else labels_of(value)[0]
