"""Predictions as columns of a polars frame."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import rglm


@pytest.fixture
def frame(root):
    return pl.read_csv(root / "data" / "birthwt.csv").with_columns(
        lwt=pl.when(pl.col("age") <= 30).then("lwt"),
        group=pl.col("race").replace_strict({1: "white", 2: "black", 3: "other"}),
        is_low=pl.col("low") == 1,
        both=pl.concat_list("age", "ftv").list.to_array(2),
    )


@pytest.mark.parametrize(
    ("fitter", "formula"),
    [(rglm.glm, "bwt ~ lwt + both"), (rglm.lmer, "bwt ~ lwt + (1 | group)"), (rglm.hurdle, "ftv ~ lwt")],
)
def test_each_row_gets_its_own_after_a_sort_and_a_filter(frame, fitter, formula):
    fit = fitter(formula, data=frame)
    moved = frame.with_row_index().lazy().sort("lwt").filter(pl.col("smoke") == 0)
    scored = moved.with_columns(p=fit.predict(pl.all())).collect()
    assert_allclose(scored["p"].to_numpy(), fit.predict(frame).to_numpy()[scored["index"].to_numpy()])
    assert scored["p"].null_count() == scored["lwt"].null_count() > 0


@pytest.mark.parametrize(
    ("response", "dtype"), [("low", pl.Int64), ("is_low", pl.Boolean), ("factor(low)", pl.Enum(["0", "1"]))]
)
def test_classes_keep_their_type(frame, response, dtype):
    fit = rglm.glm(f"{response} ~ lwt", rglm.binomial, frame)
    classes = frame.select(rglm.predict(fit, newdata=pl.all(), type="class", threshold=0.3)).to_series()
    assert classes.dtype == dtype
    wanted = pl.Series(fit.predict(frame, "response").to_numpy(), nan_to_null=True) > 0.3
    assert classes.to_physical().cast(pl.Boolean).to_list() == wanted.to_list()


def test_several_columns_are_a_struct(frame):
    fit = rglm.multinom("group ~ lwt", frame)
    chances = frame.select(fit.predict(pl.all(), "probs").struct.unnest())
    assert chances.columns == ["black", "other", "white"]
    assert_allclose(chances.to_numpy(), fit.predict(frame, "probs"))


def test_a_penalised_fit(frame):
    fit = rglm.glmnet("bwt ~ lwt + group", frame)
    assert_allclose(frame.select(fit.predict(pl.all(), s=9)).to_series().to_numpy(), fit.predict(frame, s=9))


def test_mistakes_are_refused_at_once(frame):
    fit = rglm.lm("bwt ~ lwt", frame)
    for options in ({"type": "chance"}, {"se_fit": True}, {"interval": "prediction", "weights": np.ones(189)}):
        with pytest.raises(rglm.ArgumentError):
            fit.predict(pl.all(), **options)


def test_residuals_cannot_slide_past_dropped_rows(frame):
    fit = rglm.lm("bwt ~ lwt", frame)
    with pytest.raises(pl.exceptions.PolarsError):
        frame.with_columns(r=pl.Series(fit.residuals()))
    kept = frame.with_columns(r=pl.Series(fit.update(na_action="exclude").residuals()), p=fit.predict(pl.all()))
    assert_allclose(kept["r"].to_numpy(), (kept["bwt"] - kept["p"]).to_numpy())


def test_a_struct_chooses_or_sets_the_columns(frame):
    fit = rglm.lm("bwt ~ lwt + smoke", frame)
    scored = frame.with_columns(p=fit.predict(pl.struct("lwt", smoke=pl.lit(1))))
    assert_allclose(scored["p"].to_numpy(), fit.predict(frame.with_columns(smoke=1)))


def test_an_expression_is_refused_as_a_fits_argument(frame):
    with pytest.raises(rglm.DataError, match="subset is a polars expression"):
        rglm.lm("bwt ~ age", frame, subset=pl.col("age") > 20)
