"""Comparisons that must be refused, and results that can be checked by hand. R's values are in test_recorded.py."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import RglmError, binomial, glm, poisson
from rglm.model.coefficients import Coefficients


@pytest.mark.parametrize("compare", [rglm.anova, rglm.lrtest, rglm.AIC])
@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"subset": "x > 2"}, "different rows, 120 and"),
        ({"formula": "k ~ ."}, "'count' and 'k'"),
        ({"weights": "k"}, "weights"),
        ({"family": rglm.gaussian}, "famil.*gaussian"),
    ],
)
def test_unlike_fits_are_not_compared(compare, change, words, frame):
    fit = glm("count ~ x", poisson, frame)
    with pytest.raises(RglmError, match=words):
        compare(fit, fit.update(**change))


def test_as_many_rows_are_not_the_same_rows(frame):
    frame.loc[0, "x"], frame.loc[1, "z"], frame["y"] = np.nan, np.nan, [1, 1, *frame.y[2:]]
    with pytest.raises(RglmError, match="different rows"):
        rglm.anova(glm("y ~ x", binomial, frame), glm("y ~ z + g", binomial, frame))


def test_step_refuses_to_change_rows(frame):
    frame.loc[:5, "z"] = np.nan
    for terms, scope in (("x + z", None), ("x", "~ . + z")):
        with pytest.raises(RglmError, match="Missing values in 'z'"):
            glm(f"y ~ {terms}", binomial, frame).step(scope, trace=False)


def test_tests_with_no_meaning_are_refused(frame):
    with pytest.raises(RglmError, match="drop1"):
        glm("count ~ x", rglm.quasipoisson, frame).step()
    with pytest.raises(RglmError, match="Chisq"):
        glm("count ~ x", poisson, frame).anova(test="F")


def test_marginality_and_scopes(frame):
    fit = glm("count ~ x * g + z", poisson, frame)
    assert list(fit.drop1().index) == ["<none>", "z", "x:g"]
    assert list(fit.add1("~ . + b * z").index) == ["<none>", "b"]
    assert fit.step({"lower": "~ z", "upper": "~ . + b"}, trace=False, k=1000).formula == "count ~ z"


def test_update_keeps_what_it_is_not_told_to_change(frame):
    fit = glm("count ~ x + f + offset(z/9)", poisson, frame, weights=frame.k, contrasts={"f": "contr.sum"})
    assert fit.update(". ~ . - x + (z > 0)").formula == "count ~ f + (z > 0) + offset(z/9)"
    assert list(fit.update(". ~ f").coef().index) == ["(Intercept)", "f1", "f2"]
    assert_allclose(fit.update(". ~ x", data=frame.assign(new=1)).prior_weights, frame.k)
    with pytest.raises(RglmError, match="weights="):
        fit.update(data=frame[::-1].reset_index(drop=True))


def test_a_cluster_is_matched_to_the_rows_kept(frame):
    frame.loc[::7, "x"] = np.nan
    fit, kept = glm("y ~ x", binomial, frame), frame.dropna()
    wanted = glm("y ~ x", binomial, kept).vcovCL("g")
    for cluster in ("g", frame.g, frame.g.to_numpy(), kept.g, kept.g.tolist(), frame.g[::-1], kept.g[::-1]):
        assert_allclose(fit.vcovCL(cluster), wanted)
    with pytest.raises(RglmError, match="missing in row 1"):
        fit.vcovCL(frame.g.where(frame.index != 1))


def test_every_wald_result_takes_a_covariance(logit):
    robust = logit.vcovHC()
    error, estimate = np.sqrt(robust.loc["lwt", "lwt"]), logit.coef()["lwt"]
    limits = estimate + error * rglm.qnorm([0.025, 0.975])
    assert_allclose(logit.confint_default("lwt", vcov=rglm.vcovHC).iloc[0], limits)
    assert_allclose(logit.tidy(True, vcov=robust.iloc[::-1, ::-1]).iloc[1, -2:].astype(float), limits)
    assert logit.lincom({"lwt": 1}, vcov=robust)["std.error"][0] == pytest.approx(error)
    assert logit.wald_test("lwt", vcov=robust).statistic == pytest.approx((estimate / error) ** 2)


def test_ways_to_write_a_hypothesis(logit):
    wanted = logit.wald_test([[0, 0, 2, -1, 0]], rhs=0.5).statistic
    for text in (
        "2*factor(race)2 - factor(race)3 = 0.5",
        "2 factor(race)2 = factor(race)3 + .5",
        "factor(race)3+0.5=factor(race)2*2",
    ):
        assert logit.wald_test(text).statistic == pytest.approx(wanted)
    assert logit.wald_test("factor(race)").p_value == pytest.approx(
        logit.wald_test(["factor(race)2", "factor(race)3"]).p_value
    )
    with pytest.raises(RglmError, match="Did you mean 'smoke'"):
        logit.wald_test("smok = 0")
    with pytest.raises(RglmError, match="by name"):
        logit.confint(1)


def test_classification_measures(logit, births):
    p, y = logit.fitted().to_numpy(), births.low.to_numpy()
    difference = p[y == 1, None] - p[y == 0]
    assert logit.roc().auc == pytest.approx(np.mean((difference > 0) + 0.5 * (difference == 0)))
    assert logit.roc(births).auc == pytest.approx(logit.roc().auc)
    assert logit.pseudo_r2()["Tjur"] == pytest.approx(difference.mean())
    assert_allclose(logit.confusion_matrix(threshold=0.3), pd.crosstab(y, p > 0.3))
    assert logit.confusion_matrix(threshold=1).to_numpy().tolist() == [[130, 0], [59, 0]]
    assert_allclose(logit.hoslem_test().table.sum(), [130, 59, 130, 59])


def test_helpers_keep_labels():
    x = pd.Series([1.0, 2.0, np.nan, 2.0], list("abcd"), name="x")
    assert rglm.plogis(rglm.qlogis(x / 4)).index.equals(x.index)
    assert rglm.levels(rglm.relevel(rglm.factor(x), "2")) == ["2", "1"]
    assert rglm.cut(x, [0, 1, 5]).to_dict()["b"] == "(1,5]"
    assert list(rglm.cbind(x.to_frame(), first=x[::-1])) == ["first", "x"]
    assert rglm.expand_grid(a=[1, 2], b=["u", "v"]).to_numpy().tolist() == [[1, "u"], [2, "u"], [1, "v"], [2, "v"]]
    upper = [
        rglm.pnorm(2, lower_tail=False),
        rglm.pchisq(4, 1, lower_tail=False) / 2,
        rglm.pt(-2, np.inf),
        rglm.pf(4, 1, np.inf, lower_tail=False) / 2,
    ]
    assert_allclose(upper, 0.02275013195)
    assert_allclose([rglm.qt(0.025, 10, lower_tail=False), rglm.qchisq(0.95, 1)], [2.228138852, 3.841458821])


def test_newly_written_text_takes_the_present_value_of_a_name(frame):
    degree = 2
    fit = glm("y ~ poly(x, degree)", binomial, frame)
    degree = 3
    assert (fit.update(". ~ poly(x, degree)").rank, fit.update(". ~ . + z").rank) == (degree + 1, 4)
    assert "poly(x, degree)3" not in fit.update(". ~ . + z").coef()
    with pytest.raises(RglmError, match="'degree' has changed"):
        fit.add1("~ . + poly(z, degree)")


def test_labels_in_a_dict_go_by_their_keys():
    assert rglm.factor(["no", "yes"], labels={"yes": "college", "no": "none"}).tolist() == ["none", "college"]


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: fit.drop1(scale=-1),
        lambda fit: fit.anova(dispersion=-1),
        lambda fit: fit.step(k=np.nan),
        lambda fit: fit.add1(3),
        lambda fit: fit.update(fit),
        lambda fit: fit.logLik(at="a"),
        lambda fit: fit.coeftest(vcov=2.5),
        lambda fit: fit.wald_test(None),
        lambda fit: fit.confusion_matrix(threshold="a"),
        lambda fit: rglm.kable(fit.summary()),
        lambda fit: rglm.coef(3),
    ],
)
def test_a_wrong_argument_is_refused_clearly(call, logit):
    with pytest.raises(RglmError):
        call(logit)


def test_the_poisson_model_is_tested_on_the_boundary(quine):
    test = rglm.lrtest(glm("Days ~ 1", poisson, quine.head(6)), rglm.glm_nb("Days ~ 1", quine.head(6)))
    assert test.p_value == pytest.approx(rglm.pchisq(test.statistic, 1, lower_tail=False) / 2)


def test_a_hypothesis_that_the_data_cannot_estimate(births):
    births["both"] = births.smoke + births.ht
    fit, plain = (glm(f"low ~ smoke + ht{more}", binomial, births) for more in (" + both", ""))
    for refused in (lambda: fit.wald_test("both"), lambda: fit.lincom("both + ht + smoke")):
        with pytest.raises(rglm.ArgumentError, match="cannot estimate this: 'both' is aliased"):
            refused()
    assert fit.wald_test("smoke + both = 0").statistic == pytest.approx(plain.wald_test("smoke").statistic)


def test_one_way_of_clustering_is_not_told_to_use_fewer(frame, monkeypatch):
    with_meat = Coefficients.with_meat  # such a variance is only rounding, so its sign is set here
    monkeypatch.setattr(Coefficients, "with_meat", lambda self, meat, **named: with_meat(self, -meat, **named))
    with pytest.warns(rglm.RglmWarning, match="own dummy"):
        rglm.coeftest(rglm.lm("size ~ x", frame), vcov="~ g")
