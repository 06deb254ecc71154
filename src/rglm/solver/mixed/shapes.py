"""The part of the likelihood that the deviance leaves out, which matters once a dispersion or a shape is estimated."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from rglm.blocks.block import Block
from rglm.blocks.source import Source
from rglm.families.catalogue import estimated_negative_binomial
from rglm.families.family import Family, Sample
from rglm.solver.mixed.modes import Conditional
from rglm.solver.totals import Totals

_UNBOUNDED = 1e4  # times the mean count: a theta beyond it adds a ten-thousandth to the variance
_WIDEST_LOG = 200


def saturated_deviance(source: Source, family: Family, dispersion: float = 1.0) -> float:
    """Minus twice the log-likelihood if every mean equalled its response."""
    density = family.log_density
    assert density

    def of_block(block: Block) -> float:
        return float(density(block.y, block.y, block.prior_weights, Sample(dispersion, 1, 1, block.trials)).sum())

    return -2 * source.reduce(of_block)


@dataclass(frozen=True)
class Shapes:
    source: Source
    family: Family

    def of_dispersion(self, log: float) -> tuple[Conditional, float]:
        """The normal and inverse Gaussian densities take the scaled deviance to be 1 for each row."""
        family, dispersion = self.family, math.exp(np.clip(log, -_WIDEST_LOG, _WIDEST_LOG))
        counted = self.source.reduce(lambda block: len(block) if family.is_normal else block.prior_weights.sum())
        constant = saturated_deviance(self.source, family, dispersion) - counted * (family.family != "Gamma")
        return Conditional(family, dispersion), constant

    def of_theta(self, log: float) -> tuple[Conditional, float]:
        family = estimated_negative_binomial(math.exp(np.clip(log, -_WIDEST_LOG, _WIDEST_LOG)), self.family.link)
        return Conditional(family), saturated_deviance(self.source, family)

    @staticmethod
    def largest_theta(totals: Totals) -> float:
        return _UNBOUNDED * max(totals.mean, 1)
