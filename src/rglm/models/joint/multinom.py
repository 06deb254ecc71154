"""`multinom`, and how nnet and broom show it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.arrays import Array
from rglm.errors import ArgumentError
from rglm.families.vector.classes import Multinomial
from rglm.inference.fields import coefficients_shown
from rglm.model.cautions import announced
from rglm.model.observations import observe
from rglm.models.joint.classes import ClassFit, ClassModel, OfClasses
from rglm.models.joint.summary import JointSummary, deviance_lines
from rglm.printing.layout import Cells, matrix_cells, named_vector
from rglm.printing.numbers import format_numbers
from rglm.progress import progress
from rglm.report.broom import Tidying, overview, tidied
from rglm.report.summary import Parts, brief, summarise


class MultinomialModel(ClassModel):
    name, kind_in_anova = "multinom", "Multinomial Models"
    conventions = replace(ClassModel.conventions, predictions="class")

    @property
    def df_in_anova(self) -> float:
        return self.nobs * len(self.equations) - self.rank

    @property
    def df_of_means(self) -> float:
        return self.rank

    def by_class(self, values: Array) -> Any:
        """A row for each class after the first or, as in R, a vector if there is only one."""
        table = pd.DataFrame(values.reshape(len(self.equations), -1), self.arrangement.labels[1:], self.design.names)
        return table.copy() if len(table) > 1 else table.iloc[0].rename(None).copy()


class MultinomialFit(ClassFit, MultinomialModel):
    pass


class MultinomialSummary(JointSummary):
    """R's `summary.multinom`."""

    _model: MultinomialModel

    @property
    def coefficients(self) -> pd.DataFrame:
        """A row for each class after the first."""
        return self._model.by_class(self._coefficients.values)

    coef = coefficients

    @property
    def standard_errors(self) -> pd.DataFrame:
        """In the same shape."""
        return self._model.by_class(self._coefficients.each.errors)

    def _body(self) -> Sequence[str | Cells]:
        estimates, errors = self.coefficients, self.standard_errors
        if estimates.ndim == 1:
            tables: Parts = [matrix_cells(pd.DataFrame({"Values": estimates, "Std. Err.": errors}))]
        else:
            tables = [matrix_cells(estimates), "\nStd. Errors:", matrix_cells(errors)]
        return [f"Call:\n{self.call}\n", "Coefficients:", *tables, *self._note_parts(), deviance_lines(self._model)]


class Multinom(OfClasses[MultinomialSummary]):
    """A fitted multinomial logistic model."""

    @property
    def coefficients(self) -> Any:
        """A row for each class after the first."""
        return coefficients_shown(self._model)


summarise.register(MultinomialModel, MultinomialSummary)


@coefficients_shown.register
def _coefficients(model: MultinomialModel) -> Any:
    return model.by_class(model.coefficients.values)


@brief.register
def _brief(model: MultinomialModel, as_table: bool) -> Parts:
    own = _coefficients(model)
    table = matrix_cells(own) if own.ndim > 1 else "\n".join(named_vector(list(own.index), format_numbers(own), gap=1))
    return [f"Call:\n{model.call}\n", "Coefficients:", table, deviance_lines(model)]


@tidied.register
def _tidy(model: MultinomialModel, asked: Tidying) -> pd.DataFrame:
    names, classes = list(model.design.names), model.arrangement.labels[1:]
    table = asked.coefficients().assign(term=names * len(classes))
    table.insert(0, "y.level", np.repeat(classes, len(names)))
    return table


@overview.register
def _overview(model: MultinomialModel) -> dict[str, float]:
    first = {"edf": model.rank, "deviance": model.deviance, "AIC": model.criterion(2), "nobs": model.nobs}
    return first | {name: overview.dispatch(object)(model)[name] for name in ("logLik", "BIC")}


@public
def multinom(
    formula: str,
    data: Any = None,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    contrasts: Mapping[str, Any] | None = None,
    Hess: bool = True,
    *,
    trace: bool = False,
    env: Mapping[str, Any] | None = None,
) -> Multinom:
    """Fit the log odds of each class against the first. In R: `nnet::multinom`.

    Args:
        formula: Its response is a column of classes, or `cbind` of their counts. The arguments that are
            not listed are those of `glm`.
        weights: How often each row occurred.
        Hess: Either will do, since the fit always has its standard errors.
        trace: Print the final value of minus the log-likelihood.

    Returns:
        The fit.

    Examples:
        >>> coef(multinom("factor(race) ~ smoke", births)).round(3)
           (Intercept)  smoke
        2       -1.012 -0.637
        3        0.223 -1.689
    """
    family: Any = Multinomial()
    with progress("multinom"):
        rows = observe(formula, data, family, weights, subset, None, env, na_action=na_action, contrasts=contrasts)
        if rows.design.recipe.offsets and len(rows.design.outcomes) > 2:
            raise ArgumentError("One offset cannot serve several classes. Leave it out, or make it a term.")
        fit = MultinomialFit.of(rows, family, multinom, {})
    if trace:
        print(f"final  value {fit.deviance / 2:f} \nconverged")
    return Multinom(announced(fit))
