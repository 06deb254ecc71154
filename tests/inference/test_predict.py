import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import RglmError, binomial, glm, poisson

STATEFUL = [
    "poly(x, 3) * b",
    "poly(x, z, degree = 2)",
    "ns(x, 3) + bs(z, 5)",
    "scale(x) + I(z - mean(z)) + I(x/max(x)):b",
    "cut(x, 3) + I(z > median(z))",
    "cut(x, quantile(x), include.lowest = TRUE)",
    "factor(k) + as.numeric(f) + as.numeric(factor(g))",
    "interaction(g, b) + relevel(f, 'hi') + offset(log(k))",
    "C(f, sum) + ordered(k) + paste(g, b)",
    "factor(g, levels = unique(g)) + I(k %in% k) + addNA(f)",
]


@pytest.mark.parametrize("terms", STATEFUL)
@pytest.mark.parametrize("seed", range(2))
def test_a_row_is_predicted_as_if_alone(terms, seed, make_frame):
    frame = make_frame(seed=seed)
    fit, new = glm(f"count ~ {terms}", poisson, frame), frame.sample(8, random_state=seed)
    together = fit.predict(new, se_fit=True)
    alone = [fit.predict(row, se_fit=True) for row in new.to_dict("records")]
    assert_allclose([one.fit[0] for one in alone], together.fit)
    assert_allclose([one.se_fit[0] for one in alone], together.se_fit)
    assert_allclose(together.fit, fit.linear_predictors[new.index])


def test_spellings_of_a_level(frame):
    fit = glm("y ~ factor(k) + f + b", binomial, frame)
    wanted = fit.predict({"k": 2, "f": "hi", "b": True})[0]
    for k, f, b in [(2.0, pd.Categorical(["hi"]), 1), ("2", ["hi"], "TRUE"), (pd.Categorical([2]), "hi", True)]:
        assert fit.predict({"b": b, "f": f, "k": k})[0] == wanted


def test_missing_values_give_nan_in_place(frame):
    fit, new = glm("y ~ x + g", binomial, frame), pd.DataFrame({"x": [1, None, 2], "g": ["a", "a", None]}, list("uuv"))
    for kind in ("link", "response", "class", "terms"):
        result = fit.predict(new, kind)
        assert list(result.index) == list("uuv")
        assert pd.DataFrame(result).isna().all(axis=1).tolist() == [False, True, True]
    assert fit.predict(new.head(0)).empty
    assert fit.predict({"x": None, "g": None}).isna().all()


@pytest.mark.parametrize(
    ("new", "words"),
    [
        ({"x": 1, "g": "zz"}, "'g'.*'zz'"),
        ({"x": 1}, "no column 'g'"),
        ({"x": "a", "g": "a"}, "'x'.*'a'"),
        ({"x": np.inf, "g": "a"}, "infinite"),
    ],
)
def test_bad_new_data(new, words, frame):
    with pytest.raises(RglmError, match=words):
        glm("y ~ x + g", binomial, frame).predict(new)


def test_the_offset_follows_new_data(frame):
    as_text, as_values = (glm("count ~ x", poisson, frame, offset=given) for given in ("log(k)", np.log(frame.k)))
    new = {"x": [1, 1], "k": [1, 10]}
    assert np.diff(as_text.predict(new)) == pytest.approx(np.log(10))
    assert_allclose(as_values.predict(new, offset=np.log([1, 10])), as_text.predict(new))
    with pytest.raises(RglmError, match="offset="):
        as_values.predict(new)


def test_a_function_of_all_the_rows_is_not_replayed(frame):
    def centred(values):
        return values - values.mean()

    def middle(values):
        return values.mean()

    with pytest.raises(RglmError, match="depends on the other rows"):
        glm("y ~ centred(x)", binomial, frame).predict(frame.head())
    fit = glm("y ~ I(x - middle(x))", binomial, frame)
    assert_allclose(fit.predict(frame.head()), fit.predict().head())


def test_an_interval_surrounds_its_estimate_under_a_falling_link(frame):
    limits = glm("size ~ x", rglm.Gamma, frame).predict({"x": [2, 13]}, "response", interval="confidence")
    assert ((limits.lwr > 0) & (limits.lwr < limits.fit) & (limits.fit < limits.upr)).all()


def test_terms_add_up(logit):
    terms = logit.predict(type="terms")
    assert_allclose(terms.sum(axis=1) + terms.attrs["constant"], logit.predict())


@pytest.mark.parametrize(
    "terms", ["x + g + f + factor(k)", "f * x + g * b", "ns(x, 2) * factor(m) + C(f, sum):g", "0 + factor(m):x + f"]
)
def test_codes_give_what_dummies_give(terms, make_frame):
    frame = make_frame(30_000).assign(m=np.arange(30_000) % 45)
    fit = glm(f"count ~ {terms}", poisson, frame, weights="k")
    dummies = fit.model_matrix().set_axis(range(len(fit.coef())), axis=1).add_prefix("v")
    plain = glm("count ~ 0 + . - k", poisson, dummies.assign(count=frame["count"], k=frame.k), weights="k")
    assert fit._model.design.layout.pieces
    assert_allclose(fit.coef(), plain.coef(), atol=1e-9)
    for read in (rglm.hatvalues, rglm.vcovHC, rglm.information, lambda each: each.vcovCL(frame.m)):
        assert_allclose(read(fit), read(plain), rtol=1e-6, atol=1e-9 * np.abs(read(plain)).to_numpy().max())


@pytest.mark.parametrize(
    ("response", "family"), [("y", binomial("probit")), ("count", rglm.quasipoisson), ("k", rglm.gaussian)]
)
def test_merging_equal_rows_changes_nothing(response, family, make_frame):
    frame = make_frame(30_000)
    merged, plain = (glm(f"{response} ~ f * g + b", family, frame, weights=w) for w in (None, np.ones(30_000)))
    assert merged._model.observations.counted.reduce(len) < 1000
    assert str(merged.summary()).split("Deviance Res")[1] == str(plain.summary()).split("Deviance Res")[1]
    assert_allclose(merged.drop1(), plain.drop1(), rtol=1e-9)


def test_a_function_that_imputes_is_not_replayed(frame):
    def filled(values):
        return values.fillna(values.mean())

    with pytest.raises(RglmError, match="depends on the other rows"):
        glm("y ~ filled(x)", binomial, frame).predict({"x": [1, None, 5]})


def test_classes_are_the_responses_own_values(frame):
    fit = glm("y ~ x", binomial, frame.assign(y=pd.Categorical(frame.y + 1)))
    assert set(fit.predict(type="class")) == {1, 2}


def test_no_exposure_gives_no_events_and_no_doubt(frame):
    fit = glm("count ~ x + offset(log(k))", rglm.poisson, frame)
    result = fit.predict({"x": 2, "k": [0]}, "response", True, "confidence")
    assert [*result.fit.iloc[0], result.se_fit.iloc[0]] == [0, 0, 0, 0]


@pytest.mark.parametrize("terms", ["g + x", "relevel(g, 'c'):x", "addNA(factor(g))", "as.numeric(o)", "C(o, sum) * b"])
def test_new_levels_can_be_passed_over(terms, frame):
    import dask.dataframe as dd

    frame["o"] = pd.Categorical(frame.g, ordered=True)
    fit, new = glm(f"count ~ {terms}", poisson, frame), frame[:6].astype({"o": str})
    new.loc[[1, 4], ["g", "o"]] = "unseen"
    with pytest.raises(rglm.DataError, match=r"never saw the level 'unseen'.*new_levels='nan'"):
        fit.predict(new)
    wanted = fit.predict(frame[:6], interval="confidence")
    wanted.loc[[1, 4]] = np.nan
    assert_allclose(fit.predict(new, interval="confidence", new_levels="nan"), wanted)
    assert_allclose(fit.predict(dd.from_pandas(new, npartitions=2), new_levels="nan").compute(), wanted.fit)
