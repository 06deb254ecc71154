"""Variance inflation."""

from __future__ import annotations

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.arrays import Array
from rglm.errors import ArgumentError, listing, warn
from rglm.model.cautions import advice_on_firth
from rglm.model.result import Result, model_of
from rglm.printing.tables import PlainTable
from rglm.solver.algebra import triangle


@public
def vif(fit: Result) -> pd.DataFrame:
    """Generalised variance inflation factors (Fox and Monette 1992). In R: `car::vif`.

    Args:
        fit: A fitted model with at least two terms.

    Returns:
        A row for each term, of `GVIF`, `Df` and `GVIF^(1/(2*Df))`.

    Examples:
        >>> vif(fit)["GVIF"].round(2).tolist()
        [1.09, 1.41, 1.29]
    """
    model = model_of(fit)
    design, coefficients = model.design, model.coefficients
    if len(model.sections) > 1:
        raise ArgumentError("vif needs one coefficient for each column. Take it from an lm with the same terms.")
    if (undefined := ~np.isfinite(coefficients.values)).any():
        raise ArgumentError(
            f"{listing(coefficients.names[undefined])} is aliased or infinite, so it has no variance. Drop an aliased "
            f"term, and for separation merge the levels that have no events.{advice_on_firth(model)}"
        )
    if len(design.terms.terms) < 2:
        raise ArgumentError("Variance inflation needs at least two terms.")
    if not design.terms.has_constant:
        warn("The model has no intercept, so its variance inflation factors may not be sensible.")
    assign, root = model.assign[model.assign >= 0], coefficients.unscaled_root[model.assign >= 0]
    # A term's factor is |V_tt| |(V^-1)_tt|, and roots of V and of its inverse give both without squaring.
    root = triangle(root.T / np.linalg.norm(root, axis=1))
    inverse_root = np.linalg.inv(root).T
    members = [assign == term for term in range(len(design.terms.terms))]
    factors = np.exp([_log_volume(root[:, member]) + _log_volume(inverse_root[:, member]) for member in members])
    df = np.array([member.sum() for member in members])
    return PlainTable({"GVIF": factors, "Df": df, "GVIF^(1/(2*Df))": factors ** (1 / (2 * df))}, design.terms.labels)


def _log_volume(columns: Array) -> float:
    return float(2 * np.log(np.abs(triangle(columns).diagonal())).sum())
