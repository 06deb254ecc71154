"""Mixed models against lme4's figures, and against likelihoods worked out the long way."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, linalg, stats

import rglm
from rglm import ArgumentError, BoundaryWarning, DataError, FormulaError, LimitError, binomial, glmer, lmer, poisson

HERDS = "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)"
STRUCTURES = [
    "(1 | a)",
    "(x + z | a)",
    "(x || a)",
    "(x | a/c)",
    "(1 | a) + (z | b)",
    "(x | a) + (1 | a:c) + (1 | b) + (0 + z | c)",
]
quiet = pytest.mark.filterwarnings("ignore::rglm.RglmWarning")


@pytest.fixture
def sleep(root):
    return pd.read_csv(root / "data" / "sleepstudy.csv")


@pytest.fixture
def herds(root):
    return pd.read_csv(root / "data" / "cbpp.csv")


@pytest.fixture
def slopes(sleep):
    return lmer("Reaction ~ Days + (Days | Subject)", sleep)


def grouped(rows=240, groups=14, seed=0):
    rng = np.random.default_rng(seed)
    a, b, c = rng.integers(0, [[groups], [6], [3]], (3, rows))
    x, z, w = *rng.normal(size=(2, rows)), rng.uniform(0.5, 2, rows)
    eta = 0.3 * x + rng.normal(0, 0.7, groups)[a] + rng.normal(0, 0.5, 6)[b] + rng.normal(0, 0.4, groups)[a] * x
    eta += rng.normal(0, 0.4, (groups, 3))[a, c]
    responses = {
        "y": eta + rng.normal(size=rows),
        "k": rng.poisson(np.exp(eta)),
        "hit": rng.random(rows) < rglm.plogis(eta),
    }
    return pd.DataFrame({"a": a, "b": b, "c": c, "x": x, "z": z, "w": w, **responses})


def written_out(fit, frame):
    """Z times a root of the effects' covariance, as a dense matrix."""
    parts, model = [], fit._model
    for grouping, root in zip(model.design.groupings, model.effects.roots, strict=True):
        labels = frame[list(grouping.term.factors)].astype(str).agg(":".join, axis=1)
        columns = frame.assign(**{"(Intercept)": 1.0})[list(grouping.plan.names)].to_numpy() @ root
        parts += [columns * (labels == label).to_numpy()[:, None] for label in grouping.labels]
    return np.hstack(parts)


def test_lmer_prints_as_lme4_does(slopes):
    text = "\n".join(line.rstrip() for line in str(slopes.summary()).splitlines())
    for line in (
        "REML criterion at convergence: 1743.6",
        "-3.9536 -0.4634  0.0231  0.4634  5.1793",
        " Groups   Name        Variance Std.Dev. Corr\n Subject  (Intercept) 612.09   24.740\n",
        "          Days         35.07    5.922   0.07\n Residual             654.94   25.592\n",
        "(Intercept)  251.405      6.825  17.000  36.838  < 2e-16 ***",
        "     (Intr)\nDays -0.138",
    ):
        assert line in text
    assert slopes.coef()["Subject"].loc["308"].tolist() == pytest.approx([253.6637, 19.66626], rel=1e-5)
    assert slopes.ranef().condsd["Subject"].iloc[0].tolist() == pytest.approx([12.07086, 2.30484], rel=1e-4)
    assert slopes.r2().round(3).tolist() == [0.799, 0.279]
    assert slopes.icc().round(3).tolist() == [0.722, 0.521]
    assert slopes.tidy().term.tolist()[2:] == [
        "sd__(Intercept)",
        "sd__Days",
        "cor__(Intercept).Days",
        "sd__Observation",
    ]


def test_profile_intervals_are_lme4s(slopes, herds):
    lower = [14.381385, 3.801164, -0.4815008, 22.898267, 237.680696, 7.358653]
    upper = [37.715832, 8.753383, 0.6849863, 28.857997, 265.129515, 13.575919]
    assert_allclose(slopes.confint().T, [lower, upper], rtol=1e-4)
    limits = glmer(HERDS, herds, binomial).confint(["sd_(Intercept)|herd", "(Intercept)"], signames=False)
    assert_allclose(limits, [[0.34607, 1.09989], [-1.90119, -0.94777]], rtol=2e-4)
    assert slopes.confint(method="Wald").iloc[-1].tolist() == pytest.approx([7.437594, 13.49698], rel=1e-5)


def test_tests_of_terms_are_lmertests(slopes, herds):
    simpler = slopes.update(". ~ . - (Days | Subject) + (1 | Subject)")
    assert rglm.anova(slopes, simpler)["Chisq"].iloc[1] == pytest.approx(42.139, abs=1e-3)
    assert rglm.anova(slopes, simpler, refit=False)["Chisq"].iloc[1] == pytest.approx(42.837, abs=1e-3)
    assert slopes.ranova().loc["Days in (Days | Subject)", "LRT"] == pytest.approx(42.837, abs=1e-3)
    assert simpler.ranova()["LRT"].iloc[1] == pytest.approx(107.199, abs=1e-3)
    assert slopes.drop1().iloc[0, 2:5].tolist() == pytest.approx([1, 17, 45.853], abs=1e-3)
    assert glmer(HERDS, herds, binomial).drop1(test="Chisq")["LRT"].iloc[1] == pytest.approx(25.61, abs=5e-3)
    with pytest.warns(rglm.RglmWarning, match="refitted by maximum likelihood"):
        assert rglm.AIC(slopes, slopes.update(". ~ . - Days"))["AIC"].iloc[0] == pytest.approx(1763.939, abs=1e-3)


def test_a_split_plot_has_the_tests_of_the_classical_table():
    frame = rglm.expand_grid(sub=list("pqr"), plot=range(8))
    rng = np.random.default_rng(1)
    frame = frame.assign(
        whole=np.array(list("uv"))[frame["plot"] % 2], y=rng.normal(size=24) + 3 * rng.normal(size=8)[frame["plot"]]
    )
    fit, means = lmer("y ~ whole * sub + (1 | plot)", frame), frame.groupby(["plot", "whole"], as_index=False).y.mean()
    between, within = rglm.lm("y ~ whole", means).anova(), rglm.lm("y ~ factor(plot) + whole * sub", frame).anova()
    for kind in (1, 2, 3):
        assert_allclose(fit.anova(type=kind)["DenDF"], [6, 12, 12], rtol=1e-5)
        assert_allclose(
            fit.anova(type=kind)["F value"], [between["F value"].iloc[0], *within["F value"].iloc[1:3]], rtol=1e-5
        )
    assert_allclose(rglm.pairs(fit.emmeans("sub", by="whole")).summary()["df"], 12, rtol=1e-5)
    assert fit.wald_test("whole:sub", test="F").p_value == pytest.approx(within["Pr(>F)"].iloc[2], rel=1e-4)


@quiet
@pytest.mark.parametrize("random", STRUCTURES)
def test_lmer_is_generalised_least_squares_at_a_maximum(random):
    frame = grouped()
    fit = lmer(f"y ~ x + z + {random}", frame, weights="w")
    X, Z, y = fit.model_matrix().to_numpy(), written_out(fit, frame), frame.y.to_numpy()

    def criterion(Z, variance):
        V = Z @ Z.T + np.diag(variance / frame.w)
        information = X.T @ linalg.solve(V, X)
        residuals = y - X @ linalg.solve(information, X.T @ linalg.solve(V, y))
        logs = np.linalg.slogdet(V)[1] + np.linalg.slogdet(information)[1] + 237 * np.log(2 * np.pi)
        return logs + residuals @ linalg.solve(V, residuals), linalg.inv(information)

    best, covariance = criterion(Z, variance := fit.sigma() ** 2)
    assert -2 * fit.logLik() == pytest.approx(best, abs=1e-6)
    assert_allclose(fit.vcov(), covariance, rtol=1e-5)
    assert min(criterion(Z * scale, variance)[0] for scale in (0.999, 1.001)) > best
    # New rows pair groups that the fit never saw together.
    new = frame[:30].assign(b=frame.b[30:60].to_numpy(), x=frame.z[:30])
    both, rows = np.hstack([X, Z]), np.hstack([fit.model_matrix(new), written_out(fit, new)])
    curvature = both.T * frame.w.to_numpy() @ both / variance + np.diag(np.arange(both.shape[1]) >= 3)
    predicted = fit.predict(new, se_fit=True)
    assert_allclose(predicted.fit, rows @ linalg.solve(curvature, both.T @ (frame.w * y) / variance), atol=1e-6)
    assert_allclose(predicted.se_fit**2, np.diag(rows @ linalg.solve(curvature, rows.T)), rtol=1e-5)


@quiet
@pytest.mark.parametrize("random", STRUCTURES)
@pytest.mark.parametrize(("response", "family"), [("k", poisson()), ("hit", binomial("cloglog"))])
@np.errstate(all="ignore")
def test_the_gradient_of_laplaces_approximation_is_exact(random, response, family):
    fit = glmer(f"{response} ~ x + {random}", grouped(), family)._model
    criterion, best, _ = fit.problem(fit.observations.counted, fit.design.layout).best()
    away = best.beta + criterion.space.packed([np.eye(width) for width in criterion.space.widths], [0.5, -0.5])
    direction = np.random.default_rng(0).normal(size=len(away))
    above, below = (criterion.at(away + side * 1e-4 * direction).objective for side in (1, -1))
    assert -2 * criterion.at(away).score @ direction == pytest.approx((above - below) / 2e-4, rel=1e-5, abs=1e-6)


def test_glmer_has_lme4s_estimates_and_errors(herds):
    fit = glmer(HERDS, herds, binomial)
    assert_allclose(
        fit.summary().coef.iloc[:, :2].T,
        [[-1.3985, -0.9923, -1.1287, -1.5803], [0.2325, 0.3066, 0.3266, 0.4274]],
        atol=1e-4,
    )
    assert (fit.logLik(), fit.VarCorr().sdcor.item()) == pytest.approx((-92.0263, 0.6423), abs=1e-4)
    assert "(Intr) fct()2 fct()3\nfactr(prd)2 -0.364" in str(fit.summary())


def test_quadrature_gives_the_integral(herds):
    fit = glmer(HERDS, herds, binomial, nAGQ=25)
    eta, size = fit.predict(re_form="~0"), fit.VarCorr().sdcor.item()

    def chance(u, rows):
        return stats.binom.pmf(
            rows.incidence, rows["size"], rglm.plogis(eta[rows.index] + size * u)
        ).prod() * stats.norm.pdf(u)

    total = sum(np.log(integrate.quad(chance, -6, 6, (rows,), epsabs=0)[0]) for _, rows in herds.groupby("herd"))
    assert fit.logLik() == pytest.approx(total, abs=1e-6)
    assert size == pytest.approx(0.6475, abs=1e-4)


def test_a_shape_or_a_dispersion_is_estimated_with_the_rest(sleep):
    frame = grouped(600, 30)
    fit = rglm.glmer_nb("k ~ x + (1 | a)", frame)
    held = [glmer("k ~ x + (1 | a)", frame, rglm.negative_binomial(fit.theta * s)).logLik() for s in (0.99, 1, 1.01)]
    assert held[0] < held[1] > held[2]
    assert fit.logLik() == pytest.approx(held[1], abs=1e-6)
    with pytest.warns(BoundaryWarning, match="Poisson limit"):
        assert rglm.glmer_nb("I(hit + 3 * (a %% 2)) ~ x + (1 | a)", frame).theta == np.inf
    # With so little spread, a Gamma response is nearly lognormal.
    amounts, logs = (
        glmer("Reaction ~ Days + (1 | Subject)", sleep, rglm.Gamma("log")),
        lmer("log(Reaction) ~ Days + (1 | Subject)", sleep, False),
    )
    assert_allclose(amounts.VarCorr().sdcor, logs.VarCorr().sdcor, rtol=0.02)
    assert_allclose(amounts.vcov(), logs.vcov(), rtol=0.04)


@pytest.mark.parametrize(
    "fitter", [lambda d: lmer("y ~ x + (x | a)", d, False), lambda d: glmer("k ~ x + (x | a)", d, poisson)]
)
def test_units_and_origins_do_not_matter(fitter):
    frame = grouped()
    plain, moved = fitter(frame), fitter(frame.assign(x=1.7e9 + 1e5 * frame.x))
    assert moved.logLik() == pytest.approx(plain.logLik(), abs=1e-6)
    assert_allclose(moved.fitted(), plain.fitted(), rtol=1e-4, atol=1e-5)
    assert moved.summary().coef.iloc[1, -1] == pytest.approx(plain.summary().coef.iloc[1, -1], rel=1e-3)


def test_a_boundary_is_met_exactly():
    frame = grouped()
    with pytest.warns(BoundaryWarning, match=r"singular: \(1 \| a\)"):
        fit = lmer("y ~ 1 + (1 | a)", frame.assign(y=frame.y - frame.groupby("a").y.transform("mean")))
    assert (fit.VarCorr().vcov[0], fit.isSingular(), fit.confint(".sig01").iloc[0, 0]) == (0, True, 0)
    assert not fit.ranef()["a"].any(axis=None)
    noise = rglm.lm("z ~ x * factor(a)", frame).residuals()
    with pytest.warns(BoundaryWarning, match="singular"):
        assert lmer("y ~ x + (x | a)", frame.assign(y=frame.a * (1 - frame.x) + noise)).VarCorr().sdcor[2] == -1
    with pytest.warns(BoundaryWarning, match="cannot tell apart"):
        lmer("y ~ x + (I(a > 6) | a)", frame)


def test_separated_fixed_effects_give_the_limit():
    frame = grouped()
    frame["hit"] &= frame.c < 2
    with pytest.warns(rglm.SeparationWarning, match=r"factor\(c\)2"):
        fit = glmer("hit ~ factor(c) + (1 | a)", frame, binomial)
    rest = glmer("hit ~ factor(c) + (1 | a)", frame[frame.c < 2], binomial)
    assert_allclose(fit.fixef(), [*rest.fixef(), -np.inf], atol=1e-5)
    assert fit.logLik() == pytest.approx(rest.logLik())


def test_rows_of_weight_zero_and_their_groups_are_absent():
    frame = grouped()
    zeroed, dropped = (
        lmer("y ~ x + (1 | a)", frame, weights="w * (a > 1)"),
        lmer("y ~ x + (1 | a)", frame[frame.a > 1], weights="w"),
    )
    assert str(zeroed.summary()).partition("REML criterion")[2] == str(dropped.summary()).partition("REML criterion")[2]


def test_predictions_for_groups_old_and_new(slopes):
    new = pd.DataFrame({"Days": 3, "Subject": [308, 1, None]})
    predicted = slopes.predict(new, allow_new_levels=True, se_fit=True)
    assert_allclose(
        [predicted.fit, predicted.se_fit], [[312.6624, 282.807, np.nan], [8.11648, 7.7054, np.nan]], rtol=1e-5
    )
    assert slopes.predict({"Days": 3}, re_form="~0").item() == pytest.approx(282.807)
    assert slopes.predict(new, new_levels="nan").isna().tolist() == [False, True, True]
    limits = slopes.predict(new, allow_new_levels=True, interval="prediction")
    between = np.array([1, 9, 6, 1]) @ slopes.VarCorr().vcov
    assert (limits.upr - limits.fit)[1] == pytest.approx(1.959964 * np.sqrt(7.7054**2 + between), rel=1e-5)
    with pytest.raises(DataError, match=r"'1' of 'Subject'.*allow_new_levels"):
        slopes.predict(new)
    crossed = lmer("y ~ x + (x | a) + (1 | b)", frame := grouped())
    share = crossed.predict(frame[["x", "b"]], re_form="~ (1 | b)") - crossed.predict(re_form="NA")
    assert_allclose(share, crossed.ranef()["b"].iloc[frame.b, 0])


def test_effects_follow_each_groups_own_slope(sleep):
    fit = lmer("Reaction ~ Days + (Days | Subject)", sleep)
    assert_allclose(fit.avg_slopes(by="Subject").estimate, fit.coef()["Subject"].Days, rtol=1e-6)
    assert_allclose(fit.avg_slopes(by="Subject", re_form="~0").estimate, fit.fixef().Days)


def test_simulation_draws_new_effects_unless_told_to_keep_them(slopes):
    between = slopes.VarCorr().vcov
    assert slopes.simulate(400, seed=1)[::10].var(axis=1).mean() == pytest.approx(between[0] + between[3], rel=0.06)
    assert slopes.simulate(400, seed=1, use_u=True).var(axis=1).mean() == pytest.approx(between[3], rel=0.03)


@pytest.mark.parametrize(
    "fitter", [lambda d: lmer("y ~ x + (x | a) + (1 | a:c)", d), lambda d: glmer("k ~ x + (1 | a)", d, poisson)]
)
def test_dask_gives_the_same_fit(fitter):
    frame = grouped().sort_values("a", ignore_index=True)
    mine, theirs = fitter(dd.from_pandas(frame, npartitions=3)), fitter(frame)
    assert_allclose(mine.summary().coef, theirs.summary().coef, rtol=1e-5)
    assert_allclose(mine.fitted().compute(), theirs.fitted(), rtol=1e-6, atol=1e-7)
    with pytest.raises(ArgumentError, match=r"'b' is crossed.*Dask"):
        mine.update(". ~ x + (1 | a) + (1 | b)")


def test_a_saved_model_keeps_no_sums_of_small_groups(tmp_path):
    frame = grouped(120, 40)
    rglm.save_model(fit := lmer("y ~ x + (1 | a)", frame), tmp_path / "m.rglm")
    loaded = rglm.load_model(tmp_path / "m.rglm")
    assert_allclose(loaded.predict(frame), fit.fitted())
    assert_allclose(*(each.predict(frame, se_fit=True, re_form="~0").se_fit for each in (loaded, fit)))
    with pytest.raises(ArgumentError, match="give away rows"):
        loaded.predict(frame, se_fit=True)


def test_simulated_residuals_are_uniform_even_with_a_group_for_each_row():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"row": range(3000), "k": rng.poisson(np.exp(rng.normal(1.5, 0.8, 3000)))})
    assert glmer("k ~ (1 | row)", frame, poisson).testUniformity().statistic < 0.035


@quiet
def test_type_three_with_an_empty_cell_is_type_two_of_equal_cells():
    frame = grouped(2000).groupby(["b", "c"]).head(20).query("b + c > 0")
    fit = lmer("y ~ factor(b) * factor(c) + (1 | a)", frame)
    assert_allclose(fit.anova()["F value"], fit.anova(type=2)["F value"], rtol=1e-8)


def test_the_caterpillar_plot_orders_the_groups(slopes):
    intercepts, days = slopes.plot_ranef().axes
    assert [label.get_text() for label in intercepts.get_yticklabels()][::17] == ["309", "337"]
    assert days.get_title() == "Days"


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda d: lmer("y ~ x", d), ArgumentError, r"\(1 \| g\).*lm"),
        (lambda d: rglm.glm("k ~ x + (1 | a)", poisson, d), FormulaError, "lmer.*glmer"),
        (lambda d: lmer("y ~ x | a", d), FormulaError, "feols"),
        (lambda d: lmer("y ~ x * (1 | a)", d), FormulaError, "crossed"),
        (lambda d: lmer("y ~ (1 | a + b)", d), FormulaError, "does not name groups"),
        (lambda d: lmer("y ~ (1 | a)", d[d.a == 3]), DataError, "'a' has only one level"),
        (lambda d: lmer("y ~ (1 | x)", d), DataError, "240 groups of 'x'.*240 rows"),
        (lambda d: lmer("y ~ (x + I(2 * x) | a)", d), DataError, r"'I\(2 \* x\)'"),
        (lambda d: lmer("I(a^2) ~ x + (1 | a)", d), DataError, "no residual variance"),
        (lambda d: glmer("I(a > 5) ~ x + (1 | a)", d, binomial), DataError, "Separation.*'a'"),
        (lambda d: glmer("I(x > 0) ~ x + (1 | a)", d, binomial), DataError, "Separation"),
        (lambda d: glmer("k ~ (1 | a)", d, rglm.quasipoisson), ArgumentError, "glmer_nb"),
        (lambda d: lmer("y ~ (1 | a)", d.assign(a=2.0**60 + 500 * d.a)), DataError, "every digit"),
        (lambda d: lmer("y ~ x + (1 | a)", d).predict({"x": 1}), DataError, "'a'.*re_form"),
        (lambda d: glmer("k ~ (x | a)", d, poisson, nAGQ=5), ArgumentError, "single random effect"),
        (
            lambda d: lmer("y ~ (1 | a) + (1 | b)", grouped(30_000, 6000).eval("b = a * 7919 % 5501 + c")),
            LimitError,
            "5,000",
        ),
    ],
)
def test_what_cannot_be_fitted_is_refused_by_name(call, error, words):
    with pytest.raises(error, match=words):
        call(grouped())


def test_predictions_can_leave_out_the_random_effects(slopes, sleep):
    typical = slopes.predict(re_form="~0")
    assert_allclose(rglm.predictions(slopes, re_form="~0").estimate, typical)
    by_subject = rglm.predictions(slopes, by="Subject", re_form="~0").estimate
    assert_allclose(by_subject, typical.groupby(sleep.Subject).mean())


@quiet
@pytest.mark.parametrize("dense_share", [0, 1], ids=["dense runs", "sparse runs"])
@pytest.mark.parametrize("formula", ["y ~ x + (x | a) + (1 | a:c) + (z | b)", "k ~ x + (1 | a) + (1 | b)"])
def test_large_crossed_factors_take_a_route_with_the_same_answer(formula, dense_share, monkeypatch):
    def fitted():
        return lmer(formula, grouped()) if formula[0] == "y" else glmer(formula, grouped(), poisson)

    wanted = fitted()
    for name, value in {"_SMALL": 0, "_DENSE_SHARE": dense_share, "_RUN_ENTRIES": 60}.items():
        monkeypatch.setattr(f"rglm.solver.mixed.border.{name}", value)
    fit = fitted()
    assert_allclose(float(rglm.logLik(fit)), float(rglm.logLik(wanted)), rtol=1e-9)
    assert_allclose(rglm.vcov(fit), rglm.vcov(wanted), rtol=1e-4)


def test_f_tests_of_terms_have_satterthwaite_s_degrees_of_freedom(slopes):
    row = rglm.Anova(slopes, test_statistic="F").loc["Days"]
    assert_allclose(row[["F", "Df.res", "Pr(>F)"]], [45.85296, 17, 3.2638e-06], rtol=1e-4)


def test_modelsummary_has_each_model_s_own_rows(slopes, sleep):
    text = str(rglm.modelsummary([slopes, rglm.gam("Reaction ~ s(Days, k=5)", data=sleep)]))
    lines = {" ".join(line.split()) for line in text.splitlines()}
    assert lines >= {"SD (Days Subject) 5.922", "Num.Groups: Subject 18", "R2 Cond. 0.799", "edf: s(Days) 1.00"}


@quiet
def test_an_additive_and_a_mixed_model_are_compared_by_likelihood_in_either_order(sleep):
    smooth, mixed = rglm.gam("Reaction ~ s(Days, k = 4)", data=sleep), lmer("Reaction ~ Days + (Days | Subject)", sleep)
    rise = 2 * (mixed.update(REML=False).logLik() - smooth.logLik())
    for table in (rglm.anova(smooth, mixed), rglm.anova(mixed, smooth)):
        assert table["Chisq"].iloc[1] == pytest.approx(rise)


def test_tidy_refuses_effects_on_a_table_of_terms(sleep):
    with pytest.raises(ArgumentError, match="effects has no effect"):
        rglm.tidy(rglm.aov("Reaction ~ factor(Days)", sleep), effects="fixed")
