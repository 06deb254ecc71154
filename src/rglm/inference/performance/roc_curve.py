"""The ROC curve, which remembers enough of its rows to be paired with another."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.data.columns import label_for
from rglm.data.table import as_table
from rglm.design.expansion import terms_of
from rglm.design.expression import Expression
from rglm.errors import ArgumentError, DataError, choose, listing, warn
from rglm.inference.performance.outcomes import Predicted, starts_of_ties
from rglm.inference.performance.trials import single_trials
from rglm.inference.performance.vectors import Vectors, as_classes, as_vectors
from rglm.model.model import Model
from rglm.printing.layout import Cells
from rglm.printing.numbers import format_number
from rglm.printing.tables import Printed
from rglm.rlang.blame import blaming
from rglm.rlang.values import Factor, numbers, positions_of, vector

_ROUNDING = 1e-14  # the predictions for equal rows can differ by this much


class Subjects(NamedTuple):
    """The rows of a curve."""

    is_case: Array
    scores: Array  # turned so that cases should be the higher
    labels: pd.Index
    labels_given: pd.Index  # with those that were left out for a missing value
    totals: Mapping[str, float]  # of a fit's numeric columns, which tell apart two samples with the same labels


class Area(float):
    """A float that prints as pROC's does."""

    def __repr__(self) -> str:
        return f"Area under the curve: {format_number(self, 4)}"


@dataclass(frozen=True, eq=False, repr=False)
class Roc(Printed):
    """An ROC curve: `auc`, `direction`, and `thresholds` with their `sensitivities` and `specificities`."""

    auc: float
    thresholds: Array
    sensitivities: Array
    specificities: Array
    controls: int
    cases: int
    direction: str
    _name: str
    _subjects: Subjects
    _text: str
    _rounding: float

    def _parts(self) -> Sequence[str | Cells]:
        return [f"Data: {self._text}.\n{Area(self.auc)!r}"]


def curve_of_predictions(model: Model, rows: Predicted) -> Roc:
    y, mu, trials, places = single_trials(rows)
    kept = rows.counted
    names = [name for name in model.design.columns_of("numeric") if name in kept.table]
    columns = {name: kept.of(values) for name in names if isinstance(values := kept.table.column(name), np.ndarray)}
    totals = {name: _total_size(values) for name, values in columns.items()}
    labels = kept.index(padded=False)
    if places is not None:  # a label for each trial, so that two curves can be paired
        codes, own = labels.to_flat_index().factorize(use_na_sentinel=False)
        labels = pd.MultiIndex([own, range(trials.max())], [codes.repeat(trials), places], verify_integrity=False)
    return _curve(
        Subjects(y == 1, mu, labels, labels, totals), "<", _ROUNDING, model.formula, "{} controls < {} cases".format
    )


def _total_size(values: Array) -> float:
    sizes = np.abs(numbers(values))
    return float(np.nansum(sizes) if np.isnan(total := sizes.sum()) else total)


def vectors_in(outcomes: Any, scores: Any) -> Vectors:
    """The same may be given as a formula and its data."""
    if not isinstance(outcomes, str):
        return as_vectors({"response": outcomes, "predictor": scores})
    table, terms = as_table(scores), terms_of(outcomes, ())
    if terms.response is None or len(terms.variables) != 2 or len(terms.terms) != 1:
        raise ArgumentError(f"An ROC curve needs one score, as in 'y ~ score', but this is {outcomes}. Fit a model.")
    names = [node.text for node in terms.variables]
    return Vectors([vector(Expression.of(name, table).values(table)) for name in names], names, table.index)


def curve_of_values(given: Vectors, levels: Any, direction: str, quiet: bool) -> Roc:
    direction = choose("direction", direction, ("auto", "<", ">"))
    (response, predictor), (outcome, score) = given.values, given.names
    with blaming(score):
        if isinstance(predictor, Factor) and predictor.is_ordered:
            predictor = predictor.by_level(np.arange(len(predictor.levels)) + 1.0)
        scores = numbers(predictor)
    if np.isinf(scores).any():
        raise DataError(f"'{score}' is infinite in row {given.index[np.isinf(scores).argmax()]}. Give it a number.")
    classes = as_classes(response, outcome)
    control, case = _controls_and_cases(classes, levels, outcome)
    kept = given.complete("An ROC curve") & ((classes.codes == control) | (classes.codes == case))
    scores = scores[kept]
    is_case = classes.codes[kept] == case
    labels = given.index if kept.all() else given.index[kept]
    if direction == "auto":
        is_mixed = is_case.any() and not is_case.all()
        direction = ">" if is_mixed and np.median(scores[~is_case]) > np.median(scores[is_case]) else "<"
        if direction == ">" and not quiet:
            warn(f"The cases have the lower '{score}', so the curve is flipped. Say direction='>' or '<' to choose.")
    subjects = Subjects(is_case, scores if direction == "<" else -scores, labels, given.index, {})
    controls, cases = (f"({outcome} {classes.levels[code]})" for code in (control, case))
    return _curve(
        subjects, direction, 0, score, lambda m, n: f"{score} in {m} controls {controls} {direction} {n} cases {cases}"
    )


def _controls_and_cases(classes: Factor, levels: Any, name: str) -> list[int]:
    present = classes.present()
    if levels is None and len(present) != 2:
        raise DataError(
            f"An ROC curve needs two outcomes, but '{name}' has {len(present)} ({listing(present)}). The outcomes "
            "come before the scores, and levels=[control, case] chooses two of several."
        )
    wanted = present if levels is None else list(map(label_for, levels)) if np.ndim(levels) == 1 else []
    codes = positions_of(wanted, classes.levels)
    if len(codes) != 2 or codes[0] == codes[1] or -1 in codes:
        raise ArgumentError(f"levels must be two of {listing(present)}, with the controls first, but it is {levels!r}.")
    return codes


def _curve(subjects: Subjects, direction: str, rounding: float, name: str, words: Callable[[int, int], str]) -> Roc:
    ordered, cases = np.sort(subjects.scores), np.sort(subjects.scores[subjects.is_case])
    controls = len(ordered) - len(cases)
    if not len(cases) or not controls:
        raise DataError("An ROC curve needs both outcomes, but these rows have only one.")
    rows_below = np.append(starts_of_ties(ordered, rounding), len(ordered))
    values = ordered[rows_below[:-1]]
    cases_below = np.append(np.searchsorted(cases, values), len(cases))
    sensitivities, specificities = 1 - cases_below / len(cases), (rows_below - cases_below) / controls
    thresholds = np.concatenate([[-np.inf], values[1:] / 2 + values[:-1] / 2, [np.inf]])
    thresholds = thresholds if direction == "<" else -thresholds
    area, text = float(np.trapezoid(sensitivities, specificities)), words(controls, len(cases))
    return Roc(
        area, thresholds, sensitivities, specificities, controls, len(cases), direction, name, subjects, text, rounding
    )
