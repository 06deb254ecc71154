"""Where each response falls among draws from its own fitted distribution, which is uniform if the model is right.

These are the randomised quantile residuals of Dunn and Smyth (1996), Journal of Computational and Graphical
Statistics 5, 236, found by simulation as in R's DHARMa.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.arrays import Array
from rglm.errors import ArgumentError, DataError, LimitError, as_numbers, check_number
from rglm.families.distributions import is_whole
from rglm.inference.checks.plausible_effects import plausible_means
from rglm.inference.simulate import Sampler
from rglm.model.fit import Fit
from rglm.model.protocols import Residuals
from rglm.model.result import Result, fit_of
from rglm.printing.layout import Cells
from rglm.printing.numbers import format_number
from rglm.printing.tables import Printed
from rglm.progress import progress
from rglm.rlang.blame import blaming
from rglm.seeds import Seed, generator_of
from rglm.threads import numerics, ordered_map

SIMULATIONS, SEED = 250, 123
_MOST_SIMULATIONS, _MOST_REPEATED = 1_000_000, 100_000_000
_DRAWS_AT_ONCE = 2**17  # they stay in cache, and each such run of rows has its own stream of random numbers


class Cases(NamedTuple):
    """What is drawn. A fitted row stands for `repeats` cases, whose responses count `trials` times its own."""

    sampler: Sampler
    y: Array
    trials: Array
    repeats: Array

    @staticmethod
    def of(fit: Fit, generator: np.random.Generator) -> Cases:
        """Where a weight does not divide the variance, it says how often a row occurred."""
        sampler, family = Sampler.of(fit), fit.family
        if family.classes:
            raise ArgumentError("A class has no simulated residual. Compare the response with simulate(fit).")
        source = fit.in_memory("Simulation")
        if fit.coefficients.random_effects:
            with numerics():
                sampler = replace(sampler, means=plausible_means(fit, generator), has_likeliest_scale=True)
        y, weights = source.collect(lambda block: np.array([block.y, block.prior_weights]))
        if family.is_discrete and (not family.is_proportion or fit.is_binary):
            has_trials = source.reduce(lambda block: block.trials is not None, max)
            sampler = sampler if has_trials else replace(sampler, weights=np.ones(len(y)))
        trials = sampler.weights if family.is_proportion else np.ones(len(y))
        counted = weights > 0
        y = np.where(counted, y * trials, 0)
        repeats = np.divide(weights, sampler.weights, np.zeros(len(y)), where=counted)
        if family.is_discrete and not (is_whole(y, 1e-3) & is_whole(repeats)).all():
            raise DataError(
                f"Simulated residuals of a {family.family} fit need whole counts, and weights that are whole numbers "
                "of trials or of repeats. For rates, model the counts with offset(log(exposure))."
            )
        if repeats.sum() > max(_MOST_REPEATED, len(y)):
            raise LimitError(f"The weights stand for {repeats.sum():,.0f} rows, and the limit is {_MOST_REPEATED:,}.")
        return Cases(sampler, np.rint(y) if family.is_discrete else y, trials, np.rint(repeats).astype(np.intp))

    @property
    def rows(self) -> Array:
        return np.arange(len(self.repeats)).repeat(self.repeats)

    def share_of_variance_left(self, fit: Fit) -> float:
        """Fitting draws the means towards the responses, but not towards the draws.

        A row's squared residual falls by its leverage. So in part does its fitted variance: wholly for a single
        trial, and wherever a scale was estimated by maximum likelihood.
        """
        sampler = self.sampler
        if sampler.has_likeliest_scale or not isinstance(fit, Residuals):
            return 1.0
        counted = self.repeats > 0
        leverages = fit.per_row(lambda rows: rows.leverage, padded=False).to_numpy()[counted]
        trials = self.trials[counted]
        variances = sampler.family.variance(sampler.means[counted]) * trials**2 / sampler.weights[counted]
        lost = leverages * (1 - 1 / trials) if sampler.family.is_proportion else leverages
        return float(1 - variances @ lost / (variances @ self.repeats[counted]))


@dataclass(frozen=True, eq=False, repr=False)
class SimulatedResiduals(Printed):
    """The `scaledResiduals` from `nSim` simulations, the `fittedPredictedResponse`, and the labels of `outliers`.

    An outlier lies beyond all its draws, as about 2 in `nSim + 1` continuous responses do by chance.
    """

    nSim: int
    _fit: Fit
    _cases: Cases
    _residuals: Array
    _is_outlier: Array
    _variances: Array  # of the responses about the fitted means: the observed one, and then each simulation's
    _zeros: Array  # how many there are, in the same order

    @property
    def scaledResiduals(self) -> pd.Series:
        return self._labelled(self._residuals.copy())

    @property
    def fittedPredictedResponse(self) -> pd.Series:
        return self._labelled(self._cases.sampler.means[self._cases.rows])

    @property
    def outliers(self) -> pd.Index:
        return self._fit.in_memory("").rows.index(padded=False)[self._cases.rows[self._is_outlier]]

    def _labelled(self, values: Array) -> pd.Series:
        """As the fit's other residuals are, unless weights repeat some rows."""
        rows, repeats = self._fit.in_memory("").rows, self._cases.repeats
        if repeats.max() > 1:
            return pd.Series(values, rows.index(padded=False).repeat(repeats))
        kept = np.full(len(repeats), np.nan)
        kept[repeats > 0] = values
        return pd.Series(rows.pad(kept), rows.index().view())

    @public
    def residuals(self, quantileFunction: Callable[[Array], Any] | None = None) -> pd.Series:
        """The scaled residuals, which are strictly between 0 and 1, or given `qnorm` their normal scores."""
        if quantileFunction is None:
            return self.scaledResiduals
        if not callable(quantileFunction):
            raise ArgumentError(f"quantileFunction must be a function, such as qnorm, but it is {quantileFunction!r}.")
        with blaming("quantileFunction"):
            scores = as_numbers("Its result", quantileFunction(self._residuals.copy()))
            return self._labelled(scores.reshape(self._residuals.shape))

    def _parts(self) -> Sequence[str | Cells]:
        shown = " ".join(map(format_number, self._residuals[:20])) + " ..." * (len(self._residuals) > 20)
        return [f"Simulated residuals based on {self.nSim} simulations\n\nScaled residual values: {shown}"]


@public
def simulateResiduals(
    fit: Result, n: int = SIMULATIONS, *, seed: Seed = SEED, refit: bool = False, plot: bool = False
) -> SimulatedResiduals:
    """Residuals that are uniform under the model, whatever its family. In R: `DHARMa::simulateResiduals`.

    Args:
        fit: A fitted model whose family has a distribution.
        n: How many responses to draw for each row. They are not kept.
        seed: A whole number, a NumPy generator, or `None` for new draws each time.
        refit: Only `False`: the draws are at the estimates.
        plot: Only `False`: call `plot` on the result.

    Returns:
        What `plot`, `residuals`, `testUniformity`, `testDispersion` and `testZeroInflation` take.

    Examples:
        >>> bool(residuals(simulateResiduals(counts)).between(0, 1).all())
        True
    """
    check_number("n", n, 2, _MOST_SIMULATIONS)
    refuse_plot(plot)
    if refit:
        raise ArgumentError("rglm draws at the estimates, and does not refit to each draw. Leave out refit=True.")
    entropy, with_rows = generator_of(seed).integers(2**63, size=2).tolist(), fit_of(fit, "simulateResiduals", Fit)
    cases = Cases.of(with_rows, np.random.default_rng(entropy[::-1]))
    rows, size = cases.rows, max(_DRAWS_AT_ONCE // n, 1)
    residuals, is_outlier, sums = np.empty(len(rows)), np.empty(len(rows), bool), np.zeros((3, n + 1))

    def of_run(first: int) -> Array:
        run = slice(first, first + size)
        residuals[run], is_outlier[run], sums = _compared(cases, rows[run], n, np.random.default_rng([*entropy, first]))
        return sums

    firsts = range(0, len(rows), size)
    with numerics(), progress("simulateResiduals", len(firsts)) as task:
        for of_some in ordered_map(of_run, firsts):
            sums += of_some
            task.advance()
    zeros, totals, squares = sums
    variances = (squares - totals**2 / len(rows)) / max(len(rows) - 1, 1)
    return SimulatedResiduals(n, with_rows, cases, residuals, is_outlier, variances, zeros)


def _compared(cases: Cases, rows: Array, count: int, generator: np.random.Generator) -> tuple[Array, Array, Array]:
    """The rows' residuals, which are outliers, and for each set its zeros and its errors' sum and sum of squares."""
    y, trials, draws = cases.y[rows], cases.trials[rows], cases.sampler.draw(generator, rows, count)
    sets = np.vstack([y, draws if (trials == 1).all() else np.rint(draws * trials)])
    below, above = ((compare(sets, y)).sum(axis=0, dtype=np.int32) for compare in (np.less, np.greater))
    # A random rank among the draws that equal it is exactly uniform, as the share of draws below it is not.
    residuals = (below + generator.random(len(rows)) * (count + 1 - below - above)) / (count + 1)
    zeros = (sets == 0).sum(axis=1, dtype=np.int32)
    sets -= cases.sampler.means[rows] * trials
    sums = np.array([zeros, sets.sum(axis=1), np.einsum("ij,ij->i", sets, sets)])
    return residuals, np.maximum(below, above) == count, sums


def refuse_plot(plot: bool) -> None:
    if plot:
        raise ArgumentError("plot=True is not available. Write plot(simulateResiduals(fit)).")
