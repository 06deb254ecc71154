"""Tests of a fit against the responses that it simulates."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from rglm.arguments import public, refuse_idle
from rglm.arrays import Array
from rglm.errors import ArgumentError, DataError, choose
from rglm.inference.checks.simulated_residuals import (
    SEED,
    SIMULATIONS,
    SimulatedResiduals,
    refuse_plot,
    simulateResiduals,
)
from rglm.inference.performance.outcomes import cases_in
from rglm.inference.results import ClassicalTest, chosen_alternative, p_from_tails
from rglm.loading import special
from rglm.model.protocols import Residuals
from rglm.model.result import fit_of
from rglm.seeds import Seed
from rglm.threads import numerics

_ROUNDING = 1e-9  # sums this near each other are tied
_FEWEST_ASYMPTOTIC = 100  # as in R's ks.test
_DISTANCES = {
    "two.sided": ("D", "two-sided"),
    "less": ("D^-", "the CDF of x lies below the null hypothesis"),
    "greater": ("D^+", "the CDF of x lies above the null hypothesis"),
}


@public
def testUniformity(
    fit: Any, alternative: str = "two.sided", plot: bool = False, *, n: int = SIMULATIONS, seed: Seed = SEED
) -> ClassicalTest:
    """Kolmogorov and Smirnov's test that the simulated residuals are uniform. In R: `DHARMa::testUniformity`.

    Args:
        fit: From `simulateResiduals`, or a fit. The arguments that are not listed are those of that function.
        alternative: `"two.sided"`, or that the residuals' distribution function is `"less"` or `"greater"`.

    Returns:
        The test, whose statistic is the widest gap between the two distribution functions.

    Examples:
        >>> bool(testUniformity(line).p_value > 0.05)
        True
    """
    alternative = chosen_alternative(alternative)
    simulated = as_simulated(fit, n, seed, plot)
    count = len(simulated._residuals)
    gaps = np.sort(simulated._residuals) - np.arange(count) / count
    below, above = gaps.max(), 1 / count - gaps.min()
    distance = {"two.sided": max(below, above), "less": below, "greater": above}[alternative]
    is_exact, (letter, claim) = count < _FEWEST_ASYMPTOTIC, _DISTANCES[alternative]
    if alternative != "two.sided":
        p_value = special.smirnov(count, distance) if is_exact else math.exp(-2 * count * distance**2)
    elif is_exact:
        from scipy.stats import kstwo  # slow to import

        p_value = kstwo.sf(distance, count)
    else:
        p_value = special.kolmogorov(math.sqrt(count) * distance)
    method = f"{'Exact' if is_exact else 'Asymptotic'} one-sample Kolmogorov-Smirnov test"
    return ClassicalTest(method, simulated._fit.formula, (letter, distance), p_value, alternative, claim)


@public
def testDispersion(
    fit: Any,
    alternative: str = "two.sided",
    plot: bool = False,
    type: str = "DHARMa",
    *,
    n: int = SIMULATIONS,
    seed: Seed = SEED,
) -> ClassicalTest:
    """Test whether the responses vary about their means as the simulated ones do. In R: `DHARMa::testDispersion`.

    Args:
        fit: From `simulateResiduals`, or a fit. The arguments that are not listed are those of that function.
        alternative: `"two.sided"`, `"greater"` for overdispersion, or `"less"`.
        type: `"DHARMa"`, or `"PearsonChisq"` to refer Pearson's statistic to chi-squared, with no simulation.

    Returns:
        The test, whose statistic is the observed variance over the expected one.

    Examples:
        >>> round(testDispersion(counts).statistic, 1)
        1.4
    """
    alternative = chosen_alternative(alternative)
    if choose("type", type, ("DHARMa", "PearsonChisq")) == "PearsonChisq":
        refuse_idle("on Pearson's test", n=n != SIMULATIONS, seed=seed != SEED)
        refuse_plot(plot)
        return _by_pearson(fit._fit if isinstance(fit, SimulatedResiduals) else fit, alternative)
    simulated = as_simulated(fit, n, seed, plot)
    with numerics():
        share = simulated._cases.share_of_variance_left(simulated._fit)
    if not share > _ROUNDING:
        raise DataError("The model fits every row exactly, so there is no spread to test. Fit fewer terms.")
    observed, drawn = simulated._variances[0] / share, simulated._variances[1:]
    method = "DHARMa nonparametric dispersion test via sd of residuals fitted vs. simulated"
    return _against_draws(method, simulated, "dispersion", observed, drawn, alternative)


@public
def testZeroInflation(
    fit: Any, alternative: str = "two.sided", plot: bool = False, *, n: int = SIMULATIONS, seed: Seed = SEED
) -> ClassicalTest:
    """Test whether there are as many zeros as the model simulates. In R: `DHARMa::testZeroInflation`.

    Args:
        fit: From `simulateResiduals`, or a fit. The arguments that are not listed are those of that function.
        alternative: `"two.sided"`, `"greater"` for too many zeros, or `"less"`.

    Returns:
        The test, whose statistic is the observed number over the expected one.

    Examples:
        >>> bool(testZeroInflation(counts).statistic > 1)
        True
    """
    alternative = chosen_alternative(alternative)
    simulated = as_simulated(fit, n, seed, plot)
    method = "DHARMa zero-inflation test via comparison to expected zeros with simulation under H0 = fitted model"
    return _against_draws(method, simulated, "ratioObsSim", simulated._zeros[0], simulated._zeros[1:], alternative)


for _function in (testUniformity, testDispersion, testZeroInflation):
    vars(_function)["__test__"] = False  # or pytest would run them, in any test file that imports them


def as_simulated(given: Any, n: int = SIMULATIONS, seed: Seed = SEED, plot: bool = False) -> SimulatedResiduals:
    refuse_plot(plot)
    if not isinstance(given, SimulatedResiduals):
        return simulateResiduals(given, n, seed=seed)
    refuse_idle("on residuals that are already simulated", n=n != SIMULATIONS, seed=seed != SEED)
    return given


def _against_draws(
    method: str, simulated: SimulatedResiduals, name: str, observed: float, drawn: Array, alternative: str
) -> ClassicalTest:
    """The observed set counts among the draws, so no p-value is 0. Phipson and Smyth (2010), SAGMB 9, 39."""
    slack = _ROUNDING * abs(observed)
    lower, upper = (
        (1 + tail.sum()) / (1 + len(drawn)) for tail in (drawn <= observed + slack, drawn >= observed - slack)
    )
    with np.errstate(all="ignore"):
        ratio = observed / drawn.mean()
    p_value = p_from_tails(lower, upper, alternative)
    return ClassicalTest(method, simulated._fit.formula, (name, ratio), p_value, alternative, alternative)


def _by_pearson(result: Any, alternative: str) -> ClassicalTest:
    fit = fit_of(result, "Pearson's test of dispersion", Residuals)
    if not fit.family.is_discrete or fit.is_binary or cases_in(fit) <= fit.rank:
        raise ArgumentError(
            "Pearson's test of dispersion needs counts or grouped trials, from a family with a known variance, and "
            "some residual degrees of freedom. Leave out type=."
        )
    squares, df = fit.pearson_squares, cases_in(fit) - fit.rank
    p_value = p_from_tails(special.chdtr(df, squares), special.chdtrc(df, squares), alternative)
    method = "Parametric dispersion test via mean Pearson-chisq statistic"
    return ClassicalTest(method, fit.formula, ("dispersion", squares / df), p_value, alternative, alternative, df=df)
