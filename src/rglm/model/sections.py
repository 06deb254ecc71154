"""The coefficients of one linear predictor, as tables and sentences go through them."""

from __future__ import annotations

from typing import NamedTuple

from rglm.arrays import Array
from rglm.design.design import Design
from rglm.families.vector.family import Equation


class Section(NamedTuple):
    design: Design
    places: Array  # of each column's coefficient, or -1 for an intercept that thresholds have replaced
    equation: Equation | None = None  # if the model has several
