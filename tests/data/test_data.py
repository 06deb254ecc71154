"""The same data give the same fit in any container, and bad data get an error that names the cause."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import DataError, RglmError, binomial, glm, poisson

FORMULA = "count ~ x + g + f + b + factor(k) + day"


def as_polars(data, text=pl.String):
    return pl.from_pandas(data).with_columns(
        pl.col("g").cast(text), pl.col("f").cast(pl.String).cast(pl.Enum(["lo", "mid", "hi"]))
    )


CONTAINERS = {
    "nullable": lambda d: d.convert_dtypes(),
    "arrow types": lambda d: pa.Table.from_pandas(d).to_pandas(types_mapper=pd.ArrowDtype),
    "objects": lambda d: d.astype(dict.fromkeys(["x", "g", "b", "k"], object)),
    "dates": lambda d: d.assign(day=d.day.dt.date),
    "small types": lambda d: d.astype({"k": "uint8", "count": "float32"}),
    "repeated labels": lambda d: d.set_axis([0, 1] * 60),
    "two-level index": lambda d: d.set_index([d.index % 3, d.index % 5]),
    "dict": lambda d: {name: column.array for name, column in d.items()},
    "arrow": pa.Table.from_pandas,
    "arrow dates": lambda d: pa.Table.from_pandas(d.assign(day=d.day.dt.date)),
    "polars": as_polars,
    "polars categorical": lambda d: as_polars(d, pl.Categorical).with_columns(pl.col("day").cast(pl.Date)),
    "lazy polars": lambda d: as_polars(d).lazy(),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_containers_give_the_same_fit(container, frame):
    frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(frame.index * 7 % 50, "D")
    frame.loc[3, "x"], frame.loc[4, "g"], frame.loc[5, "f"], frame.loc[6, "day"] = np.nan, None, np.nan, pd.NaT
    wanted, data = glm(FORMULA, poisson, frame), CONTAINERS[container](frame)
    fit = glm(FORMULA, poisson, data)
    pd.testing.assert_series_equal(fit.coef(), wanted.coef(), rtol=1e-10)
    assert_allclose(wanted.predict(data), fit.predict(frame), rtol=1e-10)
    assert fit.augment().shape == (116, 13)
    assert len(fit.augment(newdata=data)) == 120


def test_dates_count_days_and_times_count_seconds(frame):
    frame["day"] = [datetime.date(1970, 1, 1) + datetime.timedelta(int(k)) for k in frame.k]
    frame["time"] = pd.to_datetime(frame.k, unit="s", utc=True)
    matrix = rglm.model_matrix("~ 0 + day + time + I(day > '1970-01-03')", frame)
    assert_allclose(matrix, np.column_stack([frame.k, frame.k, frame.k <= 2, frame.k > 2]))


def test_pandas_intervals_are_unordered(frame):
    assert list(rglm.model_matrix("~ band", frame.assign(band=pd.cut(frame.x, [0, 5, 10])))) == [
        "(Intercept)",
        "band(5,10]",
    ]


@pytest.mark.parametrize("argument", ["weights", "offset", "subset"])
def test_a_series_goes_to_its_own_rows(argument, frame):
    values = frame.k > 1 if argument == "subset" else frame.k
    wanted = glm("count ~ x", poisson, frame, **{argument: values.to_numpy()}).coef()
    assert_allclose(
        glm("count ~ x", poisson, frame, **{argument: values.sample(frac=1, random_state=0)}).coef(), wanted
    )
    for data in (frame.set_axis(frame.index + 7), frame.set_axis(frame.index // 2)):
        with pytest.raises(DataError, match="wrong rows"):
            glm("count ~ x", poisson, data, **{argument: values.set_axis(values.index[::-1] // 2)})


@pytest.mark.parametrize(
    ("change", "arguments", "words"),
    [
        ({"x": lambda d: d.x.where(d.index != 7, np.inf)}, {}, "'x' is infinite.*row 7"),
        ({"x": lambda d: d.x * 1e200}, {}, "'x'.*Rescale"),
        ({"x": lambda d: d.x * 1e-200}, {}, "'x'.*Rescale"),
        ({"x": np.nan}, {}, "No rows are left.*'x'"),
        ({"y": lambda d: d.y + 1}, {}, "'y'.*coded 1 and 2"),
        ({"y": lambda d: d["count"]}, {}, "'y' is out of range.*cbind"),
        ({"y": -1}, {"family": poisson}, r"'y' is negative \(-1\)"),
        ({}, {"family": rglm.Gamma}, r"'y' is out of range \(0\)"),
        ({"y": lambda d: d.g}, {}, "'y' has 3 distinct values"),
        ({"y": lambda d: d.f}, {"family": "gaussian"}, "'y'.*factor"),
        ({}, {"weights": "z"}, "'z' is negative"),
        ({}, {"weights": "0 * x"}, "every weight is zero"),
        ({}, {"weights": [1, 2]}, "weights has 2 values"),
        ({}, {"subset": np.arange(120)}, "Row numbers are refused"),
        ({}, {"subset": "x > 100"}, "No rows are left"),
        ({"x": lambda d: d.x.where(d.index != 7)}, {"na_action": "fail"}, "'x'.*row 7"),
        ({}, {"family": "binomal"}, "Did you mean 'binomial'"),
        ({}, {"start": [1]}, "start has 1 values"),
        ({}, {"contrasts": {"f": "contr.sum"}}, "'f', which is not in the formula"),
        ({}, {"method": "firth", "family": poisson}, "Firth"),
    ],
)
def test_bad_input_is_named(change, arguments, words, frame):
    with pytest.raises(RglmError, match=words):
        glm("y ~ x", data=frame.assign(**change), **{"family": binomial} | arguments)


def test_a_warning_points_at_the_callers_line(frame):
    with pytest.warns(rglm.DataWarning, match="non-integer") as caught:
        glm("I(x/10) ~ z", binomial, frame)
    assert [warning.filename for warning in caught] == [__file__]


def test_the_first_level_is_failure(frame):
    wanted = glm("y ~ x", binomial, frame).coef()
    frame["answer"] = np.where(frame.y, "yes", "no")
    assert_allclose(glm("answer ~ x", binomial, frame).coef(), wanted)
    assert_allclose(glm("relevel(factor(answer), 'yes') ~ x", binomial, frame).coef(), -wanted)
    assert set(glm("answer ~ x", binomial, frame).predict(type="class")) == {"no", "yes"}
    with pytest.warns(rglm.DataWarning, match="'lo' counts as failure"):
        assert_allclose(glm("f ~ x", binomial, frame).coef(), glm("f != 'lo' ~ x", binomial, frame).coef())


def test_a_difference_of_times_has_rs_unit():
    data = {"start": pd.Timestamp("2020-01-01 08:00"), "end": pd.to_datetime(["2020-01-01 10:00", "2020-01-03 08:30"])}
    assert_allclose(rglm.model_matrix("~ 0 + as.numeric(end - start)", data).iloc[:, 0], [2, 48.5])


@pytest.mark.parametrize(
    "make", [rglm.factor, lambda k: rglm.relevel(rglm.factor(k), 2), lambda k: rglm.cut(k, 2, labels=False)]
)
def test_a_factor_of_an_array_goes_into_a_filtered_frame_by_position(make, frame):
    some = frame[frame.x > 4][::-1]
    pd.testing.assert_series_equal(some.assign(k=make(some.k.to_numpy())).k, make(some.k))
