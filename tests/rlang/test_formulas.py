"""The formula language. Expected names and values are R's."""

import random

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import DataError, FormulaError, RglmError, glm, model_matrix


@pytest.mark.parametrize(
    ("terms", "names"),
    [
        ("z:x + x + f", "1 x fmid fhi z:x"),
        ("g", "1 gB gc"),
        ("0 + b + f", "bFALSE bTRUE fmid fhi"),
        ("b/x", "1 bTRUE bFALSE:x bTRUE:x"),
        ("x %in% b", "1 x:bFALSE x:bTRUE"),
        ("(x + z + k)^2 - x:z", "1 x z k x:k z:k"),
        ("x * (z - 1)", "x z x:z"),
        ("x + x^2", "1 x"),
        ("b:f", "1 bFALSE:flo bTRUE:flo bFALSE:fmid bTRUE:fmid bFALSE:fhi bTRUE:fhi"),
        ("ordered(k)", "1 ordered(k).L ordered(k).Q"),
        ("I(1e5*x/2L+1e-3)", "1 I(1e+05~*~x/2~+~0.001)"),
        ("C(f, contr.SAS)", "1 C(f,~contr.SAS)lo C(f,~contr.SAS)mid"),
        ("C(f, contr.treatment(3, 2))", "1 C(f,~contr.treatment(3,~2))1 C(f,~contr.treatment(3,~2))3"),
        ("cut(x, c(-Inf, 5, Inf))", "1 cut(x,~c(-Inf,~5,~Inf))(5,~Inf]"),
        ("cut(x, c(0, 5, Inf))", "1 cut(x,~c(0,~5,~Inf))(5,Inf]"),
        ("(x > 5 | z < 0)", "1 x~>~5~|~z~<~0TRUE"),
        ("factor(k * 1e5)", "1 factor(k~*~1e+05)2e+05 factor(k~*~1e+05)3e+05"),
        ("splines::ns(x, 2) + offset(z)", "1 splines::ns(x,~2)1 splines::ns(x,~2)2"),
    ],
)
def test_names_and_order(terms, names, frame):
    wanted = ["(Intercept)" if name == "1" else name.replace("~", " ") for name in names.split()]
    assert list(model_matrix(f"y ~ {terms}", frame)) == wanted


@pytest.mark.parametrize(
    ("expression", "values"),
    [
        ("I(v^2)", [1, 4, 9, 16]),
        ("I(-v**2)", [-1, -4, -9, -16]),
        ("I(2^-v)", [0.5, 0.25, 0.125, 0.0625]),
        ("I(-v %% 3)", [2, 1, 0, 2]),
        ("as.numeric(v %in% 2:3)", [0, 1, 1, 0]),
        ("as.numeric(!v > 2 & v > 1)", [0, 1, 0, 0]),
        ("as.numeric(gap > 0 | v < 3)", [1, 1, 1, 1]),
        ("round(v * 0 + 0.15, 1)", [0.1] * 4),
        ("round(v/2)", [0, 1, 2, 2]),
        ("np.log(v)", np.log([1, 2, 3, 4])),
        ("scale(v)", [-1.161895, -0.3872983, 0.3872983, 1.161895]),
        ("poly(v, 1)", [-0.6708204, -0.2236068, 0.2236068, 0.6708204]),
        ("ns(v, 1)", [0, 0.2672612, 0.5345225, 0.8017837]),
        ("ifelse(is.na(gap), 0, gap)", [1, 0, 3, 4]),
    ],
)
def test_values(expression, values):
    data = {"v": np.arange(1, 5, dtype="int8"), "gap": [1, None, 3, 4]}
    assert_allclose(model_matrix(f"~ 0 + {expression}", data).iloc[:, 0], values, atol=1e-6)


def test_text_sorts_as_in_an_english_locale():
    levels = ["_a", "<18", "10", "18-39", "9", "a b", "ab", "apple", "Apple", "Banana", "e", "é", "f"]
    assert rglm.levels(random.Random(0).sample(levels, len(levels))) == levels


def test_dot_and_awkward_names():
    data = {"n": [1, 2, 4], "Sepal.Length": [1, 3, 2], "my var": [2, 1, 5], "lambda": [0, 1, 1]}
    assert glm("log(n) ~ . - lambda", data=data).formula == "log(n) ~ (Sepal.Length + `my var` + lambda) - lambda"


def test_names_come_from_the_caller_and_are_kept(frame):
    cutoff, breaks = 5, [0, 3, 10]

    def half(values):
        return values / 2

    fit = glm("y ~ I(x > cutoff) + cut(x, breaks) + half(z)", rglm.binomial, frame)
    expected, cutoff, breaks[1] = fit.fitted(), 1, 8
    assert cutoff == 1
    assert_allclose(fit.predict(frame, "response"), expected)
    assert_allclose(fit.update(". ~ .").fitted(), expected)


def test_a_refit_keeps_every_digit_of_a_number(frame):
    fit = glm("y ~ I(k < 2.0000000000000004)", rglm.binomial, frame)
    assert fit.update().coef().equals(fit.coef())
    assert fit.update(". ~ .").coef().equals(fit.coef())


def test_vectors_and_dollars_need_no_data(frame):
    y, x = frame.y, frame.x.to_numpy()  # noqa: F841
    wanted = glm("y ~ x", rglm.binomial, frame).coef()
    assert_allclose(glm("y ~ x", rglm.binomial).coef(), wanted)
    tied = glm("frame$y ~ frame$x", rglm.binomial)
    assert_allclose(tied.coef(), wanted)
    with pytest.raises(FormulaError, match="cannot follow new data"):
        tied.predict(frame.head())


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        ("y ~ X", "Did you mean 'x'"),
        ("y ~ lg(x)", "Did you mean 'log'"),
        ("y ~ x + (1 | g)", "lme4"),
        ("y ~ x + (x || g)", "lme4"),
        ("y ~ x | g", "fixest"),
        ("y ~ s(x)", "term of gam"),
        ("Surv(x, y) ~ z", "survival"),
        ("y ~ mgcv::bs(x)", "mgcv::bs"),
        ("y ~ x[1]", "Indexing"),
        ("y ~ x + 2", "2 is not a term"),
        ("y ~ x:1", "no terms"),
        ("y ~ x:offset(z)", "offset"),
        ("y ~ x^z", r"I\(x\^z\)"),
        ("y ~ I(g == c('a', 'B'))", "%in%"),
        ("y ~ I(1 < x < 5)", "chained"),
        ("y ~ I(g > 5)", "text"),
        ("y ~ log(f)", "factor"),
        ("y ~ poly(x, degre2 = 2)", "degree"),
        ("y ~ cut(x, z)", "same for all rows"),
        ("y ~ I(__import__('os'))", "not in the formula language"),
        ("y ~ np.load('a')", "not in the formula language"),
        ("y ~ factor(x > 0)", "only one level"),
        ("~ x", "no response"),
        ("y + x", "no ~"),
    ],
)
def test_mistakes_are_named(formula, words, frame):
    with pytest.raises(RglmError, match=words):
        glm(formula, rglm.binomial, frame)


def test_a_syntax_error_is_marked(frame):
    with pytest.raises(FormulaError) as error:
        model_matrix("y ~ x + * z", frame)
    assert str(error.value).splitlines()[-2:] == ["  y ~ x + * z", "          ^"]


def test_rows_lost_to_a_function_are_reported(frame):
    with pytest.warns(rglm.DataWarning, match=r"log\(z\)"):
        assert len(model_matrix("y ~ log(z)", frame)) == (frame.z > 0).sum()


@pytest.mark.parametrize("stray", ["n/a", "1,5", " 12", "oops"])
def test_a_stray_cell_does_not_make_a_factor(stray, frame):
    frame["x"] = [stray, *frame.x[1:].astype(str)]
    with pytest.raises(DataError, match=rf"'{stray}'.*factor\(x\)"):
        model_matrix("y ~ x", frame)
    assert model_matrix("y ~ factor(x)", frame).shape[1] == len(frame)


def test_a_few_codes_are_a_factor():
    assert model_matrix("~ kids", pd.DataFrame({"kids": ["0", "1", "2", "3+"] * 5})).shape == (20, 4)


@pytest.mark.filterwarnings("ignore::rglm.RglmWarning")
@pytest.mark.parametrize("seed", range(4))
def test_any_text_gives_a_matrix_or_a_clear_error(seed, frame):
    from rglm.rlang.functions.registry import FUNCTIONS

    pick, made = random.Random(seed), 0
    atoms = [
        "x",
        "z",
        "g",
        "f",
        "b",
        "k",
        "0",
        "1",
        "2",
        "-3",
        "0.5",
        "1e308",
        "NA",
        "NULL",
        "TRUE",
        "'a'",
        "Inf",
        ".",
        "c(1, 2)",
    ]
    marks = [*"+-*/:^~()|&!<,=$`'\"[\\%#\n\0é", "%in%", "%%", "::", "=="]

    def expression(depth):
        if depth == 0 or pick.random() < 0.3:
            return pick.choice(atoms)
        if pick.random() < 0.5:
            return (
                f"{pick.choice(list(FUNCTIONS))}({', '.join(expression(depth - 1) for _ in range(pick.randint(0, 3)))})"
            )
        return f"({expression(depth - 1)} {pick.choice(marks[:6] + marks[-4:])} {expression(depth - 1)})"

    for _ in range(1000):
        soup = " ".join(pick.choices(atoms + marks, k=pick.randint(0, 8)))
        try:
            matrix = model_matrix(
                f"y ~ {expression(3)}" if pick.random() < 0.6 else pick.choice(["", "y ~ "]) + soup, frame
            )
        except RglmError:
            continue
        made += 1
        assert np.isfinite(matrix.to_numpy()).all()
    assert made > 50
