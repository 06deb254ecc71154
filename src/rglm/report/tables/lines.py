"""A model's terms as a reader sees them: headings, levels and reference rows, for tables and the forest plot."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from rglm.design.variables import suffixes_in_term
from rglm.model.model import Model
from rglm.report.naming import TIMES, Names, trend

INTERCEPT = -1


class Line(NamedTuple):
    """A term of one column has one line. Any other has a heading, and beneath it a line for each level or column."""

    term: int
    label: str
    term_key: Hashable  # the keys are alike in any model that has this term, however it is labelled or coded
    level_key: Hashable = None
    column: int | None = None  # of the coefficient

    @property
    def key(self) -> Hashable:
        return self.term_key, self.level_key

    @property
    def is_level(self) -> bool:
        return self.level_key is not None

    @property
    def is_reference(self) -> bool:
        return self.is_level and self.column is None


def lines_of(model: Model, label: Mapping[str, str] | None, terms: Sequence[int]) -> list[Line]:
    """For each linear predictor in turn. Any constants, such as thresholds, come last and go with the intercept."""
    lines, whole = [], model.design.terms.terms
    for design, places, equation in model.sections:
        names, title = Names(design, label), equation.title if equation else ""
        numbers = {whole.index(term): number for number, term in enumerate(design.terms.terms)}
        numbers |= {INTERCEPT: INTERCEPT} if design.terms.intercept and places[0] >= 0 else {}
        for term in (term for term in terms if term in numbers):
            for line in _lines_of_term(names, numbers[term]):
                line = line._replace(term=term, column=None if line.column is None else int(places[line.column]))
                heading = line.label if line.is_level else f"{title}: {line.label}"
                lines.append(line._replace(label=heading, term_key=(title, line.term_key)) if title else line)
    for place in np.flatnonzero(model.assign < INTERCEPT).tolist() if INTERCEPT in terms else ():
        lines.append(Line(INTERCEPT, name := model.coefficients.names[place], name, column=place))
    return lines


def coefficient_names(lines: Sequence[Line]) -> dict[int, str]:
    """What to call each coefficient away from its heading, by its place."""
    headings = {line.term: line.label for line in lines if not line.is_level}
    return {
        line.column: f"{headings[line.term]} ({line.label})" if line.is_level else line.label
        for line in lines
        if line.column is not None
    }


def _lines_of_term(names: Names, term: int) -> Iterator[Line]:
    design = names.design
    columns = np.flatnonzero(design.assign == term).tolist()
    if term == INTERCEPT:
        yield Line(term, "(Intercept)", INTERCEPT, column=columns[0])
        return
    if term not in design.parametric_terms:
        own = (label for label, (_, span) in design.smooth_columns.items() if span.start in columns)
        yield from (Line(term, label, label) for label in own)
        return
    keys = {place: _variable_key(names, place) for place in design.terms.terms[term]}
    heading, levels = Line(term, names.term(term), frozenset(keys.values())), []
    for column in columns:
        parts = {part[0]: _level(names, *part) for part in design.plan.columns[column].parts}
        label = TIMES.join(names.variables[place] if level is None else level for place, level in parts.items())
        level_key = frozenset((keys[place], level) for place, level in parts.items())
        levels.append(heading._replace(label=label, level_key=level_key, column=column))
    if all(level is None for level in parts.values()):
        yield heading._replace(column=columns[0])
        return
    (place, _, by_contrasts), *others = design.plan.columns[columns[0]].parts
    variable = design.variables[place]
    assert variable
    baseline = variable.contrast.baseline(variable.suffixes) if variable.contrast and by_contrasts else None
    if baseline is not None and not others and not _has_own_columns(names, place):
        reference = heading._replace(label=baseline, level_key=frozenset([(keys[place], baseline)]))
        levels.insert(variable.suffixes.index(baseline), reference)
    yield from (heading, *levels)


def _variable_key(names: Names, place: int) -> Hashable:
    variable = names.design.variables[place]
    return names.core(place).text, bool(variable and variable.contrast)


def _has_own_columns(names: Names, place: int) -> bool:
    """Whether a factor's contrasts are the user's matrix, or have been cut short."""
    variable = names.design.variables[place]
    assert variable and variable.contrast
    return variable.contrast.kind == "matrix" or len(suffixes_in_term(variable, True)) < len(variable.suffixes) - 1


def _level(names: Names, place: int, which: int, by_contrasts: bool) -> str | None:
    """What one of a variable's columns stands for, or None if it is a plain number."""
    variable = names.design.variables[place]
    assert variable
    levels, contrast = variable.suffixes, variable.contrast
    if contrast is None and len(levels) == 1:
        return None
    if contrast is None:
        word = {"spline": "basis ", "polynomial": "degree "}.get(names.basis(place) or "", "")
        return word + levels[which] if levels[which] else f"column {which + 1}"
    if not by_contrasts:
        return levels[which]
    if contrast.kind == "poly":
        return trend(which)
    if _has_own_columns(names, place):
        return f"contrast {suffixes_in_term(variable, True)[which] or which + 1}"
    if (baseline := contrast.baseline(levels)) is not None:
        return [level for level in levels if level != baseline][which]
    return f"{levels[which]} vs. average" if contrast.kind == "sum" else f"Helmert contrast {which + 1}"
