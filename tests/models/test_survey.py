"""Survey designs. The printed text and the numbers are those of survey 4.5."""

import itertools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import ArgumentError, DataError, binomial, quasibinomial
from rglm.inference.choice.bootstrap import Boot
from rglm.inference.choice.dredge import dredge
from rglm.inference.likelihood import AICc
from rglm.models.survey.design import svydesign
from rglm.models.survey.fitting import svyglm

SUMMARY = """\
Survey design:
svydesign(ids = ~psu, strata = ~st, weights = ~w, nest = TRUE)

Coefficients:
             Estimate Std. Error t value Pr(>|t|)
(Intercept) -0.141260   1.497127  -0.094   0.9259
gap         -0.007658   0.011737  -0.653   0.5223
smoke        0.893130   0.458006   1.950   0.0669 .
---
Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1

(Dispersion parameter for quasibinomial family taken to be 1.027005)"""
BRIEF = """\
Stratified 1 - level Cluster Sampling design (with replacement)
With (24) clusters.
Degrees of Freedom: 108 Total (i.e. Null);  18 Residual
  (11 observations deleted due to missingness)
Residual Deviance: 130.8 \tAIC: NA"""
LONELY = {"ids": "~psu", "strata": "~lone", "weights": "~w"}


def lines(result):
    return [line.rstrip() for line in str(result).splitlines()]


@pytest.fixture
def sample(births):
    i = np.arange(189)
    d = births.assign(st=i % 4, psu=i // 4 % 6, ssu=i // 24 % 3, w=1 + i % 7, gap=births.lwt.where(i % 11 > 0))
    return d.assign(N1=10 + d.st, N2=3 + d.psu, lone=d.st.where(d.st + d.psu > 0, 9), name="a secret")


@pytest.fixture
def design(sample):
    return svydesign("~psu", strata="~st", weights="~w", nest=True, data=sample)


@pytest.fixture
def fit(design):
    return svyglm("low ~ gap + smoke", design, "age > 20", quasibinomial)


def test_a_domain_with_missing_rows_is_surveys(fit, design):
    assert "\n".join(lines(SUMMARY)) in "\n".join(lines(fit.summary()))
    assert set(lines(BRIEF)) <= set(lines(fit))
    assert_allclose(fit.confint("smoke"), [[-0.06910504623, 1.85536419]], rtol=1e-6)
    found = fit.AIC(), fit.rstudent()[1], fit.cooks_distance()[1], fit.wald_test(["gap", "smoke"], test="F").p_value
    assert_allclose(found, [137.6848537, -0.4376764835, 0.0008782103064, 0.1520468638], rtol=1e-6)
    assert_allclose(svyglm(fit.formula, design.subset("age > 20"), family=binomial).vcov(), fit.vcov())
    assert design.degf == 20


@pytest.mark.parametrize(
    ("parts", "errors"),
    [
        ({"ids": "~1", "strata": "st", "fpc": "9 * N1"}, [146.4661929, 1.091055666]),
        ({"ids": "~psu + ssu", "strata": "~st", "fpc": "~N1 + N2"}, [165.2800876, 1.255479528]),
        ({"ids": "age", "probs": "~I(1/w)"}, [270.2245526, 2.252004102]),
        (LONELY | {"lonely_psu": "certainty"}, [278.9328993, 2.259343558]),
        (LONELY | {"lonely_psu": "adjust"}, [282.7074702, 2.291775467]),
        (LONELY | {"lonely_psu": "average"}, [311.856462, 2.52602289]),
    ],
)
def test_the_errors_are_surveys(parts, errors, sample):
    for data in (sample, pl.DataFrame(sample.to_dict("list"))):
        assert_allclose(svyglm("bwt ~ lwt", svydesign(**parts, nest=True, data=data)).tidy()["std.error"], errors)


def test_over_every_two_stage_sample_the_variance_is_unbiased():
    population, results = np.random.default_rng(0).normal(size=(3, 3)), []
    pairs = list(itertools.combinations(range(3), 2))
    for (a, b), first, second in itertools.product(pairs, repeat=3):
        data = {"y": [*population[a, first], *population[b, second]], "psu": [a, a, b, b], "ssu": range(4), "N": 3}
        fit = svyglm("y ~ 1", svydesign("~psu + ssu", fpc="~N + I(N)", data=data))
        results.append([fit.coef().iloc[0], fit.vcov().iloc[0, 0]])
    means, variances = np.transpose(results)
    assert_allclose([means.mean(), variances.mean()], [population.mean(), means.var()])


def test_without_strata_it_is_the_clustered_sandwich(make_frame):
    frame = make_frame(30_000).assign(id=lambda d: d.index % 50)
    formula = "cbind(count, k) ~ x + I(2 * x) + g * f + offset(z / 9)"
    plain = rglm.glm(formula, quasibinomial, frame, weights="size", epsilon=1e-13)
    fit = svyglm(formula, svydesign("~id", weights=frame["size"], data=frame), family=binomial)
    assert_allclose(fit.vcov(complete=False), plain.vcovCL("id"), rtol=1e-6, atol=1e-12)


def test_a_row_of_weight_zero_is_outside_the_domain(sample, design):
    weighted = svydesign("~psu", strata="~st", weights="w * (psu > st)", nest=True, data=sample)
    mine, wanted = svyglm("bwt ~ lwt", weighted), svyglm("bwt ~ lwt", design, "psu > st")
    assert_allclose(mine.confint(), wanted.confint())
    assert_allclose(mine.glance(), wanted.glance())


def test_every_error_comes_from_the_design(fit, sample):
    new, covariance = sample[1:4], fit.vcov().to_numpy()
    rows = fit.model_matrix(new).to_numpy()
    predicted = fit.predict(new, se_fit=True)
    assert_allclose(predicted.se_fit**2, np.diag(rows @ covariance @ rows.T))
    assert predicted.df == fit.df_residual == 18
    assert_allclose(fit.tidy(True)[["conf.low", "conf.high"]], fit.confint())
    assert_allclose(fit.Anova(test_statistic="F")["Pr(>F)"][:2], fit.tidy()["p.value"][1:])
    assert_allclose(rglm.summary(rglm.pairs(fit.emmeans("smoke")))["SE"] ** 2, covariance[2, 2])
    assert_allclose(fit.update(start=fit.coef()).vcov(), covariance, rtol=1e-5)


def test_the_aic_of_a_simple_random_sample_is_near_akaikes():
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=5000), "y": 7 * rng.normal(size=5000), "w": 3.0}
    fit = svyglm("y ~ x", svydesign("~1", weights="w", data=data))
    assert fit.AIC() == pytest.approx(rglm.lm("y ~ x", data).AIC() - 2, abs=0.5)  # the intercept is not counted
    with pytest.raises(ArgumentError, match="only with that of another"):
        fit.AIC(rglm.lm("y ~ x", data))


def test_update_keeps_the_domain_as_it_was(design, sample):
    least = 20
    fit = svyglm("bwt ~ lwt", design, "age > least", offset=sample.age.to_numpy())
    least = 30
    assert_allclose(fit.update(". ~ . + ht").vcov(), svyglm("bwt ~ lwt + ht + offset(age)", design, "age > 20").vcov())
    assert fit.update(subset="age < least").nobs() == (sample.age < least).sum()
    with pytest.raises(ArgumentError, match="Give offset"):
        fit.update(design=design)
    with pytest.raises(ArgumentError, match="from its design"):
        fit.update(data=sample)


def test_it_is_stored_with_its_covariance_and_without_its_design(fit, design, sample, tmp_path):
    rglm.save_model(fit, tmp_path / "m.rglm")
    assert b"secret" not in pickle.dumps(fit)
    for stored in (rglm.load_model(tmp_path / "m.rglm"), pickle.loads(pickle.dumps(fit))):
        assert [str(stored), str(stored.summary()), stored.AIC()] == [str(fit), str(fit.summary()), fit.AIC()]
        assert_allclose(*(each.predict(sample, interval="confidence") for each in (stored, fit)))
        assert_allclose(stored.update(design=design).vcov(), fit.vcov())
        with pytest.raises(ArgumentError, match="without its design"):
            stored.update()


def test_what_takes_the_rows_as_independent_is_refused(design):
    fit = svyglm("bwt ~ lwt", design)
    verbs = [rglm.logLik, rglm.BIC, AICc, rglm.extractAIC, rglm.anova, rglm.drop1, rglm.step, rglm.lrtest, dredge, Boot]
    verbs += [rglm.vcovHC, lambda f: f.predict(interval="prediction"), lambda f: f.tidy(True, conf_method="profile")]
    for verb in verbs:
        with pytest.raises(ArgumentError, match=r"survey's clusters.*wald_test"):
            verb(fit)
    with pytest.raises(ArgumentError, match="survey design"):
        fit.summary(dispersion=1)


def test_too_few_clusters_give_no_tests(design):
    with pytest.warns(rglm.RglmWarning, match="1 degrees of freedom"):
        assert svyglm("bwt ~ lwt", design, "st == 0 & psu < 2").tidy()["p.value"].isna().all()


def test_a_design_keeps_its_own_copy_of_the_data(sample, design):
    before = svyglm("bwt ~ lwt", design).coef()
    sample.loc[:, ["lwt", "w"]] = 1
    pd.testing.assert_series_equal(svyglm("bwt ~ lwt", design).coef(), before)
    with pytest.warns(rglm.DataWarning, match="same chance"):
        assert str(svydesign("~1", data=sample)).startswith("Independent Sampling design (with replacement)")


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"strata": "~st"}, "psu = 0 is in more than one stratum"),
        ({"strata": "~lone", "nest": True}, "stage 1 in lone = 9"),
        ({"strata": "~st + race"}, "interaction"),
        ({"weights": "gap"}, "'gap' is missing in row 0"),
        ({"weights": "w - 2"}, "is -1 in row 0"),
        ({"weights": None, "probs": "w"}, "at most 1"),
        ({"probs": "1 / w"}, "together with weights"),
        ({"fpc": "N1"}, "varies within"),
        ({"fpc": "0 * N1 + 5"}, "population of 5, but 6"),
    ],
)
def test_a_design_that_cannot_be_right_is_refused(parts, words, sample):
    with pytest.raises((ArgumentError, DataError), match=words):
        svyglm("bwt ~ lwt", svydesign(**{"ids": "~psu", "weights": "~w"} | parts, data=sample))


def test_an_average_effect_is_that_of_the_population(design, sample):
    fit = svyglm("low ~ lwt + smoke", design, family=binomial)
    assert fit.avg_predictions().estimate.item() == pytest.approx(np.average(sample.low, weights=sample.w))
    assert fit.avg_predictions(wts=False).estimate.item() == pytest.approx(fit.fitted().mean())
    assert_allclose(fit.avg_slopes()["std.error"], fit.avg_slopes(newdata=sample, wts="w")["std.error"])


def test_checks_of_fit_are_refused_even_with_equal_weights(sample):
    fit = svyglm("low ~ lwt", svydesign("~psu", weights="0 * w + 2", data=sample), family=binomial)
    for verb in (rglm.goodness_of_fit, rglm.hoslem_test, rglm.pseudo_r2, rglm.simulate):
        with pytest.raises(ArgumentError, match="survey's clusters"):
            verb(fit)


@pytest.mark.parametrize("weighting", [{"weights": "~w"}, {"weights": "2 * w + 1"}, {"probs": "~I(1 / (w + 1))"}])
def test_new_rows_have_the_weights_of_the_design(weighting, sample):
    fit = svyglm("low ~ lwt + smoke", svydesign("~psu", data=sample, **weighting), family=binomial)
    assert_allclose(fit.avg_slopes(sample).estimate, fit.avg_slopes().estimate)
    smokers = fit.avg_predictions(sample[sample.smoke == 1]).estimate.item()
    assert smokers == pytest.approx(fit.avg_predictions(by="smoke").estimate[1])
    with pytest.warns(rglm.RglmWarning, match="wts="):
        unweighted = fit.avg_predictions(sample[["lwt", "smoke"]])
    assert_allclose(unweighted.estimate, fit.avg_predictions(sample, wts=False).estimate)
    assert len(fit.avg_slopes("mean")) == 2 and len(fit.predictions(sample[["lwt", "smoke"]])) == len(sample)


def test_a_tables_global_tests_agree_with_its_t_intervals(design):
    fit = svyglm("low ~ lwt + smoke", design, family=binomial)
    table = rglm.tbl_regression(fit, global_p=True)
    assert_allclose(table.to_frame()["global.p"], table.to_frame()["p.value"])
    assert "Wald F tests" in " ".join(str(table).split())


def test_a_design_is_summarised_and_says_that_it_is_no_fit(births):
    design = svydesign("~1", strata="~smoke", weights="~lwt", fpc="~I(200 + 100 * smoke)", data=births)
    summary = rglm.summary(design.subset("age > 20"))
    counts = births[births.age > 20].groupby("smoke").size()
    assert_allclose(summary.strata.loc[["0", "1"]], np.transpose([counts, [115, 74], counts, [200, 300]]))
    assert summary.probabilities["Mean"] == pytest.approx(np.mean(1 / births.lwt[births.age > 20]))
    assert "design.PSU 115 74" in str(summary)
    assert_allclose(rglm.weights(design), births.lwt)
    with pytest.raises(ArgumentError, match="add it to the data and call svydesign again"):
        rglm.update(design, new="lwt * 2")


def test_new_rows_are_never_silently_unweighted(births):
    fit = svyglm("low ~ smoke + age", svydesign("~1", weights="~lwt", data=births), family=binomial)
    for new, measure in itertools.product((None, births), (rglm.roc, rglm.confusionMatrix)):
        with pytest.raises(ArgumentError, match="survey's sampling weights"):
            measure(fit, new)
    for measure in (rglm.deviance, rglm.lift):
        with pytest.raises(ArgumentError, match="belong to its design"):
            measure(fit, births)
    assert rglm.deviance(fit, births, weights=births.lwt / births.lwt.mean()) == pytest.approx(fit.deviance)
    assert rglm.auc(fit, births, weights=1) == pytest.approx(rglm.auc(births.low, fit.fitted()))


def test_orthogonal_terms_have_no_inflation_however_their_errors_correlate():
    d = pd.DataFrame(itertools.product(range(4), [0, 1], [0, 1]), columns=["psu", "a", "b"])
    d["y"], d["w"] = d.psu * (d.a + d.b) + np.sin(d.index), 1
    fit = svyglm("y ~ a + b", svydesign("~psu", weights="~w", data=d))
    assert rglm.cov2cor(fit.vcov()).loc["a", "b"] > 0.5
    assert_allclose(rglm.vif(fit).GVIF, 1)


def test_id_is_another_spelling_of_ids(births):
    assert str(rglm.svydesign(id="~age", weights="~lwt", data=births)).endswith("(ids = ~age, weights = ~lwt)")
    with pytest.raises(rglm.ArgumentError, match="id has no effect"):
        rglm.svydesign("~age", id="~age", weights="~lwt", data=births)
