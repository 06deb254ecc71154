"""Whether a basis is too small. Wood (2017), "Generalized Additive Models", second edition, section 5.9."""

from __future__ import annotations

import math

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.arrays import Array
from rglm.design.smooths.smooth import Smooth
from rglm.errors import check_number
from rglm.model.result import Result, fit_of
from rglm.models.gam.fit import AdditiveFit
from rglm.models.gam.model import additive_model_of
from rglm.printing.tables import PlainTable
from rglm.rlang.values import labelled, numbers
from rglm.seeds import Seed, generator_of

_NEIGHBOURS = 3


def inputs_of(fit: AdditiveFit, smooth: Smooth, copy: int) -> tuple[Array, Array]:
    """A smooth's covariates in the rows that one copy of it serves, and the places of those among the rows kept."""
    source, call = fit.in_memory("This"), smooth.call
    values, is_own = (
        fit.design.scope(source.data, "all").variables(call.inputs),
        source.collect(lambda b: b.prior_weights) > 0,
    )
    if levels := smooth.by_levels:
        is_own &= source.rows.of(labelled(values[-1]).recoded(levels).codes) == copy + smooth.skips_first
    return np.array(
        [source.rows.of(numbers(value))[is_own] for value in values[: len(call.covariates)]]
    ), np.flatnonzero(is_own)


@public
def k_check(fit: Result, subsample: int = 5000, n_rep: int = 400, *, seed: Seed = 1) -> pd.DataFrame:
    """Test whether the residuals of neighbouring rows are alike, as when `k` is too small. In R: `mgcv::k.check`.

    Args:
        fit: A model from `gam`.
        subsample: The most rows to use.
        n_rep: How many shuffles give the p-value.
        seed: A whole number or a NumPy generator.

    Returns:
        A row for each smooth. If its `p-value` is small and its `edf` is near `k'`, double its `k`.

    Examples:
        >>> k_check(gam("bwt ~ s(age)", data=births))["k'"].tolist()
        [9]
    """
    with_rows, generator = fit_of(additive_model_of(fit, "k_check"), "k_check", AdditiveFit), generator_of(seed)
    check_number("subsample", subsample, least=10)
    check_number("n_rep", n_rep, 1, 1e6)
    with_rows.in_memory("k_check")
    residuals, rows = with_rows.per_row(lambda own: own.deviance_residual, padded=False).to_numpy(), {}
    for label, (smooth, columns) in with_rows.design.smooth_columns.items():
        index = p_value = math.nan
        if smooth.basis:
            points, places = inputs_of(with_rows, smooth, smooth.labels.index(label))
            chosen = np.sort(generator.permutation(len(places))[:subsample])
            own, pairs = residuals[places[chosen]], _neighbours(points[:, chosen])
            draws = (own, *(generator.permutation(own) for _ in range(n_rep)))
            seen, *shuffled = (np.mean((each[pairs[0]] - each[pairs[1]]) ** 2) / 2 for each in draws)
            index, p_value = seen / np.mean(own**2), float(np.mean(np.less(shuffled, seen)))
        rows[label] = smooth.width, with_rows.edf[columns].sum(), index, p_value
    table = pd.DataFrame(list(rows.values()), list(rows), ["k'", "edf", "k-index", "p-value"])
    return PlainTable(table, table.index, missing="NA")


def _neighbours(points: Array) -> tuple[Array, Array]:
    if len(points) == 1:
        order = np.argsort(points[0], kind="stable")
        return order[:-1], order[1:]
    from scipy.spatial import KDTree  # slow to import

    scaled, rows = (points / np.ptp(points, axis=1, keepdims=True)).T, np.arange(points.shape[1])[:, None]
    nearest = KDTree(scaled).query(scaled, min(_NEIGHBOURS + 1, len(scaled)))[1]
    return np.broadcast_to(rows, nearest.shape)[nearest != rows], nearest[nearest != rows]
