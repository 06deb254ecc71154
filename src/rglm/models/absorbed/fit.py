"""A model with absorbed effects, with its rows."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.blocks.block import Block
from rglm.blocks.layout import Layout
from rglm.data.table import Table
from rglm.loading import special
from rglm.model.coefficients import Coefficients
from rglm.model.fit import statistic
from rglm.model.protocols import RowScores, Scores
from rglm.model.rows import RowValues
from rglm.models.absorbed.model import AbsorbedGlmModel, AbsorbedLinearModel, AbsorbedModel, AbsorbedPoissonModel
from rglm.models.irls import ExponentialFamilyRows
from rglm.remembered import remembered
from rglm.rlang.blame import blaming
from rglm.rlang.state import needs_omitted_rows
from rglm.solver.absorbed.rank import rank_of
from rglm.solver.absorbed.solve import Estimate, solve_absorbed
from rglm.solver.control import as_control
from rglm.solver.solve import solve
from rglm.threads import numerics


class AbsorbedFit(ExponentialFamilyRows, Scores, AbsorbedModel):
    needs = "a model with absorbed effects and its rows"
    estimate: Estimate | None  # None if the formula absorbs nothing
    clusters: Any = None  # if they came as values, which a pickle leaves out

    @remembered
    def plain(self) -> Coefficients:
        """A known dispersion needs no rank, which for three factors is not cheap."""
        return self.plain_coefficients(0 if self.family.dispersion else self.df_residual)

    @statistic
    def rank_of_columns(self) -> int:
        return self.solution.covariance_root.shape[1] if self.estimate else self.solution.rank

    @statistic
    def rank_of_effects(self) -> int:
        with numerics():
            return rank_of(self.estimate.elimination.structure) if self.estimate else 0

    @remembered
    def row_values(self) -> Callable[[Block], RowValues]:
        if self.estimate is None:
            return partial(RowValues, self.family, self.solution)
        variance: Any = self.estimate.variance_of_eta
        return partial(RowValues, self.family, self.solution, variance_of_eta=variance)

    @property
    def has_cheap_leverages(self) -> bool:
        return not self.design.terms.absorbs

    @property
    def row_scores(self) -> Callable[[Block], RowScores]:
        return self.row_values

    @property
    def within(self) -> Callable[[Block], Block]:
        return self.estimate.within if self.estimate else super().within

    @statistic
    def log_likelihood(self) -> float:
        """As in fixest, Poisson's extends to responses that are not whole numbers, such as trade flows."""
        if self.family.family != "poisson":
            with numerics():
                return self._log_likelihood(self.solution.eta_at_limit, self.deviance)

        def saturated(block: Block) -> float:
            return float(
                block.prior_weights @ (special.xlogy(block.y, block.y) - block.y - special.gammaln(block.y + 1))
            )

        return self.observations.counted.reduce(saturated) - self.deviance / 2

    @statistic
    def null_deviance(self) -> float:
        """With only an intercept and the offset."""
        rows, family = self.observations, self.family
        if not self.design.recipe.offsets:
            mean = np.array([rows.totals.mean])
            return float(rows.counted.reduce(lambda block: block.prior_weights @ family.unit_deviance(block.y, mean)))
        source = rows.counted.map(lambda block: block.with_columns(np.ones((1, len(block))), np.zeros(1)))
        return solve(source, Layout(1, np.arange(1), (), np.zeros(1)), family, rows.totals, as_control(None)).deviance

    @statistic
    def deviance_of_effects(self) -> float:
        if self.estimate is None or not self.rank_of_columns:
            return self.deviance if self.estimate else math.nan
        source = self.source.map(lambda block: block.with_columns(np.zeros((0, len(block)))), keep=False)
        structure, totals = self.estimate.elimination.structure, self.observations.totals
        with numerics():
            found = solve_absorbed(source, Layout(0, np.arange(0)), structure, self.family, totals)
        return found.solution.deviance if isinstance(found, Estimate) else math.nan

    @statistic
    def squared_correlation(self) -> float:
        mean = self.observations.totals.mean

        def products(rows: RowValues) -> Array:
            values = np.array([np.ones(len(rows.block)), rows.block.y - mean, rows.mu - mean])
            values = np.where(rows.block.prior_weights > 0, values, 0)
            return values @ values.T

        sums = self.sum(products)
        spread = sums[1:, 1:] - np.outer(sums[0, 1:], sums[0, 1:]) / sums[0, 0]
        return float(spread[0, 1] ** 2 / (spread[0, 0] * spread[1, 1])) if spread.diagonal().min() > 0 else math.nan

    def again(self, formula: str, **arguments: Any) -> Any:
        if isinstance(data := arguments.get("data"), Table):  # its own rows
            if self.clusters is not None and "vcov" not in arguments:
                arguments = {"cluster": self.clusters} | arguments
            if data.omission and any(self.removed.values()) and self._may_remove_others(formula, arguments):
                with blaming(formula):
                    raise needs_omitted_rows()
        return super().again(formula, **arguments)

    def _may_remove_others(self, formula: str, arguments: dict[str, Any]) -> bool:
        own = {"family": self.family, **self.options, **self.design.recipe.arguments}
        is_changed = any(
            arguments.get(name, own.get(name)) is not own.get(name) for name in ("family", "fixef_rm", "weights")
        )
        return is_changed or formula != self.formula


class AbsorbedLinearFit(AbsorbedFit, AbsorbedLinearModel):
    pass


class AbsorbedPoissonFit(AbsorbedFit, AbsorbedPoissonModel):
    pass


class AbsorbedGlmFit(AbsorbedFit, AbsorbedGlmModel):
    pass
