"""A slip in the levels of `factor` must not lose rows unnoticed."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import rglm

pytestmark = pytest.mark.filterwarnings("error")
MOODS = pd.DataFrame({"g": np.repeat(["Low", "Medium", "High"], 10), "y": np.arange(30.0) % 7})


@pytest.fixture(params=["memory", "dask"])
def data(request):
    return MOODS if request.param == "memory" else dd.from_pandas(MOODS, npartitions=3)  # a level in each


@pytest.mark.parametrize("slip", ["high", "High ", "Hihg", "Hgh", "Highh", "Hogh"])
def test_a_slip_is_refused(slip):
    with pytest.raises(rglm.DataError, match=rf"In 'factor\(g\)', the level '{slip}' .* the value 'High'"):
        rglm.factor(MOODS.g, levels=["Low", "Medium", slip])


@pytest.mark.parametrize(
    ("level", "value"),
    [
        ("East", "West"),
        ("Iraq", "Iran"),
        ("AA", "Aa"),
        ("male", "female"),
        ("dose1", "dose2"),
        ("Stage II", "Stage III"),
        (1, 2),
    ],
)
def test_unlike_words_bring_a_warning(level, value):
    with pytest.warns(rglm.DataWarning, match=f"no value matches '{level}', and no level matches '{value}'"):
        assert rglm.factor([value], levels=[level]).isna().all()
    assert rglm.factor([value], levels=[level], exclude=value).isna().all()


def test_in_a_formula(data):
    with pytest.raises(rglm.DataError, match=r"^In 'ordered\(g, .*\)', the level 'Medum' .* the value 'Medium'"):
        rglm.lm("y ~ ordered(g, c('Low', 'Medum', 'High'))", data)
    with pytest.warns(rglm.DataWarning, match="'Fair', and no level matches 'Medium'") as caught:
        fit = rglm.lm("y ~ factor(g, levels = c('Low', 'Fair', 'High'))", data)
    assert [warning.filename for warning in caught] == [__file__]
    assert rglm.nobs(fit) == 20
    assert b"Medium" not in pickle.dumps(fit)
    rglm.drop1(fit)


def test_values_or_levels_alone_may_go_unmatched(data):
    assert rglm.nobs(rglm.lm("y ~ factor(g, levels = c('Low', 'High'))", data)) == 20
    assert rglm.nobs(rglm.lm("y ~ factor(g, levels = c('Low', 'Medium', 'High', 'high'))", data)) == 30


def test_new_rows_need_not_have_every_level():
    fit = rglm.lm("y ~ factor(g, levels = c('Low', 'High'))", MOODS)
    with pytest.warns(rglm.DataWarning, match="is not defined in row 1"):
        assert fit.predict({"g": ["Low", "high"]}).isna().tolist() == [False, True]


def test_formulaic_levels_keep_their_own_refusal():
    with pytest.raises(rglm.DataError, match="leave out 'Medium'"):
        rglm.lm("y ~ C(g, levels=['Low', 'Fair', 'High'])", MOODS)


@pytest.mark.parametrize("subset", ['g != "low"', '"Hihg" != g', 'g %in% c("High", "medium")'])
def test_a_comparison_with_a_misspelt_level_warns(data, subset):
    with pytest.warns(rglm.DataWarning, match="no value is '(low|Hihg|medium)', though some are '[LHM]"):
        rglm.lm("y ~ 1", data, subset=subset)


@pytest.mark.parametrize("subset", ['g != "None"', 'g %in% c("Low", "low")', 'g == "High"'])
def test_other_comparisons_do_not(data, subset):
    assert rglm.nobs(rglm.lm("y ~ 1", data, subset=subset)) in (10, 30)
