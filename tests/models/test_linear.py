"""Linear models and simulation, against what follows from their definitions. R's answers are in test_recorded.py."""

import dask.dataframe as dd
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rglm
from rglm import ArgumentError, aov, glm, lm
from rglm.inference.studentised_range import range_quantile, range_tail


def test_lm_on_dask(frame):
    lazy = dd.from_pandas(frame, npartitions=4)
    wanted, fit = (aov("size ~ g + x + f", data, weights="k") for data in (frame, lazy))
    for read in (rglm.coef, rglm.vcov, rglm.glance, rglm.anova, rglm.drop1):
        assert_allclose(read(fit), read(wanted), rtol=1e-9)
    tables = [rglm.TukeyHSD(each, "g")["g"] for each in (fit, wanted)]
    assert_allclose(*tables, rtol=1e-9)


def test_sums_of_squares_are_those_of_refits(frame):
    terms = ["x", "I(x - z)", "z", "g", "g:x"]
    squares = [lm("size ~ 1 + " + " + ".join(["1", *terms[:n]]), frame).deviance for n in range(6)]
    table = lm("size ~ " + " + ".join(terms), frame).anova()
    assert list(table.index) == ["x", "I(x - z)", "g", "x:g", "Residuals"]
    assert_allclose(table["Sum Sq"][:-1], np.delete(-np.diff(squares), 2))


def test_r_squared_keeps_its_digits_far_from_zero(frame):
    near, far = (lm(f"I(size + {shift}) ~ I(x + {shift})", frame).summary() for shift in (0, 1e8))
    assert far.r_squared == pytest.approx(near.r_squared, rel=1e-6)
    assert near.r_squared == pytest.approx(frame.x.corr(frame["size"]) ** 2)


def test_a_robust_summary_has_a_robust_f_test(frame):
    fit = lm("size ~ x + z", frame)
    assert fit.summary(vcov="HC3").fstatistic["value"] == pytest.approx(fit.wald_test(["x", "z"], vcov="HC3").statistic)


@pytest.mark.parametrize(("means", "df"), [(2, 1), (3, 5), (10, 40), (60, 1000)])
def test_the_studentised_range_is_scipys(means, df):
    values = np.array([0.5, 3.0, 6.0])
    assert_allclose(range_tail(values, means, df), stats.studentized_range.sf(values, means, df), rtol=1e-6)
    assert stats.studentized_range.cdf(range_quantile(0.95, means, df), means, df) == pytest.approx(0.95, rel=1e-7)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda d: lm("size ~ x", rglm.gaussian, d), "takes no family"),
        (lambda d: lm("size ~ x", d, family="poisson"), "no argument 'family'"),
        (lambda d: rglm.TukeyHSD(aov("size ~ k", d)), r"factor\(x\)"),
        (lambda d: rglm.TukeyHSD(glm("y ~ g", rglm.binomial, d)), "needs a linear model"),
        (lambda d: glm("y ~ x", rglm.binomial, d).predict(d, interval="prediction"), "normal errors"),
        (lambda d: lm("size ~ x", d).predict(d, "terms", interval="prediction"), "no such"),
        (lambda d: lm("size ~ x", d).predict(d, "terms", terms="z"), "z"),
        (lambda d: lm("size ~ x", d).predict(d, terms="x"), "no effect"),
        (lambda d: lm("size ~ x", d).residuals ** 2, r"write fit.residuals\(\)"),
        (lambda d: lm("size ~ x", d).vcovCL("~ g:k"), "ambiguous"),
        (lambda d: glm("count ~ x", rglm.quasipoisson, d).simulate(), "no distribution"),
    ],
)
def test_refusals(call, words, frame):
    with pytest.raises(ArgumentError, match=words):
        call(frame)


@pytest.mark.parametrize(
    "make",
    [
        lambda d: lm("size ~ x", d, weights="k"),
        lambda d: glm("y ~ x", rglm.binomial, d),
        lambda d: glm("count ~ x", rglm.poisson, d),
        lambda d: glm("size ~ x", rglm.Gamma("log"), d),
        lambda d: glm("size ~ x", rglm.inverse_gaussian("log"), d),
        lambda d: glm("count ~ x", rglm.tweedie(1.4, 0), d),
        lambda d: rglm.glm_nb("I(count * k) ~ x", d),
    ],
)
def test_draws_have_the_fits_mean_and_variance(make, frame):
    fit = make(frame)
    draws, means = fit.simulate(2000, seed=1), fit.fitted()
    scaled = draws.sub(means, axis=0).div(np.sqrt(fit.family.variance(means) / fit.prior_weights), axis=0).to_numpy()
    dispersion = getattr(fit, "dispersion", fit.sigma() ** 2)
    assert abs(scaled.mean()) < 4 * np.sqrt(dispersion / scaled.size)
    assert scaled.var() == pytest.approx(dispersion, rel=0.1 if fit.family.family == "Gamma" else 0.02)
    assert draws.equals(fit.simulate(2000, seed=1))


def test_draws_have_the_form_of_the_response(frame):
    frame.loc[3, "x"], frame["answer"] = np.nan, np.where(frame.y, "yes", "no")
    labels = glm("factor(answer) ~ x", rglm.binomial, frame, na_action="exclude").simulate(seed=1).sim_1
    assert (list(labels.cat.categories), labels.isna().to_numpy().nonzero()[0].tolist()) == (["no", "yes"], [3])
    successes = glm("cbind(count, k) ~ z", rglm.binomial, frame).simulate(seed=1).sim_1
    assert successes.between(0, frame["count"] + frame.k).all()
    assert successes.max() > 1


def test_what_scripts_do_with_a_linear_model(frame):
    fit, weighted = lm("size ~ x + g", frame), lm("size ~ x + g", frame, weights="k")
    assert_allclose(fit.tidy(True, conf_method="profile").iloc[:, -2:], fit.confint())
    assert_allclose(rglm.confint(fit.coeftest("HC3")), fit.confint(vcov="HC3"))
    assert rglm.AIC(fit, weighted)["AIC"].tolist() == [fit.AIC(), weighted.AIC()]
    limits = [weighted.predict(frame, interval="prediction", weights=given) for given in ("~ 1/k", 1 / frame.k)]
    assert_allclose(*limits)
    terms = fit.predict(frame, "terms", interval="confidence")
    assert_allclose(terms.upr - terms.fit, rglm.qt(0.975, fit.df_residual) * terms.se_fit)
    assert "_*" in str(rglm.summary(fit.influence_measures()))
    with pytest.raises(rglm.FormulaError, match="'fit' is a fit"):
        lm("size ~ x", frame, weights="fitted(fit)", env={"fit": fit, "fitted": rglm.fitted})


def test_a_saturated_fit_has_an_infinite_likelihood():
    assert lm("y ~ x", {"x": [1.1, 2.3], "y": [1.7, 3.1]}).AIC() == -np.inf


def test_an_indefinite_covariance_gives_no_f_test(frame):
    fit = lm("size ~ x + z", frame)
    covariance = fit.vcov()
    covariance.loc["x", "z"] = covariance.loc["z", "x"] = 2 * np.sqrt(covariance.x["x"] * covariance.z["z"])
    assert "There is no F test" in str(fit.summary(vcov=covariance))


def test_tukey_leaves_out_a_confounded_term(frame):
    assert list(rglm.TukeyHSD(aov("size ~ g + h", frame.assign(h=frame.g == "a")))) == ["g"]


def test_a_name_from_env_is_not_replaced_by_the_callers(frame):
    cutoff = 2  # noqa: F841
    larger = lm("size ~ I(x > cutoff)", frame, env={"cutoff": 5}).update(". ~ . + I(4 * z > cutoff)")
    assert_allclose(larger.coef(), lm("size ~ I(x > 5) + I(4 * z > 5)", frame).coef())
