"""Several fits in one regression table, through the plug-in protocol of maketables."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

import pandas as pd

from rglm.errors import choose, import_extra
from rglm.fit import Fit, check_fit
from rglm.inference.likelihood import BIC
from rglm.printing.markup import escape_latex
from rglm.report.broom import tidy
from rglm.report.kable import Markup

_COLUMNS = {
    "estimate": "b",
    "std.error": "se",
    "statistic": "t",
    "p.value": "p",
    "conf.low": "ci95l",
    "conf.high": "ci95u",
}
_STATISTICS: dict[str, Callable[[Fit], float]] = {
    "N": lambda fit: fit.totals.rows,
    "ll": lambda fit: fit.log_likelihood,
    "aic": lambda fit: fit.aic,
    "bic": BIC,
    "deviance": lambda fit: fit.deviance,
    "null_deviance": lambda fit: fit.null_deviance,
    "df_resid": lambda fit: fit.df_residual,
}


class MakeTables:
    """Lets `maketables.ETable` take a fit."""

    def _tabled(self) -> tuple[Fit, Callable[[str], str]]:
        return cast(Fit, self), str

    @property
    def __maketables_coef_table__(self) -> pd.DataFrame:
        fit, escape = self._tabled()
        table = tidy(fit, conf_int=True, conf_method="wald")
        return table.set_index(table.pop("term").map(escape).rename("Coefficient")).rename(columns=_COLUMNS)

    @property
    def __maketables_depvar__(self) -> str:
        fit, escape = self._tabled()
        return escape(fit.design.terms.response_text)

    @property
    def __maketables_default_stat_keys__(self) -> list[str]:
        return ["N", "deviance", "aic"]

    def __maketables_stat__(self, key: str) -> float | None:
        value = _STATISTICS[key](self._tabled()[0]) if key in _STATISTICS else math.nan
        return None if math.isnan(value) else value


@dataclass
class _ForLatex(MakeTables):
    fit: Fit

    def _tabled(self) -> tuple[Fit, Callable[[str], str]]:
        return self.fit, escape_latex


def regression_table(*fits: Fit, format: str = "html", **options: Any) -> Markup:
    """Fits side by side, as `"html"` or `"latex"` text. Other arguments go to `maketables.ETable`.

    `ETable` also takes fits directly, but it does not escape their names in LaTeX, and this does.
    """
    table = import_extra("maketables", "tables").ETable
    checked, style = [check_fit(fit) for fit in fits], choose("format", format, ("html", "latex"))
    if style == "latex":
        text = Markup(table([_ForLatex(fit) for fit in checked], **options).make(type="tex"))
    else:
        text = Markup(table(checked, **options).make(type="gt").as_raw_html())
    text.style = style
    return text
