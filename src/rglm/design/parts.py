"""A formula with a part for each linear predictor, `y ~ x | z`. They share one model frame and one model matrix."""

from __future__ import annotations

from collections.abc import Sequence

from rglm.design.bars import is_bar
from rglm.errors import FormulaError
from rglm.rlang.syntax import Group, Infix, Node


def parts_of(right: Node, count: int) -> list[Node]:
    """With no bar, each part has all the terms."""
    if not (isinstance(right, Infix) and is_bar(right)):
        return [right] * count
    if len(right.operands) != count or set(right.symbols) != {"|"}:
        raise FormulaError(f"{right.text} has {len(right.operands)} parts, and this model takes {count}, divided by |.")
    return list(right.operands)


def with_bars(parts: Sequence[Node]) -> Node:
    return Infix(tuple(Group(part) if is_bar(part) else part for part in parts), ("|",) * (len(parts) - 1))
