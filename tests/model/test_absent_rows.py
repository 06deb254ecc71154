"""Rows with no exposure or no weight, and new rows in which a term has no value."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import DataError, DataWarning, glm, poisson

RATES = "count ~ x + g + offset(log(k))"
READERS = [rglm.coef, rglm.vcov, rglm.vcovHC, rglm.glance, rglm.anova]
READERS += [lambda fit: fit.drop1(test="Rao"), lambda fit: fit.vcovCL("f"), lambda fit: fit.lrtest("x")]


@pytest.mark.parametrize("options", [{"formula": RATES}, {"formula": "count ~ x", "offset": "log(k)"}])
def test_no_exposure_predicts_no_events(options, frame):
    fit = glm(family=poisson, data=frame, **options)
    new = frame.head(3).assign(k=[0, *frame.k[1:3]])
    assert_allclose(fit.predict(new, "response"), [0, *fit.fitted()[1:3]], atol=1e-15)
    with pytest.raises(DataError, match="infinite"):
        fit.predict(new.assign(k=np.inf))
    with pytest.raises(DataError, match=r"infinite.*row 0"):
        fit.update(data=frame.assign(k=np.sign(frame.index)))


@pytest.mark.parametrize(
    ("column", "value"),
    [("k", 0), ("k", np.inf), ("k", -1), ("x", np.inf), ("x", -1e300), ("x", 1e30), ("count", np.inf), ("count", -0.5)],
)
def test_a_row_of_weight_zero_may_hold_anything(column, value, frame):
    frame = frame.astype({column: float}).assign(w=1 * (frame.index % 3 == 0))
    wanted = glm(RATES, poisson, frame[frame.w > 0])
    frame.loc[frame.w == 0, column] = value
    fit = glm(RATES, poisson, frame, weights="w")
    for read in READERS:
        assert_allclose(np.array(read(fit), float), np.array(read(wanted), float), rtol=1e-6)
    for read in (rglm.fitted, rglm.cooks_distance, rglm.dfbetas, rglm.rstudent):
        assert_allclose(read(fit).loc[frame.index[frame.w > 0]], read(wanted), rtol=1e-6)
    assert fit.fitted().index.equals(fit.augment().index)
    assert fit.update(na_action="exclude").residuals().index.equals(frame.index)


def test_a_row_with_no_trials_may_hold_anything(frame):
    formula = "cbind(count, k) ~ log(x)"
    wanted = glm(formula, rglm.binomial, frame[1:])
    frame.loc[0, ["count", "k", "x"]] = 0
    assert_allclose(glm(formula, rglm.binomial, frame).coef(), wanted.coef())
    frame.loc[0, "k"] = -1
    assert_allclose(glm(formula, rglm.binomial, frame, weights="k > 0").coef(), wanted.coef())


@pytest.mark.parametrize(
    ("term", "change"),
    [
        ("log(x)", {"x": -1}),
        ("offset(sqrt(x))", {"x": -2.5}),
        ("cut(x, c(0, 5, 10))", {"x": 11}),
        ('factor(g, levels = c("a", "B", "c"))', {"g": "d"}),
        ("I(log(x) > 1)", {"x": -1}),
        ("ns(sqrt(x), 2)", {"x": -1}),
    ],
)
def test_an_undefined_term_is_named_with_its_row_and_value(term, change, frame):
    fit, new = glm(f"count ~ z + {term}", poisson, frame), frame[10:14].copy()
    ((name, value),) = change.items()
    new.loc[11, name] = None
    assert fit.predict(new).isna().sum() == 1
    new.loc[12, name] = value
    with pytest.warns(DataWarning) as caught:
        assert fit.predict(new).isna().tolist() == [False, True, True, False]
    assert f"'{term}' is not defined in row 12 of the new data, where {name} is {value}." in str(caught[0].message)
    assert [warning.filename for warning in caught] == [__file__]
