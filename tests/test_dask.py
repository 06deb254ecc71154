"""A Dask frame gives the in-memory fit."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import rglm
from rglm import binomial, glm, poisson


@pytest.fixture
def both(make_frame):
    """Sorted so that levels are missing from partitions, and with one partition empty."""
    frame = make_frame(400).sort_values(["g", "k"], ignore_index=True)
    frame.loc[5, "z"] = np.nan
    lazy = dd.from_pandas(frame.assign(row=frame.index), npartitions=5)
    lazy = lazy[(lazy.row < 80) | (lazy.row >= 160)]
    return lazy.compute(), lazy


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + g * b + factor(k) + z", {"family": binomial}),
        ("count ~ poly(x, 3) + scale(z) + f + offset(log(k))", {"family": rglm.quasipoisson, "weights": "k - 1"}),
        ("size ~ cut(x, 3) + I(x - mean(x)) + interaction(g, b)", {"family": rglm.Gamma, "subset": "k < 3"}),
        ("cbind(count, k) ~ ns(x, knots = 5) + I(2 * z) + z", {"family": binomial("probit")}),
        ("factor(y) ~ x + I(x + 1e-5 * z) + as.numeric(f)", {"family": binomial}),
        ("y ~ x + g", {"family": binomial, "method": "firth"}),
    ],
)
def test_same_fit(formula, options, both):
    wanted, fit = (glm(formula, data=data, **options) for data in both)
    pd.testing.assert_frame_equal(fit.tidy().iloc[:, :3], wanted.tidy().iloc[:, :3], rtol=1e-9, atol=0)
    pd.testing.assert_frame_equal(fit.glance(), wanted.glance(), rtol=1e-9)
    assert fit.iter == wanted.iter


def test_inference_and_lazy_rows(both):
    wanted, fit = (glm("y ~ z + g", binomial, data) for data in both)
    assert str(fit.summary()) == str(wanted.summary(show_residuals=False))
    readers = [rglm.anova, rglm.drop1, rglm.vcovHC, rglm.confusion_matrix]
    for read in (*readers, lambda f: f.confint("z"), lambda f: f.vcovCL("~ count + x"), lambda f: f.add1("~ . + x")):
        assert_allclose(read(fit), read(wanted), rtol=1e-8)
    for read in (rglm.fitted, rglm.residuals, rglm.hatvalues, rglm.model_matrix, rglm.augment):
        lazy = read(fit)
        assert isinstance(lazy, dd.Series | dd.DataFrame)
        pd.testing.assert_frame_equal(
            pd.DataFrame(lazy.compute()), pd.DataFrame(read(wanted)), check_dtype=False, check_column_type=False
        )
    assert_allclose(wanted.predict(both[1], se_fit=True).se_fit.compute(), fit.predict(both[0], se_fit=True).se_fit)


def test_separation_and_theta(both):
    with pytest.warns(rglm.SeparationWarning):
        wanted, fit = (glm("I(count * (g != 'c')) ~ x + g", poisson, data) for data in both)
    assert_allclose(fit.coef(), wanted.coef(), rtol=1e-9)
    wanted, fit = (rglm.glm_nb("I(count * k) ~ x", data) for data in both)
    assert fit.theta == pytest.approx(wanted.theta, rel=1e-9)


@pytest.mark.parametrize("term", ["ns(x, 3)", "I(x > median(x))"])
def test_what_cannot_be_learnt_in_parts_is_refused(term, both):
    with pytest.raises(rglm.RglmError, match=r"(ns|median)\(x.*partitions"):
        glm(f"y ~ {term}", binomial, both[1])


def test_on_a_cluster(both):
    settings = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**settings) as cluster, Client(cluster):
        wanted, fit = (glm("y ~ poly(x, 2) + g", binomial, data, weights=data.k) for data in both)
        assert_allclose(fit.vcovHC(), wanted.vcovHC(), rtol=1e-9)


def test_a_series_partitioned_otherwise_is_refused(both):
    frame, lazy = both
    for weights in (dd.from_pandas(frame.k, 2), lazy[lazy.x < 5].k):
        with pytest.raises(rglm.RglmError, match="not partitioned as the data"):
            glm("y ~ x", binomial, lazy, weights=weights)
