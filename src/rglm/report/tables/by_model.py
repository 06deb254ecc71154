"""A column for each model and a row for each coefficient, as in modelsummary (Arel-Bundock 2022, JSS 103)."""

from __future__ import annotations

import itertools
import os
import re
import reprlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public, refuse_idle
from rglm.errors import ArgumentError, check_fraction, choose, listing, suggestion, warn
from rglm.inference.covariance import Covariance
from rglm.model.model import Model
from rglm.model.result import Result
from rglm.report.naming import TIMES
from rglm.report.tables.columns import FROM_GLANCE, columns_of, own_statistics
from rglm.report.tables.notes import NameOfErrors, RowsUsed, attributed, note_on_rows
from rglm.report.tables.numbers import fixed
from rglm.report.tables.sheet import Row, Sheet
from rglm.report.tables.table import RegressionTable, check_text
from rglm.report.tables.templates import Templates

_DECIMALS = {"Num.Obs.": 0, "R2": 3, "R2 Adj.": 3, "AIC": 1, "BIC": 1, "Log.Lik.": 3, "F": 3, "RMSE": 2}
_LABELS = {key: label for label, key in FROM_GLANCE.items()} | {"nobs": "Num.Obs.", "rmse": "RMSE", "aic": "AIC"}
_LABELS |= {"bic": "BIC", "r2.within": "R2 Within", "r2.within.adjusted": "R2 Within Adj.", "vcov.type": "Std.Errors"}
_OUTPUTS = ("default", "markdown", "html", "latex", "dataframe", "data.frame")


def _merged(statistics: Sequence[Mapping[str, tuple[float, int]]]) -> dict[str, int]:
    """Their decimals. A row that earlier models lack comes straight after the one before it in its own."""
    order: list[str] = []
    for own in statistics:
        for before, name in itertools.pairwise([None, *own]):
            if name and name not in order:
                order.insert(order.index(before) + 1 if before else 0, name)
    return {name: next(own[name][1] for own in statistics if name in own) for name in order}


@public
def modelsummary(
    models: Result | Sequence[Result] | Mapping[str, Result],
    output: str | os.PathLike[str] = "default",
    fmt: int | Callable[[float], str] = 3,
    estimate: str = "estimate",
    statistic: str | Sequence[str] | None = "std.error",
    vcov: Covariance | Sequence[Covariance] = None,
    conf_level: float = 0.95,
    exponentiate: bool | Sequence[bool] = False,
    stars: bool | Mapping[str, float] = False,
    *,
    coef_map: Mapping[str, str] | Sequence[str] | None = None,
    coef_omit: str | None = None,
    coef_rename: Mapping[str, str] | None = None,
    gof_map: Sequence[str] | None = None,
    gof_omit: str | None = None,
    add_rows: Any = None,
    title: str | None = None,
    notes: str | Sequence[str] | None = None,
) -> Any:
    """Models side by side, with their statistics beneath. In R: `modelsummary::modelsummary`.

    Args:
        models: A fit, a list of fits, or a dict of them under their headings.
        output: `"markdown"`, `"html"` or `"latex"` for text, `"dataframe"` for the cells, or the name of a `.docx`,
            `.html`, `.tex`, `.md` or `.txt` file to write.
        fmt: The number of decimals, or a function from a number to its text.
        estimate: A coefficient's first row, as a name or a template such as `"{estimate} [{conf.low}, {conf.high}]"`.
        statistic: The rows beneath it: `"std.error"`, `"conf.int"`, `"statistic"`, `"p.value"`, a template, a list
            of these, or None.
        vcov: Another covariance, as in `coeftest`, or a list with one for each model. A lone fit is shown with each.
            `"robust"` is HC3, and `"stata"` HC1.
        conf_level: The intervals' coverage.
        exponentiate: Show ratios, with standard errors by the delta method. A list has a flag for each model.
        stars: True for modelsummary's marks, or your own, as in `{"*": 0.05, "**": 0.01}`.
        coef_map: The coefficients to show, in order, and as a dict also their labels.
        coef_omit: A regular expression for coefficients to leave out.
        coef_rename: Labels for some coefficients, which keeps the others.
        gof_map: The statistics to show, in order, as they are printed or by names such as `"nobs"` and `"r.squared"`.
        gof_omit: A regular expression for statistics to leave out, such as `"IC|Log"`.
        add_rows: Rows to go under them, as a frame or as lists: a label, and a cell for each model.
        title: A caption.
        notes: Lines to add at the foot.

    Returns:
        A table like that of `tbl_regression`, unless `output` asks for text or a DataFrame.

    Examples:
        >>> modelsummary([update(fit, ". ~ smoke"), fit], coef_map={"smoke": "Smoker"}, stars=True, gof_omit="IC|F|R")
                        (1)        (2)
        ------------------------------
        Smoker       0.704*    1.060**
                    (0.320)    (0.378)
        ------------------------------
        Num.Obs.        189        189
        Log.Lik.   -114.902   -107.507
        ------------------------------
        + p < 0.1, * p < 0.05, ** p < 0.01, *** p < 0.001
    """
    is_file = isinstance(output, os.PathLike) or (isinstance(output, str) and "." in output and output not in _OUTPUTS)
    kind = "default" if is_file else choose("output", output, _OUTPUTS)
    check_text("title", title)
    check_fraction("conf_level", conf_level)
    layout = Templates.of(fmt, estimate, _texts("statistic", statistic), stars)
    refuse_idle("on a table without intervals", conf_level=conf_level != 0.95 and not layout.has_intervals)
    columns = columns_of(models, vcov, exponentiate)
    labels = _labels([column.model for column in columns], coef_map, _pattern("coef_omit", coef_omit), coef_rename)
    shown = [column.shown(labels) for column in columns]
    estimates = [
        c.estimates(own, conf_level if layout.has_intervals else None) for c, own in zip(columns, shown, strict=True)
    ]
    omitted = _pattern("gof_omit", gof_omit)
    particular = [own_statistics(column.model) for column in columns]
    decimals = _merged(particular) | _DECIMALS
    wanted = [name for name in (*decimals, "Std.Errors") if not (omitted and omitted.search(name))]
    statistics = [
        column.statistics(wanted) | {name: value for name, (value, _) in own.items() if name in wanted}
        for column, own in zip(columns, particular, strict=True)
    ]

    body, by_label = [], [table.set_index("label").to_dict("index") for table in estimates]
    for label in dict.fromkeys(labels.values()):
        for name, template in layout.templates:
            body.append((label, name, [layout.text(template, own[label]) if label in own else "" for own in by_label]))
    footer = [
        Row(name, [fixed(own[name], decimals[name]) if name in own else "" for own in statistics])
        for name in decimals
        if any(name in own for own in statistics)
    ]
    if "Std.Errors" in wanted and any(c.vcov is not None or c.model.coefficients.name_of_errors for c in columns):
        footer.append(Row("Std.Errors", [NameOfErrors.of(column.vcov, column.model).short for column in columns]))
    absorbed = [[f"FE: {name}" for name in column.model.design.terms.absorbed] for column in columns]
    footer += [
        Row(name, ["X" * (name in own) for own in absorbed])
        for name in dict.fromkeys(itertools.chain(*absorbed))
        if not (omitted and omitted.search(name))
    ]
    footer = _chosen(footer, gof_map) + _added(add_rows, len(columns))
    headings = [column.heading for column in columns]
    if kind.startswith("data"):
        records = [["estimates", label, name, *texts] for label, name, texts in body]
        records += [["gof", row.label, "", *row.cells] for row in footer]
        return pd.DataFrame(records, columns=["part", "term", "statistic", *headings])

    remarks = attributed([(c.heading, c.notes(own, layout, conf_level)) for c, own in zip(columns, shown, strict=True)])
    remarks += note_on_rows([RowsUsed.of(column.model) for column in columns])
    rows = [Row("" if place % len(layout.templates) else label, texts) for place, (label, _, texts) in enumerate(body)]
    sheet = Sheet(
        "", headings, rows, footer, (), [*layout.legend, *remarks, *filter(None, _texts("notes", notes))], title
    )
    table = RegressionTable(sheet, _numbers(headings, estimates, statistics))
    if is_file:
        table.save(output)
    return table if kind == "default" else getattr(table, f"to_{kind}")()


def _chosen(footer: list[Row], gof_map: Any) -> list[Row]:
    """As in R, a statistic that these models lack is passed over."""
    if gof_map is None:
        return footer
    rows = {row.label: row for row in footer}
    labels = {name: name for name in (*rows, *_DECIMALS, *_LABELS.values())} | _LABELS
    wanted = [labels[choose("gof_map", name, labels)] for name in _texts("gof_map", gof_map)]
    return [rows[label] for label in wanted if label in rows]


def _added(given: Any, models: int) -> list[Row]:
    cells = np.asarray(given, object)
    if given is not None and cells.shape[1:] != (models + 1,):
        raise ArgumentError(f"add_rows needs rows of a label and {models} cells, as in [['Controls', 'No', 'Yes']].")
    return [] if given is None else [Row(str(label), list(map(str, rest))) for label, *rest in cells]


def _numbers(
    headings: Sequence[str], estimates: Sequence[pd.DataFrame], statistics: Sequence[Mapping[str, float]]
) -> pd.DataFrame:
    records = []
    for heading, table, own in zip(headings, estimates, statistics, strict=True):
        records += [{"model": heading, "part": "estimates", **row} for row in table.to_dict("records")]
        records += [{"model": heading, "part": "gof", "term": n, "label": n, "estimate": v} for n, v in own.items()]
    return pd.DataFrame(records)


def _labels(
    models: Sequence[Model], coef_map: Any, omitted: re.Pattern[str] | None, coef_rename: Any
) -> dict[str, str]:
    """The coefficients to show, in order, each with its label."""
    labels = {name: label for model in models for name, label in _default_labels(model)}
    refuse_idle("beside coef_map, which renames too", coef_rename=coef_map is not None and coef_rename is not None)
    if isinstance(coef_map, list | tuple):
        coef_map = {name: labels.get(name, name) for name in _texts("coef_map", coef_map)}
    if coef_map is not None:
        labels = _known("coef_map", coef_map, labels)
    if coef_rename is not None:
        labels |= _known("coef_rename", coef_rename, labels)
    labels = {name: label for name, label in labels.items() if not (omitted and omitted.search(name))}
    if not labels:
        raise ArgumentError("No coefficients are left to show. Check coef_omit and coef_map.")
    return labels


def _default_labels(model: Model) -> list[tuple[str, str]]:
    """R's names, with a cross between the parts of an interaction. A colon within a level stays as it is."""
    design = model.design
    texts = [TIMES.join(design.parts_of_name(each)) if each.parts[1:] else each.name for each in design.plan.columns]
    pairs = zip(model.coefficients.names, model.names_of_coefficients(np.array(texts, object)), strict=True)
    return list(itertools.compress(pairs, model.is_parametric))


def _known(argument: str, given: Any, names: Mapping[str, str]) -> dict[str, str]:
    """One dict often serves several tables, so a name that no model has is a warning, unless all are like that."""
    if not (isinstance(given, Mapping) and all(isinstance(text, str) for pair in given.items() for text in pair)):
        raise ArgumentError(f"{argument} must map the names of coefficients to labels, not be {reprlib.repr(given)}.")
    if unknown := [name for name in given if name not in names]:
        message = f"{argument} names {listing(unknown)}, which no model has. {suggestion(unknown[0], names)}"
        if len(unknown) == len(given):
            raise ArgumentError(message)
        warn(message)
    return {name: label for name, label in given.items() if name in names}


def _pattern(argument: str, given: Any) -> re.Pattern[str] | None:
    check_text(argument, given)
    try:
        return None if given is None else re.compile(given)
    except re.error as error:
        raise ArgumentError(f"{argument} is not a regular expression: {error}. Write \\( for a bracket.") from error


def _texts(argument: str, given: Any) -> list[str]:
    texts = [] if given is None else [given] if isinstance(given, str) else given
    if not (isinstance(texts, list | tuple) and all(isinstance(text, str) for text in texts)):
        raise ArgumentError(f"{argument} must be text or a list of texts, but it is {reprlib.repr(given)}.")
    return list(texts)
