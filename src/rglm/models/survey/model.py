"""A survey-weighted GLM without its rows, and how R prints it."""

from __future__ import annotations

import math
from collections.abc import Sequence

from rglm.errors import RglmWarning
from rglm.model.model import Conventions
from rglm.models.glm.model import GlmModel, GlmSummary, brief_glm
from rglm.printing.numbers import format_number
from rglm.report.summary import Parts, brief, summarise


class SurveyModel(GlmModel):
    name = "svyglm"
    conventions = Conventions(nested_tests=(), is_design_based=True)

    design_heading: str
    design_call: str
    design_df: int
    misfit: float  # minus twice the weighted log-likelihood, up to a constant
    effective_parameters: float

    @property
    def df_residual(self) -> int:
        return self.design_df + 1 - self.coefficients.rank

    @property
    def parameters(self) -> float:
        return self.effective_parameters

    def criterion(self, k: float) -> float:
        """Lumley and Scott (2015), "AIC and BIC for modeling with complex survey data"."""
        return self.misfit + k * self.effective_parameters

    @property
    def call(self) -> str:
        """The weights are the design's, and no argument."""
        offset, subset = self.design.recipe.arguments.get("offset"), self.options.get("subset")
        arguments = {"formula": self.formula, **self.shown_options, "subset": subset, "offset": offset and offset.text}
        shown = (f"{name} = {'...' if text == '`(offset)`' else text}" for name, text in arguments.items() if text)
        return f"{self.name}({', '.join(shown)})"

    @property
    def cautions(self) -> Sequence[tuple[str, type[RglmWarning]]]:
        text = (
            f"The design has {self.design_df} degrees of freedom in these rows, too few for {self.coefficients.rank} "
            "coefficients, so there are no t tests and the standard errors are not reliable. Use fewer terms."
        )
        return [(text, RglmWarning)] * (self.df_residual < 1)


class SurveySummary(GlmSummary):
    """R's `summary.svyglm`."""

    _model: SurveyModel

    def _residual_parts(self) -> Parts:
        return []

    def _coefficient_parts(self) -> Parts:
        return [f"Survey design:\n{self._model.design_call}\n", *super()._coefficient_parts()]

    def _closing_parts(self) -> Parts:
        dispersion = format_number(self.dispersion, missing="NaN")
        return [
            f"\n(Dispersion parameter for {self.family.family} family taken to be {dispersion})\n",
            f"Number of Fisher Scoring iterations: {self.iter}\n",
        ]


summarise.register(SurveyModel, SurveySummary)


@brief.register
def _brief(model: SurveyModel, as_table: bool) -> Parts:
    return [f"{model.design_heading}\n{model.design_call}", *brief_glm(model, as_table, aic=math.nan)]
