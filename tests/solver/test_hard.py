"""Fits that R gets wrong or gives up on. The answers come from theory, exact arithmetic or another optimiser."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

import rglm
from rglm import BoundaryWarning, ConvergenceError, binomial, glm, poisson

INF = np.inf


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


def test_profiles_of_an_ill_conditioned_fit():
    year = np.arange(1990.0, 2021)
    fit = glm("y ~ poly(year, 4, raw = TRUE)", data={"year": year, "y": np.sin(year)})
    assert_allclose(fit.confint(), fit.confint_default(), rtol=1e-3)


def test_exact_quasi_fits():
    assert_allclose(glm("y ~ g", rglm.quasipoisson, {"y": [1, 3], "g": ["a", "b"]}).fitted(), [1, 3])
    assert_allclose(glm("y ~ 1", rglm.quasipoisson, {"y": [1, 1, 1]}).fitted(), 1)


def test_a_zero_count_at_dose_zero():
    fit = glm("y ~ 0 + x", poisson("identity"), {"x": [0, 1, 2, 3], "y": [0, 1, 3, 2]})
    assert fit.coef()["x"] == pytest.approx(1)
    assert (fit.residuals() ** 2).sum(skipna=False) == pytest.approx(fit.deviance)


def test_theta_settles_where_fisher_steps_circle():
    fit = rglm.glm_nb("y ~ x", {"x": [-0.9, 0.75, 1.17, -0.7, -0.4, -2.17], "y": [0, 0, 4, 0, 0, 2]})
    assert fit.theta == pytest.approx(0.346, abs=1e-3)


def test_a_likelihood_that_is_nearly_straight():
    data = {"y": [1, 0, 1, 0], "g": list("aabb"), "o": [-40, 40, 0, 0], "w": [3, 1, 1, 1]}
    fit = glm("y ~ 0 + g + offset(o)", binomial, data, weights="w")
    assert_allclose(fit.coef(), [40 + np.log(2), 0], atol=1e-6)


def test_a_far_row_does_not_hold_a_cauchit_fit_at_a_lower_maximum():
    x = np.append(np.linspace(-3, 3, 200), 1e4)
    y = np.append(np.random.default_rng(0).random(200) < rglm.plogis(x[:200]), False)
    fit, near = (glm("y ~ x", binomial("cauchit"), {"x": x[:end], "y": y[:end]}) for end in (201, 200))
    assert fit.logLik() >= fit.logLik(at=near.coef())
    assert fit.coef()["x"] > 0.5
