"""Means and marginal effects, against their definitions in terms of `predict`. R's answers are in test_recorded.py."""

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import ArgumentError, binomial, contrast, datagrid, emmeans, glm, lm, pairs, poisson, summary
from rglm.plots.intervals import ratio_axis

TERMS = ["x + g", "ns(x, 3) * g + b", "log(x):z + f + offset(x / 9)", "poly(x, 2) + I(x > 5):z + factor(k) + g"]


@pytest.fixture(autouse=True)
def no_figures_left():
    yield
    plt.close("all")


def by_hand(fit, high, low, weights=None):
    """The difference of two mean predictions, with its error from a numerical gradient."""
    matrices = [fit.model_matrix(rows).to_numpy() for rows in (high, low)]
    etas = [fit.predict(rows).to_numpy() for rows in (high, low)]

    def at(change):
        means = [fit.family.linkinv(eta + matrix @ change) for matrix, eta in zip(matrices, etas, strict=True)]
        return np.average(means[0] - means[1], weights=weights)

    gradient = np.array([at(step) - at(-step) for step in 1e-4 * np.eye(fit.rank)]) / 2e-4
    return np.array([at(np.zeros(fit.rank)), np.sqrt(gradient @ fit.vcov().to_numpy() @ gradient)])


def numbers(table):
    return table[["estimate", "std.error"]].to_numpy()


@pytest.mark.parametrize("terms", TERMS)
@pytest.mark.parametrize("link", ["probit", "cloglog"])
def test_averages_are_those_of_predict(terms, link, frame):
    fit = glm(f"y ~ {terms}", binomial(link), frame)
    slope = by_hand(fit, frame.assign(x=frame.x + 1e-4), frame.assign(x=frame.x - 1e-4)) / 2e-4
    assert_allclose(numbers(fit.avg_slopes(variables="x")), [slope], rtol=1e-5)
    change = by_hand(fit, frame.assign(x=frame.x + 2), frame, frame.k)
    assert_allclose(numbers(fit.avg_comparisons(variables={"x": 2}, wts="k")), [change], rtol=1e-5)
    row = by_hand(fit, frame[3:4].assign(x=7), frame[3:4].assign(x=2))
    assert_allclose(numbers(fit.comparisons(frame[3:4], {"x": [2, 7]})), [row], rtol=1e-5)
    assert fit.slopes(variables="x").estimate.mean() == pytest.approx(slope[0], rel=1e-5)


def test_a_slope_at_a_step_is_not_a_spike(frame):
    frame["x"] = frame.x.round()
    fit = lm("size ~ x + I(x > 5) + I((x >= 3) * 2)", frame)
    assert_allclose(numbers(fit.avg_slopes()), [summary(fit).coef.loc["x"][:2]], rtol=1e-6)
    with pytest.warns(rglm.RglmWarning, match="only in steps"):
        lm("size ~ cut(x, 3)", frame).avg_slopes()


def test_slopes_do_not_depend_on_units(frame):
    wanted = numbers(glm("size ~ x + I(x^2)", rglm.Gamma, frame).avg_slopes())
    scaled = frame.assign(x=1.7e9 + 1e5 * frame.x, size=1e6 * frame["size"])
    assert_allclose(numbers(glm("size ~ poly(x, 2)", rglm.Gamma, scaled).avg_slopes()), 10 * wanted, rtol=1e-5)


def test_ratios_groups_and_elasticities(frame):
    fit = glm("count ~ log(x) + g", poisson, frame)
    assert_allclose(numbers(fit.avg_slopes(variables="x", slope="eyex")), [summary(fit).coef.iloc[1, :2]], rtol=1e-6)
    ratios = fit.avg_comparisons(variables="g", comparison="lnratio", transform=np.exp, by="b")
    assert_allclose(ratios[["conf.low", "conf.high"]], np.tile(np.exp(fit.confint_default(["gB", "gc"])), (2, 1)))
    means = fit.avg_predictions(by=["f", "b"]).set_index(["f", "b"]).estimate
    assert_allclose(means, fit.fitted().groupby([frame.f, frame.b], observed=True).mean())
    assert list(means.index.get_level_values(0).unique()) == ["lo", "mid", "hi"]


def test_rows_that_do_not_count_are_left_out(frame):
    frame.loc[0, "x"], frame.loc[1, ["x", "k"]] = np.nan, (1e6, 0)
    fit, wanted = (glm("count ~ x * g", poisson, rows, weights="k", subset="z < 1") for rows in (frame, frame[2:]))
    for read in (rglm.avg_slopes, rglm.slopes, lambda each: each.avg_predictions(wts=True)):
        assert_allclose(numbers(read(fit)), numbers(read(wanted)), rtol=1e-6)
    assert_allclose(summary(fit.emmeans("g")).emmean, summary(wanted.emmeans("g")).emmean, rtol=1e-6)
    with pytest.warns(rglm.DataWarning, match="leaves out 1 new rows"):
        fit.avg_predictions(frame.drop(1))
    assert fit.predictions(frame[[*"xg"]].iloc[[0, 2]]).estimate.isna().tolist() == [True, False]


def test_dask_and_saved_models_give_the_same(frame, tmp_path):
    fit, lazy = glm("count ~ poly(x, 2) * g + z + b", poisson, frame), dd.from_pandas(frame, npartitions=3)
    rglm.save_model(fit, tmp_path / "m.rglm")
    partitioned, loaded = fit.update(data=lazy), rglm.load_model(tmp_path / "m.rglm")
    wanted = fit.avg_slopes(by="f", wts="k")
    for table in (partitioned.avg_slopes(by="f", wts="k"), loaded.avg_slopes(lazy, by="f", wts="k")):
        pd.testing.assert_frame_equal(pd.DataFrame(table), pd.DataFrame(wanted), rtol=1e-6)
    assert_allclose(numbers(partitioned.slopes(variables="x").compute()), numbers(fit.slopes(variables="x")), rtol=1e-6)
    assert len({str(each.emmeans("pairwise ~ g", weights="outer")) for each in (fit, partitioned, loaded)}) == 1
    assert str(loaded.predictions(datagrid(x=[2, 3]))) == str(fit.predictions(datagrid(x=[2, 3])))


def test_what_is_not_estimable_is_marked(frame):
    fit = glm("count ~ g * f", poisson, frame[(frame.g != "c") | (frame.f != "hi")])
    assert summary(emmeans(fit, "g")).emmean.isna().tolist() == [False, False, True]
    assert "a - c      nonEst" in str(pairs(emmeans(fit, "g")))
    assert summary(emmeans(fit, "g", weights="cells")).emmean.notna().all()
    with pytest.warns(rglm.RglmWarning, match="'g c - a' is NaN"):
        assert fit.avg_slopes(variables="g").estimate.isna().tolist() == [False, True]


def test_separation_gives_no_false_errors(frame):
    with pytest.warns(rglm.SeparationWarning):
        fit = glm("I(y * (g != 'a')) ~ x + g", binomial, frame)
    assert np.isfinite(summary(pairs(emmeans(fit, "g"))).SE).tolist() == [False, False, True]
    assert summary(emmeans(fit, "g", type="response")).prob[0] == 0
    with pytest.warns(rglm.SeparationWarning, match="no standard error"):
        table = fit.avg_comparisons(variables={"g": "pairwise", "x": 1})
    assert table["std.error"].notna().tolist() == [False, True, False, True]


def test_the_whole_grid_is_never_built(make_frame):
    frame, rng = make_frame(2000), np.random.default_rng(1)
    frame = frame.assign(**{f"h{n}": rng.choice(list("abcdef"), 2000) for n in range(15)})
    fit = lm("size ~ g + " + " + ".join(f"h{n}" for n in range(15)), frame)
    assert summary(emmeans(fit, "g")).emmean[0] == pytest.approx(fit.coef().iloc[0] + fit.coef().iloc[3:].sum() / 6)


def test_offsets_in_means(frame):
    fit = glm("count ~ g", poisson, frame, offset="log(k)")
    rates = summary(emmeans(fit, "g", type="response", offset=0)).rate
    assert rates[0] == pytest.approx(frame["count"][frame.g == "a"].sum() / frame.k[frame.g == "a"].sum())
    assert_allclose(summary(emmeans(fit, "g", type="response", at={"k": 10})).rate, 10 * rates)
    assert_allclose(summary(emmeans(fit, "g")).emmean, np.log(rates) + np.log(frame.k).mean())


def test_contrasts_of_contrasts(frame):
    fit = lm("size ~ g * b", frame)
    crossed = summary(contrast(emmeans(fit, "~ g * b"), interaction=["trt.vs.ctrl", "consec"]))
    assert_allclose(crossed[["estimate", "SE"]], summary(fit).coef.iloc[-2:, :2])
    nested = pairs(contrast(emmeans(fit, "~ g | b"), "trt.vs.ctrl", ref="a"), reverse=True, by="contrast")
    assert_allclose(summary(nested).estimate, crossed.estimate)


def test_the_delta_method(logit):
    assert_allclose(
        logit.deltaMethod("2 * factor(race)2 - lwt").iloc[0, :2], numbers(logit.lincom("2*factor(race)2 - lwt"))[0]
    )
    ratio = logit.deltaMethod("exp(b4 * k)", parameterNames=[f"b{n}" for n in range(5)], constants={"k": 1}, vcov="HC0")
    assert ratio.SE.iloc[0] == pytest.approx(ratio.Estimate.iloc[0] * logit.vcovHC("HC0").iloc[4, 4] ** 0.5)


def test_type_three_tests_say_what_they_test(frame):
    with pytest.warns(rglm.RglmWarning, match="g is 'a', x is 0"):
        lm("size ~ g * x", frame).Anova(3)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda fit: fit.emmeans("Race"), "Did you mean 'race'"),
        (lambda fit: fit.emmeans("~ log(lwt)"), "names of columns"),
        (lambda fit: fit.emmeans("race", at={"race": 4}), "at gives 'race' the value '4'"),
        (lambda fit: fit.update(". ~ log(lwt)").emmeans("lwt", at={"lwt": [9, 0]}), "at gives 'lwt' the value '0'"),
        (lambda fit: fit.update(". ~ log(lwt)").emmeans("lwt", at={"lwt": -1}), "at gives 'lwt' the value '-1'"),
        (lambda fit: fit.emmeans("lwt", at={"lwt": "a"}), "at gives 'lwt' 'a'"),
        (lambda fit: fit.update(". ~ 0 + lwt + smoke").dose_p(), "'lwt' is a slope"),
        (lambda fit: fit.deltaMethod("lwt * 2", constants={"lwt": 3}), "is a coefficient"),
        (lambda fit: fit.avg_predictions(datagrid(fit).assign(ui=np.nan), by="ui"), "fillna"),
        (lambda fit: pairs(fit.emmeans("lwt")), "only one mean"),
        (lambda fit: contrast(fit.emmeans("race"), {"a": [1, -1]}), "needs 3 finite weights"),
        (lambda fit: fit.emtrends("smoke", "race"), "has no slope"),
        (lambda fit: fit.update(". ~ log(lwt)").avg_comparisons(variables={"lwt": -100.5}), "not defined where lwt is"),
        (lambda fit: fit.avg_slopes(by="region"), "no column"),
        (lambda fit: fit.avg_slopes(vcov=False), "vcov cannot be False"),
        (lambda fit: fit.slopes(wts="age"), "no effect"),
        (lambda fit: fit.Anova(1), "use anova"),
        (lambda fit: fit.Anova(test_statistic="LR", vcov="HC3"), "no effect"),
        (lambda fit: fit.deltaMethod("abs(lwt)"), "Cannot differentiate"),
        (lambda fit: fit.dose_p(), "cf must name"),
    ],
)
def test_refusals(call, words, logit):
    with pytest.raises((ArgumentError, rglm.DataError), match=words):
        call(logit)


def test_observed_means_are_comparable_with_the_curve():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"x": rng.uniform(-1, 1, 20_000), "t": rng.uniform(1, 3, 20_000)})
    rows["z"] = 2 * rows.x + rng.normal(size=20_000)
    rows["y"] = rng.poisson(rows.t * np.exp(rows.z - rows.x))
    ax = glm("y ~ x + z", poisson, rows, offset=np.log(rows.t)).plot_effect("x")
    x, y = ax.collections[1].get_offsets().T
    assert_allclose(y, np.interp(x, *ax.lines[0].get_data()), rtol=0.15)
    alone = glm("y ~ I(x^2)", poisson, rows.assign(x=rows.x.round(1))).plot_effect("x")
    assert_allclose(alone.collections[1].get_offsets()[:, 1], rows.y.groupby(rows.x.round(1)).mean(), rtol=1e-4)


def test_odds_ratios_along_a_spline(births):
    fit = glm("low ~ ns(lwt, 3) + smoke", binomial, births)
    ax, ends = fit.plot_effect("lwt", ref=120, vcov="HC0"), fit.emmeans("lwt", at={"lwt": [80, 120]}, vcov="HC0")
    ratio = pairs(ends).confint(type="response").iloc[0]
    assert ax.lines[0].get_ydata()[0] == pytest.approx(ratio["odds.ratio"])
    band = ax.collections[0].get_paths()[0].vertices
    assert_allclose(np.unique(band[band[:, 0] == 80, 1]), ratio[["asymp.LCL", "asymp.UCL"]].astype(float))


def test_effect_displays_average_in_the_observed_proportions(frame):
    fit = lm("size ~ x * g + f + b", frame)
    displays = fit.allEffects({"x": [2, 4]}, residuals=True)
    assert list(displays) == ["f", "b", "x:g"]
    assert_allclose(displays["x:g"].fit[0], fit.predict(frame.assign(x=2, g="a")).mean())
    assert [panel.get_title() for panel in rglm.plot(displays).axes if panel.get_visible()] == list(displays)


def test_results_can_be_plotted(frame):
    frame["wait"], frame["day"] = (
        pd.to_timedelta(frame.k + frame.x, "D"),
        pd.Timestamp(0) + pd.to_timedelta(frame.z, "D"),
    )
    fit = glm("y ~ wait + day + g", binomial, frame)
    ratios = pairs(emmeans(fit, "g", type="response"))
    assert_allclose(rglm.plot(ratios).lines[0].get_xdata(), summary(ratios)["odds.ratio"])
    assert_allclose(rglm.plot(fit.avg_slopes()).lines[0].get_xdata(), fit.avg_slopes().estimate)
    assert rglm.plot(fit.deltaMethod("gB / gc")).get_yticklabels()[0].get_text() == "gB / gc"
    assert len(rglm.plot(rglm.TukeyHSD(rglm.aov("size ~ g", frame))).get_yticks()) == 3
    assert [fit.plot_effect(name).get_xlabel() for name in ("wait", "day")] == ["wait, in days", "day"]
    assert len(rglm.plot(fit.allEffects(residuals=True)).axes) == 3
    with pytest.raises(ArgumentError, match="no labels"):
        rglm.plot(fit.predictions())


@pytest.fixture
def named(births):
    return births.assign(race=rglm.factor(births.race, labels=["white", "black", "other"]))


@pytest.fixture
def separated(births):
    with pytest.warns(rglm.SeparationWarning):
        return glm("low ~ smoke + factor(ftv)", binomial, births)


@pytest.mark.parametrize(
    ("weights", "expected"),
    [
        ("cells", [-1.2335119, -0.4710333]),
        ("proportional", [-1.3658787, -0.2653282]),
        ("outer", [-1.3658787, -0.2653282]),
        ("flat", [-1.19024187, -0.08969138]),
    ],
)
def test_the_values_given_for_a_number_weigh_the_same(weights, expected, named):
    fit = glm("low ~ race + smoke + age", binomial, named)
    for specs, ages in (("smoke", [20, 30]), ("smoke", [20.5, 29.5]), ("~ smoke | age", [20, 30])):
        table = summary(emmeans(fit, specs, at={"age": ages}, weights=weights))
        assert_allclose(table.groupby("smoke").emmean.mean(), expected, rtol=1e-5)


def test_rows_are_counted_at_the_levels_that_are_kept(named):
    fit, kept = glm("low ~ race + smoke", binomial, named), named[named.race == "white"]
    mean = summary(emmeans(fit, "race", at={"race": "white"}, weights="proportional")).emmean
    assert mean.item() == pytest.approx(fit.predict(kept).mean())


def test_a_contrast_goes_by_its_labels(named):
    fit = glm("low ~ race", binomial, named)
    for weights in (pd.Series({"black": 1, "white": -1, "other": 0}), {"black": 1, "white": -1}):
        assert summary(contrast(emmeans(fit, "race"), {"a": weights})).estimate[0] == pytest.approx(fit.coef().iloc[1])
    with pytest.raises(ArgumentError, match="Did you mean 'black'"):
        contrast(emmeans(fit, "race"), {"a": {"Black": 1, "white": -1}})


@pytest.mark.parametrize("name", ["term", "contrast"])
def test_groups_may_have_the_names_of_the_labels(name, births, logit):
    for rows in (births.assign(**{name: births.ui}), dd.from_pandas(births.assign(**{name: births.ui}), 2)):
        table = logit.avg_slopes(rows, "lwt", by=name)
        assert table[f"{name}."].tolist() == [0, 1]
        assert_allclose(numbers(table), numbers(logit.avg_slopes(variables="lwt", by="ui")))
    assert len(logit.avg_slopes(variables="lwt", by=name)) == 1


def test_an_average_over_a_separated_level_says_so(separated):
    with pytest.warns(rglm.SeparationWarning, match="for ftv = 6, .* at="):
        means = emmeans(separated, "smoke", type="response")
    with pytest.warns(rglm.SeparationWarning, match="for ftv = 6, "):
        effects = rglm.allEffects(separated)
    assert "ftv = 6" in str(means) and "ftv = 6" in str(effects) and "Separation" not in str(pairs(means))
    for ax in (rglm.plot(means), *rglm.plot(effects).axes):
        assert "Separation" in ax.texts[-1].get_text()
    assert "Separation" not in str(emmeans(separated, "smoke", at={"ftv": [0, 1]}))
    assert "at ftv = 6" in rglm.plot_effect(separated, "ftv").get_title("left").replace("\n", " ")
    with pytest.warns(rglm.SeparationWarning):
        assert [text.get_text() for text in rglm.plot(separated.avg_slopes()).texts] == ["no interval"]


def test_a_link_and_a_log_are_both_undone(births):
    means = emmeans(glm("log(bwt) ~ smoke", rglm.Gamma("log"), births), "smoke", type="response")
    expected = [[2950.809, 77.16749, 2802.904], [2679.810, 86.31022, 2515.481]]
    assert_allclose(summary(means)[["response", "SE", "lower.CL"]], expected, rtol=1e-5)
    assert "log[log] scale" in str(means) and "still on the log scale" in str(pairs(means))


def test_a_column_that_is_only_cut_has_no_test_of_its_slope(births):
    fit = glm("low ~ cut(age, c(10, 20, 25, 50)) + lwt", binomial, births)
    with pytest.warns(rglm.RglmWarning, match="avg_comparisons"):
        table = fit.avg_slopes(variables="age")
    assert numbers(table).tolist() == [[0, 0]] and table["p.value"].isna().all()


def test_a_trend_in_a_transformed_column(births):
    fit = glm("low ~ smoke * log(lwt)", binomial, births)
    trends = summary(fit.emtrends("smoke", "log(lwt)"))["log(lwt).trend"]
    assert_allclose(trends, fit.coef().iloc[2:].cumsum())


def test_wald_tests_go_on_without_separated_and_aliased_columns(separated, births):
    for options in ({"test_statistic": "Wald"}, {"vcov": "HC0"}):
        with pytest.warns(rglm.SeparationWarning, match="no Wald test of 'factor.ftv.'"):
            table = separated.Anova(**options)
        assert table.Chisq.isna().tolist() == [False, True]
        assert table.Chisq["smoke"] == pytest.approx(separated.wald_test("smoke", vcov=options.get("vcov")).statistic)
    assert separated.tbl_regression(vcov="HC0", global_p=True).to_frame()["global.p"].count() == 1
    plain = glm("low ~ age + smoke", binomial, births)
    for kind in (2, 3):
        with pytest.warns(rglm.RglmWarning, match="columns that remain"):
            table = plain.update(". ~ . + I(2 * age)").Anova(kind, "Wald")
        assert_allclose(table[:-1], plain.Anova(kind, "Wald"))
        assert table.Df.iloc[-1] == 0 and np.isnan(table.iloc[-1, -1])


def test_plots_say_what_they_compare(logit):
    ax = rglm.plot(logit.avg_comparisons(comparison="lnratio", transform=np.exp))
    assert ax.get_xlabel() == "Ratio"
    assert [text.get_text() for text in ax.get_yticklabels()][:2] == ["lwt, +1", "race, 2 vs. 1"]
    assert "Held" not in rglm.plot_effect(logit, "lwt", ref=120).get_title("left")
    assert "Held at smoke = 0." in rglm.plot_effect(logit.update(". ~ . + lwt:smoke"), "lwt", ref=120).get_title("left")
    narrow = rglm.plot_effect(logit, "lwt", ax=plt.subplots(1, 3, figsize=(8, 4))[1][0])
    assert max(map(len, narrow.get_title("left").splitlines())) < 30


@pytest.mark.parametrize("ends", [(0.9, 8.5), (0.9, 4.4), (0.35, 2.1), (0.02, 9), (1e-7, 1e12), (1e-31, 50)])
def test_a_ratio_axis_has_a_tick_at_one(ends):
    ax = plt.subplots(figsize=(2, 2))[1]
    ax.set_xlim(ends)
    ratio_axis(ax, "x")
    assert np.isclose(ax.get_xticks(), 1).any()


def test_a_hypothesis_compares_averages_as_marginaleffects_does(logit):
    pairs = rglm.avg_predictions(logit, variables="race", hypothesis="~ pairwise")
    assert pairs["hypothesis"].tolist() == ["(2) - (1)", "(3) - (1)", "(3) - (2)"]
    assert_allclose(numbers(pairs)[2], [-0.0709158, 0.1171212], rtol=1e-5)
    equation = rglm.avg_predictions(logit, variables="race", hypothesis="b3 - 2*b1 = 0.1")
    assert str(equation).split()[:1] + str(equation).split()[11:14] == ["Hypothesis", "b3-2*b1=0.1", "-0.131", "0.106"]
    by_race = rglm.avg_comparisons(logit, variables="smoke", by="race", hypothesis="~ reference")
    assert_allclose(numbers(by_race), [[0.0669, 0.0385], [0.0759, 0.0403]], atol=6e-5)
    assert rglm.plot(by_race).get_yticklabels()[0].get_text() == "(2) - (1)"
    for hypothesis, words in {"b1 / b2 = 1": "Cannot read", "~ pairwise": "only one", "~ meandev": "Unknown"}.items():
        with pytest.raises(ArgumentError, match=words):
            rglm.avg_slopes(logit, variables="lwt", hypothesis=hypothesis)


def test_a_refusal_names_the_function_that_was_called(logit):
    with pytest.raises(ArgumentError, match=r"^plot has no argument 'comparisons'"):
        rglm.plot(emmeans(logit, "race"), comparisons=True)


@pytest.mark.parametrize(
    ("response", "there", "back"),
    [
        ("100 * log(bwt)", np.log, np.exp),
        ("I(log10(bwt) / 3)", np.log, np.exp),
        ("-log(bwt)", np.log, np.exp),
        ("log(bwt, base = 7)", np.log, np.exp),
        ("log(bwt - 500)", lambda y: np.log(y - 500), lambda m: np.exp(m) + 500),
        ("2 * sqrt(bwt)", np.sqrt, np.square),
        ("I(log(bwt) * -2)", np.log, np.exp),
        ("scale(bwt, center = FALSE)", np.positive, np.positive),
        ("scale(bwt)", np.positive, np.positive),
        ("2 * asin(sqrt(bwt / 5000))", lambda y: np.arcsin(np.sqrt(y / 5000)), lambda m: np.sin(m) ** 2),
        ("exp(bwt / 5000)", lambda y: np.exp(y / 5000), np.log),
    ],
)
def test_means_undo_a_function_of_the_response(births, response, there, back):
    means = emmeans(glm(f"{response} ~ factor(race)", data=births), "race", type="response").summary()
    plain = emmeans(glm("y ~ factor(race)", data=births.assign(y=there(births.bwt))), "race").summary()
    assert_allclose(means[["response", "lower.CL", "upper.CL"]], back(plain[["emmean", "lower.CL", "upper.CL"]]))
    assert_allclose(means.SE, (back(plain.emmean + 1e-4 * plain.SE) - back(plain.emmean - 1e-4 * plain.SE)) / 2e-4)


@pytest.mark.parametrize("response", ["I(bwt^0.3)", "I(1/bwt)"])
def test_means_say_when_the_response_cannot_be_undone(births, response):
    means = emmeans(glm(f"{response} ~ factor(race)", data=births), "race", type="response")
    assert f"on the scale of {response}, which cannot be undone" in str(means)


def test_simple_contrasts_are_made_within_all_the_other_columns(logit):
    means = emmeans(logit, "~ race | smoke")
    assert str(rglm.pairs(means, simple="smoke")) == str(rglm.pairs(means, by="race"))
    with pytest.raises(rglm.ArgumentError, match="simple names 'each'"):
        rglm.contrast(means, simple="each")


def test_tidy_of_marginal_effects_is_a_plain_frame(logit):
    table = rglm.tidy(effects := logit.avg_slopes())
    assert type(table) is pd.DataFrame
    assert_allclose(table["std.error"], effects["std.error"])


def test_values_and_groups_come_in_the_order_of_marginaleffects(births):
    births["g"] = births.race.map({1: "white", 2: "black", 3: "Other"})
    births["f"] = pd.Categorical(births.smoke.map({0: "no", 1: "Yes"}), ["no", "Yes"])
    fit = glm("low ~ g + f + lwt", binomial, births)
    for table in (
        fit.avg_predictions(variables="g"),
        fit.avg_predictions(by="g"),
        fit.avg_slopes(variables="lwt", by="g"),
    ):
        assert list(table.g) == ["Other", "black", "white"]
    assert list(fit.avg_predictions(variables={"f": ["Yes", "no"]}).f) == ["no", "Yes"]
    assert list(rglm.datagrid(fit, lwt=[150, 100, 150]).lwt) == [100, 150]
    assert fit.avg_predictions(variables={"lwt": [150, 100]}, hypothesis="b2 - b1 = 0").estimate[0] < 0


def test_averages_sort_by_the_columns_of_by_in_their_order(logit):
    table = logit.avg_predictions(variables="race", by=["smoke", "race"])
    assert table[["smoke", "race"]].to_numpy().tolist() == [[smoke, race] for smoke in (0, 1) for race in (1, 2, 3)]


def test_averages_sort_text_classes_with_capitals_first(births):
    fit = rglm.multinom("g ~ lwt", births.assign(g=births.race.map({1: "apple", 2: "Banana", 3: "cherry"})))
    table = fit.avg_predictions()
    assert list(table.group) == ["Banana", "apple", "cherry"]
    assert_allclose(table.estimate, np.array([26, 96, 67]) / 189)


def test_a_grid_keeps_the_order_of_specs_whatever_is_by(logit):
    weights = {"first two": [1, -1, 0, 0, 0, 0]}
    grouped, plain = (emmeans(logit, "~ smoke * race", by=by).contrast(weights, by=None) for by in ("smoke", None))
    assert str(grouped) == str(plain)


def test_expand_grid_keeps_the_first_text_as_the_baseline():
    rows = rglm.expand_grid(dose=["low", "high"], run=[1, 2]).assign(y=[1, 5, 2, 6])
    assert glm("y ~ dose", data=rows).coefficients["dosehigh"] == pytest.approx(4)
