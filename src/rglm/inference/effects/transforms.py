"""The scale that means are estimated on, and the way back from it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from rglm.arrays import Array
from rglm.design.design import Design
from rglm.families.catalogue import binomial, gaussian, poisson
from rglm.families.family import Family
from rglm.families.links import LINKS, Link
from rglm.inference.prediction.errors import limits_of_mean
from rglm.model.model import Model
from rglm.rlang.syntax import Call, Infix, Literal, Node, Prefix, ungrouped

_LOG_UNITS = {"log": 1.0, "log1p": 1.0, "log2": math.log(2), "log10": math.log(10)}
_CURVED = {*_LOG_UNITS, "sqrt", "scale", "exp", "expm1", "asin", "acos", "atan", "asinh", "tanh", "qlogis", "qnorm"}
_UNSCALED = ("centre", 0.0), ("scale", 1.0)
_ARCSINE = Link(
    "asin.sqrt", lambda mu: np.arcsin(np.sqrt(mu)), lambda eta: np.sin(eta) ** 2, lambda eta: np.sin(2 * eta)
)
_EXPONENTIAL = Link("exp", np.exp, np.log, np.reciprocal)


@dataclass(frozen=True)
class Transform:
    """The way back is the family's inverse link, of `unit` times the estimate, less `shift`."""

    name: str
    label: str  # of the column of estimates on the way back
    family: Family
    unit: float = 1.0
    shift: float = 0.0
    then: Transform | None = None  # of the response, if there is a link as well
    has_ratios: bool = True  # R leaves differences of a multiple of a log as they are

    @property
    def whole_name(self) -> str:
        return f"{self.name}[{self.then.name}]" if self.then else self.name

    def _first_step(self, values: Array) -> Array:
        return self.family.link.linkinv(self.unit * values) - self.shift

    def back(self, values: Array) -> Array:
        return self.then.back(self._first_step(values)) if self.then else self._first_step(values)

    def slope(self, values: Array) -> Array:
        own = self.unit * self.family.link.mu_eta(self.unit * values)
        return own * self.then.slope(self._first_step(values)) if self.then else own

    def limits(self, values: Array, limits: Array) -> Array:
        rising = self.unit * (limits if self.unit > 0 else limits[::-1])
        own = np.array(limits_of_mean(self.family, self.unit * values, list(rising))) - self.shift
        return self.then.limits(self._first_step(values), own) if self.then else own

    @property
    def of_differences(self) -> Transform | None:
        """On a log scale they are ratios."""
        if self.then or not self.has_ratios:
            return None
        if self.family.link is LINKS["logit"]:
            return Transform("log odds ratio", "odds.ratio", gaussian("log"))
        return replace(self, label="ratio") if self.family.link.linkfun is np.log and not self.shift else None


def transform_of(model: Model) -> Transform | None:
    """The link, and any function that the formula takes of the response, if it is one that can be undone."""
    family, own = model.family, _of_response(model.design)
    if family.link.linkfun is LINKS["identity"].linkfun:
        return own
    label = "prob" if family.is_proportion else "rate" if "poisson" in family.family else "response"
    return Transform(family.link.name, own.label if own else label, family, then=own)


def notes_on_response(model: Model) -> tuple[str, ...]:
    """For a response that is a curved function of a column, which cannot be undone."""
    response = model.design.terms.response
    if response is None or _of_response(model.design) or not _is_curved(response):
        return ()
    return (f"Results are given on the scale of {response.text}, which cannot be undone.",)


def _is_curved(node: Node) -> bool:
    if isinstance(node, Call) and node.function != "I":
        return node.function in _CURVED
    if isinstance(node, Infix) and not set(node.symbols) <= set("+-*/"):
        return "^" in node.symbols
    is_reciprocal = isinstance(node, Infix) and node.symbols == ("/",) and _constant(node.operands[0]) is not None
    return is_reciprocal or any(map(_is_curved, node.children))


def _of_response(design: Design) -> Transform | None:
    call, multiple = _without_multiple(design.terms.response)
    if not (isinstance(call, Call) and multiple and (own := _of_call(call, design))):
        return None
    if multiple == 1:
        return own
    return replace(own, name=f"{multiple:g}*{own.name}", unit=own.unit / multiple, has_ratios=False)


def _of_call(call: Call, design: Design) -> Transform | None:
    function, (inner, *others) = call.function, map(ungrouped, call.arguments)
    unit = _LOG_UNITS.get(function, 1.0)
    if function == "log" and others and call.keywords[0] != "base" and (base := _constant(others[0])):
        function, unit, others = f"log{base:g}", math.log(base), []
    if function == "scale" and all(isinstance(each, Literal) and isinstance(each.value, bool) for each in others):
        centre, spread = (design.facts.get(("expression", call.text, name), unset) for name, unset in _UNSCALED)
        return Transform(f"scale({centre:.3g}, {spread:.3g})", "response", gaussian(), spread, -centre)
    if others:
        return None
    if function == "asin" and isinstance(inner, Call) and inner.function == "sqrt":
        return Transform("asin(sqrt(mu))", "response", binomial(_ARCSINE))
    if function == "exp":
        return Transform("exp", "response", gaussian(_EXPONENTIAL))
    if not (function == "sqrt" or call.function in _LOG_UNITS):
        return None
    shift, family = _added_constant(inner), poisson("sqrt") if function == "sqrt" else gaussian("log")
    name = f"{function}(mu {'-' if shift < 0 else '+'} {abs(shift):g})" if shift else function
    return Transform(name, "response", family, unit, shift + (function == "log1p"))


def _without_multiple(node: Node | None) -> tuple[Node | None, float]:
    """What is left of `100 * log(y)` without its constant factors, and their product."""
    node = node and ungrouped(node)
    if isinstance(node, Call) and node.function == "I":
        return _without_multiple(node.arguments[0])
    if isinstance(node, Prefix) and node.symbol == "-":
        rest, multiple = _without_multiple(node.operand)
        return rest, -multiple
    if not (isinstance(node, Infix) and set(node.symbols) <= {"*", "/"}):
        return node, 1.0
    factors = list(zip(("*", *node.symbols), node.operands, strict=True))
    varying = [(symbol, part) for symbol, part in factors if not _constant(part)]
    if len(varying) != 1 or varying[0][0] == "/":
        return node, 1.0
    rest, multiple = _without_multiple(varying[0][1])
    return rest, multiple * math.prod((_constant(part) or 1) ** (1 if s == "*" else -1) for s, part in factors)


def _added_constant(node: Node) -> float:
    if not (isinstance(node, Infix) and set(node.symbols) <= {"+", "-"}):
        return 0.0
    terms = [(symbol, _constant(part)) for symbol, part in zip(("+", *node.symbols), node.operands, strict=True)]
    if ("-", None) in terms:  # as in log(100 - y)
        return 0.0
    return sum(number if symbol == "+" else -number for symbol, number in terms if number)


def _constant(node: Node) -> float | None:
    node = ungrouped(node)
    if isinstance(node, Prefix) and node.symbol == "-":
        return (number := _constant(node.operand)) and -number
    return node.value if isinstance(node, Literal) and isinstance(node.value, float) else None
