"""Tests of each term given the others. Fox and Weisberg (2019), "An R Companion to Applied Regression", chapter 5."""

from __future__ import annotations

import functools
import math
from dataclasses import replace
from typing import Any

import numpy as np

from rglm.arguments import public, refuse_idle
from rglm.arrays import Array
from rglm.errors import ArgumentError, SeparationWarning, choose, listing, warn
from rglm.inference.covariance import Covariance, coefficients_with
from rglm.inference.hypotheses import wald_statistic
from rglm.inference.results import AnovaTable, chi_squared_p
from rglm.loading import special
from rglm.model.cautions import advice_on_firth
from rglm.model.coefficients import Coefficients
from rglm.model.model import Conventions, Model
from rglm.model.protocols import Refitting, Residuals
from rglm.model.result import Result, fit_of, model_of
from rglm.progress import progress

_TYPES = {2: "II", 3: "III", "2": "II", "3": "III", "II": "II", "III": "III"}
Hypotheses = dict[str, tuple[Array, Array]]  # for each term, the columns that are tested and those that are ignored


@public
def Anova(
    fit: Result, type: int | str = 2, test_statistic: str | None = None, *, vcov: Covariance = None
) -> AnovaTable:
    """Test each term given the others, whatever their order. In R: `car::Anova`.

    Args:
        fit: A fitted model.
        type: 2 or `"II"` ignores the terms that contain the one tested. 3 or `"III"` keeps them all.
        test_statistic: `"LR"`, `"Wald"` (or `"Chisq"`) or `"F"`. The default is F for `lm`, Wald's test for mixed,
            zero-inflated and hurdle models or if there is a `vcov`, and otherwise the likelihood ratio.
        vcov: Another covariance, as in `coeftest`.

    Returns:
        A row for each term.

    Examples:
        >>> Anova(fit)["LR Chisq"].round(2).tolist()
        [4.96, 9.33, 8.24]
    """
    model, conventions = model_of(fit), model_of(fit).conventions
    if not isinstance(type, int | str) or type not in _TYPES:
        raise ArgumentError(f"type must be 2 or 3, but it is {type!r}. For tests in order, use anova.")
    test = test_statistic or _usual_test(conventions, has_vcov=vcov is not None)
    test = choose("test_statistic", test, ("LR", "Wald", "Chisq", "F")).replace("Chisq", "Wald")
    refuse_idle("on a likelihood-ratio test. Use test_statistic='Wald'", vcov=vcov is not None and test == "LR")
    is_wald = test == "Wald" or vcov is not None or (test == "F" and "F" not in conventions.nested_tests)
    is_by_squares = conventions.tests_by_squares and test == "F"
    kind = _TYPES[type] if model.design.terms.terms else "III"
    hypotheses = _hypotheses(
        model, kind, is_wald, shows_intercept=is_wald or is_by_squares or not model.design.terms.terms
    )
    is_penalised = conventions.tests_by_profile and not is_wald
    title = "Anova" if is_by_squares and not is_wald else f"Analysis of {'Penalised ' * is_penalised}Deviance"
    heading = f"{title} Table (Type {kind} tests)\n\nResponse: {model.design.terms.response_text.strip('`')}"
    if is_wald:
        table = _by_wald(model, coefficients_with(fit, vcov), hypotheses, test)
    else:
        table = _by_refitting(fit_of(fit, "Anova", Refitting, "test_statistic='Wald'"), hypotheses, test)
    if is_wald and conventions.names_wald_tests:
        method = "chisquare tests" if test == "Wald" else "F tests" + " with Satterthwaite df" * ("Df.res" in table)
        heading = heading.replace(" tests)", f" Wald {method})", 1)
        table = {name: table[name] for name in ("Chisq", "F") if name in table} | table
    if test == "F" and not (is_wald or is_by_squares):
        heading += "\nError estimate based on Pearson residuals \n"
        table = {name + "s" * (name == "F value" and kind == "III"): values for name, values in table.items()}
    return AnovaTable(table, [*hypotheses, *["Residuals"] * (test == "F" and "Df.res" not in table)], heading)


def _usual_test(conventions: Conventions, has_vcov: bool) -> str:
    if conventions.tests_by_squares:
        return "F"
    return conventions.partial_test if conventions.nested_tests and not has_vcov else "Wald"


def _hypotheses(model: Model, kind: str, is_wald: bool, shows_intercept: bool) -> Hypotheses:
    terms, assign = model.design.terms, model.assign if is_wald else model.design.assign
    if kind == "II":
        within = [[n for n, other in enumerate(terms.members) if members < other] for members in terms.members]
        return {label: (assign == n, np.isin(assign, within[n])) for n, label in enumerate(terms.labels)}
    if model.coefficients.aliased.any() and not is_wald:
        raise ArgumentError(
            f"{listing(model.coefficients.names[model.coefficients.aliased])} is aliased, so type III tests would "
            "depend on which column was dropped. Use type=2."
        )
    if any(isinstance(value, str) for value in _origins(model).values()):
        warn(f"{caveat_of_type_three(model)} For that, fit with contr.sum and centred numbers, or use type=2.")
    labels = [(-1, "(Intercept)")] * (shows_intercept and -1 in assign) + list(enumerate(terms.labels))
    return {label: (assign == term, np.zeros(len(assign), bool)) for term, label in labels}


def _origins(model: Model) -> dict[str, str | int]:
    """Where each variable of an interaction has all its columns at 0. Under sum contrasts no level has."""
    crossing = (model.design.variables[place] for term in model.design.terms.terms if len(term) > 1 for place in term)
    origins = {v.label: v.contrast.baseline(v.suffixes) if v.contrast else 0 for v in crossing if v}
    return {name: origin for name, origin in origins.items() if origin is not None}


def caveat_of_type_three(model: Model) -> str:
    """Empty if the tests are of average effects."""
    places = listing((f"{name} is {origin!r}" for name, origin in _origins(model).items()), quote=False)
    return (
        "A type III test of a term within an interaction is of its effect where the other variables are at their "
        f"baselines ({places}), and not of its average effect."
    ) * bool(places)


def _by_wald(model: Model, coefficients: Coefficients, hypotheses: Hypotheses, test: str) -> dict[str, Any]:
    if (aliased := coefficients.aliased).any():
        warn(f"{listing(coefficients.names[aliased])} is aliased, so Wald's tests are of the columns that remain.")
        hypotheses = {label: (own & ~aliased, ignored & ~aliased) for label, (own, ignored) in hypotheses.items()}
    unit = np.eye(len(coefficients.names))

    def statistic(columns: Array) -> float:
        if not model.is_parametric[columns].all():
            return 0.0
        if coefficients.diverging[columns].any():
            return math.nan
        return wald_statistic(coefficients.combine(unit[columns], lenient=True)) if columns.any() else 0.0

    chi_squared = np.maximum([statistic(own | ignored) - statistic(ignored) for own, ignored in hypotheses.values()], 0)
    if untested := [label for label, value in zip(hypotheses, chi_squared, strict=True) if math.isnan(value)]:
        warn(
            f"There is no Wald test of {listing(untested)}, which rests on a coefficient with no finite estimate. "
            f"Use the likelihood ratio, or merge levels.{advice_on_firth(model)}",
            SeparationWarning,
        )
    df = np.array([own.sum() for own, _ in hypotheses.values()])
    chi_squared[df == 0] = math.nan
    if any(is_penalised := [not model.is_parametric[own].all() for own, _ in hypotheses.values()]):
        chi_squared[is_penalised] = math.nan
        warn("Anova tests only the parametric terms. For the smooths too, use anova.")
    if test != "F":
        return {"Df": df, "Chisq": chi_squared, "Pr(>Chisq)": chi_squared_p(chi_squared, df)}
    if coefficients.has_own_df:
        below = [_denominator_df(coefficients, *each) for each in hypotheses.values()]
        return {"F": chi_squared / df, "Df": df, "Df.res": below, "Pr(>F)": special.fdtrc(df, below, chi_squared / df)}
    ratios, df = np.append(chi_squared / df, math.nan), np.append(df, coefficients.residual_df(model.df_residual))
    return {"Df": df, "F": ratios, "Pr(>F)": special.fdtrc(df, df[-1], ratios)}


def _denominator_df(coefficients: Coefficients, own: Array, ignored: Array) -> float:
    """For that part of a term's estimates which is independent of those that are ignored."""
    each = coefficients.each
    left, others = each.left[own], np.linalg.qr(each.left[ignored].T)[0]
    left = left - left @ others @ others.T
    return replace(each, left=left, right=left).denominator_df(math.nan) if len(left) else math.nan


def _by_refitting(fit: Refitting, hypotheses: Hypotheses, test: str) -> dict[str, Any]:
    choose(
        "test_statistic",
        "LRT" if test == "LR" and "LRT" in fit.conventions.nested_tests else test,
        (*fit.conventions.nested_tests, "Wald"),
    )

    @functools.cache
    def without(columns: bytes) -> Array:
        kept = np.flatnonzero(~np.frombuffer(columns, bool))
        return np.array((fit.whole_model if len(kept) == len(columns) else fit.submodel(kept))[:2])

    changes = []
    with progress("Anova", len(hypotheses)) as task:
        for own, ignored in hypotheses.values():
            changes.append(without((own | ignored).tobytes()) - without(ignored.tobytes()))
            task.advance()
    rises, df = np.reshape(changes, (-1, 2)).T * [[1], [-1]]
    rises, df = np.where(df > 0, np.maximum(rises, 0), 0), df.astype(int)
    with np.errstate(all="ignore"):
        if test == "LR":
            statistics = rises / fit.scale_of_deviance
            return {"LR Chisq": statistics, "Df": df, "Pr(>Chisq)": chi_squared_p(statistics, df)}
        squares = np.append(rises, fit_of(fit, "An F test", Residuals).pearson_squares)
        df = np.append(df, fit.df_residual)
        ratios = np.append((squares / df)[:-1] / (squares / df)[-1], math.nan)
    return {"Sum Sq": squares, "Df": df, "F value": ratios, "Pr(>F)": special.fdtrc(df, df[-1], ratios)}
