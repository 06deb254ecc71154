"""What users hold: R's fields, and every function that takes a fit first as a method."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from formulaic import ModelSpec

from rglm.errors import ArgumentError
from rglm.families.family import Family
from rglm.inference import (
    additions,
    anova,
    covariance,
    fields,
    frames,
    hypotheses,
    likelihood,
    likelihood_ratio,
    partial_tests,
    profile,
    sandwich,
    selection,
    simulate,
    single_terms,
    updating,
    vuong,
    wald,
)
from rglm.inference.checks import (
    collinearity,
    goodness,
    influence,
    influence_table,
    overdispersion,
    residual_tests,
    simulated_residuals,
)
from rglm.inference.performance import calibration, confusion, delong, hosmer_lemeshow, lift, r_squared, roc
from rglm.inference.prediction import predict
from rglm.loading import Verbs
from rglm.model.fit import Fit
from rglm.model.result import Result, S_co, fit_of
from rglm.printing.layout import Cells
from rglm.printing.markup import html_report
from rglm.report import augment, broom, interpret, summary
from rglm.report.side_by_side import MakeTables
from rglm.report.tables import by_term
from rglm.sources.opening import per_row

if TYPE_CHECKING:
    from rglm.inference.choice import bootstrap, dredge
    from rglm.inference.effects import delta, displays, marginal, means
    from rglm.plots import curves, diagnostics, forest, performance, rootogram
else:  # their functions load on first use
    bootstrap = dredge = delta = displays = marginal = means = Verbs()
    curves = diagnostics = forest = performance = rootogram = Verbs()


class _NotAField:
    """A method that R also has as a field, and so is easily used without its brackets."""

    def __init__(self, function: Callable[..., Any], fit: Any = None) -> None:
        self.function, self.fit = function, fit
        self.__doc__, self.__wrapped__ = function.__doc__, function if fit is None else function.__get__(fit)

    def __get__(self, fit: Any, owner: Any = None) -> Any:
        return self.function if fit is None else _NotAField(self.function, fit)

    def __call__(self, *values: Any, **named: Any) -> Any:
        return self.function(self.fit, *values, **named)

    def __repr__(self) -> str:
        return f"<method {self.function.__name__} of a fit: call it, as in fit.{self.function.__name__}()>"

    def _refuse(self, *_: Any, **__: Any) -> Any:
        raise ArgumentError(f"{self.function.__name__} is a method, so write fit.{self.function.__name__}().")

    __getitem__ = __len__ = __array__ = __abs__ = __neg__ = __pow__ = __lt__ = __gt__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _refuse


class Fitted(summary.PrintedModel, MakeTables, Result[S_co]):
    """A fitted model. It never changes, and every function that takes a fit first is also its method."""

    def _parts(self) -> Sequence[str | Cells]:
        return summary.brief(self._model, False)

    def _repr_html_(self) -> str:
        return html_report(self._shown(lambda: summary.brief(self._model, True)))

    @property
    def coefficients(self) -> pd.Series:
        """NaN for an aliased column, and infinite for a diverging one."""
        return fields.estimates(self._model)

    @property
    def family(self) -> Family:
        """The distribution and the link."""
        return self._model.family

    @property
    def formula(self) -> str:
        """The formula, with `.` expanded."""
        return self._model.formula

    @property
    def call(self) -> str:
        """The call, as it is printed."""
        return self._model.call

    @property
    def terms(self) -> list[str]:
        """The labels of the terms."""
        return list(self._model.design.terms.labels)

    @property
    def xlevels(self) -> dict[str, list[str]]:
        """The levels of each factor."""
        design = self._model.design
        smooths = {each.call.place for each in design.smooths}
        factors = (v for place, v in enumerate(design.variables) if v and v.contrast and place not in smooths)
        return {each.label.strip("`"): list(each.suffixes) for each in factors if not each.is_logical}

    @property
    def model_spec(self) -> ModelSpec:
        """formulaic's definition of the columns. Its `get_model_matrix` encodes new rows."""
        return self._model.design.model_spec

    @property
    def rank(self) -> int:
        """The number of coefficients that are not aliased, with any absorbed effects."""
        return self._model.rank

    @property
    def df_residual(self) -> int:
        """Rows of positive weight, less the rank."""
        return self._model.df_residual

    @property
    def deviance(self) -> float:
        """The residual deviance."""
        return self._model.deviance

    @property
    def steps(self) -> pd.DataFrame | None:
        """The moves that `step` made, which R keeps as `$anova`."""
        return self._steps

    @property
    def model(self) -> pd.DataFrame:
        """The model frame."""
        return frames.model_frame(self)

    @property
    def fitted_values(self) -> pd.Series:
        """The fitted means of the rows used."""
        return fit_of(self, "fitted_values", Fit, "predict with newdata").means(padded=False)

    @property
    def linear_predictors(self) -> pd.Series:
        """The fitted values on the link scale."""
        fit = fit_of(self, "linear_predictors", Fit, "predict with newdata")
        return per_row(fit.source, fit.solution.eta_of_fitted, padded=False)

    @property
    def y(self) -> pd.Series:
        """The response as numbers: a proportion for a binomial fit."""
        return per_row(fit_of(self, "y", Fit).source, lambda block: block.y, padded=False)

    @property
    def prior_weights(self) -> pd.Series:
        """The weights, times the trials for a `cbind` response."""
        return per_row(fit_of(self, "prior_weights", Fit).source, lambda block: block.prior_weights, padded=False)

    @property
    def offset(self) -> pd.Series | None:
        """The sum of the offsets, if there are any."""
        if not self._model.design.recipe.offsets:
            return None
        return per_row(fit_of(self, "offset", Fit).source, lambda block: np.asarray(block.offset), padded=False)

    coef = fields.coef
    fitted = fields.fitted
    residuals = resid = fields.residuals
    weights = fields.weights
    nobs = fields.nobs
    information = fields.information
    model_matrix = frames.model_matrix
    model_frame = frames.model_frame
    sigma = fields.sigma
    vcov = covariance.vcov
    confint_default = wald.confint_default
    coeftest = wald.coeftest
    confint = profile.confint
    predict_glm = predict.predict
    logLik = likelihood.logLik
    AIC = likelihood.AIC
    BIC = likelihood.BIC
    extractAIC = likelihood.extractAIC
    tidy = broom.tidy
    glance = broom.glance

    update = updating.update
    lrtest = likelihood_ratio.lrtest
    drop1 = single_terms.drop1
    add1 = additions.add1
    step = selection.step
    wald_test = hypotheses.wald_test
    lincom = hypotheses.lincom
    vcovHC = sandwich.vcovHC
    vcovCL = sandwich.vcovCL

    hatvalues = influence.hatvalues
    cooks_distance = influence.cooks_distance
    rstandard = influence.rstandard
    rstudent = influence.rstudent
    dfbetas = influence.dfbetas
    dfbeta = influence.dfbeta
    dffits = influence.dffits
    covratio = influence.covratio
    influence_measures = influence_table.influence_measures
    vif = collinearity.vif
    goodness_of_fit = goodness.goodness_of_fit
    pseudo_r2 = r_squared.pseudo_r2
    hoslem_test = hosmer_lemeshow.hoslem_test
    confusion_matrix = confusion.confusion_matrix
    Anova = partial_tests.Anova
    emmeans = means.emmeans
    emtrends = means.emtrends
    avg_comparisons = marginal.avg_comparisons
    avg_predictions = marginal.avg_predictions
    avg_slopes = marginal.avg_slopes
    comparisons = marginal.comparisons
    predictions = marginal.predictions
    slopes = marginal.slopes
    deltaMethod = delta.deltaMethod
    dose_p = delta.dose_p
    allEffects = displays.allEffects
    AICc = likelihood.AICc
    dredge = dredge.dredge
    Boot = bootstrap.Boot
    tbl_regression = by_term.tbl_regression
    auc = roc.auc
    confusionMatrix = confusion.confusionMatrix
    ci_auc = delong.ci_auc
    r2 = r_squared.r2
    dispersiontest = overdispersion.dispersiontest
    simulateResiduals = simulated_residuals.simulateResiduals
    testDispersion = residual_tests.testDispersion
    testUniformity = residual_tests.testUniformity
    testZeroInflation = residual_tests.testZeroInflation
    plot_lift = performance.plot_lift

    plot = diagnostics.plot
    plot_effect = curves.plot_effect
    plot_coefficients = forest.plot_coefficients
    plot_roc = performance.plot_roc
    plot_calibration = performance.plot_calibration

    # These come last because each hides the module of the same name.
    anova = anova.anova
    augment = augment.augment
    simulate = simulate.simulate
    calibration = calibration.calibration
    interpret = interpret.interpret
    lift = lift.lift
    predict = predict.predict
    roc = roc.roc
    rootogram = rootogram.rootogram
    summary = summary.summary
    vuong = vuong.vuong


for _name in ("coef", "fitted", "residuals", "resid", "weights"):  # here, so that editors still see the signatures
    setattr(Fitted, _name, _NotAField(getattr(Fitted, _name)))
