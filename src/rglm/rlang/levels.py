"""Learning a factor's levels, and holding other rows to them."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from rglm.arrays import Array
from rglm.errors import DataError, about_cells, listing
from rglm.rlang import limits
from rglm.rlang.collation import collation_key
from rglm.rlang.long_integers import refuse_rounded_codes
from rglm.rlang.state import Learner, State, first_known
from rglm.rlang.times import counted
from rglm.rlang.values import Factor, Time, Value, check_level_count, exact_number_in, labelled, positions_of

OR_PREDICT_NAN = ", or give predict new_levels='nan'"


def learn_levels(
    learn: Learner, value: Value, factor: Factor, rows: Array | None = None, most: int = limits.LEVELS
) -> tuple[str, ...]:
    """The levels that occur in `factor`, which labels `value`, in R's order."""
    declared = factor.levels if isinstance(value, Factor) and not value.is_text else None
    is_text = factor.is_text
    is_numeric = not isinstance(counted(value), Factor | Time) and factor.levels != ("FALSE", "TRUE")

    def in_order(*found: Sequence[str]) -> tuple[str, ...]:
        levels = set().union(*found)
        check_level_count(len(levels), most)
        if declared is not None:
            return tuple(level for level in declared if level in levels)
        return tuple(sorted(levels, key=collation_key if is_text else exact_number_in if is_numeric else str))

    learn.state.factors.append(factor)
    levels = learn("levels", lambda: in_order(factor.present(rows)), in_order)
    if learn.state.rows == "new" and isinstance(value, np.ndarray) and value.dtype.kind == "f":
        refuse_rounded_codes(value, levels)
    return levels


def learn_declared_levels(learn: Learner, factor: Factor) -> tuple[str, ...]:
    """All the levels of a factor, even those that no row has."""
    learn.state.factors.append(factor)
    return learn("levels", lambda: factor.levels, first_known)


def learn_counts(state: State, name: str, factor: Factor, rows: Array | None) -> Counter[str]:
    return state.learn(("variable", name, "counts"), lambda: count_levels(factor, rows), operator.add)


def count_levels(factor: Factor, rows: Array | None = None) -> Counter[str]:
    """How many of the rows have each level."""
    codes = factor.codes if rows is None else factor.codes[rows]
    counts = np.bincount(codes[codes >= 0], minlength=len(factor.levels))
    return +Counter(dict(zip(factor.levels, counts.tolist(), strict=True)))


def held_to(
    factor: Factor, levels: tuple[str, ...], rows: Array | None = None, unseen: list[Array] | None = None
) -> Factor:
    """Recode to the levels of the fit. Any other that occurs in `rows` is refused, or else noted in `unseen`."""
    if factor.levels == levels:
        return replace(factor, is_text=False) if factor.is_text else factor
    positions = positions_of(factor.levels, levels)
    if -1 in positions:
        unknown = {level for level, place in zip(factor.levels, positions, strict=True) if place < 0}
        if unseen is not None:
            unseen.append(np.append(np.less(positions, 0), False)[factor.codes])
            positions = [max(place, 0) for place in positions]  # any level will do for a row that is left out
        elif new := [level for level in factor.present(rows) if level in unknown]:
            raise about_cells(_new_levels_error(new, levels), new)
    return replace(factor.moved(positions, levels), is_text=False)


def as_factor(learn: Learner, value: Value) -> Factor:
    """A factor as it is, and anything else with the levels that occur."""
    factor = labelled(value)
    if isinstance(value, Factor) and not value.is_text:
        return held_to(factor, learn_declared_levels(learn, factor), unseen=learn.state.unseen)
    return held_to(factor, learn_levels(learn, value, factor), unseen=learn.state.unseen)


def _new_levels_error(new: list[str], known: tuple[str, ...]) -> DataError:
    return DataError(
        f"the fit never saw the level{'s' * (len(new) > 1)} {listing(new, 5)}. Its levels are {listing(known)}. "
        f"Correct or drop those rows, fit again with data that have them{OR_PREDICT_NAN}."
    )
