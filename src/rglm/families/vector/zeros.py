"""Counts with a second model for their zeros.

Mullahy (1986), Journal of Econometrics 33, 341, and Lambert (1992), Technometrics 34, 1.
The predictors are the log of the count's mean, the zero part and, for the negative binomial, the log of its shape.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.families.links import LINKS, POSITIVE
from rglm.families.vector.family import Derivatives, Equation, Measure, Pair, VectorFamily
from rglm.families.vector.latent import Tails
from rglm.loading import special

COUNT, ZERO, SHAPE = 0, 1, 2
_FURTHEST = 250.0  # a log beyond this is as good as infinite, and its square would overflow
_LONGEST_TABLE, _MOST_COUNTED = 100_000, 100
_NEVER = 1e-9  # a probability that separation has sent to nothing


class Counts(VectorFamily):
    parts, mu_range, is_discrete = ("count", "zero"), POSITIVE, True
    words: tuple[tuple[str, str], tuple[str, str]]  # for what each part predicts

    def __init__(self, dist: str = "poisson", link: str = "logit") -> None:
        self.dist, self.zero_link = dist, link
        self.recipe = (("name", self.family), ("dist", dist), ("link", link))

    @property
    def title(self) -> str:
        return f"{self.family} {self.dist}"

    @property
    def link_name(self) -> str:
        return f"log, {self.zero_link}"

    def equations(self, outcomes: Sequence[Any]) -> list[Equation]:
        return [
            Equation("count_", COUNT, "Count", LINKS["log"], self.words[COUNT]),
            Equation("zero_", ZERO, "Zero", LINKS[self.zero_link], self.words[ZERO]),
            *[Equation("Log(theta)", None)] * (self.dist == "negbin"),
        ]

    def log_constant(self, y: Array) -> Array:
        return -special.gammaln(y + 1)

    def count_mean(self, eta: Array) -> Array:
        return np.exp(np.minimum(eta[COUNT], _FURTHEST))

    def _shape(self, eta: Array) -> float:
        if self.dist != "negbin":
            return math.inf if self.dist == "poisson" else 1.0
        return math.exp(eta[SHAPE, :1].sum().clip(-_FURTHEST, _FURTHEST))

    def _of_count(self, y: Array | None, eta: Array) -> tuple[Array, dict[int, Array], dict[Pair, Array]]:
        """For the count's own distribution, at zero if there is no `y`. They hold however large the shape is."""
        log_mu, shape = eta[COUNT].clip(-_FURTHEST, _FURTHEST), self._shape(eta)
        mu, seen = np.exp(log_mu), 0.0 if y is None else y
        if shape == math.inf:
            return seen * log_mu - mu, {COUNT: seen - mu}, {(COUNT, COUNT): mu}
        log_spread, share, rest = np.log1p(mu / shape), mu / (mu + shape), shape / (mu + shape)
        rising, slope, bend = (0.0, 0.0, 0.0) if y is None else _rising_sums(y, shape)
        scores, weights = {COUNT: (seen - mu) * rest}, {(COUNT, COUNT): (seen + shape) * share * rest}
        if self.dist == "negbin":
            gap = shape * (log_spread - share)
            scores[SHAPE] = seen * share - gap - slope
            weights[COUNT, SHAPE] = -scores[COUNT] * share
            weights[SHAPE, SHAPE] = seen * share * rest + gap - shape * share**2 - bend
        return rising + seen * log_mu - (seen + shape) * log_spread, scores, weights

    def _count_is_positive(self, eta: Array) -> Array:
        return -np.expm1(self._of_count(None, eta)[0])

    def _zero_part(self, eta: Array) -> Array:
        return LINKS[self.zero_link].linkinv(eta[ZERO])

    def scaling(self, eta: Array) -> Array:
        """By which the probability of every positive count is multiplied."""
        raise NotImplementedError

    def mean(self, eta: Array) -> Array:
        return self.scaling(eta) * np.exp(eta[COUNT].clip(-_FURTHEST, _FURTHEST))

    def variance(self, eta: Array) -> Array:
        mean, mu = self.mean(eta), self.count_mean(eta)
        return mean * (1 + mu + mu / self._shape(eta) - mean)

    def _no_count(self, eta: Array) -> Array:
        return 1 - self.scaling(eta) * self._count_is_positive(eta)

    def draws(self, generator: np.random.Generator, eta: Array, count: int) -> Array:
        """Each is the least count with no more than a uniform chance above it. Small ones are found by counting up."""
        mu, shape, log_none = self.count_mean(eta), self._shape(eta), self._of_count(None, eta)[0]
        above, counts = generator.random((count, len(mu))) / self.scaling(eta), np.zeros((count, len(mu)))
        chance, surplus = np.exp(log_none), (-np.expm1(log_none) - above).ravel()
        places, rows = np.arange(counts.size), np.tile(np.arange(len(mu)), count)
        for k in range(_MOST_COUNTED):
            if not (left := np.flatnonzero(surplus > 0)).size:
                return counts
            places, rows = places[left], rows[left]
            chance *= mu / (k + 1) * (1 + k / shape) / (1 + mu / shape)
            counts.ravel()[places], surplus = k + 1, surplus[left] - chance[rows]
        from scipy import stats  # slow to import

        mu, above = mu[rows], above.ravel()[places].clip(1e-15)
        large = stats.poisson.isf(above, mu) if shape > 1e9 else stats.nbinom.isf(above, shape, shape / (shape + mu))
        counts.ravel()[places] = np.maximum(large, 1)
        return counts

    def measures(self, outcomes: Sequence[Any]) -> dict[str, Measure]:
        return {
            "response": Measure(self.mean),
            "count": Measure(self.count_mean),
            "zero": Measure(self._zero_part),
            "prob0": Measure(self._no_count),
        }


def _rising_sums(y: Array, shape: float) -> Array:
    """The log of the product of 1 + j / shape over j below y, with minus its slope, and its bend, in the log shape."""
    if (largest := int(y.max(initial=0))) > _LONGEST_TABLE:
        first = shape * (special.digamma(y + shape) - special.digamma(shape))
        second = shape**2 * (special.zeta(2, y + shape) - special.zeta(2, shape))
        value = special.gammaln(y + shape) - special.gammaln(shape) - y * math.log(shape)
        return np.array([value, y - first, first + second])
    j = np.append(0, np.arange(largest))
    terms = [np.log1p(j / shape), j / (j + shape), j / (j + shape) * (shape / (j + shape))]
    return np.cumsum(terms, axis=1).take(y.astype(np.intp), axis=1)


class ZeroInflated(Counts):
    """A mixture of a certain zero and a count."""

    family = "zero-inflated"
    words = ("the expected count of ", " outside the excess zeros"), ("{} of an excess zero in ", "")

    def scaling(self, eta: Array) -> Array:
        return np.exp(Tails.of(self.zero_link, eta[ZERO]).log_upper)

    def starts(self, y: Array, count: int) -> Sequence[Sequence[Array | float]]:
        """The zeros are put down to the zero part, then to the count, and then to its spread."""
        logs, is_zero = np.log(np.maximum(y, 1)) + 0.2, y == 0
        guesses: list[list[Any]] = [
            [logs, 3 * is_zero - 2.0, 1.0],
            [np.log(y + 0.7), -2.5, 0.0],
            [logs, 12 * is_zero - 7.0, -0.5],
        ]
        return [each[:count] for each in guesses]

    def derivatives(self, y: Array, eta: Array) -> Derivatives:
        tails, (counted, scores, weights) = Tails.of(self.zero_link, eta[ZERO]), self._of_count(y, eta)
        (log_excess, of_excess, excess_weight), (log_rest, of_rest, rest_weight) = map(tails.of_event, (True, False))
        value, zeros = counted + log_rest, np.flatnonzero(y == 0)
        excess, rest = np.zeros(len(y)), np.ones(len(y))  # the chance, given the row, that it is an excess zero
        whole = np.logaddexp(value[zeros], log_excess[zeros])
        excess[zeros], rest[zeros], value[zeros] = (
            np.exp(log_excess[zeros] - whole),
            np.exp(value[zeros] - whole),
            whole,
        )
        gaps, doubt = scores | {ZERO: of_rest - of_excess}, excess * rest
        sure = {pair: rest * each for pair, each in weights.items()}
        sure[ZERO, ZERO] = rest * rest_weight + excess * excess_weight
        pairs = itertools.combinations_with_replacement(range(len(eta)), 2)
        return Derivatives(
            value,
            [rest * of_rest + excess * of_excess if j == ZERO else rest * scores[j] for j in range(len(eta))],
            {(j, k): sure.get((j, k), 0) - doubt * gaps[j] * gaps[k] for j, k in pairs},
        )


class Hurdle(Counts):
    """Whether there is any count, and then a count that cannot be zero."""

    family = "hurdle"
    words = ("the untruncated expected count of ", ""), ("{} of a positive ", "")

    def __init__(self, dist: str = "poisson", link: str = "logit") -> None:
        super().__init__(dist, link)
        self.is_concave = dist == "poisson" and link != "cauchit"

    def scaling(self, eta: Array) -> Array:
        return self._zero_part(eta) / self._count_is_positive(eta)

    def _settled(self, eta: Array) -> Array:
        """A level of only zeros says nothing of its count, which is then NaN. But any count will do, as none occurs."""
        if not (is_unknown := np.isnan(eta[COUNT])).any():
            return eta
        return np.array([np.where(is_unknown & (self._zero_part(eta) < _NEVER), 0, eta[COUNT]), *eta[ZERO:]])

    def mean(self, eta: Array) -> Array:
        return super().mean(self._settled(eta))

    def log_density(self, y: Array, eta: Array) -> Array:
        return super().log_density(y, self._settled(eta))

    def _no_count(self, eta: Array) -> Array:
        return 1 - self._zero_part(eta)

    def starts(self, y: Array, count: int) -> Sequence[Sequence[Array | float]]:
        guess: list[Array | float] = [np.log(np.maximum(y, 1)), 0.0, 0.0]
        return [guess[:count]]

    def informs(self, y: Array, part: int) -> Array | None:
        return y > 0 if part == COUNT else None

    def contrasts(self, y: Array, count: int) -> list[Array]:
        return [unit[:, None] * (y > 0 if j != ZERO else 1) for j, unit in enumerate(np.eye(count))]

    def derivatives(self, y: Array, eta: Array) -> Derivatives:
        positive = np.flatnonzero(y)
        value, of_zero, zero_weight = Tails.of(self.zero_link, eta[ZERO]).of_event(y > 0)
        own = eta.take(positive, axis=1)
        (counted, scores, weights), (log_none, none, none_weights) = (
            self._of_count(v, own) for v in (y[positive], None)
        )
        odds = 1 / np.expm1(-log_none)  # of the zero that was cut off

        def for_all(values: Array) -> Array:
            whole = np.zeros(len(y))
            whole[positive] = values
            return whole

        value[positive] += counted - np.log(-np.expm1(log_none))
        return Derivatives(
            value,
            [of_zero if j == ZERO else for_all(scores[j] + odds * none[j]) for j in range(len(eta))],
            {(ZERO, ZERO): zero_weight}
            | {
                (j, k): for_all(each + odds * none_weights[j, k] - odds * none[j] * ((1 + odds) * none[k]))
                for (j, k), each in weights.items()
            },
        )

    def measures(self, outcomes: Sequence[Any]) -> dict[str, Measure]:
        return super().measures(outcomes) | {"zero": Measure(self.scaling)}  # as in pscl
