"""Degrees of freedom from how much a variance would itself vary. Giesbrecht and Burns (1985), Biometrics 41, 477."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from rglm.arrays import Array
from rglm.remembered import remembered
from rglm.solver.algebra import inverse_of
from rglm.solver.mixed.linear import LinearCriterion
from rglm.solver.mixed.search import differences, inverse_root
from rglm.threads import numerics


@dataclass(frozen=True, eq=False)
class Satterthwaite:
    """It costs as much as the fit, so it is worked out on first use."""

    criterion: LinearCriterion
    parameters: Array

    def __call__(self) -> Array:
        return self._slopes

    @remembered
    def _slopes(self) -> Array:
        """The relative change in the coefficients' covariance, for a standard error of each independent parameter."""
        with numerics():
            best, space = self.criterion.at(self.parameters), self.criterion.space
            size, chart = space.chart(space.roots(best.beta, best.unit), best.unit, np.zeros(0), np.zeros((0, 0)))
            curvature, slopes = differences(self.criterion, best, size, chart, is_central=True)
            whitening = inverse_of(best.fit.root) / np.sqrt(best.unit) if len(best.fit.root) else best.fit.root
            return whitening @ np.tensordot(inverse_root(curvature).T, slopes, 1) @ whitening.T
