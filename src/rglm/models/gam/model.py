"""An additive model without its rows."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.errors import ArgumentError, RglmWarning, SeparationWarning
from rglm.model.model import Conventions, Model
from rglm.model.result import Result, model_of
from rglm.models.glm.model import GlmModel


class AdditiveModel(Model):
    name = "gam"
    conventions = Conventions(
        nested_tests=(), remedy_for_separation="Merge levels that have no events, or use fewer terms"
    )
    edf: Array  # of each coefficient
    reference_edf: Array  # the same, allowing for the bias of smoothing
    corrected_edf: float | None  # in all, allowing for the smoothing parameters' uncertainty
    smooth_tests: Array  # for each smooth, its reference degrees of freedom, its statistic and its p-value
    smoothing_parameters: Array
    criterion_name: str
    score: float
    adjusted_r_squared: float
    fits_perfectly: bool

    @property
    def rank(self) -> Any:
        return float(self.edf.sum())

    @property
    def parameters(self) -> float:
        return (self.corrected_edf or self.rank) + self.family.extra_parameters

    @property
    def smooth_table(self) -> pd.DataFrame:
        edf = [self.edf[columns].sum() for _, columns in self.design.smooth_columns.values()]
        names = ["edf", "Ref.df", "Chi.sq" if self.coefficients.df == math.inf else "F", "p-value"]
        return pd.DataFrame(np.column_stack([edf, self.smooth_tests]), list(self.design.smooth_columns), names)

    @property
    def tests_of_smooths(self) -> Mapping[Any, float]:
        return self.smooth_table["p-value"].to_dict()

    @property
    def shown_options(self) -> dict[str, str]:
        family = GlmModel.shown_options.fget(self)  # type: ignore[attr-defined]
        return (
            family | {"method": f'"{self.options["method"]}"'} | ({"select": "TRUE"} if self.options["select"] else {})
        )

    @property
    def cautions(self) -> Sequence[tuple[str, type[RglmWarning]]]:
        text = (
            "Near separation: the smooths fit some responses perfectly, and only their penalty keeps them finite. "
            "Their errors there, and their tests, mean little. Use a smaller k or fewer terms"
        ) + ("." if self.criterion_name == "REML" else ", or method='REML'.")
        return [(text, SeparationWarning)] * bool(self.fits_perfectly)

    def again(self, formula: str, **arguments: Any) -> Any:
        """A shape that was estimated is estimated again."""
        return super().again(formula, **{"family": self.options.get("family", self.family), **arguments})


def additive_model_of(result: Result, what: str) -> AdditiveModel:
    if not isinstance(model := model_of(result), AdditiveModel):
        raise ArgumentError(f"{what} needs a model from gam, and {model.call} is not one.")
    return model
