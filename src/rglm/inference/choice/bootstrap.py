"""The bootstrap of rows or of whole clusters."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.arrays import Array
from rglm.design.clusters import Clusters
from rglm.errors import (
    ArgumentError,
    ConvergenceError,
    RglmError,
    as_numbers,
    check_fraction,
    check_number,
    choose,
    listing,
    quietly,
    warn,
)
from rglm.inference.choice.bootstrap_limits import TYPES, acceleration_of, limits_of
from rglm.inference.choice.resamples import (
    LOST_LEVEL,
    NOT_CONVERGED,
    SEPARATED,
    Resampler,
    failure_notes,
    is_separated,
    warn_of_frequencies,
)
from rglm.inference.fields import coef, estimates
from rglm.inference.wald import positions_of
from rglm.model.protocols import Refitting
from rglm.model.result import Result, check_has_no_groups, fit_of, model_of
from rglm.printing.layout import Cells, matrix_cells
from rglm.printing.numbers import format_numbers, percent_labels
from rglm.printing.tables import PlainTable, Printed
from rglm.progress import progress
from rglm.seeds import Seed, generator_of

_MOST_RESAMPLES = 1_000_000
# With a group for every ten resamples, the jackknife's noise moves a limit by a sixth of what theirs does.
_RESAMPLES_PER_GROUP, _FEWEST_GROUPS = 10, 20
_FEWEST_CLUSTERS = 10
_NO_VALUE = "no value"
_CONSEQUENCES = {
    SEPARATED: "were separated. An infinity that has a sign counts in quantiles, but not in means or variances.",
    LOST_LEVEL: "lost a level, or could not estimate a coefficient, and are left out.",
    NOT_CONVERGED: "did not converge, and are left out.",
    _NO_VALUE: "gave no value for some statistic, and are left out of it.",
}


class BootSummary(PlainTable):
    """A row for each statistic. `R` is how many of its replicates are finite."""

    _metadata = [*PlainTable._metadata, "notes"]  # noqa: RUF012  (pandas' own hook)
    notes: Sequence[str] = ()

    def _parts(self) -> Sequence[str | Cells]:
        columns = {name: format_numbers(values, 5) for name, values in self.items()}
        counts = set(columns.get("R", ()))
        heading = [f"\nNumber of bootstrap replications R = {columns.pop('R')[0]} "] if len(counts) == 1 else []
        return [*heading, Cells(list(self.index), columns), *map(textwrap.fill, self.notes)]


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap(Printed):
    """`t0` has the statistics of the fit, and `t` a row of them for each resample. `failures` counts the bad ones."""

    t0: pd.Series
    t: pd.DataFrame
    failures: dict[str, int]
    _accelerations: Array
    _is_clustered: bool

    @property
    def R(self) -> int:
        """The number of resamples."""
        return len(self.t)

    @property
    def _notes(self) -> list[str]:
        return failure_notes(self.failures, f"{self.R} resamples", _CONSEQUENCES)

    @property
    def _finite(self) -> pd.DataFrame:
        return self.t.where(np.isfinite(self.t))

    @public
    def summary(self, parm: str | Sequence[str] | None = None) -> BootSummary:
        """Each statistic, with the bias, standard deviation and median of its replicates."""
        finite = self._finite
        with np.errstate(invalid="ignore"):
            table = {"R": finite.count(), "original": self.t0, "bootBias": finite.mean() - self.t0}
            medians = [values.dropna().median() for _, values in self.t.items()]
            whole = pd.DataFrame(table | {"bootSE": finite.std()}).assign(bootMed=medians)
        result = BootSummary(whole.iloc[positions_of(self.t0.index, parm)])
        result.notes = self._notes
        return result

    @public
    def vcov(self) -> pd.DataFrame:
        """The covariance, over the resamples in which every statistic is finite that was so in the fit."""
        finite = self._finite
        is_whole = finite.loc[:, np.isfinite(self.t0.to_numpy())].notna().all(axis=1)
        if is_whole.sum() < 2:
            raise ArgumentError("Too few resamples are finite throughout. Use confint(type='perc'), or Firth's method.")
        if not is_whole.all():
            warn(f"The covariance is that of the {is_whole.sum()} of {self.R} resamples that are finite throughout.")
        return finite[is_whole].cov()

    @public
    def confint(self, parm: str | Sequence[str] | None = None, level: float = 0.95, type: str = "bca") -> PlainTable:
        """Limits of the type `"bca"`, `"perc"`, `"norm"` or `"basic"`."""
        check_fraction("level", level)
        kind = choose("type", "perc" if type == "percentile" else type, TYPES)
        chosen = positions_of(self.t0.index, parm)
        names, originals, replicates = self.t0.index[chosen], self.t0.to_numpy(), self.t.to_numpy()
        found = [limits_of(kind, originals[n], replicates[:, n], self._accelerations[n], level) for n in chosen]
        limits = np.reshape([each.values for each in found], (-1, 2))
        if extreme := [name for name, each in zip(names, found, strict=True) if each.are_extreme]:
            warn(f"The limits of {listing(extreme)} are the most extreme replicates, and so too narrow. Raise R.")
        if (is_undefined := np.isnan(limits).any(axis=1) & ~np.isnan(originals[chosen])).any():
            remedy = "Use Firth's method or a smaller model." if kind == "perc" else "Use type='perc'."
            warn(f"The replicates of {listing(names[is_undefined])} give no {TYPES[kind]} interval. {remedy}")
        table = pd.DataFrame(limits, names, percent_labels(level))
        return PlainTable(table, heading=f"Bootstrap {TYPES[kind]} confidence intervals\n", missing="NA")

    def _parts(self) -> Sequence[str | Cells]:
        table, kind = self.summary(), "CLUSTER" if self._is_clustered else "ORDINARY NONPARAMETRIC"
        headings = {"original": "original", "bootBias": "bias", "bootSE": "std. error"}
        cells = matrix_cells(table[list(headings)].rename(columns=headings))
        return [f"\n{kind} BOOTSTRAP\n\nBootstrap Statistics :", cells, *map(textwrap.fill, self._notes)]


@dataclass(frozen=True)
class _Statistic:
    """The user's function of a fit, for resamples."""

    rows: Resampler
    f: Callable[[Any], Any]
    result_type: type[Result]
    original: pd.Series

    def of(self, chosen: Array) -> tuple[Array, str | None]:
        """The values, and what went wrong if anything did."""
        nothing = np.full(len(self.original), np.nan)
        try:
            fit = self.rows.refit(chosen, with_data=self.f is not coef)
        except ConvergenceError:
            return nothing, NOT_CONVERGED
        if fit.coefficients.rank < self.rows.fit.coefficients.rank:  # the other coefficients then mean something else
            return nothing, LOST_LEVEL
        try:
            values = (
                fit.coefficients.values[: fit.coefficients.listed]
                if self.f is coef
                else self._in_order(self.f(self.result_type(fit)))
            )
        except RglmError:
            values = nothing
        if len(values) != len(nothing):
            raise ArgumentError(f"f gave {len(nothing)} values for the fit, and {len(values)} for a resample.")
        if is_separated(fit):
            return values, SEPARATED
        return values, _NO_VALUE if (np.isfinite(values) < np.isfinite(self.original.to_numpy())).any() else None

    def _in_order(self, given: Any) -> Array:
        """Labels count, since a function such as `step` may give other coefficients for other rows."""
        values, index = _labelled(given), self.original.index
        is_labelled = isinstance(given, pd.Series | dict) and not values.index.equals(index) and values.index.is_unique
        return (values.reindex(index) if is_labelled else values).to_numpy()


def _labelled(given: Any) -> pd.Series:
    given = pd.Series(given) if isinstance(given, dict) else given
    values = as_numbers("What f returns", given).ravel()
    labels = given.index if isinstance(given, pd.Series) else (f"V{n}" for n in range(1, len(values) + 1))
    return pd.Series(values, list(map(str, labels)))


@public
def Boot(
    fit: Result, f: Callable[[Any], Any] = coef, R: int = 999, *, cluster: Any = None, seed: Seed = None
) -> Bootstrap:
    """Fit the model to rows drawn with replacement. In R: `car::Boot`.

    Args:
        fit: A fitted model.
        f: A function from a fit to one or more numbers.
        R: The number of resamples.
        cluster: Draw whole clusters: a column's name, or a value for each row.
        seed: A whole number or a NumPy generator, to make the draws repeatable.

    Returns:
        The replicates, for `summary`, `confint`, `vcov` and `plot`. `failures` counts the resamples that were
        separated, lost a level or did not converge.

    Examples:
        >>> confint(Boot(fit, seed=1), "smoke").round(1).loc["smoke"].tolist()
        [0.3, 1.8]
    """
    check_number("R", R, 2, _MOST_RESAMPLES)
    check_has_no_groups("Resampling", model_of(fit), "confint, or clustered errors for absorbed effects")
    rows, generator = Resampler.of(fit_of(fit, "Boot", Refitting), "Boot"), generator_of(seed)
    if not callable(f):
        raise ArgumentError(f"f must be a function of a fit, such as coef, but it is {f!r}. Give R by name.")
    if not len(original := _labelled(estimates(rows.fit) if f is coef else f(fit))):
        raise ArgumentError("f gives no value for the fit, so there is nothing to bootstrap.")
    statistic, places, units = _Statistic(rows, f, type(fit), original), np.arange(len(rows)), _units(rows, cluster)
    count = int(units.max()) + 1
    if cluster is None:
        warn_of_frequencies(rows.fit, "Boot")
    elif count < _FEWEST_CLUSTERS:
        warn(
            f"With only {count} clusters, the bootstrap's errors are too small and its intervals too narrow. It needs "
            f"at least {_FEWEST_CLUSTERS}. Fit the clusters as a factor, or compare their own estimates."
        )
    groups = min(count, max(R // _RESAMPLES_PER_GROUP, _FEWEST_GROUPS))
    replicates, jackknife, failures = np.empty((R, len(original))), np.empty((groups, len(original))), Counter[str]()
    with progress("Boot", R + groups) as task, quietly():
        for replicate in replicates:
            times_drawn = np.bincount(generator.integers(count, size=count), minlength=count)
            replicate[:], failure = statistic.of(places.repeat(times_drawn[units]))
            failures.update([failure] if failure else ())
            task.advance()
        group_of = (generator.permutation(count) % groups)[units]
        for group in range(groups):
            jackknife[group] = statistic.of(places[group_of != group])[0]
            task.advance()
    accelerations = np.array(list(map(acceleration_of, jackknife.T)))
    table = pd.DataFrame(replicates, columns=original.index)
    result = Bootstrap(original, table, dict(failures), accelerations, cluster is not None)
    if failures:
        warn(" ".join(result._notes))
    return result


def _units(rows: Resampler, cluster: Any) -> Array:
    """For each row, the number of what it is drawn with."""
    units = np.arange(len(rows))
    if cluster is not None:
        source = rows.fit.in_memory("Boot")
        clusters, counted = Clusters.of(cluster, source.data, False), source.counted_rows()
        if clusters.ways != 1:
            raise ArgumentError("Boot takes one way of clustering. Give the coarsest, or use vcovCL for several.")
        (keys,) = clusters.keys(source.rows)
        units = pd.factorize(keys if counted is None else keys[counted])[0]
    if not units.any():
        raise ArgumentError(f"There is only one {'row' if cluster is None else 'cluster'}, and Boot needs several.")
    return units
