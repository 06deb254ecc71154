"""R squared, and its analogues."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import singledispatch
from typing import Any, overload

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.errors import ArgumentError, DataError, choose, quietly
from rglm.families.links import LINKS
from rglm.inference.updating import on_same_rows
from rglm.model.fit import Fit
from rglm.model.model import Model
from rglm.model.protocols import Refitting, Residuals
from rglm.model.result import Result, check_has_independent_rows, check_has_no_groups, fit_of, model_of
from rglm.printing.layout import Cells, align
from rglm.printing.tables import Printed

_LABELS = {"R2_adjusted": "adj. R2", "R2_Tjur": "Tjur's R2", "R2_Nagelkerke": "Nagelkerke's R2"}
_LABELS |= {"R2_conditional": "Conditional R2", "R2_marginal": "Marginal R2"}
_LABELS |= {"ICC_adjusted": "Adjusted ICC", "ICC_unadjusted": "Unadjusted ICC"}
_LABELS |= {"R2_within": "within R2", "R2_within_adjusted": "adj. within R2", "R2_correlation": "squared correlation"}
_LABELS |= {"R2_pseudo": "pseudo R2", "R2_pseudo_adjusted": "adj. pseudo R2"}
_LABELS |= {"R2_pseudo_within": "within pseudo R2", "R2_pseudo_within_adjusted": "adj. within pseudo R2"}
_FIXEST = {"r2": "R2", "ar2": "R2_adjusted", "wr2": "R2_within", "war2": "R2_within_adjusted", "cor2": "R2_correlation"}
_FIXEST |= {"pr2": "R2_pseudo", "apr2": "R2_pseudo_adjusted"}
_FIXEST |= {"wpr2": "R2_pseudo_within", "wapr2": "R2_pseudo_within_adjusted"}


@public
def pseudo_r2(fit: Result) -> pd.Series:
    """Analogues of R squared, from the likelihood. In R: `DescTools::PseudoR2`.

    Args:
        fit: A binomial, Poisson or negative binomial fit.

    Returns:
        `McFadden`, `CoxSnell` and `Nagelkerke`, and for a binary response `Tjur`.

    Examples:
        >>> pseudo_r2(fit)["McFadden"].round(3)
        0.084
    """
    model = fit_of(fit, "pseudo_r2", Fit)
    check_has_independent_rows("pseudo_r2", model)
    check_has_no_groups("pseudo_r2", model, "r2")
    if not (model.family.is_discrete and math.isfinite(model.log_likelihood)):
        raise ArgumentError(
            f"These measures need probabilities of counts, which this {model.family.family} fit does not give. "
            "Use 1 - fit.deviance / fit.null_deviance."
        )
    gain, rows = _about_the_mean(model) - model.deviance, model.nobs
    null = np.float64(model.log_likelihood - gain / 2)
    with np.errstate(all="ignore"):
        cox_snell = -np.expm1(-gain / rows)
        measures = {
            "McFadden": -gain / 2 / null,
            "CoxSnell": cox_snell,
            "Nagelkerke": cox_snell / -np.expm1(2 * null / rows),
        }
    return pd.Series(measures | ({"Tjur": _tjur(fit_of(model, "pseudo_r2", Residuals))} if model.is_binary else {}))


def _about_the_mean(model: Model) -> float:
    """The deviance with only an intercept and the offset. The null model of `y ~ 0 + x` has not even that."""
    if model.design.terms.intercept:
        return model.null_deviance
    what = "R squared without an intercept"
    with quietly():
        other = fit_of(on_same_rows(fit_of(model, what, Fit), ". ~ . + 1", {}), what, Fit)
    if isinstance(model, Refitting) and model.family.extra_parameters:  # a theta must stay the model's own
        return model.submodel(np.arange(1), other.observations).deviance
    return other.null_deviance


def _tjur(fit: Residuals) -> float:
    """The mean probability of the events, less that of the others. Tjur (2009), The American Statistician 63, 366."""
    totals = fit.observations.totals
    sums = fit.sum(lambda r: np.array([r.block.y, 1 - r.block.y]) @ np.nan_to_num(r.block.prior_weights * r.mu))
    with np.errstate(all="ignore"):
        return float(sums[0] / totals.response - sums[1] / (totals.weight - totals.response))


class RSquared(Printed, pd.Series):
    """A Series of measures that prints under a heading. Anything computed from it is a plain Series."""

    _metadata = [*pd.Series._metadata, "title"]  # noqa: RUF012  (pandas' own hook)

    def __init__(self, measures: Any = None, kind: str = "", title: str = "") -> None:
        super().__init__(measures, dtype=float)
        self.title = f"R2 for {kind} Regression" if kind else title

    def _parts(self) -> Sequence[str | Cells]:
        labels = align([_LABELS.get(name, name) for name in self.index])
        lines = [f"  {label}: {value:.3f}" for label, value in zip(labels, self, strict=True)]
        return ["\n".join([f"# {self.title}", *lines] if self.title else lines)]


@overload
def r2(fit: Result) -> RSquared: ...


@overload
def r2(fit: Result, type: str) -> float: ...


@overload
def r2(fit: Result, type: list[str]) -> pd.Series: ...


@public
def r2(fit: Result, type: str | list[str] | None = None) -> pd.Series | float:
    """The R squared that is usual for the kind of model. In R: `performance::r2`.

    Args:
        fit: A fitted model.
        type: For just one number, its label or fixest's name for it, such as `"ar2"`, `"wr2"` or `"pr2"`. Or a list.

    Returns:
        A Series: `R2` and `R2_adjusted` for `lm`, `R2_Tjur` for a logistic model of single trials, and
        `R2_Nagelkerke` for other proportions, for counts and for the Gamma family. Any other has `R2`, the share of
        the null deviance that is explained.

    Examples:
        >>> r2(fit)
        # R2 for Logistic Regression
          Tjur's R2: 0.095
    """
    measures = usual_r2(model_of(fit))
    if not math.isfinite(measures.iloc[0]):
        raise DataError("The response does not vary in the rows that were fitted, so there is nothing to explain.")
    if type is None:
        return measures
    known = {name: label for name, label in _FIXEST.items() if label in measures} | {
        name: name for name in measures.index
    }
    if isinstance(type, list | tuple):
        return pd.Series({each: measures[known[choose("type", each, known)]] for each in type}, dtype=float)
    return float(measures[known[choose("type", type, known)]])


@singledispatch
def usual_r2(model: Model) -> RSquared:
    """A kind of model that has its own measure registers it here."""
    family = model.family
    if model.is_binary and family.link is LINKS["logit"]:
        return RSquared({"R2_Tjur": _tjur(fit_of(model, "Tjur's R squared", Residuals))}, "Logistic")
    if not math.isfinite(null := np.float64(_about_the_mean(model))):
        raise ArgumentError(f"r2 compares with the null deviance, and {model.call} has none. Compare fits by AIC().")
    with np.errstate(all="ignore"):
        # Nagelkerke's needs a deviance that has no units. Otherwise it would change with those of the response.
        if family.is_discrete or family.is_proportion or family.family in ("quasipoisson", "Gamma"):
            share = np.expm1((model.deviance - null) / model.nobs) / np.expm1(-null / model.nobs)
            return RSquared({"R2_Nagelkerke": share}, "Generalized Linear")
        return RSquared({"R2": 1 - model.deviance / null})
