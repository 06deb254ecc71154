"""`anova`, `drop1` and `ranova` for mixed models, in the layouts of lme4 and lmerTest."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import linalg

from rglm.arguments import called, public, refuse_idle
from rglm.arrays import Array
from rglm.caller import user_names
from rglm.design.terms import Terms
from rglm.errors import ArgumentError, choose, listing, quietly, warn
from rglm.inference.anova import analysis, falls
from rglm.inference.comparable import (
    check_has_likelihood,
    check_same_data,
    check_same_or_limit,
    labels_of,
    on_one_footing,
    testable,
)
from rglm.inference.hypotheses import wald_statistic
from rglm.inference.likelihood import bayesian_criterion
from rglm.inference.results import AnovaTable, chi_squared_p
from rglm.inference.single_terms import Neighbours, deletions, droppable, single_term_columns, term_tests
from rglm.inference.updating import on_same_rows
from rglm.loading import special
from rglm.model.fit import Fit
from rglm.model.model import Model
from rglm.model.result import Result, fit_of, model_of
from rglm.models.mixed.fit import LinearMixedFit, MixedFit
from rglm.models.mixed.hypotheses import columns_root, containing, filled_cells_root, in_order, on_average
from rglm.models.mixed.model import MixedModel, mixed_model_of
from rglm.solver.algebra import triangle

_TYPES = {"1": "I", "2": "II", "3": "III", "I": "I", "II": "II", "III": "III"}


@analysis.register(MixedModel)
@called("anova")
def _analysis(
    model: MixedModel,
    results: Sequence[Result],
    /,
    test: str | None = None,
    type: Any = None,
    ddf: str | None = None,
    refit: bool = True,
) -> AnovaTable:
    is_linear, is_alone = model.family.is_least_squares, len(results) == 1
    if not (is_alone and is_linear):
        refuse_idle("except on one lmer fit", type=type is not None, ddf=ddf is not None)
    test = None if test == "F" and is_alone and is_linear else test  # which is what such a table has
    refuse_idle(
        "on one fit. For likelihood ratios, use drop1", test=is_alone and test is not None, refit=is_alone and not refit
    )
    choose("test", test or "Chisq", ("Chisq", "LRT"))
    choose("ddf", ddf or "Satterthwaite", ("Satterthwaite",))
    if not is_alone:
        return _compared(results, refit)
    if not is_linear:
        return _sequential_wald(fit_of(model, "anova", MixedFit, "Anova"))
    kind, terms = _TYPES[choose("type", str(type or 3), _TYPES)], range(len(model.design.terms.terms))
    heading = f"Type {kind} Analysis of Variance Table with Satterthwaite's method"
    return _f_tests(model, terms, kind, heading)


def _compared(results: Sequence[Result], refits: bool) -> AnovaTable:
    models, labels = list(map(model_of, results)), labels_of(results)
    check_has_likelihood("anova", "families that have one", *models)
    check_same_data(models, all(model.family.is_normal for model in models))
    check_same_or_limit(models)
    is_refitted = refits and any(model.is_restricted for model in models)
    models = [model.by_likelihood() for model in models] if refits else on_one_footing(models)
    labels = [f"Model {n + 1}" if label == models[n].formula else label for n, label in enumerate(labels)]
    order = sorted(range(len(models)), key=lambda n: models[n].parameters)
    labels, models = [labels[n] for n in order], [models[n] for n in order]
    count, twice = np.array([(model.parameters, -2 * model.log_likelihood) for model in models]).T
    statistics, df = np.maximum(falls(twice), 0), -falls(count) + 0.0
    table = {
        "npar": count,
        "AIC": twice + 2 * count,
        "BIC": list(map(bayesian_criterion, models)),
        "logLik": -twice / 2,
    }
    p_values = chi_squared_p(statistics, testable(models, df))
    table |= {"-2*log(L)": twice, "Chisq": statistics, "Df": df, "Pr(>Chisq)": p_values}
    listed = (f"{label}: {model.formula}" for label, model in zip(labels, models, strict=True))
    heading = "\n".join(["refitting model(s) with ML (instead of REML)"] * is_refitted + ["Models:", *listed])
    return AnovaTable(table, labels, heading, models=[model.formula for model in models])


def _f_tests(model: MixedModel, terms: Sequence[int], kind: str, heading: str) -> AnovaTable:
    design, coefficients, rows = model.design, model.coefficients, []
    root = None if kind == "III" else columns_root(fit_of(model, f"A type {kind} test", Fit, "type=3"))
    for term in terms:
        above = containing(design, term)
        if root is not None and (above or kind == "I"):
            later = above if kind == "II" else list(range(term + 1, len(design.terms.terms)))
            functions = in_order(design, root, coefficients.aliased, term, later)
        elif (
            coefficients.aliased[np.isin(design.assign, above)].any()
            and isinstance(model, Fit)
            and (cells := filled_cells_root(model, term)) is not None
        ):
            warn(f"Some cells are empty, so the test of '{design.terms.labels[term]}' is only of those that have rows.")
            functions = in_order(design, cells, coefficients.aliased, term, above)
        else:
            functions = on_average(design, term)
            functions = functions if above else functions[~coefficients.aliased[design.assign == term]]
        combined = coefficients.combine(functions, lenient=True)
        if not (len(functions) and np.isfinite(combined.estimates).all()):
            rows.append([math.nan] * 3)
            continue
        rows.append([len(functions), combined.denominator_df(math.nan), wald_statistic(combined) / len(functions)])
    (count, below, ratios), labels = np.reshape(rows, (-1, 3)).T, [design.terms.labels[term] for term in terms]
    if untested := [label for label, value in zip(labels, ratios, strict=True) if math.isnan(value)]:
        warn(f"There is no type {kind} test of {listing(untested)}, given aliased columns or empty cells. Try type=2.")
    table = {"Sum Sq": ratios * count * coefficients.dispersion, "Mean Sq": ratios * coefficients.dispersion}
    table |= {"NumDF": count, "DenDF": below, "F value": ratios, "Pr(>F)": special.fdtrc(count, below, ratios)}
    return AnovaTable(table, labels, heading)


def _sequential_wald(fit: MixedFit) -> AnovaTable:
    """What each term adds to those before it, at known variances. As in lme4, it has no p-values."""
    if fit.coefficients.is_separated:
        raise ArgumentError("A separated fit has no table of Wald statistics. Use drop1(fit, test='Chisq').")
    kept, terms = ~fit.coefficients.aliased, fit.design.terms
    root = triangle(fit.estimate.known_root[kept][::-1].T).T[::-1, ::-1]
    effects, assign = linalg.solve_triangular(root, fit.solution.beta[kept]) ** 2, fit.design.assign[kept] + 1
    count, squares = (np.bincount(assign, each, len(terms.terms) + 1)[1:] for each in (None, effects))
    means = squares / np.where(count, count, np.nan)
    table = {"npar": count, "Sum Sq": squares, "Mean Sq": means, "F value": means / fit.coefficients.dispersion}
    return AnovaTable(table, terms.labels, "Analysis of Variance Table")


@single_term_columns.register
def _single_terms(fit: MixedFit, models: Neighbours) -> dict[str, Array]:
    refuse_idle("on a mixed model", scale=bool(models.scale))
    parameters = models.ranks + fit.parameters - fit.coefficients.rank
    table = {"Df": models.df, "AIC": models.deviances + models.k * parameters}
    if models.test != "none":
        table |= {"LRT": models.gains, "Pr(Chi)": chi_squared_p(models.gains, models.df)}
    return table


@term_tests.register
def _term_tests(fit: MixedFit, terms: Sequence[int], scale: float, test: str | None, k: float) -> AnovaTable:
    table = deletions(fit, terms, scale, test, k)
    return AnovaTable(table.rename(columns={"Df": "npar"}), table.index, table.heading)


@term_tests.register
def _linear_tests(fit: LinearMixedFit, terms: Sequence[int], scale: float, test: str | None, k: float) -> AnovaTable:
    """lmerTest's F tests, unless a likelihood ratio is asked for."""
    if test not in (None, "F"):
        return _term_tests(fit, terms, scale, test, k)
    refuse_idle("on F tests. Give test='Chisq'", scale=bool(scale), k=k != 2)
    return _f_tests(fit, terms, "III", f"Single term deletions using Satterthwaite's method:\n\nModel:\n{fit.formula}")


@public
def ranova(fit: Result) -> AnovaTable:
    """Test each random term, or each of its slopes, by the likelihood ratio. In R: `lmerTest::ranova`.

    A variance of zero is on the boundary, so the p-values are about twice too large.

    Args:
        fit: A mixed model. One that was fitted by REML is compared by REML.

    Returns:
        A row for the model itself, and one for each reduction.

    Examples:
        >>> ranova(mixed)["LRT"].round(2).tolist()
        [nan, 11.76]
    """
    whole = fit_of(mixed_model_of(fit, "ranova"), "ranova", MixedFit)
    terms, rows = whole.design.terms, {"<none>": (whole.parameters, whole.log_likelihood)}
    for label, others in _reductions(terms):
        if others:
            with quietly():
                formula = replace(terms, grouped=()).simplified() + "".join(f" + ({text})" for text in others)
                smaller: Model = model_of(on_same_rows(whole, formula, user_names()))
            rows[label] = smaller.parameters, smaller.log_likelihood
        else:
            rows[label] = whole.coefficients.rank + whole.family.extra_parameters, -whole.without_effects() / 2
    count, values = np.array(list(rows.values())).T
    statistics, df = (np.append(math.nan, np.maximum(each[0] - each[1:], 0)) for each in (2 * values, count))
    table = {"npar": count, "logLik": values, "AIC": 2 * (count - values), "LRT": statistics, "Df": df}
    heading = f"ANOVA-like table for random-effects: Single term deletions\n\nModel:\n{whole.formula}"
    return AnovaTable(table | {"Pr(>Chisq)": chi_squared_p(statistics, df)}, list(rows), heading)


def _reductions(terms: Terms) -> Iterator[tuple[str, list[str]]]:
    """Each with the random terms that are left. A lone slope gives way to an intercept."""
    for each in terms.grouped:
        others, own = [other.text for other in terms.grouped if other is not each], terms.columns_of(each)
        if not each.terms:
            yield f"({each.text})", others
        for term in droppable(own):
            rest = [own.spelt(other) for other in range(len(own.terms)) if other != term]
            columns = " + ".join([str(int(each.intercept or not rest)), *rest])
            yield f"{own.labels[term]} in ({each.text})", [*others, f"{columns} | {':'.join(each.factors)}"]
