"""Calibration, lift and R squared."""

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import RglmError, binomial, glm, poisson
from rglm.inference.performance.calibration import calibration
from rglm.inference.performance.lift import lift
from rglm.inference.performance.r_squared import r2
from rglm.plots.performance import plot_lift


@pytest.mark.parametrize(
    ("formula", "family", "usual", "exposure"),
    [
        ("y ~ x + g", binomial("probit"), binomial(), "0 * k"),
        ("y ~ 0 + offset(x / 3 - 1)", binomial(), binomial(), "0 * k"),
        ("cbind(count, k) ~ x", rglm.quasibinomial(), rglm.quasibinomial(), "0 * k"),
        ("count ~ x + offset(log(k))", poisson(), poisson(), "log(k)"),
        ("size ~ x", rglm.Gamma(), rglm.Gamma("log"), "0 * k"),
        ("size ~ x + z", rglm.gaussian(), rglm.gaussian(), "0 * k"),
    ],
)
def test_the_figures_are_those_of_regressions_on_the_prediction(formula, family, usual, exposure, frame, make_frame):
    fit, new = glm(formula, family, frame, weights="k - 1"), make_frame(200, 1)
    new["score"], response = usual.linkfun(fit.predict(new, "response")), formula.partition("~")[0]
    shift, line = (
        glm(response + right, usual, new, weights="k - 1", epsilon=1e-13).tidy(True, 0.9, conf_method="wald").iloc[-1]
        for right in ("~ offset(score)", f"~ I(score - {exposure}) + offset({exposure})")
    )
    found, columns = rglm.tidy(calibration(fit, new, 0.9)), ["estimate", "std.error", "conf.low", "conf.high"]
    assert_allclose(found[columns][1:], pd.DataFrame([shift, line])[columns], rtol=1e-4)


def test_brier_s_score_counts_each_trial(logit, births, tmp_path):
    squares, own = (births.low - logit.fitted()) ** 2, calibration(logit)
    assert_allclose(own.table.iloc[0, :2], [squares.mean(), squares.sem()])
    assert "Slope         1.0000     0.2476" in str(own) and "give newdata" in str(own)
    groups = births.groupby(["race", "smoke"]).low.agg(["sum", "size"]).reset_index()
    grouped, single = glm("cbind(sum, size - sum) ~ race + smoke", binomial, groups), logit.update(". ~ race + smoke")
    assert_allclose(calibration(grouped).table, calibration(single).table, atol=1e-6)
    rglm.save_model(logit, tmp_path / "model.rglm")
    lazy = calibration(rglm.load_model(tmp_path / "model.rglm"), dd.from_pandas(births, npartitions=2))
    assert_allclose(lazy.table, own.table, atol=1e-9)


def test_the_intervals_cover_the_truth():
    rng, covered = np.random.default_rng(0), []
    published = glm("y ~ 0 + offset(x)", binomial, {"y": [0, 1], "x": [0.0, 1.0]})
    for _ in range(200):
        x = rng.choice([-1.0, 1.0], 300)
        table = calibration(published, {"x": x, "y": rng.binomial(1, rglm.plogis(x))}).table
        truths = [rglm.plogis(1) * rglm.plogis(-1), 0, 1]
        covered.append((table["2.5 %"] < truths) & (table["97.5 %"] > truths))
    assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.045)


def test_what_has_no_estimate(frame):
    assert np.isnan(calibration(glm("count ~ offset(log(k))", poisson, frame)).slope)
    with pytest.warns(rglm.SeparationWarning):
        separated = glm("y ~ x + g", binomial, frame.assign(y=frame.y * (frame.g != "c")))
    with pytest.warns(rglm.DataWarning, match="with certainty"):
        slope = calibration(separated, frame).slope
    assert slope == pytest.approx(calibration(separated, frame[frame.g != "c"]).slope)
    with pytest.warns(rglm.SeparationWarning):
        assert calibration(glm("y ~ x", binomial, frame), frame.assign(y=1 * (frame.x > 5))).slope == np.inf
    with pytest.raises(RglmError, match="some weight"):
        calibration(separated, frame, weights="0 * k")


def test_gini_against_every_pair_of_rows(frame, logit):
    fit = glm("count ~ round(x) + offset(log(k))", poisson, frame, weights="b")
    rows, lifted = frame[frame.b], lift(fit, g=3)
    shares, rates = rows.k / rows.k.sum(), rows.x.round().to_numpy()
    assert lifted.gini == pytest.approx(rows["count"] @ np.sign(rates[:, None] - rates) @ shares / rows["count"].sum())
    assert_allclose(lifted.table.exposure @ lifted.table[["predicted", "observed"]], rows["count"].sum(), rtol=1e-6)
    assert_allclose(lifted.table.exposure, rows.k.sum() / 3, rtol=0.35)
    assert lift(logit).gini == pytest.approx((2 * logit.roc().auc - 1) * 130 / 189)
    assert lift(fit.update(". ~ offset(log(k))")).gini == pytest.approx(0, abs=1e-12)


def test_the_ways_to_give_an_exposure(frame):
    totals = glm("count ~ x + offset(log(k))", poisson, frame)
    wanted = lift(totals)
    for other in (
        lift(glm("count / k ~ x", rglm.quasipoisson, frame, weights="k")),
        lift(totals, pd.concat([frame, frame[:1].assign(k=0, count=0)])),
        lift(
            glm("count ~ 0 + I(k * exp(x * b))", poisson("identity"), frame.assign(b=totals.coef()["x"])), exposure="k"
        ),
    ):
        assert_allclose(other.table, wanted.table, rtol=1e-5)
    assert f"Gini index: {wanted.gini:.3f}"[:-1] in str(wanted)
    assert_allclose([bar.get_height() for bar in plot_lift(totals).patches], wanted.table.observed)
    assert plot_lift(totals, type="lorenz").lines[1].get_xydata()[[0, -1]].round(9).tolist() == [[0, 0], [1, 1]]
    plt.close("all")
    with pytest.raises(RglmError, match=r"positive exposure.*row 0"):
        lift(totals, exposure="-k")
    with pytest.raises(RglmError, match="response of 0 or more"):
        lift(rglm.lm("z ~ x", frame))


def test_r2_has_the_figures_of_r_s_performance(logit, births):
    assert str(r2(logit)) == "# R2 for Logistic Regression\n  Tjur's R2: 0.095"
    assert str(r2(rglm.lm("bwt ~ lwt", births))) == "# R2 for Linear Regression\n       R2: 0.034\n  adj. R2: 0.029"
    for fit, name, value in (
        (glm("ftv ~ age + offset(log(ptl + 1))", poisson, births), "R2_Nagelkerke", 0.0644702),
        (rglm.glm_nb("ftv ~ age", births), "R2_Nagelkerke", 0.06690098),
        (glm("low ~ age", binomial("probit"), births), "R2_Nagelkerke", 0.02084919),
        (glm("bwt ~ lwt", rglm.Gamma, births), "R2_Nagelkerke", 0.02930281),
        (glm("bwt ~ lwt", rglm.gaussian("log"), births), "R2", 0.03320617),
        (rglm.aov("bwt ~ 0 + lwt", births), "R2_adjusted", 0.9120945),
    ):
        assert r2(fit).round(9)[name] == pytest.approx(value, rel=1e-5)
    with pytest.raises(RglmError, match="does not vary"):
        r2(glm("I(0 * ftv + 1) ~ age", poisson, births))
    in_grams, in_tonnes = (glm(f"bwt / {unit} ~ lwt", rglm.tweedie(1.5, 0), births) for unit in (1, 1e6))
    assert_allclose(r2(in_grams), r2(in_tonnes), rtol=1e-4)
