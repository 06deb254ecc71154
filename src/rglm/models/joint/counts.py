"""Zero-inflated and hurdle models, and how pscl shows them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pandas as pd

from rglm.errors import BoundaryWarning, RglmWarning
from rglm.families.vector.zeros import COUNT, ZERO
from rglm.model.fit import statistic
from rglm.models.joint.fit import JointFit
from rglm.models.joint.model import CONSTANT, JointModel
from rglm.models.joint.summary import JointSummary
from rglm.models.residual_lines import QUARTILES
from rglm.models.verbs import Fitted
from rglm.printing.layout import LEGEND, Cells, named_vector, test_cells
from rglm.printing.numbers import format_number, format_numbers
from rglm.report.summary import DIGITS, Parts, brief, missing_rows_line, summarise

CENSORED = {"poisson": "cloglog", "geometric": "logit"}  # the same as a binomial hurdle with this link
_NOTHING = 1e-6  # an expected number of excess zeros


class CountModel(JointModel):
    conventions = replace(JointModel.conventions, residuals="pearson", has_t_tests=True, partial_test="Chisq")
    headings: ClassVar[tuple[str, str]]
    residual_quartiles: list[float] | None

    @property
    def log_theta(self) -> float:
        """Of the negative binomial, if that is the count's distribution."""
        return float(self.coefficients.values[-1]) if self.family.dist == "negbin" else math.nan

    @property
    def shown_options(self) -> dict[str, str]:
        usual = ("poisson", "binomial", "logit")
        return {
            name: f'"{value}"'
            for name, value in self.options.items()
            if value not in usual or (name, value) == ("zero_dist", "poisson")
        }

    @property
    def limiting_distribution(self) -> str | None:
        return self.distribution.replace("negbin", "poisson") if self.family.dist == "negbin" else None

    def heading(self, part: int) -> str:
        zero = self.options.get("zero_dist", "binomial")
        binary = f"censored {zero} with log" if zero in CENSORED else f"binomial with {self.family.zero_link}"
        return self.headings[part].format(binary if part else f"{self.family.dist} with log")

    @property
    def _boundaries(self) -> dict[str, np.ndarray]:
        """What to say of each, and the coefficients that it sends to infinity."""
        is_shape, is_count = self.assign == CONSTANT, self.coefficients.names.str.startswith("count_")
        said = {}
        if self.log_theta == math.inf:
            said["theta is infinite: the counts are no more spread than a Poisson's. Use dist='poisson'."] = is_shape
        if self.log_theta == -math.inf:
            text = "theta is 0: the positive counts are more spread than any negative binomial's, so the count part "
            said[text + "has no finite intercept. Its slopes and the predictions hold."] = is_shape | (
                is_count & (self.assign < 0)
            )
        return said

    @property
    def explained_divergence(self) -> str:
        said = self._boundaries
        is_explained = np.any([~self.coefficients.diverging, *said.values()], axis=0)
        return " ".join(said) if is_explained.all() else ""

    @property
    def cautions(self) -> Sequence[tuple[str, type[RglmWarning]]]:
        return [] if self.explained_divergence else [(text, BoundaryWarning) for text in self._boundaries]


class InflatedModel(CountModel):
    name = "zeroinfl"
    headings = "Count model coefficients ({} link):", "Zero-inflation model coefficients ({} link):"
    conventions = replace(
        CountModel.conventions,
        remedy_for_separation="In the zero part, that can mean that some rows have no excess zeros. Use fewer terms",
    )
    excess_zeros: float  # the number expected

    @property
    def _boundaries(self) -> dict[str, np.ndarray]:
        if not (self.coefficients.is_separated and self.excess_zeros < _NOTHING):
            return super()._boundaries
        text = "The probability of an excess zero goes to 0, so the zero part has no finite estimates: the count part "
        text += f"explains all the zeros. Use {'glm' if self.family.dist == 'poisson' else 'glm_nb'}."
        return {text: self.coefficients.names.str.startswith("zero_")} | super()._boundaries


class HurdleModel(CountModel):
    name = "hurdle"
    headings = "Count model coefficients (truncated {} link):", "Zero hurdle model coefficients ({} link):"


class CountFit(JointFit, CountModel):
    @statistic
    def residual_quartiles(self) -> list[float] | None:
        if self.source.is_lazy:
            return None
        residuals = self.residuals("pearson", padded=False).to_numpy()
        is_counted = self.in_memory("").collect(lambda block: block.prior_weights) > 0
        return np.quantile(residuals[is_counted], np.linspace(0, 1, 5)).tolist()


class InflatedFit(CountFit, InflatedModel):
    @statistic
    def excess_zeros(self) -> float:
        coefficients, zero = self.coefficients, self.measures["zero"]
        return float(self.observations.counted.reduce(lambda b: zero.values(coefficients.etas(b, False)).sum()))


class HurdleFit(CountFit, HurdleModel):
    pass


def _theta_line(model: CountModel, label: str) -> list[str]:
    theta = format_number(round(math.exp(model.log_theta), 4))
    return [f"{label} = {theta}{' ' * (label == 'Theta')}"] * (model.family.dist == "negbin")


class CountSummary(JointSummary):
    """R's `summary.zeroinfl` and `summary.hurdle`."""

    _model: CountModel

    @property
    def coefficients(self) -> dict[str, pd.DataFrame]:
        """The tables of the `"count"` and the `"zero"` part."""
        table, sections = self._table, self._model.sections
        count, zero = (table.iloc[each.places].set_axis(each.design.names) for each in sections)
        return {"count": pd.concat([count, table.iloc[self._coefficients.listed :]]), "zero": zero}

    coef = coefficients

    def _body(self) -> Sequence[str | Cells]:
        model, parts = self._model, list[str | Cells]([f"\nCall:\n{self.call}\n"])
        is_inflated = isinstance(model, InflatedModel)
        if self._shows_residuals and (quartiles := model.residual_quartiles):
            lines = named_vector(QUARTILES, format_numbers(quartiles, DIGITS), wraps=False, gap=1)
            parts.append("\n".join(["Pearson residuals:", *lines, ""]))
        count, zero = (replace(test_cells(each, DIGITS), has_legend=False) for each in self.coefficients.values())
        parts += [model.heading(COUNT), count, "\n" * is_inflated + model.heading(ZERO), zero]
        parts += [f"---\n{LEGEND} "] * bool(count.stars or zero.stars)
        closing = [
            "",
            *_theta_line(model, "Theta" if is_inflated else "Theta: count"),
            f"Number of iterations in Newton optimization: {model.iterations} ",
            f"Log-likelihood: {model.log_likelihood:.4g} on {model.rank} Df",
            *missing_rows_line(model),
        ]
        return [*parts, *self._note_parts(), "\n".join(closing)]


summarise.register(CountModel, CountSummary)


@brief.register
def _brief(model: CountModel, as_table: bool) -> Parts:
    def shown(part: int) -> list[str]:
        section = model.sections[part]
        cells = format_numbers(model.coefficients.values[section.places], DIGITS)
        return [model.heading(part), *(named_vector(list(section.design.names), cells) if cells else ())]

    return ["\n".join([f"\nCall:\n{model.call}\n", *shown(COUNT), *_theta_line(model, "Theta"), "", *shown(ZERO), ""])]


class ZeroHeavy(Fitted[CountSummary]):
    """A fitted zero-inflated or hurdle model."""

    _model: CountModel

    @property
    def theta(self) -> float | None:
        """The shape of a negative binomial count."""
        return math.exp(self._model.log_theta) if self._model.family.dist == "negbin" else None

    @property
    def SE_logtheta(self) -> float | None:
        """The standard error of its log."""
        return None if self.theta is None else float(self._model.coefficients.each.errors[-1])
