"""The model frame: every variable evaluated on all rows, and then which rows are kept."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array, least
from rglm.data.table import Table
from rglm.design.interpreter import MANY_ROWS, Scope
from rglm.design.recipe import Recipe
from rglm.errors import DataError
from rglm.rlang.syntax import Literal, Name, Node, names_in
from rglm.rlang.values import Deferred, Factor, Logical, Matrix, Vector, columns_in, labels_of, missing_in, taken
from rglm.threads import in_batches

_SMALLEST, _LARGEST = 1e-100, 1e100  # sums of squares must stay within floating point


@dataclass(frozen=True, eq=False)
class Rows:
    """Positions in the table of the rows `kept` in the model, and of those `shown` in results. None means all."""

    table: Table
    kept: Array | None = None
    shown: Array | None = None

    def __len__(self) -> int:
        return len(self.table) if self.kept is None else len(self.kept)

    def of(self, values: Array) -> Array:
        return values if self.kept is None else values[..., self.kept]

    def of_variable(self, value: Any) -> Any:
        """The same for a vector or a matrix of any type."""
        return value if self.kept is None else taken(value, self.kept)

    def without(self, dropped: Array) -> Rows:
        """They are still shown."""
        return (
            Rows(self.table, self.of(np.arange(len(dropped)))[~self.of(dropped)], self.shown) if dropped.any() else self
        )

    def label(self, kept_row: int) -> str:
        """How to point the user to one of the kept rows."""
        return f"row {self.table.index[kept_row if self.kept is None else self.kept[kept_row]]}"

    def index(self, padded: bool = True) -> pd.Index:
        positions = self.shown if padded else self.kept
        return self.table.index if positions is None else self.table.index[positions]

    def pad(self, values: Array) -> Array:
        """Values for the kept rows, with NaN for rows that are shown but missing."""
        if self.shown is self.kept:
            return values
        padded = np.full((*values.shape[:-1], len(self.table)), np.nan)
        padded[..., self.kept] = values
        return padded if self.shown is None else padded[..., self.shown]


@dataclass(frozen=True, eq=False)
class ModelFrame:
    values: dict[str, Vector | Matrix]
    rows: Rows
    incomplete: int = 0
    missing_in: Counter[str] = field(default_factory=Counter)
    made_missing: Counter[str] = field(default_factory=Counter)  # by a function, as log does to a negative number
    undefined: tuple[str, ...] = ()  # a sentence for each term that has no value in a new row that is not missing
    squares: dict[str, float] = field(default_factory=dict)  # the sum for each complete column of doubles

    @property
    def counts(self) -> tuple[int, int, int, Counter[str], Counter[str]]:
        return len(self.rows.table), len(self.rows), self.incomplete, self.missing_in, self.made_missing


def model_frame(recipe: Recipe, scope: Scope, nodes: Sequence[Node]) -> ModelFrame:
    """Transforms see every row, as in R, even those that are then dropped."""
    evaluated = dict(zip((node.text for node in nodes), scope.variables(nodes), strict=True))
    values = {text: value.x if isinstance(value, Deferred) else value for text, value in evaluated.items()}
    table, is_new = scope.table, scope.state.rows == "new"
    subset = None if is_new else recipe.arguments.get("subset")
    chosen = None if subset is None else _chosen(values[subset.text], recipe.label(subset))
    sums = dict(zip(values, in_batches(_squares, list(values.values()), len(table) >= MANY_ROWS), strict=True))
    doubtful = {text for text, total in sums.items() if total is not None and not _SMALLEST**2 < total < _LARGEST**2}
    columns = (node for node in nodes if isinstance(node, Name) and node.text not in doubtful)
    squares = {n.key: total for n in columns if (total := sums[n.text]) and _is_doubles(values[n.text])}
    omission = None if is_new else table.omission
    if chosen is None and not doubtful and not omission:
        return ModelFrame(evaluated, Rows(table), squares=squares)

    wanted = omission.is_kept if omission else np.ones(len(table), bool) if chosen is None else chosen
    kept, gaps, made = wanted.copy(), Counter[str](omission.gaps if omission else ()), Counter[str]()
    suspects = list({node.text: node for node in nodes if node.text in doubtful}.values())
    weightless, undefined = None if is_new else weightless_rows(recipe, values), []
    for node in suspects:
        value, label = values[node.text], recipe.label(node)
        missing = missing_in(value) & wanted
        if not missing.any():
            continue
        gaps[label] = int(np.count_nonzero(missing))
        kept &= ~missing
        if is_new:
            undefined += _undefined(node, missing, scope)
        elif recipe.na_action == "fail":
            raise DataError(
                f"'{label}' has {gaps[label]} missing values, the first in row "
                f"{table.index[missing.argmax()]}, and na_action is 'fail'. Fill them in, or use 'omit'."
            )
        elif not _may_be_missing(node, value):
            counted = missing if weightless is None else missing & ~weightless
            made[label] = int(np.count_nonzero(_made_missing(node, counted, scope)))
    incomplete = int(np.count_nonzero(wanted) - np.count_nonzero(kept)) + (omission.incomplete if omission else 0)
    offsets = {n.text for n in recipe.offsets} - {n.text for n in nodes if n not in recipe.offsets}
    for node in suspects:
        if isinstance(value := values[node.text], Factor):
            continue
        cells = columns_in(value)
        if node.text in offsets:  # with no exposure, a row that is only predicted has a mean of zero
            cells = np.where((cells == -np.inf) & (is_new if weightless is None else weightless), 0, cells)
        if weightless is not None:  # such a row counts as absent, but an infinity times its weight would spoil the sums
            kept &= ~(weightless & (np.abs(cells, dtype=float) > _LARGEST).any(axis=0))
        _refuse_extreme(recipe.label(node), cells, kept, scope)
    shown, positions = omission.is_shown if omission else wanted, _positions(kept)
    pads = (is_new or recipe.na_action == "exclude") and not np.array_equal(kept, shown)
    rows = Rows(table, positions, _positions(shown) if pads else positions)
    return ModelFrame(evaluated, rows, incomplete, gaps, +made, tuple(undefined), squares)


def _is_doubles(value: Vector | Matrix) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == float


def _positions(chosen: Array) -> Array | None:
    return None if chosen.all() else np.flatnonzero(chosen)


def weightless_rows(recipe: Recipe, values: dict[str, Vector | Matrix]) -> Array | None:
    """The rows with a weight of zero or no trials, if there are any."""
    nodes = recipe.arguments.get("weights"), recipe.terms.response
    weights, counts = (values.get(node.text) if node else None for node in nodes)
    found = [] if weights is None or isinstance(weights, Factor) else [columns_in(weights)[0] == 0]
    if isinstance(counts, Matrix) and len(counts.names) == 2:
        found.append(~counts.columns.any(axis=0))
    return np.any(found, axis=0) if any(rows.any() for rows in found) else None


def _chosen(subset: Vector | Matrix, label: str) -> Array:
    """As in R, a row for which the condition is missing is chosen, and then dropped as incomplete."""
    if not isinstance(subset, Logical):
        raise DataError(
            f"The subset '{label}' must be True or False for each row. Row numbers are refused, because R counts "
            "them from 1 and Python from 0: write a condition, or take the rows from the data first."
        )
    return subset.truth != 0


def _squares(value: Vector | Matrix) -> float | None:
    """One sum of squares shows that a column has no missing, infinite or unworkable value. None needs no showing."""
    if isinstance(value, Factor):
        return math.nan if least(value.codes) < 0 else None
    columns = columns_in(value)
    flat = columns[0] if len(columns) == 1 else columns.ravel("K")
    return float(flat.dot(flat)) if flat.dtype.kind == "f" else None


def _may_be_missing(node: Node, value: Vector | Matrix) -> bool:
    """In a fit, as in R, these drop rows on purpose."""
    is_deliberate = any(isinstance(part, Literal) and part.text.startswith("N") for part in node.walk())
    return isinstance(node, Name) or isinstance(value, Factor | Logical) or is_deliberate


def _made_missing(node: Node, missing: Array, scope: Scope) -> Array:
    for name in names_in(node):
        if name in scope.columns:
            missing = missing & ~missing_in(scope.columns[name])
    return missing


def _undefined(node: Node, missing: Array, scope: Scope) -> list[str]:
    rows = np.flatnonzero(_made_missing(node, missing, scope))
    if not len(rows):
        return []
    cells = {name: taken(scope.columns[name], rows[:1]) for name in names_in(node) if name in scope.columns}
    parts = {name: cell.columns[:, 0] if isinstance(cell, Matrix) else cell for name, cell in cells.items()}
    inputs = " and ".join(f"{name} is {', '.join(labels_of(part))}" for name, part in parts.items())
    others = f", nor in {len(rows) - 1} more" * (len(rows) > 1)
    return [
        f"'{node.text}' is not defined in row {scope.table.index[rows[0]]} of the new data, where {inputs}{others}. "
        "Such rows have no prediction: correct or drop them, or fit a term that covers their values."
    ]


def _refuse_extreme(label: str, columns: Array, kept: Array, scope: Scope) -> None:
    if not kept.any():
        return
    for column in columns:
        row = int(np.argmax(np.where(kept, np.abs(column), -1)))
        largest, place = float(column[row]), f"row {scope.table.index[row]}"
        if math.isinf(largest):
            raise DataError(
                f"'{label}' is infinite ({largest}) in {place}. Correct that value, or leave out such rows "
                + ("from the new data." if scope.state.rows == "new" else "with `subset`.")
                + " The log of 0 is -inf." * ("log" in label)
            )
        if abs(largest) > _LARGEST or (0 < abs(largest) < _SMALLEST and scope.state.rows == "all"):
            raise DataError(f"'{label}' reaches {largest:g}, in {place}, which is too extreme to square. Rescale it.")
