"""A smooth's constraint, and the basis in which all its penalties are diagonal."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rglm.arrays import Array


class Penalty(NamedTuple):
    matrix: Array
    rank: int


def centring(means: Array) -> Array:
    """Orthonormal combinations of the columns that sum to zero over the rows."""
    return np.linalg.qr(means[:, None], "complete")[0][:, 1:]


def diagonalised(penalties: Sequence[Penalty], free: int, slopes: Array) -> tuple[Array, Array]:
    """The new columns, with the `free` ones last, and each penalty's diagonal on them.

    Those of a tensor product commute once their sum is the identity, so one generic combination shows the axes of all.
    The `slopes` along each covariate go to the very last columns, so that aliasing with s(x) takes just the line in x.
    """
    sizes = [np.linalg.norm(each.matrix) for each in penalties]
    values, axes = np.linalg.eigh(sum(each.matrix / size for each, size in zip(penalties, sizes, strict=True)))
    null, penalised = axes[:, :free], axes[:, free:]
    null = null @ np.linalg.qr(null.T @ slopes, "complete")[0][:, ::-1]
    if len(penalties) > 1:
        penalised = penalised / np.sqrt(values[free:])
        mixed = sum(
            np.pi**place * each.matrix / size for place, (each, size) in enumerate(zip(penalties, sizes, strict=True))
        )
        penalised = penalised @ np.linalg.eigh(penalised.T @ mixed @ penalised)[1]
        penalised /= np.linalg.norm(penalised, axis=0)
    columns = np.hstack([penalised, null])
    diagonals = np.abs([np.einsum("ij,ij->j", columns, each.matrix @ columns) for each in penalties])
    diagonals[:, len(columns) - free :] = 0
    shares = diagonals / np.array(sizes)[:, None]
    for diagonal, share, each in zip(diagonals, shares / shares.sum(axis=0).clip(1e-300), penalties, strict=True):
        diagonal[np.argsort(share)[: len(diagonal) - each.rank]] = 0
    return columns, diagonals
