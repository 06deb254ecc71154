"""Each public function says what it takes, what it gives and what R calls it, with an example that runs."""

import doctest
import inspect

import matplotlib.pyplot as plt
import numpy as np
import pytest

import rglm

PUBLIC = {name: getattr(rglm, name) for name in [*rglm.__all__, "GLMRegressor"]}
FUNCTIONS = {name: value for name, value in PUBLIC.items() if inspect.isfunction(value) and value.__name__ == name}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_docstring_is_whole(name):
    text = inspect.getdoc(FUNCTIONS[name])
    assert [part for part in ("In R:", "Args:", "Returns:", "Examples:") if part not in text] == []
    if "are those of" not in text:
        assert [each for each in inspect.signature(FUNCTIONS[name]).parameters if f"\n    {each}: " not in text] == []


@pytest.mark.parametrize("name", [name for name, value in PUBLIC.items() if ">>>" in (value.__doc__ or "")])
def test_example(name, births, logit, root, tmp_path, monkeypatch):
    (tmp_path / "data").symlink_to(root / "data")
    monkeypatch.chdir(tmp_path)
    names = PUBLIC | {"births": births, "fit": logit, "line": rglm.lm("bwt ~ lwt + smoke", births)}
    names["counts"] = rglm.glm("ftv ~ age", rglm.poisson, births)
    if "(mixed" in PUBLIC[name].__doc__:
        names["mixed"] = rglm.lmer("bwt ~ smoke + (1 | race)", births)
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, names, name, None, 0)
    with np.printoptions(legacy="1.25"):  # plain numbers
        assert not doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example).failed
    plt.close("all")


@pytest.mark.parametrize("fitter", [rglm.glm, rglm.lm, rglm.aov])
def test_a_fit_shows_only_what_is_documented(fitter, births):
    fit = fitter("bwt ~ lwt", data=births)
    shown = [name for name in dir(fit) if not name.startswith("_")]
    assert [name for name in shown if not getattr(type(fit), name).__doc__] == []
    assert {"solution", "design", "source", "per_row", "sum"}.isdisjoint(shown)
