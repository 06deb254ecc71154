"""A formula's variables and terms, and how to write them as a formula again."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from rglm.design.bars import (
    refusal,
)
from rglm.design.smooths.calls import SmoothCall, is_smooth
from rglm.errors import FormulaError
from rglm.rlang.parser import Formula
from rglm.rlang.syntax import (
    Call,
    Group,
    Infix,
    Node,
    Prefix,
    exact_text,
    names_in,
)


class GroupedTerm(NamedTuple):
    """A random or an absorbed effect: some columns, with coefficients of their own in each group."""

    factors: tuple[str, ...]  # the texts of the variables whose combinations are the groups
    terms: tuple[tuple[int, ...], ...]
    intercept: bool
    text: str  # as a formula would write it alone, without brackets
    written: str  # the same or, if a term such as (1 | a/b) stands for it and others, that one
    is_absorbed: bool = False

    @property
    def name(self) -> str:
        return ("^" if self.is_absorbed else ":").join(text.strip("`") for text in self.factors)


@dataclass(frozen=True, eq=False)
class Terms:
    formula: Formula
    variables: tuple[Node, ...]  # in order of first appearance; R drops rows even for those in no term
    terms: tuple[tuple[int, ...], ...]
    offsets: tuple[Node, ...]
    intercept: bool
    repeats_response: bool = False
    grouped: tuple[GroupedTerm, ...] = ()
    smooths: tuple[SmoothCall, ...] = ()
    parts: tuple[Terms, ...] = ()  # if it has several, its terms are those of all, and its offsets those of the first

    @property
    def response(self) -> Node | None:
        return self.formula.left

    @property
    def response_text(self) -> str:
        return self.response.text if self.response else ""

    @cached_property
    def text(self) -> str:
        return self._with_response(exact_text(self.formula.right))

    @cached_property
    def labels(self) -> list[str]:
        return [":".join(self.variables[variable].text for variable in term) for term in self.terms]

    @cached_property
    def members(self) -> list[frozenset[str]]:
        """Each term as a set, so that `a:b` and `b:a` compare equal across formulas."""
        return [frozenset(self.variables[variable].text for variable in term) for term in self.terms]

    @cached_property
    def used(self) -> list[int]:
        return sorted({variable for term in self.terms for variable in term})

    @cached_property
    def described(self) -> list[int]:
        """The variables that make columns, whether of the model matrix or of a random effect."""
        random = (variable for each in self.grouped for term in each.terms for variable in term)
        return sorted({*self.used, *self.later_offsets, *random})

    def offsets_of(self, part: int) -> list[int]:
        return [self.variables.index(node) for node in self.parts[part].offsets]

    @cached_property
    def later_offsets(self) -> list[int]:
        """Those of the parts after the first, which are columns with no coefficient."""
        return sorted({place for part in range(1, len(self.parts)) for place in self.offsets_of(part)})

    @cached_property
    def grouping(self) -> list[Node]:
        texts = {text for each in self.grouped for text in each.factors}
        return [node for node in self.variables if node.text in texts]

    @property
    def absorbs(self) -> bool:
        """If so, the groups' effects take the place of the intercept."""
        return any(each.is_absorbed for each in self.grouped)

    @property
    def absorbed(self) -> list[str]:
        return [each.name for each in self.grouped if each.is_absorbed]

    @property
    def has_constant(self) -> bool:
        return self.intercept or self.absorbs

    @property
    def grouped_kind(self) -> str | None:
        return "absorbed" if self.absorbs else "random" if self.grouped else None

    @property
    def random(self) -> list[str]:
        return list(dict.fromkeys(f"({each.written})" for each in self.grouped if not each.is_absorbed))

    @lru_cache(maxsize=64)  # noqa: B019  (plans are cached by their terms)
    def columns_of(self, each: GroupedTerm) -> Terms:
        return replace(self, terms=each.terms, intercept=each.intercept, offsets=(), grouped=())

    @cached_property
    def with_smooths(self) -> Terms:
        """For a fitter to which `s(x)` is a smooth, and no function. As in mgcv, such terms come last."""
        places = [place for place in self.used if is_smooth(self.variables[place])]
        for label, term in zip(self.labels, self.terms, strict=True):
            if len(term) > 1 and not set(term).isdisjoint(places):
                raise FormulaError(f"In {label}, a smooth is crossed. Write s(x, by = z), or te(x, z).")
        terms = tuple(sorted(self.terms, key=lambda term: term[0] in places))
        return replace(
            self, terms=terms, smooths=tuple(SmoothCall.of(place, self.variables[place]) for place in places)
        )

    def names_used(self, places: Iterable[int]) -> list[str]:
        """The names in some of the variables, each once and in order."""
        return list(dict.fromkeys(name for place in places for name in names_in(self.variables[place])))

    @cached_property
    def evaluated(self) -> list[Node]:
        """What the model frame holds, with the response first. An offset that was subtracted is gone."""
        offsets = [node for part in self.parts or [self] for node in part.offsets]
        return self.inputs(
            v for v in self.variables if not (isinstance(v, Call) and v.function == "offset") or v in offsets
        )

    def inputs(self, nodes: Iterable[Node]) -> list[Node]:
        """What must be evaluated for some variables. A smooth is built afterwards, from its covariates."""
        if not self.smooths:
            return list(nodes)
        parts = {self.variables[each.place].text: each.inputs for each in self.smooths}
        return list(
            {own.text: own for node in nodes for own in parts.get(node.text, [node] * (not is_smooth(node)))}.values()
        )

    def check_grouped(self, accepted: str | None) -> None:
        """The fitter says what a bar may mean: `"random"`, `"absorbed"` or nothing."""
        for each in self.grouped:
            if (kind := "absorbed" if each.is_absorbed else "random") != accepted:
                raise refusal(kind, self.text if each.is_absorbed else each.written)

    def spelt(self, term: int) -> str:
        """A term as a formula must write it, which for `x > 5` is in brackets."""
        nodes = (self.variables[variable] for variable in self.terms[term])
        return ":".join(exact_text(Group(node) if isinstance(node, Infix | Prefix) else node) for node in nodes)

    def simplified(self, terms: Iterable[int] | None = None) -> str:
        """The formula written term by term, as R's `update` leaves it."""
        if self.parts:
            kept = self.terms if terms is None else [self.terms[term] for term in terms]
            own = (part.simplified(n for n, term in enumerate(part.terms) if term in kept) for part in self.parts)
            rights = [text.removeprefix(self._with_response("")) for text in own]
            return self._with_response(" | ".join(rights) if len(set(rights)) > 1 else rights[0])
        labels = map(self.spelt, range(len(self.terms)) if terms is None else terms)
        right = " + ".join([*labels, *self.random, *map(exact_text, self.offsets)]) or "1"
        if self.absorbs:
            right += " | " + " + ".join(each.text for each in self.grouped if each.is_absorbed)
        return self._with_response(right if self.has_constant else right + " - 1")

    def _with_response(self, right: str) -> str:
        return f"{exact_text(self.response)} ~ {right}" if self.response else f"~{right}"
