"""How lme4, lmerTest and broom.mixed print and tabulate a mixed model."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from rglm.arguments import refuse_idle
from rglm.errors import choose
from rglm.inference.choice.abbreviations import distinct_abbreviations
from rglm.inference.covariance import coefficients_with
from rglm.inference.likelihood import bayesian_criterion
from rglm.inference.wald import coefficient_columns, wald_limits
from rglm.models.mixed.by_group import ranef
from rglm.models.mixed.components import VarianceComponents, component_cells, components
from rglm.models.mixed.fit import MixedFit
from rglm.models.mixed.intervals import limits_of_variances
from rglm.models.mixed.model import MixedModel
from rglm.models.mixed.shares import Shares
from rglm.models.residual_lines import residual_lines
from rglm.printing.layout import Cells, named_vector, triangle_cells
from rglm.printing.numbers import format_number, format_numbers, rounded
from rglm.report.broom import Tidying, overview, tidied
from rglm.report.summary import DIGITS, Parts, Summary, brief, estimates_of, missing_rows_line, summarise
from rglm.report.tables.columns import own_statistics


def _heading(model: MixedModel, tests: str = "") -> list[str]:
    family, nodes = model.family, model.options.get("nAGQ", 1)
    if family.is_least_squares:
        lines = [f"Linear mixed model fit by {'REML' if model.is_restricted else 'maximum likelihood'}{tests}"]
    else:
        method = "Laplace Approximation" if nodes == 1 else f"Adaptive Gauss-Hermite Quadrature, nAGQ = {nodes}"
        lines = [f"Generalized linear mixed model fit by maximum likelihood ({method})"]
        lines.append(f" Family: {family.family}  ( {family.link.name} )")
    given = [f"{name.capitalize():>7}: {text}" for name, text in model.shown_arguments.items()]
    return [*lines, f"Formula: {model.formula}", *given]


def _criteria(model: MixedModel, decimals: int) -> list[str]:
    if model.is_restricted:
        return [f"REML criterion at convergence: {format_number(round(-2 * model.log_likelihood, decimals))}"]
    values = model.criterion(2), bayesian_criterion(model), model.log_likelihood, -2 * model.log_likelihood
    texts = [*format_numbers(rounded(values, decimals), 15), str(model.df_residual)]
    return named_vector(["AIC", "BIC", "logLik", "-2*log(L)", "df.resid"], texts, wraps=False, gap=1)


def _counts(model: MixedModel) -> str:
    groups = "; ".join(dict.fromkeys(f"{each.term.name}, {each.count}" for each in model.groupings))
    return "\n".join([f"Number of obs: {model.nobs}, groups:  {groups}", *missing_rows_line(model)])


class MixedSummary(Summary):
    """lme4's summary, with lmerTest's degrees of freedom for a linear model."""

    _model: MixedModel

    @cached_property
    def _table(self) -> pd.DataFrame:
        columns = list(coefficient_columns(self._model, self._coefficients).items())
        df = [("df", self._coefficients.each.df)] if self._coefficients.has_own_df else []
        return pd.DataFrame(dict([*columns[:2], *df, *columns[2:]]), self._coefficients.names.view())

    @property
    def varcor(self) -> VarianceComponents:
        """The same as `VarCorr`."""
        return VarianceComponents(list(components(self._model)))

    @property
    def sigma(self) -> float:
        """The residual standard deviation."""
        return math.sqrt(self._coefficients.dispersion)

    @property
    def ngrps(self) -> pd.Series:
        """The number of groups of each factor."""
        return pd.Series({each.term.name: each.count for each in self._model.groupings})

    def _parts(self) -> Sequence[str | Cells]:
        model, rank = self._model, self._coefficients.rank
        tests = ". t-tests use Satterthwaite's method" * self._coefficients.has_own_df
        parts: Parts = ["\n".join([*_heading(model, tests), "", *_criteria(model, 1), ""])]
        if self._shows_residuals and model.scaled_residuals:
            parts.append("\n".join(["Scaled residuals: ", *residual_lines(model, model.scaled_residuals, gap=1), ""]))
        parts += ["Random effects:", component_cells(list(components(model)), DIGITS, True), _counts(model) + "\n"]
        parts += [
            p.replace("Coefficients", "Fixed effects") if isinstance(p, str) else p for p in self._coefficient_parts()
        ]
        if rank > 1 and self._shows_correlation:
            parts += self._correlation_parts()
        return [*parts, *self._note_parts()]

    def _correlation_parts(self) -> Parts:
        table = self.correlation
        rows, names = (distinct_abbreviations(list(table.index), length) for length in (11, 6))
        return ["\nCorrelation of Fixed Effects:", triangle_cells(table.to_numpy(), 3, rows, names)]


summarise.register(MixedModel, MixedSummary)


@brief.register
def _brief(model: MixedModel, as_table: bool) -> Parts:
    heading = "\n".join([*_heading(model), *_criteria(model, 4), "Random effects:"])
    fixed = ["Fixed Effects:", *estimates_of(model, as_table)[1:]]
    return [heading, component_cells(list(components(model)), DIGITS), _counts(model), *fixed]


@overview.register
def _overview(model: MixedModel) -> dict[str, float]:
    row = {"nobs": model.nobs, "sigma": math.sqrt(model.coefficients.dispersion), "logLik": model.log_likelihood}
    row |= {"AIC": model.criterion(2), "BIC": bayesian_criterion(model)}
    return row | {"REMLcrit" if model.is_restricted else "deviance": model.deviance, "df.residual": model.df_residual}


@own_statistics.register
def _for_tables(model: MixedModel) -> dict[str, tuple[float, int]]:
    rows = {}
    for group, first, second, _, value in components(model):
        name = (
            f"Cor ({first}~{second} {group})" if second else f"SD ({first} {group})" if first else "SD (Observations)"
        )
        rows[name.replace("(Intercept)", "Intercept")] = value, 3
    rows |= {f"Num.Groups: {each.term.name}": (each.count, 0) for each in model.groupings}
    if isinstance(model, MixedFit) and not model.coefficients.is_separated:
        shares = Shares.of(model, "A table")
        rows |= {"R2 Marg.": (shares.marginal, 3), "R2 Cond.": (shares.conditional, 3)}
        rows["ICC"] = shares.between_groups, 2
    return rows


@tidied.register
def _tidy(model: MixedModel, asked: Tidying) -> pd.DataFrame:
    fit, level, method, fixed = asked.fit, asked.level, asked.method, replace(asked, effects=None).coefficients()
    given = ("fixed", "ran_pars") if asked.effects is None else np.ravel(asked.effects).tolist()
    wanted, parts = [choose("effects", name, ("fixed", "ran_pars", "ran_vals")) for name in given], {}
    if "fixed" in wanted:
        if (coefficients := coefficients_with(fit, asked.vcov)).has_own_df:
            fixed.insert(4, "df", coefficients.each.df)
        parts["fixed"] = fixed
    if "ran_pars" in wanted:
        refuse_idle(
            "on variances without conf_method='profile'", conf_int=bool(level) and method != "profile" and not parts
        )
        own = list(components(model))
        terms = [f"cor__{row.var1}.{row.var2}" if row.var2 else f"sd__{row.var1 or 'Observation'}" for row in own]
        table = pd.DataFrame({"group": [row.grp for row in own], "term": terms, "estimate": [row.sdcor for row in own]})
        if level and method == "profile":
            table[["conf.low", "conf.high"]] = limits_of_variances(model, level, range(len(own)))
        parts["ran_pars"] = table
    if "ran_vals" in wanted:
        names = {"grpvar": "group", "grp": "level", "condval": "estimate", "condsd": "std.error"}
        table = parts["ran_vals"] = ranef(fit).to_frame().rename(columns=names)
        if level and "std.error" in table:
            values, errors = table["estimate"].to_numpy(), table["std.error"].to_numpy()
            table[["conf.low", "conf.high"]] = wald_limits(values, errors, level)
    whole = pd.concat([table.assign(effect=name) for name, table in parts.items()], ignore_index=True)
    first = [name for name in ("effect", "group", "level", "term") if name in whole]
    return whole[[*first, *whole.columns.drop(first)]]
