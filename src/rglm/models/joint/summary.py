"""What the summaries of models with several linear predictors share."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from rglm.arguments import refuse_idle
from rglm.arrays import Array
from rglm.inference.fields import residuals_of
from rglm.inference.single_terms import Neighbours, single_term_columns
from rglm.model.model import Model
from rglm.model.result import Result, fit_of
from rglm.models.joint.fit import JointFit
from rglm.models.joint.model import JointModel
from rglm.printing.layout import Cells
from rglm.printing.numbers import format_number
from rglm.report.summary import Parts, Summary, missing_rows_line, summarise


def deviance_lines(model: Model) -> str:
    totals = f"\nResidual Deviance: {format_number(model.deviance)} \nAIC: {format_number(model.criterion(2))} "
    return "\n".join([totals, *(line.strip() for line in missing_rows_line(model))])


class JointSummary(Summary):
    """The coefficients of every linear predictor, with their tests."""

    _model: JointModel

    def __post_init__(self) -> None:
        refuse_idle(f"on {self._model.name}, whose likelihood has none", dispersion=self._coefficients.dispersion != 1)

    def _closing_parts(self) -> Parts:
        model = self._model
        closing = f"\nLog-likelihood: {format_number(model.log_likelihood)} on {model.rank} Df"
        return ["\n".join([closing, *missing_rows_line(model), ""])]

    def _body(self) -> Sequence[str | Cells]:
        return [f"\nCall:\n{self.call}\n", *self._coefficient_parts(), *self._note_parts(), *self._closing_parts()]

    def _parts(self) -> Sequence[str | Cells]:
        return [*self._body(), *(self._correlation_parts() if self._shows_correlation else ())]


summarise.register(JointModel, JointSummary)


@single_term_columns.register
def _without_deviance(fit: JointFit, models: Neighbours) -> dict[str, Array]:
    refuse_idle(f"on {fit.name}, whose likelihood has none", scale=bool(models.scale))
    columns = single_term_columns.dispatch(object)(fit, models)
    return {name: np.asarray(values) for name, values in columns.items() if name != "Deviance"}


@residuals_of.register
def _residuals(model: JointModel, fit: Result, type: str | None) -> Any:
    return fit_of(fit, "residuals", JointFit).residuals(type)
