"""Tests that a smooth is zero. Each gives its reference degrees of freedom, its statistic and its p-value."""

from __future__ import annotations

import math

import numpy as np
from scipy import linalg

from rglm.arrays import EPS, Array
from rglm.inference.chi_squared_sums import tail_of_sum
from rglm.solver.algebra import inverse_of, triangle

_NOTHING = 1e-9  # an eigenvalue of a correlation matrix


def test_of_smooth(
    beta: Array, gram: Array, covariance: Array, usual: Array, rank: float, df: float
) -> tuple[float, float, float]:
    """Wald's test of the fitted values, with an inverse of fractional rank. Wood (2013), Biometrika 100, 221."""
    root = triangle(np.linalg.solve(usual.T, _root_of(gram).T).T) @ usual
    variances, axes = (part[..., ::-1] for part in np.linalg.eigh(root @ covariance @ root.T))
    rank = min(rank, int(np.count_nonzero(variances > variances[0] * EPS**0.9)))
    whole, share = int(rank), rank % 1
    scores = (root @ beta @ (axes * np.copysign(1, axes[0])))[: math.ceil(rank) or 1] / np.sqrt(
        variances[: math.ceil(rank) or 1]
    )
    if not (whole and share):
        return _reported(rank if whole else 1.0, [scores @ scores], np.ones(len(scores)), df)
    last, cross = scores[-1], 2 * math.sqrt(share * (1 - share) / 2) * scores[-2] * scores[-1]
    larger = (1 + share + math.sqrt(1 - share**2)) / 2
    # The sign of the cross term is arbitrary, so the p-value is the mean for the two.
    statistics = [scores[:-1] @ scores[:-1] + share * last**2 + side * cross for side in (1, -1)]
    return _reported(rank, statistics, np.array([*[1.0] * (whole - 1), larger, 1 + share - larger]), df)


def test_of_penalised(
    beta: Array, own: slice, gram: Array, covariance: Array, total: Array, variances: Array, df: float
) -> tuple[float, float, float]:
    """For a term that can shrink to nothing. Wood (2013), Biometrika 100, 1005.

    Its estimate varies with the errors, and with the other random effects, which have these `variances`.
    """
    variances = variances.copy()
    variances[own] = 0
    if variances.any():  # mgcv then measures its size by the score's variance. Any measure gives a valid test
        is_other = (variances == 0) & (covariance.diagonal() > 0)
        is_other[own] = False
        root = np.linalg.cholesky(_less_explained(gram + gram * variances @ gram + np.diag(total), own, is_other)).T
    else:
        root = inverse_of(np.linalg.cholesky(covariance[own, own]).T).T
    responses = root @ covariance[own]
    pulled = responses @ gram
    weights = _true_eigenvalues(pulled @ (responses + pulled * variances).T)
    rank = len(weights)
    return _reported(rank, [float(np.sum((root @ beta) ** 2))], weights, df) if rank else (0, 0, math.nan)


def _true_eigenvalues(spread: Array) -> Array:
    """As many as the correlations have. Theirs are these over numbers within the diagonal's range (Ostrowski)."""
    values, sizes = np.linalg.eigvalsh(spread), np.sqrt(spread.diagonal()).clip(1e-150)
    rank, rounding = np.count_nonzero(values > _NOTHING * sizes.max() ** 2), 100 * EPS * values[-1]
    if rank != np.count_nonzero(values + rounding > _NOTHING * sizes.min() ** 2):
        rank = np.count_nonzero(np.linalg.eigvalsh(spread / np.outer(sizes, sizes)) > _NOTHING)
    return values[len(values) - rank :].clip(0)


def _less_explained(gram: Array, own: slice, is_other: Array) -> Array:
    sizes = np.sqrt(gram.diagonal()[is_other]).clip(1e-150)
    cross, others = gram[own, is_other] / sizes, gram[np.ix_(is_other, is_other)] / np.outer(sizes, sizes)
    return gram[own, own] - cross @ linalg.pinvh(others) @ cross.T


def _root_of(gram: Array) -> Array:
    values, axes = np.linalg.eigh(gram)
    return (axes * np.sqrt(np.maximum(values, 0))).T


def _reported(rank: float, statistics: list[float], weights: Array, df: float) -> tuple[float, float, float]:
    p_value = np.mean([tail_of_sum(weights, statistic, df) for statistic in statistics])
    return rank, statistics[0] / (1 if df == math.inf else rank), float(p_value)
