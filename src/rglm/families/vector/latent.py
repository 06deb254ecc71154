"""The distributions behind the links of a probability, in logs so that their tails keep every digit."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.families.links import LINKS, UNIT, Curve, Link

_CLOGLOG = LINKS["cloglog"]
_FURTHEST = 30.0  # beyond this a double exponential's tail has no digits left


def _loglog_tails(eta: Array) -> tuple[Array, Array, Array]:
    assert _CLOGLOG.log_tails
    upper, lower, density = _CLOGLOG.log_tails(-eta)
    return lower, upper, density


LOGLOG = Link(
    "loglog",
    lambda mu: -np.log(-np.log(mu)),
    lambda eta: np.exp(-np.exp(-eta)),
    lambda eta: _CLOGLOG.mu_eta(-eta),
    UNIT,
    _loglog_tails,
)
LATENT = {name: LINKS[name] for name in ("logit", "probit", "cloglog", "cauchit")} | {"loglog": LOGLOG}


class Tails(NamedTuple):
    log_lower: Array
    log_upper: Array
    log_density: Array
    tilt: Array  # the slope of that

    @staticmethod
    def of(name: str, eta: Array) -> Tails:
        if name == "logit":  # one exponential serves for all
            small = np.exp(-np.abs(eta))
            lower = np.minimum(eta, 0) - np.log1p(small)
            upper = lower - eta
            return Tails(lower, upper, lower + upper, np.copysign((1 - small) / (1 + small), -eta))
        eta = (
            np.minimum(eta, _FURTHEST)
            if name == "cloglog"
            else np.maximum(eta, -_FURTHEST)
            if name == "loglog"
            else eta
        )
        tails = LATENT[name].log_tails
        assert tails
        return Tails(*tails(eta), _TILTS[name](eta))

    def of_event(self, happens: Array | bool) -> tuple[Array, Array, Array]:
        """The log of the lower tail where it `happens`, and else of the upper; its slope; and minus its curvature."""
        value = np.where(happens, self.log_lower, self.log_upper)
        slope = np.exp(self.log_density - value) * np.where(happens, 1.0, -1.0)
        return value, slope, slope * (slope - self.tilt)


_TILTS: dict[str, Curve] = {
    "probit": np.negative,
    "cloglog": lambda eta: -np.expm1(eta),
    "loglog": lambda eta: np.expm1(-eta),
    "cauchit": lambda eta: -2 * eta / (1 + eta**2),
}
