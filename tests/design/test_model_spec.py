"""The formulaic spec that defines a model's columns, and the blocks that are planned from it."""

import pickle

import formulaic
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import rglm
from rglm import ArgumentError, DataError, glm, model_matrix, poisson
from rglm.model.result import model_of


def design_of(fit):
    return model_of(fit).design


def spec_of(formula, data, **arguments):
    return design_of(glm(formula, poisson, data, **arguments)).model_spec


def as_array(matrix, output):
    return matrix.toarray() if output == "sparse" else np.asarray(matrix)


@pytest.mark.parametrize("output", ["pandas", "numpy", "sparse"])
@pytest.mark.parametrize(
    "terms",
    [
        "1",
        "0 + g:b",
        "x * f + b/z",
        "x * z * b * I(k > 1)",
        "ns(x, 3):g + ordered(k) + offset(z/9)",
        "C(f, sum, 1) * C(g, Diff) + scale(z)",
    ],
)
def test_the_spec_gives_the_rows_of_the_fit(terms, output, frame):
    fit = glm(f"count ~ {terms}", poisson, frame)
    spec = pickle.loads(pickle.dumps(design_of(fit).model_spec))
    assert isinstance(spec, formulaic.ModelSpec)
    assert list(spec.column_names) == list(fit.coef().index)
    rows = spec.get_model_matrix(frame[7:9].drop(columns="count"), output=output)
    assert_allclose(as_array(rows, output), model_matrix(fit)[7:9], 1e-14)
    assert rows.model_spec.column_names == spec.column_names


def test_crossed_factors_of_two_levels(frame):
    assert_array_equal(model_matrix("~ b * I(k > 1)", frame).iloc[:, 3], frame.b & (frame.k > 1))


def test_any_kind_of_data_and_formulaics_own_entry_point(frame):
    spec = spec_of("count ~ x + g", frame)
    wanted = pd.DataFrame([[1, 2, 0, 1], [1, 3, 0, 1]], columns=["(Intercept)", "x", "gB", "gc"], dtype=float)
    for new in ({"x": [2, 3], "g": "c"}, pl.DataFrame({"x": [2, 3], "g": ["c", "c"]})):
        assert wanted.equals(pd.DataFrame(spec.get_model_matrix(new)))
    assert list(formulaic.model_matrix(spec, frame[4:6]).index) == [4, 5]
    with pytest.raises(DataError, match="never saw the level 'd'"):
        spec.get_model_matrix({"x": 1, "g": "d"})


def test_terms_variables_and_contrasts(frame):
    frame["Sepal.Length"], frame["my var"], power = frame.x, frame.z, 2  # noqa: F841
    fit = glm("count ~ Sepal.Length * C(f, sum) + log(k^power) + `my var` + g", poisson, frame)
    spec = design_of(fit).model_spec
    assert spec.required_variables == {"Sepal.Length", "f", "k", "my var", "g"}
    assert list(spec.term_indices.values()) == [[0], [1], [2, 3], [4], [5], [6, 7], [8, 9]]
    assert spec.term_indices["g"] == [6, 7]
    assert_array_equal(spec.factor_contrasts["C(f, sum)"].get_coding_matrix(), [[1, 0], [0, 1], [-1, -1]])
    assert list(spec.factor_contrasts["g"].get_coding_matrix()) == ["B", "c"]
    part = spec.subset("C(f, sum) + `my var`")
    assert part.required_variables == {"f", "my var"}
    assert model_matrix(fit).iloc[:, [0, 2, 3, 5]].equals(pd.DataFrame(part.get_model_matrix(frame[["f", "my var"]])))


def test_the_spec_evaluates_no_other_formula(frame):
    with pytest.raises(ArgumentError, match="only its own terms"):
        spec_of("count ~ x", frame).update(formula="np.exp(z)").get_model_matrix(frame)


@pytest.mark.parametrize("output", ["pandas", "numpy", "sparse"])
@pytest.mark.parametrize("terms", ["k1 + k", "cbind(a = x, a = z):k", "cbind(x, z^2, z^3)", "`log(x)` + log(x) + `1`"])
def test_columns_with_the_same_name_are_all_kept(terms, output, frame):
    frame = frame.assign(k=pd.Categorical(frame.k - 1), k1=frame.z, **{"log(x)": frame.z, "1": frame.k})
    fit = glm(f"count ~ {terms}", poisson, frame)
    assert fit.rank == len(design_of(fit).model_spec.column_names)
    rows = design_of(fit).model_spec.get_model_matrix(frame, output=output)
    assert_allclose(as_array(rows, output), model_matrix(fit))


@pytest.mark.parametrize("output", ["pandas", "numpy", "sparse"])
def test_missing_values(output, frame):
    spec, new = spec_of("count ~ x + g", frame), pd.DataFrame({"x": [1, None, 3], "g": ["a", "c", None]}, [5, 5, 6])
    rows = as_array(spec.get_model_matrix(new, output=output), output)
    assert_array_equal(rows, [[1, 1, 0, 0], [np.nan] * 4, [np.nan] * 4])
    assert_array_equal(as_array(spec.get_model_matrix(new, output=output, na_action="drop"), output), rows[:1])
    assert_array_equal(as_array(spec.update(output=output).get_model_matrix(new, drop_rows={0}), output), rows[1:])
    with pytest.raises(DataError, match="missing values in 'x', 'g'"):
        spec.get_model_matrix(new, na_action="raise")


def test_the_spec_holds_no_label_of_a_row_left_out(frame):
    frame.loc[0, "g"] = "secret"
    assert b"secret" not in pickle.dumps(spec_of("count ~ factor(g)", frame, subset=frame.index > 0))


@pytest.mark.parametrize(
    ("terms", "sizes"),
    [("a + b + x", (300, 140)), ("a + b + x:b", (99, 9)), ("a * b", (18, 17)), ("a * b", (35, 31))],
)
def test_two_crossed_factors_of_many_levels(terms, sizes):
    rng, rows = np.random.default_rng(0), 6000
    codes = {"a": np.arange(rows) % sizes[0], "b": np.arange(rows) // sizes[0] % sizes[1]}
    codes["b"] = np.arange(rows) % sizes[1] if "*" in terms else rng.integers(sizes[1], size=rows)
    data = pd.DataFrame({name: pd.Categorical(values) for name, values in codes.items()})
    data = data.assign(x=rng.normal(size=rows), y=rng.normal(size=rows), w=rng.uniform(1, 2, rows))
    a, b = (np.eye(size)[values][:, 1:] for size, values in zip(sizes, codes.values(), strict=True))
    x = data[["x"]].to_numpy()
    crossed = (b[:, :, None] * a[:, None, :]).reshape(rows, -1) if "*" in terms else x
    matrix = np.hstack([np.ones((rows, 1)), a, b, x * np.eye(sizes[1])[codes["b"]] if "x:b" in terms else crossed])
    fit, weighted = glm(f"y ~ {terms}", data=data, weights="w"), matrix.T * data.w.to_numpy()
    assert len(design_of(fit).plan.groups) == (1 if "*" in terms else 2)
    assert_array_equal(model_matrix(fit), matrix)
    assert_allclose(fit.coef(), np.linalg.solve(weighted @ matrix, weighted @ data.y), atol=1e-9)
    assert_allclose(fit.vcov() / fit.summary().dispersion, np.linalg.inv(weighted @ matrix), atol=1e-9)


OWN = np.array([[2.0, 0], [-1, 1], [-1, -1]])


@pytest.mark.parametrize(
    ("given", "names", "matrix"),
    [
        (OWN, ["f1", "f2"], OWN),
        (OWN[:, 0].tolist(), ["f1"], OWN[:, :1]),
        (pd.DataFrame(OWN, ["lo", "mid", "hi"], ["A", "B"])[::-1], ["fA", "fB"], OWN),
    ],
)
def test_the_users_own_contrast_matrix(given, names, matrix, frame):
    fit = glm("count ~ f", poisson, frame, contrasts={"f": given})
    assert list(fit.coef().index[1:]) == names
    assert_array_equal(model_matrix(fit)[names], matrix[frame.f.cat.codes])
    assert_array_equal(design_of(fit).model_spec.factor_contrasts["f"].get_coding_matrix(), matrix)


def test_a_matrix_in_the_formula_is_filled_out_as_in_r(frame):
    columns = model_matrix("~ C(f, c(1, 0, -1))", {"f": frame.f.cat.categories.astype(frame.f.dtype)}).iloc[:, 1:]
    assert_allclose(columns, [[1, 0.4082483], [0, -0.8164966], [-1, 0.4082483]], 1e-6)


@pytest.mark.parametrize(
    ("given", "words"), [(OWN[:2], "do not fit its 3 levels"), (OWN * np.nan, "finite"), ([["a"]], "matrix of numbers")]
)
def test_a_contrast_matrix_that_cannot_serve(given, words, frame):
    with pytest.raises(rglm.RglmError, match=words):
        glm("count ~ f", poisson, frame, contrasts={"f": given})


def test_a_fit_has_its_spec_and_takes_formulas_as_scopes(logit, births):
    np.testing.assert_array_equal(logit.model_spec.get_model_matrix(births), logit.model_matrix())
    assert list(logit.add1(formulaic.Formula("lwt + ht + ht:ui")).index) == ["<none>", "ht"]
    assert list(logit.drop1(formulaic.Formula("smoke")).index) == ["<none>", "smoke"]
    assert logit.lrtest(formulaic.Formula("low ~ lwt"))["Df"].iloc[1] == -3
