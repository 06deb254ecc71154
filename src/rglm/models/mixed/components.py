"""The variances of the random effects."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.model.result import Result
from rglm.models.mixed.model import MixedModel, mixed_model_of
from rglm.printing.layout import Cells, align
from rglm.printing.numbers import format_numbers
from rglm.printing.tables import Printed


class Component(NamedTuple):
    grp: str
    var1: str | None
    var2: str | None
    vcov: float
    sdcor: float


def components(model: MixedModel) -> Iterator[Component]:
    """Each term's variances, and then its covariances. A factor's second term is called `g.1`, as in R."""
    seen = Counter[str]()
    for term, grouping in zip(model.ordered_terms, model.groupings, strict=True):
        matrix, names, group = model.effects.covariances[term], list(grouping.plan.names), grouping.term.name
        label, sizes = f"{group}.{seen[group]}" if seen[group] else group, np.sqrt(matrix.diagonal())
        seen[group] += 1
        yield from (Component(label, name, None, size**2, size) for name, size in zip(names, sizes, strict=True))
        for i, j in itertools.combinations(range(len(names)), 2):
            correlation = matrix[i, j] / (sizes[i] * sizes[j]) if sizes[i] * sizes[j] else math.nan
            is_perfect = model.effects.roots[term].shape[1] == 1
            yield Component(
                label, names[i], names[j], matrix[i, j], np.sign(correlation) if is_perfect else correlation
            )
    if model.has_residual_variance:
        yield Component("Residual", None, None, model.effects.dispersion, math.sqrt(model.effects.dispersion))


def component_cells(rows: Sequence[Component], digits: int, with_variances: bool = False) -> Cells:
    own = [row for row in rows if not isinstance(row.var2, str)]
    groups = [row.grp * (not place or row.grp != own[place - 1].grp) for place, row in enumerate(own)]
    columns = {"Groups": groups, "Name": [row.var1 if isinstance(row.var1, str) else "" for row in own]}
    if with_variances:
        columns["Variance"] = align(format_numbers((row.vcov for row in own), digits))
    columns["Std.Dev."] = align(format_numbers((row.sdcor for row in own), digits))
    by_row: dict[tuple[str, Any], list[str]] = {}
    for row in rows:
        if isinstance(row.var2, str):
            text = f"{round(row.sdcor, max(digits - 2, 2)) + 0.0:.{max(digits - 2, 2)}f}".replace("nan", "NaN")
            by_row.setdefault((row.grp, row.var2), []).append(text)
    lines = [by_row.get((row.grp, row.var1), []) for row in own]
    for place in range(max(map(len, lines))):
        texts = align([line[place] if place < len(line) else "" for line in lines])
        columns["Corr" if not place else " " * place] = [f"{text} " for text in texts]
    return Cells([""] * len(own), columns, is_left=True)


class VarianceComponents(Printed, pd.DataFrame):
    """R's `as.data.frame(VarCorr(fit))`, which prints as `VarCorr(fit)` does."""

    def _parts(self) -> Sequence[str | Cells]:
        if list(self.columns) != list(Component._fields):
            return [pd.DataFrame(self).to_string()]
        return [component_cells([Component(*row) for row in self.itertuples(index=False)], 5)]


@public
def VarCorr(fit: Result) -> VarianceComponents:
    """The variances and correlations of the random effects. In R: `lme4::VarCorr`.

    Args:
        fit: A mixed model.

    Returns:
        A DataFrame with the columns `grp`, `var1`, `var2`, `vcov` and `sdcor`.

    Examples:
        >>> VarCorr(mixed)
         Groups   Name        Std.Dev.
         race     (Intercept) 249.94
         Residual             688.12
    """
    return VarianceComponents(list(components(mixed_model_of(fit, "VarCorr"))))


@public
def isSingular(fit: Result) -> bool:
    """Whether a variance is exactly zero, or some effects are perfectly correlated. In R: `lme4::isSingular`.

    Args:
        fit: A mixed model.

    Returns:
        The answer, which needs no tolerance.

    Examples:
        >>> isSingular(mixed)
        False
    """
    return bool(mixed_model_of(fit, "isSingular").effects.singular)
