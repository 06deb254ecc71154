"""The model frame and the model matrix."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

import pandas as pd

from rglm.arguments import public, refuse_idle
from rglm.blocks.block import Block
from rglm.data.columns import to_pandas
from rglm.design.design import Design
from rglm.errors import DataWarning, warn
from rglm.model.fit import Fit
from rglm.model.observations import names_in_reach
from rglm.model.result import Result, fit_of, is_fit, model_of
from rglm.rlang.syntax import Name
from rglm.rlang.times import counted
from rglm.rlang.values import Matrix, vector
from rglm.sources.memory import MemorySource
from rglm.sources.opening import matrix_of, open_data, open_new, per_row


@public
def model_matrix(
    model: Result | str,
    data: Any = None,
    contrasts: Mapping[str, Any] | None = None,
    *,
    env: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """The design matrix. In R: `model.matrix`.

    Args:
        model: A fitted model, or a formula.
        data: The rows. Given new ones, a fit replays its levels, knots and centres.
        contrasts: For a formula, as in `glm`.
        env: For a formula, the names that it may use in place of the caller's.

    Returns:
        The matrix with R's column names, indexed by the rows kept.

    Examples:
        >>> model_matrix(fit, {"lwt": 100, "race": 3, "smoke": 1}).to_numpy().tolist()
        [[1.0, 100.0, 0.0, 1.0, 1.0]]
    """
    if not is_fit(model):
        design, source = open_data(cast(str, model), data, None, names_in_reach(env), {}, contrasts=contrasts)
        for message in design.warnings:
            warn(message, DataWarning)
        return matrix_of(design, source)
    refuse_idle("on a fit, which keeps its own. Use update()", contrasts=contrasts is not None, env=env is not None)
    design = model_of(model).design
    if data is None:
        return matrix_of(design, fit_of(model, "model_matrix", Fit, "model_matrix(fit, newdata)").source)
    without_offsets = replace(design.recipe, arguments={}, terms=replace(design.terms, offsets=()))
    uncentred = replace(design, recipe=without_offsets, layout=design.plan.layout)
    return per_row(open_new(uncentred, data), Block.matrix, list(design.names))


@public
def model_frame(fit: Result) -> pd.DataFrame:
    """The model's variables in the rows that it used. In R: `model.frame`, or `fit$model`.

    Args:
        fit: A fitted model.

    Returns:
        A column for each variable, and several for a matrix such as `poly(x, 2)`.

    Examples:
        >>> list(model_frame(fit).columns)
        ['low', 'lwt', 'factor(race)', 'smoke']
    """
    with_rows = fit_of(fit, "The model frame", Fit)
    design = with_rows.design

    def of_part(part: MemorySource) -> pd.DataFrame:
        frame = variables_of(design, part)
        return frame if part.rows.kept is None else frame.iloc[part.rows.kept]

    return with_rows.source.tabulate(of_part)


def variables_of(design: Design, part: MemorySource) -> pd.DataFrame:
    """In all the rows of the data."""
    recipe, table = design.recipe, part.rows.table
    labels = {
        node.key if isinstance(node, Name) else node.text: node
        for node in recipe.terms.evaluated
        if design.finds(node, table)
    }
    labels |= {f"({name})": node for name, node in recipe.arguments.items() if name != "subset"}
    plain = {label for label in labels if label in table.names and table.matrix(label) is None}
    computed = {label: node for label, node in labels.items() if label not in plain}
    values = dict(zip(computed, design.scope(table, "all").variables(computed.values()), strict=True))
    originals, columns = table.to_pandas(plain).rename(columns=str), {}
    for label in labels:
        if label in plain:
            columns[label] = originals[label].array
        elif isinstance(value := values[label], Matrix):
            columns |= {
                label + name * (len(value.names) > 1): c for name, c in zip(value.names, value.columns, strict=True)
            }
        else:
            columns[label] = to_pandas(vector(counted(value))).array
    return pd.DataFrame(columns, table.index, copy=True)
