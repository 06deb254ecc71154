"""The fixed effects, and each group's own."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.arrays import Array
from rglm.inference.fields import coefficients_shown, estimates, fixed_effects
from rglm.model.result import Result
from rglm.models.mixed.model import MixedModel, mixed_model_of
from rglm.plots.caterpillar import draw_caterpillars
from rglm.threads import numerics


class ByGroup(dict[str, pd.DataFrame]):
    """For each grouping factor, a DataFrame with a row for each group."""

    def __repr__(self) -> str:
        return "\n\n".join(f"${name}\n{table}" for name, table in self.items())


class RandomEffectsTables(ByGroup):
    """`condsd` has the same layout, and holds each effect's standard deviation given the data."""

    condsd: ByGroup | None = None

    def to_frame(self) -> pd.DataFrame:
        """R's `as.data.frame(ranef(fit))`, with a row for each effect."""
        parts = [
            pd.DataFrame(
                {"grpvar": group, "term": term, "grp": table.index, "condval": table.iloc[:, place].to_numpy()}
            ).assign(**{"condsd": self.condsd[group].iloc[:, place].to_numpy()} if self.condsd else {})
            for group, table in self.items()
            for place, term in enumerate(table.columns)
        ]
        return pd.concat(parts, ignore_index=True)

    @public
    def plot(self, group: str | None = None, level: float = 0.95) -> Any:
        """The same as `plot_ranef`."""
        return draw_caterpillars(self, self.condsd, group, level)


def _tables(model: MixedModel, by_term: list[Array]) -> dict[str, pd.DataFrame]:
    parts: dict[str, list[pd.DataFrame]] = {}
    for term, grouping in zip(model.ordered_terms, model.groupings, strict=True):
        table = pd.DataFrame(by_term[term].T, grouping.labels.view(), grouping.plan.names.view(), copy=True)
        parts.setdefault(grouping.term.name, []).append(table)
    return {group: pd.concat(tables, axis=1) for group, tables in parts.items()}


@public
def ranef(fit: Result, condVar: bool | None = None) -> RandomEffectsTables:
    """Each group's likeliest random effects. In R: `lme4::ranef`.

    Args:
        fit: A mixed model.
        condVar: Give their standard deviations too. The default does, unless a saved model lacks them.

    Returns:
        A dict of a DataFrame for each grouping factor, with `condsd` in the same layout, and `to_frame()`.

    Examples:
        >>> ranef(mixed)["race"].round(1)
           (Intercept)
        1        267.2
        2       -123.8
        3       -143.4
    """
    model = mixed_model_of(fit, "ranef")
    effects = model.effects
    tables = RandomEffectsTables(_tables(model, list(effects.values)))
    if condVar or (condVar is None and effects.posterior):
        with numerics():
            covariances = effects.known_posterior("condVar", "Leave it out").covariances()
        sizes = [np.sqrt(np.maximum(each.diagonal().T, 0) * effects.dispersion) for each in covariances]
        tables.condsd = ByGroup(_tables(model, sizes))
    return tables


@public
def plot_ranef(fit: Result, group: str | None = None, level: float = 0.95) -> Any:
    """Draw each group's effects in order, with intervals. In R: `lattice::dotplot(ranef(fit))`.

    Args:
        fit: A mixed model.
        group: One grouping factor. The default is a row of panels for each.
        level: The intervals' coverage.

    Returns:
        The figure.

    Examples:
        >>> len(plot_ranef(mixed).axes)
        1
    """
    return ranef(fit).plot(group, level)


@fixed_effects.register
def _fixed(model: MixedModel) -> pd.Series:
    return estimates(model)


@coefficients_shown.register
def _by_group(model: MixedModel) -> ByGroup:
    """Each group's own coefficients. As in R, one that is only random comes first."""
    fixed, tables = estimates(model), _tables(model, list(model.effects.values))
    names = [*dict.fromkeys(name for table in tables.values() for name in table if name not in fixed), *fixed.index]
    own = {
        group: table.T.groupby(level=0).sum().T.reindex(columns=names, fill_value=0.0)
        for group, table in tables.items()
    }
    return ByGroup({group: table + fixed.reindex(names, fill_value=0.0) for group, table in own.items()})
