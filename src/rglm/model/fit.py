"""The fit: a model with its rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.data.table import detached
from rglm.design.scrubbing import scrubbed_design, scrubbed_rows, without_rows
from rglm.errors import ArgumentError
from rglm.families.family import Family, Sample
from rglm.model.coefficients import Coefficients
from rglm.model.model import Model
from rglm.model.observations import Observations
from rglm.model.predictors import Predictor, predictors_of
from rglm.remembered import remembered
from rglm.solver.solution import Solution
from rglm.sources.memory import MemorySource
from rglm.sources.opening import per_row

T = TypeVar("T")


def statistic(work_out: Callable[[Any], T]) -> T:
    """An attribute that a saved model stores, and that a fit works out on first use."""
    return cast(T, remembered(work_out))


class Fit(Model):
    """It works out each statistic on first use, but for those `known` to the fitter."""

    def __init__(
        self,
        observations: Observations,
        family: Family,
        solution: Solution,
        fitter: Callable[..., Any],
        options: Mapping[str, Any] | None = None,
        **known: Any,
    ) -> None:
        self.observations, self.design, self.source = observations, observations.design, observations.source
        self.family, self.solution, self.fitter = family, solution, fitter
        self.options, self.known = options or {}, known
        vars(self).update(known)

    @statistic
    def coefficients(self) -> Coefficients:
        return self.plain_coefficients(self.nobs - self.solution.rank)

    def plain_coefficients(self, df: int) -> Coefficients:
        """With the covariance that the model itself implies. An unknown dispersion is estimated on `df`."""
        if self.family.dispersion is not None:
            return Coefficients(self.design.names, self.solution, self.family.dispersion)
        return Coefficients(self.design.names, self.solution, self.estimated_dispersion(df) if df else math.nan, df)

    def estimated_dispersion(self, df: int) -> float:
        return self.deviance / df

    @statistic
    def nobs(self) -> int:
        return self.observations.totals.rows

    @statistic
    def deviance(self) -> float:
        return max(self.solution.deviance, 0.0)

    @statistic
    def null_deviance(self) -> float:
        return math.nan

    @statistic
    def log_likelihood(self) -> float:
        return math.nan

    @statistic
    def iterations(self) -> int:
        return self.solution.iterations

    @statistic
    def on_boundary(self) -> bool:
        return self.solution.on_boundary

    @statistic
    def is_binary(self) -> bool:
        """Whether every row is a success or a failure."""
        return self.family.is_proportion and not self.source.reduce(lambda block: np.dot(block.y, 1 - block.y))

    @statistic
    def fingerprint(self) -> Array:
        """Sums that agree for the same responses and weights, in any order."""

        def sums(block: Block) -> Array:
            weights, y = block.prior_weights, block.y if block.y.ndim == 1 else np.arange(len(block.y)) @ block.y
            return np.array([np.ones(len(block)), np.abs(y), y**2, weights]) @ weights

        return self.source.reduce(sums)

    @statistic
    def column_means(self) -> Array:
        """Of the columns as blocks hold them."""
        return self.source.reduce(lambda block: block.products(None, np.ones(len(block)))).vector() / self.design.rows

    @statistic
    def predictors(self) -> dict[str, Predictor]:
        return predictors_of(self.design, self.source)

    @statistic
    def profile_statistics(self) -> Array | None:
        return None

    def log_likelihood_at(self, coefficients: Array) -> float:
        raise ArgumentError(f"The likelihood of {self.call} is known only at its estimate. Leave out at=.")

    @property
    def log_densities(self) -> Callable[[Block], Array]:
        """Of each row's count, at weight 1. It holds no rows, so it can travel to a Dask worker."""
        family, solution = self.family, self.solution

        def of_block(block: Block) -> Array:
            assert family.log_density
            mu = solution.mean(family, solution.eta_of_fitted(block))
            return family.log_density(block.y, mu, np.ones(len(block)), Sample(0, 0, 0))

        return of_block

    @property
    def source_in_memory(self) -> MemorySource | None:
        return self.source if isinstance(self.source, MemorySource) else None

    def in_memory(self, what: str) -> MemorySource:
        if not isinstance(self.source, MemorySource):
            raise ArgumentError(f"{what} needs the rows in memory. Use a fit to a sample of the Dask frame.")
        return self.source

    def means(self, padded: bool) -> pd.Series:
        """The fitted means. Scripts ask for them again and again, so those in memory are kept."""
        if padded or self.source.is_lazy:
            return self._worked_out_means(padded)
        return detached(self._kept_means)

    @remembered
    def _kept_means(self) -> pd.Series:
        return self._worked_out_means(padded=False)

    def _worked_out_means(self, padded: bool) -> pd.Series:
        solution, family = self.solution, self.family
        return per_row(self.source, lambda block: solution.mean(family, solution.eta_of_fitted(block)), padded=padded)

    def without_rows(self) -> Model:
        model_class = next(kind for kind in type(self).__mro__ if issubclass(kind, Model) and not issubclass(kind, Fit))
        return model_class(
            design=without_rows(self.design),
            family=self.family,
            coefficients=self.coefficients.without_rows(),
            fitter=self.fitter,
            options=self.options,
            **{name: getattr(self, name) for name in model_class.statistics()},
        )

    def __reduce__(self) -> Any:
        """A pickle holds only the cells that were fitted. A Dask graph can hold a whole frame, so it is left out."""
        if not isinstance(self.source, MemorySource):
            model = self.without_rows()
            return type(model), (), vars(model)
        design = scrubbed_design(self.design)
        stored = self.source.map(lambda block: block)  # what makes blocks on each pass holds every row and column
        source = replace(stored, rows=scrubbed_rows(design, self.source.rows))
        observations = Observations(design, source, self.observations.totals)
        arguments = observations, self.family, self.solution, self.fitter, self.options
        return type(self), arguments, self.known | {"known": self.known}
