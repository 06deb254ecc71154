"""What a call to `s`, `te` or `ti` asks for."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rglm.errors import FormulaError, suggestion
from rglm.rlang.syntax import Call, Name, Node

_OPTIONS = ("k", "bs", "m", "fx", "sp")


def is_smooth(node: Node) -> bool:
    return isinstance(node, Call) and node.function in ("s", "te", "ti") and node.package in (None, "mgcv")


@dataclass(frozen=True, eq=False)
class SmoothCall:
    place: int  # among the formula's variables
    function: str
    covariates: tuple[Node, ...]
    by: Node | None
    options: Mapping[str, Node]

    @staticmethod
    def of(place: int, node: Any) -> SmoothCall:
        named = {key: value for key, value in zip(node.keywords, node.arguments, strict=True) if key}
        covariates = tuple(value for key, value in zip(node.keywords, node.arguments, strict=True) if not key)
        for key in named.keys() - {*_OPTIONS, "by"}:
            raise FormulaError(f"In {node.text}, rglm has no argument '{key}'. {suggestion(key, [*_OPTIONS, 'by'])}")
        if not covariates or len({each.text for each in covariates}) < len(covariates):
            raise FormulaError(f"{node.text} needs one or more different covariates, as in s(x).")
        return SmoothCall(place, node.function, covariates, named.pop("by", None), named)

    @property
    def inputs(self) -> list[Node]:
        return [*self.covariates, *filter(None, [self.by])]

    @property
    def label(self) -> str:
        return f"{self.function}({','.join(map(plain_name, self.covariates))})"


def plain_name(node: Node) -> str:
    return node.key if isinstance(node, Name) else node.text
