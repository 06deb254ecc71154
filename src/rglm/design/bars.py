"""What a bar means in a formula: lme4's random effects, `(x | g)`, and fixest's absorbed ones, `y ~ x | a + b^c`."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from rglm.errors import FormulaError
from rglm.rlang.syntax import Call, Group, Infix, Literal, Name, Node, Prefix, exact_text, ungrouped

TERM_OPERATORS = {"+", "-", "*", "/", ":", "^", "%in%"}
_COMPARISONS = ("<", ">", "<=", ">=", "==", "!=", "%in%", "in", "not in", "&", "|", "!", "is.na")
_REFUSALS = {
    "random": "({}) is lme4's syntax for random effects. Fit it with lmer, or with glmer if it has a family",
    "absorbed": "In {}, the bar is fixest's syntax for absorbed effects. Fit it with feols, fepois or feglm. "
    "A random effect goes in brackets, as in + (1 | g)",
}


class Bar(NamedTuple):
    """Some columns, with an effect for each combination of the levels of some factors."""

    columns: Node
    factors: tuple[Node, ...]

    @property
    def text(self) -> str:
        return f"{exact_text(self.columns)} | {':'.join(map(exact_text, self.factors))}"


def is_bar(node: Node) -> bool:
    """Between conditions, it is a logical or."""
    return isinstance(node, Infix) and node.symbols[0] in ("|", "||") and not all(map(_is_condition, node.operands))


def _is_condition(node: Node) -> bool:
    node = ungrouped(node)
    symbol = node.symbols[-1] if isinstance(node, Infix) else getattr(node, "symbol", getattr(node, "function", None))
    return symbol in _COMPARISONS


def split_at_bar(right: Node) -> tuple[Node, Node | None]:
    """The two parts of a right-hand side. A bar within brackets does not divide it."""
    if not (isinstance(right, Infix) and is_bar(right)):
        return right, None
    if right.symbols != ("|",):
        raise FormulaError(
            f"{right.text} has more than the one bar that may stand outside brackets. Put each random effect in "
            "brackets, as in (x | g), and join absorbed factors with +."
        )
    return right.operands[0], right.operands[1]


def absorbed_factors(node: Node) -> list[tuple[Node, ...]]:
    node = ungrouped(node)
    if isinstance(node, Infix) and set(node.symbols) <= {"+", "-"}:
        found: list[tuple[Node, ...]] = []
        for symbol, operand in zip(("+", *node.symbols), node.operands, strict=True):
            for factors in absorbed_factors(operand):
                found = [*found, factors] if symbol == "+" else _without(found, factors)
        return found
    return [] if isinstance(node, Literal) and node.value == 0 else [_crossed(node)]


def _without(found: list[tuple[Node, ...]], factors: tuple[Node, ...]) -> list[tuple[Node, ...]]:
    left = [each for each in found if {node.text for node in each} != {node.text for node in factors}]
    if len(left) == len(found):
        raise FormulaError(
            f"{'^'.join(node.text for node in factors)} is not among the absorbed factors, so it cannot be taken away. "
            "For the groups of a difference, write I(a - b)."
        )
    return left


def with_powers(node: Node) -> Node:
    """Before its bar, fixest reads `x^2` as `I(x^2)`."""
    match node:
        case Infix(symbols=("^",)):
            return Call("I", (node,), (None,))
        case Infix() if is_bar(node):
            return replace(node, operands=(with_powers(node.operands[0]), *node.operands[1:]))
        case Infix() if TERM_OPERATORS.issuperset(node.symbols):
            return replace(node, operands=tuple(map(with_powers, node.operands)))
        case Group():
            return Group(with_powers(node.inner))
        case Prefix(symbol="+" | "-"):
            return replace(node, operand=with_powers(node.operand))
    return node


def nested_factors(node: Node) -> list[tuple[Node, ...]]:
    """`a/b` stands for `b:a` and `a`."""
    node = ungrouped(node)
    if not (isinstance(node, Infix) and set(node.symbols) == {"/"}):
        return [_crossed(node)]
    found = nested_factors(node.operands[0])
    for operand in node.operands[1:]:
        found = [*(inner + found[0] for inner in nested_factors(operand)), *found]
    return found


def _crossed(node: Node) -> tuple[Node, ...]:
    node = ungrouped(node)
    if isinstance(node, Infix) and set(node.symbols) <= {":", "^"}:
        return tuple({each.text: each for operand in node.operands for each in _crossed(operand)}.values())
    if not isinstance(node, Name | Call):
        raise FormulaError(
            f"{node.text} does not name groups. After a bar, write a column, a:b or a^b for the combinations of two, "
            "or in a random effect a/b for b within a."
        )
    return (node,)


def column_alone(spelt: Node) -> Node:
    """One of the uncorrelated parts of `(x || g)`."""
    return Infix((Literal(0.0, "0"), Group(spelt) if isinstance(spelt, Prefix) else spelt), ("+",))


def refusal(kind: str, text: str) -> FormulaError:
    return FormulaError(
        f"{_REFUSALS[kind].format(text)}. For a coefficient for each group write factor(g), and for a logical or "
        "I(a | b)."
    )
