"""R's families, by name."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from rglm.arguments import public
from rglm.errors import ArgumentError, suggestion
from rglm.families import distributions as d
from rglm.families import draws
from rglm.families.family import Family
from rglm.families.links import LINKS, POSITIVE, UNIT, Link, as_link, power
from rglm.families.vector.family import VectorFamily
from rglm.printing.numbers import format_number

_BINOMIAL = Family(
    "binomial",
    LINKS["logit"],
    d.binomial_variance,
    d.binomial_deviance,
    UNIT,
    start=d.binomial_start,
    dispersion=1.0,
    log_density=d.binomial_density,
    is_discrete=True,
    canonical_link=LINKS["logit"],
    draw=draws.binomial,
    recipe=(("name", "binomial"),),
)
_POISSON = Family(
    "poisson",
    LINKS["log"],
    d.poisson_variance,
    d.poisson_deviance,
    POSITIVE,
    start=d.poisson_start,
    dispersion=1.0,
    log_density=d.poisson_density,
    is_discrete=True,
    canonical_link=LINKS["log"],
    draw=draws.poisson,
    recipe=(("name", "poisson"),),
)
_GAUSSIAN = Family(
    "gaussian",
    LINKS["identity"],
    np.ones_like,
    d.gaussian_deviance,
    log_density=d.gaussian_density,
    extra_parameters=1,
    is_normal=True,
    canonical_link=LINKS["identity"],
    stabilising_link=LINKS["identity"],
    draw=draws.gaussian,
    recipe=(("name", "gaussian"),),
)
_GAMMA = Family(
    "Gamma",
    LINKS["inverse"],
    np.square,
    d.gamma_deviance,
    POSITIVE,
    allows_ends=False,
    log_density=d.gamma_density,
    extra_parameters=1,
    stabilising_link=LINKS["log"],
    draw=draws.gamma,
    recipe=(("name", "Gamma"),),
)
_INVERSE_GAUSSIAN = Family(
    "inverse.gaussian",
    LINKS["1/mu^2"],
    d.inverse_gaussian_variance,
    d.inverse_gaussian_deviance,
    POSITIVE,
    allows_ends=False,
    log_density=d.inverse_gaussian_density,
    extra_parameters=1,
    draw=draws.inverse_gaussian,
    recipe=(("name", "inverse_gaussian"),),
)
_START_OFF_ZERO = partial(d.start_off_zero, 0.1)


def _without_likelihood(family: Family, name: str, **changes: Any) -> Family:
    family = replace(family, dispersion=None, log_density=None, is_discrete=False, is_normal=False, draw=None)
    return replace(replace(family, family=name, extra_parameters=1, recipe=(("name", name),)), **changes)


@public
def binomial(link: str | Link = "logit") -> Family:
    """For 0/1 outcomes, two-level factors, proportions with `weights`, or `cbind(yes, no)`. In R: `binomial`.

    Args:
        link: `"logit"`, `"probit"`, `"cloglog"`, `"cauchit"`, `"log"`, `"identity"`, or a `Link`.

    Returns:
        The family, for `glm`.

    Examples:
        >>> glm("low ~ smoke", binomial("probit"), births).coef().round(3).tolist()
        [-0.668, 0.428]
    """
    return _BINOMIAL.with_link(as_link(link))


@public
def quasibinomial(link: str | Link = "logit") -> Family:
    """The binomial mean and variance, with an estimated dispersion. In R: `quasibinomial`.

    Args:
        link: As for `binomial`.

    Returns:
        The family, for `glm`.

    Examples:
        >>> round(glm("low ~ smoke", quasibinomial, births).dispersion, 3)
        1.011
    """
    return _without_likelihood(binomial(link), "quasibinomial")


@public
def poisson(link: str | Link = "log") -> Family:
    """For counts. In R: `poisson`.

    Args:
        link: `"log"`, `"sqrt"`, `"identity"`, or a `Link`.

    Returns:
        The family, for `glm`.

    Examples:
        >>> glm("ftv ~ age", poisson, births).coef().round(3).tolist()
        [-1.413, 0.049]
    """
    return _POISSON.with_link(as_link(link))


@public
def quasipoisson(link: str | Link = "log") -> Family:
    """The Poisson mean and variance, with an estimated dispersion. In R: `quasipoisson`.

    Args:
        link: As for `poisson`.

    Returns:
        The family, for `glm`.

    Examples:
        >>> round(glm("ftv ~ age", quasipoisson, births).dispersion, 3)
        1.394
    """
    return _without_likelihood(poisson(link), "quasipoisson")


@public
def gaussian(link: str | Link = "identity") -> Family:
    """For a continuous response with constant variance. In R: `gaussian`.

    Args:
        link: `"identity"`, `"log"`, `"inverse"`, or a `Link`.

    Returns:
        The family, for `glm`.

    Examples:
        >>> glm("bwt ~ smoke", gaussian("log"), births).coef().round(3).tolist()
        [8.025, -0.097]
    """
    return _GAUSSIAN.with_link(as_link(link))


@public
def Gamma(link: str | Link = "inverse") -> Family:
    """For a positive response with a constant coefficient of variation. In R: `Gamma`.

    Args:
        link: `"inverse"`, `"log"`, `"identity"`, or a `Link`.

    Returns:
        The family, for `glm`.

    Examples:
        >>> round(glm("bwt ~ smoke", Gamma("log"), births).dispersion, 3)
        0.059
    """
    return _GAMMA.with_link(as_link(link))


@public
def inverse_gaussian(link: str | Link = "1/mu^2") -> Family:
    """For a positive response whose variance grows as the cube of its mean. In R: `inverse.gaussian`.

    Args:
        link: `"1/mu^2"`, `"inverse"`, `"log"`, `"identity"`, or a `Link`.

    Returns:
        The family, for `glm`.

    Examples:
        >>> glm("lwt ~ age", inverse_gaussian("log"), births).coef().round(3).tolist()
        [4.682, 0.008]
    """
    return _INVERSE_GAUSSIAN.with_link(as_link(link))


_QUASI_VARIANCES = {
    "constant": _GAUSSIAN,
    "mu(1-mu)": replace(_BINOMIAL, start=d.start_inside_unit),
    "mu": replace(_POISSON, start=_START_OFF_ZERO),
    "mu^2": replace(
        _GAMMA,
        unit_deviance=d.gamma_deviance_with_zeros,
        deviance_at_zero=d.gamma_deviance_at_zero,
        allows_ends=True,
        start=_START_OFF_ZERO,
    ),
    "mu^3": _INVERSE_GAUSSIAN,
}


@public
def quasi(link: str | Link = "identity", variance: str = "constant") -> Family:
    """A quasi-likelihood, from a link and a variance function. In R: `quasi`.

    Args:
        link: The name of any link, or a `Link`.
        variance: `"constant"`, `"mu(1-mu)"`, `"mu"`, `"mu^2"` or `"mu^3"`.

    Returns:
        The family, for `glm`.

    Examples:
        >>> round(glm("ftv ~ age", quasi("log", "mu"), births).dispersion, 3)
        1.394
    """
    base = _QUASI_VARIANCES.get(name := str(variance).replace(" ", ""))
    if base is None:
        raise ArgumentError(f"Unknown variance {variance!r}. {suggestion(variance, _QUASI_VARIANCES)}")
    return _without_likelihood(base, "quasi", link=as_link(link), recipe=(("name", "quasi"), ("variance", name)))


@public
def negative_binomial(theta: float, link: str | Link = "log") -> Family:
    """For counts with variance `mu + mu^2 / theta`. In R: `MASS::negative.binomial`.

    Args:
        theta: The shape, taken as known. `glm_nb` estimates it.
        link: As for `poisson`.

    Returns:
        The family, for `glm`.

    Examples:
        >>> glm("ftv ~ age", negative_binomial(2), births).coef().round(3).tolist()
        [-1.446, 0.051]
    """
    if not (isinstance(theta, Real) and 0 < float(theta) < math.inf):
        raise ArgumentError(f"theta must be a positive number, but it is {theta!r}. Use glm_nb() to estimate it.")
    return Family(
        f"Negative Binomial({format_number(round(theta, 4))})",
        as_link(link),
        partial(d.negative_binomial_variance, theta),
        partial(d.negative_binomial_deviance, theta),
        POSITIVE,
        start=partial(d.start_off_zero, 1 / 6),
        log_density=partial(d.negative_binomial_density, theta),
        is_discrete=True,
        has_default_test=False,
        draw=partial(draws.negative_binomial, theta),
        recipe=(("name", "negative_binomial"), ("theta", float(theta))),
    )


def estimated_negative_binomial(theta: float, link: str | Link) -> Family:
    """Once theta is estimated, there is no other dispersion. If it is infinite, the counts are Poisson."""
    family = (
        replace(poisson(link), family="Negative Binomial(Inf)") if theta == math.inf else negative_binomial(theta, link)
    )
    recipe = (("name", "estimated_negative_binomial"), ("theta", theta))
    return replace(family, dispersion=1.0, extra_parameters=1, has_default_test=True, recipe=recipe)


@public
def tweedie(var_power: float | None = None, link_power: float | None = None) -> Family:
    """For a variance that is a power of the mean. In R: `statmod::tweedie`.

    Args:
        var_power: That power. Between 1 and 2 it suits amounts with exact zeros.
        link_power: The power of the link, where 0 is the log. The default is the canonical link.

    Returns:
        The family, for `glm`.

    Examples:
        >>> glm("ftv ~ age", tweedie(1.5, 0), births).coef().round(3).tolist()
        [-1.443, 0.051]
    """
    if var_power is None or not math.isfinite(var_power):
        raise ArgumentError(
            "tweedie needs its variance power, such as tweedie(1.5, 0) for amounts with exact zeros and a log link."
        )
    link_power = 1 - var_power if link_power is None else link_power
    link = replace(power(link_power), name=f"mu^{link_power:g}")
    named: dict[float, Family] = {0: _GAUSSIAN, 1: _POISSON, 2: _GAMMA}
    base = named.get(var_power) or Family(
        "Tweedie",
        link,
        partial(d.power_variance, var_power),
        partial(d.power_deviance, var_power),
        POSITIVE,
        allows_ends=0 < var_power < 2,
    )
    changes = {"start": _START_OFF_ZERO, "extra_parameters": 0, "has_default_test": False}
    recipe = (("name", "tweedie"), ("var_power", float(var_power)), ("link_power", float(link_power)))
    draw = partial(draws.compound_poisson, var_power) if 1 < var_power < 2 else None
    return _without_likelihood(base, "Tweedie", link=link, recipe=recipe, draw=draw, **changes)


FAMILIES: dict[str, Callable[..., Family]] = {
    make.__name__: make
    for make in (binomial, quasibinomial, poisson, quasipoisson, gaussian, Gamma, inverse_gaussian, quasi, tweedie)
}
FamilyLike = Family | str | Callable[..., Family]


_OWN_FITTERS = dict.fromkeys(("multinomial", "multinom", "categorical"), "multinom") | {"hurdle": "hurdle"}
_OWN_FITTERS |= dict.fromkeys(("ordinal", "cumulative", "polr"), "polr") | dict.fromkeys(("zip", "zinb"), "zeroinfl")


def as_family(family: FamilyLike) -> Family:
    """A family from any of R's three spellings: `binomial()`, `binomial` or `"binomial"`."""
    if family is negative_binomial or (isinstance(family, str) and family.replace(".", "_") == "negative_binomial"):
        raise ArgumentError("negative_binomial needs its theta, as in negative_binomial(2). glm_nb() estimates it.")
    if isinstance(family, str):
        if fitter := _OWN_FITTERS.get(family.lower()):
            raise ArgumentError(f"A {family} model has several linear predictors. Fit it with {fitter}(formula, data).")
        if family.replace(".", "_") not in FAMILIES:
            raise ArgumentError(f"Unknown family {family!r}. {suggestion(family, FAMILIES)}")
        family = FAMILIES[family.replace(".", "_")]
    made = family() if callable(family) else family
    if isinstance(made, VectorFamily):
        raise ArgumentError(f"The {made.family} family has several linear predictors. Fit it with vglm.")
    if not isinstance(made, Family):
        raise ArgumentError(
            f"family must be one of rglm's, such as binomial(), but it is a {type(made).__name__}. "
            "The order of arguments is glm(formula, family, data), so write data=... to give the data second."
        )
    return made
