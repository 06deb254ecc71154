"""The variances of the random effects, and the shares of the variation that they and the fixed effects explain."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.errors import ArgumentError
from rglm.inference.goodness import RSquared, usual_r2
from rglm.model.result import Result, fit_of
from rglm.models.mixed.fit import MixedFit
from rglm.models.mixed.model import MixedModel, mixed_model_of
from rglm.printing.layout import Cells, align
from rglm.printing.numbers import format_numbers
from rglm.printing.tables import Printed

_LATENT_VARIANCES = {"logit": math.pi**2 / 3, "probit": 1.0, "cloglog": math.pi**2 / 6}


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


@dataclass(frozen=True)
class Shares:
    """Variances on the link scale. Nakagawa, Johnson and Schielzeth (2017), J. R. Soc. Interface 14, 20170213."""

    fixed: float
    random: float
    residual: float
    by_term: Sequence[float]  # the parts of the random one

    @property
    def total(self) -> float:
        return self.fixed + self.random + self.residual

    @property
    def within_groups(self) -> float:
        """Given the fixed effects."""
        return self.residual / (self.random + self.residual)

    @staticmethod
    def of(model: MixedModel, what: str) -> Shares:
        fit = fit_of(model, what, MixedFit)
        if fit.coefficients.is_separated:
            raise ArgumentError(f"{what} needs the variance of the fixed effects, which separation makes infinite.")
        effects, beta, origin = fit.effects, fit.solution.beta, fit.coefficients.eta_at(fit.column_means)

        def sums(block: Block) -> Array:
            fixed = block.times(beta) - origin
            random = effects.variances_by_term(block).sum(axis=1)
            return np.array([fixed.sum(), fixed @ fixed, np.sum(1 / block.prior_weights), *random])

        mean, squares, imprecision, *random = fit.observations.counted.reduce(sums) / fit.nobs
        residual = _residual_variance(fit) * (imprecision if fit.family.is_least_squares else 1)
        return Shares((squares - mean**2) * fit.nobs / (fit.nobs - 1), sum(random), residual, tuple(random))


def _residual_variance(fit: MixedFit) -> float:
    """For counts and amounts it depends on the mean, which is taken from the model with only an intercept."""
    family, link, dispersion = fit.family, fit.family.link, fit.coefficients.dispersion
    if family.is_least_squares or (family.is_proportion and link.name in _LATENT_VARIANCES):
        return dispersion if family.is_least_squares else _LATENT_VARIANCES[link.name]
    mean, null = np.array([fit.observations.totals.mean]), None
    if link.name == "log" and fit.design.terms.intercept and (null := fit.null_model.solution):
        effects: Any = null.effects

        def means(block: Block) -> float:
            offset = 0 if block.offset is None else block.offset
            return float(np.exp(null.beta[0] + offset + effects.variances_by_term(block).sum(axis=0) / 2).sum())

        mean = np.array([fit.observations.counted.reduce(means) / fit.nobs])
    relative = (dispersion * family.variance(mean) / link.mu_eta(link.linkfun(mean)) ** 2).item()
    return math.log1p(relative) if link.name == "log" else relative


@public
def icc(fit: Result, by_group: bool = False) -> RSquared:
    """The share of the variance that lies between groups. In R: `performance::icc`.

    Args:
        fit: A mixed model.
        by_group: Give each grouping factor's part of the adjusted share.

    Returns:
        A Series: `ICC_adjusted` leaves out the variance of the fixed effects, and `ICC_unadjusted` counts it.

    Examples:
        >>> icc(mixed)
        # Intraclass Correlation Coefficient
        <BLANKLINE>
            Adjusted ICC: 0.117
          Unadjusted ICC: 0.108
    """
    shares = Shares.of(model := mixed_model_of(fit, "icc"), "icc")
    if by_group:
        parts = pd.Series(shares.by_term, [each.term.name for each in model.design.groupings])
        return RSquared(
            parts.groupby(level=0, sort=False).sum() / (shares.random + shares.residual), title="ICC by Group\n"
        )
    measures = {"ICC_adjusted": 1 - shares.within_groups, "ICC_unadjusted": shares.random / shares.total}
    return RSquared(measures, title="Intraclass Correlation Coefficient\n")


@usual_r2.register
def _r2(model: MixedModel) -> RSquared:
    shares = Shares.of(model, "Nakagawa's R squared")
    measures = {"R2_conditional": 1 - shares.residual / shares.total, "R2_marginal": shares.fixed / shares.total}
    return RSquared(measures, title="R2 for Mixed Models\n")
