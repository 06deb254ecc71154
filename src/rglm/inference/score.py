"""Rao's score statistic."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.layout import Layout
from rglm.blocks.source import Source
from rglm.families.catalogue import gaussian
from rglm.fit import Fit
from rglm.rows import RowValues
from rglm.solver.control import glm_control
from rglm.solver.solution import Solution
from rglm.solver.solve import solve
from rglm.solver.totals import count, without_weightless


def score_statistic(
    rows: Source, layout: Layout, smaller: Callable[[Block], tuple[Array, Array]], columns: Array
) -> float:
    """How much the larger model's `columns` explain, given the `smaller` one's working weights and residuals."""

    def regression(block: Block) -> Block:
        weights, residuals = smaller(block)
        return without_weightless(
            replace(block.select(columns), y=residuals, weights=weights, offset=None, trials=None)
        )

    source, selected = rows.map(regression), layout.select(columns)
    totals = count(source)
    if not totals.rows:
        return 0.0
    centre = totals.mean if selected.centres is not None else 0.0
    total = source.reduce(lambda block: np.dot(block.prior_weights, (block.y - centre) ** 2))
    return float(total - solve(source, selected, gaussian(), totals, glm_control()).deviance)


def nested_score(fit: Fit, smaller: Solution, smaller_columns: Array, larger_columns: Array) -> float:
    family = fit.family

    def working_values(block: Block) -> tuple[Array, Array]:
        values = RowValues(family, smaller, block.select(smaller_columns))
        return values.weight, values.working_residual

    return score_statistic(fit.counted_rows, fit.design.layout, working_values, larger_columns)
