"""`aov`: a linear model that is printed by its terms."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public, refuse_idle
from rglm.inference.results import AnovaTable
from rglm.model.coefficients import Coefficients
from rglm.models.lm.fitting import LinearFit, least_squares
from rglm.models.lm.model import LinearModel
from rglm.models.lm.tables import variance_columns
from rglm.models.verbs import Fitted
from rglm.printing.layout import Cells, align, test_cells
from rglm.printing.numbers import format_number, format_numbers, zap_small
from rglm.report.broom import Tidying, overview, tidied
from rglm.report.summary import DIGITS, Parts, brief, missing_rows_line, summarise


class VarianceModel(LinearModel):
    name, kind_in_r2 = "aov", "Anova"

    @property
    def is_tidied_by_term(self) -> bool:
        return True


class VarianceFit(LinearFit, VarianceModel):
    pass


class VarianceSummary(AnovaTable):
    """R's `summary.aov`, as the one table that it holds."""

    _metadata = [*AnovaTable._metadata, "room"]  # noqa: RUF012  (pandas' own hook)
    room = 0

    def __getitem__(self, key: Any) -> Any:
        return self if isinstance(key, int) and key == 0 else super().__getitem__(key)  # R's [[1]]

    def _parts(self) -> Sequence[str | Cells]:
        rows = [term.ljust(self.room) for term in self.index]
        return [replace(test_cells(self, DIGITS, ""), rows=rows), *filter(None, [self.heading])]


class AOV(Fitted[VarianceSummary]):
    """A fitted analysis of variance."""


@public
def aov(
    formula: str,
    data: Any = None,
    *,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    na_action: str = "omit",
    contrasts: Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
) -> AOV:
    """Fit an analysis of variance with one stratum. In R: `aov`.

    Args:
        formula: R's formula. The arguments that are not listed are those of `glm`.
        data: A pandas, polars, Arrow or Dask frame, or a dict of columns.

    Returns:
        A linear model whose `summary` and `tidy` have a row for each term.

    Examples:
        >>> summary(aov("bwt ~ factor(race)", births))["F value"].round(2).tolist()
        [4.91, nan]
    """
    options = {"na_action": na_action, "contrasts": contrasts}
    return AOV(least_squares(VarianceFit, aov, formula, data, weights, subset, offset, env, **options))


def _is_balanced(model: VarianceModel) -> bool:
    """Whether the columns are orthogonal."""
    root = model.coefficients.unscaled_root[~model.coefficients.aliased]
    return bool(np.abs(np.triu(root, 1)).sum() < 1e-8 * np.abs(root.diagonal()).sum())


def _missing_rows(model: VarianceModel) -> list[str]:
    return [line.strip(" ()") for line in missing_rows_line(model)]


@summarise.register
def _summary(
    model: VarianceModel, coefficients: Coefficients, shows_residuals: bool, shows_correlation: bool
) -> VarianceSummary:
    is_changed = coefficients is not model.coefficients
    refuse_idle("on the table of aov. Use lm", correlation=shows_correlation, **{"vcov or dispersion": is_changed})
    table, index = variance_columns(model)
    if not model.df_residual:
        table, index = {name: table[name][:-1] for name in ("Df", "Sum Sq", "Mean Sq")}, index[:-1]
    summary = VarianceSummary(table, index, "".join(_missing_rows(model)))
    summary.room = len("(Intercept)") * model.design.terms.intercept  # R leaves it, though the row is not shown
    return summary


@tidied.register
def _tidy(model: VarianceModel, asked: Tidying) -> pd.DataFrame:
    asked.refuse_on_terms()
    return AnovaTable(*variance_columns(model)).tidy()


@overview.register
def _overview(model: VarianceModel) -> dict[str, float]:
    row = overview.dispatch(LinearModel)(model)
    return {name: row[name] for name in ("logLik", "AIC", "BIC", "deviance", "nobs", "r.squared")}


@brief.register
def _brief(model: VarianceModel, as_table: bool) -> Parts:
    table, terms = variance_columns(model)
    squares = align(format_numbers(zap_small(table["Sum Sq"], 7)))
    width = len(model.design.names)
    rank = model.coefficients.rank
    columns = {term: [text, str(df)] for term, text, df in zip(terms, squares, table["Df"], strict=True)}
    closing = [f"\nResidual standard error: {format_number(math.sqrt(model.coefficients.dispersion))}"]
    closing += [f"{width - rank} out of {width} effects not estimable"] * (rank < width)
    if len(terms) > 1:
        closing.append(f"Estimated effects {'are balanced' if _is_balanced(model) else 'may be unbalanced'}")
    closing += _missing_rows(model)
    return [
        f"Call:\n   {model.call}\n\nTerms:",
        Cells(["Sum of Squares", "Deg. of Freedom"], columns),
        "\n".join(closing),
    ]
