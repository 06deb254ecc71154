"""Whether counts vary more than Poisson's do. Cameron and Trivedi (1990), Journal of Econometrics 46, 347."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rglm.arguments import public
from rglm.arrays import Array
from rglm.errors import ArgumentError, DataError, as_numbers, check_number
from rglm.families.distributions import is_whole, poisson_variance
from rglm.inference.performance.outcomes import Outcomes, predicted
from rglm.inference.results import ClassicalTest, chosen_alternative, student_p, true_value_is
from rglm.model.protocols import Residuals
from rglm.model.result import Result, check_has_independent_rows, check_has_no_groups, fit_of
from rglm.rlang.blame import blaming

_TITLES = {"greater": "Overdispersion test", "less": "Underdispersion test", "two.sided": "Dispersion test"}
_ROUNDING = 1e-12  # of the excesses' sum of squares, which is all that a perfect fit to them leaves


@public
def dispersiontest(
    fit: Result, trafo: float | Callable[[Array], Any] | None = None, alternative: str = "greater"
) -> ClassicalTest:
    """Test a Poisson fit's variance against `mu + alpha * trafo(mu)`. In R: `AER::dispersiontest`.

    Args:
        fit: A Poisson fit. A weight says how often its count occurred.
        trafo: A power of the mean, such as 2 for the negative binomial's variance, or a positive function of an
            array of means. The default is 1, reported as the dispersion `1 + alpha`.
        alternative: `"greater"`, `"less"` or `"two.sided"`.

    Returns:
        The test, with its `estimate`.

    Examples:
        >>> round(dispersiontest(counts).p_value, 4)
        0.0094
    """
    model, alternative = fit_of(fit, "dispersiontest", Residuals), chosen_alternative(alternative)
    check_has_independent_rows("dispersiontest", model)
    check_has_no_groups("dispersiontest", model, "testDispersion")
    if model.family.variance is not poisson_variance:
        raise ArgumentError(
            f"dispersiontest is for Poisson fits, and this one is {model.family.family}. Use testDispersion(fit)."
        )
    if not (trafo is None or callable(trafo)):
        check_number("trafo", trafo, -10, 10)

    def sums(rows: Outcomes) -> Array:
        """For the regression of each row's excess of variance on its shape, through the origin."""
        weights = rows.weights
        if (weights != 1).any() and not (is_whole(weights).all() and is_whole(rows.y).all()):
            raise DataError(
                "dispersiontest takes a weight as how often its count occurred, so both must be whole numbers. "
                "For rates, model the counts with offset(log(exposure))."
            )
        mu = np.maximum(rows.mu, np.finfo(float).tiny)
        excess, shape = ((rows.y - mu) ** 2 - rows.y) / mu, _shape(trafo, mu)
        return np.array([weights.sum(), *(weights @ terms for terms in (shape**2, shape * excess, excess**2))])

    count, shapes, products, excesses = predicted(model, None, "dispersiontest").sum(sums)
    alpha = products / shapes
    if not (unexplained := excesses - alpha * products) > _ROUNDING * excesses or count < 2:
        raise DataError("The counts are fitted so exactly that there is no spread to test. Fit fewer terms.")
    statistic = alpha / math.sqrt(unexplained / (count - 1) / shapes)
    name, null = ("dispersion", 1) if trafo is None else ("alpha", 0)
    return ClassicalTest(
        _TITLES[alternative],
        model.formula,
        ("z", statistic),
        student_p(statistic, alternative),
        alternative,
        true_value_is(name, alternative, null),
        estimate={name: alpha + null},
    )


def _shape(trafo: Any, mu: Array) -> Array:
    if not callable(trafo):
        return mu ** (0 if trafo is None else trafo - 1)
    with blaming("trafo"):
        values = np.broadcast_to(as_numbers("What trafo returns", trafo(mu.copy())), mu.shape)
    if not (np.isfinite(values) & (values >= 0)).all():
        raise ArgumentError("trafo must give a finite, positive number for each mean, as lambda mu: mu**2 does.")
    return values / mu
