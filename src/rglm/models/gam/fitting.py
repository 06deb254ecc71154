"""`gam`."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rglm.arguments import public
from rglm.arrays import Array
from rglm.design.design import Design
from rglm.design.smooths.calls import plain_name
from rglm.design.smooths.learning import Smoothing
from rglm.errors import ArgumentError, DataWarning, as_numbers, check_number, choose, warn
from rglm.families.catalogue import FamilyLike, as_family, estimated_negative_binomial, gaussian, poisson, tweedie
from rglm.families.family import Family
from rglm.families.links import Link
from rglm.loading import special
from rglm.model.cautions import announced
from rglm.model.observations import Observations, observe
from rglm.models.gam.fit import AdditiveFit
from rglm.models.gam.model import UnknownShape
from rglm.models.gam.result import GAM
from rglm.progress import progress
from rglm.solver.smoothing.shape import Shapes
from rglm.solver.smoothing.solve import Settings, solve_smooth
from rglm.threads import numerics

_LOG_THETAS, _LOGITS = (-7.0, 12.0), (-math.log(99), math.log(99))  # of a power less 1, for 1.01 to 1.99


@public
def nb(theta: float | None = None, link: str | Link = "log") -> Any:
    """For `gam`, the negative binomial family with its shape estimated by REML. In R: `mgcv::nb`.

    Args:
        theta: The shape, if it is known.
        link: `"log"`, `"sqrt"` or `"identity"`.

    Returns:
        What `gam` takes as its family.

    Examples:
        >>> round(gam("ftv ~ s(age)", nb(), births).theta, 1)
        2.1
    """
    return UnknownShape(poisson(link).link) if theta is None else estimated_negative_binomial(theta, link)


@public
def tw(*, link: str = "log") -> Any:
    """For `gam`, the Tweedie family with a log link, and its power estimated by REML. In R: `mgcv::tw`.

    Args:
        link: Only `"log"`.

    Returns:
        What `gam` takes as its family. The power, which is between 1.01 and 1.99, shows in the fit's `family`.

    Examples:
        >>> round(dict(gam("I(ftv * lwt) ~ s(age)", tw(), births).family.recipe)["var_power"], 2)
        1.08
    """
    return UnknownShape(poisson(choose("link", link, ("log",))).link, "tw")


@public
def gam(
    formula: str,
    family: FamilyLike = gaussian,
    data: Any = None,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    offset: Any = None,
    method: str = "GCV.Cp",
    *,
    select: bool = False,
    scale: float = 0,
    gamma: float = 1,
    sp: Any = None,
    knots: Mapping[str, Sequence[float]] | None = None,
    contrasts: Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
) -> GAM:
    """Fit a generalised additive model, and choose how smooth it is. In R: `mgcv::gam`.

    Args:
        formula: R's formula, with terms such as `s(x)`, `s(x, z)`, `s(x, by = g)`, `te(x, z)` and `ti(x, z)`. The
            arguments that are not listed are those of `glm`.
        family: Any of `glm`'s, or `nb()` or `tw()`.
        method: `"GCV.Cp"`, which is UBRE if the dispersion is known, `"REML"` or `"ML"`.
        select: Also penalise each smooth's straight part, so that it can vanish.
        scale: The dispersion, if it is known. To estimate that of counts or proportions, use a quasi family.
        gamma: Above 1, it makes the fit smoother.
        sp: A smoothing parameter for each penalty, as in `fit.sp`. A negative one is estimated.
        knots: For a covariate of a `"cr"` or `"cc"` basis its knots, or for `"cc"` and `"ps"` the two ends.

    Returns:
        The fit.

    Examples:
        >>> summary(gam("bwt ~ s(age) + smoke", data=births, method="REML")).s_table["edf"].round(2).tolist()
        [2.53]
    """
    if data is None and hasattr(family, "columns"):
        raise ArgumentError("gam takes the family before the data, as in R. Write data=...")
    given: Any = {"nb": nb, "tw": tw}.get(family, family) if isinstance(family, str) else family
    given = given() if given is nb or given is tw else given
    is_unknown, method = isinstance(given, UnknownShape), choose("method", method, ("GCV.Cp", "REML", "ML"))
    shapes = _shapes(given) if is_unknown else None
    family = shapes.family(shapes.start) if shapes else as_family(given)
    needs_likelihood = is_unknown or dict(family.recipe).get("name") == "estimated_negative_binomial"
    if theta := dict(family.recipe).get("theta"):  # the shape is given, so there is no dispersion to estimate
        family = estimated_negative_binomial(theta, family.link)
    check_number("scale", scale, -1e300, 1e300)
    scale = max(scale, 0) if family.dispersion is None else scale  # as in mgcv, a negative one is to be estimated
    check_number("gamma", gamma, 0.01, 1e6)
    if scale and family.dispersion is not None and scale != family.dispersion:
        raise ArgumentError(f"The {family.family} family's dispersion is 1. For another scale, use a quasi family.")
    method = "REML" if needs_likelihood and method == "GCV.Cp" else method
    options = {"method": method, "select": bool(select), "scale": scale, "gamma": gamma, "knots": _knots(knots)}
    with numerics(), progress("gam"):
        per_row, smoothing = (weights, subset, offset, env), Smoothing(bool(select), options["knots"])  # type: ignore[arg-type]
        rows = observe(formula, data, family, *per_row, na_action=na_action, contrasts=contrasts, smoothing=smoothing)
        _check_smooths(rows, smoothing)
        settings = Settings(method, scale or family.dispersion, gamma, shapes)
        penalties, fixed = _penalties(rows.design, sp)
        options |= {"sp": None if sp is None else np.nan_to_num(fixed, nan=-1).tolist()}
        options |= {"family": given.name} if is_unknown else {}
        estimate = solve_smooth(rows.counted, rows.design.layout, family, rows.totals, penalties, fixed, settings)
        known = {
            "smoothing_parameters": estimate.parameters,
            "criterion_name": estimate.criterion,
            "score": estimate.score,
        }
        fit = AdditiveFit(rows, estimate.family, estimate.solution, gam, options, estimate=estimate, **known)
        return GAM(announced(fit))


def _knots(given: Any) -> dict[str, list[float]] | None:
    if not isinstance(given, Mapping | None):
        raise ArgumentError("knots must be a dict, such as {'month': [0.5, 12.5]}.")
    knots = {str(name): np.ravel(as_numbers("knots", values)) for name, values in (given or {}).items()}
    if any(not np.isfinite(own).all() or len(np.unique(own)) < max(len(own), 2) for own in knots.values()):
        raise ArgumentError("knots must give each covariate two or more different numbers.")
    return {name: sorted(own.tolist()) for name, own in knots.items()} or None


def _check_smooths(rows: Observations, smoothing: Smoothing) -> None:
    smooths = rows.design.smooths
    for name in set(smoothing.knots or ()) - {plain_name(node) for each in smooths for node in each.call.covariates}:
        raise ArgumentError(f"knots names '{name}', which is in no smooth.")
    if len(rows.design.smooth_columns) < sum(len(each.labels) for each in smooths):
        raise ArgumentError("The formula has two smooths of the same covariates. Keep one of them.")
    for each in smooths:
        if each.basis is None and not each.levels:
            name = plain_name(each.call.covariates[0])
            warn(
                f"'{name}' is numeric, so {each.call.label} is one random slope. For groups, write factor({name}).",
                DataWarning,
            )


def _penalties(design: Design, sp: Any) -> tuple[Array, Array]:
    """A row for each smoothing parameter, and its value if that is given."""
    smooths, rows = design.smooth_columns.values(), [np.zeros((0, len(design.names)))]
    for smooth, columns in smooths:
        rows.append(np.zeros((len(smooth.penalties), len(design.names))))
        rows[-1][:, columns] = smooth.penalties
    given = np.concatenate([[], *(smooth.given for smooth, _ in smooths)])
    if sp is not None:
        if (values := np.ravel(as_numbers("sp", sp))).shape != given.shape or not np.isfinite(values).all():
            raise ArgumentError(f"sp needs {len(given)} numbers, one for each penalty. A negative one is estimated.")
        given = np.where(values < 0, given, values)
    return np.vstack(rows), given


def _shapes(unknown: UnknownShape) -> Shapes:
    def of_theta(log: float) -> Family:
        return estimated_negative_binomial(math.exp(log), unknown.link)

    def of_power(logit: float) -> Family:
        return tweedie(round(1 + special.expit(logit), 14), 0)

    if unknown.name == "nb":
        return Shapes(of_theta, _LOG_THETAS, lambda log: [math.inf, log])  # Poisson's is the limit
    return Shapes(of_power, _LOGITS, lambda logit: [special.logit(round(special.expit(logit), 5))])  # as it is printed
