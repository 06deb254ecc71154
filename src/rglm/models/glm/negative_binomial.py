"""`glm_nb`: a GLM whose negative binomial shape is estimated too."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rglm.arguments import public, refuse_idle
from rglm.arrays import Array
from rglm.errors import ArgumentError, BoundaryWarning, RglmWarning, check_number, warn
from rglm.families.catalogue import estimated_negative_binomial, poisson
from rglm.families.links import Link
from rglm.inference.anova import comparison_table, falls, sequential_table
from rglm.inference.results import AnovaTable, PlainAnovaTable, chi_squared_p
from rglm.model.cautions import announced
from rglm.model.observations import Observations, observe
from rglm.model.protocols import Refitting
from rglm.models.estimated_shape import EstimatedShape
from rglm.models.glm.fitting import glm, starting_beta
from rglm.models.glm.model import GlmModel, GlmSummary
from rglm.models.glm.result import GLM
from rglm.models.irls import MaximumLikelihoodFit
from rglm.printing.numbers import format_number
from rglm.progress import progress
from rglm.report.summary import Parts, summarise
from rglm.solver.control import Control, as_control
from rglm.solver.overdispersion import solve_negative_binomial
from rglm.threads import numerics


class NegativeBinomialModel(EstimatedShape, GlmModel):
    name = method = "glm.nb"
    theta: float
    theta_error: float

    @property
    def shown_options(self) -> dict[str, str]:
        return {"link": self.family.link.name}

    @property
    def cautions(self) -> Sequence[tuple[str, type[RglmWarning]]]:
        text = "The counts show no overdispersion, so theta is unbounded and this is the Poisson limit of the model."
        return [(text, BoundaryWarning)] * (self.theta == math.inf)

    def selection_criterion(self, k: float, scale: float = 0) -> float:
        """R's counts no theta."""
        return super().selection_criterion(k, scale) - 2

    def again(self, formula: str, **arguments: Any) -> Any:
        if "family" in arguments:
            return glm(formula, **{**self.options, **arguments})
        return self.fitter(formula, **{"link": self.family.link, **self.options, **arguments})


class NegativeBinomialFit(MaximumLikelihoodFit, NegativeBinomialModel):
    def refit(self, observations: Observations, start: Array | None = None) -> NegativeBinomialFit:
        control = replace(as_control(self.options["control"]), trace=False)
        return _fitted(observations, self.family.link, control, start, None)


def _fitted(
    rows: Observations, link: str | Link, control: Control, start: Array | None, init_theta: float | None
) -> NegativeBinomialFit:
    source, layout = rows.started_at(start), rows.design.layout
    solution, theta, error = solve_negative_binomial(source, layout, poisson(link), rows.totals, control, init_theta)
    family, options = estimated_negative_binomial(theta, link), {"control": vars(control)}
    return NegativeBinomialFit(rows, family, solution, glm_nb, options, theta=theta, theta_error=error)


@public
def glm_nb(
    formula: str,
    data: Any = None,
    *,
    weights: Any = None,
    subset: Any = None,
    offset: Any = None,
    na_action: str = "omit",
    start: Any = None,
    contrasts: Mapping[str, Any] | None = None,
    control: Control | Mapping[str, Any] | None = None,
    init_theta: float | None = None,
    link: str | Link = "log",
    epsilon: float | None = None,
    maxit: int | None = None,
    trace: bool | None = None,
    env: Mapping[str, Any] | None = None,
) -> GLM:
    """Fit a negative binomial model and its shape. In R: `MASS::glm.nb`.

    Args:
        formula: R's formula. The arguments that are not listed are those of `glm`.
        data: The counts and their predictors.
        init_theta: The shape to start from.
        link: `"log"`, `"sqrt"`, `"identity"` or a `Link`.

    Returns:
        The fit, with `theta` and `SE_theta`. Without overdispersion `theta` is infinite, and the fit is Poisson's.

    Examples:
        >>> round(glm_nb("ftv ~ age", births).theta, 2)
        2.2
    """
    limit, control = poisson(link), as_control(control, epsilon=epsilon, maxit=maxit, trace=trace)
    if init_theta is not None:
        check_number("init_theta", init_theta, 1e-8, 1e300)
    with numerics(), progress("glm_nb"):
        rows = observe(formula, data, limit, weights, subset, offset, env, na_action=na_action, contrasts=contrasts)
        return GLM(announced(_fitted(rows, link, control, starting_beta(rows, start), init_theta)))


class NegativeBinomialSummary(GlmSummary):
    _model: NegativeBinomialModel

    def _closing_parts(self) -> Parts:
        """Theta and its error get enough decimals for three digits of the error."""
        model, error = self._model, self._model.theta_error
        decimals = max(2 - math.floor(math.log10(error)), 0) if error > 0 else 0
        theta, shown = (f"{v:.{decimals}f}" if math.isfinite(v) else format_number(v) for v in (model.theta, error))
        twice = format_number(round(2 * model.log_likelihood, 3))
        if len(twice.partition(".")[2]) < decimals:
            twice = f"{round(2 * model.log_likelihood, 3):.{decimals}f}"
        lines = f"\n              Theta:  {theta} \n          Std. Err.:  {shown} \n\n 2 x log-likelihood:  {twice} "
        return [*super()._closing_parts(), lines]


summarise.register(NegativeBinomialModel, NegativeBinomialSummary)


@sequential_table.register
def _at_fixed_theta(fit: NegativeBinomialFit, test: str, dispersion: float | None) -> AnovaTable:
    warn("These tests hold theta at its estimate for the whole model. To estimate it for each, compare fits.")
    return sequential_table.dispatch(Refitting)(fit, test, dispersion)


@comparison_table.register
def _by_likelihood(
    first: NegativeBinomialFit, fits: Sequence[NegativeBinomialFit], test: str, dispersion: float | None
) -> AnovaTable:
    """Each fit has its own theta, so it is their likelihoods that are compared, from the smallest model up."""
    refuse_idle("where each fit has its own theta", dispersion=dispersion is not None)
    if test != "Chisq":
        raise ArgumentError("Fits from glm_nb are compared only by their likelihood ratio. Use test='Chisq'.")
    fits = sorted(fits, key=lambda fit: -fit.df_residual)
    residual_df, twice = np.array([fit.df_residual for fit in fits]), np.array([2 * fit.log_likelihood for fit in fits])
    df, statistics = falls(residual_df), -falls(twice)
    table = {
        "Model": [fit.design.terms.formula.right.text for fit in fits],
        "theta": [fit.theta for fit in fits],
        "Resid. df": residual_df,
        "   2 x log-lik.": twice,
        "Test": ["", *(f"{number} vs {number + 1}" for number in range(1, len(fits)))],
        "   df": df,
        "LR stat.": statistics,
        "Pr(Chi)": chi_squared_p(np.maximum(statistics, 0), df),
    }
    heading = f"Likelihood ratio tests of Negative Binomial Models\n\nResponse: {first.design.terms.response_text}"
    index = [str(number) for number in range(1, len(fits) + 1)]
    return PlainAnovaTable(table, index, heading, models=[fit.formula for fit in fits])
