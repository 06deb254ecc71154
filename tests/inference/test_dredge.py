"""All subsets and their average. The printed text and the numbers are those of MuMIn 1.48."""

import itertools
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import ArgumentError, binomial, coef, glm, glm_nb, lm, poisson, predict
from rglm.inference.choice.abbreviations import abbreviated
from rglm.inference.choice.averaging import model_avg, sw
from rglm.inference.choice.dredge import dredge, get_models
from rglm.inference.likelihood import AICc

TABLE = """\
     (Int) fct(rac)      lwt    smk fct(rac):smk df   logLik  AICc delta weight
8  -0.1092        + -0.01326 1.0600               5 -107.507 225.3  0.00  0.515
16 -0.6156        + -0.01243 1.6110            +  7 -106.306 227.2  1.89  0.201
6  -1.8410        +          1.1160               4 -109.987 228.2  2.85  0.124
14 -2.3030        +          1.7510            +  6 -108.409 229.3  3.94  0.072
7   0.6220          -0.01332 0.6767               3 -112.170 230.5  5.13  0.040
4   0.8058        + -0.01522                      4 -111.630 231.5  6.13  0.024
3   0.9983          -0.01406                      2 -114.345 232.8  7.41  0.013
5  -1.0870                   0.7041               2 -114.902 233.9  8.53  0.007
2  -1.1550        +                               3 -114.831 235.8 10.45  0.003
1  -0.7900                                        1 -117.336 236.7 11.35  0.002
Models ranked by AICc(x)"""
SUMMARY = """\
     df  logLik   AICc delta weight
123   5 -107.51 225.34  0.00   0.57
                 1                  2                  3                  4
                     Estimate Std. Error Adjusted SE z value Pr(>|z|)
lwt                 -0.010227   0.007765    0.007792   1.313   0.1893
(conditional average)
lwt                 -0.013027   0.006350    0.006392   2.038   0.0416 *
factor(race)3:smoke -1.402205   0.896480    0.902430   1.554   0.1202"""
KINDS = {
    "missing rows": lambda d: glm("y ~ x + g + b", binomial, d.assign(x=d.x.where(d.index % 9 > 0))),
    "zero weights": lambda d: lm("size ~ poly(x, 2) + g", d, "z > -1", "k - 1"),
    "an offset term": lambda d: glm("count ~ x + g + offset(log(k))", poisson, d),
    "an offset argument": lambda d: glm("cbind(count, k) ~ x * b", binomial("probit"), d, offset=d.z / 9),
    "no intercept": lambda d: glm("size ~ 0 + g + f + x", rglm.Gamma("log"), d),
    "codings that change": lambda d: lm("size ~ x:g + x:f", d),
    "aliased": lambda d: lm("size ~ x + I(2 * x) + g", d, contrasts={"g": "contr.sum"}),
    "its own theta": lambda d: glm_nb("I(count * k) ~ x + g", d),
}


def lines(result):
    return [line.rstrip() for line in str(result).splitlines()]


@pytest.fixture
def crossed(births):
    return glm("low ~ smoke * factor(race) + lwt", binomial, births)


def test_the_table_and_its_average_are_mumins(crossed, births):
    table = dredge(crossed)
    average = model_avg(table, "delta < 4")
    assert lines(table)[3:] == lines(TABLE)
    assert set(lines(SUMMARY)) <= set(lines(rglm.summary(average)))
    assert str(average.summary()).count("Signif. codes") == 1
    assert lines(sw(table))[1:] == [
        "Sum of weights:      0.96  0.94         0.79 0.27",
        "N containing models:    6     6            5    2",
    ]
    assert sw(average)["smoke"] == pytest.approx(1)
    assert_allclose(rglm.confint(average, "lwt", 0.9, full=True), [[-0.02303311612, 0.002578376148]])
    assert_allclose([rglm.vcov(average, full).loc["lwt", "smoke"] for full in (0, 1)], [3.061633643e-4, 5.367077067e-4])
    direct, back = (
        predict(average, births[:1], "response", True),
        average.predict(births[:1], se_fit=True, backtransform=True),
    )
    assert_allclose([*direct.fit, *direct.se_fit], [0.2447478629, 0.1034839589])
    assert_allclose([*back.fit, *back.se_fit], [0.2430444462, 0.1034639436])
    assert_allclose(rglm.tidy(average, True, full=True)["conf.low"], average.confint(full=True).iloc[:, 0])
    assert "-0.01302" in str(average)


def test_aicc(crossed, logit, births):
    assert AICc(crossed, k=3) == pytest.approx(234.5395953)
    assert AICc(crossed, logit)["AICc"].round(2).to_dict() == {"crossed": 227.23, "logit": 225.34}
    assert AICc(lm("bwt ~ lwt + age", births[:4])) == np.inf


@pytest.mark.parametrize("kind", KINDS)
def test_each_row_is_a_fit_of_its_own_to_the_same_rows(kind, frame):
    fit = KINDS[kind](frame)
    table = dredge(fit, "BIC")
    fits, average = get_models(table, True), model_avg(table)
    assert {each.nobs() for each in fits} == {fit.nobs()}
    assert_allclose(table[["df", "BIC"]], rglm.BIC(*fits))
    estimates = pd.DataFrame([each.coef().rename(lambda name: ":".join(sorted(name.split(":")))) for each in fits])
    wanted = table["weight"].to_numpy() @ estimates.fillna(0)
    assert_allclose(coef(average, full=True)[wanted.index], wanted, atol=1e-9)
    assert len(average.predict()) == len(fit.predict())


def test_which_models_are_tried(frame):
    fit = lm("size ~ x * g + z + log(k)", frame)

    def tried(**rules):
        return {frozenset(each.terms) for each in get_models(dredge(fit, **rules), True)}

    terms = ["g", "log(k)", "x", "z", "g:x"]
    subsets = map(frozenset, itertools.chain(*(itertools.combinations(terms, size) for size in range(6))))
    valid = {own for own in subsets if "g:x" not in own or {"g", "x"} <= own}
    assert tried() == valid
    assert tried(fixed="~ x:g") == {own for own in valid if "g:x" in own}
    assert tried(fixed=["z"], m_lim=(2, 3)) == {own for own in valid if "z" in own and 2 <= len(own) <= 3}
    assert tried(m_lim=(4, None), subset="!(z && `log(k)`)") == {own for own in valid if len(own) == 4 and "g:x" in own}
    assert tried(subset="dc(x, z) & `*nvar*` == 1") == {frozenset([term]) for term in terms[:3]}


def test_taking_some_of_the_models(crossed):
    table = dredge(crossed, rglm.AIC)
    for subset in ("delta < 2", table.delta < 2, slice(2), "cumsum(weight) < 0.8"):
        assert list(table.subset(subset).index) == ["8", "16"]
    assert table.subset(slice(2)).weight.sum() == pytest.approx(1)
    assert_allclose(dredge(crossed, lambda fit: fit.AIC())["IC"], table["AIC"])
    assert_allclose(model_avg(pickle.loads(pickle.dumps(table))).coef(), model_avg(table).coef())


def test_a_term_may_be_called_weight(frame):
    table = dredge(lm("size ~ weight", frame.assign(weight=frame.x)))
    assert table.weight.sum() == pytest.approx(1)
    assert table["weight (term)"].count() == 1


def test_on_dask(frame):
    lazy, wanted = (dredge(glm("y ~ x + b", binomial, data)) for data in (dd.from_pandas(frame, 2), frame))
    assert_allclose(lazy.weight, wanted.weight)
    assert_allclose(*(np.asarray(model_avg(each).predict(backtransform=True)) for each in (lazy, wanted)))


def test_separation_and_failure_are_reported(frame):
    with pytest.warns(rglm.SeparationWarning):
        fit = glm("I(y * (g != 'c')) ~ x + g", binomial, frame)
    with pytest.warns(rglm.SeparationWarning, match="2 of the models"):
        table = dredge(fit)
    with pytest.warns(rglm.SeparationWarning, match="'gc' has no finite average"):
        assert model_avg(table).coef()["gc"] == -np.inf
    assert "Separation" in str(table)
    with pytest.warns(rglm.RglmWarning, match="did not converge: models 1"):
        assert list(dredge(glm("size ~ 0 + x", rglm.Gamma("identity"), frame)).index) == ["2"]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda fit: dredge(fit, fixed="smoking"), "Did you mean 'smoke'"),
        (lambda fit: dredge(fit, subset="!factor(race)"), "backticks"),
        (lambda fit: dredge(fit, m_lim=(5, 6)), "No model meets"),
        (lambda fit: dredge(fit, m_lim=2), "m_lim must be"),
        (lambda fit: dredge(fit, lambda each: np.nan), "no ranks"),
        (lambda fit: dredge(fit.update(family=rglm.quasibinomial)), "needs a likelihood"),
        (lambda fit: dredge(fit.update(method="firth")), "penalised"),
        (lambda fit: get_models(dredge(fit), 1), "Row numbers are refused"),
        (lambda fit: get_models(dredge(fit), "delta"), "true or false"),
        (lambda fit: model_avg(dredge(fit), "delta < 0"), "No model is in"),
        (lambda fit: model_avg(dredge(fit).head()), "give a subset"),
    ],
)
def test_refusals(call, words, logit):
    with pytest.raises(ArgumentError, match=words):
        call(logit)


@pytest.mark.parametrize("terms", [17, 70])
def test_too_many_models_are_refused_before_any_is_fitted(terms):
    fit = lm("v0 ~ .", pd.DataFrame(np.random.default_rng(0).normal(size=(99, terms + 1))).add_prefix("v"))
    with pytest.raises(rglm.LimitError, match="limit is 100,000"):
        dredge(fit)
    assert len(dredge(fit, m_lim=(0, 1))) == terms + 1


def test_headings():
    assert abbreviated(["(Intercept)", "Education", "I(smoke^2)"]) == ["(Intrc)", "Edctn", "smoke^2"]
    assert abbreviated(["smoke", "smoking", "poly(age, 2, raw = TRUE)"]) == ["smok", "smkn", "ply(age,2,T)"]


def test_a_list_of_fits_gives_mumins_average(births):
    fits = [glm(f"low ~ {x}", binomial, births) for x in ("smoke + lwt", "lwt + factor(race) + age", "ui * smoke")]
    average = model_avg(fits)
    assert list(average.msTable.index) == ["34", "123", "456"]
    assert_allclose(average.summary().coefmat_subset.loc["smoke:ui"][:3], [-0.475892, 0.839911, 0.845441], rtol=1e-5)
    assert_allclose(coef(average, full=True)[:3], [0.4220063, 0.5678013, -0.01121636], rtol=1e-6)
    assert sw(average)["lwt"] == pytest.approx(average.msTable.weight[:2].sum())
    with pytest.raises(ArgumentError, match=r"auc\(y, predict\(average"):
        rglm.auc(average, births)
    for other, words in (
        (fits[1], "repeats"),
        (fits[0].update(data=births[1:]), "different rows"),
        (fits[0].update(family=binomial("probit")), "one link"),
        (fits[1].update(contrasts={"factor(race)": "contr.sum"}), "code 'factor"),
    ):
        with pytest.raises(ArgumentError, match=words):
            model_avg([fits[1], other])


def test_the_models_of_a_table_give_its_average(births):
    table = dredge(glm("ftv ~ smoke * age + offset(log(lwt))", poisson, births), "BIC")
    direct, listed = model_avg(table), model_avg(get_models(table, True))
    assert_allclose(listed.confint().loc[direct.coef().index], direct.confint(), rtol=1e-6)
    assert_allclose(predict(listed, births), predict(direct, births))
    assert (direct.msTable.index[0], listed.msTable.index[0]) == ("14", "12")  # the offset's code, as in MuMIn


def test_has_picks_models_by_their_terms(births):
    fit = glm("low ~ smoke * factor(race) + lwt", binomial, births)
    table = dredge(fit)
    wanted = table.index[table["factor(race)"].notna() & table.lwt.isna()]
    assert list(table.subset("has(factor(race), !lwt)").index) == list(wanted)
    assert list(dredge(fit, subset="has(factor(race)) & !lwt").index) == list(wanted)
    assert list(table.subset("has(smoke:factor(race)) && delta < 3").index) == ["16"]
    with pytest.raises(ArgumentError, match="'lw', which is not a term"):
        table.subset("has(lw)")
