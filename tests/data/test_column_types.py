"""A value means in a formula what it means in the user's own library, in the fit and in new data."""

import datetime
import decimal
import fractions
import uuid
import zoneinfo

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rglm
from rglm import DataError, RglmError, glm, model_matrix, poisson

Y = [4, 1, 7, 2, 9, 3, 6, 5, 12]
CONTAINERS = {
    "pandas": lambda d: d,
    "arrow": lambda d: pa.Table.from_pandas(d),
    "arrow types": lambda d: pa.Table.from_pandas(d).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_pandas,
    "dict of polars": lambda d: pl.from_pandas(d).to_dict(),
    "dict of arrow": lambda d: {name: pa.array(column) for name, column in d.items()},
    "dask": lambda d: dd.from_pandas(d, npartitions=3),
}


@pytest.fixture(params=CONTAINERS)
def held(request):
    return CONTAINERS[request.param]


def matrix(terms, data):
    result = model_matrix(f"~ {terms}", data)
    return result.compute() if isinstance(result, dd.DataFrame) else result


def values(expression, data):
    return matrix(f"0 + as.numeric({expression})", data).iloc[:, 0].tolist()


def assert_same_matrix(terms, data, wanted):
    mine, theirs = matrix(terms, data), matrix(terms, wanted)
    assert list(mine) == list(theirs)
    assert_array_equal(mine, theirs)


# float32

DOSES = pd.DataFrame({"y": Y, "dose": [0.1, 0.2, 0.7] * 3})
JUMPS = (
    "I(dose > 0.2) + I(dose == 0.7) + I(dose %in% c(0.1, 0.7)) + cut(dose, c(0, 0.1, 0.2, 0.7)) + factor(dose)"
    " + factor(dose, levels = c(0.7, 0.1, 0.2)) + floor(dose * 10) + I(dose - 0.2 > 0) + paste(dose)"
    " + I(dose >= max(dose))"
)


@pytest.mark.parametrize("dtype", ["float32", "Float32"])
def test_float32_is_the_decimal_that_was_typed(dtype, held):
    assert_same_matrix(JUMPS, held(DOSES.astype({"dose": dtype})), DOSES)


def test_other_narrow_floats():
    assert_same_matrix(JUMPS, DOSES.astype({"dose": "float16"}), DOSES)
    narrow = DOSES.dose.astype("float32")
    assert rglm.levels(narrow) == rglm.levels(narrow.astype("category")) == ["0.1", "0.2", "0.7"]
    assert rglm.cut(narrow, [0, 0.2, 1]).equals(rglm.cut(DOSES.dose, [0, 0.2, 1]))


def test_every_float32_is_read_as_numpy_prints_it():
    rng = np.random.default_rng(0)
    typed = (rng.integers(1, 10**6, 3000) * 10.0 ** rng.integers(-35, 30, 3000)).astype("float32")
    assert [float(level) for level in rglm.levels(typed)] == [float(str(number)) for number in np.unique(typed)]


def test_float32_meets_the_users_constants_and_functions():
    data = DOSES.astype({"dose": "float32"})
    widened, narrow = float(data.dose[1]), np.float32(0.2)  # noqa: F841

    def is_high(dose):
        return dose > 0.2

    for expression, frame in [("dose >= widened", data), ("dose >= narrow", DOSES), ("dose >= median(dose)", data)]:
        assert model_matrix(f"~ I(dose - median(dose)) + I({expression})", frame).iloc[:3, 2].tolist() == [0, 1, 1]
    assert model_matrix("~ is_high(dose)", data).iloc[:3, 1].tolist() == [0, 0, 1]


@pytest.mark.parametrize("term", ["factor(dose)", "cut(dose, 3)", "I(dose > median(dose))"])
def test_new_data_may_have_another_width(term):
    narrow = DOSES.astype({"dose": "float32"})
    wanted = glm(f"y ~ {term}", poisson, DOSES).predict(DOSES)
    assert_allclose(glm(f"y ~ {term}", poisson, DOSES).predict(narrow), wanted)
    for new in (DOSES, narrow, narrow.astype(float)):
        assert_allclose(glm(f"y ~ {term}", poisson, narrow).predict(new), wanted)


def test_a_multiple_of_a_float32_column_is_still_aliased():
    assert glm("y ~ dose + I(3 * dose)", poisson, DOSES.astype({"dose": "float32"})).rank == 2


# Times

DAYS = pd.to_datetime(["2023-06-30", "2023-07-01", "2023-12-01"] * 3)
TOKYO = pd.DataFrame({"y": Y, "when": DAYS.tz_localize("Asia/Tokyo"), "day": DAYS})


def test_times_are_read_on_their_own_clocks(held):
    data = held(TOKYO)
    assert list(matrix("factor(when)", data))[1:] == ["factor(when)2023-07-01", "factor(when)2023-12-01"]
    for test in (
        '>= "2023-07-01"',
        '>= as.Date("2023-07-01")',
        '>= "2023-06-30T15:00Z"',
        '%in% c("2023-07-01 00:00", "2023-12-01")',
    ):
        assert values(f"when {test}", data) == [0, 1, 1] * 3
    assert values("as.Date(when) - day", data) == values("when - day", data) == [0] * 9
    assert values('as.Date(when, tz = "UTC") - day', data) == [-1] * 9
    assert values("when", data)[0] == TOKYO.when[0].timestamp()


@pytest.mark.parametrize(
    "zone", ["America/New_York", zoneinfo.ZoneInfo("Europe/Paris"), datetime.timezone(datetime.timedelta(hours=-3.5))]
)
def test_any_kind_of_zone(zone):
    when = pd.Series(DAYS.tz_localize(zone))
    for column in (when, when.astype(object), when.astype("category")):
        assert rglm.levels(column) == ["2023-06-30", "2023-07-01", "2023-12-01"]


@pytest.mark.parametrize("term", ["when", "factor(when)", "as.Date(when)", 'I(when >= "2023-07-01")'])
def test_new_times_are_put_in_the_zone_of_the_fit(term):
    fit = glm(f"y ~ {term}", poisson, TOKYO)
    for when in (TOKYO.when.dt.tz_convert("America/Lima"), TOKYO.day, TOKYO.day.astype(str)):
        assert_allclose(fit.predict({"when": when}), fit.predict())


def test_categorical_times_are_put_in_the_zone_of_the_fit():
    fit = glm("y ~ when", poisson, TOKYO.astype({"when": "category"}))
    elsewhere = TOKYO.when.dt.tz_convert("UTC")
    for when in (elsewhere, elsewhere.astype("category")):
        assert_allclose(fit.predict({"when": when}), fit.predict())


def test_a_zone_is_not_guessed():
    with pytest.raises(DataError, match=r"'day'.*no time zone in the fit.*Asia/Tokyo"):
        glm("y ~ day", poisson, TOKYO).predict({"day": TOKYO.when})
    with pytest.raises(DataError, match="others have none"):
        model_matrix("~ when", {"when": pd.Series([TOKYO.when[0], TOKYO.day[1]], dtype=object)})
    with pytest.raises(DataError, match="no time zone 'Mars'"):
        model_matrix("~ as.Date(when, tz = 'Mars')", TOKYO)


def test_an_hour_that_the_clocks_repeat_is_two_levels():
    when = pd.to_datetime(["2023-10-29 00:30", "2023-10-29 01:30"], utc=True).tz_convert("Europe/Berlin")
    assert rglm.levels(when) == ["2023-10-29 02:30:00", "2023-10-29 02:30:00+01:00"]
    assert values('when == "2023-10-29 02:30"', {"when": when}) == [1, 0]


def test_the_users_function_sees_the_zone():
    def hour(when):
        return when.dt.hour + when.dt.tz_convert("UTC").dt.hour

    assert model_matrix("~ hour(when)", TOKYO).iloc[:, 1].tolist() == [15] * 9


STAYS = pd.DataFrame({"start": pd.Timestamp("2022-03-01"), "stay": pd.to_timedelta([6, 36, 336], unit="h")})
STAYS["end"] = STAYS.start + STAYS.stay


@pytest.mark.parametrize(
    ("expression", "wanted"),
    [
        ('stay, units = "days"', [0.25, 1.5, 14]),
        ('end - start, "mins"', [360, 2160, 20160]),
        ('abs(start - end) * 2, units = "hour"', [12, 72, 672]),
        ("difftime(end, start)", [6, 36, 336]),
        ('difftime(end, "2022-03-01", units = "weeks")', [1 / 28, 3 / 14, 2]),
        ('difftime(end, start, units = "days") > 1', [0, 1, 1]),
        ('stay/as.difftime(2, units = "hours")', [3, 18, 168]),
        ("end - start == stay", [1, 1, 1]),
        ("start + stay == end", [1, 1, 1]),
        ("end > start + 1", [0, 1, 1]),
        ("pmin(end, start + 1) - start", [6, 24, 24]),
        ("ifelse(end > start + 1, start, end) == start", [0, 1, 1]),
        ('cut(end, as.Date(c("2022-03-01", "2022-03-15", "2022-04-01")))', [1, 1, 2]),
    ],
)
def test_durations(expression, wanted, held):
    assert_allclose(values(expression, held(STAYS)), wanted)


def test_durations_as_levels_are_numbers():
    assert rglm.levels(pd.to_timedelta([10, 2], unit="D")) == ["2", "10"]


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ('end, units = "days"', "only with a duration"),
        ('stay, units = "years"', "Unknown units 'years'"),
        ("stay > end", "duration cannot be set against a date"),
        ("difftime(stay, start)", "a date or a time is needed"),
    ],
)
def test_mistakes_with_durations(expression, words):
    with pytest.raises(RglmError, match=words):
        values(expression, STAYS)


# Long integers

BASE = 2**61


@pytest.mark.parametrize("dtype", ["int64", "Int64", "UInt64"])
def test_long_integers_stay_exact(dtype, held):
    last = [10, 9, 100] * 3 + [None] * (dtype != "int64")
    data = held(pd.DataFrame({"id": pd.array([n and BASE + n for n in last], dtype)}))
    assert list(matrix("factor(id)", data))[1:] == [f"factor(id){BASE + 10}", f"factor(id){BASE + 100}"]
    for test, wanted in {
        f"== {BASE + 10}": [1, 0, 0],
        f"> {BASE + 9}": [1, 0, 1],
        "!= 2^61 + 9": [1, 0, 1],
        f"%in% c({BASE + 9}, {BASE + 100})": [0, 1, 1],
        f"%in% {BASE + 9}:{BASE + 11}": [1, 1, 0],
        f"- {BASE}": [10, 9, 100],
        "%% 2": [0, 1, 0],
    }.items():
        assert values(f"id {test}", data)[:9] == wanted * 3


@pytest.mark.parametrize("base", [BASE, -BASE, 2**63, 10**25])
def test_long_integers_from_python(base):
    ids, wanted = [base + 2, base + 1, base + 3] * 3, [base + 1, None]  # noqa: F841
    for data in ({"id": [*ids, None]}, [{"id": n} for n in (*ids, None)], {"id": list(map(decimal.Decimal, ids))}):
        assert rglm.model_matrix("~ I(id %in% wanted)", data).iloc[:3, 1].tolist() == [0, 1, 0]
    fit = glm("y ~ factor(id)", poisson, {"y": Y, "id": ids})
    assert_allclose(fit.predict({"id": [str(n) for n in ids]}), fit.predict())


def test_long_integers_as_clusters():
    data = pd.DataFrame({"y": [*Y, None], "k": [1, 2, 3] * 3 + [None], "x": range(10)})
    data["id"] = pd.array([BASE + 1, BASE + 2, BASE + 3] * 3 + [None], "Int64")
    fit = glm("y ~ x", poisson, data)
    assert_allclose(fit.vcovCL("id"), fit.vcovCL("k"))


@pytest.mark.parametrize("term", ["I(id == rounded)", "I(id %in% rounded)", f"I(rounded == {BASE + 1})"])
def test_a_rounded_identifier_is_refused(term):
    with pytest.raises(DataError, match="lost the last digits"):
        model_matrix(f"~ {term}", {"id": [BASE + 1, BASE + 2, 5], "rounded": [BASE + 1.0, 2, 3]})


# Level order

ORDER, CELLS = ["z", "a", "m"], ["a", "m", "z"] * 3


@pytest.mark.parametrize(
    "column",
    [
        pl.Series(CELLS, dtype=pl.Enum(ORDER)),
        pa.DictionaryArray.from_arrays([1, 2, 0] * 3, ORDER),
        pa.chunked_array([pa.DictionaryArray.from_arrays([1, 2, 0], ORDER)] * 3),
    ],
    ids=["enum", "dictionary", "chunks"],
)
def test_levels_keep_their_order_outside_a_frame(column):
    y = Y  # noqa: F841
    for fit in (glm("y ~ column", poisson, {"y": Y, "column": column}), glm("y ~ column", poisson)):
        assert fit.xlevels == {"column": ORDER}
    assert (
        rglm.levels(column) == rglm.levels(rglm.expand_grid(g=column).g) == rglm.levels(rglm.cbind(g=column).g) == ORDER
    )


# Matrices

M = np.column_stack([np.arange(9.0), np.arange(9) ** 2 % 5])
MATRICES = {
    "array": lambda m: {"y": Y, "m": m},
    "lists": lambda m: {"y": Y, "m": m.tolist()},
    "polars": lambda m: pl.DataFrame({"y": Y, "m": m}),
    "dict of polars": lambda m: {"y": Y, "m": pl.Series(m)},
    "arrow": lambda m: pa.table({"y": Y, "m": pa.FixedSizeListArray.from_arrays(m.ravel(), m.shape[1])}),
    "records": lambda m: np.array(list(zip(Y, m, strict=True)), [("y", int), ("m", float, m.shape[1])]),
}


@pytest.mark.parametrize("container", MATRICES)
def test_a_matrix_is_one_variable(container):
    gappy = np.where(M == 8, np.nan, M)
    wanted, data = glm("y ~ m1 + m2", poisson, {"y": Y, "m1": gappy[:, 0], "m2": M[:, 1]}), MATRICES[container](gappy)
    fit = glm("y ~ .", poisson, data)
    pd.testing.assert_series_equal(fit.coef(), wanted.coef())
    pd.testing.assert_frame_equal(fit.augment(), wanted.augment())
    assert_allclose(fit.predict(data)[:8], wanted.predict())
    assert_allclose(fit.update(". ~ . + offset(0 * y)").coef(), wanted.coef())
    assert list(fit.augment(newdata=data)) == ["y", "m", ".fitted"]


def test_a_new_matrix_is_matched_by_name_and_width():
    y, m = Y, pd.DataFrame(M, columns=["a", "b"])  # noqa: F841
    fit = glm("y ~ m", poisson)
    for new in (M, m[["b", "a"]], pl.from_pandas(m[["b", "a"]])):
        assert_allclose(fit.predict({"m": new}), fit.predict())
    for new, words in [
        (M[0], "2 columns in the fit, but here it has 1"),
        (M.T, "here it has 9"),
        (m.rename(columns={"b": "c"}), "not 'a', 'c'"),
        (M.astype(str), "2-D array of numbers"),
        (M[:, :, None], "2-D array of numbers"),
    ]:
        with pytest.raises(DataError, match=f"'m'.*{words}"):
            fit.predict({"m": new})


def test_one_column_is_a_vector_and_a_mask_is_missing():
    fit = glm("y ~ x + g", poisson, {"y": Y, "x": M[:, 0], "g": CELLS})
    assert_allclose(fit.predict({"x": M[:, :1], "g": np.array(CELLS)[:, None]}), fit.predict())
    with pytest.raises(DataError, match="1 column in the fit, but here it has 2"):
        fit.predict({"x": M, "g": "a"})
    assert glm("y ~ m", poisson, {"y": Y, "m": np.ma.masked_equal(M, 8)}).nobs() == 8


# Other types


@pytest.mark.parametrize(
    "cells",
    [
        pd.period_range("2020-01", periods=3, freq="M"),
        [datetime.time(hour) for hour in (8, 9, 10)],
        pl.Series([datetime.time(hour) for hour in (8, 9, 10)]),
        [uuid.UUID(int=number) for number in range(3)],
        [datetime.date(2020, 1, 1), datetime.date(2020, 1, 2), "unknown"],
    ],
    ids=["period", "time", "polars time", "uuid", "dates and text"],
)
def test_values_that_only_have_labels_are_levels_on_request(cells):
    with pytest.raises(DataError, match=r"'v'.*holds \w+ values.*factor\(v\)"):
        model_matrix("~ v", {"v": cells})
    assert model_matrix("~ factor(v)", {"v": cells}).shape == (3, 3)


class Kilograms(pa.ExtensionType):
    def __init__(self):
        super().__init__(pa.float64(), "test.kilograms")

    def __arrow_ext_serialize__(self):
        return b""

    @classmethod
    def __arrow_ext_deserialize__(cls, storage_type, serialized):
        return cls()


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        ([object(), object(), object()], "object values"),
        ([b"a", b"b", b"a"], "bytes values"),
        (pd.Series([(1, 2), (3, 4), (1, 2)]), "tuple values"),
        (pl.Series([{"a": 1}, {"a": 2}, {"a": 3}]), "containers"),
        ([["a", "b"]] * 3, "containers"),
        (pa.array([[1], [2, 3], [4]]), "containers"),
        (pa.ExtensionArray.from_storage(Kilograms(), pa.array([1.0, 2.0, 3.0])), "test.kilograms values"),
    ],
)
def test_an_unknown_type_is_refused_only_if_it_is_used(cells, words):
    data = {"x": [1, 2, 4], "v": cells}
    with pytest.raises(DataError, match=f"'v'.*{words}"):
        model_matrix("~ factor(v)", data)
    assert model_matrix("~ x", data).shape == (3, 2)


def test_mixed_kinds_of_number_are_numbers():
    cells = [fractions.Fraction(1, 2), decimal.Decimal("1.5"), 2, pd.NaT, np.float32(4)]
    assert model_matrix("~ v", {"v": cells}).v.tolist() == [0.5, 1.5, 2, 4]


VISITS = pd.DataFrame({"day": pd.to_datetime(["2024-01-05", "2024-02-01", "2024-03-13"]), "y": [1.0, 2, 4]})


def test_numbers_are_refused_where_the_fit_had_dates():
    with pytest.raises(rglm.DataError, match="'day', it held dates in the fit, but here it holds numbers"):
        rglm.lm("y ~ day", VISITS).predict({"day": [45352]})


@pytest.mark.parametrize(
    ("term", "cells"),
    [
        ('as.Date(day, "%d/%m/%Y")', ["05/01/2024", "1/2/2024", "13/03/2024"]),
        ('as.Date(day, format = "%d %b %y")', ["05 Jan 24", "01 Feb 24", "13 Mar 24"]),
        ('as.Date(day, format = "%Y%m%d")', [20240105, 20240201, 20240313]),
        ('as.Date(day, "%d%m%Y")', [5012024, 1022024, 13032024]),
        ('as.Date(day, "%d %b %Y")', ["5 January 2024", "1 Feb 2024", "13 March 2024"]),
        ('as.Date(day, origin = "1899-12-30")', [45296, 45323, 45364]),
    ],
)
def test_other_spellings_of_dates(term, cells):
    found, expected = rglm.lm(f"y ~ {term}", VISITS.assign(day=cells)), rglm.lm("y ~ day", VISITS)
    assert found.coefficients.tolist() == pytest.approx(expected.coefficients.tolist())


@pytest.mark.parametrize(
    ("term", "cells", "words"),
    [
        ('as.Date(day, "%m/%d/%Y")', ["05/01/2024", "1/2/2024", "13/03/2024"], "'13/03/2024' is not a date.*row 2"),
        ('as.Date(day, "%F")', ["2024-01-05", "today", "2024-03-13"], "'today' is not a date"),
        ('as.Date(day, "%d/%m")', ["05/01", "1/2", "13/03"], "has no year"),
        ("as.Date(day)", [20240105, 20240201, 20240313], "20240105 is no count of days"),
    ],
)
def test_dates_that_do_not_fit_their_spelling(term, cells, words):
    with pytest.raises(rglm.DataError, match=words):
        rglm.lm(f"y ~ {term}", VISITS.assign(day=cells))


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical])
@pytest.mark.parametrize("gap", ["c", None])
def test_long_polars_text_gives_the_fit_of_pandas(kind, gap):
    rows = {"g": ["gone", *["b", "a", gap, "B"] * 400], "y": np.arange(1601.0) % 7}
    found = rglm.lm("y ~ g", pl.DataFrame(rows).cast({"g": kind})[1:])
    pd.testing.assert_series_equal(found.coefficients, rglm.lm("y ~ g", pd.DataFrame(rows)[1:]).coefficients)


def test_effects_of_a_date_are_by_the_day():
    fit = rglm.lm("y ~ day", VISITS)
    for effects in (fit.avg_slopes(), fit.avg_comparisons()):
        assert effects.estimate[0] == pytest.approx(fit.coefficients["day"], rel=1e-5)
