"""Firth's fits. A smaller model holds some coefficients at zero, and keeps the whole model's penalty."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rglm.arrays import Array
from rglm.errors import ArgumentError, listing
from rglm.families.family import Family
from rglm.families.links import LINKS
from rglm.inference.wald import tests_by_profile
from rglm.model.fit import Fit, statistic
from rglm.model.model import Conventions
from rglm.model.observations import Observations
from rglm.model.protocols import Profile, Submodel
from rglm.models.glm.model import GlmModel, GlmSummary
from rglm.models.irls import ExponentialFamilyFit
from rglm.progress import progress
from rglm.remembered import remembered
from rglm.report.summary import summarise
from rglm.solver.control import as_control
from rglm.solver.firth import PenalisedProfile, solve_firth
from rglm.threads import numerics


def check_is_logistic(family: Family) -> None:
    if not (family.dispersion == 1 and family.is_proportion and family.link is LINKS["logit"]):
        raise ArgumentError(
            f"Firth's method is for binomial(link='logit'), not {family.family} with the {family.link.name} link."
        )


class FirthModel(GlmModel):
    conventions = Conventions(intervals="profile", tests_by_profile=True, nested_tests=("Chisq", "LRT"))
    method = "firth"

    @property
    def distribution(self) -> str:
        return "Firth's penalised binomial (logit)"

    @property
    def shown_options(self) -> dict[str, str]:
        return super().shown_options | {"method": '"firth"'}

    def selection_criterion(self, k: float, scale: float = 0) -> float:
        return math.nan


class FirthFit(ExponentialFamilyFit, FirthModel):
    @remembered
    def _penalised(self) -> PenalisedProfile:
        rows, control = self.observations, as_control(self.options["control"])
        with numerics():
            return PenalisedProfile(rows.counted, self.family, rows.totals, control, self.solution)

    def refit(self, observations: Observations, start: Array | None = None) -> FirthFit:
        """There may be several maxima, so it begins where a new fit would."""
        control = replace(as_control(self.options["control"]), trace=False)
        solution = solve_firth(observations.counted, self.family, observations.totals, control, None)
        return FirthFit(observations, self.family, solution, self.fitter, self.options)

    @property
    def whole_model(self) -> Submodel:
        return Submodel(self._penalised.deviance, self.solution.rank)

    def submodel(self, columns: Array, pool: Observations | None = None, start: Array | None = None) -> Submodel:
        if pool is not None:
            raise ArgumentError(
                "A term cannot be added to a Firth fit, since it would change the penalty. Fit the larger model, and "
                "use drop1(larger) or anova(smaller, larger)."
            )
        width = len(self.design.names)
        return self._within(np.eye(width)[:, columns], np.zeros(width))

    def _within(self, directions: Array, origin: Array) -> Submodel:
        with numerics():
            rise, rank = self._penalised.within(directions, origin)
        return Submodel(self._penalised.deviance + rise, rank)

    def deviances_of(self, nested: Sequence[Fit]) -> Array:
        return np.array([(self.whole_model if fit is self else self._as_submodel(fit)).deviance for fit in nested])

    def _as_submodel(self, smaller: Fit) -> Submodel:
        """Its columns, and what its offset adds, must be combinations of these columns."""
        mine, theirs = (fit.in_memory("Comparing Firth's fits") for fit in (self, smaller))
        zero = np.zeros(len(smaller.design.names))
        targets = theirs.collect(lambda block: np.vstack([block.matrix()[~smaller.solution.aliased], block.eta(zero)]))
        targets[-1] -= mine.collect(lambda block: block.eta(0 * self.solution.beta))
        root, counts = self.solution.covariance_root, mine.collect(lambda block: block.prior_weights) > 0
        columns, targets = mine.collect(lambda block: block.project(root))[:, counts].T, targets[:, counts].T
        loadings = np.linalg.lstsq(columns, targets)[0]
        is_outside = np.linalg.norm(targets - columns @ loadings, axis=0) > 1e-7 * np.linalg.norm(targets, axis=0)
        if is_outside.any():
            names = np.array([*smaller.design.names[~smaller.solution.aliased], "offset"])[is_outside]
            raise ArgumentError(
                f"Firth's fits must be nested, with their rows in one order, but the largest cannot reproduce "
                f"{listing(names)} of {smaller.formula}. Add that to the largest."
            )
        return self._within(root @ loadings[:, :-1], root @ loadings[:, -1])

    def profile(self, function: Array) -> Profile:
        """Of any linear function."""
        rise = self._penalised.path(self.design.layout.stored_rows(function[None]))
        return Profile(lambda at: rise(np.array([at]), True), 0.0, lambda: 1.0, lambda at: rise(np.array([at]), False))

    @property
    def leverage_root(self) -> Array:
        return self._penalised.unpenalised_root

    @statistic
    def profile_statistics(self) -> Array:
        functions, statistics = np.eye(len(self.design.names)), np.full(len(self.design.names), np.nan)
        with progress("Firth's tests", self.solution.rank) as task:
            for column in np.flatnonzero(~self.solution.aliased):
                statistics[column] = self.profile(functions[column]).rise(0)
                task.advance()
        return statistics


class FirthSummary(GlmSummary):
    def _notes(self) -> list[str]:
        tests = "penalised likelihood-ratio" if tests_by_profile(self._model, self._coefficients) else "Wald"
        return [*super()._notes(), f"Firth's penalised estimates, with {tests} tests."]


summarise.register(FirthModel, FirthSummary)
