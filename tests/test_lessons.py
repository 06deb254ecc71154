"""The examples and the manual's code run, and show the published figures."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
FIGURES = {
    "low_birth_weight": [
        *("0.805753", "-0.015223", "1.081066", "0.480603", "iterations: 4", "0.714306595"),
        *("'log Lik.' -111.6295 (df=4)", "X'VX: True", "Hessian: True"),
        *("logit 0.3645094, standard error 0.4901142", "0.5901316 0.3552372 0.7900315"),
    ],
    "odds_ratio": [
        "table: 8.113636",
        "8.113636, from 2.879563 to 22.861484",
        "exp(coef):      8.113636",
        "1.057639  3.129453",
    ],
    "sleep": ["446 rows used", "| term", "in the odds of Sleep7 = 1", ".std.resid", "observed"],
    "model_building": ["Single term deletions", "Analysis of Deviance Table", "Hosmer and Lemeshow", "Area under"],
    "paper": ["Crude", "3.62", "Risk difference", "(DeLong)"],
    "grouped": ["1.2382", "1.5501", "Adjusted ICC: 0.589", "42.139", "sd_Days|Subject", "stranger"],
    "smooths": ["Deviance explained = 17.7%", "s(state)", "k-index", "Nonzero"],
    "categorical": ["short|seven", "towards long rather than short", "Omnibus", "Type: probs", "Zero hurdle model"],
    "rates": ["rate of incidents", "Pearson", "z test of coefficients", "Theta:"],
}


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(ROOT / "data")
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("example", sorted((ROOT / "examples").glob("*.py")), ids=lambda path: path.stem)
def test_example(example, capsys):
    runpy.run_path(str(example))
    printed = capsys.readouterr().out
    assert [figure for figure in FIGURES[example.stem] if figure not in printed] == []


PAGES = [
    page
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    if "```python" in page.read_text("utf-8")
]


@pytest.mark.filterwarnings("ignore::rglm.RglmWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.stem)
def test_page(page, capsys):
    """A text block straight after some code is what that code prints."""
    names = {"__name__": "page"}
    for code, shown in re.findall(r"```python\n(.*?)```(?:\n\n```text\n(.*?)```)?", page.read_text("utf-8"), re.DOTALL):
        exec(code, names)
        printed = "\n".join(line.rstrip() for line in capsys.readouterr().out.splitlines())
        assert shown.strip("\n") in printed
