"""The triangular root R of X'WX = R'R: by Cholesky where that is accurate, and otherwise by QR of the rows."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.source import Source

Weights = Callable[[Block], Array]

_WELL_CONDITIONED, _WORST_WIDE = 1e7, 1e10  # condition numbers of X'WX that leave nine digits, and six


def cholesky(gram: Array) -> Array | None:
    root, failed = lapack.dpotrf(gram)
    return None if failed or not math.isfinite(sum(root.diagonal().tolist())) else root


def shares_kept(gram: Array, root: Array) -> list[float]:
    """How much of each column's sum of squares is left, given the earlier columns."""
    return [
        pivot * pivot / whole for pivot, whole in zip(root.diagonal().tolist(), gram.diagonal().tolist(), strict=True)
    ]


def condition(gram: Array, root: Array) -> float:
    """LAPACK's estimate of the condition number of the Gram matrix, scaled to a unit diagonal."""
    scale = gram.diagonal() ** -0.5
    norm = (np.abs(gram) @ scale * scale).max()
    reciprocal, _ = lapack.dpocon(root * scale, norm)
    return 1 / reciprocal if reciprocal > 0 else np.inf


def is_accurate(gram: Array, root: Array | None) -> bool:
    """Whether Cholesky gives QR's digits. With hundreds of levels the estimate is pessimistic and QR is dear."""
    if root is None:
        return False
    # With a unit diagonal no eigenvalue exceeds the width, and none is under the determinant over e.
    if math.prod(shares_kept(gram, root)) * _WELL_CONDITIONED > math.e * len(gram):
        return True
    return condition(gram, root) <= min(_WELL_CONDITIONED * max(1, (len(gram) / 30) ** 2), _WORST_WIDE)


def triangle(rows: Array) -> Array:
    """R from the QR decomposition, square even if there are few rows."""
    width = rows.shape[1]
    root = np.zeros((width, width))
    if len(rows):
        root[: len(rows)] = np.linalg.qr(rows, mode="r")
    return root


def stack_triangles(upper: Array, lower: Array) -> Array:
    return triangle(np.vstack([upper, lower]))


def root_by_qr(source: Source, weights: Weights) -> Array:
    return source.reduce(lambda block: triangle((block.matrix() * np.sqrt(weights(block))).T), stack_triangles)


def gram_of(source: Source, weights: Weights) -> Array:
    return source.reduce(lambda block: block.products(weights(block), block.y)).gram()


def accurate_root(source: Source, weights: Weights) -> Array:
    root = cholesky(gram := gram_of(source, weights))
    return root if root is not None and is_accurate(gram, root) else root_by_qr(source, weights)


def solve_with(root: Array, vector: Array) -> Array:
    """(R'R)^-1 v."""
    return lapack.dpotrs(root, vector)[0]


def inverse_of(root: Array) -> Array:
    """R^-1, which is a root of the covariance matrix."""
    inverse, singular = lapack.dtrtri(root)
    return np.full_like(root, np.nan) if singular else inverse


def inverse_from(root: Array) -> Array:
    """(R'R)^-1."""
    upper = lapack.dpotri(root)[0]
    whole = upper.T + upper
    np.fill_diagonal(whole, upper.diagonal())
    return np.ascontiguousarray(whole)
