"""A path of penalised fits, with and without its rows."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.design.scrubbing import without_rows
from rglm.errors import ArgumentError
from rglm.model.fit import Fit
from rglm.model.model import Model
from rglm.models.glmnet.problem import Problem
from rglm.printing.numbers import number_label
from rglm.progress import progress
from rglm.threads import numerics

_SAME_PENALTY = 1e-10
VALIDATING = ("nfolds", "foldid", "type_measure", "seed")
STORED = ("names", "source_kind", "lambdas", "path", "deviances", "null_deviance", "nobs", "validation")


class PathModel(Model):
    """It has no one set of `coefficients` and no covariance, so inference never sees it."""

    name = "glmnet"

    names: list[str]  # the intercept's first, even if it is held at 0
    source_kind: str  # "formula", "frame" or "matrix"
    lambdas: Array
    path: Array  # a row of coefficients for each penalty
    deviances: Array
    validation: Mapping[str, Any] | None  # the measure, with its mean and standard error at each penalty

    @property
    def call(self) -> str:
        options = self.options
        shown = {"formula": self.formula} if self.source_kind == "formula" else {"x": "x", "y": "y"}
        shown["family"] = f'{self.family.title}("{self.family.link.name}")'
        shown |= {"alpha": number_label(options["alpha"])} if options["alpha"] != 1 else {}
        arguments = ", ".join(f"{name} = {text}" for name, text in (shown | self.shown_arguments).items())
        return f"{'cv_' * bool(self.validation)}glmnet({arguments})"

    def again(self, formula: Any, **arguments: Any) -> Any:
        options = dict(self.options)
        if arguments.get("lambda_") is not None:
            options |= {"nlambda": 100, "lambda_min_ratio": None}
        if arguments.get("foldid") is not None:
            options |= {"nfolds": 10, "seed": None}
        elif arguments.keys() & {"nfolds", "seed"} and self.validation:
            options["foldid"] = None
        if options.get("foldid") is True and "foldid" not in arguments:
            raise ArgumentError("The folds came as values for the fit's own rows. Give foldid=... again, or nfolds=.")
        return self.fitter(formula, **{"family": self.family, **options, **arguments})

    def at(self, penalties: Array, is_exact: bool) -> Array:
        """A row of coefficients for each. Those off the path are fitted, or else interpolated as in R."""
        rising, path = self.lambdas[::-1], self.path[::-1]
        places = np.interp(penalties, rising, np.arange(len(rising)))
        nearest = np.rint(places).astype(int)
        is_off = np.abs(rising[nearest] - penalties) > _SAME_PENALTY * penalties
        places = np.where(is_off, places, nearest)
        below, share = np.floor(places).astype(int), (places % 1)[:, None]
        found = (1 - share) * path[below] + share * path[np.ceil(places).astype(int)]
        if is_exact and is_off.any():
            found[is_off] = self.fitted_at(penalties[is_off])
        return found

    def fitted_at(self, penalties: Array) -> Array:
        raise ArgumentError(
            f"s = {penalties[0]:g} is not on the path, and this model was stored without its rows. "
            "Use one of fit.lambda_, or exact=False to interpolate as R does."
        )


class PathFit(Fit, PathModel):
    matrix: Any  # its kept rows, if there is no formula
    inputs: Mapping[str, Any] = {}  # a matrix and values for its rows, for update. No pickle has them

    def fitted_at(self, penalties: Array) -> Array:
        lead_in = self.lambdas[self.lambdas > penalties.min()][::8]  # a few warm starts
        rising = np.union1d(lead_in, penalties)
        with numerics(), progress("glmnet"):
            problem = Problem(self.observations, self.matrix, self.names, self.family, self.options)
            return problem.coefficients(problem.solve(lambdas=rising[::-1]))[::-1][rising.searchsorted(penalties)]

    def without_rows(self) -> PathModel:
        stored = {name: getattr(self, name) for name in STORED}
        return PathModel(
            design=without_rows(self.design), family=self.family, fitter=self.fitter, options=self.options, **stored
        )
