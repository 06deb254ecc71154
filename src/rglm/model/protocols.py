"""What a fit may be able to do beyond giving coefficients. A fit that lacks one of these is refused by name."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeVar

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.layout import Layout
from rglm.blocks.quadratic import QuadraticForm
from rglm.blocks.source import Source
from rglm.errors import ConvergenceError, listing
from rglm.model.fit import Fit
from rglm.model.observations import Observations
from rglm.model.rows import RowValues
from rglm.remembered import remembered
from rglm.solver.profile import ProfileDeviance, restricted
from rglm.solver.solution import Solution
from rglm.sources.opening import per_row

T = TypeVar("T")


class Residuals(Fit):
    """Each row has a mean and a variance. This carries residuals, influence and the diagnostic plots."""

    needs: ClassVar[str] = "a residual for each row"

    @property
    def residual_squares(self) -> float:
        """From which the dispersion without a row is found."""
        return self.deviance

    @property
    def pearson_squares(self) -> float:
        return self.sum(lambda rows: np.nansum(rows.pearson_residual**2))

    @property
    def has_cheap_leverages(self) -> bool:
        """If not, `augment` leaves out the measures of influence, as broom's does."""
        return True

    @property
    def leverage_root(self) -> Array:
        return self.solution.covariance_root

    @remembered
    def row_values(self) -> Callable[[Block], RowValues]:
        """It holds no rows, so it can travel to a Dask worker."""
        variance_of_eta = QuadraticForm(self.leverage_root, self.solution.is_ill_conditioned)
        return partial(RowValues, self.family, self.solution, variance_of_eta=variance_of_eta)

    def per_row(
        self, function: Callable[[RowValues], Array], columns: Sequence[str] | None = None, padded: bool = True
    ) -> Any:
        values_of = self.row_values
        return per_row(self.source, lambda block: function(values_of(block)), columns, padded)

    def sum(self, function: Callable[[RowValues], T], merge: Callable[[T, T], T] = operator.add) -> T:
        values_of = self.row_values
        return self.source.reduce(lambda block: function(values_of(block)), merge)


class RowScores(Protocol):
    @property
    def score(self) -> Array:
        """The slope of each row's objective in its linear predictor."""

    @property
    def weight(self) -> Array:
        """Its curvature, from which the bread was made."""

    @property
    def leverage(self) -> Array: ...


class Scores(Fit):
    """The estimate sets a sum over the rows to zero. This carries sandwich, clustered and survey errors."""

    needs: ClassVar[str] = "an estimate that sets the sum of the rows' scores to zero"

    @property
    def row_scores(self) -> Callable[[Block], RowScores]:
        raise NotImplementedError

    @property
    def within(self) -> Callable[[Block], Block]:
        """The columns that the scores multiply: less their regression on any absorbed effects."""
        return lambda block: block


class Submodel(NamedTuple):
    deviance: float
    rank: int
    solution: Solution | None = None


class Profile(NamedTuple):
    rise: Callable[[float], float]  # of the scaled deviance, when the function is held at a value
    origin: float  # where to begin, if the estimate is infinite
    unit: Callable[[], float]  # a step to take, if there is no standard error to trust
    bound: Callable[[float], float] | None = None  # quicker than the rise, never below it, and nearly always equal


class Refitting(Fit):
    """It can be fitted to other columns, rows or offsets. This carries anova, step, profiles and resampling."""

    needs: ClassVar[str] = "a fit that can be made again on other columns"

    def solve(self, rows: Source, layout: Layout) -> Solution:
        """The estimator. It is all that a subclass must give."""
        raise NotImplementedError

    def refit(self, observations: Observations, start: Array | None = None) -> Self:
        """The same kind of fit to other rows or columns. What `solve` holds fixed, a subclass estimates again here."""
        solution = self.solve(observations.started_at(start), observations.design.layout)
        return type(self)(observations, self.family, solution.started_from(start), self.fitter, self.options)

    @property
    def scale_of_deviance(self) -> float:
        """What a rise in the deviance that `solve` gives must be divided by, to be chi-squared."""
        return self.coefficients.dispersion

    @property
    def whole_model(self) -> Submodel:
        return Submodel(self.deviance, self.solution.rank, self.solution)

    @property
    def null_model(self) -> Submodel:
        return self.submodel(np.flatnonzero(self.design.assign < 0))

    def submodel(self, columns: Array, pool: Observations | None = None, start: Array | None = None) -> Submodel:
        """Fit some columns, of its own or of a `pool` on the same rows, perhaps from the means of the beta `start`."""
        pool = pool or self.observations
        try:
            solution = self.solve(restricted(pool.counted, columns, start=start), pool.design.layout.select(columns))
        except ConvergenceError as error:
            dropped = listing(pool.design.names.delete(columns))
            raise type(error)(f"The model without {dropped} cannot be fitted. {error}") from None
        return Submodel(solution.deviance, solution.rank, solution)

    def deviances_of(self, nested: Sequence[Fit]) -> Array:
        """Of fits to some of its columns, on one footing."""
        return np.array([fit.deviance for fit in nested])

    def profile(self, function: Array) -> Profile:
        """Of the one coefficient that a function picks out. Each profile is for one side of the estimate."""
        (column,), dispersion = np.flatnonzero(function), self.scale_of_deviance
        diverges = self.coefficients.diverging[column]
        deviance = ProfileDeviance(self.solve, self.observations.counted, self.solution, int(column), diverges)
        return Profile(lambda value: deviance.rise(value) / dispersion, deviance.origin, deviance.unit)
