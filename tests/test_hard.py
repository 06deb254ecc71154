"""Fits that R gets wrong or gives up on. The answers come from theory, exact arithmetic or another optimiser."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, special

import rglm
from rglm import BoundaryWarning, ConvergenceError, SeparationWarning, binomial, glm, poisson

INF = np.inf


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
    with pytest.warns(rglm.DataWarning, match="cannot estimate 1"):
        assert_array_equal(fit.predict({"x": [0, 5, 5.5, 6, 99]}, "response"), [0, 0, np.nan, 1, 1])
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
        glm(f"{response} ~ z + g", family, frame[frame.g != "c"]),
    )
    assert_allclose(fit.coef(), [*rest.coef(), -INF], rtol=1e-6)
    assert_allclose(fit.vcov().iloc[:3, :3], rest.vcov(), rtol=1e-6)
    assert fit.logLik() == pytest.approx(rest.logLik())
    assert (fit.fitted()[frame.g == "c"] == 0).all()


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


def test_firth_adds_a_half_to_each_cell_of_a_table():
    fit = glm("cbind(s, f) ~ g", binomial, {"g": ["a", "b"], "s": [0, 7], "f": [9, 3]}, method="firth")
    assert_allclose(np.exp(fit.coef()), [0.5 / 9.5, 7.5 / 3.5 * 9.5 / 0.5], rtol=1e-5)


@pytest.mark.parametrize(("noise", "rank"), [(0, 2), (1e-13, 2), (1e-9, 3), (1e-3, 3)])
def test_near_collinearity_follows_rs_threshold(noise, rank, frame):
    assert glm("y ~ x + twin", binomial, frame.assign(twin=frame.x + noise * frame.z)).rank == rank


def test_aliasing_that_rounding_hides(frame):
    start = 1.7e9 + 3e6 * frame.x
    for times in ({"end": start + 100 * frame["size"]}, {"end": (start + 100 * frame["size"]).round()}):
        data = frame.assign(start=start, **times).eval("duration = end - start")
        fit = glm("z ~ start + end + duration", data=data)
        assert fit.coef().isna().tolist() == [False, False, False, True]
    with pytest.warns(rglm.DataWarning, match="duration"):
        assert fit.predict(data.head(2).assign(duration=data.duration[:2] + np.array([0, 60]))).isna().tolist() == [
            False,
            True,
        ]


def exact_least_squares(x, y):
    x, y = np.vectorize(Fraction)(x), np.vectorize(Fraction)(y)
    system = np.column_stack([x.T @ x, x.T @ y])
    for i in range(len(system)):
        system[i] /= system[i, i]
        others = np.arange(len(system)) != i
        system[others] -= np.outer(system[others, i], system[i])
    return system[:, -1].astype(float)


@pytest.mark.parametrize(
    ("terms", "rtol"),
    [
        ("poly(round(x * 4) + 1990, 3, raw = TRUE)", 1e-8),
        ("poly(-2 - x * 0.75, 10, raw = TRUE)", 1e-5),
        ("I(x * 1e9) + I(k * 1e-9) + I(1.7e9 + size)", 1e-10),
    ],
)
def test_ill_conditioned_designs(terms, rtol, frame):
    fit = glm(f"z ~ {terms}", data=frame)
    assert_allclose(fit.coef(), exact_least_squares(fit.model_matrix().to_numpy(), frame.z.to_numpy()), rtol)


def test_more_columns_than_rows(frame):
    fit = glm("size ~ x + z + k + count", data=frame.head(3))
    assert (fit.rank, fit.df_residual) == (3, 0)
    assert fit.vcov().isna().all(axis=None)


def test_zero_weights_count_as_absent(frame):
    weighted, absent = (
        glm("size ~ x", data=frame, weights="k - 1"),
        glm("size ~ x", data=frame[frame.k > 1], weights="k - 1"),
    )
    pd.testing.assert_frame_equal(weighted.glance(), absent.glance())
    pd.testing.assert_frame_equal(weighted.vcovHC(), absent.vcovHC())


@pytest.mark.parametrize("start", [-1.81, 40, -800])
def test_a_bad_start(start):
    assert glm("y ~ 1", binomial, {"y": [1, 1, 1, 0]}, start=[start]).coef().iloc[0] == pytest.approx(np.log(3))


@pytest.mark.parametrize("scale", [1e-9, 1e-4, 1e9])
def test_the_units_of_the_response_do_not_matter(scale, frame):
    plain, scaled = (glm("size ~ x", rglm.gaussian("log"), frame.assign(size=frame["size"] * s)) for s in (1, scale))
    assert_allclose(scaled.tidy().iloc[1, 1:3].astype(float), plain.tidy().iloc[1, 1:3].astype(float), rtol=1e-4)


def test_an_outlier_under_cloglog_is_not_clamped_away():
    x = np.append(np.linspace(-3, 3, 100), 40)
    y = np.append(np.random.default_rng(0).random(100) < -np.expm1(-np.exp(x[:100])), False)

    def deviance(beta):
        hazard = np.exp(beta[0] + beta[1] * x)
        return -2 * np.where(y, np.log(-np.expm1(-hazard)), -hazard).sum()

    best = optimize.minimize(deviance, [0, 0], method="Nelder-Mead", options={"xatol": 1e-9, "fatol": 1e-12})
    assert_allclose(glm("y ~ x", binomial("cloglog"), {"x": x, "y": y}).coef(), best.x, rtol=1e-3)


def test_identity_poisson_on_the_boundary():
    x, y = np.arange(8), np.array([0, 0, 0, 1, 2, 5, 6, 9])
    with pytest.warns(BoundaryWarning):
        fit = glm("y ~ x", poisson("identity"), {"x": x, "y": y})
    assert_allclose(fit.coef(), [0, y.sum() / x.sum()], atol=1e-7)
    assert fit.boundary
    assert "boundary" in str(fit.summary())


def test_log_binomial_on_the_boundary():
    x, y = np.arange(10), np.array([0, 0, 1, 0, 0, 1, 1, 1, 1, 1])
    with pytest.warns(BoundaryWarning):
        fit = glm("y ~ x", binomial("log"), {"x": x, "y": y})
    best = optimize.minimize_scalar(
        lambda b: -(y * b * (x - 9) + special.xlog1py(1 - y, -np.exp(b * (x - 9)))).sum(), bounds=(0.01, 2)
    )
    assert_allclose(fit.coef(), [-9 * best.x, best.x], rtol=1e-4)


def test_a_fit_that_has_not_converged_is_not_returned(frame):
    with pytest.raises(ConvergenceError, match="maxit"):
        glm("y ~ x", binomial, frame, control=rglm.glm_control(maxit=1))
    with pytest.raises(ConvergenceError):
        glm("y ~ g", rglm.gaussian("log"), {"g": list("aabb"), "y": [1, 2, -1, 0.5]})


def test_no_overdispersion_gives_the_poisson_limit(frame):
    with pytest.warns(BoundaryWarning, match="unbounded"):
        fit = rglm.glm_nb("k ~ x", frame)
    assert fit.theta == INF
    assert_allclose(fit.vcov(), glm("k ~ x", poisson, frame).vcov())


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
    assert_allclose(fit.predict(data, "response"), [0, 0, 2 / 3, 2 / 3, 2 / 3, 1, 1])
    shifted = separated("y ~ I(x - 1.7e9)", binomial, data)
    assert_allclose(fit.confint().iloc[1], shifted.confint().iloc[1], rtol=1e-5)
    assert np.isfinite(fit.confint().iloc[0, 1])


def test_profiles_of_an_ill_conditioned_fit():
    year = np.arange(1990.0, 2021)
    fit = glm("y ~ poly(year, 4, raw = TRUE)", data={"year": year, "y": np.sin(year)})
    assert_allclose(fit.confint(), fit.confint_default(), rtol=1e-3)


def test_exact_quasi_fits():
    assert_allclose(glm("y ~ g", rglm.quasipoisson, {"y": [1, 3], "g": ["a", "b"]}).fitted(), [1, 3])
    assert_allclose(glm("y ~ 1", rglm.quasipoisson, {"y": [1, 1, 1]}).fitted(), 1)
    assert (
        separated("y ~ x", rglm.quasibinomial, {"x": [1, 2, 3, 4], "y": [0, 0, 1, 1]}).confint().isna().all(axis=None)
    )


def test_a_zero_count_at_dose_zero():
    fit = glm("y ~ 0 + x", poisson("identity"), {"x": [0, 1, 2, 3], "y": [0, 1, 3, 2]})
    assert fit.coef()["x"] == pytest.approx(1)
    assert (fit.residuals() ** 2).sum(skipna=False) == pytest.approx(fit.deviance)


def test_theta_settles_where_fisher_steps_circle():
    fit = rglm.glm_nb("y ~ x", {"x": [-0.9, 0.75, 1.17, -0.7, -0.4, -2.17], "y": [0, 0, 4, 0, 0, 2]})
    assert fit.theta == pytest.approx(0.346, abs=1e-3)


def test_a_runaway_iteration_is_no_proof_of_separation():
    x = np.array([4, 2, 3, 0, -4, -3, -2, 4, -4, -2])
    data = pd.DataFrame({"x": x, "g": list("aacabbcbca"), "y": [0, 1, 1, 1, 0, 1, 0, 0, 0, 1]})
    weights = [1000, 10, 0.01, 0.01, 10, 10, 1000, 100, 1, 0.01]
    with pytest.warns(rglm.RglmWarning):
        fit = glm("y ~ g * x", binomial("probit"), data.assign(x=(x + 2000) * 2.0**30), weights=weights)
    assert np.isfinite(fit.predict()).tolist() == (data.g == "b").tolist()


def test_a_likelihood_that_is_nearly_straight():
    data = {"y": [1, 0, 1, 0], "g": list("aabb"), "o": [-40, 40, 0, 0], "w": [3, 1, 1, 1]}
    fit = glm("y ~ 0 + g + offset(o)", binomial, data, weights="w")
    assert_allclose(fit.coef(), [40 + np.log(2), 0], atol=1e-6)
