"""Tests and intervals for linear combinations of the coefficients."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.arrays import Array
from rglm.errors import ArgumentError, as_numbers, check_fraction, choose, listing
from rglm.inference.covariance import Covariance, coefficients_with
from rglm.inference.profile import profile_limits
from rglm.inference.restrictions import as_coefficients, linear_function, restrictions, spelt
from rglm.inference.results import AnovaTable, Test
from rglm.inference.wald import (
    likelihood_ratio_columns,
    positions_of,
    tests_by_profile,
    tidy_table,
    wald_columns,
    wald_limits,
)
from rglm.loading import special
from rglm.model.coefficients import Coefficients
from rglm.model.combinations import Combinations
from rglm.model.model import Model
from rglm.model.protocols import Refitting
from rglm.model.result import Result, fit_of, model_of
from rglm.printing.numbers import format_number

_SINGULAR = 1e-14  # an eigenvalue of a correlation matrix that is only rounding


@public
def wald_test(
    fit: Result, hypothesis: Any, rhs: Any = None, *, vcov: Covariance = None, test: str | None = None
) -> Test:
    """Test linear restrictions together. In R: `car::linearHypothesis`.

    Args:
        fit: A fitted model.
        hypothesis: Coefficient names, or a pattern for them from `re.compile`; terms; equations such as
            `"rank2 = rank3"`; or a matrix with a column for each coefficient.
        rhs: What the rows of a matrix are to equal. The default is 0.
        vcov: Another covariance, as in `coeftest`.
        test: `"Chisq"` or `"F"`. As in R, the default is F for `lm`.

    Returns:
        The test, with `statistic`, `df` and `p_value`.

    Examples:
        >>> round(wald_test(fit, "factor(race)").p_value, 4)
        0.0127
    """
    model, coefficients = model_of(fit), coefficients_with(fit, vcov)
    name = choose("test", test or model.conventions.wald_test, ("Chisq", "F"))
    functions, targets = restrictions(model, hypothesis, rhs)
    if isinstance(hypothesis, str) and len(functions) > 1 and functions[:, ~model.is_parametric].any():
        raise ArgumentError(f"{hypothesis} is penalised, so it has a test of its own. See anova(fit) or summary(fit).")
    combined, df = _combined(coefficients, functions), len(functions)
    chi_squared = wald_statistic(combined, targets)
    below = coefficients.residual_df(model.df_residual)
    below = combined.denominator_df(below) if name == "F" else below
    statistic = chi_squared / df if name == "F" else chi_squared
    p_value = float(special.fdtrc(df, below, statistic) if name == "F" else special.chdtrc(df, statistic))
    pairs = zip(functions, targets, strict=True)
    equations = [f"{spelt(coefficients.names, row)} = {format_number(target)}" for row, target in pairs]
    heading = [
        "\nLinear hypothesis test:",
        *equations,
        "",
        "Model 1: restricted model",
        f"Model 2: {model.formula}",
        "",
    ]
    columns = {"Res.Df": [below + df, below], "Df": [math.nan, df]}
    if vcov is None and coefficients.follows_dispersion and model.conventions.tests_by_squares:
        # The test is then one of sums of squares.
        squares = chi_squared * coefficients.dispersion
        columns = {"Res.Df": columns["Res.Df"], "RSS": [model.deviance + squares, model.deviance], "Df": columns["Df"]}
        columns["Sum of Sq"] = [math.nan, squares]
    columns |= {name: [math.nan, statistic], f"Pr(>{name})": [math.nan, p_value]}
    table = AnovaTable(columns, [1, 2], "\n".join(heading))
    return Test(statistic, df, p_value, table, table._parts())


def wald_statistic(combinations: Combinations, targets: Array | float = 0) -> float:
    """The chi-squared statistic for all the combinations equalling their targets."""
    if not np.isfinite(combinations.estimates).all():
        raise ArgumentError(
            "The hypothesis involves coefficients with no finite estimate, which have no Wald test. "
            "Compare nested fits with anova() or drop1(), or merge the levels that have no events."
        )
    errors = _errors(combinations)
    with np.errstate(all="ignore"):
        correlations = combinations.covariance / np.outer(errors, errors)
    if not (errors > 0).all() or np.linalg.eigvalsh(correlations)[0] < _SINGULAR:
        raise ArgumentError(
            "The restrictions have a singular covariance, or one with a negative variance. Leave out any that follows "
            "from the others. Clustered errors need more clusters than restrictions, and may need fewer ways."
        )
    scores = (combinations.estimates - targets) / errors
    return float(scores @ np.linalg.solve(correlations, scores))


def f_of_all_terms(model: Model, coefficients: Coefficients) -> float:
    """NaN if there are none, or under separation, or with too few clusters."""
    slopes = np.eye(len(coefficients.names))[(model.design.assign >= 0) & ~coefficients.aliased]
    try:
        return wald_statistic(coefficients.combine(slopes, lenient=True)) / len(slopes) if len(slopes) else math.nan
    except ArgumentError:
        return math.nan


@public
def lincom(
    fit: Result,
    combination: Mapping[str, float] | str,
    exponentiate: bool = False,
    level: float = 0.95,
    *,
    vcov: Covariance = None,
) -> pd.DataFrame:
    """Estimate one combination of the coefficients. In R: `multcomp::glht`, with one row.

    Args:
        fit: A fitted model.
        combination: Weights such as `{"lwt": 10, "smoke": 1}`, or text such as `"10*lwt + smoke"`.
        exponentiate: Give the estimate and its limits as odds or rate ratios.
        level: The interval's coverage.
        vcov: Another covariance, as in `coeftest`.

    Returns:
        One row with the columns of `tidy`.

    Examples:
        >>> lincom(fit, "10*lwt", exponentiate=True)[["estimate", "conf.low", "conf.high"]].round(3)
           estimate  conf.low  conf.high
        0     0.876     0.774      0.991
    """
    model, coefficients = model_of(fit), coefficients_with(fit, vcov)
    function, constant = _function_of(coefficients.names, combination)
    check_fraction("level", level)
    combined = _combined(coefficients, function[None])
    estimate, error = combined.estimates + constant, _errors(combined)
    if tests_by_profile(model, coefficients):
        refitting = fit_of(fit, "A likelihood-ratio test", Refitting, "wald_test")
        columns = likelihood_ratio_columns(estimate, error, np.array([refitting.profile(function).rise(-constant)]))
        limits = np.array([profile_limits(refitting, function, combined.estimates[0], error[0], level)]) + constant
    else:
        columns, limits = wald_columns(estimate, error, combined.df), wald_limits(estimate, error, level, combined.df)
    term = combination if isinstance(combination, str) else spelt(coefficients.names, function)
    return tidy_table([term], columns, limits, exponentiate)


def _function_of(names: pd.Index, combination: Any) -> tuple[Array, float]:
    function, constant = np.zeros(len(names)), 0.0
    if isinstance(combination, str):
        function, constant = linear_function(names, combination)
    elif hasattr(combination, "keys"):
        amounts = dict(combination.items())
        function[positions_of(names, list(amounts))] = as_numbers("The combination", list(amounts.values()))
    else:
        function = as_coefficients(combination, names, "The combination")
    if not (function.any() and np.isfinite(function).all()):
        raise ArgumentError("The combination must give some coefficient a weight, and all weights must be finite.")
    return function, constant


def _errors(combinations: Combinations) -> Array:
    if (np.einsum("ij,ij->i", combinations.left, combinations.right) < 0).any():
        raise ArgumentError("The covariance makes a variance negative. With several ways of clustering, use fewer.")
    return combinations.errors


def _combined(coefficients: Coefficients, functions: Array) -> Combinations:
    aliased = coefficients.aliased
    if (functions[:, aliased].any(axis=1) & ~coefficients.is_estimable(functions)).any():
        names = coefficients.names[aliased & functions.any(axis=0)]
        raise ArgumentError(f"The data cannot estimate this: {listing(names)} is aliased. Leave it out.")
    return coefficients.combine(functions, lenient=True)
