"""A Dask frame gives the in-memory fit."""

import shutil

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
        assert_allclose(both[1].assign(mean=fit.fitted())["mean"].compute(), wanted.fitted())


def test_a_series_partitioned_otherwise_is_refused(both):
    frame, lazy = both
    for weights in (dd.from_pandas(frame.k, 2), lazy[lazy.x < 5].k):
        with pytest.raises(rglm.RglmError, match="not partitioned as the data"):
            glm("y ~ x", binomial, lazy, weights=weights)


@pytest.fixture
def files(make_frame, tmp_path):
    """Six files, each numbered from 0. They are wide, so that Dask joins some when it reads few columns."""
    frame = make_frame(180).assign(row=range(180), **{f"spare{j}": np.arange(180.0) * j for j in range(20)})
    frame.loc[[3, 64, 65, 170], "z"] = np.nan
    for part in range(6):
        frame[30 * part : 30 * part + 30].to_parquet(tmp_path / f"{part}.parquet", index=False)
    return frame, tmp_path


OPENERS = {
    "parquet": lambda frame, folder: dd.read_parquet(folder),
    "arrow's reader": lambda frame, folder: dd.read_parquet(folder, filesystem="arrow"),
    "filtered": lambda frame, folder: (lazy := dd.read_parquet(folder))[lazy.row >= 7],
    "persisted": lambda frame, folder: dd.read_parquet(folder).persist(),
    "numbered again": lambda frame, folder: dd.from_pandas(frame, 4).reset_index(drop=True),
}


@pytest.mark.parametrize("opener", OPENERS)
@pytest.mark.parametrize("na_action", ["omit", "exclude"])
def test_results_go_to_their_own_rows(opener, na_action, files):
    lazy = OPENERS[opener](*files)
    frame = lazy.compute().set_index("row").sort_index()
    options = {"subset": "x < 8", "na_action": na_action}
    wanted, fit = (glm("count ~ z + g", poisson, data, weights=data.k, **options) for data in (frame, lazy))

    def results(model, data):
        own = {read.__name__: read(model) for read in (rglm.fitted, rglm.residuals, rglm.predict, rglm.hatvalues)}
        return own | {"se": model.predict(data, se_fit=True).se_fit, "cook": model.augment()[".cooksd"]}

    for name, values in results(fit, lazy).items():
        table = lazy.assign(result=values)[["row", "result"]].compute().sort_values("row")
        assert_allclose(table.result, results(wanted, frame)[name].reindex(frame.index), rtol=1e-8, err_msg=name)
    for argument in ("data", "newdata"):
        table = fit.augment(**{argument: lazy}).compute().set_index("row").sort_index()
        pd.testing.assert_frame_equal(
            table, wanted.augment(**{argument: frame}), check_dtype=False, check_column_type=False
        )


def test_series_as_arguments_on_files(files):
    frame, lazy = files[0], dd.read_parquet(files[1])
    wanted, fit = (glm("count ~ x", poisson, d, weights=d.k, offset=d.x / 10, subset=d.row > 10) for d in (frame, lazy))
    assert_allclose(fit.update(". ~ . + g").vcovCL("f"), wanted.update(". ~ . + g").vcovCL("f"), rtol=1e-8)
    assert_allclose(fit.predict(lazy, offset=lazy.x).compute(), wanted.predict(frame, offset=frame.x))
    assert_allclose(fit.predict(lazy, offset=1).compute(), wanted.predict(frame, offset=1))
    with pytest.raises(rglm.RglmError, match="not partitioned as the data"):
        glm("count ~ x", poisson, lazy, weights=lazy.k.persist())
    with pytest.raises(rglm.RglmError, match="compute"):
        glm("count ~ x", poisson, frame, weights=lazy.k)
    parts = dd.from_pandas(frame, 3)
    assert_allclose(
        glm("count ~ x", poisson, parts, weights=dd.from_pandas(frame.k, 3)).deviance,
        glm("count ~ x", poisson, frame, weights="k").deviance,
    )


def test_augment_checks_the_frame_that_it_is_given(both):
    frame, lazy = both
    fit = glm("count ~ x", poisson, lazy)
    table = fit.augment(lazy.assign(more=1).sort_values("x")).compute()
    assert_allclose(table[".fitted"], fit.predict(table))
    assert "more" in table
    for other in (lazy.assign(x=lazy.x + 1), lazy[lazy.k > 1], lazy[["x"]], frame):
        with pytest.raises(rglm.ArgumentError, match="the frame that was fitted"):
            fit.augment(other)


def test_lrtest_keeps_to_the_rows_of_the_larger_model(both):
    wanted, fit = (glm("count ~ x + z + g", poisson, data, subset="k < 3") for data in both)
    assert fit._model.design.incomplete
    for terms in ((), ("z",), ("z", "g")):
        assert_allclose(fit.lrtest(*terms), wanted.lrtest(*terms), rtol=1e-9)


def test_an_undefined_term_warns_when_it_is_computed(both):
    frame, lazy = both
    prediction = glm("count ~ log(x)", poisson, frame).predict(lazy.assign(x=lazy.x.where(lazy.row != 9, -2)))
    with pytest.warns(rglm.DataWarning, match=r"'log\(x\)' is not defined in row 9.*x is -2"):
        assert prediction.compute().isna().sum() == 1


READERS = [
    str,
    rglm.update,
    rglm.vcovHC,
    rglm.drop1,
    lambda fit: fit.add1("~ . + k"),
    lambda fit: fit.residuals().compute(),
]


def test_editing_the_frame_leaves_the_fit_alone(both):
    lazy = both[1]
    fit, twin = (glm("count ~ x + g", poisson, data) for data in (lazy, lazy.copy()))
    lazy["x"], lazy["k"] = lazy.x * 3, 1
    del lazy["g"]
    for read in (*READERS, lambda fit: fit.vcovCL("k")):
        assert str(read(fit)) == str(read(twin))


@pytest.mark.parametrize(
    "change",
    [
        lambda d: d.assign(count=d["count"] + (d.row == 2)),
        lambda d: d.assign(x=d.x.to_numpy()[::-1]),
        lambda d: d.assign(g=d.g.replace("a", "new")),
        lambda d: d.drop(columns="x"),
        lambda d: d[1:],
    ],
)
def test_files_that_have_changed_are_noticed(change, files):
    frame, folder = files
    fit = glm("count ~ x + g", poisson, dd.read_parquet(folder))
    change(frame[:30]).to_parquet(folder / "0.parquet", index=False)
    for read in READERS:
        with pytest.raises(rglm.DataError, match=r"files have changed|cannot be read"):
            read(fit)


def test_files_that_are_gone_are_named(files):
    fit = glm("count ~ x + g", poisson, dd.read_parquet(files[1]))
    wanted = fit.predict(files[0])
    shutil.rmtree(files[1])
    for read in READERS:
        with pytest.raises(rglm.DataError, match=r"cannot be read.*persist"):
            read(fit)
    assert_allclose(fit.predict(files[0]), wanted)
