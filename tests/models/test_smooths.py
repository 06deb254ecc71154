"""Additive models against mgcv's figures, and against their criteria worked out the long way."""

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats

import rglm
from rglm import ArgumentError, DataError, FormulaError, LimitError, binomial, gam, k_check, nb, poisson
from rglm.design.smooths.splines import thin_plate
from rglm.inference.chi_squared_sums import tail_of_sum
from rglm.model.observations import observe
from rglm.solver.smoothing import outer
from rglm.solver.smoothing.saturated import saturated_likelihood

PUBLIC = {name: getattr(rglm, name) for name in rglm.__all__}
# The criterion, the total edf, the first smooth's Ref.df and statistic, the first prediction and its error, and AIC.
FROM_MGCV = {
    ("rate ~ s(beertax) + s(unemp)", "gaussian()", "GCV.Cp"): (
        "0.268052 11.9662 8.81271 7.51 2.31836 0.206143 512.722"
    ),
    ("rate ~ s(beertax, unemp, k = 20)", "gaussian()", "REML"): (
        "268.879 6.81099 7.72433 8.13284 2.32546 0.172619 529.432"
    ),
    ("rate ~ te(year, unemp, k = 4)", "Gamma('log')", "ML"): (
        "257.883 5.35128 4.99214 6.37306 0.66128 0.0720347 525.929"
    ),
    ("fatal ~ s(unemp, bs = 'cr') + offset(log(pop))", "quasipoisson()", "GCV.Cp"): (
        "59.6296 5.91379 5.98506 2.51493 6.55114 0.0749653 nan"
    ),
    ("fatal ~ s(unemp, bs = 'ps') + offset(log(pop))", "nb()", "REML"): (
        "2199.08 3.70854 3.34715 23.5991 6.6792 0.0671343 4394.83"
    ),
    ("rate ~ late + s(unemp, by = late) + s(state, bs = 're')", "gaussian()", "REML"): (
        "10.0631 50.3509 1.00001 40.0643 2.25912 0.0737979 -156.588"
    ),
    ("I(rate > 2) ~ s(unemp) + s(year, k = 5) + ti(unemp, year, k = 3)", "binomial()", "REML"): (
        "220.915 5.30855 1.00023 21.3274 -0.22006 0.585281 445.724"
    ),
}
SUMMARY = """
Approximate significance of smooth terms:
             edf Ref.df      F  p-value
s(beertax) 2.571  3.210 13.036"""


@pytest.fixture
def deaths(root):
    frame = pd.read_csv(root / "data" / "fatalities.csv")
    return frame.assign(rate=frame.fatal / frame["pop"] * 1e4, late=pd.Categorical(frame.year > 1984))


def wavy(rows=300, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.random(rows), "z": rng.normal(size=rows), "g": rng.choice(list("abcdef"), rows)})
    eta = np.sin(6 * frame.x) + 0.3 * frame.z + 0.6 * (frame.g < "c")
    return frame.assign(v=rng.normal(eta, 0.5), y=rng.binomial(1, rglm.plogis(eta)), c=rng.poisson(np.exp(eta)))


@pytest.mark.parametrize(("formula", "family", "method"), FROM_MGCV)
def test_the_figures_are_mgcvs(formula, family, method, deaths):
    fit = gam(formula, eval(family, PUBLIC), deaths, method=method)
    first, test = fit.predict(deaths.head(1), se_fit=True), fit.summary().s_table.iloc[0, 1:3]
    mine = [fit.gcv_ubre, fit.edf.sum(), *test, first.fit[0], first.se_fit[0], fit.AIC()]
    assert_allclose(mine, np.array(FROM_MGCV[formula, family, method].split(), float), rtol=2e-3)


def test_the_summary_is_mgcvs(deaths):
    text = "\n".join(
        map(str.rstrip, str(gam("rate ~ s(beertax) + s(unemp)", data=deaths, method="REML").summary()).split("\n"))
    )
    assert SUMMARY in text
    assert "R-sq.(adj) =  0.162   Deviance explained = 17.7%\n-REML = 268.09  Scale est. = 0.27239   n = 336" in text


def test_gcv_is_that_of_the_hat_matrix():
    fit = gam("v ~ s(x) + s(z, bs = 'cr')", data=wavy())
    assert fit.gcv_ubre == pytest.approx(300 * (fit.residuals() ** 2).sum() / (300 - fit.hatvalues().sum()) ** 2)


@pytest.mark.parametrize("method", ["GCV.Cp", "REML", "ML"])
@pytest.mark.parametrize(("response", "family"), [("v", rglm.gaussian), ("y", binomial("probit")), ("c", poisson)])
def test_no_other_smoothness_is_better(response, family, method):
    fit = gam(f"{response} ~ s(x) + s(g, bs = 're')", family, wavy(), method=method)
    assert fit.update(sp=fit.sp).gcv_ubre == pytest.approx(fit.gcv_ubre, abs=1e-6)
    for change in ([1.1, 1], [0.9, 1], [1, 1.1], [1, 0.9], [100, 1], [0.01, 1]):
        assert fit.update(sp=fit.sp * change).gcv_ubre > fit.gcv_ubre - 1e-7


@pytest.mark.parametrize("method", ["GCV.Cp", "REML"])
def test_the_short_cuts_for_many_rows_change_nothing(method, monkeypatch):
    frame = wavy(5000)
    quick = gam("c ~ s(x) + s(z)", poisson, frame, method=method).predict(se_fit=True)
    monkeypatch.setattr(outer, "_MANY_ROWS", np.inf)
    careful = gam("c ~ s(x) + s(z)", poisson, frame, method=method).predict(se_fit=True)
    assert_allclose(quick.fit, careful.fit, atol=1e-4)
    assert_allclose(quick.se_fit, careful.se_fit, rtol=2e-3)


def test_a_thin_plate_spline_is_the_sum_over_its_knots():
    x = np.sort(np.random.default_rng(0).gamma(2, size=200))
    values, vectors = np.linalg.eigh(np.abs(x[:, None] - x) ** 3)
    leading = vectors[:, np.argsort(-np.abs(values))[:8]]
    weights = leading @ np.linalg.svd(np.array([x**0, x]) @ leading)[2][2:].T
    new = np.linspace(-2, 15, 60)
    wanted = np.column_stack([np.abs(new[:, None] - x) ** 3 @ weights, new**0, new])
    basis = thin_plate(x[None], x.mean(keepdims=True), 8, 2).margin(new[None]).T
    assert_allclose(basis @ np.linalg.lstsq(basis, wanted)[0], wanted, atol=1e-7)


def test_a_random_effect_is_that_of_lmer():
    frame = wavy()
    smooth, mixed = gam("v ~ z + s(g, bs = 're')", data=frame, method="REML"), rglm.lmer("v ~ z + (1 | g)", frame)
    assert smooth.gcv_ubre == pytest.approx(-mixed.logLik())
    assert_allclose(smooth.fitted(), mixed.fitted(), atol=1e-4)


@pytest.mark.parametrize("term", ["s(g, bs = 're')", "s(g, z, bs = 're')"])
def test_a_new_group_has_no_effect_if_that_is_asked_for(term):
    fit, new = gam(f"v ~ s(x) + {term}", data=wavy(), method="REML"), {"x": 0.5, "z": 1, "g": ["a", "new"]}
    with pytest.raises(DataError, match="allow_new_levels"):
        fit.predict(new)
    typical = fit.predict(new, exclude=fit.sp.index[1])
    assert typical[0] == typical[1]
    assert_allclose(fit.predict(new, allow_new_levels=True), [fit.predict(new | {"g": "a"})[0], typical[0]])


def test_an_unpenalised_smooth_is_a_glm():
    frame = wavy()
    knots = np.quantile(frame.x, np.linspace(0, 1, 5))
    plain = rglm.glm("y ~ ns(x, knots = inner)", binomial, frame, env={"inner": knots[1:-1]})
    assert_allclose(gam("y ~ s(x, bs = 'cr', k = 5, fx = TRUE)", binomial, frame).fitted(), plain.fitted(), atol=1e-7)


def test_a_line_is_an_ordinary_result_and_select_can_remove_it():
    x = np.linspace(0, 1, 200)
    frame = pd.DataFrame({"x": x, "v": x + (-1.0) ** np.arange(200), "flat": (-1.0) ** np.arange(200)})
    fit = gam("v ~ s(x)", data=frame, method="REML")
    assert fit.summary().edf.item() == pytest.approx(1, abs=1e-4)
    assert_allclose(fit.fitted(), rglm.lm("v ~ x", frame).fitted(), atol=1e-5)
    assert gam("flat ~ s(x)", data=frame, method="REML", select=True).summary().edf.item() < 1e-3


def test_a_cycle_joins_at_its_knots():
    fit = gam("v ~ s(x, bs = 'cc')", data=wavy(), knots={"x": [-0.1, 1.1]})
    assert_allclose(fit.predict({"x": [-0.1, 0.3]}), fit.predict({"x": [1.1, 1.5]}))


def test_neither_units_nor_the_order_of_rows_matter():
    frame, formula = wavy(2500), "v ~ s(x) + te(x, z, k = 3)"
    fit = gam(formula, data=frame, method="REML")
    other = gam(formula, data=frame.assign(x=1e9 + 1e6 * frame.x, z=1e-6 * frame.z)[::-1], method="REML")
    assert_allclose(other.fitted().sort_index(), fit.fitted(), atol=1e-4)


def test_terms_add_up_and_effects_follow_the_curve():
    frame = wavy()
    fit = gam("y ~ g + s(x) + s(z)", binomial, frame, method="REML")
    terms = fit.predict(type="terms")
    assert list(terms) == ["g", "s(x)", "s(z)"]
    assert_allclose(terms.sum(axis=1) + terms.attrs["constant"], fit.predict())
    assert_allclose(terms["s(x)"].sum(), 0, atol=1e-8)
    above, below = (fit.predict(frame.assign(x=frame.x + step), "response") for step in (1e-5, -1e-5))
    assert fit.avg_slopes(variables="x").estimate.item() == pytest.approx((above - below).mean() / 2e-5, rel=1e-4)
    assert fit.emmeans("g").summary()["emmean"][0] == pytest.approx(
        fit.predict({"g": "a", **frame[["x", "z"]].mean()})[0]
    )
    assert fit.xlevels == {"g": list("abcdef")}


def test_k_check_finds_a_basis_that_is_too_small():
    frame = wavy().assign(v=lambda d: d.v + np.sin(25 * d.x))
    assert k_check(gam("v ~ s(x, k = 4) + z + g", data=frame))["p-value"].item() == 0
    assert k_check(gam("v ~ s(x, k = 30) + z + g", data=frame))["p-value"].item() > 0.05


def test_the_plot_draws_each_term():
    fit = gam("v ~ s(x) + te(x, z, k = 3) + s(g, bs = 're')", data=wavy())
    curve, surface, groups = fit.plot(residuals=True).axes[:3]
    x, y = next(line for line in curve.lines if len(line.get_xdata()) == 200).get_data()
    assert_allclose(y, fit.predict({"x": x, "z": 0, "g": "a"}, "terms")["s(x)"], atol=1e-9)
    assert (surface.get_title()[:6], groups.get_title()[:3]) == ("te(x,z", "s(g")
    plt.close("all")


def test_dask_gives_the_same_fit():
    frame, formula = wavy(), "c ~ s(x) + te(x, z, k = 3) + s(g, bs = 're')"
    lazy, eager = (gam(formula, poisson, rows, method="REML") for rows in (dd.from_pandas(frame, 2), frame))
    assert lazy.gcv_ubre == pytest.approx(eager.gcv_ubre)
    assert_allclose(lazy.predict(frame), eager.fitted().map(np.log), atol=1e-5)


@pytest.mark.parametrize(
    ("formula", "method"), [("c ~ s(x) + s(z)", "REML"), ("c ~ s(x) + g", "ML"), ("c ~ x", "REML")]
)
@pytest.mark.parametrize("name", ["nb", "tw"])
def test_the_shape_is_the_best_of_those_that_could_be_given(formula, method, name):
    rng, frame = np.random.default_rng(1), wavy()
    frame["c"] = rng.poisson(rng.gamma(0.3, 1 + frame.c)) if name == "nb" else 1e5 * rng.gamma(frame.c)
    fit = gam(formula, name, frame, method=method)
    shape = dict(fit.family.recipe)["theta" if name == "nb" else "var_power"]
    families = (nb(each) if name == "nb" else rglm.tweedie(each, 0) for each in shape * np.array([0.999, 1, 1.001]))
    below, at, above = (gam(formula, family, frame, method=method).gcv_ubre for family in families)
    assert at == pytest.approx(fit.gcv_ubre, abs=1e-6)
    assert abs(above - below) < 0.1 * (above + below - 2 * at)  # the vertex is within a twentieth of the gap


def test_counts_take_a_tweedie_power_of_nearly_one():
    fit = gam("c ~ s(x) + z + g", "tw", wavy())
    assert (dict(fit.family.recipe)["var_power"], round(fit.summary().scale, 1)) == (1.01, 1)


def test_counts_with_no_extra_spread_have_an_infinite_shape():
    frame = wavy().assign(c=lambda d: np.round(3 * np.exp(np.sin(6 * d.x))))
    assert gam("c ~ s(x)", nb(), frame).theta == np.inf


def test_the_tail_of_a_sum_of_chi_squares():
    assert tail_of_sum(np.ones(3), 90.0, np.inf) == pytest.approx(stats.chi2.sf(90, 3), rel=1e-6)
    assert tail_of_sum(np.ones(3), 12.0, 20) == pytest.approx(stats.f.sf(4, 3, 20), rel=1e-6)
    mixed = integrate.quad(lambda t: 2 * stats.norm.pdf(t) * stats.chi2.sf(7 - 0.3 * t**2, 2), 0, 12)[0]
    assert tail_of_sum(np.array([1, 1, 0.3]), 7.0, np.inf) == pytest.approx(mixed, rel=1e-6)


@pytest.mark.parametrize(
    ("formula", "options", "error", "words"),
    [
        ("v ~ s(round(4 * x))", {}, DataError, "5 distinct values, and k is 10"),
        ("v ~ s(g)", {}, DataError, "bs = 're'"),
        ("v ~ s(x):g", {}, FormulaError, "by = z"),
        ("v ~ s(x, kk = 4)", {}, FormulaError, "no argument 'kk'"),
        ("v ~ s(x, k = 1e6)", {}, LimitError, "smaller k"),
        ("v ~ s(x) + s(x, k = 5)", {}, ArgumentError, "two smooths"),
        ("v ~ s(x)", {"knots": {"z": [0, 1]}}, ArgumentError, "in no smooth"),
        ("v ~ s(x)", {"sp": [1, 2]}, ArgumentError, "sp needs 1"),
        ("I(x > 0.5) ~ s(x)", {"family": binomial}, DataError, "Separation"),
    ],
)
def test_what_cannot_be_fitted_is_refused(formula, options, error, words):
    with pytest.raises(error, match=words):
        gam(formula, data=wavy(), **options)


def test_a_smooth_has_only_its_own_test():
    with pytest.raises(ArgumentError, match="test of its own"):
        gam("v ~ s(x)", data=wavy()).wald_test("s(x)")


def test_numbered_groups_may_be_new():
    fit = gam("v ~ s(x) + s(factor(n), bs = 're')", data=wavy().assign(n=lambda d: pd.factorize(d.g)[0]))
    new = pd.DataFrame({"x": 0.5, "n": [1, 99, np.nan]})
    with pytest.raises(DataError, match="allow_new_levels"):
        fit.predict(new)
    wanted = [fit.predict(new[:1])[0], fit.predict(new, exclude="s(factor(n))")[1], np.nan]
    assert_allclose(fit.predict(new, allow_new_levels=True), wanted)
    assert_allclose(fit.predict(dd.from_pandas(new, 2), allow_new_levels=True).compute(), wanted)


@pytest.mark.parametrize("terms", ["g + s(x, by = g, k = 4)", "s(x) + s(g, bs = 're')", "s(x) + s(g, z, bs = 're')"])
def test_a_level_with_no_weight_is_absent(terms):
    d = wavy()
    fit, wanted = gam(f"v ~ {terms}", data=d, weights=1 * (d.g != "a")), gam(f"v ~ {terms}", data=d[d.g != "a"])
    assert_allclose(fit.fitted()[d.g != "a"], wanted.fitted(), atol=1e-5)


@pytest.mark.parametrize(("fitter", "terms"), [(gam, "s(x) + s(x, z, k = 12)"), (rglm.lm, "scale(x) + poly(x, 2) + z")])
def test_means_are_estimable_where_centred_columns_are_aliased(fitter, terms):
    fit = fitter(f"v ~ g + {terms}", data=(d := wavy()))
    wanted = fit.predict({"g": sorted(set(d.g)), "x": d.x.mean(), "z": d.z.mean()})
    assert_allclose(rglm.tidy(rglm.emmeans(fit, "g"))["estimate"], wanted)


def test_fits_with_estimated_shapes_are_compared_by_likelihood(deaths):
    small = gam("fatal ~ s(unemp, k = 5) + offset(log(pop))", nb(), deaths)
    large = small.update(". ~ . + s(beertax, k = 5)")
    assert_allclose(rglm.anova(small, large).iloc[1, :4], [327.60, 4337.5, 3.7895, 46.822], rtol=2e-3)
    assert rglm.lrtest(small, large).statistic == pytest.approx(46.822, abs=0.01)
    by_root = gam("fatal ~ s(unemp, k = 5)", nb(link="sqrt"), deaths)
    assert by_root.update(". ~ . + pop").theta > 2 * by_root.theta


def test_a_plot_of_dates_and_its_options():
    fit = gam("v ~ s(day)", data=wavy().assign(day=lambda d: pd.Timestamp("2020") + pd.to_timedelta(d.index, "D")))
    ax = fit.plot(residuals=True).axes[0]
    assert ax.format_xdata(ax.lines[0].get_xdata()[0]).startswith("2020")
    with pytest.raises(ArgumentError, match="select has no effect"):
        fit.plot(which=1, select="s(day)")
    plt.close("all")


def test_a_given_shape_is_no_parameter(deaths):
    formula = "fatal ~ s(unemp, k = 5) + offset(log(pop))"
    fit = gam(formula, nb(9), deaths)
    assert (fit.method, rglm.AIC(fit)) == ("REML", pytest.approx(4428.338, abs=0.01))
    assert gam(formula, rglm.negative_binomial(9), deaths).update(gamma=2).method == "UBRE"


@pytest.mark.parametrize("method", ["GCV.Cp", "REML", "ML"])
def test_eliminating_a_random_effect_changes_nothing(method, monkeypatch):
    d = wavy().assign(n=lambda d: d.index % 40)
    formula = "I(v > 0) ~ s(x, k = 5) + s(factor(n), bs = 're') + s(g, bs = 're')"
    wanted = gam(formula, binomial("probit"), d, method=method)
    monkeypatch.setattr("rglm.solver.smoothing.factored._FEWEST_COLUMNS", 0)
    fit = gam(formula, binomial("probit"), d, method=method)
    assert_allclose([fit.gcv_ubre, *fit.edf], [wanted.gcv_ubre, *wanted.edf], atol=1e-5)


def test_the_plot_and_k_check_take_rows_of_several_blocks():
    fit = gam("v ~ g + s(x, by = g)", data=pd.concat([wavy()] * 30), sp=[1] * 6)
    assert (len(fit.plot().axes), len(k_check(fit, 200, 10))) == (6, 6)
    plt.close("all")


@pytest.mark.parametrize(
    ("family", "power", "mgcv"),
    [
        (rglm.tweedie(1.5, 0), 1.5, [560.99467, 3.71468, 3.73483, -0.640364, 0.331722]),
        (rglm.tw, 1.507975, [560.98664, 3.70728, 3.01499, -0.640352, 0.301186]),
    ],
)
def test_a_tweedie_fit_has_the_true_likelihood(family, power, mgcv, root, tmp_path):
    d = pd.read_csv(root / "data" / "quine.csv").assign(x=np.arange(1, 147))
    rglm.save_model(gam("Days ~ s(x) + Eth", family, d, method="REML"), tmp_path / "fit")
    fit = rglm.load_model(tmp_path / "fit").update(data=d)
    assert dict(fit.family.recipe)["var_power"] == pytest.approx(power, abs=2e-4)
    found = [fit.gcv_ubre, 146 - fit.df_residual, fit.scale, *fit.summary().p_table.iloc[1, :2]]
    assert_allclose(found, mgcv, rtol=3e-4)


@pytest.mark.parametrize(("power", "dispersion"), [(1.1, 3), (1.5, 0.002), (1.9, 0.5), (1.5, 400)])
def test_the_tweedie_series_is_the_sum_over_every_count(power, dispersion):
    y, w, count = np.array([0, 0.3, 2, 17, 90]), np.array([1, 2, 0.5, 1, 3]), np.arange(1, 60_000)[:, None]
    rows = observe("y ~ 1", {"y": y}, family := rglm.tweedie(power, 0), w)
    at, y, each = saturated_likelihood(rows.counted, family, rows.totals, True), y[1:], dispersion / w[1:]
    amounts = stats.gamma.pdf(y, count * (2 - power) / (power - 1), scale=each * (power - 1) * y ** (power - 1))
    density = np.sum(stats.poisson.pmf(count, y ** (2 - power) / each / (2 - power)) * amounts, axis=0)
    below, here, above = (np.array(at(np.log(dispersion) + step)) for step in (-1e-2, 0, 1e-2))
    assert here[0] == pytest.approx(-2 * np.log(density).sum(), abs=1e-4)
    assert_allclose(here[1:], (above - below)[:2] / 2e-2, rtol=1e-2, atol=1e-3)


def test_means_take_a_random_effect_as_zero_unless_it_is_named(deaths):
    fit = gam("fatal ~ late + s(state, bs = 're') + offset(log(pop))", poisson, deaths, method="REML")
    means, new = fit.emmeans("late", offset=0), {"late": [False, True], "state": "al", "pop": 1}
    wanted = fit.predict(new, exclude="s(state)", se_fit=True)
    assert_allclose(means.summary()[["emmean", "SE", "df"]].T, [wanted.fit, wanted.se_fit, [fit.df_residual] * 2])
    assert "averaged" not in str(means)
    assert_allclose(fit.emmeans("late", at={"state": "al"}, offset=0).summary()["emmean"], fit.predict(new))


def test_the_aic_allows_for_an_uncertain_shape_as_mgcv_does(quine):
    fit = gam("Days ~ Lrn + s(g, bs = 're')", nb(), quine.assign(g=quine.Age + quine.Sex + quine.Eth))
    assert fit.logLik().df == pytest.approx(14.633, abs=0.005)  # 14.558 with the shape held still


def test_information_that_cannot_be_factored_is_an_error(monkeypatch):
    monkeypatch.setattr("rglm.solver.smoothing.solve.cholesky", lambda _: None)
    with pytest.raises(rglm.ConvergenceError, match="edge of their range"):
        gam("c ~ s(x)", poisson, wavy())


def test_a_negative_scale_is_estimated_unless_the_family_fixes_it(births):
    assert rglm.gam("bwt ~ s(lwt)", data=births, scale=-1).sig2 == rglm.gam("bwt ~ s(lwt)", data=births).sig2
    with pytest.raises(rglm.ArgumentError, match="use a quasi family"):
        rglm.gam("ftv ~ s(lwt)", rglm.poisson, births, scale=-1)
