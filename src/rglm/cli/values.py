"""An option's text as a value. It is parsed as R, and nothing runs but the few functions that are named here."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import rglm
from rglm.errors import ArgumentError, FormulaError, LimitError, suggestion
from rglm.families.catalogue import FAMILIES, as_family
from rglm.rlang import limits
from rglm.rlang.parser import parse_expression
from rglm.rlang.syntax import Call, Infix, Literal, Name, Node, Prefix, exact_text

_FAMILIES: dict[str, Callable[..., Any]] = FAMILIES | {
    each.__name__: each for each in (rglm.negative_binomial, rglm.nb, rglm.tw)
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {"power": rglm.power, "ssc": rglm.ssc, "glm_control": rglm.glm_control}
_EXACT_INTEGERS = 2**53


def python_name(name: str) -> str:
    return "lambda_" if name == "lambda" else name.replace(".", "_")


def values_for(function: Callable[..., Any], texts: Mapping[str, str]) -> dict[str, Any]:
    return _with_flags(function, {name: value_of(text) for name, text in texts.items()})


def _with_flags(function: Callable[..., Any], named: dict[str, Any]) -> dict[str, Any]:
    """T and F are logical only for an argument that takes no text, since F is also a test, a sex or a column."""
    named = dict(named)
    for name, parameter in inspect.signature(function).parameters.items():
        kinds = str(parameter.annotation).split(" | ")
        if named.get(name) in ("T", "F") and "bool" in kinds and "str" not in kinds:
            named[name] = named[name] == "T"
    return named


def value_of(text: str) -> Any:
    """A constant, `0:2`, `c(...)` or `list(...)`. Anything else, such as a word, a column or a formula, stays text."""
    try:
        node = parse_expression(text)
    except FormulaError as error:
        if text.startswith(tuple(f"{name}(" for name in ("c", "list", *_FUNCTIONS))):
            raise _unreadable(text, error) from None
        return text
    return _value(node, text)


def family_of(text: str, link: Any) -> Any:
    try:
        node = parse_expression(text)
    except FormulaError as error:
        raise _unreadable(text, error) from None
    call = node if isinstance(node, Call) else Call(str(_value(node, text)), (), ())
    if python_name(call.function) not in _FAMILIES:
        if call is node:
            raise ArgumentError(f"Unknown family {call.function!r}. {suggestion(call.function, _FAMILIES)}")
        return as_family(call.function)  # which knows the families that have fitters of their own
    if python_name(call.function) == "negative_binomial" and set(call.keywords) <= {"link"}:
        remedy = (
            "This method cannot estimate theta" if call is not node else "To estimate theta, move the link to --link"
        )
        raise ArgumentError(f"{remedy}. To fix theta, write --family 'negative_binomial(2)'.")
    values, named = _arguments(call)
    if link is not None:
        if call.arguments:
            raise ArgumentError(f"Give the link inside {text}, and leave out --link.")
        named["link"] = link
    return _FAMILIES[python_name(call.function)](*values, **named)


def _value(node: Node, text: str) -> Any:
    match node:
        case Literal(value=float(number)) if number.is_integer() and abs(number) < _EXACT_INTEGERS:
            return int(number)
        case Literal() if node.spelling != "NA":
            return node.value
        case Name() if text.startswith("`"):
            return node.key
        case Infix(operands=(start, end), symbols=(":",)):
            first, last = _inner(start), _inner(end)
            if isinstance(first, int) and isinstance(last, int):
                if abs(last - first) >= limits.SEQUENCE_LENGTH:
                    raise LimitError(f"{text} is too long. The limit is {limits.SEQUENCE_LENGTH:,} values.")
                return [*range(first, last, 1 if first < last else -1), last]
        case Prefix(symbol="-", operand=Literal(value=float())):
            return -_value(node.operand, text)
        case Infix(operands=(Literal(value=float(top)), Literal(value=float(bottom))), symbols=("/",)) if bottom:
            return top / bottom
        case Call(function="c" | "list"):
            items = [_inner(each) for each in node.arguments]
            if node.function == "c" and not any(node.keywords):
                return [each for item in items for each in (item if isinstance(item, list) else [item])]
            if not any(node.keywords):
                return items
            if not all(node.keywords) or len(set(node.keywords)) < len(items):
                raise ArgumentError(f"In {text}, give each value a name of its own, or name none.")
            return dict(zip(node.keywords, items, strict=True))
        case Call() if node.function in _FUNCTIONS:
            values, named = _arguments(node)
            return _FUNCTIONS[node.function](*values, **_with_flags(_FUNCTIONS[node.function], named))
    return text


def _inner(node: Node) -> Any:
    return _value(node, node.key if isinstance(node, Name) else exact_text(node))


def _arguments(call: Call) -> tuple[list[Any], dict[str, Any]]:
    pairs = list(zip(call.keywords, map(_inner, call.arguments), strict=True))
    named = {python_name(name): value for name, value in pairs if name}
    values = [value for name, value in pairs if not name]
    if len(values) + len(named) < len(pairs):
        raise ArgumentError(f"{call.text} has an argument twice.")
    return values, named


def _unreadable(text: str, error: FormulaError) -> ArgumentError:
    return ArgumentError(f"Cannot read {text!r} as R. {str(error).splitlines()[0]}")
