"""The text of a coefficient's cells in `modelsummary`: templates, decimals and stars."""

from __future__ import annotations

import math
import re
import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from rglm.errors import ArgumentError, suggestion
from rglm.report.tables.numbers import fixed

_FIELDS = ("estimate", "std.error", "statistic", "p.value", "conf.low", "conf.high")
_FIELD = re.compile(r"\{([^{}]*)\}")
_STARS = {"+": 0.1, "*": 0.05, "**": 0.01, "***": 0.001}
_MOST_DECIMALS = 20


@dataclass(frozen=True)
class Templates:
    templates: Sequence[tuple[str, str]]  # for each row of a coefficient, what was asked for and its template
    fmt: int | Callable[[float], str]
    stars: Mapping[str, float]  # from the weakest

    @staticmethod
    def of(fmt: Any, estimate: Any, statistics: Sequence[str], stars: Any) -> Templates:
        if not (callable(fmt) or (isinstance(fmt, Integral) and 0 <= int(fmt) <= _MOST_DECIMALS)):
            raise ArgumentError(
                f"fmt must be from 0 to {_MOST_DECIMALS} decimals, or a function, not {reprlib.repr(fmt)}."
            )
        templates = [_template("estimate", estimate, "{}"), *(_template("statistic", s, "({})") for s in statistics)]
        places_stars = any("{stars}" in template for template in templates)
        marks = _marks(stars) or (_STARS if places_stars else {})
        templates[0] += "" if places_stars else "{stars}"
        return Templates(list(zip([estimate, *statistics], templates, strict=True)), fmt, marks)

    def uses(self, field: str) -> bool:
        return any(f"{{{field}}}" in template for _, template in self.templates)

    @property
    def has_intervals(self) -> bool:
        return self.uses("conf.low") or self.uses("conf.high")

    @property
    def legend(self) -> list[str]:
        return [", ".join(f"{mark} p < {limit:g}" for mark, limit in self.stars.items())] * bool(self.stars)

    def text(self, template: str, row: Mapping[str, float]) -> str:
        fields = set(_FIELD.findall(template)) - {"stars"}
        if fields and "estimate" not in fields and all(math.isnan(row[field]) for field in fields):
            return ""
        return _FIELD.sub(lambda match: self._field(match[1], row), template)

    def _field(self, field: str, row: Mapping[str, float]) -> str:
        if field == "stars":
            return next((mark for mark in reversed(list(self.stars)) if row["p.value"] < self.stars[mark]), "")
        if callable(self.fmt):
            return str(self.fmt(row[field])) if math.isfinite(row[field]) else fixed(row[field], 0)
        if field == "p.value" and row[field] < (least := 10.0**-self.fmt):
            return f"<{fixed(least, self.fmt)}"
        return fixed(row[field], self.fmt, keeps_sign=True)


def _template(argument: str, given: Any, around: str) -> str:
    if not isinstance(given, str):
        raise ArgumentError(f"{argument} must be text, such as 'std.error', but it is {reprlib.repr(given)}.")
    if given == "conf.int":
        return "[{conf.low}, {conf.high}]"
    template = given if _FIELD.search(given) else around.format(f"{{{given}}}")
    for field in _FIELD.findall(template) or [given]:
        if field not in (*_FIELDS, "stars"):
            known = [*_FIELDS, "stars" if "{" in given else "conf.int"]
            raise ArgumentError(f"Unknown {argument} '{field}'. {suggestion(field, known)}")
    return template


def _marks(stars: Any) -> Mapping[str, float]:
    if isinstance(stars, bool | np.bool_):
        return _STARS if stars else {}
    if not (isinstance(stars, Mapping) and all(isinstance(p, Real) and 0 < float(p) < 1 for p in stars.values())):
        raise ArgumentError(f"stars must be True, False or a dict such as {{'*': 0.05}}, not {reprlib.repr(stars)}.")
    return {str(mark): limit for mark, limit in sorted(stars.items(), key=lambda pair: -pair[1])}
