"""How well scores sort binary outcomes: `roc`, `auc` and `coords`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public, refuse_idle
from rglm.errors import ArgumentError, as_numbers, choose
from rglm.inference.performance.roc_curve import Area, Roc, curve_of_predictions, curve_of_values, vectors_in
from rglm.inference.performance.trials import binary_rows
from rglm.model.result import is_fit, model_of
from rglm.printing.tables import PlainTable

_TIED = 1e-14  # two sums of shares that are equal can round this far apart
_COORDS = ("threshold", "specificity", "sensitivity")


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
        return curve_of_predictions(model_of(fit), binary_rows(fit, newdata, "An ROC curve", weights))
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
