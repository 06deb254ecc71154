"""A response that is one of several classes. Agresti (2013), "Categorical Data Analysis", third edition, chapter 8."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.families.links import LINKS
from rglm.families.vector.family import Derivatives, Equation, Measure, Pair, VectorFamily
from rglm.families.vector.latent import LATENT, Tails

_LINKS_OF_METHODS = {"logistic": "logit"}


def shares_of(y: Array, count: int) -> Array:
    """A row for each class. The response is a code, or is such shares already."""
    return y if y.ndim == 2 else y == np.arange(count)[:, None]


class Classes(VectorFamily):
    parts, is_discrete = ("",), True

    def mean(self, eta: Array) -> Array:
        """The probability of each class."""
        raise NotImplementedError

    def draws(self, generator: np.random.Generator, eta: Array, count: int) -> Array:
        uniform, classes = generator.random((count, eta.shape[1])), np.zeros((count, eta.shape[1]))
        for bound in self.mean(eta)[:-1].cumsum(axis=0):
            classes += bound < uniform
        return classes


class Multinomial(Classes):
    """A predictor for the log odds of each class against the first."""

    family, classes, is_concave, link_name = "multinomial", "nominal", True, "logit"
    recipe = (("name", "multinomial"),)

    def equations(self, outcomes: Sequence[Any]) -> list[Equation]:
        first, *others = outcomes
        return [
            Equation(
                f"{each}:" * (len(others) > 1),
                0,
                f"{each} vs. {first}",
                LINKS["logit"],
                ("the odds of ", f" = {each} rather than {first}"),
            )
            for each in others
        ]

    def _logs(self, eta: Array) -> tuple[Array, Array]:
        logs = np.vstack([np.zeros(eta.shape[1]), eta])
        logs -= logs.max(axis=0)
        sizes = np.exp(logs)
        total = sizes.sum(axis=0)
        return np.subtract(logs, np.log(total), out=logs), np.divide(sizes, total, out=sizes)

    def mean(self, eta: Array) -> Array:
        return self._logs(eta)[1]

    def derivatives(self, y: Array, eta: Array) -> Derivatives:
        (logs, all_p), shares = self._logs(eta), shares_of(y, len(eta) + 1)
        p, pairs = all_p[1:], itertools.combinations_with_replacement(range(len(eta)), 2)
        weights = (((j, k), p[j] * ((j == k) - p[k])) for j, k in pairs)  # one at a time, to bound the memory
        return Derivatives((shares * logs).sum(axis=0), list(shares[1:] - p), weights)

    def contrasts(self, y: Array, count: int) -> Iterable[Array]:
        own = shares_of(y if y.ndim == 1 else y.argmax(axis=0), count + 1)[1:]
        return (own - other[1:, None] for other in np.eye(count + 1))

    def _slopes(self, eta: Array, which: int) -> Array:
        p = self.mean(eta)
        return p[which] * (np.eye(len(p))[which, 1:, None] - p[1:])

    def measures(self, outcomes: Sequence[Any]) -> dict[str, Measure]:
        centring = (np.eye(len(outcomes)) - 1 / len(outcomes))[:, 1:]
        return {"probs": Measure(self.mean, outcomes, self._slopes), "latent": Measure(centring.__matmul__, outcomes)}


class Cumulative(Classes):
    """A latent variable, cut at thresholds. McCullagh (1980), "Regression models for ordinal data".

    The first predictor is its location less the first threshold. The others are the later thresholds less the first.
    """

    family, classes = "cumulative", "ordinal"

    def __init__(self, method: str = "logistic") -> None:
        self.method, self.recipe = method, (("name", "cumulative"), ("method", method))
        self.is_concave = method != "cauchit"

    @property
    def link_name(self) -> str:
        return _LINKS_OF_METHODS.get(self.method, self.method)

    def equations(self, outcomes: Sequence[Any]) -> list[Equation]:
        quantity = "the odds" if self.method == "logistic" else "the probability"
        words = f"{quantity} of a higher ", f", towards {outcomes[-1]} rather than {outcomes[0]}"
        return [Equation("", 0, "", LATENT[self.link_name], words), *(Equation(c, None) for c in cuts_of(outcomes)[1:])]

    def starts(self, y: Array, count: int) -> Sequence[Sequence[Array | float]]:
        cuts = LATENT[self.link_name].linkfun(np.arange(1, count + 1) / (count + 1))
        return [[-cuts[0], *(cuts[1:] - cuts[0])]]

    def margins(self, eta: Array) -> Array:
        """Each threshold less the location."""
        return np.vstack([-eta[0], eta[1:] - eta[0]])

    def at_most(self, eta: Array) -> Array:
        return LATENT[self.link_name].linkinv(self.margins(eta))

    def mean(self, eta: Array) -> Array:
        tails = Tails.of(self.link_name, self.margins(eta))
        lower, upper = np.exp(tails.log_lower), np.exp(tails.log_upper)
        inner = np.where(lower[:-1] < 0.5, np.diff(lower, axis=0), -np.diff(upper, axis=0))
        return np.vstack([lower[0], inner, upper[-1]])

    def derivatives(self, y: Array, eta: Array) -> Derivatives:
        last, codes = len(eta), y.astype(np.intp)
        cuts, is_first, is_last = np.concatenate([[0, 0], eta[1:, :1].ravel(), [0]]), codes == 0, codes == last
        low, high = (Tails.of(self.link_name, cuts.take(ends, mode="clip") - eta[0]) for ends in (codes, codes + 1))
        low.log_lower[is_first] = low.log_density[is_first] = high.log_upper[is_last] = -np.inf
        high.log_density[is_last], high.log_lower[is_last], low.log_upper[is_first] = -np.inf, 0, 0
        is_above = low.log_lower > high.log_upper  # the difference of the smaller tails keeps its digits
        larger = np.where(is_above, low.log_upper, high.log_lower)
        value = larger + np.log(-np.expm1(np.where(is_above, high.log_upper, low.log_lower) - larger))
        up, down = np.exp(high.log_density - value), -np.exp(low.log_density - value)
        of_high, of_low, cross = up * (up - high.tilt), down * (down - low.tilt), up * down
        within = [codes == code for code in range(1, last + 1)]

        def weights() -> Iterator[tuple[Pair, Array]]:
            with_high, with_low = -of_high - cross, -of_low - cross
            yield (0, 0), -with_high - with_low
            for k, (below, above) in enumerate(itertools.pairwise(within), 1):
                yield (0, k), below * with_high + above * with_low
                yield (k, k), below * of_high + above * of_low
                if k + 1 < last:
                    yield (k, k + 1), above * cross

        scores = [-up - down, *(below * up + above * down for below, above in itertools.pairwise(within))]
        return Derivatives(value, scores, weights())

    def contrasts(self, y: Array, count: int) -> Iterable[Array]:
        margins = np.pad(self.margins(np.eye(count)).T, [(0, 0), (1, 1)])
        return (margins[:, y.astype(np.intp) + side] for side in (0, 1))

    def _slopes(self, eta: Array, which: int) -> Array:
        signs = np.diff(np.eye(len(eta) + 1)[which])
        densities = LATENT[self.link_name].mu_eta(self.margins(eta))
        return self.margins(np.eye(len(eta))).T @ (-signs[:, None] * densities)

    def measures(self, outcomes: Sequence[Any]) -> dict[str, Measure]:
        return {
            "probs": Measure(self.mean, outcomes, self._slopes),
            "latent": Measure(lambda eta: -self.margins(eta).mean(axis=0)),
            "linear.predictor": Measure(self.margins, cuts_of(outcomes)),
            "cum.prob": Measure(self.at_most, cuts_of(outcomes)),
            "exc.prob": Measure(lambda eta: 1 - self.at_most(eta), cuts_of(outcomes)),
            "mean.class": Measure(lambda eta: len(outcomes) - self.at_most(eta).sum(axis=0)),
        }


def cuts_of(outcomes: Sequence[Any]) -> list[str]:
    return [f"{low}|{high}" for low, high in itertools.pairwise(outcomes)]
