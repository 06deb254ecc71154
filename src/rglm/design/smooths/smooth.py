"""A smooth term as it was learnt: its basis, its penalties, and the columns that it gives any rows."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.design.smooths.bases import Basis
from rglm.design.smooths.calls import SmoothCall, plain_name
from rglm.design.variables import Variable
from rglm.errors import DataError
from rglm.rlang.blame import blaming
from rglm.rlang.contrasts import Contrast
from rglm.rlang.levels import held_to
from rglm.rlang.state import State
from rglm.rlang.values import Factor, Matrix, Vector, labelled, numbers


@dataclass(frozen=True, eq=False)
class Smooth:
    """With a factor as `by`, each of its levels has a copy of the columns, and smoothing parameters of its own."""

    call: SmoothCall
    basis: Basis | None  # None for a random effect
    levels: Mapping[str, tuple[str, ...]]  # of those inputs that are factors
    skips_first: bool  # an ordered factor as `by` has no copy for its first level
    penalties: Array  # each one's diagonal, for one copy
    given: Array  # each one's smoothing parameter, or NaN
    to_usual: Array | None  # to mgcv's coefficients, on which the last digits of its tests depend
    ranges: Array  # of each numeric covariate
    takes_new_levels: bool = False  # whose effect is then zero

    @property
    def width(self) -> int:
        return int(self.penalties.shape[1])

    @property
    def by_levels(self) -> tuple[str, ...] | None:
        return self.levels.get(self.call.by.text) if self.call.by else None

    @property
    def labels(self) -> list[str]:
        """One for each copy."""
        by = f":{plain_name(self.call.by)}" if self.call.by else ""
        return [self.call.label + by + level for level in (self.by_levels or ("",))[self.skips_first :]]

    @property
    def is_coded(self) -> bool:
        """A random effect of factors alone stays codes, as any factor does. Its baseline stands for any new level."""
        return (
            self.basis is None and all(node.text in self.levels for node in self.call.covariates) and not self.call.by
        )

    @property
    def variable(self) -> Variable:
        label = self.call.label
        suffixes = tuple(f"{each[len(label) :]}.{j + 1}" for each in self.labels for j in range(self.width))
        return Variable(label, ("", *suffixes), Contrast("treatment")) if self.is_coded else Variable(label, suffixes)

    def value(self, values: Mapping[str, Vector | Matrix], kept: Array | None, state: State) -> Any:
        """A factor, or else the function from some rows to their columns, which is called block by block."""
        inputs = {}
        for node in self.call.inputs:
            with blaming(node.text):
                value, levels = values[node.text], self.levels.get(node.text)
                if not levels:
                    inputs[node.text] = covariate(value)
                elif self.takes_new_levels or state.rows != "new":  # in a fit, a level whose rows have no weight
                    inputs[node.text] = labelled(value).recoded(levels).codes
                else:
                    inputs[node.text] = self._held(labelled(value), levels, kept, state.unseen)
        if self.is_coded:
            return Factor(1 + self._cells(inputs, slice(None)), self.variable.suffixes)
        return lambda rows: self._columns(inputs, rows)

    def _held(self, factor: Factor, levels: tuple[str, ...], kept: Array | None, unseen: list[Array] | None) -> Array:
        try:
            return held_to(factor, levels, kept, unseen).codes
        except DataError as error:
            raise DataError(
                f"{error}{' For effects of zero, give allow_new_levels=True.' * (not self.basis)}"
            ) from None

    def _cells(self, inputs: Mapping[str, Array], rows: Any) -> Array:
        factors = [node.text for node in self.call.covariates if node.text in self.levels]
        codes, sizes = [inputs[text][rows] for text in factors], [len(self.levels[text]) for text in factors]
        if not codes:
            return np.zeros(1, np.intp)
        return np.where(np.min(codes, axis=0) < 0, -1, np.ravel_multi_index(codes, sizes, "clip", "F"))

    def _columns(self, inputs: Mapping[str, Array], rows: Any) -> Array:
        points = np.array([inputs[node.text][rows] for node in self.call.covariates if node.text not in self.levels])
        if self.basis:
            columns = self.basis(points)
        else:
            columns = (np.arange(self.width)[:, None] == self._cells(inputs, rows)) * np.prod(points, axis=0)
        if not self.call.by:
            return columns
        by = inputs[self.call.by.text][rows]
        if self.by_levels is None:
            return columns * by
        return np.vstack([columns * (by == level) for level in range(self.skips_first, len(self.by_levels))])

    def to_record(self) -> dict[str, Any]:
        record = {name: value for name, value in vars(self).items() if name != "call"}
        return record | {"basis": self.basis and self.basis.to_record(), "levels": dict(self.levels)}

    @staticmethod
    def from_record(record: dict[str, Any], call: SmoothCall) -> Smooth:
        smooth, levels = Smooth(call, **record), {text: tuple(map(str, own)) for text, own in record["levels"].items()}
        return replace(smooth, basis=record["basis"] and Basis.from_record(record["basis"]), levels=levels)


def covariate(value: Vector | Matrix) -> Array:
    if isinstance(value, Factor | Matrix):
        raise DataError(
            "a smooth needs one column of numbers. For a factor, write it as a term, as by=, or in s(g, bs = 're')."
        )
    return np.asarray(numbers(value), float)
