"""Marginal means of what several linear predictors give together. As in emmeans, the classes are one more factor."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from rglm.arguments import refuse_idle
from rglm.errors import choose
from rglm.inference.effects.grid import Grid, Outcome
from rglm.inference.effects.measures import name_of_classes
from rglm.model.coefficients import Coefficients
from rglm.model.model import Model


def kind_of_means(model: Model, mode: str | None) -> str:
    """The measure that emmeans calls this `mode`. A model with one linear predictor has none."""
    refuse_idle("on a model with one linear predictor", mode=mode is not None and not model.measures)
    modes = {kind.replace("probs", "prob"): kind for kind in model.measures}
    return modes[choose("mode", mode or model.conventions.means or next(iter(modes)), modes)] if modes else ""


def outcome_factor(model: Model, kind: str) -> str:
    """Its name, if the measure has labels."""
    if not (kind and (labels := model.measures[kind].labels)):
        return ""
    if not model.family.classes:
        return "part"
    return "cut" if len(labels) < len(model.design.outcomes) else name_of_classes(model)


def means_of_outcomes(
    model: Model,
    coefficients: Coefficients,
    kind: str,
    offset: float | None,
    grid_of: Callable[..., Grid],
    names: Sequence[str],
) -> tuple[Grid, Coefficients]:
    """The means are then coefficients of their own, which the grid picks out."""
    measure, factor = model.measures[kind], outcome_factor(model, kind)
    grids = [grid_of(outcome=Outcome(measure, which, offset)) for which in range(len(measure.labels or [None]))]
    labels = pd.concat([each.labels for each in grids], ignore_index=True)
    if measure.labels:
        labels[factor] = pd.Categorical(np.repeat(measure.labels, len(grids[0].labels)), measure.labels)
    order = np.lexsort([pd.factorize(labels[name])[0] for name in names]) if names else np.arange(1)
    values, gradients = (
        np.concatenate(each)[order] for each in zip(*((g.offsets, g.functions) for g in grids), strict=True)
    )
    own = coefficients.of_estimates(coefficients.by_delta_method(values, np.nan_to_num(gradients)))
    labels = labels.iloc[order][list(names)].reset_index(drop=True)
    return Grid(labels, np.eye(len(values)), np.where(np.isfinite(values), 0, values), grids[0].averaged), own
