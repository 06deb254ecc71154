"""Learning a factor's levels, holding other rows to them, and telling text from numbers with a stray cell."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from dataclasses import replace

from rglm.arrays import Array
from rglm.design.collation import collation_key
from rglm.design.column_types import new_levels_error
from rglm.design.memory import Learner
from rglm.design.values import Factor, Time, Value, check_level_count, labelled, number_in, positions_of
from rglm.errors import DataError, listing

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_BLEMISHED = re.compile(r"\s*[-+\u2212]?\d[\d,.' \u00a0]*\s*")
_WITH_UNIT = re.compile(r"\s*[<>]?[-+]?[$€£]?\s?\d[\d,.]*\s?[%€]?\s*")
_MEANS_MISSING = {"", "n/a", "n.a.", "na", "nan", "null", "?", "-", "--", ".", "#n/a", "#value!", "#div/0!", "<na>"}


def learn_levels(learn: Learner, value: Value, factor: Factor, rows: Array | None = None) -> tuple[str, ...]:
    """The levels that occur in `factor`, which labels `value`, in R's order."""
    declared = factor.levels if isinstance(value, Factor) and not value.is_text else None
    is_text, is_numeric = factor.is_text, not isinstance(value, Factor | Time) and factor.levels != ("FALSE", "TRUE")

    def in_order(*found: Sequence[str]) -> tuple[str, ...]:
        levels = set().union(*found)
        check_level_count(len(levels))
        if declared is not None:
            return tuple(level for level in declared if level in levels)
        return tuple(sorted(levels, key=collation_key if is_text else float if is_numeric else str))

    return learn(lambda: in_order(factor.present(rows)), in_order)


def held_to(factor: Factor, levels: tuple[str, ...], rows: Array | None = None) -> Factor:
    """Recode to the levels of the fit, refusing any other that occurs in `rows`."""
    if factor.levels == levels:
        return replace(factor, is_text=False) if factor.is_text else factor
    positions = positions_of(factor.levels, levels)
    if -1 in positions:
        unknown = {level for level, place in zip(factor.levels, positions, strict=True) if place < 0}
        if new := [level for level in factor.present(rows) if level in unknown]:
            raise new_levels_error(new, levels)
    return replace(factor.moved(positions, levels), is_text=False)


def as_factor(learn: Learner, value: Value) -> Factor:
    """A factor as it is, and anything else with the levels that occur."""
    factor = labelled(value)
    if isinstance(value, Factor) and not value.is_text:
        return held_to(factor, learn(lambda: factor.levels, lambda first, _: first))
    return held_to(factor, learn_levels(learn, value, factor))


def refuse_numbers_read_as_text(name: str, levels: Sequence[str], rows: int) -> None:
    """One stray cell makes a whole column text. A few codes such as 0, 1, 2 and 3+ are a real factor, though."""
    clean = [level for level in levels if _NUMBER.fullmatch(level)]
    strays = [level for level in levels if not _NUMBER.fullmatch(level)]
    slips = [level for level in strays if _BLEMISHED.fullmatch(level) or level.strip().lower() in _MEANS_MISSING]
    numeric = len(clean) + sum(bool(_BLEMISHED.fullmatch(level) or _WITH_UNIT.fullmatch(level)) for level in strays)
    has_decimals = any(not number_in(level).is_integer() for level in clean if math.isfinite(number_in(level)))
    if strays:
        is_measured = numeric > 12 or (len(clean) >= 4 and (has_decimals or len(levels) > rows / 2))
        is_suspect = (numeric >= 2 and len(slips) == len(strays)) or (is_measured and numeric >= 2 / 3 * len(levels))
    else:
        is_suspect = numeric > 20
    if is_suspect:
        cause = f"because of the cells {listing(strays, 6)}. Correct them" if strays else "throughout. Convert it"
        raise DataError(
            f"it looks numeric, but it is text {cause}, or write as.numeric({name}), which makes any cell that is "
            f"not a number missing. If you do want its {len(levels):,} values as levels, write factor({name})."
        )
