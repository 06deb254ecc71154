import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, PoissonRegressor
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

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


def test_three_classes_are_refused(frame):
    with pytest.raises(ValueError, match="binary"):
        GLMClassifier("~ x").fit(frame, frame.g)


def test_an_array_of_another_width_is_refused(frame):
    with pytest.raises(ValueError, match="3 features"):
        GLMClassifier().fit(frame[["x", "z"]].to_numpy(), frame.y).predict(frame[["k", "x", "z"]].to_numpy())
