"""An argument is honoured or refused, and an output agrees with itself."""

import inspect
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import ArgumentError, binomial, glm, poisson

FUNCTIONS = [name for name in rglm.__all__ if inspect.isfunction(getattr(rglm, name))]
NONSENSE = ["banana", -3.5, [1, "a"], {"a": [1]}, object()]


def needed(name, fit, frame):
    """A valid value for each argument that has no default."""
    values = {"fit": fit, "model": fit, "formula": "count ~ x", "data": frame, "scope": "~ . + z", "hypothesis": "x"}
    values |= {"combination": "x", "cluster": "g", "variable": "x", "table": [[1, 2], [3, 4]], "theta": 2, "ref": "a"}
    values |= {"x": frame.x if name == "cut" else frame.g, "breaks": 3, "q": 0.5, "p": 0.5, "df": 3, "df1": 2, "df2": 3}
    values |= {"specs": "g", "g": "exp(x)"} | (
        {"x": rglm.emmeans(fit, "g")} if name in ("pairs", "contrast", "regrid") else {}
    )
    if name in ("get_models", "model_avg", "sw"):
        values |= dict.fromkeys(("table", "x"), rglm.dredge(fit)) | {"subset": "delta < 2"}
    if name in ("svydesign", "svyglm", "Boot"):
        design = rglm.svydesign("~1", weights="k", data=frame)
        valid = {"Boot": {"fit": fit, "R": 3}, "svyglm": {"formula": "size ~ x", "design": design}}
        return valid.get(name, {"ids": "~k", "data": frame})
    if name in ("lmer", "glmer", "glmer_nb"):
        return {"formula": "count ~ x + (1 | f)", "data": frame} | ({"family": poisson} if name == "glmer" else {})
    if name in ("glmnet", "cv_glmnet"):
        return {"formula": "count ~ x + z", "data": frame, "nlambda": 5}
    if name in ("multinom", "polr", "zeroinfl", "hurdle"):
        return {"formula": "pmin(count, 4) ~ x", "data": frame}
    if name in ("vuong", "rootogram", "brant"):
        counts = glm("count ~ x", poisson, frame)
        others = {"vuong": {"other": counts.update(". ~ z")}, "brant": {"fit": rglm.polr("k ~ x", frame)}}
        return {"fit": counts} | others.get(name, {})
    if name in ("feols", "fepois", "feglm"):
        return {"formula": "count ~ x | f", "data": frame}
    if not hasattr(fit, name) and hasattr(rglm.Mixed, name):
        values["fit"] = rglm.lmer("I(size + k) ~ x + (1 | k)", frame)
    parameters = inspect.signature(getattr(rglm, name)).parameters.values()
    wanted = [
        p.name for p in parameters if p.default is p.empty or (p.name == "data" and name.endswith(("lm", "nb", "aov")))
    ]
    return {key: values[key] for key in wanted if key in values} | ({"var": "x"} if name == "emtrends" else {})


@pytest.mark.parametrize("name", FUNCTIONS)
def test_nonsense_never_gives_a_raw_traceback(name, frame, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # "banana" is a good name for a file
    function, fit = getattr(rglm, name), glm("y ~ x + g", binomial, frame)
    valid, parameters = needed(name, fit, frame), inspect.signature(function).parameters
    names = [p.name for p in parameters.values() if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
    crashes = []
    for argument, value in ((argument, value) for argument in names for value in NONSENSE):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                function(**valid | {argument: value})
        except rglm.RglmError:
            pass
        except Exception as error:
            crashes.append((argument, value, error))
        plt.close("all")
    assert crashes == []
    if name not in ("cbind", "expand_grid", "datagrid"):  # their keywords name columns
        with pytest.raises(rglm.RglmError, match="wieghts"):
            function(**valid, wieghts=1)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda fit: fit.predict(se_fit="no"), "se_fit must be True or False"),
        (lambda fit: fit.predict(level=0.9), "level has no effect"),
        (lambda fit: fit.predict(type="response", threshold=0.3), "threshold has no effect"),
        (lambda fit: fit.tidy(conf_level=0.9), "conf_level has no effect"),
        (lambda fit: fit.tidy(True, conf_method="profile", vcov=rglm.vcovHC), "vcov has no effect"),
        (lambda fit: fit.plot_effect("lwt", at={"lwt": 100}), "named twice"),
        (lambda fit: fit.plot_effect("race", xlim=(0, 1)), "xlim has no effect"),
        (lambda fit: fit.update(method="glm.nb"), "Unknown method"),
        (lambda fit: fit.update(family="tweedie"), "power"),
        (lambda fit: rglm.kable(fit.tidy(), digits={"estimates": 2}), "Did you mean 'estimate'"),
        (lambda fit: rglm.regression_table(fit, vcov=[None, None]), "one entry for each"),
        (lambda fit: fit.confint("lwt", 0.9, 3), "Its arguments are"),
    ],
)
def test_what_would_be_ignored_is_refused(call, words, logit):
    with pytest.raises(ArgumentError, match=words):
        call(logit)


def test_an_estimated_dispersion_gives_t_intervals_beside_t_tests(frame):
    fit = glm("size ~ x", data=frame.head(8))
    row = fit.tidy(True, conf_method="wald").iloc[1]
    touching = fit.lincom("x", level=1 - row["p.value"])[["conf.low", "conf.high"]]
    assert touching.abs().min(axis=None) == pytest.approx(0, abs=1e-9)
    assert_allclose(fit.lincom("x").iloc[0, 1:].astype(float), row[1:].astype(float))
    assert f"{row['conf.high']:.4g}" in fit.interpret()["x"]


def test_the_variance_of_a_family_is_shown_and_compared(frame):
    fit = glm("count ~ x", rglm.tweedie(1.3, 0), frame)
    assert all("1.3" in str(output) for output in (fit.family, fit, fit.summary()))
    assert '"mu^2"' in str(glm("size ~ x", rglm.quasi("log", "mu^2"), frame))
    with pytest.raises(ArgumentError, match="different families"):
        fit.anova(glm("count ~ x + z", rglm.tweedie(1.7, 0), frame))


def test_a_table_shows_the_errors_and_scale_asked_for(frame):
    fit = glm("count ~ x + slot", poisson, frame.assign(slot=np.where(frame.b, "08:00", "09:30")))
    row = fit.tidy(exponentiate=True, vcov=rglm.vcovHC).iloc[2]
    text = rglm.regression_table(fit, vcov=rglm.vcovHC, exponentiate=True)
    assert "slot09:30" in text
    assert f"{row.estimate:.3f}" in text
    assert f"({row.estimate * row['std.error']:.3f})" in text


def test_the_model_matrix_of_new_rows_replays_the_fit(frame):
    fit = glm("count ~ ns(x, 3) + g + offset(log(k))", poisson, frame)
    pd.testing.assert_frame_equal(fit.model_matrix(frame[["x", "g"]].head(2)), fit.model_matrix().head(2))


def test_a_term_is_found_however_it_is_spelt(frame):
    fit = glm("count ~ poly(x, 2) * g", poisson, frame)
    assert fit.wald_test("g : poly(x,2)").statistic == fit.wald_test("poly(x, 2):g").statistic


def test_a_polars_table_keeps_its_names():
    columns = {"name": ["x", "y"], "size": [1.5, 2.0]}
    assert rglm.kable(pl.DataFrame(columns)) == rglm.kable(pd.DataFrame(columns))


def test_a_curve_for_each_combination(logit):
    assert len(logit.plot_effect("lwt", by=["race", "smoke"]).lines) == 6
    plt.close("all")
