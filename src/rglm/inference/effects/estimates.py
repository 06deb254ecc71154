"""Labelled linear functions of the coefficients: what `emmeans` gives, and what `contrast` makes of it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from rglm.arguments import public, refuse_idle
from rglm.arrays import Array
from rglm.data.columns import label_for
from rglm.errors import ArgumentError, LimitError, check_fraction, choose, suggestion, warn
from rglm.inference.effects.adjustments import Multiplicity, method_named
from rglm.inference.effects.contrasts import Contrasts, contrasts_among
from rglm.inference.effects.means_table import MeansTable
from rglm.inference.effects.settings import beside, crossed, names_given
from rglm.inference.effects.transforms import Transform
from rglm.model.coefficients import Coefficients
from rglm.model.combinations import Combinations
from rglm.printing.layout import Cells
from rglm.printing.numbers import format_number
from rglm.printing.tables import Printed
from rglm.rlang.values import number_in

KEEP: Any = ...  # for `by`, where None means no groups
TYPES = ("link", "response")
_CANCELLED = 1e-9  # a contrast's weight on a coefficient that is under this share of its terms is zero
_MOST_ENTRIES = 50_000_000
_STILL = """Note: contrasts are still on the {} scale. Consider using
      regrid() if you want contrasts of back-transformed estimates."""
_BROOM = {"SE": "std.error", "t.ratio": "statistic", "z.ratio": "statistic", "lower.CL": "conf.low"}
_BROOM |= {"asymp.LCL": "conf.low", "upper.CL": "conf.high", "asymp.UCL": "conf.high", "emmean": "estimate"}


@dataclass(frozen=True, eq=False, repr=False)
class EmmGrid(Printed):
    """Means or contrasts. Print it, take its `summary`, `confint` or `test`, or compare its rows with `contrast`."""

    _labels: pd.DataFrame
    _functions: Array
    _constants: Array
    _coefficients: Coefficients
    _name: str
    _by: tuple[str, ...] = ()
    _transform: Transform | None = None
    _type: str = "link"
    _level: float = 0.95
    _adjust: str = "none"
    _is_contrast: bool = False
    _is_pairwise: bool = False
    _heading: str = ""
    _notes: tuple[str, ...] = ()
    _separation: str = ""  # a note for when some estimate is not finite

    def _parts(self) -> Sequence[str | Cells]:
        return self.summary()._parts()

    def _combined(self) -> Combinations:
        is_known = np.isfinite(self._functions.sum(axis=1))
        combined = self._coefficients.combine(np.where(is_known[:, None], self._functions, 0))
        return replace(combined, estimates=np.where(is_known, combined.estimates + self._constants, np.nan))

    def _own_columns(self, given: Any, argument: str) -> tuple[str, ...]:
        names = tuple(names_given(given, argument))
        for name in set(names) - set(self._labels):
            raise ArgumentError(
                f"{argument} names '{name}', which these means do not have. {suggestion(name, self._labels)}"
            )
        return names

    def _regrouped(self, by: Any) -> EmmGrid:
        names = self._by if by is KEEP else self._own_columns(by, "by")
        if set(names) == set(self._by):
            return self
        return replace(self, _by=names, _is_pairwise=False, _adjust=self._adjust.replace("tukey", "sidak"))

    def _groups(self) -> list[Array]:
        """The rows for each combination of `by`, of which the first varies fastest."""
        codes = [pd.factorize(self._labels[name])[0] for name in self._by] or [np.zeros(len(self._labels), int)]
        order = np.lexsort(codes)
        return np.split(order, np.flatnonzero(np.diff(np.array(codes)[:, order]).any(axis=0)) + 1)

    @public
    def summary(
        self,
        infer: Any = None,
        level: float | None = None,
        adjust: str | None = None,
        by: Any = KEEP,
        type: str | None = None,
        null: float = 0,
    ) -> pd.DataFrame:
        """The table. `infer` is whether it has intervals, and tests against `null` on the link scale."""
        grid, level = self._regrouped(by), self._level if level is None else level
        flags = np.ravel((not self._is_contrast, self._is_contrast) if infer is None else infer)
        if flags.dtype != bool or len(flags) not in (1, 2):
            raise ArgumentError(f"infer must be True or False, or one for intervals and one for tests, not {infer!r}.")
        has_limits, has_tests = flags[0], flags[-1]
        refuse_idle("without intervals", level=level != self._level and not has_limits)
        refuse_idle("without tests", null=null != 0 and not has_tests)
        check_fraction("level", level)
        is_back = choose("type", type or self._type, TYPES) == "response"
        return grid._table(
            has_limits, has_tests, level, grid._method(adjust), self._transform if is_back else None, null
        )

    def _method(self, adjust: str | None) -> str:
        method = self._adjust if adjust is None else method_named(adjust)
        if method == "tukey" and not self._is_pairwise:
            warn("Tukey's method is only for one set of pairwise comparisons, so Šidák's is used, as in R.")
            return "sidak"
        return method

    def _table(
        self, has_limits: bool, has_tests: bool, level: float, method: str, back: Transform | None, null: float
    ) -> pd.DataFrame:
        combined, groups = self._combined(), self._groups()
        estimates, errors, df = combined.estimates, combined.errors, combined.df
        with np.errstate(all="ignore"):
            statistics = np.where(errors > 0, (estimates - null) / errors, np.nan)
        critical, p_values, families = np.zeros(len(errors)), np.full(len(errors), np.nan), []
        for rows in (group[np.isfinite(statistics[group])] for group in groups):
            own = df[rows] if np.ndim(df) else df
            families.append(family := Multiplicity(method, len(rows), own, partial(_correlations, combined, rows)))
            critical[rows] = family.critical_values(level) if has_limits else 0
            p_values[rows] = family.p_values(statistics[rows]) if has_tests else np.nan
        limits, labels = estimates + np.outer([-1, 1], critical * errors), self._labels
        with np.errstate(all="ignore"):
            if back:
                errors, limits = errors * np.abs(back.slope(estimates)), back.limits(estimates, limits)
                estimates = back.back(estimates)
                labels = labels.apply(_as_ratios) if self._is_contrast else labels
        table = {
            back.label if back else self._name: estimates,
            "SE": errors,
            "df": np.where(np.isnan(estimates), np.nan, df),
        }
        is_normal = np.all(df == math.inf)
        if has_limits:
            table |= zip(("asymp.LCL", "asymp.UCL") if is_normal else ("lower.CL", "upper.CL"), limits, strict=True)
        if has_tests:
            if back or null:
                table["null"] = np.full(len(errors), back.back(np.array([null], float))[0] if back else null)
            table |= {"z.ratio" if is_normal else "t.ratio": statistics, "p.value": p_values}
        labels = labels[[*(name for name in labels if name not in self._by), *self._by]]
        whole = beside(labels, table).iloc[np.concatenate(groups)].reset_index(drop=True)
        result = MeansTable(whole, heading=self._heading)
        result.by = [f"{name}." if name in table else name for name in self._by]
        result.notes = self._footnotes(families, has_limits, has_tests, level, back)
        result.separation = self._separation * (not np.isfinite(combined.estimates).all())
        return result

    def _footnotes(
        self, families: Sequence[Multiplicity], has_limits: bool, has_tests: bool, level: float, back: Transform | None
    ) -> list[str]:
        notes, scale = list(self._notes), self._transform and (back.whole_name if back else self._transform.name)
        notes += [f"Results are given on the {scale} (not the response) scale."] * bool(scale and not back)
        if has_limits:
            notes += [f"Confidence level used: {format_number(level)}"]
            notes += _adjustment("Conf-level adjustment", families[0].interval_method, families, "estimates")
            notes += [f"Intervals are back-transformed from the {scale} scale"] * bool(back)
        if has_tests:
            notes += _adjustment("P value adjustment", families[0].method, families, "tests")
            notes += [f"Tests are performed on the {scale} scale"] * bool(back)
        return notes

    @public
    def confint(
        self, level: float | None = None, adjust: str | None = None, by: Any = KEEP, type: str | None = None
    ) -> pd.DataFrame:
        """The table, with intervals."""
        return self.summary((True, False), level, adjust, by, type)

    @public
    def test(self, null: float = 0, adjust: str | None = None, by: Any = KEEP, type: str | None = None) -> pd.DataFrame:
        """The table, with tests against `null` on the link scale."""
        return self.summary((False, True), None, adjust, by, type, null)

    @public
    def tidy(self, conf_int: bool = False, conf_level: float | None = None) -> pd.DataFrame:
        """The table with broom's names for its columns."""
        names = _BROOM | ({} if self._adjust == "none" else {"p.value": "adj.p.value"})
        return pd.DataFrame(self.summary((conf_int, True), conf_level)).rename(columns=names)

    @public
    def regrid(self) -> EmmGrid:
        """The same on the response scale, where contrasts are then differences, by the delta method."""
        if not (transform := self._transform):
            return self
        estimates = self._combined().estimates
        with np.errstate(all="ignore"):
            slopes = np.where(np.isfinite(estimates), transform.slope(estimates), np.nan)
            constants = transform.back(estimates) - slopes * (estimates - self._constants)
        changes = {"_functions": slopes[:, None] * self._functions, "_constants": constants, "_name": transform.label}
        labels = self._labels.apply(_as_ratios) if self._is_contrast else self._labels
        return replace(self, _labels=labels, _transform=None, **changes)

    @public
    def pairs(self, reverse: bool = False, adjust: str | None = None, by: Any = KEEP, simple: Any = None) -> EmmGrid:
        """Every difference."""
        return self.contrast("pairwise", adjust=adjust, by=by, simple=simple, reverse=reverse)

    @public
    def contrast(
        self,
        method: Any = None,
        interaction: Any = None,
        *,
        adjust: str | None = None,
        by: Any = KEEP,
        simple: Any = None,
        ref: Any = None,
        reverse: bool = False,
    ) -> EmmGrid:
        """Contrasts among the rows, within each combination of `by`."""
        refuse_idle("together with interaction", method=method is not None and interaction is not None)
        refuse_idle("together with simple", by=by is not KEEP and simple is not None)
        if simple is not None:
            compared = self._own_columns(simple, "simple")
            by = [name for name in self._labels if name not in compared]
        grid = self._regrouped(by)
        groups, varied = grid._groups(), [name for name in grid._labels if name not in grid._by]
        first = grid._labels[varied].iloc[groups[0]]
        if interaction is None:
            among = contrasts_among(_row_labels(first), "eff" if method is None else method, ref, reverse)
            name = next(name for name in ("contrast", *(f"contrast{n}" for n in range(1, 99))) if name not in grid._by)
            own = pd.DataFrame({name: among.labels})
        else:
            own, among = _interaction(first, interaction, ref, reverse)
        if len(groups) * len(own) * self._functions.shape[1] > _MOST_ENTRIES:
            raise LimitError(
                f"{len(groups) * len(own):,} contrasts of so many coefficients are too many. Choose means with at=."
            )
        weights, order = sparse.block_diag([among.weights] * len(groups), "csr"), np.concatenate(groups)
        functions, sizes = weights @ self._functions[order], abs(weights) @ np.abs(self._functions[order])
        within = grid._labels[list(grid._by)].iloc[np.repeat([group[0] for group in groups], len(own))]
        are_differences = np.allclose(among.weights.sum(axis=1), 0)
        transform = self._transform.of_differences if self._transform and are_differences else None
        contrasts = replace(
            grid,
            _labels=pd.concat(
                [pd.concat([own] * len(groups), ignore_index=True), within.reset_index(drop=True)], axis=1
            ),
            _functions=np.where(np.abs(functions) < _CANCELLED * sizes, 0, functions),
            _constants=weights @ self._constants[order],
            _name="estimate",
            _transform=transform,
            _adjust=among.adjust,
            _is_contrast=True,
            _is_pairwise=among.adjust == "tukey",
            _notes=self._notes + ((_STILL.format(self._transform.name),) if self._transform and not transform else ()),
        )
        return replace(contrasts, _adjust=contrasts._method(adjust))


def _correlations(combined: Combinations, rows: Array) -> Array:
    scales = combined.errors[rows, None]
    matrix = (combined.left[rows] / scales) @ (combined.right[rows] / scales).T
    return (matrix + matrix.T) / 2


def _adjustment(title: str, method: str, families: Sequence[Multiplicity], noun: str) -> list[str]:
    sizes, family = {family.size for family in families}, families[0]
    if method == "none" or max(sizes) < 2:
        return []
    if len(sizes) > 1:
        return [f"{title}: {method} method for varying {'family sizes' if method == 'tukey' else 'numbers of ' + noun}"]
    if method == "scheffe":
        return [f"{title}: scheffe method with rank {family.rank}"]
    count = (
        f"comparing a family of {format_number(family.means, 15)} estimates"
        if method == "tukey"
        else f"{family.size} {noun}"
    )
    return [f"{title}: {method} method for {count}"]


def _row_labels(labels: pd.DataFrame) -> list[str]:
    """A level that is a number has its column's name before it."""
    columns = []
    for name, column in labels.items():
        texts = [label_for(value) for value in column]
        columns.append(texts if any(math.isnan(number_in(text)) for text in texts) else [f"{name}{t}" for t in texts])
    return [" ".join(parts) for parts in zip(*columns, strict=True)] or ["overall"]


def _as_ratios(labels: pd.Series) -> pd.Series:
    """A label with a minus sign of its own is in brackets, and keeps it."""
    is_of_contrasts = str(labels.name).startswith("contrast") or labels.dtype == object or labels.dtype == "string"
    return labels.str.replace(r" - (?![^(]*\))", " / ", regex=True) if is_of_contrasts else labels


def _interaction(labels: pd.DataFrame, methods: Any, ref: Any, reverse: bool) -> tuple[pd.DataFrame, Contrasts]:
    """The products of a family of contrasts for each column."""
    methods = [methods] * labels.shape[1] if isinstance(methods, str) else methods
    if not (isinstance(methods, list | tuple) and len(methods) == labels.shape[1] > 0):
        raise ArgumentError(f"interaction must be one method, or one for each of {', '.join(labels)}.")
    codes, levels = zip(*(pd.factorize(column) for _, column in labels.items()), strict=True)
    each = [contrasts_among(list(map(label_for, own)), m, ref, reverse) for own, m in zip(levels, methods, strict=True)]
    places = crossed(len(among.labels) for among in each)
    weights = reduce(
        lambda a, b: a.multiply(b), (a.weights[p][:, c] for a, p, c in zip(each, places, codes, strict=True))
    )
    names = [
        f"{name}_{method if isinstance(method, str) else 'custom'}"
        for name, method in zip(labels, methods, strict=True)
    ]
    own = {name: np.array(among.labels, object)[p] for name, among, p in zip(names, each, places, strict=True)}
    return pd.DataFrame(own), Contrasts([], sparse.csr_array(weights), "none")
