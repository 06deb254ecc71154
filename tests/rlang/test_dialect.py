"""formulaic's and patsy's spellings, checked against formulaic itself, and the functions that reorder levels."""

import math

import dask.dataframe as dd
import formulaic
import numpy as np
import pandas as pd
import pytest
from formulaic.transforms import center, stateful_transform  # noqa: F401
from formulaic.transforms import contrasts as codings
from numpy.testing import assert_allclose, assert_array_equal

import rglm
from rglm import FormulaError, RglmError, glm, model_matrix, poisson
from rglm.rlang.parser import formula_text
from rglm.sources.opening import matrix_of, open_data


@pytest.fixture
def frame(make_frame):
    """formulaic sorts capitals first, and R does not."""
    frame = make_frame()
    return frame.assign(g=frame.g.str.lower().astype(object), **{"a b": frame.z})


CONTRASTS = [
    *("Treatment()", "Treatment('b')", "Treatment(reference='c')", "contr.treatment('b')"),
    *("contr.treatment(base='c')", "contr.treatment()", "contr.SAS()", "contr.SAS('b')", "Sum", "Sum()", "contr.sum()"),
    *("Diff", "contr.diff", "Diff(backward=False)", "Helmert", "Helmert(reverse=False)", "contr.helmert(scale=True)"),
    *("Poly", "Poly(scores=[1, 2, 7])", "contr.poly(scores=[1, 2, 7])", "[[1], [0], [-1]]", "[[1, 2], [0, 1], [3, 0]]"),
    *("levels=['c', 'a', 'b']", "Sum, levels=('c', 'a', 'b')", "contrasts=Diff"),
]
WITHOUT_QUANTILES = [
    *(f"C(g, {contrast})" for contrast in CONTRASTS),
    *("C(k, Treatment(2))", "C(k, contr.treatment(base=3))", "C(b, Treatment(True))", "C(f, Sum) * C(g, Diff)"),
    *("Q('a b')", "center(x)", "standardize(x)", "standardize(x, ddof=1)", "standardize(x, rescale=False)"),
    *("scale(x, ddof=0)", "{x / 10}", "{z * 7 // 2}", "I(-x % 3 * 2)", "I(k%2)"),
    *("cr(x, knots=[3, 5])", "cc(x, knots=[4, 6], lower_bound=2, upper_bound=8)"),
    *("cr(x, knots=[5], constraints='center')", "bs(x, knots=[5], lower_bound=0, upper_bound=10)"),
]
WITH_QUANTILES = [
    *("cr(x, df=4)", "cr(round(x), 5)", "cc(x, df=4, constraints='center')", "cr(x, 3, constraints=[[1, 0, 0, 0]])"),
    *("cr(x, 4, lower_bound=2, extrapolation='clip')", "cr(x, 4, upper_bound=8, extrapolation='zero')"),
    *("0 + bs(x, df=5, include_intercept=True)", "bs(x, 3, degree=0, lower_bound=0)"),
    *(f"bs(x, df=5, lower_bound=2, extrapolation='{how}')" for how in ("clip", "zero", "extend")),
]


@pytest.mark.parametrize("terms", WITHOUT_QUANTILES + WITH_QUANTILES)
def test_the_values_are_formulaics_in_the_fit_and_on_new_rows(terms, frame):
    fit, theirs = glm(f"count ~ {terms}", poisson, frame), formulaic.model_matrix(terms, frame, context={})
    assert_allclose(model_matrix(fit), theirs, atol=1e-12)
    new = frame[:2].assign(x=[2.5, 8.5])
    assert_allclose(model_matrix(fit, new), theirs.model_spec.get_model_matrix(new), atol=1e-12)


def test_on_dask_each_works_or_is_refused_by_name(frame):
    terms = " + ".join([*WITHOUT_QUANTILES, "polym(x, z, degree = 2)", "fct_relevel(g, 'c')", "I(g in ['a'])"])
    parts = dd.from_pandas(frame, 3)
    assert_allclose(model_matrix(f"~ {terms}", parts).compute(), model_matrix(f"~ {terms}", frame), atol=1e-12)
    for term in ("cr(x, df = 4)", "reorder(g, x)", "from_lowest(x)"):
        with pytest.raises(FormulaError, match=rf"In '{term[:2]}.*Dask"):
            model_matrix(f"~ {term}", parts)


@pytest.mark.parametrize(
    ("terms", "names"),
    [
        ("C(g, Treatment('b'))", ['C(g, Treatment("b"))a', 'C(g, Treatment("b"))c']),
        ("C(f, Sum) + C(f, Diff)", ["C(f, Sum)lo", "C(f, Sum)mid", "C(f, Diff)mid", "C(f, Diff)hi"]),
        ("C(g, Treatment)", ["C(g, Treatment)b", "C(g, Treatment)c"]),
        ("Q('a b') + {x / 10}", ["`a b`", "I(x/10)"]),
        ("(k not  in (1,2))", ["k not in [1, 2]TRUE"]),
        ("C(k, contr.treatment(3))", ["C(k, contr.treatment(3))2", "C(k, contr.treatment(3))3"]),
        ("polym(x, z, degree = 1)", ["polym(x, z, degree = 1)1.0", "polym(x, z, degree = 1)0.1"]),
    ],
)
def test_names(terms, names, frame):
    assert list(model_matrix(f"~ {terms}", frame))[1:] == names


def test_in_is_rs_in(frame):
    columns = model_matrix("~ I(g in ['a', 'c']) + I(k + 1 not in [2, 3])", frame).iloc[:, 1:]
    assert_array_equal(columns, np.column_stack([frame.g != "b", frame.k == 3]))
    assert glm("count ~ x", poisson, frame, subset="g in ['a']").nobs() == (frame.g == "a").sum()


@pytest.mark.parametrize("term", ["center(x)", "cr(x, 3, constraints='center')", "bs(x, 2, degree=0, lower_bound=0)"])
def test_a_missing_value_drops_only_its_own_row(term, frame):
    with_gap = frame.assign(x=frame.x.mask(frame.index == 0))
    assert_allclose(model_matrix(f"~ {term}", with_gap), model_matrix(f"~ {term}", frame[1:]), atol=1e-14)


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ("C(g, Treatment('z'))", "'z' is not among the levels.*'a', 'b', 'c'"),
        ("C(g, levels=['a', 'b'])", "leave out 'c'"),
        ("C(g, [[1], [0]])", "do not fit its 3 levels"),
        ("C(g, [[1], [0, 1], [2]])", "same length"),
        ("C(g, Sum, contrasts=Diff)", "twice"),
        ("C(g, Sum(omit=1))", "no argument 'omit'"),
        ("Treatment", "no column 'Treatment'"),
        ("z * x // 2", r"inside I\("),
        ("Q(x)", "name in quotes"),
        ("{x", "Expected }"),
        ("C(g, levels=[])", "leave out"),
        ("C(g, Poly(scores=[1, 1, 2]))", "must all be different"),
        ("cr(x, 2)", "df of at least 3"),
        ("cr(x)", "df or knots"),
        ("cr(x, 4, [5])", "not both"),
        ("bs(x, 5, lower_bound=2)", "beyond the bounds.*extrapolation"),
        ("bs(x, 5, intercept=TRUE, lower_bound=0)", "mixes"),
        ("polym(x, 2)", "must be named"),
        ("fct_relevel(g, 'z')", "no level 'z'"),
        ("reorder(g, x, 'mode')", "FUN must be"),
    ],
)
def test_mistakes_are_named(terms, words, frame):
    with pytest.raises(RglmError, match=words):
        model_matrix(f"~ {terms}", frame)


def test_a_new_level_beyond_those_listed_can_be_skipped(frame):
    fit = glm("count ~ C(g, levels=['c', 'a', 'b'])", poisson, frame)
    predicted = fit.predict({"g": ["z", "c"]}, new_levels="nan")
    assert_array_equal(predicted, [np.nan, fit.coef().iloc[0]])


def test_a_reference_level_is_the_baseline_in_words(frame):
    assert "rather than the baseline b" in str(glm("count ~ C(g, Treatment('b'))", poisson, frame).interpret())
    assert "no simple reading" in str(glm("count ~ C(g, Diff)", poisson, frame).interpret())


@pytest.mark.parametrize(
    ("given", "spelt"),
    [
        (codings.TreatmentContrasts("b"), "Treatment('b')"),
        (codings.SumContrasts, "Sum"),
        (codings.HelmertContrasts(scale=True), "Helmert(scale=True)"),
        (codings.CustomContrasts({"trend": [1, 0, -1]}), "[[1], [0], [-1]]"),
    ],
)
def test_formulaics_contrasts_as_an_argument(given, spelt, frame):
    fit = glm("count ~ g", poisson, frame, contrasts={"g": given})
    assert_allclose(model_matrix(fit.update()), formulaic.model_matrix(f"C(g, {spelt})", frame))


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        ("y ~ x * f", "y ~ x + f + x:f"),
        ("y ~ 1", "y ~ 1"),
        ("x + `a b` - 1", "~ 0 + x + `a b`"),
        ("y + k ~ {x + z} + C(g, Sum)", "cbind(y, k) ~ I(x + z) + C(g, Sum)"),
        ("{x > 5} ~ z | g", "I(x > 5) ~ z | g"),
    ],
)
def test_a_formula_object_as_text(theirs, ours):
    assert formula_text(formulaic.Formula(theirs)) == ours


def test_a_formula_object_serves_wherever_text_does(frame):
    fit = glm(formulaic.Formula("count ~ x + f"), poisson, frame)
    assert fit.coef().equals(glm("count ~ x + f", poisson, frame).coef())
    assert fit.update(formulaic.Formula("z")).formula == "count ~ z"
    assert fit.vcovCL(formulaic.Formula("k")).equals(fit.vcovCL("k"))
    with pytest.raises(FormulaError, match="structure"):
        glm(formulaic.Formula(first="x", second="z"), poisson, frame)


@stateful_transform
def from_lowest(values, _state=None):
    return values - _state.setdefault("lowest", values.min())


@stateful_transform
def waves(values, _state=None):
    angle = values / _state.setdefault("period", values.max())
    return formulaic.FactorValues({"sin": np.sin(angle), "cos": np.cos(angle)})


def test_a_stateful_transform_of_the_users_keeps_its_state(frame):
    fit = glm("count ~ from_lowest(x) + waves(k)", poisson, frame)
    new = model_matrix(fit, {"x": [0], "k": [6]})
    assert list(new)[2:] == ["waves(k)sin", "waves(k)cos"]
    assert_allclose(new, [[1, -frame.x.min(), math.sin(2), math.cos(2)]])


def test_a_given_function_hides_the_languages(frame):
    def columns(term, **names):
        return matrix_of(*open_data(f"~ 0 + {term}", frame, None, names, {})).iloc[:, 0]

    assert_allclose(columns("scale(x)", scale=lambda values: 2 * values), 2 * frame.x)
    assert_allclose(columns("log(x)", log=np.log10), np.log10(frame.x))
    assert_allclose(columns("log(x)", log=math.log), np.log(frame.x))
    assert_allclose(columns("center(x)", center=np.sqrt), np.sqrt(frame.x))


@pytest.mark.parametrize(
    ("term", "levels"),
    [
        ("fct_relevel(g, 'c')", "cabd"),
        ("forcats::fct_relevel(g, c('d', 'b'), after = 1)", "adbc"),
        ("fct_relevel(g, 'a', after = Inf)", "bcda"),
        ("reorder(g, x)", "dcab"),
        ("reorder(g, x, na.rm = TRUE)", "bdca"),
        ("reorder(g, x, min, decreasing = TRUE)", "adcb"),
        ("reorder(g, x, FUN = length)", "dabc"),
    ],
)
def test_levels_in_another_order(term, levels):
    data = pd.DataFrame({"g": list("aabbccd"), "x": [5, 7, 0, None, 1, 9, 2], "y": range(7)})
    fit = rglm.glm(f"y ~ 0 + {term}", data=data)
    assert "".join(name[-1] for name in fit.coef().index) == levels
    assert_allclose(fit.predict({"g": "c", "x": 100}), 4.5)
