"""Values at which to set a model's columns."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from rglm.arrays import Array
from rglm.data.columns import from_python, is_scalar, to_pandas
from rglm.data.table import Table
from rglm.errors import ArgumentError, DataError, LimitError, listing, quietly, suggestion
from rglm.model.model import Model
from rglm.model.predictors import OFFSET
from rglm.rlang.blame import blaming
from rglm.rlang.syntax import Name, Node, names_in
from rglm.rlang.values import Factor, Matrix, Vector, columns_in, labels_of, missing_in, taken, text_of

Column = Vector | Matrix
MOST_GRID_ROWS = 1_000_000
_NO_COLUMNS = pd.DataFrame()


def names_given(given: Any, argument: str) -> list[str]:
    names = (
        [] if given is None else [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    )
    if not all(isinstance(name, str) for name in names) or len(set(names)) < len(names):
        raise ArgumentError(f"{argument} must name one column or several different ones, but it is {given!r}.")
    return names


def check_used(model: Model, names: Iterable[str]) -> None:
    known = [name for name in model.predictors if name != OFFSET]
    for name in names:
        if name not in known:
            raise ArgumentError(f"The model does not use a column '{name}'. {suggestion(name, known)}")
        if model.design.type_of(name).kind == "a matrix":
            raise ArgumentError(f"'{name}' is a matrix, which has no single value to vary. Fit its columns one by one.")


def in_terms(model: Model) -> list[str]:
    """The columns in some term, and not only in an offset."""
    terms = model.design.terms
    return [name for name in terms.names_used(terms.used) if name in model.predictors]


def transformed_columns(model: Model) -> dict[str, Node]:
    """The numeric variables that are functions of one column, by their text."""
    pairs = zip(model.design.terms.variables, model.design.variables, strict=True)
    numeric = (node for node, each in pairs if each and not each.contrast and len(each.suffixes) == 1)
    return {node.text: node for node in numeric if not isinstance(node, Name) and len(_columns_in(model, node)) == 1}


def column_of(model: Model, text: str) -> str:
    """`x` for the variable `log(x)`. Any other text is taken to be a column's name."""
    node = None if text in model.predictors else transformed_columns(model).get(text)
    return text if node is None else _columns_in(model, node)[0]


def _columns_in(model: Model, node: Node) -> list[str]:
    return [name for name in dict.fromkeys(names_in(node)) if name in model.predictors]


def as_column(model: Model, name: str, values: Any) -> Column:
    """The user's values, with the type that the column had in the fit."""
    with blaming(name):
        column = model.design.type_of(name).conform(from_python([values] if is_scalar(values) else values))
    if not len(column) or missing_in(column).any():
        raise ArgumentError(f"The values for '{name}' are {values!r}. Give at least one, and none that is missing.")
    return column


def given_columns(model: Model, at: Mapping[str, Any] | None, argument: str = "at") -> dict[str, Column]:
    if not isinstance(at, Mapping | None):
        raise ArgumentError(f"at must give values by column, as in at={{'age': [40, 60]}}, but it is {at!r}.")
    check_used(model, at or ())
    columns = {}
    for name, values in (at or {}).items():
        try:
            columns[name] = as_column(model, name, values)
        except DataError as error:
            kind = model.design.type_of(name).kind
            raise ArgumentError(
                f"{argument} gives '{name}' {reprlib.repr(values)}, but it was {kind} in the fit."
            ) from error
        _check_defined(model, name, columns[name], argument)
    return columns


def _check_defined(model: Model, name: str, column: Column, argument: str) -> None:
    """Each variable that is made of this column alone must be able to take its values."""
    design = model.design

    def takes(place: int, values: Column) -> bool:
        try:
            with quietly():
                _, frame = design.variables_in(rows_at(len(values), {name: values}), [place])
        except DataError:
            return False
        return len(frame.rows) == len(values)

    for place in design.terms.used:
        node, variable = design.terms.variables[place], design.variables[place]
        if not variable or _columns_in(model, node) != [name] or takes(place, column):
            continue
        for value in (taken(column, np.array([row])) for row in range(len(column))):
            if not takes(place, value):
                reason = (
                    f"is at no level of '{node.text}' in the fit. Its levels are {listing(variable.suffixes)}"
                    if variable.contrast
                    else f"leaves '{node.text}' with no finite value. Choose another"
                )
                raise ArgumentError(f"{argument} gives '{name}' the value '{labels_of(value)[0]}', which {reason}.")


def distinct_in_order(column: Column) -> Column:
    """As marginaleffects has them: a factor by its levels, and text with capitals first."""
    if isinstance(column, Factor):
        keys = np.array(labels_of(column)) if column.is_text else column.codes
    else:
        keys = columns_in(column)[0]
    return taken(column, np.unique(keys, return_index=True)[1])


def with_labels(model: Model, name: str, labels: Iterable[str]) -> Column:
    return model.design.type_of(name).conform(text_of(list(labels)))


def levels_of(model: Model, name: str) -> Column:
    return with_labels(model, name, model.predictors[name].levels)


def commonest(model: Model, name: str) -> Column:
    return taken(levels_of(model, name), np.argmax([model.predictors[name].counts], axis=1))


def mean_of(model: Model, name: str) -> Column:
    mean, kind = np.array([model.predictors[name].mean], float), model.design.type_of(name)
    return Matrix(mean.T, kind.levels) if kind.kind == "a matrix" else kind.conform(mean)


def crossed(sizes: Iterable[int]) -> list[Array]:
    """Each one's place in every combination. The first varies fastest, as in R."""
    shape = list(sizes)
    if (count := math.prod(shape)) > MOST_GRID_ROWS:
        raise LimitError(f"The grid has {count:,} rows, and the limit is {MOST_GRID_ROWS:,}. Use fewer values.")
    return list(np.unravel_index(np.arange(count), shape, order="F")) if shape else []


def every_combination(columns: Mapping[str, Column]) -> dict[str, Column]:
    places = crossed(map(len, columns.values()))
    return {name: taken(column, own) for (name, column), own in zip(columns.items(), places, strict=True)}


def beside(labels: pd.DataFrame, numbers: Mapping[str, Any]) -> pd.DataFrame:
    """A label that has the name of one of the numbers gets a dot."""
    columns = {name + "." * (name in numbers): column.array for name, column in labels.items()}
    return pd.DataFrame({**columns, **numbers})


def rows_at(count: int, columns: dict[str, Column]) -> Table:
    return Table(_NO_COLUMNS, pd.RangeIndex(count), columns)


def shown(column: Column) -> pd.Series:
    """For a table of results, in which labels keep the order that they have here."""
    if isinstance(column, Factor):
        labels = to_pandas(column).astype(object)
        return labels.astype(pd.CategoricalDtype(labels.dropna().unique()))
    return pd.Series(list(column.columns.T)) if isinstance(column, Matrix) else to_pandas(column)
