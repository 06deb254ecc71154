"""Tukey's honest significant differences, in Kramer's form for unequal groups."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.arrays import Array
from rglm.design.design import Design
from rglm.errors import ArgumentError, LimitError, check_fraction, warn
from rglm.inference.restrictions import terms_named
from rglm.inference.studentised_range import range_quantile, range_tail
from rglm.model.result import Result, fit_of
from rglm.models.lm.fitting import LinearFit
from rglm.plots.intervals import draw_rows
from rglm.printing.layout import Cells, matrix_cells
from rglm.printing.numbers import format_number, rounded
from rglm.printing.tables import TablesByTerm
from rglm.sources.memory import MemorySource

_MOST_MEANS = 1_000


class TukeyDifferences(TablesByTerm):
    """For each term, a table of `diff`, `lwr`, `upr` and `p adj`."""

    def __init__(self, tables: dict[str, pd.DataFrame], heading: str) -> None:
        self._tables, self._heading = tables, heading

    def _parts(self) -> Sequence[str | Cells]:
        parts: list[str | Cells] = [self._heading]
        for term, table in self.items():
            shown = table.assign(**{"p adj": rounded(table["p adj"], 7)})
            parts += [f"${term if term.replace('.', '').isidentifier() else f'`{term}`'}", matrix_cells(shown), ""]
        return parts

    @public
    def plot(self, *, ax: Any = None) -> Any:
        """Draw every interval."""
        table = self.tidy()
        labels = table[["term", "contrast"] if len(self) > 1 else ["contrast"]]
        return draw_rows(ax, labels, table[["estimate", "conf.low", "conf.high"]], "Difference in means", 0)

    @public
    def tidy(self) -> pd.DataFrame:
        """All the tables in one, with broom's columns."""
        table = pd.concat(self._tables, names=["term", "contrast"]).reset_index()
        table.insert(2, "null.value", 0)
        return table.set_axis([*table.columns[:3], "estimate", "conf.low", "conf.high", "adj.p.value"], axis=1)


@public
def TukeyHSD(
    fit: Result, which: str | Sequence[str] | None = None, ordered: bool = False, conf_level: float = 0.95
) -> TukeyDifferences:
    """Compare every pair of levels, with a family-wise error rate. In R: `TukeyHSD`.

    As in R, each term's means are adjusted for the terms before it, and not for those after it.

    Args:
        fit: A fit from `aov` or `lm`.
        which: The terms to compare. The default is all those that are made of factors.
        ordered: Sort the levels by their means, so that every difference is positive.
        conf_level: The coverage of all a term's intervals together.

    Returns:
        A mapping from each term to its table.

    Examples:
        >>> TukeyHSD(aov("bwt ~ factor(race)", births))["factor(race)"]["p adj"].round(3).to_dict()
        {'2-1': 0.043, '3-1': 0.026, '3-2': 0.862}
    """
    check_fraction("conf_level", conf_level)
    linear = fit_of(fit, "TukeyHSD", LinearFit, "pairs(emmeans(...))")
    terms, variables = linear.design.terms, linear.design.variables
    of_factors = [n for n, term in enumerate(terms.terms) if all(getattr(variables[v], "contrast", None) for v in term)]
    estimated = linear.design.assign[~linear.coefficients.aliased]
    of_factors = [term for term in of_factors if term in estimated]
    chosen = of_factors if which is None else terms_named(terms, which)
    if not chosen or not set(chosen) <= set(of_factors):
        raise ArgumentError(
            "TukeyHSD compares the levels of factors that are not aliased. For numbered groups, write factor(x)."
        )
    if not linear.df_residual:
        raise ArgumentError("The fit has no residual degrees of freedom, so its differences have no errors.")
    heading = (
        f"  Tukey multiple comparisons of means\n    {format_number(100 * conf_level)}% family-wise confidence level\n"
    )
    heading += "    factor levels have been ordered\n" * ordered + f"\nFit: {linear.call}\n"
    return TukeyDifferences({terms.labels[n]: _differences(linear, n, ordered, conf_level) for n in chosen}, heading)


def _differences(fit: LinearFit, term: int, is_ordered: bool, level: float) -> pd.DataFrame:
    levels = [variable.suffixes for place in fit.design.terms.terms[term] if (variable := fit.design.variables[place])]
    if (count := math.prod(map(len, levels))) > _MOST_MEANS:
        raise LimitError(f"There are {count:,} means to compare in pairs, and the limit is {_MOST_MEANS:,}.")
    labels = np.array([":".join(cell[::-1]) for cell in itertools.product(*levels[::-1])])
    sizes, means = _cell_means(fit, term, count)
    order = np.argsort(means, kind="stable") if is_ordered else np.arange(count)
    first, second = (order[places] for places in np.triu_indices(count, 1))
    with np.errstate(divide="ignore"):
        errors = np.sqrt(fit.coefficients.dispersion / 2 * (1 / sizes[first] + 1 / sizes[second]))
    differences, margins = means[second] - means[first], range_quantile(level, count, fit.df_residual) * errors
    table = {"diff": differences, "lwr": differences - margins, "upr": differences + margins}
    table["p adj"] = range_tail(np.abs(differences) / errors, count, fit.df_residual)
    return pd.DataFrame(
        table, [f"{later}-{earlier}" for earlier, later in zip(labels[first], labels[second], strict=True)]
    )


def _cell_means(fit: LinearFit, term: int, count: int) -> tuple[Array, Array]:
    """Each cell's weight, and its mean of what this term and those within it add to the fit."""
    design, members = fit.design, fit.design.terms.members
    is_within = np.array([other <= members[term] for other in members])
    within = np.append(is_within, True)[design.assign]
    share = fit.share_in_order(within)

    def sums(part: MemorySource) -> Array:
        cells = _cells(design, part, term)
        weights, values = part.collect(lambda block: np.array([block.prior_weights, block.times(share)]))
        return np.array([np.bincount(cells, each, count) for each in (weights, weights * values)])

    sizes, totals = fit.source.fold(sums, operator.add)
    # In a balanced design these columns explain as much by themselves as they do in their turn.
    alone, in_turn = fit.submodel(np.flatnonzero(within)).deviance, fit.sequential_squares[is_within].sum()
    if abs(fit.null_deviance - alone - in_turn) > 1e-8 * fit.null_deviance:
        warn(
            f"The design is unbalanced, so R's means for {design.terms.labels[term]} are drawn together by the terms "
            "before it. For differences that are adjusted for all the other terms, use pairs(emmeans(...))."
        )
    with np.errstate(invalid="ignore"):
        return sizes, totals / sizes


def _cells(design: Design, part: MemorySource, term: int) -> Array:
    factors = [design.encode(part.data, None).factors[place] for place in design.terms.terms[term]]
    codes = [part.rows.of(factor.codes) for factor in factors]
    return np.ravel_multi_index(codes, [len(factor.levels) for factor in factors], order="F")
