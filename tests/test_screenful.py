"""A model with very many coefficients prints a screenful."""

import numpy as np
import pandas as pd
import pytest

import rglm


def rows(levels):
    place, draws = np.arange(6 * 510), np.random.default_rng(1)
    columns = {"g": [f"g{n % levels}" for n in place], "k": pd.Categorical(place // 510 % 3), "h": place % 7}
    return pd.DataFrame(columns | {"y": draws.poisson(2, len(place)), "x": draws.normal(size=len(place))})


@pytest.mark.parametrize(
    ("fitter", "formula", "levels"),
    [
        (rglm.glm, "y ~ g", 510),
        (rglm.feols, "y ~ g | h", 510),
        (rglm.polr, "k ~ g", 510),
        (rglm.multinom, "k ~ g", 255),
    ],
)
def test_the_beginning_and_how_to_get_the_rest(fitter, formula, levels):
    fit = fitter(formula, data=rows(levels))
    for shown in (fit, fit.summary()):
        assert len(str(shown).splitlines()) < 50
        for text in (str(shown), shown._repr_html_()):
            assert ["gg1" in text, "gg99" in text, " more " in text, "to_string()" in text] == [True, False, True, True]
        whole = shown.to_string()
        assert all(f"gg{n}" in whole for n in range(1, levels))
        assert "to_string" not in whole


def test_a_long_formula_is_cut_too():
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(600, 511))).add_prefix("x")
    fit = rglm.lm("x0 ~ " + " + ".join(frame.columns[1:]), frame)
    assert "x10 [ and 499 more terms ] + x510" in str(fit)
    assert " [ and 491 more rows ]\n" in str(fit.summary())


def test_500_coefficients_print_in_full():
    summary = rglm.lm("y ~ g", rows(500)).summary()
    assert str(summary) == summary.to_string()


def test_random_effects_do_not_count():
    frame = rows(510).assign(few=np.arange(3060) // 102, y=lambda d: d.y + d.index % 5)
    summary = rglm.lmer("y ~ factor(few) + (1 | g)", frame).summary()
    assert str(summary) == summary.to_string()
