"""Fields that R users read with `$`. The values are from R 4.5.3."""

import pytest
from numpy.testing import assert_allclose

import rglm


def test_of_a_glms_summary(births):
    summary = rglm.summary(rglm.glm("low ~ lwt", rglm.binomial, births))
    assert_allclose(summary.deviance_resid[:2], [-0.6175477226, -0.7318188161], rtol=1e-8)


def test_of_a_gam(births):
    assert rglm.gam("bwt ~ s(lwt)", data=births, method="REML").sig2 == pytest.approx(505557.8946, rel=1e-5)


def test_of_a_path(births):
    assert rglm.glmnet("bwt ~ lwt + age", births, lambda_=[50]).a0["s0"] == pytest.approx(2581.073196, rel=1e-6)


def test_of_a_mixed_models_summary(births):
    fit = rglm.lmer("bwt ~ lwt + (1 | race)", births)
    assert rglm.summary(fit).ngrps.to_dict() == {"race": 3}
    assert str(rglm.summary(fit).varcor) == str(rglm.VarCorr(fit))


def test_of_an_absorbed_models_summary(births):
    table = rglm.summary(rglm.feols("bwt ~ lwt | race", births)).coeftable
    assert_allclose(table.loc["lwt"], [4.66342386030, 1.75014308606, 2.66459576788, 0.00838910648], rtol=1e-8)


def test_of_a_hurdle(quine):
    assert rglm.hurdle("Days ~ Eth", quine, dist="negbin").SE_logtheta == pytest.approx(0.1571183, rel=1e-4)


def test_of_a_negative_binomial_fit(quine):
    assert rglm.glm_nb("Days ~ Eth", quine).twologlik == pytest.approx(-1106.633805)
