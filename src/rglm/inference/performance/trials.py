"""Binary outcomes beside their probabilities, where a weighted or grouped row counts as so many trials."""

from __future__ import annotations

from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.errors import ArgumentError, LimitError
from rglm.families.distributions import is_whole
from rglm.inference.performance.outcomes import Outcomes, Predicted, predicted
from rglm.inference.prediction.predict import check_classifies
from rglm.model.result import Result, model_of

_MOST_TRIALS = 20_000_000
_ONCE_EACH = "To count each 0/1 row once, give the rows as newdata, with weights=1."


def binary_rows(fit: Result, newdata: Any, what: str, weights: Any = None, remedy: str = _ONCE_EACH) -> Predicted:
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


def single_trials(rows: Predicted) -> tuple[Array, Array, Array, Array | None]:
    """Each trial's outcome and prediction, each row's number of trials and, if any has several, their places in it."""
    successes, mu, trials = rows.collect(lambda outcomes: (outcomes.y, outcomes.mu, outcomes.weights))
    if (total := trials.sum()) == len(trials):
        return successes, mu, trials, None
    if total > _MOST_TRIALS:
        raise LimitError(f"{rows.what} takes up to {_MOST_TRIALS:,} grouped trials, and these rows have {total:,.0f}.")
    trials = trials.astype(np.intp)
    places = np.arange(trials.sum()) - (np.cumsum(trials) - trials).repeat(trials)
    return 1.0 * (places < successes.repeat(trials)), mu.repeat(trials), trials, places
