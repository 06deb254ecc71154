"""A model's variables as they were learnt, and R's rule for which factors of a term get contrasts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from rglm.design.terms import Terms
from rglm.rlang.contrasts import Contrast


class Variable(NamedTuple):
    """A factor, which has levels and a contrast, or else numeric columns."""

    label: str
    suffixes: tuple[str, ...]  # the levels, or the names of the columns
    contrast: Contrast | None = None
    is_logical: bool = False

    @property
    def has_whole_names(self) -> bool:
        """As fixest's `i()` has, such as `year::2001:treated`."""
        return self.label.removeprefix("fixest::").startswith("i(") and "::" in self.suffixes[0]


def suffixes_in_term(variable: Variable, by_contrasts: bool) -> Sequence[str]:
    """What follows the label in the name of each column that a variable brings to a term."""
    return variable.contrast.suffixes(variable.suffixes) if by_contrasts and variable.contrast else variable.suffixes


def names_in_term(variable: Variable, by_contrasts: bool) -> list[str]:
    label = "" if variable.has_whole_names else variable.label
    return [label + suffix for suffix in suffixes_in_term(variable, by_contrasts)]


def contrasted(terms: Terms, is_factor: Sequence[bool]) -> list[dict[int, bool]]:
    """R's rule: a factor gets contrasts if its term without it is empty or lies within an earlier term."""
    earlier: set[frozenset[int]] = {frozenset()}
    codings = []
    for term in terms.terms:
        rests = {variable: frozenset(term) - {variable} for variable in term if is_factor[variable]}
        codings.append({v: rest in earlier or any(rest <= other for other in earlier) for v, rest in rests.items()})
        earlier.add(frozenset(term))
    parametric = codings[: len(codings) - len(terms.smooths)]
    if not terms.has_constant and (first := next(filter(None, parametric), None)):
        first[min(first)] = False
    return codings


def coded_terms(terms: Terms, is_factor: Sequence[bool]) -> list[tuple[int, tuple[int, ...], dict[int, bool]]]:
    """What makes columns, with its term's number and its coding. Two parts of a formula may code a term differently."""
    found = {
        (terms.terms.index(term) if terms.parts else number, *coding.values()): (term, coding)
        for part in terms.parts or [terms]
        for number, (term, coding) in enumerate(zip(part.terms, contrasted(part, is_factor), strict=True))
    }
    return [*((key[0], *found[key]) for key in sorted(found)), *((-1, (place,), {}) for place in terms.later_offsets)]
