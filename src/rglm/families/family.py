"""The family record, and the ranges that follow from pairing a distribution with a link."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, ClassVar, NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.errors import ArgumentError, as_numbers
from rglm.families.links import REAL, UNIT, Curve, Link, as_link


class Sample(NamedTuple):
    """What a log-likelihood may need besides the response, its mean and its weight."""

    deviance: float
    rows: int
    weight: float
    trials: Array | None = None


@dataclass(frozen=True, repr=False)
class Family:
    """A distribution with a link. Each callable works on NumPy arrays, row by row.

    Attributes:
        family: What summaries call it.
        link: A `Link`, or the name of a built-in one.
        variance: The variance function, of the mean.
        unit_deviance: One row's deviance at weight 1, from `(y, mu)`.
        mu_range: The open interval of valid means.
        allows_ends: Whether the response may equal an end of `mu_range`, as a count may be 0.
        start: The starting mean, from `(y, trials)`. The default is `y`.
        dispersion: Its fixed value, or `None` to estimate it.
        log_density: Each row's log-likelihood, from `(y, mu, weights, sample)`. Without it there is no AIC.
        extra_parameters: How many parameters AIC counts besides the coefficients.
        is_discrete: Whether to warn of counts that are not whole numbers.
        is_normal: Whether the likelihood is the normal one, a function of n log(deviance).
        has_default_test: Whether `anova` adds a test unasked. R's does not for families from other packages.
        canonical_link: The link whose slope is the variance. It allows a shortcut.
        stabilising_link: The link whose squared slope is the variance, so that the weights never change.
        deviance_at_zero: The part of a zero response's deviance, as a function of the mean, that
            `unit_deviance` leaves out because the whole is infinite.
        draw: Random responses, from `(generator, mu, weights, dispersion)`. Without it there is no `simulate`.
        recipe: For a built-in family, the function that made it and its arguments besides the link.
    """

    family: str
    link: Link
    variance: Curve
    unit_deviance: Callable[[Array, Array], Array]
    mu_range: tuple[float, float] = REAL
    allows_ends: bool = True
    start: Callable[[Array, Array | float], Array] | None = None
    dispersion: float | None = None
    log_density: Callable[[Array, Array, Array, Sample], Array] | None = None
    extra_parameters: int = 0
    is_discrete: bool = False
    is_normal: bool = False
    has_default_test: bool = True
    canonical_link: Link | None = None
    stabilising_link: Link | None = None
    deviance_at_zero: Curve | None = None
    draw: Callable[[np.random.Generator, Array, Array, float], Array] | None = None
    recipe: tuple[tuple[str, Any], ...] = ()
    classes: ClassVar[str | None] = None  # these two are for a family with several linear predictors
    formula_parts: ClassVar[int] = 1

    def __post_init__(self) -> None:
        object.__setattr__(self, "link", as_link(self.link))
        if not self.link.is_built_in:
            self._check_link()

    def __repr__(self) -> str:
        return f"\nFamily: {self.title} \nLink function: {self.link.name} \n"

    @property
    def options(self) -> str:
        """What sets its variance but does not show in its name, as R writes it."""
        recipe = dict(self.recipe)
        if "var_power" in recipe:
            return f"var.power = {recipe['var_power']:.15g}"
        return f'variance = "{recipe["variance"]}"' if "variance" in recipe else ""

    @property
    def title(self) -> str:
        return f"{self.family}({self.options})" if self.options else self.family

    @property
    def call(self) -> str:
        """As R writes it in a model's call."""
        options = ", ".join(filter(None, [self.options, f'link = "{self.link.name}"']))
        return f"{self.family}({options})"

    @lru_cache(maxsize=64)  # noqa: B019  (the copy keeps the ranges that it has worked out)
    def with_link(self, link: Link) -> Family:
        """The same family with another link."""
        return replace(self, link=link)

    def linkfun(self, mu: Array) -> Array:
        """From the mean to the linear predictor."""
        return self.link.linkfun(mu)

    def linkinv(self, eta: Array) -> Array:
        """From the linear predictor to the mean."""
        return self.link.linkinv(eta)

    def dev_resids(self, y: Any, mu: Any, wt: Any = 1) -> Array:
        """Each row's part of the deviance, for means from anywhere. The three are matched by position."""
        y, mu, wt = as_numbers("y", y), as_numbers("mu", mu), as_numbers("wt", wt)
        if len(shapes := {each.shape for each in (y, mu, wt) if each.size != 1}) > 1:
            raise ArgumentError(f"y, mu and wt must have one shape, but they have {sorted(shapes)}.")
        with np.errstate(all="ignore"):
            return wt * self.unit_deviance(*np.broadcast_arrays(np.atleast_1d(y), mu))

    @property
    def is_proportion(self) -> bool:
        return self.mu_range == UNIT

    @property
    def is_canonical(self) -> bool:
        return self.link is self.canonical_link

    @property
    def has_steady_weights(self) -> bool:
        return self.link is self.stabilising_link

    @property
    def is_least_squares(self) -> bool:
        return self.is_canonical and self.has_steady_weights

    @cached_property
    def reachable_means(self) -> tuple[float, float]:
        return max(self.mu_range[0], self.link.mu_range[0]), min(self.mu_range[1], self.link.mu_range[1])

    @cached_property
    def _eta_at_ends(self) -> list[float]:
        if self.reachable_means == REAL:
            return [math.nan, math.nan]
        with np.errstate(all="ignore"):
            return [float(eta) for eta in self.link.linkfun(np.array(self.reachable_means, float))]

    @cached_property
    def edges(self) -> tuple[tuple[float, int], ...]:
        """Finite ends of the linear predictor's range, each with the sign that points inside."""
        first, second = self._eta_at_ends
        inward = 1 if self._rises else -1
        return tuple((eta, sign) for eta, sign in ((first, inward), (second, -inward)) if math.isfinite(eta))

    @cached_property
    def asymptotes(self) -> tuple[tuple[float, int], ...]:
        """Responses that the mean reaches only in the limit, each with the sign of that infinite predictor."""
        return tuple(
            (mu, 1 if eta > 0 else -1)
            for mu, eta in zip(self.reachable_means, self._eta_at_ends, strict=True)
            if self.allows_ends and math.isfinite(mu) and mu in self.mu_range and math.isinf(eta)
        )

    @cached_property
    def _trial_means(self) -> Array:
        """A few means inside the range, at which the link is defined."""
        low, high = self.reachable_means
        share = np.array([0.1, 0.3, 0.55, 0.7, 0.9])
        if math.isinf(high):
            means = (low if math.isfinite(low) else 0) + share / (1 - share)
        else:
            means = high - share * (high - low if math.isfinite(low) else 1)
        with np.errstate(all="ignore"):
            return means[np.isfinite(self.link.linkfun(means))]

    @property
    def _rises(self) -> bool:
        return bool(np.all(self.link.mu_eta(self.link.linkfun(self._trial_means)) > 0))

    def _check_link(self) -> None:
        """A slip in a hand-written link would otherwise give wrong standard errors and no sign of it."""
        link, mu = self.link, self._trial_means
        eta = link.linkfun(mu)
        if not len(mu) or not np.allclose(link.linkinv(eta), mu, rtol=1e-6):
            raise ArgumentError(f"In the link '{link.name}', linkinv is not the inverse of linkfun. Correct one.")
        may_cross_zero = eta.min() <= 0  # a high power cannot, however near it comes
        step = 1e-6 * np.where(may_cross_zero & (np.abs(eta) <= 1e-3), np.abs(eta).max(), np.abs(eta))
        slope = (link.linkinv(eta + step) - link.linkinv(eta - step)) / (2 * step)
        if not np.allclose(link.mu_eta(eta), slope, rtol=1e-4, atol=0):
            raise ArgumentError(f"In the link '{link.name}', mu_eta is not the derivative of linkinv. Correct one.")
