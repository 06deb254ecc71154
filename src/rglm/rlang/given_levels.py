"""Telling a misspelt level, which would lose or keep the wrong rows, from values that are left out on purpose."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Sequence

from rglm.errors import DataError, DataWarning, listing, warn
from rglm.rlang.blame import blaming
from rglm.rlang.state import Learner
from rglm.rlang.values import Factor, positions_of

_WORD = re.compile(r"[^\W\d_]{4,40}")  # a shorter one that differs by a letter is another code, as are II and III


def check_given_levels(learn: Learner, values: Factor, levels: Sequence[str], excluded: Sequence[str]) -> None:
    """Of `factor(x, levels = )`."""
    _check(learn, values, levels, excluded, _report)


def check_compared_levels(learn: Learner, values: Factor, levels: Sequence[str]) -> None:
    """Of `x == "a"` and `x %in% c("a", "b")`. It only warns, since `x == "Yes" | x == "yes"` is no mistake."""

    def report(call: str, unused: list[str], strays: list[str]) -> None:
        if pair := _near_miss(unused, strays):
            warn(f"In '{call}', no value is {pair[0]!r}, though some are {pair[1]!r}. Check the spelling.", DataWarning)

    _check(learn, values, levels, (), report)


def _check(
    learn: Learner, values: Factor, levels: Sequence[str], excluded: Sequence[str], report: Callable[..., None]
) -> None:
    """Only all the rows of the fit can show that a level matches nothing, and not a partition or new rows."""

    def judge(present: set[str]) -> bool:
        labels = sorted(present)
        places = positions_of(labels, levels)
        strays = [label for label, place in zip(labels, places, strict=True) if place < 0 and label not in excluded]
        if strays and (unused := [levels[place] for place in sorted(set(range(len(levels))) - set(places))]):
            report(learn.about[1], unused, strays)
        return True

    learn.check(lambda: set(values.present()), operator.or_, judge)


def _near_miss(unused: list[str], strays: list[str]) -> tuple[str, str] | None:
    level_of = {form: level for level in unused for form in _forms(level)}
    for stray in strays:
        near = (level_of[form] for form in _forms(stray) if form in level_of)
        if alike := sorted(level for level in near if not _are_of_a_series(level, stray)):
            return alike[0], stray
    return None


def _report(call: str, unused: list[str], strays: list[str]) -> None:
    if pair := _near_miss(unused, strays):
        with blaming(call):  # on Dask this runs outside the expression
            raise DataError(
                f"the level {pair[0]!r} matches no value, and the value {pair[1]!r} matches no level, so its rows "
                f"would become missing. Spell them alike or, if they do differ, add exclude = {pair[1]!r}."
            )
    warn(
        f"In '{call}', no value matches {listing(unused, 5)}, and no level matches {listing(strays, 5)}, whose rows "
        "become missing. Correct the levels or, if that is meant, leave out those that match nothing.",
        DataWarning,
    )


def _are_of_a_series(one: str, other: str) -> bool:
    """As are groupA and groupB."""
    return one[:-1] == other[:-1] and one.casefold() != other.casefold()


def _forms(label: str) -> set[str]:
    """Two labels share a form if they differ in case, in spacing, or by one letter added, changed or moved."""
    text = label.casefold() if len(label) > 2 else label  # the genotypes AA and Aa differ
    # The first letter stays, or east would be taken for west.
    inner = (place for word in _WORD.finditer(text) for place in range(word.start() + 1, word.end()))
    return {re.sub(r"[\s_]", "", form) for form in (text, *(text[:place] + text[place + 1 :] for place in inner))}
