"""A confusion matrix, and its rates with the names and the layout of R's caret."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public, refuse_idle
from rglm.arrays import Array
from rglm.data.columns import label_for, labels_for
from rglm.errors import ArgumentError, DataError, LimitError, as_numbers, check_fraction, choose, listing, suggestion
from rglm.inference.performance.outcomes import Outcomes
from rglm.inference.performance.trials import binary_rows
from rglm.inference.performance.vectors import as_classes, as_vectors
from rglm.inference.prediction.predict import check_classifies
from rglm.loading import special
from rglm.model.result import Result, is_fit, model_of
from rglm.printing.layout import Cells, align
from rglm.printing.numbers import format_number, format_numbers, format_p_values
from rglm.printing.tables import Printed
from rglm.rlang.values import Logical, positions_of

_MOST_CLASSES = 1000
_LEFT_OUT = {
    "sens_spec": ["Precision", "Recall", "F1"],
    "prec_recall": ["Sensitivity", "Specificity", "Pos Pred Value", "Neg Pred Value"],
    "everything": [],
}


@dataclass(frozen=True, eq=False, repr=False)
class ConfusionMatrix(Printed):
    """The `table` of predictions against the truth, its `overall` figures, and the rates `byClass`.

    With two classes, those are a Series for the `positive` one. With more, each class has a row.
    """

    table: pd.DataFrame
    overall: pd.Series
    byClass: Any
    positive: str | None
    mode: str

    def _parts(self) -> Sequence[str | Cells]:
        figures = {name: format_number(round(value, 4), missing="NaN") for name, value in self.overall.items()}
        accuracy_p, mcnemar_p = format_p_values(self.overall[["AccuracyPValue", "McnemarPValue"]], 4)
        lines = [
            ("Accuracy", figures["Accuracy"]),
            ("95% CI", f"({figures['AccuracyLower']}, {figures['AccuracyUpper']})"),
            ("No Information Rate", figures["AccuracyNull"]),
            ("P-Value [Acc > NIR]", accuracy_p),
            ("", ""),
            ("Kappa", figures["Kappa"]),
            ("", ""),
            ("Mcnemar's Test P-Value", mcnemar_p),
        ]
        heading = f"Confusion Matrix and Statistics\n\n{self._counts()}"
        if self.positive is None:
            rates = self.byClass.drop(columns=_LEFT_OUT[self.mode])
            cells = Cells(list(rates.columns), {name: _shown(row) for name, row in rates.iterrows()})
            return [heading, f"\nOverall Statistics\n{_listed(lines)}\n\nStatistics by Class:\n", cells]
        rates = self.byClass.drop(_LEFT_OUT[self.mode])
        lines += [("", ""), *zip(rates.index, align(_shown(rates)), strict=True)]
        return [heading, _listed([*lines, ("", ""), ("'Positive' Class", self.positive), ("", "")])]

    def _counts(self) -> str:
        table = self.table
        cells = iter(align([str(count) for count in table.to_numpy().T.ravel()]))
        columns = [align([name, *(next(cells) for _ in table.index)]) for name in table.columns]
        labels = align([table.index.name, *align(list(table.index), left=True)])
        rows = [" ".join(row) for row in zip(labels, *columns, strict=True)]
        return "\n".join([" " * len(labels[0]) + table.columns.name, *rows])

    @public
    def tidy(self) -> pd.DataFrame:
        """A row for each figure, with broom's columns."""
        overall, nan = self.overall, math.nan
        rows = [
            ("accuracy", None, *overall[["Accuracy", "AccuracyLower", "AccuracyUpper", "AccuracyPValue"]]),
            ("kappa", None, overall["Kappa"], nan, nan, nan),
            ("mcnemar", None, nan, nan, nan, overall["McnemarPValue"]),
        ]
        by_class = self.byClass if self.positive is None else self.byClass.to_frame(self.positive).T
        for label, rates in by_class.iterrows():
            name = self.positive or label.removeprefix("Class: ")
            rows += [(term.lower().replace(" ", "_"), name, rate, nan, nan, nan) for term, rate in rates.items()]
        return pd.DataFrame(rows, columns=["term", "class", "estimate", "conf.low", "conf.high", "p.value"])


def _shown(rates: pd.Series) -> list[str]:
    """R writes some of the rates that do not exist as NaN, and others as NA."""
    as_nan = rates.index.str.contains("Pred") | (rates.index == "F1") & (rates.get("Precision") == rates.get("Recall"))
    return [
        "NaN" if text == "NA" and is_nan else text
        for text, is_nan in zip(format_numbers(rates, 4), as_nan, strict=True)
    ]


def _listed(lines: list[tuple[str, str]]) -> str:
    names = align([f"{name} :" if name else "" for name, _ in lines])
    rows = (f" {name} {value}" for name, (_, value) in zip(names, lines, strict=True))
    return "\n".join(align(["", *rows], left=True))


@public
def confusion_matrix(fit: Result, newdata: Any = None, threshold: float = 0.5, *, weights: Any = None) -> pd.DataFrame:
    """Count the observed classes against the predicted ones. In R: `table(y, fitted(fit) > 0.5)`.

    Args:
        fit: A binomial fit.
        newdata: Other rows, with their response.
        threshold: The probability above which a success is predicted.
        weights: The new rows' weights, as in `deviance`. A weighted or grouped row counts as so many trials.

    Returns:
        A table, always 2 by 2, with a row for each observed class.

    Examples:
        >>> confusion_matrix(fit).to_numpy().tolist()
        [[122, 8], [50, 9]]
    """
    check_classifies(model_of(fit), "A confusion matrix", threshold)

    def of_rows(rows: Outcomes) -> Array:
        is_called = rows.mu > threshold
        return np.array([np.bincount(is_called, each, 2) for each in (rows.weights - rows.y, rows.y)], np.int64)

    counts = binary_rows(fit, newdata, "A confusion matrix", weights).sum(of_rows)
    labels = pd.Index(model_of(fit).design.outcomes)
    return pd.DataFrame(counts, labels.rename("observed"), labels.rename("predicted"))


@public
def confusionMatrix(
    data: Any,
    reference: Any = None,
    positive: Any = None,
    dnn: Sequence[str] = ("Prediction", "Reference"),
    prevalence: float | Mapping[Any, float] | None = None,
    mode: str = "sens_spec",
    *,
    newdata: Any = None,
    threshold: float = 0.5,
    weights: Any = None,
) -> ConfusionMatrix:
    """Accuracy, kappa, sensitivity and the other rates of some predicted classes. In R: `caret::confusionMatrix`.

    Args:
        data: A binomial fit, or the predicted classes, or a table of counts with a row for each predicted class.
        reference: The true classes. After a fit, this is `newdata`.
        positive: Which of two classes is the event. For a fit, the default is the one whose probability it models.
            Otherwise, as in caret, it is the first.
        dnn: The titles of the table's rows and columns.
        prevalence: For the predictive values, in place of the sample's: that of the event or, with more than two
            classes, a dict with that of each.
        mode: Which rates to print: `"sens_spec"`, `"prec_recall"` or `"everything"`.
        newdata: For a fit, other rows with their response.
        threshold: For a fit, the probability above which a success is predicted.
        weights: For a fit, the new rows' weights, as in `confusion_matrix`.

    Returns:
        The `table`, with the `overall` figures and the rates `byClass`.

    Examples:
        >>> confusionMatrix(fit, threshold=0.3).byClass[["Sensitivity", "Specificity"]].round(3).tolist()
        [0.746, 0.485]
    """
    mode = choose("mode", mode, _LEFT_OUT)
    if not (isinstance(dnn, list | tuple) and len(dnn) == 2 and all(isinstance(title, str) for title in dnn)):
        raise ArgumentError(f"dnn must be two titles, such as ['Prediction', 'Reference'], but it is {dnn!r}.")
    if is_fit(data):
        refuse_idle("together with newdata", reference=reference is not None and newdata is not None)
        counts, classes = _from_table(
            confusion_matrix(data, reference if newdata is None else newdata, threshold, weights=weights)
        )
    else:
        refuse_idle(
            "without a fit", newdata=newdata is not None, threshold=threshold != 0.5, weights=weights is not None
        )
        counts, classes = _from_table(data) if reference is None else _from_classes(data, reference)
    if len(classes) < 2 or not counts.any():
        raise DataError(
            f"A confusion matrix needs some rows and two classes, but there are {counts.sum()} and {len(classes)}. "
            "If a class does not occur, give the true classes as factor(y, levels=[...])."
        )
    table = pd.DataFrame(counts, pd.Index(classes, name=dnn[0]), pd.Index(classes, name=dnn[1]))
    if len(classes) > 2:
        refuse_idle("with more than two classes, where each has its rates", positive=positive is not None)
        rates = pd.DataFrame(_rates(counts, _prevalences(prevalence, classes)), [f"Class: {name}" for name in classes])
        return ConfusionMatrix(table, _overall(counts), rates, None, mode)
    event = int(is_fit(data)) if positive is None else _place_of(positive, classes, "positive")
    if prevalence is not None:
        check_fraction("prevalence", prevalence)
    rates = pd.Series({name: values[event] for name, values in _rates(counts, prevalence).items()})
    return ConfusionMatrix(table, _overall(counts), rates, classes[event], mode)


def _place_of(label: Any, classes: list[str], argument: str) -> int:
    (place,) = positions_of([label_for(label)], classes)
    if place < 0:
        raise ArgumentError(f"{argument} has {label!r}, which is not a class. {suggestion(label, classes)}")
    return place


def _prevalences(given: Any, classes: list[str]) -> Array | None:
    if given is None:
        return None
    shares = np.full(len(classes), np.nan)
    for label, share in given.items() if isinstance(given, Mapping | pd.Series) else ():
        check_fraction("prevalence", share)
        shares[_place_of(label, classes, "prevalence")] = share
    if np.isnan(shares).any():
        raise ArgumentError(f"prevalence must be a dict with a share for each of {listing(classes)}.")
    return shares


def _from_table(table: Any) -> tuple[Array, list[str]]:
    """Rows are predictions, unless the table says otherwise as that of `confusion_matrix` does."""
    if np.ndim(table) != 2:
        raise ArgumentError("Write confusionMatrix(fit), confusionMatrix(predicted, true) or give a table of counts.")
    table = pd.DataFrame(table)
    table = table.T if table.index.name == "observed" else table
    classes, counts = labels_for(table.columns), as_numbers("The table", table)
    places = positions_of(labels_for(table.index), classes)
    if (
        -1 in places
        or len(set(places)) < len(places)
        or not (np.isfinite(counts) & (counts >= 0) & (counts == np.rint(counts))).all()
    ):
        raise DataError(
            f"The table must hold counts, with each of its rows ({listing(table.index)}) named once, for one of its "
            f"columns ({listing(classes)}). Or give the predicted and the true classes themselves."
        )
    square = np.zeros((len(classes), len(classes)), np.int64)
    square[places] = counts
    return square, classes


def _from_classes(data: Any, reference: Any) -> tuple[Array, list[str]]:
    given = as_vectors({"data": data, "reference": reference})
    guesses, truths = given.values
    if isinstance(guesses, Logical) and isinstance(truths, np.ndarray):  # as in p > 0.5 against 0 and 1
        guesses = guesses.truth
    elif isinstance(truths, Logical) and isinstance(guesses, np.ndarray) and np.isin(guesses, [0, 1]).all():
        guesses = Logical(guesses.astype(float))
    guessed, true = as_classes(guesses, "data"), as_classes(truths, "reference")
    if len(true.levels) > _MOST_CLASSES:
        raise LimitError(f"reference has {len(true.levels):,} classes, and the limit is {_MOST_CLASSES:,}.")
    made = guessed.present()
    if strangers := [label for label, place in zip(made, positions_of(made, true.levels), strict=True) if place < 0]:
        raise DataError(
            f"The predictions have classes ({listing(strangers, 4)}) that the reference ({listing(true.levels)}) "
            "lacks. Turn probabilities into classes, or give the reference as factor(y, levels=[...]) with them all."
        )
    kept = given.complete("A confusion matrix")
    size, codes = len(true.levels), guessed.recoded(true.levels).codes[kept].astype(np.intp)
    return np.bincount(size * codes + true.codes[kept], minlength=size**2).reshape(size, size), list(true.levels)


def _overall(counts: Array) -> pd.Series:
    """With Clopper and Pearson's interval, and Bowker's test of symmetry, which for two classes is McNemar's."""
    total, right, classes = counts.sum(), np.trace(counts), len(counts)
    guessed, true = counts.sum(axis=1) / total, counts.sum(axis=0) / total
    above, below = (side[np.triu_indices(classes, 1)].astype(float) for side in (counts, counts.T))
    gaps = np.abs(above - below)
    gaps -= (classes == 2) * (gaps > 0)  # for continuity
    with np.errstate(all="ignore"):
        figures = {
            "Accuracy": right / total,
            "Kappa": (right / total - guessed @ true) / (1 - guessed @ true),
            "AccuracyLower": special.betaincinv(right, total - right + 1, 0.025) if right else 0,
            "AccuracyUpper": special.betaincinv(right + 1, total - right, 0.975) if right < total else 1,
            "AccuracyNull": true.max(),
            "AccuracyPValue": special.betainc(right, total - right + 1, true.max()) if right else 1,
            "McnemarPValue": special.chdtrc(len(gaps), np.sum(gaps**2 / (above + below))),
        }
    return pd.Series(figures)


def _rates(counts: Array, prevalence: Any) -> dict[str, Array]:
    """Of each class against all the others."""
    total, right, guessed, true = counts.sum(), np.diag(counts), counts.sum(axis=1), counts.sum(axis=0)
    prevalence = true / total if prevalence is None else np.broadcast_to(prevalence, len(counts))
    with np.errstate(all="ignore"):
        sensitivity, specificity = right / true, (total - true - guessed + right) / (total - true)
        precision, found, cleared = right / guessed, sensitivity * prevalence, specificity * (1 - prevalence)
        return {
            "Sensitivity": sensitivity,
            "Specificity": specificity,
            "Pos Pred Value": found / (found + (1 - specificity) * (1 - prevalence)),
            "Neg Pred Value": cleared / (cleared + (1 - sensitivity) * prevalence),
            "Precision": precision,
            "Recall": sensitivity,
            "F1": 2 * precision * sensitivity / (precision + sensitivity),
            "Prevalence": prevalence,
            "Detection Rate": right / total,
            "Detection Prevalence": guessed / total,
            "Balanced Accuracy": (sensitivity + specificity) / 2,
        }
