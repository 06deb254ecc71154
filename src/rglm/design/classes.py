"""A response that is one of several classes, or the counts of each."""

from __future__ import annotations

import operator
import re
from functools import partial
from typing import Any

import numpy as np

from rglm.arrays import Array
from rglm.data.text_checks import refuse_other_spellings
from rglm.design.model_frame import Rows
from rglm.errors import DataError, LimitError, listing
from rglm.rlang import limits
from rglm.rlang.collation import collation_key
from rglm.rlang.levels import held_to, learn_counts, learn_declared_levels, learn_levels
from rglm.rlang.state import Learner
from rglm.rlang.values import Factor, Logical, Value, labelled, number_in


def classes_in(
    value: Value, name: str, is_ordinal: bool, counted: Rows, learn: Learner
) -> tuple[tuple[str, ...], list[str]]:
    """The labels of those that occur, and any warnings."""
    factor, warnings = labelled(value), []
    levels = learn_levels(learn.part("used"), value, factor, counted.kept)
    if len(levels) > limits.CLASSES:
        raise LimitError(f"it has {len(levels):,} classes, and the limit is {limits.CLASSES}. Merge them, or use glm.")
    if factor.is_text:
        refuse_other_spellings(name, levels, partial(learn_counts, learn.state, name, factor, counted.kept))
    if len(levels) < 2 + is_ordinal:
        remedy = "For two, use glm with the binomial family." if levels[1:] else "Check the subset and the weights."
        raise DataError(
            f"the response has only {listing(levels)}, and needs {2 + is_ordinal} or more classes. {remedy}"
        )
    if is_ordinal:
        warnings += _check_order(value, name, levels)
    if isinstance(value, Factor) and not value.is_text:
        declared = learn_declared_levels(learn.part("declared"), value)
        if unused := [level for level in declared if level not in levels]:
            warnings.append(f"No row has '{name}' equal to {listing(unused)}, so the model leaves that class out.")
    return levels, warnings


def _check_order(value: Value, name: str, levels: tuple[str, ...]) -> list[str]:
    merely_sorted = re.fullmatch(r"(?:as\.)?ordered\(([^,]*)\)", name)  # with no levels, it sorts the labels
    name = merely_sorted[1] if merely_sorted else name
    remedy = f"Give the order, as in ordered({name}, levels = c(...)), or with an ordered pd.Categorical."
    if not isinstance(value, Factor) or (value.is_ordered and not merely_sorted):
        return []
    if value.is_text:
        raise DataError(f"the response is plain text, so the order of {listing(levels)} would be a guess. {remedy}")
    is_by_spelling = list(levels) in (sorted(levels), sorted(levels, key=collation_key))
    numbers = np.array(list(map(number_in, levels)))
    is_in_doubt = is_by_spelling and not (np.diff(numbers) > 0).all()
    return [f"'{name}' is not ordered, so its order is taken to be {' < '.join(levels)}. {remedy}"] * is_in_doubt


def codes_of(value: Value, levels: tuple[str, ...], counted: Rows) -> Array:
    """A row of no weight may be of any class."""
    return held_to(labelled(value), levels, counted.kept).codes.clip(0)


def originals_of(value: Value, levels: tuple[str, ...], learn: Learner) -> tuple[Any, ...]:
    """The classes as the user's column has them."""
    if isinstance(value, Logical):
        return False, True
    if isinstance(value, np.ndarray):
        return tuple(int(level) if level.lstrip("-").isdecimal() else float(level) for level in levels)
    known = getattr(value, "originals", None) or {}
    own = learn("originals", lambda: {key: known[key] for key in levels if key in known}, operator.or_)
    return tuple(own.get(level, level) for level in levels)
