"""Refusing to compare fits that were not made on the same footing."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from rglm.errors import ArgumentError
from rglm.fit import Fit, check_fit
from rglm.sources.memory import MemorySource


def check_same_data(fits: Sequence[Fit]) -> None:
    first = check_fit(fits[0])
    for number, other in enumerate(map(check_fit, fits[1:]), 2):
        if difference := _difference(first, other):
            raise ArgumentError(f"Models 1 and {number} cannot be compared: {difference}")


def _difference(first: Fit, other: Fit) -> str | None:
    remedy = "Fit both to the same rows, for example after data.dropna(subset=[...])."
    if first.totals.rows != other.totals.rows:
        return f"they used different rows, {first.totals.rows} and {other.totals.rows} of them. {remedy}"
    has_same_values = all(
        math.isclose(a, b, rel_tol=1e-9) for a, b in zip(first.totals[2:], other.totals[2:], strict=True)
    )
    if isinstance(first.source, MemorySource) and isinstance(other.source, MemorySource):
        mine, theirs = first.source.rows, other.source.rows
        if mine.table.index.equals(theirs.table.index) and not np.array_equal(mine.kept, theirs.kept):  # type: ignore[arg-type]
            return f"they used different rows, though {first.totals.rows} each. {remedy}"
        if has_same_values and first.design.rows == other.design.rows:
            has_same_values = np.allclose(*(np.sort(fit.y) for fit in (first, other)), rtol=1e-12, atol=0)
        if set(mine.index(padded=False)[:50]).isdisjoint(theirs.index(padded=False)[:50]) and not has_same_values:
            return f"they used different rows. {remedy}"
    if has_same_values:
        return None
    responses = [fit.formula.partition(" ~ ")[0] for fit in (first, other)]
    if responses[0] != responses[1]:
        return f"they have different responses, '{responses[0]}' and '{responses[1]}'."
    return f"they have different rows, different weights or different values of the response '{responses[0]}'."


def check_same_family(fits: Sequence[Fit]) -> None:
    """Poisson and `glm_nb` fits pass together only in `lrtest`, which asks for them by leaving the Poisson out."""
    kinds = [("negative binomial" if fit.theta else fit.family.family, fit.family.link.name) for fit in fits]
    for kind in kinds[1:]:
        if kind != kinds[0]:
            raise ArgumentError(
                f"The models have different families or links, {kinds[0][0]} ({kinds[0][1]}) and {kind[0]} "
                f"({kind[1]}), so their deviances cannot be compared. Use AIC(), or lrtest() for Poisson against glm_nb."
            )


def refuse_firth(what: str, *fits: Fit) -> None:
    if any(check_fit(fit).method == "firth" for fit in fits):
        raise ArgumentError(
            f"{what} is not defined for Firth's fits, whose penalty changes with the columns. "
            "Use confint(fit) for penalised profile intervals, or wald_test()."
        )


def refuse_quasi(what: str, instead: str, *fits: Fit) -> None:
    for fit in fits:
        if check_fit(fit).family.log_density is None:
            raise ArgumentError(
                f"{what} needs a likelihood, and the {fit.family.family} family has none. Use {instead}."
            )
