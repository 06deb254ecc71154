"""The array type that every layer shares."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
EPS = float(np.finfo(float).eps)


def least(values: Array) -> float:
    """NaN if any is. On a short vector, `min` takes three times as long as `argmin`."""
    return values.item(values.argmin()) if values.size else math.inf


def greatest(values: Array) -> float:
    return values.item(values.argmax()) if values.size else -math.inf


def as_counts(values: Array, below: int) -> Array | None:
    """As integers, if all are whole and from 0 to `below`. Counts repeat, so a table of them spares much work."""
    if not (least(values) >= 0 and 0 <= greatest(values) < below):
        return None
    whole = values.astype(np.intp)
    return whole if (whole == values).all() else None


def block_diagonal(blocks: Sequence[Array]) -> Array:
    """Of square blocks. SciPy's takes a hundred times as long over small ones."""
    whole, first = np.zeros([sum(map(len, blocks))] * 2), 0
    for block in blocks:
        whole[first : first + len(block), first : first + len(block)] = block
        first += len(block)
    return whole
