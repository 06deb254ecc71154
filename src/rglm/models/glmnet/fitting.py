"""`glmnet` and `cv_glmnet`."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public, refuse_idle
from rglm.errors import ArgumentError, DataWarning, check_fraction, check_number, warn
from rglm.families.catalogue import FamilyLike, as_family, gaussian
from rglm.model.observations import observe
from rglm.models.glmnet.matrices import as_matrix, stand_in
from rglm.models.glmnet.model import PathFit
from rglm.models.glmnet.problem import INTERCEPT, Problem, as_penalties, plain_factors
from rglm.models.glmnet.result import CvGlmnet, Glmnet
from rglm.models.glmnet.validation import cross_validate, folds_of, measure_for
from rglm.progress import progress
from rglm.seeds import Seed
from rglm.sources.memory import MemorySource
from rglm.threads import numerics

_MOST_PENALTIES = 10_000


@public
def glmnet(
    formula: Any = None,
    data: Any = None,
    family: FamilyLike = gaussian,
    *,
    alpha: float = 1,
    lambda_: Any = None,
    nlambda: int = 100,
    lambda_min_ratio: float | None = None,
    penalty_factor: Any = None,
    standardize: bool = True,
    intercept: bool | None = None,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    na_action: str = "omit",
    contrasts: Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
    x: Any = None,
    y: Any = None,
) -> Glmnet:
    """Fit the path of the lasso, ridge regression or the elastic net. In R: `glmnet::glmnet`.

    It minimises deviance / (2 n) + lambda (alpha |b| + (1 - alpha) b^2 / 2), summed over the standardised columns.

    Args:
        formula: R's formula as text, or else the matrix `x`.
        data: A frame, as for `glm`, or else the response `y`.
        family: Any of `glm`'s.
        alpha: 1 for the lasso, 0 for ridge regression, or between them.
        lambda_: The penalties. By default they fall from the least that makes every coefficient zero.
        nlambda: How many of those there are, unless the deviance levels off sooner.
        lambda_min_ratio: The last as a share of the first: 0.0001, or 0.01 with more columns than rows.
        penalty_factor: One for each column, or a dict by column or term. 0 spares a column, and infinity excludes it.
        standardize: Penalise each column as if its standard deviation were 1. Coefficients are on the data's scale.
        intercept: Whether there is one. It has no penalty. The default is what the formula says.
        weights: As for `glm`.
        subset: As for `glm`.
        offset: As for `glm`.
        na_action: As for `glm`.
        contrasts: As for `glm`.
        env: As for `glm`.
        x: A NumPy array, a numeric frame or a SciPy sparse matrix, with no column for the intercept.
        y: Its response. As in R, two columns are counts of successes and then failures, but the reverse if the
            family is the text `"binomial"`.

    Returns:
        The path. Give `s=`, a penalty, to `coef` and `predict`.

    Examples:
        >>> path = glmnet("low ~ age + lwt + smoke + ftv", births, binomial)
        >>> coef(path, s=0.05).round(4).tolist()
        [-0.3167, 0.0, -0.0044, 0.2223, 0.0]
    """
    return Glmnet(_fitted(**locals()))


@public
def cv_glmnet(
    formula: Any = None,
    data: Any = None,
    family: FamilyLike = gaussian,
    *,
    alpha: float = 1,
    lambda_: Any = None,
    nlambda: int = 100,
    lambda_min_ratio: float | None = None,
    penalty_factor: Any = None,
    standardize: bool = True,
    intercept: bool | None = None,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    na_action: str = "omit",
    contrasts: Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
    x: Any = None,
    y: Any = None,
    nfolds: int = 10,
    foldid: Any = None,
    type_measure: str = "default",
    seed: Seed = None,
) -> CvGlmnet:
    """Choose the penalty of `glmnet` by cross-validation. In R: `glmnet::cv.glmnet`.

    The other arguments are those of `glmnet`.

    Args:
        nfolds: How many folds to draw.
        foldid: Or else each row's fold, as values or as an R expression.
        type_measure: `"deviance"`, `"mse"`, `"mae"`, or for a binomial family `"class"` or `"auc"`.
        seed: For the folds.

    Returns:
        The path with `cvm`, `cvsd`, `lambda_min` and `lambda_1se`. `coef` and `predict` use the last, unless given `s`.

    Examples:
        >>> chosen = cv_glmnet("bwt ~ age + lwt + smoke + ui", births, foldid=[1, 2, 3] * 63)
        >>> coef(chosen, s="lambda.min").index.tolist()
        ['(Intercept)', 'age', 'lwt', 'smoke', 'ui']
    """
    return CvGlmnet(_fitted(**locals()))


def _fitted(formula: Any, data: Any, x: Any, y: Any, **given: Any) -> PathFit:
    if hasattr(given["family"], "columns"):
        raise ArgumentError("glmnet takes the data before the family, as R's takes x and y. Write family=...")
    family, options = as_family(given["family"]), _options(**given)
    per_row = {name: given[name] for name in ("weights", "subset", "offset")}
    if (x is not None and formula is not None) or (y is not None and data is not None):
        raise ArgumentError("Give a formula and data, or else x and y, and not both.")
    matrix, inputs = None, {}
    if formula is None and x is None:
        raise ArgumentError("Give a formula and data, as in glmnet('y ~ .', data), or a matrix, as in glmnet(x, y).")
    if _is_formula(formula):
        refuse_idle("with a formula", y=y is not None)
    else:
        refuse_idle("on a matrix", contrasts=bool(given["contrasts"]))
        matrix, y = as_matrix(formula if x is None else x, "x"), data if y is None else y
        formula, data = stand_in(matrix, y, given["family"])
        x = (
            matrix.values
            if matrix.names is None
            else pd.DataFrame(matrix.values, matrix.rows, matrix.names, copy=False)
        )
        inputs = {"x": x, "na_action": given["na_action"], "family": given["family"]}
        inputs |= {name: copy.deepcopy(value) for name, value in (per_row | {"y": y}).items()}
    with numerics(), progress("glmnet"):
        coding = {"na_action": given["na_action"], "contrasts": given["contrasts"]}
        observed = observe(formula, data, family, **per_row, env=given["env"], **coding)
        design, source, values = observed.design, observed.source, None
        names = [INTERCEPT, *(matrix.labels if matrix else design.names[int(design.terms.intercept) :])]
        if matrix and isinstance(source, MemorySource):
            values = matrix.values if source.rows.kept is None else matrix.values[source.rows.kept]
        for message in design.warnings:
            if "times its weights" not in message:  # that one is about standard errors
                warn(message, DataWarning)
        if "nfolds" in given:
            measure, foldid, seed = measure_for(family, given["type_measure"]), given["foldid"], given["seed"]
            folds = folds_of(observed, given["nfolds"], foldid, seed)
            problem = Problem(observed, values, names, family, options, folds)
            paths, validation = cross_validate(problem, int(folds.max()) + 1, measure)
            options |= {"nfolds": int(given["nfolds"]), "type_measure": given["type_measure"]}
            options["seed"] = None if seed is None or isinstance(seed, np.random.Generator) else int(seed)
            options["foldid"] = foldid if foldid is None or isinstance(foldid, str) else True  # values are not stored
            inputs |= {"foldid": copy.deepcopy(foldid)} if options["foldid"] is True else {}
        else:
            problem = Problem(observed, values, names, family, options)
            paths, validation = problem.solve(), None
        known = {
            "names": names,
            "source_kind": "formula" if matrix is None else "frame" if matrix.names else "matrix",
            "lambdas": np.array(paths.lambdas),
            "path": problem.coefficients(paths),
            "deviances": np.array(paths.deviances),
            "null_deviance": paths.null_deviance,
        }
    fit = PathFit(observed, family, None, refit, options, matrix=values, validation=validation, **known)  # type: ignore[arg-type]
    fit.inputs = inputs
    return fit


def refit(formula: Any, **arguments: Any) -> Glmnet | CvGlmnet:
    """A cross-validated fit has `nfolds` among its options, and its `glmnet_fit` does not."""
    return (cv_glmnet if "nfolds" in arguments else glmnet)(formula, **arguments)


def _is_formula(given: Any) -> bool:
    return isinstance(given, str) or type(given).__module__.startswith("formulaic.formula")


def _options(alpha: float, lambda_: Any, nlambda: int, lambda_min_ratio: float | None, **given: Any) -> dict[str, Any]:
    """Checked, and as plain data."""
    check_number("alpha", alpha, 0, 1)
    check_number("nlambda", nlambda, 1, _MOST_PENALTIES)
    if lambda_min_ratio is not None:
        check_fraction("lambda_min_ratio", lambda_min_ratio)
    if lambda_ is not None:
        refuse_idle("together with lambda_", nlambda=nlambda != 100, lambda_min_ratio=lambda_min_ratio is not None)
        lambda_ = np.sort(as_penalties("lambda_", lambda_))[::-1].tolist()
    return {
        "alpha": float(alpha),
        "lambda_": lambda_,
        "nlambda": int(nlambda),
        "lambda_min_ratio": lambda_min_ratio,
        "penalty_factor": plain_factors(given["penalty_factor"]),
        "standardize": bool(given["standardize"]),
        "intercept": given["intercept"],
    }
