"""Fits side by side as text, in the layout of `modelsummary` or, through its plug-in protocol, that of maketables."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, cast

import pandas as pd

from rglm.arguments import public
from rglm.errors import ArgumentError, choose, import_extra, listing, suggestion
from rglm.inference.covariance import Covariance
from rglm.inference.likelihood import bayesian_criterion
from rglm.model.model import Model
from rglm.model.result import Result, model_of
from rglm.printing.markup import escape_latex
from rglm.report.broom import coefficient_table, quick_method
from rglm.report.kable import Markup, markup
from rglm.report.tables.by_model import modelsummary
from rglm.report.tables.columns import Column, columns_of
from rglm.report.tables.notes import RowsUsed, attributed, note_on_rows, troubles

_COLUMNS = {
    "estimate": "b",
    "std.error": "se",
    "statistic": "t",
    "p.value": "p",
    "conf.low": "ci95l",
    "conf.high": "ci95u",
}
_STATISTICS: dict[str, Callable[[Model], float]] = {
    "N": lambda fit: fit.nobs,
    "ll": lambda fit: fit.log_likelihood,
    "aic": lambda fit: fit.criterion(2),
    "bic": bayesian_criterion,
    "deviance": lambda fit: fit.deviance,
    "null_deviance": lambda fit: fit.null_deviance,
    "df_resid": lambda fit: fit.df_residual,
}


_COLON = "\ue000"  # stands for a colon within a level, which maketables would take for an interaction


class MakeTables:
    """Lets `maketables.ETable` take a fit."""

    def _tabled(self) -> tuple[Result, Callable[[str], str]]:
        return cast(Result, self), str

    def _tidy(self) -> pd.DataFrame:
        fit = self._tabled()[0]
        return coefficient_table(fit, 0.95)

    @property
    def __maketables_coef_table__(self) -> pd.DataFrame:
        table, escape = self._tidy(), self._tabled()[1]
        return table.set_index(table.pop("term").map(escape).rename("Coefficient")).rename(columns=_COLUMNS)

    @property
    def __maketables_depvar__(self) -> str:
        fit, escape = self._tabled()
        return escape(model_of(fit).design.terms.response_text)

    @property
    def __maketables_fixef_string__(self) -> str | None:
        fit, escape = self._tabled()
        return "+".join(map(escape, model_of(fit).design.terms.absorbed)) or None

    @property
    def __maketables_default_stat_keys__(self) -> list[str]:
        return ["N", "deviance", "aic"]

    def __maketables_stat__(self, key: str) -> float | None:
        value = _STATISTICS[key](model_of(self._tabled()[0])) if key in _STATISTICS else math.nan
        return None if math.isnan(value) else value


@dataclass
class _ForMakeTables(MakeTables):
    column: Column
    escape: Callable[[str], str]

    def _tabled(self) -> tuple[Result, Callable[[str], str]]:
        return self.column.fit, self.escape

    def _tidy(self) -> pd.DataFrame:
        column = self.column
        names = dict(enumerate(column.model.design.names))
        table = column.estimates(names, 0.95, quick_method(column.fit, column.vcov)).drop(columns="label")
        for variable in filter(None, column.model.design.variables):
            for name in (variable.label + suffix for suffix in variable.suffixes if ":" in suffix):
                table["term"] = table.term.str.replace(name, name.replace(":", _COLON))
        return table


@public
def regression_table(
    *fits: Result,
    format: str = "html",
    vcov: Covariance | list[Covariance] = None,
    exponentiate: bool = False,
    **options: Any,
) -> Markup:
    """The table of `modelsummary`, as text. In R: `modelsummary::modelsummary`.

    Args:
        fits: The fitted models.
        format: `"html"`, `"latex"` or `"markdown"`.
        vcov: Another covariance, as in `coeftest`, or a list with one for each fit.
        exponentiate: Show odds or rate ratios, with their standard errors by the delta method.
        options: Other arguments of `modelsummary`. Those of `maketables.ETable`, such as `model_heads` or
            `custom_model_stats`, give its layout instead, in HTML or LaTeX, and reach it unescaped.

    Returns:
        The table as text.

    Examples:
        >>> "smoke & 1.060 & 0.704" in regression_table(fit, update(fit, ". ~ smoke"), format="latex")
        True
    """
    style = choose("format", format, ("html", "latex", "markdown"))
    own = inspect.signature(modelsummary).parameters.keys() - {"models", "output"}
    if options.keys() <= own:
        return cast(Markup, modelsummary(fits, style, vcov=vcov, exponentiate=exponentiate, **options))
    if "output" in options:
        raise ArgumentError("regression_table gives text in the format= that you name. For output=, use modelsummary.")
    library = import_extra("maketables", "tables")
    known = {*inspect.signature(library.ETable).parameters, *inspect.signature(library.MTable).parameters}
    known -= {"models", "df", "kwargs", "rgroup_display"}
    for name in options.keys() - known - own:
        raise ArgumentError(f"regression_table has no argument '{name}'. {suggestion(name, sorted(own | known))}")
    if mixed := options.keys() - known:
        raise ArgumentError(
            f"{listing(sorted(options.keys() - own))} asks for the layout of maketables, which does not take "
            f"{listing(sorted(mixed))}. Use only its arguments, or only those of modelsummary."
        )
    return _by_maketables(library, columns_of(fits, vcov, exponentiate), style, options)


def _by_maketables(library: Any, columns: Sequence[Column], style: str, options: Mapping[str, Any]) -> Markup:
    escape = escape_latex if choose("format", style, ("html", "latex")) == "latex" else str
    table = library.ETable([_ForMakeTables(column, escape) for column in columns], **options)
    notes = [(f"({n})", troubles(c.model, dict(enumerate(c.model.design.names)))) for n, c in enumerate(columns, 1)]
    remarks = attributed(notes) + note_on_rows([RowsUsed.of(column.model) for column in columns])
    table.notes = " ".join(filter(None, [table.notes, *map(escape, remarks)]))
    if style == "latex":
        text = table.make(type="tex", tex_style=options.get("tex_style"))
    else:
        text = table.make(type="gt", gt_style=options.get("gt_style")).as_raw_html()
    return markup(text.replace(_COLON, ":"), style)
