"""What the calibration plot draws."""

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import binomial, glm, plot_calibration, poisson


@pytest.fixture(autouse=True)
def closed():
    yield
    plt.close("all")


def lines_of(ax):
    return {line.get_label(): line.get_xydata().T for line in ax.lines}


@pytest.mark.parametrize("family", [binomial(), poisson()], ids=["risks", "rates"])
def test_the_curve_finds_how_the_model_is_wrong(family):
    rng = np.random.default_rng(0)
    x, exposure = rng.normal(-1, 0.7, 40_000), rng.uniform(0.5, 4, 40_000)
    formula = "y ~ x" if family.is_proportion else "y ~ x + offset(log(t))"
    old, new = (
        {"x": x, "t": exposure, "y": rng.binomial(1, mu) if family.is_proportion else rng.poisson(exposure * mu)}
        for mu in (family.linkinv(x), family.linkinv(x / 2))
    )
    ax = plot_calibration(glm(formula, family, old), new)
    for name in ("Smooth", "Groups"):
        predicted, observed = lines_of(ax)[name]
        assert_allclose(observed, family.linkinv(family.linkfun(predicted) / 2), atol=0.05)
    assert ax.get_xlabel() == ("Predicted probability" if family.is_proportion else "Predicted rate")
    assert len(ax.patches) == 1 + family.is_proportion and len(ax.collections) == 2


def test_few_predictions_have_no_curve_and_grouping_changes_nothing(births):
    groups = births.groupby("race").low.agg(["sum", "size"]).reset_index()
    grouped, single = (
        plot_calibration(glm(f"{response} ~ factor(race)", binomial, data))
        for response, data in (("cbind(sum, size - sum)", groups), ("low", births))
    )
    assert "Smooth" not in lines_of(single)
    assert_allclose(grouped.collections[0].get_segments(), single.collections[0].get_segments(), rtol=1e-6)


def test_responses_that_are_parted_have_no_curve(frame):
    with pytest.warns(rglm.RglmWarning, match="no smooth curve"):
        ax = plot_calibration(glm("y ~ x", binomial, frame), frame.assign(y=1 * (frame.x > 5)), g=4)
    assert lines_of(ax)["Groups"][1, [0, -1]].tolist() == [0, 1]
