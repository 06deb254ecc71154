"""Functions that work on each row by itself."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rglm.arrays import Array
from rglm.errors import DataError
from rglm.loading import special
from rglm.rlang.functions.registry import function
from rglm.rlang.functions.times import unit_named
from rglm.rlang.levels import as_factor
from rglm.rlang.long_integers import as_objects, is_long, packed
from rglm.rlang.state import Learner
from rglm.rlang.times import alike
from rglm.rlang.values import (
    TRUTHS,
    Factor,
    Logical,
    Matrix,
    Time,
    Value,
    common_length,
    exact_number_in,
    flag,
    labelled,
    missing_in,
    number_in,
    numbers,
    stored_numbers,
    truth_of,
    vector,
    whole,
)

_MATHEMATICS: dict[str, Callable[[Array], Array]] = {
    **{name: getattr(np, name) for name in ("log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sign")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "tanh", "floor", "trunc")},
    "ceiling": np.ceil,
    "asin": np.arcsin,
    "acos": np.arccos,
    "atan": np.arctan,
    "asinh": np.arcsinh,
    "plogis": special.expit,
    "qlogis": special.logit,
    "pnorm": special.ndtr,
    "qnorm": special.ndtri,
}
_KEEP_DURATIONS = (np.abs, np.floor, np.ceil, np.trunc)


def _on_numbers(operation: Callable[[Array], Array], x: Value) -> Value:
    if operation in _KEEP_DURATIONS and isinstance(x, Time) and x.is_duration:
        return replace(x, seconds=np.abs(x.seconds) if operation is np.abs else operation(numbers(x)) * x.unit)
    return x.with_columns(operation(x.columns)) if isinstance(x, Matrix) else operation(numbers(x))


for _name, _operation in _MATHEMATICS.items():
    function(_name)(functools.partial(_on_numbers, _operation))


@function("I")
def as_is(x: Value) -> Value:
    return x


@function("offset")
def offset(object_: Value) -> Array:
    return numbers(object_)


@function("log", by_row=2)
def log(x: Value, base: Value = None) -> Value:
    if base is None:
        return _on_numbers(np.log, x)
    exact = {(2.0,): np.log2, (10.0,): np.log10}.get(tuple(numbers(base)[:2]))
    return exact(numbers(x)) if exact else np.log(numbers(x)) / np.log(numbers(base))


@function("round")
def round_(x: Value, digits: Value = None) -> Value:
    """The nearer of the two candidates as they are stored, so that 0.15 goes to 0.1, and the even one on a tie."""
    values, places = numbers(x), 0 if digits is None else whole(digits, "digits", -300, 300)
    scaled = values * 10.0**places
    below, above = np.floor(scaled), np.ceil(scaled)
    down, up = (edge / 10.0**places if places >= 0 else edge * 10.0**-places for edge in (below, above))
    goes_down = (values - down < up - values) | ((values - down == up - values) & (below % 2 == 0))
    rounded = np.where(goes_down, down, up)
    return replace(x, seconds=rounded * x.unit) if isinstance(x, Time) and x.is_duration else rounded


def _extreme(skipping: np.ufunc, keeping: np.ufunc, *values: Value, na_rm: Value = None) -> Value:
    common_length(*map(vector, values))
    choose = skipping if flag(na_rm) else keeping
    if times := alike(values):
        return replace(times[0], seconds=functools.reduce(choose, (time.seconds for time in times)))
    return functools.reduce(choose, map(numbers, values))


function("pmin", by_row=0)(functools.partial(_extreme, np.fmin, np.minimum))
function("pmax", by_row=0)(functools.partial(_extreme, np.fmax, np.maximum))


@function("is.na")
def is_na(x: Value) -> Logical:
    return Logical(1.0 * missing_in(vector(x)))


@function("xor", by_row=2)
def xor(x: Value, y: Value) -> Logical:
    return Logical(np.abs(truth_of(x) - truth_of(y)))


@function("ifelse", by_row=3)
def ifelse(test: Value, yes: Value, no: Value) -> Value:
    truth, branches = truth_of(test), (vector(yes), vector(no))
    common_length(truth, *branches)
    if any(isinstance(branch, Factor) for branch in branches):
        first, second = map(labelled, branches)
        levels = tuple(dict.fromkeys(first.levels + second.levels))
        codes = np.where(truth == 1, first.recoded(levels).codes, second.recoded(levels).codes)
        return Factor(np.where(np.isnan(truth), -1, codes), levels, is_text=True)

    def choose(first: Array, second: Array) -> Array:
        return np.where(np.isnan(truth), np.nan, np.where(truth == 1, first, second))

    if times := alike(branches):
        return replace(times[0], seconds=choose(*(time.seconds for time in times)))
    if any(map(is_long, branches)):
        return packed(choose(*(as_objects(stored_numbers(branch)) for branch in branches)))
    chosen = choose(*map(numbers, branches))
    return Logical(chosen) if all(isinstance(branch, Logical) for branch in branches) else chosen


@function("as.numeric", "as.double")
def as_numeric(x: Value, units: Value = None, *, learn: Learner) -> Array:
    if units is not None:
        if not (isinstance(x, Time) and x.is_duration):
            raise DataError("units go only with a duration, such as end - start. Leave them out.")
        return x.seconds / unit_named(units)
    if not isinstance(x, Factor):
        return numbers(x)
    if x.is_text:
        return x.by_level([number_in(level) for level in x.levels])
    factor = as_factor(learn, x)
    return factor.by_level(np.arange(1, len(factor.levels) + 1))


@function("as.integer")
def as_integer(x: Value, *, learn: Learner) -> Array:
    if isinstance(x, Factor) and x.is_text:
        x = packed([*map(exact_number_in, x.levels), np.nan])[x.codes]
    whole_part = np.trunc(as_numeric(x, learn=learn))
    return packed(np.where(whole_part == numbers(x), as_objects(x), whole_part)) if is_long(x) else whole_part


@function("as.logical")
def as_logical(x: Value) -> Logical:
    if isinstance(x, Factor):
        return Logical(x.by_level([TRUTHS.get(level, np.nan) for level in x.levels]))
    return Logical(truth_of(x))


@function("as.character")
def as_character(x: Value) -> Factor:
    factor = labelled(x)
    return Factor(factor.codes, factor.levels, is_text=True)
