"""What predictions, comparisons and slopes share: choosing the rows, and laying out marginaleffects' table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import refuse_idle
from rglm.arrays import Array
from rglm.design.conditioning import terms_kept
from rglm.errors import (
    ArgumentError,
    DataWarning,
    SeparationWarning,
    check_fraction,
    check_number,
    choose,
    listing,
    warn,
)
from rglm.inference.covariance import Covariance, coefficients_with
from rglm.inference.effects.averaging import Estimates, averages, delta_errors, for_each_row
from rglm.inference.effects.datagrid import PendingGrid
from rglm.inference.effects.effects_table import EffectsTable
from rglm.inference.effects.measures import for_each_outcome
from rglm.inference.effects.population import Population
from rglm.inference.effects.quantities import COMPARISONS, Effect
from rglm.inference.effects.questions import SLOPES
from rglm.inference.effects.settings import beside, names_given
from rglm.inference.prediction.errors import limits_of_mean
from rglm.inference.wald import two_sided_p, wald_limits
from rglm.model.cautions import advice_on_firth
from rglm.model.fit import Fit
from rglm.model.model import Model
from rglm.model.predictors import OFFSET
from rglm.model.result import Result, fit_of, model_of
from rglm.rlang.syntax import names_in
from rglm.sources.memory import MemorySource
from rglm.sources.opening import RowSource, open_new

Transform = Callable[[Array], Array] | None
SCALES = ("response", "link")
_GRIDS = {"mean": "mean_or_mode", "median": "median", "balanced": "balanced"}


@dataclass
class Request:
    """The arguments that all six functions share."""

    fit: Result
    newdata: Any
    by: Any
    wts: Any
    type: str
    vcov: Covariance
    conf_level: float
    df: float
    transform: Transform = None
    re_form: Any = None
    hypothesis: str | None = None
    scales: tuple[str, ...] = SCALES  # for a model with one linear predictor

    def __post_init__(self) -> None:
        measures = list(self.model.measures)
        given = measures[0] if measures and self.type == "response" else self.type
        self.type = choose("type", given, measures or self.scales)

    @property
    def model(self) -> Model:
        return model_of(self.fit)

    @property
    def is_response(self) -> bool:
        return self.type == "response"

    def _opened(self) -> tuple[RowSource, Population]:
        model, data = self.model, self.newdata
        check_fraction("conf_level", self.conf_level)
        check_number("df", self.df, least=1e-9)
        if not (self.transform is None or callable(self.transform)):
            raise ArgumentError(f"transform must be a function, such as np.exp, but it is {self.transform!r}.")
        data = PendingGrid({}, _GRIDS[choose("newdata", data, _GRIDS)]) if isinstance(data, str) else data
        kept = terms_kept(model.design, self.re_form)
        if 0 < len(kept) < len(model.design.groupings):
            raise ArgumentError("Effects take all the random effects, or with re_form='~0' none of them.")
        if data is None:
            source = fit_of(model, "This", Fit, "newdata=").source
        else:
            has_values = (
                isinstance(data, PendingGrid)
                and getattr(model.design.recipe.arguments.get("offset"), "key", 0) == OFFSET
            )
            rows = data.of(model) if isinstance(data, PendingGrid) else data
            source = open_new(
                model.design.with_groups(kept), rows, offset=model.predictors[OFFSET].mean if has_values else None
            )
        if source.is_lazy and not isinstance(self.wts, str | bool | None):
            raise ArgumentError("With a Dask frame, give wts as the name of a column.")
        by = [] if isinstance(self.by, bool) else names_given(self.by, "by")
        wts = self._weights(source, data)
        return source, Population(model.without_rows() if source.is_lazy else model, data is not None, by, wts, kept)

    def _weights(self, source: RowSource, data: Any) -> Any:
        """Only by its sampling weights does an average over a survey's rows stand for the population."""
        is_by_design = self.model.conventions.is_design_based and (self.wts is None or self.wts is True)
        if data is None:
            return True if is_by_design else self.wts
        if is_by_design and not isinstance(data, PendingGrid):
            node = self.model.sampling_weights
            if node and set(names_in(node)) <= set(source.data.names):
                return node if names_in(node) else None
            if self.wts is None:
                warn(
                    "The average is unweighted, since the survey's weights cannot be worked out for these new rows. "
                    "Name their column with wts=, or give wts=False."
                )
        if self.wts is True:
            raise ArgumentError("wts=True takes the fit's own weights, which new rows do not have. Name a column.")
        return self.wts

    def on_average(self, effects: Sequence[Effect]) -> pd.DataFrame:
        (source, population), effects = self._opened(), for_each_outcome(self.model, effects, self.type, sorts=True)
        if population.is_new and (lost := source.fold(lambda part: len(part.data) - len(part.rows), int.__add__)):
            warn(f"The average leaves out {lost} new rows that are not complete.", DataWarning)
        # As in R, by may name what the effects are told apart by already. The user's own `term` is another matter.
        own = set(effects[0].labels) - set(() if effects[0].is_prediction else source.data.names)
        order, errors_of = population.by, delta_errors(self.model, self.fit, self.vcov)
        population = replace(population, by=[name for name in order if name not in own])
        found = averages(source, population, effects, errors_of, self.hypothesis, order)
        _warn_of_gaps(found, advice_on_firth(self.model))
        return self._printed(self._table(found), effects, found.labels.shape[1])

    def by_row(self, effects: Sequence[Effect]) -> pd.DataFrame:
        refuse_idle("unless there is an average. Give by=, or use the avg_ function", wts=self.wts is not None)
        source, population = replace(self, wts=False)._opened()
        effects = for_each_outcome(self.model, effects, self.type)
        names = None if population.is_new else [name for name in self.model.predictors if name != OFFSET]
        coefficients = coefficients_with(self.fit, self.vcov)
        request = replace(self, fit=type(self.fit)(population.model), newdata=None, vcov=None)

        def of_part(part: MemorySource) -> pd.DataFrame:
            table = request._table(for_each_row(part, population, effects, coefficients))
            shown = population.rows_of(part).shown
            places = np.tile(np.arange(len(part.data)) if shown is None else shown, len(effects))
            own = [name for name in part.data.names if name not in table and (names is None or name in names)]
            return pd.concat([table, part.data.to_pandas(own).iloc[places].reset_index(drop=True)], axis=1)

        table = source.tabulate(of_part, None if population.is_new else ())
        if source.is_lazy:
            return table
        varied = self.newdata.values if isinstance(self.newdata, PendingGrid) else ()
        return self._printed(table, effects, len(effects[0].labels) + 1, varied)

    def _printed(self, table: pd.DataFrame, effects: Sequence[Effect], leading: int, varied: Any = ()) -> pd.DataFrame:
        result = EffectsTable.of(table, leading, self.type, self.conf_level, self.df, varied)
        if self.hypothesis or not effects[0].is_prediction:
            null = np.array([0 if self.hypothesis else COMPARISONS[effects[0].comparison].null], float)
            result.null = float((self.transform(null) if self.transform else null)[0])
            result.quantity = "comparison" if self.hypothesis else self._quantity(effects)
        return result

    def _quantity(self, effects: Sequence[Effect]) -> str:
        title = COMPARISONS[effects[0].comparison].title if all(each.low for each in effects) else "marginal effect"
        if self.transform is np.exp and title.startswith("log "):
            return title.removeprefix("log ")
        return f"transformed {title}" if self.transform else title

    def _table(self, found: Estimates) -> pd.DataFrame:
        with np.errstate(all="ignore"):
            statistics = np.where(found.errors > 0, (found.values - found.nulls) / found.errors, np.nan)
            p_values = two_sided_p(statistics, self.df)
            low, high = wald_limits(*found[1:3], self.conf_level, self.df).T
            table = {"estimate": found.values, "std.error": found.errors, "statistic": statistics, "p.value": p_values}
            table |= {"s.value": -np.log2(p_values) + 0.0, "conf.low": low, "conf.high": high}
            values, family = found.values, self.model.family
            if self.type == "invlink(link)":
                low, high = limits_of_mean(family, values, [low, high])
                values = self.model.coefficients.mean(family, values)
            if self.transform:
                values = self.transform(values)
                low, high = np.sort([self.transform(low), self.transform(high)], axis=0)
        if values is not found.values:
            table |= {"estimate": values, "conf.low": low, "conf.high": high}
            del table["std.error"], table["statistic"]
        return beside(found.labels, table)


def _warn_of_gaps(found: Estimates, advice: str) -> None:
    def named(chosen: Array) -> str:
        return listing(" ".join(map(str, row)) or "the average" for row in found.labels[chosen].to_numpy())

    if (is_unknown := np.isnan(found.values)).any():
        warn(f"{named(is_unknown)} is NaN: it is undefined, or some rows depend on an aliased column.")
    if (is_unbounded := np.isnan(found.errors) & ~is_unknown).any():
        warn(
            f"There is no standard error for {named(is_unbounded)}, which rests on a coefficient that has none."
            f"{advice}",
            SeparationWarning,
        )
    is_flat = (found.errors == 0) & (found.values == 0) & ("contrast" in found.labels)
    if is_flat.any() and (is_flat := is_flat & found.labels["contrast"].isin(SLOPES.values())).any():
        warn(f"{named(is_flat)} is 0, since the model moves only in steps there. Use avg_comparisons with two values.")
