"""Penalised paths meet the conditions for a minimum at every point."""

import pickle
import warnings

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import rglm
from rglm import ArgumentError, binomial, coef, cv_glmnet, glmnet, predict

BIRTHS = "low ~ age + lwt + factor(race) + smoke + ptl + ht + ui"


def assert_optimal(fit, x, y, alpha, weights=1.0, offset=0.0):
    family, w = fit.family, weights * np.ones(len(y))
    w, beta = w / w.sum(), coef(fit).to_numpy()
    scale, eta = np.sqrt(w @ (x - w @ x) ** 2), (x @ beta[1:] + beta[0]).T + offset
    mu, b, penalty = family.linkinv(eta), beta[1:].T * scale, fit.lambda_[:, None]
    pull = w * (y - mu) * family.link.mu_eta(eta) / family.variance(mu)
    unit = np.sqrt(w @ (y - offset - w @ (y - offset)) ** 2) if family.is_least_squares else 1
    score = pull @ x / scale - penalty * (1 - alpha) * b / unit
    excess = np.where(b != 0, np.abs(score - alpha * penalty * np.sign(b)), np.abs(score) - alpha * penalty)
    assert max(excess.max(), np.abs(pull.sum(axis=1)).max()) < 1e-5


@pytest.mark.parametrize("alpha", [0, 0.4, 1])
@pytest.mark.parametrize(
    ("y", "family"),
    [("size", "gaussian"), ("y", binomial("probit")), ("count", "poisson"), ("size", rglm.Gamma("log"))],
)
def test_a_formula_with_codes_and_equal_columns(y, family, alpha, make_frame):
    d = make_frame(400).assign(m=np.arange(400) % 41)
    formula = f"{y} ~ x * g + z + I(2 * z) + factor(m)"
    fit = glmnet(formula, d, family, alpha=alpha, weights="k - 1", offset="z / 9", nlambda=25)
    x = rglm.lm(formula, d).model_matrix().to_numpy()[:, 1:]
    assert_optimal(fit, x, d[y].to_numpy(), alpha, d.k.to_numpy() - 1, d.z.to_numpy() / 9)


@pytest.mark.parametrize("alpha", [0, 0.05, 1])
@pytest.mark.parametrize("form", [np.array, pd.DataFrame, sparse.csr_matrix])
@pytest.mark.parametrize("shape", [(30, 500), (200, 9)])
def test_matrices(alpha, form, shape):
    rng = np.random.default_rng(0)
    x = rng.normal(size=shape) * (rng.random(shape) < 0.6)
    y = 1.0 * (rng.logistic(x[:, :3].sum(axis=1)) > 0)
    fit = glmnet(form(x), y, binomial, alpha=alpha, nlambda=15)
    assert_optimal(fit, x, y, alpha)
    assert_allclose(predict(fit, form(x), s=0.03), predict(rglm.update(fit, lambda_=0.03)), atol=1e-5)


def test_rs_table_and_plots(births):
    fit = cv_glmnet(BIRTHS, births, binomial, foldid=np.arange(1, 190) % 5 + 1)
    assert "min 0.003843    35   1.157 0.02097       8\n1se 0.020508    17   1.175 0.02118       8" in str(fit)
    for measure, wanted in {"class": 0.2910, "auc": 0.7125, "mse": 0.3917, "mae": 0.7474}.items():
        other = rglm.update(fit, type_measure=measure)
        assert other.cvm[other.index["min"]] == pytest.approx(wanted, abs=2e-4)
    assert (rglm.plot(fit).get_ylabel(), len(rglm.plot(fit.glmnet_fit, label=True).lines)) == (fit.name, 9)


def test_dask_pickles_and_files(births, tmp_path):
    fit = glmnet(BIRTHS, births, penalty_factor={"factor(race)": 0, "age": np.inf})
    assert (fit.df[0], fit.beta.loc["age"].any()) == (2, False)
    assert_allclose(coef(fit.update(data=dd.from_pandas(births, 2))), coef(fit), atol=1e-9)
    assert_allclose(pickle.loads(pickle.dumps(fit)).predict(s=0.01), predict(fit, births, s=0.01))
    rglm.save_model(fit, tmp_path / "m.rglm")
    assert_allclose(predict(saved := rglm.load_model(tmp_path / "m.rglm"), births), predict(fit))
    with pytest.raises(ArgumentError, match="exact=False"):
        coef(saved, s=0.01)
    for verb in ("vcov", "confint", "summary", "AIC"):
        with pytest.raises(ArgumentError, match=f"{verb} is not for a penalised fit"):
            getattr(rglm, verb)(fit)


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix])
@pytest.mark.parametrize(("family", "intercept"), [("gaussian", True), ("poisson", False)])
def test_a_wide_ridge_is_the_same_in_the_span_of_the_rows(form, family, intercept, monkeypatch):
    rng = np.random.default_rng(1)
    x, y = form(rng.normal(size=(24, 60)) * (rng.random((24, 60)) < 0.2)), rng.poisson(2, 24)
    given = {"weights": np.arange(24) % 5, "offset": rng.random(24), "foldid": np.arange(24) % 3, "nlambda": 6}
    given |= {"alpha": 0, "intercept": intercept, "penalty_factor": [0, np.inf, *rng.uniform(1, 3, 58)]}
    fit = cv_glmnet(x, y, family, **given)
    monkeypatch.setattr("rglm.solver.lasso.ridge._MOST_ENTRIES", 0)
    slow = cv_glmnet(x, y, family, **given)
    assert_allclose(fit.cvm, slow.cvm, rtol=1e-5)
    assert_allclose(coef(fit.glmnet_fit), coef(slow.glmnet_fit), atol=1e-6)


def test_counts_and_labels_are_responses(births):
    wanted, formula = coef(glmnet("low ~ race + smoke", births, binomial), s=0.01), " ~ race + smoke"
    counts = births.groupby(["race", "smoke"], as_index=False).low.agg(yes="sum", n="size")
    labelled = births.assign(low=pd.Categorical.from_codes(births.low, ["normal", "low"]))
    by_label = glmnet("low" + formula, labelled, binomial)
    by_matrix = glmnet(counts[["race", "smoke"]], np.column_stack([counts.n - counts.yes, counts.yes]), "binomial")
    for fit in (glmnet("cbind(yes, n - yes)" + formula, counts, binomial), by_label, by_matrix):
        assert_allclose(coef(fit, s=0.01), wanted, atol=1e-6)
    assert predict(by_label, {"race": [1, 3], "smoke": [0, 1]}, "class", s=0.001).tolist() == ["normal", "low"]


def test_missing_rows_and_a_subset_are_left_out_of_every_fold(births):
    d, folds = births.assign(lwt=births.lwt.where(births.index % 7 > 0)), np.arange(189) % 4
    kept = (d.lwt.notna() & (d.age > 17)).to_numpy()
    wanted = cv_glmnet("bwt ~ age + lwt", d[kept], foldid=folds[kept])
    by_formula = cv_glmnet("bwt ~ age + lwt", d, subset="age > 17", foldid=folds, na_action="exclude")
    for fit in (by_formula, cv_glmnet(d[["age", "lwt"]], d.bwt, subset=d.age > 17, foldid=folds)):
        assert fit.nobs() == kept.sum()
        assert_allclose(fit.cvm, wanted.cvm)
        assert_allclose(predict(fit).dropna(), predict(wanted))
    assert len(predict(by_formula)) == (d.age > 17).sum()


@pytest.mark.parametrize("term", ["g", "factor(n)"])
def test_a_new_level_has_no_coefficient_if_that_is_asked_for(term, births):
    d, new = births.assign(g=births.race.map("r{}".format), n=births.race), {"g": ["r2", "r9"], "n": [2, 9], "lwt": 99}
    fit = glmnet(f"bwt ~ lwt + {term}", d, lambda_=1)
    with pytest.raises(rglm.DataError, match="allow_new_levels=True"):
        predict(fit, new)
    assert_allclose(predict(fit, new, allow_new_levels=True), [[1, 99, 1, 0], [1, 99, 0, 0]] @ coef(fit).to_numpy())
    with pytest.raises(rglm.DataError, match="baseline"):
        predict(fit.update(". ~ . - 1"), new, allow_new_levels=True)


def test_what_needs_one_estimate_refuses_a_path_by_name(births):
    fit = glmnet("low ~ age + lwt", births, binomial, nlambda=3)
    for verb in ("roc", "auc", "plot_roc", "confusionMatrix", "model_matrix", "modelsummary"):
        with pytest.raises(ArgumentError, match=f"^{verb} is not for a penalised fit.*predict"):
            getattr(rglm, verb)(fit)
    with pytest.raises(ArgumentError, match=r"^vcov is not for a penalised fit"):
        fit.vcov()
    assert not hasattr(fit, "vcov")
    assert not hasattr(fit, "nothing")
    with pytest.raises(ArgumentError, match="data before the family"):
        glmnet("low ~ age + lwt", binomial, births)


def test_predict_takes_glmnet_s_names(frame):
    fit = cv_glmnet(x := frame[["x", "z"]], frame["count"], "poisson", offset=np.log(frame.k), seed=1)
    assert_allclose(predict(fit, newx=x[:3], newoffset=[0, 1, 2]), predict(fit, x[:3], offset=[0, 1, 2]))


def test_glance_has_the_null_deviance(births):
    row = rglm.glance(glmnet(BIRTHS, births, binomial)).iloc[0]
    assert_allclose(row[["nulldev", "nobs"]], [234.672, 189], rtol=1e-6)


@pytest.mark.parametrize("family", ["gaussian", "poisson", rglm.poisson("identity")])
def test_a_run_of_penalties_is_the_same_as_one_at_a_time(family, monkeypatch):
    rng = np.random.default_rng(3)
    x = rng.normal(size=(60, 3))
    y, given = rng.poisson(np.exp(1.5 * x[:, 0])), {"alpha": 0.7, "foldid": np.arange(60) % 3}

    def fitted():
        with warnings.catch_warnings(record=True, action="always") as caught:
            fit = cv_glmnet(x, y, family, **given) if isinstance(family, str) else glmnet(x, y, family)
        return fit, [str(each.message) for each in caught]

    together, cautions = fitted()
    monkeypatch.setattr("rglm.solver.lasso.path._LONGEST_RUN", 1)
    in_turn, wanted = fitted()
    assert cautions == wanted
    assert bool(cautions) != isinstance(family, str)  # the identity link's path ends at the edge
    assert_allclose(coef(together, s=together.lambda_), coef(in_turn, s=in_turn.lambda_), atol=1e-6)
    if not cautions:
        assert_allclose(together.cvm, in_turn.cvm, rtol=1e-6)


@pytest.mark.parametrize(("family", "sign"), [(binomial, 1), (binomial(), 1), ("binomial", -1)])
def test_as_in_r_the_order_of_two_columns_depends_on_how_the_family_is_given(family, sign):
    x, y = np.array([[0.0, 1], [1, 0], [2, 1], [3, 1]]), np.array([[1, 9], [3, 7], [6, 4], [9, 1]])
    fit = glmnet(x, y, family, lambda_=[0.01])
    for each in (fit, fit.update(alpha=0.5)):
        assert np.sign(each.coef(s=0.01).iloc[1]) == sign
