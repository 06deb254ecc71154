"""Whether predictions are as large, and as far apart, as the responses bear out.

The response is regressed on the prediction. Cox (1958), Biometrika 45, 562; Van Calster and others (2019), BMC
Medicine 17, 230.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.layout import Layout
from rglm.blocks.source import Source
from rglm.errors import DataError, DataWarning, SeparationWarning, check_fraction, warn
from rglm.families.family import Family
from rglm.families.links import LINKS, POSITIVE, REAL, UNIT, Link
from rglm.inference.performance.outcomes import Outcomes, Predicted, is_rate, judged, valid_means
from rglm.inference.wald import wald_limits
from rglm.model.coefficients import Coefficients
from rglm.model.result import check_has_independent_rows, is_fit, model_of
from rglm.model.rows import RowValues
from rglm.printing.layout import Cells
from rglm.printing.numbers import format_numbers, percent_labels, zap_small
from rglm.printing.tables import Printed
from rglm.progress import progress
from rglm.solver.control import glm_control
from rglm.solver.solve import solve
from rglm.solver.totals import count
from rglm.threads import numerics

_USUAL_LINKS = {UNIT: "logit", POSITIVE: "log", REAL: "identity"}
_CONTROL = glm_control(1e-11)  # errors come from the last step but one, and that too must be at the maximum
_OWN_ROWS = "These are the rows that were fitted, which flatter the model. To check it, give newdata."


@dataclass(frozen=True, eq=False, repr=False)
class Calibration(Printed):
    """The `brier` score, the `intercept` and the `slope`, and the `table` with their errors and limits."""

    brier: float
    intercept: float
    slope: float
    table: pd.DataFrame
    _heading: str
    _notes: Sequence[str]

    def _parts(self) -> Sequence[str | Cells]:
        rows = [format_numbers(_tidied(row), 4) for row in self.table.to_numpy()]
        cells = Cells(list(self.table.index), dict(zip(self.table.columns, zip(*rows, strict=True), strict=True)))
        return [self._heading, cells, *self._notes]

    @public
    def tidy(self) -> pd.DataFrame:
        """The table with broom's names for its columns."""
        table = self.table.set_axis(["estimate", "std.error", "conf.low", "conf.high"], axis=1)
        return table.rename_axis("term").reset_index()


def _tidied(row: Array) -> list[float]:
    return zap_small(row, 4) if np.isfinite(row).all() else list(row)


@public
def calibration(
    fit: Any, newdata: Any = None, level: float = 0.95, *, weights: Any = None, offset: Any = None
) -> Calibration:
    """The Brier score, and the calibration intercept and slope, with their errors. In R: `rms::val.prob`.

    The intercept is the shift that the predictions need, and should be 0. The slope should be 1, and is less if they
    are too extreme. Both are on the logit scale for probabilities, and on the log scale for counts and amounts.

    Args:
        fit: A fitted model or, as in `calibration(y, p)`, the responses.
        newdata: Other rows, with their response. After responses, their predicted means.
        level: The intervals' coverage.
        weights: The new rows' weights, as in `deviance`.
        offset: The new rows' offset, if the fit's was given as values.

    Returns:
        `brier`, which is the mean squared error of any response, `intercept`, `slope` and their `table`.

    Examples:
        >>> round(calibration(update(fit, data=births[::2]), births[1::2]).slope, 3)
        0.837
    """
    check_fraction("level", level)
    if is_fit(fit):
        check_has_independent_rows("calibration", model_of(fit))
    model, rows = judged(fit, newdata, "Calibration", weights, offset)
    family = on_usual_scale(model.family)
    with numerics(), progress("calibration"):
        scores = scored_rows(rows, model.family)
        shift = regression(scores.map(_with_slope_held, keep=False), family, 1)
        line = regression(scores, family, 2)
        brier, error, used = _brier(rows, family.is_proportion)
    if shift.is_separated or line.is_separated:
        warn("The predictions part the responses perfectly, so calibration has no finite estimate.", SeparationWarning)
    estimates = np.array([brier, shift.values[0], line.values[1]])
    errors = np.array([error, shift.each.errors[0], line.each.errors[1]])
    limits = wald_limits(estimates, errors, level, np.array([math.inf, shift.df or math.nan, line.df or math.nan]))
    limits[0, 0] = np.maximum(limits[0, 0], 0)
    table = pd.DataFrame(
        np.column_stack([estimates, errors, limits]),
        ["Brier score" if family.is_proportion else "Mean squared error", "Intercept", "Slope"],
        ["Estimate", "Std. Error", *percent_labels(level)],
    )
    figures = float(brier), float(shift.values[0]), float(line.values[1])
    heading = f"Calibration in {used} rows, on the {family.link.name} scale\n"
    return Calibration(*figures, table, heading, [f"\n{_OWN_ROWS}"] * (newdata is None))


def _brier(rows: Predicted, is_proportion: bool) -> tuple[float, float, int]:
    """With its standard error and the number of rows. Each trial of a proportion is one of the scores."""

    def sums(outcomes: Outcomes) -> Array:
        y, weights, mu = outcomes[:3]
        if is_proportion:
            scores, shares = np.append((1 - mu) ** 2, mu**2), np.append(weights * y, weights * (1 - y))
        else:
            scores, shares = (y - mu) ** 2, weights
        spreads = shares if is_proportion else shares**2
        return np.array([len(y), shares.sum(), shares @ scores, spreads.sum(), spreads @ scores, spreads @ scores**2])

    used, weight, total, *moments = rows.sum(sums)
    mean, units = total / weight, weight if is_proportion else used
    squares = max(moments[2] - 2 * mean * moments[1] + mean**2 * moments[0], 0)
    return mean, math.sqrt(squares * units / (units - 1)) / weight if units > 1 else math.nan, int(used)


def on_usual_scale(family: Family) -> Family:
    """So that the figures mean the same whatever link made the predictions."""
    name = "log" if is_rate(family) else _USUAL_LINKS.get(family.mu_range)
    return family.with_link(LINKS[name]) if name else family


def scored_rows(rows: Predicted, family: Family) -> Source:
    """Blocks with a constant and the prediction on the usual scale. An exposure stays as their offset."""
    of_block, what, link = rows.of_block, rows.what, on_usual_scale(family).link

    def scored(block: Block) -> Block:
        y, weights, mu, eta, log_exposure = of_block(block)
        if link.linkfun is not family.link.linkfun:
            eta = link.linkfun(valid_means(family, np.where(np.isinf(eta), family.linkinv(eta), mu), what))
        return replace(plain_block([eta - log_exposure], y, weights, log_exposure), start=eta)

    everything = rows.source.map(scored, keep=not rows.source.is_lazy)
    counted, certain, wrong = everything.reduce(lambda block: _count_certain(block, link))
    if counted == certain:
        raise DataError(
            f"{what} needs rows that have some weight and are not predicted with certainty, as separated ones are."
        )
    if wrong:
        warn(
            f"{what} regresses only on uncertain predictions. Of the {certain} made with certainty, {wrong} are wrong.",
            DataWarning,
        )
    return everything.map(_without_certain, keep=False) if certain else everything


def _without_certain(block: Block) -> Block:
    return block.take(np.flatnonzero(np.isfinite(block.dense[1])))


def _count_certain(block: Block, link: Link) -> Array:
    eta = np.asarray(block.start)
    is_certain = np.isinf(eta)
    return np.array([len(block), is_certain.sum(), np.sum(block.y[is_certain] != link.linkinv(eta[is_certain]))])


def plain_block(columns: Iterable[Array], y: Array, weights: Array | None = None, offset: Array | None = None) -> Block:
    """Rows with a constant and some numeric columns."""
    dense, none = np.array([np.ones(len(y)), *columns]), np.empty((0, len(y)))
    return Block(_layout(len(dense)), dense, none.astype(np.int32), none, y, weights, offset)


def _layout(width: int) -> Layout:
    return Layout(width, np.arange(width), (), np.zeros(width))


def _with_slope_held(block: Block) -> Block:
    return replace(block, layout=_layout(1), dense=block.dense[:1], offset=block.start)


def regression(rows: Source, family: Family, width: int) -> Coefficients:
    """Of plain blocks, with Pearson's dispersion where the family's is free."""
    totals, names = count(rows), pd.RangeIndex(width)
    solution = solve(rows, _layout(width), family, totals, _CONTROL)
    if family.dispersion is not None:
        return Coefficients(names, solution, family.dispersion)
    df = totals.rows - solution.rank
    squares = rows.reduce(lambda block: np.sum(RowValues(family, solution, block).pearson_residual ** 2))
    return Coefficients(names, solution, squares / df if df else math.nan, df)
