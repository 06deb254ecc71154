"""A value with its gradient and its Hessian in the logs of the smoothing parameters."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rglm.arrays import Array


@dataclass(frozen=True, slots=True)
class Jet:
    value: float
    gradient: Array
    hessian: Array

    @staticmethod
    def of_penalty(value: float, gradient: Array, cross: Array) -> Jet:
        """Each penalty is its own derivative, which adds the gradient to the diagonal."""
        return Jet(value, gradient, np.diag(gradient) + cross)

    def __add__(self, other: Jet) -> Jet:
        return Jet(self.value + other.value, self.gradient + other.gradient, self.hessian + other.hessian)

    def __mul__(self, factor: float) -> Jet:
        return Jet(factor * self.value, factor * self.gradient, factor * self.hessian)

    def through(self, value: float, slope: float, bend: float) -> Jet:
        """A function of it, given that function's value and two derivatives."""
        return Jet(value, slope * self.gradient, slope * self.hessian + bend * np.outer(self.gradient, self.gradient))
