"""Tables by term, as in gtsummary, and the forest plot that shares their rows."""

import pickle
import sys

import dask.dataframe as dd
import docx
import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import ArgumentError, binomial, glm, lm, poisson
from rglm.models.univariable import tbl_uvregression
from rglm.report.tables import numbers
from rglm.report.tables.by_term import tbl_merge, tbl_regression

LIMITS = ["estimate", "conf.low", "conf.high"]
AWKWARD = r"<b>a|b_c$\frac$% & [1]--2"
pytestmark = pytest.mark.filterwarnings("ignore::rglm.SeparationWarning", "ignore::rglm.BoundaryWarning")


def rows(table):
    return [" ".join(line.split()) for line in str(table).splitlines()]


def labels(table):
    return table.to_frame().label.tolist()


def test_the_plain_table(logit):
    table = tbl_regression(logit, exponentiate=True, label={"race": "Race", "lwt": "Weight"}, caption="Births")
    assert str(table).splitlines() == [
        "Births",
        "Characteristic     OR       95% CI   p-value",
        "--------------------------------------------",
        "Weight           0.99   0.97, 1.00     0.036",
        "Race",
        "  1                 —            —",
        "  2              3.63   1.34, 10.1     0.012",
        "  3              2.64   1.19, 6.06     0.019",
        "smoke            2.89   1.39, 6.20     0.005",
        "--------------------------------------------",
        "N = 189.",
        "Profile-likelihood intervals and Wald p-values.",
        "CI = Confidence Interval, OR = Odds Ratio",
    ]


def test_numbers_are_rounded_as_journals_round_them():
    ratios = [0.004, 0.123, 0.9, 0.996, 1.1234, 9.996, 12.345, 1234.5, 0, np.inf]
    assert [numbers.ratio(value, 2) for value in ratios] == [
        *("<0.01", "0.12", "0.90", "1.00", "1.12", "10.0", "12.3", "1,234", "0", "Inf")
    ]
    assert [numbers.figures(value, 2) for value in (-0.001, -0.456, 1.26, 12.6)] == ["0.00", "-0.46", "1.3", "13"]
    p_values = [0.95, 0.5, 0.197, 0.12, 0.0999, 0.06, 0.001, 0.00099]
    assert list(map(numbers.p_value, p_values)) == [">0.9", "0.5", "0.2", "0.12", "0.10", "0.060", "0.001", "<0.001"]
    assert numbers.estimate_with_limits([1.0003, 1.0001, 1.0004], True) == ["1.0003", "1.0001", "1.0004"]


@pytest.mark.parametrize(
    ("terms", "shown"),
    [
        ("relevel(f, 'mid')", ["f", "mid", "lo", "hi"]),
        ("x * b", ["X", "b", "FALSE", "TRUE", "X × b", "X × TRUE"]),  # noqa: RUF001
        ("x:z", ["X × z"]),  # noqa: RUF001
        ("ns(x, 2)", ["X, spline", "basis 1", "basis 2"]),
        ("poly(x, 2)", ["X, polynomial", "degree 1", "degree 2"]),
        ("log(x) + I(x^2)", ["log(X)", "X^2"]),
        ("x + cut(x, c(0, 5, 9))", ["X", "cut(X, c(0, 5, 9))", "(0,5]", "(5,9]"]),
        ("ordered(k)", ["k", "linear trend", "quadratic trend"]),
        ("C(f, sum)", ["f", "lo vs. average", "mid vs. average"]),
        ("C(f, helmert)", ["f", "Helmert contrast 1", "Helmert contrast 2"]),
        ("0 + f", ["f", "lo", "mid", "hi"]),
    ],
)
def test_terms_read_well(terms, shown, frame):
    assert labels(tbl_regression(lm(f"size ~ {terms}", frame), label={"x": "X"} if "x" in terms else None)) == shown


def test_each_level_has_its_own_estimate_whichever_is_the_reference(frame):
    table = tbl_regression(lm("size ~ C(f, contr.treatment(3, base = 2))", frame)).to_frame().set_index("label")
    means = frame.groupby("f", observed=True)["size"].mean()
    assert table.reference_row.tolist() == [False, False, True, False]
    assert_allclose(table.estimate[["lo", "hi"]], means[["lo", "hi"]] - means["mid"])


@pytest.mark.parametrize(
    ("make", "options", "words"),
    [
        (lambda d: glm("count ~ x + g", poisson, d, weights="k - 1"), {}, "Profile-likelihood intervals and Wald"),
        (lambda d: glm("y ~ x + g", binomial, d), {"vcov": "HC3"}, "with robust (HC3) standard errors"),
        (lambda d: glm("y ~ x + g", binomial, d), {"vcov": "~ f"}, "clustered by f"),
        (lambda d: glm("y ~ x + g", binomial, d), {"vcov": rglm.vcovHC}, "from vcovHC"),
        (lambda d: glm("y ~ x + g", binomial, d), {"conf_method": "wald", "conf_level": 0.9}, "90% CI"),
        (lambda d: glm("y ~ x + g", binomial, d, method="firth"), {}, "penalised"),
        (lambda d: glm("I(y * (g != 'c')) ~ x + g", binomial, d), {}, "no finite estimate exists for g (c)"),
        (lambda d: glm("I(count * (g != 'c')) ~ g", poisson("identity"), d), {"conf_method": "wald"}, "on a boundary"),
        (lambda d: rglm.glm_nb("k ~ x", d), {}, "Poisson limit"),
        (lambda d: lm("size ~ x + I(2 * x)", d), {}, "aliased with other terms: 2 * x"),
        (lambda d: lm("size ~ x", d.assign(x=d.x.where(d.index > 2))), {}, "N = 117, after leaving out 3 rows"),
        (lambda d: glm("y ~ x + g", binomial, dd.from_pandas(d, 2)), {"conf_method": "wald"}, "N = 120."),
    ],
)
def test_the_numbers_are_those_of_tidy_and_the_notes_explain_them(make, options, words, frame):
    fit = make(frame)
    table, expected = tbl_regression(fit, intercept=True, **options), fit.tidy(True, **options).set_index("term")
    assert_allclose(table.to_frame().dropna(subset="term").set_index("term")[expected.columns], expected)
    assert words in str(table)


def test_a_separated_level_shows_its_one_limit(frame):
    fit = glm("I(y * (g != 'c')) ~ g", binomial, frame)
    assert f"c 0 0, {np.exp(fit.confint('gc').iloc[0, 1]):.2f}" in rows(tbl_regression(fit, True))


def test_global_p_tests_whole_terms(logit):
    table = tbl_regression(logit, True, global_p=True)
    assert_allclose(table.to_frame()["global.p"].dropna(), logit.drop1(test="LRT").iloc[1:, -1])
    assert {"race 0.009", "2 3.63 1.34, 10.1"} <= set(rows(table))
    robust = tbl_regression(logit, include="race", global_p=True, vcov="HC0").to_frame()
    assert robust["global.p"][0] == pytest.approx(logit.wald_test("factor(race)", vcov="HC0").p_value)


def test_a_saved_model_says_that_its_intervals_are_walds(logit, tmp_path):
    rglm.save_model(logit, tmp_path / "fit.rglm")
    table = tbl_regression(rglm.load_model(tmp_path / "fit.rglm"), global_p=True)
    assert "Wald intervals and type III Wald tests" in str(table)
    assert_allclose(table.to_frame()["conf.low"].dropna(), logit.confint_default().iloc[1:, 0])


def test_terms_are_chosen_and_formatted(frame):
    fit = lm("size ~ log(x) * g + z", frame)
    assert labels(tbl_regression(fit, include=["z", "x"])) == ["log(x)", "z"]
    assert labels(tbl_regression(fit, exclude=["g", "log( x )"], label={"g:x": "Both"}))[:2] == ["z", "Both"]
    table = tbl_regression(fit, include="z", estimate_fun="{:.4f}".format, pvalue_fun="p={:.2f}".format)
    assert "z {estimate:.4f} {low:.4f}, {high:.4f} p={p:.2f}".format(
        **dict(zip(["estimate", "low", "high", "p"], table.to_frame()[[*LIMITS, "p.value"]].iloc[0], strict=True))
    ) in rows(table)


def test_crude_models_keep_the_offset_and_their_own_rows(frame):
    data, limit = frame.assign(x=frame.x.where(frame.index > 4)), 8  # noqa: F841  (the formula finds it)
    options = {"subset": "count < limit", "contrasts": {"f": "contr.SAS"}}
    table = tbl_uvregression("count ~ x * f + offset(log(k))", poisson, data, **options)
    found = table.to_frame().dropna(subset="term")
    for term, terms in {"x": "x", "f": "f", "x:f": "x * f"}.items():
        fit = glm(
            f"count ~ {terms} + offset(log(k))",
            poisson,
            data,
            **options | {"contrasts": {}} if term == "x" else options,
        )
        own = found[found.variable == term]
        assert_allclose(own[LIMITS], fit.tidy(True).set_index("term").loc[own.term, LIMITS])
        assert set(own.N) == {fit.nobs()}
    assert "not all fitted to the same rows" in str(table)


def test_crude_models_by_other_fitters(frame):
    data = frame[["y", "x", "z"]]
    assert tbl_uvregression("y ~ .", data=data, method=lm).to_frame().estimate[1] == lm("y ~ z", data).coef()["z"]
    assert "penalised" in str(tbl_uvregression("y ~ x", binomial, data, method="firth"))


def test_merged_rows_match_by_variable_and_level(births, logit):
    crude = tbl_uvregression("low ~ relevel(factor(race), '2') + ui", binomial, births, exponentiate=True)
    adjusted = tbl_regression(logit, True, label={"race": "Race"}, vcov="HC0", include=["race", "smoke"])
    shown = rows(table := tbl_merge([crude, adjusted], ["Crude", "Adjusted"]))
    assert shown[4:10] == [
        "Race 189",
        "2 — — 3.63 1.35, 9.75 0.010",
        "1 0.43 0.17, 1.08 0.068 — —",
        "3 0.81 0.32, 2.07 0.7 2.64 1.21, 5.75 0.014",
        "ui 189 2.58 1.13, 5.88 0.023",
        "smoke 2.89 1.40, 5.93 0.004",
    ]
    assert "Adjusted: Wald intervals and p-values, with robust (HC0) standard errors." in shown
    assert "same rows" not in str(table)
    assert table.to_frame().table.unique().tolist() == ["Crude", "Adjusted"]


@pytest.mark.parametrize(
    ("other", "differs"),
    [
        (lambda d: lm("count ~ z", d, subset="row >= 60"), True),
        (lambda d: lm("size ~ z", d.tail(60).reset_index(drop=True)), True),
        (lambda d: lm("count ~ z", d, weights="1 * (row >= 60)"), True),
        (lambda d: lm("size ~ z", d, weights="k * (row < 60)"), False),
        (lambda d: lm("size ~ z", d.head(60).iloc[::-1]), False),
    ],
)
def test_as_many_rows_need_not_be_the_same_rows(other, differs, frame):
    data = frame.assign(row=frame.index)
    table = tbl_merge([tbl_regression(lm("size ~ x", data, subset="row < 60")), tbl_regression(other(data))])
    assert ("not all fitted to the same rows" in str(table)) == differs


def test_text_stays_text_in_every_format(frame, tmp_path):
    fit = lm("size ~ g", frame.assign(g=frame.g.replace("c", f"z{AWKWARD}\x01")))
    parts = {AWKWARD: tbl_regression(fit, label={"g": AWKWARD}, vcov="HC0"), "+ b": tbl_regression(fit)}
    table = tbl_merge(parts, caption=AWKWARD)
    for ending in ("docx", "html", "tex", "md", "txt"):
        table.save(tmp_path / f"table.{ending}")
    written = {
        "html": r"&lt;b&gt;a|b_c<span>$</span>\frac<span>$</span>% &amp; [1]--2",
        "tex": r"\textless{}b\textgreater{}a\textbar{}b\_c\$\textbackslash{}frac\$\% \& {[}1{]}-{}-2",
        "md": r"&lt;b&gt;a\|b\_c\$\\frac\$% &amp; \[1\]-\-2",
        "txt": AWKWARD,
    }
    for ending, escaped in written.items():  # the caption, a spanner, a heading, a level and a note
        text = (tmp_path / f"table.{ending}").read_text("utf-8")
        assert text.count(escaped) == (7 if ending == "md" else 5), ending
    assert "\n\\+ b: " in table.to_markdown()
    assert "Characteristic & Beta & 95\\% CI" in table.to_latex()
    assert table.to_html() == table._repr_html_()
    document = docx.Document(tmp_path / "table.docx")
    first = [row.cells[0] for row in document.tables[0].rows]
    assert [cell.text.strip() for cell in first[1:-1]] == ["Characteristic", AWKWARD, "a", "B", f"z{AWKWARD}"]
    assert first[3].paragraphs[0].paragraph_format.left_indent > 0
    assert AWKWARD in document.paragraphs[0].text
    assert f"{AWKWARD}: " in first[-1].text


def test_text_needs_no_extra_and_a_table_holds_no_data(frame, monkeypatch):
    monkeypatch.setitem(sys.modules, "great_tables", None)
    monkeypatch.setitem(sys.modules, "maketables", None)
    table = tbl_regression(lm("size ~ x", frame))
    assert table._repr_html_() is None
    assert "| x " in table.to_markdown()
    assert frame.x.to_numpy()[:1].tobytes() not in pickle.dumps(table)
    with pytest.raises(rglm.MissingExtraError, match="tables"):
        table.to_latex()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda fit: tbl_regression(fit, label={"rac": "Race"}), "Did you mean 'race'"),
        (lambda fit: tbl_regression(fit, label={"race": 1}), "label must map"),
        (lambda fit: tbl_regression(fit, include="age"), "include names 'age'"),
        (lambda fit: tbl_regression(fit, include="lwt", exclude="lwt"), "No terms are left"),
        (lambda fit: tbl_regression(fit, vcov="HC3", conf_method="profile"), "vcov has no effect"),
        (lambda fit: tbl_regression(fit, conf_level=95), "conf_level must lie"),
        (lambda fit: tbl_regression(fit).save("table.pdf"), "End the name in"),
        (lambda fit: tbl_merge([tbl_regression(fit)] * 2, ["a", "a"]), "2 different headings"),
        (lambda fit: tbl_merge([fit]), "tables from tbl_regression"),
        (lambda fit: tbl_uvregression("low ~ lwt", binomial, fit.model, vcov=fit.vcov()), "One matrix"),
        (lambda fit: tbl_uvregression("low ~ lwt", binomial, fit.model, wieghts=1), "weights"),
        (lambda fit: fit.plot_coefficients(exclude=["lwt", "race", "smoke"]), "No terms are left"),
    ],
)
def test_mistakes_are_named(call, words, logit):
    with pytest.raises(ArgumentError, match=words):
        call(logit)


def ticks(ax):
    return [text.get_text().strip() for text in ax.get_yticklabels()]


def test_the_forest_plot_has_the_tables_rows_and_numbers(births):
    fit = glm("low ~ ns(age, 2) + factor(race) + smoke", binomial, births)
    options = {"label": {"race": "Race"}, "vcov": "HC3"}
    ax, table = fit.plot_coefficients(**options), tbl_regression(fit, True, exclude="age", **options).to_frame()
    assert ticks(ax) == table.label.tolist()
    assert_allclose(ax.lines[1].get_xydata(), table.estimate.dropna().reset_index().iloc[:, ::-1])
    assert ax.lines[2].get_xydata().tolist() == [[1, 1]]
    assert ticks(ax.child_axes[0])[:3] == ["", "Reference", "{:.2f} ({:.2f}, {:.2f})".format(*table[LIMITS].iloc[2])]
    assert "Also in the model: age, spline" in ax.texts[0].get_text()
    assert ticks(fit.plot_coefficients(include="age")) == ticks(fit.update(". ~ ns(age, 2)").plot_coefficients())
    plt.close("all")


def test_the_forest_plot_runs_an_endless_interval_off_the_axis(frame):
    ax = glm("I(y * (g != 'c')) ~ g", binomial, frame).plot_coefficients(conf_method="profile")
    assert ax.lines[3].get_xydata().tolist() == [[ax.get_xlim()[0], 3]]
    assert ticks(ax.child_axes[0])[3].startswith("No finite estimate (0, ")
    plt.close("all")


def test_global_p_says_what_it_tests_under_an_interaction(logit):
    fit = logit.update(". ~ smoke * factor(race)")
    assert "smoke is 0, factor(race) is '1'" in " ".join(str(tbl_regression(fit, global_p=True)).split())
    assert "baselines" not in str(tbl_regression(fit, include="smoke:factor(race)", global_p=True))


def test_odds_are_not_passed_off_as_odds_ratios(logit):
    fit = logit.update(". ~ 0 + factor(race) + smoke")
    texts = (
        tbl_regression(fit, True),
        rglm.modelsummary(fit, exponentiate=True),
        rglm.plot_coefficients(fit).texts[-1].get_text(),
    )
    assert all("3 are not odds ratios" in " ".join(str(text).replace(")", "").split()) for text in texts)
    assert "no intercept" not in str(tbl_regression(fit, True, include="smoke"))
    plt.close("all")
