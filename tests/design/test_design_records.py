"""A design as plain data: what it holds, what it refuses, and that it encodes new rows as the original does."""

import copy
import json
import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import rglm
from rglm import ArgumentError, LimitError
from rglm.design.record import from_record, to_record
from rglm.design.scrubbing import without_rows
from rglm.sources.opening import open_data, open_new, per_row

NAMES = {
    "cutoff": 4.5,
    "breaks": [0, 3, 10],
    "wanted": ["a", None],
    "yes": True,
    "start": pd.Timestamp("2020-03-01", tz="Europe/Berlin"),
    "week": pd.Timedelta(days=7),
    "dose": np.float32(0.2),
    "ids": [2**60 + 1, 2**60 + 3],
    "coding": np.array([[1.0, 0], [0, 2], [-1, -1]]),
    "order": pd.Categorical(["hi", "lo", "mid"]),
    "half": lambda values: values / 2,
}


@pytest.fixture
def frame(make_frame):
    frame = make_frame()
    when = pd.Timestamp("2020-01-01", tz="Europe/Berlin") + pd.to_timedelta(frame.x * 1000, "h").dt.round("s")
    narrow = (frame.k / 10).astype("float32")
    return frame.assign(when=when, narrow=narrow, id=2**60 + frame.k, o=frame.f.cat.as_ordered(), tenth=frame.k * 0.1)


def design_of(formula, data, family=None, contrasts=None, **per_row):
    return open_data(formula, data, family, NAMES, per_row, contrasts=contrasts)[0]


def as_text(design):
    return json.dumps(to_record(design), default=np.ndarray.tolist)


def restored(design):
    return from_record(json.loads(as_text(design)))


def rows_of(design, data, family=None, offset=None):
    def everything(block):
        return np.vstack([block.matrix(), block.y, block.eta(np.ones(block.layout.width))])

    return per_row(open_new(design, data, family, offset), everything, [*design.names, "y", "eta"])


@pytest.mark.parametrize(
    "terms",
    [
        "1",
        "0 + x:g + b",
        "x * f + offset(log(x))",
        ". - when - id - o - y",
        "poly(x, 3) + poly(z, k, degree = 2) + scale(cbind(x, z))",
        "ns(x, 4) + bs(z, 5)",
        "cut(x, 3) + cut(z, quantile(z), include.lowest = TRUE)",
        "I((x - mean(x))/sd(x) + median(z) + max(k)/sum(z) + mean(z, 0.1))",
        "interaction(g, b, drop = TRUE) + as.numeric(f) + addNA(k, ifany = TRUE)",
        "factor(g, levels = unique(g)) + factor(k, sort(unique(k))) + factor(f, rev(levels(f)))",
        "o + C(f, sum) + C(g, contr.treatment(3, 2)) + C(k, c(1, 0, -1))",
        "C(o, contr.poly(3, scores = c(1, 2, 7)), 1) + C(f, coding) + C(g, contr.SAS) + I(o > 'lo')",
        "I(x > cutoff) + cut(x, breaks) + I(g %in% wanted) + I(b == yes) + I(pi * z) + factor(f, order)",
        "when + I(when - start > week) + I(when - min(when)) + as.Date(when)",
        "I(narrow > dose) + I(narrow >= median(narrow)) + I(id %in% ids)",
        "C(g, Treatment('c')) + C(f, Sum) + C(k, Diff) + C(o, Helmert(scale=True)) + C(b, levels=[True, False])",
        "center(x) + standardize(z) + cr(x, df=4, constraints='center') + cc(z, 3) + bs(x, 5, extrapolation='clip')",
        "{x // 2} + I(g not in ['a']) + Q('z') + C(f, [[1], [0], [-1]]) + reorder(g, x) + fct_relevel(f, 'hi')",
        "I(tenth >= 0.30000000000000004) + I(tenth > 0.3000000000000001 - 1e-3)",
    ],
)
def test_a_restored_design_encodes_as_the_original(terms, frame):
    design = design_of(f"count ~ {terms}", frame, rglm.poisson())
    loaded, new = restored(design), frame[5:25].astype({"f": str, "narrow": float})
    new["when"] = new.when.dt.tz_convert("Asia/Tokyo")
    assert rows_of(loaded, new, rglm.poisson()).equals(rows_of(design, new, rglm.poisson()))
    assert (loaded.terms.text, loaded.variables) == (design.terms.text, design.variables)
    assert as_text(loaded) == as_text(design)


def test_the_format(frame):
    frame.loc[0, "z"] = np.nan
    design = design_of("b ~ scale(k, scale = FALSE) + I(z > cutoff/9) + f", frame, rglm.binomial(), weights="k")
    assert json.loads(as_text(design)) == {
        "formula": "b ~ scale(k, scale = FALSE) + I(z > cutoff/9) + f",
        "weights": "k",
        "na_action": "omit",
        "rows": {"given": 120, "incomplete": 1, "used": 119},
        "columns": {
            "b": {"type": "logical"},
            "f": {"type": "factor", "levels": ["lo", "mid", "hi"]},
            "k": {"type": "numeric"},
            "z": {"type": "numeric"},
        },
        "constants": {"cutoff": {"type": "numeric", "values": [4.5]}},
        "learnt": {"scale(k, scale = FALSE)": {"centre": frame.k.mean()}},
        "variables": {
            "scale(k, scale = FALSE)": {"type": "numeric"},
            "I(z > cutoff/9)": {"type": "logical", "levels": ["FALSE", "TRUE"], "contrasts": {"kind": "treatment"}},
            "f": {"type": "factor", "levels": ["lo", "mid", "hi"], "contrasts": {"kind": "treatment"}},
        },
        "contrasts_given": [],
        "centres": [0] * 5,
        "outcomes": [False, True],
    }


@pytest.mark.parametrize("response", ["b", "factor(y)", "ifelse(b, 'Yes', 'No')", "x > median(x)", "cbind(y, k)", "c"])
def test_the_response_is_read_from_new_rows(response, frame):
    frame["c"] = pd.Categorical(frame.y + 5)
    design = design_of(f"{response} ~ z", frame, rglm.binomial())
    loaded = restored(design)
    assert rows_of(loaded, frame[:1], rglm.binomial()).equals(rows_of(design, frame, rglm.binomial())[:1])
    assert repr(loaded.outcomes) == repr(design.outcomes)


def test_offsets_and_matrix_columns(frame):
    data = {"count": frame["count"], "m": frame[["x", "z"]]}
    design = design_of("count ~ m", data, offset=frame.z.to_numpy())
    assert rows_of(restored(design), data, offset=2).equals(rows_of(design, data, offset=2))
    design = design_of("count ~ x", frame, offset="scale(z) + cutoff")
    assert rows_of(restored(design), frame[:3]).equals(rows_of(design, frame)[:3])


@pytest.mark.parametrize("holder", [lambda d: d, lambda d: dd.from_pandas(d, 3)])
@pytest.mark.parametrize("store", [lambda design: as_text(design).encode(), lambda d: pickle.dumps(without_rows(d))])
def test_nothing_is_kept_of_the_rows_left_out_or_of_the_subset(holder, store, frame):
    frame = frame.assign(f=frame.f.cat.add_categories("secret level"), note=pd.Categorical(["secret note"] * 120))
    frame.loc[0, ["x", "g", "f"]] = 4.5678987, "secret text", "secret level"
    names = {"refused": ["secret text"], "half": NAMES["half"]}
    formula = "count ~ poly(x, 2) + as.numeric(f) + as.numeric(factor(g)) + factor(note) - factor(note)"
    arguments = {"subset": "!g %in% refused & note %in% note", "weights": "half(k)"}
    design = open_data(formula, holder(frame), rglm.poisson(), names, arguments)[0]
    stored = store(design)
    assert not any(secret in stored for secret in (b"secret", b"4.5678987", np.array(4.5678987, ">f8").tobytes()))
    assert rows_of(restored(design), frame[1:]).equals(rows_of(design, frame[1:]))
    assert restored(design).recipe.arguments["weights"].text == "half(k)"


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("half(x)", "own function 'half'"),
        ("I(k %in% count)", "'k %in% count' has learnt the values of a column"),
        ("I(k %in% unique(count))", r"'unique\(count\)' has learnt the values of a column"),
    ],
)
def test_code_and_rows_are_refused(term, words, frame):
    frame["count"] = frame["count"].replace(2, 0)
    with pytest.raises(ArgumentError, match=words):
        to_record(design_of(f"y ~ {term}", frame))


def test_a_response_that_holds_rows_is_left_out(frame):
    design = design_of("count %in% k ~ x", frame, rglm.binomial())
    loaded = restored(design)
    assert_array_equal(rows_of(loaded, frame), rows_of(design, frame))
    with pytest.raises(ArgumentError, match="does not hold"):
        open_new(loaded, frame, rglm.binomial())


def test_a_design_that_cannot_follow_new_data_still_loads(frame):
    design = open_data("d$y ~ d$x", None, None, {"d": frame}, {})[0]
    with pytest.raises(rglm.FormulaError, match="cannot follow new data"):
        open_new(restored(design), frame)


@pytest.mark.parametrize(
    ("path", "value"),
    [
        (["formula"], "y ~ open(x)"),
        (["formula"], "y ~ z"),
        (["learnt"], {}),
        (["learnt", "ns(x, 3)", "knots"], [5.0]),
        (["learnt", "ns(x, 3)", "knots"], [3.0, 50.0]),
        (["learnt", "ns(x, 3)", "knots"], "text"),
        (["learnt", "ns(x, 3)", "boundary knots"], 1.0),
        (["columns"], {}),
        (["columns", "x", "type"], "other"),
        (["variables", "g", "levels"], ["a", "a", "c"]),
        (["variables", "g", "levels"], ["a", "B"]),
        (["variables", "g", "contrasts"], {"kind": "treatment", "base": 9}),
        (["variables", "g", "contrasts"], {"kind": "matrix", "columns": [[1, 2]]}),
        (["variables", "g", "contrasts"], {"kind": "other"}),
        (["centres"], [1.0] * 6),
        (["rows", "used"], 500),
    ],
    ids=str,
)
def test_a_malformed_record_raises(path, value, frame):
    record = inner = copy.deepcopy(to_record(design_of("y ~ ns(x, 3) + g", frame)))
    for step in path[:-1]:
        inner = inner[step]
    inner[path[-1]] = value
    with pytest.raises((ValueError, TypeError, KeyError)):
        from_record(record)


def test_a_record_is_held_to_the_limits(frame):
    record = to_record(design_of("y ~ g", frame))
    record["variables"]["g"]["levels"] = list(map(str, range(6000)))
    with pytest.raises(LimitError, match="columns"):
        from_record(record)
