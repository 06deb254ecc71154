"""A user's link or family works wherever a built-in one does."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import Family, Link, binomial, glm


def linkfun(mu):
    return -np.log(-np.log(mu))


def linkinv(eta):
    return np.exp(-np.exp(-eta))


def mu_eta(eta):
    return np.exp(-eta - np.exp(-eta))


LOGLOG = Link("loglog", linkfun, linkinv, mu_eta)


def test_loglog_is_cloglog_of_the_failures(frame):
    own, mirror = glm("y ~ x + g", binomial(LOGLOG), frame), glm("I(1 - y) ~ x + g", binomial("cloglog"), frame)
    own = pickle.loads(pickle.dumps(own))
    assert_allclose(own.confint(), -mirror.confint().iloc[:, ::-1])
    for read in (rglm.vcov, rglm.logLik, rglm.anova, rglm.drop1, rglm.vcovHC, rglm.cooks_distance):
        assert_allclose(read(own), read(mirror), rtol=1e-7)
    assert "on the loglog scale" in own.interpret()["x"]
    with pytest.warns(rglm.SeparationWarning):
        assert glm("I(x > 5) ~ x", binomial(LOGLOG), frame).coef()["x"] == np.inf


def test_a_wrong_derivative_is_caught():
    with pytest.raises(rglm.RglmError, match="mu_eta is not the derivative"):
        binomial(Link("slip", linkfun, linkinv, np.exp))


def test_a_family_from_its_variance_and_deviance(frame):
    own = Family(
        "mine", "log", np.square, lambda y, mu: 2 * (y / mu - 1 - np.log(y / mu)), (0, np.inf), allows_ends=False
    )
    assert_allclose(glm("size ~ x", own, frame).vcov(), glm("size ~ x", rglm.Gamma("log"), frame).vcov())


@pytest.mark.parametrize("exponent", [5, -6])
def test_a_high_power_passes_the_check_of_links(exponent, births):
    fit = glm("I(bwt / 3000) ~ smoke", rglm.Gamma(rglm.power(exponent)), births)
    assert_allclose(fit.fitted(), births.bwt.groupby(births.smoke).transform("mean") / 3000, rtol=1e-6)
