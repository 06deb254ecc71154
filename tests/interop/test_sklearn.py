import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

import rglm
from rglm import GLMClassifier, GLMRegressor


@pytest.mark.parametrize("output", ["default", "pandas"])
def test_in_a_pipeline_they_match_scikit_learns_own(output, frame):
    x, labels = frame[["x", "z"]], np.where(frame.y, "yes", "no")
    for ours, theirs, y, scoring in (
        (GLMClassifier(), LogisticRegression(C=1e12, tol=1e-10), labels, "neg_log_loss"),
        (GLMClassifier(), LogisticRegression(C=1e12, tol=1e-10), labels, "accuracy"),
        (GLMRegressor(family="poisson"), PoissonRegressor(alpha=0, tol=1e-10), frame["count"], "r2"),
    ):
        pipelines = (make_pipeline(StandardScaler().set_output(transform=output), model) for model in (ours, theirs))
        assert_allclose(*(cross_val_score(pipeline, x, y, scoring=scoring) for pipeline in pipelines), rtol=1e-5)


def test_a_search_over_formulas(frame):
    search = GridSearchCV(GLMClassifier(), {"formula": ["y ~ z", "y ~ x + g"]}, scoring="roc_auc").fit(frame, frame.y)
    assert_allclose(search.best_estimator_.fit_.coef(), rglm.glm("y ~ x + g", rglm.binomial, frame).coef())


def test_the_response_does_not_leak_in_through_the_dot(frame):
    model = clone(GLMRegressor("size ~ .")).fit(frame[["size", "x"]], frame["size"], sample_weight=frame.k)
    assert_allclose(model.fit_.coef(), rglm.glm("size ~ x", data=frame, weights="k").coef())


def test_three_classes_are_a_multinomial_model(frame):
    from sklearn.linear_model import LogisticRegression

    columns = frame[["x", "z"]]
    mine, theirs = (each.fit(columns, frame.g) for each in (GLMClassifier(), LogisticRegression(C=1e12, tol=1e-10)))
    assert_allclose(mine.predict_proba(columns), theirs.predict_proba(columns), atol=1e-5)
    assert_allclose(mine.coef_, theirs.coef_ - theirs.coef_[0], atol=1e-4)
    assert mine.predict(columns).tolist() == theirs.predict(columns).tolist()
    with pytest.raises(ValueError, match="family has no effect on more than two classes"):
        GLMClassifier(family=rglm.binomial("probit")).fit(columns, frame.g)


def test_an_array_of_another_width_is_refused(frame):
    with pytest.raises(ValueError, match="3 features"):
        GLMClassifier().fit(frame[["x", "z"]].to_numpy(), frame.y).predict(frame[["k", "x", "z"]].to_numpy())


def expected_failures(model):
    too_wide = "It has more columns than rows, so some rows cannot be estimated, and predict gives them no class."
    reasons = {f"check_sample_weight_equivalence_on_{kind}_data": too_wide for kind in ("dense", "sparse")}
    reasons["check_estimators_pickle"] = "It predicts rows with NaN, which fit drops, but to which no class belongs."
    return reasons if isinstance(model, GLMClassifier) else {}


@pytest.mark.filterwarnings("ignore::rglm.RglmWarning")
@parametrize_with_checks(
    [GLMClassifier(), GLMRegressor(), GLMRegressor(family="poisson")], expected_failed_checks=expected_failures
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_tags_follow_the_arguments():
    assert get_tags(GLMClassifier()).classifier_tags.multi_class
    assert [get_tags(GLMRegressor(formula)).target_tags.required for formula in ("~ x", "y ~ x")] == [True, False]
    assert [get_tags(GLMRegressor(family=f)).target_tags.positive_only for f in ("Gamma", "gaussian")] == [True, False]


@pytest.mark.parametrize("levels", [["well", "ill"], ["ill", "well"], [2, 1], [True, False]])
@pytest.mark.parametrize("gives_y", [False, True])
def test_classes_are_sorted_and_all_else_follows_them(levels, gives_y, frame):
    frame["state"] = pd.Categorical.from_codes(frame.y, levels)
    model = GLMClassifier("state ~ x + g").fit(frame, frame.state if gives_y else None)
    success, probabilities = rglm.glm("y ~ x + g", rglm.binomial, frame).fitted(), model.predict_proba(frame)
    assert model.classes_.tolist() == sorted(levels)
    assert_allclose(probabilities[:, sorted(levels).index(levels[1])], success)
    assert_allclose(rglm.plogis(model.decision_function(frame)), probabilities[:, 1])
    assert model.predict(frame).tolist() == [levels[int(p > 0.5)] for p in success]
    assert get_scorer("roc_auc")(model, frame, np.array(frame.state)) == pytest.approx(roc_auc_score(frame.y, success))


@pytest.mark.filterwarnings("ignore::rglm.DataWarning")
def test_three_classes_in_the_formula_are_sorted(frame):
    model = GLMClassifier("f ~ x").fit(frame)
    assert_allclose(model.predict_proba(frame), rglm.multinom("f ~ x", frame).fitted()[["hi", "lo", "mid"]])


def test_a_pickle_holds_no_rows(make_frame):
    frame = make_frame(20_000)
    model = rglm.GLMClassifier("~ x + g").fit(frame, frame.y)
    stored = pickle.dumps(model)
    assert len(stored) < 20_000
    np.testing.assert_array_equal(pickle.loads(stored).predict_proba(frame), model.predict_proba(frame))
    assert len(model.fit_.fitted()) == len(frame)


def test_coefficients_have_scikit_learns_shapes_and_signs(frame):
    columns = frame[["x", "z"]]
    line = rglm.GLMRegressor().fit(columns, frame["size"])
    np.testing.assert_allclose(columns @ line.coef_ + line.intercept_, line.predict(columns))
    frame["outcome"] = pd.Categorical.from_codes(frame.y, ["well", "ill"])
    model = rglm.GLMClassifier("outcome ~ x + z").fit(frame)
    np.testing.assert_allclose(columns @ model.coef_[0] + model.intercept_[0], model.decision_function(frame))


def test_a_response_that_y_contradicts_is_refused(frame):
    assert rglm.GLMClassifier("y ~ x").fit(frame, frame.y).score(frame, frame.y) > 0.5
    with pytest.raises(rglm.ArgumentError, match="y holds other values"):
        rglm.GLMClassifier("b ~ x").fit(frame, frame.y)
