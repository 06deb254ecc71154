"""Models side by side. The cells that are written out here are those of R's modelsummary 2.6."""

import docx
import pytest

import rglm
from rglm import ArgumentError, binomial, glm, lm, regression_table
from rglm.report.tables.by_model import modelsummary


def rows(table):
    return [" ".join(line.split()) for line in str(table).splitlines() if not line.startswith("--")]


@pytest.fixture
def fits(births):
    return [glm("low ~ lwt + factor(race) * smoke", binomial, births), lm("bwt ~ lwt + ui", births)]


def test_the_default_table_is_rs(fits, births):
    table = modelsummary([*fits, glm("ftv ~ age", rglm.quasipoisson, births)], stars=True, coef_omit=r"\)3|^smoke")
    assert rows(table) == [
        "(1) (2) (3)",
        *("(Intercept) -0.616 2572.724*** -1.413***", "(1.001) (227.673) (0.422)"),
        *("lwt -0.012+ 3.476*", "(0.006) (1.677)"),
        *("factor(race)2 1.630*", "(0.764)"),
        *("factor(race)2 \N{MULTIPLICATION SIGN} smoke -0.432", "(1.053)"),
        *("ui -535.687***", "(143.991)", "age 0.049**", "(0.017)"),
        *("Num.Obs. 189 189 189", "R2 0.101", "R2 Adj. 0.092", "AIC 226.6 3014.9", "BIC 249.3 3027.9"),
        *("Log.Lik. -106.306 -1503.460", "F 2.730 10.490 8.835", "RMSE 0.44 689.44 1.03"),
        "+ p < 0.1, * p < 0.05, ** p < 0.01, *** p < 0.001",
    ]


def test_other_errors_statistics_and_scales_are_rs(fits):
    table = modelsummary(
        dict(zip("AB", fits, strict=True)),
        vcov=["HC3", "~ age"],
        exponentiate=[True, False],
        statistic=["std.error", "conf.int", "p.value", "statistic"],
        coef_map={"(Intercept)": "Constant"},
        gof_omit="IC|Log|R|F",
        notes="Ours.",
    )
    assert rows(table) == [
        *("A B", "Constant 0.540 2572.724", "(0.578) (250.644)", "[0.066, 4.393] [2078.254, 3067.194]"),
        *("(0.565) (<0.001)", "(-0.576) (10.264)", "Num.Obs. 189 189", "Std.Errors HC3 by: age"),
        "A: Odds ratios, with standard errors by the delta method.",
        *("A: 95% Wald intervals.", "B: 95% Student's t intervals.", "Ours."),
    ]


def test_templates_and_profile_intervals_are_rs(fits):
    table = modelsummary(fits[0], estimate="{estimate} [{conf.low}, {conf.high}]{stars}", statistic=None)
    assert "lwt -0.012 [-0.026, -0.001]+" in rows(table)
    table = modelsummary(fits, fmt=2, statistic="conf.int", conf_level=0.9, coef_map=["ui", "lwt"])
    assert rows(table)[1:5] == ["ui -535.69", "[-773.72, -297.66]", "lwt -0.01 3.48", "[-0.02, -0.00] [0.70, 6.25]"]
    table = modelsummary(fits[0], statistic="p = {p.value}", stars={"**": 0.05, "*": 0.1}, coef_rename={"smoke": "S"})
    assert {"S 1.611**", "p = 0.008", "lwt -0.012*", "* p < 0.1, ** p < 0.05"} <= set(rows(table))


def test_the_numbers_and_each_output(fits, tmp_path):
    table = modelsummary(fits[1], tmp_path / "table.docx", vcov=["classical", "HC1"], title="Weights")
    numbers = table.to_frame().set_index(["model", "term"])
    assert numbers["std.error"]["(2)", "ui"] == pytest.approx(fits[1].vcovHC("HC1").loc["ui", "ui"] ** 0.5)
    assert numbers.estimate["(1)", "AIC"] == fits[1].AIC()
    assert numbers.estimate["(2)", "F"] == pytest.approx(fits[1].summary(vcov="HC1").fstatistic["value"])
    assert docx.Document(tmp_path / "table.docx").tables[0].cell(5, 1).text == "-535.687"
    assert modelsummary(fits[1], "dataframe").iloc[5].tolist() == ["estimates", "ui", "std.error", "(143.991)"]
    assert "ui & $-$535.687 \\\\" in modelsummary(fits[1], "latex")
    for style in ("html", "latex", "markdown"):
        assert regression_table(*fits, format=style, stars=True) == modelsummary(fits, style, stars=True)


def test_rows_of_no_weight_are_absent_and_a_saved_model_lacks_only_its_rmse(frame, tmp_path):
    fit = lm("size ~ x", frame, weights="1 * b")
    rglm.save_model(fit, tmp_path / "fit.rglm")
    cells = modelsummary([fit, lm("size ~ x", frame[frame.b]), rglm.load_model(tmp_path / "fit.rglm")], "dataframe")
    assert cells["(1)"].equals(cells["(2)"])
    assert cells.term[cells["(1)"] != cells["(3)"]].tolist() == ["RMSE"]


@pytest.mark.filterwarnings("ignore::rglm.SeparationWarning")
def test_both_layouts_say_what_is_wrong(frame):
    fits = [glm("y ~ x", binomial, frame.head(50)), glm("I(y * (g != 'c')) ~ g", binomial, frame)]
    assert "gc -Inf" in rows(modelsummary(fits, stars=True))
    for text in (str(modelsummary(fits)), regression_table(*fits, keep="x")):
        assert "(2): Separation: no finite estimate exists for gc." in text
        assert "not all fitted to the same rows" in text


def test_the_arguments_of_maketables_give_its_layout(fits):
    options = {"model_heads": ["One", "Two"], "labels": {"lwt": "Weight"}, "tab_label": "tab:births"}
    text = regression_table(*fits, format="latex", vcov="HC0", **options)
    assert [word for word in ("Two", "Weight &", r"\label{tab:births}", "Observations") if word not in text] == []
    assert f"({fits[1].tidy(vcov='HC0')['std.error'][2]:.3f})" in text


def test_a_name_that_no_model_has_is_pointed_out(fits):
    with pytest.warns(rglm.RglmWarning, match="Did you mean 'smoke'"):
        modelsummary(fits, coef_map={"lwt": "Weight", "smokes": "Smoker"})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"statistic": "std_error"}, "Did you mean 'std.error'"),
        ({"estimate": "{estimate.__class__}"}, "Unknown estimate"),
        ({"coef_map": {"lwt": "a", "ui": "a"}}, "both be called 'a'"),
        ({"coef_map": ["weight"]}, "no model has"),
        ({"coef_omit": "factor("}, "not a regular expression"),
        ({"coef_omit": "."}, "No coefficients are left"),
        ({"conf_level": 0.9}, "conf_level has no effect"),
        ({"stars": {"*": 5}}, "stars must be"),
        ({"vcov": ["HC0"]}, "one entry for each"),
        ({"stars": True, "keep": "lwt"}, "does not take 'stars'"),
        ({"output": "latex"}, "use modelsummary"),
    ],
)
def test_mistakes_are_named(options, words, fits):
    with pytest.raises(ArgumentError, match=words):
        regression_table(*fits, **options)


def test_the_foot_is_chosen_and_added_to(fits):
    chosen, added = ["r.squared", "nobs", "r2.within", "Std.Errors"], [["Controls", "No", "Yes"]]
    table = modelsummary(fits, vcov=["robust", "stata"], gof_map=chosen, add_rows=added)
    foot = table.to_markdown().replace(" ", "").split("|R2|")[1].splitlines()[1:4]
    assert foot == ["|Num.Obs.|189|189|", "|Std.Errors|HC3|HC1|", "|Controls|No|Yes|"]
    for slip in ({"gof_map": ["nobss"]}, {"add_rows": [["Controls", "No"]]}):
        with pytest.raises(ArgumentError, match=next(iter(slip))):
            modelsummary(fits, **slip)
