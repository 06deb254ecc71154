"""A model with many numeric columns encodes several blocks at once."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

import rglm


def test_it_gives_the_least_squares_fit_of_its_model_matrix():
    rng, rows = np.random.default_rng(0), 30_000
    data = pd.DataFrame(rng.normal(5, size=(rows, 70))).add_prefix("x")
    data = data.assign(k=rng.integers(9, size=rows), f=rng.choice(list("ab"), rows), g=rng.choice(list("uvwxyz"), rows))
    data = data.assign(y=rng.normal(size=rows), x3=data.x3.where(data.k > 0))
    fit = rglm.lm("y ~ . + x0:x1 + x2:f + x4:g + poly(x5 * x6, 2)", data)
    expected = np.linalg.lstsq(rglm.model_matrix(fit), data.dropna().y)[0]
    assert_allclose(fit.coef(), expected, atol=1e-10)
    assert_allclose(fit.fitted(), fit.predict(data).dropna(), atol=1e-10)
