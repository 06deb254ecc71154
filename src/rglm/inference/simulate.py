"""New responses from a fitted model."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import singledispatch

import numpy as np
import pandas as pd

from rglm.arguments import public, refuse_idle
from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.errors import ArgumentError, check_number
from rglm.families.family import Family
from rglm.inference.performance.outcomes import valid_means
from rglm.loading import special
from rglm.model.fit import Fit
from rglm.model.result import Result, check_has_independent_rows, fit_of
from rglm.seeds import Seed, generator_of


@public
def simulate(fit: Result, nsim: int = 1, seed: Seed = None, *, use_u: bool = False) -> pd.DataFrame:
    """Draw responses for the fitted rows, at the estimates. In R: `simulate`.

    Args:
        fit: A fitted model.
        nsim: How many sets to draw.
        seed: A whole number or a NumPy generator, to make the draws repeatable. They are NumPy's, and not R's.
        use_u: For a mixed model, keep the groups' estimated effects. By default each set has new ones.

    Returns:
        The columns `sim_1`, `sim_2` and so on. A factor response keeps its labels, and one that is
        `cbind(successes, failures)` gives the successes.

    Examples:
        >>> simulate(fit, 3, seed=1).shape
        (189, 3)
    """
    check_number("nsim", nsim, least=1)
    with_rows = fit_of(fit, "simulate", Fit)
    refuse_idle("on a model without random effects", use_u=use_u and not with_rows.coefficients.random_effects)
    draws, source = draw_responses(with_rows, nsim, generator_of(seed), use_u), with_rows.in_memory("simulate")
    has_counts = source.reduce(lambda block: block.trials is not None, max)
    if has_counts:
        draws = np.rint(draws * source.collect(_trials_or_weights))
    names = [f"sim_{number}" for number in range(1, nsim + 1)]
    table = pd.DataFrame(source.rows.pad(draws).T, source.rows.index().view(), names)
    outcomes = with_rows.design.outcomes
    if with_rows.family.classes or (isinstance(outcomes[0], str) and np.isin(draws, [0, 1, np.nan]).all()):
        classes = pd.CategoricalDtype(list(outcomes), with_rows.family.classes == "ordinal")
        return table.apply(lambda draw: pd.Categorical.from_codes(draw.fillna(-1).astype(int), dtype=classes))
    is_count = with_rows.family.is_discrete and (table % 1 == 0).all(axis=None)
    return table.astype(np.int64) if is_count else table


@dataclass(frozen=True, eq=False)
class Sampler:
    """The fitted distribution of each row. A binomial row's weight is its number of trials."""

    family: Family
    means: Array
    weights: Array
    dispersion: float
    has_likeliest_scale: bool  # its spread was estimated by maximum likelihood, with no allowance for the coefficients

    @staticmethod
    def of(fit: Fit) -> Sampler:
        check_has_independent_rows("Simulation", fit)
        return sampler_of(fit, fit.in_memory("Simulation").collect(_trials_or_weights))

    def draw(self, generator: np.random.Generator, rows: Array, count: int) -> Array:
        """A row of draws for each set, on the scale of the fit's response. The `rows` must have some weight."""
        assert self.family.draw
        means = np.broadcast_to(self.means[rows], (count, len(rows)))
        return self.family.draw(generator, means, self.weights[rows], self.dispersion)


@singledispatch
def sampler_of(fit: Fit, weights: Array) -> Sampler:
    """A kind of model whose rows have more than a mean registers its own."""
    family = fit.family
    if family.draw is None:
        raise ArgumentError(
            f"The {family.family} family gives a mean and a variance, but no distribution to draw from. "
            "Use a family that has one, such as glm_nb's for overdispersed counts."
        )
    is_gamma = family.family == "Gamma" and fit.coefficients.follows_dispersion
    has_shape = family.dispersion is not None and not fit.has_known_scale
    dispersion = _gamma_dispersion(fit.deviance, weights[weights > 0]) if is_gamma else fit.coefficients.dispersion
    if not np.isfinite(dispersion):
        raise ArgumentError("The fit has no residual degrees of freedom, so there is no dispersion to draw with.")
    return Sampler(family, fit.means(padded=False).to_numpy(), weights, dispersion or 1e-300, is_gamma or has_shape)


def draw_responses(fit: Fit, count: int, generator: np.random.Generator, keeps_effects: bool) -> Array:
    """A row of draws for each set, on the scale of the fit's response. A row of weight zero gets NaN."""
    sampler = Sampler.of(fit)
    draws, counted = np.full((count, len(sampler.means)), np.nan), np.flatnonzero(sampler.weights)
    effects = fit.coefficients.random_effects
    if keeps_effects or not effects:
        draws[:, counted] = sampler.draw(generator, counted, count)
        return draws
    for draw in draws:
        solution = replace(fit.solution, effects=effects.drawn(generator))
        means = solution.mean(fit.family, fit.in_memory("Simulation").collect(solution.eta_of_fitted))
        draw[counted] = replace(sampler, means=valid_means(fit.family, means, "Simulation")).draw(generator, counted, 1)
    return draws


def _trials_or_weights(block: Block) -> Array:
    return block.prior_weights if block.trials is None else block.trials * (block.prior_weights > 0)


def _gamma_dispersion(deviance: float, weights: Array) -> float:
    """By maximum likelihood, as in R. The equation's left side is between 1 and 2 times rows times dispersion."""
    dispersion = deviance / len(weights)
    for _ in range(30 if dispersion > 1e-6 else 0):
        shapes = weights / dispersion
        dispersion *= deviance / (2 * weights @ (np.log(shapes) - special.digamma(shapes)))
    return dispersion
