"""An effect for each group, and what it adds to the linear predictor of a block's rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block


@dataclass(frozen=True, eq=False)
class GroupEffects:
    """For each grouped term, an array with a row for each of its columns and a column for each group."""

    values: tuple[Array, ...]
    intercepts: tuple[bool, ...]  # whether each term's first column is 1, which blocks do not store

    def eta(self, block: Block) -> Array | float:
        """Nothing for rows that are in no groups, or in groups that the fit never saw."""
        if block.members is None:
            return 0.0
        eta = np.zeros(len(block))
        for values, codes, columns in zip(self.values, block.members, term_columns(block, self.shapes), strict=True):
            for by_group, column in zip(values, columns, strict=True):
                eta += np.append(by_group, 0).take(codes) * column
        return eta

    def variance_of_eta(self, block: Block, left: Array, right: Array, dispersion: float) -> Array:
        """For rows that are in groups, given the coefficients' covariance as `left` times `right` transposed."""
        raise NotImplementedError

    def without_rows(self) -> GroupEffects:
        return self

    def to_record(self) -> dict[str, Any]:
        return {"kind": "absorbed", "values": list(self.values), "intercepts": list(self.intercepts)}

    @property
    def shapes(self) -> list[tuple[int, bool]]:
        return [
            (len(values), has_intercept) for values, has_intercept in zip(self.values, self.intercepts, strict=True)
        ]


def term_columns(block: Block, shapes: Sequence[tuple[int, bool]]) -> list[Array]:
    """Each grouped term's columns, given its width and whether it has an intercept."""
    slopes, ones = iter(() if block.slopes is None else block.slopes), np.ones(len(block))
    return [np.array([ones if has_one and not j else next(slopes) for j in range(width)]) for width, has_one in shapes]
