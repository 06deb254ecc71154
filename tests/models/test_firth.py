"""Firth's method. The literals are from logistf 1.26."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

import rglm
from rglm import binomial, glm

TWO_ORDERS = ("factor(race) + site", "site + factor(race)")


def test_firth_adds_a_half_to_each_cell_of_a_table():
    fit = glm("cbind(s, f) ~ g", binomial, {"g": ["a", "b"], "s": [0, 7], "f": [9, 3]}, method="firth")
    assert_allclose(np.exp(fit.coef()), [0.5 / 9.5, 7.5 / 3.5 * 9.5 / 0.5], rtol=1e-5)


@pytest.fixture
def firth(births):
    return glm("low ~ lwt + factor(race) + smoke", binomial, births, method="firth")


def test_every_output_has_the_penalised_likelihood_ratio(firth):
    p_values = [0.842994652, 0.032327855, 0.011740694, 0.017555182, 0.004487532]
    assert_allclose(firth.summary().coefficients["Pr(>Chisq)"], p_values, rtol=1e-5)
    table = firth.tidy(conf_int=True).set_index("term")
    assert_allclose(table["p.value"], p_values, rtol=1e-5)
    assert_allclose(table.loc["smoke", ["conf.low", "conf.high"]], [0.31561905, 1.7742131963], rtol=1e-4)
    assert_allclose(firth.lincom("smoke").iloc[0, 1:].astype(float), table.loc["smoke"], rtol=1e-6)
    assert "profile CI 1.37 to 5.90" in firth.interpret()["smoke"]


def test_drop1_and_anova(firth):
    assert_allclose(firth.drop1()["LRT"][1:], [4.581026, 9.204207, 8.075193], rtol=1e-5)
    assert_allclose(firth.update(". ~ lwt").anova(firth).iloc[1, 2:], [3, 13.51594, 0.003643879], rtol=1e-5)
    assert firth.anova()["Deviance"].sum() == pytest.approx(18.96634, rel=1e-5)
    with pytest.raises(rglm.ArgumentError, match="nested"):
        firth.update(". ~ age").anova(firth)
    with pytest.raises(rglm.ArgumentError, match="Firth"):
        firth.update(". ~ lwt", method=None).anova(firth)


def test_anova_goes_by_what_the_columns_and_offsets_span(firth, births):
    upper = firth.confint("smoke").iloc[0, 1]
    held = firth.update(f". ~ . - smoke + offset({upper} * smoke)")
    assert held.anova(firth)["Pr(>Chi)"].iloc[1] == pytest.approx(0.05, rel=1e-4)
    assert firth.update(". ~ smoke + race + I(lwt / 2)").anova(firth)["Df"].iloc[1] == 1
    with pytest.raises(rglm.ArgumentError, match="cannot reproduce 'lwt'"):
        firth.update(". ~ lwt", data=births.assign(lwt=np.log(births.lwt))).anova(firth)


def test_drop1_of_a_term_that_others_reproduce(births):
    births["site"] = births.race.astype(str) + births.smoke.map({0: "n", 1: "s"})
    one, other = (glm(f"low ~ {terms}", binomial, births, method="firth").drop1() for terms in TWO_ORDERS)
    assert one["Df"].tolist()[1:] == [0, 3]
    assert_allclose(one["LRT"], other["LRT"][one.index], atol=1e-6)


def test_leverages_are_logistfs():
    rows = {"x": [1, 2, 3, 4, 5, 6, 7], "g": list("aaabbbc"), "y": [0, 1, 0, 0, 1, 1, 1]}
    leverages = glm("y ~ x + g", binomial, rows, method="firth").hatvalues()
    assert_allclose(leverages, [0.528, 0.360, 0.612, 0.612, 0.360, 0.528, 1], atol=1e-3)


def test_a_low_maxit_is_honoured(firth):
    with pytest.raises(rglm.ConvergenceError, match="maxit"):
        firth.update(maxit=1)


def penalised_deviance(beta, x, y):
    eta = x @ beta
    information = x.T * special.expit(eta) * special.expit(-eta) @ x
    return -2 * special.log_expit(np.where(y, eta, -eta)).sum() - np.linalg.slogdet(information)[1]


@pytest.mark.parametrize("seed", range(25))
def test_no_other_start_finds_a_higher_maximum(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.lognormal(0, 2, 40), "z": rng.standard_t(1.5, 40)})
    data["y"] = rng.binomial(1, special.expit(data.x - 1 + 0.5 * data.z))
    fit = glm("y ~ x + z", binomial, data, method="firth")
    rows = fit.model_matrix().to_numpy(), data.y.to_numpy()
    with np.errstate(all="ignore"):
        starts = ([0, 0, 0], [-1, 1, 0.5], [-3, 3, 1], [0, 0, 1], [-1, 1, 0])
        others = [optimize.minimize(penalised_deviance, start, rows).fun for start in starts]
    assert penalised_deviance(fit.coef().to_numpy(), *rows) < np.nanmin(others) + 1e-6


def test_start_is_where_the_iteration_begins(firth):
    assert firth.update(start=firth.coef()).iter < firth.iter


def test_fits_of_several_blocks_are_compared():
    d = pd.DataFrame(np.random.default_rng(0).normal(size=(30_000, 3)), columns=["x", "z", "y"])
    small, large = (glm(f"I(y > 0) ~ {terms}", binomial, d, method="firth") for terms in ("x", "x + z"))
    assert rglm.anova(small, large).iloc[1, -1] == pytest.approx(rglm.drop1(large).iloc[-1, -1], rel=1e-4)
