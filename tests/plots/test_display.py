"""Plots, notebooks and documents, in all of which the user's text stays text."""

import io

import maketables
import matplotlib.pyplot as plt
import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient
from numpy.testing import assert_allclose

import rglm
from rglm import binomial, glm, kable
from rglm.printing.numbers import format_numbers, format_p_values

AWKWARD = r"=<b>a|b_c$\frac$%"


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def awkward(frame):
    data = frame.assign(g=frame.g.replace("c", "z" + AWKWARD)).rename(columns={"x": AWKWARD})
    return glm("y ~ .", binomial, data[["y", AWKWARD, "g"]].set_axis([f"{AWKWARD}{row}" for row in frame.index]))


def test_numbers_are_written_as_r_writes_them():
    assert format_numbers([1.5, 100, np.nan, -np.inf], 4) == ["1.5", "100.0", "NA", "-Inf"]
    assert format_numbers([1e5]) + format_numbers([123456]) + format_numbers([1e-4]) == ["1e+05", "123456", "1e-04"]
    assert format_p_values([0.5, 1e-20], 3) == ["0.5", "<2e-16"]
    assert format_p_values([0.00123, 1.5e-8, 1e-20], 3) == ["0.00123", "1.5e-08", "< 2e-16"]


def test_a_statistic_that_rounds_to_zero_prints_as_zero():
    fit = glm("y ~ x", data={"x": [-1, 1, -1, 1, -1, 1, -1, 1], "y": [1, 1, 2, 2, 3, 3, 4, 4.0001]})
    assert "0.0000125  0.4564423   0.000" in str(fit.summary())


def test_html_is_escaped(awkward):
    results = [awkward, awkward.summary(), awkward.anova(), awkward.drop1(), awkward.interpret(), awkward.vif()]
    for page in [
        *(result._repr_html_() for result in results),
        kable(awkward.tidy(), format="html"),
        rglm.regression_table(awkward),
    ]:
        assert "<b>" not in page
        assert "&lt;b&gt;" in page


def test_markdown_and_latex_are_escaped(awkward):
    assert r"gz=&lt;b&gt;a\|b\_c\$\\frac\$%" in kable(awkward.tidy())
    for text in (kable(awkward.tidy(), format="latex"), rglm.regression_table(awkward, format="latex")):
        assert r"gz=\textless{}b\textgreater{}a\textbar{}b\_c\$\textbackslash{}frac\$\%" in text


def test_plot_labels_are_not_mathematics(awkward):
    for drawn in (
        awkward.plot(),
        awkward.plot_effect(AWKWARD, "g"),
        awkward.plot_effect("g"),
        awkward.plot_coefficients(),
    ):
        drawn.figure.savefig(picture := io.BytesIO(), format="png")
        assert picture.getvalue()


def test_fits_side_by_side(logit):
    table = maketables.ETable([logit.update(". ~ lwt"), logit]).df
    assert table.loc[("coef", "smoke")].iloc[1].startswith(f"{logit.coef()['smoke']:.3f}")
    assert table.loc[("stats", "Observations")].tolist() == ["189", "189"]


def test_the_effect_curve_is_the_prediction(logit):
    ax = plt.subplots()[1]
    assert logit.plot_effect("lwt", xlim=(0, 400), at={"smoke": 1}, ax=ax) is ax
    x, y = ax.lines[0].get_data()
    assert (x[0], x[-1]) == (0, 400)
    assert_allclose(y, logit.predict({"lwt": x, "race": 1, "smoke": 1}, "response"))
    assert "race = 1, smoke = 1" in ax.get_title("left")
    assert [label.get_text() for label in logit.plot_effect("race").get_xticklabels()] == ["1", "2", "3"]


def test_the_forest_plot_shows_odds_ratios(logit):
    ax = logit.plot_coefficients()
    assert ax.get_xscale() == "log"
    assert_allclose(ax.lines[1].get_xdata(), np.exp(logit.coef().iloc[1:]))


def test_diagnostics_label_the_extreme_rows(logit, make_frame):
    figure = logit.plot()
    assert figure.axes[0].get_title() == "Binned Residuals"
    assert {text.get_text() for text in figure.axes[3].texts} == set(
        logit.cooks_distance().nlargest(3).index.astype(str)
    )
    large = glm("size ~ x", rglm.Gamma, make_frame(200_000)).plot(1)
    assert len(large.axes[0].collections[0].get_offsets()) < 63_001


def test_the_notebook_runs_and_shows_html(root):
    notebook = nbformat.read(root / "examples" / "tour.ipynb", as_version=4)
    NotebookClient(notebook, kernel_name="python3", resources={"metadata": {"path": root / "examples"}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert not [output for output in outputs if output.get("name") == "stderr"]
    assert sum("<table" in output.get("data", {}).get("text/html", "") for output in outputs) >= 4
    assert any("image/png" in output.get("data", {}) for output in outputs)
