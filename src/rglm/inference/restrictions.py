"""Linear functions of the coefficients, from the ways in which users write them, and back to text."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.design.terms import Terms
from rglm.errors import ArgumentError, FormulaError, as_numbers, listing, suggestion
from rglm.inference.wald import positions_of
from rglm.model.model import Model
from rglm.printing.numbers import format_number
from rglm.rlang.parser import parse_expression
from rglm.rlang.syntax import Infix, ungrouped

_NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


def restrictions(model: Model, hypothesis: Any, rhs: Any) -> tuple[Array, Array]:
    names, width = model.coefficients.names, len(model.coefficients.names)
    if isinstance(pattern := hypothesis, re.Pattern):
        hypothesis = list(filter(pattern.search, names[~model.coefficients.aliased]))
        if not hypothesis:
            raise ArgumentError(f"No coefficient matches '{pattern.pattern}'. They are {listing(names)}.")
    items = [hypothesis] if isinstance(hypothesis, str) or not hasattr(hypothesis, "__len__") else hypothesis
    if not isinstance(items, pd.DataFrame) and len(items) and all(isinstance(item, str) for item in items):
        rows = [row for item in items for row in _from_text(model, item)]
        functions, targets = np.array([row for row, _ in rows]).reshape(-1, width), np.array([t for _, t in rows])
    elif isinstance(items, pd.DataFrame) and not isinstance(items.columns, pd.RangeIndex):
        functions, targets = np.zeros((len(items), width)), np.zeros(len(items))
        functions[:, positions_of(names, list(items.columns))] = items
    else:
        functions = np.atleast_2d(as_numbers("A hypothesis matrix", items))
        targets = np.zeros(len(functions))
    if functions.shape[1] != width or not len(functions):
        raise ArgumentError(f"The hypothesis needs a column for each of the {width} coefficients, or their names.")
    if rhs is not None and np.size(rhs) not in (1, len(functions)):
        raise ArgumentError(f"rhs has {np.size(rhs)} values, but there are {len(functions)} restrictions.")
    return functions, targets if rhs is None else targets + as_numbers("rhs", rhs).ravel()


def _from_text(model: Model, text: str) -> list[tuple[Array, float]]:
    design = model.design
    if text not in model.coefficients.names and (term := term_named(design.terms, text)) is not None:
        columns = (model.assign == term) & ~model.coefficients.aliased
        return [(row, 0.0) for row in np.eye(len(columns))[columns]]
    if "~" in text and text not in model.coefficients.names:
        raise ArgumentError("Name the terms to test, as in ['a', 'b'], and not the formula that is left without them.")
    function, constant = linear_function(model.coefficients.names, text, allows_equals=True)
    return [(function, -constant + 0.0)]


def term_named(terms: Terms, text: str) -> int | None:
    """The term that the text spells, with any spacing and its variables in any order."""
    if text in terms.labels:
        return terms.labels.index(text)
    try:
        node = ungrouped(parse_expression(text))
    except FormulaError:
        return None
    parts = node.operands if isinstance(node, Infix) and node.symbols[0] == ":" else (node,)
    members = frozenset(ungrouped(part).text for part in parts)
    return terms.members.index(members) if members in terms.members else None


def terms_named(terms: Terms, wanted: Any) -> list[int]:
    """One name or several. None means all the terms."""
    chosen = []
    for name in terms.labels if wanted is None else wanted if np.ndim(wanted) == 1 else [wanted]:
        if (term := term_named(terms, name) if isinstance(name, str) else None) is None:
            raise ArgumentError(f"'{name}' is not a term of the model. {suggestion(name, terms.labels)}")
        chosen.append(term)
    return chosen


def linear_function(coefficients: pd.Index, text: str, allows_equals: bool = False) -> tuple[Array, float]:
    """Read `2*a - b = 1` as left less right. Names may hold any character, so the longest known one is taken."""
    names = list(coefficients)
    known = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    ends = r"\s*(?=[-+=]|$)"
    piece = re.compile(rf"\s*(==?)?\s*([-+]?)\s*(?:({_NUMBER})\s*\*?\s*)??(?:({known})(?:\s*\*\s*({_NUMBER}))?)?{ends}")
    function, constant, side, position = np.zeros(len(names)), 0.0, 1, 0
    while position < len(text):
        found = piece.match(text, position)
        if not found or not (found[3] or found[4]) or (found[1] and (side < 0 or not allows_equals)):
            word = re.split(r"\s*[-+=*]\s*", text[position:].lstrip("=+-* 0123456789."))[0]
            raise ArgumentError(f"Cannot read '{text}' as coefficients and numbers. {suggestion(word, names)}")
        side = -1 if found[1] else side
        amount = side * (-1 if found[2] == "-" else 1) * float(found[3] or 1) * float(found[5] or 1)
        if found[4]:
            function[names.index(found[4])] += amount
        else:
            constant += amount
        position = found.end()
    return function, constant


def spelt(names: pd.Index, function: Array) -> str:
    parts = [
        f"{'-' if amount < 0 else '+'} {'' if abs(amount) == 1 else format_number(abs(amount)) + ' '}{name}"
        for name, amount in zip(names, function, strict=True)
        if amount
    ]
    return " ".join(parts).removeprefix("+ ")


def as_coefficients(given: Any, names: pd.Index, argument: str, ignorable: Array | bool = False) -> Array:
    """One finite number for each column, matched by name if it has names."""
    if isinstance(given, Mapping | pd.Series) and set(given.keys()) == set(names) and names.is_unique:
        given = [given[name] for name in names]
    elif isinstance(given, Mapping):
        raise ArgumentError(f"{argument} must name exactly the coefficients {listing(names)}.")
    values = as_numbers(argument, given).ravel()
    if len(values) != len(names):
        raise ArgumentError(f"{argument} has {len(values)} values, but needs {len(names)}, for {listing(names)}.")
    values[np.isnan(values) & ignorable] = 0
    if not np.isfinite(values).all():
        raise ArgumentError(f"{argument} must be finite, but is not for {listing(names[~np.isfinite(values)])}.")
    return values
