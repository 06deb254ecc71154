"""Splines: R's `bs` and `ns`, and formulaic's `bs`, `cr` and `cc`. All have their knots learnt here."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.errors import DataError, FormulaError, LimitError, choose
from rglm.rlang import limits
from rglm.rlang.formulaic_hooks import transformed
from rglm.rlang.functions.registry import function
from rglm.rlang.functions.summaries import known, learn_range, quantiles_of
from rglm.rlang.state import Learner
from rglm.rlang.values import Deferred, Factor, Matrix, Value, columns_in, flag, numbered, numbers, scalar, whole, word

_EXTRAPOLATIONS = ("raise", "clip", "na", "zero", "extend")
_MODERATE, _ROWS_AT_ONCE = 1e50, 2**15


@function("bs")
def bs(
    x: Value,
    df: Value = None,
    knots: Value = None,
    degree: Value = None,
    intercept: Value = None,
    Boundary_knots: Value = None,
    *,
    include_intercept: Value = None,
    lower_bound: Value = None,
    upper_bound: Value = None,
    extrapolation: Value = None,
    learn: Learner,
) -> Matrix:
    """R's, unless it has any argument that only formulaic's takes."""
    values = numbers(x)
    if any(option is not None for option in (include_intercept, lower_bound, upper_bound, extrapolation)):
        if intercept is not None or Boundary_knots is not None:
            raise FormulaError("it mixes R's arguments with formulaic's. Write include_intercept and lower_bound.")
        ends = _bounds(values, lower_bound, upper_bound, learn)
        beyond = choose("extrapolation", word(extrapolation, "raise"), _EXTRAPOLATIONS)
        return _formulaic_bs(values, df, knots, degree, flag(include_intercept), ends, beyond, learn)
    order, first = 1 + (3 if degree is None else whole(degree, "degree", 1, limits.DEGREE)), int(not flag(intercept))
    all_knots = _knots(values, df, knots, Boundary_knots, order, order - first, learn)
    return _deferred(values, lambda some: _b_splines(all_knots, order, some)[first:])


@function("ns")
def ns(
    x: Value,
    df: Value = None,
    knots: Value = None,
    intercept: Value = None,
    Boundary_knots: Value = None,
    *,
    learn: Learner,
) -> Matrix:
    """Cubic B-splines, combined so that they are straight at and beyond the boundary knots."""
    values, first = numbers(x), int(not flag(intercept))
    all_knots = _knots(values, df, knots, Boundary_knots, 4, 2 - first, learn)
    ends = all_knots[[0, -1]]
    curvature, slopes = (_b_splines(all_knots, 4, ends, derivative)[first:] for derivative in (2, 1))
    straight = np.linalg.qr(curvature, mode="complete")[0][:, 2:].T

    def basis(some: Array) -> Array:
        inside = np.clip(some, *ends)
        splines, beyond = _b_splines(all_knots, 4, inside)[first:], np.flatnonzero(np.abs(some - inside) > 0)
        splines[:, beyond] += (some - inside)[beyond] * slopes[:, (some[beyond] > ends[1]).astype(int)]
        return straight @ splines

    return _deferred(values, basis)


def _deferred(x: Array, basis: Callable[[Array], Array]) -> Matrix:
    """Only x is then checked for extreme values, so the basis must have none."""
    ends = np.array([np.fmin.reduce(x, initial=np.inf), np.fmax.reduce(x, initial=-np.inf)])
    at_ends = numbered(basis(ends)) if 1 / _MODERATE < np.abs(ends).max() < _MODERATE else None
    if at_ends is not None and np.abs(at_ends.columns).max() < _MODERATE:
        return Deferred(x, basis, at_ends.names)
    return numbered(basis(x))


def _knots(x: Array, df: Value, knots: Value, boundary: Value, order: int, least_df: int, learn: Learner) -> Array:
    ends = learn_range(learn, "boundary knots", known(x)) if boundary is None else np.sort(numbers(boundary))
    low, high = _checked_ends(ends)
    count = 0 if df is None else whole(df, "df", 1, limits.BASIS_COLUMNS) - least_df
    if knots is not None:
        inner = numbers(knots)
    elif count > 0:
        shares = np.linspace(0, 1, count + 2)[1:-1]
        inner = learn("knots", lambda: _off_the_ends(quantiles_of(_inside(x, ends), shares), low, high))
    else:
        inner = np.zeros(0)
    return np.concatenate([np.repeat(low, order), _checked_knots(inner, ends), np.repeat(high, order)])


def _inside(x: Array, ends: Array) -> Array:
    return x[(x >= ends[0]) & (x <= ends[1])]


def _checked_ends(ends: Array) -> Array:
    if len(ends) != 2 or not -np.inf < ends[0] < ends[1] < np.inf:
        raise DataError("a spline needs two different, finite boundary knots. Check for constant or infinite values.")
    return ends


def _checked_knots(inner: Array, ends: Array) -> Array:
    if len(inner) > limits.BASIS_COLUMNS:
        raise LimitError(f"there are more knots than the limit of {limits.BASIS_COLUMNS:,}.")
    if not ((inner > ends[0]) & (inner < ends[1])).all():
        raise FormulaError(f"the knots must lie strictly between the boundary knots, {ends[0]:g} and {ends[1]:g}.")
    return np.sort(inner)


def _off_the_ends(knots: Array, low: float, high: float) -> Array:
    """With many ties a quantile can fall on a boundary. As in R, it moves an eighth of the way to the next knot."""
    inside = knots[(knots > low) & (knots < high)]
    if not len(inside):
        raise DataError("there are so many ties that every knot falls on a boundary. Give the knots yourself.")
    return np.clip(knots, low + (inside[0] - low) / 8, high - (high - inside[-1]) / 8)


def _b_splines(knots: Array, order: int, x: Array, derivative: int = 0) -> Array:
    """By the recurrence of de Boor (1972), "On calculating with B-splines". The outer pieces go on beyond the ends."""
    count = len(knots) - order
    is_past = np.vstack([np.ones(len(x), bool), knots[order:count, None] <= x, np.zeros(len(x), bool)])
    basis = (is_past[:-1] != is_past[1:]).astype(float)
    for degree in range(1, order):
        left, right = knots[order - degree : count, None], knots[order : count + degree, None]
        span, raised = np.where(right > left, right - left, np.inf), np.zeros((len(basis) + 1, len(x)))
        if degree < order - derivative:
            rising = np.subtract(x, left, out=raised[1:])
            rising /= span
            rising *= basis
            basis -= rising
        else:
            raised[1:] = degree * basis / span
            basis = -raised[1:]
        raised[:-1] += basis
        basis = raised
    return basis


def _formulaic_bs(
    x: Array, df: Value, knots: Value, degree: Value, intercept: bool, ends: Array, beyond: str, learn: Learner
) -> Matrix:
    power = 3 if degree is None else whole(degree, "degree", 0, limits.DEGREE)
    sample = partial(known, x) if beyond == "extend" else partial(_inside, x, ends)
    inner = _formulaic_knots(df, knots, power + intercept, ends, learn, sample)
    options = {"degree": power, "include_intercept": intercept}
    return _deferred(x, lambda some: _formulaic_basis("bs", some, inner, ends, beyond, **options))


def _cubic(
    name: str,
    x: Value,
    df: Value = None,
    knots: Value = None,
    lower_bound: Value = None,
    upper_bound: Value = None,
    constraints: Value = None,
    *,
    extrapolation: Value = None,
    learn: Learner,
) -> Matrix:
    """Natural (`cr`) or cyclic (`cc`) cubic regression splines (Wood 2006, section 4.1)."""
    values, beyond = numbers(x), choose("extrapolation", word(extrapolation, "extend"), _EXTRAPOLATIONS)
    if df is None and knots is None:
        raise FormulaError(f"it needs df or knots, as in {name}(x, df = 4).")
    if isinstance(constraints, Factor):
        choose("constraints", word(constraints, ""), ["center"])
    given = None if constraints is None or isinstance(constraints, Factor) else _rows_of(constraints)
    count = int(constraints is not None) if given is None else len(given)
    ends = _bounds(values, lower_bound, upper_bound, learn)
    least_df = (1 if name == "cc" else 2) - count
    inner = _formulaic_knots(df, knots, least_df, ends, learn, lambda: np.unique(_inside(values, ends)))
    if name == "cr" and not len(inner):
        raise FormulaError(f"it needs a knot between its bounds. Give one, or a df of at least {least_df + 1}.")
    if isinstance(constraints, Factor):  # each column is to average zero over the rows

        def sums() -> Array:
            rows = _inside(values, ends) if beyond == "na" else known(values)
            way, parts = "clip" if beyond == "clip" else "extend", np.array_split(rows, 1 + len(rows) // _ROWS_AT_ONCE)
            return np.append(
                sum(_formulaic_basis(name, each, inner, ends, way).sum(axis=1) for each in parts), len(rows)
            )

        given = learn("means", sums, operator.add, lambda totals: totals[:-1] / totals[-1])[None]
    return _deferred(values, lambda some: _formulaic_basis(name, some, inner, ends, beyond, constraints=given))


for _name in ("cr", "cc"):
    function(_name)(partial(_cubic, _name))


def _rows_of(constraints: Value) -> Array:
    return constraints.columns.T if isinstance(constraints, Matrix) else columns_in(constraints)


def _bounds(x: Array, lower: Value, upper: Value, learn: Learner) -> Array:
    low, high = learn_range(learn, "boundary knots", known(x)) if lower is None or upper is None else (0, 0)
    low = low if lower is None else scalar(lower, "lower_bound")
    return _checked_ends(np.array([low, high if upper is None else scalar(upper, "upper_bound")]))


def _formulaic_knots(
    df: Value, knots: Value, least_df: int, ends: Array, learn: Learner, sample: Callable[[], Array]
) -> Array:
    """Evenly spaced quantiles of a sample, one for each degree of freedom beyond the least."""
    if df is not None and knots is not None:
        raise FormulaError("give df or knots, but not both.")
    count = 0 if df is None else whole(df, "df", max(least_df, 1), limits.BASIS_COLUMNS) - least_df
    inner = np.zeros(0) if knots is None else numbers(knots)
    if count:
        inner = learn("knots", lambda: quantiles_of(sample(), np.linspace(0, 1, count + 2)[1:-1]))
    return _checked_knots(inner, ends)


def _formulaic_basis(name: str, x: Array, inner: Array, ends: Array, beyond: str, **options: Any) -> Array:
    is_outside = (x < ends[0]) | (x > ends[1])
    if beyond == "raise" and is_outside.any():
        raise DataError(
            f"the value {x[is_outside][0]:g} lies beyond the bounds, {ends[0]:g} and {ends[1]:g}. Widen them, or "
            'say what to do there, as with extrapolation = "extend".'
        )
    bounds = {"lower_bound": ends[0], "upper_bound": ends[1], "extrapolation": beyond}
    basis = transformed(name, x, knots=inner.tolist(), **bounds, **options)
    if not len(basis):
        raise FormulaError("the spline has no columns. Give it more degrees of freedom.")
    basis[:, np.isnan(x) | (is_outside & (beyond == "na"))] = np.nan
    return basis
