"""`C()` and the functions that name contrasts: R's, and where R has no such call, formulaic's and patsy's."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from formulaic.transforms.contrasts import (
    DiffContrasts,
    HelmertContrasts,
    PolyContrasts,
    SASContrasts,
    SumContrasts,
    TreatmentContrasts,
)

from rglm.errors import DataError, FormulaError, listing
from rglm.rlang import limits
from rglm.rlang.contrasts import Contrast, as_contrast, matrix_contrast, named_contrast
from rglm.rlang.functions.factors import given_levels
from rglm.rlang.functions.registry import function
from rglm.rlang.levels import as_factor
from rglm.rlang.state import Learner
from rglm.rlang.values import Factor, Matrix, NestedList, Value, flag, labelled, labels_of, numbers, whole, word

# What each name means with no brackets after it, as in C(g, Sum).
FORMULAIC_CONTRASTS = {
    "Treatment": as_contrast(TreatmentContrasts),
    "Sum": as_contrast(SumContrasts),
    "Helmert": as_contrast(HelmertContrasts),
    "Poly": as_contrast(PolyContrasts),
    **dict.fromkeys(("Diff", "contr.diff"), as_contrast(DiffContrasts)),
}


@function("C")
def with_contrast(
    object_: Value,
    contr: Value = None,
    how_many: Value = None,
    base: Value = None,
    scores: Value = None,
    levels: Value = None,
    contrasts: Value = None,
    *,
    learn: Learner,
) -> Factor:
    coded = as_factor(learn, object_) if levels is None else _with_all_levels(object_, levels, learn)
    if contr is not None and contrasts is not None:
        raise FormulaError("the contrasts are given twice.")
    contrast = _contrast_from(contrasts if contr is None else contr, coded)
    if base is not None or scores is not None:
        contrast = _with_options(contrast, base, scores)
    if how_many is not None:
        contrast = replace(contrast, how_many=whole(how_many, "how.many", 1, limits.COLUMNS))
    return replace(coded, contrast=contrast)


def _with_all_levels(x: Value, levels: Value, learn: Learner) -> Factor:
    """formulaic would code a value that is not among the levels as the baseline."""
    labels = labelled(x)
    coded = labels.recoded(given_levels(x, levels))
    is_stranger = (coded.codes < 0) & (labels.codes >= 0)
    if learn.state.unseen is not None:
        learn.state.unseen.append(is_stranger)
        coded = replace(coded, codes=np.where(is_stranger, 0, coded.codes))  # any level will do for such a row
    elif strangers := labels.present(np.flatnonzero(is_stranger)):
        raise DataError(
            f"the levels leave out {listing(strangers, 5)}. Add every value to them, or write "
            "factor(..., levels = ...) to make the others missing."
        )
    return Factor(coded.codes, coded.levels)


def _contrast_from(given: Value, coded: Factor) -> Contrast:
    match given:
        case None:
            return Contrast("poly" if coded.is_ordered else "treatment")
        case Contrast():
            return given
        case Factor():
            return named_contrast(word(given, ""))
        case NestedList():  # formulaic adds no columns
            return matrix_contrast(given.columns.T)
        case Matrix():
            return replace(matrix_contrast(given.columns.T, given.names), fills_out=True)
    return replace(matrix_contrast(numbers(given)), fills_out=True)


def _with_options(contrast: Contrast, base: Value, scores: Value) -> Contrast:
    if (base is not None and contrast.kind != "treatment") or (scores is not None and contrast.kind != "poly"):
        raise FormulaError("base goes only with contr.treatment, and scores only with contr.poly.")
    if scores is not None:
        return replace(contrast, scores=tuple(numbers(scores).tolist()))
    return contrast if base is None else replace(contrast, base=whole(base, "base", 1, limits.LEVELS))


def _made_for(n: Value, kind: str) -> Contrast:
    """R's `n` is the levels, or their count. Given only that, R numbers them."""
    labels = labels_of(n)
    if len(labels) < 2:
        labels = [str(number + 1) for number in range(whole(n, "the number of levels", 2, limits.LEVELS))]
    return Contrast(kind, labels=tuple(labels))


def _one_level(value: Value) -> Any:
    if len(labels := labels_of(value)) != 1:
        raise FormulaError('the reference must be one level, as in Treatment("b").')
    return value.tolist()[0] if isinstance(value, np.ndarray) else labels[0]


@function("Treatment", by_row=0)
def treatment(reference: Value = None) -> Contrast:
    return as_contrast(TreatmentContrasts() if reference is None else TreatmentContrasts(_one_level(reference)))


@function("Sum", by_row=0)
def deviations() -> Contrast:
    return as_contrast(SumContrasts)


@function("Helmert", by_row=0)
def helmert(reverse: Value = None, scale: Value = None) -> Contrast:
    return as_contrast(HelmertContrasts(flag(reverse, True), flag(scale)))


@function("Diff", "contr.diff", by_row=0)
def differences(backward: Value = None) -> Contrast:
    return as_contrast(DiffContrasts(flag(backward, True)))


@function("Poly", by_row=0)
def polynomial(scores: Value = None) -> Contrast:
    return as_contrast(PolyContrasts(None if scores is None else numbers(scores).tolist()))


@function("contr.treatment", by_row=0)
def contr_treatment(n: Value = None, base: Value = None) -> Contrast:
    """R needs `n`. Without it, or with one word in its place, the call is formulaic's and the base is a label."""
    if n is None or (base is None and _is_one_word(n)):
        return treatment(base if n is None else n)
    return _with_options(_made_for(n, "treatment"), base, None)


@function("contr.SAS", by_row=0)
def contr_sas(n: Value = None, base: Value = None) -> Contrast:
    if n is None and base is None:
        return as_contrast(SASContrasts)
    return contr_treatment(n, base) if n is None or _is_one_word(n) else _with_options(_made_for(n, "SAS"), base, None)


@function("contr.sum", by_row=0)
def contr_sum(n: Value = None) -> Contrast:
    return deviations() if n is None else _made_for(n, "sum")


@function("contr.helmert", by_row=0)
def contr_helmert(n: Value = None, reverse: Value = None, scale: Value = None) -> Contrast:
    if n is not None and (reverse is not None or scale is not None):
        raise FormulaError("reverse and scale do not go with the number of levels. Leave that out.")
    return helmert(reverse, scale) if n is None else _made_for(n, "helmert")


@function("contr.poly", by_row=0)
def contr_poly(n: Value = None, scores: Value = None) -> Contrast:
    return polynomial(scores) if n is None else _with_options(_made_for(n, "poly"), None, scores)


def _is_one_word(value: Value) -> bool:
    return isinstance(value, Factor) and len(value) == 1
