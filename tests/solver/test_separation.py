"""Fits with no finite estimate. The answers come from theory, or from the rows that are not separated."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rglm
from rglm import SeparationWarning, binomial, glm, poisson

INF = np.inf
EXACT = rglm.glm_control(epsilon=1e-14)


def separated(*arguments, **options):
    with pytest.warns(SeparationWarning, match="Firth") as caught:
        fit = glm(*arguments, **options)
    assert len(caught) == 1
    return fit


@pytest.mark.parametrize("link", ["logit", "probit", "cloglog", "cauchit"])
def test_complete_separation(link):
    fit = separated("y ~ x", binomial(link), {"x": np.arange(1, 11), "y": np.arange(1, 11) > 5})
    assert_array_equal(fit.coef(), [-INF, INF])
    assert fit.deviance == 0
    assert fit.logLik() == pytest.approx(0, abs=1e-12)
    assert fit.tidy()[["std.error", "p.value"]].isna().all(axis=None)
    assert_allclose(fit.predict({"x": [0, 5, 6, 99]}, "response"), [0, 0, 1, 1], atol=1e-10)
    assert np.isfinite(fit.predict({"x": [-1e6, 5.5, 1e6]})).all()
    assert "Separation" in str(fit.summary())


def test_a_sign_can_depend_on_the_direction():
    fit = separated("y ~ x", binomial, {"x": [-2, -1, 1, 2], "y": [0, 0, 1, 1]})
    assert_array_equal(fit.coef(), [np.nan, INF])
    assert_array_equal(fit.confint().iloc[0], [-INF, INF])


@pytest.mark.parametrize("rows", [120, 60_000])
@pytest.mark.parametrize(("response", "family"), [("y", binomial), ("count", poisson), ("y", binomial("log"))])
@pytest.mark.filterwarnings("ignore::rglm.BoundaryWarning")
def test_a_level_with_no_events(response, family, rows, make_frame):
    frame = make_frame(rows)
    frame.loc[frame.g == "c", response] = 0
    fit, rest = (
        separated(f"{response} ~ z + g", family, frame),
        glm(f"{response} ~ z + g", family, frame[frame.g != "c"], control=EXACT),
    )
    assert_allclose(fit.coef(), [*rest.coef(), -INF], rtol=1e-6)
    assert_allclose(fit.vcov().iloc[:3, :3], rest.vcov(), atol=1e-6 * np.diag(rest.vcov()).min())
    assert fit.logLik() == pytest.approx(rest.logLik())
    assert fit.fitted()[frame.g == "c"].between(0, 1e-11, "neither").all()


def test_a_baseline_with_no_events_leaves_contrasts_finite(frame):
    fit = separated("I(y * (g != 'a')) ~ g", binomial, frame)
    assert_array_equal(fit.coef(), [-INF, INF, INF])
    wanted = glm("y ~ g", binomial, frame[frame.g != "a"]).tidy().iloc[1, 1:]
    assert_allclose(fit.lincom("gc - gB").iloc[0, 1:5].astype(float), wanted.astype(float), rtol=1e-6)


def test_the_one_sided_limit_is_where_the_deviance_has_risen_enough():
    fit = separated("y ~ 0 + g", poisson, {"g": list("aabb"), "y": [2, 3, 0, 0]})
    assert_allclose(fit.confint().loc["gb"], [-INF, np.log(rglm.qchisq(0.95, 1) / 4)])


def test_separation_by_a_combination_of_many_columns():
    x = np.random.default_rng(0).normal(size=(20_000, 12))
    fit = separated("y ~ .", binomial, pd.DataFrame(x + 1).add_prefix("x").assign(y=x.sum(axis=1) > 0))
    assert_array_equal(fit.coef(), [-INF, *[INF] * 12])


@pytest.mark.parametrize("overlap", [1, 1e-3, 1e-6])
def test_a_slight_overlap_is_not_separation(overlap):
    fit = glm("y ~ x", binomial, {"x": [-9, -5, -2, overlap, -overlap, 2, 5, 9], "y": [0, 0, 0, 0, 1, 1, 1, 1]})
    assert np.isfinite(fit.coef()).all()


def test_a_saturated_table_is_not_separation():
    fit = glm("n ~ a * b", poisson, {"a": list("xxyy"), "b": list("uvuv"), "n": [10, 20, 30, 5]})
    assert_allclose(fit.fitted(), [10, 20, 30, 5])


@pytest.mark.parametrize("x", [np.append(np.linspace(-2, 2, 200), 9_999_999), np.array([-2, -1, 0, 1e-8, 2, 3])])
def test_separation_among_rows_of_very_different_sizes(x):
    assert separated("y ~ x", binomial, {"x": x, "y": x > 0}).coef()["x"] == INF


@pytest.mark.parametrize("outlier", [1e14, 9.97e36])
def test_a_far_outlier_on_its_own_side_changes_nothing(outlier):
    data = pd.DataFrame({"x": [1, 2, 3, 4, 5, 6, outlier], "y": [0, 0, 1, 0, 1, 1, 1]})
    assert_allclose(glm("y ~ x", binomial, data).coef(), glm("y ~ x", binomial, data.head(6)).coef(), rtol=1e-6)


def test_limits_with_a_timestamp():
    data = {"x": 1.7e9 + np.array([0, 1, 2, 2, 2, 3, 4]), "y": [0, 0, 0, 1, 1, 1, 1]}
    fit = separated("y ~ x", binomial, data)
    assert_allclose(fit.predict(data, "response"), [0, 0, 2 / 3, 2 / 3, 2 / 3, 1, 1], atol=1e-11)
    shifted = separated("y ~ I(x - 1.7e9)", binomial, data)
    assert_allclose(fit.confint().iloc[1], shifted.confint().iloc[1], rtol=1e-5)
    assert np.isfinite(fit.confint().iloc[0, 1])


def test_a_runaway_iteration_is_no_proof_of_separation():
    x = np.array([4, 2, 3, 0, -4, -3, -2, 4, -4, -2])
    data = pd.DataFrame({"x": x, "g": list("aacabbcbca"), "y": [0, 1, 1, 1, 0, 1, 0, 0, 0, 1]})
    weights = [1000, 10, 0.01, 0.01, 10, 10, 1000, 100, 1, 0.01]
    with pytest.warns(rglm.RglmWarning):
        fit = glm("y ~ g * x", binomial("probit"), data.assign(x=(x + 2000) * 2.0**30), weights=weights)
    assert np.isfinite(fit.predict(se_fit=True).se_fit).tolist() == (data.g == "b").tolist()


def test_a_quasi_fit_with_nothing_left_has_no_limits():
    fit = separated("y ~ x", rglm.quasibinomial, {"x": [1, 2, 3, 4], "y": [0, 0, 1, 1]})
    assert fit.confint().isna().all(axis=None)


def few_events_at_high_values(seed):
    rng = np.random.default_rng(seed)
    x = rng.lognormal(3.5, 0.5, 400).round(1)
    is_high = x > np.quantile(x, 0.75)
    return pd.DataFrame({"x": x, "y": rng.binomial(1, 0.3 * is_high), "is_high": x >= np.quantile(x, 0.75)})


@pytest.mark.parametrize("seed", range(12))
def test_a_spline_with_no_events_below_its_last_knot(seed):
    """It can fall without limit there. What is left is any cubic that ends straight, on the rows above the knot."""
    data = few_events_at_high_values(seed)
    fit = separated("y ~ ns(x, df = 4)", binomial, data)
    above = glm(f"y ~ x + I((x - {data.x.max()})^3)", binomial, data[data.is_high], control=EXACT)
    assert fit.deviance == pytest.approx(above.deviance, abs=1e-6)
    assert_allclose(fit.predict(data[::-1], "response")[::-1], fit.fitted(), atol=1e-9)
    assert fit.fitted()[~data.is_high].max() < 1e-10
    shuffled = separated(fit.formula, binomial, data.sample(frac=1, random_state=seed))
    assert_array_equal(shuffled.coef(), fit.coef())
    assert_allclose(shuffled.predict().sort_index(), fit.predict(), rtol=1e-6)


def test_where_rounding_hides_the_limit_the_best_finite_fit_says_so():
    """Pairs on a line tie, but for 1e-10 in one: too little to show a limit, and too much to call a tie."""
    data = pd.DataFrame({"a": [1, 1, 2, 2, 3, 3, 4, 0, 5], "y": [0, 1, 0, 1, 0, 1, 0, 1, 1]})
    data["b"] = data.a + np.array([0, 0, 0, 0, 0, 0, -1, 1, 1e-10])
    with pytest.warns(SeparationWarning):
        fit = glm("y ~ a + b", binomial, data)
    assert 12 * np.log(2) - 1e-6 < fit.deviance < glm("y ~ a", binomial, data.drop([6, 7])).deviance + 1e-6
    assert_allclose(fit.predict(data, "response"), fit.fitted())
    assert "eparation" in str(fit.summary())


def test_every_new_row_is_scored():
    data = pd.DataFrame(np.random.default_rng(1).normal(size=(200, 6))).add_prefix("x")
    data["y"] = 1 * (data.sum(axis=1) > 0)
    fit, new = separated("y ~ .", binomial, data[:50]), data[50:]
    probability = fit.predict(new, "response")
    assert ((probability > 0) & (probability < 1)).all()
    assert ((probability > 0.5) == new.y).mean() > 0.8
    assert fit.roc(new).cases == new.y.sum()
    assert fit.confusion_matrix(new).to_numpy().sum() == 150
    assert np.isfinite(fit.predict(new, "terms")).all(axis=None)
    with pytest.warns(rglm.DataWarning, match="leaves out the 2 new rows"):
        fit.roc(new.assign(x0=new.x0.mask(new.index < 52)))


def test_a_score_refuses_rows_that_cannot_be_estimated(frame):
    fit = glm("y ~ x + twin", binomial, frame.assign(twin=frame.x))
    with pytest.warns(rglm.DataWarning), pytest.raises(rglm.DataError, match="aliased"):
        fit.roc(frame.assign(twin=frame.z))


def test_a_diverging_prediction_has_unbounded_limits(frame):
    fit = separated("I(count * (g != 'c')) ~ g + x", poisson, frame)
    result = fit.predict({"g": ["a", "c"], "x": 5}, "response", True, "confidence")
    assert np.isfinite(result.se_fit).tolist() == [True, False]
    assert result.fit.iloc[1].tolist() == [pytest.approx(1e-12, rel=1), 0, INF]
    terms = fit.predict(type="terms")
    assert_allclose(terms.sum(axis=1) + terms.attrs["constant"], fit.predict())


@pytest.fixture
def many_levels():
    rng, codes = np.random.default_rng(0), np.arange(12_000) % 300
    return pd.DataFrame(
        {"g": pd.Categorical(codes), "x": rng.normal(size=len(codes)), "y": rng.poisson(0.5, len(codes))}
    )


@pytest.mark.filterwarnings("ignore::rglm.SeparationWarning")
@pytest.mark.parametrize("empty", [[0], [7], range(0, 300, 5)], ids=["baseline", "another", "many"])
def test_levels_with_no_events_need_little_more_memory(empty, many_levels):
    def peak(data):
        tracemalloc.start()
        glm("y ~ x + g", poisson, data).confint("x")
        largest = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return largest

    emptied = many_levels.assign(y=many_levels.y * ~many_levels.g.isin(empty))
    peak(emptied)
    assert peak(emptied) < 2.5 * peak(many_levels)
    wanted = glm("y ~ x + g", poisson, many_levels[~many_levels.g.isin(empty)], control=EXACT)
    assert_allclose(glm("y ~ x + g", poisson, emptied).confint("x"), wanted.confint("x"), rtol=1e-5)


def test_the_note_says_when_relevel_would_help(frame):
    with pytest.warns(SeparationWarning, match=r"""baseline 'a' of g .* relevel\(g, "B"\)"""):
        glm("I(y * (g != 'a')) ~ x + g", binomial, frame)
    assert "relevel" not in str(separated("I(y * (g != 'c')) ~ x + g", binomial, frame).summary())


def test_robust_errors_of_a_finite_contrast_of_diverging_coefficients(births):
    births["low"] *= births.race != 1
    with pytest.warns(rglm.SeparationWarning):
        fit = glm("low ~ factor(race) + lwt", binomial, births)
    wanted = glm("low ~ factor(race) + lwt", binomial, births[births.race != 1]).vcovHC().iloc[1, 1] ** 0.5
    contrast = {"factor(race)3": 1, "factor(race)2": -1}
    for vcov in ("HC3", rglm.vcovHC, fit.vcovHC()):
        assert fit.lincom(contrast, vcov=vcov)["std.error"][0] == pytest.approx(wanted, rel=1e-4)
    with pytest.raises(rglm.ArgumentError, match="no matrix can hold"):
        fit.lincom(contrast, vcov=2 * fit.vcovHC())
    with pytest.raises(rglm.ArgumentError, match="no matrix can hold"):
        fit.predict(se_fit=True, vcov=2 * fit.vcovHC())
