"""How well predicted rates sort the exposure, from the lowest risk to the highest.

The Gini index is of the ordered Lorenz curve of Frees, Meyers and Cummings (2011), JASA 106, 1085.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.arrays import Array
from rglm.errors import DataError, check_number
from rglm.inference.performance.outcomes import judged, starts_of_ties
from rglm.inference.performance.vectors import for_kept_rows
from rglm.printing.layout import Cells, matrix_cells
from rglm.printing.numbers import format_number
from rglm.printing.tables import Printed
from rglm.rlang.blame import blaming
from rglm.rlang.values import numbers
from rglm.threads import numerics

_ROUNDING = 1e-12  # dividing by the exposure leaves less than this between rates that are equal


@dataclass(frozen=True, eq=False, repr=False)
class Lift(Printed):
    """The `gini` index, a `table` of groups, and the Lorenz curve's `exposure_shares` and `response_shares`."""

    gini: float
    table: pd.DataFrame
    exposure_shares: Array
    response_shares: Array

    def _parts(self) -> Sequence[str | Cells]:
        return [matrix_cells(self.table, 4), f"\nGini index: {format_number(self.gini, 4)}"]


@public
def lift(
    fit: Any, newdata: Any = None, g: int = 10, *, exposure: Any = None, weights: Any = None, offset: Any = None
) -> Lift:
    """Observed and predicted rates in groups of equal exposure, and the Gini index. In R: like `cplm::gini`.

    Args:
        fit: A fit to counts, amounts or proportions or, as in `lift(y, p)`, the responses.
        newdata: Other rows, with their response. After responses, their predicted means.
        g: The number of groups. There are fewer where predictions are tied.
        exposure: For a response that is a total, its exposure, as an R expression or as values. The default is
            `exp(offset)` under a log link, and otherwise 1. Weights multiply it.
        weights: The new rows' weights, as in `deviance`.
        offset: The new rows' offset, if the fit's was given as values.

    Returns:
        `gini`, and a `table` of each group's `exposure`, its `predicted` and `observed` rates, and its `lift`,
        which is the observed rate over that of all the rows.

    Examples:
        >>> round(lift(counts).gini, 3)
        0.16
    """
    check_number("g", g, least=1)
    rows = judged(fit, newdata, "Lift", weights, offset)[1]
    y, row_weights, mu, exposures = rows.collect(
        lambda each: (each.y, each.weights, each.mu, np.exp(each.log_exposure))
    )
    if exposure is not None:
        with blaming("exposure"):
            exposures = numbers(for_kept_rows(exposure, rows.counted, "exposure"))
    is_idle = (exposures == 0) & (y == 0)
    if not (is_valid := ((exposures > 0) & np.isfinite(exposures) | is_idle) & (y >= 0)).all():
        row = int(is_valid.argmin())
        raise DataError(
            f"Lift needs a positive exposure and a response of 0 or more, but {rows.counted.label(row)} has "
            f"{exposures[row]:g} and {y[row]:g}. Correct or drop such rows."
        )
    if not y.any():
        raise DataError("Lift needs a positive response in some row that has weight, and there is none.")
    with numerics():
        totals = np.array([exposures, mu, y]) * row_weights
        totals = by_predicted_rate(totals[:, ~is_idle] if is_idle.any() else totals)
    exposure_shares, response_shares = (np.append(0, np.cumsum(sums / sums.sum())) for sums in totals[::2])
    exposed, expected, observed = in_equal_groups(totals, g)
    table = {"exposure": exposed, "predicted": expected / exposed, "observed": observed / exposed}
    table["lift"] = table["observed"] * exposed.sum() / observed.sum()
    gini = float(1 - 2 * np.trapezoid(response_shares, exposure_shares))
    return Lift(gini, pd.DataFrame(table, pd.RangeIndex(1, len(exposed) + 1)), exposure_shares, response_shares)


def by_predicted_rate(totals: Array) -> Array:
    """Sum the exposures, the predictions and any other totals, for each predicted rate in rising order."""
    rates = totals[1] / totals[0]
    order = np.argsort(rates)
    starts, totals = starts_of_ties(rates[order], _ROUNDING), totals.take(order, axis=1)
    return totals if len(starts) == len(order) else np.add.reduceat(totals, starts, axis=1)


def in_equal_groups(totals: Array, groups: int) -> Array:
    """Sum those again, in groups of about equal exposure. Rows with one rate stay together."""
    exposures = totals[0]
    group = np.floor((np.cumsum(exposures) - exposures / 2) * (groups / exposures.sum()))
    return np.add.reduceat(totals, starts_of_ties(np.minimum(group, groups - 1), 0), axis=1)
