"""Measures of prediction in new rows: the deviance, with their weights and offsets."""

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import special

import rglm
from rglm import RglmError, binomial, deviance, glm, poisson


@pytest.mark.parametrize(
    "make",
    [
        lambda d: glm("count ~ x + g + offset(log(k))", poisson, d, weights="k - 1"),
        lambda d: glm("cbind(count, k) ~ poly(x, 2)", binomial("cloglog"), d, weights="b"),
        lambda d: glm("f == 'lo' ~ x + I(2 * x)", binomial, d, method="firth"),
        lambda d: rglm.glm_nb("I(count * k) ~ x", d, offset="z / 9"),
        lambda d: rglm.lm("size ~ x + f", d, weights="1 / x"),
    ],
)
def test_the_fitted_rows_as_new_ones_give_the_fit_s_deviance(make, frame, tmp_path):
    fit = make(frame)
    rglm.save_model(fit, tmp_path / "model.rglm")
    for model in (fit, rglm.load_model(tmp_path / "model.rglm")):
        assert deviance(model, frame[::-1]) == pytest.approx(fit.deviance)
        assert deviance(model, dd.from_pandas(frame, npartitions=2)) == pytest.approx(fit.deviance)


def test_new_rows_have_their_own_weights_and_offsets(frame, make_frame):
    new, fit = make_frame(50, 1), glm("count ~ x", poisson, frame, weights=frame.k, offset=frame.z / 9)
    mu, y = fit.predict(new, "response", offset=new.z / 9), new["count"]
    each = 2 * (special.xlogy(y, y / mu) - y + mu)
    for weights, values in (("k^2", new.k**2), (new.x[::-1], new.x), (1, 1)):
        assert deviance(fit, new, weights=weights, offset=new.z / 9) == pytest.approx(np.sum(values * each))
    with pytest.warns(rglm.DataWarning, match="leaves out the 1 new"):
        gappy = deviance(fit, new, weights=new.x.mask(new.index == 3), offset=new.z / 9)
    assert gappy == pytest.approx(np.sum((new.x * each).drop(3)))


def test_a_summary_in_the_weights_keeps_the_fit_s_value(frame):
    fit = rglm.lm("size ~ x", frame, weights="k / mean(k)")
    assert deviance(fit, frame[:9]) + deviance(fit, frame[9:]) == pytest.approx(fit.deviance)


def test_a_certain_prediction_is_right_or_impossible(frame):
    with pytest.warns(rglm.SeparationWarning):
        fit = glm("count ~ g + offset(log(k))", poisson, frame.assign(count=frame["count"] * (frame.g != "c")))
    assert deviance(fit, {"g": ["c", "a"], "k": [1, 0], "count": 0}) == 0
    assert deviance(fit, {"g": "c", "k": 1, "count": 1}) == deviance(fit, {"g": "a", "k": 0, "count": 1}) == np.inf


def test_a_probability_that_rounds_to_one_keeps_its_deviance(logit):
    new = {"lwt": -9000, "race": 1, "smoke": 0, "low": 0}
    assert deviance(logit, new) == pytest.approx(2 * logit.predict(new).item())


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda d: deviance(glm("count ~ x", poisson, d, weights=d.k), d), "given as values"),
        (lambda d: deviance(glm("count ~ x", poisson, d, weights="k"), d.drop(columns="k")), "no column 'k'"),
        (lambda d: deviance(glm("count ~ x", poisson, d), d, weights="-k"), "negative"),
        (lambda d: deviance(glm("count ~ x", poisson, d), d, weights=2), "or 1"),
        (lambda d: deviance(glm("count ~ x", poisson, d), weights="k"), "no effect"),
        (lambda d: deviance(glm("count ~ x", poisson, d), d.drop(columns="count")), "no column 'count'"),
        (lambda d: deviance(glm("count ~ x", poisson, d), d[:0]), "there is none"),
        (lambda d: deviance(glm("count ~ x", poisson("identity"), d), d.assign(x=-99)), "valid predictions"),
    ],
)
def test_refusals(call, words, frame):
    with pytest.raises(RglmError, match=words):
        call(frame)


@pytest.mark.parametrize(
    "make",
    [
        lambda right, d: glm(f"count ~ {right}", poisson, d, offset="log(k)"),
        lambda right, d: rglm.glm_nb(f"I(count * k) ~ {right}", d),
        lambda right, d: glm(f"y ~ {right}", binomial("probit"), d, weights="k"),
    ],
)
def test_r_squared_is_about_the_mean_without_an_intercept_too(make, frame):
    for measure in (rglm.r2, rglm.pseudo_r2):
        assert list(measure(make("0 + g + x", frame))) == pytest.approx(list(measure(make("g + x", frame))), rel=1e-5)


@pytest.mark.parametrize(("y", "family"), [("y", binomial), ("count", rglm.quasipoisson)])
def test_predictions_from_anywhere_are_judged_as_a_fit_s_are(y, family, frame):
    fit, new = glm(f"{y} ~ x + z", family, frame[::2]), frame[1::2]
    p = fit.predict(new, "response")
    assert np.allclose(rglm.calibration(new[y], p[::-1]).table, rglm.calibration(fit, new).table)
    assert np.allclose(rglm.lift(new[y], p, exposure=new.k).table, rglm.lift(fit, new, exposure="k").table)
    assert fit.family.dev_resids(new[y], p, new.k).sum() == pytest.approx(deviance(fit, new, weights="k"))
    assert rglm.plot_calibration(new[y], p).get_xlabel() == rglm.plot_calibration(fit, new).get_xlabel()
    plt.close("all")


def test_hosmer_lemeshow_of_outcomes_and_probabilities(logit, births):
    assert rglm.hoslem_test(births.low, logit.fitted(), g=6).statistic == rglm.hoslem_test(logit, 6).statistic
    with pytest.raises(RglmError, match="responses first"):
        rglm.calibration(logit.fitted(), births.low)


def test_an_infinite_new_response_is_not_blamed_on_subset(frame):
    with pytest.raises(RglmError, match="from the new data"):
        deviance(rglm.lm("size / count ~ x", frame, subset="count > 0"), frame)
