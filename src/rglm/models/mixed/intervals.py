"""`confint` for a mixed model, which as in lme4 shows its standard deviations and correlations first."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import called
from rglm.arrays import Array
from rglm.inference.covariance import Covariance, coefficients_with
from rglm.inference.profile import each_profiled, intervals, profile_table
from rglm.inference.wald import critical_value, limits_table, positions_of
from rglm.model.result import Result, fit_of
from rglm.models.mixed.components import Component, components
from rglm.models.mixed.fit import MixedFit
from rglm.models.mixed.model import MixedModel
from rglm.printing.numbers import percent_labels
from rglm.threads import numerics


@intervals.register(MixedModel)
@called("confint")
def _intervals(
    model: MixedModel,
    fit: Result,
    /,
    parm: Any,
    level: float,
    method: str | None,
    vcov: Covariance,
    signames: bool = True,
) -> pd.DataFrame:
    own = [_name(number, row, signames) for number, row in enumerate(components(model), 1)]
    names = pd.Index([*own, *model.coefficients.names])
    sets = {"theta_": own, "beta_": list(model.coefficients.names)}
    chosen = np.array(positions_of(names, sets.get(parm, parm) if isinstance(parm, str) else parm), int)
    is_own, limits = chosen < len(own), np.full((len(chosen), 2), np.nan)
    fixed = list(names[chosen[~is_own]])
    if method == "wald":
        limits[~is_own] = limits_table(coefficients_with(fit, vcov), fixed, level, math.inf)
    else:
        limits[~is_own] = profile_table(fit, fixed, level)
        limits[is_own] = limits_of_variances(model, level, chosen[is_own])
    return pd.DataFrame(limits, names[chosen], percent_labels(level))


def _name(number: int, row: Component, is_numbered: bool) -> str:
    if row.var1 is None:
        return ".sigma" if is_numbered else "sigma"
    words = f"cor_{row.var2}.{row.var1}|{row.grp}" if row.var2 else f"sd_{row.var1}|{row.grp}"
    return f".sig{number:02}" if is_numbered else words


def limits_of_variances(model: MixedModel, level: float, chosen: Iterable[int]) -> Array:
    """For some rows of `components`."""
    fit, wanted = fit_of(model, "A profile interval", MixedFit, "method='Wald'"), list(chosen)
    labels = [_name(0, row, False) for row in components(model)]
    with numerics():
        profiles = fit.by_likelihood().profiles
        each: list[Callable[[float], list[float]]] = []
        for term, width in ((term, fit.design.groupings[term].width) for term in fit.ordered_terms):
            each += [partial(profiles.of_deviation, term, j) for j in range(width)]
            each += [partial(profiles.of_correlation, term, *pair) for pair in itertools.combinations(range(width), 2)]
        each.append(profiles.of_residual)
        return each_profiled([labels[place] for place in wanted], lambda row: each[wanted[row]](critical_value(level)))
