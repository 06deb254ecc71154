"""A fit keeps to the rows that it was given: through edits, in `augment` and `update`, and in a pickle."""

import pickle
import struct

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose

import rglm
from rglm import ArgumentError, DataError, glm, poisson

SHARING = {
    "polars": pl.DataFrame,
    "lazy polars": pl.LazyFrame,
    "arrow": pa.table,
    "pandas": lambda arrays: pd.DataFrame(arrays, copy=False),
    "dict": dict,
    "dict of arrow": lambda arrays: {name: pa.array(array) for name, array in arrays.items()},
    "dict of polars": lambda arrays: {name: pl.Series(array) for name, array in arrays.items()},
}
READERS = {
    "x": [lambda fit: fit.update().coef(), rglm.model_matrix, rglm.augment, lambda fit: fit.add1("~ . + z")],
    "k": [lambda fit: fit.vcovCL("k"), lambda fit: fit.update(weights="k").coef()],
}


def arrays_of(frame):
    return {name: frame[name].to_numpy(copy=True) for name in ("count", "x", "z", "k")}


@pytest.mark.parametrize("container", SHARING)
def test_edits_to_the_arrays_of_a_small_frame_change_nothing(container, frame):
    arrays, readers = arrays_of(frame), READERS["x"] + READERS["k"]
    fit = glm("count ~ x", poisson, SHARING[container](arrays))
    before = [np.array(read(fit)) for read in readers]
    for array in arrays.values():
        array[:50] = 1
    for read, wanted in zip(readers, before, strict=True):
        np.testing.assert_array_equal(read(fit), wanted)


@pytest.mark.parametrize("container", ["polars", "arrow"])
@pytest.mark.parametrize("column", READERS)
@pytest.mark.parametrize("edit", ["one cell", "order"])
def test_edits_to_the_arrays_of_a_large_frame_are_noticed(container, column, edit, make_frame):
    arrays = arrays_of(make_frame(70_000))
    fit = glm("count ~ x", poisson, SHARING[container](arrays))
    before = [read(fit) for read in READERS[column]]
    original = arrays[column].copy()
    arrays[column][:] = original[::-1] if edit == "order" else original + (np.arange(70_000) == 1234)
    for read in READERS[column]:
        with pytest.raises(DataError, match=f"column '{column}' has been edited"):
            read(fit)
    arrays[column][:] = original
    assert READERS[column][0](fit).equals(before[0])


def test_a_large_pandas_frame_that_shares_its_arrays(make_frame):
    arrays = arrays_of(make_frame(70_000))
    fit = glm("count ~ x", poisson, SHARING["pandas"](arrays))
    arrays["x"] *= 2
    if pd.__version__ < "3":  # which has to copy in any case
        assert fit.update().coef().equals(fit.coef())
    else:
        with pytest.raises(DataError, match="column 'x' has been edited"):
            fit.update()


def test_values_from_outside_are_copied(frame):
    x, weights = frame.x.to_numpy(copy=True), frame.k.to_numpy(float)
    w, m = pl.Series(weights), pa.array(x)  # noqa: F841
    fit = glm("count ~ m", poisson, frame, weights=w)
    x[:], weights[:] = 1, 1
    assert fit.update().coef().equals(fit.coef())


@pytest.mark.parametrize("container", [lambda d: d, pl.from_pandas, lambda d: d.to_dict("list")])
def test_augment_takes_only_the_rows_that_were_fitted(container, frame):
    frame.loc[3, "x"] = np.nan
    fit = glm("count ~ x + g", poisson, frame)
    assert_allclose(fit.augment(container(frame.assign(z=0, more=1)))[".resid"], fit.residuals())
    for other, words in [
        (frame.sort_values("z", ignore_index=True), "'[a-z]+' differs in row 0"),
        (frame.assign(g=frame.g.where(frame.index != 7, "d")), "'g' differs in row 7"),
        (frame[["z"]], "no column"),
        (frame[:-1], "index differs"),
    ]:
        with pytest.raises(ArgumentError, match=words):
            fit.augment(container(other))


def test_augment_tells_apart_rows_that_differ_only_in_their_weights(frame):
    fit = glm("k ~ 1", poisson, frame.assign(k=2), weights=frame.x.to_numpy())
    with pytest.raises(ArgumentError, match="differs in row 0"):
        fit.augment(frame.assign(k=2).sort_values("z", ignore_index=True))
    with pytest.raises(ArgumentError, match="not both"):
        fit.augment(frame, frame)


def test_contrasts_go_with_their_factor(frame):
    fit = glm("count ~ x + g + f", poisson, frame, contrasts={"g": "contr.sum", "f": "contr.helmert"})
    wanted = glm("count ~ x + f", poisson, frame, contrasts={"f": "contr.helmert"})
    assert fit.update(". ~ . - g").coef().equals(wanted.coef())
    assert fit.lrtest("g").df == 2
    assert "g" not in fit.step(trace=False, k=10).xlevels


SECRET_NUMBER = 4.5678987


@pytest.fixture
def private(frame):
    """Row 5 has not consented, and row 6 is incomplete."""
    frame = frame.assign(consent=frame.index != 5, note="secret note", f=frame.f.cat.add_categories("secret level"))
    frame.loc[[5, 6], ["x", "g", "f"]] = SECRET_NUMBER, "secret text", "secret level"
    frame.loc[6, "z"] = np.nan
    return frame


def assert_no_secret(stored):
    assert b"secret" not in stored
    assert struct.pack("d", SECRET_NUMBER) not in stored


HOLDERS = {
    "pandas": lambda d: d,
    "labelled": lambda d: d.set_axis(["secret label" if row in (5, 6) else f"r{row}" for row in d.index]),
    "two labels": lambda d: d.set_index([d.g.rename("a"), d.f.rename("b")]),
    "arrow types": lambda d: pa.Table.from_pandas(d).to_pandas(types_mapper=pd.ArrowDtype),
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "dask": lambda d: dd.from_pandas(d, 3),
}


@pytest.mark.parametrize("holder", HOLDERS)
@pytest.mark.parametrize(
    "terms",
    [
        "x + z + g + f",
        "poly(x, 2) + z + factor(g) + as.numeric(as.factor(f))",
        "z + interaction(g, b) + relevel(f, 'mid') + offset(x/9)",
        "z + as.numeric(factor(g)) + C(f, sum) + cbind(x, k) + note - note",
    ],
)
def test_a_pickle_holds_nothing_of_the_rows_left_out(holder, terms, private):
    fit = glm(f"count ~ {terms}", poisson, HOLDERS[holder](private), subset="consent")
    stored = pickle.dumps(fit)
    assert_no_secret(stored)
    loaded = pickle.loads(pickle.dumps(pickle.loads(stored)))
    assert str(loaded) + str(loaded.summary()) == str(fit) + str(fit.summary())
    assert loaded.predict(private[7:], se_fit=True).se_fit.equals(fit.predict(private[7:], se_fit=True).se_fit)
    assert_allclose(loaded.update(data=HOLDERS[holder](private)).coef(), fit.coef())
    if holder == "dask":
        with pytest.raises(rglm.ArgumentError, match=r"without them.*data="):
            loaded.fitted()
        return
    for read in (rglm.model_matrix, rglm.hatvalues, rglm.drop1, lambda f: f.lrtest("z"), lambda f: f.update().coef()):
        np.testing.assert_array_equal(read(loaded), read(fit))
        assert list(read(loaded).index) == list(read(fit).index)
    assert str(loaded.update()) == str(fit.update(". ~ ." if "note" in terms else None))


def test_a_pickle_keeps_the_positions_of_the_rows(private):
    m = private[["x", "k"]].to_numpy()  # noqa: F841
    arguments = {"weights": private.x.to_numpy(), "subset": private.consent.to_numpy(), "na_action": "exclude"}
    fit = glm("count ~ z + m", poisson, private, **arguments)
    assert_no_secret(stored := pickle.dumps(fit))
    loaded = pickle.loads(stored)
    for read in (
        rglm.residuals,
        lambda f: f.vcovCL(private.k.to_numpy()),
        lambda f: f.augment(private),
        lambda f: f.update().fitted(),
    ):
        assert read(loaded).equals(read(fit))
    assert loaded.augment().loc[6, ["count", "z", "m1"]].isna().all()


@pytest.mark.parametrize(
    "changes",
    [{"formula": ". ~ . - z"}, {"subset": None}, {"formula": ". ~ . + scale(x)"}, {"na_action": "fail"}],
    ids=str,
)
def test_a_loaded_fit_refuses_what_needs_the_other_rows(changes, private):
    loaded = pickle.loads(pickle.dumps(glm("count ~ x + z", poisson, private, subset="consent")))
    with pytest.raises(ArgumentError, match=r"rows that the fit left out.*data="):
        loaded.update(**changes)


def test_a_pickle_drops_the_column_of_a_subtracted_term(frame):
    fit = glm("count ~ . - note", poisson, frame[["count", "x"]].assign(note=pd.Categorical(["secret"] * 120)))
    assert_no_secret(stored := pickle.dumps(fit))
    assert pickle.loads(stored).augment().equals(fit.augment().drop(columns="note"))


def test_unused_columns_of_a_large_frame_may_have_any_type(make_frame):
    others = {"long": pl.lit(1, pl.Int128), "money": pl.lit(1).cast(pl.Decimal(9, 2)), "time": pl.time(1, 2)}
    data = pl.DataFrame(arrays_of(make_frame(70_000))).with_columns(**others, m=pl.concat_arr("z", pl.col("z") ** 2))
    assert glm("count ~ x", poisson, data).update(". ~ . + m").rank == 4


def test_a_functions_series_is_matched_by_its_labels(births):
    def within(x, groups):
        return x.groupby(groups).apply(lambda values: values - values.mean()).droplevel(0)

    births["centred"], births["place"] = within(births.lwt, births.race), np.arange(189)[::-1]
    for term in ("within(lwt, race)", "look_up(place)"):
        env = {"within": within, "look_up": lambda keys: pd.Series(births.centred.to_numpy()[::-1]).loc[keys]}
        assert_allclose(rglm.lm(f"bwt ~ {term}", births, env=env).coef(), rglm.lm("bwt ~ centred", births).coef())


def test_a_function_that_has_changed_is_refused(births):
    scores = {1: 0, 2: 1, 3: 5}
    fit = rglm.lm("bwt ~ score(race)", births, env={"score": lambda race: race.map(scores)})
    scores[3] = -5
    with pytest.raises(rglm.FormulaError, match="no longer gives"):
        fit.model_matrix()


def test_floats_cannot_choose_among_long_codes():
    rows = pd.DataFrame({"id": 1234567890123456768 + np.arange(12) % 3, "y": np.arange(12.0)})
    with pytest.raises(DataError, match="held as a float"):
        rglm.lm("y ~ factor(id)", rows).predict(rows.astype(float))
