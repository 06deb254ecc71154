"""The odds ratio of a 2 by 2 table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from rglm.arguments import public
from rglm.errors import DataError, as_numbers
from rglm.inference.wald import wald_limits
from rglm.model.result import Result
from rglm.printing.numbers import format_number


@dataclass(frozen=True, repr=False)
class OddsRatio:
    """An odds ratio's `estimate`, the standard error of its log (`log_se`), `conf_low` and `conf_high`."""

    estimate: float
    log_se: float
    conf_low: float
    conf_high: float
    level: float

    def __repr__(self) -> str:
        estimate, low, high = map(format_number, (self.estimate, self.conf_low, self.conf_high))
        return f"Odds ratio {estimate}, with Woolf's {100 * self.level:g}% interval {low} to {high}"


@public
def odds_ratio(table: Any, level: float = 0.95) -> OddsRatio:
    """The odds ratio of a 2 by 2 table, with Woolf's interval. In R: `epitools::oddsratio.wald`.

    Args:
        table: The counts `[[a, b], [c, d]]`.
        level: The interval's coverage.

    Returns:
        The `estimate` ad/bc, with `log_se`, `conf_low` and `conf_high`.

    Examples:
        >>> odds_ratio([[86, 29], [44, 30]])
        Odds ratio 2.021944, with Woolf's 95% interval 1.08066 to 3.783112
    """
    if isinstance(table, Result):
        raise DataError("odds_ratio takes a table of counts. For a fit, use tidy(fit, exponentiate=True).")
    counts = as_numbers("The table", table)
    if counts.shape != (2, 2):
        raise DataError(f"The table must be 2 by 2, without margins, but its shape is {counts.shape}.")
    if not ((counts > 0) & np.isfinite(counts)).all():
        raise DataError(
            f"Woolf's method needs four positive counts, but they are {counts.ravel().tolist()}. "
            "With an empty cell, add 0.5 to every count or fit with method='firth'."
        )
    (a, b), (c, d) = counts.tolist()
    estimate, error = a * d / (b * c), np.sqrt(np.sum(1 / counts))
    low, high = np.exp(wald_limits(np.log([estimate]), np.array([error]), level)[0]).tolist()
    return OddsRatio(estimate, float(error), low, high, level)
