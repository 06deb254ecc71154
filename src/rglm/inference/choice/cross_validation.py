"""Prediction error by cross-validation.

Davison and Hinkley (1997), "Bootstrap methods and their application", whose equation 6.48 is the adjustment.
"""

from __future__ import annotations

import math
import textwrap
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.arrays import Array
from rglm.caller import user_names
from rglm.design.bindings import language_name
from rglm.design.design import Design
from rglm.errors import ArgumentError, ConvergenceError, DataError, LimitError, RglmError, check_number, quietly, warn
from rglm.inference.choice.resamples import (
    LOST_LEVEL,
    NOT_CONVERGED,
    SEPARATED,
    Resampler,
    failure_notes,
    is_separated,
    warn_of_frequencies,
)
from rglm.inference.updating import refitted
from rglm.model.fit import Fit
from rglm.model.protocols import Refitting
from rglm.model.result import Result, fit_of, model_of
from rglm.printing.layout import Cells
from rglm.printing.numbers import format_numbers
from rglm.printing.tables import Printed
from rglm.progress import progress
from rglm.rlang.syntax import Call, ungrouped
from rglm.seeds import Seed, generator_of
from rglm.sources.memory import MemorySource
from rglm.sources.opening import is_dask

Cost = Callable[[Array, Array], float]
_MOST_WORK = 10**10  # folds times rows
_SAME_FIT = 1e-6  # the share by which two deviances of the same rows may differ
_ONLY_LABELS = ("levels", "has missing", "behaviour", "checksum")  # facts that do not move a row's values
_CHANGES_OF_BASIS = ("poly", "scale", "center", "standardize")
_CONSEQUENCES = {
    SEPARATED: "were separated, and predict with the limit of their fit.",
    LOST_LEVEL: "lacked a level or a range of values, and the rows that they could not predict are left out.",
    NOT_CONVERGED: "did not converge, and are left out.",
}


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Printed):
    """`delta` is the raw and the adjusted error. `folds` and the held-out `predictions` have a value for each row."""

    K: int
    delta: Array
    folds: pd.Series
    predictions: pd.Series
    failures: dict[str, int]

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    @property
    def _notes(self) -> list[str]:
        notes = failure_notes(self.failures, f"{self.K} folds", _CONSEQUENCES)
        predicted, rows = self.predictions.count(), self.folds.count()
        return notes + [f"The error is that of {predicted} of the {rows} rows."] * bool(predicted < rows)

    def _parts(self) -> Sequence[str | Cells]:
        return [
            f"$K\n[1] {self.K}\n\n$delta\n[1] {' '.join(format_numbers(self.delta))}\n",
            *map(textwrap.fill, self._notes),
        ]


@public
def cv_glm(
    data: Any, fit: Result, cost: Cost | None = None, K: int | None = None, seed: Seed = None
) -> CrossValidation:
    """Estimate the error of prediction by leaving out each fold of rows in turn. In R: `boot::cv.glm`.

    Args:
        data: The data that were fitted.
        fit: A fitted or saved model.
        cost: A function of two arrays, the responses and their predicted means. The default is the mean squared error.
        K: The number of folds. The default leaves out one row at a time. Folds times rows may not pass 1e10.
        seed: A whole number or a NumPy generator, to make the folds repeatable.

    Returns:
        `delta` holds the error, and the same adjusted for fitting fewer rows. `failures` counts the folds that were
        separated, lost a level or did not converge.

    Examples:
        >>> cv_glm(births, fit).delta.round(4).tolist()
        [0.2067, 0.2067]
    """
    if not (cost is None or callable(cost)):
        raise ArgumentError(f"cost must be a function of the responses and the predictions, but it is {cost!r}.")
    rows = Resampler.of(_fit_to(data, fit), "cv_glm")
    measure = _mean_squared if cost is None else partial(_checked, cost)
    folds, count = _folds(len(rows), K, generator_of(seed)), K or len(rows)
    warn_of_frequencies(rows.fit, "cv_glm")
    trained = partial(_relearning if _learns_from_rows(rows.fit.design) else _on_same_columns, rows)
    y, fitted = rows.source.collect(lambda block: block.y), _means(rows.fit, rows.source)
    y.flags.writeable = False
    predictions, failures, totals = np.full(len(y), np.nan), Counter[str](), np.zeros(2)
    with progress("cv_glm", count) as task:
        apparent = measure(y, fitted.copy())
        for fold in range(count):
            task.advance()
            try:
                model, means = trained(folds != fold)
            except (ConvergenceError, DataError) as error:
                failures[LOST_LEVEL if isinstance(error, DataError) else NOT_CONVERGED] += 1
                continue
            is_known = ~np.isnan(means)
            known, held = (slice(None) if is_known.all() else is_known), np.flatnonzero(is_known & (folds == fold))
            failures += {SEPARATED: int(is_separated(model)), LOST_LEVEL: int(not is_known.all())}
            if len(held):
                predictions[held] = means[held]
                error_of_held = measure(y[held], means[held])
                own = apparent if is_known.all() else measure(y[known], fitted[known])
                totals += len(held) * np.array([error_of_held, error_of_held + own - measure(y[known], means[known])])
    if not (predicted := np.count_nonzero(~np.isnan(predictions))):
        raise DataError(f"No fold could predict its rows ({', '.join(failures)}). Use more folds or a smaller model.")
    result = CrossValidation(
        count, totals / predicted, rows.labelled(folds), rows.labelled(predictions), dict(failures)
    )
    if failures:
        warn(" ".join(result._notes))
    return result


def _fit_to(data: Any, result: Result) -> Refitting:
    model = model_of(result)
    if isinstance(model, Fit):
        fit_of(model, "cv_glm", Refitting)
    if data is None or is_dask(data):
        raise ArgumentError("cv_glm needs the data in memory. Of a Dask frame, use a sample and a fit to it.")
    with quietly():
        fit = fit_of(refitted(model, None, user_names(), data=data), "cv_glm", Refitting)
    if fit.nobs != model.nobs or not math.isclose(fit.deviance, model.deviance, rel_tol=_SAME_FIT, abs_tol=1e-12):
        raise ArgumentError(
            f"These are not the data that were fitted: they give {fit.nobs} rows and a deviance of {fit.deviance:.7g}, "
            f"and the fit has {model.nobs} and {model.deviance:.7g}. Use update(fit, data=...) first."
        )
    return fit


def _folds(rows: int, count: int | None, generator: np.random.Generator) -> Array:
    """Their sizes differ by one row at most."""
    check_number("K", count := rows if count is None else count, 2, rows)
    if count * rows > _MOST_WORK:
        raise LimitError(f"{count:,} folds of {rows:,} rows are past the limit of {_MOST_WORK:.0e} in all. Use K=10.")
    return np.arange(rows) if count == rows else generator.permutation(rows) % count


def _mean_squared(y: Array, means: Array) -> float:
    return float(np.square(y - means).sum() / len(y))


def _checked(cost: Cost, y: Array, means: Array) -> float:
    try:
        value: Any = cost(y, means)
    except (RglmError, ValueError) as error:
        if len(y) > 1:
            raise
        raise ArgumentError(
            f"cost fails on a fold of one row. Give K, such as K=10, for larger folds. It said: {error}"
        ) from error
    if np.size(value) != 1 or np.asarray(value).dtype.kind not in "biuf":
        raise ArgumentError(f"cost must give one number, such as a mean, but it gave {np.size(value)} values.")
    return float(np.asarray(value).item())


def _means(fit: Fit, source: MemorySource) -> Array:
    coefficients, family = fit.coefficients, fit.family
    return source.collect(lambda block: coefficients.mean(family, coefficients.eta(block)))


def _on_same_columns(rows: Resampler, is_training: Array) -> tuple[Fit, Array]:
    """The fit to some rows, and its means for them all."""
    # Off the canonical link the steps converge slowly, and would stop short of forgetting the held-out rows.
    fit = rows.refit(np.flatnonzero(is_training), is_warm=rows.fit.family.is_canonical)
    return fit, _means(fit, rows.source)


def _relearning(rows: Resampler, is_training: Array) -> tuple[Fit, Array]:
    """As in R, the held-out rows have no say in a spline's knots or the like."""
    table, places = rows.source.data, rows.places
    seen = np.delete(np.arange(len(table)), places[~is_training])
    arguments = {**rows.fit.design.recipe.arguments, "subset": np.isin(seen, places), "data": table.take(seen)}
    with quietly():
        fit = fit_of(refitted(rows.fit, None, {}, **arguments), "cv_glm", Refitting)
        encoder = fit.design.encode(rows.table, None, "new", skips_unseen=True)
    return fit, encoder.rows.pad(_means(fit, MemorySource.of(encoder, fit.design.layout, keep=False)))


def _learns_from_rows(design: Design) -> bool:
    """Whether other rows would make another model of the formula, and not only another basis for the same one."""
    recipe, terms = design.recipe, design.terms
    learnt = {key[1] for key in design.facts if key[0] == "expression" and key[-1] not in _ONLY_LABELS}
    margins = [*terms.members, *[frozenset[str]()] * terms.intercept]
    nodes = [*recipe.replayed, *filter(None, [recipe.arguments.get("weights")])]
    for node in nodes:
        call, holders = ungrouped(node), [members for members in terms.members if node.text in members]
        is_basis = isinstance(call, Call) and language_name(call) in _CHANGES_OF_BASIS and bool(holders)
        is_harmless = is_basis and all(members - {node.text} in margins for members in holders)
        if any(part.text in learnt for part in node.walk() if not (is_harmless and part is call)):
            return True
    return False
