"""What a distribution with several linear predictors must say of itself."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from rglm.arrays import Array
from rglm.errors import ArgumentError, UnservedError
from rglm.families.links import LINKS, REAL, Link

Pair = tuple[int, int]
_STEP = 1e-5  # in a linear predictor, for the slope of a prediction; a central difference then errs by about 1e-10


class Derivatives(NamedTuple):
    """Of each row's log-likelihood, in its linear predictors."""

    log_density: Array
    scores: Sequence[Array]
    weights: Mapping[Pair, Array] | Iterable[tuple[Pair, Array]]  # minus the second derivatives; each pair once, or 0


class Equation(NamedTuple):
    """One linear predictor."""

    name: str  # the prefix of its coefficients or, for a constant, its whole name
    part: int | None  # of the formula, or None for a constant
    title: str = ""
    link: Link = LINKS["identity"]
    quantity: tuple[str, str] = ("the linear predictor of ", "")  # what the link is of, in words around the response


class Measure(NamedTuple):
    """Something to predict from the linear predictors: one value, or one for each of some labels."""

    values: Callable[[Array], Array]
    labels: Sequence[Any] | None = None
    slopes: Callable[[Array, int], Array] | None = None

    def value(self, eta: Array, which: int) -> Array:
        return np.atleast_2d(self.values(eta))[which]

    def gradient(self, eta: Array, which: int) -> Array:
        if self.slopes:
            return self.slopes(eta, which)
        steps = _STEP * np.eye(len(eta))[..., None]
        return np.array([self.value(eta + h, which) - self.value(eta - h, which) for h in steps]) / (2 * _STEP)


class _Links(NamedTuple):
    """Whatever asks for more than its name was written for one linear predictor."""

    name: str

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        raise needs_one_predictor()


def needs_one_predictor() -> UnservedError:
    return UnservedError(
        "needs a model with one linear predictor, and this has several. Work from predict, emmeans or avg_slopes."
    )


class VectorFamily:
    """A distribution with several linear predictors, for `vglm`. In R: VGAM's `vglmff`.

    A subclass names its `parts` and gives `derivatives` and `mean`. In each method `eta` has a row for each part.

    Attributes:
        family: What summaries call it.
        parts: The name of each linear predictor, in the order of the formula's parts.
        mu_range: The open interval of valid responses.
        allows_ends: Whether a response may equal an end of that interval.
        is_discrete: Whether the responses are whole numbers.
        is_concave: Whether the log-likelihood is, so that one start is enough.
    """

    family: str = "vector"
    parts: ClassVar[tuple[str, ...]] = ()
    mu_range: ClassVar[tuple[float, float]] = REAL
    allows_ends: ClassVar[bool] = True
    is_discrete: ClassVar[bool] = False
    is_concave: bool = False

    classes: ClassVar[str | None] = None  # "nominal" or "ordinal", if the response is a factor
    recipe: tuple[tuple[str, Any], ...] = ()
    # The rest answers what is asked of any family.
    dispersion, extra_parameters, has_default_test = 1.0, 0, True
    is_proportion = is_normal = is_least_squares = False

    def derivatives(self, y: Array, eta: Array) -> Derivatives:
        """The log density, its slope in each predictor, and a dict from each pair `(j, k)` to minus its curvature."""
        raise NotImplementedError

    def mean(self, eta: Array) -> Array:
        """The expected response."""
        raise NotImplementedError

    def variance(self, eta: Array) -> Array:
        """Optional, for Pearson residuals."""
        raise ArgumentError(f"The {self.family} family gives no variance. Use type='response'.")

    def draw(self, generator: np.random.Generator, eta: Array) -> Array:
        """Optional, for `simulate`: a random response for each row."""
        raise ArgumentError(f"The {self.family} family has no draw method, so it cannot be simulated.")

    def draws(self, generator: np.random.Generator, eta: Array, count: int) -> Array:
        """A row for each of `count` sets, which may share some work."""
        return np.array([self.draw(generator, eta) for _ in range(count)], float)

    def starts(self, y: Array, count: int) -> Sequence[Sequence[Array | float]]:
        """Optional: one or more guesses at the `count` predictors, each as a number or as a value for each row."""
        return [[0.0] * count]

    def log_density(self, y: Array, eta: Array) -> Array:
        return self.derivatives(y, eta)[0] + self.log_constant(y)

    def log_constant(self, y: Array) -> Any:
        """Any costly term of the log density that `derivatives` leaves out, since it has no parameter."""
        return 0.0

    def equations(self, outcomes: Sequence[Any]) -> list[Equation]:
        return [
            Equation(f"{name}_", part, name, quantity=(f"the linear predictor for the {name} of ", ""))
            for part, name in enumerate(self.parts)
        ]

    def measures(self, outcomes: Sequence[Any]) -> dict[str, Measure]:
        """By `type`. The first is what is fitted."""
        return {"response": Measure(self.mean), "link": Measure(np.positive, self.parts)}

    def informs(self, y: Array, part: int) -> Array | None:
        """The rows that say anything of a part, if that is not all of them."""
        return None

    def contrasts(self, y: Array, count: int) -> Iterable[Array]:
        """The combinations of the predictors on which each row depends. Separation sends some to infinity."""
        return np.eye(count)[..., None]

    @property
    def formula_parts(self) -> int:
        return len(self.parts)

    @property
    def title(self) -> str:
        return self.family

    @property
    def link_name(self) -> str:
        return ", ".join(self.parts)

    @property
    def link(self) -> Any:
        return _Links(self.link_name)

    def __repr__(self) -> str:
        return f"\nFamily: {self.title} \nLink function: {self.link_name} \n"
