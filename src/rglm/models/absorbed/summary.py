"""How fixest, broom and modelsummary print and tabulate a model with absorbed effects."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from rglm.arguments import refuse_idle
from rglm.arrays import EPS, Array
from rglm.errors import ArgumentError
from rglm.inference.fields import coefficients_shown, estimates, fixed_effects
from rglm.inference.likelihood import bayesian_criterion
from rglm.inference.performance.r_squared import RSquared, usual_r2
from rglm.model.cautions import cautions
from rglm.model.coefficients import Coefficients
from rglm.models.absorbed.model import AbsorbedLinearModel, AbsorbedModel
from rglm.printing.layout import LEGEND, Cells, align, stars_of
from rglm.printing.numbers import format_number, format_numbers, rounded
from rglm.report.broom import overview
from rglm.report.summary import Parts, Summary, brief, note_lines, summarise
from rglm.report.tables.columns import own_statistics


def measures(model: AbsorbedModel, needs_within: bool = True) -> dict[str, float]:
    """fixest's R squared. Those within compare with the effects alone, and the pseudo ones are McFadden's."""
    found: dict[str, float] = {}
    own, df = np.float64(model.log_likelihood), model.df_residual or math.nan
    has_within = needs_within and model.design.groupings and model.rank_of_columns  # it takes another fit
    smaller = {"": (model.null_deviance, 1)}
    smaller |= {"_within": (model.deviance_of_effects, model.rank_of_effects)} if has_within else {}
    with np.errstate(all="ignore"):
        for name, (deviance, rank) in smaller.items() if isinstance(model, AbsorbedLinearModel) else ():
            left = np.divide(model.deviance, deviance)
            found |= {f"R2{name}": 1 - left, f"R2{name}_adjusted": 1 - left * (model.nobs - rank) / df}
        for name, (deviance, rank) in smaller.items():
            if not math.isnan(other := model.likelihood_at(deviance)):
                found[f"R2_pseudo{name}"] = 1 - own / other
                found[f"R2_pseudo{name}_adjusted"] = 1 - (own - model.rank + rank) / other
    return found | {"R2_correlation": model.squared_correlation}


class AbsorbedSummary(Summary):
    """fixest's summary."""

    _model: AbsorbedModel

    @property
    def coeftable(self) -> pd.DataFrame:
        """fixest's name for `coefficients`."""
        return self.coefficients

    def _parts(self) -> Sequence[str | Cells]:
        model, coefficients = self._model, self._coefficients
        parts: Parts = ["\n".join(self._heading()), *self._coefficient_parts(), "\n".join(_statistics(model))]
        if self._shows_correlation and coefficients.rank > 1:
            parts += ["", *self._correlation_parts()]
        return [*parts, *note_lines([text for text, _ in cautions(model)])]

    def _heading(self) -> list[str]:
        model, arguments = self._model, self._model.shown_arguments
        method = f"GLM estimation, family = {model.family.family}"
        method = {"feols": "OLS estimation", "fepois": "Poisson estimation"}.get(model.name, method)
        lines = [f"{method}, Dep. Var.: {model.design.terms.response_text}", f"Observations: {model.nobs:,}"]
        offsets = [node.text.removeprefix("offset(")[:-1] for node in model.design.terms.offsets]
        arguments["offset"] = " + ".join(filter(None, [*offsets, arguments.get("offset")]))
        lines += [
            f"{name.title()}: {text}" for name in ("subset", "offset", "weights") if (text := arguments.get(name))
        ]
        if sizes := [f"{each.term.name}: {each.count:,}" for each in model.design.groupings]:
            lines.append("Fixed-effects: " + ",  ".join(sizes))
        return lines + [f"Standard-errors: {self._coefficients.name_of_errors or 'Custom'} "] * bool(
            self._coefficients.rank
        )

    def _coefficient_parts(self) -> Parts:
        table, aliased = self.coefficients, list(self._coefficients.names[self._coefficients.aliased])
        were = "1 variable was" if len(aliased) == 1 else f"{len(aliased)} variables were"
        others = f"{len(aliased) - 2} others [full set in collin_var]"
        names = [*aliased[:2], others] if len(aliased) > 3 else aliased
        listed = " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
        removed = [f"... {were} removed because of collinearity ({listed})"] * bool(aliased)
        if table.empty:
            return [*removed]
        columns = {name: format_numbers(_rounded(table[name].to_numpy())) for name in table.columns[:3]}
        p_values = table.iloc[:, 3].to_numpy()
        texts = iter(format_numbers(p_values[~(p_values < EPS)], 5))
        columns[table.columns[3]] = ["< 2.2e-16" if p < EPS else next(texts) for p in p_values]
        stars = [mark.ljust(3) if (p_values < 0.1).any() else "" for mark in stars_of(p_values)]
        return [Cells(list(table.index), columns, stars, has_legend=False), "\n".join([*removed, "---", LEGEND])]


def _rounded(values: Array) -> list[float]:
    """The smallest keeps six digits or six decimals, and three digits if it is tiny."""
    place = math.floor(math.log10(min((abs(value) for value in values if value and math.isfinite(value)), default=1)))
    return rounded(values, max(5 - place, 1) if place >= 0 else 6 if place >= -5 else 2 - place)


def _statistics(model: AbsorbedModel) -> list[str]:
    found = measures(model)
    if isinstance(model, AbsorbedLinearModel):
        rmse = math.sqrt(model.deviance / model.fingerprint[0])
        left, right = {"RMSE": rmse}, {"Adj. R2": found["R2_adjusted"]}
        right |= {"Within R2": found["R2_within"]} if "R2_within" in found else {}
    elif math.isnan(model.log_likelihood):
        return ["", f"  Squared Cor.: {_short(found['R2_correlation'])}"]
    else:
        left = {"Log-Likelihood": model.log_likelihood, "BIC": bayesian_criterion(model)}
        right = {"Adj. Pseudo R2": found.get("R2_pseudo_adjusted", math.nan), "Squared Cor.": found["R2_correlation"]}
    return ["   ".join(pair) for pair in zip(_labelled(left, len(right)), _labelled(right, len(right)), strict=True)]


def _labelled(values: dict[str, float], lines: int) -> list[str]:
    """With the decimal points beneath one another."""
    wholes, points, decimals = zip(*(_short(value).partition(".") for value in values.values()), strict=True)
    ends = align([point + digits for point, digits in zip(points, decimals, strict=True)], left=True)
    texts = [f"{name}: {whole}{end}" for name, whole, end in zip(values, align(wholes), ends, strict=True)]
    return align(texts + [""] * (lines - len(texts)))


def _short(value: float) -> str:
    if not math.isfinite(value):
        return format_number(value)
    if value and not 1e-3 <= abs(value) < 1e9:
        mantissa, exponent = f"{value:.3e}".split("e")
        return f"{float(mantissa):g}e{int(exponent):+}"
    return f"{value:,.1f}" if abs(value) >= 10 else format_number(_rounded(np.array([value]))[0])


@summarise.register
def _summary(
    model: AbsorbedModel, coefficients: Coefficients, shows_residuals: bool, shows_correlation: bool
) -> Summary:
    is_given = coefficients.dispersion != model.coefficients.dispersion and not math.isnan(coefficients.dispersion)
    refuse_idle(f"on {model.name}. Use vcov=", dispersion=is_given)
    return AbsorbedSummary(model, coefficients, shows_residuals, shows_correlation)


@brief.register
def _brief(model: AbsorbedModel, as_table: bool) -> Parts:
    return list(AbsorbedSummary(model, model.coefficients, False, False)._parts())


@coefficients_shown.register
def _coefficients(model: AbsorbedModel) -> pd.Series:
    return estimates(model)[~model.coefficients.aliased]


@fixed_effects.register
def _effects(model: AbsorbedModel) -> dict[str, pd.Series]:
    if (effects := model.coefficients.group_effects) is None:
        raise ArgumentError(f"{model.formula} absorbs no effects. Use coef, or name factors after a bar.")
    pairs = zip(model.design.groupings, effects.values, strict=True)
    return {each.term.name: pd.Series(values[0].copy(), each.labels.view()) for each, values in pairs}


@usual_r2.register
def _r2(model: AbsorbedModel) -> RSquared:
    return RSquared(measures(model), title="R2 with Absorbed Effects")


@overview.register
def _overview(model: AbsorbedModel) -> dict[str, float]:
    found = measures(model, is_linear := isinstance(model, AbsorbedLinearModel))
    names = {"r.squared": "R2", "adj.r.squared": "R2_adjusted", "within.r.squared": "R2_within"}
    row = {name: found.get(key, math.nan) for name, key in names.items()}
    row["pseudo.r.squared"] = math.nan if is_linear else found.get("R2_pseudo", math.nan)
    row |= {"sigma": math.sqrt(model.coefficients.dispersion) if is_linear else math.nan, "nobs": model.nobs}
    return row | {"AIC": model.criterion(2), "BIC": bayesian_criterion(model), "logLik": model.log_likelihood}


@own_statistics.register
def _for_tables(model: AbsorbedModel) -> dict[str, tuple[float, int]]:
    found, names = measures(model, isinstance(model, AbsorbedLinearModel)), {"R2 Pseudo": "R2_pseudo"}
    if isinstance(model, AbsorbedLinearModel):
        names = {"R2 Within": "R2_within", "R2 Within Adj.": "R2_within_adjusted"}
    return {name: (found[key], 3) for name, key in names.items() if key in found}
