"""A model with absorbed effects, without its rows."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from rglm.blocks.effects import needs_errors_of_effects
from rglm.errors import ArgumentError, DataWarning, RglmWarning, SeparationWarning, listing
from rglm.model.model import Conventions, Model

GIVEN_CLUSTERS = "~ (values)"  # among the options, for clusters that came as a value for each row


class AbsorbedModel(Model):
    conventions = Conventions(
        residuals="response",
        predictions="response",
        shows_aliased=False,
        nested_tests=(),
        reads_powers=True,
        remedy_for_separation="The other estimates hold. Merge levels that have no events, or use fewer terms",
    )
    rank_of_effects: int
    rank_of_columns: int  # in the rows that were not removed
    removed: dict[str, int]  # the rows that were `singletons`, `perfect` or `separated`
    deviance_of_effects: float  # with no predictors
    squared_correlation: float  # of the response with the fitted means

    @property
    def rank(self) -> int:
        return self.rank_of_columns + self.rank_of_effects

    @property
    def left_out(self) -> dict[str, int]:
        perfect = self.removed["perfect"] + self.removed["separated"]
        return super().left_out | {"alone in a group": self.removed["singletons"], "fitted perfectly": perfect}

    @property
    def obstacles_to_prediction(self) -> list[str]:
        own = ["join groups that the fit did not connect, or are separated"] if self.design.terms.absorbs else []
        return super().obstacles_to_prediction + own

    def check_has_errors_of_means(self, what: str, instead: str) -> None:
        if self.design.terms.absorbs:
            raise needs_errors_of_effects(what, instead)

    @property
    def shown_options(self) -> dict[str, str]:
        given = {name: self.options[name] for name in ("vcov", "fixef_rm")}
        return {name: f'"{text}"' for name, text in given.items() if text not in ("iid", "perfect_fit")}

    def likelihood_at(self, deviance: float) -> float:
        """Of a smaller model of the same rows. It is known only if the dispersion is, or the errors are normal."""
        if self.family.is_normal:
            ratio = deviance / self.deviance if self.deviance and deviance else math.nan
            return self.log_likelihood - self.nobs / 2 * math.log(ratio)
        return self.log_likelihood - (deviance - self.deviance) / 2 / (self.family.dispersion or math.nan)

    @property
    def cautions(self) -> Sequence[tuple[str, type[RglmWarning]]]:
        count = self.removed["separated"]
        text = (
            f"Separation: {rows(count)} removed, which a combination of the predictors and the absorbed effects fits "
            "perfectly. The finite estimates are the limits of those with all the rows."
        )
        return [(text, SeparationWarning)] * bool(count)

    @property
    def notes(self) -> list[tuple[str, type[RglmWarning]]]:
        """Said once, by the fitter. The summary shows them in its own way."""
        ends = " or only ".join(f"{response:g}" for response, _ in self.family.asymptotes)
        reasons = {"singletons": "alone in a group", "perfect": f"in a group with only {ends} outcomes"}
        lost = [
            f"{rows(count)} removed for being {why}." for name, why in reasons.items() if (count := self.removed[name])
        ]
        if len(aliased := self.coefficients.names[self.coefficients.aliased]):
            others = "the absorbed effects or " * self.design.terms.absorbs
            lost.append(f"No coefficient is estimated for {listing(aliased)}: collinear with {others}earlier columns.")
        return [(" ".join(lost), DataWarning)] * bool(lost)

    def again(self, formula: str, **arguments: Any) -> Any:
        if arguments.get("cluster") is not None:
            arguments = {"vcov": None} | arguments
        if "vcov" not in arguments and self.options["vcov"] == GIVEN_CLUSTERS:
            raise ArgumentError("The fit's clusters came as values for its own rows. Give cluster=... again.")
        return super().again(formula, **arguments)


def rows(count: int) -> str:
    return "1 row was" if count == 1 else f"{count:,} rows were"


class AbsorbedLinearModel(AbsorbedModel):
    name = "feols"
    conventions = replace(AbsorbedModel.conventions, tests_by_squares=True, clustered_errors="HC1")

    def criterion(self, k: float) -> float:
        """fixest does not count the variance."""
        return super().criterion(k) - k

    def selection_criterion(self, k: float, scale: float = 0) -> float:
        return self.criterion(k)


class AbsorbedPoissonModel(AbsorbedModel):
    name = "fepois"


class AbsorbedGlmModel(AbsorbedModel):
    name = "feglm"

    @property
    def shown_options(self) -> dict[str, str]:
        return {"family": self.family.call} | super().shown_options

    def again(self, formula: str, **arguments: Any) -> Any:
        return super().again(formula, **{"family": self.family, **arguments})
