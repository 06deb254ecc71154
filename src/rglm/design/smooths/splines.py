"""Each kind of spline, with its penalty, from the distinct values of its covariates."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import polynomial

from rglm.arrays import Array, block_diagonal
from rglm.design.smooths.bases import Margin, Piecewise, Radial, green, monomials

MOST_KNOTS = 2000
_ROOM = 4  # with no more knots than this for each column, a full decomposition is quicker than Lanczos's


class Spline(NamedTuple):
    margin: Margin
    penalty: Array
    free: int  # the dimension of the functions that the penalty ignores


def thin_plate(knots: Array, centre: Array, width: int, order: int) -> Spline:
    """The leading eigenvectors of the full spline. Wood (2003), J. R. Statist. Soc. B 65, 95."""
    points = knots - centre[:, None]
    count, null = points.shape[1], monomials(points, order)
    if len(points) > 1:
        matrix = green(points, points, order)
        values, vectors = _leading(lambda v: matrix @ v, count, width)
    else:
        scale = np.abs(points).max()
        x, null = points[0] / scale, monomials(points / scale, order)
        rising = np.vander(x, 2 * order, increasing=True).T.copy()
        binomials = [(-1) ** (order + 1 + power) * math.comb(2 * order - 1, power) for power in range(2 * order)]
        powers = np.array(binomials)[:, None] * rising[::-1]
        values, vectors = _leading(lambda v: (_running_sums(powers, v[None])[:, 1:] * rising).sum(axis=0), count, width)
    # The radial part must be orthogonal to the polynomials. Reflecting from the last coordinate gives mgcv's basis.
    within = np.linalg.qr((null @ vectors).T[::-1], "complete")[0][::-1, ::-1][:, : width - len(null)]
    penalty, weights = block_diagonal([within.T * values @ within, np.zeros((len(null),) * 2)]), vectors @ within
    if len(points) > 1:
        coefficients = np.block(
            [[weights, np.zeros((count, len(null)))], [np.zeros((len(null), weights.shape[1])), np.eye(len(null))]]
        )
        return Spline(Radial(centre, points, order, coefficients), penalty, len(null))
    pieces = _running_sums(powers, weights.T[:, None]).T
    pieces[[0, -1], order:] = 0  # beyond the knots they cancel, but for rounding
    pieces = np.dstack([pieces, np.broadcast_to(np.eye(2 * order, order), (len(pieces), 2 * order, order))])
    return Spline(Piecewise(centre[0], scale, x, np.zeros(len(pieces)), pieces), penalty, order)


def _running_sums(powers: Array, weights: Array) -> Array:
    """The weighted sum of |x - knot|^degree as a polynomial in each piece, which runs along the last axis."""
    sums = np.zeros((*weights.shape[:-2], len(powers), powers.shape[1] + 1))
    np.cumsum(2 * powers * weights, axis=-1, out=sums[..., 1:])
    return sums - sums[..., -1:] / 2


def _leading(times: Callable[[Array], Array], size: int, count: int) -> tuple[Array, Array]:
    """The eigenvalues of a symmetric operator that are largest in size, in falling order, and their vectors."""
    from scipy.sparse.linalg import LinearOperator, eigsh  # slow to import

    if size <= _ROOM * count:
        values, vectors = np.linalg.eigh(np.array([times(unit) for unit in np.eye(size)]))
    else:
        start = np.cos(np.arange(size) ** 2.0)  # with no symmetry that the knots could share
        values, vectors = eigsh(LinearOperator((size, size), times, dtype=float), count, v0=start, ncv=2 * count + 4)
    kept = np.sort(np.argsort(-np.abs(values))[:count])[::-1]
    return values[kept], vectors[:, kept]


def cubic(knots: Array, is_cyclic: bool) -> Spline:
    """Its coefficients are its values at the knots. A natural one goes on straight, and a cyclic one joins its ends."""
    scale, count = knots[-1] - knots[0], len(knots) - is_cyclic
    x = (knots - knots[0]) / scale
    gaps, values = np.diff(x)[:, None], np.eye(count)[np.arange(len(x)) % count]
    left, right = values[:-1], values[1:]
    turns = (left - right).T @ ((right - left) / gaps)  # the change of slope at each knot
    overlaps = (left + right).T @ (gaps * (left + right)) / 6 + (left.T @ (gaps * left) + right.T @ (gaps * right)) / 6
    inner, bends = slice(None) if is_cyclic else slice(1, -1), np.zeros((count, count))
    bends[inner] = np.linalg.solve(overlaps[inner, inner], turns[inner])
    before, after = left @ bends, right @ bends
    slopes = (right - left) / gaps - gaps * (2 * before + after) / 6
    pieces = np.stack([left, slopes, before / 2, (after - before) / (6 * gaps)], axis=1)
    margin = _with_straight_ends(knots[0], scale, x, pieces, is_cyclic)
    return Spline(margin, turns[inner].T @ bends[inner], 2 - is_cyclic)


def difference_penalised(low: float, high: float, width: int, degree: int, order: int) -> Spline:
    """B-splines on equal intervals, whose coefficients' differences are penalised. Eilers and Marx (1996)."""
    count, power = width - degree, polynomial.polypow
    pieces = np.zeros((count, degree + 1, width))
    for part in range(degree + 1):
        terms = ((-1) ** j * math.comb(degree + 1, j) * power([part - j, 1], degree) for j in range(part + 1))
        pieces[np.arange(count), :, np.arange(count) + degree - part] = sum(terms) / math.factorial(degree)
    differences = np.diff(np.eye(width), order, axis=0)
    margin = _with_straight_ends(low, (high - low) / count, np.arange(count + 1.0), pieces, False)
    return Spline(margin, differences.T @ differences, order)


def _with_straight_ends(centre: float, scale: float, knots: Array, pieces: Array, is_cyclic: bool) -> Piecewise:
    below, above, gap = np.zeros_like(pieces[:1]), np.zeros_like(pieces[:1]), knots[-1] - knots[-2]
    below[0, :2] = pieces[0, :2]
    above[0, :2] = polynomial.polyval(gap, pieces[-1]), polynomial.polyval(gap, polynomial.polyder(pieces[-1]))
    return Piecewise(centre, scale, knots, np.append(knots[0], knots), np.vstack([below, pieces, above]), is_cyclic)
