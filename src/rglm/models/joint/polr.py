"""`polr`, and how MASS and broom show it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.errors import FormulaError, choose
from rglm.families.vector.classes import Cumulative
from rglm.inference.fields import estimates
from rglm.model.cautions import announced
from rglm.model.observations import observe
from rglm.models.joint import brant
from rglm.models.joint.classes import ClassFit, ClassModel, OfClasses
from rglm.models.joint.summary import JointSummary, deviance_lines
from rglm.printing.layout import Cells, align, matrix_cells, named_vector
from rglm.printing.numbers import format_numbers, rounded
from rglm.progress import progress
from rglm.report.broom import Tidying, overview, tidied
from rglm.report.summary import DIGITS, Parts, brief, summarise

_METHODS = ("logistic", "probit", "loglog", "cloglog", "cauchit")


class OrdinalModel(ClassModel):
    name, kind_in_anova, shows_constants = "polr", "ordinal regression models", True
    conventions = replace(
        ClassModel.conventions, predictions="class", intervals="profile", means="latent", has_t_tests=True
    )

    @property
    def thresholds(self) -> pd.Series:
        own = self.coefficients
        return pd.Series(own.values[own.listed :].copy(), own.names[own.listed :])

    @property
    def shown_options(self) -> dict[str, str]:
        return {} if self.family.method == "logistic" else {"method": f'"{self.family.method}"'}


class OrdinalFit(ClassFit, OrdinalModel):
    pass


class OrdinalSummary(JointSummary):
    """R's `summary.polr`."""

    @property
    def coefficients(self) -> pd.DataFrame:
        """The slopes and then the thresholds. As in R there are no p-values, which `coeftest` and `tidy` give."""
        return self._table.iloc[~self._coefficients.aliased, :3].set_axis(["Value", "Std. Error", "t value"], axis=1)

    coef = coefficients

    def _body(self) -> Sequence[str | Cells]:
        table, count = self._table.iloc[:, :3].set_axis(self.coefficients.columns, axis=1), self._coefficients.listed
        texts = np.reshape(align(format_numbers(rounded(table.to_numpy().ravel(), DIGITS))), table.shape)[count:]
        return [
            f"Call:\n{self.call}\n",
            *(["Coefficients:", matrix_cells(table.iloc[:count], DIGITS)] if count else ["No coefficients"]),
            "\nIntercepts:",
            Cells(list(table.index[count:]), dict(zip(table.columns, texts.T.tolist(), strict=True)), is_left=True),
            *self._note_parts(),
            deviance_lines(self._model),
        ]


class Polr(OfClasses[OrdinalSummary]):
    """A fitted ordinal model."""

    _model: OrdinalModel

    @property
    def zeta(self) -> pd.Series:
        """The thresholds between the classes."""
        return self._model.thresholds

    @property
    def method(self) -> str:
        """The distribution of the latent variable."""
        return self._model.family.method

    brant = brant.brant


summarise.register(OrdinalModel, OrdinalSummary)


@brief.register
def _brief(model: OrdinalModel, as_table: bool) -> Parts:
    def shown(title: str, values: pd.Series) -> str:
        return "\n".join([title, *named_vector(list(values.index), format_numbers(values), gap=1)])

    slopes = shown("Coefficients:", estimates(model)) if model.coefficients.listed else "No coefficients"
    return [f"Call:\n{model.call}\n", slopes, shown("\nIntercepts:", model.thresholds), deviance_lines(model)]


@tidied.register
def _tidy(model: OrdinalModel, asked: Tidying) -> pd.DataFrame:
    return asked.coefficients().assign(**{"coef.type": np.where(model.assign >= 0, "coefficient", "scale")})


@overview.register
def _overview(model: OrdinalModel) -> dict[str, float]:
    return {"edf": model.rank} | overview.dispatch(object)(model)


@public
def polr(
    formula: str,
    data: Any = None,
    weights: Any = None,
    *,
    subset: Any = None,
    na_action: str = "omit",
    contrasts: Mapping[str, Any] | None = None,
    Hess: bool = True,
    method: str = "logistic",
    env: Mapping[str, Any] | None = None,
) -> Polr:
    """Fit ordered classes, by default with proportional odds. In R: `MASS::polr`.

    A positive coefficient favours the higher classes.

    Args:
        formula: Its response is an ordered factor, or numbers. The arguments that are not listed are those of `glm`.
        weights: How often each row occurred.
        Hess: Either will do, since the fit always has its standard errors.
        method: `"logistic"`, `"probit"`, `"loglog"`, `"cloglog"` or `"cauchit"`.

    Returns:
        The fit.

    Examples:
        >>> polr("pmin(ftv, 2) ~ age", births).zeta.round(3).to_dict()
        {'0|1': 2.104, '1|2': 3.295}
    """
    family: Any = Cumulative(choose("method", method, _METHODS))
    with progress("polr"):
        rows = observe(formula, data, family, weights, subset, None, env, na_action=na_action, contrasts=contrasts)
        if not rows.design.terms.intercept:
            raise FormulaError("The thresholds are polr's intercepts, and it needs them. Leave out the 0 or - 1.")
        return Polr(announced(OrdinalFit.of(rows, family, polr, {"method": method})))
