"""Tables with variables as headings and reference rows, alone or side by side, as in gtsummary."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from rglm.arguments import public
from rglm.errors import ArgumentError, check_fraction, quietly
from rglm.inference.covariance import Covariance
from rglm.inference.partial_tests import Anova, caveat_of_type_three
from rglm.model.protocols import Refitting
from rglm.model.result import Result, model_of
from rglm.report.naming import Names, capitalised, check_label, chosen_terms
from rglm.report.scales import scale_of
from rglm.report.tables import numbers
from rglm.report.tables.estimates import WITH_LIMITS, estimates_by_line, interval_method, interval_name
from rglm.report.tables.lines import INTERCEPT, Line, coefficient_names, lines_of
from rglm.report.tables.notes import NameOfErrors, RowsUsed, attributed, note_on_levels, note_on_rows, troubles
from rglm.report.tables.sheet import Row, Sheet
from rglm.report.tables.table import RegressionTable, check_text

Format = Callable[[float], str] | None
_REFERENCE = "\N{EM DASH}"
_ABBREVIATIONS = {"odds ratio": "OR", "rate ratio": "IRR", "risk ratio": "RR", "hazard ratio": "HR"}
_MEANINGS = {"CI": "Confidence Interval", "HR": "Hazard Ratio", "IRR": "Incidence Rate Ratio", "OR": "Odds Ratio"}
_MEANINGS |= {"RR": "Relative Risk"}
_TESTS = {"LR Chisq": "likelihood-ratio", "Chisq": "Wald"}


@dataclass(frozen=True, eq=False)
class Panel:
    """The columns of one table, which may stand beside those of others."""

    headings: Sequence[str]
    lines: Sequence[Line]
    cells: Sequence[Sequence[str]]
    numbers: pd.DataFrame
    notes: Sequence[str]
    abbreviations: frozenset[str]
    samples: Sequence[RowsUsed]
    labelled: frozenset[Hashable]  # the terms whose names the user gave


class TermTable(RegressionTable):
    """The result of `tbl_regression`, `tbl_uvregression` or `tbl_merge`."""

    def __init__(self, panels: Sequence[Panel], spanners: Sequence[str] | None, caption: str | None) -> None:
        check_text("caption", caption)
        self._panels, named = panels, list(zip(spanners or [""], panels, strict=True))
        by_key = [{line.key: cells for line, cells in zip(p.lines, p.cells, strict=True)} for p in panels]
        body = [Row(line.label, _across(line.key, by_key, panels), line.is_level) for line in _merged_lines(panels)]
        used = sorted(set().union(*(panel.abbreviations for panel in panels)))
        notes = attributed([(spanner, panel.notes) for spanner, panel in named])
        notes += note_on_rows([sample for panel in panels for sample in panel.samples])
        notes += [", ".join(f"{short} = {_MEANINGS[short]}" for short in used)]
        headings = [heading for panel in panels for heading in panel.headings]
        above = [spanner for spanner, panel in named for _ in panel.headings] if spanners else []
        frames = [panel.numbers.assign(table=spanner)[["table", *panel.numbers]] for spanner, panel in named]
        frame = pd.concat(frames, ignore_index=True) if spanners else panels[0].numbers
        super().__init__(Sheet("Characteristic", headings, body, (), above, notes, caption), frame)


def _across(key: Hashable, by_key: Sequence[Mapping[Hashable, Sequence[str]]], panels: Sequence[Panel]) -> list[str]:
    return [
        cell for own, panel in zip(by_key, panels, strict=True) for cell in own.get(key, [""] * len(panel.headings))
    ]


def _merged_lines(panels: Sequence[Panel]) -> list[Line]:
    """Each line once, under its own term, with the first label that the user gave it."""
    by_term: dict[Hashable, dict[Hashable, Line]] = {INTERCEPT: {}}
    for panel in panels:
        for line in panel.lines:
            by_term.setdefault(line.term_key, {}).setdefault(line.key, line)
    for panel in reversed(panels):
        for line in (line for line in panel.lines if line.term_key in panel.labelled):
            by_term[line.term_key][line.key] = line
    return [line for lines in by_term.values() for line in lines.values()]


@public
def tbl_regression(
    fit: Result,
    exponentiate: bool = False,
    label: Mapping[str, str] | None = None,
    include: str | Sequence[str] | None = None,
    vcov: Covariance = None,
    global_p: bool = False,
    *,
    exclude: str | Sequence[str] | None = None,
    intercept: bool = False,
    conf_level: float = 0.95,
    conf_method: str | None = None,
    estimate_fun: Format = None,
    pvalue_fun: Format = None,
    caption: str | None = None,
) -> TermTable:
    """A model as a table for a paper, with reference rows and intervals. In R: `gtsummary::tbl_regression`.

    Args:
        fit: A fitted model.
        exponentiate: Show odds, rate or risk ratios.
        label: Names for the reader, by column, variable or interaction, as in `{"lwt": "Weight (lb)"}`.
        include: The terms to show. A column's name stands for each main effect that uses it.
        vcov: Another covariance, as in `coeftest`. A note says which.
        global_p: One p-value for each term, from `Anova`, in place of those of its coefficients.
        exclude: Terms not to show.
        intercept: Show the intercept.
        conf_level: The intervals' coverage.
        conf_method: `"profile"` or `"wald"`. The default is that of `confint`, or Wald's for a saved model.
        estimate_fun: A function from an estimate or a limit to its text, such as `"{:.3f}".format`.
        pvalue_fun: The same for a p-value.
        caption: A title.

    Returns:
        A table that prints, and has `to_frame`, `to_markdown`, `to_html`, `to_latex`, `to_docx` and `save`.

    Examples:
        >>> tbl_regression(fit, exponentiate=True, label={"race": "Race"}, include="race")
        Characteristic     OR       95% CI   p-value
        --------------------------------------------
        Race
          1                 —            —
          2              3.63   1.34, 10.1     0.012
          3              2.64   1.19, 6.06     0.019
        --------------------------------------------
        N = 189.
        Profile-likelihood intervals and Wald p-values.
        CI = Confidence Interval, OR = Odds Ratio
    """
    model = model_of(fit)
    design = model.design
    check_label(design.terms, label)
    if intercept and not design.terms.intercept:
        raise ArgumentError(f"intercept=True, but {model.formula} has no intercept.")
    terms = [INTERCEPT] * intercept + chosen_terms(design.terms, include, exclude)
    if not terms:
        raise ArgumentError("No terms are left to show. Include some, or give intercept=True.")
    look = Look(exponentiate, label, vcov, global_p, conf_level, conf_method, estimate_fun, pvalue_fun)
    panel = look.panel(fit, terms)
    rows = " and ".join(f"{count:,} row{'s' * (count > 1)} {why}" for why, count in model.left_out.items() if count)
    size = f"N = {model.nobs:,}{f', after leaving out {rows}' * bool(rows)}."
    return TermTable([replace(panel, notes=[size, *panel.notes])], None, caption)


@public
def tbl_merge(
    tbls: Sequence[TermTable] | Mapping[str, TermTable],
    tab_spanner: Sequence[str] | None = None,
    *,
    caption: str | None = None,
) -> TermTable:
    """Tables side by side, such as crude and adjusted estimates. In R: `gtsummary::tbl_merge`.

    Args:
        tbls: Results of `tbl_regression` or `tbl_uvregression`, as a list or under their headings in a dict.
        tab_spanner: For a list, the heading above each table. The default is Table 1, Table 2 and so on.
        caption: A title.

    Returns:
        One table, whose rows are matched by variable and level.

    Examples:
        >>> crude = tbl_regression(update(fit, ". ~ smoke"), exponentiate=True)
        >>> both = tbl_merge({"Crude": crude, "Adjusted": tbl_regression(fit, exponentiate=True, include="smoke")})
        >>> both.to_frame()[["table", "label", "estimate"]].round(2)
              table  label  estimate
        0     Crude  smoke      2.02
        1  Adjusted  smoke      2.89
    """
    if isinstance(tbls, Mapping):
        if tab_spanner is not None:
            raise ArgumentError("The keys of the dict are the headings, so leave out tab_spanner.")
        tbls, tab_spanner = list(tbls.values()), list(map(str, tbls))
    if not (isinstance(tbls, list | tuple) and tbls and all(isinstance(table, TermTable) for table in tbls)):
        raise ArgumentError("tbls must be a list or dict of tables from tbl_regression or tbl_uvregression.")
    if any(table._sheet.spanners for table in tbls):
        raise ArgumentError("A merged table cannot be merged again. Give all its parts to one tbl_merge.")
    spanners = [f"Table {number}" for number in range(1, len(tbls) + 1)] if tab_spanner is None else tab_spanner
    is_text = isinstance(spanners, list | tuple) and all(isinstance(each, str) and each for each in spanners)
    if not (is_text and len(set(spanners)) == len(spanners) == len(tbls)):
        raise ArgumentError(
            f"tab_spanner must be a list of {len(tbls)} different headings, but it is {reprlib.repr(spanners)}."
        )
    return TermTable([table._panels[0] for table in tbls], spanners, caption)


@dataclass(frozen=True, eq=False)
class Look:
    """How the user wants each model shown."""

    exponentiate: bool
    label: Mapping[str, str] | None
    vcov: Covariance
    global_p: bool
    conf_level: float
    conf_method: str | None
    estimate_fun: Format
    pvalue_fun: Format

    def __post_init__(self) -> None:
        check_fraction("conf_level", self.conf_level)
        for name in ("estimate_fun", "pvalue_fun"):
            if not ((given := getattr(self, name)) is None or callable(given)):
                raise ArgumentError(f"{name} must be a function, such as '{{:.3f}}'.format, not {reprlib.repr(given)}.")

    def panel(self, fit: Result, terms: Sequence[int]) -> Panel:
        model, method = model_of(fit), interval_method(fit, self.vcov, self.conf_method)
        names = Names(model.design, self.label)
        lines = lines_of(model, self.label, terms)
        table = estimates_by_line(fit, lines, self.conf_level, self.exponentiate, method, self.vcov)
        intervals, shown = interval_name(fit, method), coefficient_names(lines)
        caveats: list[str] = []
        if self.global_p and model.design.terms.terms:
            p_values, tests, caveats = self._global_tests(fit, terms)
            table["global.p"] = [math.nan if line.is_level else p_values.get(line.term, math.nan) for line in lines]
        else:
            tests = "Wald p-values" if method == "profile" and not model.conventions.tests_by_profile else "p-values"
        if smooths := model.tests_of_smooths:
            p_column = "global.p" if self.global_p else "p.value"
            table[p_column] = [smooths.get(line.term_key, p) for line, p in zip(lines, table[p_column], strict=True)]
            caveats += ["A smooth has no one estimate. Its p-value is that of the whole curve."]
        errors = NameOfErrors.of(self.vcov, model).phrase
        methods = f"{capitalised(intervals)} intervals and {tests}{f', with {errors}' * bool(errors)}."
        short = _ABBREVIATIONS.get(scale_of(model, self.conf_level).effect)
        heading = (short or "exp(Beta)") if self.exponentiate else f"log({short})" if short else "Beta"
        plain = lines_of(model, None, terms)
        described = {
            "variable": ["(Intercept)" if line.term == INTERCEPT else names.terms.labels[line.term] for line in lines],
            "label": [line.label for line in lines],
            "row_type": ["level" if line.is_level else "label" for line in lines],
            "reference_row": [line.is_reference for line in lines],
            "N": model.nobs,
        }
        return Panel(
            [heading, f"{100 * self.conf_level:g}% CI", "p-value"],
            lines,
            [self._cells(line, row) for line, row in zip(lines, table.to_dict("records"), strict=True)],
            pd.concat([pd.DataFrame(described), table], axis=1),
            [methods, *caveats, *note_on_levels(model, shown), *troubles(model, shown)],
            frozenset(filter(None, ["CI", short])),
            [RowsUsed.of(model)],
            frozenset(mine.term_key for mine, usual in zip(lines, plain, strict=True) if mine.label != usual.label),
        )

    def _global_tests(self, fit: Result, terms: Sequence[int]) -> tuple[dict[int, float], str, list[str]]:
        """Type III tests the very coefficients that the table shows. Aliasing leaves it undefined."""
        model = model_of(fit)
        kind, labels = "II" if model.coefficients.aliased.any() else "III", model.design.terms.labels
        # A survey's F tests have the degrees of freedom of its t intervals.
        is_survey = model.conventions.is_design_based
        statistic = "F" if is_survey else None if isinstance(model, Refitting) else "Wald"
        with quietly():
            table = Anova(fit, kind, statistic, vcov=self.vcov)
        test = next((name for column, name in _TESTS.items() if column in table), "Wald F" if is_survey else "F")
        first = int(table.index[0] == "(Intercept)")
        members = model.design.terms.members
        is_within = any(members[term] < other for term in terms if term != INTERCEPT for other in members)
        caveats = list(filter(None, [caveat_of_type_three(model)] * (kind == "III" and is_within)))
        p_values = dict(enumerate(table.iloc[first : first + len(labels), -1]))
        return p_values, f"type {kind} {test} tests of whole terms", caveats

    def _cells(self, line: Line, row: Mapping[Any, float]) -> list[str]:
        p = row["global.p" if self.global_p and line.term != INTERCEPT else "p.value"]
        p_value = "" if math.isnan(p) else str((self.pvalue_fun or numbers.p_value)(p))
        if line.column is None:
            return [*[_REFERENCE * line.is_reference] * 2, p_value]
        values = [row[name] for name in WITH_LIMITS]
        texts = numbers.estimate_with_limits(values, self.exponentiate)
        if self.estimate_fun:
            texts = [str(self.estimate_fun(v)) if math.isfinite(v) else t for v, t in zip(values, texts, strict=True)]
        has_interval = not (math.isnan(values[1]) and math.isnan(values[2]))
        return [texts[0], f"{texts[1]}, {texts[2]}" * has_interval, p_value]
