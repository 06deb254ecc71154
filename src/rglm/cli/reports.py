"""What the command prints about a model, in each format."""

from __future__ import annotations

import json
import math
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import rglm
from rglm.cli.files import naming_sheets
from rglm.cli.functions import REPORTS, parameters
from rglm.cli.predictions import predictions_text
from rglm.cli.values import values_for
from rglm.errors import ArgumentError, choose
from rglm.inference.effects.estimates import EmmGrid
from rglm.inference.effects.means import EmmList
from rglm.model.result import Result, model_of
from rglm.models.lm.tukey import TukeyDifferences
from rglm.models.mixed.by_group import ByGroup
from rglm.printing.markup import csv_text
from rglm.printing.numbers import format_number
from rglm.printing.tables import PlainTable, Printed
from rglm.report.broom import quick_method
from rglm.report.summary import REMEDY, PrintedModel

_TRANSFORMS = {"exp": np.exp, "plogis": rglm.plogis}
_LEVELS = ("level", "conf_level")


def report_text(fit: Any, options: Namespace) -> str:
    # A penalised path's methods take other arguments than the functions of the same names.
    named = values_for(getattr(fit, options.report, getattr(rglm, options.report)), options.report_arguments)
    if "transform" in named:
        named["transform"] = _TRANSFORMS[choose("transform", named["transform"], _TRANSFORMS)]
    if options.predict:
        with naming_sheets(options.predict, options.predict_name, "--predict-name"):
            return predictions_text(fit, options, named)
    if options.exponentiate and not options.confint:
        named["exponentiate"] = True
    result = _result(fit, options, named)
    output = options.output or "text"
    if isinstance(result, rglm.RegressionTable):
        return _paper_table(result, output)
    if output == "text":
        return _text(result, options.all)
    if output not in _WRITERS:
        raise ArgumentError(f"Only tbl_regression and modelsummary write files. Use --output FORMAT > {output}.")
    return _WRITERS[output](_frame(result))


def _result(fit: Any, options: Namespace, named: dict[str, Any]) -> Any:
    has_errors = isinstance(fit, Result)  # a penalised path has no summary, and no intervals
    if options.tidy:
        named |= {"conf_method": options.conf_method} if options.conf_method else {}
        if has_errors and (named.get("parametric") or not model_of(fit).is_tidied_by_term):
            named = {"conf_int": True, "conf_method": quick_method(fit, named.get("vcov"))} | named
        elif options.level != 0.95:
            remedy = "Add --with parametric=TRUE" if has_errors and model_of(fit).design.smooths else "Leave it out"
            raise ArgumentError(f"--level has no effect on this model's --tidy, which has no intervals. {remedy}.")
        return _call(rglm.tidy, fit, options, named)
    if options.confint:
        limits = _call(rglm.confint, fit, options, named)
        if options.exponentiate:
            is_coefficient = limits.index.isin(rglm.vcov(fit).index)  # and not a standard deviation of groups
            with np.errstate(over="ignore"):
                limits = pd.DataFrame(limits).apply(lambda limit: limit.mask(is_coefficient, np.exp(limit)))
        return PlainTable(limits, missing="NA")
    if options.anova:
        is_usual = options.anova is True and not isinstance(fit, rglm.GLM)  # only a glm may show no test unasked
        return rglm.anova(fit, **({} if is_usual else {"test": options.anova}) | named)
    if options.interpret:
        return _call(rglm.interpret, fit, options, named)
    if options.print or has_errors or named:
        return _call(REPORTS[options.print or "summary"], fit, options, named)
    return fit


def _call(function: Callable[..., Any], fit: Any, options: Namespace, named: dict[str, Any]) -> Any:
    """`--level` goes by whichever name the function has for it."""
    level = next((name for name in _LEVELS if name in parameters(function)), None)
    return function(fit, **({level: options.level} if level and options.level != 0.95 else {}) | named)


def _text(result: Any, in_full: bool) -> str:
    if isinstance(result, PrintedModel):
        remedy = "Add --all to print everything, or --tidy for a table."
        return result.to_string() if in_full else str(result).replace(REMEDY, remedy)
    if isinstance(result, pd.DataFrame | pd.Series) and not isinstance(result, Printed):
        table = _frame(result)
        return str(table.to_string(index=False, float_format=format_number, na_rep="NA"))
    if isinstance(result, ByGroup):
        tables = (
            f"${name}\n{table.to_string(float_format=format_number, na_rep='NA')}" for name, table in result.items()
        )
        return "\n\n".join(tables)
    return str(result)


def _paper_table(table: rglm.RegressionTable, output: str) -> str:
    if output in ("csv", "json"):
        return _WRITERS[output](table.to_frame())
    if output in ("text", *_WRITERS):
        return str(table if output == "text" else getattr(table, f"to_{output}")())
    table.save(output)
    return ""


def _frame(result: Any) -> pd.DataFrame:
    """One plain table, with any row names as its first column."""
    if isinstance(result, EmmList):
        result = result.contrasts.summary(infer=True)
    if isinstance(result, TukeyDifferences):
        result = result.tidy()
    if isinstance(result, ByGroup):
        result = pd.concat(result, names=[".grpvar", ".grp"]).reset_index()
    if isinstance(result, EmmGrid):
        result = result.summary()
    if isinstance(result, pd.Series):
        result = result.to_frame("estimate" if result.dtype.kind == "f" else "text")
    if not isinstance(result, pd.DataFrame):
        raise ArgumentError("This is not one table, so it prints only as text. Leave out --output, or use --tidy.")
    table = pd.DataFrame(result)
    return table.reset_index(drop=True) if table.index.dtype.kind in "iu" else table.reset_index(names="term")


def _json_text(table: pd.DataFrame) -> str:
    """JSON has no infinity or NaN, so they become "Inf" and null."""

    def cell(value: Any) -> Any:
        if isinstance(value, float) and math.isinf(value):
            return format_number(value)
        return None if pd.isna(value) else value

    rows = [{key: cell(value) for key, value in row.items()} for row in table.to_dict("records")]
    return json.dumps(rows, indent=2, default=str)


def _markup_text(table: pd.DataFrame, style: str) -> str:
    """Each column keeps seven digits of its smallest number, where kable would round it to seven decimals."""

    def decimals(column: pd.Series) -> int:
        least = column[column != 0].abs().min() if column.dtype.kind == "f" else 1
        return 6 - math.floor(math.log10(least)) if least < 1 else 7

    return rglm.kable(table, [decimals(column) for _, column in table.items()], style)


_WRITERS: dict[str, Callable[[pd.DataFrame], str]] = {
    "csv": csv_text,
    "json": _json_text,
    **{style: partial(_markup_text, style=style) for style in ("markdown", "html", "latex")},
}
