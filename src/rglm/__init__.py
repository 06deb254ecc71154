"""R's glm() for Python: R's formulas, R's digits and R's printed output."""

from importlib import import_module as _import_module
from typing import TYPE_CHECKING

from rglm import loading

with loading.without_collecting():
    # First, because they load measurably more slowly from deep inside a chain of imports.
    import pandas as _pandas  # noqa: F401, I001
    import formulaic as _formulaic  # noqa: F401

    from rglm.data.files.reading import read_table
    from rglm.errors import (
        ArgumentError,
        BoundaryWarning,
        ConvergenceError,
        DataError,
        DataWarning,
        FormulaError,
        LimitError,
        MissingExtraError,
        RglmError,
        RglmWarning,
        SeparationWarning,
    )
    from rglm.families.catalogue import (
        Gamma,
        binomial,
        gaussian,
        inverse_gaussian,
        negative_binomial,
        poisson,
        quasi,
        quasibinomial,
        quasipoisson,
        tweedie,
    )
    from rglm.families.family import Family
    from rglm.families.links import Link, power
    from rglm.families.vector.family import VectorFamily
    from rglm.helpers.distributions import pchisq, pf, plogis, pnorm, pt, qchisq, qlogis, qnorm, qt
    from rglm.helpers.factors import cut, factor, levels, relevel
    from rglm.helpers.frames import cbind, expand_grid
    from rglm.inference.additions import add1
    from rglm.inference.anova import anova
    from rglm.inference.performance.calibration import calibration
    from rglm.inference.checks.collinearity import vif
    from rglm.inference.performance.confusion import confusion_matrix, confusionMatrix
    from rglm.inference.covariance import cov2cor, vcov
    from rglm.inference.performance.delong import ci_auc, roc_test
    from rglm.inference.fields import coef, deviance, df_residual, fitted, information, nobs, residuals, sigma, weights
    from rglm.inference.fields import fixef
    from rglm.inference.frames import model_frame, model_matrix
    from rglm.inference.checks.goodness import goodness_of_fit
    from rglm.inference.performance.hosmer_lemeshow import hoslem_test
    from rglm.inference.hypotheses import lincom, wald_test
    from rglm.inference.checks.influence import (
        cooks_distance,
        covratio,
        dfbeta,
        dfbetas,
        dffits,
        hatvalues,
        rstandard,
        rstudent,
    )
    from rglm.inference.checks.influence_table import influence_measures
    from rglm.inference.performance.lift import lift
    from rglm.inference.likelihood import AIC, BIC, extractAIC, logLik
    from rglm.inference.likelihood import AICc
    from rglm.inference.likelihood_ratio import lrtest
    from rglm.inference.checks.overdispersion import dispersiontest
    from rglm.inference.partial_tests import Anova
    from rglm.inference.prediction.predict import predict
    from rglm.inference.profile import confint
    from rglm.inference.checks.residual_tests import testDispersion, testUniformity, testZeroInflation
    from rglm.inference.performance.r_squared import pseudo_r2, r2
    from rglm.inference.performance.roc import auc, coords, roc
    from rglm.inference.sandwich import vcovCL, vcovHC
    from rglm.inference.selection import step
    from rglm.inference.simulate import simulate
    from rglm.inference.checks.simulated_residuals import simulateResiduals
    from rglm.inference.single_terms import drop1
    from rglm.inference.two_by_two import odds_ratio
    from rglm.inference.updating import update
    from rglm.inference.vuong import vuong
    from rglm.inference.wald import coeftest, confint_default
    from rglm.models.glm.fitting import glm
    from rglm.models.glm.negative_binomial import glm_nb
    from rglm.models.glm.result import GLM
    from rglm.models.lm.fitting import LM, lm
    from rglm.report.augment import augment
    from rglm.report.broom import glance, tidy
    from rglm.report.interpret import interpret
    from rglm.report.kable import kable
    from rglm.report.side_by_side import regression_table
    from rglm.report.summary import summary
    from rglm.report.tables.by_model import modelsummary
    from rglm.report.tables.by_term import tbl_merge, tbl_regression
    from rglm.report.tables.table import RegressionTable
    from rglm.solver.control import glm_control

if TYPE_CHECKING:
    from rglm.inference.choice.averaging import model_avg, sw
    from rglm.inference.choice.bootstrap import Boot
    from rglm.inference.choice.cross_validation import cv_glm
    from rglm.inference.choice.dredge import dredge, get_models
    from rglm.inference.effects.datagrid import datagrid
    from rglm.inference.effects.delta import deltaMethod, dose_p
    from rglm.inference.effects.displays import allEffects
    from rglm.inference.effects.marginal import (
        avg_comparisons,
        avg_predictions,
        avg_slopes,
        comparisons,
        predictions,
        slopes,
    )
    from rglm.inference.effects.means import contrast, emmeans, emtrends, pairs, regrid
    from rglm.models.absorbed.covariance import ssc
    from rglm.models.absorbed.fitting import feglm, feols, fepois
    from rglm.models.absorbed.result import Absorbed
    from rglm.models.gam.checks import k_check
    from rglm.models.gam.fitting import gam, nb, tw
    from rglm.models.gam.result import GAM
    from rglm.models.glmnet.fitting import cv_glmnet, glmnet
    from rglm.models.glmnet.result import CvGlmnet, Glmnet
    from rglm.models.joint.brant import brant
    from rglm.models.joint.counts import ZeroHeavy
    from rglm.models.joint.multinom import Multinom, multinom
    from rglm.models.joint.polr import Polr, polr
    from rglm.models.joint.vglm import vglm
    from rglm.models.joint.zeros import hurdle, zeroinfl
    from rglm.models.lm.aov import AOV, aov
    from rglm.models.lm.tukey import TukeyHSD
    from rglm.models.mixed.by_group import plot_ranef, ranef
    from rglm.models.mixed.components import VarCorr, isSingular
    from rglm.models.mixed.fitting import glmer, glmer_nb, lmer
    from rglm.models.mixed.result import Mixed
    from rglm.models.mixed.shares import icc
    from rglm.models.mixed.tables import ranova
    from rglm.models.storing import load_model, save_model
    from rglm.models.survey.design import svydesign
    from rglm.models.survey.fitting import svyglm
    from rglm.models.univariable import tbl_uvregression
    from rglm.plots.curves import plot_effect
    from rglm.plots.diagnostics import plot
    from rglm.plots.events import iplot
    from rglm.plots.forest import plot_coefficients
    from rglm.plots.performance import plot_calibration, plot_lift, plot_roc
    from rglm.plots.rootogram import rootogram
    from rglm.plots.simulated import plotQQunif, plotResiduals

__version__ = "0.1.0"

coefficients, fitted_values, resid, predict_glm = coef, fitted, residuals, predict

# These load on first use, so that a script that needs only glm does not wait for them. scikit-learn is an extra.
_LATER = {
    "inference.choice.averaging": "model_avg sw",
    "inference.choice.bootstrap": "Boot",
    "inference.choice.cross_validation": "cv_glm",
    "inference.choice.dredge": "dredge get_models",
    "inference.effects.datagrid": "datagrid",
    "inference.effects.delta": "deltaMethod dose_p",
    "inference.effects.displays": "allEffects",
    "inference.effects.marginal": "avg_comparisons avg_predictions avg_slopes comparisons predictions slopes",
    "inference.effects.means": "contrast emmeans emtrends pairs regrid",
    "models.absorbed.covariance": "ssc",
    "models.absorbed.fitting": "feglm feols fepois",
    "models.absorbed.result": "Absorbed",
    "models.gam.checks": "k_check",
    "models.gam.fitting": "gam nb tw",
    "models.gam.result": "GAM",
    "models.glmnet.fitting": "cv_glmnet glmnet",
    "models.glmnet.result": "CvGlmnet Glmnet",
    "models.joint.brant": "brant",
    "models.joint.counts": "ZeroHeavy",
    "models.joint.multinom": "Multinom multinom",
    "models.joint.polr": "Polr polr",
    "models.joint.vglm": "vglm",
    "models.joint.zeros": "hurdle zeroinfl",
    "models.lm.aov": "AOV aov",
    "models.lm.tukey": "TukeyHSD",
    "models.mixed.by_group": "plot_ranef ranef",
    "models.mixed.components": "VarCorr isSingular",
    "models.mixed.shares": "icc",
    "models.mixed.fitting": "glmer glmer_nb lmer",
    "models.mixed.result": "Mixed",
    "models.mixed.tables": "ranova",
    "models.storing": "load_model save_model",
    "models.survey.design": "svydesign",
    "models.survey.fitting": "svyglm",
    "models.univariable": "tbl_uvregression",
    "plots.curves": "plot_effect",
    "plots.diagnostics": "plot",
    "plots.events": "iplot",
    "plots.forest": "plot_coefficients",
    "plots.performance": "plot_calibration plot_roc plot_lift",
    "plots.rootogram": "rootogram",
    "plots.simulated": "plotQQunif plotResiduals",
    "interop.sklearn": "GLMClassifier GLMRegressor",
}


def __getattr__(name: str) -> object:
    for module, names in _LATER.items():
        if name in names.split():
            with loading.without_collecting():
                return globals().setdefault(name, getattr(_import_module(f"rglm.{module}"), name))
    raise AttributeError(f"module 'rglm' has no attribute '{name}'")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


__all__ = [
    "AIC",
    "AOV",
    "BIC",
    "GAM",
    "GLM",
    "LM",
    "AICc",
    "Absorbed",
    "Anova",
    "ArgumentError",
    "Boot",
    "BoundaryWarning",
    "ConvergenceError",
    "CvGlmnet",
    "DataError",
    "DataWarning",
    "Family",
    "FormulaError",
    "Gamma",
    "Glmnet",
    "LimitError",
    "Link",
    "MissingExtraError",
    "Mixed",
    "Multinom",
    "Polr",
    "RegressionTable",
    "RglmError",
    "RglmWarning",
    "SeparationWarning",
    "TukeyHSD",
    "VarCorr",
    "VectorFamily",
    "ZeroHeavy",
    "add1",
    "allEffects",
    "anova",
    "aov",
    "auc",
    "augment",
    "avg_comparisons",
    "avg_predictions",
    "avg_slopes",
    "binomial",
    "brant",
    "calibration",
    "cbind",
    "ci_auc",
    "coef",
    "coefficients",
    "coeftest",
    "comparisons",
    "confint",
    "confint_default",
    "confusionMatrix",
    "confusion_matrix",
    "contrast",
    "cooks_distance",
    "coords",
    "cov2cor",
    "covratio",
    "cut",
    "cv_glm",
    "cv_glmnet",
    "datagrid",
    "deltaMethod",
    "deviance",
    "df_residual",
    "dfbeta",
    "dfbetas",
    "dffits",
    "dispersiontest",
    "dose_p",
    "dredge",
    "drop1",
    "emmeans",
    "emtrends",
    "expand_grid",
    "extractAIC",
    "factor",
    "feglm",
    "feols",
    "fepois",
    "fitted",
    "fitted_values",
    "fixef",
    "gam",
    "gaussian",
    "get_models",
    "glance",
    "glm",
    "glm_control",
    "glm_nb",
    "glmer",
    "glmer_nb",
    "glmnet",
    "goodness_of_fit",
    "hatvalues",
    "hoslem_test",
    "hurdle",
    "icc",
    "influence_measures",
    "information",
    "interpret",
    "inverse_gaussian",
    "iplot",
    "isSingular",
    "k_check",
    "kable",
    "levels",
    "lift",
    "lincom",
    "lm",
    "lmer",
    "load_model",
    "logLik",
    "lrtest",
    "model_avg",
    "model_frame",
    "model_matrix",
    "modelsummary",
    "multinom",
    "nb",
    "negative_binomial",
    "nobs",
    "odds_ratio",
    "pairs",
    "pchisq",
    "pf",
    "plogis",
    "plot",
    "plotQQunif",
    "plotResiduals",
    "plot_calibration",
    "plot_coefficients",
    "plot_effect",
    "plot_lift",
    "plot_ranef",
    "plot_roc",
    "pnorm",
    "poisson",
    "polr",
    "power",
    "predict",
    "predict_glm",
    "predictions",
    "pseudo_r2",
    "pt",
    "qchisq",
    "qlogis",
    "qnorm",
    "qt",
    "quasi",
    "quasibinomial",
    "quasipoisson",
    "r2",
    "ranef",
    "ranova",
    "read_table",
    "regression_table",
    "regrid",
    "relevel",
    "resid",
    "residuals",
    "roc",
    "roc_test",
    "rootogram",
    "rstandard",
    "rstudent",
    "save_model",
    "sigma",
    "simulate",
    "simulateResiduals",
    "slopes",
    "ssc",
    "step",
    "summary",
    "svydesign",
    "svyglm",
    "sw",
    "tbl_merge",
    "tbl_regression",
    "tbl_uvregression",
    "testDispersion",
    "testUniformity",
    "testZeroInflation",
    "tidy",
    "tw",
    "tweedie",
    "update",
    "vcov",
    "vcovCL",
    "vcovHC",
    "vglm",
    "vif",
    "vuong",
    "wald_test",
    "weights",
    "zeroinfl",
]
