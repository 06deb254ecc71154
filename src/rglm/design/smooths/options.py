"""The options of a smooth, evaluated and checked."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from rglm.arrays import Array
from rglm.design.interpreter import Scope
from rglm.design.smooths.calls import SmoothCall
from rglm.errors import ArgumentError, FormulaError, LimitError, choose
from rglm.rlang import limits
from rglm.rlang.values import Factor, labels_of, numbers

_USUAL_WIDTHS = (8, 27, 100)  # of the curved part of a thin plate spline, by its number of covariates
_INSTEAD = {
    "ts": "For a smooth that can vanish, give gam select=True",
    "cs": "For a smooth that can vanish, write bs = 'cr' and give gam select=True",
    "fs": "For a curve in each group, write s(x, by = g) + s(g, bs = 're')",
}


class MarginOptions(NamedTuple):
    kind: str
    width: int
    orders: tuple[int, ...]  # of the penalised derivative or, for a P-spline, its degree and the order of differences
    covariates: slice


class Options(NamedTuple):
    margins: list[MarginOptions]
    is_fixed: bool
    given: Array | None  # the smoothing parameters


def options_of(call: SmoothCall, scope: Scope) -> Options:
    for key, node in call.options.items():
        if scope.varies(node):
            raise FormulaError(f"{key} must be a constant, and '{node.text}' is a column.")
    values: dict[str, Any] = {key: scope.evaluate(node) for key, node in call.options.items()}
    count, dimension = (1, len(call.covariates)) if call.function == "s" else (len(call.covariates), 1)

    def each(key: str, default: Any) -> list[Any]:
        own = [default] if key not in values else labels_of(values[key]) if key == "bs" else list(numbers(values[key]))
        if len(own) not in (1, count):
            raise ArgumentError(f"{key} needs {'one value' if count == 1 else 'one value, or one for each covariate'}.")
        return own * (count // len(own))

    if not isinstance(values.get("bs"), Factor | None) or len(set(each("fx", 0))) > 1:
        raise ArgumentError('bs is a name in quotes, such as "cr", and fx is one TRUE or FALSE.')
    for kind in _INSTEAD.keys() & each("bs", None):
        raise ArgumentError(f"rglm lacks bs = '{kind}'. {_INSTEAD[kind]}.")
    kinds = [
        choose("bs", kind, ("tp", "cr", "cc", "ps", "re"))
        for kind in each("bs", "tp" if call.function == "s" else "cr")
    ]
    has_pair = kinds == ["ps"] and "m" in values and len(values["m"]) == 2
    orders = [tuple(numbers(values["m"]))] if has_pair else [(m, m) for m in each("m", math.nan)]
    widths = each("k", -1 if call.function == "s" else 5)
    margins = [
        _margin(kind, width, order, slice(place, place + dimension), call.function != "s")
        for place, (kind, width, order) in enumerate(zip(kinds, widths, orders, strict=True))
    ]
    if math.prod(margin.width for margin in margins) > limits.BASIS_COLUMNS:
        raise LimitError(f"a smooth may have up to {limits.BASIS_COLUMNS:,} columns. Choose a smaller k.")
    return Options(margins, bool(each("fx", 0)[0]), numbers(values["sp"]) if "sp" in values else None)


def _margin(
    kind: str, width: float, orders: tuple[float, ...], covariates: slice, is_in_product: bool
) -> MarginOptions:
    dimension, has_order = covariates.stop - covariates.start, not math.isnan(orders[0])
    if not all(float(each).is_integer() for each in (width, *orders[: 2 * has_order])):
        raise ArgumentError("k and m must be whole numbers.")
    if kind == "re":
        if is_in_product or has_order or width != -1:
            raise ArgumentError("a random effect is written s(g, bs = 're'), with no k or m.")
        return MarginOptions(kind, 1, (), covariates)
    if kind != "tp" and dimension > 1:
        raise ArgumentError(f"bs = '{kind}' is for one covariate. For several, use te(), or the default basis.")
    whole: tuple[int, ...]
    if kind == "tp":
        order = int(orders[0]) if has_order else (dimension + 1) // 2 + 1
        if not dimension < 2 * order <= 10:
            raise ArgumentError(f"m must be more than half the number of covariates, and at most 5, but it is {order}.")
        free = math.comb(order + dimension - 1, dimension)
        whole, least, usual = (order,), free + 1, free + _USUAL_WIDTHS[min(dimension, 3) - 1]
    elif kind == "ps":
        degree, order = (int(orders[0]) + 1, int(orders[1])) if has_order else (3, 2)
        if not (1 <= degree <= 9 and order >= 0):
            raise ArgumentError("for a P-spline, m must be from 0 to 8.")
        whole, least, usual = (degree, order), max(degree, order) + 1, 10
    elif has_order and orders[0] != 2:
        raise ArgumentError(f"m has no effect on bs = '{kind}', which is always cubic.")
    else:
        whole, least, usual = (), 3 + (kind == "cc"), 10
    if 0 <= width < least:
        raise ArgumentError(f"k is {width:g}, and this basis needs at least {least}.")
    return MarginOptions(kind, usual if width < 0 else int(width), whole, covariates)
