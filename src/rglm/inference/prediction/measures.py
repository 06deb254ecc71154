"""`predict` for a model with several linear predictors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import refuse_idle
from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.errors import ArgumentError, LimitError, as_numbers, choose
from rglm.model.model import Model
from rglm.sources.memory import MemorySource
from rglm.sources.opening import RowSource, per_row

_MOST_COUNTS = 10_000


def predict_measure(
    model: Model, source: RowSource, is_new: bool, type: str | None, at: Any, padded: bool = True
) -> Any:
    family: Any = model.family
    coefficients, others = model.coefficients, ["class"] if family.classes else ["prob"] * family.is_discrete
    kind = choose("type", type or model.conventions.predictions, [*others, *model.measures])
    refuse_idle("without type='prob'", at=at is not None and kind != "prob")

    def each_row(function: Callable[[Array], Array], labels: Any, rows: RowSource = source) -> Any:
        def of_block(block: Block) -> Array:
            return function(coefficients.etas(block, is_new))

        return per_row(rows, of_block, labels, padded)

    if kind == "class":
        outcomes, is_ordered = list(model.design.outcomes), family.classes == "ordinal"

        def likeliest(part: MemorySource) -> pd.Series:
            codes = each_row(lambda eta: family.mean(eta).argmax(axis=0) + 0 * eta.sum(axis=0), None, part)
            return pd.Series(pd.Categorical.from_codes(codes.fillna(-1).astype(int), outcomes, is_ordered), codes.index)

        return source.tabulate(likeliest)
    if kind == "prob":
        counts = _counts(at, model)
        return each_row(
            lambda eta: np.exp([family.log_density(np.full(eta.shape[1], 1.0 * k), eta) for k in counts]), counts
        )
    measure = model.measures[kind]
    if family.classes and kind == "probs" and len(model.equations) == 1:  # as in R, two classes give one column
        return each_row(lambda eta: measure.value(eta, 1), None)
    return each_row(measure.values, measure.labels)


def _counts(at: Any, model: Any) -> list[int]:
    counts = np.arange(min(model.largest_response, _MOST_COUNTS) + 1) if at is None else np.ravel(as_numbers("at", at))
    if len(counts) > _MOST_COUNTS:
        raise LimitError(f"There would be over {_MOST_COUNTS:,} columns. Choose some counts with at=.")
    if not (len(counts) and (counts >= 0).all() and (counts % 1 == 0).all()):
        raise ArgumentError(f"at must be counts, such as range(5), but it is {at!r}.")
    return counts.astype(int).tolist()
