"""Simulated residuals and the tests of dispersion, by their properties."""

import tracemalloc

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import rglm
from rglm import RglmError, binomial, glm, poisson
from rglm.inference.checks.overdispersion import dispersiontest
from rglm.inference.checks.residual_tests import testDispersion, testUniformity, testZeroInflation
from rglm.inference.checks.simulated_residuals import simulateResiduals
from rglm.plots.simulated import plotResiduals


@pytest.fixture
def visits(births):
    yield glm("ftv ~ age", poisson, births)
    plt.close("all")


def test_each_residual_is_where_its_distribution_puts_it(frame):
    counts = glm("count ~ x + offset(log(k))", poisson, frame)
    grouped = glm("cbind(count, k) ~ x", binomial, frame)
    line = rglm.lm("size ~ x", frame, weights="k")
    for fit, y, step, distribution in (
        (counts, frame["count"], 1, stats.poisson(counts.fitted())),
        (grouped, frame["count"], 1, stats.binom(frame["count"] + frame.k, grouped.fitted())),
        (line, frame["size"], 0, stats.norm(line.fitted(), line.sigma() / np.sqrt(frame.k))),
    ):
        found = rglm.residuals(simulateResiduals(fit, 5000))
        assert ((distribution.cdf(y - step) - 0.03 < found) & (found < distribution.cdf(y) + 0.03)).all()


@pytest.mark.parametrize("mean", [0, 0.2, 4, 29, 80])
def test_many_poisson_draws_have_its_distribution(mean):
    draws = poisson().draw(np.random.default_rng(0), np.broadcast_to([mean, 1.0], (50_000, 2)), np.ones(2), 1)[:, 0]
    assert_allclose(
        np.cumsum(np.bincount(draws.astype(int))) / 50_000,
        stats.poisson.cdf(np.arange(draws.max() + 1), mean),
        atol=0.01,
    )


def test_few_draws_of_many_rows_are_still_uniform():
    line = rglm.lm("y ~ 1", {"y": np.random.default_rng(0).normal(size=50_000)})
    simulated = simulateResiduals(line, 5)
    assert testUniformity(simulated).p_value > 0.01
    assert np.isfinite(rglm.residuals(simulated, rglm.qnorm)).all()
    assert len(simulated.outliers) / 50_000 == pytest.approx(2 / 6, abs=0.01)


def test_size_and_power():
    rng, rejected = np.random.default_rng(2), []
    for _ in range(60):
        x = rng.normal(size=300)
        mu = np.exp(1 + 0.3 * x)
        for y in (
            rng.poisson(mu),
            rng.poisson(mu * rng.gamma(2, 0.5, 300)),
            rng.poisson(mu) * (rng.random(300) > 0.25),
        ):
            fit = glm("y ~ x", poisson, {"x": x, "y": y})
            simulated = simulateResiduals(fit, 99, seed=rng)
            tests = (
                testDispersion(simulated),
                testZeroInflation(simulated),
                testUniformity(simulated),
                dispersiontest(fit),
            )
            rejected.append([test.p_value <= 0.05 for test in tests])
    true, overdispersed, inflated = np.reshape(rejected, (60, 3, 4)).mean(axis=0)
    assert true.max() < 0.14 and min(*overdispersed, *inflated) > 0.85


def test_many_coefficients_do_not_look_like_too_little_dispersion():
    rng = np.random.default_rng(3)
    d = {"g": np.arange(900) % 180, "count": rng.poisson(9, 900), "s": rng.binomial(12, 0.5, 900)}
    for response, family in (("count", poisson), ("cbind(s, 12 - s)", binomial), ("count", rglm.gaussian)):
        assert testDispersion(glm(f"{response} ~ factor(g)", family, d)).statistic == pytest.approx(1, abs=0.1)


def test_the_statistics(visits, births):
    zeros = testZeroInflation(visits, "greater", n=2000)
    assert zeros.statistic == pytest.approx((births.ftv == 0).sum() / np.exp(-visits.fitted()).sum(), rel=0.01)
    assert testDispersion(glm("I(5 * ftv) ~ age", poisson, births), n=99).p_value == pytest.approx(0.02)
    assert "dispersion = 1.3938, df = 187, p-value = 0.0005991" in str(testDispersion(visits, type="PearsonChisq"))
    assert "zeros with\n\tsimulation under H0" in str(zeros) and rglm.tidy(zeros)["p.value"][0] == zeros.p_value
    for rows, method in ((50, "exact"), (189, "asymp")):
        simulated = simulateResiduals(visits.update(data=births[:rows]))
        for side in ("two-sided", "less", "greater"):
            mine, wanted = (
                testUniformity(simulated, side),
                stats.kstest(simulated.residuals(), "uniform", (), 20, side, method),
            )
            assert mine.statistic == pytest.approx(wanted.statistic)
            assert mine.p_value == pytest.approx(wanted.pvalue, abs=1e-9 if method == "exact" else 0.03)


def test_a_seed_decides_the_result_and_memory_does_not_grow_with_the_draws(make_frame, monkeypatch):
    fit = glm("y ~ x", binomial, make_frame(20_000))
    monkeypatch.setenv("RGLM_NUM_THREADS", "1")
    tracemalloc.start()
    alone = simulateResiduals(fit, 500, seed=4)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 500  # a byte for each draw
    monkeypatch.setenv("RGLM_NUM_THREADS", "3")
    together = simulateResiduals(fit, 500, seed=4)
    assert alone.residuals().equals(together.residuals()) and str(testDispersion(alone)) == str(
        testDispersion(together)
    )
    assert not simulateResiduals(fit, 9).residuals().equals(simulateResiduals(fit, 9, seed=5).residuals())


@pytest.mark.parametrize(
    ("formula", "family"), [("count ~ x", poisson), ("y ~ x", binomial), ("cbind(count, k) ~ x", binomial)]
)
def test_a_weight_is_so_many_rows(formula, family, frame):
    weighted, repeated = (
        glm(formula, family, frame, weights="k - 1"),
        glm(formula, family, frame.loc[frame.index.repeat(frame.k - 1)]),
    )
    pd.testing.assert_series_equal(*(simulateResiduals(fit).residuals() for fit in (weighted, repeated)), atol=0.01)
    assert testDispersion(weighted).statistic == pytest.approx(testDispersion(repeated).statistic, rel=1e-3)


def test_rows_that_do_not_count_have_no_residual(frame):
    fit = glm("count ~ x", poisson, frame.assign(x=frame.x.mask(frame.index == 2)), weights="b", na_action="exclude")
    assert simulateResiduals(fit).residuals().notna().equals((frame.b & (frame.index != 2)).rename(None))


def test_dispersiontest_has_r_s_figures(visits, births):
    assert str(dispersiontest(visits)).splitlines()[4:] == [
        "z = 2.3477, p-value = 0.009446",
        "alternative hypothesis: true dispersion is greater than 1",
        "sample estimates:",
        "dispersion ",
        "  1.380635 ",
    ]
    for trafo in (2, np.square):
        test = dispersiontest(visits.update(data=dd.from_pandas(births, npartitions=2)), trafo, "two.sided")
        assert_allclose([test.statistic, test.p_value, test.estimate["alpha"]], [2.0411, 0.04124, 0.4015327], rtol=1e-4)
    weighted, repeated = visits.update(weights="ptl"), visits.update(data=births.loc[births.index.repeat(births.ptl)])
    assert dispersiontest(weighted).statistic == pytest.approx(dispersiontest(repeated).statistic, rel=1e-5)


def test_the_plot_shows_what_the_model_left_out(make_frame):
    frame = make_frame(3000)
    simulated = simulateResiduals(glm("count ~ x", poisson, frame, subset="k > 1"))
    left, right = rglm.plot(simulated, "b").axes
    assert left.texts[1].get_text().startswith("Dispersion: p")
    assert [label.get_text() for label in right.get_xticklabels()] == ["FALSE", "TRUE"]
    without, having = (segment[0, 1] for segment in right.collections[-3].get_segments())
    assert without < 0.45 < 0.55 < having
    for form in ("z", frame.z, frame.z[frame.k > 1].to_numpy()):
        median = plotResiduals(simulated, form, rank=False).lines[2]
        assert median.get_xdata()[0] < -1.5 and np.abs(median.get_ydata() - 0.5).max() < 0.2
    plt.close("all")


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda fit, d: simulateResiduals(fit, 1), "n must be"),
        (lambda fit, d: simulateResiduals(fit, refit=True), "does not refit"),
        (lambda fit, d: testDispersion(fit, plot=True), "Write plot"),
        (lambda fit, d: testUniformity(simulateResiduals(fit), seed=1), "already simulated"),
        (lambda fit, d: testZeroInflation(fit.update(family=rglm.quasipoisson)), "no distribution"),
        (lambda fit, d: simulateResiduals(fit.update(weights="age / 10")), "whole"),
        (lambda fit, d: simulateResiduals(fit.update(weights="age * 1e9")), "limit"),
        (lambda fit, d: simulateResiduals(fit.update(data=dd.from_pandas(d, npartitions=2))), "in memory"),
        (lambda fit, d: testDispersion(glm("y ~ g", poisson, {"y": [3, 9], "g": ["a", "b"]})), "exactly"),
        (lambda fit, d: plotResiduals(fit, "agee"), "Did you mean 'age'"),
        (lambda fit, d: dispersiontest(fit.update(weights="age / 10")), "whole"),
        (lambda fit, d: dispersiontest(fit, np.negative), "positive"),
        (lambda fit, d: dispersiontest(glm("low ~ age", binomial, d)), "testDispersion"),
    ],
)
def test_refusals(call, words, visits, births):
    with pytest.raises(RglmError, match=words):
        call(visits, births)


def test_pearson_s_test_expands_frequencies_but_not_exposures(births):
    table = births.groupby(["ftv", "smoke"]).size().reset_index(name="n")
    whole, short = (
        testDispersion(glm("ftv ~ smoke", poisson, data, weights=weights), type="PearsonChisq")
        for data, weights in ((births, None), (table, "n"))
    )
    assert_allclose([short.statistic, short.df, short.p_value], [whole.statistic, 187, whole.p_value], rtol=1e-5)
    with pytest.warns(rglm.RglmWarning):
        rates = glm("I(ftv / age) ~ smoke", poisson, births, weights="age")
    assert testDispersion(rates, type="PearsonChisq").df == 187


def test_the_plot_has_a_key_and_its_bands_stand_apart(visits):
    for form in (None, "factor(race)"):
        ax = plotResiduals(visits, form)
        assert {"Lower", "Median", "Upper", "95% band"} <= {text.get_text() for text in ax.get_legend().get_texts()}
    bars = sorted((bar.get_x(), bar.get_x() + bar.get_width()) for bars in ax.containers for bar in bars)
    assert len(bars) == 9
    assert (np.diff(np.ravel(bars)) > 0).all()
