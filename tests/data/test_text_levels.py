"""A slip in a text column never becomes a level, and real levels are left alone."""

import re

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import rglm
from rglm import DataError, glm, model_matrix


def column(counts):
    return pd.DataFrame({"v": pd.Series(np.repeat(list(counts), list(counts.values())), dtype=object)})


@pytest.mark.parametrize("partitions", [0, 4])
@pytest.mark.parametrize(
    ("counts", "stray"),
    [
        *(({"0": 30, "1": 30, stray: 1}, stray) for stray in ("about 0", "O", "yes", "1?", "1.0", "0 (est.)", "l")),
        ({"1.5": 9, "0.2": 9, "(0.7)": 9, "(2.25)": 9}, "(0.7)"),
        ({"15": 9, "2": 9, "17-": 9, "20-": 9}, "17-"),
        ({f"{n}.5 kg": 2 for n in range(10, 30)}, "10.5 kg"),
        ({"TRUE": 30, "FALSE": 30, "ture": 1}, "ture"),
        ({"0": 3, "1": 4, "one": 1}, "one"),
        ({"0": 30, "1": 30, "~1": 20}, "~1"),
        ({"1": 300, "2": 300, "3": 300, "ask": 9}, "ask"),
        *(
            ({"SL": 60, "AL": 40, stray: 1}, stray)
            for stray in ("sl", "SL.", "Sl", "S.L.", "S L", " SL", "SL,", "SL\xa0")
        ),
        ({"SL": 60, "sl": 1, "Sl": 1, "AL": 5}, "Sl"),
        ({"M": 40, "F": 40, "f": 2}, "f"),
        ({"PP": 40, "Q": 40, "pp": 1}, "pp"),
        ({"AA": 30, "Aa": 20, "aa": 9, "AA ": 1}, "AA "),
        ({"white": 9, "WHITE": 8, "black": 8}, "WHITE"),
        ({"SL": 30, "SL.": 29}, "SL."),
        ({"non-smoker": 30, "non smoker": 2, "smoker": 9}, "non smoker"),
        ({"Zürich": 30, "Zurich": 1, "Bern": 9}, "Zurich"),
    ],
    ids=str,
)
def test_a_stray_cell_is_named_and_refused(counts, stray, partitions):
    data = dd.from_pandas(column(counts), partitions) if partitions else column(counts)
    with pytest.raises(DataError, match=rf"'v'.*{re.escape(repr(stray))}.*factor\(v\)"):
        model_matrix("~ v", data)
    assert len(model_matrix("~ factor(v)", data).columns) == len(counts)


@pytest.mark.parametrize("partitions", [0, 4])
@pytest.mark.parametrize(
    "counts",
    [
        {"AA": 20, "Aa": 20, "aa": 20},
        {"AA": 90, "Aa": 9, "aa": 1},
        {"AABB": 50, "AaBb": 20, "aabb": 1},
        {"A": 40, "a": 20},
        {"ABC": 20, "aBc": 20, "abc": 15},
        {"0": 50, "1": 30, "2": 9, "3+": 1},
        {"<1": 1, "1": 30, "2": 30, "3-5": 1, "6 or more": 1},
        {"1": 30, "2": 30, "other": 10},
        {"1": 20, "2a": 9, "2b": 9, "3": 20},
        {"A": 40, "A+": 1, "A-": 1},
        {"a-b": 20, "a_b": 20, "a b": 20},
        {"1.1": 20, "1.10": 20},
        {"control": 60, "treated": 60, "withdrawn": 1},
    ],
    ids=str,
)
def test_real_levels_are_fitted(counts, partitions):
    data = dd.from_pandas(column(counts), partitions) if partitions else column(counts)
    assert len(model_matrix("~ v", data).columns) == len(counts)


@pytest.mark.parametrize("formula", ["x ~ relevel(v, 'SL')", "x ~ x2:v", "x ~ interaction(v, x2 > 5)", "v ~ x"])
def test_wherever_text_becomes_levels(formula):
    data = column({"SL": 30, "sl": 1}).assign(x=np.arange(31) % 2, x2=np.arange(31))
    with pytest.raises(DataError, match="'sl' in 1 row and 'SL' in 30"):
        glm(formula, rglm.binomial, data)


def test_only_the_rows_used_count():
    data = column({"SL": 30, "AL": 30, "sl": 1}).assign(x=np.arange(61))
    assert glm("x ~ v", data=data, subset="x < 60").xlevels == {"v": ["AL", "SL"]}


def test_dates_as_text_are_pointed_out():
    data = {"text": [f"2020-01-{day:02}" for day in range(1, 25)] + ["unknown"]}
    with pytest.warns(rglm.DataWarning, match="as.Date"):
        matrix = model_matrix("~ text", data)
    assert np.array_equal(matrix, model_matrix("~ factor(text)", data))
