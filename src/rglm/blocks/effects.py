"""An effect for each group, and what it adds to the linear predictor of a block's rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.errors import ArgumentError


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
        return {"values": list(self.values), "intercepts": list(self.intercepts)}

    @property
    def shapes(self) -> list[tuple[int, bool]]:
        return [
            (len(values), has_intercept) for values, has_intercept in zip(self.values, self.intercepts, strict=True)
        ]


@dataclass(frozen=True, eq=False)
class AbsorbedEffects(GroupEffects):
    """With a generic direction, of the coefficients and the effects, in which no fitted row moves."""

    free_columns: Array
    free_effects: tuple[Array, ...]
    NOTICED: ClassVar[float] = 4  # a move along it that is more than rounding

    @staticmethod
    def of(values: Sequence[Array], free_columns: Array, free_effects: Sequence[Array]) -> AbsorbedEffects:
        rows = tuple(each.reshape(1, -1) for each in values)
        return AbsorbedEffects(rows, (True,) * len(values), free_columns, tuple(free_effects))

    def cannot_estimate(self, block: Block) -> Array:
        """Which rows join groups that the fit did not connect, or depend on an aliased column."""
        if not (self.free_columns.any() or any(each.any() for each in self.free_effects)):
            return np.zeros(len(block), bool)
        free = replace(self, values=tuple(each[None] for each in self.free_effects))
        return np.abs(block.times(self.free_columns) + free.eta(block)) > self.NOTICED

    def variance_of_eta(self, block: Block, left: Array, right: Array, dispersion: float) -> Array:
        raise needs_errors_of_effects("The error of a prediction", "predict without se_fit, or avg_predictions")

    def to_record(self) -> dict[str, Any]:
        free = {"free_columns": self.free_columns, "free_effects": list(self.free_effects)}
        return {"kind": "absorbed"} | super().to_record() | free


def needs_errors_of_effects(what: str, instead: str) -> ArgumentError:
    return ArgumentError(
        f"{what} depends on the errors of the absorbed effects, which the fit does not keep. Use {instead}. With few "
        "groups, lm or glm with factor(g) gives everything."
    )


def term_columns(block: Block, shapes: Sequence[tuple[int, bool]]) -> list[Array]:
    """Each grouped term's columns, given its width and whether it has an intercept."""
    slopes, ones = iter(() if block.slopes is None else block.slopes), np.ones(len(block))
    return [np.array([ones if has_one and not j else next(slopes) for j in range(width)]) for width, has_one in shapes]
