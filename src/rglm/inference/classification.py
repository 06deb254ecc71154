"""How well fitted probabilities sort and match binary outcomes."""

from __future__ import annotations

import reprlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from rglm.arguments import public, refuse_idle
from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.errors import ArgumentError, DataError, as_numbers, choose
from rglm.families.distributions import is_whole
from rglm.inference.outcomes import Outcomes, Predicted, judged, predicted
from rglm.inference.predict import check_classifies
from rglm.inference.results import Test, test_heading
from rglm.inference.roc_curve import Area, Roc, curve_of_predictions, curve_of_values, single_trials, vectors_in
from rglm.model.result import Result, check_has_independent_rows, check_has_no_groups, is_fit, model_of
from rglm.printing.tables import PlainTable
from rglm.rlang.functions.factors import interval_labels
from rglm.rlang.functions.summaries import quantiles_of

_TIED = 1e-14  # two sums of shares that are equal can round this far apart
_COORDS = ("threshold", "specificity", "sensitivity")
_ONCE_EACH = "To count each 0/1 row once, give the rows as newdata, with weights=1."


def _binary(fit: Result, newdata: Any, what: str, weights: Any = None, remedy: str = _ONCE_EACH) -> Predicted:
    """Rows whose weights are numbers of trials, and whose `y` is the number of successes."""
    model = model_of(fit)
    check_classifies(model, what)
    if model.conventions.is_design_based and not (np.isscalar(weights) and weights == 1):
        raise ArgumentError(f"{what} counts trials, and cannot allow for a survey's sampling weights. {remedy}")
    rows = predicted(model, newdata, what, weights)
    unchecked = rows.of_block

    def of_block(block: Block) -> Outcomes:
        outcomes = unchecked(block)
        if not ((outcomes.weights != 1).any() or outcomes.y @ (1 - outcomes.y)):
            return outcomes
        successes = outcomes.y * outcomes.weights
        if not (is_whole(outcomes.weights).all() and is_whole(successes, 1e-3).all()):
            raise ArgumentError(
                f"{what} counts trials, so the weights and the successes must be whole numbers. {remedy}"
            )
        return outcomes._replace(y=np.rint(successes), weights=np.rint(outcomes.weights))

    return rows._replace(of_block=of_block)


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

    counts = _binary(fit, newdata, "A confusion matrix", weights).sum(of_rows)
    labels = pd.Index(model_of(fit).design.outcomes)
    return pd.DataFrame(counts, labels.rename("observed"), labels.rename("predicted"))


@public
def roc(
    fit: Any = None,
    newdata: Any = None,
    *,
    response: Any = None,
    predictor: Any = None,
    data: Any = None,
    levels: Any = None,
    direction: str | None = None,
    quiet: bool = False,
    weights: Any = None,
) -> Roc:
    """The ROC curve of a fit or, as in `roc(y, p)` or `roc("y ~ p", data)`, of any score. In R: `pROC::roc`.

    Args:
        fit: A binomial fit, or the outcomes, or a formula with one predictor.
        newdata: For a fit, other rows with their response. Otherwise the scores, or the formula's data.
        response: The outcomes, by pROC's name.
        predictor: The scores, by pROC's name.
        data: The formula's data, by pROC's name.
        levels: The outcome of the controls, and that of the cases. The default is their sorted order.
        direction: `"<"` if cases should score higher, or `">"`. The default for scores is `"auto"`, which goes by
            the medians. A fit's curve is never flipped, so its area can be under 0.5.
        quiet: Do not warn when `"auto"` flips the curve.
        weights: For a fit, the new rows' weights, as in `deviance`. A weighted or grouped row counts as so many trials.

    Returns:
        The curve, with `auc` and pROC's `thresholds`.

    Examples:
        >>> round(roc(fit).auc, 3)
        0.686
        >>> round(roc(births.low, births.lwt, direction=">").auc, 3)
        0.613
    """
    if is_fit(fit):
        given = {"response": response, "predictor": predictor, "data": data, "levels": levels}
        refuse_idle("on the curve of a fit", **{name: value is not None for name, value in given.items()})
        refuse_idle("on the curve of a fit, which is never flipped", direction=direction not in (None, "<"))
        return curve_of_predictions(model_of(fit), _binary(fit, newdata, "An ROC curve", weights))
    refuse_idle("without a fit", weights=weights is not None)
    values = [value for value in (fit, response, newdata, predictor, data) if value is not None]
    if len(values) != 2 or (data is not None and not isinstance(fit, str)):
        raise ArgumentError("Write roc(fit), roc(fit, newdata), roc(outcomes, scores) or roc('y ~ score', data).")
    outcomes, scores = values[::-1] if fit is not None and response is not None else values
    return curve_of_values(vectors_in(outcomes, scores), levels, direction or "auto", quiet)


@public
def auc(curve: Any = None, newdata: Any = None, **options: Any) -> Area:
    """The area under the ROC curve. In R: `pROC::auc`.

    Args:
        curve: From `roc`. The other arguments, and anything else here, are those of `roc`.

    Returns:
        The chance that a case outranks a control, where a tie counts half.

    Examples:
        >>> auc(births.low, fitted(fit))
        Area under the curve: 0.6855
    """
    return Area(as_curve(curve, newdata, **options).auc)


@public
def coords(curve: Any, x: Any = "all", *, ret: str | Sequence[str] = _COORDS) -> pd.DataFrame:
    """The specificity and sensitivity at some thresholds. In R: `pROC::coords`.

    Args:
        curve: From `roc`, or a binomial fit.
        x: `"best"` for the thresholds with the highest sum of the two (Youden's index), `"all"`, or thresholds.
            A score that equals one counts as a case.
        ret: The columns. The others are `"ppv"`, `"npv"`, `"accuracy"`, `"youden"`, `"tp"`, `"fp"`, `"tn"` and `"fn"`.

    Returns:
        A row for each threshold.

    Examples:
        >>> coords(roc(births.low, births.lwt, direction=">"), "best").round(3).iloc[0].tolist()
        [111.0, 0.785, 0.424]
    """
    curve = as_curve(curve)
    if isinstance(x, str):
        sums = curve.specificities + curve.sensitivities
        chosen = sums >= (sums.max() - _TIED if choose("x", x, ("all", "best")) == "best" else 0)
        columns = [each[chosen] for each in (curve.thresholds, curve.specificities, curve.sensitivities)]
    else:
        if np.isnan(thresholds := as_numbers("x", x).ravel()).any():
            raise ArgumentError("x has a missing threshold. Give numbers, or 'best'.")
        scores, is_case = curve._subjects.scores, curve._subjects.is_case
        turned = thresholds if curve.direction == "<" else -thresholds
        cleared, missed = (np.searchsorted(np.sort(scores[rows]), turned) for rows in (~is_case, is_case))
        columns = [thresholds, cleared / curve.controls, 1 - missed / curve.cases]
    tn, tp = np.rint(columns[1] * curve.controls), np.rint(columns[2] * curve.cases)
    fp, fn = curve.controls - tn, curve.cases - tp
    known = dict(zip(_COORDS, columns, strict=True)) | {"tp": tp, "fp": fp, "tn": tn, "fn": fn}
    with np.errstate(invalid="ignore"):  # at the ends, no row is called a case, or none a control
        known |= {"ppv": tp / (tp + fp), "npv": tn / (tn + fn), "youden": columns[1] + columns[2]}
    known["accuracy"] = (tp + tn) / (curve.cases + curve.controls)
    return PlainTable({name: known[choose("ret", name, known)] for name in np.ravel(ret).tolist()})


def as_curve(curve: Any, newdata: Any = None, **options: Any) -> Roc:
    if not isinstance(curve, Roc):
        return roc(curve, newdata, **options)
    refuse_idle("on a curve that is already made", newdata=newdata is not None, **dict.fromkeys(options, True))
    return curve


def calibration_groups(y: Array, mu: Array, groups: int) -> pd.DataFrame:
    """Observed and expected failures and successes, between quantiles of the fitted probability."""
    breaks = np.unique(quantiles_of(mu, np.minimum(np.arange(groups + 1) * (1 / groups), 1)))
    breaks = np.repeat(breaks, 2) if len(breaks) == 1 else breaks
    group = np.maximum(np.searchsorted(breaks, mu) - 1, 0)
    sums = {"y0": 1 - y, "y1": y, "yhat0": 1 - mu, "yhat1": mu}
    table = pd.DataFrame({name: np.bincount(group, values, len(breaks) - 1) for name, values in sums.items()})
    table.index = interval_labels(breaks, is_right=True, includes_end=True, digits=3)
    return table[table.y0 + table.y1 > 0]


@public
def hoslem_test(fit: Any, p: Any = None, g: int = 10) -> Test:
    """The Hosmer-Lemeshow test of calibration. In R: `ResourceSelection::hoslem.test`.

    Args:
        fit: A binomial fit or, as in `hoslem_test(y, p)`, the outcomes.
        p: After outcomes, their probabilities. After a fit, a number here is taken as `g`.
        g: The number of groups. There are fewer where probabilities are tied.

    Returns:
        The test, whose `table` has the counts.

    Examples:
        >>> hoslem_test(fit).df
        8
    """
    p, g = (None, p) if is_fit(fit) and p is not None else (p, g)
    if not isinstance(g, int | np.integer) or g < 3:
        raise ArgumentError(f"g must be a whole number of groups, at least 3, but it is {reprlib.repr(g)}.")
    what = "The Hosmer-Lemeshow test"
    model = model_of(fit) if p is None else judged(fit, p, what)[0]
    check_has_independent_rows("hoslem_test", model)
    check_has_no_groups("hoslem_test", model, "testUniformity, or calibration with new rows")
    y, mu = single_trials(_binary(Result(model), None, what, remedy="Use calibration(fit)."))[:2]
    table = calibration_groups(y, mu, min(g, len(y)))
    if len(table) < 3:
        raise DataError(f"The fitted probabilities fall into only {len(table)} groups, and the test needs 3.")
    observed, expected = table[["y0", "y1"]].to_numpy(), table[["yhat0", "yhat1"]].to_numpy()
    statistic, df = float(np.sum((observed - expected) ** 2 / np.where(expected > 0, expected, 1))), len(table) - 2
    p_value = float(special.chdtrc(df, statistic))
    method = "Hosmer and Lemeshow goodness of fit (GOF) test"
    heading = test_heading(method, model.formula if p is None else "y, p", ("X-squared", statistic), df, p_value)
    return Test(statistic, df, p_value, table, [heading + "\n"])
