"""What is typical of each column that the linear predictor uses, in the rows that were fitted."""

from __future__ import annotations

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from rglm.data.column_types import ColumnType
from rglm.design.bindings import language_name
from rglm.design.design import Design
from rglm.design.interpreter import LABELLING_FUNCTIONS
from rglm.design.model_frame import Rows
from rglm.design.recipe import PER_ROW_ARGUMENTS
from rglm.rlang import limits
from rglm.rlang.collation import collation_key
from rglm.rlang.levels import count_levels
from rglm.rlang.syntax import Call, Name, names_in
from rglm.rlang.values import Factor, Logical, Matrix, Vector, columns_in, labelled, number_in, numbers
from rglm.sources.memory import MemorySource
from rglm.sources.opening import RowSource

OFFSET = PER_ROW_ARGUMENTS["offset"].key  # among the predictors, the whole of the argument offset=


class Predictor(NamedTuple):
    """A factor has `levels` and `counts`, and a number the rest. A number with two values has them all."""

    is_factor: bool
    levels: list[str]
    counts: list[int]
    mean: Any  # a list for a matrix
    spread: list[float] | None  # the standard deviation, the least and the greatest
    is_whole: bool

    @property
    def is_binary(self) -> bool:
        return not self.is_factor and self.levels == ["0", "1"]


class _Sums(NamedTuple):
    counts: Counter[str] | None  # None once a number has too many values
    rows: int
    mean: Any
    squares: float  # about the mean
    ends: tuple[float, float]
    is_whole: bool


def predictors_of(design: Design, source: RowSource) -> dict[str, Predictor]:
    nodes, columns = design.recipe.predictors, design.recipe.bindings.columns
    names = [name for name in dict.fromkeys(name for node in nodes for name in names_in(node)) if name in columns]
    calls = [part for node in nodes for part in node.walk() if isinstance(part, Call)]
    labelling = [call for call in calls if language_name(call) in LABELLING_FUNCTIONS]
    factors = {part.key for call in labelling for part in call.arguments if isinstance(part, Name)}
    firsts = [call.arguments[0] for call in calls if language_name(call) == "i" and not call.keywords[0]]
    factors |= {node.key for node in (*design.terms.grouping, *firsts) if isinstance(node, Name)}
    factors |= {name for name in names if design.type_of(name).kind in ("text", "a factor", "logical")}
    types = {name: design.type_of(name) for name in names}
    if offset := design.recipe.arguments.get("offset"):
        types[OFFSET] = ColumnType("numeric")

    def of_part(part: MemorySource) -> list[_Sums]:
        rows = part.rows_with_weight()
        values = columns_of(design, rows, names)
        if offset:
            values[OFFSET] = rows.of(numbers(design.scope(part.data, "all").variables([offset])[0]))
        return [_sums(values[name], name in factors) for name in types]

    sums = source.fold(of_part, lambda left, right: list(map(_merged, left, right)))
    return {name: _described(types[name], each, name in factors) for name, each in zip(types, sums, strict=True)}


def columns_of(design: Design, rows: Rows, names: list[str], are_new: bool = False) -> dict[str, Vector | Matrix]:
    """Some of the model's columns in the rows that are kept, with the types that they had in the fit."""
    scope = design.scope(rows.table, "new" if are_new else "all")
    parts = (p for n in design.recipe.predictors for p in n.walk())
    scope.variables({part.key: part for part in parts if isinstance(part, Name) and part.key in names}.values())
    return {name: rows.of_variable(scope.columns[name]) for name in names}


def _sums(value: Vector | Matrix, is_factor: bool) -> _Sums:
    cells = np.zeros((1, 0)) if isinstance(value, Factor) else columns_in(value).astype(float, copy=False)
    cells = cells if np.isfinite(cells.sum()) else cells[:, np.isfinite(cells).all(axis=0)]
    mean = cells.sum(axis=1) / max(cells.shape[1], 1)
    deviations = cells[0] - mean[0]
    moments = len(deviations), mean, deviations @ deviations, (cells.min(initial=np.inf), cells.max(initial=-np.inf))
    is_whole = all((some == np.rint(some)).all() for some in (cells[:, :100], cells))
    if isinstance(value, Matrix) or not (is_factor or _has_two_values(value)):
        return _Sums(None, *moments, is_whole)
    return _Sums(count_levels(labelled(value, limits.GROUPS)), *moments, is_whole)


def _has_two_values(value: Vector) -> bool:
    values = columns_in(value)[0]
    return isinstance(value, Logical) or all(len(pd.unique(some)) <= 2 for some in (values[:100], values))


def _merged(left: _Sums, right: _Sums) -> _Sums:
    counts = None if left.counts is None or right.counts is None else left.counts + right.counts
    rows, gap = left.rows + right.rows, right.mean - left.mean
    share = right.rows / max(rows, 1)
    squares = left.squares + right.squares + gap[0] ** 2 * left.rows * share
    ends = min(left.ends[0], right.ends[0]), max(left.ends[1], right.ends[1])
    return _Sums(counts, rows, left.mean + share * gap, squares, ends, left.is_whole and right.is_whole)


def _described(column: ColumnType, sums: _Sums, is_factor: bool) -> Predictor:
    counts = sums.counts or Counter()
    if column.kind == "a factor":
        levels = [level for level in column.levels if level in counts]
    elif is_factor or len(counts) <= 2:
        levels = sorted(counts, key=number_in) if column.kind == "numeric" else sorted(counts, key=collation_key)
    else:
        levels = []
    means = sums.mean.tolist()
    mean = None if column.kind in ("text", "a factor") else means if column.kind == "a matrix" else means[0]
    spread = [float(np.sqrt(sums.squares / max(sums.rows - 1, 1))), *map(float, sums.ends)] if sums.rows else None
    return Predictor(is_factor, levels, [counts[level] for level in levels], mean, spread, sums.is_whole)
