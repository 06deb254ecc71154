"""Responses beside their predictions, in the fit's own rows or in new ones. Every measure of prediction starts here."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rglm.arguments import refuse_idle
from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.source import add_each
from rglm.data.columns import is_data, is_scalar
from rglm.data.table import as_table
from rglm.design.model_frame import Rows
from rglm.design.new_weights import own_weights
from rglm.errors import ArgumentError, DataError, DataWarning, warn
from rglm.families.catalogue import binomial, quasipoisson
from rglm.families.distributions import is_whole
from rglm.families.family import Family
from rglm.families.links import LINKS
from rglm.inference.performance.vectors import as_vectors
from rglm.inference.prediction.rows import rows_to_predict
from rglm.model.fit import Fit
from rglm.model.model import Model
from rglm.model.observations import observe
from rglm.model.protocols import Residuals
from rglm.model.result import is_fit, model_of
from rglm.rlang.blame import blaming
from rglm.rlang.functions.summaries import known
from rglm.rlang.levels import OR_PREDICT_NAN
from rglm.rlang.values import numbers
from rglm.solver.solution import Solution
from rglm.solver.totals import without_weightless
from rglm.sources.memory import MemorySource
from rglm.sources.opening import RowSource, is_dask, outline

_EDGE = 1e-10  # a mean on the boundary can round to this far beyond it


class Outcomes(NamedTuple):
    """Of the rows that count. `eta` is infinite where it has no finite estimate, and `mu` is what `predict` gives."""

    y: Array
    weights: Array
    mu: Array
    eta: Array
    log_exposure: Array


class Predicted(NamedTuple):
    """Some rows, and the way from a block of them to its outcomes. `what` is the measure's name, for messages."""

    source: RowSource
    of_block: Callable[[Block], Outcomes]
    what: str

    def sum(self, function: Callable[[Outcomes], Any]) -> Any:
        of_block = self.of_block
        return self.source.reduce(lambda block: function(of_block(block)))

    @property
    def in_memory(self) -> MemorySource:
        if not isinstance(self.source, MemorySource):
            raise ArgumentError(
                f"{self.what} must sort all the rows, which a Dask frame does not allow. Use a sample in memory."
            )
        return self.source

    @property
    def counted(self) -> Rows:
        """Those that `collect` has values for."""
        return self.in_memory.rows_with_weight()

    def collect(self, function: Callable[[Outcomes], Sequence[Array] | Array]) -> Array:
        return self.in_memory.collect(lambda block: np.array(function(self.of_block(block))))


def predicted(model: Model, newdata: Any, what: str, weights: Any = None, offset: Any = None) -> Predicted:
    """Without `weights`, new rows have those that the fit's expression gives them. With 1, each counts once."""
    if newdata is not None:
        newdata = newdata if is_dask(newdata) else as_table(newdata, recycles=True)
        if weights is None and model.conventions.is_design_based:
            raise ArgumentError(
                "A survey fit's weights belong to its design, and do not follow new rows. Give the new rows' "
                "sampling weights as weights=..., or weights=1 to count each row once."
            )
        weights = own_weights(model.design, outline(newdata)) if weights is None else _unless_one(weights)
    try:
        source, eta_of = rows_to_predict(model, newdata, True, offset, weights=weights)
        if newdata is not None:
            _check_rows(source, what)
    except DataError as error:  # no measure has that argument
        error.args = (str(error).replace(OR_PREDICT_NAN, ", or merge the levels"),)
        raise
    family, coefficients = model.family, model.coefficients

    def of_block(block: Block) -> Outcomes:
        block = without_weightless(block)
        eta = eta_of(block)
        if np.isnan(eta).any():
            raise DataError(
                f"{what} needs a prediction for every row, but some depend on an aliased column. "
                "Drop those rows, or the term that is aliased."
            )
        mu = coefficients.mean(family, eta)
        if coefficients.is_separated:
            eta = np.where(coefficients.diverges(block), np.copysign(np.inf, eta), eta)
        log_exposure = block.offset if block.offset is not None and is_rate(family) else np.zeros(len(block))
        return Outcomes(block.y, block.prior_weights, mu, eta, log_exposure)

    return Predicted(source, of_block, what)


def judged(fit: Any, newdata: Any, what: str, weights: Any = None, offset: Any = None) -> tuple[Model, Predicted]:
    """The same for a fit or, as in `(y, p)`, for responses with predictions that came from anywhere."""
    if is_fit(fit) or newdata is None or not is_data(fit):
        return (model := model_of(fit)), predicted(model, newdata, what, weights, offset)
    refuse_idle("on predictions that are given", offset=offset is not None)
    y, p = as_vectors({"y": fit, "p": newdata}).values
    with blaming("p"):
        means = known(numbers(p))
    is_binary = not isinstance(y, np.ndarray) or np.isin(known(y), (0, 1)).all()
    if (means < 0).any() or np.isin(means, (0, 1)).all():
        raise ArgumentError(f"{what} takes the responses first, and then predicted means, none of them negative.")
    family = binomial("identity") if is_binary and means.max() <= 1 else quasipoisson("identity")
    rows = observe("y ~ 0 + offset(p)", {"y": fit, "p": newdata}, family, _unless_one(weights))
    _check_rows(rows.source, what)
    given = Solution(rows.design.layout, np.zeros(0), np.zeros((0, 0)), math.nan)
    return (model := _Given(rows, family, given, judged, {})), predicted(model, None, what)


class _Given(Residuals):
    """A model with no coefficients, whose offset is the prediction."""

    name = "predictions"


def _unless_one(weights: Any) -> Any:
    if isinstance(weights, str | None) or not is_scalar(weights):
        return weights
    if weights != 1:
        raise ArgumentError(f"weights must be an R expression, a value for each row, or 1, but it is {weights!r}.")
    return None


def _check_rows(source: RowSource, what: str) -> None:
    complete, incomplete = source.fold(lambda part: (len(part.rows), len(part.data) - len(part.rows)), add_each)
    if not complete:
        raise DataError(f"{what} needs a new row that has no missing value, and there is none.")
    if incomplete:
        warn(f"{what} leaves out the {incomplete} new rows that have missing values.", DataWarning)


def cases_in(fit: Fit) -> int:
    """The number of rows once a table of frequencies is expanded. Trials and exposures are no frequencies."""
    family = fit.family
    if not family.is_discrete or "weights" not in fit.design.recipe.arguments:
        return fit.nobs
    are_trials = family.is_proportion and not fit.is_binary

    def of_block(block: Block) -> float:
        block = without_weightless(block)
        if block.trials is None and are_trials:
            return len(block)
        repeats = block.prior_weights / (1 if block.trials is None else block.trials)
        return repeats.sum() if is_whole(repeats).all() and (are_trials or is_whole(block.y).all()) else np.nan

    total = fit.source.reduce(of_block)
    return fit.nobs if np.isnan(total) else round(total)


def is_rate(family: Family) -> bool:
    """Whether an offset is the log of an exposure. Otherwise it is just a part of the prediction."""
    return family.link.linkfun is LINKS["log"].linkfun and not family.is_proportion


def valid_means(family: Family, mu: Array, what: str) -> Array:
    """A link such as the identity keeps only the fitted rows within the range."""
    low, high = family.mu_range
    if not (is_valid := (low - _EDGE <= mu) & (mu <= high + _EDGE)).all():
        raise DataError(
            f"{what} needs valid predictions, but one is {mu[~is_valid][0]:.3g}, which the {family.family} family "
            f"does not allow. Drop such rows, or use a link other than {family.link.name}."
        )
    return np.clip(mu, low, high)


def starts_of_ties(ordered: Array, rounding: float) -> Array:
    """Where each run of equal values begins, among some in rising order with so much relative `rounding`."""
    return np.flatnonzero(np.append(True, np.diff(ordered) > rounding * np.abs(ordered[1:])))
