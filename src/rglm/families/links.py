"""Link functions."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from rglm.arguments import public
from rglm.arrays import Array
from rglm.errors import ArgumentError, suggestion
from rglm.loading import special

Curve = Callable[[Array], Array]
REAL, POSITIVE, UNIT = (-math.inf, math.inf), (0.0, math.inf), (0.0, 1.0)
_LOG_ROOT_2PI = 0.5 * math.log(2 * math.pi)


@dataclass(frozen=True, repr=False)
class Link:
    """A link function. Each callable takes and returns a NumPy array.

    Attributes:
        name: What summaries call it.
        linkfun: From the mean to the linear predictor.
        linkinv: From the linear predictor to the mean.
        mu_eta: The derivative of `linkinv`.
        mu_range: The means that `linkinv` can give, if that is narrower than the family's range.
        log_tails: Optional, for a probability: `log(mu)`, `log(1 - mu)` and `log(mu_eta)` from the linear
            predictor, which keep the likelihood exact where the mean rounds to 0 or 1.
        exponent: For a link from `power`, its power.
    """

    name: str
    linkfun: Curve
    linkinv: Curve
    mu_eta: Curve
    mu_range: tuple[float, float] = REAL
    log_tails: Callable[[Array], tuple[Array, Array, Array]] | None = None
    exponent: float | None = None

    @property
    def has_heavy_tails(self) -> bool:
        """A far row can then be given up at little cost, so the likelihood can have several maxima."""
        return self is LINKS["cauchit"]

    @property
    def is_built_in(self) -> bool:
        return LINKS.get(self.name) is self

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"Link({self.name!r})"

    def __reduce_ex__(self, protocol: Any) -> Any:
        return (as_link, (self.name,)) if self.is_built_in else super().__reduce_ex__(protocol)


def _logit_tails(eta: Array) -> tuple[Array, Array, Array]:
    lower, upper = special.log_expit(eta), special.log_expit(-eta)
    return lower, upper, lower + upper


def _cloglog_tails(eta: Array) -> tuple[Array, Array, Array]:
    hazard = np.exp(eta)
    return np.where(eta < -40, eta, np.log(-np.expm1(-hazard))), -hazard, eta - hazard


def _cauchy(eta: Array) -> Array:
    return np.arctan2(1, -eta) / np.pi


LINKS = {
    link.name: link
    for link in (
        Link(
            "logit",
            lambda mu: np.log(mu / (1 - mu)),
            lambda eta: 1.0 / (1.0 + np.exp(-eta)),
            lambda eta: 0.25 / np.cosh(eta / 2) ** 2,
            UNIT,
            _logit_tails,
        ),
        Link(
            "probit",
            special.ndtri,
            special.ndtr,
            lambda eta: np.exp(-0.5 * eta**2 - _LOG_ROOT_2PI),
            UNIT,
            lambda eta: (special.log_ndtr(eta), special.log_ndtr(-eta), -0.5 * eta**2 - _LOG_ROOT_2PI),
        ),
        Link(
            "cloglog",
            lambda mu: np.log(-np.log1p(-mu)),
            lambda eta: -np.expm1(-np.exp(eta)),
            lambda eta: np.exp(np.minimum(eta, 700) - np.exp(eta)),
            UNIT,
            _cloglog_tails,
        ),
        Link(
            "cauchit",
            lambda mu: np.sin(np.pi * (mu - 0.5)) / np.sin(np.pi * np.minimum(mu, 1 - mu)),
            _cauchy,
            lambda eta: 1 / (np.pi * (1 + eta**2)),
            UNIT,
            lambda eta: (np.log(_cauchy(eta)), np.log(_cauchy(-eta)), -np.log(np.pi * (1 + eta**2))),
        ),
        Link("log", np.log, np.exp, np.exp, POSITIVE, lambda eta: (eta, np.log(-np.expm1(eta)), eta)),
        Link("identity", np.positive, np.positive, np.ones_like),
        Link("inverse", lambda mu: 1 / mu, lambda eta: 1 / eta, lambda eta: -1 / eta**2),
        Link("sqrt", np.sqrt, np.square, lambda eta: 2 * eta, POSITIVE),
        Link("1/mu^2", lambda mu: 1 / mu**2, lambda eta: eta**-0.5, lambda eta: -0.5 * eta**-1.5, POSITIVE),
    )
}


@public
def power(lambda_: float = 1) -> Link:
    """A link that is a power of the mean. In R: `power`.

    Args:
        lambda_: The power, where 0 is the log.

    Returns:
        The link, for any family.

    Examples:
        >>> poisson(power(1 / 3)).link.name
        'mu^0.333'
    """
    if not (isinstance(lambda_, int | float) and math.isfinite(lambda_)):
        raise ArgumentError(f"The power of a link must be a finite number, but it is {lambda_!r}.")
    if lambda_ in (0, 1):
        return LINKS["identity" if lambda_ else "log"]
    root = 1 / lambda_
    curves = partial(_monomial, 1, lambda_), partial(_monomial, 1, root), partial(_monomial, root, root - 1)
    return Link(f"mu^{round(lambda_, 3):g}", *curves, POSITIVE, exponent=lambda_)


def _monomial(factor: float, exponent: float, x: Array) -> Array:
    return factor * np.power(x, float(exponent))


def as_link(link: str | Link) -> Link:
    if isinstance(link, Link):
        return link
    if isinstance(link, str) and link in LINKS:
        return LINKS[link]
    raise ArgumentError(f"Unknown link {link!r}. {suggestion(link, LINKS)} A link of your own is a Link(...).")
