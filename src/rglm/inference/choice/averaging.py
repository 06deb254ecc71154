"""Averaging over models by their weights, with errors that allow for not knowing which is best.

The unconditional variance is equation 4 of Burnham and Anderson (2004), "Multimodel inference: understanding AIC and
BIC in model selection". Its adjustment for few degrees of freedom is in section 4.3.3 of their book.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public, refuse_idle
from rglm.arrays import Array
from rglm.errors import ArgumentError, SeparationWarning, choose, listing, quietly, warn
from rglm.inference.choice.dredge import SelectionTable, by_coefficient, get_models, selection_in
from rglm.inference.choice.listed import ranked_table
from rglm.inference.choice.submodels import Component
from rglm.inference.prediction.predict import Prediction, predict
from rglm.inference.wald import critical_value, positions_of, tidy_table, two_sided_p, wald_limits
from rglm.model.result import Result, model_of
from rglm.printing.layout import Cells, matrix_cells, named_vector, test_cells
from rglm.printing.numbers import format_numbers, percent_labels, rounded
from rglm.printing.tables import Printed
from rglm.remembered import remembered
from rglm.sources.opening import is_dask


@dataclass(frozen=True, eq=False, repr=False)
class ModelAverage(Printed):
    """Where `full`, a coefficient counts as 0 in the models that lack it. Otherwise only those that have it count."""

    _table: SelectionTable

    _advice = " Use its predictions, as in auc(y, predict(average, newdata, type='response'))."

    @remembered
    def _components(self) -> list[Component]:
        return [self._table._search.components[label] for label in self._table.index]

    @remembered
    def _estimates(self) -> pd.DataFrame:
        return by_coefficient(self._components)

    @remembered
    def _is_present(self) -> Array:
        """An aliased coefficient is not."""
        return by_coefficient(self._components, lambda each: ~each.coefficients.aliased).to_numpy() == 1

    def _mean(self, values: Array, full: bool) -> Array:
        weights = self._table["weight"].to_numpy()
        with np.errstate(all="ignore"):
            return weights @ values / (1 if full else weights @ self._is_present)

    def _where_present(self, values: Any) -> Array:
        return np.where(self._is_present, values, 0)

    def _deviations(self, full: bool) -> Array:
        with np.errstate(invalid="ignore"):
            deviations = self._where_present(self._estimates) - self.coef(full).to_numpy()
        return deviations if full else self._where_present(deviations)

    def _errors(self, full: bool, level: float | None = None) -> Array:
        """Given a level, each model's errors grow by the ratio of its t quantile to the normal one."""
        errors = by_coefficient(self._components, lambda each: each.coefficients.each.errors).to_numpy()
        if level is not None:
            df = np.array([[each.df_residual] for each in self._components], float)
            errors = errors * critical_value(level, df) / critical_value(level)
        return np.sqrt(self._mean(self._where_present(errors) ** 2 + self._deviations(full) ** 2, full))

    def _tests(self, full: bool) -> pd.DataFrame:
        estimates, adjusted = self.coef(full), self._errors(full, 0.95)
        statistics = (estimates / adjusted).abs()
        table = {"Estimate": estimates, "Std. Error": self._errors(full), "Adjusted SE": adjusted}
        return pd.DataFrame(table | {"z value": statistics, "Pr(>|z|)": two_sided_p(statistics.to_numpy(), np.inf)})

    @public
    def coef(self, full: bool = False) -> pd.Series:
        """The averaged coefficients."""
        return pd.Series(self._mean(self._where_present(self._estimates), full), self._estimates.columns)

    @property
    def coefficients(self) -> pd.DataFrame:
        """Both averages, as the rows `full` and `subset`."""
        return pd.DataFrame([self.coef(True), self.coef(False)], ["full", "subset"])

    @public
    def vcov(self, full: bool = False) -> pd.DataFrame:
        """The unconditional covariance. Unless `full`, each entry is over the models that have both coefficients."""
        names, weights, deviations = self._estimates.columns, self._table["weight"].to_numpy(), self._deviations(full)
        with np.errstate(all="ignore"):
            total = (weights * deviations.T) @ deviations
            for weight, component in zip(weights, self._components, strict=True):
                kept = ~component.coefficients.aliased
                places = names.get_indexer(component.names[kept])
                total[np.ix_(places, places)] += weight * component.coefficients.each.covariance[np.ix_(kept, kept)]
            return pd.DataFrame(
                total / (1 if full else (weights * self._is_present.T) @ self._is_present), names, names
            )

    @public
    def confint(self, parm: str | Sequence[str] | None = None, level: float = 0.95, full: bool = False) -> pd.DataFrame:
        """Limits from the adjusted standard errors."""
        estimates = self.coef(full)
        limits = wald_limits(estimates.to_numpy(), self._errors(full, level), level)
        return pd.DataFrame(limits, estimates.index, percent_labels(level)).iloc[positions_of(estimates.index, parm)]

    @public
    def tidy(
        self, conf_int: bool = False, conf_level: float = 0.95, exponentiate: bool = False, full: bool = False
    ) -> pd.DataFrame:
        """broom's columns, with the adjusted standard errors."""
        refuse_idle("without conf_int=True", conf_level=conf_level != 0.95 and not conf_int)
        tests = self._tests(full).drop(columns="Std. Error")
        tests["z value"] *= np.sign(tests["Estimate"])
        limits = self.confint(None, conf_level, full).to_numpy() if conf_int else None
        return tidy_table(tests.index, {name: each.to_numpy() for name, each in tests.items()}, limits, exponentiate)

    @remembered
    def _fits(self) -> list[Any]:
        with quietly():
            return get_models(self._table, True)

    @public
    def predict(
        self,
        newdata: Any = None,
        type: str | None = None,
        se_fit: bool = False,
        *,
        backtransform: bool = False,
        offset: Any = None,
        re_form: Any = None,
        allow_new_levels: bool = False,
    ) -> pd.Series | Prediction:
        """Average the models' predictions on the scale `type`. `backtransform` turns that of the link into a mean.

        The default is the link or, with several linear predictors, the mean or each class's probability.
        """
        model = model_of(self._fits[0])
        kinds, link = list(model.measures) or ["link", "response"], model.family.link
        if type == "class" and model.family.classes:
            raise ArgumentError("Classes have no average. Take the likeliest, with .idxmax(axis=1) of type='probs'.")
        kind = choose("type", type or kinds[0], kinds)
        refuse_idle(f"with type='{kind}'", backtransform=backtransform and (kind != "link" or bool(model.measures)))
        options = {"offset": offset, "re_form": re_form, "allow_new_levels": allow_new_levels}
        each: list[Any] = [predict(fit, newdata, kind, se_fit, **options) for fit in self._fits]
        weighted = list(zip(self._table["weight"], each, strict=True))
        mean: Any = sum(weight * (own.fit if se_fit else own) for weight, own in weighted)
        values = _applied(link.linkinv, mean) if backtransform else mean
        if not se_fit:
            return values
        errors = sum(weight * (own.se_fit**2 + (own.fit - mean) ** 2) for weight, own in weighted) ** 0.5
        scale = sum(weight * own.residual_scale**2 for weight, own in weighted) ** 0.5
        return Prediction(values, errors * _applied(link.mu_eta, mean).abs() if backtransform else errors, scale)

    @property
    def _term_codes(self) -> dict[str, str]:
        used = {term.label for each in self._components for term in each.terms}
        terms = [term.label for term in self._table._search.terms if term.label in used]
        return {label: str(code) for code, label in enumerate(terms, 1)}

    @property
    def msTable(self) -> pd.DataFrame:
        """The models, each named by the codes of its terms, with their weights in this average."""
        codes = self._term_codes
        joint = "+" if len(codes) > 9 else ""
        numbers = (sorted((codes[term.label] for term in each.terms), key=int) for each in self._components)
        names = [joint.join(own) or "(Null)" for own in numbers]
        return self._table[["df", "logLik", self._table._search.rank, "delta", "weight"]].set_axis(names)

    @public
    def summary(self) -> AverageSummary:
        """The models, and the tests of both averages."""
        return AverageSummary(self._tests(True), self._tests(False), self)

    @property
    def _heading(self) -> str:
        return f"\n{self._table._search.heading}\n\nComponent models: "

    def _parts(self) -> Sequence[str | Cells]:
        names = listing(self.msTable.index, most=50)
        return [f"{self._heading}\n{names}\n\nCoefficients: ", matrix_cells(self.coefficients)]


def _applied(function: Callable[[Array], Array], values: Any) -> Any:
    if is_dask(values):
        return values.map_partitions(partial(_applied, function), meta=values._meta)
    return pd.Series(function(values.to_numpy()), values.index)


@dataclass(frozen=True, eq=False, repr=False)
class AverageSummary(Printed):
    """The tables `coefmat_full` and `coefmat_subset`."""

    coefmat_full: pd.DataFrame
    coefmat_subset: pd.DataFrame
    _average: ModelAverage

    def _parts(self) -> Sequence[str | Cells]:
        models, codes = self._average.msTable, self._average._term_codes
        full, conditional = (test_cells(table, 4, "NaN") for table in (self.coefmat_full, self.coefmat_subset))
        return [
            self._average._heading,
            Cells(list(models.index), {name: format_numbers(rounded(v, 2), 15) for name, v in models.items()}),
            "\n".join(["\nTerm codes: ", *(named_vector(list(codes), list(codes.values()), gap=1) if codes else ())]),
            "\nModel-averaged coefficients:  \n(full average) ",
            replace(full, has_legend=not conditional.stars),
            " \n(conditional average) ",
            conditional,
            "",
        ]


@public
def model_avg(table: SelectionTable | Sequence[Result], subset: Any = None, *, rank: Any = None) -> ModelAverage:
    """Average the models of a table by their weights. In R: `MuMIn::model.avg`.

    Args:
        table: From `dredge`, or a list of fits to the same rows.
        subset: Which models, as in `get_models`. The default is all of them.
        rank: For a list, the criterion, as in `dredge`. The default is AICc, or after `get_models` the table's.

    Returns:
        The average, for `coef`, `summary`, `confint`, `vcov`, `tidy`, `predict` and `sw`. With `full=True` a
        coefficient counts as 0 in the models that lack it.

    Examples:
        >>> coef(model_avg(dredge(fit), "delta < 4"), full=True).round(3).tolist()
        [-0.445, 1.25, 0.997, -0.011, 1.071]
    """
    if isinstance(table, Result):
        raise ArgumentError("Give the fits as a list, as in model_avg([a, b]), or give the table from dredge(fit).")
    if isinstance(table, list | tuple):
        table = ranked_table(table, getattr(table, "rank", "AICc") if rank is None else rank)
    else:
        refuse_idle("on a table, which dredge has ranked", rank=rank is not None)
    chosen = selection_in(table, subset)
    average = ModelAverage(chosen.subset(np.isfinite(chosen["delta"])))  # AICc gives no weight to a saturated model
    if diverging := {name: 0 for each in average._components for name in each.names[each.coefficients.diverging]}:
        warn(
            f"Some of these models are separated, so {listing(diverging)} has no finite average. "
            "Average the predictions instead, with predict(type='response').",
            SeparationWarning,
        )
    return average


class SumsOfWeights(Printed, pd.Series):
    """For each term, the weight of the models that have it. `n_models` is their number."""

    _metadata = [*pd.Series._metadata, "n_models"]  # noqa: RUF012  (pandas' own hook)

    def _parts(self) -> Sequence[str | Cells]:
        pairs = {label: [f"{self[label]:.2f}", f"{count:4}"] for label, count in self.n_models.items()}
        cells = {label: ["<0.01" if self[label] < 0.01 else weight, count] for label, (weight, count) in pairs.items()}
        return [Cells(["Sum of weights:", "N containing models:"], cells, is_left=True)]


@public
def sw(x: SelectionTable | ModelAverage) -> SumsOfWeights:
    """The sum of the weights of the models that have each term. In R: `MuMIn::sw`.

    Args:
        x: From `dredge` or `model_avg`.

    Returns:
        The sums, from the largest down, with the numbers of models as `n_models`.

    Examples:
        >>> sw(dredge(fit)).round(2).to_dict()
        {'smoke': 0.94, 'factor(race)': 0.92, 'lwt': 0.81}
    """
    table = selection_in(x._table if isinstance(x, ModelAverage) else x, None)
    has = {term.label: table._have(place) for place, term in enumerate(table._search.terms)}
    models = pd.DataFrame(has, table.index, dtype=bool)
    models = models.loc[:, models.any()]
    sums = SumsOfWeights(models.mul(table["weight"], axis=0).sum().sort_values(ascending=False, kind="stable"))
    sums.n_models = models.sum()[sums.index]
    return sums
