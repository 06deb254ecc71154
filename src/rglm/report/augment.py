"""broom's table with a row for each row of the data."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public, refuse_idle
from rglm.arrays import Array
from rglm.data.table import Table, as_table
from rglm.design.design import Design
from rglm.design.model_frame import Rows
from rglm.errors import ArgumentError, DataError, choose
from rglm.inference.checks.influence import Influence
from rglm.inference.frames import variables_of
from rglm.inference.prediction.errors import PredictionErrors
from rglm.inference.prediction.measures import predict_measure
from rglm.inference.prediction.predict import predict
from rglm.model.fit import Fit
from rglm.model.model import Model
from rglm.model.protocols import Residuals
from rglm.model.result import Result, fit_of, model_of
from rglm.model.rows import RowValues
from rglm.rlang.values import differing_rows
from rglm.sources.memory import MemorySource
from rglm.sources.opening import HIDDEN, RowSource, is_dask, per_row


@public
def augment(
    fit: Result,
    data: Any = None,
    newdata: Any = None,
    type_predict: str | None = None,
    type_residuals: str | None = None,
    se_fit: bool = False,
    *,
    interval: str | None = None,
    conf_level: float = 0.95,
) -> pd.DataFrame:
    """The model's variables, with each row's prediction and diagnostics. In R: `broom::augment`.

    Args:
        fit: A fitted model.
        data: The frame that was fitted, to have all its columns in place of the model's variables.
        newdata: Other rows, which get only predictions.
        type_predict: `"link"`, the default, or `"response"`. With several linear predictors, any type of `predict`.
        type_residuals: `"deviance"`, `"pearson"` or `"response"`. The default is that of `residuals`.
        se_fit: Add `.se.fit`.
        interval: `"confidence"` or `"prediction"`, to add `.lower` and `.upper`.
        conf_level: Their coverage.

    Returns:
        The rows with `.fitted`, `.resid`, `.hat`, `.sigma`, `.cooksd` and `.std.resid`. With absorbed effects they
        have only the first two, and with several linear predictors only `.fitted`, or one for each class.

    Examples:
        >>> augment(fit, type_predict="response")[[".fitted", ".hat"]].head(1).round(3)
           .fitted   .hat
        0    0.226  0.046
    """
    has_several = bool(model_of(fit).measures)
    scale: Any = type_predict if has_several else choose("type_predict", type_predict or "link", ("link", "response"))
    if data is not None and newdata is not None:
        raise ArgumentError("Give data for the rows that were fitted, or newdata for others, but not both.")
    if newdata is not None:
        refuse_idle("with newdata, which get no residuals", type_residuals=type_residuals is not None)
        added = _predictions(fit, newdata, scale, se_fit, interval, conf_level)
        if is_dask(newdata):
            return newdata.assign(**added)
        return as_table(newdata, recycles=True).to_pandas().assign(**{k: v.array for k, v in added.items()})

    if has_several:
        idle = {"type_residuals": type_residuals is not None, "se_fit": se_fit, "conf_level": conf_level != 0.95}
        refuse_idle("with several linear predictors", **idle, interval=interval not in (None, "none"))
        joint = fit_of(fit, "augment", Fit, "newdata=")
        return _beside(
            joint, data, lambda part: pd.DataFrame(_fitted(predict_measure(joint, part, False, scale, None)))
        )

    model = fit_of(fit, "augment", Residuals, "newdata=")
    kind = choose("type_residuals", type_residuals or model.conventions.residuals, ("deviance", "pearson", "response"))
    influence, values_of, has_influence = Influence.of(model), model.row_values, model.has_cheap_leverages
    names = [".fitted", ".resid", *([".hat", ".sigma", ".cooksd", ".std.resid"] if has_influence else [])]

    def measures(rows: RowValues) -> Array:
        own = rows.eta if scale == "link" else rows.mu, getattr(rows, f"{kind}_residual")
        if not has_influence:
            return np.array(own)
        standardised = influence.standardised(rows, "pearson" if kind == "response" else kind)
        return np.array([*own, rows.leverage, influence.sigma(rows), influence.cook(rows), standardised])

    def added_to(part: MemorySource) -> pd.DataFrame:
        right = per_row(part, lambda block: measures(values_of(block)), names)
        return pd.concat([extras(part), right[names[1:]]], axis=1) if extras else right

    extras = _own_predictions(model, scale, se_fit, interval, conf_level)
    return _beside(model, data, added_to)


def _beside(model: Fit, data: Any, added_to: Callable[[MemorySource], pd.DataFrame]) -> pd.DataFrame:
    (source, given), wants_data = _with_data(model, data), data is not None

    def of_part(part: MemorySource) -> pd.DataFrame:
        rows, right = part.rows, added_to(part)
        table = rows.table if given is None else given
        left = table.to_pandas() if wants_data else variables_of(model.design, part)
        left = left.drop(columns=list(HIDDEN), errors="ignore") if wants_data else left
        left = left if rows.shown is None else left.iloc[rows.shown]
        if table.omission and rows.shown is not rows.kept:  # those rows only stand in for what a pickle left out
            left = left.mask(np.broadcast_to(np.isnan(rows.pad(np.zeros(len(rows))))[:, None], left.shape))
        return pd.concat([left.drop(columns=right.columns, errors="ignore"), right.set_axis(left.index)], axis=1)

    return source.tabulate(of_part, None if wants_data else ())


def _fitted(values: Any) -> dict[str, Any]:
    return {".fitted": values} if values.ndim == 1 else {f".fitted.{label}": values[label] for label in values.columns}


def _predictions(
    fit: Result, newdata: Any, scale: str, se_fit: bool, interval: str | None, level: float
) -> dict[str, Any]:
    result = predict(fit, newdata, scale, se_fit, interval, level)
    values, errors = (result.fit, {".se.fit": result.se_fit}) if se_fit else (result, {})
    if interval in (None, "none"):
        return _fitted(values) | errors
    return {".fitted": values["fit"], ".lower": values["lwr"], ".upper": values["upr"]} | errors


def _own_predictions(
    model: Model, scale: str, se_fit: bool, interval: str | None, level: float
) -> Callable[[MemorySource], pd.DataFrame] | None:
    """The columns up to `.se.fit`, if more than `.fitted` is wanted."""
    has_interval = interval not in (None, "none")
    refuse_idle("without an interval", conf_level=level != 0.95 and not has_interval)
    if not (se_fit or has_interval):
        return None
    errors_of = PredictionErrors.of(model, model.coefficients, scale == "response", interval, level)
    names = [".fitted", *[".lower", ".upper"] * has_interval, ".se.fit"]
    eta_of = partial(model.coefficients.eta, is_new=False)

    def of_part(part: MemorySource) -> pd.DataFrame:
        table = per_row(part, lambda block: errors_of(block, eta_of(block)), names)
        return table if se_fit else table[names[:-1]]

    return of_part


def _with_data(fit: Fit, data: Any) -> tuple[RowSource, Table | None]:
    """The source to go over, and for a fit in memory the table whose columns go beside the results."""
    source = fit.source
    if data is None:
        return source, None
    if is_dask(data) != source.is_lazy:
        raise _other_rows("only one of the two is a Dask frame")
    if isinstance(source, MemorySource):
        _check_same_rows(fit.design, source.rows, given := as_table(data))
        return source, given
    source.data.check()
    try:
        source = source.over(data)
        source.data.check()
    except DataError as error:
        raise _other_rows("its rows or columns differ") from error
    return source, None


def _check_same_rows(design: Design, rows: Rows, given: Table) -> None:
    """Labels alone prove nothing, since a frame that was sorted is often numbered again from 0."""
    own = rows.table
    if len(given) != len(own) or not Rows(given, rows.kept).index(padded=False).equals(rows.index(padded=False)):
        raise _other_rows("its index differs")
    used = [name for name in own.names if name in design.recipe.bindings.columns]
    if absent := [name for name in used if name not in given]:
        raise _other_rows(f"it has no column '{absent[0]}'")
    # Rows that agree in the model's columns have the same results, unless values came from outside the frame.
    for name in [name for name in own.names if name in given] if own.extras else used:
        try:
            differs = rows.of(differing_rows(own.column(name), given.column(name)))
        except DataError:
            if name in used:
                raise
            continue
        if differs.any():
            raise _other_rows(f"'{name}' differs in {rows.label(int(differs.argmax()))}")


def _other_rows(reason: str) -> ArgumentError:
    return ArgumentError(
        f"data must be the frame that was fitted, with its rows in the same order, but {reason}. "
        "Give that frame, or use newdata for other rows."
    )
