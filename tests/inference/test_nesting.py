"""A comparison of fits gives a p-value only where one can lie within the other."""

import numpy as np
import pytest

import rglm


@pytest.mark.parametrize("compare", [rglm.anova, rglm.lrtest])
@pytest.mark.parametrize("family", [rglm.binomial, rglm.gaussian])
def test_a_smooth_that_is_a_line_is_not_tested_against_that_line(births, compare, family):
    line, smooth = rglm.glm("low ~ lwt + smoke", family, births), rglm.gam("low ~ s(lwt) + smoke", family, births)
    table = compare(line, smooth)
    assert abs(table["Df"].iloc[1]) < 0.01
    assert table.iloc[:, -1].isna().all()


def test_a_curved_smooth_is_tested_on_its_fractional_df(births):
    table = rglm.lrtest(rglm.lm("bwt ~ age", births), rglm.gam("bwt ~ s(age)", data=births))
    assert table.df == table["Df"].iloc[1] != int(table.df)
    assert 0 < table.p_value < 0.05


@pytest.mark.parametrize("compare", [rglm.anova, rglm.lrtest])
def test_random_effects_lie_within_no_model_that_has_none(quine, compare):
    mixed = rglm.glmer("Days ~ Eth + (1 | Age)", data=quine, family=rglm.poisson)
    assert compare(mixed, rglm.glm_nb("Days ~ Eth + Sex", quine)).iloc[:, -1].isna().all()
    assert compare(mixed, rglm.glm("Days ~ Eth", rglm.poisson, quine)).iloc[1, -1] < 1e-10


def test_a_negative_binomial_lies_within_no_poisson(quine):
    rng = np.random.default_rng(0)
    counts = quine.assign(Days=rng.poisson(np.where(quine.Age == "F1", 30, 3)))
    assert np.isnan(rglm.lrtest(rglm.glm_nb("Days ~ 1", counts), rglm.glm("Days ~ Age", rglm.poisson, counts)).p_value)


def test_the_refusal_of_two_families_names_a_remedy_that_works(quine):
    poisson = rglm.glm("Days ~ Eth", rglm.poisson, quine)
    with pytest.raises(rglm.ArgumentError, match="Use lrtest"):
        rglm.anova(poisson, rglm.glm_nb("Days ~ Eth", quine))
    with pytest.raises(rglm.ArgumentError, match="Give both the same"):
        rglm.anova(poisson, rglm.glm("Days ~ Eth", rglm.quasipoisson, quine))
