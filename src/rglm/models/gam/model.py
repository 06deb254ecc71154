"""An additive model without its rows."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.errors import ArgumentError, RglmWarning, SeparationWarning
from rglm.families.catalogue import negative_binomial
from rglm.families.links import Link
from rglm.model.model import Conventions, Model
from rglm.model.result import Result, model_of


@dataclass(frozen=True)
class UnknownShape:
    link: Link
    name: str = "nb"  # or "tw", for a Tweedie family's power


class AdditiveModel(Model):
    name = "gam"
    conventions = Conventions(
        nested_tests=(), precedence=1, remedy_for_separation="Merge levels that have no events, or use fewer terms"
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
        is_shape_given = "theta" in dict(self.family.recipe) and not self.estimates_shape
        return (self.corrected_edf or self.rank) + self.family.extra_parameters - is_shape_given

    @property
    def has_test_of_all_terms(self) -> bool:
        return not self.design.smooths

    @property
    def is_tidied_by_term(self) -> bool:
        return bool(self.design.smooths)

    @property
    def origin_of_terms(self) -> Array:
        """As in mgcv, no term is centred."""
        return 1.0 * (self.design.assign < 0) if self.design.smooths else super().origin_of_terms

    @property
    def df_of_means(self) -> float:
        return self.df_residual

    @property
    def estimates_shape(self) -> bool:
        return self.options.get("family") == "nb"

    @property
    def distribution(self) -> str:
        return f"negative binomial ({self.family.link.name})" if self.estimates_shape else super().distribution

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
        select = {"select": "TRUE"} if self.options["select"] else {}
        return {"family": self.family.call, "method": f'"{self.options["method"]}"'} | select

    @property
    def cautions(self) -> Sequence[tuple[str, type[RglmWarning]]]:
        text = (
            "Near separation: the smooths fit some responses perfectly, and only their penalty keeps them finite. "
            "Their errors there, and their tests, mean little. Use a smaller k or fewer terms"
        ) + ("." if self.criterion_name == "REML" else ", or method='REML'.")
        return [(text, SeparationWarning)] * bool(self.fits_perfectly)

    def again(self, formula: str, **arguments: Any) -> Any:
        """A shape that was estimated is estimated again."""
        family = UnknownShape(self.family.link, name) if (name := self.options.get("family")) else self.family
        if self.criterion_name == "UBRE" and (theta := dict(self.family.recipe).get("theta")):
            family = negative_binomial(theta, self.family.link)  # as it was given. `nb` would take REML
        return super().again(formula, **{"family": family, **arguments})


def additive_model_of(result: Result, what: str) -> AdditiveModel:
    if not isinstance(model := model_of(result), AdditiveModel):
        raise ArgumentError(f"{what} needs a model from gam, and {model.call} is not one.")
    return model
