import re

import numpy as np
import pandas as pd
import pytest

import rglm
from rglm import ArgumentError, binomial, glm, lm


def numbers_in(sentence):
    return [float(text.replace(",", "")) for text in re.findall(r"-?\d[\d,]*\.\d+", sentence)]


def test_the_plain_reading(births):
    sentences = glm("low ~ lwt + C(race) + smoke", binomial, births).interpret()
    assert sentences["lwt"] == (
        "Adjusted for race and smoke, each one-unit increase in lwt is associated with a decrease of 1.3% in the odds "
        "of low = 1 (odds ratio 0.987, 95% Wald CI 0.975 to 0.9991)."
    )
    assert sentences["smoke"] == (
        "Adjusted for lwt and race, having smoke = 1 rather than 0 is associated with 2.89 times the odds of low = 1 "
        "(95% Wald CI 1.38 to 6.06)."
    )
    assert "having race = 2 rather than the baseline 1 is associated with 3.63 times" in sentences["C(race)2"]
    assert sentences["lwt"] in str(sentences)


@pytest.mark.parametrize(
    ("terms", "name", "words"),
    [
        ("x * f", "x", "When f is lo"),
        ("x * f", "fhi", "When x is 0 (outside the data), having"),
        ("z * f", "fhi", "When z is 0, having"),
        ("log(x) * f", "fhi", "When x is 1"),
        ("x * f", "x:fhi", "multiplies the odds ratio for a one-unit increase in x"),
        ("f/x", "fhi:x", "When f is hi"),
        ("x * C(f, sum)", "x", "averaged equally"),
        ("C(f, sum)", "C(f, sum)1", "f = lo rather than the equally weighted average"),
        ("C(f, helmert)", "C(f, helmert)2", "1/3 of the way"),
        ("C(f, contr.SAS)", "C(f, contr.SAS)lo", "the baseline hi"),
        ("ordered(k)", "ordered(k).Q", "quadratic trend"),
        ("x + I(x^2)", "x", "no simple reading"),
        ("poly(x, 2)", "poly(x, 2)1", "no simple reading"),
        ("x + offset(x/9)", "x", "tied to offset(x/9)"),
        ("scale(x)", "scale(x)", "one standard deviation"),
        ("b + ns(x, 2)", "bTRUE", "Adjusted for x, having b true rather than false"),
        ("I(x > 5)", "I(x > 5)TRUE", "Having x > 5 rather than not"),
        ("z", "z", "but the interval also allows for no association"),
        ("0 + f + z", "fhi", "When f is hi and z is 0, the odds"),
        ("f:b", "flo:bFALSE", "aliased column"),
        ("x + I(2 * x)", "I(2 * x)", "is aliased"),
    ],
)
def test_it_says_what_the_coefficient_does_mean(terms, name, words, frame):
    assert words in glm(f"y ~ {terms}", binomial, frame).interpret()[name]


@pytest.mark.parametrize(
    ("term", "per", "words", "before", "after"),
    [
        ("x", {"x": 2.5}, "Each increase of 2.5 in x", 1, 3.5),
        ("I(x / 4)", None, "Each increase of 4 in x", 1, 5),
        ("I(x / 4)", {"x": 2}, "Each increase of 2 in x", 1, 3),
        ("I(x * 3)", None, "Each one-unit increase in x * 3", 1, 4 / 3),
        ("center(x)", {"x": 3}, "Each increase of 3 in x", 1, 4),
        ("log(x)", None, "Each doubling of x", 3, 6),
        ("np.log10(x)", None, "Each doubling of x", 3, 6),
        ("log2(x)", {"log2( x )": 3}, "Each increase of 3 in log2(x)", 1, 8),
        ("dose", None, "Having dose = 20 rather than 5", 5, 20),
    ],
)
def test_the_number_is_that_of_the_step_it_names(term, per, words, before, after, frame):
    fit = lm(f"size ~ {term}", frame.assign(dose=np.where(frame.b, 5, 20)))
    sentence = fit.interpret(per=per).iloc[1]
    first, second = fit.predict({"x": [before, after], "dose": [before, after]})
    assert sentence.startswith(words)
    assert numbers_in(sentence.partition("associated")[2])[0] == pytest.approx(second - first, rel=1e-3)


def test_a_step_reaches_the_interval_and_the_interaction(frame):
    fit = glm("y ~ x * b", binomial, frame)
    sentences = fit.interpret(0.9, per={"x": 10}, vcov="HC3")
    expected = fit.lincom({"x:bTRUE": 10}, True, 0.9, vcov="HC3").iloc[0][["estimate", "conf.low", "conf.high"]]
    assert numbers_in(sentences["x:bTRUE"]) == pytest.approx(expected.tolist(), rel=5e-3)
    assert "90% Wald CI" in sentences["x"]
    assert "robust (HC3)" in sentences["x"]


@pytest.mark.parametrize("per", [{"g": 2}, {"x": 2}, {"k": 2}, {"z": 0}, {"z": "2"}, ["z"]])
def test_a_step_that_cannot_be_honoured_is_refused(per, frame):
    with pytest.raises(ArgumentError, match="per"):
        glm("y ~ log(x) + g + z", binomial, frame).interpret(per=per)


def test_labels_name_the_variables_and_the_event(logit):
    sentence = logit.interpret(label={"low": "low birth weight", "race": "ethnicity", "lwt": "weight"}).iloc[2]
    assert sentence.startswith("Adjusted for weight and smoke, having ethnicity = 2")
    assert "the odds of low birth weight (" in sentence


@pytest.mark.parametrize(
    ("formula", "family", "words"),
    [
        ("y ~ x", binomial("probit"), "on the probit scale (95% Wald CI"),
        ("y ~ x", binomial("probit"), "a higher probability of y = 1"),
        ("size ~ x", rglm.Gamma, "a difference of -0.0"),
        ("size ~ x", rglm.Gamma, "a higher mean of size"),
        ("y ~ z", binomial("log"), "in the probability of y = 1 (risk ratio"),
        ("count ~ x + offset(log(k))", rglm.poisson, "in the rate of count (rate ratio"),
        ("size ~ x", rglm.gaussian, "in the mean of size"),
    ],
)
def test_the_scale_follows_the_link(formula, family, words, frame):
    sentence = glm(formula, family, frame).interpret().iloc[1]
    assert words in sentence
    assert "odds" not in sentence


def test_an_intercept_is_given_as_a_mean(frame):
    fit = glm("size ~ 1", rglm.Gamma, frame)
    mean, low, high = numbers_in(fit.interpret().iloc[0])
    assert low < mean == pytest.approx(frame["size"].mean(), rel=1e-3)
    assert mean < high


def test_a_tiny_unit_keeps_its_digits_and_gets_a_handier_step(frame):
    fit = glm("y ~ income", binomial, frame.assign(income=frame.x * 1e5))
    sentence, slope = fit.interpret()["income"], fit.coef()["income"]
    assert "e-0" not in sentence
    assert f"{100 * slope:.5f}%" in sentence
    assert f"{np.exp(slope):.7f}" in sentence
    assert f"For an increase of 100,000 in income, the odds ratio is {np.exp(1e5 * slope):.2f}" in sentence


def test_dates_go_by_days(frame):
    fit = lm("size ~ day", frame.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(frame.index, "D")))
    assert "Each increase of 7 days in day" in fit.interpret(per={"day": 7})["day"]
