"""Models with several linear predictors, against R's figures and against the simpler models that they contain."""

import pickle

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rglm
from rglm import (
    ArgumentError,
    DataError,
    FormulaError,
    SeparationWarning,
    binomial,
    glm,
    hurdle,
    multinom,
    polr,
    zeroinfl,
)
from rglm.families.vector.classes import Cumulative, Multinomial
from rglm.families.vector.zeros import Hurdle, ZeroInflated
from rglm.solver.joint import solve

PUBLIC = {name: getattr(rglm, name) for name in rglm.__all__}
# The log-likelihood, the first two coefficients, the last, and the first two standard errors.
FROM_R = {
    "multinom('o ~ Eth + Age', d)": "-145.9 0.997471 -0.856315 0.931102 0.527196 0.420817",
    "polr('o ~ Eth + Age', d)": "-148.815 -1.05474 -0.451078 0.778116 0.321667 0.451206",
    "polr('o ~ Eth + Age', d, method='probit')": "-148.856 -0.627393 -0.271685 0.439993 0.189539 0.271106",
    "polr('o ~ Eth + Age', d, method='cloglog')": "-147.39 -0.680197 -0.410078 0.597275 0.21055 0.285376",
    "polr('o ~ Eth + Age', d, method='loglog')": "-150.96 -0.673582 -0.156743 0.332079 0.208847 0.305688",
    "zeroinfl('z ~ Eth + Age | Sex', d)": "-891.208 3.04222 -0.343109 -0.256471 0.0533598 0.0423654",
    "zeroinfl('z ~ Eth', d, dist='negbin', link='probit')": "-531.327 3.13082 -0.38583 0.683846 0.0951075 0.138767",
    "zeroinfl('z ~ 0 + Eth | Eth + Lrn', d, dist='geometric')": "-538.845 3.09457 2.69395 -0.226774 0.128798 0.13568",
    "hurdle('z ~ Eth + Age | Sex', d, dist='negbin')": "-523.509 3.10254 -0.382182 0.25643 0.169629 0.131053",
    "hurdle('z ~ Eth | Sex', d, zero_dist='poisson')": "-991.608 3.13825 -0.378678 0.119823 0.0262342 0.0421893",
}
FITTERS = {
    "multinom": lambda terms, d, **more: multinom(f"o ~ {terms}", d, **more),
    "polr": lambda terms, d, **more: polr(f"o ~ {terms}", d, **more),
    "zeroinfl": lambda terms, d, **more: zeroinfl(f"z ~ {terms}", d, dist="negbin", **more),
    "hurdle": lambda terms, d, **more: hurdle(f"z ~ {terms}", d, dist="negbin", **more),
}
each_fitter = pytest.mark.parametrize("fitter", FITTERS.values(), ids=FITTERS)
quiet = pytest.mark.filterwarnings("ignore::rglm.RglmWarning")


@pytest.fixture
def days(quine):
    classes, rng = pd.cut(quine.Days, [-1, 5, 20, 100], labels=["few", "some", "many"]), np.random.default_rng(0)
    return quine.assign(o=classes, z=quine.Days * (quine.Days > 3), x=rng.normal(size=146), n=rng.integers(0, 4, 146))


def drawn(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.normal(size=rows), "g": rng.choice(list("abc"), rows), "t": rng.uniform(1, 3, rows)})
    counts = rng.poisson(np.exp(1 + 0.4 * frame.x) * rng.gamma(4, 0.25, rows)) * (rng.logistic(frame.x) > -1)
    return frame.assign(o=np.digitize(rng.logistic(frame.x), [-1, 0, 1]), z=counts)


@pytest.mark.parametrize("call", FROM_R)
def test_the_figures_are_rs(call, days):
    fit = eval(call, PUBLIC, {"d": days})
    mine = [fit.logLik(), *np.ravel(fit.coef())[[0, 1, -1]], *np.sqrt(np.diag(fit.vcov()))[:2]]
    assert_allclose(mine, np.array(FROM_R[call].split(), float), rtol=1e-4)


def test_the_summaries_are_rs(days):
    assert "few|some  -1.2310  0.2969    -4.1455" in str(polr("o ~ Eth + Sex", days).summary())
    assert "Std. Errors:\n     (Intercept)      EthN      SexM\nsome   0.36912" in str(
        multinom("o ~ Eth + Sex", days).summary()
    )
    text = str(zeroinfl("z ~ Eth | Sex", days, dist="negbin").summary())
    assert "-1.1004 -0.7156 -0.3218  0.4093  4.5539" in text
    assert "Log(theta)    0.6380     0.1512   4.219 2.46e-05 ***\n\nZero-inflation" in text


LINKS = ("logit", "probit", "cloglog", "cauchit")
FAMILIES = [Multinomial(), *map(Cumulative, ("logistic", "loglog", *LINKS[1:]))]
FAMILIES += [kind(dist, link) for kind in (ZeroInflated, Hurdle) for dist in ("poisson", "negbin") for link in LINKS]


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: f"{family.title} {family.link_name}")
def test_the_derivatives_are_those_of_the_density(family):
    y, count = np.tile(np.arange(4.0), 3), len(family.equations("abcd"))
    eta = np.vstack([np.linspace(-1.5, 1, 12), np.full((count - 1, 12), 0.6).cumsum(axis=0)])
    _, scores, weights = family.derivatives(y, eta)
    weights = dict(weights)
    for j, step in enumerate(1e-6 * np.eye(count)[..., None]):
        above, below = family.derivatives(y, eta + step), family.derivatives(y, eta - step)
        assert_allclose(scores[j], (above[0] - below[0]) / 2e-6, atol=1e-7)
        for k in range(j + 1):
            assert_allclose(weights.get((k, j), 0 * y), (below[1][k] - above[1][k]) / 2e-6, atol=1e-7)


@pytest.mark.parametrize("largest", [50, 3_000_000])
def test_a_negative_binomial_holds_for_any_count(largest):
    y, eta = np.array([1.0, largest]), np.array([np.log([2, largest]), [-50, -50], [1, 1]])
    wanted = stats.nbinom.logpmf(y, np.e, np.e / (np.e + np.exp(eta[0])))
    assert_allclose(ZeroInflated("negbin").log_density(y, eta), wanted, rtol=1e-7)


def test_two_classes_are_a_logistic_model(days):
    two, plain = multinom("Lrn ~ Eth + x", days), glm("Lrn ~ Eth + x", binomial, days, epsilon=1e-14)
    assert_allclose(two.coef(), plain.coef(), atol=1e-6)
    assert_allclose(two.confint(method="profile"), plain.confint(), atol=2e-3)
    assert_allclose(two.vcovCL("Age"), plain.vcovCL("Age"), rtol=1e-4)
    assert_allclose(two.predict(type="probs"), plain.fitted(), atol=1e-6)


def test_each_part_has_its_own_terms_and_offset():
    frame = drawn(400)
    fit = hurdle("z ~ x * g + offset(t / 9) | 0 + g + offset(log(t))", frame, link="cloglog")
    plain = glm("I(z > 0) ~ 0 + g + offset(log(t))", binomial("cloglog"), frame)
    assert_allclose(fit.coef().filter(like="zero_"), plain.coef(), atol=1e-4)
    assert_allclose(
        fit.coef().filter(like="count_"), hurdle("z ~ x * g | 1", frame, offset="t / 9").coef()[:-1], atol=1e-5
    )
    assert_allclose(fit.predict(frame, "prob0"), 1 - plain.fitted(), atol=1e-4)
    assert fit.update(". ~ . - x:g | . + x").formula == "z ~ x + g + offset(t/9) | g + x + offset(log(t)) - 1"


@each_fitter
def test_weights_are_repeats(fitter, days):
    weighted, repeated = fitter("Eth + x", days, weights="n"), fitter("Eth + x", days.loc[days.index.repeat(days.n)])
    assert_allclose(weighted.vcov(), repeated.vcov(), rtol=1e-4, atol=1e-8)
    assert weighted.logLik() == pytest.approx(repeated.logLik())


def test_counts_of_classes_are_the_same_as_their_rows(days):
    table = pd.crosstab(days.Age, days.o).rename(columns=str).reset_index()
    fit = multinom("cbind(few, some, many) ~ Age", table)
    pd.testing.assert_frame_equal(fit.coef(), multinom("o ~ Age", days).coef(), atol=1e-5)
    assert fit.nobs() == 146


@each_fitter
def test_units_and_aliased_columns_change_nothing(fitter, days):
    fit, other = (
        fitter("Eth + x + I(x^2)", days),
        fitter("Eth + x + I(x^2) + I(2 * x)", days.assign(x=2e7 + 1e4 * days.x)),
    )
    assert_allclose(other.fitted(), fit.fitted(), rtol=1e-4)
    assert np.isnan(np.ravel(other.coef())[-1])


@each_fitter
def test_a_start_from_a_sample_and_dask_change_nothing(fitter, monkeypatch):
    frame = drawn(4000)
    fit, lazy = fitter("x + g", frame), fitter("x + g", dd.from_pandas(frame, 2))
    monkeypatch.setattr(solve, "_SAMPLE", 100), monkeypatch.setattr(solve, "_ROWS_FOR_EACH", 10)
    for other in (lazy, fitter("x + g", frame)):
        assert_allclose(other.coef(), fit.coef(), atol=1e-5)
    assert_allclose(lazy.avg_slopes().estimate, fit.avg_slopes().estimate, atol=1e-6)


@each_fitter
def test_a_slope_and_its_error_are_those_of_a_small_change(fitter, days):
    fit = fitter("Eth * poly(x, 2)", days) if fitter is FITTERS["polr"] else fitter("Eth + exp(x / 4)", days)
    slopes, changes = fit.avg_slopes(variables="x"), fit.avg_comparisons(variables={"x": 1e-4})
    above = fit.predict(days.assign(x=days.x + 1e-4), "probs" if "group" in slopes else "response")
    assert_allclose(changes.estimate, (above - fit.fitted()).mean(), rtol=1e-6)
    assert_allclose(slopes[["estimate", "std.error"]], 1e4 * changes[["estimate", "std.error"]], rtol=2e-3, atol=1e-5)


def test_the_means_of_a_saturated_model_are_the_observed_shares(days):
    table = multinom("o ~ Eth * Sex", days).emmeans("~ o | Eth", weights="cells").summary()
    counts = pd.crosstab(days.Eth, days.o)
    assert_allclose(table["prob"], counts.div(counts.sum(axis=1), axis=0).stack(), atol=1e-6)
    first = multinom("o ~ Eth", days).emmeans("~ o | Eth").summary().iloc[0]
    assert first["SE"] == pytest.approx(np.sqrt(first["prob"] * (1 - first["prob"]) / counts.loc["A"].sum()), rel=1e-5)


def test_ordinal_means_and_limits_are_rs(days):
    fit = polr("o ~ Eth + Sex", days)
    assert " A    0.510 0.227 Inf    0.0651     0.954" in str(fit.emmeans("Eth"))
    assert " some|many   0.601 0.0558 Inf" in str(fit.emmeans("~ cut | Eth", mode="cum.prob"))
    assert_allclose(np.diag(fit.vcovHC("HC0")), [0.10129243, 0.09712402, 0.09617706, 0.08454734], rtol=1e-4)
    held = polr(f"o ~ Sex + offset({fit.confint().iloc[0, 0]} * (Eth == 'N'))", days)
    assert held.deviance - fit.deviance == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-5)
    assert "odds of a higher o, towards many rather than few" in fit.interpret()["EthN"]


@each_fitter
def test_terms_are_tested_by_refitting(fitter, days):
    fit, smaller = fitter("Eth + x", days), fitter("Eth", days)
    gain = 2 * (fit.logLik() - smaller.logLik())
    found = fit.Anova(2, "LR")["LR Chisq"]["x"], fit.drop1(test="Chisq")["LRT"]["x"], fit.lrtest("x").statistic
    assert_allclose(found, gain, atol=1e-6)
    assert fit.step(trace=False).formula == smaller.formula
    assert fit.wald_test("x").statistic == pytest.approx(fit.Anova(2, "Wald")["Chisq"]["x"])
    usual = "Wald" if "zero_x" in fit.vcov() else "LR"
    assert str(fit.Anova()) == str(fit.Anova(2, usual))


def test_a_class_that_never_occurs_in_a_level_is_separation(days):
    rows = days[(days.Age != "F3") | (days.o != "many")]
    with pytest.warns(SeparationWarning, match="'many:AgeF3', because"):
        fit = multinom("o ~ Age", rows)
    assert fit.coef().loc["many", "AgeF3"] == -np.inf
    assert_allclose(fit.coef().iloc[:, :3], multinom("o ~ Age", rows[rows.Age != "F3"]).coef(), atol=1e-5)
    assert_allclose(fit.predict({"Age": "F3"}, "probs"), [[9 / 17, 8 / 17, 0]], atol=1e-7)


@quiet
@pytest.mark.parametrize("method", ["logistic", "probit", "cloglog", "cauchit"])
def test_ordinal_separation(method, days):
    assert polr("o ~ Days", days, method=method).coef()["Days"] == np.inf
    fit = polr("o ~ Age", days[(days.Age != "F3") | (days.o == "many")], method=method)
    assert_allclose(fit.coef(), [*polr("o ~ Age", days[days.Age != "F3"], method=method).coef(), np.inf], atol=1e-4)
    low, high = fit.confint("AgeF3").iloc[0]
    assert 0 < low < high == np.inf


def test_no_excess_zeros_and_no_extra_spread_are_found(days):
    frame = days.assign(z=np.random.default_rng(1).binomial(5, 0.3, 146))
    with pytest.warns(SeparationWarning, match="excess zero goes to 0.*theta is infinite"):
        fit = zeroinfl("z ~ Eth + x | 1", frame, dist="negbin")
    plain = glm("z ~ Eth + x", rglm.poisson, frame)
    assert_allclose(fit.coef(), [*plain.coef(), -np.inf], atol=1e-6)
    assert_allclose(fit.vcov().iloc[:3, :3], plain.vcov(), rtol=1e-3)
    assert (fit.theta, fit.logLik()) == (np.inf, pytest.approx(plain.logLik()))


@quiet
def test_no_start_finds_a_higher_zero_inflated_likelihood(monkeypatch):
    frames = [drawn(50, seed) for seed in range(4)]
    usual = [zeroinfl("z ~ x | t", frame).logLik() for frame in frames]
    monkeypatch.setattr(solve, "_TRIES", 25)
    assert_allclose(usual, [zeroinfl("z ~ x | t", frame).logLik() for frame in frames], atol=1e-5)


@pytest.mark.parametrize("fitter", [zeroinfl, hurdle])
def test_draws_and_probabilities_agree_with_the_mean(fitter):
    fit = fitter("z ~ x", drawn(300), dist="negbin")
    chances, draws = fit.predict(type="prob", at=range(200)), fit.simulate(100, seed=1)
    assert_allclose(chances @ np.arange(200), fit.fitted(), rtol=1e-6)
    assert_allclose([(draws == k).mean(axis=None) for k in range(4)], chances.mean()[:4], atol=0.01)
    assert_allclose(fit.rootogram(max=5, plot=False)["expected"], chances.sum()[:6])
    assert fit.testUniformity().p_value > 0.01


@pytest.mark.parametrize("mean", [0.2, 8, 95, 2000])
def test_small_and_large_counts_are_drawn_by_inversion(mean):
    eta, above = np.tile([[np.log(mean)], [-1], [np.log(3)]], 500), np.random.default_rng(1).random((2, 500))
    wanted = stats.nbinom(3, 3 / (3 + mean)).isf(np.minimum(above * (1 + np.exp(-1)), 1)).clip(0)
    assert_allclose(ZeroInflated("negbin").draws(np.random.default_rng(1), eta, 2), wanted)


def test_simulated_classes_have_the_fitted_shares(days):
    fit = polr("o ~ Eth", days)
    draws = fit.simulate(200, seed=1)
    assert draws.sim_1.dtype == days.o.dtype
    assert_allclose([(draws == each).mean(axis=None) for each in fit.lev], fit.fitted().mean(), atol=0.01)


def test_brants_test_holds_its_size_and_sees_unequal_slopes():
    p_values = [polr("o ~ x + t", drawn(300, seed)).brant()["probability"]["Omnibus"] for seed in range(80)]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01
    frame = drawn(600)
    table = polr("o ~ x + g", frame.assign(o=np.where(frame.o < 3, np.roll(frame.o, 1) % 3, 3))).brant(by_var=True)
    assert (table["df"].tolist(), (table["probability"] < 0.001).tolist()) == ([6, 2, 4], [True, True, False])


def test_vuongs_test(days):
    inflated, plain = zeroinfl("z ~ Eth | Sex", days, dist="negbin"), glm("z ~ Eth", rglm.poisson, days)
    assert rglm.vuong(inflated, hurdle("z ~ Eth | Sex", days, dist="negbin")).iloc[0, 0] == pytest.approx(
        1.876, abs=1e-3
    )
    gaps = stats.poisson.logpmf(days.z, plain.fitted()) - np.log(
        inflated.predict(type="prob").to_numpy()[days.index, days.z]
    )
    wanted = (gaps.sum() + 3 * np.array([0, 1, np.log(146) / 2])) / (gaps.std(ddof=1) * np.sqrt(146))
    assert_allclose(plain.vuong(inflated).iloc[:, 0], wanted)


def test_tables_and_plots_have_each_predictor(days):
    fit = multinom("o ~ Eth + x", days)
    assert "many vs. few: x" in str(fit.tbl_regression(exponentiate=True))
    assert "zero_SexM" in str(rglm.modelsummary([zeroinfl("z ~ Eth | Sex", days)]))
    assert_allclose(sum(line.get_ydata() for line in fit.plot_effect("x", rug=False).lines), 1)
    bars = glm("Days ~ Eth", rglm.poisson, days).rootogram(max=9, scale="raw").patches
    assert [bar.get_height() for bar in bars] == pytest.approx(np.bincount(days.Days)[:10])
    plt.close("all")


@each_fitter
def test_a_stored_model_answers_alike(fitter, days, tmp_path):
    fit = fitter("Eth + x", days)
    rglm.save_model(fit, tmp_path / "model.rglm")
    for other in (rglm.load_model(tmp_path / "model.rglm"), pickle.loads(pickle.dumps(fit))):
        assert (str(other.summary()), str(other.emmeans("Eth"))) == (str(fit.summary()), str(fit.emmeans("Eth")))
        pd.testing.assert_series_equal(other.predict(days), fit.predict())
        assert str(other.update(data=days)) == str(fit)


class Normal(rglm.VectorFamily):
    parts, slip = ("mean", "log_sd"), 1

    def mean(self, eta):
        return eta[0]

    def derivatives(self, y, eta):
        z, unit = (y - eta[0]) * np.exp(-eta[1]), np.exp(-eta[1])
        weights = {(0, 0): unit**2, (0, 1): 2 * z * unit * self.slip, (1, 1): 2 * z**2}
        return stats.norm.logpdf(z) - eta[1], [z * unit, z**2 - 1], weights


def test_a_family_of_ones_own(days):
    fit, plain = rglm.vglm("Days ~ Eth + x | 1", Normal, days), rglm.lm("Days ~ Eth + x", days)
    assert_allclose([*fit.coef()[:3], fit.AIC()], [*plain.coef(), plain.AIC()], rtol=1e-5)
    with pytest.raises(ArgumentError, match=r"weight \(0, 1\) is not"):
        rglm.vglm("Days ~ Eth", type("Slip", (Normal,), {"slip": 2}), days)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        ("polr('Age ~ x', d)", DataError, "plain text"),
        ("polr('factor(Sex) ~ x', d)", DataError, "use glm"),
        ("polr('o ~ 0 + Eth', d)", FormulaError, "thresholds"),
        ("multinom('o ~ offset(x)', d)", ArgumentError, "One offset"),
        ("multinom('x ~ 1', pd.DataFrame({'x': range(600)}))", rglm.LimitError, "600 classes"),
        ("zeroinfl('I(z / 2) ~ x', d)", DataError, "not whole numbers"),
        ("hurdle('I(z + 1) ~ x', d)", DataError, "no zeros"),
        ("zeroinfl('z ~ x | Age | Sex', d)", FormulaError, "3 parts"),
        ("glm('o ~ x', 'multinomial', d)", ArgumentError, "multinom\\("),
        ("multinom('o ~ x', d).vcovHC()", ArgumentError, "HC0"),
        ("multinom('o ~ x', d).calibration()", ArgumentError, "one linear predictor"),
        ("multinom('o ~ x', d).predict(se_fit=True)", ArgumentError, "predictions"),
    ],
)
def test_what_cannot_be_done_is_refused(call, error, words, days):
    with pytest.raises(error, match=words):
        eval(call, PUBLIC | {"pd": pd, "d": days})


def test_an_unused_class_and_a_doubtful_order_are_reported(days):
    with pytest.warns(rglm.DataWarning, match="No row has 'o' equal to 'few'"):
        assert multinom("o ~ x", days, weights="1 * (o != 'few')").lev == ["some", "many"]
    with pytest.warns(rglm.DataWarning, match="F0 < F1 < F2 < F3"):
        polr("factor(Age) ~ x", days)


def test_crude_models_keep_each_term_in_its_own_parts(days):
    table = rglm.tbl_uvregression("z ~ Eth + x + offset(log(n + 1)) | Sex + x", data=days, method=hurdle).to_frame()
    alone = [hurdle(f"z ~ offset(log(n + 1)) + {terms}", days).coef() for terms in ("Eth | 1", "x | x", "1 | Sex")]
    wanted = [value for each in alone for name, value in each.items() if "Intercept" not in name]
    assert_allclose(table["estimate"].dropna(), wanted)
    for fitter, name in [(polr, "x"), (multinom, "some:x")]:
        crude = rglm.tbl_uvregression("o ~ x + Eth", data=days, method=fitter).to_frame()
        assert crude["estimate"].iloc[0] == pytest.approx(rglm.confint_default(fitter("o ~ x", days)).loc[name].mean())
    with pytest.raises(ArgumentError, match="method=polr"):
        rglm.tbl_uvregression("o ~ x", polr, days)


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
def test_a_hurdle_predicts_zero_for_a_level_of_zeros(days, link):
    days["z"] *= days.Age != "F3"
    with pytest.warns(SeparationWarning):
        fit = hurdle("z ~ x * Age | x + Age", days, link=link)
    rest, new = hurdle("z ~ x * Age | x + Age", days[days.Age != "F3"], link=link), {"x": 0, "Age": "F3"}
    assert_allclose(fit.predict(days), fit.fitted(), atol=1e-7)
    assert_allclose(fit.predict(new, "prob", at=[0, 1]), [[1, 0]], atol=1e-7)
    assert fit.predict(new, "prob0").item() == pytest.approx(1)
    assert fit.emmeans("Age").summary()["emmean"].iloc[-1] == pytest.approx(0, abs=1e-7)
    slopes = [each.avg_slopes(variables="x")[["estimate", "std.error"]] for each in (fit, rest)]
    assert_allclose(slopes[0], slopes[1] * (days.Age != "F3").mean(), rtol=1e-4)
    with pytest.warns(rglm.DataWarning, match="cannot estimate 1"):
        assert fit.predict(new, "count").isna().all()


@each_fitter
def test_augment_adds_what_predict_gives(fitter, days):
    days.loc[2, "x"] = np.nan
    fit = fitter("x + Eth", days, na_action="exclude")
    lazy = fitter("x + Eth", dd.from_pandas(days, 2), na_action="exclude").augment().compute()
    for table in (fit.augment(), fit.augment(days), fit.augment(newdata=days), lazy):
        pd.testing.assert_series_equal(table[".fitted"], fit.predict(), check_names=False, check_categorical=False)
    with pytest.raises(ArgumentError, match="se_fit"):
        fit.augment(se_fit=True)


def test_augment_has_a_column_for_each_class(days):
    fit = polr("o ~ x", days)
    for table in (fit.augment(type_predict="probs"), fit.augment(newdata=days, type_predict="probs")):
        assert_allclose(table[[".fitted.few", ".fitted.some", ".fitted.many"]], fit.fitted())


@each_fitter
def test_an_average_of_models_predicts(fitter, days):
    fits = [fitter(terms, days) for terms in ("Eth", "Eth + x")]
    weights = np.exp(-(np.array([rglm.AICc(fit) for fit in fits]) - rglm.AICc(fits[0])) / 2)
    wanted = np.average([fit.fitted() for fit in fits], axis=0, weights=weights)
    assert_allclose(rglm.predict(rglm.model_avg(fits), days), wanted)


@pytest.mark.parametrize("has_firth", [False, True])
def test_firths_method_is_advised_only_where_there_is_one(days, has_firth):
    days.loc[days.Age == "F3", "o"] = "few"
    with pytest.warns(SeparationWarning) as caught:
        fit = glm("o != 'few' ~ Age + Eth", binomial, days) if has_firth else polr("o ~ Age + Eth", days)
        fit.avg_slopes(), fit.Anova(test_statistic="Wald"), fit.emmeans("Eth")
    with pytest.raises(ArgumentError) as refusal:
        fit.vif()
    messages = [str(refusal.value), *(str(each.message) for each in caught)]
    assert len(messages) > 3
    assert {"firth" in message for message in messages} == {has_firth}


def test_a_rootogram_hides_nothing_silently(days):
    fit = glm("I(Days + 100) ~ Eth", "poisson", days)
    with pytest.warns(rglm.RglmWarning, match="up to 181"):
        fit.rootogram(plot=False)
    ax = fit.rootogram(max=181)
    assert ax.get_ylim()[0] < min(bar.get_y() for bar in ax.patches) - 0.01
    plt.close(ax.figure)


def test_a_family_that_is_incomplete_is_told_what_it_lacks(days):
    class Meanless(rglm.VectorFamily):
        parts = ("mean", "log_sd")

        def derivatives(self, y, eta):
            z, unit = (y - eta[0]) * np.exp(-eta[1]), np.exp(-eta[1])
            weights = {(0, 0): unit**2, (0, 1): 2 * z * unit, (1, 1): 2 * z**2}
            return -(z**2) / 2 - eta[1], [z * unit, z**2 - 1], weights

    class Normal(Meanless):
        def mean(self, eta):
            return eta[0]

    class Short(Normal):
        def derivatives(self, y, eta):
            return super().derivatives(y, eta)[:2]

    for family, words in [(Meanless, "called mean"), (Short, "2 scores and a dict")]:
        with pytest.raises(ArgumentError, match=words):
            rglm.vglm("x ~ 1", family, days)
    # So far from the start, differences of the log density are mostly rounding, and are no sign of a slip.
    assert rglm.vglm("I(x + 1e8) ~ 1", Normal, days).coef().iloc[0] - 1e8 == pytest.approx(days.x.mean(), abs=1e-4)


def test_an_average_refuses_coefficients_that_only_share_a_name(days):
    for fits in ([zeroinfl("z ~ x", days), hurdle("z ~ Eth", days)], [polr("o ~ x", days), multinom("o ~ Eth", days)]):
        with pytest.raises(ArgumentError, match="one kind"):
            rglm.model_avg(fits)


def test_an_average_says_how_to_get_classes(days):
    with pytest.raises(ArgumentError, match="idxmax"):
        rglm.model_avg([polr("o ~ x", days), polr("o ~ Eth", days)]).predict(days, "class")


@pytest.mark.parametrize(
    ("fitter", "left", "ratio"), [(multinom, [288, 286], 2.1008223), (polr, [143, 142], 1.6579194)]
)
def test_anova_of_two_fits_is_rs(fitter, left, ratio, days):
    table = rglm.anova(fitter("o ~ Eth", days), fitter("o ~ Eth + Sex", days))
    assert (list(table["Model"]), list(table["Resid. df"])) == (["Eth", "Eth + Sex"], left)
    assert_allclose(
        table.iloc[1][["LR stat.", "Pr(Chi)"]].astype(float), [ratio, stats.chi2.sf(ratio, -np.diff(left)[0])], 1e-6
    )


def test_ordered_without_levels_warns_that_it_sorts_text(days):
    with pytest.warns(rglm.RglmWarning, match="few < many < some. Give the order, as in ordered.o, levels"):
        polr("ordered(o) ~ Eth", days.astype({"o": str}))
    assert_allclose(rglm.coef(polr("ordered(o) ~ Eth", days)), rglm.coef(polr("o ~ Eth", days)))
