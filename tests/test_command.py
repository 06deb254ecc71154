import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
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
