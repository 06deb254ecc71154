"""What to call a model's variables and terms before a reader: `race` for `factor(race)`, or the user's own label."""

from __future__ import annotations

import reprlib
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from rglm.design.bindings import language_name
from rglm.design.design import Design
from rglm.design.interpreter import LABELLING_FUNCTIONS
from rglm.design.terms import Terms
from rglm.errors import ArgumentError, RglmError, suggestion
from rglm.rlang.parser import parse_expression
from rglm.rlang.syntax import Call, Group, Infix, Literal, Name, Node, Prefix, names_in, ungrouped

TIMES = " \N{MULTIPLICATION SIGN} "
_RECODING = (LABELLING_FUNCTIONS - {"interaction", "paste", "paste0"}) | {"fct_relevel", "reorder", "cut", "I"}
_BASES = dict.fromkeys(("ns", "bs", "cr", "cc"), "spline") | dict.fromkeys(("poly", "polym"), "polynomial")
_BASES |= dict.fromkeys(("s", "te", "ti"), "smooth")
_TRENDS = ("linear", "quadratic", "cubic")


class Names:
    """`label` maps a column, a variable such as `log(lwt)`, or an interaction such as `race:smoke` to its name."""

    def __init__(self, design: Design, label: Mapping[str, str] | None = None) -> None:
        self.design, self.terms, self.label = design, design.terms, label or {}
        self._by_text = {_parsed(key).text: text for key, text in self.label.items()}
        nodes = {place: self.terms.variables[place] for place in self.terms.used}
        short = {place: self._short(place) for place in nodes}
        uses = Counter(short.values())
        # Two variables that would read alike, such as age and cut(age, 3), are written in full.
        self.variables = {place: name if uses[name] == 1 else self.words(nodes[place]) for place, name in short.items()}
        interactions = {key: text for key, text in self.label.items() if len(_members(key)) > 1}
        self._of_terms = {n: text for key, text in interactions.items() for n in _terms_called(self.terms, key)}

    def term(self, number: int) -> str:
        return self._of_terms.get(number) or TIMES.join(self.variables[place] for place in self.terms.terms[number])

    def words(self, node: Node) -> str:
        """An expression with labels in place of its columns."""
        return self._relabelled(node).text

    def core(self, place: int) -> Node:
        """A variable without the calls that say only how it is coded."""
        node, variable = self.terms.variables[place], self.design.variables[place]
        return without_recoding(node, _RECODING if variable and variable.contrast else {"I"})

    def is_labelled(self, node: Node) -> bool:
        return node.text in self._by_text

    def columns(self, place: int) -> list[str]:
        """What a variable measures, without its transform."""
        node = self.terms.variables[place]
        columns = (p for p in node.walk() if isinstance(p, Name) and p.key in self.design.recipe.bindings.columns)
        return [self.words(part) for part in ([node] if self.is_labelled(node) else columns)]

    def basis(self, place: int) -> str | None:
        """`"spline"` or `"polynomial"`, for a variable whose columns mean something only together."""
        node, variable = self.terms.variables[place], self.design.variables[place]
        return _BASES.get(node.function) if isinstance(node, Call) and variable and variable.suffixes[1:] else None

    def _short(self, place: int) -> str:
        node = self.terms.variables[place]
        if not self.is_labelled(node) and (basis := self.basis(place)):
            parts = (
                part for part in node.children if not self.design.recipe.bindings.columns.isdisjoint(names_in(part))
            )
            return f"{', '.join(map(self.words, parts))}, {basis}"
        return self.words(node if self.is_labelled(node) else self.core(place))

    def _relabelled(self, node: Node) -> Node:
        if isinstance(node, Name):
            return Literal(None, self.label.get(node.key, self._by_text.get(node.text, node.key)))
        if self.is_labelled(node):
            return Literal(None, self._by_text[node.text])
        children = tuple(map(self._relabelled, node.children))
        match node:
            case Call():
                return replace(node, arguments=children)
            case Infix():
                return replace(node, operands=children)
            case Prefix():
                return replace(node, operand=children[0])
            case Group():
                return replace(node, inner=children[0])
        return node


def without_recoding(node: Node, functions: Collection[str] = _RECODING) -> Node:
    """What is inside calls such as `factor` and `relevel`, which say only how it is to be coded."""
    node = ungrouped(node)
    while isinstance(node, Call) and language_name(node) in functions and node.keywords[0] in (None, "x"):
        node = ungrouped(node.arguments[0])
    return node


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def trend(which: int) -> str:
    """One of the polynomial contrasts of an ordered factor."""
    return f"{_TRENDS[which] if which < len(_TRENDS) else f'degree {which + 1}'} trend"


def check_label(terms: Terms, label: Any) -> None:
    if label is None:
        return
    if not (isinstance(label, Mapping) and all(isinstance(text, str) for pair in label.items() for text in pair)):
        raise ArgumentError(
            f"label must map names to text, as in {{'lwt': 'Weight'}}, but it is {reprlib.repr(label)}."
        )
    for key in label:
        if not (terms.response and _is_called(terms.response, key)) and not _terms_called(terms, key):
            check_is_used(terms, key, "label")


def check_is_used(terms: Terms, key: str, argument: str) -> None:
    if not any(_is_called(terms.variables[place], key) for place in terms.used):
        raise _unknown(terms, key, argument, "variable")


def chosen_terms(terms: Terms, include: Any, exclude: Any) -> list[int]:
    """The terms to show, in the model's order."""

    def named(argument: str, given: Any) -> set[int]:
        keys = [given] if isinstance(given, str) else given
        if not (isinstance(keys, Collection) and all(isinstance(key, str) for key in keys)):
            raise ArgumentError(f"{argument} must be a term's name or a list of them, but it is {reprlib.repr(given)}.")
        for key in (key for key in keys if not _terms_called(terms, key)):
            raise _unknown(terms, key, argument, "term")
        return {number for key in keys for number in _terms_called(terms, key)}

    chosen = set(range(len(terms.terms))) if include is None else named("include", include)
    return sorted(chosen if exclude is None else chosen - named("exclude", exclude))


def _unknown(terms: Terms, key: str, argument: str, kind: str) -> ArgumentError:
    known = [*terms.labels, *terms.names_used(terms.used)]
    advice = suggestion(key, [name for name in known if name != key])
    return ArgumentError(f"{argument} names '{key}', which is not a {kind} of {terms.text}. {advice}".strip())


def is_spelt(node: Node, key: str) -> bool:
    """However the key is spaced, and for a column with or without its backticks."""
    return (isinstance(node, Name) and node.key == key) or node.text == _parsed(key).text


def _is_called(variable: Node, key: str) -> bool:
    """A variable goes by its own text, and by that of any part of it, such as a column."""
    return any(is_spelt(part, key) for part in variable.walk() if not isinstance(part, Literal))


def _terms_called(terms: Terms, key: str) -> list[int]:
    def fits(variables: Sequence[Node], keys: Sequence[str]) -> bool:
        grid = [[_is_called(variable, each) for each in keys] for variable in variables]
        return len(variables) == len(keys) and all(map(any, [*grid, *zip(*grid, strict=True)]))

    members = [[terms.variables[place] for place in term] for term in terms.terms]
    return [n for n, variables in enumerate(members) if fits(variables, [key]) or fits(variables, _members(key))]


def _members(key: str) -> list[str]:
    node = _parsed(key)
    return [part.text for part in node.operands] if isinstance(node, Infix) and set(node.symbols) == {":"} else [key]


@lru_cache(maxsize=1024)
def _parsed(key: str) -> Node:
    try:
        return parse_expression(key)
    except RglmError:  # a column's name need not be valid R
        return Name(key)
