"""`Refitting.refit` gives what the fitter would, with everything estimated again."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import binomial, glm, glm_nb, lm
from rglm.data.table import as_table
from rglm.model.result import model_of

FITTERS = {
    "glm": lambda d: glm("y ~ z + g", binomial, d),
    "firth": lambda d: glm("y ~ z + g", binomial, d, method="firth"),
    "glm_nb": lambda d: glm_nb("I(count * k) ~ z + g", d),
    "lm": lambda d: lm("size ~ z + g", d, weights="k - 1"),
}


@pytest.mark.parametrize("kind", FITTERS)
def test_a_refit_to_other_rows_is_a_new_fit(kind, frame):
    whole, part = (model_of(FITTERS[kind](rows)) for rows in (frame, frame[:70]))
    again = whole.refit(part.observations, whole.solution.beta)
    assert type(again) is type(part)
    assert_allclose(again.coefficients.values, part.coefficients.values, rtol=1e-5)
    assert_allclose([again.log_likelihood, again.df_residual], [part.log_likelihood, part.df_residual])


@pytest.mark.parametrize("library", [dict, pl.DataFrame])
def test_rows_taken_from_a_table_bring_their_other_values(library):
    table = as_table(library({"x": [1.0, 2, 3]})).with_extras({"w": np.array([4.0, 5, 6])}).take(np.array([2, 2, 0]))
    assert [list(each) for each in (table.index, *map(table.column, "xw"))] == [[2, 2, 0], [3, 3, 1], [6, 6, 4]]


def test_a_start_at_the_estimate_changes_no_diagnostic(frame):
    fit = FITTERS["glm"](frame)
    again = fit.update(start=fit.coef())
    assert again.iter == 1
    assert_allclose(again.hatvalues(), fit.hatvalues(), rtol=1e-3)
    assert_allclose(again.vcovHC(), fit.vcovHC(), rtol=1e-3)


@pytest.mark.parametrize("rows", [60, 12_000])
@pytest.mark.parametrize(("response", "family"), [("y", rglm.binomial("probit")), ("count", rglm.tweedie(1.5, 0))])
def test_each_profile_limit_is_where_a_refit_reaches_the_cutoff(response, family, rows, make_frame):
    frame = make_frame(rows)
    fit = rglm.glm(f"{response} ~ x + z + g + f", family, frame)
    for limit in fit.confint("x").iloc[0]:
        held = rglm.glm(f"{response} ~ z + g + f", family, frame, offset=limit * frame.x, epsilon=1e-12)
        assert (held.deviance - fit.deviance) / fit.summary().dispersion == pytest.approx(3.8415, abs=5e-3)
