"""Functions that make and rearrange factors."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.errors import DataError, FormulaError, listing
from rglm.rlang import limits
from rglm.rlang.functions.registry import function
from rglm.rlang.functions.summaries import known, learn_range
from rglm.rlang.given_levels import check_given_levels
from rglm.rlang.levels import as_factor, held_to, learn_levels
from rglm.rlang.long_integers import is_long, large_among
from rglm.rlang.state import Learner, each, first_known
from rglm.rlang.times import alike
from rglm.rlang.values import (
    Factor,
    Matrix,
    Time,
    Value,
    check_level_count,
    common_length,
    flag,
    labelled,
    labels_of,
    numbers,
    positions_of,
    whole,
    word,
)


@function("factor")
def factor(
    x: Value,
    levels: Value = None,
    labels: Value = None,
    exclude: Value = np.array([np.nan]),  # noqa: B008  (R's default is NA, and NULL keeps NA as a level)
    ordered: Value = None,
    *,
    learn: Learner,
) -> Factor:
    coded, excluded = labelled(x), [] if exclude is None else labels_of(exclude)
    if levels is None:
        result = held_to(coded, learn_levels(learn, x, coded), unseen=learn.state.unseen)
    else:
        result = coded.recoded(given_levels(x, levels))
        check_given_levels(learn, coded, result.levels, excluded)
    if exclude is None:
        result = add_na(replace(result, is_text=False), np.ones(1), learn=learn)
    elif excluded:
        result = result.recoded([level for level in result.levels if level not in excluded])
    if labels is not None:
        result = _relabelled(result, labels_of(labels))
    return Factor(result.codes, result.levels, flag(ordered, coded.is_ordered))


def given_levels(x: Value, levels: Value) -> list[str]:
    wanted = labels_of(levels)
    if len(set(wanted)) < len(wanted):
        raise FormulaError("a level is given twice.")
    if isinstance(x, Time) and isinstance(levels, Time) and (times := alike([x, levels])):
        return labels_of(replace(times[1], unit=x.unit))
    return wanted


def _relabelled(factor: Factor, labels: Sequence[str]) -> Factor:
    if len(labels) == 1 and len(factor.levels) != 1:
        labels = [f"{labels[0]}{number}" for number in range(1, len(factor.levels) + 1)]
    if len(labels) != len(factor.levels):
        raise FormulaError(
            f"there are {len(labels)} labels for the {len(factor.levels)} levels {listing(factor.levels)}."
        )
    merged = list(dict.fromkeys(labels))
    return factor.moved(positions_of(labels, merged), merged)


@function("ordered", "as.ordered")
def ordered(x: Value, levels: Value = None, labels: Value = None, *, learn: Learner) -> Factor:
    return factor(x, levels, labels, ordered=np.ones(1), learn=learn)


@function("as.factor")
def as_factor_(x: Value, *, learn: Learner) -> Factor:
    return as_factor(learn, x)


@function("droplevels")
def droplevels(x: Value, *, learn: Learner) -> Factor:
    return factor(x, learn=learn)


@function("addNA")
def add_na(x: Value, ifany: Value = None, *, learn: Learner) -> Factor:
    coded = as_factor(learn, x)
    if flag(ifany) and not learn("has missing", lambda: bool((coded.codes < 0).any()), max):
        return coded
    levels = (*coded.levels, "<NA>" if "NA" in coded.levels else "NA")
    return Factor(np.where(coded.codes < 0, len(levels) - 1, coded.codes.astype(np.intp)), levels, coded.is_ordered)


@function("i", by_row=2)
def indicators(factor_var: Value, var: Value = None, ref: Value = None, *, learn: Learner) -> Matrix:
    """fixest's: a column for each level that is not in `ref`, which is 1 at that level, or else `var`."""
    if ref is None if var is None else sum(learn.by_row) < 2:
        raise FormulaError("it needs a reference, as in i(g, ref = 2), or a second column. Or write factor(g).")
    if isinstance(var, Factor):
        raise FormulaError("its second argument must be a number. For two factors, write factor(a) * factor(b).")
    coded, left_out = factor(factor_var, learn=learn), tuple(() if ref is None else labels_of(ref))
    if unknown := [label for label in left_out if label not in coded.levels]:
        raise DataError(f"ref has {listing(unknown)}, but the levels are {listing(coded.levels)}.")
    learn("reference", lambda: left_out, first_known)
    kept = [place for place, level in enumerate(coded.levels) if level not in left_out]
    if not 0 < len(kept) <= limits.BASIS_COLUMNS:
        raise DataError(
            f"it would have {len(kept):,} columns, and takes 1 to {limits.BASIS_COLUMNS:,}. Write factor(g)."
        )
    values = np.where(coded.codes < 0, np.nan, 1.0 if var is None else numbers(var))
    return Matrix((np.array(kept)[:, None] == coded.codes) * values, tuple(coded.levels[place] for place in kept))


@function("interaction", by_row=0)
def interaction(
    *values: Value, drop: Value = None, sep: Value = None, lex_order: Value = None, learn: Learner
) -> Factor:
    def coded(place: int) -> Factor:
        return as_factor(learn.part(f"factor {place + 1}"), values[place])

    factors = each(coded, range(len(values)))
    common_length(*factors)
    sizes = [len(factor.levels) for factor in factors]
    check_level_count(math.prod(sizes))
    step = 1 if flag(lex_order) else -1  # by default the first factor varies fastest
    combinations = itertools.product(*(factor.levels for factor in factors[::step]))
    labels = [word(sep, ".").join(combination[::step]) for combination in combinations]
    if len(set(labels)) < len(labels):
        raise DataError('different combinations get the same label. Choose another separator, such as sep = "_".')
    codes = np.broadcast_arrays(*(factor.codes for factor in factors[::step]))
    cells = np.ravel_multi_index(codes, sizes[::step], mode="clip")
    result = Factor(np.where(np.min(codes, axis=0) < 0, -1, cells), tuple(labels))
    return factor(result, learn=learn) if flag(drop) else result


@function("paste", by_row=0)
def paste(*values: Value, sep: Value = None) -> Factor:
    return _pasted(values, word(sep, " "))


@function("paste0", by_row=0)
def paste0(*values: Value) -> Factor:
    return _pasted(values, "")


def _pasted(values: Sequence[Value], separator: str) -> Factor:
    factors = [labelled(value) for value in values]
    codes, labels = np.zeros(common_length(*factors), np.int64), [""]
    for place, part in enumerate(factors):
        words = ["NA", *part.levels]
        codes, pairs = pd.factorize(codes * len(words) + part.codes.astype(np.int64) + 1)
        check_level_count(len(pairs))
        joint = separator if place else ""
        labels = [labels[pair // len(words)] + joint + words[pair % len(words)] for pair in pairs.tolist()]
    distinct = list(dict.fromkeys(labels))
    return Factor(codes, tuple(labels), is_text=True).moved(positions_of(labels, distinct), distinct)


@function("cut")
def cut(
    x: Value,
    breaks: Value,
    labels: Value = None,
    include_lowest: Value = None,
    right: Value = None,
    dig_lab: Value = None,
    ordered_result: Value = None,
    *,
    learn: Learner,
) -> Value:
    x, breaks = times = alike([x, breaks]) or (x, breaks)
    is_by_dates = all(isinstance(time, Time) and not time.is_duration for time in times)  # closed on the left, in R
    values, edges, is_right = numbers(x), np.sort(known(breaks)), flag(right, not is_by_dates)
    if len(edges) == 1:
        low, high = learn_range(learn, "range", known(x))
        edges = _equal_breaks(low, high, whole(breaks, "the number of intervals", 2, limits.LEVELS))
    check_level_count(len(edges))
    if len(edges) < 2 or not (edges[1:] > edges[:-1]).all():
        raise DataError("the breaks are not all different. Use fewer of them, or unique(...).")
    if is_long(x) and np.isin(values, edges[large_among(edges)]).any():
        raise DataError("its integers are too long to be told from the breaks. Subtract a constant from both.")
    codes = np.searchsorted(edges, values, side="left" if is_right else "right") - 1
    if flag(include_lowest):
        codes[values == edges[0 if is_right else -1]] = 0 if is_right else len(edges) - 2
    codes[codes == len(edges) - 1] = -1
    names = interval_labels(
        edges, is_right, flag(include_lowest), 3 if dig_lab is None else whole(dig_lab, "dig.lab", 1, 22)
    )
    if is_by_dates:
        names = list(labelled(breaks).levels[:-1])
    result = Factor(codes, tuple(names), flag(ordered_result))
    if labels is None:
        return result
    if labels_of(labels) == ["FALSE"]:
        return result.by_level(np.arange(1, len(edges)))
    return _relabelled(result, labels_of(labels))


def _equal_breaks(low: float, high: float, intervals: int) -> Array:
    """The outer breaks move out by a thousandth of the range, so that the extremes fall inside."""
    margin = (high - low or abs(low) or 1) / 1000
    if high == low:
        return np.linspace(low - margin, high + margin, intervals + 1)
    return np.concatenate([[low - margin], np.linspace(low, high, intervals + 1)[1:-1], [high + margin]])


def interval_labels(edges: Array, is_right: bool, includes_end: bool, digits: int) -> list[str]:
    for precision in range(digits, max(12, digits) + 1):
        texts = [f"{edge + 0:.{precision}g}".replace("inf", "Inf") for edge in edges]
        texts[-1] = texts[-1].rjust(4) if texts[0] == "-Inf" and texts[-1] == "Inf" else texts[-1]  # as wide as -Inf
        if len(set(texts)) == len(texts):
            break
    else:
        return [f"Range_{number}" for number in range(1, len(edges))]
    labels = [f"({a},{b}]" if is_right else f"[{a},{b})" for a, b in itertools.pairwise(texts)]
    if includes_end and is_right:
        labels[0] = "[" + labels[0][1:]
    elif includes_end:
        labels[-1] = labels[-1][:-1] + "]"
    return labels
