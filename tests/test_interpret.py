import numpy as np
import pytest

import rglm
from rglm import binomial, glm


def test_the_plain_reading(births):
    sentences = glm("low ~ lwt + factor(race)", binomial, births).interpret()
    assert sentences["lwt"] == (
        "Holding the other terms constant, each one-unit increase in lwt multiplies the odds of low = 1 by 0.9849 "
        "(95% Wald interval 0.9725 to 0.9974), a decrease of 1.5%."
    )
    assert "factor(race) = 2 rather than the baseline 1 multiplies the odds of low = 1 by 2.948" in sentences.iloc[2]
    assert sentences["lwt"] in str(sentences)


@pytest.mark.parametrize(
    ("terms", "name", "words"),
    [
        ("x * f", "x", "When f is lo"),
        ("x * f", "fhi", "When x is 0"),
        ("x * f", "x:fhi", "multiplies the odds ratio for a one-unit increase in x"),
        ("f/x", "fhi:x", "When f is hi"),
        ("x * C(f, sum)", "x", "averaged equally"),
        ("C(f, sum)", "C(f, sum)1", "= lo rather than the equally weighted average"),
        ("C(f, helmert)", "C(f, helmert)2", "1/3 of the way"),
        ("C(f, contr.SAS)", "C(f, contr.SAS)lo", "the baseline hi"),
        ("ordered(k)", "ordered(k).Q", "quadratic trend"),
        ("x + I(x^2)", "x", "no simple reading"),
        ("poly(x, 2)", "poly(x, 2)1", "no simple reading"),
        ("x + offset(x/9)", "x", "tied to offset(x/9)"),
        ("log2(x)", "log2(x)", "x multiplied by 2"),
        ("scale(x)", "scale(x)", "one standard deviation"),
        ("0 + f + x", "fhi", "When f is hi and x is 0, the odds"),
        ("f:b", "flo:bFALSE", "aliased column"),
        ("x + I(2 * x)", "I(2 * x)", "is aliased"),
    ],
)
def test_it_says_what_the_coefficient_does_mean(terms, name, words, frame):
    assert words in glm(f"y ~ {terms}", binomial, frame).interpret()[name]


@pytest.mark.parametrize(
    ("formula", "family", "words"),
    [
        ("y ~ x", binomial("probit"), "on the probit scale"),
        ("y ~ z", binomial("log"), "multiplies the probability"),
        ("count ~ x + offset(log(k))", rglm.poisson, "multiplies the rate of count"),
        ("size ~ x", rglm.gaussian, "changes the mean of size"),
    ],
)
def test_the_scale_follows_the_link(formula, family, words, frame):
    sentence = glm(formula, family, frame).interpret().iloc[1]
    assert words in sentence
    assert "odds" not in sentence


def test_a_ratio_near_one_keeps_its_digits(frame):
    fit = glm("y ~ I(x * 1e6)", binomial, frame)
    assert f"{np.exp(fit.coef().iloc[1]):.8f}" in fit.interpret().iloc[1]
