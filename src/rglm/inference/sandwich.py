"""Robust covariances: the model's own as the bread, and the spread of the rows' scores as the meat.

Zeileis, Köll and Graham (2020), "Various versatile variances", gives the types and their corrections.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.design.clusters import Clusters
from rglm.errors import ArgumentError, LimitError, choose, listing, warn
from rglm.inference.covariance_table import covariance_table
from rglm.model.coefficients import Coefficients
from rglm.model.protocols import RowScores, Scores
from rglm.model.result import Result, check_has_no_groups, fit_of
from rglm.sources.memory import MemorySource
from rglm.sources.opening import outline
from rglm.threads import numerics

# The power of 1 - h that divides each squared score, from h over its mean and the largest of those ratios.
_LEVERAGE_POWERS: dict[str, Callable[[Array, float], Array | float]] = {
    "HC2": lambda ratio, largest: 1,
    "HC3": lambda ratio, largest: 2,
    "HC4": lambda ratio, largest: np.minimum(4, ratio),
    "HC4m": lambda ratio, largest: np.minimum(1, ratio) + np.minimum(1.5, ratio),
    "HC5": lambda ratio, largest: np.minimum(ratio, max(4, 0.7 * largest)) / 2,
}
ROBUST_TYPES = ("HC0", "HC1", *_LEVERAGE_POWERS, "HC", "const")
_MOST_LEVERAGE_ENTRIES = 10**7  # clusters times coefficients squared, for the types that correct for leverage
ClusterSums = tuple[Array, Array]  # each cluster's key, and a row of sums


@public
def vcovHC(fit: Result, type: str = "HC3") -> pd.DataFrame:
    """A covariance that is robust to a wrong variance function. In R: `sandwich::vcovHC`.

    Args:
        fit: A fitted model.
        type: `"HC0"` to `"HC5"`, `"HC4m"` or `"const"`.

    Returns:
        The matrix, without aliased coefficients.

    Examples:
        >>> vcovHC(fit, "HC0").loc["smoke", "smoke"].round(4)
        0.1352
    """
    return covariance_table(robust(fit, type))


@public
def vcovCL(fit: Result, cluster: Any, type: str | None = None, cadjust: bool = True) -> pd.DataFrame:
    """A covariance that allows for any dependence within clusters. In R: `sandwich::vcovCL`.

    Args:
        fit: A fitted model.
        cluster: A column's name, `"~ firm + year"` or a list of names for several ways, or values for each row of
            the data or for each row used.
        type: `"HC0"`, `"HC1"` to multiply by (n - 1)/(n - p), or `"HC2"` or `"HC3"` to correct for each cluster's
            leverage. As in R, the default is `"HC1"` for `lm` and otherwise `"HC0"`.
        cadjust: Multiply by G/(G - 1), for G clusters.

    Returns:
        The matrix, without aliased coefficients.

    Examples:
        >>> vcovCL(fit, "age").loc["smoke", "smoke"].round(4)
        0.0849
    """
    return covariance_table(clustered(fit, cluster, type, cadjust))


def _with_scores(result: Result) -> Scores:
    fit = fit_of(result, "A robust covariance", Scores)
    check_has_residual_df(fit.df_residual)
    return fit


def check_has_residual_df(df: int) -> None:
    if df < 1:
        raise ArgumentError("The fit has no residual degrees of freedom, so its scores say nothing of the variance.")


def _offered(fit: Scores, kind: str) -> str:
    if kind not in (fit.conventions.robust_types or ROBUST_TYPES):
        raise ArgumentError(f"{kind} needs one linear predictor, and {fit.name} has several. Use 'HC0' or 'HC1'.")
    return kind


def robust(result: Result, type: str) -> Coefficients:
    fit = _with_scores(result)
    kind = _offered(fit, choose("type", type, ROBUST_TYPES))
    coefficients, within = fit.coefficients, fit.within
    meat = meat_of(fit, kind, lambda block: coefficients.for_meat(within(block)))
    return coefficients.with_meat(meat * (fit.nobs / fit.df_residual if kind == "HC1" else 1))


def meat_of(fit: Scores, kind: str, columns: Callable[[Block], Block]) -> Array:
    scores_of, power, largest, constant = fit.row_scores, _LEVERAGE_POWERS.get(kind), 0.0, None
    mean_leverage = fit.rank / fit.nobs if power else 0.0
    if kind == "HC5":
        largest = fit.source.reduce(lambda block: np.nanmax(scores_of(block).leverage, initial=0), max)
    if kind == "const":
        constant = fit.source.reduce(lambda block: np.sum(scores_of(block).score ** 2)) / fit.df_residual

    def meat(block: Block) -> Any:
        rows = scores_of(block)
        spread = rows.score**2 if constant is None else constant * (block.prior_weights > 0)
        if power:
            leverage = np.nan_to_num(rows.leverage)
            if leverage.max(initial=0) == 1:
                raise ArgumentError(f"A row has leverage 1, for which {kind} is undefined. Use type='HC0' or 'HC1'.")
            spread = spread / (1 - leverage) ** power(leverage / mean_leverage, largest / mean_leverage)
        return columns(block).products(spread, spread)

    return fit.source.reduce(meat).gram()


def clustered(result: Result, cluster: Any, type: str | None = None, cadjust: bool = True) -> Coefficients:
    """Several ways of clustering combine by inclusion and exclusion (Cameron, Gelbach and Miller 2011)."""
    fit = _with_scores(result)
    kind = _offered(fit, choose("type", type or fit.conventions.clustered_errors, ("HC0", "HC1", "HC2", "HC3")))
    coefficients, scores_of, power = fit.coefficients, fit.row_scores, {"HC2": 0.5, "HC3": 1.0}.get(kind)
    within = fit.within
    if power:
        check_has_no_groups(f"Clustered {kind}", fit, "type='HC1'")

    def sums(block: Block, labels: Array, count: int) -> Array:
        if power:
            return _leverage_sums(coefficients.whitened(block), scores_of(block), labels, count)
        return coefficients.for_meat(within(block)).sums_by(labels, count, scores_of(block).score)

    meat = 0.0
    for way, totals in sums_by_cluster(fit, Clusters.of(cluster, outline(fit.source.data), fit.source.is_lazy), sums):
        adjustment = len(totals) / (len(totals) - 1)
        with numerics():
            scores = _corrected_for_leverage(totals, power) / np.sqrt(adjustment) if power else totals
            meat = meat + (-1) ** (len(way) + 1) * scores.T @ scores * (adjustment if cadjust else 1)
    meat = np.array(meat) * ((fit.nobs - 1) / fit.df_residual if kind == "HC1" else 1)
    coefficients = coefficients.with_meat(meat, is_whitened=bool(power))
    if (is_negative := np.isnan(coefficients.each.errors) & np.isfinite(coefficients.values)).any():
        names = listing(coefficients.names[is_negative])
        warn(
            f"These clusters give {names} a negative variance. Use fewer ways."
            if len(way) > 1
            else f"The error of {names} is NaN: its variance rounds to below zero, as a cluster's own dummy's can."
        )
    return coefficients


def sums_by_cluster(
    fit: Scores, clusters: Clusters, sums: Callable[[Block, Array, int], Array]
) -> list[tuple[tuple[int, ...], Array]]:
    """For each way of clustering, and each crossing of ways, a row of sums for each cluster."""
    ways = [way for size in range(clusters.ways) for way in itertools.combinations(range(clusters.ways), size + 1)]

    def of_block(block: Block, keys: Array) -> ClusterSums:
        labels, distinct = pd.factorize(keys)
        is_counted = np.bincount(labels, block.prior_weights, len(distinct)) > 0
        return distinct[is_counted], sums(block, labels, len(distinct))[is_counted]

    def of_part(part: MemorySource) -> list[ClusterSums]:
        keys = clusters.keys(part.rows)
        return [_totals(list(part.alongside(clusters.crossed(keys, way), of_block))) for way in ways]

    by_way = fit.source.fold(of_part, lambda a, b: list(map(_totals, zip(a, b, strict=True))), clusters.columns)
    if any(len(totals) < 2 for _, totals in by_way):
        raise ArgumentError("There is only one cluster, and clustered errors need several.")
    return [(way, totals) for way, (_, totals) in zip(ways, by_way, strict=True)]


def _totals(shares: Sequence[ClusterSums]) -> ClusterSums:
    if len(shares) == 1:
        return shares[0]
    codes, distinct = pd.factorize(np.concatenate([keys for keys, _ in shares]))
    totals, first = np.zeros((len(distinct), *shares[0][1].shape[1:])), 0
    for keys, sums in shares:
        totals[codes[first : first + len(keys)]] += sums
        first += len(keys)
    return distinct, totals


def _leverage_sums(block: Block, rows: RowScores, labels: Array, count: int) -> Array:
    """For each cluster Z's, Z'Ws, Z'Z and Z'WZ, one above another, where Z is the whitened model matrix."""
    columns = block.dense
    if count * len(columns) ** 2 > _MOST_LEVERAGE_ENTRIES:
        raise LimitError(
            f"There are too many clusters for a leverage correction with {len(columns)} coefficients. "
            "With so many it changes little, so use type='HC1'."
        )
    vectors = [rows.score, rows.weight * rows.score, *columns, *(rows.weight * columns)]
    return np.stack([block.sums_by(labels, count, vector) for vector in vectors], axis=1)


def _corrected_for_leverage(sums: Array, power: float) -> Array:
    """Z'(I - ZZ'W)^-power s for each cluster, from matrices no larger than the number of coefficients."""
    plain, weighted = np.split(sums[:, 2:], 2, axis=1)
    leverages, axes = np.linalg.eigh(weighted)
    if leverages.max(initial=0) > 1 - 1e-10:
        raise ArgumentError(
            "A coefficient rests on one cluster alone, for which HC2 and HC3 are undefined. Use type='HC0' or 'HC1'."
        )
    leverages = np.maximum(leverages, 1e-300)
    gain = np.expm1(-power * np.log1p(-leverages)) / leverages
    pulled = np.einsum("gij,gj->gi", axes, gain * np.einsum("gji,gj->gi", axes, sums[:, 1]))
    return sums[:, 0] + np.einsum("gij,gj->gi", plain, pulled)
