"""R's operators, with its three-valued logic."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rglm.arrays import Array
from rglm.errors import DataError, FormulaError, LimitError, listing
from rglm.rlang import limits
from rglm.rlang.collation import collation_key
from rglm.rlang.given_levels import check_compared_levels
from rglm.rlang.long_integers import EXACT, LONGEST, are_among, as_objects, comparable, is_long, large_among, packed
from rglm.rlang.state import Learner
from rglm.rlang.times import alike, time_arithmetic
from rglm.rlang.values import (
    Factor,
    Logical,
    Matrix,
    Time,
    Value,
    Vector,
    common_length,
    labelled,
    missing_in,
    numbers,
    positions_of,
    scalar,
    stored_numbers,
    truth_of,
    vector,
)

_IN_R = {"//": "%/%", "%": "%%", "in": "%in%"}
_ARITHMETIC: dict[str, Callable[..., Array]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": lambda x, power: x ** power.item() if len(power) == 1 else x**power,  # a scalar square is much faster
    "%%": np.mod,
    "%/%": np.floor_divide,
}
_COMPARISONS: dict[str, np.ufunc] = {
    "<": np.less,
    ">": np.greater,
    "<=": np.less_equal,
    ">=": np.greater_equal,
    "==": np.equal,
    "!=": np.not_equal,
}


def prefix(symbol: str, value: Value) -> Value:
    if symbol == "!":
        return Logical(1 - truth_of(value))
    if isinstance(value, Time) and value.is_duration:
        return replace(value, seconds=-value.seconds) if symbol == "-" else value
    if is_long(value):
        return -as_objects(value) if symbol == "-" else value
    return -numbers(value) if symbol == "-" else numbers(value)


def infix(symbol: str, left: Value, right: Value, learn: Learner) -> Value:
    symbol = _IN_R.get(symbol, symbol)
    if symbol == "not in":
        return prefix("!", infix("%in%", left, right, learn))
    if symbol == ":":
        if any(learn.by_row):
            raise FormulaError("inside a call, : makes a range of two numbers. Write interaction(a, b), or a * b.")
        if is_long(left) or is_long(right):
            return _arithmetic(
                "+", vector(left), _range(np.zeros(1), _arithmetic("-", vector(right), vector(left), learn)), learn
            )
        return _range(left, right)
    if symbol in ("==", "!=", "%in%") and isinstance(left, Factor) and isinstance(right, Factor):
        if learn.by_row == (True, False):
            check_compared_levels(learn, left, right.present())
        elif learn.by_row == (False, True) and symbol != "%in%":
            check_compared_levels(learn, right, left.present())
    if symbol == "%in%":
        return _is_in(vector(left), vector(right), learn)
    if isinstance(left, Matrix) and len(left.names) > 1 and symbol in _ARITHMETIC:
        return left.with_columns(_ARITHMETIC[symbol](left.columns, numbers(right)))
    left, right = vector(left), vector(right)
    common_length(left, right)
    if symbol in _ARITHMETIC:
        return _arithmetic(symbol, left, right, learn)
    if symbol in _COMPARISONS:
        first, second = _comparable(symbol, left, right)
        return Logical(np.where(np.isnan(first) | np.isnan(second), np.nan, _COMPARISONS[symbol](first, second)))
    if len(symbol) == 2 and any(learn.by_row):
        raise FormulaError(f"{symbol} takes single values. Write {symbol[0]} to work row by row.")
    first, second = truth_of(left), truth_of(right)
    decisive = 0 if symbol[0] == "&" else 1  # FALSE & NA is FALSE, and TRUE | NA is TRUE
    return Logical(np.where((first == decisive) | (second == decisive), decisive, first * second))


def _range(first: Value, last: Value) -> Array:
    start, end = scalar(first, "each end of a range"), scalar(last, "each end of a range")
    return sequence(start, end, 1 if end >= start else -1)


def sequence(first: float, last: float, step: float) -> Array:
    steps = (last - first) / step if last != first else 0
    if steps >= limits.SEQUENCE_LENGTH:
        raise LimitError(f"the sequence is longer than the limit of {limits.SEQUENCE_LENGTH:,}. Compare with < and >.")
    if not steps >= 0:
        raise FormulaError("the step of the sequence has the wrong sign.")
    return first + step * np.arange(math.floor(steps + 1e-10) + 1, dtype=float)


def _arithmetic(symbol: str, left: Vector, right: Vector, learn: Learner) -> Vector:
    apply = _ARITHMETIC[symbol]
    if isinstance(left, Time) or isinstance(right, Time):
        return time_arithmetic(symbol, apply, left, right, learn)
    sides = numbers(left), numbers(right)
    result = apply(*sides)
    is_long_constant = not any(learn.by_row) and len(result) == 1 and EXACT <= abs(result[0]) < LONGEST
    if symbol == "/" or not (is_long_constant or (symbol != "^" and (is_long(left) or is_long(right)))):
        return result
    # Whole numbers stay exact, as in id %% 10 or 2^60 + 1.
    rows = np.isfinite(result) & (sides[0] % 1 == 0) & (sides[1] % 1 == 0)
    if not rows.any():
        return result
    exact = result.astype(object)
    exact[rows] = apply(*(as_objects(np.broadcast_to(stored_numbers(s), rows.shape)[rows]) for s in (left, right)))
    return packed(exact)


def _comparable(symbol: str, left: Vector, right: Vector) -> tuple[Array, Array]:
    """Numbers that compare as the two values do."""
    if times := alike([left, right]):
        return times[0].seconds, times[1].seconds
    factors = [side for side in (left, right) if isinstance(side, Factor)]
    if not factors:
        return comparable(stored_numbers(left), stored_numbers(right))
    first, second = labelled(left), labelled(right)
    order = list(first.levels)
    order += [
        level for level, place in zip(second.levels, positions_of(second.levels, order), strict=True) if place < 0
    ]
    if symbol not in ("==", "!="):
        order = _order_for_comparing(factors, order)
    return first.by_level(positions_of(first.levels, order)), second.by_level(positions_of(second.levels, order))


def _order_for_comparing(factors: list[Factor], labels: list[str]) -> list[str]:
    if (ordered := next((factor for factor in factors if factor.is_ordered), None)) is not None:
        if strangers := [label for label in labels if label not in ordered.levels]:
            raise DataError(f"{listing(strangers)} is not among the ordered levels {listing(ordered.levels)}.")
        return list(ordered.levels)
    if not all(factor.is_text for factor in factors):
        raise DataError("an unordered factor has no < or >. Use == or %in%, or make it ordered().")
    if len(factors) == 1:  # R would compare the number as text, so that "10" < 9
        numbers(factors[0])
    return sorted(labels, key=collation_key)


def _is_in(left: Vector, right: Vector, learn: Learner) -> Logical:
    learn = replace(learn, by_row=learn.by_row[1:])
    if times := alike([left, right]):
        left, right = times[0].seconds, times[1].seconds
    if isinstance(left, Factor) or isinstance(right, Factor):
        wanted, factor = labelled(right), labelled(left)
        members = learn("members", lambda: set(wanted.present()), operator.or_)
        takes_missing = learn("missing members", lambda: float(missing_in(wanted).any()), max)
        is_member = np.array(positions_of(factor.levels, list(members))) >= 0
        return Logical(factor.by_level(is_member, takes_missing))
    values, table = numbers(left), learn("members", lambda: np.unique(numbers(right)), np.union1d)
    exact = stored_numbers(right)
    large = learn("long members", lambda: set(as_objects(exact[large_among(exact)])), operator.or_)
    is_member = np.isin(values, table)
    if large:
        ties = is_member & large_among(values)
        is_member[ties] = are_among(stored_numbers(left)[ties], large)
    return Logical(1.0 * (is_member | (np.isnan(values) & np.isnan(table).any())))
