"""Families of contrasts among some means: their weights, their labels and their usual adjustment."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from rglm.arguments import refuse_idle
from rglm.data.columns import label_for
from rglm.errors import ArgumentError, LimitError, as_numbers, choose, suggestion

_ADJUSTMENTS = {"pairwise": "tukey", "revpairwise": "tukey", "tukey": "tukey", "consec": "mvt", "poly": "none"}
_ADJUSTMENTS |= dict.fromkeys(("trt.vs.ctrl", "trt.vs.ctrl1", "trt.vs.ctrlk", "dunnett"), "dunnettx")
_ADJUSTMENTS |= {"eff": "fdr", "del.eff": "fdr"}
_DEGREES = ("linear", "quadratic", "cubic", "quartic", "degree 5", "degree 6")
_MOST_MEANS = 1_000


class Contrasts(NamedTuple):
    labels: list[str]
    weights: Any  # sparse, so that a mean with no weight may be undefined
    adjust: str


def contrasts_among(labels: Sequence[str], method: Any, ref: Any = None, reverse: bool = False) -> Contrasts:
    count = len(labels)
    if count > _MOST_MEANS:
        raise LimitError(
            f"There are {count:,} means to compare, and the limit is {_MOST_MEANS:,}. Choose some with at=."
        )
    if isinstance(method, Mapping):
        refuse_idle("with your own weights", ref=ref is not None, reverse=reverse)
        return _given(method, labels)
    method = choose("method", method.replace("_", ".") if isinstance(method, str) else method, _ADJUSTMENTS)
    if count < 2:
        raise ArgumentError(
            "There is only one mean, so there is nothing to compare. Name a factor, or give at= two values."
        )
    adjust, places = _ADJUSTMENTS[method], np.arange(count)
    refuse_idle(
        f"on '{method}'", ref=ref is not None and adjust != "dunnettx", reverse=reverse and adjust in ("none", "fdr")
    )
    if method == "poly":
        return Contrasts(list(_DEGREES[: count - 1]), sparse.csr_array(_whole_polynomials(count)), adjust)
    if adjust == "fdr":
        weights = (np.eye(count) - 1 / count) * (1 if method == "eff" else count / (count - 1))
        return Contrasts([f"{label} effect" for label in labels], sparse.csr_array(weights), adjust)
    if adjust == "tukey":
        plus, minus = np.tril_indices(count, -1) if reverse != (method == "revpairwise") else np.triu_indices(count, 1)
    else:
        control = _place_of(ref, labels, count - 1 if method == "trt.vs.ctrlk" else 0)
        pair = (
            (places[1:], places[:-1]) if method == "consec" else (np.delete(places, control), 0 * places[1:] + control)
        )
        plus, minus = pair[::-1] if reverse else pair
    names = [f"({label})" if re.search(r"[-+/*]", label) else label for label in labels]
    unit = sparse.eye_array(count).tocsr()
    return Contrasts(
        [f"{names[a]} - {names[b]}" for a, b in zip(plus, minus, strict=True)], unit[plus] - unit[minus], adjust
    )


def _place_of(ref: Any, labels: Sequence[str], default: int) -> int:
    if ref is None:
        return default
    if isinstance(ref, int) and 1 <= ref <= len(labels):
        return ref - 1
    if not isinstance(ref, str) or ref not in labels:
        raise ArgumentError(f"ref must be a label or a position from 1, but it is {ref!r}. {suggestion(ref, labels)}")
    return labels.index(ref)


def _given(method: Mapping[str, Any], labels: Sequence[str]) -> Contrasts:
    rows = [as_numbers(f"The contrast '{name}'", _in_order(name, weights, labels)) for name, weights in method.items()]
    if not rows or any(row.shape != (len(labels),) or not np.isfinite(row).all() for row in rows):
        raise ArgumentError(
            f"Each contrast needs {len(labels)} finite weights, for {', '.join(labels[:12])} in that order."
        )
    return Contrasts(list(map(str, method)), sparse.csr_array(np.array(rows)), "none")


def _in_order(name: str, weights: Any, labels: Sequence[str]) -> Any:
    """Weights that have labels go by them, and a mean that they leave out has none."""
    is_labelled = isinstance(weights, pd.Series) and not isinstance(weights.index, pd.RangeIndex)
    if not (is_labelled or isinstance(weights, Mapping)):
        return weights
    by_label = {label_for(label): weight for label, weight in weights.items()}
    if len(by_label) < len(weights) or len(set(labels)) < len(labels):
        raise ArgumentError(f"The contrast '{name}' cannot go by labels, since some are repeated. Give a list.")
    for label in (label for label in by_label if label not in labels):
        raise ArgumentError(f"The contrast '{name}' names '{label}', which is no mean. {suggestion(label, labels)}")
    return [by_label.get(label, 0) for label in labels]


def _whole_polynomials(count: int) -> list[list[float]]:
    """The orthogonal polynomials on equally spaced points, in the smallest whole numbers."""
    found = [np.array([Fraction(1)] * count)]
    for _ in _DEGREES[: count - 1]:
        new = found[-1] * np.arange(count)
        for earlier in found[-2:]:
            new = new - earlier * (new @ earlier / (earlier @ earlier))
        new = new * math.lcm(*(value.denominator for value in new))
        found.append(new / math.gcd(*(value.numerator for value in new)))
    return [list(map(float, row)) for row in found[1:]]
