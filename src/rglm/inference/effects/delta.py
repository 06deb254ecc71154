"""Any smooth function of the coefficients, by the delta method."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rglm.arguments import public
from rglm.errors import ArgumentError, as_numbers, check_number, listing, suggestion
from rglm.inference.covariance import Covariance, coefficients_with
from rglm.inference.effects.settings import names_given
from rglm.inference.wald import positions_of, wald_columns, wald_limits
from rglm.loading import special
from rglm.model.coefficients import Coefficients
from rglm.model.combinations import Combinations
from rglm.model.model import Model
from rglm.model.result import Result, model_of
from rglm.printing.layout import Cells, align
from rglm.printing.numbers import format_numbers, percent_labels
from rglm.printing.tables import PlainTable, TestTable
from rglm.rlang.parser import parse_expression
from rglm.rlang.syntax import Call, Group, Infix, Literal, Name, Node, Prefix, names_in, quote_name

# All of them take complex numbers, for the derivative of Squire and Trapp (1998), which loses no digits.
_FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    f.__name__: f for f in (np.exp, np.log, np.log2, np.log10, np.sqrt, np.sin, np.cos, np.tan, np.tanh)
}
_FUNCTIONS |= {
    "expm1": special.expm1,
    "log1p": special.log1p,
    "atan": np.arctan,
    "pnorm": special.ndtr,
    "I": np.positive,
}
_FUNCTIONS |= {"plogis": lambda x: 1 / (1 + np.exp(-x)), "qlogis": lambda p: np.log(p / (1 - p))}
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "^": operator.pow}
_STEP = 1e-30


class DeltaTable(TestTable):
    """Its estimate, error and limits share one format."""

    def _cells(self) -> Cells:
        cells = super()._cells()
        shared = [name for name in self.columns[:5] if name != "z value"]
        texts = np.reshape(align(format_numbers(self[shared].to_numpy(float).T.ravel(), 5)), (len(shared), -1))
        return Cells(cells.rows, {**cells.columns, **dict(zip(shared, texts.tolist(), strict=True))}, cells.stars)


class DoseTable(PlainTable):
    """Doses with their errors."""


@public
def deltaMethod(
    fit: Result,
    g: str,
    *,
    vcov: Covariance = None,
    level: float = 0.95,
    rhs: float | None = None,
    parameterNames: Sequence[str] | None = None,
    constants: Mapping[str, float] | None = None,
) -> pd.DataFrame:
    """Estimate a function of the coefficients, such as a ratio. In R: `car::deltaMethod`.

    Args:
        fit: A fitted model.
        g: An R expression of the coefficients' names, with arithmetic, `exp`, `log`, `sqrt`, `plogis` and the like.
        vcov: Another covariance, as in `coeftest`.
        level: The interval's coverage.
        rhs: A value to test it against.
        parameterNames: Other names for all the coefficients, such as `b0`, `b1` and so on.
        constants: Values for any other names in the expression.

    Returns:
        One row of `Estimate`, `SE` and the limits.

    Examples:
        >>> deltaMethod(fit, "smoke / lwt")["Estimate"].round(1).tolist()
        [-79.9]
    """
    if not isinstance(constants, Mapping | None):
        raise ArgumentError(f"constants must be a dict, such as {{'k': 2}}, but it is {constants!r}.")
    coefficients = coefficients_with(fit, vcov)
    known = {name: as_numbers(name, v) for name, v in (constants or {}).items()}
    names = list(coefficients.names) if parameterNames is None else names_given(parameterNames, "parameterNames")
    if len(names) != len(coefficients.names) or not isinstance(g, str):
        raise ArgumentError(f"g must be text, and parameterNames must name all {len(coefficients.names)} coefficients.")
    node = parse_expression(_quoted(g, names))
    places = {"Intercept": 0} if names[:1] == ["(Intercept)"] else {}
    places |= {name: place for place, name in enumerate(names)}
    if clashing := [name for name in known if name in places]:
        raise ArgumentError(f"constants names {listing(clashing)}, which is a coefficient. Give it another name.")
    for name in set(names_in(node)) - {*places, *known}:
        raise ArgumentError(f"There is no coefficient '{name}'. {suggestion(name, names)}")
    used = {name: places[name] for name in names_in(node) if name in places}
    combined = _linearised(coefficients, used, lambda values: _value(node, known | values))
    estimate, error = combined.estimates, combined.errors
    table = {
        "Estimate": estimate,
        "SE": error,
        **dict(zip(percent_labels(level), wald_limits(estimate, error, level).T, strict=True)),
    }
    if rhs is not None:
        check_number("rhs", rhs)
        table |= {
            "Hypothesis": np.array([rhs], float),
            **dict(list(wald_columns(estimate - rhs, error, math.inf).items())[2:]),
        }
    return DeltaTable(table, [g])


def _quoted(text: str, names: Sequence[str]) -> str:
    """Names such as `factor(race)2` may be written as they are printed."""
    awkward = sorted((name for name in names if quote_name(name) != name), key=len, reverse=True)
    pattern = "|".join([r"`[^`]*`", *(rf"(?<![\w.]){re.escape(name)}(?![\w.])" for name in awkward)])
    return re.sub(pattern, lambda found: quote_name(found[0]) if found[0] in awkward else found[0], text)


def _value(node: Node, values: Mapping[str, Any]) -> Any:
    match node:
        case Name():
            return values[node.key]
        case Literal(value=float(number)):
            return np.float64(number)
        case Group():
            return _value(node.inner, values)
        case Prefix(symbol="+" | "-"):
            return _OPERATORS[node.symbol](0, _value(node.operand, values))
        case Infix() if set(node.symbols) <= set(_OPERATORS):
            result = _value(node.operands[0], values)
            for symbol, operand in zip(node.symbols, node.operands[1:], strict=True):
                result = _OPERATORS[symbol](result, _value(operand, values))
            return result
        case Call(arguments=(argument,)) if node.function in _FUNCTIONS:
            return _FUNCTIONS[node.function](_value(argument, values))
    raise ArgumentError(f"Cannot differentiate '{node.text}'. Use arithmetic, and {listing(_FUNCTIONS, 20, False)}.")


def _linearised(
    coefficients: Coefficients, used: Mapping[str, int], function: Callable[[dict[str, Any]], Any]
) -> Combinations:
    values, places = coefficients.values, list(used.values())
    if not used or not np.isfinite(values[places]).all():
        undefined = listing(name for name, place in used.items() if not np.isfinite(values[place]))
        raise ArgumentError(f"{undefined} has no finite estimate. Leave it out." if used else "Name some coefficient.")
    with np.errstate(all="ignore"):
        estimates = np.atleast_1d(function(dict(zip(used, values[places], strict=True))))
        functions = np.zeros((len(estimates), len(values)))
        for name, place in used.items():
            nudged = {other: values[where] + 1j * _STEP * (other == name) for other, where in used.items()}
            functions[:, place] += np.imag(function(nudged)) / _STEP
    if not np.isfinite([estimates.sum(), functions.sum()]).all():
        raise ArgumentError("The function is not defined at the estimates, as with the log of a negative coefficient.")
    linear = coefficients.combine(functions, lenient=True)
    return replace(linear, estimates=estimates)


@public
def dose_p(
    fit: Result, cf: Sequence[str] | None = None, p: float | Sequence[float] = 0.5, *, vcov: Covariance = None
) -> pd.DataFrame:
    """The dose at which the mean response is `p`, such as the LD50. In R: `MASS::dose.p`.

    Args:
        fit: A fitted model.
        cf: The names of the intercept and the slope. They may be left out if there are no other coefficients.
        p: The responses.
        vcov: Another covariance, as in `coeftest`.

    Returns:
        A row of `Dose` and `SE` for each, on the scale of the slope's term.

    Examples:
        >>> dose_p(update(fit, ". ~ lwt"), p=0.25).round(1).to_numpy().tolist()
        [[149.2, 15.6]]
    """
    model, coefficients = model_of(fit), coefficients_with(fit, vcov)
    if model.design.terms.absorbs:
        raise ArgumentError("dose_p needs an intercept, and absorbed effects take its place. Use glm with factor(g).")
    places = positions_of(coefficients.names, cf)
    if len(places) != 2:
        raise ArgumentError(f"cf must name the intercept and the slope, from among {listing(coefficients.names)}.")
    if not _can_be_intercept(model, places[0], is_named=cf is not None):
        raise ArgumentError(
            f"'{coefficients.names[places[0]]}' is a slope, and not an intercept. Fit the model with "
            "an intercept, or with one for each level of a factor, and name it first in cf=."
        )
    means, (low, high) = as_numbers("p", p).ravel(), model.family.mu_range
    if not (len(means) and ((low < means) & (means < high)).all()):
        raise ArgumentError(f"p must lie between {low:g} and {high:g}, but it is {p!r}.")
    (first, second), targets = coefficients.names[places], model.family.link.linkfun(means)
    doses = _linearised(coefficients, {first: places[0], second: places[1]}, lambda b: (targets - b[first]) / b[second])
    return DoseTable({"Dose": doses.estimates, "SE": doses.errors}, [f"p = {text}:" for text in format_numbers(means)])


def _can_be_intercept(model: Model, column: int, is_named: bool) -> bool:
    """It may be that of one level or, if the user says so, of a 0/1 column."""
    binary = [name for name, predictor in model.predictors.items() if predictor.is_binary and is_named]
    variables = (model.design.variables[place] for place, *_ in model.design.plan.columns[column].parts)
    return all(each and (each.contrast or each.label in binary) for each in variables)
