"""The error of an area under the ROC curve, and the test of two areas.

DeLong, DeLong and Clarke-Pearson (1988), Biometrics 44, 837. An area is the mean of the cases' placements, each the
share of controls that it outranks, and also of the controls'. The curve holds those, so one sort gives everything.
"""

from __future__ import annotations

import math
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public, refuse_idle
from rglm.arrays import EPS, Array
from rglm.errors import ArgumentError, DataError, DataWarning, check_fraction, choose, listing, warn
from rglm.inference.performance.outcomes import starts_of_ties
from rglm.inference.performance.roc import as_curve
from rglm.inference.performance.roc_curve import Roc, Subjects
from rglm.inference.results import ClassicalTest, chosen_alternative, student_p, true_value_is
from rglm.inference.wald import critical_value
from rglm.printing.numbers import format_number

_SAME_TOTAL = 1e-7  # sums of one column in another order, or read again from a file
_FEWEST_SHARED = 20  # fewer labels than this can have the same outcomes by chance


class AreaInterval(tuple[float, float, float]):
    """The `lower` limit, the `auc` and the `upper` limit, in that order."""

    level: float
    lower, auc, upper = (property(itemgetter(place)) for place in range(3))

    def __repr__(self) -> str:
        return f"{100 * self.level:g}% CI: {format_number(self[0], 4)}-{format_number(self[2], 4)} (DeLong)"


@public
def ci_auc(
    curve: Any = None, newdata: Any = None, *, conf_level: float = 0.95, method: str = "delong", **options: Any
) -> AreaInterval:
    """DeLong's interval for the area under the ROC curve. In R: `pROC::ci.auc`.

    Args:
        curve: From `roc`. Anything else here, and the arguments that are not listed, are those of `roc`.
        conf_level: The interval's coverage.
        method: Only `"delong"`.

    Returns:
        A tuple of the lower limit, the area and the upper limit.

    Examples:
        >>> ci_auc(roc(fit))
        95% CI: 0.6081-0.763 (DeLong)
    """
    choose("method", method, ("delong",))
    check_fraction("conf_level", conf_level)
    curve = as_curve(curve, newdata, **options)
    margin = float(critical_value(conf_level)) * math.sqrt(_variance(curve))
    if not margin:
        warn("The scores part the outcomes perfectly, or are all equal, so this interval has no width and misleads.")
    interval = AreaInterval((max(curve.auc - margin, 0.0), curve.auc, min(curve.auc + margin, 1.0)))
    interval.level = conf_level
    return interval


@public
def roc_test(
    roc1: Any,
    roc2: Any,
    method: str = "delong",
    *,
    alternative: str = "two.sided",
    paired: bool | None = None,
    conf_level: float = 0.95,
) -> ClassicalTest:
    """DeLong's test that two ROC curves have the same area. In R: `pROC::roc.test`.

    Args:
        roc1: From `roc`, or a binomial fit.
        roc2: The same.
        method: Only `"delong"`.
        alternative: `"two.sided"`, or that the first area is `"greater"` or `"less"`.
        paired: The default pairs curves that are of the same rows. `True` also pairs those that only overlap, on
            the rows that they share.
        conf_level: The coverage of the interval for the difference, which a paired test gives.

    Returns:
        The test, whose `estimate` has the two areas.

    Examples:
        >>> round(roc_test(roc(fit), roc(update(fit, ". ~ lwt"))).p_value, 4)
        0.0617
    """
    choose("method", method, ("delong",))
    check_fraction("conf_level", conf_level)
    first, second, alternative = as_curve(roc1), as_curve(roc2), chosen_alternative(alternative)
    pairs = None if paired is not None and not paired else _pairs(first._subjects, second._subjects, bool(paired))
    if pairs is None:
        refuse_idle("on an unpaired test, which has no interval", conf_level=conf_level != 0.95)
        areas, variances = [first.auc, second.auc], np.array([_variance(first), _variance(second)])
        variance, sizes = variances.sum(), np.array([each.cases + each.controls for each in (first, second)])
        df = variance**2 / np.sum(variances**2 / (sizes - 1)) if variance else math.inf  # Welch's
    else:
        is_case = first._subjects.is_case[pairs[0]]
        _check_sizes(is_case.sum(), len(is_case) - is_case.sum())
        mine, theirs = (_placements(each, rows) for each, rows in zip((first, second), pairs, strict=True))
        areas, gaps, df = [mine[is_case].mean(), theirs[is_case].mean()], mine - theirs, math.inf
        variance = sum(np.var(gaps[rows], ddof=1) / rows.sum() for rows in (is_case, ~is_case))
    difference, error = areas[0] - areas[1], math.sqrt(variance)
    if difference and not error:
        raise DataError("Both curves are perfect or flat, so DeLong's method finds no error to test against.")
    statistic, margin = difference and difference / error, critical_value(conf_level) * error
    return ClassicalTest(
        "DeLong's test for two ROC curves" if pairs is None else "DeLong's test for two correlated ROC curves",
        f"{first._name} and {second._name}",
        ("D" if pairs is None else "Z", statistic),
        student_p(statistic, alternative, df),
        alternative,
        true_value_is("difference in AUC", alternative, 0),
        df=df if pairs is None else math.nan,
        estimate={"AUC of roc1": areas[0], "AUC of roc2": areas[1]},
        conf_int=None if pairs is None else (float(difference - margin), float(difference + margin)),
        level=conf_level,
    )


def _check_sizes(cases: int, controls: int) -> None:
    if min(cases, controls) < 2:
        raise DataError(f"DeLong's method needs 2 cases and 2 controls, but there are {cases} and {controls}.")


def _midpoints(shares: Array) -> Array:
    return (shares[1:] + shares[:-1]) / 2


def _variance(curve: Roc) -> float:
    """Rows with one score share a placement, and each step of the curve says how many they are."""
    _check_sizes(curve.cases, curve.controls)
    sensitivities, specificities = curve.sensitivities, curve.specificities
    of_cases = np.sum(-np.diff(sensitivities) * (_midpoints(specificities) - curve.auc) ** 2)
    of_controls = np.sum(np.diff(specificities) * (_midpoints(sensitivities) - curve.auc) ** 2)
    variance = float(of_cases / (curve.cases - 1) + of_controls / (curve.controls - 1))
    return variance if variance > EPS**2 else 0.0


def _placements(curve: Roc, rows: Array | slice) -> Array:
    """Of each of some rows, among themselves."""
    scores = curve._subjects.scores[rows]
    order = np.argsort(scores)
    is_case, starts = curve._subjects.is_case[rows][order], starts_of_ties(scores[order], curve._rounding)
    rows_below = np.append(starts, len(order))
    cases_below = np.append(0, np.cumsum(is_case))[rows_below]
    controls_below, sizes = rows_below - cases_below, np.diff(rows_below)
    of_cases = _midpoints(controls_below / controls_below[-1])
    of_controls = 1 - _midpoints(cases_below / cases_below[-1])
    placements = np.empty(len(order))
    placements[order] = np.where(is_case, of_cases.repeat(sizes), of_controls.repeat(sizes))
    return placements


def _pairs(first: Subjects, second: Subjects, is_asked: bool) -> tuple[Array | slice, Array | slice] | None:
    """The places of the same rows in each curve, or None for an unpaired test."""
    by_label, sizes = _by_label(first, second), (len(first.labels), len(second.labels))
    shared = len(by_label[0]) if by_label else 0
    if pairs := by_label if shared == max(sizes) else _by_position(first, second, is_asked):
        return pairs if is_asked or _have_same_columns(first, second) else None
    if by_label and (is_asked or first.labels_given.equals(second.labels_given)):
        warn(f"The curves have {sizes[0]} and {sizes[1]} rows, and are tested on the {shared} in both.", DataWarning)
        return by_label
    if is_asked:
        raise ArgumentError(
            "These curves cannot be paired, since their outcomes agree neither by the rows' labels nor by "
            "position. Make both from the same rows, or leave out paired=True."
        )
    if shared >= _FEWEST_SHARED:
        warn(
            f"The curves seem to share {shared} of their {sizes[0]} and {sizes[1]} rows, but this test takes them "
            "as independent. Say paired=True to test on the shared rows, or paired=False if there are none.",
            DataWarning,
        )
    return None


def _have_same_columns(first: Subjects, second: Subjects) -> bool:
    """Two studies that list their controls first can have the same labels and the same outcomes."""
    mine, theirs = first.totals, second.totals
    unlike = [name for name in mine if not math.isclose(mine[name], theirs.get(name, mine[name]), rel_tol=_SAME_TOTAL)]
    if unlike:
        warn(
            f"The curves have the same outcomes but other values of {listing(unlike)}, so they are taken to be of "
            "different rows. Say paired=True or paired=False to choose.",
            DataWarning,
        )
    return not unlike


def _by_label(first: Subjects, second: Subjects) -> tuple[Array, Array] | None:
    """The rows whose labels are in both, if each has the same outcome in both."""
    if first.labels.equals(second.labels) or not (first.labels.is_unique and second.labels.is_unique):
        return None
    places = second.labels.get_indexer(first.labels)
    mine, theirs = np.flatnonzero(places >= 0), places[places >= 0]
    return (mine, theirs) if len(mine) and np.array_equal(first.is_case[mine], second.is_case[theirs]) else None


def _by_position(first: Subjects, second: Subjects, is_asked: bool) -> tuple[slice, slice] | None:
    """Labels that only count the rows, as those of an array do, say nothing against it."""
    counting = pd.RangeIndex(len(first.labels))
    labels_allow = first.labels.equals(second.labels) or counting.equals(first.labels) or counting.equals(second.labels)
    is_paired = (is_asked or labels_allow) and np.array_equal(first.is_case, second.is_case)
    return (slice(None), slice(None)) if is_paired else None
