"""The covariance of the estimates: the model's own, or whichever `vcov=` asks for."""

from __future__ import annotations

from collections.abc import Callable
from functools import singledispatch
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from rglm.arguments import public, refuse_idle
from rglm.arrays import Array
from rglm.errors import ArgumentError, as_numbers, listing, suggestion
from rglm.inference.covariance_table import CovarianceTable, covariance_table
from rglm.inference.sandwich import ROBUST_TYPES, clustered, robust
from rglm.model.coefficients import Coefficients
from rglm.model.generic import generic
from rglm.model.model import Model
from rglm.model.result import Result, model_of

Covariance: TypeAlias = pd.DataFrame | Array | Callable[..., Any] | str | None
_OWN = ("classical", "iid")


@generic
def vcov(
    fit: Result, vcov: Covariance | bool = None, *, complete: bool | None = None, cluster: Any = None
) -> pd.DataFrame:
    """The covariance matrix of the coefficients. In R: `vcov`.

    Args:
        fit: A fitted model.
        vcov: Another covariance, as in `coeftest`. True or False here is taken as `complete`.
        complete: Keep the rows and columns of aliased coefficients, which are NaN. Only fixest's default is not to.
        cluster: Clusters, as in `vcovCL`.

    Returns:
        The matrix, labelled by coefficient.

    Examples:
        >>> vcov(fit).loc["smoke", "smoke"].round(4)
        0.1431
    """
    if isinstance(vcov, bool):
        vcov, complete = None, vcov
    complete = model_of(fit).conventions.shows_aliased if complete is None else complete
    return covariance_table(coefficients_with(fit, vcov, cluster), complete)


@public
def cov2cor(V: Any) -> pd.DataFrame:
    """Correlations from a covariance matrix. In R: `cov2cor`.

    Args:
        V: A square matrix, such as `vcov(fit)`.

    Returns:
        The correlations, with the same labels.

    Examples:
        >>> cov2cor(vcov(fit)).loc["lwt", "(Intercept)"].round(3)
        -0.912
    """
    matrix = as_numbers("V", V)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or (matrix.diagonal() < 0).any():
        raise ArgumentError("V must be a covariance matrix: square, and with no negative variance.")
    with np.errstate(all="ignore"):
        correlations = matrix / np.sqrt(np.outer(matrix.diagonal(), matrix.diagonal()))
    return pd.DataFrame(
        correlations, getattr(V, "index", None) if hasattr(V, "columns") else None, getattr(V, "columns", None)
    )


def coefficients_with(fit: Result, given: Covariance, cluster: Any = None) -> Coefficients:
    """The coefficients, with a covariance that may be a matrix, a function, a type such as HC3, or `~ cluster`."""
    coefficients = model_of(fit).coefficients
    if cluster is not None:
        refuse_idle(
            "together with cluster", vcov=given is not None and not (isinstance(given, str) and given == "cluster")
        )
        return by_name(model_of(fit), fit, None, cluster)
    if isinstance(given, bool | np.bool_):
        raise ArgumentError(
            f"vcov cannot be {given}, since standard errors are always worked out. Leave it out, or give another "
            "covariance, such as 'HC3' or '~ cluster'."
        )
    given = given(fit) if callable(given) else given
    source = given._source if isinstance(given, CovarianceTable) else None
    if source and source.is_estimate_of(coefficients) and covariance_table(source).equals(given):
        return source
    if not isinstance(given, str):
        return coefficients if given is None else coefficients.with_vcov(_laid_out(coefficients, given))
    return by_name(model_of(fit), fit, given, None)


@singledispatch
def by_name(model: Model, fit: Result, given: str | None, cluster: Any) -> Coefficients:
    """A kind of model that has its own names or corrections registers them."""
    if given is None or "~" in given:
        return clustered(fit, given or cluster)
    if given not in (*_OWN, *ROBUST_TYPES):
        raise ArgumentError(
            f"Unknown vcov {given!r}. {suggestion(given, [*ROBUST_TYPES, *_OWN])} To cluster, write '~ {given}'."
        )
    return model.coefficients if given in _OWN else robust(fit, given)


def _laid_out(coefficients: Coefficients, given: Any) -> Array:
    """The matrix may leave out aliased coefficients, and if it has labels they may come in any order."""
    names, shape = coefficients.names[: coefficients.covered], np.shape(as_numbers("vcov", given))
    rank = len(estimated := np.flatnonzero(~coefficients.aliased[: len(names)]))
    covered = estimated if shape != (len(names), len(names)) else np.arange(len(names))
    if shape != (len(covered), len(covered)):
        raise ArgumentError(f"vcov must be a {rank} by {rank} matrix, such as vcovHC(fit), but its shape is {shape}.")
    wanted = names[covered]
    has_labels = isinstance(given, pd.DataFrame) and not isinstance(given.index, pd.RangeIndex)
    if has_labels and not given.index.equals(wanted):
        if set(given.index) != set(wanted) or set(given.columns) != set(wanted):
            raise ArgumentError(f"vcov is for {listing(given.index)}, but this fit has {listing(wanted)}.")
        given = given.loc[wanted, wanted]
    matrix = np.zeros((len(names),) * 2) if coefficients.covered is None else coefficients.each.covariance
    matrix[np.ix_(covered, covered)] = as_numbers("vcov", given)
    return matrix
