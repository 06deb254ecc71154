"""Absorbed effects: against fixest's recorded digits, and against the same model with dummy factors."""

import itertools
import pickle
import re
import warnings
from pathlib import Path

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import feglm, feols, fepois, glm, lm
from rglm.solver.absorbed import rank
from rglm.solver.absorbed.structure import Structure

DEATHS = pd.read_csv(Path(__file__).parents[2] / "data" / "fatalities.csv")
FAMILIES = {
    "size": rglm.gaussian(),
    "count": rglm.poisson(),
    "y": rglm.binomial("probit"),
    "cost": rglm.Gamma("log"),
    "time": rglm.Gamma(),
}
EXACT = rglm.ssc(K_adj=False)


@pytest.fixture(autouse=True)
def quiet():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rglm.RglmWarning)
        yield


@pytest.fixture
def d():
    rng, n = np.random.default_rng(1), 400
    d = pd.DataFrame({name: rng.integers(size, size=n) for name, size in {"a": 12, "b": 5, "c": 3, "k": 9}.items()})
    d = d.assign(x=rng.normal(size=n), g=rng.choice(list("pqr"), n), w=rng.integers(1, 4, n), z=rng.normal(size=n) / 5)
    eta = 0.4 * d.x + np.sin(d.a) / 2 + np.cos(d.b) / 3
    d["size"], d["count"], d["y"] = eta + rng.normal(size=n), rng.poisson(np.exp(eta)), 1 * (rng.normal(size=n) < eta)
    return d.assign(cost=rng.gamma(3, np.exp(eta)), time=rng.gamma(3, 1 / (3 + eta)))


def with_dummies(formula, d, family, **arguments):
    left, right = formula.split(" | ")
    dummies = " + ".join(f"factor({each})" for each in right.split(" + "))
    return glm(left.replace("~", f"~ {dummies} +"), family, d, epsilon=1e-14, **arguments)


def test_fixests_summary():
    fit = feols("I(fatal/pop * 10000) ~ beertax + unemp | state + year", DEATHS, "cluster")
    assert [line.rstrip() for line in str(fit).splitlines()] == [
        "OLS estimation, Dep. Var.: I(fatal/pop * 10000)",
        "Observations: 336",
        "Fixed-effects: state: 48,  year: 7",
        "Standard-errors: Clustered (state)",
        "         Estimate Std. Error  t value   Pr(>|t|)",
        "beertax -0.539767   0.328765 -1.64180 1.0731e-01",
        "unemp   -0.095104   0.014985 -6.34655 8.0288e-08 ***",
        "---",
        "Signif. codes:  0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1",
        "RMSE: 0.147056     Adj. R2: 0.920182",
        "                 Within R2: 0.293889",
    ]


def test_fixests_corrections_and_normalisation():
    formula = "fatal ~ beertax + unemp + offset(log(pop)) | state + year"
    fit = fepois(formula, DEATHS)
    errors = [fit.vcov(kind).iloc[0, 0] ** 0.5 for kind in ("iid", "hetero", "~ state", "twoway")]
    assert_allclose(errors, [0.0414230193, 0.0878956399, 0.129916159, 0.12254544], rtol=1e-5)
    other = fepois(formula, DEATHS, cluster="state", ssc=rglm.ssc(K_fixef="full", G_adj=False))
    assert other.vcov().iloc[0, 0] ** 0.5 == pytest.approx(0.13892689899, rel=1e-5)
    assert fit.fixef()["year"]["1982"] == 0
    rebuilt = sum(each[DEATHS[name].astype(str)].to_numpy() for name, each in fit.fixef().items())
    assert_allclose(rebuilt + fit.model_matrix() @ fit.coef() + np.log(DEATHS["pop"]), fit.predict(type="link"))
    assert_allclose(fit.predict(DEATHS), fit.fitted())
    line = feols("fatal ~ beertax | state + year", DEATHS)
    assert_allclose(
        [line.r2(name) for name in ("ar2", "wr2", "wapr2")] + [line.AIC(), line.BIC()],
        [0.9896159688, 0.0372402775, 0.0027097957, 4064.9544, 4274.89551],
        rtol=1e-6,
    )


@pytest.mark.parametrize("effects", ["a", "b + a", "a + b + c"])
@pytest.mark.parametrize("response", FAMILIES)
def test_it_is_the_model_with_dummies(d, response, effects):
    formula, family = f"{response} ~ x + g + offset(z / 9) | {effects}", FAMILIES[response]
    fit, other = feglm(formula, d, family, weights="w", ssc=EXACT), with_dummies(formula, d, family, weights="w")
    names = fit.coef().index
    assert_allclose(fit.coef(), other.coef()[names], atol=1e-7)
    assert (fit.df_residual, fit.logLik(), fit.AIC()) == pytest.approx((other.df_residual, other.logLik(), other.AIC()))
    for name in ("fitted", "hatvalues", "cooks_distance", "rstudent"):
        assert_allclose(getattr(fit, name)(), getattr(other, name)(), atol=1e-6)
    for kind in (None, "HC0", "HC3", "~ k", rglm.vcovHC, lambda each: each.vcovCL("a", "HC1")):
        assert_allclose(fit.vcov(kind), other.vcov(kind).loc[names, names], rtol=1e-5, atol=1e-9)


@pytest.mark.parametrize("vcov", [None, "HC0", "~ k"])
@pytest.mark.parametrize("response", ["size", "count", "y"])
def test_averages_have_the_errors_of_the_effects_too(d, response, vcov):
    formula, family = f"{response} ~ x * g | a + b", FAMILIES[response]
    fits = feglm(formula, d, family, ssc=EXACT), with_dummies(formula, d, family)
    for ask in (
        lambda fit: fit.avg_slopes(variables=["x", "g"], vcov=vcov),
        lambda fit: fit.avg_predictions(by="g", vcov=vcov),
        lambda fit: fit.avg_comparisons(variables="b", newdata=d[:50], vcov=vcov),
        lambda fit: fit.slopes(variables="x", type="link", vcov=vcov),
    ):
        assert_allclose(*(ask(fit)[["estimate", "std.error"]] for fit in fits), rtol=1e-5, atol=1e-8)


def test_feols_is_lm(d):
    fit, other = feols("size ~ x + g | a + b", d), lm("size ~ x + g + factor(a) + factor(b)", d)
    assert_allclose(fit.confint(), other.confint(list(fit.coef().index)))
    assert_allclose(fit.emtrends("g", "x").summary().iloc[:, 1:3], other.emtrends("g", "x").summary().iloc[:, 1:3])
    assert_allclose(fit.Anova()["Pr(>F)"][:2], other.Anova()["Pr(>F)"][:2], rtol=1e-6)
    assert fit.r2("r2") == pytest.approx(other.r2("r2"))
    assert fit.wald_test("g").p_value == pytest.approx(other.wald_test("g").p_value)
    clustered = fit.update(cluster="k")
    assert clustered.wald_test("x").p_value == pytest.approx(clustered.tidy()["p.value"][0])
    assert_allclose(clustered.coeftest(), fit.summary(cluster=d.k).coefficients)
    assert_allclose(fit.vcov("~ k^c"), fit.vcov(cluster=3 * d.k + d.c))
    assert_allclose(feols("size ~ x", d).vcov(), lm("size ~ x", d).vcov())
    assert_allclose(fepois("count ~ x", d, "hetero").vcov(), glm("count ~ x", "poisson", d).vcovHC("HC1"), rtol=1e-4)
    assert_allclose(feols("size ~ 1 | a", d).fixef()["a"], d.groupby("a")["size"].mean())


def test_rows_that_tell_nothing_are_removed_and_reported(d):
    d.loc[0, "a"], d.loc[[0, 1], "b"], d.loc[2, "w"], d.loc[3, "k"] = 99, 99, 0, np.nan
    d.loc[d.a == 5, "count"] = 0
    d.loc[[0, 1], "count"] = 1
    gone = sorted({0, 1, 2, 3, *d.index[d.a == 5]})
    with pytest.warns(rglm.DataWarning, match=r"2 rows were removed for being alone.*only 0 outcomes"):
        fit = fepois("count ~ x | a + b", d, weights="w", cluster="k")
    assert fit.fixef_sizes == {"a": 11, "b": 5}
    for each in (fit.fitted(), fit.augment(), fit.model_matrix(), fit.model_frame(), pickle.loads(pickle.dumps(fit)).y):
        assert each.index.equals(d.index.delete(gone))
    assert fit.update(na_action="exclude").residuals().isna().sum() == len(gone)
    assert fit.update(fixef_rm="infinite_coef").nobs() == fit.nobs() + 2
    assert_allclose(fit.vcov(), fit.update(data=d.drop(gone)).vcov(), rtol=1e-6)
    assert_allclose(pickle.loads(pickle.dumps(fit)).vcov("~ k + b"), fit.vcov("~ k + b"))
    with pytest.raises(rglm.ArgumentError, match="infinite_coef"):
        fit.update(fixef_rm="none")
    with pytest.raises(rglm.DataError, match="left out"):
        fit.predict(d)
    with pytest.raises(rglm.DataError, match="No rows are left"):
        feols("size ~ x | z", d)


def test_collinear_columns_and_large_numbers(d):
    d["start"] = 1.7e9 + 1e6 * d.a + np.rint(100 * d.x)
    d = d.assign(end=d.start + d.w, u=np.sin(d.a) + 0.1 * d.b)
    with pytest.warns(rglm.DataWarning, match="'u', 'w': collinear"):
        fit = feols("size ~ u + start + end + w + z | a + b", d)
    other = feols("size ~ round(100 * x) + I(round(100 * x) + w) + z | a + b", d)
    assert_allclose(fit.summary().coefficients, other.summary().coefficients, rtol=1e-6)
    assert_allclose(fit.predict(d), fit.fitted())
    assert fit.predict(d.assign(u=d.u + 0.01)).isna().all()
    assert fit.lincom("z").estimate[0] == pytest.approx(fit.coef()["z"])


def test_disconnected_factors(d):
    d["b"] += 5 * (d.a % 2)
    for effects in ("a + b", "c + b + a", "a + b + I(a %% 4)"):
        fit, other = feols(f"size ~ x | {effects}", d), with_dummies(f"size ~ x | {effects}", d, "gaussian")
        assert fit.rank == other.rank
        assert_allclose(fit.summary().coefficients.loc["x"], other.summary().coefficients.loc["x"], rtol=1e-6)
        assert fit.predict({"x": 0, "a": 0, "b": [1, 6], "c": 0}).isna().tolist() == [False, True]


@pytest.mark.parametrize("response", ["count", "y"])
def test_separation_by_a_predictor_with_the_effects(d, response):
    is_separated = (d[response] == 0) & (d.index % 7 == 0)
    d["s"] = np.cos(d.a) - d.b + is_separated * d.w
    with pytest.warns(rglm.SeparationWarning):
        fit = feglm(f"{response} ~ x + s | a + b", d, FAMILIES[response], "hetero")
    rest = fit.update(". ~ . - s", data=d[~is_separated])
    assert (fit.removed["separated"], fit.coef()["s"]) == (is_separated.sum(), -np.inf)
    assert_allclose(fit.tidy().iloc[0, 1:].astype(float), rest.tidy().iloc[0, 1:].astype(float), rtol=1e-6)
    assert fit.predict(d).isna().equals(is_separated)
    assert fit.avg_slopes().set_index("term").estimate.isna().to_dict() == {"s": True, "x": False}


def test_separation_by_the_effects_alone(d):
    """Two parts meet only in zeros, all of which go the same way."""
    d["b"] += 5 * ((d.a > 5) | (is_link := (d.a < 6) & (d.index % 20 == 0)))
    d.loc[is_link, "count"] = 0
    assert fepois("I(1e9 * count) ~ x | a + b", d).fitted().index.equals(d.index[~is_link])


def test_a_group_whose_effect_is_finite_but_lost_in_rounding(d):
    far = pd.DataFrame({"a": 99, "b": [0, 1], "x": [-150, 90], "y": [0, 1]})
    fit = feglm("y ~ x | a + b", pd.concat([d, far], ignore_index=True), "probit", ssc=EXACT)
    assert fit.nobs() == len(d) + 2
    assert_allclose(fit.summary().coefficients, fit.update(data=d).summary().coefficients, rtol=1e-5)


@pytest.mark.parametrize("reach", [2, 700])
def test_many_groups_well_or_poorly_connected(reach):
    rng, n = np.random.default_rng(2), 12_000
    a = np.arange(n) // 4
    d = pd.DataFrame({"a": a, "b": (a // 4 + rng.integers(reach, size=n)) % 700, "x": rng.normal(size=n)})
    d = d.assign(u=np.sin(d.b / 200), y=rng.poisson(np.exp(2 + d.x / 2)))
    fit = fepois("y ~ x + u | a + b", d)
    scores = fit.residuals()
    assert fit.collin_var == ["u"]
    assert max(scores.groupby(d[name]).sum().abs().max() for name in "ab") + abs(scores @ d.x) < 1e-6
    assert pickle.loads(pickle.dumps(fit)).hatvalues().sum() == pytest.approx(fit.rank)


@pytest.mark.parametrize("effects", ["a", "a + b^c"])
def test_dask(d, effects):
    d.loc[0, "a"] = 99
    lazy = dd.from_pandas(d, 2)
    mine, theirs = (fepois(f"count ~ x | {effects}", each, cluster="a") for each in (lazy, d))
    assert_allclose(mine.summary().coefficients, theirs.summary().coefficients, rtol=1e-6)
    assert_allclose(mine.fitted().compute(), theirs.fitted(), rtol=1e-7)
    assert_allclose(mine.fixef()["a"], theirs.fixef()["a"], atol=1e-7)


def test_tables_name_the_effects_and_the_errors(d):
    table = rglm.modelsummary(
        [feols("size ~ x | a", d, "hetero"), fepois("count ~ x | a + b^c", d, "~ k")], "dataframe"
    )
    assert table.set_index("term").loc[["Std.Errors", "FE: a", "FE: b^c"], ["(1)", "(2)"]].to_numpy().tolist() == [
        ["Heteroskedasticity-robust", "by: k"],
        ["X", "X"],
        ["", "X"],
    ]


@pytest.mark.parametrize(
    ("ask", "words"),
    [
        (lambda d: feols("size ~ 1 | a | x ~ z", d), "instruments"),
        (lambda d: feols("size ~ x | a[z]", d), "varying slopes"),
        (lambda d: feols("size ~ i(g) | a", d), "needs a reference"),
        (lambda d: feols("size ~ i(b, x, ref = 9) | a", d), "ref has '9'"),
        (lambda d: feols("size ~ i(b, 2) | a", d), "needs a reference"),
        (lambda d: feols("size ~ i(b, g) | a", d), "must be a number"),
        (lambda d: rglm.iplot(feols("size ~ x | a", d)), "needs a term"),
        (lambda d: feols("size ~ x | a", d).wald_test(". ~ . - x"), "Name the terms"),
        (lambda d: feols("size ~ l(x, 1) | a", d), "Make the lag a column"),
        (lambda d: feols("c(size, cost) ~ x | a", d), "several responses"),
        (lambda d: feols("size ~ x | a - b", d), "b is not among the absorbed"),
        (lambda d: feols("size ~ x | a", d, "twoway"), "too few"),
        (lambda d: feols("size ~ x | a", d, "NW"), "Unknown vcov"),
        (lambda d: feols("size ~ x | a", d, "hetero", cluster="a"), "no effect"),
        (lambda d: feols("size ~ x | a", d).predict(se_fit=True), "absorbed effects"),
        (lambda d: feols("size ~ x | a", d).vcovCL("k", "HC2"), "HC1"),
        (lambda d: feols("size ~ x | a", d, cluster=d.k).update(data=d[::-1]), "cluster=... again"),
        (lambda d: fepois("count ~ x | a", d).avg_slopes(vcov=np.eye(1)), "in place of a matrix"),
        (lambda d: feglm("I(x > 0) ~ x | a", d, "logit"), "separated"),
    ],
)
def test_refusals(d, ask, words):
    with pytest.raises(rglm.RglmError, match=words):
        ask(d)


@pytest.mark.parametrize("bar", [" | a^b", ""])
@pytest.mark.parametrize("power", ["x^2", "log(cost)^2", "(x + z)^2", "cost^0.5"])
def test_a_caret_before_the_bar_is_a_power(d, power, bar):
    expected = feols(f"size ~ x + I({power}):w{bar}", d).coef()
    pd.testing.assert_series_equal(feols(f"size ~ x + {power}:w{bar}", d).coef(), expected)
    pd.testing.assert_series_equal(feols(f"size ~ x{bar}", d).update(f". ~ . + {power}:w").coef(), expected)


def test_update_takes_a_factor_away(d):
    fit = feols("size ~ x | a + b^c", d)
    assert fit.update(". ~ . | . - c^b").formula == "size ~ x | a"
    assert_allclose(fit.update(". ~ . | . - a - b^c").coef(), lm("size ~ x", d).coef())


def test_one_sided_formulas_name_columns(d):
    fit = fepois("count ~ x | a", d, weights="~w", offset="~ log(cost)", subset="~ b > 0")
    expected = fepois("count ~ x | a", d, weights="w", offset="log(cost)", subset="b > 0")
    assert str(fit) == str(expected)
    assert_allclose(fit.predict(d[:5]), expected.predict(d[:5]))


def test_the_advice_for_an_event_study_keeps_its_reference(d):
    d = d.assign(treated=d.a % 2)
    by_hand = " + ".join(f"I((b == {period}) * treated)" for period in (0, 1, 3, 4))
    fit = feols("size ~ relevel(factor(b), '2') * treated | a + b", d)
    assert_allclose(fit.coef(), feols(f"size ~ {by_hand} | a + b", d).coef())


def test_a_table_accounts_for_the_rows_that_were_removed(d):
    d.loc[0, "x"], d.loc[1, ["a", "count"]], d.loc[2:4, ["a", "count"]] = np.nan, [50, 1], [60, 0]
    note = (
        "N = 395, after leaving out 1 row with missing values and 1 row alone in a group and 3 rows fitted perfectly."
    )
    assert note in " ".join(str(rglm.tbl_regression(fepois("count ~ x | a", d))).split())


@pytest.mark.parametrize("apart", [0, 1e-3, 1])
def test_a_column_near_the_effects_of_a_chain_of_groups(apart):
    """Solves are least accurate here, and must not decide whether the column is aliased."""
    rng, a = np.random.default_rng(0), np.repeat(np.arange(1000), 4)
    b, z = (a + np.tile([0, 0, 1, 1], 1000)) // 2, rng.normal(size=len(a))
    d = pd.DataFrame({"a": a, "b": b, "z": z, "x": np.sin(a) + np.cos(b) + apart * z, "y": rng.poisson(20, len(a))})
    fit, expected = fepois("y ~ x | a + b", d), fepois("y ~ z | a + b", d)
    if apart:
        assert_allclose(apart * fit.coef(), expected.coef(), rtol=1e-6)
        assert_allclose(apart**2 * fit.vcov(), expected.vcov(), rtol=1e-6)
    else:
        assert list(fit.collin_var) == ["x"]


@pytest.mark.parametrize("lazy", [False, True])
def test_an_event_study_is_fixests(lazy, tmp_path):
    rows = dd.from_pandas(DEATHS, 3) if lazy else DEATHS
    fit = feols("unemp ~ i(year, beertax, ref = 1985) | state + year", rows)
    assert list(fit.coef().index) == [f"year::{year}:beertax" for year in (1982, 1983, 1984, 1986, 1987, 1988)]
    assert_allclose(fit.tidy().iloc[-1, 1:3].tolist(), [0.4224261, 0.4823752], rtol=1e-6)
    assert fit.wald_test(re.compile("::198[2-4]")).statistic == fit.wald_test(list(fit.coef().index[:3])).statistic
    rglm.save_model(fit, tmp_path / "fit")
    saved = rglm.load_model(tmp_path / "fit")
    assert_allclose(saved.predict(DEATHS[5:6]), fit.predict(DEATHS)[5:6])
    assert_allclose(rglm.iplot(saved).lines[0].get_ydata(), np.insert(fit.coef().to_numpy(), 3, 0))
    plt.close("all")


def test_indicators_with_several_references_or_one_column():
    fit = feols("unemp ~ i(year, ref = c(1982, 1985)) | state", DEATHS)
    assert fit.coef()["year::1983"] == pytest.approx(1.1072917)
    assert len(rglm.emmeans(lm("unemp ~ fixest::i(year, r = 1985)", DEATHS), "year").summary()) == 7
    assert list(lm("unemp ~ i(year > 1984, beertax, FALSE)", DEATHS).coef().index)[1] == "year > 1984::TRUE:beertax"


@pytest.mark.parametrize("sampled", [1, 20])
@pytest.mark.parametrize("third", ["a - b", "a - b + (row == 0)", "a // 3", "0 * a", "row % 7"])
def test_the_rank_of_several_factors_is_that_of_their_dummies(third, sampled, monkeypatch):
    monkeypatch.setattr(rank, "_CELLS_FOR_EACH", sampled)
    rng = np.random.default_rng(0)
    for rows, links in itertools.product([5, 60, 400], [2, 30]):
        a, row = rng.integers(40, size=rows), np.arange(rows)
        b = a + rng.integers(links, size=rows)
        factors = [a, b, eval(third, {"a": a, "b": b, "row": row}), rng.integers(3, size=rows)]
        for members in (np.array([pd.factorize(each)[0] for each in some]) for some in (factors[:3], factors)):
            counts = (members.max(axis=1) + 1).tolist()
            dummies = np.hstack([np.eye(count)[codes] for codes, count in zip(members, counts, strict=True)])
            assert rank.rank_of(Structure(members, counts, False)) == np.linalg.matrix_rank(dummies)


def test_a_known_dispersion_leaves_the_rank_until_it_is_needed(monkeypatch):
    monkeypatch.setattr("rglm.models.absorbed.fit.rank_of", None)
    assert fepois("fatal ~ beertax | state + year", DEATHS, "~ state").vcov().shape == (1, 1)


@pytest.mark.parametrize(
    "terms", ["scale(lwt)", "I(lwt > median(lwt))", "ns(lwt, 3)", "cut(lwt, 3)", "i(ftv, lwt, ref = 0)"]
)
def test_as_in_fixest_functions_learn_from_the_subset_alone(births, terms):
    formula, some = f"bwt ~ {terms} | race", births[(births.age > 20) & (births.ftv < 3)]
    fit = feols(formula, births, subset="~ age > 20 & ftv < 3")
    expected = feols(formula, some)
    for each in (fit, pickle.loads(pickle.dumps(fit)).update()):
        assert_allclose(each.coefficients, expected.coefficients)
        assert_allclose(each.predict(some), expected.fitted())
        assert_allclose(rglm.model_matrix(each), rglm.model_matrix(expected))


def test_partitions_outside_the_subset_teach_nothing(births):
    births = births.sort_values("age", ignore_index=True)
    fit = feols("bwt ~ poly(lwt, 2) + factor(ftv) | race", dd.from_pandas(births, 4), subset="age > 24")
    assert_allclose(fit.coefficients, feols(fit.formula, births[births.age > 24]).coefficients)


def test_r2_takes_several_types(d):
    fit = feols("size ~ x | a", d)
    assert rglm.r2(fit, ["ar2", "wr2"]).to_dict() == {name: rglm.r2(fit, name) for name in ("ar2", "wr2")}


@pytest.mark.parametrize(
    ("term", "subset"),
    [("I(z / sd(z))", "abs(z) < sd(z, na.rm = TRUE)"), ("I(z / sd(z, na.rm = TRUE))", "abs(z) < sd(z, na.rm = TRUE)")],
)
def test_the_subset_itself_sees_every_row(d, term, subset):
    d.loc[:9, "z"] = np.nan
    expected = feols(f"size ~ {term} | a", d[d.z.abs() < d.z.std()])
    assert_allclose(feols(expected.formula, d, subset=subset).coefficients, expected.coefficients)
