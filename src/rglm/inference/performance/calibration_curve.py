"""Observed against predicted rates: in groups, and along a spline."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.errors import ConvergenceError, DataError, warn
from rglm.families.family import Family
from rglm.inference.performance.calibration import on_usual_scale, plain_block, regression, scored_rows
from rglm.inference.performance.lift import by_predicted_rate, in_equal_groups
from rglm.inference.performance.outcomes import Outcomes, Predicted, valid_means
from rglm.inference.prediction.errors import PredictionErrors
from rglm.inference.wald import critical_value
from rglm.loading import special
from rglm.model.model import Model
from rglm.rlang.functions.splines import ns
from rglm.rlang.state import Learner, State
from rglm.threads import numerics

_TAILS = np.array([[0.025], [0.975]])
_KNOTS = (0.05, 0.35, 0.65, 0.95)  # as quantiles, from Harrell (2015), Regression Modeling Strategies, 2.4.6
_FEWEST_FOR_CURVE = 10  # distinct predictions
_UNSHOWN = 0.005  # of the exposure at each end, so that one wild prediction does not set the scale
_LEAST_WIDTH = 1e-6  # of the histogram, beside its place, should the predictions be equal
_COLUMNS = ["predicted", "observed", "low", "high"]


class Spread(NamedTuple):
    """Histograms of the predictions."""

    edges: Array
    counts: dict[str, Array]


def calibration_curve(model: Model, rows: Predicted, groups: int) -> tuple[pd.DataFrame, pd.DataFrame | None, Spread]:
    """The groups, and any curve, have each prediction with the observed rate and its 95% limits."""
    family, dispersion = model.family, model.coefficients.dispersion

    def totals_of(outcomes: Outcomes) -> Array:
        mu = valid_means(family, outcomes.mu, rows.what)
        exposure, is_finite = np.exp(outcomes.log_exposure), np.isfinite(outcomes.eta)
        return outcomes.weights * np.array([exposure, mu, outcomes.y, dispersion * family.variance(mu), is_finite])

    totals = rows.collect(totals_of)
    if not totals[0].any():
        raise DataError(f"{rows.what} needs a row that has some weight and exposure, and there is none.")
    with numerics():
        totals = by_predicted_rate(totals if totals[0].all() else totals[:, totals[0] > 0])
        exposures, rates, observed = totals[0], totals[1] / totals[0], totals[2]
        ends = _quantiles(rates, exposures, [_UNSHOWN, 1 - _UNSHOWN])
        parts = {"Events": observed, "Others": exposures - observed} if family.is_proportion else {"Spread": exposures}
        margin = _LEAST_WIDTH * (np.abs(ends).max() or 1)
        edges = np.linspace(ends[0] - margin, ends[1] + margin, 61)
        spread = Spread(edges, {name: np.histogram(rates, edges, weights=each)[0] for name, each in parts.items()})
        curve = _smooth(family, rows, rates[totals[4] > 0], exposures[totals[4] > 0])
        return _with_limits(family, dispersion, *in_equal_groups(totals[:4], groups)), curve, spread


def _quantiles(ordered: Array, weights: Array, shares: Sequence[float]) -> Array:
    return ordered[np.searchsorted(np.cumsum(weights), np.multiply(shares, weights.sum()))]


def _with_limits(family: Family, dispersion: float, *totals: Array) -> pd.DataFrame:
    """Jeffreys' intervals, for as many trials or counts as have the variance that the model gives the group."""
    exposure, expected, observed, variance = totals
    if family.is_proportion:
        limits = special.betaincinv(observed / dispersion + 0.5, (exposure - observed) / dispersion + 0.5, _TAILS)
    elif family.mu_range[0] == 0:
        unit = variance / expected
        limits = special.gammaincinv(observed / unit + 0.5, _TAILS) * unit / exposure
    else:
        limits = (observed + special.ndtri(_TAILS) * np.sqrt(variance)) / exposure
    rate = observed / exposure
    columns = expected / exposure, rate, np.minimum(limits[0], rate), np.maximum(limits[1], rate)
    return pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True)))


def _smooth(own_family: Family, rows: Predicted, rates: Array, exposures: Array) -> pd.DataFrame | None:
    """The response on a natural spline of the prediction. Where the predictions are few, the groups say it all."""
    family = on_usual_scale(own_family)
    is_inside = np.isfinite(family.linkfun(rates))
    if np.count_nonzero(is_inside) < _FEWEST_FOR_CURVE:
        return None
    quantiles = _quantiles(rates[is_inside], exposures[is_inside], [_UNSHOWN, *_KNOTS, 1 - _UNSHOWN])
    knots, grid = np.unique(family.linkfun(quantiles[1:-1])), np.linspace(quantiles[0], quantiles[-1], 200)
    if len(knots) < 2:
        return None

    def splined(block: Block) -> Block:
        basis = ns(block.dense[1], knots=knots[1:-1], Boundary_knots=knots[[0, -1]], learn=Learner(State(), ()))
        return replace(plain_block(basis.columns, block.y, block.weights, block.offset), start=block.start)

    try:
        spline = regression(scored_rows(rows, own_family).map(splined), family, len(knots))
    except ConvergenceError:
        spline = None
    if spline is None or spline.is_separated or spline.is_nearly_separated:
        warn("There is no smooth curve, since the responses are too few or too well parted to give a finite one.")
        return None
    along = splined(plain_block([family.linkfun(grid)], grid))
    band = PredictionErrors(family, spline, True, critical_value(0.95, spline.df))(along, spline.eta(along))
    return pd.DataFrame(dict(zip(_COLUMNS, [grid, *band[:3]], strict=True)))
