"""A mixed model without its rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rglm.design.groups import Grouping
from rglm.errors import ArgumentError, BoundaryWarning, RglmWarning, listing
from rglm.model.model import Conventions, Model
from rglm.model.protocols import Refitting
from rglm.model.result import Result, fit_of, model_of
from rglm.models.estimated_shape import EstimatedShape
from rglm.solver.mixed.effects import RandomEffects


class MixedModel(Model):
    conventions = Conventions(
        nested_tests=("Chisq", "LRT"), partial_test="Wald", names_wald_tests=True, precedence=2, most_correlated=12
    )
    scaled_residuals: list[float] | None  # their quartiles

    @property
    def effects(self) -> RandomEffects:
        assert self.coefficients.random_effects
        return self.coefficients.random_effects

    @property
    def ordered_terms(self) -> list[int]:
        """lme4 shows the terms with the most groups first. If it must sort them, it also reverses ties."""
        counts = [grouping.count for grouping in self.design.groupings]
        places = range(len(counts))
        return list(places) if counts == sorted(counts, reverse=True) else sorted(places, key=counts.__getitem__)[::-1]

    @property
    def groupings(self) -> list[Grouping]:
        return [self.design.groupings[term] for term in self.ordered_terms]

    @property
    def has_residual_variance(self) -> bool:
        return self.family.dispersion is None

    @property
    def parameters(self) -> float:
        variances = sum(each.width * (each.width + 1) // 2 for each in self.design.groupings)
        return self.coefficients.rank + variances + self.family.extra_parameters

    @property
    def df_residual(self) -> int:
        return self.nobs - int(self.parameters)

    @property
    def selection_df(self) -> float:
        return self.parameters

    def selection_criterion(self, k: float, scale: float = 0) -> float:
        return self.by_likelihood().criterion(k)

    def by_likelihood(self) -> Model:
        return fit_of(self, "A fit by maximum likelihood", Refitting) if self.is_restricted else self

    @property
    def cautions(self) -> Sequence[tuple[str, type[RglmWarning]]]:
        def named(terms: Sequence[int]) -> str:
            return listing((f"({self.design.groupings[term].term.text})" for term in terms), quote=False)

        singular = [term for term in self.effects.singular if term not in self.effects.unidentified]
        notes = {
            f"The fit is singular: {named(singular)} has a variance of zero, or effects that are perfectly correlated. "
            "This is the maximum, and the fixed effects hold. A simpler random term would fit about as well.": singular,
            f"The data cannot tell apart the variances of {named(self.effects.unidentified)}, so those shown are only "
            "one of many choices that fit as well. Leave out a slope that does not vary within groups, a factor that "
            "is also a fixed effect, or one of two factors that have the same groups.": self.effects.unidentified,
        }
        return [(text, BoundaryWarning) for text, applies in notes.items() if applies]


class LinearMixedModel(MixedModel):
    name = "lmer"
    conventions = replace(MixedModel.conventions, residuals="response")

    @property
    def is_restricted(self) -> bool:
        return bool(self.options["REML"])

    @property
    def shown_options(self) -> dict[str, str]:
        return {} if self.is_restricted else {"REML": "FALSE"}


class GeneralisedMixedModel(MixedModel):
    name = "glmer"

    @property
    def shown_options(self) -> dict[str, str]:
        nodes = {"nAGQ": str(self.options["nAGQ"])} if self.options["nAGQ"] > 1 else {}
        return {"family": f'{self.family.family}(link = "{self.family.link.name}")'} | nodes

    def again(self, formula: str, **arguments: Any) -> Any:
        return super().again(formula, **{"family": self.family, **arguments})


class NegativeBinomialMixedModel(EstimatedShape, GeneralisedMixedModel):
    name = "glmer.nb"
    theta: float

    @property
    def shown_options(self) -> dict[str, str]:
        return {name: text for name, text in super().shown_options.items() if name != "family"}

    @property
    def cautions(self) -> Sequence[tuple[str, type[RglmWarning]]]:
        text = "Within groups the counts show no overdispersion, so theta is unbounded and this is the Poisson limit."
        return [*super().cautions, *[(text, BoundaryWarning)] * (self.theta == math.inf)]

    def again(self, formula: str, **arguments: Any) -> Any:
        return MixedModel.again(self, formula, **arguments)


def mixed_model_of(result: Result, what: str) -> MixedModel:
    if not isinstance(model := model_of(result), MixedModel):
        raise ArgumentError(f"{what} needs a mixed model, from lmer or glmer, and {model.call} is not one.")
    return model
