"""The three fitters, and their checks that the groups can bear a model."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rglm.arguments import public
from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.errors import ArgumentError, DataError, check_number
from rglm.families.catalogue import FamilyLike, as_family, estimated_negative_binomial, gaussian, poisson
from rglm.families.family import Family
from rglm.families.working import limit_side
from rglm.model.cautions import announced
from rglm.model.observations import Observations, observe
from rglm.models.mixed.fit import GeneralisedMixedFit, LinearMixedFit, MixedFit, NegativeBinomialMixedFit
from rglm.models.mixed.result import Mixed
from rglm.progress import progress
from rglm.solver.mixed.quadrature import MOST_NODES
from rglm.solver.mixed.structure import block_members
from rglm.threads import numerics


@public
def lmer(
    formula: str,
    data: Any = None,
    REML: bool = True,
    *,
    subset: Any = None,
    weights: Any = None,
    na_action: str = "omit",
    offset: Any = None,
    contrasts: Mapping[str, Any] | None = None,
    control: None = None,
    env: Mapping[str, Any] | None = None,
) -> Mixed:
    """Fit a linear mixed model, with Satterthwaite's tests. In R: `lmerTest::lmer`.

    Args:
        formula: R's formula, with terms such as `(1 | g)`, `(x | g)`, `(x || g)` and `(1 | a/b)`. The arguments that
            are not listed are those of `glm`.
        data: A pandas, polars, Arrow or Dask frame, or a dict of columns.
        REML: Maximise the restricted likelihood. If false, the likelihood itself.
        control: Only `None`, since there is no optimiser to choose.

    Returns:
        The fit.

    Examples:
        >>> fixef(lmer("bwt ~ smoke + (1 | race)", births)).round(1).tolist()
        [3039.3, -415.1]
    """
    arguments = weights, subset, offset, env, na_action, contrasts, control
    return _fitted(LinearMixedFit, lmer, {"REML": bool(REML)}, formula, data, gaussian(), *arguments)


@public
def glmer(
    formula: str,
    data: Any = None,
    family: FamilyLike = gaussian,
    *,
    nAGQ: int = 1,
    subset: Any = None,
    weights: Any = None,
    na_action: str = "omit",
    offset: Any = None,
    contrasts: Mapping[str, Any] | None = None,
    control: None = None,
    env: Mapping[str, Any] | None = None,
) -> Mixed:
    """Fit a generalised linear mixed model by maximum likelihood. In R: `lme4::glmer`.

    Args:
        formula: As in `lmer`. The arguments that are not listed are those of that function.
        data: As in R, it comes before the family.
        family: Any that has a likelihood.
        nAGQ: 1 for Laplace's approximation or, with a single random effect, more points for adaptive quadrature.

    Returns:
        The fit.

    Examples:
        >>> fixef(glmer("low ~ smoke + (1 | race)", births, binomial)).round(3).tolist()
        [-1.112, 0.993]
    """
    if isinstance(data, Family) or callable(data):
        raise ArgumentError("glmer takes the data before the family, as in R. Write data=... and family=...")
    family = as_family(family)
    if family.is_least_squares and family.is_normal:
        raise ArgumentError("With normal errors and the identity link, use lmer. Otherwise give glmer a family.")
    if theta := dict(family.recipe).get("theta"):  # the shape is given, so there is no dispersion to estimate
        family = estimated_negative_binomial(theta, family.link)
    if family.log_density is None:
        raise ArgumentError(
            f"glmer needs a likelihood, and the {family.family} family has none. For overdispersion use glmer_nb, or "
            "add a random effect with a group for each row."
        )
    arguments = weights, subset, offset, env, na_action, contrasts, control
    return _fitted(GeneralisedMixedFit, glmer, {"nAGQ": nAGQ}, formula, data, family, *arguments)


@public
def glmer_nb(
    formula: str,
    data: Any = None,
    *,
    nAGQ: int = 1,
    subset: Any = None,
    weights: Any = None,
    na_action: str = "omit",
    offset: Any = None,
    contrasts: Mapping[str, Any] | None = None,
    control: None = None,
    env: Mapping[str, Any] | None = None,
) -> Mixed:
    """Fit a negative binomial mixed model and its shape. In R: `lme4::glmer.nb`.

    Args:
        formula: As in `lmer`. The arguments that are not listed are those of `glmer`.
        data: The counts, their predictors and their groups.

    Returns:
        The fit, with `theta`. Without overdispersion that is infinite, and the fit is Poisson's.

    Examples:
        >>> round(glmer_nb("ftv ~ lwt + (1 | age)", births).theta, 1)
        2.9
    """
    arguments = weights, subset, offset, env, na_action, contrasts, control
    return _fitted(NegativeBinomialMixedFit, glmer_nb, {"nAGQ": nAGQ}, formula, data, poisson(), *arguments)


def _fitted(kind: type[MixedFit], fitter: Callable[..., Any], options: dict[str, Any], *given: Any) -> Mixed:
    formula, data, family, weights, subset, offset, env, na_action, contrasts, control = given
    if control is not None:
        raise ArgumentError("There is no optimiser to choose or tune: the fit is the maximum. Leave out control.")
    if (nodes := options.get("nAGQ", 1)) == 0:
        raise ArgumentError(
            "nAGQ=0 is lme4's rough short cut, and Laplace's approximation is quick here. Leave it out."
        )
    check_number("nAGQ", nodes, 1, MOST_NODES)
    with numerics(), progress(fitter.__name__):
        per_row = weights, subset, offset, env
        rows = observe(formula, data, family, *per_row, na_action=na_action, contrasts=contrasts, grouped="random")
        _check_groups(rows, family, fitter.__name__)
        if nodes > 1 and sum(each.width for each in rows.design.groupings) > 1:
            raise ArgumentError("nAGQ above 1 is for a model with a single random effect, such as (1 | g). Use nAGQ=1.")
        return Mixed(announced(kind.of(rows, family, fitter, options)))


def _check_groups(rows: Observations, family: Family, name: str) -> None:
    groupings = rows.design.groupings
    if not groupings:
        raise ArgumentError(
            f"{name} needs a random effect in the formula, such as + (1 | g). Without one, use "
            f"{'lm' if family.is_least_squares else 'glm'}."
        )
    for place, each in enumerate(groupings):
        group, text = each.term.name, each.term.text
        if each.count < 2:
            raise DataError(
                f"'{group}' has only one level ('{each.labels[0]}') in the rows used, so ({text}) has no variance to "
                "estimate. Leave it out, or use data from more groups."
            )
        if family.is_normal and each.count * each.width >= rows.totals.rows:
            raise DataError(
                f"({text}) has {each.count * each.width:,} effects for the {each.count:,} groups of '{group}', and "
                f"there are only {rows.totals.rows:,} rows, so its variance cannot be told from the residual one. "
                + ("Leave out a slope." if each.count < rows.totals.rows else "Use lm, or a coarser grouping.")
            )
        if family.is_proportion and each.term.intercept and each.count < rows.totals.rows:
            _check_not_separated(rows, family, place)


def _check_not_separated(rows: Observations, family: Family, term: int) -> None:
    grouping = rows.design.groupings[term]

    def tally(block: Block) -> Array:
        cells = 3 * block_members(block)[term] + 1 + limit_side(family, block.y).astype(np.intp)
        return np.bincount(cells, minlength=3 * grouping.count)

    failures, mixed, successes = rows.counted.reduce(tally).reshape(-1, 3).T
    if not (mixed.any() or (failures * successes).any()) and failures.any() and successes.any():
        raise DataError(
            f"Separation: the response never varies within a group of '{grouping.term.name}', so the variance of "
            f"({grouping.term.text}) has no finite estimate. Fit one row for each group with glm."
        )
