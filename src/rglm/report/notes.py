"""What a reader must be told about a fit that is not ordinary. The warning and the summary share the words."""

from __future__ import annotations

import math

import numpy as np

from rglm.errors import BoundaryWarning, RglmWarning, SeparationWarning, listing
from rglm.fit import Fit


def cautions(fit: Fit) -> list[tuple[str, type[RglmWarning]]]:
    found: list[tuple[str, type[RglmWarning]]] = []
    if fit.separated:
        names = listing(fit.design.names[~np.isfinite(fit.estimates) & ~fit.solution.aliased], most=20)
        remedy = (
            "Firth's method (method='firth') gives finite estimates for a logistic model"
            if fit.family.is_proportion
            else "Merge levels that have no events, or for a binary outcome use Firth's method (method='firth')"
        )
        text = f"Separation: no finite estimate exists for {names}, because some rows can be fitted perfectly."
        found.append((f"{text} {remedy}, and confint() gives one-sided limits.", SeparationWarning))
    if fit.boundary:
        text = (
            "The estimate is on the boundary: some fitted means lie on the edge of their valid range, so the Wald "
            "standard errors and p-values are not reliable. Use confint(), or a link with no boundary."
        )
        found.append((text, BoundaryWarning))
    if fit.theta == math.inf:
        text = "The counts show no overdispersion, so theta is unbounded and this is the Poisson limit of the model."
        found.append((text, BoundaryWarning))
    return found


def call_text(fit: Fit) -> str:
    recipe, family = fit.design.recipe, fit.family
    arguments = {"formula": fit.formula}
    arguments |= (
        {"link": family.link.name} if fit.theta else {"family": f'{family.family}(link = "{family.link.name}")'}
    )
    arguments |= {
        name: "..." if recipe.label(node) == name != node.text else node.text for name, node in recipe.arguments.items()
    }
    arguments |= {"method": '"firth"'} if fit.method == "firth" else {}
    return f"{'glm.nb' if fit.theta else 'glm'}({', '.join(f'{name} = {text}' for name, text in arguments.items())})"


def missing_rows_line(fit: Fit) -> list[str]:
    count = fit.design.incomplete
    return [f"  ({count} observation{'s' * (count > 1)} deleted due to missingness)"] if count else []
