"""Every function on every kind of fit: a well-formed answer or a clear refusal, and never anything else."""

import inspect
import pickle
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import rglm
from rglm import binomial, glm, glm_nb, lm, poisson

KINDS = {
    "plain": lambda d: glm("y ~ x + g", binomial, d),
    "weights": lambda d: glm("y ~ x + g", binomial, d, weights="k - 1"),
    "offset": lambda d: glm("count ~ x + g", poisson, d, offset="log(k)"),
    "aliased": lambda d: glm("y ~ x + I(2 * x) + g", binomial, d),
    "dropped": lambda d: glm("y ~ x + g", binomial, d.assign(x=d.x.where(d.index % 9 > 0)), na_action="exclude"),
    "cbind": lambda d: glm("cbind(count, k) ~ x + g", binomial, d),
    "no_intercept": lambda d: glm("size ~ 0 + g + x", rglm.Gamma("log"), d),
    "quasi": lambda d: glm("count ~ x + g", rglm.quasipoisson, d),
    "negative_binomial": lambda d: glm_nb("I(count * k) ~ x + g", d),
    "poisson_limit": lambda d: glm_nb("k ~ x + g", d),
    "separated": lambda d: glm("I(y * (g != 'c')) ~ x + g", binomial, d),
    "wholly_separated": lambda d: glm("I(x > 5) ~ x + g", binomial, d),
    "boundary": lambda d: glm("I(count * (g != 'c')) ~ x + g", poisson("identity"), d),
    "firth": lambda d: glm("I(x > 5) ~ x + g", binomial, d, method="firth"),
    "lm": lambda d: lm("size ~ x + g", d, weights="k - 1"),
    "lm_aliased": lambda d: lm("size ~ x + I(2 * x) + g + offset(z)", d.assign(x=d.x.where(d.index % 9 > 0))),
    "aov": lambda d: rglm.aov("size ~ g + x", d),
    "survey": lambda d: rglm.svyglm("y ~ x + g", rglm.svydesign(d.index // 4, weights="k", data=d), family=binomial),
    "lmer": lambda d: rglm.lmer("I(size + id %% 5 * x) ~ x + g + (x | id)", d),
    "lmer_aliased": lambda d: rglm.lmer("size ~ x + I(2 * x) + g + (1 | id)", d, REML=False, weights="k"),
    "glmer": lambda d: rglm.glmer("I(y | id == 1) ~ x + g + (1 | id)", d, binomial, nAGQ=5),
    "glmer_nb": lambda d: rglm.glmer_nb("I(count * k) ~ x + g + (1 | id)", d),
    "feols": lambda d: rglm.feols("size ~ x + g | id + f", d, cluster="id", weights="k - 1"),
    "feols_aliased": lambda d: rglm.feols("size ~ x + I(id^2) + g | id", d),
    "fepois_separated": lambda d: rglm.fepois("I(count * (g != 'c')) ~ x + g | id", d, "hetero"),
    "feglm": lambda d: rglm.feglm("I(y | id == 1) ~ x + g | id", d, "probit"),
    "gam": lambda d: rglm.gam("y ~ x + g + s(z, k = 5) + s(factor(id), bs = 're')", binomial, d, method="REML"),
    "gam_linear": lambda d: rglm.gam("size ~ x + g + s(z, by = f, k = 4)", data=d, weights="k - 1"),
    "ill_conditioned": lambda d: glm("y ~ x + I(x + 1e-7 * z^2) + g", binomial, d),
}
ARGUMENTS = {
    "add1": ["~ . + z"],
    "Boot": [rglm.coef, 3],
    "update": [". ~ . + z"],
    "wald_test": ["x"],
    "lincom": [{"x": 2}],
    "vcovCL": ["f"],
    "emmeans": ["pairwise ~ g"],
    "emtrends": ["g", "x"],
    "deltaMethod": ["exp(x)"],
    "dose_p": [["gB", "x"], 0.5],
    "plot_effect": ["x", "g"],
    "tbl_regression": [False, None, None, "classical"],  # without its rows, a model has only Wald intervals
}
FUNCTIONS = [name for name in rglm.__all__ if inspect.isfunction(getattr(rglm.GLM, name, None))]
FUNCTIONS.remove("vuong")  # which needs a second fit
BINARY_ONLY = {"hoslem_test", "roc", "confusion_matrix", "plot_roc", "auc", "ci_auc", "confusionMatrix"}
BY_SIMULATION = {"simulate", "simulateResiduals", "testDispersion", "testUniformity", "testZeroInflation"}
BY_LIKELIHOOD = {"dredge", "add1", "step", "lrtest", "vcovHC", "vcovCL"}
BY_ROWS = {"Boot", "covratio", "dfbeta", "dfbetas", "influence_measures", "information", "goodness_of_fit", "pseudo_r2"}
MIXED = BY_ROWS | {"vcovHC", "vcovCL"}
ABSORBED = BY_ROWS | {"add1", "anova", "drop1", "step", "dredge", "dose_p", "emmeans", "allEffects", "plot_effect"}
ABSORBED |= {"predictions"}
ADDITIVE = BY_LIKELIHOOD - {"lrtest"} | {"Boot", "drop1"}
REFUSED = {
    "gam": ADDITIVE,
    "gam_linear": BINARY_ONLY | ADDITIVE | {"goodness_of_fit", "pseudo_r2"},
    "feols": BINARY_ONLY | ABSORBED,
    "feols_aliased": BINARY_ONLY | ABSORBED | {"vif", "slopes", "comparisons"},
    "fepois_separated": BINARY_ONLY | ABSORBED | {"vif", "slopes", "comparisons", "lrtest"},
    "feglm": ABSORBED | {"slopes", "comparisons", "hoslem_test"},
    "lmer": BINARY_ONLY | MIXED,
    "lmer_aliased": BINARY_ONLY | MIXED | {"vif"},
    "glmer": MIXED | {"hoslem_test"},
    "glmer_nb": BINARY_ONLY | MIXED,
    "weights": set(),
    "offset": BINARY_ONLY,
    "aliased": {"vif"},
    "cbind": set(),
    "no_intercept": BINARY_ONLY | {"goodness_of_fit", "pseudo_r2"},
    "quasi": BINARY_ONLY | {"dredge", "step", "lrtest", "pseudo_r2"} | BY_SIMULATION,
    "negative_binomial": BINARY_ONLY,
    "poisson_limit": BINARY_ONLY,
    "separated": {"vif"},
    "wholly_separated": {"vif", "wald_test", "influence_measures", "deltaMethod", "dose_p", "calibration"},
    "boundary": BINARY_ONLY,
    "firth": BY_LIKELIHOOD,
    "survey": {"AICc", "BIC", "Boot", "anova", "drop1", "extractAIC", "logLik", "goodness_of_fit", "pseudo_r2"}.union(
        BINARY_ONLY, BY_LIKELIHOOD, BY_SIMULATION, {"calibration", "plot_calibration"}
    ),
    "lm": BINARY_ONLY | {"goodness_of_fit", "pseudo_r2"},
    "lm_aliased": BINARY_ONLY | {"goodness_of_fit", "pseudo_r2", "vif"},
    "aov": BINARY_ONLY | {"goodness_of_fit", "pseudo_r2"},
}
REFUSED |= {
    kind: REFUSED.get(kind, set()) | {"dispersiontest"}
    for kind in KINDS.keys() - {"offset", "quasi", "poisson_limit", "boundary"}
}
COUNTS = {"offset", "negative_binomial", "poisson_limit", "boundary", "glmer_nb", "fepois_separated"}
REFUSED |= {kind: REFUSED.get(kind, set()) | {"rootogram"} for kind in KINDS.keys() - COUNTS}
JOINT = {
    "multinom": lambda d: rglm.multinom("f ~ x + g", d, weights="k - 1"),
    "multinom_separated": lambda d: rglm.multinom("ifelse(g == 'c', 1, k) ~ x + g", d),
    "polr": lambda d: rglm.polr("k ~ x + g", d.assign(x=d.x.where(d.index % 9 > 0)), na_action="exclude"),
    "zeroinfl": lambda d: rglm.zeroinfl("I(count * y) ~ x + g", d, dist="negbin"),
    "hurdle": lambda d: rglm.hurdle("I(count * y) ~ x + g | x + offset(log(k))", d),
}
BY_ONE_MEAN = BINARY_ONLY | BY_ROWS - {"Boot", "pseudo_r2"} | {"dffits", "hatvalues", "cooks_distance", "plot"}
BY_ONE_MEAN |= {"rstandard", "rstudent", "dispersiontest", "dose_p", "vcovHC", "lift", "plot_lift", "calibration"}
BY_ONE_MEAN |= {"plot_calibration"}
OF_CLASSES, BY_NAME = BY_SIMULATION - {"simulate"} | {"rootogram"}, {"lincom", "deltaMethod", "vif"}
REFUSED |= dict.fromkeys(JOINT, BY_ONE_MEAN | OF_CLASSES | BY_NAME) | {"polr": BY_ONE_MEAN | OF_CLASSES | {"step"}}
REFUSED |= {"zeroinfl": BY_ONE_MEAN | BY_NAME, "hurdle": BY_ONE_MEAN | BY_NAME | {"dredge"}}
WITHOUT_ROWS = {"summary", "coef", "coefficients", "vcov", "confint_default", "coeftest", "nobs", "sigma", "logLik"}
WITHOUT_ROWS |= {
    "AIC",
    "BIC",
    "extractAIC",
    "tidy",
    "glance",
    "wald_test",
    "lincom",
    "vif",
    "interpret",
    "emmeans",
    "emtrends",
    "deltaMethod",
}


@pytest.fixture
def frame(frame):
    return frame.assign(id=frame.index % 12)


@pytest.fixture(autouse=True)
def quiet():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rglm.RglmWarning)
        yield
    plt.close("all")


@pytest.mark.parametrize("kind", KINDS | JOINT)
def test_every_function_answers_or_refuses(kind, frame):
    fit, refused = (KINDS | JOINT)[kind](frame), set()
    for name in FUNCTIONS:
        assert getattr(rglm.GLM, name) is getattr(rglm, name)
        try:
            result = getattr(fit, name)(*ARGUMENTS.get(name, []))
        except rglm.RglmError:
            refused.add(name)
        else:
            assert str(result).strip(), name
    assert refused == REFUSED.get(kind, set())


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_model_answers_alike_or_says_that_it_has_no_rows(kind, frame, tmp_path):
    fit = KINDS[kind](frame)
    rglm.save_model(fit, tmp_path / "model.rglm")
    loaded, answered = rglm.load_model(tmp_path / "model.rglm"), set()
    assert (type(loaded), str(loaded)) == (type(fit), str(fit))
    for name in set(FUNCTIONS) - REFUSED.get(kind, set()):
        try:
            result = getattr(loaded, name)(*ARGUMENTS.get(name, []))
        except rglm.ArgumentError as error:
            assert "stored without" in str(error), name
        else:
            answered.add(name)
            # Without the rows, the sign of a mean of diverging coefficients may not be known.
            assert name.startswith(("plot", "em", "allEffects") if kind == "wholly_separated" else "plot") or str(
                result
            ) == str(getattr(fit, name)(*ARGUMENTS.get(name, []))), name
    needs_refit = {"lincom", "interpret"} if kind == "firth" else {"extractAIC"} if kind == "lmer" else set()
    assert WITHOUT_ROWS & set(FUNCTIONS) - REFUSED.get(kind, set()) - needs_refit <= answered
    for options in ({"type": "response", "interval": "confidence"}, {"type": "terms"})[kind.startswith("fe") :]:
        frame = frame.loc[fit.fitted().index] if kind.startswith("fe") else frame
        mine, theirs = (each.predict(frame, se_fit=True, **options) for each in (loaded, fit))
        np.testing.assert_allclose([mine.fit], [theirs.fit], rtol=1e-12, atol=1e-14)
        np.testing.assert_allclose([mine.se_fit], [theirs.se_fit], rtol=1e-12)
    if kind != "survey":  # which takes a design
        assert str(loaded.update(data=frame.assign(x=frame.x))) == str(fit.update(data=frame))


@pytest.mark.parametrize("kind", [kind for kind in KINDS if not kind.startswith(("aov", "gam"))])
def test_readers_agree_with_each_other(kind, frame):
    fit = KINDS[kind](frame)
    estimates, is_mixed = fit.coefficients, isinstance(fit, rglm.Mixed)
    limits, errors = fit.confint(list(estimates.index)), fit.tidy()["std.error"][: len(estimates)]
    is_finite = np.isfinite(estimates)
    # The linear predictor's rounding grows with the condition of the columns that were kept.
    condition = np.linalg.cond(fit.model_matrix().loc[:, ~fit.summary().aliased].loc[:, lambda x: x.any()])
    rounding = 100 * np.finfo(float).eps * condition * max(fit.deviance, 1)
    if not kind.startswith("lmer"):
        assert np.nansum(fit.residuals("deviance") ** 2) == pytest.approx(fit.deviance, abs=rounding)
    has_limits = is_finite if kind.startswith("fe") else estimates.notna()  # only a profile bounds a diverging one
    assert ((limits.iloc[:, 0] <= estimates) & (estimates <= limits.iloc[:, 1]))[has_limits].all()
    assert errors.notna().tolist() == is_finite.tolist()
    np.testing.assert_allclose(errors**2, np.diag(fit.vcov(complete=True)))
    rows = fit.fitted_values.index
    np.testing.assert_allclose(fit.predict(frame.loc[rows], "response"), fit.fitted_values, atol=rounding)
    pd.testing.assert_series_equal(fit.augment()[".resid"], fit.residuals(), check_names=False)
    if "separated" not in kind and not is_mixed:
        assert fit.hatvalues().sum() == pytest.approx(fit.rank)
    if "separated" not in kind and kind not in ("firth", "survey") and not is_mixed and not kind.startswith("fe"):
        assert np.nan_to_num(fit.logLik(at=estimates)) == pytest.approx(np.nan_to_num(fit.logLik()))


@pytest.mark.parametrize("kind", KINDS | JOINT)
def test_pickle_holds_only_what_the_model_used(kind, frame):
    fit = (KINDS | JOINT)[kind](frame.assign(private="a secret"))
    text, stored = str(fit.summary()), pickle.dumps(fit)
    assert b"secret" not in stored
    assert b"private" not in stored
    assert str(pickle.loads(stored).summary()) == text


def test_a_fit_never_changes_nor_changes_its_data(frame):
    weights, before = frame.k.to_numpy(float), frame.copy()
    fit = glm("y ~ x + f", binomial, frame, weights=weights)
    pd.testing.assert_frame_equal(frame, before)
    answers = [fit.augment(), fit.model_matrix(), fit.update(". ~ . + z").vcov(), fit.tidy()]
    frame.loc[:, ["x", "z"]], weights[:] = 0.0, 0
    for result in (fit.coefficients, fit.fitted(), fit.y, fit.prior_weights, fit.vcov(), fit.summary().coefficients):
        result.iloc[0] = 99
    for old, new in zip(
        answers, [fit.augment(), fit.model_matrix(), fit.update(". ~ . + z").vcov(), fit.tidy()], strict=True
    ):
        pd.testing.assert_frame_equal(old, new)
    assert fit.fitted().max() < 1
    for name in ("deviance", "family", "anything"):
        with pytest.raises(AttributeError):
            setattr(fit, name, 1)
