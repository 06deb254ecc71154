"""What one model puts in its column of a table: estimates, statistics and notes."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np
import pandas as pd

from rglm.errors import ArgumentError, listing
from rglm.inference.covariance import Covariance, coefficients_with
from rglm.inference.hypotheses import f_of_all_terms
from rglm.model.model import Model
from rglm.model.protocols import Residuals
from rglm.model.result import Result, is_fit, model_of
from rglm.report.broom import overview, quick_method
from rglm.report.scales import scale_of
from rglm.report.tables.estimates import estimates_at, interval_method, interval_name
from rglm.report.tables.notes import note_on_levels, troubles
from rglm.report.tables.templates import Templates

FROM_GLANCE = {"R2": "r.squared", "R2 Adj.": "adj.r.squared", "AIC": "AIC", "BIC": "BIC", "Log.Lik.": "logLik"}
_ERRORS = {"robust": "HC3", "stata": "HC1"}


@singledispatch
def own_statistics(model: Model) -> dict[str, tuple[float, int]]:
    """Rows that only one kind of model has, each with its number of decimals."""
    return {}


@dataclass(frozen=True, eq=False)
class Column:
    heading: str
    fit: Result
    vcov: Covariance
    exponentiate: bool

    @property
    def model(self) -> Model:
        return model_of(self.fit)

    def shown(self, labels: Mapping[str, str]) -> dict[int, str]:
        """The label of each of its coefficients that is in the table, by place."""
        shown = {place: labels[name] for place, name in enumerate(self.model.coefficients.names) if name in labels}
        if (twice := pd.Index(shown.values())).has_duplicates:
            raise ArgumentError(
                f"Two coefficients of model {self.heading} would both be called {listing(twice[twice.duplicated()])}. "
                "Give them different labels, or rename a column of the data."
            )
        return shown

    def estimates(self, shown: Mapping[int, str], level: float | None, method: str | None = None) -> pd.DataFrame:
        """With no level there are no limits."""
        method = method or (quick_method if level is None else interval_method)(self.fit, self.vcov)
        table = estimates_at(self.fit, list(shown), level, self.exponentiate, method, self.vcov)
        if self.exponentiate:  # beside a ratio, the error must be the ratio's
            table["std.error"] *= table.estimate
        table.insert(1, "label", list(shown.values()))
        return table

    def statistics(self, wanted: Sequence[str]) -> dict[str, float]:
        """Those that this model has."""
        model, glance = self.model, overview(self.model)
        values = {"Num.Obs.": model.nobs} | {name: glance.get(key, math.nan) for name, key in FROM_GLANCE.items()}
        if "F" in wanted and model.has_test_of_all_terms:
            values["F"] = f_of_all_terms(model, coefficients_with(self.fit, self.vcov))
        if "RMSE" in wanted and isinstance(model, Residuals):
            squares = model.sum(lambda rows: np.sum(rows.response_residual[rows.block.prior_weights > 0] ** 2))
            values["RMSE"] = math.sqrt(squares / model.nobs)
        return {name: value for name, value in values.items() if name in wanted and not math.isnan(value)}

    def notes(self, shown: Mapping[int, str], layout: Templates, level: float) -> list[str]:
        scale, notes = scale_of(self.model, level), []
        if self.exponentiate:
            ratios = scale.effect.replace("ratio", "ratios") if scale.is_ratio else "exponentiated coefficients"
            errors = ", with standard errors by the delta method" * layout.uses("std.error")
            notes.append(f"{ratios.capitalize()}{errors}.")
            notes += note_on_levels(self.model, shown)
        if layout.has_intervals:
            notes.append(f"{100 * level:g}% {interval_name(self.fit, interval_method(self.fit, self.vcov))} intervals.")
        return notes + troubles(self.model, shown)


def columns_of(models: Any, vcov: Any, exponentiate: Any) -> list[Column]:
    if is_fit(models):
        models = [models] * (len(vcov) if isinstance(vcov, list | tuple) else 1)
    if not (isinstance(models, list | tuple | Mapping) and models):
        raise ArgumentError(
            f"models must be a fit, or a list or dict of at least one, but it is {reprlib.repr(models)}."
        )
    named = models if isinstance(models, Mapping) else {f"({number})": fit for number, fit in enumerate(models, 1)}

    def for_each(argument: str, given: Any) -> Sequence[Any]:
        if isinstance(given, list | tuple) and len(given) != len(named):
            raise ArgumentError(f"{argument} is a list, so it needs one entry for each of the {len(named)} models.")
        return given if isinstance(given, list | tuple) else [given] * len(named)

    flags = for_each("exponentiate", exponentiate)
    if not all(isinstance(flag, bool | np.bool_) for flag in flags):
        raise ArgumentError(f"exponentiate must be True, False or a list of them, not {reprlib.repr(exponentiate)}.")
    errors = [_ERRORS.get(each, each) if isinstance(each, str) else each for each in for_each("vcov", vcov)]
    return list(map(Column, map(str, named), named.values(), errors, map(bool, flags)))
