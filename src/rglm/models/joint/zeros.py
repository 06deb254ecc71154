"""`zeroinfl` and `hurdle`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from rglm.arguments import public, refuse_idle
from rglm.errors import DataError, choose
from rglm.families.vector.zeros import Hurdle, ZeroInflated
from rglm.model.cautions import announced
from rglm.model.observations import Observations, observe
from rglm.models.joint.counts import CENSORED, HurdleFit, InflatedFit, ZeroHeavy
from rglm.progress import progress

_DISTRIBUTIONS, _LINKS = ("poisson", "negbin", "geometric"), ("logit", "probit", "cloglog", "cauchit")


@public
def zeroinfl(
    formula: str,
    data: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    weights: Any = None,
    offset: Any = None,
    dist: str = "poisson",
    link: str = "logit",
    *,
    contrasts: Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
) -> ZeroHeavy:
    """Fit counts of which some are certain zeros. In R: `pscl::zeroinfl`.

    Args:
        formula: `"y ~ x | z"`, with the count's terms and then those for the probability of an excess zero. With no
            bar, each part has all of them, and any `offset()` too. The other arguments are those of `glm`.
        offset: Of the count part.
        dist: `"poisson"`, `"negbin"` or `"geometric"`.
        link: Of the zero part: `"logit"`, `"probit"`, `"cloglog"` or `"cauchit"`.

    Returns:
        The fit.

    Examples:
        >>> coef(zeroinfl("ftv ~ age | smoke", births)).round(3).to_dict()
        {'count_(Intercept)': -0.824, 'count_age': 0.037, 'zero_(Intercept)': -1.501, 'zero_smoke': 0.976}
    """
    family: Any = ZeroInflated(choose("dist", dist, _DISTRIBUTIONS), choose("link", link, _LINKS))
    with progress("zeroinfl"):
        rows = observe(formula, data, family, weights, subset, offset, env, na_action=na_action, contrasts=contrasts)
        return ZeroHeavy(announced(InflatedFit.of(_checked(rows), family, zeroinfl, {"dist": dist, "link": link})))


@public
def hurdle(
    formula: str,
    data: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    weights: Any = None,
    offset: Any = None,
    dist: str = "poisson",
    zero_dist: str = "binomial",
    link: str = "logit",
    *,
    contrasts: Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
) -> ZeroHeavy:
    """Fit whether a count is positive and, if it is, how large. In R: `pscl::hurdle`.

    Args:
        formula: `"y ~ x | z"`, with the count's terms and then those for the probability that it is positive. The
            arguments that are not listed are those of `zeroinfl`.
        zero_dist: `"binomial"`, or a `"poisson"` or `"geometric"` count of which only zero or not is seen.

    Returns:
        The fit.

    Examples:
        >>> coef(hurdle("ftv ~ age | smoke", births)).round(3).to_dict()
        {'count_(Intercept)': 0.032, 'count_age': 0.004, 'zero_(Intercept)': 0.087, 'zero_smoke': -0.526}
    """
    choose("zero_dist", zero_dist, ("binomial", *CENSORED))
    refuse_idle(
        "unless zero_dist is 'binomial'", link=choose("link", link, _LINKS) != "logit" and zero_dist in CENSORED
    )
    family: Any = Hurdle(choose("dist", dist, _DISTRIBUTIONS), CENSORED.get(zero_dist, link))
    with progress("hurdle"):
        rows = observe(formula, data, family, weights, subset, offset, env, na_action=na_action, contrasts=contrasts)
        options = {"dist": dist, "zero_dist": zero_dist, "link": link}
        return ZeroHeavy(announced(HurdleFit.of(_checked(rows), family, hurdle, options)))


def _checked(rows: Observations) -> Observations:
    zeros, others = rows.counted.reduce(lambda block: np.bincount(block.y > 0, minlength=2))
    if not (zeros and others):
        lack = "is always 0. Check the subset" if zeros else "has no zeros, so there is no zero part. Use glm or glm_nb"
        raise DataError(f"The response '{rows.design.terms.response_text}' {lack}.")
    return rows
