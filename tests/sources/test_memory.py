"""Splines and products are worked out again on each pass where storing them would outweigh the data."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline

import rglm

IS_COPIED = int(pd.__version__.partition(".")[0]) < 3  # before pandas 3, a fit must copy the frame
FORMULAS = ["y ~ bs(a, df = 12) + f", "y ~ ns(a, 6) * f + offset(b / 9)", "y ~ (a + b + c + d + e)^3"]


def columns(rows):
    rng = np.random.default_rng(1)
    numbers = dict(zip("abcde", rng.normal(size=(5, rows)), strict=True))
    return numbers | {"f": pd.Categorical(rng.choice(list("uvw"), rows)), "y": rng.poisson(2, rows).astype(float)}


@pytest.mark.parametrize("formula", FORMULAS)
def test_columns_that_are_not_stored_give_the_same_fit(formula, monkeypatch):
    data = pd.DataFrame(columns(3000)).assign(a=lambda d: d.a.where(d.index % 50 > 0))
    stored = rglm.glm(formula, rglm.poisson, data)
    monkeypatch.setattr("rglm.design.encoder._ALWAYS_KEPT", 0)
    fit = rglm.glm(formula, rglm.poisson, data)
    for result in (rglm.vcov, rglm.residuals, rglm.hatvalues, rglm.vcovHC, lambda each: rglm.drop1(each).Deviance):
        assert_allclose(result(fit), result(stored), rtol=1e-10)


@pytest.mark.parametrize(("formula", "used"), [*zip(FORMULAS, (3, 4, 6), strict=True)])
def test_a_large_fit_keeps_less_than_twice_its_columns(formula, used):
    data = pd.DataFrame(columns(400_000))
    rglm.glm(formula, rglm.poisson, data[:1000])
    tracemalloc.start()
    fit = rglm.glm(formula, rglm.poisson, data)
    kept = tracemalloc.get_traced_memory()[0] - IS_COPIED * data.memory_usage().sum()
    tracemalloc.stop()
    assert kept < 2 * 8 * rglm.nobs(fit) * used


def test_a_pickle_of_such_a_fit_holds_only_the_fitted_cells(monkeypatch):
    monkeypatch.setattr("rglm.design.encoder._ALWAYS_KEPT", 0)
    data = pd.DataFrame(columns(300)).assign(note="a secret")
    fit = rglm.glm("y ~ bs(a, df = 12)", rglm.poisson, data, subset="b > 0")
    stored = pickle.dumps(fit)
    assert b"secret" not in stored
    assert data.a[data.b < 0].iloc[0].tobytes() not in stored
    assert pickle.loads(stored).residuals().equals(fit.residuals())


def test_an_edit_of_the_arrays_does_not_reach_columns_that_are_not_stored():
    arrays = columns(400_000)
    fit = rglm.glm("y ~ bs(a, df = 12) + b", rglm.poisson, pd.DataFrame(arrays, copy=False))
    before = fit.residuals()
    for name in "aby":
        arrays[name][1::2] = 0
    assert fit.residuals().equals(before)


@pytest.mark.parametrize("degree", [1, 2, 3, 5])
def test_b_splines_agree_with_scipy_at_repeated_knots_and_beyond_the_ends(degree):
    x = np.append(np.linspace(-1, 11, 200), [0, 2, 5, 10])
    fit = rglm.lm(f"y ~ 0 + bs(x, knots = c(2, 5, 5), Boundary.knots = c(0, 10), degree = {degree})", {"x": x, "y": x})
    knots = np.r_[[0.0] * (degree + 1), 2, 5, 5, [10] * (degree + 1)]
    assert_allclose(rglm.model_matrix(fit), BSpline(knots, np.eye(degree + 4)[:, 1:], degree)(x), atol=1e-13)


@pytest.mark.parametrize("name", "aby")
def test_an_edit_of_one_cell_behind_a_pandas_frame_is_noticed_or_harmless(name):
    arrays = columns(100_000)
    fit = rglm.lm("y ~ ns(a, 4) + b", pd.DataFrame(arrays, copy=False))
    arrays[name][1234] = 50
    if IS_COPIED:
        assert rglm.update(fit).coef().equals(fit.coef())
        return
    with pytest.raises(rglm.DataError, match="has been edited"):
        rglm.update(fit)
