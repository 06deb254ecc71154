"""The summary of a model, as data and as R's text. Each kind of model registers its own, built on this one."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, singledispatch
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from rglm.inference.covariance import Covariance, coefficients_with, cov2cor
from rglm.inference.covariance_table import covariance_table
from rglm.inference.prediction.predict import with_dispersion
from rglm.inference.wald import coefficient_columns
from rglm.model.cautions import cautions
from rglm.model.coefficients import Coefficients
from rglm.model.generic import generic
from rglm.model.model import Model
from rglm.model.result import Result, model_of
from rglm.printing.layout import Cells, named_vector, test_cells, triangle_cells
from rglm.printing.markup import html_report
from rglm.printing.numbers import format_numbers
from rglm.printing.screenful import screenful
from rglm.printing.tables import Printed, text_report

DIGITS = 4
_NOTE_WIDTH = 80
_MOST_PRINTED = 500  # coefficients
REMEDY = "print(x.to_string()) prints all of a fit or a summary, and tidy(fit) gives a table."
Parts = list[str | Cells]
S = TypeVar("S")


class PrintedModel(Printed):
    """A fit or its summary, which prints only a screenful if it has very many coefficients."""

    _model: Model

    def to_string(self) -> str:
        """R's text in full, however many coefficients there are."""
        return text_report(self._parts())

    def __repr__(self) -> str:
        return text_report(self._shown(self._parts))

    def _repr_html_(self) -> str:
        return html_report(self._shown(self._parts))

    def _shown(self, report: Callable[[], Sequence[str | Cells]]) -> Sequence[str | Cells]:
        count = np.count_nonzero(self._model.is_parametric)
        return screenful(report, f"There are {count:,} coefficients. {REMEDY}") if count > _MOST_PRINTED else report()


@dataclass(frozen=True, eq=False, repr=False)
class Summary(PrintedModel):
    """The table of coefficients, with what R's summaries keep beside it."""

    _model: Model
    _coefficients: Coefficients
    _shows_residuals: bool
    _shows_correlation: bool

    def __post_init__(self) -> None:
        """A kind of model refuses here whatever it cannot show."""

    @cached_property
    def _table(self) -> pd.DataFrame:
        columns = coefficient_columns(self._model, self._coefficients)
        return pd.DataFrame(np.column_stack(list(columns.values())), self._coefficients.names.view(), list(columns))

    @property
    def coefficients(self) -> pd.DataFrame:
        """The table of estimates and tests, without the aliased coefficients."""
        return self._table[~self._coefficients.aliased]

    coef = coefficients

    @property
    def aliased(self) -> pd.Series:
        """Which coefficients are aliased."""
        return pd.Series(self._coefficients.aliased.copy(), self._coefficients.names.view())

    @property
    def cov_unscaled(self) -> pd.DataFrame:
        """The inverse of X'WX."""
        return covariance_table(replace(self._model.coefficients, dispersion=1.0))

    @property
    def cov_scaled(self) -> pd.DataFrame:
        """The covariance behind the tests."""
        return covariance_table(self._coefficients)

    @property
    def correlation(self) -> pd.DataFrame:
        """The correlations of the estimates."""
        return cov2cor(self.cov_scaled)

    @property
    def df(self) -> tuple[int, int, int]:
        """The rank, the residual degrees of freedom and the number of coefficients."""
        return self._coefficients.rank, self._model.df_residual, len(self._coefficients.names)

    @property
    def call(self) -> str:
        """The call, as it is printed."""
        return self._model.call

    def _parts(self) -> Sequence[str | Cells]:
        return [
            f"\nCall:\n{self.call}\n",
            *(self._residual_parts() if self._shows_residuals else ()),
            *self._coefficient_parts(),
            *self._note_parts(),
            *self._closing_parts(),
            *(self._correlation_parts() if self._shows_correlation and self._coefficients.rank > 1 else ()),
        ]

    def _residual_parts(self) -> Parts:
        return []

    def _notes(self) -> list[str]:
        is_own = self._coefficients.has_own_covariance
        return [] if is_own else ["The standard errors are from the covariance that was given."]

    def _note_parts(self) -> list[str]:
        return note_lines([text for text, _ in cautions(self._model)] + self._notes())

    def _closing_parts(self) -> Parts:
        return [
            "\n".join([f"\n{self._model.df_residual} residual degrees of freedom", *missing_rows_line(self._model), ""])
        ]

    def _coefficient_parts(self) -> Parts:
        coefficients, table = self._coefficients, self._table
        if table.empty:
            return ["No Coefficients"]
        aliased = len(table) - coefficients.rank
        heading = f"Coefficients: ({aliased} not defined because of singularities)" if aliased else "Coefficients:"
        missing = np.where(coefficients.aliased | np.isinf(coefficients.values), "NA", "NaN")
        return [heading, test_cells(table, DIGITS, missing)]

    def _correlation_parts(self) -> Parts:
        table = self.correlation
        names = list(table.index)
        return ["Correlation of Coefficients:", triangle_cells(table.to_numpy(), 2, names, names), ""]


def note_lines(notes: Sequence[str]) -> list[str]:
    return ["\n" + textwrap.fill(note, _NOTE_WIDTH, break_long_words=False, break_on_hyphens=False) for note in notes]


def missing_rows_line(model: Model) -> list[str]:
    count = model.design.incomplete
    return [f"  ({count} observation{'s' * (count > 1)} deleted due to missingness)"] if count else []


@singledispatch
def summarise(model: Model, coefficients: Coefficients, shows_residuals: bool, shows_correlation: bool) -> Printed:
    return Summary(model, coefficients, shows_residuals, shows_correlation)


@generic
def summary(
    fit: Result[S],
    dispersion: float | None = None,
    show_residuals: bool = True,
    *,
    correlation: bool | None = None,
    vcov: Covariance = None,
    cluster: Any = None,
) -> S:
    """The summary. Print it for R's text, or read its fields. In R: `summary`.

    Args:
        fit: A fitted model.
        dispersion: To use in place of the fit's. The tests are then z tests.
        show_residuals: Print the quartiles of the residuals, unless the data are a Dask frame.
        correlation: Print the correlations of the estimates too. As in R, only a small mixed model does unasked.
        vcov: Another covariance, as in `coeftest`.
        cluster: Clusters for the errors, as in `vcovCL`.

    Returns:
        The summary of that kind of model. Each has `coefficients`, or `coef` for short.

    Examples:
        >>> summary(fit).coef.loc["smoke"].round(3).tolist()
        [1.06, 0.378, 2.802, 0.005]
    """
    coefficients = with_dispersion(coefficients_with(fit, vcov, cluster), dispersion)
    if correlation is None:
        correlation = 0 < coefficients.rank <= model_of(fit).conventions.most_correlated
    return cast(S, summarise(model_of(fit), coefficients, show_residuals, correlation))


@singledispatch
def brief(model: Model, as_table: bool) -> Parts:
    """What R prints for the model itself."""
    return [f"\nCall:\n{model.call}\n", *estimates_of(model, as_table), ""]


def estimates_of(model: Model, as_table: bool) -> Parts:
    names, estimates = list(model.coefficients.names), format_numbers(model.coefficients.values, DIGITS)
    if not names:
        return ["No coefficients\n"]
    return [
        "Coefficients:",
        Cells(names, {"Estimate": estimates}) if as_table else "\n".join(named_vector(names, estimates)),
    ]
