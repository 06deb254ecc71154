"""The scale that means are estimated on, and the way back from it."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from rglm.arrays import Array
from rglm.families.catalogue import gaussian, poisson
from rglm.families.family import Family
from rglm.families.links import LINKS
from rglm.inference.prediction.errors import limits_of_mean
from rglm.model.model import Model
from rglm.rlang.syntax import Call, Infix, Literal, Node, ungrouped

_LOG_UNITS = {"log": 1.0, "log1p": 1.0, "log2": math.log(2), "log10": math.log(10)}


@dataclass(frozen=True)
class Transform:
    """The way back is the family's inverse link, of `unit` times the estimate, less `shift`."""

    name: str
    label: str  # of the column of estimates on the way back
    family: Family
    unit: float = 1.0
    shift: float = 0.0
    then: Transform | None = None  # of the response, if there is a link as well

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
        own = np.array(limits_of_mean(self.family, self.unit * values, list(self.unit * limits))) - self.shift
        return self.then.limits(self._first_step(values), own) if self.then else own

    @property
    def of_differences(self) -> Transform | None:
        """On a log scale they are ratios."""
        if self.then:
            return None
        if self.family.link is LINKS["logit"]:
            return Transform("log odds ratio", "odds.ratio", gaussian("log"))
        return replace(self, label="ratio") if self.family.link.linkfun is np.log and not self.shift else None


def transform_of(model: Model) -> Transform | None:
    """The link, and any log or square root that the formula takes of the response."""
    family, own = model.family, _of_response(model.design.terms.response)
    if family.link.linkfun is LINKS["identity"].linkfun:
        return own
    label = "prob" if family.is_proportion else "rate" if "poisson" in family.family else "response"
    return Transform(family.link.name, own.label if own else label, family, then=own)


def _of_response(response: Node | None) -> Transform | None:
    if not (isinstance(response, Call) and response.function in (*_LOG_UNITS, "sqrt") and len(response.arguments) == 1):
        return None
    function, shift = response.function, _added_constant(response.arguments[0])
    name = f"{function}(mu + {shift:g})" if shift else function
    link = poisson("sqrt") if function == "sqrt" else gaussian("log")
    return Transform(name, "response", link, _LOG_UNITS.get(function, 1.0), shift + (function == "log1p"))


def _added_constant(node: Node) -> float:
    node = ungrouped(node)
    if not (isinstance(node, Infix) and node.symbols == ("+",)):
        return 0.0
    return sum(part.value for part in node.operands if isinstance(part, Literal) and isinstance(part.value, float))
