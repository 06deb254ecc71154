"""The command fits every kind of model, and prints what Python does."""

import csv
import io
import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm.cli.functions import FITTERS
from rglm.cli.main import main
from rglm.cli.values import value_of

LOGIT = "'low ~ lwt + factor(race)' FILE --family binomial"
CLASSES, COUNTS = "factor(pmin(ftv, 2)) ~ lwt", "ftv ~ age"
CASES = {  # the formula, the options, and the same arguments in Python
    "glm": (COUNTS, "--family 'tweedie(1.5, link.power = 0)'", {"family": rglm.tweedie(1.5, 0)}),
    "firth": ("low ~ lwt", "--family binomial", {"family": rglm.binomial}),
    "glm_nb": (COUNTS, "--link sqrt", {"link": "sqrt"}),
    "lm": ("bwt ~ lwt", "--weights age", {"weights": "age"}),
    "aov": ("bwt ~ factor(race)", "--subset 'age > 18'", {"subset": "age > 18"}),
    "svyglm": ("bwt ~ lwt", "--weights age --set ids=1 strata=race", {"ids": "~1", "strata": "race", "weights": "age"}),
    "lmer": ("bwt ~ lwt + (1 | race)", "--set REML=FALSE", {"REML": False}),
    "glmer": ("low ~ smoke + (1 | race)", "--family binomial --set nAGQ=3", {"family": rglm.binomial, "nAGQ": 3}),
    "glmer_nb": ("ftv ~ smoke + (1 | age)", "", {}),
    "feols": ("bwt ~ lwt | race", "--set cluster=age", {"cluster": "age"}),
    "fepois": ("ftv ~ age | race", "--set vcov=hetero", {"vcov": "hetero"}),
    "feglm": ("low ~ age | race", "--family binomial --link probit", {"family": rglm.binomial("probit")}),
    "gam": ("bwt ~ s(lwt)", "--set method=REML", {"method": "REML"}),
    "glmnet": ("bwt ~ lwt + age", "--set alpha=1/2 lambda=20", {"alpha": 0.5, "lambda_": 20}),
    "cv_glmnet": ("bwt ~ lwt + ui", "--set seed=1 --set nfolds=3", {"seed": 1, "nfolds": 3}),
    "multinom": (CLASSES, "", {}),
    "polr": (CLASSES, "--set method=probit", {"method": "probit"}),
    "zeroinfl": ("ftv ~ age | 1", "--link probit", {"link": "probit"}),
    "hurdle": (COUNTS, "--set dist=geometric", {"dist": "geometric"}),
}


@pytest.fixture
def run(root, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(line, status=0):
        words = [str(root / "data" / "birthwt.csv") if word == "FILE" else word for word in shlex.split(line)]
        try:
            returned = main([str(root / word) if word.startswith("data/") else word for word in words])
        except SystemExit as stop:
            returned = stop.code
        out, err = capsys.readouterr()
        assert returned == status, err
        assert not (status and out)
        return err if status else out

    return run


@pytest.fixture
def fit(births):
    return rglm.glm("low ~ lwt + factor(race)", rglm.binomial, births)


def table(text):
    return pd.read_csv(io.StringIO(text))


@pytest.mark.parametrize("method", FITTERS)
def test_each_fitter_prints_saves_and_predicts(run, births, method):
    formula, options, arguments = CASES[method]
    if method == "svyglm":
        fit = rglm.svyglm(formula, rglm.svydesign(data=births, **arguments))
    elif method == "firth":
        fit = rglm.glm(formula, data=births, method="firth", **arguments)
    else:
        fit = getattr(rglm, method)(formula, data=births, **arguments)
    out = run(f"'{formula}' FILE --method {method} {options} --save m.rglm")
    assert out.strip() == str(fit if "glmnet" in method else fit.summary()).strip()
    assert_allclose(table(run("--model m.rglm --predict FILE"))[".fitted"], fit.predict(births).astype(float))
    wald = "--conf-method wald" * (method == "firth")  # its own intervals need the rows
    assert len(json.loads(run(f"--model m.rglm --tidy json {wald}"))) == len(fit.tidy())


def test_probabilities_of_classes(run, births):
    out = table(run(f"'{CLASSES}' FILE --method polr --predict FILE --type probs"))
    assert_allclose(out[[".fitted.0", ".fitted.1", ".fitted.2"]], rglm.polr(CLASSES, births).predict(births, "probs"))


def test_arguments_of_what_is_printed(run, births, fit):
    assert_allclose(table(run(f"{LOGIT} --tidy --with vcov=HC3"))["std.error"], fit.tidy(vcov="HC3")["std.error"])
    classes = table(run(f"{LOGIT} --predict FILE --type class --with threshold=0.3"))[".fitted"]
    assert classes.tolist() == (fit.fitted() > 0.3).tolist()
    assert "Satterthwaite" in run("'bwt ~ lwt + (1 | race)' FILE --method lmer --anova")


def test_effects_and_tests(run, fit):
    slopes = table(run(f"{LOGIT} --print avg_slopes --level 0.9 --output csv"))
    assert_allclose(slopes["conf.low"], fit.avg_slopes(conf_level=0.9)["conf.low"])
    means = f"{LOGIT} --print emmeans --with specs=pairwise~race type=response"
    wanted = fit.emmeans("pairwise ~ race", type="response")
    assert run(means).strip() == str(wanted).strip()
    assert_allclose(table(run(f"{means} --output csv"))["odds.ratio"], wanted.contrasts.summary()["odds.ratio"])
    rows = json.loads(run(f"{LOGIT} --print Anova --with type=3 --output json"))
    assert {row["term"]: row["LR Chisq"] for row in rows} == pytest.approx(fit.Anova(3)["LR Chisq"].to_dict())
    ratios = f"{LOGIT} --print avg_comparisons --with variables=race comparison=lnor transform=exp --output csv"
    assert_allclose(table(run(ratios)).estimate, np.exp(fit.coef()[2:]), rtol=0.1)


def test_tables_for_a_paper(run, fit, tmp_path):
    command, wanted = f"{LOGIT} --print tbl_regression --exponentiate", fit.tbl_regression(True)
    assert run(command).strip() == str(wanted).strip()
    assert run(f"{command} --output markdown").strip() == wanted.to_markdown().strip()
    assert run(f"{LOGIT} --print modelsummary --with stars=TRUE --output t.md") == ""
    assert (tmp_path / "t.md").read_text("utf-8").strip() == rglm.modelsummary(fit, "markdown", stars=True).strip()


def test_the_manuals_examples(run, root):
    lines = re.findall(r"^rglm (.*)", (root / "docs" / "command.md").read_text("utf-8"), re.MULTILINE)
    assert len(lines) > 1
    assert all(run(line) for line in lines)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *[("3", 3), ("-0.5", -0.5), ("FALSE", False), ("NULL", None), ("'3'", "3"), ("c(1, a)", [1, "a"])],
        ("list(x = c(1, 2), `a b` = contr.sum)", {"x": [1, 2], "a b": "contr.sum"}),
        *[(text, text) for text in ("F", "~a+b", "1/mu^2", "lambda.1se", "Table 1", "open('x')")],
    ],
)
def test_values(text, value):
    assert (value_of(text), type(value_of(text))) == (value, type(value))


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("--method lmr", 2, "Did you mean 'lmer'"),
        ("--set alpha=1", 2, "--set alpha does not apply to --method glm"),
        ("--method multinom --offset age", 2, "--offset does not apply"),
        ("--set env=1", 2, "does not apply"),
        ("--set REML", 2, "NAME=VALUE"),
        ("--weights age --set weights=lwt", 2, "twice"),
        ("--method svyglm", 2, "needs --set ids"),
        ("--print emmeans", 2, "needs --with specs"),
        ("--print Anova --exponentiate", 2, "does not apply"),
        ("--print Anova --level 0.9", 2, "--level goes with"),
        ("--tidy --level 0.9 --with conf_level=0.8", 2, "only one"),
        ("--tidy --all", 2, "--all goes with"),
        ("--print Anova --output pdf", 2, "--output is"),
        ("--print modelsummary --output m.txt --save m.txt", 2, "would overwrite"),
        ("--print summary --output csv", 1, "not one table"),
        ("--print Anova --output t.docx", 1, "Only tbl_regression"),
        ("--family 'open(1)'", 1, "Unknown family"),
        ("--family 'tweedie(1.5'", 1, "Cannot read"),
        ("--family 'binomial(probit)' --link logit", 1, "leave out --link"),
        ("--family multinomial", 1, "--method multinom."),
        ("--method glmnet --confint", 1, "--print coef"),
    ],
)
def test_a_mistake_is_one_line(run, options, status, words):
    (line,) = run(f"'low ~ lwt + age' FILE {options}", status).splitlines()
    assert words in line


def test_all_of_a_long_summary(run):
    rows = pd.DataFrame({"g": [f"g{n % 510}" for n in range(1020)], "y": np.sin(np.arange(1020))})
    rows.to_csv("wide.csv", index=False)
    short = run("y~g wide.csv --method lm --save m.rglm")
    assert len(short.splitlines()) < 50
    assert "Add --all" in short
    assert run("--model m.rglm --all").count("\ngg") == 509


def test_save_replaces_only_a_saved_model(run, tmp_path):
    (tmp_path / "other.csv").write_text("a,b\n1,2\n")
    assert "not a saved model" in run(f"{LOGIT} --save other.csv", 1)
    assert (tmp_path / "other.csv").read_text() == "a,b\n1,2\n"
    run(f"{LOGIT} --save m.rglm")
    run("'bwt ~ age' FILE --save m.rglm")
    assert rglm.load_model(tmp_path / "m.rglm").formula == "bwt ~ age"


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("--subset 'age > 18' --subset 'lwt > 99'", "--subset is given twice. Join"),
        ("--save ''", "--save is empty"),
        ("--maxit 50 --set 'control=list(maxit=1)'", "give only one"),
    ],
)
def test_no_option_is_passed_over(run, more, message):
    assert message in run(f"{LOGIT} {more}", 2)


def test_markup_keeps_the_digits_of_small_numbers(run):
    line = "'bwt ~ I(lwt * 1e12) + I(bwt + age / 30)' FILE --tidy"
    rows = [row.split("|")[2:-1] for row in run(f"{line} markdown").splitlines()[2:]]
    assert_allclose(np.array(rows, float), table(run(line)).iloc[:, 1:], rtol=1e-6)


@pytest.mark.parametrize("method", ["glm_nb", "glmer", "fepois", "multinom", "polr", "zeroinfl", "hurdle"])
def test_only_coefficients_are_exponentiated(run, method):
    line = f"'{CASES[method][0]}' FILE --method {method} {CASES[method][1]} --confint --output csv"
    plain, ratios = (table(run(line + more)).set_index("term") for more in ("", " --exponentiate"))
    is_spread = plain.index.str.startswith(".sig")
    assert_allclose(ratios, np.where(is_spread[:, None], plain, np.exp(plain)))


def test_a_trace_stays_out_of_the_table(run):
    assert run(f"{LOGIT} --set 'control=glm_control(maxit=20)' --tidy") == run(f"{LOGIT} --tidy --set trace=TRUE")


def test_gam_estimates_a_tweedie_power(run):
    assert "Tweedie" in run("'I(ftv * lwt) ~ s(age, k=4)' FILE --method gam --family 'tw()'")


def table_of(text):
    return pd.read_csv(io.StringIO(text))


def test_contrasts_in_a_table_have_intervals_at_the_level(run, births):
    table = table_of(
        run("'bwt ~ factor(race)' FILE --print emmeans --with specs=pairwise~race --level .8 --output csv")
    )
    wanted = rglm.emmeans(rglm.glm("bwt ~ factor(race)", data=births), "pairwise ~ race").contrasts
    assert_allclose(table["lower.CL"], wanted.confint(level=0.8)["lower.CL"])
    assert_allclose(table["p.value"], wanted.summary()["p.value"])


def test_results_of_several_tables_are_written_whole(run, births):
    line = "'bwt ~ smoke + (1 | lwt) + (1 | race)' FILE --method lmer --print coef"
    wanted = rglm.coef(rglm.lmer("bwt ~ smoke + (1 | lwt) + (1 | race)", births))
    table = table_of(run(f"{line} --output csv")).set_index([".grpvar", ".grp"])
    assert_allclose(table, pd.concat(wanted))
    assert len(run(line).splitlines()) == len(table) + 5 > 60
    table = table_of(run("'bwt ~ factor(race)' FILE --method aov --print TukeyHSD --output csv"))
    assert_allclose(table["conf.low"], rglm.TukeyHSD(rglm.aov("bwt ~ factor(race)", births))["factor(race)"].lwr)


@pytest.mark.parametrize("name", ["new.csv", "new.xlsx"])
def test_predictions_keep_the_headings_and_the_empty_rows(run, name):
    cells = [["lwt", "note", "note", "", "lwt"], [""] * 5, ["100", "a\nb", "c", "d", "1"], [""] * 5, ["120", *"efg2"]]
    frame = pd.DataFrame(cells)
    (frame.to_csv if name == "new.csv" else frame.to_excel)(name, header=False, index=False)
    rows = list(csv.reader(io.StringIO(run(f"'factor(race) ~ lwt' FILE --method multinom --predict {name}"))))
    assert [row[:-1] for row in rows] == cells
    assert [row[-1] for row in rows] == [".fitted", "", "3", "", "1"]


def test_rows_have_the_numbers_that_a_spreadsheet_shows(run):
    frame = pd.DataFrame({"y": [1, 2, None, -3, 4], "x": [1, 2, None, 3, 5], "z": ["a\nb", "c", None, "d", "e"]})
    Path("d.csv").write_text("A title\n\n" + frame.to_csv(index=False))
    frame.to_excel("d.xlsx", startrow=2, index=False)
    frame.to_parquet("d.parquet")
    frame[["y", "x"]].dropna().to_csv("plain.csv", index=False)
    for name, row in {"d.csv": 7, "d.xlsx": 7, "d.parquet": 4, "plain.csv": 4}.items():
        assert f"(-3) in row {row}," in run(f"'y ~ x' {name} --family poisson", 1)
        assert f"in row {row}." in run(f"'y ~ I(1 / (x - 3))' {name} --subset 'x != 3' --predict {name}", 1)


def test_other_sheets_and_a_row_of_totals_are_named(run, births):
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="About", index=False)
        pd.concat([births, pd.DataFrame({"lwt": ["Total"]})]).to_excel(book, sheet_name="Data", index=False)
    assert "With --name, choose from 'Data'." in run("'bwt ~ lwt' book.xlsx", 1)
    assert "With --predict-name, choose from 'Data'." in run("'bwt ~ lwt' FILE --predict book.xlsx", 1)
    assert "because of the cells 'Total'" in run("'bwt ~ lwt' book.xlsx --name Data", 1)


def test_names_with_spaces(run, births):
    spaced = births.rename(columns={"age": "Age now", "lwt": "Weight #1"})
    spaced.assign(**{"How so": births.race.map({1: "a", 2: "b", 3: "c"})}).to_csv("d.csv", index=False)
    line = "'bwt ~ `Weight #1`' d.csv --weights '{}' --print avg_slopes --with 'variables={}'"
    assert run(line.format("Age now", "Weight #1")) == run(line.format("`Age now`", "`Weight #1`"))
    for formula in ("Age now ~ bwt", "bwt ~ Age now", "bwt ~ log(Age now)"):
        assert "`backticks`" in run(f"'{formula}' d.csv", 1)
    assert "'`Age now`'?" in run("'bwt ~ Age.now' d.csv", 1)
    assert "ordered(`How so`, levels" in run("'`How so` ~ bwt' d.csv --method polr", 1)
    assert '`How so` == "c"' in run("'`How so` ~ bwt' d.csv --family binomial", 1)


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("'bwt ~ s(lwt)' FILE --method gam --tidy --level .9", 1, "no intervals. Add --with parametric=TRUE."),
        ("'bwt ~ lwt' FILE --method aov --tidy --level .9", 1, "--level has no effect"),
        ("'bwt ~ lwt + age' FILE --method glmnet --predict FILE --se-fit", 1, "--se-fit does not apply"),
        ("'bwt ~ (1 | age)' FILE --method lmer --subset 'age < 40' --predict FILE", 1, "--with allow_new_levels=TRUE"),
        ("'bwt ~ lwt' FILE --with zzz=1", 1, "Choose from 'dispersion'"),
        ("'bwt ~ lwt' FILE --set contrasts=sum", 1, 'a named list, such as list(tension = "contr.sum")'),
        ("'bwt ~ lwt' FILE --print emmeans --with specs=lwt at=3", 1, "--with at=list(age = c(40, 60))"),
        (f"{LOGIT} --maxit 1", 1, "Allow more with --maxit 10."),
        (f"{LOGIT} --anova F", 1, "Use --anova Chisq,"),
        (f"{LOGIT} --anova F --with test=Chisq", 2, "give only one"),
        (f"{LOGIT} --tidy --level 80", 1, "--level must lie"),
        ("'ftv ~ age' FILE --method hurdle --plot a.png", 1, "Add --effect COLUMN"),
        ("'bwt ~ age | race' FILE --method feols --plot a.png --effect age", 1, "Use --plot-kind coefficients"),
        ("'bwt ~ age' FILE --method svyglm --weights lwt --set ids=smoke strata=race", 1, "give --set nest=TRUE"),
        ("'bwt ~ `type=3`' FILE", 1, "no column 'type=3'"),
        (f"{LOGIT} --tidy csv --output json", 2, "give only one"),
        (f"--set maxit=9 {LOGIT}", 2, "FORMULA and FILE before --set"),
        (f"{LOGIT} --with vcov=1:1e9", 1, "too long"),
    ],
)
def test_remedies_are_the_commands_own(run, line, status, message):
    assert message in run(line, status)


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("'low ~ lwt' FILE --method firth", "'low ~ lwt' FILE --method firth --family binomial"),
        (f"{LOGIT} --tidy --output json", f"{LOGIT} --tidy json"),
        (
            "'bwt ~ (1 | race)' FILE --method lmer --set REML=F",
            "'bwt ~ (1 | race)' FILE --method lmer --set REML=FALSE",
        ),
        ("'bwt ~ lwt' FILE --print drop1 --with test=F", "'bwt ~ lwt' FILE --print drop1 --with 'test=\"F\"'"),
    ],
)
def test_short_spellings(run, short, long):
    assert run(short) == run(long)


def test_ranges():
    assert [value_of(text) for text in ("0:2", "1:-1", "c(-1:0, 5)", "a:b")] == [
        [0, 1, 2],
        [1, 0, -1],
        [-1, 0, 5],
        "a:b",
    ]
