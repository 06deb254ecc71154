"""The results of tests, which print as R's do and tidy as broom's do."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.arrays import Array
from rglm.errors import choose
from rglm.loading import special
from rglm.printing.layout import Cells, align, named_vector
from rglm.printing.numbers import format_number, format_numbers, format_p_values
from rglm.printing.tables import PlainTable, Printed, TestTable

_RELATIONS = {"two.sided": "not equal to", "less": "less than", "greater": "greater than"}
_TITLE_WIDTH = 71  # R's, in 80 columns
_BROOM_NAMES = {"Df": "df", "Deviance": "deviance", "Resid. Dev": "residual.deviance", "RSS": "rss", "#Df": "X.Df"}
_BROOM_NAMES |= {"Sum Sq": "sumsq", "Sum of Sq": "sumsq", "Mean Sq": "meansq", "Rao score": "statistic"}
_BROOM_NAMES |= dict.fromkeys(("Resid. Df", "Res.Df"), "df.residual")
_BROOM_NAMES |= dict.fromkeys(("F value", "F values", "F", "Chisq", "LR Chisq", "z value", "t value"), "statistic")
_BROOM_NAMES |= {"Estimate": "estimate", "Std. Error": "std.error"}


def in_brooms_columns(table: pd.DataFrame, terms: Sequence[str]) -> pd.DataFrame:
    names = ["p.value" if name.startswith("Pr(") else _BROOM_NAMES.get(name, name.strip()) for name in table.columns]
    return pd.DataFrame({"term": list(terms), **dict(zip(names, (c.array for _, c in table.items()), strict=True))})


class AnovaTable(TestTable):
    """A table of tests, with a row for each term or for each of some `models`."""

    _metadata = [*TestTable._metadata, "models"]  # noqa: RUF012  (pandas' own hook)

    def __init__(self, *table: Any, models: Sequence[str] = (), **options: Any) -> None:
        super().__init__(*table, **options)
        self.models = models

    @public
    def tidy(self) -> pd.DataFrame:
        """The table with broom's names for its columns."""
        return in_brooms_columns(self, self.models if len(self.models) == len(self) else self.index)


class PlainAnovaTable(PlainTable, AnovaTable):
    """The same, printed as a data frame."""


@dataclass(frozen=True, eq=False, repr=False)
class Test(Printed):
    """A single test, with `statistic`, `df`, `p_value` and the `table` behind it."""

    __test__ = False

    statistic: float
    df: float
    p_value: float
    table: pd.DataFrame
    _text: Sequence[str | Cells]

    def _parts(self) -> Sequence[str | Cells]:
        return self._text

    @public
    def tidy(self) -> pd.DataFrame:
        """One row of `statistic`, `df` and `p.value`."""
        return pd.DataFrame({"statistic": [self.statistic], "df": [self.df], "p.value": [self.p_value]})


class ClassicalTest(Printed):
    """A test that prints as R's `htest`, with `statistic`, `df`, `p_value`, `estimate` and `conf_int`."""

    def __init__(
        self,
        method: str,
        data: str,
        statistic: tuple[str, float],
        p_value: float,
        alternative: str,
        claim: str,
        *,
        df: float = math.nan,
        estimate: Mapping[str, float] | None = None,
        conf_int: tuple[float, float] | None = None,
        level: float = 0.95,
    ) -> None:
        """The `statistic` comes with its name, and `claim` is the alternative in words."""
        self.statistic, self.df, self.p_value, self.conf_int = float(statistic[1]), float(df), float(p_value), conf_int
        self.method, self.alternative, self._estimates, self._level = method, alternative, estimate or {}, level
        self._data, self._symbol, self._claim = data, statistic[0], claim

    @property
    def estimate(self) -> pd.Series:
        return pd.Series(self._estimates, dtype=float)

    def _parts(self) -> Sequence[str | Cells]:
        lines = [test_heading(self.method, self._data, (self._symbol, self.statistic), self.df, self.p_value)]
        lines.append(f"alternative hypothesis: {self._claim}")
        if self.conf_int:
            lines.append(f"{100 * self._level:g} percent confidence interval:")
            lines.append(" ".join(["", *align(format_numbers(self.conf_int))]))
        if estimates := self._estimates:
            lines += ["sample estimates:", *named_vector(list(estimates), format_numbers(estimates.values()), gap=1)]
        return ["\n".join([*lines, ""])]

    @public
    def tidy(self) -> pd.DataFrame:
        """One row, with broom's columns."""
        values = list(self._estimates.values())
        row = {f"estimate{number if len(values) > 1 else ''}": value for number, value in enumerate(values, 1)}
        row |= {"statistic": self.statistic, "p.value": self.p_value}
        row |= {} if math.isnan(self.df) else {"parameter": self.df}
        row |= dict(zip(("conf.low", "conf.high"), self.conf_int or (), strict=False))
        return pd.DataFrame([{**row, "method": self.method, "alternative": self.alternative}])


def test_heading(method: str, data: str, statistic: tuple[str, float], df: float, p_value: float) -> str:
    """The lines with which each of R's classical tests begins."""
    title, shown = textwrap.indent(textwrap.fill(method, _TITLE_WIDTH), "\t"), format_p_values([p_value], 4)[0]
    figures = [f"{statistic[0]} = {format_number(statistic[1], 5)}"]
    figures += [] if math.isnan(df) else [f"df = {format_number(df, 5)}"]
    figures += [f"p-value {shown}" if "<" in shown else f"p-value = {shown}"]
    return f"\n{title}\n\ndata:  {data}\n{', '.join(figures)}"


def chosen_alternative(alternative: Any) -> str:
    spelt = alternative.replace("-", ".").replace("_", ".") if isinstance(alternative, str) else alternative
    return choose("alternative", spelt, _RELATIONS)


def true_value_is(name: str, alternative: str, value: float) -> str:
    return f"true {name} is {_RELATIONS[alternative]} {value:g}"


def p_from_tails(lower: float, upper: float, alternative: str) -> float:
    """Given the chances of a statistic at most, and at least, as large as the one that was seen."""
    return {"less": lower, "greater": upper, "two.sided": min(2 * min(lower, upper), 1)}[alternative]


def student_p(statistic: float, alternative: str, df: float = math.inf) -> float:
    """Of a t statistic, or by default of a normal one."""
    return p_from_tails(special.stdtr(df, statistic), special.stdtr(df, -statistic), alternative)


def chi_squared_p(statistics: Array, df: Array) -> Array:
    """NaN where there is nothing to test, or where the larger model fits worse."""
    return np.where((np.abs(df) > 0) & (statistics >= 0), special.chdtrc(np.abs(df), np.abs(statistics)), np.nan)
