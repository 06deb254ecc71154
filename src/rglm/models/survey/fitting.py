"""`svyglm`: a weighted fit, whose covariance is a sandwich with the design's variance of the total score as its meat.

Binder (1983), "On the variances of asymptotically normal estimators from complex surveys".
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Set
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.design.recipe import PER_ROW_ARGUMENTS, with_values
from rglm.errors import ArgumentError
from rglm.families.catalogue import FamilyLike, as_family, gaussian
from rglm.families.family import Family
from rglm.inference.updating import carried_over, refitted
from rglm.model.cautions import announced
from rglm.model.coefficients import Coefficients
from rglm.model.fit import statistic
from rglm.model.observations import observe
from rglm.model.protocols import Residuals
from rglm.model.result import Result
from rglm.model.rows import RowValues
from rglm.models.glm.fitting import GlmFit, glm, starting_beta
from rglm.models.glm.result import GLM
from rglm.models.survey.model import SurveyModel
from rglm.models.survey.sample import SurveyDesign
from rglm.models.survey.stages import degrees_of_freedom, variance_of_total
from rglm.progress import progress
from rglm.remembered import remembered
from rglm.rlang.syntax import Node
from rglm.rlang.values import Matrix, Vector
from rglm.solver.control import Control, as_control
from rglm.solver.solution import Solution
from rglm.solver.solve import solve
from rglm.threads import numerics

_WEIGHTS, _OFFSET = PER_ROW_ARGUMENTS["weights"], PER_ROW_ARGUMENTS["offset"]
_TO_THE_MAXIMUM = 1e-13  # the sandwich takes the scores to add up to zero, which at R's stopping point they do not


class _Rows(RowValues):
    """As in R, a Pearson residual has the mean sampling weight, since a row's own says nothing of its variance."""

    def __init__(self, family: Family, solution: Solution, mean_weight: float, block: Block) -> None:
        super().__init__(family, solution, block)
        self.mean_weight = mean_weight

    @remembered
    def pearson_residual(self) -> Array:
        block = self.block
        weights = self.mean_weight * (block.prior_weights > 0) * (1 if block.trials is None else block.trials)
        return RowValues(self.family, self.solution, replace(block, weights=weights)).pearson_residual


class _Subset(NamedTuple):
    """A subset that an earlier fit has settled, with the values for its rows that came from outside the data."""

    is_chosen: Array | None
    label: str | None
    extras: Mapping[str, Vector | Matrix]


class SurveyFit(Residuals, SurveyModel):
    """It has no `Scores` or `Refitting` to offer, since all that those carry takes the rows as independent."""

    mean_weight: float
    # For `update`. A pickle leaves it out, as it has every column of the data.
    sample: tuple[SurveyDesign, Array | None] | None = None

    @property
    def sampling_weights(self) -> Node | None:
        return self.sample[0]._rule if self.sample else None

    @statistic
    def residual_quartiles(self) -> None:
        return None

    @remembered
    def row_values(self) -> Callable[[Block], RowValues]:
        return partial(_Rows, self.family, self.solution, self.mean_weight)


@public
def svyglm(
    formula: str,
    design: SurveyDesign,
    subset: Any = None,
    family: FamilyLike = gaussian,
    start: Any = None,
    *,
    offset: Any = None,
    na_action: str = "omit",
    contrasts: Mapping[str, Any] | None = None,
    control: Control | Mapping[str, Any] | None = None,
    epsilon: float | None = None,
    maxit: int | None = None,
    env: Mapping[str, Any] | None = None,
) -> GLM:
    """Fit a generalised linear model to a survey, with errors from its design. In R: `survey::svyglm`.

    Args:
        formula: R's formula. The arguments that are not listed are those of `glm`.
        design: From `svydesign`, which holds the data and the weights.
        subset: The domain to fit. The rest of the sample still counts in the variance, as incomplete rows do.
        family: As for `glm`. `binomial` and `quasibinomial` give the same answers, and so do the two for counts.

    Returns:
        The fit, with t tests on the design's degrees of freedom.

    Examples:
        >>> design = svydesign("~age", weights="~lwt", data=births)
        >>> confint(svyglm("low ~ smoke", design, family=binomial)).loc["smoke"].round(2).tolist()
        [0.15, 1.38]
    """
    if not isinstance(design, SurveyDesign):
        raise ArgumentError(
            f"design must come from svydesign(ids=..., weights=..., data=...), but it is a {type(design).__name__}."
        )
    if callable(subset) or hasattr(subset, "linkinv"):
        raise ArgumentError("As in R, svyglm's third argument is the subset. Write family=... for the family.")
    if not isinstance(subset, _Subset):
        label = subset if isinstance(subset, str | None) else "..."
        subset = _Subset(None if subset is None else design._meeting(subset), label, {})
    family = as_family(family)
    control = as_control(control or {"epsilon": _TO_THE_MAXIMUM}, epsilon=epsilon, maxit=maxit)
    if not isinstance(offset, str | Node | None):
        design, offset = replace(design, _table=with_values(design._table, _OFFSET, offset, "offset")), _OFFSET
    domain = design if subset.is_chosen is None else design._domain(subset.is_chosen)
    # As in R, the weights of the domain have a mean of 1. That sets the scale of the deviance, and of nothing else.
    weights = domain._weights / domain._weights[domain._weights > 0].mean()
    table = domain._table.with_extras({**subset.extras, **domain._table.extras, _WEIGHTS.key: weights})
    reading = {"na_action": na_action, "contrasts": contrasts}
    with numerics(), progress("svyglm"):
        # Weighted counts are not whole, and that is no fault here.
        rows = observe(formula, table, replace(family, is_discrete=False), _WEIGHTS, None, offset, env, **reading)
        beta = starting_beta(rows, start)
        solution = solve(rows.started_at(beta), rows.design.layout, family, rows.totals, control).started_from(beta)
        options = {"control": vars(control), "subset": subset.label}
        known = _by_design(GlmFit(rows, family, solution, glm, options), domain, weights)
    fit = SurveyFit(rows, family, solution, svyglm, options, **known)
    fit.sample = design, subset.is_chosen
    return GLM(announced(fit))


def _by_design(weighted: GlmFit, domain: SurveyDesign, weights: Array) -> dict[str, Any]:
    """The statistics of a survey fit, from the fit that takes its weights at face value."""
    source, family, solution = weighted.in_memory("svyglm"), weighted.family, weighted.solution
    rows, weights = source.rows.of(domain._rows), source.rows.of(weights)
    counted = rows[source.collect(lambda block: block.prior_weights) > 0]
    design_df = degrees_of_freedom(domain._stages[0], counted)
    naive = Coefficients(weighted.design.names, solution, df=max(design_df + 1 - solution.rank, 0))
    variance = weighted.deviance / weighted.observations.totals.weight if family.is_least_squares else None

    def totals_by(labels: Array, count: int) -> Array:
        def of_block(block: Block, own: Array) -> tuple[Array, Array]:
            """The scores of the coefficients, and for the AIC those of a constant and of a normal variance."""
            values = weighted.row_values(block)
            scores = [values.score, values.deviance_residual**2 - (variance or 0) * block.prior_weights]
            codes, units = pd.factorize(own)
            others = [np.bincount(codes, each, len(units)) for each in scores]
            return units, np.column_stack([naive.for_meat(block).sums_by(codes, len(units), values.score), *others])

        totals: Any = None
        for units, sums in source.alongside(labels, of_block):
            totals = np.zeros((count, sums.shape[1])) if totals is None else totals
            totals[units] += sums
        return totals

    meat = variance_of_total(domain._stages, rows, totals_by, domain._lonely)
    mean_weight = float(weights[weights > 0].mean())
    coefficients = replace(naive.with_own_meat(meat[:-2, :-2]), dispersion=_dispersion(weighted, weights, mean_weight))
    information = weighted.sum(lambda values: values.weight.sum())
    effects = naive.design_effects(meat[:-2, :-2]) - (meat[-2, -2] / information if information else 0)
    misfit = weighted.deviance
    if variance:  # as for lm, the AIC is then that of a normal likelihood whose variance is estimated too
        misfit = weighted.observations.totals.weight * (math.log(2 * math.pi * variance) + 1)
        effects = effects / variance + meat[-1, -1] / (2 * variance * weighted.deviance)
    return {
        "coefficients": coefficients,
        "null_deviance": weighted.null_deviance,
        "design_heading": domain._heading(rows),
        "design_call": domain.call,
        "design_df": design_df,
        "mean_weight": mean_weight,
        "misfit": misfit,
        "effective_parameters": float(effects),
    }


def _dispersion(weighted: GlmFit, weights: Array, mean_weight: float) -> float:
    """R's: the weighted variance of the Pearson residuals. No standard error depends on it."""
    values_of, rows = partial(_Rows, weighted.family, weighted.solution, mean_weight), weighted.nobs
    residuals = np.nan_to_num(weighted.in_memory("svyglm").collect(lambda block: values_of(block).pearson_residual))
    spread = np.average((residuals - np.average(residuals, weights=weights)) ** 2, weights=weights)
    return float(spread * rows / (rows - 1)) if rows > 1 else math.nan


@refitted.register
def _on_the_design(
    model: SurveyModel,
    formula: str | None,
    names: Mapping[str, Any],
    renamed: Set[str] = frozenset(),
    complete_in: tuple[Node, ...] = (),
    /,
    **changes: Any,
) -> Result:
    """The design takes the place of the data and the weights."""
    if own := {"data", "weights"} & changes.keys():
        raise ArgumentError(
            f"A survey fit takes its {min(own)} from its design. Use update(fit, design=svydesign(...))."
        )
    terms, arguments = carried_over(model, formula, names, renamed, complete_in)
    del arguments["weights"]
    arguments |= {"family": model.family, **model.options}
    if "design" in changes:
        for name, text in (("subset", arguments["subset"]), ("offset", getattr(arguments.get("offset"), "text", None))):
            if text in ("...", _OFFSET.text) and name not in changes:
                raise ArgumentError(f"The fit's {name} came as values. Give {name}=... again for this design.")
    elif not (isinstance(model, SurveyFit) and model.sample):
        raise ArgumentError("This model was stored without its design. Fit it again with update(fit, design=...).")
    else:
        (design, is_chosen), table = model.sample, model.source.data.without_extras(renamed)
        arguments |= {"design": design, "subset": _Subset(is_chosen, arguments["subset"], table.extras)}
    return svyglm(terms.text if formula is None else terms.simplified(), **arguments | changes)
