"""What theory says of any fit, on seeded random problems."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import glm

MODELS = [("y", rglm.binomial(link)) for link in ("logit", "probit", "cloglog", "cauchit")]
MODELS += [("count", rglm.poisson(link)) for link in ("log", "sqrt", "identity")]
MODELS += [("count", rglm.negative_binomial(3)), ("count", rglm.tweedie(1.4, 0))]
MODELS += [
    ("size", make(link))
    for make in (rglm.gaussian, rglm.Gamma, rglm.inverse_gaussian)
    for link in ("identity", "log", "inverse")
]
TIGHT = rglm.glm_control(epsilon=1e-14)


@pytest.fixture(
    params=[(*model, seed) for model in MODELS for seed in range(2)], ids=lambda p: f"{p[1].family}-{p[1].link}-{p[2]}"
)
def problem(request, make_frame):
    response, family, seed = request.param

    def fit(data, terms="x + z + g", **options):
        return glm(f"{response} ~ {terms}", family, data, control=TIGHT, **options)

    return fit, make_frame(200, seed)


def test_the_score_vanishes(problem):
    fit, frame = problem
    result = fit(frame)
    family, mu = result.family, result.fitted().to_numpy()
    by_row = (result.y - mu) * family.link.mu_eta(result.predict().to_numpy()) / family.variance(mu)
    score = result.model_matrix().T @ by_row
    assert score @ result.summary().cov_unscaled @ score < 1e-10


def test_row_order_does_not_matter(problem):
    fit, frame = problem
    assert_allclose(
        fit(frame.sample(frac=1, random_state=1)).tidy().iloc[:, 1:3], fit(frame).tidy().iloc[:, 1:3], rtol=1e-5
    )


def test_rescaling_and_shifting_a_column(problem):
    fit, frame = problem
    plain, moved = fit(frame), fit(frame.assign(x=frame.x * 1e6 + 1e9))
    assert_allclose(moved.coef().iloc[1:] * [1e6, 1, 1, 1], plain.coef().iloc[1:], rtol=1e-5)
    assert_allclose(moved.predict(se_fit=True).se_fit, plain.predict(se_fit=True).se_fit, rtol=1e-5)


def test_the_baseline_does_not_matter(problem):
    fit, frame = problem
    plain, moved = fit(frame), fit(frame, "x + z + relevel(factor(g), 'c')")
    assert_allclose(moved.fitted(), plain.fitted(), rtol=1e-6)
    assert moved.coef().iloc[3] == pytest.approx(-plain.coef()["gc"], rel=1e-5)


def test_weights_stand_for_repeated_rows(problem):
    fit, frame = problem
    weighted, repeated = fit(frame, weights="k"), fit(frame.loc[frame.index.repeat(frame.k)])
    assert_allclose(weighted.coef(), repeated.coef(), rtol=1e-4, atol=1e-7)
    assert_allclose(weighted.summary().cov_unscaled, repeated.summary().cov_unscaled, rtol=1e-4)
    assert weighted.deviance == pytest.approx(repeated.deviance)


@pytest.mark.parametrize("family", [rglm.binomial, rglm.poisson])
@pytest.mark.parametrize("rows", [30, 300, 30_000])
def test_a_foretold_last_step_has_the_deviance_of_its_coefficients(family, rows, monkeypatch):
    rng = np.random.default_rng(rows)
    frame = pd.DataFrame(rng.normal(size=(rows, 9))).add_prefix("x").assign(y=rng.integers(0, 2, rows))
    foretold = rglm.glm("y ~ .", family, frame)
    monkeypatch.setattr("rglm.solver.likelihood._SHORT_STEP", 0)
    evaluated = rglm.glm("y ~ .", family, frame)
    assert foretold.iter == evaluated.iter
    assert foretold.deviance == pytest.approx(evaluated.deviance, rel=1e-11)
    assert_allclose(foretold.tidy().iloc[:, 1:3], evaluated.tidy().iloc[:, 1:3], rtol=1e-12)


@pytest.mark.parametrize("columns", [36, 120])
@pytest.mark.parametrize(("shared", "unit"), [(1, 1), (5, 1), (12, 1), (1e4, 1), (1, 1e30), (1, 1e-30)])
def test_steering_in_single_precision_changes_no_digit(columns, shared, unit, monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, columns)) + shared * rng.normal(size=(3000, 1))
    frame = pd.DataFrame(unit * x).add_prefix("x").assign(y=rng.logistic(x[:, 0] - x[:, 1]) > 0)
    monkeypatch.setattr("rglm.solver.solve._WORTH_SINGLE", 0)
    steered = rglm.glm("y ~ .", rglm.binomial, frame)
    monkeypatch.setattr("rglm.solver.solve._WORTH_SINGLE", np.inf)
    exact = rglm.glm("y ~ .", rglm.binomial, frame)
    assert steered.iter == exact.iter
    np.testing.assert_allclose(steered.tidy().iloc[:, 1:3], exact.tidy().iloc[:, 1:3], rtol=1e-7)


@pytest.mark.parametrize("family", [rglm.binomial(), rglm.binomial("cloglog"), rglm.poisson(), rglm.poisson("sqrt")])
def test_counts_that_start_from_a_table_follow_the_same_path_as_weighted_rows(family):
    rng = np.random.default_rng(3)
    frame = pd.DataFrame({"x": rng.random(3000), "one": 1.0})
    frame["y"] = rng.binomial(1 if family.is_proportion else 9, 0.2 + 0.4 * frame.x)
    plain, weighted = (glm("y ~ x + offset(x^2 / 9)", family, frame, weights=each) for each in (None, "one"))
    assert plain.iter == weighted.iter
    assert_allclose(plain.coefficients, weighted.coefficients, rtol=1e-11)
    assert_allclose(plain.vcov(), weighted.vcov(), rtol=1e-11)
