"""Ask R about many cases at once. It needs `Rscript` with jsonlite, and an en_US.UTF-8 locale."""

import json
import os
import subprocess
import tempfile
from pathlib import Path

import pandas as pd

PRELUDE = r"""
suppressMessages({library(jsonlite); library(splines); library(MASS)})
options(useFancyQuotes = FALSE, width = 10000)
as_frame <- function(columns) data.frame(check.names = FALSE, lapply(columns, function(column) {
  values <- unlist(lapply(column$values, function(v) if (is.null(v)) NA else v))
  if (is.null(column$levels)) { if (column$is_float) as.numeric(values) else values }
  else factor(values, unlist(column$levels), ordered = column$ordered)
}))
printed <- function(x, ...) I(capture.output(print(x, ...)))
attempt <- function(expression) tryCatch(suppressMessages(suppressWarnings(expression)),
                                         error = function(e) list(error = conditionMessage(e)))
"""


def as_json(frame: pd.DataFrame) -> dict:
    columns = {}
    for name, column in frame.items():
        values = [None if pd.isna(value) else value for value in column.tolist()]
        columns[name] = {"values": values, "is_float": column.dtype.kind == "f"}
        if isinstance(column.dtype, pd.CategoricalDtype):
            columns[name] |= {"levels": list(column.cat.categories), "ordered": bool(column.cat.ordered)}
    return columns


def ask_r(function: str, cases: list[dict]) -> list:
    """Apply an R function, given as text, to each case. A case that fails gives {"error": message}."""
    with tempfile.TemporaryDirectory() as folder:
        questions, answers, script = (Path(folder, name) for name in ("in.json", "out.json", "run.R"))
        questions.write_text(json.dumps(cases), encoding="utf-8")
        script.write_text(
            f"{PRELUDE}\nanswer <- {function}\npaths <- commandArgs(TRUE)\n"
            "answers <- lapply(read_json(paths[1]), function(case) attempt(answer(case)))\n"
            "write_json(answers, paths[2], auto_unbox = TRUE, digits = I(17), na = 'string')\n",
            encoding="utf-8",
        )
        subprocess.run(["Rscript", script, questions, answers], check=True, env=os.environ | {"LC_ALL": "en_US.UTF-8"})
        return json.loads(answers.read_text(encoding="utf-8"))


def numbers(values) -> list[float]:
    return [float("nan") if value in ("NA", None) else float(value) for value in values]


def lines(text) -> list[str]:
    """Printed text without trailing spaces or surrounding blank lines."""
    joined = text if isinstance(text, str) else "\n".join(text)
    return [line.rstrip() for line in joined.strip("\n").splitlines()]
