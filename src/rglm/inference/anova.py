"""Analysis of deviance, for the terms of one fit or across several.

As in R, the two tables are generic: a kind of model that lays its own out differently registers it.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from functools import singledispatch
from typing import Any, TypeVar

import numpy as np

from rglm.arguments import called, public, refuse_idle
from rglm.arrays import Array
from rglm.errors import ArgumentError, check_dispersion, choose
from rglm.inference.comparable import check_same_data, check_same_distribution
from rglm.inference.results import AnovaTable, chi_squared_p
from rglm.inference.score import nested_score, score_between
from rglm.loading import special
from rglm.model.model import Model
from rglm.model.protocols import Refitting, Submodel
from rglm.model.result import Result, fit_of, model_of
from rglm.progress import progress

T = TypeVar("T", bound=AnovaTable)


@public
def anova(
    fit: Result,
    *more: Result,
    dispersion: float | None = None,
    test: str | bool | None = None,
    scale: float = 0,
    **options: Any,
) -> AnovaTable:
    """Add one fit's terms in order, or compare several nested fits. In R: `anova`.

    Args:
        fit: A fitted model.
        more: Others of the same rows, each within or around the one before.
        dispersion: To use in place of the largest model's.
        scale: The same, as R calls it for `lm`.
        test: `"Chisq"` or `"LRT"`, `"F"`, `"Rao"`, `"Cp"`, or `False` for none. The default is F if the
            dispersion is estimated, and otherwise chi-squared.
        options: For one `lmer` fit, the `type` of its tests, 3 by default. For several, `refit=False` keeps REML.

    Returns:
        The analysis of deviance or, for `lm`, of variance.

    Examples:
        >>> anova(fit)["Deviance"].round(2).tolist()
        [nan, 5.98, 5.43, 8.24]
    """
    results = (fit, *more)
    leader = max(map(model_of, results), key=lambda model: model.conventions.precedence)
    given = {"dispersion": dispersion, "test": test, "scale": scale or None} | options
    return analysis(leader, results, **{name: value for name, value in given.items() if value is not None})


@singledispatch
def analysis(leader: Model, results: Sequence[Result], **arguments: Any) -> AnovaTable:
    """A kind of model whose tests are not of deviances registers its own."""
    return _of_deviance(results, **arguments)


@called("anova")
def _of_deviance(
    results: Sequence[Result], /, dispersion: float | None = None, test: str | bool | None = None, scale: float = 0
) -> AnovaTable:
    fits = [fit_of(each, "anova", Refitting, "wald_test") for each in results]
    refuse_idle("together with dispersion", scale=bool(scale) and dispersion is not None)
    check_dispersion(dispersion := scale or dispersion)
    check_same_data(fits)
    check_same_distribution(fits)
    kind = _test_kind(fits[0], test, None if scale else dispersion)
    return (
        comparison_table(fits[0], fits, kind, dispersion) if fits[1:] else sequential_table(fits[0], kind, dispersion)
    )


def _test_kind(model: Model, test: str | bool | None, dispersion: float | None) -> str:
    is_estimated = model.family.dispersion is None and dispersion is None
    if test is None and not model.family.has_default_test:
        return "none"
    if test is None or test is True:
        return "F" if is_estimated else "Chisq"
    kind = choose("test", test or "none", (*model.conventions.nested_tests, "none"))
    if kind == "F" and not is_estimated:
        raise ArgumentError(
            f"The F test needs an estimated dispersion, and this {model.family.family} fit's is fixed. "
            "Use test='Chisq', or a quasi family."
        )
    return "Chisq" if kind == "LRT" else kind


def growing_models(fit: Refitting) -> tuple[list[Array], list[Submodel]]:
    """The columns and the fit of the null model, and then of each model with one more term."""
    selections = [np.flatnonzero(fit.design.assign < count) for count in range(len(fit.design.terms.terms) + 1)]
    submodels = [fit.null_model]
    with progress("anova", len(selections)) as task:
        for columns in selections[1:-1]:
            submodels.append(fit.submodel(columns))
            task.advance()
    return selections, submodels + [fit.whole_model] * (len(selections) > 1)


@singledispatch
def sequential_table(fit: Refitting, test: str, dispersion: float | None) -> AnovaTable:
    terms, (selections, submodels) = fit.design.terms, growing_models(fit)
    residual_df, deviances = np.array([(fit.nobs - each.rank, each.deviance) for each in submodels]).T
    table = {"Df": falls(residual_df), "Deviance": np.maximum(falls(deviances), 0)}
    table |= {"Resid. Df": residual_df.astype(int), "Resid. Dev": deviances}
    if test == "Rao":
        steps = zip([fit.submodel(selections[0]), *submodels[1:]], selections, selections[1:], strict=False)
        table["Rao"] = np.array([math.nan, *(nested_score(fit.observations, fit.family, *step) for step in steps)])
    heading = (
        f"{_title(fit)}Model: {fit.family.family}, link: {fit.family.link.name}\n\n"
        f"Response: {terms.response_text.strip('`')}\n\nTerms added sequentially (first to last)\n\n"
    )
    return AnovaTable(table | tests_of(table, test, fit, dispersion), ["NULL", *terms.labels], heading)


@singledispatch
def comparison_table(first: Refitting, fits: Sequence[Refitting], test: str, dispersion: float | None) -> AnovaTable:
    largest = min(fits, key=lambda fit: fit.df_residual)
    residual_df, deviances = np.array([fit.df_residual for fit in fits]), largest.deviances_of(fits)
    table = {"Resid. Df": residual_df, "Resid. Dev": deviances, "Df": falls(residual_df), "Deviance": falls(deviances)}
    if test == "Rao":
        table["Rao"] = np.array([math.nan, *itertools.starmap(score_between, itertools.pairwise(fits))])
    return of_models(table | tests_of(table, test, largest, dispersion), fits, _title(first), AnovaTable)


def _title(model: Model) -> str:
    return f"Analysis of {'Penalised ' * model.conventions.tests_by_profile}Deviance Table\n\n"


def of_models(table: dict[str, Array], models: Sequence[Model], title: str, kind: type[T]) -> T:
    """A table with a numbered row for each model, under a list of them."""
    width, formulas = len(str(len(models))), [model.formula for model in models]
    listed = "\n".join(f"Model {number:{width}}: {formula}" for number, formula in enumerate(formulas, 1))
    return kind(table, [str(number) for number in range(1, len(models) + 1)], title + listed, models=formulas)


def falls(values: Array) -> Array:
    return np.append(math.nan, -np.diff(values) + 0.0)


def tests_of(table: dict[str, Array], test: str, largest: Model, dispersion: float | None) -> dict[str, Array]:
    scale = largest.coefficients.dispersion if dispersion is None else dispersion
    if test == "Cp":
        return {"Cp": table["Resid. Dev"] + 2 * scale * (largest.nobs - table["Resid. Df"])}
    return tests_of_gains(table["Rao" if test == "Rao" else "Deviance"], table["Df"], test, scale, largest.df_residual)


def tests_of_gains(gains: Array, df: Array, test: str, scale: float, residual_df: float) -> dict[str, Array]:
    """The columns that test falls in deviance. The models may be in either order."""
    with np.errstate(all="ignore"):
        if test == "F":
            ratio = gains / df / scale
            ratio[(df == 0) | (ratio < 0)] = np.nan
            return {"F": ratio, "Pr(>F)": special.fdtrc(np.abs(df), residual_df, ratio)}
        return {"Pr(>Chi)": chi_squared_p(gains / scale * np.sign(df), df)} if test in ("Chisq", "LRT", "Rao") else {}
