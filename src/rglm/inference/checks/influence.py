"""How much each row bears on the fit. As in R, rows of weight zero are left out.

Belsley, Kuh and Welsch (1980), "Regression diagnostics"; for a GLM, the one-step approximations of Williams (1987).
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.arrays import Array
from rglm.errors import choose
from rglm.model.coefficients import Coefficients
from rglm.model.protocols import Residuals
from rglm.model.result import Result, check_has_no_groups, fit_of
from rglm.model.rows import RowValues
from rglm.sources.memory import MemorySource
from rglm.sources.opening import per_row


@dataclass(frozen=True)
class Influence:
    """The measures for each row, given the few totals that they need."""

    coefficients: Coefficients
    deviance: float
    rank: int
    df_residual: int
    has_known_scale: bool

    @staticmethod
    def of(fit: Residuals) -> Influence:
        return Influence(fit.coefficients, fit.residual_squares, fit.rank, fit.nobs - fit.rank, fit.has_known_scale)

    def leverage(self, rows: RowValues) -> Array:
        return rows.leverage

    def sigma(self, rows: RowValues) -> Array:
        """The root mean deviance without the row."""
        own = np.where(rows.leverage < 1, rows.deviance_residual**2 / (1 - rows.leverage), 0)
        return np.sqrt((self.deviance - own) / (self.df_residual - 1))

    def standardised(self, rows: RowValues, kind: str = "deviance") -> Array:
        return getattr(rows, f"{kind}_residual") / np.sqrt(self.coefficients.dispersion * _slack(rows))

    def predictive(self, rows: RowValues) -> Array:
        return rows.pearson_residual / _slack(rows)

    def studentised(self, rows: RowValues) -> Array:
        size = np.sqrt(rows.deviance_residual**2 + rows.leverage * rows.pearson_residual**2 / _slack(rows))
        return np.sign(rows.deviance_residual) * size / (1 if self.has_known_scale else self.sigma(rows))

    def cook(self, rows: RowValues) -> Array:
        return self.predictive(rows) ** 2 * rows.leverage / (self.coefficients.dispersion * self.rank)

    def fit_shift(self, rows: RowValues) -> Array:
        return rows.deviance_residual * np.sqrt(rows.leverage) / (self.sigma(rows) * _slack(rows))

    def covariance_ratio(self, rows: RowValues) -> Array:
        studentised = rows.deviance_residual / (self.sigma(rows) * np.sqrt(_slack(rows)))
        return ((self.df_residual - 1 + studentised**2) / self.df_residual) ** -self.rank / _slack(rows)

    def shifts(self, rows: RowValues) -> Array:
        """A row of them for each coefficient that is not aliased."""
        pull = np.where(rows.leverage == 1, 0, np.sqrt(rows.weight) * rows.deviance_residual / (1 - rows.leverage))
        return self._root @ self.coefficients.whitened(rows.block).dense * pull

    def scaled_shifts(self, rows: RowValues) -> Array:
        return self.shifts(rows) / np.linalg.norm(self._root, axis=1, keepdims=True) / self.sigma(rows)

    @property
    def _root(self) -> Array:
        root = np.where(self.coefficients.diverging[:, None], np.nan, self.coefficients.unscaled_root)
        return root[~self.coefficients.aliased]


def _slack(rows: RowValues) -> Array:
    return np.where(rows.leverage < 1, 1 - rows.leverage, np.nan)


def measure(
    result: Result,
    function: Callable[[Influence, RowValues], Array],
    columns: Sequence[str] | None = None,
    pad: float = np.nan,
) -> Any:
    fit = fit_of(result, "A measure of influence", Residuals)
    influence, values_of, has_weightless = Influence.of(fit), fit.row_values, fit.observations.totals.weightless > 0

    def of_part(part: MemorySource) -> Any:
        values = per_row(part, lambda block: function(influence, values_of(block)), columns)
        if not has_weightless and part.rows.shown is part.rows.kept:
            return values
        weights = part.rows.pad(part.collect(lambda block: block.prior_weights))
        values[np.isnan(weights)] = pad
        return values[weights != 0]

    return fit.source.tabulate(of_part)


def estimated_names(result: Result) -> list[str]:
    fit = fit_of(result, "A measure of influence", Residuals)
    check_has_no_groups(
        "A row's pull on each coefficient", fit, "cooks_distance, or update without the row or its group"
    )
    coefficients = fit.coefficients
    return list(coefficients.names[~coefficients.aliased])


@public
def hatvalues(fit: Result) -> pd.Series:
    """The leverages. In R: `hatvalues`.

    Args:
        fit: A fitted model.

    Returns:
        A value for each row. They sum to the rank.

    Examples:
        >>> hatvalues(fit).sum().round(6)
        5.0
    """
    return measure(fit, Influence.leverage, pad=0)


@public
def cooks_distance(fit: Result) -> pd.Series:
    """How far all the coefficients move when each row is left out. In R: `cooks.distance`.

    Args:
        fit: A fitted model.

    Returns:
        A value for each row.

    Examples:
        >>> cooks_distance(fit).max().round(3)
        0.048
    """
    return measure(fit, Influence.cook)


@public
def rstandard(fit: Result, type: str = "deviance") -> pd.Series:
    """Residuals, each divided by its standard error. In R: `rstandard`.

    Args:
        fit: A fitted model.
        type: `"deviance"`, `"pearson"`, or `"predictive"` for the error in predicting each row from the others.

    Returns:
        A value for each row.

    Examples:
        >>> rstandard(fit).max().round(3)
        2.052
    """
    kind = choose("type", "deviance" if type == "sd.1" else type, ("deviance", "pearson", "predictive"))
    return measure(fit, Influence.predictive if kind == "predictive" else lambda of, rows: of.standardised(rows, kind))


@public
def rstudent(fit: Result) -> pd.Series:
    """Residuals, each standardised as if its row were left out. In R: `rstudent`.

    Args:
        fit: A fitted model.

    Returns:
        A value for each row.

    Examples:
        >>> rstudent(line).min().round(3)
        -2.945
    """
    return measure(fit, Influence.studentised)


@public
def dffits(fit: Result) -> pd.Series:
    """How many standard errors each row's fitted value owes to that row. In R: `dffits`.

    Args:
        fit: A fitted model.

    Returns:
        A value for each row.

    Examples:
        >>> dffits(line).max().round(3)
        0.272
    """
    return measure(fit, Influence.fit_shift)


@public
def covratio(fit: Result) -> pd.Series:
    """The determinant of the covariance without each row, over that with it. In R: `covratio`.

    Args:
        fit: A fitted model.

    Returns:
        A value for each row.

    Examples:
        >>> covratio(line).min().round(3)
        0.894
    """
    estimated_names(fit)
    return measure(fit, Influence.covariance_ratio)


@public
def dfbeta(fit: Result) -> pd.DataFrame:
    """How much each coefficient owes to each row. In R: `dfbeta`.

    Args:
        fit: A fitted model.

    Returns:
        A row for each row, and a column for each coefficient.

    Examples:
        >>> dfbeta(line)["smoke"].abs().max().round(1)
        28.2
    """
    return measure(fit, Influence.shifts, estimated_names(fit), pad=0)


@public
def dfbetas(fit: Result) -> pd.DataFrame:
    """How many standard errors each coefficient owes to each row. In R: `dfbetas`.

    Args:
        fit: A fitted model.

    Returns:
        A row for each row, and a column for each coefficient.

    Examples:
        >>> dfbetas(line)["smoke"].abs().max().round(2)
        0.27
    """
    return measure(fit, Influence.scaled_shifts, estimated_names(fit), pad=0)
