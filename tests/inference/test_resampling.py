"""Cross-validation and the bootstrap. The recorded numbers are those of boot 1.3."""

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import ArgumentError, RglmWarning, binomial, coef, glm, glm_nb, lm, poisson
from rglm.inference.choice.bootstrap import Boot
from rglm.inference.choice.bootstrap_limits import TYPES, acceleration_of, limits_of
from rglm.inference.choice.cross_validation import cv_glm

KINDS = {
    "knots": lambda d: lm("size ~ ns(x, 3) + g", d),
    "a change of basis": lambda d: glm("y ~ poly(x, 2) * b + scale(z)", binomial, d),
    "a centre that matters": lambda d: lm("size ~ 0 + scale(x) + I(z > mean(z)):k", d),
    "absent rows": lambda d: glm("count ~ x + g", poisson, d, weights="k - 1", subset="z > -1", offset="log(k)"),
    "missing rows": lambda d: glm("cbind(count, k) ~ ns(log(z + 1), 2)", binomial("probit"), d),
    "its own theta": lambda d: glm_nb("I(count * k) ~ x", d),
    "a penalty": lambda d: glm("y ~ x + g", binomial, d, method="firth"),
}
pytestmark = pytest.mark.filterwarnings("ignore::rglm.DataWarning")


@pytest.mark.filterwarnings("ignore:.*expand the table")
def test_leaving_one_out_gives_boots_digits(births):
    crossed = glm("low ~ smoke * factor(race) + lwt", binomial, births)
    probit = glm("low ~ lwt + smoke", binomial("probit"), births, weights="ftv + 1")
    assert_allclose(cv_glm(births, crossed).delta, [0.2095979761, 0.2095534085], rtol=1e-6)
    assert_allclose(cv_glm(births, probit, lambda y, p: np.abs(y - p).mean()).delta, [0.4089513931, 0.4089533258])
    assert "[1] 513091.5 513044.0" in str(cv_glm(births, lm("bwt ~ ns(lwt, 3)", births)))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.filterwarnings("ignore:.*expand the table")
def test_each_fold_is_predicted_by_a_fit_that_never_saw_it(kind, frame):
    fit = KINDS[kind](frame)
    result = cv_glm(frame, fit, K=3, seed=1)
    assert np.ptp(result.folds.value_counts()) <= 1
    assert len(result.folds) == fit.nobs()
    for _, rows in result.folds.groupby(result.folds).groups.items():
        wanted = KINDS[kind](frame.drop(rows)).predict(frame.loc[rows], "response")
        assert_allclose(result.predictions[rows], wanted, rtol=1e-5)
    assert result.delta[0] == pytest.approx(((fit.y - result.predictions) ** 2).mean())


def test_a_saved_model_and_other_frames_are_cross_validated(logit, births, tmp_path):
    rglm.save_model(logit, tmp_path / "m.rglm")
    loaded, data = rglm.load_model(tmp_path / "m.rglm"), pl.DataFrame(births.to_dict("list"))
    assert_allclose(cv_glm(data, loaded, K=5, seed=1).delta, cv_glm(births, logit, K=5, seed=1).delta)


@pytest.mark.parametrize(("right", "lost"), [("x + rare", 1), ("ns(x, 2) + rare", 1), ("cut(x, 2)", 2)])
def test_rows_that_cannot_be_predicted_are_counted(right, lost, make_frame):
    frame = make_frame(20).assign(rare=["a", "b"] * 9 + ["a", "c"])
    with pytest.warns(RglmWarning, match=f"{20 - lost} of the 20 rows"):
        result = cv_glm(frame, lm("size ~ " + right, frame))
    assert (result.failures, result.predictions.isna().sum()) == ({"lost level": lost}, lost)
    assert result.delta[0] == pytest.approx(((frame["size"] - result.predictions) ** 2).mean())


def test_a_separated_fold_is_counted_and_used():
    data = {"y": [0, 0, 0, 1, 1, 0, 1, 1], "g": list("aaaabbbb")}
    with pytest.warns(RglmWarning, match="2 of 8 folds were separated"):
        assert cv_glm(data, glm("y ~ g", binomial, data)).delta[0] == pytest.approx((6 / 9 + 2) / 8)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind not in ("a centre that matters", "missing rows")])
@pytest.mark.filterwarnings("ignore:With only . clusters")
def test_each_resample_is_a_fit_to_its_rows(kind, frame):
    def both(fit):
        columns = fit.model_matrix().add_prefix("c").iloc[:, 1:].set_axis(range(fit.rank - 1), axis=1).add_prefix("c")
        data = columns.assign(y=fit.y, k=fit.prior_weights + 1, z=0.0)
        plain = fit.update("y ~ " + " + ".join(columns), data=data, offset=fit.offset, subset=None)
        return [*fit.coef(), *plain.coef(), fit.nobs()]

    fit = KINDS[kind](frame)
    replicates, rank = Boot(fit, both, 3, cluster=frame.index % 3 + frame.index // 60, seed=2).t.to_numpy(), fit.rank
    assert_allclose(replicates[:, :rank], replicates[:, rank:-1], rtol=1e-4, atol=1e-6)
    assert_allclose(replicates[:, :rank], Boot(fit, coef, 3, cluster=frame.index % 3 + frame.index // 60, seed=2).t)
    assert np.ptp(replicates[:, -1]) > 0


def test_the_limits_are_boots():
    acceleration = acceleration_of(np.array([1.0, 1, 1, -3]))
    found = [limits_of(kind, 3.2, np.arange(1, 100) ** 1.5 / 100, acceleration, 0.85).values for kind in TYPES]
    wanted = [
        0.2169825132,
        8.944278653,
        -1.889336682,
        6.709291325,
        -2.494626998,
        6.193739031,
        0.2062609691,
        8.894626998,
    ]
    assert_allclose(np.ravel(found), wanted)


def test_intervals_cover_a_true_slope_only_if_clusters_are_drawn_whole():
    rng, covered = np.random.default_rng(0), []
    for seed in range(40):
        cluster = np.arange(240) // 6
        x = rng.normal(size=40)[cluster]
        fit = lm("y ~ x", {"x": x, "y": x + rng.normal(size=40)[cluster] + rng.normal(size=240) / 3})
        whole, rows = Boot(fit, R=99, cluster=cluster, seed=seed), Boot(fit, R=30, seed=seed)
        limits = [whole.confint("x", 0.8, kind) for kind in TYPES] + [rows.confint("x", 0.8, "norm")]
        covered.append([each.iloc[0, 0] < 1 < each.iloc[0, 1] for each in limits])
    *by_cluster, by_row = np.mean(covered, axis=0)
    assert 0.62 < min(by_cluster) <= max(by_cluster) < 0.95
    assert by_row < 0.6


def test_the_spread_is_the_sandwichs_and_the_skew_that_of_the_data():
    y = np.random.default_rng(1).exponential(size=60)
    fit = lm("y ~ 1", {"y": y})
    boot = Boot(fit, seed=1)
    assert rglm.vcov(boot).iloc[0, 0] == pytest.approx(fit.vcovHC("HC0").iloc[0, 0], rel=0.15)
    assert boot._accelerations[0] == pytest.approx(np.sum((y - y.mean()) ** 3) / (6 * (60 * y.var()) ** 1.5))
    assert lines_of(rglm.summary(boot))[1] == "Number of bootstrap replications R = 999"
    assert lines_of(rglm.confint(boot))[0] == "Bootstrap bca confidence intervals"


def lines_of(result):
    return [line.rstrip() for line in str(result).splitlines()]


@pytest.mark.filterwarnings("ignore:With only . clusters")
def test_a_seed_repeats_the_draws_on_any_threads(make_frame, monkeypatch):
    frame, results = make_frame(25_000), []
    for threads in "12":
        monkeypatch.setenv("RGLM_NUM_THREADS", threads)
        fit = glm("y ~ x + g", binomial, frame)
        results.append(
            [*Boot(fit, R=2, cluster="k", seed=5).t.to_numpy().ravel(), *cv_glm(frame, fit, K=2, seed=5).delta]
        )
    assert results[0] == results[1]


def test_bad_resamples_are_counted_and_infinities_keep_their_place():
    fit = glm("y ~ g", binomial, {"y": [0, 1] * 15 + [1, 1, 0], "g": ["a"] * 30 + ["b"] * 3})
    with pytest.warns(RglmWarning, match="resamples were separated") as caught:
        boot = Boot(fit, R=60, seed=3)
    slopes = boot.t["gb"]
    assert boot.failures == {"separation": np.isinf(slopes).sum(), "lost level": slopes.isna().sum()}
    assert "lost a level" in str(caught[0].message)
    assert all("separated" in str(each) for each in (boot, boot.summary()))
    assert boot.summary()["R"].tolist() == [slopes.count(), np.isfinite(slopes).sum()]
    assert boot.confint("gb", 0.8, "perc").iloc[0, 1] == np.inf
    with pytest.warns(RglmWarning, match="finite throughout"):
        assert np.isfinite(boot.vcov()).all(axis=None)
    with pytest.warns(RglmWarning, match="most extreme"):
        figure = rglm.plot(boot, level=0.999, ci="perc")
    assert [ax.get_xlabel() for ax in figure.axes] == ["(Intercept)", "gb"]
    plt.close(figure)


def test_resamples_that_do_not_converge_or_give_no_value_are_counted(logit):
    with pytest.warns(RglmWarning, match="did not converge"):
        boot = Boot(logit.update(maxit=2, start=logit.coef()), R=10, seed=1)
    assert boot.failures == {"no convergence": boot.t["lwt"].isna().sum()}
    with pytest.warns(RglmWarning, match="gave no value"):
        boot = Boot(logit, lambda fit: fit.coef()[fit.coef() > 0.9], R=10, seed=1)
    assert (boot.t.isna() | (boot.t > 0.9)).all(axis=None)
    assert boot.failures == {"no value": boot.t.isna().any(axis=1).sum()}


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda d, fit: cv_glm(d[:99], fit), "not the data that were fitted"),
        (lambda d, fit: cv_glm(d, fit, K=190), "from 2 to 189"),
        (lambda d, fit: cv_glm(d, fit, np.subtract), "one number"),
        (lambda d, fit: cv_glm(dd.from_pandas(d, 2), fit), "in memory"),
        (lambda d, fit: Boot(fit, 100), "Give R by name"),
        (lambda d, fit: Boot(fit, cluster="~ age + ftv"), "one way"),
        (lambda d, fit: Boot(fit, cluster=np.ones(189)), "only one cluster"),
        (lambda d, fit: Boot(fit, lambda each: each.y.to_numpy()[each.y > 0]), "values for the fit"),
    ],
)
def test_refusals(call, words, births, logit):
    with pytest.raises(ArgumentError, match=words):
        call(births, logit)


def test_leaving_out_each_of_too_many_rows_is_refused():
    data = pd.DataFrame({"y": np.arange(100_001.0)})
    with pytest.raises(rglm.LimitError, match="K=10"):
        cv_glm(data, lm("y ~ 1", data))


def test_frequencies_and_few_clusters_bring_warnings(births):
    table = births.groupby(["ftv", "low"]).size().reset_index(name="n")
    for formula, family in (("ftv ~ 1", poisson), ("low ~ 1", binomial)):
        fit = glm(formula, family, table, weights="n")
        with pytest.warns(RglmWarning, match="add up to 189.*expand the table"):
            Boot(fit, R=2, seed=1)
        with pytest.warns(RglmWarning, match="expand the table"):
            cv_glm(table, fit)
    with pytest.warns(RglmWarning, match="only 2 clusters"):
        Boot(glm("low ~ lwt", binomial, births), R=5, cluster="smoke", seed=1)


def test_excluded_rows_keep_their_places(births):
    gappy = births.assign(lwt=births.lwt.mask(births.index == 3))
    fit = glm("low ~ lwt", binomial, gappy, subset="age < 35", na_action="exclude")
    padded, short = (cv_glm(gappy, each, K=3, seed=1) for each in (fit, fit.update(na_action="omit")))
    for name in ("folds", "predictions"):
        assert padded[name].index.equals(fit.fitted().index)
        assert_allclose(padded[name].drop(3), short[name])
        assert np.isnan(padded[name][3])
    assert str(padded) == str(short)


def test_a_cost_that_needs_several_rows_asks_for_k(births, logit):
    with pytest.raises(ArgumentError, match="Give K"):
        cv_glm(births, logit, cost=lambda y, p: rglm.auc(y, p))
