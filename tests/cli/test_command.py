import csv
import datetime
import io
import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm.cli.main import main

FORMULA = "low ~ lwt + factor(race) + smoke"


@pytest.fixture
def run(root, capsys):
    def run(*options, formula=FORMULA, file=root / "data" / "birthwt.csv"):
        status = main([formula, str(file), "--family", "binomial", *map(str, options)])
        return status, *capsys.readouterr()

    return run


def test_it_runs_as_a_program(root, logit):
    command = [sys.executable, "-m", "rglm", FORMULA, root / "data" / "birthwt.csv", "--family", "binomial"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert (done.stdout.strip(), done.stderr) == (str(logit.summary()).strip(), "")


def test_model_options(run, births):
    _, out, _ = run("--link", "probit", "--weights", "ftv + 1", "--offset", "age/100", "--subset", "age > 18", "--tidy")
    fit = rglm.glm(FORMULA, rglm.binomial("probit"), births, weights="ftv + 1", offset="age/100", subset="age > 18")
    assert_allclose(pd.read_csv(io.StringIO(out)).estimate, fit.coef())


def test_tables(run, logit):
    rows = json.loads(run("--tidy", "json", "--exponentiate")[1])
    assert_allclose([[row["conf.low"], row["conf.high"]] for row in rows], np.exp(logit.confint_default()))
    assert run("--tidy", "markdown")[1].startswith("| term")
    assert run("--anova")[1].strip() == str(logit.anova())
    assert f"{logit.confint().iloc[1, 0]:.6f}"[:-1] in run("--confint")[1]
    assert "odds" in run("--interpret")[1]


def test_predictions(run, logit, tmp_path):
    (tmp_path / "new.csv").write_text("lwt;race;smoke;note\n100,5;2;0;=1+1\n;1;1;b\n")
    table = pd.read_csv(io.StringIO(run("--predict", tmp_path / "new.csv", "--type", "response", "--se-fit")[1]))
    assert_allclose(table[".fitted"], [logit.predict({"lwt": 100.5, "race": 2, "smoke": 0}, "response")[0], np.nan])
    assert table.note[0] == "'=1+1"


def test_separation_stays_visible(run):
    status, out, err = run("--tidy", "json", formula="low ~ bwt")
    assert (status, json.loads(out)[1]["estimate"], json.loads(out)[1]["p.value"]) == (0, "-Inf", None)
    assert err.count("warning: Separation") == 1


@pytest.mark.parametrize("options", [[], ["--plot-kind", "roc"], ["--effect", "lwt", "--by", "smoke"]])
def test_plots(run, options, tmp_path):
    assert run("--plot", tmp_path / "plot.png", *options)[0] == 0
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("options", "changes", "words"),
    [
        ([], {"formula": "low ~ LWT"}, "Did you mean 'lwt'"),
        ([], {"formula": "low ~ I(lwt * len(lwt))"}, "not in the formula language"),
        ([], {"formula": "low ~ I(lwt + __name__)"}, "no column"),
        ([], {"file": "nowhere.csv"}, "no file"),
        (["--link", "logti"], {}, "Did you mean 'logit'"),
        (["--plot", "nowhere/plot.png"], {}, "nowhere"),
    ],
)
def test_a_mistake_is_one_message(run, options, changes, words):
    status, out, err = run(*options, **changes)
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert words in err


def test_a_folder_of_parquet_files(run, births, logit, tmp_path):
    for race, part in births.groupby("race"):
        part.to_parquet(tmp_path / f"{race}.parquet")
    assert_allclose(pd.read_csv(io.StringIO(run("--tidy", file=tmp_path)[1])).estimate, logit.coef())


def test_new_rows_are_read_with_the_types_of_the_fit(run, tmp_path):
    (tmp_path / "codes.csv").write_text("y,code\n1,01\n0,A\n1,A\n0,01\n1,01\n1,1\n0,1\n0,1\n")
    (tmp_path / "new.csv").write_text("code\n01\n")
    out = run("--predict", tmp_path / "new.csv", "--type", "response", formula="y ~ code", file=tmp_path / "codes.csv")[
        1
    ]
    assert out.splitlines()[1].startswith("01,0.6666")


def rows_of(out):
    return list(csv.reader(io.StringIO(out)))


TYPED = ["000123", "+331", "-5", "9007199254740993", "1.50", "1e3", "01/02/2024", "NA", "", "T", " a, b ", "é", "-"]


@pytest.mark.parametrize("name", ["new.csv", "new.csv.gz", "new.zip", "new.xlsx"])
def test_cells_pass_through_as_typed(run, births, name, tmp_path):
    new = pd.DataFrame({str(place): [cell, cell] for place, cell in enumerate(TYPED)}).add_prefix("c")
    new["lwt"] = ["100.50", "120"]
    (new.to_excel if name == "new.xlsx" else new.to_csv)(tmp_path / name, index=False)
    header, *rows = rows_of(run("--predict", tmp_path / name, formula="low ~ lwt")[1])
    assert (header, [row[:-1] for row in rows]) == ([*new, ".fitted"], new.to_numpy().tolist())
    wanted = rglm.glm("low ~ lwt", rglm.binomial, births).predict({"lwt": [100.5, 120]})
    assert_allclose([float(row[-1]) for row in rows], wanted)


def test_row_names_and_empty_rows_leave_predictions_on_their_rows(run, births, tmp_path):
    (tmp_path / "new.csv").write_text('"","lwt"\n"007",100\n,\n"008",NA\n"009",120\n')
    header, *rows = rows_of(run("--predict", tmp_path / "new.csv", formula="low ~ lwt")[1])
    assert header[0] == ".rownames"
    assert [row[:2] for row in rows] == [["007", "100"], ["", ""], ["008", "NA"], ["009", "120"]]
    wanted = rglm.glm("low ~ lwt", rglm.binomial, births).predict({"lwt": [100, np.nan, np.nan, 120]})
    assert_allclose([float(row[2] or "nan") for row in rows], wanted)


def test_typed_columns_pass_through(run, tmp_path):
    columns = {"lwt": [100, 120], "id": [2**53 + 1, None], "k": [-3, None], "code": ["007", "+331"]}
    columns |= {"dose": pa.array([0.1, None], pa.float32()), "day": [datetime.date(2024, 3, 1), None]}
    pyarrow.parquet.write_table(pa.table(columns), tmp_path / "new.parquet")
    _, *rows = rows_of(run("--predict", tmp_path / "new.parquet", formula="low ~ lwt")[1])
    assert rows[0][:-1] == ["100", "9007199254740993", "-3", "007", "0.1", "2024-03-01"]
    assert rows[1][:-1] == ["120", "", "", "+331", "", ""]


def test_r_columns_pass_through_or_are_named(run, root, tmp_path):
    (tmp_path / "d.csv").write_text("y,x\n0,1\n1,2\n0,3\n1,4\n")
    _, out, err = run(
        "--predict", root / "tests" / "data" / "files" / "columns.rds", formula="y ~ x", file=tmp_path / "d.csv"
    )
    first = next(csv.DictReader(io.StringIO(out)))
    assert [first["long"], first["day"], first["berlin"]] == [str(2**53 + 1), "2020-01-01", "2024-03-01 00:00:00+01:00"]
    assert "money" not in first
    assert "'money'" in err


def test_new_rows_from_a_pipe(root):
    if not os.path.exists("/dev/stdin"):
        pytest.skip("standard input has no path here")
    command = [sys.executable, "-m", "rglm", "low ~ lwt", root / "data" / "birthwt.csv", "--predict", "/dev/stdin"]
    done = subprocess.run(command, input="id,lwt\n007,100\n", capture_output=True, text=True, check=True)
    assert rows_of(done.stdout)[1][:2] == ["007", "100"]


def test_a_prediction_replaces_no_column(run, tmp_path):
    (tmp_path / "new.csv").write_text("lwt,.fitted\n100,0.5\n")
    status, _, err = run("--predict", tmp_path / "new.csv", formula="low ~ lwt")
    assert (status, "already has the column '.fitted'" in err) == (1, True)


def test_each_file_has_its_own_reading_options(run, births, tmp_path):
    births.to_csv(tmp_path / "d.txt", sep=":", index=False)
    (tmp_path / "new.txt").write_text("a!b\nid!lwt\n01!100,500\n")
    options = ["--sep", ":", "--predict-sep", "!", "--predict-skip", 1, "--predict-decimal", ","]
    _, row = rows_of(run("--predict", tmp_path / "new.txt", *options, formula="low ~ lwt", file=tmp_path / "d.txt")[1])
    assert row[:2] == ["01", "100,500"]
    assert_allclose(float(row[2]), rglm.glm("low ~ lwt", rglm.binomial, births).predict({"lwt": 100.5}))


def test_one_file_in_both_places_is_read_in_one_way(run, births, tmp_path):
    with pd.ExcelWriter(tmp_path / "d.xlsx") as workbook:
        births[:5].to_excel(workbook, sheet_name="pilot", index=False)
        births.to_excel(workbook, sheet_name="main", index=False)
    out = run("--predict", tmp_path / "d.xlsx", "--name", "main", file=tmp_path / "d.xlsx")[1]
    assert len(rows_of(out)) == 1 + len(births)


def test_reading_options_that_do_not_apply_are_refused(run, births, tmp_path):
    births.to_parquet(tmp_path / "d.parquet")
    assert "sep does not apply" in run("--sep", ";", file=tmp_path / "d.parquet")[2]
    assert "skip does not apply" in run("--skip", 0, file=tmp_path)[2]
    assert "name does not apply" in run("--predict", tmp_path / "d.parquet", "--predict-name", "a")[2]
    assert run("--decimal", ".", "--predict", tmp_path / "d.parquet")[0] == 0


@pytest.mark.parametrize(
    "options", [["--predict-skip", 0], ["--level", 0.9], ["--plot", "p.png", "--effect", "lwt", "--plot-kind", "roc"]]
)
def test_an_option_that_would_do_nothing_is_refused(run, options):
    with pytest.raises(SystemExit, match="2"):
        run(*options)


def test_the_level_reaches_the_plot_of_coefficients(run, tmp_path):
    for level in (0.5, 0.95):
        run("--plot", tmp_path / f"{level}.png", "--plot-kind", "coefficients", "--level", level)
    assert (tmp_path / "0.5.png").read_bytes() != (tmp_path / "0.95.png").read_bytes()


def test_new_rows_name_a_factors_levels_as_typed(run, tmp_path):
    sections = pd.Categorical(["1.1"] * 3 + ["1.10"] * 3)
    pd.DataFrame({"y": [0, 0, 1, 0, 1, 1], "section": sections}).to_parquet(tmp_path / "d.parquet")
    (tmp_path / "new.csv").write_text("section\n1.10\n")
    options = ["--predict", tmp_path / "new.csv", "--type", "response"]
    assert (
        run(*options, formula="y ~ section", file=tmp_path / "d.parquet")[1].splitlines()[1].startswith("1.10,0.6666")
    )


def test_new_rows_have_the_decimal_mark_of_the_fitted_file(tmp_path, capsys):
    (fitted := tmp_path / "fitted.csv").write_text("y;x\n1,5;1.200\n2,5;2.500\n3,1;950\n4,2;12.000\n")
    (new := tmp_path / "new.csv").write_text("x\n1.200\n950\n12.000\n")
    assert main(["y ~ x", str(fitted), "--predict", str(new)]) == 0
    assert_allclose(pd.read_csv(io.StringIO(capsys.readouterr().out))[".fitted"], [2.314, 2.271, 4.18], atol=0.01)


def test_a_saved_model_predicts_as_the_fit_does(run, root, tmp_path, capsys):
    model, predict = str(tmp_path / "m.rglm"), ["--predict", str(root / "data" / "birthwt.csv"), "--se-fit"]
    _, wanted, _ = run(*predict, "--save", model)
    assert main(["--model", model, *predict]) == 0
    assert capsys.readouterr().out == wanted
    assert main(["--model", model, "--anova"]) == 1
    assert "stored without" in capsys.readouterr().err


def test_a_linear_model_with_prediction_intervals(root, births, capsys):
    file = str(root / "data" / "birthwt.csv")
    assert main(["bwt ~ lwt", file, "--method", "lm"]) == 0
    assert "Multiple R-squared:  0.0345" in capsys.readouterr().out
    assert main(["bwt ~ lwt", file, "--method", "lm", "--predict", file, "--interval", "prediction"]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert_allclose(table[".upper"], rglm.lm("bwt ~ lwt", births).predict(births, interval="prediction").upr)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["y ~ x"], "give FORMULA and FILE"),
        (["y ~ x", "d.csv", "--model", "m.rglm"], "FORMULA is for fitting"),
        (["--model", "m.rglm", "--family", "poisson"], "--family is for fitting"),
        (["y ~ x", "d.csv", "--method", "lm", "--link", "log"], "does not apply"),
        (["y ~ x", "d.csv", "--save", "d.csv"], "would overwrite"),
    ],
)
def test_options_that_contradict_each_other(arguments, words, capsys):
    with pytest.raises(SystemExit):
        main(arguments)
    assert words in capsys.readouterr().err


@pytest.mark.parametrize(("fitted", "expected"), [("1,100.5", 1200), ("1100.5", 1.2)])
def test_commas_in_new_rows_mark_thousands_only_if_they_did_in_the_fit(fitted, expected, capsys, tmp_path):
    (tmp_path / "a.csv").write_text(f"x;y\n{fitted};1100.5\n2.5;2.5\n3.5;3.5\n")
    (tmp_path / "b.csv").write_text("id;x\na;1,200\n")
    main(["y ~ x", str(tmp_path / "a.csv"), "--predict", str(tmp_path / "b.csv")])
    assert float(rows_of(capsys.readouterr().out)[1][-1]) == pytest.approx(expected)


def test_a_row_of_totals_gets_no_prediction(run, tmp_path):
    (tmp_path / "b.csv").write_text("id,lwt,race,smoke\na,100,1,0\n\nb,120,2,1\nTotal,220,3,1\n")
    out = run("--predict", tmp_path / "b.csv")[1]
    assert [bool(row[-1]) for row in rows_of(out)[1:]] == [True, False, True, False]


def test_codes_can_be_kept_as_text(run, tmp_path):
    (tmp_path / "a.csv").write_text("v,y\n1.1,1\n1.10,0\n1.1,0\n1.10,1\n")
    assert "factor(v)1.10" in run("--text", "v", formula="y ~ factor(v)", file=tmp_path / "a.csv")[1]


@pytest.mark.parametrize("errors", ["vcov=HC3", "cluster=age"])
def test_a_plot_has_the_errors_of_the_table(errors, run, tmp_path):
    for name, more in (("a.png", ()), ("b.png", ("--with", errors))):
        assert run("--plot", tmp_path / name, "--plot-kind", "coefficients", *more)[0] == 0
    assert (tmp_path / "a.png").read_bytes() != (tmp_path / "b.png").read_bytes()


def test_the_looks_of_a_table_do_not_go_with_csv(run, capsys):
    with pytest.raises(SystemExit):
        run("--print", "modelsummary", "--output", "csv", "--with", "stars=TRUE")
    assert "--with stars has no effect" in capsys.readouterr().err


def test_a_plot_takes_a_cluster_of_null(run, tmp_path):
    assert run("--plot", tmp_path / "a.png", "--plot-kind", "coefficients", "--with", "cluster=NULL")[0] == 0
