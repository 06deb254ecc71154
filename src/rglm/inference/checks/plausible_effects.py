"""One draw of the random effects, given the data.

The estimated effects are shrunk, and lean towards their own rows. Given a draw, the rows are independent and have just
the model's distribution. Waagepetersen (2006), Scandinavian Journal of Statistics 33, 721.
"""

from __future__ import annotations

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.effects import term_columns
from rglm.model.fit import Fit
from rglm.solver.mixed.modes import Conditional

_SWEEPS, _STRIDE = 40, 2.4  # of Metropolis's method, from the mode; and its best step, in standard deviations


def plausible_means(fit: Fit, generator: np.random.Generator) -> Array:
    """Each direction of each term's effects moves in turn, in all its groups at once."""
    effects, source = fit.coefficients.random_effects, fit.in_memory("Simulation")
    assert effects
    whole, eta = source.reduce(lambda block: block, Block.joined), source.collect(fit.solution.eta_of_fitted)
    counted = np.flatnonzero(whole.prior_weights)
    block, conditional = whole.take(counted), Conditional(fit.family, effects.dispersion)
    rows, moves = conditional.working(block, eta[counted]), []
    assert block.members is not None
    for root, values, columns, codes in zip(
        effects.roots, effects.values, term_columns(block, effects.shapes), block.members, strict=True
    ):
        for spherical, z in zip(np.linalg.lstsq(root, values)[0], root.T @ columns, strict=True):
            strides = _STRIDE / np.sqrt(1 + np.bincount(codes, rows.weight * z**2, len(spherical)))
            moves.append((spherical, z, codes, strides))
    deviances = rows.deviance
    for spherical, z, codes, strides in moves * _SWEEPS:
        steps = strides * generator.normal(size=len(strides))
        tried = conditional.working(block, eta[counted] + z * steps[codes]).deviance
        rises = np.bincount(codes, tried - deviances, len(steps)) + steps * (2 * spherical + steps)
        steps *= rises < 2 * generator.exponential(size=len(steps))
        spherical += steps
        eta[counted] += z * steps[codes]
        deviances = np.where(steps[codes] != 0, tried, deviances)
    return fit.solution.mean(fit.family, eta)
