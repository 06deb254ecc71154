"""What the summaries of models with several linear predictors share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import refuse_idle
from rglm.arrays import Array
from rglm.inference.fields import residuals_of
from rglm.inference.single_terms import Neighbours, single_term_columns
from rglm.model.cautions import cautions
from rglm.model.coefficients import Coefficients
from rglm.model.model import Model
from rglm.model.result import Result, fit_of
from rglm.models.joint.fit import JointFit
from rglm.models.joint.model import JointModel
from rglm.printing.layout import Cells, test_cells
from rglm.printing.numbers import format_number, format_numbers
from rglm.report.summary import DIGITS, Parts, Summary, missing_rows_line, note_lines, summarise


def matrix_cells(table: pd.DataFrame, digits: int = 7) -> Cells:
    """As R prints a matrix, with a format for each column."""
    return Cells(list(table.index), {str(name): format_numbers(values, digits) for name, values in table.items()})


def deviance_lines(model: Model) -> str:
    totals = f"\nResidual Deviance: {format_number(model.deviance)} \nAIC: {format_number(model.criterion(2))} "
    return "\n".join([totals, *(line.strip() for line in missing_rows_line(model))])


class JointSummary(Summary):
    """The coefficients of every linear predictor, with their tests."""

    _model: JointModel

    def _tests(self, table: pd.DataFrame) -> Cells:
        return test_cells(list(table.index), table.to_dict("list"), DIGITS, ["NA"] * len(table))

    def _cautions(self) -> list[str]:
        return note_lines([text for text, _ in cautions(self._model)] + self._notes())

    def _closing_parts(self) -> Parts:
        model = self._model
        closing = f"\nLog-likelihood: {format_number(model.log_likelihood)} on {model.rank} Df"
        return ["\n".join([closing, *missing_rows_line(model), ""])]

    def _body(self) -> Sequence[str | Cells]:
        return [f"\nCall:\n{self.call}\n", *self._coefficient_parts(), *self._cautions(), *self._closing_parts()]

    def _parts(self) -> Sequence[str | Cells]:
        return [*self._body(), *(self._correlation_parts() if self._shows_correlation else ())]


def summary_as(kind: type[JointSummary]) -> Any:
    def made(model: JointModel, coefficients: Coefficients, shows_residuals: bool, shows_correlation: bool) -> Summary:
        refuse_idle(f"on {model.name}, whose likelihood has none", dispersion=coefficients.dispersion != 1)
        return kind(model, coefficients, shows_residuals, shows_correlation)

    return made


summarise.register(JointModel, summary_as(JointSummary))


@single_term_columns.register
def _without_deviance(fit: JointFit, models: Neighbours) -> dict[str, Array]:
    refuse_idle(f"on {fit.name}, whose likelihood has none", scale=bool(models.scale))
    columns = single_term_columns.dispatch(object)(fit, models)
    return {name: np.asarray(values) for name, values in columns.items() if name != "Deviance"}


@residuals_of.register
def _residuals(model: JointModel, fit: Result, type: str | None) -> Any:
    return fit_of(fit, "residuals", JointFit).residuals(type)
