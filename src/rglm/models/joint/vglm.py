"""`vglm`, for a family of the user's own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rglm.arguments import public
from rglm.arrays import EPS
from rglm.blocks.block import Block
from rglm.errors import ArgumentError
from rglm.families.vector.family import VectorFamily
from rglm.model.cautions import announced
from rglm.model.observations import Observations, observe
from rglm.models.joint.fit import JointFit
from rglm.models.joint.model import JointModel
from rglm.models.joint.summary import JointSummary
from rglm.models.verbs import Fitted
from rglm.progress import progress
from rglm.threads import numerics

_STEP, _TOLERANCE, _ROWS_CHECKED = 1e-5, 1e-4, 50


class OwnFamilyModel(JointModel):
    name = "vglm"

    @property
    def shown_options(self) -> dict[str, str]:
        return {"family": self.family.title}

    def again(self, formula: str, **arguments: Any) -> Any:
        return super().again(formula, **{"family": self.family, **arguments})


class OwnFamilyFit(JointFit, OwnFamilyModel):
    pass


class VGLM(Fitted[JointSummary]):
    """A fitted model with several linear predictors."""


@public
def vglm(
    formula: str,
    family: Any,
    data: Any = None,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    offset: Any = None,
    *,
    contrasts: Mapping[str, Any] | None = None,
    env: Mapping[str, Any] | None = None,
) -> VGLM:
    """Fit a family of your own that has several linear predictors. In R: `VGAM::vglm`.

    Args:
        formula: With a part for each predictor, as in `"y ~ x | z"`. With no bar, each has all the terms. The arguments
            that are not listed are those of `glm`.
        family: A subclass of `VectorFamily`, or an instance of one.

    Returns:
        The fit.

    Examples:
        >>> import numpy as np
        >>> class Normal(VectorFamily):
        ...     parts = ("mean", "log_sd")
        ...     def mean(self, eta):
        ...         return eta[0]
        ...     def derivatives(self, y, eta):
        ...         z, unit = (y - eta[0]) * np.exp(-eta[1]), np.exp(-eta[1])
        ...         weights = {(0, 0): unit**2, (0, 1): 2 * z * unit, (1, 1): 2 * z**2}
        ...         return -z**2 / 2 - eta[1], [z * unit, z**2 - 1], weights
        >>> coef(vglm("I(bwt / 1000) ~ smoke | 1", Normal, births)).round(3).tolist()
        [3.056, -0.284, -0.337]
    """
    family = family() if isinstance(family, type) and issubclass(family, VectorFamily) else family
    if not (isinstance(family, VectorFamily) and len(family.parts) > 1):
        raise ArgumentError("family must be a VectorFamily that names two or more parts. For one, use glm.")
    for name in ("derivatives", "mean"):
        if getattr(type(family), name) is getattr(VectorFamily, name):
            raise ArgumentError(f"{type(family).__name__} needs a method called {name}. See help(VectorFamily).")
    with progress("vglm"):
        rows = observe(formula, data, family, weights, subset, offset, env, na_action=na_action, contrasts=contrasts)  # type: ignore[arg-type]
        _check_derivatives(family, rows)
        return VGLM(announced(OwnFamilyFit.of(rows, family, vglm, {})))


def _check_derivatives(family: VectorFamily, rows: Observations) -> None:
    """A slip in a hand-written derivative would otherwise give wrong standard errors and no sign of it."""

    def first_rows(block: Block) -> Block:
        return replace(block.take(np.arange(min(len(block), _ROWS_CHECKED))), start=None)

    y, count = rows.counted.reduce(first_rows, Block.joined).y, len(family.equations(()))
    with numerics():
        eta = np.array([each + 0 * y for each in family.starts(y, count)[0]]) + 0.1 * np.arange(1, count + 1)[:, None]
        found = family.derivatives(y, eta)
        if not (isinstance(found, Sequence) and len(found) == 3 and len(found[1]) == count):
            raise ArgumentError(f"derivatives must return the log density, {count} scores and a dict of weights.")
        _, scores, given = found
        pairs: dict[Any, Any] = dict(given)
        weights = {tuple(sorted(pair)): each for pair, each in pairs.items()}
        for j, step in enumerate(_STEP * np.eye(count)[..., None]):
            above, below = family.derivatives(y, eta + step), family.derivatives(y, eta - step)
            checks = {f"score {j}": (scores[j], above[0], below[0])}
            checks |= {f"weight {k, j}": (weights.get((k, j), 0), below[1][k], above[1][k]) for k in range(j + 1)}
            for name, (claimed, high, low) in checks.items():
                slope, rounding = (high - low) / (2 * _STEP), 10 * EPS * np.abs(high).max() / _STEP
                if not np.allclose(claimed, slope, _TOLERANCE, _TOLERANCE * (1e-3 + np.abs(slope).mean()) + rounding):
                    truth = "the slope of the log density" if "score" in name else "minus the slope of the score"
                    raise ArgumentError(f"In the {family.family} family, {name} is not {truth}. Correct it.")
