"""Functions that work on each row by itself."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import special

from rglm.arrays import Array
from rglm.design.columns import parse_dates
from rglm.design.functions.registry import function
from rglm.design.levels import as_factor
from rglm.design.memory import Learner
from rglm.design.values import (
    DAY,
    TRUTHS,
    Factor,
    Logical,
    Matrix,
    Time,
    Value,
    common_length,
    flag,
    labelled,
    missing_in,
    number_in,
    numbers,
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


def _on_numbers(operation: Callable[[Array], Array], x: Value) -> Value:
    return replace(x, columns=operation(x.columns)) if isinstance(x, Matrix) else operation(numbers(x))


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
def round_(x: Value, digits: Value = None) -> Array:
    """The nearer of the two candidates as they are stored, so that 0.15 goes to 0.1, and the even one on a tie."""
    values, places = numbers(x), 0 if digits is None else whole(digits, "digits", -300, 300)
    scaled = values * 10.0**places
    below, above = np.floor(scaled), np.ceil(scaled)
    down, up = (edge / 10.0**places if places >= 0 else edge * 10.0**-places for edge in (below, above))
    goes_down = (values - down < up - values) | ((values - down == up - values) & (below % 2 == 0))
    return np.where(goes_down, down, up)


@function("pmin", by_row=0)
def pmin(*values: Value, na_rm: Value = None) -> Array:
    common_length(*map(vector, values))
    return functools.reduce(np.fmin if flag(na_rm) else np.minimum, map(numbers, values))


@function("pmax", by_row=0)
def pmax(*values: Value, na_rm: Value = None) -> Array:
    return -pmin(*(-numbers(value) for value in values), na_rm=na_rm)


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
    chosen = np.where(np.isnan(truth), np.nan, np.where(truth == 1, *map(numbers, branches)))
    return Logical(chosen) if all(isinstance(branch, Logical) for branch in branches) else chosen


@function("as.numeric", "as.double")
def as_numeric(x: Value, *, learn: Learner) -> Array:
    if not isinstance(x, Factor):
        return numbers(x)
    if x.is_text:
        return x.by_level([number_in(level) for level in x.levels])
    factor = as_factor(learn, x)
    return factor.by_level(np.arange(1, len(factor.levels) + 1))


@function("as.integer")
def as_integer(x: Value, *, learn: Learner) -> Array:
    return np.trunc(as_numeric(x, learn=learn))


@function("as.logical")
def as_logical(x: Value) -> Logical:
    if isinstance(x, Factor):
        return Logical(x.by_level([TRUTHS.get(level, np.nan) for level in x.levels]))
    return Logical(truth_of(x))


@function("as.character")
def as_character(x: Value) -> Factor:
    factor = labelled(x)
    return Factor(factor.codes, factor.levels, is_text=True)


@function("as.Date")
def as_date(x: Value) -> Time:
    time = parse_dates(x) if isinstance(x, Factor) else x if isinstance(x, Time) else Time(numbers(x) * DAY, DAY)
    return Time(time.seconds // DAY * DAY, DAY)
